//! How fast dependents go, and at the cost of how many requests.

use crate::arena::{Arena, UNLIMITED, until};
use crate::common::{Figures, interleaved, median};
use crate::program;
use crate::support::*;

/// `--delete-rate` as shipped, and the burst that goes with it.
const RATE: f64 = 250.0;
const BURST: f64 = 25.0;
const LARGE: usize = 10_000;

pub fn three_thousand(figures: &mut Figures) {
    let [bare, tether] = interleaved(7, [&|| Arena::new(10).bare(3000), &|| Arena::new(10).tether(3000, UNLIMITED)]);
    figures.note("deletes a second, bare client, 3,000 ConfigMaps in 10 namespaces", 3000.0 / bare);
    figures.at_least("of the bare client's rate", bare / tether, 0.8);
}

/// The deletes a second of each contender. Each run has a new control plane: one slows down as its history grows, which
/// would favour whoever runs first.
fn rates<const N: usize>(runs: usize, contenders: [&dyn Fn() -> f64; N]) -> [f64; N] {
    interleaved(runs, contenders).map(|took| LARGE as f64 / took)
}

fn by_uid() -> f64 {
    Arena::new(1).tether(LARGE, UNLIMITED)
}

pub fn ten_thousand(figures: &mut Figures) {
    let [bare, tether] = rates(7, [&|| Arena::new(1).bare(LARGE), &by_uid]);
    figures.note("deletes a second, bare client", bare);
    figures.note("deletes a second, kube-tether", tether);
    figures.at_least("of the bare client's rate", tether / bare, 0.9);
}

pub fn beside_the_built_in(figures: &mut Figures) {
    let unthrottled = || Arena::new(1).built_in(LARGE, "--kube-api-qps=100000 --kube-api-burst=100000");
    let [built_in, tether] = rates(3, [&unthrottled, &by_uid]);
    figures.note("deletes a second, built-in collector", built_in);
    figures.note("deletes a second, kube-tether", tether);
    figures.at_least("times the unthrottled built-in collector", tether / built_in, 1.2);
}

pub fn by_name(figures: &mut Figures) {
    let [uid, name] = rates(7, [&by_uid, &|| Arena::by_name(1).tether(LARGE, UNLIMITED)]);
    figures.note("deletes a second, by UID", uid);
    figures.note("deletes a second, by name", name);
    figures.at_least("of the rate by UID", name / uid, 0.95);
}

pub fn requests(figures: &mut Figures) {
    let arena = Arena::new(1);
    let (_collector, proxy) = program::collector_behind_proxy(&arena.w, UNLIMITED);
    let owners = arena.owners(1, LARGE);
    proxy.take_calls();
    arena.collect(&owners);
    figures.at_most("requests per dependent", proxy.calls().len() as f64 / LARGE as f64, 1.05);
}

pub fn as_shipped(figures: &mut Figures) {
    const COUNT: usize = 2000;
    let arena = Arena::new(1);
    let rates =
        interleaved(3, [&|| arena.tether(COUNT, ""), &|| arena.built_in(COUNT, "")]).map(|took| COUNT as f64 / took);
    let bars = [("kube-tether", rates[0]), ("built-in collector", rates[1])];
    bars.iter().for_each(|(who, rate)| figures.note(&format!("deletes a second, {who}"), *rate));
    figures.at_least("times the built-in collector", rates[0] / rates[1], 10.0);

    let (_collector, proxy) = program::collector_behind_proxy(&arena.w, "");
    arena.collect(&arena.owners(1, COUNT));
    let times: Vec<Instant> = proxy.calls().iter().filter(|call| call.method == "DELETE").map(|call| call.at).collect();
    let within_a_second =
        |(n, first): (usize, &Instant)| times[n..].iter().take_while(|at| **at < *first + ms(1000)).count();
    let busiest = times.iter().enumerate().map(within_a_second).max().unwrap();
    figures.at_most("deletes in the busiest second", busiest as f64, RATE + BURST);
}

pub fn small_owners(figures: &mut Figures) {
    let arena = Arena::new(2);
    let _collector = program::collector(&arena.w, UNLIMITED);
    let small = arena.owners(9 + 15, 10);
    let (quiet, busy) = small.split_at(9);
    let (times, lists): (Vec<f64>, Vec<f64>) =
        quiet.chunks(1).map(|owner| (arena.collect(owner), arena.list(&arena.lists_of_all_kinds(), 8))).unzip();
    let lists = median(lists);
    figures.note("seconds for one list of all kinds", lists);
    figures.at_most("seconds for an owner with 10 dependents", median(times), (4.0 * lists).max(0.3));

    let mut busy = busy.chunks(1);
    for (flags, collector) in [(UNLIMITED, Some(_collector)), ("the shipped rate", None)] {
        let _collector = collector.unwrap_or_else(|| program::collector(&arena.w, ""));
        let large = arena.owners(1, 10_000);
        arena.w.delete(&large[0]);
        arena.w.wait_phase(&large[0], "Collecting");
        let mut times = Vec::new();
        for owner in busy.by_ref().take(5) {
            let took = arena.collect(owner);
            times.extend(arena.w.exists(&large[0]).then_some(took));
        }
        println!("    runs: {times:.3?}");
        figures.at_most(
            &format!("seconds for the same during another owner's 10,000, with {flags}"),
            median(times),
            2.0,
        );
        until(|| !arena.w.exists(&large[0]));
    }
}

pub fn many_owners(figures: &mut Figures) {
    let arena = Arena::new(10);
    let [few, many] = [100, 1000].map(|count| {
        let (collector, proxy) = program::collector_behind_proxy(&arena.w, "");
        let owners = arena.owners(count, 5);
        proxy.take_calls();
        let took = arena.collect(&owners);
        let requests = proxy.calls().len() as f64 / count as f64;
        let memory = collector.usage().peak_rss_mib;
        println!(
            "    {count} owners with 5 dependents each: {took:.2} s, {memory:.1} MiB, {requests:.2} requests each"
        );
        (took, memory, requests)
    });
    figures.at_most("requests per owner, of 1,000 at once", many.2, 12.0);
    figures.at_most("times the time for ten times the owners", many.0 / few.0, 12.0);
    figures.at_most("times the memory for ten times the owners", many.1 / few.1, 12.0);
}
