//! One limit on the rate and the concurrency of deletes, which owners share in turns.

use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, Quota};
use tokio::sync::Mutex;

use crate::cluster::ConcurrencyLimit;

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
    /// tokio's mutex is first come, first served.
    queue: Mutex<()>,
}

/// One owner's place in the queue. However many deletes it has ready, only one of them waits there.
#[derive(Default)]
pub struct Turn(Mutex<()>);

impl Limiter {
    pub fn new(limits: Limits) -> Self {
        let burst = NonZeroU32::new(limits.rate / 10).unwrap_or(NonZeroU32::MIN);
        let quota = NonZeroU32::new(limits.rate).map(|rate| Quota::per_second(rate).allow_burst(burst));
        Self {
            rate: quota.map(DefaultDirectRateLimiter::direct),
            slots: ConcurrencyLimit::new(limits.concurrency),
            queue: Mutex::new(()),
        }
    }

    pub async fn run<T>(&self, turn: &Turn, request: impl Future<Output = T>) -> T {
        let slot = {
            let _own = turn.0.lock().await;
            let _first = self.queue.lock().await;
            let slot = self.slots.acquire().await;
            if let Some(rate) = &self.rate {
                while let Err(wait) = rate.check() {
                    tokio::time::sleep(wait.wait_time_from(governor::clock::Clock::now(rate.clock()))).await;
                }
            }
            slot
        };
        slot.during(request).await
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
        let (turns, order) = ([Turn::default(), Turn::default()], RefCell::new(Vec::new()));
        let owners = [0; 50].into_iter().chain([1; 3]);
        let delete = async |owner: usize| {
            tokio::task::yield_now().await;
            order.borrow_mut().push(owner);
        };
        join_all(owners.map(|owner| limiter.run(&turns[owner], delete(owner)))).await;
        let last_of_the_small = order.borrow().iter().rposition(|owner| *owner == 1).unwrap();
        assert!(last_of_the_small < 8, "{order:?}");
    }
}
