//! A first-come, first-served bound on requests in flight, which a request that hangs cannot hog.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::BacklogGate;

/// How long a request may hold its slot. One that waits on a dead webhook goes on without it, so that it delays no
/// other owner.
const LOAN: Duration = Duration::from_secs(1);

/// With those that have lost their slot, at most this many times the limit are in flight.
const WITH_SLOW_ONES: usize = 8;

pub struct ConcurrencyLimit {
    gate: BacklogGate,
    prompt: Arc<Semaphore>,
    all: Arc<Semaphore>,
}

pub struct Slot {
    prompt: Option<OwnedSemaphorePermit>,
    _in_flight: Option<OwnedSemaphorePermit>,
}

impl ConcurrencyLimit {
    pub fn new(count: usize) -> Self {
        let all = Semaphore::new(count * WITH_SLOW_ONES);
        Self { gate: BacklogGate::default(), prompt: Semaphore::new(count).into(), all: all.into() }
    }

    pub async fn acquire(&self) -> Slot {
        let queueing = async {
            let in_flight = self.all.clone().acquire_owned().await.ok();
            Slot { prompt: self.prompt.clone().acquire_owned().await.ok(), _in_flight: in_flight }
        };
        self.gate.pass(queueing).await
    }
}

impl Slot {
    pub async fn during<T>(mut self, request: impl Future<Output = T>) -> T {
        let mut request = Box::pin(request);
        if let Ok(answer) = tokio::time::timeout(LOAN, &mut request).await {
            return answer;
        }
        self.prompt = None;
        let answer = request.await;
        drop(self);
        answer
    }
}
