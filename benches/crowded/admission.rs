//! What the admission rules cost the API server on objects that have nothing to do with kube-tether.

use futures::{StreamExt, TryStreamExt};

use crate::common::{Figures, interleaved, setting};
use crate::program::{collector, installed};
use crate::support::*;

/// Every cluster has this many custom kinds, whether or not a policy names them.
const KINDS: usize = 20;

/// A cluster with `policies` policies, each with a label and a mapping of its own. `None` is one without kube-tether.
fn cluster(policies: Option<usize>) -> (World, Option<Process>) {
    let w = if policies.is_some() { installed(Options::default()) } else { World::empty(Options::default()) };
    let kinds: Vec<Value> = (0..KINDS).map(|_| w.create(crd("Tenant", false))).collect();
    let Some(policies) = policies else { return (w, None) };
    let collector = collector(&w, "");
    let created = w.create_all(kinds.iter().take(policies).enumerate().map(|(n, kind)| {
        let by_name = json!([{"name": {"label": format!("example.com/name-{n}")}}]);
        // The server matches each write against every watch of its kind, and that is not the cost of admission.
        let spec = json!({"label": format!("example.com/uid-{n}"), "byName": by_name, "kinds": [{"kind": "Secret"}]});
        policy(kind).with(json!({"spec": spec}))
    }));
    for policy in &created {
        w.wait_condition(policy, "Ready", "True");
    }
    (w, Some(collector))
}

/// The API server's milliseconds of CPU for one request, where each ConfigMap is updated once and then deleted.
fn cost(w: &World, count: usize) -> f64 {
    let name = unique("unrelated");
    let labelled = |n| config_map("default", &format!("{name}-{n}")).labelled("app", "web").labelled("tier", "front");
    let maps = w.create_all((0..count).map(labelled));
    let cpu = || Usage::of(w.sandbox.pid("kube-apiserver").unwrap()).cpu;
    // Each run begins at the same point between two garbage collections.
    assert!(w.request("GET", "/debug/pprof/heap?gc=1", Value::Null).is_ok());
    let before = cpu();
    // An update that changes a label takes the longest way through the rules.
    let update = json!({"data": {"a": "b"}}).labelled("tier", "back");
    for (method, body) in [("PATCH", update), ("DELETE", json!({"propagationPolicy": "Background"}))] {
        let requests = futures::stream::iter(&maps).map(async |map| w.api.call(method, &map.path(), &body).await);
        block_on(requests.buffer_unordered(16).try_for_each(async |_| Ok(()))).unwrap();
    }
    (cpu() - before).as_secs_f64() * 1000.0 / (2 * count) as f64
}

pub fn unrelated_writes(figures: &mut Figures) {
    let count = setting("TETHER_BENCH_OBJECTS", 3000);
    let clusters = [None, Some(1), Some(KINDS)].map(cluster);
    let contenders = clusters.each_ref().map(|(w, _)| move || cost(w, count));
    // The first run pays for the growth of the server's heap and caches.
    contenders.iter().for_each(|warm_up| _ = warm_up());
    // Single runs differ by far more than the tenth that is to be shown.
    let [without, one, twenty] = interleaved(25, [&contenders[0], &contenders[1], &contenders[2]]);

    figures.note("ms of the API server's CPU for an update or a delete, without kube-tether", without);
    figures.at_most("times that with 1 policy", one / without, 1.1);
    figures.at_most("times that with 20 policies", twenty / without, 1.1);
    figures.at_most("20 policies against 1", twenty / one, 1.05);
}
