//! `--cascade=orphan` on an owner is refused until it has `keep-dependents`. No controller takes part in this.

use std::sync::LazyLock;

use kube_tether::sandbox::collection_path;

use crate::support::*;

static WORLD: LazyLock<World> = LazyLock::new(World::bare);

fn orphan(object: &Value) -> Reply {
    WORLD.request("DELETE", &object.path(), json!({"propagationPolicy": "Orphan", "dryRun": ["All"]}))
}

#[test]
fn in_every_spelling_and_the_message_is_the_way_out() {
    let w = &*WORLD;
    let owner = w.create(config_map(&w.namespace(), "owner").with_finalizers(&[FINALIZER, "orphan"]));
    let one = owner.path();
    let all = collection_path(&owner);
    let spellings = [
        (one.clone(), json!({"propagationPolicy": "Orphan"})),
        (one.clone(), json!({"orphanDependents": true})),
        (format!("{one}?propagationPolicy=Orphan"), Value::Null),
        (format!("{one}?orphanDependents=true"), Value::Null),
        (one.clone(), Value::Null),
        (all, json!({"propagationPolicy": "Orphan"})),
    ];
    for (path, body) in spellings {
        let reply = w.request("DELETE", &path, body.clone());
        assert!(reply.code == 403 && reply.message().contains(KEEP_DEPENDENTS), "{path} {body}: {reply:?}");
    }
    for other in [json!({"propagationPolicy": "Foreground"}), json!({"orphanDependents": false})] {
        assert!(w.request("DELETE", &one, other.with(json!({"dryRun": ["All"]}))).is_ok());
    }
    assert!(w.is_alive(&owner));

    let delete = format!("delete {} --cascade=orphan --wait=false", owner.arguments());
    let refusal = w.kubectl(&*delete).failure();
    w.kubectl(refusal.split_once("first run: kubectl ").unwrap().1).ok();
    w.kubectl(delete).ok();
    assert!(w.get(&owner).is_terminating());
}

#[test]
fn for_what_a_policy_selects_before_the_finalizer_is_on() {
    let w = &*WORLD;
    let expression = |operator, values: &[&str]| json!({"owner": {"selector": {"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]}}});
    // Whether the policy selects an object without labels, one with tier=web, and one with tier=db.
    let policies = [
        (json!({"mode": "Report"}), [false, false, false]),
        (json!({"owner": {"selector": {}}}), [false, false, false]),
        (expression("NotIn", &[]), [false, false, false]),
        (json!({"owner": {"selector": {"matchLabels": {"tier": "web"}}}}), [false, true, false]),
        (expression("In", &["db", "cache"]), [false, false, true]),
        (expression("NotIn", &["db"]), [true, true, false]),
        (expression("Exists", &[]), [false, true, true]),
        (expression("DoesNotExist", &[]), [true, false, false]),
        (json!({}), [true, true, true]),
    ];
    let cases = policies.map(|(spec, expected)| {
        let kind = w.owner_kind(spec.clone());
        let tenant = |name| instance(&kind, "default", name);
        (
            spec,
            expected,
            w.create_all([tenant("a"), tenant("b").labelled("tier", "web"), tenant("c").labelled("tier", "db")]),
        )
    });
    eventually("the last policy", || orphan(&cases[8].2[0]).code == 403);
    for (spec, expected, objects) in cases {
        assert_eq!(objects.iter().map(|object| !orphan(object).is_ok()).collect::<Vec<_>>(), expected, "{spec}");
    }
    assert!(orphan(&w.create(config_map("default", "unrelated"))).is_ok());
}

#[test]
fn for_a_template_instance() {
    let spec = json!({"template": {"objects": []}, "requester": {"username": "admin"}});
    let instance = WORLD.create(object(API, "TemplateInstance", "default", "a").with(json!({"spec": spec})));
    assert_contains(orphan(&instance).message(), &["kubectl annotate templateinstances.kube-tether.dev/a -n default"]);
}
