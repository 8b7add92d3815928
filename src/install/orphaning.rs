//! The admission policies that refuse an orphaning delete of an owner, unless it has `keep-dependents`.
//!
//! The built-in collector takes the `orphan` finalizer off within milliseconds. A controller that missed it would delete
//! the very dependents that the person asked to keep.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::cel::{RESOURCE, any, applies, carries, is_among, is_of_kind, one_line};
use super::parts::{admission_policy, for_each_cleanup_policy, requests};
use crate::api::{CleanupPolicy, Mode, UNGUARDED};
use crate::model::names::{FINALIZER, GROUP, KEEP_DEPENDENTS};
use crate::model::{GroupKind, marks};

const ORPHANS: &str = "oldObject != null && (
    request.options.?orphanDependents.hasValue() ? request.options.orphanDependents
    : request.options.?propagationPolicy.hasValue() ? request.options.propagationPolicy == 'Orphan'
    : 'orphan' in oldObject.metadata.?finalizers.orValue([]))";

const IS_OF_THE_KIND: &str =
    "params.spec.owner.group == request.kind.group && params.spec.owner.kind == request.kind.kind";

/// Whether the CleanupPolicy's selector matches, which an empty or malformed one does not.
const SELECTS: &str = "(!has(params.spec.owner.selector) || [params.spec.owner.selector].all(s,
        size(s.?matchLabels.orValue({})) + size(s.?matchExpressions.orValue([])) > 0
        && s.?matchLabels.orValue({}).all(k, oldObject.metadata.?labels[?k] == optional.of(s.matchLabels[k]))
        && s.?matchExpressions.orValue([]).all(e, e.operator in ['In', 'NotIn']
            ? size(e.?values.orValue([])) > 0
              && (e.operator == 'In') == e.values.exists(v, oldObject.metadata.?labels[?e.key] == optional.of(v))
            : size(e.?values.orValue([])) == 0
              && (e.operator == 'Exists') == oldObject.metadata.?labels[?e.key].hasValue())))";

/// Whether one of the CleanupPolicy's globs matches. The schema admits no other character that means something in a regex.
const NAMES: &str = "(!has(params.spec.owner.names) || params.spec.owner.names.exists(glob,
        oldObject.metadata.name.matches('^' + glob.replace('.', '[.]').replace('*', '.*').replace('?', '.') + '$')))";

pub fn admission() -> Vec<Value> {
    let is_instance = format!("request.kind.group == '{GROUP}' && request.kind.kind == 'TemplateInstance'");
    let refusing = || {
        let mut spec = matching(json!({}), &[deletes()]);
        spec["validations"] = json!([refusal(&keeps_dependents())]);
        spec
    };
    let mut held = refusing();
    held["matchConditions"] = applies(&format!("{ORPHANS} && ({} || ({is_instance}))", is_held()));
    // A policy makes an object an owner even before the finalizer is on.
    let enforces = format!(
        "params.spec.mode == 'Enforce' && !params.?status.?conditions.orValue([])
         .exists(c, c.type == 'Ready' && c.status == 'False' && c.reason != '{UNGUARDED}')"
    );
    let is_owner = format!("{IS_OF_THE_KIND} && ({} || ({enforces} && {SELECTS} && {NAMES}))", is_held());
    let selected = for_each_cleanup_policy(refusing(), &format!("{ORPHANS} && {is_owner}"));
    [admission_policy("orphan", held), admission_policy("policy-orphan", selected)].concat()
}

/// What `policy-orphan` says for each of `policies` as one rule, and the condition under which a request needs it.
pub fn compile(policies: &[CleanupPolicy]) -> (Value, String) {
    let mut kinds: BTreeMap<GroupKind, BTreeSet<String>> = BTreeMap::new();
    for policy in policies {
        let selectors = kinds.entry(policy.spec.owner.id()).or_default();
        if policy.spec.mode == Mode::Enforce && !policy.is_faulty() {
            selectors.insert(is_among(&policy.spec.owner, "oldObject"));
        }
    }
    let owners = kinds.into_iter().map(|(kind, selectors)| {
        let is_of_the_kind = is_of_kind(&kind);
        format!("({is_of_the_kind} && {})", any(["variables.isHeld".to_owned()].into_iter().chain(selectors)))
    });
    let harmless = format!("request.operation != 'DELETE' || {} || !{}", keeps_dependents(), any(owners));
    let rule = json!({"variables": [{"name": "isHeld", "expression": is_held()}], "validations": [refusal(&harmless)]});
    (rule, format!("request.operation == 'DELETE' && {ORPHANS}"))
}

pub fn deletes() -> Value {
    requests("DELETE", "*", &["*"])
}

/// Deletes in the groups where most of a cluster's happen. Once the policies are compiled, `orphan` leaves them out.
pub fn frequent_deletes() -> Vec<Value> {
    let groups = ["", "apps", "batch", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io"];
    groups.map(|group| requests("DELETE", group, &["*"])).into()
}

/// Makes `spec` look at these requests. It may see every delete in the cluster, and none of them may depend on it.
pub fn matching(mut spec: Value, rules: &[Value]) -> Value {
    // This matches every Namespace. Without a selector the server refuses outright to delete what is left in a Namespace
    // that was removed by force; with one, that is a failure of the policy, which passes.
    let any =
        json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [""]}]});
    spec["failurePolicy"] = "Ignore".into();
    spec["matchConstraints"] = json!({"resourceRules": rules, "namespaceSelector": any});
    spec
}

fn is_held() -> String {
    format!("'{FINALIZER}' in oldObject.metadata.?finalizers.orValue([])")
}

fn keeps_dependents() -> String {
    carries("oldObject", &marks::KEEP_DEPENDENTS)
}

fn refusal(unless: &str) -> Value {
    // A name that a shell would interpret stays out of a command that people paste.
    let message = format!(
        "'kube-tether would still delete the dependents after an orphaning delete; to keep them, first run: \
         kubectl annotate ' + {RESOURCE}
         + '/' + (oldObject.metadata.name.matches('^[-\\\\w.:@%]+$') ? oldObject.metadata.name : 'NAME')
         + (has(oldObject.metadata.namespace) ? ' -n ' + oldObject.metadata.namespace : '')
         + ' {KEEP_DEPENDENTS}=true'"
    );
    json!({"expression": unless, "reason": "Forbidden", "messageExpression": one_line(&message)})
}
