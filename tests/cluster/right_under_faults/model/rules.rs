//! When an owner's end lets an object be deleted.

use jiff::Timestamp;

use super::containers::contains;
use super::policies::{Claim, claims, has_a_name, has_a_uid};
use super::story::Moment;
use crate::support::*;

pub const KEEP_MARKS: [(&str, &str); 10] = [
    (KEEP, "true"),
    ("helm.sh/resource-policy", "keep"),
    ("argocd.argoproj.io/sync-options", "Delete=false"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("argocd.argoproj.io/sync-options", "Replace=true,Delete=confirm"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "Disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
    ("kapp.k14s.io/delete-strategy", "orphan"),
    (KEEP, "yes"),
    ("cli-utils.sigs.k8s.io/on-remove", "keep"),
];

/// The label of objects that an admission policy does not let the collector delete.
pub const LOCKED: &str = "example.com/locked";
pub const RESTORE: &str = "velero.io/restore-name";

/// In seconds.
pub const ORPHAN_GRACE: i64 = 3;

/// Why an object must stay.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stay {
    /// A delete that was already on its way may still land, so this counts only once it has lasted.
    Soon(&'static str),
    Now(&'static str),
}

pub fn has_keep_mark(object: &Value) -> bool {
    KEEP_MARKS.iter().any(|(key, value)| object.annotation(key) == Some(value))
}

pub fn second(time: &str) -> Option<i64> {
    time.parse::<Timestamp>().ok().map(Timestamp::as_second)
}

/// Whether it may have its label from a parent that names no owner, and so stays.
pub fn hangs_from_what_stays(then: Moment, object: &Value) -> bool {
    let mut parents = object.items("/metadata/ownerReferences").iter().filter_map(|to| then.get(to.text("/uid")));
    object.annotation(STAMP).is_none() && parents.any(|parent| parent["kind"] == "ClusterRole" && !has_a_uid(parent))
}

/// The claims with a keep mark that Kubernetes would delete after the object, by their ownerReferences.
pub fn kept_claims_below<'a>(then: Moment<'a>, object: &Value) -> Vec<&'a Value> {
    let is_its_child = |it: &Value| it.items("/metadata/ownerReferences").iter().any(|to| to["uid"] == object.uid());
    let mut claims = Vec::new();
    for child in then.objects().filter(|it| is_its_child(it) && !it.is_terminating()) {
        if child["kind"] == "PersistentVolumeClaim" && has_keep_mark(child) {
            claims.push(child);
        }
        claims.extend(kept_claims_below(then, child));
    }
    claims
}

/// The second in which the object was created, and that in which the owner was deleted.
pub fn creation_and_deletion(object: &Value, owner: &Value) -> Option<(i64, i64)> {
    second(object.text("/metadata/creationTimestamp")).zip(second(owner.text("/metadata/deletionTimestamp")))
}

pub fn has_restored_contents(then: Moment, container: &Value) -> bool {
    then.objects().any(|it| it.label(RESTORE).is_some() && contains(container, it) && !it.is_terminating())
}

/// Why the collector must not delete the object at this moment, if there is a reason.
pub fn must_stay(then: Moment, object: &Value) -> Option<Stay> {
    let claims: Vec<Claim> = claims(then, object).collect();
    let live = || claims.iter().filter(|claim| then.is_live(claim.owner) && claim.policy.mode(then).is_some());
    if !has_a_uid(object) && !has_a_name(object) {
        Some(Stay::Now("it has no owner"))
    } else if claims.is_empty() {
        Some(Stay::Now("it is a copy"))
    } else if hangs_from_what_stays(then, object) {
        Some(Stay::Now("it is the child of an object that stays"))
    } else if has_keep_mark(object) {
        Some(Stay::Now("it has a keep mark"))
    } else if object["kind"] == "Namespace" && object.name().starts_with("openshift-") {
        Some(Stay::Now("it is protected"))
    } else if live().any(|claim| !claim.is_by_name && (!claim.policy.changes || claims.len() == 1)) {
        Some(Stay::Now("it has a live owner"))
    } else if live().next().is_some() {
        Some(Stay::Soon("it has a live owner"))
    } else if kept_claims_below(then, object).iter().any(|claim| claim.annotation(KEEP).is_some()) {
        Some(Stay::Soon("it takes a kept claim along"))
    } else {
        // One owner that takes it is enough, so the weakest objection counts.
        let objections: Option<Vec<Stay>> = claims.iter().map(|claim| objection(then, object, *claim)).collect();
        let weakest = objections.and_then(|all| all.into_iter().reduce(|a, b| if b < a { b } else { a }));
        weakest.or(then.objects().any(|it| it["spec"]["paused"] == true).then_some(Stay::Soon("all is paused")))
    }
}

/// Why the end of this owner, which is not live, does not take the object with it.
fn objection(then: Moment, object: &Value, claim: Claim) -> Option<Stay> {
    let Claim { policy, owner: uid, is_by_name } = claim;
    // A name may have passed to another owner since the delete was sent.
    let stay = if is_by_name { Stay::Soon } else { Stay::Now };
    let owner = then.get(uid);
    let record = then.record(uid);
    let created = second(object.text("/metadata/creationTimestamp"));
    let ended = |record: &Value| second(record.text("/endedAt"));
    let came_after = |wait| created.zip(ended(record)).is_some_and(|(created, ended)| created > ended + wait);
    let times = owner.and_then(|owner| creation_and_deletion(object, owner));
    let is_the_next_owners = is_by_name && times.is_some_and(|(created, deleted)| created > deleted);
    let is_foreign = object.label(RESTORE).is_some_and(|restore| !then.story.came_from(uid, restore));
    let was_released = || {
        let namesakes = then.namesakes(policy.kind, policy.by_name.and_then(|key| object.label(key)).unwrap());
        namesakes.into_iter().map(|uid| then.record(uid)).any(|it| it["releasedBy"] == "Person" && created <= ended(it))
    };
    let rules = [
        (!policy.lists(object), Stay::Now("its kind is not in the policy")),
        (is_foreign && (is_by_name || object.annotation(STAMP).is_none()), stay("it was restored")),
        (owner.is_some_and(|it| it.annotation(KEEP_DEPENDENTS).is_some()), stay("its owner keeps its dependents")),
        (owner.is_some_and(|it| !policy.has_started(it)), stay("its owner's cleanup may not start yet")),
        (is_the_next_owners, stay("it was created after its owner's deletion")),
        (owner.is_none() && record.is_null(), stay("no record proves that its owner existed")),
        (owner.is_none() && record["keepDependents"] == true, stay("its owner let go of it")),
        (owner.is_none() && came_after(if is_by_name { 0 } else { ORPHAN_GRACE }), stay("it is late")),
        (record["phase"] == "Released", Stay::Soon("its owner was released")),
        (policy.mode(then) != Some("Enforce"), Stay::Soon("its policy is not enforced")),
        (is_by_name && was_released(), Stay::Soon("it was released under its owner's name")),
        (is_by_name && owner.is_none() && record["phase"] == "Collected", Stay::Soon("its owner's name is spent")),
        (
            !is_by_name && owner.is_none() && (object.label(RESTORE).is_some() || has_restored_contents(then, object)),
            Stay::Soon("it was restored, and no sweep takes that"),
        ),
    ];
    rules.into_iter().find(|(applies, _)| *applies).map(|(_, stay)| stay)
}
