//! Objects that carry the mark of an owner that cannot be found, and are wanted all the same.

use super::*;

#[test]
fn whoever_wrote_its_mark_and_wherever_its_owner_is() {
    let w = World::empty(Options::default());
    for part in [
        marks_that_the_tool_did_not_write,
        a_release_without_records_that_runs,
        a_crd_in_use_and_a_providers_objects,
        a_dead_reference_of_a_live_release,
        a_group_that_still_runs,
        a_workload_that_is_no_finding_still_runs_its_group,
        what_a_restore_has_only_begun_to_bring_back,
        a_role_that_an_application_binds_by_its_label,
    ] {
        part(&w, &w.namespace());
    }
}

fn audit(w: &World, home: &str) -> Value {
    w.tether(format!("audit -n {home} -o json")).json()
}

/// `object` with a ready Pod below it, as the controllers and a kubelet would make it.
fn running(w: &World, workload: Value) -> Value {
    let workload = w.create(workload);
    let namespace = workload.namespace();
    w.try_create(object("v1", "ServiceAccount", namespace, "default"));
    let pod = w.create(pod(namespace, &unique("pod")).controlled_by(&workload));
    make_ready(w, &pod);
    workload
}

fn make_ready(w: &World, pod: &Value) {
    w.patch_status(pod, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
}

fn marks_that_the_tool_did_not_write(w: &World, home: &str) {
    let marked = |name: &str| of_release(config_map(home, name), home, "web");
    let apply = |flags: &str, object: Value| {
        let file = w.file("object.json", object.clone().with(json!({"fieldManager": null})).to_string());
        w.kubectl(format!("apply {flags} -f {}", file.display())).ok();
        w.get(&object)
    };
    let templated = apply("", marked("templated"));
    let propagated = w.create(written_by(marked("propagated"), "karmada-controller-manager"));
    let [left, taken] = ["left", "taken"].map(|name| w.create(marked(name)));
    apply("--server-side --field-manager newcomer", config_map(home, "taken").labelled("tier", "web"));

    let unverified = [&templated, &propagated, &taken].map(|object| ("Unverified", object));
    assert_eq!(w.findings(&format!("-n {home}")), lines(unverified.into_iter().chain([("Abandoned", &left)])));
    let audit = audit(w, home);
    assert_contains(row(&audit, &templated).text("/message"), &["kubectl-client-side-apply wrote"]);
    assert_contains(row(&audit, &taken).text("/message"), &["newcomer has taken it over"]);
    assert_contains(&fix(w, &audit, &left, "--yes").ok(), &["deleted 1 object"]);
    w.assert_alive([&templated, &propagated, &taken]);
}

fn a_release_without_records_that_runs(w: &World, home: &str) {
    let parts = [
        running(w, of_release(workload("ReplicaSet", home, "web"), home, "sql")),
        w.create(of_release(cluster_role(&unique("sql")), home, "sql")),
    ];
    let idle = w.create(of_release(workload("Deployment", home, "idle"), home, "idle"));
    let expected = parts.iter().map(|part| ("Unverified", part)).chain([("Abandoned", &idle)]);
    assert_eq!(w.findings(&format!("-n {home}")), lines(expected));
    assert_contains(row(&audit(w, home), &parts[1]).text("/message"), &["HELM_DRIVER=sql"]);
}

fn a_crd_in_use_and_a_providers_objects(w: &World, home: &str) {
    w.create(helm_record(home, "renamed", 1, "deployed"));
    let [used, unused] = [(); 2].map(|()| w.create(of_release(crd("Order", true), home, "old")));
    w.create(of_release(instance(&used, home, "first"), home, "renamed"));
    w.create(of_release(config_map(home, "add-on"), home, "aks").labelled("kubernetes.azure.com/managedby", "aks"));
    let default = binding(home, "deployers", "absent", home, &["absent"]);
    w.create(default.annotated("rbac.authorization.kubernetes.io/autoupdate", "true"));
    assert_eq!(w.findings(&format!("-n {home}")), [finding("Abandoned", &unused)]);
}

fn a_dead_reference_of_a_live_release(w: &World, home: &str) {
    w.create(helm_record(home, "etcd", 1, "deployed"));
    let dead = w.create(of_release(binding(home, "setup", "view", home, &["hook"]), home, "etcd"));
    let audit = audit(w, home);
    let row = row(&audit, &dead);
    assert_eq!(row["finding"], "DeadReference");
    assert_eq!(row.text("/owner"), format!("Helm release etcd in {home}"));
    assert_eq!(row.text("/fix"), format!("helm get manifest etcd -n {home}"));
    assert_contains(&w.tether(sweep_of(w, &audit, [row])).ok(), &["still has it"]);
    w.assert_alive([&dead]);
}

fn a_group_that_still_runs(w: &World, home: &str) {
    let left = |object: Value| of_release(object, "deleted", "app");
    w.create(object("v1", "ServiceAccount", home, "default"));
    let parts = [pod(home, "app"), config_map(home, "app")].map(|part| w.create(left(part)));
    make_ready(w, &parts[0]);
    let audit = audit(w, home);
    assert_eq!(row(&audit, &parts[1])["running"], true);
    assert_contains(&w.tether(format!("audit -n {home}")).ok(), &["2 objects; still running", "it has a ready Pod"]);

    let only_the_map = sweep_of(w, &json!([row(&audit, &parts[1])]), [row(&audit, &parts[1])]);
    assert_contains(&w.tether(only_the_map).exits(1).stdout, &["--include-running"]);
    fix(w, &audit, &parts[1], "--yes").exits(1);
    w.assert_alive(&parts);
    fix(w, &audit, &parts[1], "--yes --include-running").ok();
    w.assert_gone(&parts);
}

fn a_workload_that_is_no_finding_still_runs_its_group(w: &World, home: &str) {
    let left = |object: Value| of_release(object, "deleted", "kept");
    let web = w.create(left(workload("Deployment", home, "web")).kept());
    w.patch_status(&web, json!({"replicas": 1, "readyReplicas": 1}));
    let settings = w.create(left(config_map(home, "settings")));
    for flags in ["--yes", "--yes --exclude-kind deployments.apps"] {
        assert_contains(&fix(w, &audit(w, home), &settings, flags).exits(1).stdout, &["--include-running"]);
    }
    w.assert_alive([&settings]);
}

fn what_a_restore_has_only_begun_to_bring_back(w: &World, home: &str) {
    let early = w.create(restored(binding(home, "early", "yet-to-come", home, &[]), "monday"));
    let audit = audit(w, home);
    assert_contains(&w.tether(sweep_of(w, &audit, [row(&audit, &early)])).exits(1).stdout, &["just restored"]);
    w.assert_alive([&early]);
}

fn a_role_that_an_application_binds_by_its_label(w: &World, home: &str) {
    w.create(instance(&w.create(crd_in("argoproj.io", "Application", true)), home, "portal"));
    let role = w.create(of_release(cluster_role(&unique("shared")), home, "gone"));
    w.create(binding(home, "reader", role.name(), home, &[]).labelled("app.kubernetes.io/instance", "portal"));
    assert_contains(&fix(w, &audit(w, home), &role, "--yes").stdout, &["refers to it", "portal"]);
    w.assert_alive([&role]);
}
