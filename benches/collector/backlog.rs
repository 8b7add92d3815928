//! Thousands of owners at once.

use crate::arena::{Arena, UNLIMITED, until};
use crate::common::{Figures, interleaved, median, scaled, seconds};
use crate::program;
use crate::support::*;

/// What the shipped Deployment may use. Beyond it the kubelet would end the collector.
const MEMORY_LIMIT_MIB: f64 = 512.0;
/// How long owners may take before the run counts as one that never ends.
const PATIENCE: Duration = Duration::from_secs(120);

fn collected(collector: &Process) -> usize {
    collector.metric("kube_tether_collect_duration_seconds_count", "") as usize
}

/// Waits until `count` owners are collected. It gives up on a collector that is too large, or finishes none for long.
fn has_collected(collector: &Process, count: usize) -> bool {
    let mut done = 0;
    let mut progressed = Instant::now();
    while collector.usage().peak_rss_mib <= MEMORY_LIMIT_MIB && progressed.elapsed() < PATIENCE {
        let now_done = collected(collector);
        if now_done >= count {
            return true;
        }
        if now_done > done {
            done = now_done;
            progressed = Instant::now();
        }
        std::thread::sleep(ms(200));
    }
    println!("    gave up with {done} of {count} owners collected");
    false
}

/// The seconds from the first owner's delete until all are collected, or infinity.
fn collect_all(arena: &Arena, collector: &Process, owners: &[Value]) -> f64 {
    let before = collected(collector);
    let began = Instant::now();
    arena.delete_all(owners);
    if !has_collected(collector, before + owners.len()) {
        return f64::INFINITY;
    }
    until(|| !arena.has_any(&owners[0]));
    began.elapsed().as_secs_f64()
}

pub fn deleted_at_once(figures: &mut Figures) {
    let count = scaled(5000);
    let arena = Arena::new(10);
    let collector = program::collector(&arena.w, "");
    let owners = arena.owners(count, 2);
    figures.note(&format!("MiB beside {count} live owners with 2 dependents each"), collector.usage().peak_rss_mib);
    figures.note("seconds until all are collected", collect_all(&arena, &collector, &owners));
    figures.at_most("MiB at the peak", collector.usage().peak_rss_mib, 80.0);
    assert!(!arena.has_any(&arena.a_dependent()));
}

pub fn at_the_start(figures: &mut Figures) {
    const NEWCOMERS: usize = 5;
    let count = scaled(20_000);
    let arena = Arena::new(10);
    let first_life = program::collector(&arena.w, "");
    let newcomers = arena.owners(NEWCOMERS, 10);
    first_life.kill();
    let backlog = arena.owners_with_the_finalizer(count, 2);
    arena.delete_all(&backlog);
    // The start and each cleanup take lists of all kinds, whose cost here depends on etcd.
    let list = arena.list(&arena.lists_of_all_kinds(), 16);
    figures.note(&format!("seconds for the bare client's list of all kinds beside {count} terminating owners"), list);

    let began = Instant::now();
    let collector = program::collector(&arena.w, "");
    let has_begun = has_collected(&collector, 1);
    let first = if has_begun { began.elapsed().as_secs_f64() } else { f64::INFINITY };
    figures.at_most("seconds from the start until the first is collected", first, 10.0 + 5.0 * list);
    if has_begun {
        let times: Vec<f64> = newcomers.iter().map(|owner| seconds(|| arena.collect_by_polling(owner))).collect();
        println!("    runs: {times:.3?}");
        figures.at_most("seconds for a newly deleted owner with 10 dependents", median(times), 5.0 + 5.0 * list);
        figures
            .note("owners of the backlog that were left by then", (count + NEWCOMERS - collected(&collector)) as f64);
        let has_ended = has_collected(&collector, count + NEWCOMERS);
        let all = if has_ended { began.elapsed().as_secs_f64() } else { f64::INFINITY };
        figures.at_most("seconds until all are collected", all, 1800.0);
    }
    figures.at_most("MiB at the peak", collector.usage().peak_rss_mib, 200.0);
}

/// The worst backlog for memory: each cleanup begins, and then waits for a dependent's finalizer.
pub fn that_waits(figures: &mut Figures) {
    let count = scaled(5000);
    let arena = Arena::new(10);
    let collector = program::collector(&arena.w, UNLIMITED);
    let newcomers = arena.owners(5, 10);
    let owners = arena.owners_with(count, 1, |dependent| dependent.with_finalizers(&[HOLD]));
    let before = collector.usage().peak_rss_mib;
    arena.block(&owners);
    let times = newcomers.iter().map(|owner| seconds(|| arena.collect_by_polling(owner))).collect();
    let list = arena.list(&arena.lists_of_all_kinds(), 16);
    figures.at_most(&format!("seconds for a small owner beside {count} that wait"), median(times), 5.0 + 5.0 * list);
    let peak = collector.usage().peak_rss_mib;
    figures.note("KiB more for each owner that waits", (peak - before) * 1024.0 / count as f64);
    figures.at_most("MiB at the peak", peak, MEMORY_LIMIT_MIB / 2.0);
}

pub fn by_name(figures: &mut Figures) {
    let count = scaled(1000);
    let time = |arena: Arena| {
        let collector = program::collector(&arena.w, "");
        collect_all(&arena, &collector, &arena.owners(count, 2))
    };
    let [by_uid, by_name] = interleaved(3, [&|| time(Arena::new(1)), &|| time(Arena::by_name(1))]);
    figures.note(&format!("seconds for {count} owners by UID, deleted at once"), by_uid);
    figures.at_most("times as long by name", by_name / by_uid, 1.5);

    let arena = Arena::by_name(1);
    let (_collector, proxy) = program::collector_behind_proxy(&arena.w, "");
    let owners = arena.owners(100, 2);
    proxy.take_calls();
    arena.collect(&owners);
    let lists = proxy.calls().iter().filter(|call| call.is_list_of("tethers")).count();
    figures.at_most("lists of records for 100 owners by name", lists as f64, 40.0);
}
