use crate::support::*;

#[test]
fn when_the_object_becomes_kept_while_another_still_blocks() {
    let w = world();
    let owner = w.owner(&w.namespace());
    let owned = w.create_all([(); 2].map(|()| namespace(&unique("owned")).owned_by(&owner)));
    w.create_all(owned.iter().map(|home| config_map(home.name(), "data").kept()));
    let wait_blocked_by = |expected: &[Value]| {
        w.wait_until(&record_of(&owner), "just these blockers", |record| {
            let blockers = record.items("/status/blockers");
            let is_named = |object: &Value| blockers.iter().any(|blocker| blocker["object"] == object.reference());
            blockers.len() == expected.len() && expected.iter().all(is_named)
        })
    };
    w.delete(&owner);
    wait_blocked_by(&owned);

    w.patch(&owned[0], json!({}).kept());
    wait_blocked_by(&owned[1..]);

    w.patch(&owned[1], json!({}).kept());
    w.wait_gone(&owner);
    assert!(owned.iter().all(|home| w.is_alive(home)));
}
