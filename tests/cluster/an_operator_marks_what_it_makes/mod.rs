//! The operator of `docs/operators.md`, with the permissions that the page names.

mod example;

use kube::CustomResourceExt;
use kube_tether::v1alpha1::{Phase, Tether};
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

#[test]
fn and_needs_no_cleanup_of_its_own() {
    assert!(include_str!("../../../docs/operators.md").contains(include_str!("example.rs")), "the page has other code");
    let w = world();
    let kind = w.create(json!(example::Team::crd()));
    w.create(policy(&kind).with(json!({"spec": {"match": "Stamp"}})));
    let account = w.robot(&[
        rule("list watch", "example.com", "teams"),
        rule("create patch", "rbac.authorization.k8s.io", "clusterroles"),
    ]);
    let _operator = AbortOnDropHandle::new(RUNTIME.spawn(example::run(account.api.0.clone())));

    let home = w.namespace();
    let team = w.create_owner(instance(&kind, &home, "blue").with(json!({"spec": {}})));
    let role = w.wait_until(&cluster_role(&format!("team:{home}:blue")), "the operator", |_| true);
    w.tether(format!("adopt {} {} --yes", team.arguments(), role.arguments())).ok();
    assert_eq!(w.get(&role), role, "`tether adopt` writes other marks");

    w.collect(&team);
    assert!(!w.exists(&role));
    let record: Tether = serde_json::from_value(w.wait_phase(&team, "Collected")).unwrap();
    assert_eq!(record.status.map(|status| (status.phase, status.deleted)), Some((Phase::Collected, 1)));
}
