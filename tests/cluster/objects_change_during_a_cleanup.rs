//! What the collector saw is out of date by the time that it acts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

#[test]
fn one_that_is_replaced_moved_or_kept_before_its_delete_arrives_stays() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    let neighbour = w.owner("default");
    let [replaced, moved, unlabelled, kept, copied, touched] = [(); 6].map(|()| w.dependent(&owner));
    let gate = proxy.hold("DELETE", "/configmaps/");
    w.delete(&owner);
    gate.wait_held(6);
    w.delete(&replaced);
    let replacement = w.create(config_map("default", replaced.name()));
    w.patch(&moved, json!({}).owned_by(&neighbour));
    w.patch(&unlabelled, json!({"metadata": {"labels": null}}));
    w.patch(&kept, json!({}).kept());
    w.patch(&copied, json!({}).controlled_by(&neighbour));
    w.patch(&touched, json!({"data": {"a": "b"}}));
    gate.open();
    w.wait_gone(&owner);
    w.assert_alive([&replacement, &moved, &unlabelled, &copied]);
    w.assert_let_go([&kept]);
    w.assert_gone([&touched]);
    assert_eq!(w.get(&moved).label(OWNER), Some(neighbour.uid()));
}

#[test]
fn those_that_are_updated_all_the_time_still_end() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let kind = w.owner_kind(json!({}));
    let admin = Client::clone(&w);
    // Each write of the collector's comes just after somebody else's.
    proxy.on(move |call| {
        if call.is("PATCH", "/busy") || call.is("DELETE", "/busy") {
            admin.request("PATCH", &call.path, json!({}).annotated("beat", &unique("beat")));
        }
        Fault::Pass
    });
    let owner = w.create_owner(instance(&kind, "default", "busy").with_finalizers(&["example.com/a", HOLD]));
    let bare = w.create_owner(instance(&kind, "default", "busy-and-bare"));
    let dependent = w.give(&owner, config_map("default", &unique("busy")));
    let kept = w.give(&owner, config_map("default", &unique("busy")).stamped().kept());
    w.patch(&policy(&kind), json!({"spec": {"start": "Immediately", "replaces": ["example.com/a"]}}));
    w.delete(&owner);
    w.wait_until(&owner, "the end", |owner| owner["metadata"]["finalizers"] == json!([HOLD]));
    w.assert_gone([&dependent]);
    w.assert_let_go([&kept]);
    w.collect(&bare);
    let last = proxy.calls().into_iter().rfind(|call| call.is("DELETE", dependent.name())).unwrap();
    assert_eq!(last.body["preconditions"], json!({"uid": dependent.uid()}));
}

#[test]
fn a_name_that_comes_back_three_times_is_reported_and_left() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    let phoenix = config_map("default", &unique("phoenix")).owned_by(&owner);
    let plain = w.dependent(&owner);
    let admin = Client::clone(&w);
    let again = phoenix.clone();
    let made = Arc::new(AtomicUsize::new(0));
    let count = made.clone();
    w.create(phoenix.clone());
    proxy.on(move |call| {
        if call.is("GET", "/api/v1/configmaps") && admin.try_create(again.clone()).is_ok() {
            count.fetch_add(1, Ordering::SeqCst);
        }
        Fault::Pass
    });
    w.collect(&owner);
    assert_eq!(made.load(Ordering::SeqCst), 3);
    w.assert_alive([&phoenix]);
    w.assert_gone([&plain]);
    assert_eq!(w.wait_blocker(&owner, "Recreated")["object"], phoenix.reference());
    assert_eq!(w.record(&owner)["status"]["phase"], "Collected");
    w.wait_event(&owner, "Recreated");
}

#[test]
fn one_that_is_created_or_unlabelled_while_another_is_waited_for() {
    let w = world();
    let owner = tenant();
    let held = w.held_dependent(&owner);
    w.delete(&owner);
    w.wait_terminating(&held);
    let late = w.give(&owner, service("default", &unique("late")));
    w.patch(&held, json!({"metadata": {"labels": null}}));
    w.wait_gone(&owner);
    w.assert_gone([&late]);
    assert!(w.get(&held).has_finalizer(HOLD));
}

#[test]
fn endpoints_that_stay_and_change_during_every_survey_hold_nobody() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    let away = w.namespace();
    w.give(&owner, service(&away, "web").kept());
    let endpoints = w.give(&owner, object("v1", "Endpoints", &away, "web"));
    let admin = Client::clone(&w);
    let busy = endpoints.clone();
    proxy.on(move |call| {
        if call.is("GET", "/api/v1/endpoints") {
            admin.patch(&busy, json!({}).annotated("beat", &unique("beat")));
        }
        Fault::Pass
    });
    w.collect(&owner);
    w.assert_let_go([&endpoints]);
}
