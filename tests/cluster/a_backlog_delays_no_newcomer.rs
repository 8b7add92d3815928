//! More owners than the collector has places for.

use futures::{StreamExt, TryStreamExt};

use crate::support::*;

/// How many owners can begin at once.
const PLACES: usize = 512;
const BACKLOG: usize = PLACES + 40;

#[test]
fn and_owners_that_wait_hold_no_place() {
    let w = World::bare();
    let kind = w.owner_kind(json!({"kinds": [{"group": "", "kind": "ConfigMap"}]}));
    let first_life = w.run("");
    let newcomers = ["early", "late"].map(|name| w.create_owner(instance(&kind, "default", name)));
    let dependents = newcomers.each_ref().map(|owner| w.dependent(owner));
    w.wait_condition(&policy(&kind), "Ready", "True");
    first_life.kill();
    let backlog =
        w.create_all((0..BACKLOG).map(|_| instance(&kind, "default", &unique("old")).with_finalizers(&[FINALIZER])));
    let held = |owner: &Value| config_map("default", &unique("held")).with_finalizers(&[HOLD]).owned_by(owner);
    w.create_all(backlog.iter().map(held));
    let delete = async |owner: &Value| w.api.call("DELETE", &owner.path(), &json!({})).await.map(drop);
    block_on(futures::stream::iter(&backlog).map(delete).buffer_unordered(32).try_collect::<()>()).unwrap();

    // At this rate the backlog takes more than a minute.
    let (collector, proxy) = w.run_behind_proxy("--delete-rate 8");
    let deletes = || proxy.count("DELETE", "/configmaps/held");
    eventually("the first deletes", || deletes() > 0);
    w.collect(&newcomers[0]);
    let begun = w.list(&record_of(&newcomers[0]), "").len() - newcomers.len();
    let waiting = deletes();
    assert!(waiting < BACKLOG / 2, "the newcomer waited for {waiting} of the backlog");
    assert!(begun <= PLACES + waiting, "{begun} cleanups have begun, and only {waiting} wait");
    collector.kill();

    let _unlimited = w.run("--delete-rate 0");
    let is_held = |object: &&Value| object.is_terminating();
    within(120, "every cleanup to wait", || w.list(&dependents[0], OWNER).iter().filter(is_held).count() == BACKLOG);
    w.collect(&newcomers[1]);
    w.assert_gone(&dependents);
}
