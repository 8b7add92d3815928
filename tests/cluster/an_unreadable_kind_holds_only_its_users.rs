//! A kind that cannot be read blocks the owners whose record lists it. The others finish, and note it as unverified.

use crate::support::*;

/// An owner with a dependent of one kind, which is about to become unreadable.
struct User<'a> {
    w: &'a World,
    owner: Value,
    dependent: Value,
}

impl<'a> User<'a> {
    fn of(w: &'a World, kind: &Value) -> Self {
        let owner = w.owner("default");
        let dependent = w.give(&owner, instance(kind, "default", "a"));
        w.wait_seen(&owner, &dependent);
        Self { w, owner, dependent }
    }

    #[track_caller]
    fn waits_alone(&self, reason: &str) {
        let w = self.w;
        let kind = format!("Widget.{}", self.dependent.group());
        let other = w.owner("default");
        let plain = w.dependent(&other);
        w.delete(&self.owner);
        w.delete(&other);
        w.wait_gone(&other);
        w.assert_gone([&plain]);
        assert!(w.record(&other).items("/status/unverified").contains(&json!(kind)), "{}", w.record(&other));
        assert_eq!(w.wait_blocker(&self.owner, reason)["object"], kind);
        assert!(w.exists(&self.owner));
    }

    #[track_caller]
    fn finishes(&self) {
        self.w.wait_gone(&self.owner);
        self.w.assert_gone([&self.dependent]);
    }
}

#[test]
fn forbidden() {
    let w = World::bare();
    let kind = w.create(crd("Widget", true));
    let collector = w.run("");
    let user = User::of(&w, &kind);
    let shipped = w.get(&cluster_role(COLLECTOR)).items("/rules").to_vec();
    let groups = w.request("GET", "/apis", Value::Null).body;
    let groups = groups.items("/groups").iter().map(|group| group.text("/name")).chain([""]);
    let others = groups.filter(|group| *group != user.dependent.group()).map(|group| rule("*", group, "*"));
    w.set_rules(COLLECTOR, &others.chain([rule("*", "*", "tenants")]).collect::<Vec<_>>());
    user.waits_alone("Forbidden");
    assert_contains(w.wait_blocker(&user.owner, "Forbidden").text("/message"), &["\"list\"", "\"widgets\""]);
    eventually("the metric", || collector.metric("kube_tether_unreadable_kinds", "") == 1.0);

    // The record is all that a new process knows of the kind.
    collector.kill();
    let _collector = w.run("");
    w.collect(&w.owner("default"));
    assert!(w.exists(&user.owner));
    let blind = w.create(policy(&kind).with(json!({"spec": {"mode": "Report"}})));
    assert_eq!(w.wait_condition(&blind, "Ready", "False")["reason"], "Forbidden");
    w.set_rules(COLLECTOR, &shipped);
    w.wait_condition(&blind, "Ready", "True");
    user.finishes();
}

fn api_service(group: &str) -> Value {
    let spec = json!({
        "group": group, "version": "v1", "groupPriorityMinimum": 1000, "versionPriority": 100,
        "service": {"namespace": "default", "name": "no-such-service"}, "insecureSkipTLSVerify": true,
    });
    object("apiregistration.k8s.io/v1", "APIService", "", &format!("v1.{group}")).with(json!({"spec": spec}))
}

#[test]
fn unserved_or_behind_a_dead_api_or_webhook() {
    let w = World::bare();
    let _collector = w.run("");
    let version = |kind: &Value, change: Value| kind["spec"]["versions"][0].clone().with(change);

    let kind = w.create(crd("Widget", true));
    let user = User::of(&w, &kind);
    w.patch(&kind, json!({"spec": {"versions": [version(&kind, json!({"served": false}))]}}));
    eventually("the kind to go", || !w.exists(&user.dependent));
    user.waits_alone("Unavailable");
    w.patch(&kind, json!({"spec": {"versions": kind["spec"]["versions"]}}));
    user.finishes();

    // An APIService that takes over the CRD's group stands for a server that worked and then died.
    let user = User::of(&w, &kind);
    let dead = api_service(user.dependent.group());
    w.patch(&dead, json!({"metadata": {"labels": null}, "spec": dead["spec"]}));
    w.wait_condition(&dead, "Available", "False");
    user.waits_alone("Unavailable");
    w.delete(&dead);
    user.finishes();

    w.wait_condition(&w.create(api_service("never.example.com")), "Available", "False");
    let owner = w.owner("default");
    w.collect(&owner);
    assert_eq!(w.record(&owner)["status"]["unverified"], json!(["*.never.example.com"]));

    let webhook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = json!({"url": format!("https://{}/", webhook.local_addr().unwrap())});
    std::thread::spawn(move || webhook.incoming().for_each(drop));
    let user = User::of(&w, &kind);
    let versions = [version(&kind, json!({})), version(&kind, json!({"name": "v2", "storage": false}))];
    let conversion =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}});
    w.patch(&kind, json!({"spec": {"versions": versions, "conversion": conversion}}));
    let prefers_v2 =
        || w.kubectl(format!("api-resources --api-group {}", user.dependent.group())).stdout.contains("/v2");
    eventually("discovery", prefers_v2);
    // The stored version needs no conversion.
    w.delete(&user.owner);
    user.finishes();

    let user = User::of(&w, &kind);
    let serve_v1 =
        |served: bool| w.patch(&kind, json!([{"op": "replace", "path": "/spec/versions/0/served", "value": served}]));
    serve_v1(false);
    eventually("the version to go", || !w.exists(&user.dependent));
    user.waits_alone("Unavailable");
    serve_v1(true);
    user.finishes();
}

#[test]
fn hanging_even_from_the_collectors_start() {
    let w = stage();
    let kind = w.create(crd("Widget", true));
    let collector = w.run("");
    let user = User::of(&w, &kind);
    collector.kill();
    let proxy = Proxy::start(&w);
    let gate = proxy.hold("GET", &format!("/apis/{}/", user.dependent.group()));
    let began = Instant::now();
    let _collector = w.account(COLLECTOR).through(&proxy).serve("run");
    assert!(began.elapsed().as_secs() < 60, "the start waited for the kind");
    user.waits_alone("Unavailable");
    gate.open();
    user.finishes();
}

#[test]
fn failing_only_for_the_lists_that_verify() {
    let w = stage();
    let (kind, (_collector, proxy)) = (w.create(crd("Widget", true)), w.run_behind_proxy(""));
    let user = User::of(&w, &kind);
    let group = format!("/apis/{}/", user.dependent.group());
    let selects_a_set = |call: &Call| call.parameter("labelSelector").is_some_and(|selector| selector.contains(" in "));
    proxy.on(move |call| if call.is("GET", &group) && selects_a_set(call) { Fault::Status(500) } else { Fault::Pass });
    user.waits_alone("Unavailable");
    proxy.heal();
    user.finishes();
}

#[test]
fn a_list_that_fails_for_a_moment_is_never_an_empty_list() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("");
    let kind = w.owner_kind(json!({}));
    for fault in [Fault::Status(404), Fault::Status(500), Fault::Answer(200, json!({"metadata": {}})), Fault::Hangup] {
        proxy.fail("WATCH", "/secrets", Fault::Hold(Gate::new()));
        proxy.cut_watches();
        let owner = w.create_owner(instance(&kind, "default", &unique("owner")));
        let unseen = w.give(&owner, secret("default", &unique("unseen")));
        proxy.fail("GET", "/secrets", fault);
        proxy.take_calls();
        w.delete(&owner);
        eventually("a few tries", || proxy.count("GET", "/secrets") >= 6);
        assert!(w.exists(&owner));
        proxy.heal();
        w.wait_gone(&owner);
        w.assert_gone([&unseen]);
    }
}
