use jiff::Timestamp;

use crate::support::*;

#[test]
fn once_the_grace_has_passed_and_not_before() {
    let w = World::bare();
    let owner = &w.vanished(&w.owner_kind(json!({})), &[3])[0];
    let kept = w.create(secret("default", "kept").owned_by(owner).stamped().kept());
    let copy = w.create(claim("default", "data-web-0").owned_by(owner));
    let restored = w.create(secret("default", "restored").owned_by(owner).labelled("velero.io/restore-name", "r"));

    let restarted = Instant::now();
    let (collector, proxy) = w.run_behind_proxy("--sweep-interval 1s --orphan-grace 5s --record-ttl 1s");
    w.wait_phase(owner, "Collected");

    assert_eq!(w.remaining(owner), 0);
    let deletes: Vec<Call> = proxy.calls().into_iter().filter(|call| call.method == "DELETE").collect();
    assert_eq!(deletes.len(), 3);
    assert!(deletes.iter().all(|call| call.at >= restarted + ms(5000)));
    assert_eq!((w.get(&kept).label(OWNER), w.get(&kept).annotation(STAMP)), (None, None));

    // What comes more than the grace after the end is Late.
    let ended: Timestamp = w.record(owner).text("/status/endedAt").parse().unwrap();
    eventually("the grace to be well over", || Timestamp::now().duration_since(ended).as_secs() > 6);
    let late = w.create(secret("default", "late").owned_by(owner));
    collector.wait_sweep();
    assert_eq!(
        w.findings("--orphan-grace 5s"),
        [finding("Copy", &copy), finding("Late", &late), finding("Late", &restored)]
    );
    assert_eq!(collector.metric("kube_tether_findings", r#"finding="Late""#), 2.0);

    // The record stays while anything carries the UID, and then expires.
    assert!(w.exists(&record_of(owner)));
    [&copy, &late, &restored].into_iter().for_each(|object| w.force_delete(object));
    w.wait_gone(&record_of(owner));
}

#[test]
fn whole_owners_up_to_the_limit_and_the_rest_when_a_person_says_so() {
    let w = World::bare();
    let owners = w.vanished(&w.owner_kind(json!({})), &[6, 4, 5]);
    let many = w.vanished(&w.owner_kind(json!({})), &[1; 10]);

    let collector = w.run(&format!("{EAGER} --sweep-limit 10"));
    for small in &owners[1..] {
        w.wait_phase(small, "Collected");
    }
    assert_eq!(w.wait_event(&owners[0], "SweepLimit")["type"], "Warning");
    // Being held outlasts a restart, also with a higher limit.
    collector.kill();
    w.run(EAGER).wait_sweep();
    assert_eq!((w.record(&owners[0]).text("/status/held"), w.remaining(&owners[0])), ("SweepLimit", 6));
    for owner in &many {
        assert_eq!((w.record(owner).text("/status/held"), w.remaining(owner)), ("MassDisappearance", 1));
    }

    // A sweep that leaves a kind out does not lift the hold from it.
    let token = w.create(secret("default", "token").owned_by(&many[0]));
    w.patch_status(&record_of(&many[0]), json!({"kinds": [{"group": "", "kind": "Secret", "resource": "secrets"}]}));
    assert_contains(&w.tether("sweep --yes --exclude-kind secrets").ok(), &["deleted 6 objects"]);
    assert_eq!(w.record(&many[0]).text("/status/held"), "MassDisappearance");
    // Nor does a reader that has gone keep the work from being done.
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(w.command(TETHER, "sweep --yes").stdout(writer).status().unwrap().success());
    assert!(!w.exists(&token));
    assert!(owners.iter().chain(&many).all(|owner| w.remaining(owner) == 0));
    assert_eq!(w.record(&owners[0])["status"].get("held"), None);
}

#[test]
fn only_under_a_policy_that_is_enforced_and_only_if_the_owner_wanted_it() {
    let w = World::bare();
    let [plain, reporting, withdrawn] =
        [json!({}), json!({"mode": "Report"}), json!({})].map(|spec| w.owner_kind(spec));
    let collector = w.run("");
    let keeper = w.create_owner(instance(&plain, "default", "keeper").annotated(KEEP_DEPENDENTS, "true"));
    let reported = w.create(instance(&reporting, "default", "reported"));
    let released = w.create_owner(instance(&withdrawn, "default", "released"));
    w.wait_until(&record_of(&reported), "its status", |record| record["status"]["mode"] == "Report");
    collector.kill();
    let owners = [&keeper, &reported, &released];
    let dependents = owners.map(|owner| w.dependents(owner, "default", 1).remove(0));
    w.delete(&policy(&withdrawn));
    // What counts is the mode when the owner went, as much as the mode now.
    w.patch(&policy(&reporting), json!({"spec": {"mode": "Enforce"}}));
    owners.into_iter().for_each(|owner| w.force_delete(owner));

    let collector = w.run(EAGER);
    w.wait_phase(&keeper, "Released");
    w.wait_phase(&released, "Released");
    collector.wait_sweep();
    w.tether("sweep --unknown --yes").ok();

    assert!(dependents.iter().all(|dependent| w.is_alive(dependent)));
    assert_eq!(w.findings(""), [finding("Orphaned", &dependents[1]), finding("Unknown", &dependents[2])]);
    w.tether(format!("sweep --yes --uid {},{}", reported.uid(), released.uid())).ok();
    assert_eq!(dependents.map(|dependent| w.exists(&dependent)), [true, false, false]);
}

#[test]
fn of_an_owner_whose_crd_is_gone_and_reports_what_blocks_it() {
    let w = World::bare();
    let kind = w.owner_kind(json!({}));
    let owner = &w.vanished(&kind, &[1])[0];
    let slow = w.create(secret("default", "slow").owned_by(owner).with_finalizers(&["example.com/slow"]));
    w.delete(&kind);
    w.wait_gone(&kind);

    let _collector = w.run(EAGER);
    assert_eq!(w.wait_blocker(owner, "Finalizer")["object"], slow.reference());
    assert_eq!(w.findings(""), [finding("Blocked", owner), finding("Orphaned", &slow)]);
    assert_contains(&w.tether("sweep --yes --timeout 1s").exits(1).stdout, &["Blocked", "example.com/slow"]);

    w.patch(&slow, json!({"metadata": {"finalizers": null}}));
    w.wait_phase(owner, "Collected");
    assert_eq!(w.remaining(owner), 0);
}

#[test]
fn and_costs_nothing_when_there_are_none() {
    let w = World::bare();
    let kind = w.owner_kind(json!({}));
    let (collector, proxy) = w.run_behind_proxy(EAGER);
    let owners: Vec<Value> = (0..30).map(|_| w.create_owner(instance(&kind, "default", "owner-*"))).collect();
    owners.iter().for_each(|owner| drop(w.dependents(owner, "default", 2)));
    for owner in &owners {
        w.wait_until(&record_of(owner), "the count", |record| record["status"]["dependents"] == 2);
    }
    proxy.take_calls();
    collector.wait_sweep();
    collector.kill();
    let is_discovery = |call: &Call| ["/api", "/apis"].contains(&&*call.path) || call.path.ends_with("definitions");
    assert!(proxy.take_calls().iter().all(|call| call.keeps_a_guard() || call.method == "GET" && is_discovery(call)));

    assert_eq!(w.account(COLLECTOR).through(&proxy).tether("sweep --yes").ok(), "No orphans to collect.\n");
    assert!(proxy.calls().iter().all(|call| call.method == "GET"));
    assert_eq!(proxy.count("GET", "/tenants/"), 0, "one list of the owners is enough");
}

#[test]
fn of_one_kind_while_another_kind_of_owner_hangs() {
    let w = stage();
    let hanging = w.owner_kind(json!({}));
    let unreadable = w.vanished(&hanging, &[1; 3]);
    let gone = &w.vanished(&w.owner_kind(json!({})), &[1])[0];
    let proxy = Proxy::start(&w);
    let group = format!("/apis/{}/", hanging.text("/spec/group"));
    proxy.hold("GET", &group);

    let _collector = w.account(COLLECTOR).through(&proxy).serve(format!("run {EAGER}"));
    // The first sweep waits until the list of that kind has timed out.
    within(240, "the sweep", || w.record(gone)["status"]["phase"] == "Collected");
    assert!(unreadable.iter().all(|owner| w.remaining(owner) == 1));
}

#[test]
fn and_does_not_call_an_owner_blocked_that_has_vanished_since() {
    let w = stage();
    let collector = w.run("");
    let owner = w.owner("default");
    let held = w.held_dependent(&owner);
    w.delete(&owner);
    w.wait_phase(&owner, "Blocked");
    collector.kill();
    w.force_delete(&owner);
    w.unhold(&held);

    let _collector = w.run("");
    let record = w.wait_until(&record_of(&owner), "the end", |record| record["status"]["endedAt"].is_string());
    assert_eq!((record.text("/status/phase"), &record["status"]["blockers"]), ("Active", &Value::Null));
}

#[test]
fn and_sees_no_mass_disappearance_where_a_policy_only_reports() {
    let w = stage();
    let collector = w.run(EAGER);
    let kind = w.owner_kind(json!({"mode": "Report"}));
    let owners = w.create_all((0..10).map(|_| instance(&kind, "default", "owner-*")));
    owners.iter().for_each(|owner| w.wait_seen(owner, &w.dependent(owner)));
    owners.iter().for_each(|owner| w.collect(owner));
    collector.wait_sweep();
    for owner in &owners {
        assert_eq!((&w.record(owner)["status"]["held"], w.remaining(owner)), (&Value::Null, 1));
    }
}
