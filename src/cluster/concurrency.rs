//! A first-come, first-served bound on requests in flight, which a request that hangs cannot hog.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How long a request may hold its slot. One that waits on a dead webhook goes on without it, so that it delays no
/// other owner.
const LOAN: Duration = Duration::from_secs(1);

pub struct ConcurrencyLimit(Arc<Semaphore>);

pub struct Slot(Option<OwnedSemaphorePermit>);

impl ConcurrencyLimit {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    pub async fn acquire(&self) -> Slot {
        Slot(self.0.clone().acquire_owned().await.ok())
    }
}

impl Slot {
    pub async fn during<T>(self, request: impl Future<Output = T>) -> T {
        let mut request = Box::pin(request);
        if let Ok(answer) = tokio::time::timeout(LOAN, &mut request).await {
            return answer;
        }
        drop(self.0);
        request.await
    }
}
