//! The collector is killed, frozen or stopped in mid-cleanup, and the next one finishes.

use crate::support::*;

#[test]
fn after_kill_9_in_the_middle_of_2000_deletes() {
    let w = stage();
    let collector = w.run("");
    let owner = w.owner("default");
    let later = w.owner("default");
    let neighbour = w.owner("default");
    w.dependents(&owner, "default", 2000);
    let of_later = w.dependent(&later);
    let bystander = w.dependent(&neighbour);
    w.delete(&owner);
    eventually("300 deletes", || collector.metric("kube_tether_deletes_total", "") >= 300.0);
    collector.kill();
    assert!(w.exists(&owner) && w.remaining(&owner) > 0);
    w.delete(&later);
    let _collector = w.run("--delete-rate 0");
    w.wait_gone(&owner);
    assert_eq!(w.remaining(&owner), 0);
    w.wait_gone(&later);
    w.assert_gone([&of_later]);
    w.assert_alive([&bystander]);
}

#[test]
fn after_the_api_server_restarts() {
    let w = World::bare();
    let mut collector = w.run("--delete-rate 50");
    let owner = w.owner("default");
    w.dependents(&owner, "default", 150);
    w.delete(&owner);
    eventually("the first deletes", || w.remaining(&owner) < 150);
    w.restart_api_server();
    w.wait_gone(&owner);
    assert_eq!(w.remaining(&owner), 0);
    w.collect(&w.owner("default"));
    assert!(collector.is_running());
}

const REPLICA: &str = "--leader-elect --delete-rate 40";

fn leads(replica: &Process) -> bool {
    replica.metric("kube_tether_leader", "") == 1.0
}

fn writes(proxy: &Proxy) -> usize {
    proxy.calls().iter().filter(|call| call.method != "GET" && !call.path.contains("/leases")).count()
}

/// Starts a cleanup that takes a few seconds.
fn begin_cleanup(w: &World) -> Value {
    let owner = w.owner("default");
    w.dependents(&owner, "default", 120);
    w.delete(&owner);
    eventually("the first deletes", || w.remaining(&owner) < 120);
    owner
}

#[test]
fn a_leader_hands_over_at_once_on_sigterm_and_in_time_when_killed() {
    let w = stage();
    let mut first = w.run(REPLICA);
    let (second, proxy) = w.run_behind_proxy(REPLICA);
    let bystander = w.dependent(&w.owner("default"));
    let owner = begin_cleanup(&w);
    assert!(leads(&first) && !leads(&second) && writes(&proxy) == 0);
    assert_eq!(first.stop(), 0);
    within(8, "the handover, well before the Lease would run out", || leads(&second));
    w.wait_gone(&owner);
    assert_eq!(w.remaining(&owner), 0);

    let _third = w.run("--leader-elect");
    let gate = proxy.hold("DELETE", "/configmaps/");
    let owner = w.owner("default");
    w.dependents(&owner, "default", 120);
    w.delete(&owner);
    gate.wait_held(1);
    second.kill();
    within(30, "the other replica to finish", || !w.exists(&owner));
    assert_eq!(w.remaining(&owner), 0);
    w.assert_alive([&bystander]);
}

/// A freeze can fall between the fence and the socket, so any of the deletes in flight may arrive at any later time.
#[test]
fn a_leader_that_was_frozen_deletes_nothing_wrong_when_it_wakes() {
    let w = stage();
    let (first, proxy) = w.run_behind_proxy("--leader-elect --delete-rate 0 --delete-concurrency 4");
    let mut second = w.run("--leader-elect");
    let owner = w.owner("default");
    let neighbour = w.owner("default");
    let dependents = w.dependents(&owner, "default", 40);
    let gate = proxy.hold("DELETE", "/configmaps/");
    w.delete(&owner);
    gate.wait_held(4);
    first.signal(Signal::STOP);
    within(30, "the other replica to finish", || !w.exists(&owner));
    assert_eq!(w.remaining(&owner), 0);

    let namesakes = w.create_all(dependents.iter().map(|gone| config_map("default", gone.name()).owned_by(&neighbour)));
    proxy.take_calls();
    gate.open();
    first.signal(Signal::CONT);
    eventually("it to stand by", || !leads(&first) && proxy.count("GET", "/leases/") >= 2);
    assert_eq!(proxy.count("DELETE", ""), 0, "it began another delete");
    assert_eq!(first.metric("kube_tether_owners", ""), 0.0);
    w.assert_alive(&namesakes);
    assert_eq!(w.record(&owner)["status"]["phase"], "Collected");

    second.stop();
    w.collect(&neighbour);
    w.assert_gone(&namesakes);
}

#[test]
fn a_leader_that_cannot_renew_stops_before_another_starts() {
    let w = stage();
    let (first, cut_off) = w.run_behind_proxy("--leader-elect --delete-rate 4");
    let (_second, proxy) = w.run_behind_proxy("--leader-elect");
    let owner = begin_cleanup(&w);
    cut_off.on(|call| if call.path.contains("/leases/") { Fault::Hangup } else { Fault::Pass });
    w.wait_gone(&owner);
    let deletes = |proxy: &Proxy| proxy.calls().into_iter().filter(|call| call.method == "DELETE").map(|call| call.at);
    assert!(deletes(&cut_off).max().unwrap() < deletes(&proxy).min().unwrap());
    assert!(!leads(&first));
}

#[test]
fn the_lease_is_renewed_while_every_delete_hangs() {
    let w = stage();
    let (leader, proxy) = w.run_behind_proxy("--leader-elect --delete-rate 0");
    let owners = [(); 3].map(|()| w.owner("default"));
    let gate = proxy.hold("DELETE", "/configmaps/");
    for owner in &owners {
        w.dependents(owner, "default", 50);
        w.delete(owner);
    }
    gate.wait_held(96);
    proxy.take_calls();
    eventually("two renewals", || proxy.count("PUT", "/leases/") >= 2);
    assert!(leads(&leader));
    gate.open();
    owners.iter().for_each(|owner| w.wait_gone(owner));
}

#[test]
fn the_lease_is_handed_over_even_if_it_changes_meanwhile() {
    let w = stage();
    let (mut leader, proxy) = w.run_behind_proxy("--leader-elect");
    let admin = Client::clone(&w);
    proxy.on(move |call| {
        if call.is("PUT", "/leases/") && call.body["spec"]["holderIdentity"].is_null() {
            admin.patch(&collector_lease(), json!({}).annotated("changed", "once"));
        }
        Fault::Pass
    });
    assert_eq!(leader.stop(), 0);
    assert_eq!(w.get(&collector_lease()).text("/spec/holderIdentity"), "");
}
