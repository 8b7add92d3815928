//! The requester rule, and the account and Deployment of `tether instantiate`.

use serde_json::{Value, json};

use super::Options;
use super::cel::one_line;
use super::parts::{account, admission_policy, controller, lease_rules, requests, rule};
use crate::model::names::{GROUP, PROBE_USER, REQUESTER_RULE};

/// The service account, the Deployment and the Lease.
pub const NAME: &str = "kube-tether-templates";

/// The requester rule. It is installed with the CRDs, so that no forged instance can lie in wait for the controller.
pub fn admission() -> [Value; 2] {
    let is_caller = "variables.requester.?username.orValue('') == request.userInfo.username
        && variables.requester.?uid.orValue('') == request.userInfo.?uid.orValue('')
        && sets.equivalent(variables.requester.?groups.orValue([]), request.userInfo.?groups.orValue([]))
        && variables.requester.?extra.orValue({}) == request.userInfo.?extra.orValue({})";
    // Whoever may assign can be anyone. A Role must not be enough for that, or `verbs: ['*']` in one namespace would be.
    let may_assign = format!(
        "variables.requester.?username.orValue('') != '{PROBE_USER}'
         && authorizer.group('{GROUP}').resource('templateinstances').check('assign').allowed()"
    );
    let validations = [
        (
            format!("request.operation != 'CREATE' || ({is_caller}) || ({may_assign})"),
            "spec.requester must be you (username, uid, groups and extra, as kubectl auth whoami shows them) unless you \
             may assign templateinstances in all namespaces; tether new fills it in",
        ),
        // The CRD's own rule does not look into the objects, which have no schema.
        (
            "request.operation != 'UPDATE' || object.spec == oldObject.spec".to_owned(),
            "spec is immutable; delete the instance and create another",
        ),
        // The status says which values count, and whether the objects have been created.
        (
            "request.?subResource.orValue('') != 'status'
             || authorizer.group('').resource('users').check('impersonate').allowed()"
                .to_owned(),
            "the status steers what is done as the requester, so changing it needs permission to impersonate users",
        ),
    ];
    let spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [
            requests("CREATE", GROUP, &["templateinstances"]),
            requests("UPDATE", GROUP, &["templateinstances", "templateinstances/status"]),
        ]},
        "variables": [{"name": "requester", "expression": "object.spec.requester"}],
        "validations": validations.map(|(expression, message)| {
            json!({"expression": one_line(&expression), "reason": "Forbidden", "message": message})
        }),
    });
    admission_policy("requester", spec)
}

pub fn objects(options: &Options) -> Vec<Value> {
    let parts = ["validatingadmissionpolicies", "validatingadmissionpolicybindings"];
    let mut own_rule = rule("admissionregistration.k8s.io", &parts, &["get"]);
    own_rule["resourceNames"] = json!([REQUESTER_RULE]);
    let rules = [
        rule(GROUP, &["templateinstances"], &["get", "list", "watch", "patch"]),
        rule(GROUP, &["templateinstances/status"], &["patch"]),
        // Only ever as a dry run, to prove that the requester rule refuses a forgery.
        rule(GROUP, &["templateinstances"], &["create"]),
        own_rule,
        rule(GROUP, &["cleanuppolicies"], &["list"]),
        rule("apiextensions.k8s.io", &["customresourcedefinitions"], &["get"]),
        rule("", &["users", "groups", "serviceaccounts"], &["impersonate"]),
        // RBAC has no wildcard for the keys under userextras.
        rule("authentication.k8s.io", &["*"], &["impersonate"]),
        rule("events.k8s.io", &["events"], &["create"]),
    ];
    // The Secrets hold the values of requesters who may not store them themselves.
    let at_home = [lease_rules(NAME), vec![rule("", &["secrets"], &["get", "create", "delete"])]].concat();
    let mut objects = account(options, NAME, &rules, &at_home);
    objects.extend(controller(options, NAME, "instantiate"));
    objects
}
