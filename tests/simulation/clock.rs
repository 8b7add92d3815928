//! Simulated time. It is tokio's paused clock, which jumps ahead whenever every task waits.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// Milliseconds since the history began.
pub type Ms = u64;

/// Years before today, so code that asks this machine for the time finds every wait to be over.
const EPOCH_MS: i64 = 1_700_000_000_000;

thread_local! {
    static START: Cell<Instant> = Cell::new(Instant::now());
}

pub fn start() {
    START.set(Instant::now());
}

pub fn now() -> Ms {
    START.get().elapsed().as_millis() as Ms
}

pub fn instant(time: Ms) -> Instant {
    START.get() + Duration::from_millis(time)
}

/// What the API server's clock shows at `time`.
pub fn timestamp(time: Ms) -> Timestamp {
    Timestamp::from_millisecond(EPOCH_MS + time as i64).unwrap()
}

/// The API server stores the times of a creation and a deletion in whole seconds.
pub fn whole_second(time: Ms) -> Ms {
    time - time % 1000
}

pub fn ms(time: Timestamp) -> Ms {
    (time.as_millisecond() - EPOCH_MS).max(0) as Ms
}
