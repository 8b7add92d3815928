//! kubectl, kustomize and Helm on a real API server. With no kubelet, the tests run each Pod's command themselves.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::every_way_to_install_agrees::{DEPLOY, overlay};
use crate::support::*;

/// Starts the command of a Pod or Pod template as its service account, listening on loopback.
fn start(w: &World, namespace: &str, pod: &Value) -> Process {
    let mut args: Vec<&str> = pod.items("/spec/containers/0/args").iter().map(|arg| arg.text("")).collect();
    let account = w.service_account(namespace, pod.text("/spec/serviceAccountName"));
    let Some(listen) = args.iter().position(|arg| *arg == "--listen") else { return account.spawn(args) };
    let container = &pod["spec"]["containers"][0];
    assert_eq!(args[listen + 1], format!("0.0.0.0:{}", container["ports"][0]["containerPort"]));
    args.drain(listen..listen + 2);
    let service = account.serve(args);
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(service.http(container[probe].text("/httpGet/path")).unwrap().0, 200, "{probe}");
    }
    service
}

/// Starts the broker's Pod on loopback, with its Secrets mounted in a folder as a kubelet would mount them.
fn start_broker(w: &World, namespace: &str, pod: &Value) -> (Process, Platform) {
    let (container, [certificate, key]) = (&pod["spec"]["containers"][0], self_signed());
    w.create(secret(namespace, "kube-tether-broker-auth").with(json!({"stringData": {"users": LOGIN}})));
    let tls = json!({"type": "kubernetes.io/tls", "stringData": {"tls.crt": certificate, "tls.key": key}});
    w.create(secret(namespace, "kube-tether-broker-tls").with(tls));
    let root = w.sandbox.directory().join(unique("pod")).display().to_string();
    for volume in pod.items("/spec/volumes").iter().filter(|volume| volume["secret"].is_object()) {
        let mount = container.items("/volumeMounts").iter().find(|mount| mount["name"] == volume["name"]).unwrap();
        let folder = format!("{root}{}", mount.text("/mountPath"));
        std::fs::create_dir_all(&folder).unwrap();
        for (name, data) in w.get(&secret(namespace, volume.text("/secret/secretName")))["data"].as_object().unwrap() {
            std::fs::write(format!("{folder}/{name}"), BASE64_STANDARD.decode(data.text("")).unwrap()).unwrap();
        }
    }
    let inside = format!("0.0.0.0:{}", container["ports"][0]["containerPort"]);
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let local = |arg: &Value| match arg.text("") {
        arg if arg == inside => address.clone(),
        arg if arg.starts_with('/') => format!("{root}{arg}"),
        arg => arg.to_owned(),
    };
    let args: Vec<String> = container.items("/args").iter().map(local).collect();
    assert!(args.contains(&address), "it does not listen on its container's port");
    let process = w.service_account(namespace, pod.text("/spec/serviceAccountName")).spawn(args);
    let platform = Platform::at(&address).trusting(&certificate);
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(container[probe].text("/httpGet/scheme"), "HTTPS");
        let get = || platform.exchange("GET", container[probe].text("/httpGet/path"), b"");
        eventually(probe, || get().is_ok_and(|(_, reply)| reply.code == 200));
    }
    (process, platform)
}

/// Shows that the broker offers the Templates of `namespace`, and provisions, binds and removes an instance.
fn serves(w: &World, namespace: &str, platform: &Platform) {
    let app = config_map("", "bought").annotated(&format!("{EXPOSE}word"), "{.data.word}");
    let offer = template(json!([]), [app.with(json!({"data": {"word": WORD}}))]);
    w.create(offer.with(object(API, "Template", namespace, "offer")));
    let user = w.requester("default", &[rule("create get delete", "", "configmaps secrets")]);
    let platform = platform.for_user(&user);
    let purchase = Purchase::new(&eventually("the service", || platform.service("offer")), "default", json!({}));
    platform.establish(&purchase);
    assert_eq!(platform.bind(&purchase, "b").is(201)["credentials"]["word"], WORD);
    platform.remove(&purchase);
    assert!(!w.exists(&config_map("default", "bought")));
}

fn start_deployment(w: &World, namespace: &str, name: &str) -> Process {
    start(w, namespace, &w.get(&workload("Deployment", namespace, name))["spec"]["template"])
}

/// Shows that the collector is at work, and returns the record.
fn collects(w: &World, kind: &Value) -> Value {
    let owner = w.create_owner(instance(kind, "default", &unique("owner")));
    let name = unique("dependent");
    let dependents = w.create_all([config_map(&w.namespace(), &name), cluster_role(&name)].map(|o| o.owned_by(&owner)));
    let kept = w.create(config_map("default", &name).owned_by(&owner).kept());
    w.collect(&owner);
    assert!(!dependents.iter().any(|dependent| w.exists(dependent)));
    assert_eq!(w.get(&kept).label(OWNER), None);
    w.wait_phase(&owner, "Collected")
}

#[test]
fn with_kubectl_apply() {
    let w = World::empty(Options::default());
    let manifests = w.tether("manifests --with-broker").ok();
    let apply = |flags| run(w.command(program("kubectl"), format!("apply -f - {flags}")), &manifests).exits(0);
    // A Pod that breaks the Namespace's security level would be a warning.
    assert_eq!(apply("").stderr, "");

    let editor = w.user(&[rule("patch", "", "configmaps")]);
    let dry_run = format!("{}?dryRun=All", w.create(config_map("default", "a")).path());
    eventually("the labelling rule", || editor.request("PATCH", &dry_run, json!({}).labelled(OWNER, "a")).code == 403);
    apply("--server-side");

    let mut collector = start_deployment(&w, "kube-tether", COLLECTOR);
    let kind = w.owner_kind(json!({}));
    collects(&w, &kind);

    let owner = w.create_owner(instance(&kind, "default", "survivor"));
    collector.stop();
    w.tether("uninstall --yes").ok();
    run(w.command(program("kubectl"), "delete --ignore-not-found --wait=false -f -"), &manifests).ok();
    w.collect(&owner);
    let crds = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "");
    eventually("the CRDs to go", || w.list(&crds, "app.kubernetes.io/name=kube-tether").is_empty());
}

#[test]
fn with_kustomize_and_the_narrow_role() {
    let w = World::empty(Options::default());
    w.kubectl(["apply", "-k", overlay(&["narrow-role"]).path().to_str().unwrap()]).ok();
    let account = w.account(COLLECTOR);
    assert!(!account.may("list", "", "secrets", "") && !account.may("delete", "", "pods", "default"));

    let kind = w.owner_kind(json!({}));
    w.grant(&account, "", &[rule("get list watch patch delete", kind.text("/spec/group"), "tenants")]);
    let collector = start_deployment(&w, "kube-tether", COLLECTOR);
    assert_eq!(collects(&w, &kind)["status"]["unverified"], Value::Null, "the role and the flags leave a kind out");
    assert!(!collector.log().contains("WARN"));
    w.tether("doctor").ok();
}

#[test]
fn only_the_audit_and_then_the_shipped_policies() {
    let w = World::empty(Options::default());
    let helm =
        |args: &str| run(w.command(program("helm"), format!("{args} tether {DEPLOY}/chart -n kube-tether")), "").ok();
    helm("install --create-namespace --set audit.enabled=true,collector.enabled=false");
    assert!(w.list(&object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", ""), "").is_empty());
    let job = w.get(&object("batch/v1", "CronJob", "kube-tether", "kube-tether-audit"));
    let pod = &job["spec"]["jobTemplate"]["spec"]["template"];
    let account = w.account(pod.text("/spec/serviceAccountName"));
    assert!(["create", "update", "patch", "delete"].iter().all(|verb| !account.may(verb, "", "configmaps", "default")));
    let audit =
        || account.tether(pod.items("/spec/containers/0/args").iter().map(|arg| arg.text("")).collect::<Vec<_>>());
    assert_eq!(audit().exits(0).json()["findings"], json!([]));
    w.create(of_release(cluster_role("left"), "default", "gone"));
    assert_eq!(audit().exits(3).json()["findings"][0]["finding"], "Abandoned");

    helm("upgrade --set shippedPolicies.helm.enabled=true,shippedPolicies.olm.enabled=true");
    let csv = json!({"metadata": {"name": "clusterserviceversions.operators.coreos.com"}, "spec": {"group": "operators.coreos.com"}});
    w.create(crd("ClusterServiceVersion", true).with(csv));
    let _collector = w.run("");
    for name in ["helm-releases", "olm-operators"] {
        w.wait_condition(&object(API, "CleanupPolicy", "", name), "Ready", "True");
    }
}

#[test]
fn with_helm() {
    helm_life(json!({}));
}

#[test]
fn with_helm_and_the_narrow_role() {
    helm_life(json!({"narrowRole": true}));
}

/// Installs, upgrades, uninstalls and installs again, with these values for the collector.
fn helm_life(collector: Value) {
    const HOME: &str = "platform";
    let w = World::empty(Options { controller_manager: Some(Vec::new()), ..Options::default() });
    w.create(namespace(HOME).labelled("pod-security.kubernetes.io/enforce", "restricted"));
    let helm = |args: &[&str]| run(w.command(program("helm"), [args, &["--namespace", HOME]].concat()), "").ok();
    let admitted = |name: &str| {
        let selector = format!("app.kubernetes.io/component={name}");
        eventually(&format!("a Pod of {name}"), || w.list(&pod(HOME, ""), &selector).pop())
    };
    let chart = format!("{DEPLOY}/chart");

    let kind = w.create(crd("Tenant", true));
    let narrow = collector["narrowRole"] == true;
    let tenants = narrow.then(|| [rule("get list watch patch", kind.text("/spec/group"), "tenants")]);
    let values = format!("--set-json=collector={}", collector.with(json!({"extraRules": tenants})));

    let owner = json!({"owner": policy(&kind)["spec"]["owner"]});
    let policies = format!("--set-json=policies={}", json!({"tenants": owner}));
    helm(&["install", "tether", &chart, &values, &policies]);
    let from_values = w.get(&object(API, "CleanupPolicy", "", "tenants"));
    let mut collector = start(&w, HOME, &admitted(COLLECTOR));
    collects(&w, &kind);

    w.wait_until(&from_values, "the compiled rules", |now| now.label("kube-tether.dev/compiled").is_some());
    let rule_of_owners =
        object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "", "compiled-orphan.kube-tether.dev");
    let compiled = w.get(&rule_of_owners)["metadata"]["generation"].clone();
    helm(&["upgrade", "tether", &chart, "--reuse-values", "--set", "broker.enabled=true,collector.replicas=3"]);
    assert!(w.exists(&from_values), "the upgrade made the policy again");
    assert_eq!(w.get(&rule_of_owners)["metadata"]["generation"], compiled, "the upgrade reset a rule");
    let without = format!("upgrade tether {chart} --namespace {HOME} --set collector.enabled=false");
    assert_contains(&run(w.command(program("helm"), without), "").failure(), &["tether uninstall"]);
    let deployment = w.get(&workload("Deployment", HOME, COLLECTOR));
    assert_eq!(deployment["spec"]["replicas"], 3);
    let (mut broker, platform) = start_broker(&w, HOME, &admitted(BROKER));
    let mut templates = start(&w, HOME, &admitted(TEMPLATES));
    let template = json!({"apiVersion": API, "kind": "Template", "objects": [config_map("", "made")]});
    w.tether(["new", "app", "--wait", "-f", w.file("template.json", template.to_string()).to_str().unwrap()]).ok();
    serves(&w, HOME, &platform);

    let owner = w.create_owner(instance(&kind, "default", "survivor"));
    let dependents = w.dependents(&owner, "default", 1);
    std::thread::scope(|scope| {
        let uninstall = scope.spawn(|| helm(&["uninstall", "tether", "--timeout", "2m"]));
        let job = admitted("kube-tether-uninstall");
        let account = w.service_account(HOME, "kube-tether-uninstall");
        assert_eq!(account.may("list", "", "secrets", ""), !narrow);
        assert!(!account.may("delete", "", "configmaps", "default"));
        let mut hook = start(&w, HOME, &job);
        w.wait_until(&deployment, "no replicas", |now| now["spec"]["replicas"] == 0);
        assert_eq!([collector.stop(), templates.stop(), broker.stop()], [0; 3]);
        assert_eq!(hook.wait_exit(), 0);
        w.patch_status(&job, json!({"phase": "Succeeded"}));
        uninstall.join().unwrap();
    });

    for (owner, dependent) in
        [(&owner, &dependents[0]), (&object(API, "TemplateInstance", "default", "app"), &config_map("default", "made"))]
    {
        w.delete(owner);
        assert!(!w.exists(owner) && w.is_alive(dependent));
    }
    assert_eq!(w.record(&owner).text("/status/phase"), "Released");
    let ours = |like: Value| w.list(&like, "app.kubernetes.io/name=kube-tether");
    assert_eq!(ours(cluster_role("")), [Value::Null; 0]);
    assert!(!w.exists(&from_values), "the upgrade did not take the policy over");
    let rules = ours(object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "", ""));
    assert_eq!(rules.iter().map(Json::name).collect::<Vec<_>>(), ["requester.kube-tether.dev"]);

    // What was kept is taken up again.
    helm(&["install", "tether", &chart]);
}
