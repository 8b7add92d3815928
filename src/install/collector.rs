//! The collector's account and Deployment. docs/security.md gives the reason for each permission.

use serde_json::Value;

use super::parts::{account, controller, grants, lease_rules, rule};
use super::{Options, fairness};
use crate::model::names::{APP, GROUP};

pub const COLLECT: &[&str] = &["get", "list", "watch", "patch", "delete"];

pub fn objects(options: &Options) -> Vec<Value> {
    with_reach(options, vec![rule("*", &["*"], COLLECT)])
}

/// The collector, with `rules` for the kinds that it may collect.
pub fn with_reach(options: &Options, mut rules: Vec<Value>) -> Vec<Value> {
    rules.extend([
        rule(GROUP, &["tethers"], &["create"]),
        rule(GROUP, &["tethers/status", "cleanuppolicies/status"], &["update"]),
        rule("events.k8s.io", &["events"], &["create"]),
    ]);
    // A role of its own, so that it is there also where someone has replaced the collector's role.
    let safeguards = [rule(GROUP, &["safeguards"], &["get", "list", "watch", "create", "patch"])];
    [
        account(options, APP, &rules, &lease_rules(APP)),
        grants(&options.namespace, "kube-tether-safeguards", APP, &safeguards, &[]),
        fairness::objects(options),
        controller(options, APP, "run").into(),
    ]
    .concat()
}
