//! Bounds the memory of all requests together. Each reserves the most that it can need, and waits if there is no room.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::reply::BrokerError;

/// It leaves the request the rest of its 45 seconds.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(20);

pub struct MemoryBudget {
    bytes: u32,
    free: Arc<Semaphore>,
}

/// The memory is free again when the last clone is dropped.
#[derive(Clone)]
pub struct Reservation {
    _permit: Arc<OwnedSemaphorePermit>,
}

impl MemoryBudget {
    pub fn of_mib(mib: u32) -> Self {
        let bytes = mib << 20;
        Self { bytes, free: Arc::new(Semaphore::new(bytes as usize)) }
    }

    pub async fn reserve(&self, bytes: usize) -> Result<Reservation, BrokerError> {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX).min(self.bytes);
        match tokio::time::timeout(QUEUE_TIMEOUT, self.free.clone().acquire_many_owned(bytes)).await {
            Ok(Ok(permit)) => Ok(Reservation { _permit: Arc::new(permit) }),
            _ => Err(BrokerError::unavailable("the broker is busy with other large requests; repeat the request")),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_request_waits_until_every_holder_of_the_memory_is_done() {
        let budget = MemoryBudget::of_mib(2);
        let request = budget.reserve(usize::MAX).await.unwrap();
        let task = request.clone();
        drop(request);
        assert!(budget.reserve(1).now_or_never().is_none());
        drop(task);
        assert!(budget.reserve(2 << 20).now_or_never().unwrap().is_ok());
    }
}
