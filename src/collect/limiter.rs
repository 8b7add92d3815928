//! One limit on the rate and the concurrency of deletes, which owners share in turns.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use governor::{DefaultDirectRateLimiter, Quota};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::cluster::{BacklogGate, ConcurrencyLimit, Slot};

/// How many writes an owner may begin in one turn. They share the reads that permit them.
const WRITES_IN_A_TURN: usize = 8;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Deletes a second; 0 for no limit. A tenth of a second's worth may go in one burst.
    pub rate: u32,
    pub concurrency: usize,
}

impl Limits {
    pub const DEFAULT: Self = Self { rate: 250, concurrency: 32 };
}

pub struct Limiter {
    rate: Option<DefaultDirectRateLimiter>,
    slots: ConcurrencyLimit,
    gate: BacklogGate,
    /// tokio's mutex is first come, first served.
    queue: Arc<Mutex<()>>,
}

/// One owner's place in the queue. However many deletes it has ready, only one of them waits there.
#[derive(Default)]
pub struct Turn {
    /// While it is this owner's turn, the head of the queue and how many writes have begun.
    head: Mutex<Option<(OwnedMutexGuard<()>, usize)>>,
    ready: AtomicUsize,
}

/// Counts a write as ready until it has a slot or is dropped. The last one to leave ends the turn.
struct Ready<'a>(&'a Turn);

impl Drop for Ready<'_> {
    fn drop(&mut self) {
        if self.0.ready.fetch_sub(1, Ordering::Relaxed) == 1
            && let Ok(mut head) = self.0.head.try_lock()
        {
            *head = None;
        }
    }
}

impl Limiter {
    pub fn new(limits: Limits) -> Self {
        let burst = NonZeroU32::new(limits.rate / 10).unwrap_or(NonZeroU32::MIN);
        let quota = NonZeroU32::new(limits.rate).map(|rate| Quota::per_second(rate).allow_burst(burst));
        Self {
            rate: quota.map(DefaultDirectRateLimiter::direct),
            slots: ConcurrencyLimit::new(limits.concurrency),
            gate: BacklogGate::default(),
            queue: Arc::default(),
        }
    }

    pub async fn acquire(&self, turn: &Turn) -> Slot {
        turn.ready.fetch_add(1, Ordering::Relaxed);
        let _ready = Ready(turn);
        let mut own = turn.head.lock().await;
        let (head, begun) = match own.take() {
            Some(held) => held,
            None => (self.gate.pass(self.queue.clone().lock_owned()).await, 0),
        };
        let slot = self.slots.acquire().await;
        if let Some(rate) = &self.rate {
            while let Err(wait) = rate.check() {
                tokio::time::sleep(wait.wait_time_from(governor::clock::Clock::now(rate.clock()))).await;
            }
        }
        if begun + 1 < WRITES_IN_A_TURN {
            *own = Some((head, begun + 1));
        }
        slot
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_small_owner_does_not_wait_behind_a_large_one() {
        let limiter = Limiter::new(Limits { rate: 0, concurrency: 1 });
        let turns = [Turn::default(), Turn::default()];
        let order = RefCell::new(Vec::new());
        let owners = [0; 50].into_iter().chain([1; 3]);
        let delete = async |owner: usize| {
            tokio::task::yield_now().await;
            order.borrow_mut().push(owner);
        };
        join_all(owners.map(async |owner| limiter.acquire(&turns[owner]).await.during(delete(owner)).await)).await;
        let last_of_the_small = order.borrow().iter().rposition(|owner| *owner == 1).unwrap();
        assert!(last_of_the_small < 2 * WRITES_IN_A_TURN, "{order:?}");
    }
}
