//! The collector's account and Deployment. docs/security.md gives the reason for each permission.

use serde_json::Value;

use super::Options;
use super::parts::{account, controller, lease_rules, rule};
use crate::model::names::{APP, GROUP};

pub fn objects(options: &Options) -> Vec<Value> {
    let rules = [
        rule("*", &["*"], &["get", "list", "watch", "patch", "delete"]),
        rule(GROUP, &["tethers"], &["create"]),
        rule(GROUP, &["tethers/status", "cleanuppolicies/status"], &["update"]),
        rule("events.k8s.io", &["events"], &["create"]),
    ];
    let mut objects = account(options, APP, &rules, &lease_rules(APP));
    objects.extend(controller(options, APP, "run"));
    objects
}
