//! The requester rule, and the account and Deployment of `tether instantiate`.

use serde_json::{Value, json};

use super::Options;
use super::parts::{account, admission_policy, controller, lease_rules, requests, rule};
use crate::model::names::GROUP;

/// The service account, the Deployment and the Lease.
pub const NAME: &str = "kube-tether-templates";

/// The requester rule. It is installed with the CRDs, so that no forged instance can lie in wait for the controller.
pub fn admission() -> [Value; 2] {
    let is_caller = "\
        object.?spec.?requester.?username.orValue('') == request.userInfo.username \
        && object.?spec.?requester.?uid.orValue('') == request.userInfo.?uid.orValue('') \
        && object.?spec.?requester.?groups.orValue([]) == request.userInfo.?groups.orValue([]) \
        && object.?spec.?requester.?extra.orValue({}) == request.userInfo.?extra.orValue({})";
    let may_assign = format!(
        "authorizer.group('{GROUP}').resource('templateinstances').namespace(request.namespace).check('assign').allowed()"
    );
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [requests("CREATE", GROUP, &["templateinstances"])]},
        "validations": [{
            "expression": format!("({is_caller}) || {may_assign}"),
            "reason": "Forbidden",
            "message": "spec.requester must be you (username, uid, groups and extra, as kubectl auth whoami shows them) \
                        unless you may assign templateinstances; tether new fills it in",
        }],
    });
    admission_policy("requester", spec)
}

pub fn objects(options: &Options) -> Vec<Value> {
    let rules = [
        rule(GROUP, &["templateinstances"], &["get", "list", "watch", "patch"]),
        rule(GROUP, &["templateinstances/status"], &["patch", "update"]),
        // Only ever as a dry run, to prove that the requester rule refuses a forgery.
        rule(GROUP, &["templateinstances"], &["create"]),
        rule("", &["users", "groups", "serviceaccounts"], &["impersonate"]),
        // RBAC has no wildcard for the keys under userextras.
        rule("authentication.k8s.io", &["*"], &["impersonate"]),
        rule("events.k8s.io", &["events"], &["create"]),
    ];
    let mut objects = account(options, NAME, &rules, &lease_rules(NAME));
    objects.extend(controller(options, NAME, "instantiate"));
    objects
}
