//! `kill -9`, lost answers and a delete in the middle of an instantiation leave no duplicate, and nothing behind.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

/// Three ConfigMaps, none with a name that is known in advance, by a requester who cannot even read them.
fn order(w: &World, home: &str) -> Value {
    let objects =
        ["twin-*", "twin-*", "${NAME}"].map(|name| config_map("", name).with(json!({"data": {"a": "${NAME}"}})));
    let user = w.requester(home, &[rule("create delete", "", "configmaps")]);
    user.create(user.order(home, &template(json!([generated("NAME")]), objects)))
}

/// Gives `fault` to the request after the first `skip` that match.
fn once(proxy: &Proxy, (method, part, skip): (&'static str, &'static str, usize), fault: Fault) {
    let seen = AtomicUsize::new(0);
    let is_it = move |call: &Call| call.is(method, part) && seen.fetch_add(1, Ordering::SeqCst) == skip;
    proxy.on(move |call| if is_it(call) { fault.clone() } else { Fault::Pass });
}

fn stored(w: &World, instance: &Value) -> usize {
    w.list(&secret("", ""), &format!("{OWNER}={}", instance.uid())).len()
}

#[track_caller]
fn assert_whole(w: &World, instance: &Value) {
    let ready = w.wait_instantiated(instance);
    let maps = w.list(&config_map(instance.namespace(), ""), "");
    let mut listed: Vec<&str> = ready.items("/status/objects").iter().map(|object| object.text("/ref/uid")).collect();
    let mut found: Vec<&str> = maps.iter().map(Json::uid).collect();
    [&mut listed, &mut found].into_iter().for_each(|uids| uids.sort_unstable());
    assert_eq!((found.len(), &found), (3, &listed));
    assert!(maps.iter().all(|map| map["data"] == maps[0]["data"]), "the generated value changed: {maps:?}");
    assert_eq!(stored(w, instance), 1);
}

#[track_caller]
fn assert_nothing_left(w: &World, instance: &Value) {
    w.wait_gone(instance);
    assert_eq!((w.list(&config_map(instance.namespace(), ""), "").len(), stored(w, instance)), (0, 0));
}

#[test]
fn a_crash_at_any_write_makes_no_duplicate() {
    let w = World::bare();
    let _collector = w.run("");
    let proxy = Proxy::start(&w);
    let account = w.account(TEMPLATES);
    let creates = (0..3).map(|skip| ("POST", "/configmaps", skip));
    let updates = (0..5).map(|skip| ("PATCH", "/templateinstances/", skip));
    // The write lands before the crash, or only once the next process has finished.
    let faults: [fn(Gate) -> Fault; 2] = [Fault::HoldReply, Fault::Hold];
    let mut instances = Vec::new();
    for (point, fault) in creates.chain(updates).chain([("POST", "/secrets", 0)]).flat_map(|at| faults.map(|f| (at, f)))
    {
        let gate = Gate::new();
        let doomed = account.through(&proxy).serve("instantiate");
        once(&proxy, point, fault(gate.clone()));
        let instance = order(&w, &w.namespace());
        gate.wait_held(1);
        doomed.kill();
        let killed = Instant::now();
        let _next = account.serve("instantiate");
        let ready = w.wait_instantiated(&instance);
        let may_land = point.0 == "POST" && killed.elapsed().as_secs() < 15;
        assert!(!may_land || ready.has_finalizer(INSTANTIATE), "a create of the dead process may still land");
        gate.open();
        instances.push(instance);
    }
    let _last = account.serve("instantiate");
    for instance in &instances {
        assert_whole(&w, instance);
        w.delete(instance);
    }
    instances.iter().for_each(|instance| assert_nothing_left(&w, instance));
}

#[test]
fn a_delete_waits_for_the_create_that_is_under_way() {
    let w = World::bare();
    let _collector = w.run("");
    let proxy = Proxy::start(&w);
    let account = w.account(TEMPLATES);
    let mut instantiator = account.through(&proxy).serve("instantiate");

    for fault in [Fault::LoseReply, Fault::Hangup, Fault::Status(503)] {
        once(&proxy, ("POST", "/configmaps", 1), fault);
        assert_whole(&w, &order(&w, &w.namespace()));
    }

    for crashes in [false, true] {
        let gate = Gate::new();
        once(&proxy, ("POST", "/configmaps", 1), Fault::Hold(gate.clone()));
        let instance = order(&w, &w.namespace());
        gate.wait_held(1);
        w.delete(&instance);
        if crashes {
            instantiator.kill();
            instantiator = account.serve("instantiate");
            w.wait_until(&instance, "the wait", |now| now.condition("Ready").text("/message").contains("unanswered"));
        }
        assert!(w.get(&instance).has_finalizer(INSTANTIATE));
        assert_eq!(w.remaining(&instance), 1);
        gate.open();
        assert_nothing_left(&w, &instance);
        assert!(
            w.wait_phase(&instance, "Collected")["status"]["deleted"].as_u64() >= Some(3),
            "two maps and the Secret"
        );
    }
}
