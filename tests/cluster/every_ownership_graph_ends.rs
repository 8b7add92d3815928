//! Chains, cycles, and owners that are inside what they own.

use crate::support::*;

#[test]
fn a_chain_from_its_far_end() {
    let w = world();
    let top = tenant();
    let middle = w.create_owner(new_tenant("default").owned_by(&top));
    let bottom = w.create_owner(new_tenant("default").owned_by(&middle));
    let leaf = w.held_dependent(&bottom);
    w.delete(&top);
    w.wait_terminating(&leaf);
    throughout(1, "the chain waits for its end", || w.exists(&top) && w.exists(&middle));
    w.unhold(&leaf);
    w.wait_gone(&top);
    w.assert_gone([&middle, &bottom, &leaf]);
}

#[test]
fn cycles_of_one_two_and_three() {
    let w = world();
    for length in 1..=3 {
        let ring: Vec<Value> = (0..length).map(|_| tenant()).collect();
        for (index, owner) in ring.iter().enumerate() {
            w.patch(&ring[(index + 1) % length], json!({}).owned_by(owner));
        }
        let leaves: Vec<Value> = ring.iter().map(|owner| w.dependent(owner)).collect();
        w.delete(&ring[0]);
        ring.iter().for_each(|owner| w.wait_gone(owner));
        w.assert_gone(&leaves);
    }
}

#[test]
fn an_owner_that_owns_its_namespace_and_its_crd() {
    let w = world();
    let home = w.create(namespace(&unique("home")));
    let kind = w.owner_kind(json!({}));
    let owner = w.create_owner(instance(&kind, home.name(), "acme"));
    let outside = w.dependent(&owner);
    for container in [&home, &kind] {
        w.patch(container, json!({}).owned_by(&owner));
    }
    w.collect(&owner);
    w.assert_gone([&outside]);
    assert!(!w.is_alive(&home) && !w.is_alive(&kind));
    w.wait_gone(&kind);
    w.wait_gone(&home);
}

#[test]
fn an_owner_whose_namespace_is_deleted_still_gets_its_events() {
    let w = world();
    let home = w.create(namespace(&unique("home")));
    let owner = w.create_owner(new_tenant(home.name()));
    w.patch(&home, json!({}).owned_by(&owner));
    let outside = w.held_dependent(&owner);
    w.delete(&home);
    assert_contains(w.wait_event(&owner, "Finalizer").text("/message"), &[&outside.reference(), HOLD]);
    w.unhold(&outside);
    w.wait_gone(&owner);
}

#[test]
fn a_namespace_as_owner() {
    let w = world();
    let mark = unique("owns");
    let spec =
        json!({"spec": {"owner": {"group": "", "kind": "Namespace", "selector": {"matchLabels": {&mark: "yes"}}}}});
    w.create(object(API, "CleanupPolicy", "", &mark).with(spec));
    let owner = w.create_owner(namespace(&unique("owner")).labelled(&mark, "yes"));
    let dependents = [cluster_role(&unique("role")), config_map(owner.name(), "inside"), new_tenant(owner.name())];
    let dependents = dependents.map(|dependent| w.give(&owner, dependent));
    w.collect(&owner);
    w.assert_gone(&dependents);
}

#[test]
fn owners_whose_crd_is_deleted() {
    let w = world();
    let kind = w.owner_kind(json!({}));
    let owners = ["a", "b"].map(|name| w.create_owner(instance(&kind, "default", name)));
    let dependents = owners.each_ref().map(|owner| w.dependent(owner));
    w.delete(&kind);
    w.wait_gone(&kind);
    w.assert_gone(&dependents);
    assert!(owners.iter().all(|owner| w.record(owner)["status"]["phase"] == "Collected"));
}
