//! The admission rules that the collector compiles from all CleanupPolicies.
//!
//! `policy-label` and `policy-orphan` need no collector, but run once for each policy on every write in the cluster. So
//! they leave out a policy that has the label [`names::COMPILED`], which the collector puts on once these rules are in
//! force for it. Only these rules guard a mapping by name, and expiry.
//!
//! They are shipped empty. The collector writes only fields that the manifests leave out, so that applying those again
//! meets no conflict and undoes nothing, and a GitOps controller sees no drift.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::cel::{annotation, applies};
use super::parts::{admission_policy, requests, with_defaults};
use super::{expiry, marking, orphaning};
use crate::api::{CleanupPolicy, OwnerKind};
use crate::model::text::hex;
use crate::model::{OwnerLink, names};

pub const MARKS: &str = "compiled-marks.kube-tether.dev";
pub const ORPHANS: &str = "compiled-orphan.kube-tether.dev";
pub const EXPIRY: &str = "compiled-expiry.kube-tether.dev";
pub const HELD: &str = "orphan.kube-tether.dev";
/// Guards the label of a policy that is not compiled.
pub const FALLBACK: &str = "policy-label.kube-tether.dev";
/// A rule refuses a CleanupPolicy that has its digest in this annotation. That is how a dry run proves it to be in force.
pub const PROBE: &str = "kube-tether.dev/probe";

pub const POLICY: &str = "ValidatingAdmissionPolicy";
pub const BINDING: &str = "ValidatingAdmissionPolicyBinding";

/// The fields of its `spec` that the collector writes on a shipped object.
pub fn written_fields(kind: &str, name: &str) -> &'static [&'static str] {
    match (kind, name) {
        (POLICY, MARKS | ORPHANS | EXPIRY) => &["matchConditions", "variables", "validations"],
        (BINDING, MARKS | ORPHANS | EXPIRY | HELD) => &["matchResources"],
        _ => &[],
    }
}

/// One rule, as the fields that the collector writes.
#[derive(Clone, PartialEq)]
pub struct Rule {
    pub name: &'static str,
    pub policy: Value,
    pub binding: Value,
    pub digest: String,
}

/// The rules as they are shipped.
pub fn admission() -> Vec<Value> {
    // The server takes no policy that has neither a validation nor this.
    let empty = || json!({"auditAnnotations": [{"key": "none", "valueExpression": "null"}]});
    let marks = marking::matching(empty(), &marking::marking_requests());
    let orphans = orphaning::matching(empty(), &[orphaning::deletes(), probes()]);
    let expiry = marking::matching(empty(), &expiry::writes("*", "*"));
    let rules = [("compiled-marks", marks), ("compiled-orphan", orphans), ("compiled-expiry", expiry)];
    rules.into_iter().flat_map(|(name, spec)| admission_policy(name, spec)).collect()
}

/// The ways in which `policy` marks a dependent, but for the default label, which a shipped rule guards.
pub fn links(policy: &CleanupPolicy) -> impl Iterator<Item = OwnerLink> {
    let label = Some(policy.spec.label.clone()).filter(|label| label != names::OWNER_LABEL).map(OwnerLink::Uid);
    let names =
        policy.spec.by_name.iter().map(|mapping| OwnerLink::Name(policy.spec.owner.id(), mapping.clone().into()));
    label.into_iter().chain(names)
}

pub fn rules(policies: &[CleanupPolicy]) -> [Rule; 3] {
    let links: BTreeSet<OwnerLink> = policies.iter().flat_map(links).collect();
    let marked = if links.is_empty() { Vec::new() } else { marking::marking_requests() };
    let resources = resources_of(policies.iter().map(|policy| &policy.spec.owner));
    let deletes = resources.iter().map(|(group, resource)| requests("DELETE", group, &[resource]));
    let expiring: BTreeSet<&OwnerKind> = policies.iter().filter_map(expiring).collect();
    let expiring = Vec::from_iter(expiring);
    let resources = resources_of(expiring.iter().copied());
    let writes = resources.iter().flat_map(|(group, resource)| expiry::writes(group, resource));
    [
        rule(MARKS, marking::compile(&links), marked),
        rule(ORPHANS, orphaning::compile(policies), deletes.collect()),
        rule(EXPIRY, expiry::compile(&expiring), writes.collect()),
    ]
}

/// The owners of `policy`, if it lets them expire.
pub fn expiring(policy: &CleanupPolicy) -> Option<&OwnerKind> {
    policy.spec.expiry.as_ref().and(Some(&policy.spec.owner))
}

/// Groups and resources that take in all `owners`. Only the core group's resources are known without discovery.
fn resources_of<'a>(owners: impl Iterator<Item = &'a OwnerKind>) -> BTreeSet<(String, String)> {
    let mut resources = BTreeSet::new();
    for owner in owners {
        let kind = owner.kind.to_lowercase();
        if !owner.group.is_empty() {
            resources.insert((owner.group.clone(), "*".to_owned()));
        } else if kind.bytes().all(|byte| byte.is_ascii_lowercase()) {
            resources.insert((String::new(), format!("{}s", kind.trim_end_matches('s'))));
        }
    }
    resources
}

/// What the collector writes on the binding [`HELD`]. Owners in those groups are left to the rules for their policies.
pub fn held_binding() -> Value {
    json!({"matchResources": with_defaults(json!({"excludeResourceRules": orphaning::frequent_deletes()}))})
}

fn probes() -> Value {
    requests("UPDATE", names::GROUP, &["cleanuppolicies"])
}

fn rule(name: &'static str, (mut policy, condition): (Value, String), mut seen: Vec<Value>) -> Rule {
    seen.push(probes());
    let binding = json!({"matchResources": with_defaults(json!({"resourceRules": seen}))});
    let digest = hex(&Sha256::digest(json!([policy, condition, binding]).to_string())[..8]);
    let is_probe = format!(
        "request.kind.kind == 'CleanupPolicy' && request.operation == 'UPDATE' && {} == '{digest}'",
        annotation("object", PROBE)
    );
    policy["matchConditions"] = applies(&format!("({condition}) || ({is_probe})"));
    if let Some(validations) = policy["validations"].as_array_mut() {
        let message = format!("the annotation {PROBE} is only for the collector's dry runs");
        validations
            .insert(0, json!({"expression": format!("!({is_probe})"), "reason": "Forbidden", "message": message}));
    }
    Rule { name, policy, binding, digest }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(spec: Value) -> CleanupPolicy {
        CleanupPolicy::new("a", serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn the_collector_writes_no_field_that_is_shipped() {
        for object in super::super::admission() {
            let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
            assert!(written_fields(kind, name).iter().all(|field| object["spec"].get(field).is_none()), "{name}");
        }
        for rule in rules(&[policy(json!({"owner": {"kind": "Secret"}, "label": "a"}))]) {
            for (kind, fields) in [(POLICY, &rule.policy), (BINDING, &rule.binding)] {
                let written: BTreeSet<&str> = fields.as_object().unwrap().keys().map(String::as_str).collect();
                assert_eq!(written, written_fields(kind, rule.name).iter().copied().collect());
            }
        }
    }

    #[test]
    fn the_order_of_the_policies_changes_nothing() {
        let [a, b] = ["a", "b"].map(|key| policy(json!({"owner": {"group": key, "kind": "K"}, "label": key})));
        assert!(rules(&[a.clone(), b.clone()]) == rules(&[b, a.clone()]));
        assert_ne!(rules(&[a])[0].digest, rules(&[])[0].digest);
    }
}
