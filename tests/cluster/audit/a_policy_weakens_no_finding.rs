//! The shipped Helm policy reads an owner out of Helm's own mark.

use super::*;

#[test]
fn and_a_sweep_takes_what_it_took_without_the_policy() {
    let w = stage();
    let home = w.namespace();
    let lost = unique("deleted");
    let mut leaks = Vec::new();
    for namespace in [&home, &lost] {
        leaks.push(w.create(of_release(cluster_role(&unique("web")), namespace, "web")));
        leaks.push(w.create(of_release(
            webhooks("Validating", &unique("web"), namespace, &["down"]),
            namespace,
            "web",
        )));
    }
    let tenant = w.create(config_map(&home, "tenant"));
    let wanted = w.create(of_release(config_map(&home, "wanted"), &home, "web").owned_by(&tenant));
    let ours = |audit: &Value| -> Vec<Value> { leaks.iter().map(|leak| row(audit, leak).clone()).collect() };
    let before = ours(&w.tether("audit -o json").json());
    assert!(before.iter().all(|row| row["finding"] == "Abandoned"));

    w.kubectl(format!("apply -f {}/deploy/policies/helm-releases.yaml", env!("CARGO_MANIFEST_DIR"))).ok();
    for mode in ["Report", "Enforce"] {
        w.patch(&object(API, "CleanupPolicy", "", "helm-releases"), json!({"spec": {"mode": mode}}));
        let audit = w.tether("audit -o json --fail").exits(3).json();
        assert_eq!(ours(&audit), before, "{mode}");
        assert!(!audit.items("/findings").iter().any(|row| row["uid"] == wanted.uid()));
    }

    w.tether(sweep_of(&w, &json!(before), &before)).ok();
    w.assert_gone(&leaks);
    w.assert_alive([&wanted]);
    w.delete(&wanted);
}
