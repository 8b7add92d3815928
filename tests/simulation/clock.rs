//! Simulated time. A task runs until it sleeps, and then says here until when.

use std::cell::Cell;
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;

use crate::world::Ms;

const EPOCH: i64 = 1_700_000_000;

pub fn timestamp(time: Ms) -> Timestamp {
    Timestamp::constant(EPOCH + (time / 1000) as i64, (time % 1000) as i32 * 1_000_000)
}

/// As the API server stores the time of a creation or a deletion.
pub fn whole_second(time: Ms) -> Timestamp {
    timestamp(time - time % 1000)
}

/// Rounded up.
pub fn ms(time: Timestamp) -> Ms {
    (time.as_second() - EPOCH).max(0) as Ms * 1000 + (time.subsec_nanosecond() as Ms).div_ceil(1_000_000)
}

#[derive(Clone, Copy, Default)]
pub struct Alarm {
    pub at: Ms,
    /// Whether news of the task's owner ends the sleep early.
    pub listens: bool,
}

#[derive(Default)]
pub struct Clock {
    pub now: Cell<Ms>,
    /// Of the task that ran last.
    pub alarm: Cell<Alarm>,
}

impl Clock {
    pub fn timestamp(&self) -> Timestamp {
        timestamp(self.now.get())
    }

    pub async fn sleep(&self, time: Ms) {
        self.until(Alarm { at: self.now.get() + time, listens: false }).await;
    }

    pub async fn listen(&self, most: Duration) {
        self.until(Alarm { at: self.now.get() + most.as_micros().div_ceil(1000) as Ms, listens: true }).await;
    }

    pub async fn until(&self, alarm: Alarm) {
        self.alarm.set(alarm);
        let mut has_slept = false;
        std::future::poll_fn(|_| if std::mem::replace(&mut has_slept, true) { Poll::Ready(()) } else { Poll::Pending })
            .await;
    }
}
