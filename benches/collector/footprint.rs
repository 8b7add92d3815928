//! Memory, CPU and writes, and how they and the time grow. Memory is the resident set from /proc.

use crate::common::{Figures, median};
use crate::contenders::{Arena, UNLIMITED};
use crate::support::*;
use crate::{chart, profile};

/// Two processes with the same work differ by this much. The unrelated objects are 40 MB.
const SLACK_MIB: f64 = 2.0;

pub fn idle(figures: &mut Figures) {
    let arena = Arena::new(1);
    // The unrelated objects are of an owner's kind too, which is the kind that is watched without a selector.
    let selector = json!({"owner": {"group": "", "kind": "ConfigMap", "selector": {"matchLabels": {"owner": "yes"}}}});
    arena.w.create(object(API, "CleanupPolicy", "", "configmaps").with(json!({"spec": selector})));
    let (collector, manager) = (arena.w.run(""), arena.start_built_in(""));
    let proxy = Proxy::start(&arena.w);
    arena.owners(10, 10);
    let alone = collector.usage().peak_rss_mib;
    figures.at_most("MiB, idle", alone, 30.0);
    figures.note("MiB, built-in collector, idle", manager.usage().rss_mib);

    arena.fill(20_000, |_, object| object.with(json!({"data": {"filler": "x".repeat(2000)}})));
    let (beside, restarted) = (collector.usage().peak_rss_mib, {
        collector.kill();
        arena.w.run("").usage().peak_rss_mib
    });
    figures.at_most("MiB beside 20,000 unrelated ConfigMaps of 2 kB", beside, alone + SLACK_MIB);
    figures.at_most("MiB when started beside them", restarted, alone + SLACK_MIB);
    let bars = [("kube-tether", beside.max(restarted)), ("built-in collector", manager.usage().rss_mib)];
    figures.note("MiB, built-in collector, beside them", bars[1].1);
    chart::draw("memory", "Beside 20,000 unrelated ConfigMaps: MiB of memory", &bars);

    manager.kill();
    let collector = arena.w.account(COLLECTOR).through(&proxy).serve("run --leader-elect");
    let before = collector.usage().cpu;
    proxy.take_calls();
    std::thread::sleep(Duration::from_secs(60));
    let writes = proxy.calls().iter().filter(|call| call.method != "GET" && !call.path.contains("/leases")).count();
    figures.at_most("writes in an idle minute, the Lease aside", writes as f64, 0.0);
    figures.at_most("percent of a core in that minute", (collector.usage().cpu - before).as_secs_f64() / 0.6, 1.0);
}

pub fn many_dependents(figures: &mut Figures) {
    println!("    {}", profile::COLUMNS);
    let collect = |count: usize| {
        let arena = Arena::new(10);
        let collector = arena.w.run(UNLIMITED);
        let (owners, mut took) = (arena.owners(1, count), 0.0);
        let cost = profile::cost(&arena, count, Some(&collector), || took = arena.collect(&owners));
        let memory = collector.usage().peak_rss_mib;
        println!("    {cost:>5.0?}  {count} dependents: {took:.2} s, {memory:.1} MiB");
        (took, memory)
    };
    // The short runs lie on both sides of the long one, because a shared machine's speed drifts.
    let [first, second, many, third] = [10_000, 10_000, 100_000, 10_000].map(collect);
    let few = (median(vec![first.0, second.0, third.0]), median(vec![first.1, second.1, third.1]));
    figures.at_most("MiB at the peak with 100,000 dependents", many.1, 100.0);
    figures.at_most("times the time for ten times the dependents", many.0 / few.0, 12.0);
    figures.at_most("times the memory for ten times the dependents", many.1 / few.1, 12.0);
}

pub fn many_kinds(figures: &mut Figures) {
    let arena = Arena::new(1);
    let [few, many] = [(50, 50), (450, 500)].map(|(more, total)| {
        arena.w.create_all((0..more).map(|_| crd("Widget", true)));
        let collector = arena.w.run("");
        let took = median(arena.owners(5, 10).chunks(1).map(|owner| arena.collect(owner)).collect());
        let memory = collector.usage().peak_rss_mib;
        println!("    {total} CRDs: {took:.2} s for an owner with 10 dependents, {memory:.1} MiB");
        (took, memory)
    });
    figures.at_most("MiB with 500 CRDs", many.1, 80.0);
    figures.at_most("times the time for ten times the CRDs", many.0 / few.0, 12.0);
    figures.at_most("times the memory for ten times the CRDs", many.1 / few.1, 12.0);
}
