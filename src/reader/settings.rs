//! Live reads of the policies and the Safeguards, which cleanups share.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::Reader;
use crate::api::Safeguard;
use crate::cluster::{Failure, safeguard_kind};
use crate::plan::{Policies, Safeguards};

#[derive(Clone)]
pub struct Reading {
    pub began: Instant,
    pub policies: Arc<Policies>,
    pub safeguards: Arc<Safeguards>,
    /// Whether the cluster has the kind Safeguard, without which nothing can be paused.
    pub can_be_paused: bool,
}

/// A reading that may still be under way.
struct SharedReading {
    began: Instant,
    result: OnceCell<Result<Reading, Failure>>,
}

#[derive(Default)]
pub(super) struct LastReading {
    newest: Mutex<Option<Arc<SharedReading>>>,
    order: Mutex<Order>,
}

/// The reads of the Safeguards are numbered as they begin.
#[derive(Default)]
struct Order {
    begun: u64,
    published: u64,
}

impl Reader {
    /// Reads the Safeguards, for `safeguards` to return from then on.
    pub async fn read_safeguards(&self) -> Result<Arc<Safeguards>, Failure> {
        Ok(self.fetch_safeguards().await?.0)
    }

    /// The Safeguards, and whether their kind is installed.
    async fn fetch_safeguards(&self) -> Result<(Arc<Safeguards>, bool), Failure> {
        let order = || self.last_reading.order.lock().unwrap_or_else(PoisonError::into_inner);
        let number = {
            let mut order = order();
            order.begun += 1;
            order.begun
        };
        let stored: Option<Vec<Safeguard>> = match self.cluster.unqueued().list_all(&safeguard_kind()).await {
            // Where the kind is not installed, RBAC may answer first.
            Err(Failure::NotServed(_) | Failure::Forbidden(_)) if !self.catalog().may_have(&safeguard_kind().id) => {
                None
            }
            result => Some(result?),
        };
        let safeguards = Arc::new(Safeguards::new(&self.flags, stored.as_deref().unwrap_or_default()));
        // Reads overlap, and the answer to an earlier one must not replace that to a later one.
        let mut order = order();
        if number > order.published {
            order.published = number;
            self.safeguards.send_if_modified(|known| std::mem::replace(known, safeguards.clone()) != safeguards);
        }
        Ok((safeguards, stored.is_some()))
    }

    /// A reading that began no earlier than `since`. It never waits for an older one, and so takes one round trip at
    /// most. Those who have waited for one that failed share the failure.
    pub async fn reading_since(&self, since: Instant) -> Result<Reading, Failure> {
        let shared = self.share_a_reading(since);
        let read = async || {
            let cluster = self.cluster.unqueued();
            let (policies, (safeguards, can_be_paused)) =
                futures::try_join!(cluster.policies(), self.fetch_safeguards())?;
            Ok(Reading { began: shared.began, policies: Arc::new(Policies::new(&policies)), safeguards, can_be_paused })
        };
        shared.result.get_or_init(read).await.clone()
    }

    fn share_a_reading(&self, since: Instant) -> Arc<SharedReading> {
        let mut newest = self.last_reading.newest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shared) = &*newest
            && shared.began >= since
            && !matches!(shared.result.get(), Some(Err(_)))
        {
            return shared.clone();
        }
        newest.insert(Arc::new(SharedReading { began: Instant::now(), result: OnceCell::new() })).clone()
    }
}
