//! What is a dependent, and when its owner's end lets it be deleted.

use jiff::Timestamp;

use super::story::Moment;
use crate::support::*;

pub struct Policy {
    pub kind: &'static str,
    pub label: &'static str,
    pub needs_stamp: bool,
    pub starts_immediately: bool,
}

pub const TENANT: Policy = Policy { kind: "Tenant", label: OWNER, needs_stamp: false, starts_immediately: false };
pub const TEAM: Policy =
    Policy { kind: "Team", label: "example.com/team", needs_stamp: true, starts_immediately: true };
pub const POLICIES: [Policy; 2] = [TENANT, TEAM];

pub const KEEP_MARKS: [(&str, &str); 4] = [
    (KEEP, "true"),
    ("helm.sh/resource-policy", "keep"),
    ("argocd.argoproj.io/sync-options", "Delete=false"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// The label of objects that an admission policy does not let the collector delete.
pub const LOCKED: &str = "example.com/locked";

/// In seconds.
pub const ORPHAN_GRACE: i64 = 3;

pub fn policy_of(owner: &Value) -> Option<&'static Policy> {
    POLICIES.iter().find(|policy| owner["kind"] == policy.kind)
}

impl Policy {
    pub fn owner(&self, namespace: &str, name: &str) -> Value {
        object("example.com/v1", self.kind, namespace, name)
    }

    /// The UID of the owner that the object names, unless it is a copy.
    pub fn owner_of<'a>(&self, object: &'a Value) -> Option<&'a str> {
        let owner = object.label(self.label)?;
        let references = object.items("/metadata/ownerReferences");
        let controlled = references.iter().any(|parent| parent["controller"] == true && parent["uid"] != owner);
        let numbered = object.name().rsplit_once('-').is_some_and(|(_, end)| end.parse::<u64>().is_ok());
        let original = match object.annotation(STAMP) {
            Some(stamp) => stamp == object.reference(),
            None => !(self.needs_stamp || object["kind"] == "PersistentVolumeClaim" && numbered),
        };
        (original && !controlled).then_some(owner)
    }

    /// Whether the owner's cleanup may have begun.
    pub fn has_started(&self, owner: &Value) -> bool {
        let alone =
            owner.items("/metadata/finalizers").iter().all(|name| name == FINALIZER || name == "foregroundDeletion");
        owner.is_terminating() && (alone || self.starts_immediately)
    }
}

/// The owners of which the object is no copy.
pub fn owners(object: &Value) -> impl Iterator<Item = &str> {
    POLICIES.iter().filter_map(|policy| policy.owner_of(object))
}

pub fn has_keep_mark(object: &Value) -> bool {
    KEEP_MARKS.iter().any(|(key, value)| object.annotation(key) == Some(value))
}

/// Why the collector must not delete the object at this moment, if there is a reason.
pub fn must_stay(then: Moment, object: &Value) -> Option<&'static str> {
    if POLICIES.iter().all(|policy| object.label(policy.label).is_none()) {
        Some("it has no owner")
    } else if owners(object).next().is_none() {
        Some("it is a copy")
    } else if has_keep_mark(object) {
        Some("it has a keep mark")
    } else if object["kind"] == "Namespace" && object.name().starts_with("openshift-") {
        Some("it is protected")
    } else if owners(object).any(|owner| then.is_live(owner)) {
        Some("it has a live owner")
    } else {
        let objections =
            POLICIES.iter().filter_map(|policy| Some(objection(then, object, policy, policy.owner_of(object)?)));
        objections.collect::<Option<Vec<_>>>()?.pop()
    }
}

/// Why the end of this owner, which is not live, does not take the object with it.
fn objection(then: Moment, object: &Value, policy: &Policy, uid: &str) -> Option<&'static str> {
    if let Some(owner) = then.get(uid) {
        let keeps = owner.annotation(KEEP_DEPENDENTS) == Some("true");
        let early = (!policy.has_started(owner)).then_some("its owner still has another finalizer");
        return keeps.then_some("its owner keeps its dependents").or(early);
    }
    let record = then.record(uid);
    let second = |time: &str| time.parse::<Timestamp>().ok().map(Timestamp::as_second);
    let times = second(object.text("/metadata/creationTimestamp")).zip(second(record.text("/endedAt")));
    if record.is_null() {
        Some("no record proves that its owner existed")
    } else if record["phase"] == "Released" || record["keepDependents"] == true {
        Some("its owner let go of it")
    } else {
        times.filter(|(created, ended)| *created > ended + ORPHAN_GRACE).map(|_| "it is late")
    }
}
