use super::*;

/// An owner of a new kind with this policy, and an object that named it a second before it may go.
fn with_a_dependent(w: &World, spec: Value) -> (Value, Value, Value) {
    let kind = w.owner_kind(mapping().with(spec));
    let name = unique("acme");
    let dependent = w.create(naming(&name));
    let owner = w.create(instance(&kind, "default", &name));
    w.wait_condition(&policy(&kind), "Ready", "True");
    w.wait_until(&record_of(&owner), "the mapping", |record| !record.items("/status/policies").is_empty());
    outlive_the_second_of(&dependent);
    (kind, owner, dependent)
}

#[test]
fn plainly_if_an_enforcing_policy_missed_it() {
    let w = stage();
    let _collector = w.run("");
    let (_, owner, missed) = with_a_dependent(&w, json!({"kinds": [{"kind": "Secret"}]}));
    w.collect(&enforced(&w, owner));

    assert!(w.findings("").contains(&finding("Orphaned", &missed)));
    w.tether("sweep --yes").ok();
    w.assert_gone([&missed]);
}

#[test]
fn by_its_group_if_the_policy_only_reported() {
    let w = stage();
    let collector = w.run(EAGER);
    let (_, owner, reported) = with_a_dependent(&w, json!({"mode": "Report"}));
    let never_seen = w.create(naming(&unique("stranger")));
    w.collect(&owner);
    collector.wait_sweep();

    w.tether("sweep --unknown --yes").ok();
    assert_untouched(&w, [&reported]);
    assert!(w.findings("").contains(&finding("Orphaned", &reported)));
    w.tether(format!("sweep --uid {} --yes", owner.uid())).ok();
    w.assert_gone([&reported]);
    assert_untouched(&w, [&never_seen]);
}

#[test]
fn by_its_group_if_the_policy_and_the_kind_went_with_the_owner() {
    let w = stage();
    let collector = w.run(&format!("{EAGER} --record-ttl 1s"));
    let (kind, owner, left) = with_a_dependent(&w, json!({}));
    w.delete(&policy(&kind));
    w.wait_phase(&owner, "Released");
    w.collect(&kind);
    collector.wait_sweep();

    w.tether("sweep --yes").ok();
    assert_untouched(&w, [&left]);
    assert!(w.findings("").iter().any(|line| line.ends_with(&left.reference())));
    w.tether(format!("sweep --uid {} --yes", owner.uid())).ok();
    w.assert_gone([&left]);
}

#[test]
fn or_goes_with_the_next_owner_if_nobody_released_it() {
    let w = stage();
    let _collector = w.run("");
    let (kind, first, inherited) = with_a_dependent(&w, json!({}));
    w.delete(&policy(&kind));
    w.wait_phase(&first, "Released");
    w.collect(&first);

    w.create(policy(&kind).with(json!({"spec": mapping()})));
    w.collect(&named_owner(&w, &kind, first.name()));
    w.assert_gone([&inherited]);
}
