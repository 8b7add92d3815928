//! RBAC or admission refuses the collector. The record and an Event say what to do, and doing it is enough.

use crate::support::*;

#[test]
fn when_the_collector_may_not_delete_crds() {
    let w = World::bare();
    let mut rules = w.get(&cluster_role(COLLECTOR)).items("/rules").to_vec();
    rules[0] = rule("get list watch patch", "*", "*");
    rules.push(rule("delete", "", "*"));
    w.set_rules(COLLECTOR, &rules);
    let _collector = w.run("");
    let kind = w.owner_kind(json!({}));
    let [by_hand, by_grant, other] = ["a", "b", "c"].map(|name| w.create_owner(instance(&kind, "default", name)));
    let crds = [&by_hand, &by_grant].map(|owner| w.give(owner, crd("Widget", true)));
    for (owner, crd) in [&by_hand, &by_grant].into_iter().zip(&crds) {
        w.delete(owner);
        within(10, "the blocker", || w.record(owner)["status"]["phase"] == "Blocked" && !w.events(owner).is_empty());
        let blocker = w.wait_blocker(owner, "Forbidden");
        assert_eq!(blocker["object"], crd.reference());
        for text in [blocker, w.wait_event(owner, "Forbidden")] {
            let grant = ["Grant", "\"delete\"", "\"customresourcedefinitions\"", "\"apiextensions.k8s.io\""];
            assert_contains(text.text("/message"), &grant);
        }
    }
    let dependent = w.dependent(&other);
    w.collect(&other);
    w.assert_gone([&dependent]);

    w.delete(&crds[0]);
    within(30, "the end after a delete by hand", || !w.exists(&by_hand));
    w.grant(&w.account(COLLECTOR), "", &[rule("delete", "apiextensions.k8s.io", "customresourcedefinitions")]);
    within(30, "the end after the grant", || !w.exists(&by_grant));
    w.assert_gone(&crds);
}

/// Refuses `operation` on each object with the label `mark`, and returns the binding.
fn forbid(w: &World, operation: &str, mark: &str) -> Value {
    let admission = |kind, spec| object("admissionregistration.k8s.io/v1", kind, "", mark).with(json!({"spec": spec}));
    let rules = json!([{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": [operation]}]);
    let constraints = json!({"resourceRules": rules, "objectSelector": {"matchLabels": {mark: ""}}});
    let validations = json!([{"expression": "false", "message": "frozen for the audit"}]);
    w.create(admission(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": constraints, "validations": validations}),
    ));
    let binding = json!({"policyName": mark, "validationActions": ["Deny"]});
    let binding = w.create(admission("ValidatingAdmissionPolicyBinding", binding));
    let probe = w.create(config_map("default", mark).labelled(mark, ""));
    let method = if operation == "DELETE" { "DELETE" } else { "PATCH" };
    eventually("the policy", || !w.request(method, &format!("{}?dryRun=All", probe.path()), dry(method)).is_ok());
    binding
}

fn dry(method: &str) -> Value {
    if method == "DELETE" { json!({"dryRun": ["All"]}) } else { json!({}) }
}

#[test]
fn when_admission_refuses_a_delete_a_letting_go_or_the_finalizers_removal() {
    let w = world();
    let no_delete = unique("no-delete");
    let no_update = unique("no-update");
    let owners = [tenant(), tenant(), w.create_owner(new_tenant("default").labelled(&no_update, ""))];
    let frozen = w.give(&owners[0], config_map("default", &unique("frozen")).labelled(&no_delete, ""));
    let sibling = w.dependent(&owners[0]);
    let kept = w.give(&owners[1], config_map("default", &unique("kept")).labelled(&no_update, "").kept());
    let bindings = [forbid(w, "DELETE", &no_delete), forbid(w, "UPDATE", &no_update)];
    for (owner, (verb, object)) in owners.iter().zip([("delete", &frozen), ("patch", &kept), ("patch", &owners[2])]) {
        w.delete(owner);
        let blocker = w.wait_blocker(owner, "Denied");
        assert_contains(blocker.text("/message"), &[verb, &object.reference(), "frozen for the audit"]);
        assert_eq!(w.record(owner)["status"]["phase"], "Blocked");
        w.wait_event(owner, "Denied");
    }
    w.assert_gone([&sibling]);
    bindings.iter().for_each(|binding| w.delete(binding));
    for owner in &owners {
        w.wait_gone(owner);
        assert_eq!(w.wait_phase(owner, "Collected")["status"]["blockers"], Value::Null);
    }
    w.assert_gone([&frozen]);
    w.assert_let_go([&kept]);
}
