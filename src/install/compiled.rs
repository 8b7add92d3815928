//! The admission rules that the collector compiles from all CleanupPolicies.
//!
//! `policy-label` and `policy-orphan` need no collector, but run once for each policy on every write in the cluster. So
//! they leave out a policy that has the label [`names::COMPILED`], which the collector puts on once these rules are in
//! force for it. Only these rules guard a mapping by name.
//!
//! They are shipped empty. The collector writes only fields that the manifests leave out, so that applying those again
//! meets no conflict and undoes nothing, and a GitOps controller sees no drift.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::cel::{annotation, applies};
use super::parts::{admission_policy, requests, with_defaults};
use super::{marking, orphaning};
use crate::api::CleanupPolicy;
use crate::model::text::hex;
use crate::model::{OwnerLink, names};

pub const MARKS: &str = "compiled-marks.kube-tether.dev";
pub const ORPHANS: &str = "compiled-orphan.kube-tether.dev";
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
        (POLICY, MARKS | ORPHANS) => &["matchConditions", "variables", "validations"],
        (BINDING, MARKS | ORPHANS | HELD) => &["matchResources"],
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
    [admission_policy("compiled-marks", marks), admission_policy("compiled-orphan", orphans)].concat()
}

/// The ways in which `policy` marks a dependent, but for the default label, which a shipped rule guards.
pub fn links(policy: &CleanupPolicy) -> impl Iterator<Item = OwnerLink> {
    let label = Some(policy.spec.label.clone()).filter(|label| label != names::OWNER_LABEL).map(OwnerLink::Uid);
    let names =
        policy.spec.by_name.iter().map(|mapping| OwnerLink::Name(policy.spec.owner.id(), mapping.clone().into()));
    label.into_iter().chain(names)
}

pub fn rules(policies: &[CleanupPolicy]) -> [Rule; 2] {
    let links: BTreeSet<OwnerLink> = policies.iter().flat_map(links).collect();
    let marked = if links.is_empty() { Vec::new() } else { marking::marking_requests() };
    [
        rule(MARKS, marking::compile(&links), marked),
        rule(ORPHANS, orphaning::compile(policies), orphaning::deletes_of_owners(policies)),
    ]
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
