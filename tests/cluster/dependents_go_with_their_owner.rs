use crate::support::*;

#[test]
fn in_other_namespaces_and_at_cluster_scope() {
    let w = world();
    let home = w.namespace();
    let left = w.namespace();
    let right = w.namespace();
    let owner = w.owner(&home);
    let neighbour = w.owner(&home);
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

#[test]
fn also_those_made_a_moment_before_the_delete() {
    let w = world();
    let owner = tenant();
    let kind = w.create(crd("Gadget", true));
    let dependents = [w.give(&owner, instance(&kind, "default", "new")), w.dependent(&owner)];
    w.collect(&owner);
    w.assert_gone(&dependents);
}

#[test]
fn whatever_their_names() {
    let w = world();
    let owner = tenant();
    let long = format!("{:a<253}", unique("long"));
    // The server refuses a name with a percent sign.
    assert_eq!(w.try_create(cluster_role("a%b")).code, 422);
    let twin = w.create(cluster_role(&unique("system:odd")));
    let odd = [":a", "?b=c", "#d", " e", "&ü+"].map(|end| format!("{}{end}", twin.name()));
    let roles = odd.iter().map(|name| cluster_role(name).stamped().owned_by(&owner));
    roles.for_each(|role| assert!(w.try_create(role).is_ok()));
    let map = w.give(&owner, config_map("default", &long).stamped());
    let generated = w.give(&owner, config_map("default", &format!("{}*", &long[..100])).stamped());
    w.collect(&owner);
    w.assert_gone([&map, &generated]);
    assert_eq!(w.list(&twin, &format!("{OWNER}={}", owner.uid())), [] as [Value; 0]);
    w.assert_alive([&twin]);
}

#[test]
fn and_so_do_the_pods_of_workloads() {
    let w = world();
    let owner = tenant();
    let away = w.namespace();
    let workloads = ["Job", "Deployment"].map(|kind| w.give(&owner, workload(kind, &away, &kind.to_lowercase())));
    let pods = eventually("two Pods", || Some(w.list(&pod(&away, ""), "")).filter(|pods| pods.len() == 2));
    let slow = pods.iter().find(|pod| pod.label("app") == Some("job")).unwrap();
    w.patch(slow, json!([{"op": "add", "path": "/metadata/finalizers/-", "value": HOLD}]));
    w.delete(&owner);
    w.wait_terminating(slow);
    throughout(1, "the owner waits for the Pod", || w.exists(&owner));
    w.patch(slow, json!({"metadata": {"finalizers": null}}));
    w.wait_gone(&owner);
    w.assert_gone(pods.iter().chain(&workloads));
}

#[test]
fn but_not_with_an_earlier_owner_of_the_same_name() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let kind = w.owner_kind(json!({}));
    let old = w.create_owner(instance(&kind, "default", "acme"));
    let of_old = w.dependent(&old);
    let gate = proxy.hold("DELETE", of_old.name());
    w.delete(&old);
    gate.wait_held(1);
    w.force_delete(&old);
    let new = w.create_owner(instance(&kind, "default", "acme"));
    let of_new = w.dependent(&new);
    gate.open();
    w.wait_gone(&of_old);
    w.collect(&w.create_owner(instance(&kind, "default", "later")));
    w.assert_alive([&new, &of_new]);
    assert!(w.get(&new).has_finalizer(FINALIZER));
}

#[test]
fn when_their_crd_was_removed_first() {
    let w = world();
    let owner = tenant();
    let kind = w.create(crd("Gadget", true));
    w.wait_seen(&owner, &w.give(&owner, instance(&kind, "default", "a")));
    w.delete(&kind);
    w.wait_gone(&kind);
    w.collect(&owner);
    assert_eq!(w.record(&owner)["status"]["phase"], "Collected");
}
