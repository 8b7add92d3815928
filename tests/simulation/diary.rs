//! What happened in the history that this thread plays, with the program's own log among it.

use std::cell::RefCell;
use std::fmt::Display;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::clock;

thread_local! {
    static LINES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn tell(line: impl Display) {
    let now = clock::now();
    LINES.with_borrow_mut(|lines| lines.push(format!("{:>3}.{:03}  {line}", now / 1000, now % 1000)));
}

pub fn take() -> Vec<String> {
    LINES.take()
}

/// The first panic on this thread since the last call. Tokio hides those of a task that nobody waits for.
pub fn take_panic() -> Option<String> {
    PANIC.take()
}

pub fn catch_logs_and_panics() {
    let log = tracing_subscriber::fmt::layer().without_time().with_target(false).with_ansi(false).with_writer(|| Log);
    tracing_subscriber::registry().with(log).with(Targets::new().with_target("kube_tether", Level::INFO)).init();
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANIC.with_borrow_mut(|first| _ = first.get_or_insert_with(|| panic.to_string()));
        print(panic);
    }));
}

struct Log;

impl std::io::Write for Log {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        tell(format_args!("        log: {}", String::from_utf8_lossy(line).trim()));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
