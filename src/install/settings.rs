//! The admission policy that refuses a CleanupPolicy or a Safeguard with a field that its schema does not have.

use serde_json::{Value, json};

use super::cel::{text, texts, variables};
use super::marking::matching;
use super::parts::{admission_policy, requests};
use crate::api::{POLICY_FIELDS, SAFEGUARD_FIELDS, Section, Step};
use crate::model::names::GROUP;

pub fn admission() -> Vec<Value> {
    let mut known = Vec::new();
    let mut validations = Vec::new();
    for (kind, fields) in [("CleanupPolicy", &*POLICY_FIELDS), ("Safeguard", &*SAFEGUARD_FIELDS)] {
        for section in &fields.0 {
            let name = format!("unknown{}", known.len());
            let in_new = unknown("dyn(object)", &section.path, section);
            let mut is_sound = format!("request.kind.kind != '{kind}' || variables.{name} == ''");
            // What was stored without this rule can still be labelled, and a Safeguard can still pause.
            is_sound += &format!(" || (oldObject != null && variables.{name} == variables.{name}Before)");
            let advice = format!(" the fields there are {}", section.known.join(", "));
            validations.push(json!({
                "expression": is_sound,
                "message": format!("unknown field in {:?};{advice}", section.prefix().trim_end_matches('.')),
                "messageExpression": format!("variables.{name} + {}", text(advice.trim_start())),
            }));
            known.push((format!("{name}Before"), unknown("dyn(oldObject)", &section.path, section)));
            known.push((name, in_new));
        }
    }
    let rules = ["CREATE", "UPDATE"].map(|operation| requests(operation, GROUP, &["cleanuppolicies", "safeguards"]));
    let spec = json!({"variables": variables(&known), "validations": validations});
    admission_policy("fields", matching(spec, &rules)).into()
}

/// A complaint for each unknown field of `section`, to which `path` leads from `value`. Empty if there is none.
fn unknown(value: &str, path: &[Step], section: &Section) -> String {
    match path {
        [] => {
            let complaint = text(&format!("unknown field {}", section.prefix()));
            format!("{value}.map(key, !(key in {}), {complaint} + key + '; ').join('')", texts(&section.known))
        }
        [Step::Field(name), rest @ ..] => {
            let name = text(name);
            format!("({name} in {value} ? {} : '')", unknown(&format!("{value}[{name}]"), rest, section))
        }
        [Step::EachItem, rest @ ..] => {
            let item = format!("item{}", rest.len());
            format!("{value}.map({item}, {}).join('')", unknown(&item, rest, section))
        }
    }
}
