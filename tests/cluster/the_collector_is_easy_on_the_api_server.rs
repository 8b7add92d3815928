//! The shape, the number and the pace of the collector's requests, and what it makes of a server that misbehaves.

use crate::support::*;

#[test]
fn one_guarded_delete_for_each_dependent_and_no_read() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    let away = w.namespace();
    let objects = [workload("Job", &away, "a"), secret(&away, "b"), config_map(&away, "c").with_finalizers(&[HOLD])];
    let dependents = objects.map(|object| w.give(&owner, object));
    let terminating = w.held_dependent(&owner);
    w.delete(&terminating);
    w.wait_until(&record_of(&owner), "the count", |record| record["status"]["dependents"] == 4);
    w.delete(&owner);
    for held in [&dependents[0], &dependents[2], &terminating] {
        w.wait_terminating(held);
        w.patch(held, json!({"metadata": {"finalizers": null}}));
    }
    w.wait_gone(&owner);

    let calls = proxy.calls();
    assert_eq!(proxy.count("DELETE", ""), 3);
    for (dependent, propagation) in dependents.iter().zip(["Foreground", "Background", "Background"]) {
        let first = calls.iter().find(|call| call.path == dependent.path()).unwrap();
        let preconditions =
            json!({"uid": dependent.uid(), "resourceVersion": dependent["metadata"]["resourceVersion"]});
        assert_eq!((&*first.method, &first.body["preconditions"]), ("DELETE", &preconditions));
        assert_eq!(first.body["propagationPolicy"], propagation);
    }
    assert!(calls.iter().all(|call| call.method != "PATCH" || call.path == owner.path() || call.keeps_a_guard()));

    let last_delete = calls.iter().rposition(|call| call.method == "DELETE").unwrap();
    let release = calls.iter().rposition(|call| call.is("PATCH", &owner.path())).unwrap();
    let lists = |calls: &[Call], kind: &str| {
        let lists = calls.iter().filter(|call| call.is("GET", kind) && call.query.contains(owner.uid()));
        lists.inspect(|list| assert_eq!(list.parameter("resourceVersion"), None)).count()
    };
    // Every kind is listed once, and those that held something are listed after the last delete.
    for kind in ["/clusterroles", "/leases", &format!("/{}/v1/tenants", owner.group())] {
        assert_eq!(lists(&calls[..release], kind), 1, "{kind}");
    }
    for kind in ["/configmaps", "/secrets", "/jobs"] {
        assert!(lists(&calls[last_delete..release], kind) > 0, "{kind}");
    }
    assert!(!calls.iter().any(|call| call.method == "GET" && call.path.ends_with("/events")));
}

#[test]
fn unrelated_secrets_are_never_asked_for_and_excluded_kinds_are_left() {
    let w = stage();
    let (collector, proxy) = w.run_behind_proxy("--exclude-kind clusterroles");
    let owner = w.owner("default");
    let away = w.namespace();
    let excluded = w.give(&owner, cluster_role(&unique("excluded")));
    w.collect(&w.owner("default"));
    let before = collector.usage().rss_mib;
    let large = json!({"stringData": {"a": "x".repeat(500_000)}});
    let secrets = w.create_all((0..60).map(|_| secret(&away, "large-*").with(large.clone())));
    w.collect(&owner);
    assert!(collector.usage().rss_mib < before + 10.0, "30 MB of Secrets show in its memory");
    secrets.iter().for_each(|secret| w.delete(secret));
    w.assert_alive([&excluded]);
    for call in proxy.calls() {
        assert!(!call.path.ends_with("/clusterroles"));
        assert!(!call.path.contains("/secrets") || call.parameter("labelSelector").is_some(), "{call:?}");
    }
}

#[test]
fn owners_share_one_rate_fairly() {
    let w = stage();
    let (collector, proxy) = w.run_behind_proxy("--delete-rate 20");
    let large = w.owner("default");
    let small = w.owner("default");
    // More than a minute's worth, so that no load on the machine lets it end first.
    w.dependents(&large, "default", 1500);
    w.dependents(&small, "default", 5);
    let began = Instant::now();
    w.delete(&large);
    eventually("the first deletes", || proxy.count("DELETE", "") > 40);
    w.collect(&small);
    assert!(w.remaining(&large) > 0, "the small owner waited for the large one");
    let deletes = proxy.count("DELETE", "");
    let allowed = 2.0 + 20.0 * began.elapsed().as_secs_f64();
    assert!(deletes as f64 <= allowed, "{deletes} deletes in {:?}", began.elapsed());

    collector.kill();
    let _unlimited = w.run("--delete-rate 0");
    w.wait_gone(&large);
}

#[test]
fn no_more_deletes_are_in_flight_than_allowed_and_a_429_slows_them() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("--delete-concurrency 4 --delete-rate 0");
    let owner = w.owner("default");
    let throttled = w.owner("default");
    w.dependents(&owner, "default", 20);
    w.dependents(&throttled, "default", 20);
    let gate = proxy.hold("DELETE", "/configmaps/");
    w.delete(&owner);
    gate.wait_held(4);
    throughout(1, "four are in flight", || proxy.count("DELETE", "") == 4);
    gate.open();
    w.wait_gone(&owner);

    proxy.fail("DELETE", "/configmaps/", Fault::Status(429));
    proxy.take_calls();
    w.delete(&throttled);
    eventually("three tries of each", || proxy.count("DELETE", "") >= 12);
    proxy.heal();
    let times: Vec<Instant> = proxy.calls().iter().filter(|call| call.method == "DELETE").map(|call| call.at).collect();
    assert!(times[11] - times[0] > ms(1900), "Retry-After was not honoured");
    w.wait_gone(&throttled);
    assert_eq!(w.remaining(&throttled), 0);
}

#[test]
fn a_server_that_ignores_selectors_loses_nothing_unlabelled() {
    let w = stage();
    let proxy = Proxy::start(&w);
    proxy.on(|call| call.without("labelSelector"));
    let _collector = w.account(COLLECTOR).through(&proxy).serve("run");
    let owner = w.owner("default");
    let neighbour = w.owner("default");
    let dependent = w.dependent(&owner);
    let bystanders = [w.dependent(&neighbour), w.create(config_map("default", &unique("plain")))];
    w.collect(&owner);
    w.assert_gone([&dependent]);
    w.assert_alive(&bystanders);
    assert_eq!(proxy.count("DELETE", ""), 1);
}

#[test]
fn nothing_is_missed_while_watches_expire_or_stall() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    let unwatched = w.owner("default");
    let spared = w.dependent(&owner);
    w.wait_seen(&owner, &spared);
    proxy.fail("WATCH", "", Fault::Expired);
    proxy.cut_watches();
    w.patch(&spared, json!({"metadata": {"labels": null}}));
    let dependent = w.dependent(&owner);
    w.collect(&owner);
    w.assert_gone([&dependent]);
    w.assert_alive([&spared]);

    let gate = proxy.hold("WATCH", "/configmaps");
    gate.wait_held(1);
    let held = w.held_dependent(&unwatched);
    w.delete(&unwatched);
    w.wait_terminating(&held);
    w.unhold(&held);
    w.wait_gone(&unwatched);
}

#[test]
fn a_cleanup_does_not_begin_over_and_over_while_the_watch_hides_that_its_owner_is_gone() {
    let w = stage();
    let proxy = Proxy::start(&w);
    let valve = Valve::default();
    let lagging = valve.clone();
    let lists = Gate::new();
    let held = lists.clone();
    let names_owners = |call: &Call| call.parameter("labelSelector").is_some_and(|it| it.contains(" in "));
    proxy.on(move |call| match call {
        _ if call.is("WATCH", "/tenants") => Fault::Through(lagging.clone()),
        _ if call.is("GET", "/leases") && names_owners(call) => Fault::Hold(held.clone()),
        _ => Fault::Pass,
    });
    let _collector = w.account(COLLECTOR).through(&proxy).serve("run");
    let owner = w.owner("default");
    let dependent = w.dependent(&owner);
    w.delete(&owner);
    lists.wait_held(1);
    valve.close_for(Duration::from_secs(600));
    w.patch(&owner, json!({"metadata": {"finalizers": null}}));
    lists.open();

    let rounds = || proxy.calls().iter().filter(|it| it.is("GET", "/leases") && it.query.contains(owner.uid())).count();
    throughout(3, "the cleanup has begun once", || rounds() == 1);
    valve.close_for(Duration::ZERO);
    w.wait_until(&record_of(&owner), "the owner's end", |record| record["status"]["endedAt"].is_string());
    w.assert_alive([&dependent]);
}
