//! The admission policies that refuse an orphaning delete of an owner, unless it has `keep-dependents`.
//!
//! The built-in collector takes the `orphan` finalizer off within milliseconds. A controller that missed it would delete
//! the very dependents that the person asked to keep.

use serde_json::{Value, json};

use super::cel::{RESOURCE, annotation, one_line, says};
use super::parts::{admission_policy, for_each_cleanup_policy, requests};
use crate::model::names::{FINALIZER, GROUP, KEEP_DEPENDENTS};

const ORPHANS: &str = "oldObject != null && (
    request.options.?orphanDependents.hasValue() ? request.options.orphanDependents
    : request.options.?propagationPolicy.hasValue() ? request.options.propagationPolicy == 'Orphan'
    : 'orphan' in oldObject.metadata.?finalizers.orValue([]))";

/// Whether the CleanupPolicy makes the object an owner, which it is even before the finalizer is on.
const SELECTS: &str = "params.spec.mode == 'Enforce'
    && params.spec.owner.group == request.kind.group && params.spec.owner.kind == request.kind.kind
    && !params.?status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'False')
    && (!has(params.spec.owner.selector) || [params.spec.owner.selector].all(s,
        size(s.?matchLabels.orValue({})) + size(s.?matchExpressions.orValue([])) > 0
        && s.?matchLabels.orValue({}).all(k, oldObject.metadata.?labels[?k] == optional.of(s.matchLabels[k]))
        && s.?matchExpressions.orValue([]).all(e, e.operator in ['In', 'NotIn']
            ? size(e.?values.orValue([])) > 0
              && (e.operator == 'In') == e.values.exists(v, oldObject.metadata.?labels[?e.key] == optional.of(v))
            : size(e.?values.orValue([])) == 0
              && (e.operator == 'Exists') == oldObject.metadata.?labels[?e.key].hasValue())))";

pub fn admission() -> Vec<Value> {
    let is_owner = format!(
        "'{FINALIZER}' in oldObject.metadata.?finalizers.orValue([])
         || (request.kind.group == '{GROUP}' && request.kind.kind == 'TemplateInstance')"
    );
    let mut held = refusal();
    held["matchConditions"] =
        json!([{"name": "applies", "expression": one_line(&format!("{ORPHANS} && ({is_owner})"))}]);
    let selected = for_each_cleanup_policy(refusal(), &format!("{ORPHANS} && {SELECTS}"));
    [admission_policy("orphan", held), admission_policy("policy-orphan", selected)].concat()
}

fn refusal() -> Value {
    // A name that a shell would interpret stays out of a command that people paste.
    let message = format!(
        "'kube-tether would still delete the dependents after an orphaning delete; to keep them, first run: \
         kubectl annotate ' + {RESOURCE}
         + '/' + (oldObject.metadata.name.matches('^[-\\\\w.:@%]+$') ? oldObject.metadata.name : 'NAME')
         + (has(oldObject.metadata.namespace) ? ' -n ' + oldObject.metadata.namespace : '')
         + ' {KEEP_DEPENDENTS}=true'"
    );
    // This matches every Namespace. Without a selector the server refuses outright to delete what is left in a Namespace
    // that was removed by force; with one, that is a failure of the policy, which passes.
    let any =
        json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [""]}]});
    json!({
        // It sees every delete in the cluster, and none of them may depend on it.
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": [requests("DELETE", "*", &["*"])], "namespaceSelector": any},
        "validations": [{
            "expression": says(&annotation("oldObject", KEEP_DEPENDENTS), "true"),
            "reason": "Forbidden",
            "messageExpression": one_line(&message),
        }],
    })
}
