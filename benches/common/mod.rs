//! Medians, and figures beside their targets.

// Each benchmark uses a different part.
#![allow(dead_code)]

use std::process::ExitCode;
use std::time::Instant;

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// The number in an environment variable, or else `usual`.
pub fn setting(variable: &str, usual: usize) -> usize {
    std::env::var(variable).map_or(usual, |number| number.parse().unwrap())
}

/// The share of `full` that `TETHER_BENCH_PERCENT` asks for. The targets stay those of the full size.
pub fn scaled(full: usize) -> usize {
    (full * setting("TETHER_BENCH_PERCENT", 100) / 100).max(1)
}

pub fn runs(usual: usize) -> usize {
    setting("TETHER_BENCH_RUNS", usual)
}

/// Runs the contenders in turn, [`runs`] times over, and returns the median of each.
pub fn interleaved<const N: usize>(usual: usize, contenders: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let results: Vec<[f64; N]> = (0..runs(usual)).map(|_| contenders.map(|contender| contender())).collect();
    println!("    runs: {results:.3?}");
    std::array::from_fn(|n| median(results.iter().map(|run| run[n]).collect()))
}

/// Prints figures as they come, and remembers whether a target was missed.
#[derive(Default)]
pub struct Figures {
    missed: bool,
}

impl Figures {
    pub fn note(&mut self, what: &str, measured: f64) {
        println!("  {measured:>10.3}  {what}");
    }

    pub fn at_least(&mut self, what: &str, measured: f64, target: f64) {
        self.judge(what, measured, &format!("at least {target:.2}"), measured >= target);
    }

    pub fn at_most(&mut self, what: &str, measured: f64, target: f64) {
        self.judge(what, measured, &format!("at most {target:.2}"), measured <= target);
    }

    fn judge(&mut self, what: &str, measured: f64, target: &str, is_met: bool) {
        self.missed |= !is_met;
        self.note(&format!("{what} (target: {target}) {}", if is_met { "ok" } else { "MISSED" }), measured);
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(u8::from(self.missed))
    }
}
