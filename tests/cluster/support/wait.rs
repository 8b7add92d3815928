//! Waiting for a condition, and showing the services' logs when a test fails.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};

/// What a probe returns: `bool`, `Option`, or a `Result` whose last error goes into the failure.
pub trait Outcome {
    type Value;
    fn outcome(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn outcome(self) -> Result<(), String> {
        self.then_some(()).outcome()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn outcome(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: std::fmt::Display> Outcome for Result<T, E> {
    type Value = T;
    fn outcome(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen: {seen:#}"))
    }
}

/// Waits until `probe` succeeds, with patience enough for a busy machine.
#[track_caller]
pub fn eventually<O: Outcome>(what: &str, probe: impl FnMut() -> O) -> O::Value {
    within(90, what, probe)
}

/// As [`eventually`], where the time is part of the promise.
#[track_caller]
pub fn within<O: Outcome>(seconds: u64, what: &str, mut probe: impl FnMut() -> O) -> O::Value {
    let start = Instant::now();
    loop {
        let late = start.elapsed().as_secs() >= seconds;
        match probe().outcome() {
            Ok(value) => return value,
            Err(seen) if late => panic!("waited {seconds} s for {what}{seen}"),
            Err(_) => std::thread::sleep((start.elapsed() / 10).clamp(ms(10), ms(250))),
        }
    }
}

/// Checks that `probe` holds for the whole time. Prefer to wait for a later event, where there is one.
#[track_caller]
pub fn throughout(seconds: u64, what: &str, mut probe: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed().as_secs() < seconds {
        assert!(probe(), "after {:.1?} it no longer held that {what}", start.elapsed());
        std::thread::sleep(ms(100));
    }
}

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

thread_local! {
    static LOGS: RefCell<Vec<PathBuf>> = const { RefCell::new(Vec::new()) };
}

/// Prints the end of this log if the calling test panics.
pub(super) fn show_on_failure(log: &Path) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            for log in LOGS.take() {
                let text = std::fs::read_to_string(&log).unwrap_or_default();
                let lines: Vec<&str> = text.lines().collect();
                eprintln!("--- {}\n{}", log.display(), lines[lines.len().saturating_sub(40)..].join("\n"));
            }
            report(panic);
        }));
    });
    LOGS.with_borrow_mut(|logs| {
        logs.retain(|known| known != log);
        logs.push(log.to_owned());
    });
}
