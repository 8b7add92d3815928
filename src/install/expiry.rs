//! The admission policies by which only someone who may delete an owner can make it expire, or expire sooner.

use serde_json::{Value, json};

use super::cel::{all, annotation, any, applies, carries, is_among, is_of_kind, variables};
use super::compiled::PROBE;
use super::marking::{matching, may_delete, needs_delete};
use super::parts::{admission_policy, requests};
use crate::api::OwnerKind;
use crate::model::GroupKind;
use crate::model::marks::{KEEP_DEPENDENTS, KEEP_MARKS};
use crate::model::names::{EXPIRES, GROUP};

/// Guards TemplateInstances, which expire without a written policy. It refuses one with its own name in [`PROBE`].
pub const INSTANCES: &str = "instance-expiry.kube-tether.dev";

pub fn admission() -> Vec<Value> {
    let is_probe = format!("{} == '{INSTANCES}'", annotation("object", PROBE));
    let refusal = json!({
        "expression": format!("!({is_probe})"),
        "reason": "Forbidden",
        "message": format!("the annotation {PROBE} is only for the collector's dry runs"),
    });
    let mut spec = rule(|_| "[true]".to_owned());
    if let Some(validations) = spec["validations"].as_array_mut() {
        validations.insert(0, refusal);
    }
    let [is_marked, was_marked] = ["object", "oldObject"].map(|object| format!("{}.hasValue()", mark(object)));
    spec["matchConditions"] = applies(&format!("{is_marked} || (oldObject != null && {was_marked}) || {is_probe}"));
    admission_policy("instance-expiry", matching(spec, &writes(GROUP, "templateinstances"))).into()
}

/// The requests that create or change a `resource`, also through a subresource.
pub fn writes(group: &str, resource: &str) -> [Value; 2] {
    [requests("CREATE", group, &[resource]), requests("UPDATE", group, &[&format!("{resource}/*")])]
}

/// One rule for the `owners` of all policies that expire, and the condition under which a request needs it.
pub fn compile(owners: &[&OwnerKind]) -> (Value, String) {
    let selected = |object: &str| {
        let mut each: Vec<String> =
            owners.iter().map(|owner| all([is_of_kind(&owner.id()), is_among(owner, object)])).collect();
        // An instance that leaves every written policy comes under the built-in one.
        each.push(is_of_kind(&GroupKind::new(GROUP, "TemplateInstance")));
        format!("[{}]", each.join(", "))
    };
    (rule(selected), any(owners.iter().map(|owner| is_of_kind(&owner.id()))))
}

/// `selected` gives the list that says for each policy whether it selects an object.
fn rule(selected: impl Fn(&str) -> String) -> Value {
    let mut known = vec![may_delete()];
    for (side, object) in [("new", "object"), ("old", "oldObject")] {
        let references = format!("{object}.metadata.?ownerReferences.orValue([])");
        known.extend([
            (format!("{side}Policies"), selected(object)),
            (format!("{side}IsKept"), any(KEEP_MARKS.iter().map(|mark| carries(object, mark)))),
            (format!("{side}KeepsDependents"), carries(object, &KEEP_DEPENDENTS)),
            (format!("{side}IsControlled"), format!("{references}.exists(r, r.?controller.orValue(false))")),
            (format!("{side}IsLabelled"), format!("{object}.metadata.?labels[?'{EXPIRES}'].hasValue()")),
        ]);
    }
    let guard = |harmless: &str, consequence: &str| {
        needs_delete(&format!("!(true in variables.newPolicies) || ({harmless})"), &format!("'{consequence}'"))
    };
    let [new, old] = ["object", "oldObject"].map(mark);
    // Controllers copy annotations to their children, on which this one means nothing.
    let keeps_the_mark = format!(
        "oldObject == null ? !{new}.hasValue() || variables.newIsControlled
         : {new} == {old} && (variables.newIsLabelled || !variables.oldIsLabelled)"
    );
    let keeps_its_holds = "oldObject == null || ((variables.newIsKept || !variables.oldIsKept)
        && (variables.newKeepsDependents || !variables.oldKeepsDependents)
        && (variables.newIsControlled || !variables.oldIsControlled))";
    let validations = [
        guard(&keeps_the_mark, &format!("{EXPIRES} says when the object is deleted")),
        // Leaving one of two policies loses its deadline, which may have been the later one.
        guard(
            "oldObject == null || variables.newPolicies == variables.oldPolicies",
            "this changes the policies under which the object expires",
        ),
        guard(keeps_its_holds, "without its keep marks or its controller the object, or more with it, can expire"),
    ];
    json!({"variables": variables(&known), "validations": validations})
}

fn mark(object: &str) -> String {
    format!("{object}.metadata.?annotations[?'{EXPIRES}']")
}
