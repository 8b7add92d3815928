//! Beside each leak of each tool stand a live twin and the objects that only look like a leak.

use super::*;

const HOME: &str = "home";
const AWAY: &str = "away";
const HEALTHY: &str = "";

/// A cluster, and the finding that each object in it must have.
struct Planted {
    w: World,
    expected: Vec<(&'static str, Value)>,
}

impl Planted {
    fn add(&mut self, finding: &'static str, object: Value) -> Value {
        let object = self.w.create(object);
        self.expected.extend((finding != HEALTHY).then(|| (finding, object.clone())));
        object
    }

    /// A ConfigMap that `mark` gives the owner `live`, and one that it gives the owner `gone`.
    fn twins(&mut self, mark: impl Fn(Value, &str) -> Value) {
        self.add(HEALTHY, mark(map(), "live"));
        self.add("Abandoned", mark(map(), "gone"));
    }

    /// Installs a kind, with an object `live` of it.
    fn owner(&mut self, group: &str, kind: &str, namespace: &str) -> Value {
        let crd = self.w.create(crd_in(group, kind, !namespace.is_empty()));
        self.w.create(instance(&crd, namespace, "live"));
        crd
    }

    fn expected(&self) -> Vec<String> {
        lines(self.expected.iter().map(|(finding, object)| (*finding, object)))
    }
}

fn map() -> Value {
    config_map(AWAY, &unique("map"))
}

fn helm(object: Value, release: &str) -> Value {
    of_release(object, HOME, release)
}

fn flux(object: Value, controller: &str, name: &str) -> Value {
    let key = |field: &str| format!("{controller}.toolkit.fluxcd.io/{field}");
    object.labelled(&key("name"), name).labelled(&key("namespace"), HOME)
}

fn argo(object: Value, app: &str) -> Value {
    let id = format!("{app}:/{}:{AWAY}/{}", object.text("/kind"), object.name());
    object.annotated("argocd.argoproj.io/tracking-id", &id)
}

fn plant_helm(p: &mut Planted) {
    p.add(HEALTHY, helm_record(HOME, "live", 7, "deployed"));
    p.add(HEALTHY, helm_record(AWAY, "gone", 1, "deployed"));
    p.twins(helm);
    for status in ["failed", "pending-install", "uninstalling"] {
        p.add(HEALTHY, helm_record(HOME, status, 1, status).with(json!({"kind": "ConfigMap"})));
        p.add(HEALTHY, helm(map(), status));
    }
    p.add(HEALTHY, helm_record(HOME, "history", 9, "superseded"));
    p.add(HEALTHY, helm_record(HOME, "history", 10, "uninstalled"));
    p.add("Abandoned", helm(map(), "history"));
    p.add(HEALTHY, map().labelled("app.kubernetes.io/managed-by", "Helm"));
}

fn plant_argo_and_flux(p: &mut Planted) {
    p.owner("argoproj.io", "Application", HOME);
    let settings =
        json!({"application.resourceTrackingMethod": "label", "application.instanceLabelKey": "example.com/app"});
    p.add(HEALTHY, config_map(HOME, "argocd-cm").with(json!({"data": settings})));
    p.twins(argo);
    p.twins(|object, app| object.labelled("example.com/app", app));
    p.add(HEALTHY, argo(map(), "home_live"));
    p.add("Abandoned", argo(map(), "away_live"));
    p.add(HEALTHY, argo(map(), "gone").with(json!({"metadata": {"name": "copied-id"}})));
    p.add(HEALTHY, map().labelled("app.kubernetes.io/instance", "gone"));
    p.add("Unverified", argo(map(), "gone").annotated("argocd.argoproj.io/installation-id", "hub"));

    p.owner("kustomize.toolkit.fluxcd.io", "Kustomization", HOME);
    p.twins(|object, name| flux(object, "kustomize", name));
    p.owner("helm.toolkit.fluxcd.io", "HelmRelease", HOME);
    p.twins(|object, name| flux(helm(object, "stored-elsewhere"), "helm", name));
    p.owner("fluxcd.controlplane.io", "ResourceSet", HOME);
    p.twins(|object, name| {
        let key = |field: &str| format!("resourceset.fluxcd.controlplane.io/{field}");
        object.labelled(&key("name"), name).labelled(&key("namespace"), HOME)
    });
    // A release that has moved to another tool keeps Helm's marks.
    p.twins(|object, app| argo(helm(object, "gone"), app));
}

fn plant_operators(p: &mut Planted) {
    let sdk = |object: Value, kind: &str, name: &str| {
        object.annotated("operator-sdk/primary-resource-type", kind).annotated("operator-sdk/primary-resource", name)
    };
    p.owner("example.com", "Shop", "");
    p.twins(|object, name| sdk(object, "Shop.example.com", &format!("/{name}")));
    p.add("Unverified", sdk(map(), "Shop.example.org", "/gone"));
    p.add("Unverified", helm(sdk(map(), "Shop.example.org", "/gone"), "gone"));

    p.owner("operators.coreos.com", "ClusterServiceVersion", HOME);
    p.twins(|object, name| {
        let labels = json!({"olm.owner": name, "olm.owner.namespace": HOME, "olm.owner.kind": "ClusterServiceVersion"});
        object.with(json!({"metadata": {"labels": labels}}))
    });
    p.add(HEALTHY, map().labelled("olm.managed", "true"));
    p.owner("olm.operatorframework.io", "ClusterExtension", "");
    p.twins(|object, name| {
        let object = helm(object, "stored-elsewhere").labelled("olm.operatorframework.io/owner-name", name);
        object.labelled("olm.operatorframework.io/owner-kind", "ClusterExtension")
    });

    let set = |object: Value| {
        object.labelled("objectset.rio.cattle.io/hash", "1").annotated("objectset.rio.cattle.io/id", "a")
    };
    p.twins(|object, name| {
        let object = set(object).annotated("objectset.rio.cattle.io/owner-gvk", "example.com/v1, Kind=Shop");
        object.annotated("objectset.rio.cattle.io/owner-name", name)
    });
    p.add(HEALTHY, set(map()));

    let claims = p.owner("example.com", "Database", HOME);
    let composites = p.owner("example.com", "XDatabase", "");
    for (finding, name) in [(HEALTHY, "live"), ("Abandoned", "gone")] {
        let claimed = |object: Value| {
            object.labelled("crossplane.io/claim-name", name).labelled("crossplane.io/claim-namespace", HOME)
        };
        let claim = json!({"apiVersion": "example.com/v1", "kind": claims["spec"]["names"]["kind"], "namespace": HOME, "name": name});
        let composite =
            claimed(instance(&composites, "", &format!("{name}-x"))).with(json!({"spec": {"claimRef": claim}}));
        let composite = p.add(finding, composite);
        p.add(HEALTHY, claimed(map()).controlled_by(&composite));
    }
}

fn plant_kapp_and_apply_sets(p: &mut Planted) {
    let app = json!({"data": {"spec": r#"{"labelKey":"kapp.k14s.io/app","labelValue":"1"}"#}});
    p.add(HEALTHY, config_map(HOME, "app").labelled("kapp.k14s.io/is-app", "").with(app));
    p.twins(|object, name| {
        let identity = format!("v1;{AWAY}//ConfigMap/{};v1", object.name());
        object
            .labelled("kapp.k14s.io/app", if name == "live" { "1" } else { "2" })
            .annotated("kapp.k14s.io/identity", &identity)
    });
    p.add(HEALTHY, map().labelled("kapp.k14s.io/app", "2"));

    let part =
        |object: Value, name: &str| object.labelled("applyset.kubernetes.io/part-of", &format!("applyset-{name}-v1"));
    p.add(HEALTHY, secret(HOME, "set").labelled("applyset.kubernetes.io/id", "applyset-live-v1"));
    p.twins(part);
    // Config Sync and kro do not label their CRDs as those of parents.
    let parents = p.add(HEALTHY, crd("RootSync", false));
    p.add(HEALTHY, instance(&parents, "", "set").labelled("applyset.kubernetes.io/id", "applyset-custom-v1"));
    p.add(HEALTHY, part(map(), "custom"));

    p.owner("kro.run", "WebApp", HOME);
    p.twins(|object, name| {
        let instance = [("group", "kro.run"), ("kind", "WebApp"), ("namespace", HOME), ("name", name)];
        instance.iter().fold(object, |object, (key, value)| object.labelled(&format!("kro.run/instance-{key}"), value))
    });
}

fn plant_copies_and_keeps(p: &mut Planted) {
    let lost = |object: Value| flux(object, "kustomize", "gone");
    let deployment = p.add(HEALTHY, helm(workload("Deployment", AWAY, "adopted"), "live"));
    p.add(HEALTHY, helm(workload("ReplicaSet", AWAY, "adopted-1"), "gone").controlled_by(&deployment));
    p.add("Abandoned", lost(service(AWAY, "web")));
    p.add(HEALTHY, lost(object("v1", "Endpoints", AWAY, "web")));
    p.add(HEALTHY, lost(claim(AWAY, "data-db-0")));
    p.add(HEALTHY, lost(map()).annotated("replicator.v1.mittwald.de/replicated-at", "2026-01-02T03:04:05Z"));
    p.add(HEALTHY, lost(map()).annotated("kubed.appscode.com/origin", "{}"));
    p.add(HEALTHY, lost(map()).labelled("generate.kyverno.io/source-uid", "1"));
    p.add("Abandoned", lost(map()).labelled("generate.kyverno.io/clone-source", ""));
    p.add("Abandoned", lost(map()).annotated("reflector.v1.k8s.emberstack.com/reflects", "a/b"));
    p.add("Unverified", lost(namespace("restored")));
    p.add("Unverified", lost(config_map("restored", "a")).labelled("velero.io/restore-name", "monday"));
    p.add("Leftover", lost(map()).kept());
    p.add("Leftover", lost(map()).annotated("argocd.argoproj.io/sync-options", "Delete=confirm"));
    p.add("Leftover", lost(map()).labelled("kustomize.toolkit.fluxcd.io/prune", "disabled"));
    // kube-tether's own marks come first.
    p.add(HEALTHY, lost(map()).owned_by(&deployment));
    p.add("Unknown", lost(map()).labelled(OWNER, &unknown_uid()));
}

fn plant_references(p: &mut Planted) {
    p.add(HEALTHY, service(HOME, "up"));
    p.add(HEALTHY, object("v1", "ServiceAccount", HOME, "up"));
    p.add(HEALTHY, webhooks("Validating", "outage", HOME, &["up"]));
    p.add("DeadReference", webhooks("Validating", "dead", HOME, &["down"]));
    p.add("DeadReference", helm(webhooks("Mutating", "half", HOME, &["up", "down"]), "live"));
    let mut remote = webhooks("Mutating", "remote", HOME, &["down"]);
    remote["webhooks"][0]["clientConfig"] = json!({"url": "https://webhook.invalid"});
    p.add(HEALTHY, remote);
    for (finding, service) in [(HEALTHY, "up"), ("DeadReference", "down")] {
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": HOME, "name": service}}});
        p.add(
            finding,
            crd("Converted", true).with(json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})),
        );
    }

    p.add(HEALTHY, binding(AWAY, "one-of-two", "view", HOME, &["up", "down"]));
    p.add(HEALTHY, binding(HOME, "its-own-namespace", "view", "", &["up"]));
    p.add(HEALTHY, binding("", "nobody", "view", HOME, &[]));
    p.add(
        HEALTHY,
        binding("", "a-user", "view", HOME, &[]).with(json!({"subjects": [{"kind": "User", "name": "ann"}]})),
    );
    p.add("DeadReference", binding("", "no-account", "view", HOME, &["down"]));
    p.add("DeadReference", binding(AWAY, "no-role", "absent", HOME, &["up"]));
    for (finding, policy, phase) in [
        ("DeadReference", "Retain", "Released"),
        ("DeadReference", "Delete", "Failed"),
        (HEALTHY, "Delete", "Released"),
        (HEALTHY, "Retain", "Available"),
    ] {
        let volume = p.add(finding, volume(&unique("disk"), policy));
        p.w.patch_status(&volume, json!({"phase": phase}));
    }
}

#[test]
fn for_every_tool_and_every_reference() {
    let mut p = Planted { w: World::empty(Options::default()), expected: Vec::new() };
    p.w.create_all([HOME, AWAY].map(namespace));
    for plant in [
        plant_helm,
        plant_argo_and_flux,
        plant_operators,
        plant_kapp_and_apply_sets,
        plant_copies_and_keeps,
        plant_references,
    ] {
        plant(&mut p);
    }
    let proxy = Proxy::start(&p.w);
    let auditor = p.w.robot(&[rule("get list", "*", "*")]).through(&proxy);
    assert_eq!(auditor.findings(""), p.expected());

    the_report_can_be_narrowed(&p, &auditor);
    requests_do_not_grow_with_owners(&mut p, &auditor, &proxy);
    a_baseline_hides_what_was_known(&mut p, &auditor);
    a_kind_that_cannot_be_read_proves_nothing(&p, &auditor, &proxy);
    work_in_progress_is_no_leak(&mut p, &auditor, &proxy);

    // This one makes every later audit incomplete.
    let api = p.add("DeadReference", api_service("dead.example.com", HOME, "down"));
    p.add(HEALTHY, api_service("outage.example.com", HOME, "up"));
    // The parent of an ApplySet may be of a kind that the dead API served.
    let part = p.expected.iter_mut().find(|(_, object)| object.label("applyset.kubernetes.io/part-of").is_some());
    part.unwrap().0 = "Unverified";
    eventually("discovery to show the dead APIs", || auditor.findings("") == p.expected());
    assert_contains(
        row(&auditor.tether("audit -o json").json(), &api).text("/message"),
        &["home/down", "no Namespace"],
    );
}

fn the_report_can_be_narrowed(p: &Planted, auditor: &Client) {
    let audit = auditor.tether("audit -o json").json();
    let tools: std::collections::BTreeSet<&str> =
        audit.items("/findings").iter().map(|row| row.text("/tool")).collect();
    let all = "applyset argocd crossplane flux helm kapp kro kube-tether kubernetes olm operator-sdk wrangler";
    assert_eq!((Vec::from_iter(tools).join(" "), &audit["complete"]), (all.to_owned(), &json!(true)));
    let first = row(&audit, &p.expected[0].1);
    assert_eq!([first.text("/tool"), first.text("/owner")], ["helm", "Helm release gone in home"]);
    assert_eq!(first.text("/fix"), format!("tether sweep --only {}", first.text("/group")));

    let of = |name: &str| Vec::from_iter(p.expected().into_iter().filter(|line| line.starts_with(name)));
    assert_eq!(auditor.findings("--finding deadreference,Unknown"), [of("DeadReference"), of("Unknown")].concat());
    assert_eq!(auditor.findings("--tool kapp --tool OLM").len(), 3);
    assert_contains(&auditor.tether("audit --tool heml").exits(2).stderr, &["helm"]);

    let table = auditor.tether("audit").ok();
    assert_contains(&table, &["operator-sdk: 2 objects of 1 owner that may live elsewhere", "1 of its 2 webhooks"]);
    assert!(table.starts_with("CustomResourceDefinition converteds.") && !table.contains("    Unverified"), "{table}");
    assert_contains(
        &auditor.tether("audit --finding Unverified").ok(),
        &["    Unverified", "Shop.example.org is not served"],
    );

    auditor.tether("audit --fail").exits(3);
    auditor.tether("audit --fail --tool helm").exits(3);
    auditor.tether("audit --fail --finding Leftover,Unverified").exits(0);
    auditor.tether("audit --fail-on Stuck,Orphaned").exits(0);
    auditor.tether("audit --fail-on Stuck,abandoned").exits(3);
    auditor.tether("audit --fail-on all --tool kapp").exits(3);
}

fn requests_do_not_grow_with_owners(p: &mut Planted, auditor: &Client, proxy: &Proxy) {
    let requests = |p: &Planted| {
        proxy.take_calls();
        assert_eq!(auditor.findings(""), p.expected());
        let calls = proxy.take_calls();
        assert!(calls.iter().all(|call| call.method == "GET"));
        calls.len()
    };
    let more = |p: &mut Planted| {
        let ghost = map().with(json!({"metadata": {"uid": unknown_uid()}}));
        p.add("BadOwnerRef", map().controlled_by(&ghost));
        p.add("Abandoned", helm(map(), &unique("release")));
        p.add("Abandoned", flux(map(), "kustomize", &unique("stack")));
        p.add("DeadReference", binding(AWAY, &unique("binding"), "view", HOME, &[&unique("account")]));
    };
    more(p);
    let before = requests(p);
    (0..25).for_each(|_| more(p));
    assert_eq!(requests(p), before);
}

fn a_baseline_hides_what_was_known(p: &mut Planted, auditor: &Client) {
    let baseline = format!("--baseline {}", auditor.file("audit.json", auditor.tether("audit -o json").ok()).display());
    assert_contains(&auditor.tether(format!("audit {baseline} --fail-on all")).ok(), &["No findings to show"]);
    let new = p.add("Abandoned", helm(map(), "gone"));
    assert_eq!(auditor.findings(&baseline), [finding("Abandoned", &new)]);
    auditor.tether(format!("audit {baseline} --fail-on all")).exits(3);
    let empty = auditor.file("empty.json", "");
    assert_contains(
        &auditor.tether(format!("audit --baseline {}", empty.display())).failure(),
        &["empty.json", "it is empty"],
    );
}

fn a_kind_that_cannot_be_read_proves_nothing(p: &Planted, auditor: &Client, proxy: &Proxy) {
    let of_helm = &p.expected[0].1;
    let dead = p.w.get(&webhooks("Validating", "dead", HOME, &[]));
    proxy.on(|call| {
        if call.is("GET", "/secrets") || call.is("GET", "/v1/services") { Fault::Status(403) } else { Fault::Pass }
    });
    let audit = auditor.tether("audit -o json --fail-on Stuck").exits(4).json();
    assert_eq!([&row(&audit, of_helm)["finding"], &row(&audit, &dead)["finding"]], ["Unverified"; 2]);
    assert_eq!(audit["unreadable"], json!(["Secret", "Service"]));

    // A proof needs the Secrets even if they are excluded.
    auditor.tether("audit --exclude-kind secrets,services --finding Abandoned --fail").exits(4);
    proxy.heal();
}

fn work_in_progress_is_no_leak(p: &mut Planted, auditor: &Client, proxy: &Proxy) {
    p.add(HEALTHY, helm(map(), "installing"));
    let leaving =
        [helm_record(HOME, "leaving", 1, "uninstalling"), helm(map(), "leaving")].map(|it| p.add(HEALTHY, it));
    let gate = Gate::new();
    let held = gate.clone();
    let asks_for_records = |call: &Call| call.parameter("labelSelector").is_some_and(|it| it == "owner=helm");
    proxy.on(move |call| if asks_for_records(call) { Fault::Hold(held.clone()) } else { Fault::Pass });
    std::thread::scope(|scope| {
        let audit = scope.spawn(|| auditor.findings(""));
        gate.wait_held(2);
        p.add(HEALTHY, helm_record(HOME, "installing", 1, "pending-install"));
        leaving.iter().rev().for_each(|object| p.w.delete(object));
        gate.open();
        assert_eq!(audit.join().unwrap(), p.expected());
    });
    proxy.heal();
}
