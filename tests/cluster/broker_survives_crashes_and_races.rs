//! Nothing lives in a broker's memory, so replicas may race, and die at any point.

use std::thread;

use crate::support::*;

const INSTANCES: &str = "/templateinstances";

/// Another broker, behind a proxy, and the tenant's way to it.
fn replica(t: &Tenant) -> (Broker, Proxy, Platform) {
    let proxy = Proxy::start(t.world);
    let broker = Broker::start(&t.world.account(BROKER).through(&proxy), "");
    let platform = broker.for_user(&t.user);
    (broker, proxy, platform)
}

/// Kills a replica in the middle of a provision: once the API server has carried out the POST that `is_last` picks.
fn crash_after(t: &Tenant, is_last: fn(&Call) -> bool) {
    let ((broker, proxy, platform), gate) = (replica(t), Gate::new());
    let held = gate.clone();
    proxy.on(move |call| if is_last(call) { Fault::HoldReply(held.clone()) } else { Fault::Pass });
    thread::scope(|scope| {
        scope.spawn(|| {
            platform.exchange("PUT", &t.purchase.path(""), t.purchase.body.to_string().as_bytes()).unwrap_err()
        });
        gate.wait_held(1);
        broker.process.kill();
    });
}

/// Replaces fields of the locator.
fn rewrite_locator(t: &Tenant, fields: Value) {
    let map = t.world.get(&locator(&t.purchase.id));
    let mut state: Value = serde_json::from_str(map.text("/data/locator")).unwrap();
    state.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    t.world.patch(&map, json!({"data": {"locator": state.to_string()}}));
}

fn at_once<T: Send>(count: usize, request: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = &std::sync::Barrier::new(count);
    let request = &request;
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..count).map(|n| {
            scope.spawn(move || {
                start.wait();
                request(n)
            })
        }));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn every_request_may_go_to_a_new_process() {
    let t = Tenant::new();
    let fresh = |request: &dyn Fn(&Platform) -> Reply| {
        let broker = Broker::start(&t.world.account(BROKER), "");
        request(&broker.for_user(&t.user))
    };
    fresh(&|platform| platform.provision(&t.purchase)).is(202);
    assert_eq!(fresh(&|platform| platform.outcome(&t.purchase)).is(200)["state"], "succeeded");
    fresh(&|platform| platform.provision(&t.purchase)).is(200);
    fresh(&|platform| platform.provision(&t.purchase.with(json!({"parameters": {"WORD": "other"}})))).is(409);
    assert_eq!(fresh(&|platform| platform.bind(&t.purchase, "b")).is(201)["credentials"]["word"], WORD);
    fresh(&|platform| platform.bind(&t.purchase, "b")).is(200);
    fresh(&|platform| platform.unbind(&t.purchase, "b")).is(200);
    fresh(&|platform| platform.deprovision(&t.purchase)).is(202);
    fresh(&|platform| platform.outcome(&t.purchase)).is(410);
    t.assert_nothing_left();
}

#[test]
fn twenty_identical_provisions_make_one_instance() {
    let t = Tenant::new();
    let (_broker, _proxy, other) = replica(&t);
    let replicas = [&t.platform, &other];
    let replies = at_once(20, |n| replicas[n % 2].provision(&t.purchase));
    assert!(replies.iter().all(|reply| matches!(reply.code, 200 | 202)), "{replies:?}");
    assert_eq!(t.instances().len(), 1);
    other.wait_succeeded(&t.purchase);

    // No binding overwrites another, and of two that are the same, one is the first.
    let codes = at_once(20, |n| replicas[n % 2].bind(&t.purchase, &(n / 2).to_string()).code);
    assert!(codes.chunks(2).all(|pair| pair == [200, 201] || pair == [201, 200]), "{codes:?}");
    assert_eq!(at_once(10, |n| replicas[n % 2].unbind(&t.purchase, &n.to_string()).code), [200; 10]);
    t.platform.remove(&t.purchase);
    t.assert_nothing_left();
}

#[test]
fn of_rivals_for_an_id_one_wins_and_the_other_gets_409() {
    let t = Tenant::new();
    let ((_broker, proxy, slow), elsewhere) = (replica(&t), t.world.namespace());
    t.world.grant(&t.user, &elsewhere, &[rule("*", "*", "*")]);
    let changes = [json!({"parameters": {"WORD": "other"}}), json!({"context": {"namespace": elsewhere}})];
    let rivals = changes.map(|change| t.purchase.with(change));

    // Both rivals have found the ID free before the winner takes it.
    let gate = proxy.hold("POST", "/configmaps");
    let replies = thread::scope(|scope| {
        let racing = scope.spawn(|| at_once(2, |n| slow.provision(&rivals[n])));
        gate.wait_held(2);
        t.platform.provision(&t.purchase).is(202);
        gate.open();
        racing.join().unwrap()
    });
    for ((reply, rival), why) in replies.into_iter().zip(&rivals).zip(["other parameters", "another namespace"]) {
        reply.says(409, &[why]);
        t.platform.provision(rival).says(409, &[why]);
    }
    assert_eq!((t.instances().len(), t.world.list(&template_instance(&elsewhere, ""), "").len()), (1, 0));
    t.platform.wait_succeeded(&t.purchase);
    assert_eq!(t.platform.bind(&t.purchase, "b").is(201)["credentials"]["word"], WORD);
}

#[test]
fn a_repeat_finishes_a_provision_that_was_killed_at_any_step() {
    let steps: [fn(&Call) -> bool; 3] = [
        |call| call.is("POST", "/configmaps"),
        |call| call.is("POST", INSTANCES),
        |call| call.is("POST", "/secrets") && call.parameter("dryRun").is_none(),
    ];
    for step in steps {
        let t = Tenant::new();
        crash_after(&t, step);
        t.platform.establish(&t.purchase);
        assert_eq!(t.instances().len(), 1);
        assert_eq!(t.platform.bind(&t.purchase, "b").is(201)["credentials"]["word"], WORD);
    }
}

#[test]
fn a_deprovision_outwaits_the_create_of_a_dead_broker() {
    let t = Tenant::new();
    crash_after(&t, |call| call.is("POST", INSTANCES));
    eventually("the instance", || t.instances().len() == 1);
    t.platform.deprovision(&t.purchase).is(202);
    t.platform.outcome(&t.purchase).is(410);
    t.assert_nothing_left();
}

#[test]
fn a_locator_that_leads_nowhere_does_not_hold_its_id() {
    let t = Tenant::new();
    crash_after(&t, |call| call.is("POST", "/configmaps"));
    t.world.wait_until(&locator(&t.purchase.id), "the locator", |_| true);
    let other = t.purchase.with(json!({"parameters": {"WORD": "other"}}));
    t.platform.provision(&other).is(409);
    // As if the claim had expired.
    rewrite_locator(&t, json!({"claims": {}}));
    t.platform.establish(&other);
}

/// No built-in collector runs here, which would hide a Secret that the broker leaves behind.
#[test]
fn a_deprovision_that_overtakes_the_provision_leaves_nothing() {
    let w = World::bare();
    let _collector = w.run("");
    let proxy = Proxy::start(&w);
    let home = w.namespace();
    let user = w.requester(&home, &[rule("create get delete", "", "secrets")]);
    let broker = Broker::start(&w.account(BROKER).through(&proxy), "");
    let platform = broker.for_user(&user);
    let service = platform.offer(&w, template(json!([{"name": "WORD"}]), []));
    for step in [INSTANCES, "/secrets"] {
        let purchase = Purchase::new(&service, &home, json!({"WORD": WORD}));
        let gate = Gate::new();
        let held = gate.clone();
        proxy.on(move |call| {
            match call.is("POST", step) && call.path.contains("/ns-") && call.parameter("dryRun").is_none() {
                true => Fault::Hold(held.clone()),
                false => Fault::Pass,
            }
        });
        thread::scope(|scope| {
            let provision = scope.spawn(|| platform.provision(&purchase));
            gate.wait_held(1);
            platform.deprovision(&purchase).is(202);
            platform.wait_description(&purchase, "a provision is still under way");
            gate.open();
            assert_eq!(provision.join().unwrap().is(422)["error"], "ConcurrencyError");
        });
        platform.outcome(&purchase).is(410);
        for like in [template_instance(&home, ""), secret(&home, "")] {
            assert_eq!(w.list(&like, ""), [Value::Null; 0]);
        }
        assert!(!w.exists(&locator(&purchase.id)));
    }
}

#[test]
fn a_deprovision_while_the_objects_are_being_created_leaves_nothing() {
    let t = Tenant::of((0..200).map(|n| config_map("", &format!("m{n}"))));
    t.platform.provision(&t.purchase).is(202);
    t.world.wait_until(&config_map(&t.home, "m0"), "the first object", |_| true);
    t.platform.remove(&t.purchase);
    t.assert_nothing_left();
}

#[test]
fn a_deprovision_that_nobody_polls_is_finished_all_the_same() {
    let t = Tenant::new();
    t.platform.establish(&t.purchase);
    let instance = t.instances().remove(0);
    t.platform.deprovision(&t.purchase).is(202);
    t.world.wait_gone(&instance);
    t.world.wait_phase(&instance, "Collected");
    let _starting = replica(&t);
    t.world.wait_gone(&locator(&t.purchase.id));
}

#[test]
fn an_instance_that_a_tenant_puts_under_the_same_name_is_not_the_brokers() {
    let t = Tenant::new();
    t.platform.establish(&t.purchase);
    t.platform.bind(&t.purchase, "b").is(201);
    let first = t.instances().remove(0);
    t.world.collect(&first);
    let metadata = json!({"name": first.name(), "labels": first["metadata"]["labels"]});
    let second =
        t.user.order(&t.home, &template(json!([]), [config_map("", "app")])).with(json!({"metadata": metadata}));
    let second = t.world.wait_instantiated(&t.user.create(second));

    t.platform.poll(&t.purchase).says(200, &["was deleted"]);
    t.platform.get(&t.purchase.binding("b")).is(404);
    t.platform.bind(&t.purchase, "c").is(422);
    t.platform.provision(&t.purchase).says(409, &["deprovision"]);
    t.world.wait_phase(&first, "Collected");
    t.platform.deprovision(&t.purchase).is(410);
    assert!(t.world.is_alive(&second) && !t.world.exists(&locator(&t.purchase.id)));
}

#[test]
fn a_restored_locator_finds_its_instance_under_a_new_uid() {
    let t = Tenant::new();
    t.platform.establish(&t.purchase);
    rewrite_locator(&t, json!({"instanceUid": "before-the-backup", "writtenTo": "before-the-backup"}));
    t.platform.wait_succeeded(&t.purchase);
    t.platform.remove(&t.purchase);
    t.assert_nothing_left();
}

#[test]
fn a_failing_api_server_never_passes_for_gone() {
    let t = Tenant::new();
    let (_broker, proxy, platform) = replica(&t);
    platform.establish(&t.purchase);
    for (part, code) in [("/configmaps", 404), (INSTANCES, 404), (INSTANCES, 500)] {
        proxy.fail("GET", part, Fault::Status(code));
        platform.deprovision(&t.purchase).is(503);
        platform.poll(&t.purchase).is(503);
    }
    proxy.heal();
    platform.wait_succeeded(&t.purchase);
}
