//! Lets concurrent callers share one read. Each still gets a read that began after it asked.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep_until};

/// Beyond this many queues, the idle ones are forgotten.
const QUEUES: usize = 256;

/// One queue for each `Read`, so that a read that hangs delays no other.
pub(super) struct SharedReads<Read, Output>(Mutex<HashMap<Read, Arc<Queue<Output>>>>);

struct Queue<Output> {
    /// The batch that callers can still join.
    open: Mutex<Option<Arc<Batch<Output>>>>,
    /// Locked while a batch is being read. It holds the time at which the last one ended.
    turn: tokio::sync::Mutex<Option<Instant>>,
}

struct Batch<Output> {
    keys: Mutex<HashSet<String>>,
    output: OnceCell<Output>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<Read, Output> Default for SharedReads<Read, Output> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Read: Eq + Hash, Output: Clone> SharedReads<Read, Output> {
    /// Has one of those who are waiting call `make`, with the keys of all of them. It begins no sooner than `pause` after
    /// the one before, which gives callers the time to gather.
    pub async fn read<Made: Future<Output = Output>>(
        &self,
        read: Read,
        keys: impl IntoIterator<Item = String>,
        pause: Duration,
        make: impl FnOnce(HashSet<String>) -> Made,
    ) -> Output {
        let queue = self.queue(read);
        let batch = {
            let mut open = lock(&queue.open);
            let batch = open.get_or_insert_with(|| Arc::new(Batch { keys: Mutex::default(), output: OnceCell::new() }));
            lock(&batch.keys).extend(keys);
            batch.clone()
        };
        let lead = async {
            let mut last_end = queue.turn.lock().await;
            if let Some(last_end) = *last_end
                && !pause.is_zero()
            {
                sleep_until(last_end + pause).await;
            }
            lock(&queue.open).take_if(|open| Arc::ptr_eq(open, &batch));
            let keys = lock(&batch.keys).clone();
            let output = make(keys).await;
            *last_end = Some(Instant::now());
            output
        };
        batch.output.get_or_init(|| lead).await.clone()
    }

    fn queue(&self, read: Read) -> Arc<Queue<Output>> {
        let mut queues = lock(&self.0);
        if queues.len() > QUEUES {
            queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        }
        let new = || Arc::new(Queue { open: Mutex::default(), turn: tokio::sync::Mutex::default() });
        queues.entry(read).or_insert_with(new).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn those_who_ask_during_a_read_share_the_next() {
        let reads = SharedReads::default();
        let ask = |key: usize| {
            reads.read("list", [key.to_string()], Duration::ZERO, async |keys| {
                tokio::task::yield_now().await;
                keys.len()
            })
        };
        assert_eq!(futures::future::join_all((0..4).map(ask)).await, [1, 3, 3, 3]);
    }
}
