use crate::support::*;

#[test]
fn or_never_comes_because_a_wave_waits_for_its_children() {
    let w = world();
    let owner = tenant();
    let home = w.namespace();
    let kind = w.create(crd("Release", true));
    let parent = w.give(&owner, instance(&kind, &home, "parent"));
    let child = w.create(config_map(&home, "child").controlled_by(&parent).with_finalizers(&[HOLD]));
    let credentials = w.give(&owner, secret(&home, "credentials"));

    w.delete(&owner);
    w.wait_terminating(&child);
    let names_it = |record: &Value| record.items("/status/blockers").iter().any(|b| b["object"] == child.reference());
    w.wait_until(&record_of(&owner), "a blocker for the child", names_it);
    w.assert_alive([&credentials]);

    w.unhold(&child);
    w.wait_gone(&owner);
    w.assert_gone([&credentials]);
}

#[test]
fn when_a_finalizer_waits_for_a_later_wave() {
    let w = world();
    let owner = tenant();
    let home = w.namespace();
    let kind = w.create(crd("Pool", true));
    let pool = w.give(&owner, instance(&kind, &home, "pool").with_finalizers(&[HOLD]));
    let data = w.give(&owner, claim(&home, "data"));

    w.delete(&owner);
    let blocker = w.wait_blocker(&owner, "Finalizer");
    assert_contains(blocker.text("/message"), &[HOLD, &data.reference(), DELETE_WAVE]);
    w.assert_alive([&data]);
    w.kubectl(blocker.text("/message").split('`').nth(1).unwrap().trim_start_matches("kubectl")).ok();

    w.wait_gone(&data);
    w.unhold(&pool);
    w.wait_gone(&owner);
}

#[test]
fn when_a_policy_turns_to_reporting_in_mid_cleanup() {
    let w = world();
    let kind = w.owner_kind(json!({}));
    let owner = w.create_owner(instance(&kind, "default", "acme"));
    let held = w.held_dependent(&owner);
    let later = w.give(&owner, cluster_role(&unique("later")).annotated(DELETE_WAVE, "99"));
    w.delete(&owner);
    w.wait_terminating(&held);

    w.patch(&policy(&kind), json!({"spec": {"mode": "Report"}}));

    w.wait_gone(&owner);
    assert_eq!(w.record(&owner)["status"]["phase"], "Released");
    w.unhold(&held);
    w.assert_alive([&later]);
}

#[test]
fn when_an_update_strips_the_marks() {
    let w = world();
    let owner = tenant();
    let [released, replaced] = [(); 2].map(|()| w.dependent(&owner));
    w.wait_seen(&owner, &replaced);
    w.tether(format!("release {} --only {} --yes", owner.arguments(), released.reference())).ok();

    let file = w.file("map.json", config_map("default", replaced.name()).to_string());
    w.kubectl(format!("replace -f {}", file.display())).ok();

    let event = w.wait_event(&owner, "MarksRemoved");
    assert_eq!(event["type"], "Warning");
    assert_contains(event.text("/message"), &[&replaced.reference(), "tether adopt"]);
    assert_eq!(w.events(&owner).len(), 1, "a release is no accident");
}

#[test]
fn when_the_owner_of_orphans_cannot_be_read_for_a_while() {
    let w = stage();
    let owner = w.vanished(&w.owner_kind(json!({})), &[3]).remove(0);
    let proxy = Proxy::start(&w);
    let reads = std::sync::atomic::AtomicUsize::new(0);
    let path = owner.path();
    proxy.on(move |call| {
        let fails = call.is("GET", &path) && reads.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 3 == 1;
        if fails { Fault::Status(500) } else { Fault::Pass }
    });

    let _collector = w.account(COLLECTOR).through(&proxy).serve(format!("run {EAGER}"));

    w.wait_phase(&owner, "Collected");
    assert_eq!(w.remaining(&owner), 0);
}

#[test]
fn a_release_that_was_cut_off_is_finished_though_no_watch_shows_it() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let owner = w.create_owner(instance(&w.owner_kind(json!({})), "default", "acme"));
    let [first, second] =
        [(); 2].map(|()| w.give(&owner, config_map("default", &unique("held")).with_finalizers(&[HOLD])));
    w.delete(&owner);
    w.wait_blocker(&owner, "Finalizer");
    let gate = proxy.hold("WATCH", "/tethers");
    proxy.cut_watches();
    gate.wait_held(1);

    let released = json!({"phase": "Released", "releasedBy": "Person", "endedAt": "2020-01-01T00:00:00Z"});
    w.patch_status(&record_of(&owner), released);
    w.unhold(&first);

    w.wait_gone(&owner);
    w.unhold(&second);
}
