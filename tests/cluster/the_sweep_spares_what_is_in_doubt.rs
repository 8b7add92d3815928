use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const EVERY_SWEEP: [&str; 2] = ["sweep --yes", "sweep --unknown --yes"];

/// Runs each sweep that a person can ask for, `owner`'s by name among them, which must refuse.
#[track_caller]
fn sweep_in_every_way(client: &Client, owner: &Value) {
    EVERY_SWEEP.into_iter().for_each(|command| drop(client.tether(command)));
    assert_contains(
        &client.tether(format!("sweep --yes --uid {}", owner.uid())).failure(),
        &["alive", "nothing was deleted"],
    );
}

#[test]
fn a_live_owner_that_cannot_be_read() {
    let w = World::bare();
    let kind = w.owner_kind(json!({}));
    let collector = w.run("");
    let owner = w.create_owner(instance(&kind, "default", "acme"));
    collector.kill();
    let unrecorded = w.create(instance(&w.create(crd("Tenant", true)), "default", "no-policy"));
    let dependents = [&owner, &unrecorded].map(|owner| w.dependents(owner, "default", 1).remove(0));
    let unknown = dependents.each_ref().map(|dependent| finding("Unknown", dependent));
    let proxy = Proxy::start(&w);
    let behind_proxy = w.account(COLLECTOR).through(&proxy);
    let survives = |client: &Client, expected: &[String]| {
        client.serve(format!("run {EAGER}")).wait_sweep();
        [&owner, &unrecorded].into_iter().for_each(|owner| sweep_in_every_way(client, owner));
        assert_eq!(client.findings(""), expected);
        assert!(dependents.iter().all(|dependent| w.is_alive(dependent)));
        assert_eq!(w.record(&owner)["status"]["phase"], "Active");
    };
    survives(&behind_proxy, &[]);

    let not_found = json!({"kind": "Status", "reason": "NotFound", "message": "no", "details": {"name": "backend"}});
    for answer in [Fault::Status(404), Fault::Answer(404, not_found), Fault::Status(403)] {
        proxy.fail("GET", "/tenants", answer);
        survives(&behind_proxy, &unknown);
    }

    w.patch(&kind, json!([{"op": "replace", "path": "/spec/versions/0/served", "value": false}]));
    eventually("the kind not to be served", || w.request("GET", &owner.path(), Value::Null).code == 404);
    survives(&w.account(COLLECTOR), &unknown[..1]);
}

#[test]
fn an_owner_that_was_created_a_moment_ago() {
    let w = world();
    let home = w.namespace();
    let kind = w.create(crd("Tenant", true));
    let label = format!("example.com/{}", unique("owner"));
    let proxy = Proxy::start(w);
    let client = w.account(COLLECTOR).through(&proxy);
    // The owner's kind is listed first, then the owner and its dependent are made, then the dependent's kind is listed.
    let gate = proxy.hold("GET", "/configmaps");
    let mut audit = client.spawn(format!("audit -o json -n {home} --label {label}"));
    let owners = format!("{}/v1/tenants", kind.text("/spec/group"));
    gate.wait_held(1);
    eventually("the owner's kind to be listed", || proxy.count("GET", &owners) > 0);
    let owner = w.create(instance(&kind, &home, "new"));
    let dependent = w.create(config_map(&home, "new").labelled(&label, owner.uid()));
    gate.open();

    assert_eq!(audit.wait_exit(), 0);
    assert_contains(&audit.log(), &[r#""findings": []"#]);
    w.tether(format!("sweep --unknown --yes --label {label} --exclude-kind tenants.{}", kind.text("/spec/group"))).ok();
    assert!(w.is_alive(&dependent));
}

#[test]
fn a_uid_without_a_record_until_a_person_names_it() {
    let w = World::bare();
    let live = w.create(config_map("default", "openshift-instance"));
    let first = unknown_uid();
    let second = unknown_uid();
    let named = w.create(secret("default", "named").labelled(OWNER, &first));
    let other = w.create(secret("default", "other").labelled(OWNER, &second));
    let shared = secret("default", "shared").labelled(OWNER, &second);
    let shared = w.create(shared.labelled("template.openshift.io/template-instance-owner", live.uid()));
    let empty = w.create(secret("default", "empty").labelled(OWNER, ""));
    let unlabelled = w.create(secret("default", "unlabelled"));

    w.run(EAGER).wait_sweep();
    w.tether("sweep --yes").ok();
    w.tether("sweep --unknown --older-than 1h --yes").ok();
    assert_eq!(w.findings(""), [finding("Unknown", &named), finding("Unknown", &other)]);

    // An empty or malformed value matches nothing, never everything.
    for value in ["--uid=", "--uid=a!=b", "--label=", "--label=!a", "--label=a,b"] {
        w.tether(["sweep", "--yes", value]).exits(2);
    }
    let web = w.create(secret("default", "web").labelled("app", "web"));
    w.tether("sweep --unknown --yes --label app").ok();
    assert!(w.is_alive(&web));
    let reader = w.user(&[rule("get list delete", "", "secrets"), rule("get list", "kube-tether.dev", "*")]);
    assert_contains(&reader.tether("sweep --unknown --yes").failure(), &["may be alive", "--owner-kind"]);
    assert!(w.is_alive(&named) && w.is_alive(&other));

    w.tether(format!("sweep --yes --uid {first}")).ok();
    assert!(!w.exists(&named) && w.is_alive(&other));
    w.tether("sweep --unknown --older-than 0s --yes").ok();
    assert!(!w.exists(&other));

    // An owner without a policy or a record is alive all the same, and holds the Namespace that its dependent is in.
    let lost = w.create(namespace("lost").labelled(OWNER, &first));
    w.create(config_map("lost", "theirs").owned_by(&live));
    assert_contains(
        &w.tether("sweep --unknown --yes --timeout 0s").exits(1).stdout,
        &["InUse", "ConfigMap/lost/theirs"],
    );
    assert!(w.is_alive(&lost));
    assert!([&shared, &empty, &unlabelled].into_iter().all(|object| w.is_alive(object)));
}

#[test]
fn an_owner_that_comes_back_after_the_plan_was_shown() {
    let w = World::bare();
    let owners = w.vanished(&w.owner_kind(json!({})), &[2, 2]);
    // The second record is as if out of a backup, which makes its dependents Unknown.
    w.patch_status(&record_of(&owners[1]), json!({"recordUid": unknown_uid()}));
    let proxy = Proxy::start(&w);
    for (owner, command) in owners.iter().zip(EVERY_SWEEP) {
        // The first read of the owner is for the plan, and the second is the one just before the deletes.
        let gate = Gate::new();
        let name = owner.name().to_owned();
        let reads = AtomicUsize::new(0);
        let held = gate.clone();
        let is_second = move |call: &Call| call.is("GET", &name) && reads.fetch_add(1, Ordering::Relaxed) == 1;
        proxy.on(move |call| if is_second(call) { Fault::Hold(held.clone()) } else { Fault::Pass });
        let mut sweep = w.account(COLLECTOR).through(&proxy).spawn(command);
        gate.wait_held(1);
        w.create(object(owner.text("/apiVersion"), "Tenant", "default", owner.name()));
        gate.open();

        assert_eq!(sweep.wait_exit(), 1);
        assert_contains(&sweep.log(), &["is gone", "Stopped"]);
        assert_eq!(w.remaining(owner), 2);
    }
}

#[test]
fn an_owner_whose_kind_is_newer_than_the_sweeps_discovery() {
    let w = stage();
    let proxy = Proxy::start(&w);
    let gate = proxy.hold("GET", "/configmaps");
    let label = format!("example.com/{}", unique("owner"));
    let mut sweep = w.account(COLLECTOR).through(&proxy).spawn(format!("sweep --unknown --yes --label {label}"));
    gate.wait_held(1);
    let owner = w.create(instance(&w.create(crd("Tenant", true)), "default", "new"));
    let dependent = w.create(config_map("default", &unique("new")).labelled(&label, owner.uid()));
    gate.open();

    assert_eq!(sweep.wait_exit(), 0);
    w.assert_alive([&dependent]);
}
