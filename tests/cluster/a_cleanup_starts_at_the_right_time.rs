//! `start` and `replaces`.

use crate::support::*;

#[test]
fn after_the_other_finalizers_and_says_so() {
    let w = world();
    let owner = w.create_owner(new_tenant("default").with_finalizers(&[HOLD]));
    let dependent = w.dependent(&owner);
    w.delete(&owner);
    assert_contains(w.wait_blocker(&owner, "Finalizer").text("/message"), &[HOLD, "replaces"]);
    w.assert_alive([&dependent]);
    w.unhold(&owner);
    w.wait_gone(&owner);
    w.assert_gone([&dependent]);
    assert_eq!(w.record(&owner)["status"]["blockers"], Value::Null);
}

#[test]
fn immediately_and_leaves_the_other_finalizers_on() {
    let w = world();
    let kind = w.owner_kind(json!({"start": "Immediately"}));
    let owner = w.create_owner(instance(&kind, "default", "acme").with_finalizers(&[HOLD]));
    let dependent = w.dependent(&owner);
    w.delete(&owner);
    w.wait_until(&owner, "only the other finalizer", |owner| owner["metadata"]["finalizers"] == json!([HOLD]));
    w.assert_gone([&dependent]);
    assert_eq!(w.record(&owner)["status"]["phase"], "Collected");
}

#[test]
fn in_spite_of_a_foreground_delete() {
    let w = stage();
    let _collector = w.run("");
    let owner = w.owner("default");
    let dependent = w.dependent(&owner);
    w.request("DELETE", &owner.path(), json!({"propagationPolicy": "Foreground"}));
    w.wait_until(&owner, "the end", |owner| owner["metadata"]["finalizers"] == json!(["foregroundDeletion"]));
    w.assert_gone([&dependent]);
}

#[test]
fn in_place_of_a_replaced_finalizer_even_on_an_owner_that_was_stuck_before() {
    let w = world();
    let kind = w.create(crd("Tenant", true));
    let [stuck, fresh] = ["a", "b"].map(|name| w.create(instance(&kind, "default", name).with_finalizers(&[HOLD])));
    let dependents = [w.dependent(&stuck), w.dependent(&fresh)];
    w.delete(&stuck);
    w.create(policy(&kind).with(json!({"spec": {"replaces": [HOLD]}})));
    w.wait_gone(&stuck);
    w.assert_gone([&dependents[0]]);
    assert!(w.wait_until(&fresh, "ours", |owner| owner.has_finalizer(FINALIZER)).has_finalizer(HOLD));
    w.collect(&fresh);
    w.assert_gone(&dependents);
}

#[test]
fn for_an_owner_that_brought_the_finalizer_and_went_before_the_collector_came() {
    let w = stage();
    let owner = w.create(instance(&w.owner_kind(json!({})), "default", "acme").with_finalizers(&[FINALIZER]));
    let dependent = w.dependent(&owner);
    w.delete(&owner);
    let _collector = w.run("");
    w.wait_gone(&owner);
    w.assert_gone([&dependent]);
}
