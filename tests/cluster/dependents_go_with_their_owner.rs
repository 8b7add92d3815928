use crate::support::*;

#[test]
fn in_other_namespaces_and_at_cluster_scope() {
    let w = world();
    let (home, left, right) = (w.namespace(), w.namespace(), w.namespace());
    let (owner, neighbour) = (w.owner(&home), w.owner(&home));
    let widgets = w.create(crd("Widget", true).owned_by(&owner));
    let dependents = [
        config_map(&left, "settings"),
        secret(&right, "token-*").stamped(),
        config_map(&right, "generated-*"),
        cluster_role(&unique("reader")),
        namespace(&unique("owned")),
        instance(&widgets, &left, "a"),
        instance(&widgets, &right, "b"),
    ];
    let dependents = w.create_all(dependents.map(|dependent| dependent.owned_by(&owner)));
    let bystanders = w.create_all([config_map(&right, "settings"), config_map(&left, "theirs").owned_by(&neighbour)]);

    w.collect(&owner);

    for dependent in dependents.iter().chain([&widgets]) {
        assert!(!w.exists(dependent), "{} was left", dependent.reference());
    }
    assert!(bystanders.iter().all(|bystander| w.is_alive(bystander)));
    let status = &w.record(&owner)["status"];
    assert_eq!(
        (&status["phase"], &status["deleted"], &status["dependents"]),
        (&json!("Collected"), &json!(8), &json!(0))
    );
}
