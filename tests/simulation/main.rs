//! Seeded histories of a small cluster in memory, against the real program. `docs/faults.md` has the method.
//!
//! ```text
//! seed → history → run ──── users and faults ────→ server ─ every write ─→ oracle
//!                   └─ `tether run`, `sweep`, … ─ network ─┘
//! ```

#![allow(clippy::unwrap_used)]

mod clock;
mod diary;
mod found;
mod generator;
mod history;
mod oracle;
mod process;
mod record;
mod run;
mod server;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use history::Step;
use oracle::Counts;
use run::Outcome;
use tokio::signal::unix::{SignalKind, signal};

const SEEDS: Range<u64> = 0..300;
/// The search stops once this many histories have failed.
const FAILURES: usize = 20;
/// How long one history may be shrunk.
const SHRINKING: Duration = Duration::from_secs(30);

struct Case {
    title: String,
    steps: Vec<Step>,
}

struct Failure {
    case: Case,
    outcome: Outcome,
}

fn main() -> ExitCode {
    let filters: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if !filters.is_empty() && !filters.iter().any(|filter| "simulation".contains(filter)) {
        return ExitCode::SUCCESS;
    }
    diary::catch_logs_and_panics();
    end_on_a_signal();
    let chosen = std::env::var("TETHER_SIMULATION_SEEDS").ok().map(|text| parse(&text));
    let seeds = chosen.clone().unwrap_or(SEEDS);
    if std::env::var_os("TETHER_SIMULATION_TRACE").is_some() {
        print_diary(&run::play(&generator::generate(seeds.start), true));
        return ExitCode::SUCCESS;
    }
    let found = if chosen.is_none() { found::cases() } else { Vec::new() };
    let seeded = seeds.clone().map(|seed| Case { title: format!("seed {seed}"), steps: generator::generate(seed) });
    let (counts, failures) = search(found.into_iter().chain(seeded));
    for (what, count) in counts.iter() {
        println!("{count:>10}  {what}");
    }
    if !failures.is_empty() {
        report(failures);
        return ExitCode::FAILURE;
    }
    // A model that never gets to a situation says nothing about it.
    if chosen.is_none()
        && let Some((what, _)) = counts.iter().find(|(_, count)| *count == 0)
    {
        println!("no history had any: {what}");
        return ExitCode::FAILURE;
    }
    println!("simulation: no violation in the seeds {seeds:?}");
    ExitCode::SUCCESS
}

/// The collectors in this process catch these signals, so they would no longer end it.
fn end_on_a_signal() {
    std::thread::spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        runtime.block_on(async {
            let mut terminate = signal(SignalKind::terminate()).unwrap();
            tokio::select! {
                _ = terminate.recv() => {}
                _ = tokio::signal::ctrl_c() => {}
            }
        });
        std::process::exit(130);
    });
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

/// Plays the cases on every core.
fn search(cases: impl Iterator<Item = Case> + Send) -> (Counts, Vec<Failure>) {
    let cases = Mutex::new(cases);
    let counts = Mutex::new(Counts::default());
    let failures = Mutex::new(Vec::new());
    let next_case = || cases.lock().unwrap().next();
    let work = || {
        while failures.lock().unwrap().len() < FAILURES {
            let Some(case) = next_case() else { return };
            let outcome = run::play(&case.steps, false);
            counts.lock().unwrap().add(&outcome.counts);
            if let Some(violation) = &outcome.violation {
                println!("{}: {}", case.title, violation.rule);
                failures.lock().unwrap().push(Failure { case, outcome });
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            std::thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, work).unwrap();
        }
    });
    (counts.into_inner().unwrap(), failures.into_inner().unwrap())
}

/// For each rule that was broken, shrinks the history that broke it soonest, and prints that.
fn report(failures: Vec<Failure>) {
    let mut by_rule: BTreeMap<&str, Vec<Failure>> = BTreeMap::new();
    for failure in failures {
        by_rule.entry(failure.outcome.violation.as_ref().unwrap().rule).or_default().push(failure);
    }
    for (rule, failures) in by_rule {
        let Failure { case, mut outcome } = failures.into_iter().min_by_key(|it| it.outcome.diary.len()).unwrap();
        let began = Instant::now();
        let shrunk = history::shrink(case.steps, |steps| {
            if began.elapsed() > SHRINKING {
                return false;
            }
            let played = run::play(steps, false);
            let still_fails = played.violation.as_ref().is_some_and(|violation| violation.rule == rule);
            if still_fails {
                outcome = played;
            }
            still_fails
        });
        println!("\n{}, shrunk to {} steps: {rule}", case.title, shrunk.len());
        print_diary(&outcome);
    }
}

fn print_diary(outcome: &Outcome) {
    for line in &outcome.diary {
        println!("  {line}");
    }
    if let Some(violation) = &outcome.violation {
        println!("  VIOLATION: {}: {}", violation.rule, violation.about);
    }
}
