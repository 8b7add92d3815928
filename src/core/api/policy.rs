//! `CleanupPolicy`: opts one kind in as an owner.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ExpirySpec;
use super::safeguard::{NAMESPACE_GLOB, NO_NAMESPACE_MATCHES};
use crate::model::{GroupKind, NameMapping, Selector, names};

/// Which objects are owners, and how their dependents are marked and collected.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kube-tether.dev",
    version = "v1alpha1",
    kind = "CleanupPolicy",
    plural = "cleanuppolicies",
    category = "kube-tether",
    status = "CleanupPolicyStatus",
    doc = "A CleanupPolicy makes the objects of one kind owners. When an owner is deleted, a finalizer holds it until \
           every object that names it, by UID or by name, is gone, in every namespace and at cluster scope.",
    printcolumn = r#"{"name":"Group","type":"string","jsonPath":".spec.owner.group"}"#,
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.owner.kind"}"#,
    printcolumn = r#"{"name":"Label","type":"string","jsonPath":".spec.label"}"#,
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!has(self.byName) || self.byName.all(m, !has(m.name.label) || m.name.label != self.label)",
     "message": "byName cannot read a name from spec.label, which holds a UID; use another key"},
    {"rule": "!has(self.byName) || self.owner.group != '' || self.owner.kind != 'Namespace' \
              || self.byName.all(m, !has(m.__namespace__))",
     "message": "a Namespace is cluster-scoped, so leave namespace out of byName and read the Namespace's name with name"},
    {"rule": "!has(self.expiry) || !has(self.expiry.after) || has(self.owner.names) || has(self.owner.selector)",
     "message": "expiry.after needs owner.names or owner.selector, or every object of the kind would be deleted"}
]))]
pub struct CleanupPolicySpec {
    /// The objects that are owners. The group and the kind are immutable.
    pub owner: OwnerKind,
    /// The label whose value, on a dependent, is its owner's UID. Immutable.
    #[serde(default = "default_label")]
    #[schemars(
        length(max = 317),
        pattern(r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$"),
        extend("x-kubernetes-validations" = [
            {"rule": "self == oldSelf", "message": "is immutable; create another policy instead"}
        ])
    )]
    pub label: String,
    /// Further ways in which a dependent names its owner: by name, in labels or annotations. Nothing is written to such a
    /// dependent.
    #[serde(default, rename = "byName", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub by_name: Vec<NameMapping>,
    /// The kinds in which dependents can be. Only these are watched and listed for this policy, also in the search for
    /// children that a wave must wait for. Without it, all are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<DependentKind>,
    /// How long after the owner's deletion the cleanup starts, such as 15m or 1h30m. The annotation
    /// kube-tether.dev/skip-delay: "true" on the owner skips the wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), pattern(r"^([0-9]{1,6}(s|m|h|d))+$"))]
    pub delay: Option<String>,
    /// Label: the label makes an object a dependent. Stamp: it also needs the annotation kube-tether.dev/stamp, set to
    /// its own Kind.group/namespace/name, which tells it from objects that a controller copied the label to.
    #[serde(default, rename = "match")]
    pub matching: Match,
    /// AfterOtherFinalizers: collect once no other finalizer is left on the owner, since another controller's cleanup
    /// may still need the dependents. Immediately: collect as soon as the owner is deleted.
    #[serde(default)]
    pub start: Start,
    /// Finalizers of a cleanup that this one takes over. They are not waited for, and come off with kube-tether's own.
    #[serde(default)]
    #[schemars(length(max = 16), inner(length(min = 1, max = 317)), extend("x-kubernetes-validations" = [
        {"rule": "!self.exists(f, f in ['orphan', 'foregroundDeletion'])",
         "message": "orphan and foregroundDeletion belong to the built-in collector"}
    ]))]
    pub replaces: Vec<String>,
    /// Enforce: hold owners with a finalizer and delete their dependents. Report: keep records and report orphans, but
    /// add no finalizer and delete nothing.
    #[serde(default)]
    pub mode: Mode,
    /// Deletes owners at a deadline, after a notice. Without it, none expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<ExpirySpec>,
    /// The paths of the fields that the stored policy has beside these.
    #[serde(skip)]
    pub unknown_fields: Vec<String>,
}

/// The type of the condition that says whether the admission rules guard a policy's own label and its mappings.
pub const GUARDED: &str = "Guarded";
/// The reason of a policy that lacks nothing but its guard.
pub const UNGUARDED: &str = "Unguarded";
/// What stands before each warning in the message of a policy that is ready.
pub const WARNING: &str = "Warning:";
pub const DELAY_WARNING: &str = "spec.delay cannot save what is inside a Namespace that is the owner: Kubernetes \
    deletes that at once, and only dependents elsewhere wait";

impl CleanupPolicy {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == name)
    }

    pub fn ready_condition(&self) -> Option<&Condition> {
        self.condition("Ready")
    }

    /// Whether it marks dependents in a way that the rule for the default label does not cover, or lets owners expire.
    pub fn needs_a_guard(&self) -> bool {
        self.spec.label != names::OWNER_LABEL || !self.spec.by_name.is_empty() || self.spec.expiry.is_some()
    }

    /// Whether the admission rules are known to guard every way in which this generation of the policy marks a dependent.
    /// Until they are, it deletes nothing.
    pub fn is_guarded(&self) -> bool {
        // The label is immutable, so only mappings and expiry can outdate the condition.
        let has_only_a_label = self.spec.by_name.is_empty() && self.spec.expiry.is_none();
        match self.condition(GUARDED) {
            _ if !self.needs_a_guard() => true,
            Some(guarded) => {
                guarded.status == "True"
                    && (has_only_a_label || guarded.observed_generation == self.metadata.generation)
            }
            // An earlier release writes no such condition, and ships a rule for every policy's label.
            None => has_only_a_label && self.is_ready(),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.ready_condition().is_some_and(|condition| condition.status == "True")
    }

    /// Whether it is not ready for another reason than that it waits for its guard.
    pub fn is_faulty(&self) -> bool {
        self.ready_condition().is_some_and(|ready| ready.status == "False" && ready.reason != UNGUARDED)
    }

    /// Whether it governs its owners. One that waits for its guard does, and must not lose them to another meanwhile.
    pub fn is_at_work(&self) -> bool {
        self.ready_condition().is_some() && !self.is_faulty()
    }
}

fn default_label() -> String {
    names::OWNER_LABEL.to_owned()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.group == oldSelf.group && self.kind == oldSelf.kind",
    "message": "group and kind are immutable; create another policy instead"
}, {
    "rule": format!("!has(self.names) || self.group != '' || self.kind != 'Namespace' \
                     || self.names.all(glob, glob.matches('{NAMESPACE_GLOB}'))"),
    "message": format!("names: {NO_NAMESPACE_MATCHES}")
}]))]
pub struct OwnerKind {
    /// The API group without a version, such as apps or example.com. Empty for the core group.
    #[serde(default)]
    #[schemars(length(max = 253), pattern(r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"))]
    pub group: String,
    /// The kind, such as Deployment.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// Only objects that match are owners; without it, all of the kind are. An object that stops matching loses the
    /// finalizer, and nothing is deleted. An empty selector matches nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// Only objects whose name matches one of these globs, such as pr-*, are owners. With a selector, both must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64), inner(length(max = 253), pattern(r"^[-A-Za-z0-9_.:@*?]+$")))]
    pub names: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DependentKind {
    /// The API group without a version. Empty for the core group.
    #[serde(default)]
    #[schemars(length(max = 253), pattern(r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"))]
    pub group: String,
    /// The kind, such as ConfigMap.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
}

impl OwnerKind {
    pub fn id(&self) -> GroupKind {
        GroupKind::new(&self.group, &self.kind)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Match {
    #[default]
    Label,
    Stamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Start {
    #[default]
    AfterOtherFinalizers,
    Immediately,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Enforce,
    Report,
}

/// Whether the policy is at work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CleanupPolicyStatus {
    /// Ready is True while the owners are watched and the policy is guarded. When it is False, the message gives the
    /// cause and the way out. A policy with a label of its own, byName or expiry also has Guarded, which is True once the
    /// admission rules check who marks a dependent in those ways. Until then it deletes nothing.
    #[serde(default)]
    pub conditions: Vec<Condition>,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A policy in its second generation, with conditions as type, status and observed generation.
    fn is_guarded(mut spec: Value, conditions: &[(&str, &str, i64)]) -> bool {
        spec["owner"] = json!({"kind": "Secret"});
        let condition = |(name, status, generation): &(&str, &str, i64)| {
            json!({"type": name, "status": status, "observedGeneration": generation, "reason": "R", "message": "",
                   "lastTransitionTime": "2026-01-01T00:00:00Z"})
        };
        let status = json!({"conditions": conditions.iter().map(condition).collect::<Vec<_>>()});
        let policy = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
        serde_json::from_value::<CleanupPolicy>(policy).unwrap().is_guarded()
    }

    #[test]
    fn a_label_is_guarded_once_and_a_mapping_for_each_generation() {
        assert!(is_guarded(json!({}), &[]));
        // Whether a label of its own is guarded, and whether a mapping is.
        let cases: [(&[_], _); 5] = [
            (&[], [false, false]),
            (&[("Ready", "True", 2)], [true, false]),
            (&[("Ready", "True", 2), (GUARDED, "False", 2)], [false, false]),
            (&[(GUARDED, "True", 1)], [true, false]),
            (&[(GUARDED, "True", 2)], [true, true]),
        ];
        for (conditions, expected) in cases {
            let specs = [json!({"label": "a"}), json!({"byName": [{"name": {"label": "a"}}]})];
            assert_eq!(specs.map(|spec| is_guarded(spec, conditions)), expected, "{conditions:?}");
        }
    }
}
