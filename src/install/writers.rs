//! The CEL that reads `metadata.managedFields`. Who wrote a mark can spare an object, so a change of that is guarded.

use super::cel::{any, text, texts};
use crate::model::names::LAST_APPLIED;

/// An object with more entries is not searched, and gets the stricter answer.
const ENTRIES: usize = 100;
/// The API server merges the oldest entries under this name once an object has more than ten.
const MERGED: &str = "ancient-changes";
/// Matches every manager of Helm, Argo CD and Flux, and some others.
const DEPLOYERS: &str = "(?i)helm|argo|flux|kustomize|pulumi|fleet";

/// The expression of the variables `newEntries` and `oldEntries`.
pub fn entries(object: &str) -> String {
    format!("{object}.metadata.?managedFields.orValue([])")
}

/// Whether a tool that deploys may have written on the object, on the `side` that is `new` or `old`.
pub fn may_be_deployed(side: &str) -> String {
    let entries = format!("variables.{side}Entries");
    format!("(size({entries}) > {ENTRIES} || {entries}.exists(e, e.?manager.orValue('').matches('{DEPLOYERS}')))")
}

/// Whether an update clears the entries, or changes who wrote a label or an annotation whose key is in the list `keys`.
pub fn changes_writers(keys: &str) -> String {
    let [now, before] = ["new", "old"].map(|side| managers(side, &holds("key")));
    let differ = format!(
        "{keys}.exists(key,
         (oldObject.metadata.?labels[?key].hasValue() || oldObject.metadata.?annotations[?key].hasValue())
         && [{now}].exists(now, [{before}].exists(before,
         now.exists(m, m != '{MERGED}' && !(m in before)) || (!('{MERGED}' in now) && before.exists(m, !(m in now))))))"
    );
    if_entries_differ(&format!("size(variables.newEntries) == 0 || {differ}"))
}

/// Whether an update takes away the sign that another tool has taken the object over.
pub fn ends_a_takeover() -> String {
    let last_applied = holds(&text(LAST_APPLIED));
    let applies_a_label =
        "(e.?operation.orValue('') == 'Apply' && e.?fieldsV1[?'f:metadata'][?'f:labels'].hasValue())".to_owned();
    let took_over = any([last_applied, applies_a_label]);
    let [now, before] = ["new", "old"].map(|side| managers(side, &took_over));
    if_entries_differ(&format!("[{now}].exists(now, {before}.exists(m, !(m in now)))"))
}

fn if_entries_differ(condition: &str) -> String {
    format!(
        "(variables.newEntries != variables.oldEntries
         && (size(variables.newEntries) > {ENTRIES} || size(variables.oldEntries) > {ENTRIES} || {condition}))"
    )
}

/// The names of the managers, outside subresources, whose entry `e` meets `condition`.
fn managers(side: &str, condition: &str) -> String {
    format!("variables.{side}Entries.map(e, e.?subresource.orValue('') == '' && {condition}, e.?manager.orValue(''))")
}

/// Whether the entry `e` holds the label or the annotation that the expression `key` gives.
fn holds(key: &str) -> String {
    let sections = texts(["f:labels", "f:annotations"]);
    format!("{sections}.exists(section, e.?fieldsV1[?'f:metadata'][?section][?('f:' + {key})].hasValue())")
}
