//! A policy that is wrong says so, and one that stops selecting an owner deletes nothing.

use crate::support::*;

#[track_caller]
fn wait_released(w: &World, owner: &Value) {
    eventually("the finalizer to come off", || w.try_get(owner).is_none_or(|now| !now.has_finalizer(FINALIZER)));
    w.wait_phase(owner, "Released");
}

fn selecting(key: &str) -> Value {
    json!({"owner": {"selector": {"matchLabels": {key: "yes"}}}})
}

#[test]
fn a_wrong_one_is_refused_or_not_ready_and_the_others_work() {
    let w = world();
    let kind = w.owner_kind(json!({}));
    w.wait_condition(&policy(&kind), "Ready", "True");
    let another = |spec: Value| policy(&kind).with(json!({"metadata": {"name": unique("a")}, "spec": spec}));
    for spec in [json!({"label": "not a label"}), json!({"label": ""}), json!({"mode": "Maybe"})] {
        assert_eq!(w.try_create(another(spec)).code, 422);
    }
    for spec in [json!({"label": "other"}), json!({"owner": {"kind": "Other"}})] {
        assert_contains(w.try_patch(&policy(&kind), json!({"spec": spec})).message(), &["immutable"]);
    }
    let wrong = [
        (json!({"owner": {"kind": "Tenamt"}}), "UnknownKind", "Tenamt"),
        (json!({"owner": {"selector": {}}}), "InvalidSelector", "selector"),
        (json!({"owner": {"group": "", "kind": "Node"}}), "UnsupportedKind", "Node"),
    ];
    for (spec, reason, cause) in wrong {
        let ready = w.wait_condition(&w.create(another(spec)), "Ready", "False");
        assert_eq!(ready["reason"], reason);
        assert_contains(ready.text("/message"), &[cause]);
    }
    let owner = w.create_owner(instance(&kind, "default", "acme"));
    let dependent = w.dependent(&owner);
    w.collect(&owner);
    w.assert_gone([&dependent]);
}

#[test]
fn one_may_come_before_its_kind_and_an_empty_selector_matches_nothing() {
    let w = world();
    let kind = crd("Tenant", true);
    let early = w.create(policy(&kind).with(json!({"spec": selecting("a")})));
    let empty = json!({"metadata": {"name": unique("empty")}, "spec": {"owner": {"selector": {}}}});
    w.create(policy(&kind).with(empty));
    w.wait_condition(&early, "Ready", "False");
    w.create(kind.clone());
    w.wait_condition(&early, "Ready", "True");
    let other = w.create(instance(&kind, "default", "other"));
    w.create_owner(instance(&kind, "default", "chosen").labelled("a", "yes"));
    assert!(!w.get(&other).has_finalizer(FINALIZER) && !w.exists(&record_of(&other)));
}

#[test]
fn an_owner_that_is_no_longer_selected_is_released_even_in_mid_cleanup() {
    let w = world();
    let kind = w.owner_kind(selecting("a"));
    let owners =
        ["leaves", "idle", "going"].map(|n| w.create_owner(instance(&kind, "default", n).labelled("a", "yes")));
    let dependents = owners.each_ref().map(|owner| w.dependent(owner));
    let [leaves, idle, going] = &owners;
    w.patch(leaves, json!({}).labelled("a", "no"));
    wait_released(w, leaves);
    w.patch(leaves, json!({}).labelled("a", "yes"));
    w.wait_phase(leaves, "Active");

    let first = w.give(going, secret("default", &unique("a")).annotated(DELETE_WAVE, "1").with_finalizers(&[HOLD]));
    w.delete(going);
    w.wait_terminating(&first);
    w.delete(&policy(&kind));
    owners.iter().for_each(|owner| wait_released(w, owner));
    w.unhold(&first);
    w.collect(idle);
    w.collect(&tenant());
    w.assert_alive(&dependents);
}

#[test]
fn one_that_only_reports_adds_no_finalizer_and_deletes_nothing() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("--sweep-interval 200ms --orphan-grace 0s");
    let kind = w.owner_kind(json!({"mode": "Report"}));
    let [gone, stays] = ["a", "b"].map(|name| w.create(instance(&kind, "default", name)));
    let dependents = [w.dependent(&gone), w.dependent(&stays)];
    w.wait_seen(&gone, &dependents[0]);
    assert!(!w.get(&gone).has_finalizer(FINALIZER));
    w.collect(&gone);
    w.wait_until(&record_of(&gone), "the end", |record| record["status"]["endedAt"].is_string());
    for (mode, held) in [("Enforce", true), ("Report", false)] {
        w.patch(&policy(&kind), json!({"spec": {"mode": mode}}));
        w.wait_until(&stays, mode, |owner| owner.has_finalizer(FINALIZER) == held);
    }
    w.collect(&stays);
    throughout(1, "nothing is deleted", || proxy.count("DELETE", "") == 0);
    w.assert_alive(&dependents);
}

#[test]
fn also_while_the_collector_is_down() {
    let w = stage();
    let (collector, proxy) = w.run_behind_proxy("");
    let old = w.owner_kind(json!({}));
    let new = w.create(crd("Tenant", true));
    let [idle, going, done] = ["idle", "going", "done"].map(|name| w.create_owner(instance(&old, "default", name)));
    let dependents = [w.dependent(&idle), w.dependent(&going)];
    // The collector dies between this owner's receipt and its finalizer.
    proxy.fail("PATCH", "/tenants/done", Fault::Hangup);
    w.delete(&done);
    w.wait_phase(&done, "Collected");
    collector.kill();

    w.delete(&going);
    w.delete(&policy(&old));
    w.create(policy(&new));
    let newcomer = w.create(instance(&new, "default", "new"));
    let _collector = w.run("");
    wait_released(&w, &idle);
    wait_released(&w, &going);
    w.wait_until(&newcomer, "the finalizer", |owner| owner.has_finalizer(FINALIZER));
    w.assert_alive(&dependents);
    w.wait_gone(&done);
}

#[test]
fn no_cluster_or_no_crds_is_one_line_with_the_way_out() {
    let w = World::empty(Options::default());
    let no_crds = w.tether("run").failure();
    w.sandbox.kill_api_server();
    let cases = [
        (no_crds, "tether manifests"),
        (run(offline("run"), "").failure(), "--kubeconfig"),
        (w.tether("run").failure(), "--kubeconfig"),
        (w.tether("run --leader-elect").failure(), "--kubeconfig"),
    ];
    for (error, way_out) in cases {
        assert!(error.lines().count() == 1 && error.contains(way_out), "{error}");
    }
}
