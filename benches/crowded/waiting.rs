//! The requests of a collector whose owners all wait, beside 100 CRDs. All count: the Lease, the sweep, renewed watches.

use std::collections::BTreeMap;

use crate::arena::Arena;
use crate::common::{Figures, setting};
use crate::program::collector_behind_proxy;
use crate::support::*;

/// An owner looks again less and less often, until it has waited this long.
const SETTLING: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
enum Cause {
    Finalizer,
    DeadWebhook,
    Forbidden,
}

/// Leaves `kind` served only in a version that needs a conversion webhook, which hangs up on every caller.
fn break_conversion(w: &World, kind: &Value) {
    let webhook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = json!({"url": format!("https://{}/", webhook.local_addr().unwrap())});
    std::thread::spawn(move || webhook.incoming().for_each(drop));
    let version = |change: Value| kind["spec"]["versions"][0].clone().with(change);
    let versions = [version(json!({"served": false})), version(json!({"name": "v2", "storage": false}))];
    let conversion =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}});
    w.patch(kind, json!({"spec": {"versions": versions, "conversion": conversion}}));
    eventually("the version to go", || {
        w.request("GET", &instance(kind, "default", "").path(), Value::Null).code == 404
    });
}

fn forbid(w: &World, kind: &Value) {
    let groups = w.request("GET", "/apis", Value::Null).body;
    let groups = groups.items("/groups").iter().map(|group| group.text("/name")).chain([""]);
    let others = groups.filter(|group| *group != kind.text("/spec/group")).map(|group| rule("*", group, "*"));
    w.set_rules(COLLECTOR, &others.collect::<Vec<_>>());
}

fn purpose(call: &Call) -> &'static str {
    match call.method.as_str() {
        _ if call.is_watch() => "watches",
        _ if call.path.contains("/namespaces/kube-tether/leases") => "the Lease",
        "GET" if call.parameter("limit").is_some() => "lists",
        "GET" => "other reads",
        _ => "writes",
    }
}

/// Requests a minute while a tenth of `count` owners wait, and while all do.
fn per_minute(cause: Cause, count: usize) -> [BTreeMap<&'static str, f64>; 2] {
    // Five minutes hold one sweep, and one renewal of each watch.
    let minutes = setting("TETHER_BENCH_MINUTES", 5);
    let arena = Arena::new(1);
    let w = &arena.w;
    let kind = arena.add_kinds(100).remove(0);
    let (_collector, proxy) = collector_behind_proxy(w, "--leader-elect");
    let owners = arena.owners_with(count, 1, |dependent| match cause {
        Cause::Finalizer => dependent.with_finalizers(&[HOLD]),
        _ => dependent.with(json!({"apiVersion": instance(&kind, "", "")["apiVersion"], "kind": "Widget"})),
    });
    match cause {
        Cause::Finalizer => {}
        Cause::DeadWebhook => break_conversion(w, &kind),
        Cause::Forbidden => forbid(w, &kind),
    }
    let rates = <[_; 2]>::from(owners.split_at(count / 10)).map(|more| {
        arena.block(more);
        std::thread::sleep(SETTLING);
        proxy.take_calls();
        std::thread::sleep(Duration::from_secs(60 * minutes as u64));
        let mut rates = BTreeMap::new();
        proxy.take_calls().iter().for_each(|call| *rates.entry(purpose(call)).or_default() += 1.0 / minutes as f64);
        rates
    });
    assert_eq!(w.list(&owners[0], "").len(), count, "every owner still waits");
    rates
}

pub fn requests(figures: &mut Figures) {
    let cases = [
        (Cause::Finalizer, 500, "a dependent's finalizer"),
        (Cause::DeadWebhook, 200, "a kind with a dead conversion webhook"),
        (Cause::Forbidden, 200, "a kind that is forbidden"),
    ];
    // They are nearly idle, and so can share the machine.
    let results = std::thread::scope(|scope| {
        cases.map(|(cause, count, _)| scope.spawn(move || per_minute(cause, count))).map(|run| run.join().unwrap())
    });
    for ((_, count, what), rates) in cases.into_iter().zip(results) {
        println!("    {} owners: {:.1?}\n    {count} owners: {:.1?}", count / 10, rates[0], rates[1]);
        let all = rates[1].values().sum();
        figures.at_most(&format!("requests a minute while {count} owners wait for {what}"), all, 100.0);
        // Watches are renewed at random times, so two spans do not hold the same number.
        let [few, many] = rates.map(|rates| rates.values().sum::<f64>() - rates.get("watches").unwrap_or(&0.0));
        figures.at_most("times as many as for a tenth of the owners, watches aside", many / few, 1.1);
    }
}
