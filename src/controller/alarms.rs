//! One timer for all owners that wait for a deadline, so that none of them needs a task meanwhile.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::Controller;
use crate::model::{Uid, between};

/// The times are the API server's, whose clock may be set while the timer runs.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const SHORTEST_SLEEP: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Alarms {
    times: Mutex<Times>,
    changed: Notify,
}

#[derive(Default)]
struct Times {
    by_owner: HashMap<Uid, Timestamp>,
    in_order: BTreeSet<(Timestamp, Uid)>,
}

impl Alarms {
    fn times(&self) -> MutexGuard<'_, Times> {
        self.times.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces the owner's alarm.
    pub fn set(&self, owner: &Uid, time: Option<Timestamp>) {
        let mut times = self.times();
        if let Some(before) = times.by_owner.remove(owner) {
            times.in_order.remove(&(before, owner.clone()));
        }
        if let Some(time) = time {
            times.by_owner.insert(owner.clone(), time);
            times.in_order.insert((time, owner.clone()));
            self.changed.notify_one();
        }
    }

    fn first(&self) -> Option<(Timestamp, Uid)> {
        self.times().in_order.first().cloned()
    }

    fn take_one_due(&self, now: Timestamp) -> Option<Uid> {
        let mut times = self.times();
        if times.in_order.first()?.0 > now {
            return None;
        }
        let (_, owner) = times.in_order.pop_first()?;
        times.by_owner.remove(&owner);
        Some(owner)
    }
}

impl Controller {
    pub(super) async fn ring_alarms(self: Arc<Self>) -> Infallible {
        let alarms = &self.expiries.alarms;
        loop {
            while let Some(owner) = alarms.take_one_due(self.now()) {
                self.workers.wake(&owner);
            }
            match alarms.first() {
                Some((time, _)) => {
                    let sleep = between(self.now(), time).clamp(SHORTEST_SLEEP, LONGEST_SLEEP);
                    let _ = timeout(sleep, alarms.changed.notified()).await;
                }
                None => alarms.changed.notified().await,
            }
        }
    }
}
