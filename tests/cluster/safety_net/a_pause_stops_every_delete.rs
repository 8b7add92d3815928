use crate::support::*;

#[test]
fn through_a_failover_until_it_is_resumed() {
    let w = stage();
    let flags = "--leader-elect --delete-rate 50";
    let (mut first, before) = w.run_behind_proxy(flags);
    let owner = w.owner("default");
    let (second, after) = w.run_behind_proxy(flags);
    w.dependents(&owner, "default", 400);
    // The cleanup must not end before the pause has begun, however slow the machine is.
    let gate = Gate::new();
    let passed = std::sync::atomic::AtomicUsize::new(0);
    let held = gate.clone();
    before.on(move |call| {
        let is_held = call.method == "DELETE" && passed.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= 20;
        if is_held { Fault::Hold(held.clone()) } else { Fault::Pass }
    });
    w.delete(&owner);
    gate.wait_held(1);
    let mut pause = w.spawn(["pause", "--reason", "a migration"]);
    w.wait_until(&object(API, "Safeguard", "", "pause"), "the pause", |_| true);
    gate.open();
    assert_eq!(pause.wait_exit(), 0);
    let sent = before.count("DELETE", "");

    let words = ["paused by admin (a migration)", "tether resume"];
    assert_contains(w.wait_event(&owner, "Paused").text("/message"), &words);
    assert_contains(&w.tether(format!("tree {}", owner.arguments())).ok(), &words);
    assert_contains(&w.tether("sweep --yes").failure(), &words);
    assert_eq!(first.stop(), 0);
    eventually("the other replica", || second.metric("kube_tether_paused", "") == 1.0);
    let newer = w.owner("default");
    let spared = w.dependent(&newer);
    w.delete(&newer);
    w.wait_event(&newer, "Paused");

    assert_eq!((before.count("DELETE", ""), after.count("DELETE", "")), (sent, 0));
    assert!(w.remaining(&owner) > 0 && w.get(&owner).has_finalizer(FINALIZER));
    assert_contains(w.record(&owner).text("/status/waiting/message"), &words);
    w.tether("resume").ok();
    [&owner, &newer].iter().for_each(|owner| w.wait_gone(owner));
    assert_eq!(w.remaining(&owner), 0);
    w.assert_gone([&spared]);
    assert_eq!(w.record(&owner)["status"]["deleted"], 400);
}

#[test]
fn also_when_kubectl_sets_it_while_the_collector_is_down() {
    let w = stage();
    let owner = w.vanished(&w.owner_kind(json!({})), &[2]).remove(0);
    let pause = w.create(object(API, "Safeguard", "", "freeze").with(json!({"spec": {"paused": true}})));

    let collector = w.run(EAGER);
    collector.wait_sweep();
    assert_eq!(w.remaining(&owner), 2);

    w.delete(&pause);
    w.wait_phase(&owner, "Collected");
    assert_eq!(w.remaining(&owner), 0);
}

#[test]
fn and_resume_ends_only_its_own() {
    let w = stage();
    let spec = json!({"paused": true, "by": "the platform team"});
    let freeze = w.create(object(API, "Safeguard", "", "freeze").with(json!({"spec": spec})));
    let own = w.create(object(API, "Safeguard", "", "pause").with(json!({"spec": {"paused": true}})));
    let is_paused = |safeguard: &Value| w.get(safeguard)["spec"]["paused"] == true;

    assert_contains(&w.tether("resume").ok(), &["still paused", "freeze", "the platform team", "tether resume --all"]);
    assert!(is_paused(&freeze) && !is_paused(&own));
    assert_contains(&w.tether("sweep --yes").failure(), &["tether resume --all"]);

    assert_contains(&w.tether("resume --all").ok(), &["Resumed", "freeze"]);
    assert!(!is_paused(&freeze));
}
