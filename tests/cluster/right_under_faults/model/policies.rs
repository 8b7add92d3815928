//! The policies of the run, and whom an object names under each.

use super::story::Moment;
use crate::support::*;

pub struct Policy {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub label: &'static str,
    /// The label that holds an owner's name.
    pub by_name: Option<&'static str>,
    /// The only kinds that can be dependents, if there are any here.
    pub kinds: &'static [(&'static str, &'static str)],
    pub needs_stamp: bool,
    pub starts_immediately: bool,
    /// In seconds.
    pub delay: i64,
    /// It turns to `Report`, is deleted and comes back while the faults last.
    pub changes: bool,
}

pub const TENANT: Policy = Policy {
    api_version: "example.com/v1",
    kind: "Tenant",
    label: OWNER,
    by_name: None,
    kinds: &[],
    needs_stamp: false,
    starts_immediately: false,
    delay: 0,
    changes: false,
};
pub const TEAM: Policy = Policy {
    kind: "Team",
    label: "example.com/team",
    needs_stamp: true,
    starts_immediately: true,
    changes: true,
    ..TENANT
};
pub const PROJECT: Policy = Policy {
    kind: "Project",
    label: "example.com/project-uid",
    by_name: Some("example.com/project"),
    kinds: &[("", "ConfigMap"), ("", "Secret"), ("", "Namespace"), ("rbac.authorization.k8s.io", "ClusterRole")],
    delay: 3,
    ..TENANT
};
pub const PREVIEW: Policy = Policy {
    api_version: "v1",
    kind: "Namespace",
    label: "example.com/preview-uid",
    by_name: Some("example.com/preview"),
    delay: 0,
    ..PROJECT
};
pub const POLICIES: [Policy; 4] = [TENANT, TEAM, PROJECT, PREVIEW];

/// Only a Namespace with this label is an owner.
const SELECTED: &str = "example.com/selected";

pub fn policy_of(owner: &Value) -> Option<&'static Policy> {
    let is_selected = owner["kind"] != "Namespace" || owner.label(SELECTED).is_some();
    POLICIES.iter().find(|policy| owner["kind"] == policy.kind && is_selected)
}

impl Policy {
    pub fn owner(&self, namespace: &str, name: &str) -> Value {
        object(self.api_version, self.kind, namespace, name).labelled(SELECTED, "true")
    }

    pub fn resource(&self) -> Value {
        let selector = (self.kind == "Namespace").then(|| json!({"matchLabels": {SELECTED: "true"}}));
        let kinds: Vec<Value> = self.kinds.iter().map(|(group, kind)| json!({"group": group, "kind": kind})).collect();
        object(API, "CleanupPolicy", "", &self.kind.to_lowercase()).with(json!({"spec": {
            "owner": {"group": self.owner("", "").group(), "kind": self.kind, "selector": selector},
            "label": self.label,
            "byName": self.by_name.map(|label| [json!({"name": {"label": label}})]),
            "kinds": (!kinds.is_empty()).then_some(kinds),
            "delay": (self.delay > 0).then(|| format!("{}s", self.delay)),
            "match": if self.needs_stamp { "Stamp" } else { "Label" },
            "start": if self.starts_immediately { "Immediately" } else { "AfterOtherFinalizers" },
        }}))
    }

    /// Its `mode`, if it exists.
    pub fn mode<'a>(&self, then: Moment<'a>) -> Option<&'a str> {
        let is_it = |object: &&Value| object["kind"] == "CleanupPolicy" && object["spec"]["label"] == self.label;
        then.objects().find(is_it).map(|policy| policy.text("/spec/mode"))
    }

    pub fn lists(&self, object: &Value) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&(object.group(), object.text("/kind")))
    }

    /// Whether the owner's cleanup may have begun, delay aside.
    pub fn has_started(&self, owner: &Value) -> bool {
        let alone =
            owner.items("/metadata/finalizers").iter().all(|name| name == FINALIZER || name == "foregroundDeletion");
        owner.is_terminating() && (alone || self.starts_immediately)
    }

    fn takes_for_a_copy(&self, object: &Value, owner: &str) -> bool {
        let references = object.items("/metadata/ownerReferences");
        let controlled = references.iter().any(|parent| parent["controller"] == true && parent["uid"] != owner);
        let numbered = object.name().rsplit_once('-').is_some_and(|(_, end)| end.parse::<u64>().is_ok());
        let own = object.reference();
        let original = match object.annotation(STAMP) {
            Some(stamp) => stamp == own || stamp.strip_suffix('*').is_some_and(|prefix| own.starts_with(prefix)),
            None => {
                let is_a_claim = object["kind"] == "PersistentVolumeClaim" && numbered;
                !(self.needs_stamp || is_a_claim || object.annotation(REPLICA).is_some())
            }
        };
        controlled || !original
    }
}

/// kubernetes-replicator's mark on what it makes.
pub const REPLICA: &str = "replicator.v1.mittwald.de/replicated-at";

/// One way in which an object names an owner of which it is no copy.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub policy: &'static Policy,
    /// The UID. For a name, that of the last owner known to have had it, if there has been one.
    pub owner: &'a str,
    pub is_by_name: bool,
}

pub fn claims<'a>(then: Moment<'a>, object: &'a Value) -> impl Iterator<Item = Claim<'a>> {
    let of_policy = move |policy: &'static Policy| {
        let by_uid = object.label(policy.label).map(|owner| Claim { policy, owner, is_by_name: false });
        let by_name = policy.by_name.and_then(|label| object.label(label)).map(|name| {
            let is_known = |uid: &&str| then.get(uid).is_some() || !then.record(uid).is_null();
            let owner = then.namesakes(policy.kind, name).into_iter().rfind(is_known).unwrap_or_default();
            Claim { policy, owner, is_by_name: true }
        });
        by_uid.into_iter().chain(by_name)
    };
    POLICIES.iter().flat_map(of_policy).filter(|claim| !claim.policy.takes_for_a_copy(object, claim.owner))
}

pub fn owners<'a>(then: Moment<'a>, object: &'a Value) -> impl Iterator<Item = &'a str> {
    claims(then, object).map(|claim| claim.owner)
}

pub fn has_a_uid(object: &Value) -> bool {
    POLICIES.iter().any(|policy| object.label(policy.label).is_some())
}

pub fn has_a_name(object: &Value) -> bool {
    POLICIES.iter().filter_map(|policy| policy.by_name).any(|label| object.label(label).is_some())
}
