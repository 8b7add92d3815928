//! A slip in a policy, a Safeguard or a command is refused, or else fails towards keeping.

use std::io::Write;

use crate::support::*;

fn resource(kind: &str, name: &str, spec: Value) -> Value {
    object(API, kind, "", name).with(json!({"spec": spec}))
}

#[test]
fn in_a_policy_or_a_safeguard() {
    let w = World::bare();
    let maps = |more: Value| resource("CleanupPolicy", "maps", json!({"owner": {"kind": "ConfigMap"}}).with(more));
    let safeguard = |spec: Value| resource("Safeguard", "gold", spec);
    let wrong = [
        (maps(json!({"selector": {"matchLabels": {"a": "b"}}})), "unknown field spec.selector"),
        (maps(json!({})).with(json!({"mode": "Report"})), "unknown field mode"),
        (maps(json!({"owner": {"selector": {"matchLabel": {"a": "b"}}}})), "spec.owner.selector.matchLabel;"),
        (maps(json!({"byName": [{"name": {"label": "a"}, "selectors": {}}]})), "spec.byName[].selectors"),
        (maps(json!({"owner": {"names": []}})), "spec.owner.names"),
        (maps(json!({"owner": {"names": ["a-*,b-*"]}})), "spec.owner.names"),
        (maps(json!({"owner": {"kind": "Namespace", "names": ["pr-.*"]}})), "no Namespace can match"),
        (safeguard(json!({"pause": true})), "unknown field spec.pause"),
        (safeguard(json!({"protectNamespaces": ["gold-.*"]})), "no Namespace can match"),
        (safeguard(json!({"protectNamespaces": ["a-*,b-*"]})), "no Namespace can match"),
        (safeguard(json!({"excludeKinds": ["secrets, pods"]})), "no kind can match"),
    ];
    for (resource, cause) in wrong {
        let reply = w.try_create(resource.clone());
        assert!(reply.code == 422 && reply.message().contains(cause), "{resource}: {reply:?}");
    }
    assert_contains(&w.tether("sweep --protect-namespace gold-.*").exits(2).stderr, &["no Namespace can match"]);

    // Helm creates its objects in an order of its own, so the rule may not be in force yet.
    w.delete(&object(
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicyBinding",
        "",
        "fields.kube-tether.dev",
    ));
    let misspelt = maps(json!({"mod": "Report"}));
    eventually("the rule to be off", || w.try_create(misspelt.clone()).is_ok());
    w.create(safeguard(json!({"paused": true, "protect": ["a"], "excludeKinds": ["PersistantVolumeClaim"]})));
    let bystander = w.create(config_map("default", "bystander"));
    w.create(resource("CleanupPolicy", "named", json!({"owner": {"kind": "Secret", "names": ["pr-*", "a.?"]}})));
    let unnamed = ["production", "abc"].map(|name| w.create(secret("default", name)));
    let _collector = w.run("");

    let ready = w.wait_condition(&misspelt, "Ready", "False");
    assert_eq!(ready["reason"], "UnknownField");
    assert_contains(ready.text("/message"), &["spec.mod"]);
    let owner = w.create_owner(secret("default", "pr-1"));
    w.create_owner(secret("default", "a.c"));
    w.delete(&owner);
    w.wait_event(&owner, "Paused");
    for object in unnamed.iter().chain([&bystander]) {
        assert!(!w.get(object).has_finalizer(FINALIZER), "{}", object.reference());
        // The rule that was compiled before the policy had a status takes a second to be replaced.
        let orphaning = format!("delete --cascade=orphan --dry-run=server {}", object.arguments());
        eventually("an orphaning delete to pass", || w.kubectl(orphaning.as_str()).code == 0);
    }
    let report = w.tether("doctor").exits(1).stdout;
    assert_contains(
        &report,
        &["spec.protect is unknown", "PersistantVolumeClaim", "Did you mean PersistentVolumeClaim"],
    );
}

#[test]
fn in_a_keep_mark() {
    let w = world();
    let owner = tenant();
    let map = || config_map("default", &unique("map"));
    let kept = [map().annotated(KEEP, "yes"), map().annotated(KEEP, ""), map().labelled(KEEP, "1")];
    let kept = kept.map(|object| w.give(&owner, object));
    let unkept = w.give(&owner, map().annotated(KEEP, "false"));
    w.collect(&owner);
    w.assert_let_go(&kept);
    w.assert_gone([&unkept]);

    let keeper = w.create_owner(new_tenant("default").labelled(KEEP_DEPENDENTS, "yes"));
    let dependent = w.dependent(&keeper);
    w.kubectl(format!("delete --cascade=orphan {}", keeper.arguments())).ok();
    w.assert_let_go([&dependent]);
}

#[test]
fn in_a_selector_to_adopt() {
    let w = world();
    let staging = w.namespace();
    let production = w.namespace();
    let owner = w.create_owner(new_tenant(&staging));
    let [near, role, far] = [secret(&staging, "a"), cluster_role(&staging), secret(&production, "a")]
        .map(|object| w.create(object.labelled("app", &staging)));
    let adopt = |flags: &str| format!("adopt {} {flags}", owner.arguments());
    let adopted = || [&near, &role, &far].map(|object| w.get(object).label(OWNER).is_some());

    assert_contains(&w.tether(adopt("-l env!=prod")).exits(2).stderr, &["positive term"]);
    let (mut asking, mut keyboard) = w.spawn_at_a_terminal(adopt(&format!("-l app={staging}")));
    asking.wait_log("Adopt 2 objects?");
    keyboard.write_all(b"n\n").unwrap();
    assert_eq!(asking.wait_exit(), 1);
    assert_eq!(adopted(), [false; 3]);

    w.tether(adopt(&format!("-l app={staging}"))).ok();
    assert_eq!(adopted(), [true, true, false]);
    w.tether(adopt(&format!("-A -l app={staging}"))).ok();
    assert_eq!(adopted(), [true; 3]);
}

#[test]
fn in_the_name_to_release() {
    let w = world();
    let plain = w.create(secret("default", &unique("plain")).with_finalizers(&[HOLD]));
    let said = w.tether(format!("release --yes {}", plain.arguments())).ok();
    assert_contains(&said, &["is no owner", "Nothing was changed"]);

    w.dependent(&plain);
    let said = w.tether(format!("release --yes {}", plain.arguments())).ok();
    assert_contains(&said, &["has no finalizer of kube-tether's", "Let go of 1 object"]);
    assert!(!said.contains("Released") && w.get(&plain).has_finalizer(HOLD));
}
