//! Under the shipped Helm policy, with real Helm.

use std::fs;

use super::*;

/// Installs `objects` as the release `app` in a new Namespace `home`, and waits until that is an owner.
fn install(w: &World, home: &str, objects: &[Value]) -> Value {
    let chart = w.sandbox.directory().join(unique("chart"));
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    for (n, object) in objects.iter().enumerate() {
        fs::write(chart.join(format!("templates/{n}.yaml")), format!("{object:#}")).unwrap();
    }
    // Helm 4 would take its own marks off a Namespace that it is told to create again.
    let create = if w.exists(&namespace(home)) { "" } else { "--create-namespace" };
    let arguments = format!("install app {} -n {home} {create}", chart.display());
    run(w.command(program("helm"), arguments), "").ok();
    enforced(w, w.wait_until(&namespace(home), "the finalizer", |home| home.has_finalizer(FINALIZER)))
}

fn apply(w: &World, object: &Value, flags: &str) {
    w.kubectl(format!("apply {flags} -f {}", w.file("object.json", object.to_string()).display())).ok();
}

#[test]
fn so_what_others_copied_took_over_or_still_use_is_left_and_the_owner_finishes() {
    let w = World::full();
    w.kubectl(format!("apply -f {}/deploy/policies/helm-releases.yaml", env!("CARGO_MANIFEST_DIR"))).ok();
    let collector = w.run(EAGER);
    let away = w.namespace();
    let widgets = crd("Widget", true);
    let [made, bound, taken] = [namespace("made"), cluster_role("bound"), config_map(&away, "taken")];
    let going = [namespace("unused"), cluster_role("unbound"), secret(&away, "original"), claim(&away, "uploads-pr-6")];
    let tracked = [namespace("tracked"), cluster_role("tracked")];
    let chart = [&going[..], &tracked, &[made.clone(), bound.clone(), taken.clone(), widgets.clone()]].concat();
    let preview = install(&w, "pr-6", &chart);
    eventually("the kind", || w.try_get(&widgets).unwrap().condition("Established")["status"] == "True");
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "bound"});
    let binding = object(RBAC, "ClusterRoleBinding", "", "user").with(json!({"roleRef": role}));
    install(&w, "shop", &[binding.clone(), instance(&widgets, "shop", "own")]);
    install(&w, "made", &[config_map("made", "tenant")]);

    // Only Argo CD's settings make a mark of this label.
    w.create(instance(&w.create(crd_in("argoproj.io", "Application", true)), &away, "live"));
    let settings =
        json!({"application.resourceTrackingMethod": "label", "application.instanceLabelKey": "example.com/app"});
    w.create(config_map(&away, "argocd-cm").with(json!({"data": settings})));
    let of_argo_cd = object(RBAC, "ClusterRoleBinding", "", "tracked").with(json!({"roleRef": role}));
    for object in [config_map("tracked", "wanted"), of_argo_cd.with(json!({"roleRef": {"name": "tracked"}}))] {
        w.create(object.labelled("example.com/app", "live"));
    }

    let copy = w
        .get(&going[2])
        .with(json!({"metadata": {"name": "copy", "uid": null, "resourceVersion": null, "managedFields": null}}));
    apply(&w, &copy, "");
    apply(&w, &taken.clone().labelled("tier", "web"), "--server-side --field-manager newcomer");

    let stays = [&made, &bound, &taken, &widgets, &copy, &tracked[0], &tracked[1]].map(|object| w.get(object));

    w.collect(&preview);
    collector.wait_sweep();

    w.assert_gone(&going);
    w.assert_alive(&stays);
    let history = w.tether("history namespace/pr-6").ok();
    assert_contains(
        &history,
        &["left", "Namespace//made", &binding.reference(), "/shop/own", "newcomer has taken it over"],
    );
    assert_contains(w.wait_event(&preview, "Left").text("/message"), &["Left 7 objects"]);
    assert!(w.findings("--finding Unverified").contains(&finding("Unverified", &copy)));

    // What was left waits for a person, also once nothing uses it.
    w.delete(&binding);
    collector.wait_sweep();
    w.tether("sweep --yes").ok();
    w.assert_alive(&stays);
    w.tether(format!("sweep --uid {} --yes", preview.uid())).ok();
    w.assert_gone([&stays[1]]);
    w.assert_alive(stays.iter().filter(|object| object.name() != "bound"));
}
