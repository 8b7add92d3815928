//! Never silently stuck: what must come true once the faults have stopped.

use super::containers::{contains, may_be_in_use};
use super::policies::{owners, policy_of};
use super::rules::{LOCKED, kept_claims_below};
use super::story::{Moment, Story};
use crate::support::*;

/// The owners that are unguarded, or whose cleanup has neither ended nor given a true reason.
pub fn unexplained(story: &Story) -> Vec<String> {
    let now = story.now();
    let stuck = |owner: &Value| {
        let policy = policy_of(owner)?;
        let record = now.record(owner.uid());
        let blockers: Vec<&Value> = record.items("/blockers").iter().filter(|it| it["reason"] != "Recreated").collect();
        let fine = if record["releasedBy"] == "Person" {
            !owner.has_finalizer(FINALIZER)
        } else if !owner.is_terminating() {
            owner.has_finalizer(FINALIZER) && record["phase"] == "Active"
        } else if owner.has_finalizer(FINALIZER) && policy.has_started(owner) {
            record["phase"] == "Blocked" && !blockers.is_empty() && blockers.iter().all(|it| is_true(now, owner, it))
        } else {
            true
        };
        (!fine).then(|| format!("stuck without a true reason: {}: {record}", owner.reference()))
    };
    now.objects().filter_map(stuck).collect()
}

/// The owners that have been deleted and are still there.
pub fn unfinished(story: &Story) -> Vec<String> {
    let now = story.now();
    let owners = now.objects().filter(|owner| policy_of(owner).is_some() && owner.is_terminating());
    owners.map(|owner| format!("did not resume: {}: {}", owner.reference(), now.record(owner.uid()))).collect()
}

fn is_true(now: Moment, owner: &Value, blocker: &Value) -> bool {
    let Some(named) = now.objects().find(|object| blocker["object"] == object.reference()) else { return false };
    // A wave waits for the children of what it has deleted.
    let is_an_orphan = named.items("/metadata/ownerReferences").iter().any(|parent| !now.is_live(parent.text("/uid")));
    let mut dependents = now.objects().filter(|object| owners(now, object).any(|uid| uid == owner.uid()));
    dependents.any(|dependent| match blocker.text("/reason") {
        "Finalizer" => (dependent == named || is_an_orphan) && named.is_terminating(),
        "Denied" => dependent == named && named.label(LOCKED).is_some(),
        "InUse" => {
            let claims = kept_claims_below(now, dependent);
            let has_kept_data = claims.contains(&named) || (dependent == named && !claims.is_empty());
            let is_about_it = dependent == named || contains(dependent, named);
            has_kept_data || (is_about_it && may_be_in_use(now, owner, dependent))
        }
        _ => false,
    })
}
