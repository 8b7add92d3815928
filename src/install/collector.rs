//! The collector's account and Deployment. docs/security.md gives the reason for each permission.

use serde_json::Value;

use super::parts::{account, controller, grants, lease_rules, rule};
use super::{Options, compiled, fairness};
use crate::model::names::{APP, GROUP};

pub const COLLECT: &[&str] = &["get", "list", "watch", "patch", "delete"];

pub fn objects(options: &Options) -> Vec<Value> {
    with_reach(options, vec![rule("*", &["*"], COLLECT)])
}

/// The collector, with `rules` for the kinds that it may collect.
pub fn with_reach(options: &Options, mut rules: Vec<Value>) -> Vec<Value> {
    rules.extend(reporting_rules());
    // Roles of their own, so that they are there also where someone has replaced the collector's role.
    [
        account(options, APP, &rules, &lease_rules(APP)),
        grants(&options.namespace, "kube-tether-safeguards", APP, &[safeguard_rule()], &[]),
        grants(&options.namespace, "kube-tether-admission", APP, &admission_rules(), &[]),
        fairness::objects(options),
        controller(options, APP, "run").into(),
    ]
    .concat()
}

/// What the collector needs at cluster scope, whichever kinds it collects.
pub fn own_rules() -> Vec<Value> {
    let own = vec![
        rule(GROUP, &["tethers"], &["get", "list", "watch", "delete"]),
        rule(GROUP, &["cleanuppolicies"], &["list", "watch"]),
        safeguard_rule(),
    ];
    [own, reporting_rules(), admission_rules()].concat()
}

fn reporting_rules() -> Vec<Value> {
    vec![
        rule(GROUP, &["tethers"], &["create"]),
        rule(GROUP, &["tethers/status", "cleanuppolicies/status"], &["update"]),
        rule("events.k8s.io", &["events"], &["create"]),
    ]
}

fn safeguard_rule() -> Value {
    rule(GROUP, &["safeguards"], &["get", "list", "watch", "create", "update", "patch"])
}

/// What the collector needs to keep the compiled admission rules.
fn admission_rules() -> Vec<Value> {
    const ADMISSION: &str = "admissionregistration.k8s.io";
    let [policies, bindings] = ["validatingadmissionpolicies", "validatingadmissionpolicybindings"];
    let patch = |resource, names: &[&str]| {
        let mut patch = rule(ADMISSION, &[resource], &["patch"]);
        patch["resourceNames"] = names.into();
        patch
    };
    vec![
        rule(ADMISSION, &[policies, bindings], &["get", "list", "watch"]),
        patch(policies, &[compiled::MARKS, compiled::ORPHANS, compiled::EXPIRY]),
        patch(bindings, &[compiled::MARKS, compiled::ORPHANS, compiled::EXPIRY, compiled::HELD]),
        rule(GROUP, &["cleanuppolicies"], &["patch"]),
    ]
}
