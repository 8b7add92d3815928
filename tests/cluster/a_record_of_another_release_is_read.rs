use crate::support::*;

/// What a cluster held after commit 4dec864 had run in it: owners in every state, and a template's instance.
const V1ALPHA1: &str = include_str!("../stored/v1alpha1.json");
/// The same for commit 0256983: owners by name with their history, and Safeguards, of which one is a pause.
const WITH_NAMES: &str = include_str!("../stored/v1alpha1-names.json");

/// Creates `stored` as it was, but for the UIDs, which a server chooses, and the owners' ends, which must follow the objects.
fn recreate(w: &World, stored: &[Value]) -> Vec<Value> {
    let mut uids: Vec<(String, String)> = Vec::new();
    let renamed = |object: &Value, uids: &[(String, String)]| -> Value {
        serde_json::from_str(&uids.iter().fold(object.to_string(), |text, (old, new)| text.replace(old, new))).unwrap()
    };
    for object in stored {
        let unset = json!({"metadata": {"uid": null, "deletionTimestamp": null, "deletionGracePeriodSeconds": null}});
        let created = w.create(renamed(object, &uids).with(unset));
        uids.push((object.uid().to_owned(), created.uid().to_owned()));
    }
    let finish = |object: &Value| {
        let mut object = renamed(object, &uids);
        if let Some(end) = object.pointer_mut("/status/endedAt") {
            *end = json!(format!("{:.0}", jiff::Timestamp::now() + Duration::from_secs(1)));
        }
        if object.group() == "kube-tether.dev" && object["status"].is_object() {
            w.patch_status(&object, object["status"].clone());
        }
        if object.is_terminating() {
            w.delete(&object);
        }
        object
    };
    stored.iter().map(finish).collect()
}

/// Recreates what is in `file`, and checks that today's CRDs lose nothing of it.
fn open(w: &World, file: &str) -> Vec<Value> {
    let stored = recreate(w, &serde_json::from_str::<Vec<Value>>(file).unwrap());
    for object in stored.iter().filter(|object| object.group() == "kube-tether.dev") {
        let now = w.get(object);
        assert_eq!(now.clone().with(json!({"spec": object["spec"], "status": object["status"]})), now);
    }
    stored
}

#[test]
fn with_all_else_that_v1alpha1_stored() {
    let w = World::bare();
    let stored = open(&w, V1ALPHA1);
    let named = |name: &str| stored.iter().find(|object| object.name() == name).unwrap();

    let collector = w.run(EAGER);
    let _templates = w.account(TEMPLATES).serve("instantiate");
    w.wait_gone(named("of-vanished"));
    w.wait_blocker(named("blocked"), "Finalizer");
    w.unhold(named("of-blocked"));
    w.wait_gone(named("blocked"));
    assert_eq!(w.record(named("blocked"))["status"]["deleted"], 1);
    let instance = w.wait_instantiated(named("app"));
    assert_eq!(w.get(named("of-app"))["data"], named("of-app")["data"]);
    [named("live"), named("released"), &instance].iter().for_each(|owner| w.collect(owner));
    collector.wait_sweep();

    w.assert_gone(["of-live", "adopted", "of-app"].map(named));
    w.assert_let_go(["kept", "of-released"].map(named));
    assert_contains(&w.tether("history tenants.example.com/collected").ok(), &["deleted 1 object", "keeps no history"]);
    w.tether("new again --template sample").ok();
}

#[test]
fn with_its_safeguards_names_and_history() {
    let w = World::bare();
    let stored = open(&w, WITH_NAMES);
    let named = |name: &str| stored.iter().find(|object| object.name() == name).unwrap();
    assert_contains(&w.tether("history --object configmap/of-collected").ok(), &["Shop.example.net//collected"]);

    let collector = w.run(EAGER);
    eventually("the pause", || collector.metric("kube_tether_paused", "") == 1.0);
    w.assert_alive([named("of-vanished")]);
    w.tether("resume").ok();
    w.wait_gone(named("of-vanished"));
    w.collect(named("live"));
    w.collect(&w.create_owner(instance(named("shops.example.net"), "", "released")));

    w.assert_gone([named("of-live")]);
    w.assert_alive(["gold-1", "excluded", "of-released"].map(named));
}

#[test]
fn and_a_later_ones_owner_is_left_alone() {
    let w = World::bare();
    let records = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "tethers.kube-tether.dev");
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/status";
    w.patch(&records, json!([{"op": "replace", "path": path, "value": any}]));
    let kind = w.owner_kind(json!({}));
    let collector = w.run("");
    let [strange, extended] = ["strange", "extended"].map(|name| w.create_owner(instance(&kind, "default", name)));
    let [spared, plain] = [&strange, &extended].map(|owner| w.dependent(owner));
    collector.kill();
    let written = w.patch_status(&record_of(&strange), json!({"phase": "Archived"}));
    let blocker = json!({"reason": "Quota", "object": "a", "message": "b", "since": "2026-01-01T00:00:00Z"});
    w.patch_status(&record_of(&extended), json!({"blockers": [blocker], "future": {"a": 1}}));
    w.delete(&strange);

    let collector = w.run(EAGER);
    w.collect(&extended);
    w.force_delete(&strange);
    collector.wait_sweep();
    w.tether("sweep --yes").ok();

    w.assert_gone([&plain]);
    assert_eq!(w.record(&extended)["status"]["future"], json!({"a": 1}));
    w.assert_alive([&spared]);
    assert_eq!(w.record(&strange), written);
    assert_contains(&w.tether("history").ok(), &["a later release wrote the record"]);
}
