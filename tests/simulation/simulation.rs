//! Seeded histories of a small cluster in memory, against the real core. `docs/faults.md` has the method.
//!
//! ```text
//! seed → history → run ─ users and faults ─→ server ─ every change ─→ oracle
//!                   └─ collector (drives `lifecycle` and `plan`) ─┘
//! ```

macro_rules! core_modules {
    ($($name:ident = $path:literal,)*) => {$(
        #[allow(unused, clippy::all)]
        #[path = $path]
        mod $name;
    )*};
}
core_modules! {
    api = "../../src/core/api/mod.rs",
    index = "../../src/core/index.rs",
    lifecycle = "../../src/core/lifecycle/mod.rs",
    model = "../../src/core/model/mod.rs",
    plan = "../../src/core/plan/mod.rs",
    other_tools = "../../src/core/other_tools/mod.rs",
}

mod clock;
mod collector;
mod found;
mod history;
mod oracle;
mod render;
mod run;
mod server;
mod users;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use history::Step;
use oracle::{Counts, Violation};

const SEEDS: Range<u64> = 0..100_000;
/// The search stops once this many histories have failed.
const FAILURES: usize = 200;

fn main() -> ExitCode {
    let mut filters = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).peekable();
    if filters.peek().is_some() && !filters.any(|filter| "simulation".contains(&filter)) {
        return ExitCode::SUCCESS;
    }
    let chosen = std::env::var("TETHER_SIMULATION_SEEDS").ok().map(|text| parse(&text));
    let seeds = chosen.clone().unwrap_or(SEEDS);
    let (counts, failures) = search(seeds.clone());
    for (what, count) in counts.iter() {
        println!("{count:>10}  {what}");
    }
    let mut has_relapsed = false;
    for (title, steps) in
        found::histories().into_iter().filter(|(_, steps)| run::play(steps, false).violation.is_some())
    {
        println!("\nno longer true: {title}");
        tell(&steps);
        has_relapsed = true;
    }
    let mut rules: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
    failures.iter().for_each(|(seed, violation)| rules.entry(violation.rule).or_default().push(*seed));
    for (rule, seeds) in &rules {
        report(seeds[0], rule, seeds.len());
    }
    // A model that never gets to a situation says nothing about it.
    let missed: Vec<_> = counts.iter().filter(|(_, count)| *count == 0 && chosen.is_none()).collect();
    if has_relapsed || !failures.is_empty() || !missed.is_empty() {
        missed.iter().for_each(|(what, _)| println!("no history had any: {what}"));
        return ExitCode::FAILURE;
    }
    println!("simulation: no violation in the seeds {seeds:?}");
    ExitCode::SUCCESS
}

fn parse(text: &str) -> Range<u64> {
    let number = |word: &str| word.trim().parse::<u64>().expect("TETHER_SIMULATION_SEEDS must be like 17 or 0..2000");
    let seeds = match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(text)..number(text) + 1,
    };
    assert!(!seeds.is_empty(), "TETHER_SIMULATION_SEEDS names no seed");
    seeds
}

fn search(seeds: Range<u64>) -> (Counts, Vec<(u64, Violation)>) {
    let (threads, failed) = (std::thread::available_parallelism().map_or(1, usize::from), AtomicUsize::new(0));
    let share = |first: usize| {
        let (mut counts, mut failures) = (Counts::default(), Vec::new());
        let seeds = seeds.clone().skip(first).step_by(threads);
        for seed in seeds.take_while(|_| failed.load(Ordering::Relaxed) < FAILURES) {
            let outcome = run::play(&history::generate(seed), false);
            counts.add(&outcome.counts);
            if let Some(violation) = outcome.violation {
                failed.fetch_add(1, Ordering::Relaxed);
                failures.push((seed, violation));
            }
        }
        (counts, failures)
    };
    let (mut counts, mut failures) = (Counts::default(), Vec::new());
    std::thread::scope(|scope| {
        let shares: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        for (more, failed) in shares.into_iter().map(|share| share.join().unwrap()) {
            counts.add(&more);
            failures.extend(failed);
        }
    });
    failures.sort_by_key(|(seed, _)| *seed);
    (counts, failures)
}

fn report(seed: u64, rule: &str, failed: usize) {
    let whole = history::generate(seed);
    let breaks = |steps: &[Step]| run::play(steps, false).violation.is_some_and(|violation| violation.rule == rule);
    let shrunk = history::shrink(whole.clone(), breaks);
    println!("\nseed {seed}: {rule} ({failed} found; {} steps shrunk to {})", whole.len(), shrunk.len());
    tell(&shrunk);
}

fn tell(steps: &[Step]) {
    run::play(steps, true).diary.iter().for_each(|line| println!("  {line}"));
}
