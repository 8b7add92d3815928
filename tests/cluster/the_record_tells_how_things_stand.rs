//! An owner's Tether, and the metrics and the log beside it.

use crate::support::*;

#[test]
fn from_before_the_finalizer_until_the_record_expires() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("--record-ttl 1s --sweep-interval 300ms");
    let kind = w.owner_kind(json!({}));
    let gate = proxy.hold("PATCH", "/tenants/acme");
    let owner = w.create(instance(&kind, "default", "acme"));
    gate.wait_held(1);
    let record = w.record(&owner);
    let name = json!({"apiVersion": owner["apiVersion"], "kind": "Tenant", "namespace": "default", "name": "acme"});
    assert_eq!(record["spec"]["owner"], name);
    assert_eq!((record.text("/status/phase"), record.text("/status/recordUid")), ("Active", record.uid()));
    gate.open();

    w.delete(&record);
    w.wait_until(&record_of(&owner), "a new record", |now| now.uid() != record.uid() && now["status"].is_object());
    w.dependents(&owner, "default", 3);
    let copy = w.give(&owner, secret("default", &unique("copy")).annotated(STAMP, "Secret/a/b"));
    let record = w.wait_until(&record_of(&owner), "the count", |record| record["status"]["dependents"] == 3);
    assert_eq!(record["status"]["kinds"], json!([{"group": "", "kind": "ConfigMap", "resource": "configmaps"}]));
    assert_contains(&w.kubectl("get tethers").ok(), &[owner.uid(), "Tenant", "acme", "Active"]);

    w.collect(&owner);
    assert!(w.record(&owner)["status"]["endedAt"].is_string());
    let plain = w.create_owner(instance(&kind, "default", "plain"));
    w.collect(&plain);
    w.wait_gone(&record_of(&plain));
    assert!(w.exists(&record_of(&owner)), "the record went while a copy carried the UID");
    w.delete(&copy);
    w.wait_gone(&record_of(&owner));
}

#[test]
fn in_a_size_that_does_not_grow_with_the_dependents() {
    let w = world();
    let owner = tenant();
    let away = w.namespace();
    let held = w.create_all((0..100).map(|_| config_map(&away, "held-*").owned_by(&owner).with_finalizers(&[HOLD])));
    w.delete(&owner);
    let record = w.wait_phase(&owner, "Blocked");
    assert!(record.items("/status/blockers").len() <= 10 && record["status"].to_string().len() < 7000, "{record}");
    assert_eq!(record["status"]["dependents"], 100);
    held.iter().for_each(|object| w.unhold(object));
    w.wait_gone(&owner);
}

#[test]
fn a_blocker_is_logged_once_as_json_and_counted() {
    let w = stage();
    let (collector, proxy) = w.run_behind_proxy("--log-format json");
    let owner = w.owner("default");
    let held = w.held_dependent(&owner);
    let _plain = w.dependent(&owner);
    // Even if the answer to the write of the blocker is lost.
    let is_blocked = |call: &Call| call.body["status"]["phase"] == "Blocked";
    proxy.on(move |call| if is_blocked(call) { Fault::LoseReply } else { Fault::Pass });
    w.delete(&owner);
    let blocker = w.wait_blocker(&owner, "Finalizer");
    proxy.heal();
    assert_eq!(blocker["object"], held.reference());
    assert_eq!(w.wait_event(&owner, "Finalizer")["type"], "Warning");
    let metric = |name: &str, labels| collector.metric(&format!("kube_tether_{name}"), labels);
    eventually("the blocker to age", || metric("oldest_blocker_age_seconds", "Finalizer") >= 3.0);
    assert_eq!([metric("owners", "Blocked"), metric("owners", ""), metric("leader", "")], [1.0; 3]);
    assert_eq!(w.wait_blocker(&owner, "Finalizer")["since"], blocker["since"]);

    w.unhold(&held);
    w.wait_gone(&owner);
    eventually("the record", || metric("owners", "Collected") == 1.0);
    assert_eq!([metric("deletes_total", "\"deleted\""), metric("collect_duration_seconds_count", "")], [2.0, 1.0]);
    assert_eq!([metric("oldest_blocker_age_seconds", ""), metric("unreadable_kinds", "")], [0.0; 2]);
    let page = collector.http("/metrics").unwrap().1;
    assert!(![owner.uid(), owner.name(), held.name()].iter().any(|unbounded| page.contains(unbounded)));
    assert_eq!(collector.http("/healthz").unwrap().0, 200);

    let lines: Vec<Value> = collector.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let told: Vec<&Value> = lines.iter().filter(|line| line.text("/message").contains(held.name())).collect();
    assert_eq!(told.len(), 1, "{told:?}");
    assert_eq!((told[0].text("/level"), told[0].text("/owner")), ("WARN", &*owner.reference()));
    assert_eq!(w.events(&owner).len(), 1);
}

#[test]
fn an_owner_that_cannot_get_a_record_gets_an_event() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    proxy.fail("POST", "/tethers", Fault::Status(403));
    let owner = w.create(instance(&w.owner_kind(json!({})), "default", "acme").with_finalizers(&[FINALIZER]));
    let dependent = w.dependent(&owner);
    w.delete(&owner);
    assert_contains(w.wait_event(&owner, "Denied").text("/message"), &["injected"]);
    w.assert_alive([&dependent]);
    proxy.heal();
    w.wait_gone(&owner);
    w.assert_gone([&dependent]);
}

#[test]
fn a_blocker_keeps_its_age_across_a_restart() {
    let w = stage();
    let (collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    let held = w.held_dependent(&owner);
    let refused = w.dependent(&owner);
    proxy.fail("DELETE", refused.name(), Fault::Status(403));
    w.delete(&owner);
    let before = w.wait_until(&record_of(&owner), "two blockers", |now| now.items("/status/blockers").len() == 2);
    collector.kill();
    proxy.take_calls();
    let _collector = w.account(COLLECTOR).through(&proxy).serve("run");
    eventually("a few tries", || proxy.count("DELETE", "") >= 3);
    assert_eq!(w.record(&owner)["status"]["blockers"], before["status"]["blockers"]);
    proxy.heal();
    w.unhold(&held);
    w.wait_gone(&owner);
}
