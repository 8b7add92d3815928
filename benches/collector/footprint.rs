//! Memory, CPU and writes, and how they and the time grow. Memory is the resident set from /proc.

use std::cell::Cell;

use crate::arena::{Arena, UNLIMITED};
use crate::common::{Figures, interleaved, median, scaled};
use crate::support::*;
use crate::{profile, program};

/// Two processes with the same work differ by this much. The unrelated objects are 40 MB.
const SLACK_MIB: f64 = 2.0;
/// What is allowed for the difference between two single runs of the same work.
const NOISE: f64 = 1.15;

pub fn idle(figures: &mut Figures) {
    let arena = Arena::new(1);
    // The unrelated objects are of an owner's kind too, which is the kind that is watched without a selector.
    let selector = json!({"owner": {"group": "", "kind": "ConfigMap", "selector": {"matchLabels": {"owner": "yes"}}}});
    arena.w.create(object(API, "CleanupPolicy", "", "configmaps").with(json!({"spec": selector})));
    let collector = program::collector(&arena.w, "");
    let manager = arena.start_built_in("");
    arena.owners(10, 10);
    let alone = collector.usage().peak_rss_mib;
    figures.at_most("MiB, idle", alone, 30.0);
    figures.note("MiB, built-in collector, idle", manager.usage().rss_mib);

    arena.fill(20_000, |_, object| object.with(json!({"data": {"filler": "x".repeat(2000)}})));
    let (beside, restarted) = (collector.usage().peak_rss_mib, {
        collector.kill();
        program::collector(&arena.w, "").usage().peak_rss_mib
    });
    figures.at_most("MiB beside 20,000 unrelated ConfigMaps of 2 kB", beside, alone + SLACK_MIB);
    figures.at_most("MiB when started beside them", restarted, alone + SLACK_MIB);
    figures.note("MiB, built-in collector, beside them", manager.usage().rss_mib);

    manager.kill();
    let (collector, proxy) = program::collector_behind_proxy(&arena.w, "--leader-elect");
    let before = collector.usage().cpu;
    proxy.take_calls();
    std::thread::sleep(Duration::from_secs(60));
    let writes = proxy.calls().iter().filter(|call| call.method != "GET" && !call.path.contains("/leases")).count();
    figures.at_most("writes in an idle minute, the Lease aside", writes as f64, 0.0);
    figures.at_most("percent of a core in that minute", (collector.usage().cpu - before).as_secs_f64() / 0.6, 1.0);
}

/// The seconds and the peak MiB of the cleanup of one owner with `count` dependents.
fn collect(arena: Arena, count: usize) -> (f64, f64) {
    let collector = program::collector(&arena.w, UNLIMITED);
    let owners = arena.owners(1, count);
    let mut took = 0.0;
    let cost = profile::cost(&arena, count, Some(&collector), || took = arena.collect(&owners));
    let memory = collector.usage().peak_rss_mib;
    println!("    {cost:>5.0?}  {count} dependents: {took:.2} s, {memory:.1} MiB");
    (took, memory)
}

pub fn many_dependents(figures: &mut Figures) {
    println!("    {}", profile::COLUMNS);
    let [few, many] = [10_000, 100_000].map(scaled);
    let peak = Cell::new(0.0_f64);
    let tether = |count| {
        let (took, memory) = collect(Arena::new(10), count);
        peak.set(peak.get().max(memory));
        took
    };
    let bare = |count| Arena::new(10).bare(count);
    // The short runs lie on both sides of the long one, because a shared machine's speed drifts.
    let growth = |seconds: &dyn Fn(usize) -> f64| {
        let [before, long, after] = [few, many, few].map(seconds);
        long * 2.0 / (before + after)
    };
    let [tether, bare] = interleaved(3, [&|| growth(&tether), &|| growth(&bare)]);
    figures.at_most(&format!("MiB at the peak with {many} dependents"), peak.get(), 100.0);
    figures.note("times the bare client's time for ten times the objects", bare);
    figures.at_most("times kube-tether's time", tether, bare * NOISE);
}

pub fn many_dependents_by_name(figures: &mut Figures) {
    println!("    {}", profile::COLUMNS);
    figures.at_most("MiB at the peak with 100,000 dependents by name", collect(Arena::by_name(10), 100_000).1, 120.0);
}

pub fn many_kinds(figures: &mut Figures) {
    let arena = Arena::new(1);
    let [few, many] = [(50, 50), (450, 500)].map(|(more, total)| {
        arena.add_kinds(more);
        let collector = program::collector(&arena.w, "");
        let took = median(arena.owners(5, 10).chunks(1).map(|owner| arena.collect(owner)).collect());
        let memory = collector.usage().peak_rss_mib;
        println!("    {total} CRDs: {took:.2} s for an owner with 10 dependents, {memory:.1} MiB");
        (took, memory)
    });
    figures.at_most("MiB with 500 CRDs", many.1, 80.0);
    figures.at_most("times the time for ten times the CRDs", many.0 / few.0, 12.0);
    figures.at_most("times the memory for ten times the CRDs", many.1 / few.1, 12.0);
}
