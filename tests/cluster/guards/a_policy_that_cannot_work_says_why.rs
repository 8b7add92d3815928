//! What is wrong with a mapping is said when it is applied, or in the policy's condition if that takes discovery.

use crate::support::*;

#[test]
fn when_it_is_applied() {
    let w = stage();
    let name = json!({"label": "a"});
    let selecting = |selector: Value| json!({"name": name, "selector": selector});
    let requiring = |key, operator| json!({"matchExpressions": [{"key": key, "operator": operator}]});
    let wrong = [
        (json!({"name": {}}), "exactly one of"),
        (json!({"name": {"label": "a", "annotation": "a"}}), "exactly one of"),
        (json!({"name": {"value": "a"}, "selector": {"matchLabels": {"a": "b"}}}), "only namespace takes a value"),
        (json!({"name": {"label": "a,b"}}), "not a valid key"),
        (json!({"name": {"annotation": ""}, "selector": {"matchLabels": {"a": "b"}}}), "not a valid key"),
        (json!({"name": {"label": OWNER}}), "holds a UID"),
        (json!({"name": name, "namespace": {"value": "A_b"}}), "not the name of a namespace"),
        (json!({"name": name, "namespace": {"value": "home"}}), "a Namespace is cluster-scoped"),
        (json!({"name": {"annotation": "a"}}), "needs a selector"),
        (json!({"name": {"annotation": "a"}, "selector": requiring("b", "DoesNotExist")}), "needs a selector"),
        (selecting(json!({})), "an empty selector"),
        (selecting(json!({"matchLabels": {"a b": "c"}})), "a key that is not valid"),
        (selecting(json!({"matchLabels": {"a": "b,c"}})), "matchLabels.a"),
        (selecting(requiring("b", "In")), "at least one value"),
        (selecting(requiring("a", "DoesNotExist")), "nothing would match"),
    ];
    let of_namespaces = |spec: Value| {
        let spec = spec.with(json!({"owner": {"kind": "Namespace"}}));
        object(API, "CleanupPolicy", "", "namespaces").with(json!({"spec": spec}))
    };
    for (mapping, cause) in wrong {
        let reply = w.try_create(of_namespaces(json!({"byName": [mapping]})));
        assert!(reply.code == 422 && reply.message().contains(cause), "{mapping}: {reply:?}");
    }
    let sound = json!({"name": {"annotation": "Example.com/a"}, "selector": requiring("b", "Exists")});
    let warnings = |spec: Value| {
        run(w.command(program("kubectl"), "create --dry-run=server -f -"), of_namespaces(spec).to_string())
            .exits(0)
            .stderr
    };
    assert_eq!(warnings(json!({"byName": [sound]})), "");
    assert_contains(&warnings(json!({"delay": "15m"})), &["Warning", "cannot save what is inside a Namespace"]);
}

#[test]
fn in_its_condition() {
    let w = stage();
    let _collector = w.run("");
    let kind = w.owner_kind(json!({"byName": [{"name": {"label": "example.com/tenant"}}]}));
    let ready = w.wait_until(&policy(&kind), "the cause", |now| now.condition("Ready")["reason"] == "InvalidMapping");
    assert_contains(ready.condition("Ready").text("/message"), &["spec.byName[0]", "is namespaced"]);
    assert_eq!(ready.condition("Guarded")["status"], "False");

    let owner = json!({"kind": "Namespace", "selector": {"matchLabels": {"delayed": "yes"}}});
    let spec = json!({"owner": owner, "delay": "1m", "kinds": [{"kind": "Secret"}, {"kind": "ConfigMaps"}]});
    let delayed = w.create(object(API, "CleanupPolicy", "", "delayed").with(json!({"spec": spec})));
    let ready = w.wait_condition(&delayed, "Ready", "True");
    assert_contains(ready.text("/message"), &["spec.delay cannot save", "spec.kinds names ConfigMaps, which"]);
    assert!(!ready.text("/message").contains("Secret"));
}
