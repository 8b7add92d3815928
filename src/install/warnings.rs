//! What kubectl prints as a warning when a CleanupPolicy is applied.

use serde_json::{Value, json};

use super::parts::{admission_policy, requests};
use crate::api::DELAY_WARNING;
use crate::model::names::GROUP;

pub fn admission() -> Vec<Value> {
    let is_sound = "!has(object.spec.delay) || object.spec.owner.group != '' || object.spec.owner.kind != 'Namespace'";
    let rules = ["CREATE", "UPDATE"].map(|operation| requests(operation, GROUP, &["cleanuppolicies"]));
    let spec = json!({
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": is_sound, "message": DELAY_WARNING}],
    });
    let [policy, mut binding] = admission_policy("delay", spec);
    binding["spec"]["validationActions"] = json!(["Warn"]);
    vec![policy, binding]
}
