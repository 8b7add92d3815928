//! What owners cost that wait for their deadline.

use crate::arena::{Arena, until};
use crate::common::{Figures, scaled, setting};
use crate::program::collector_behind_proxy;
use crate::support::*;

pub fn requests(figures: &mut Figures) {
    let count = scaled(5000);
    let seconds = setting("TETHER_BENCH_SECONDS", 120);
    let arena = Arena::with_policy(1, json!({"owner": {"names": ["owner-*"]}, "expiry": {"after": "7d"}}));
    let w = &arena.w;
    let (collector, proxy) = collector_behind_proxy(w, "--sweep-interval 1h");
    w.wait_condition(&policy(&arena.kind), "Ready", "True");
    let idle = collector.usage();
    let owners = arena.owners_with_the_finalizer(count, 0);
    for owner in &owners {
        until(|| w.try_get(&record_of(owner)).is_some_and(|record| record["status"]["expiresAt"].is_string()));
    }

    proxy.take_calls();
    let before = collector.usage();
    std::thread::sleep(Duration::from_secs(seconds as u64));
    let after = collector.usage();
    // These are sent however many owners there are.
    let is_discovery =
        |call: &Call| ["/api", "/apis"].contains(&&*call.path) || call.is_list_of("customresourcedefinitions");
    let is_routine = |call: &Call| call.is_watch() || call.keeps_a_guard() || is_discovery(call);
    let calls = proxy.take_calls();
    let others: Vec<&Call> = calls.iter().filter(|call| !is_routine(call)).collect();
    others.iter().take(10).for_each(|call| println!("    {} {}", call.method, call.path));
    let what =
        format!("requests in {seconds} s while {count} owners wait for a deadline, but for watches and discovery");
    figures.at_most(&what, others.len() as f64, 0.0);
    figures.note("percent of a core meanwhile", (after.cpu - before.cpu).as_secs_f64() * 100.0 / seconds as f64);
    figures.note("kB of memory for each", (after.rss_mib - idle.rss_mib) * 1024.0 / count as f64);
}
