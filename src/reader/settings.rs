//! Live reads of the policies and the Safeguards, which cleanups share.

use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Reader;
use crate::cluster::{Failure, safeguard_kind};
use crate::plan::{Policies, Safeguards};

#[derive(Clone)]
pub struct Reading {
    pub began: Instant,
    ended: Instant,
    pub result: Result<(Arc<Policies>, Arc<Safeguards>), Failure>,
}

#[derive(Default)]
pub(super) struct LastReading(Mutex<Option<Reading>>);

impl Reader {
    /// Reads the Safeguards, for `safeguards` to return from then on.
    pub async fn read_safeguards(&self) -> Result<Arc<Safeguards>, Failure> {
        // One read at a time, so that an older answer never replaces a newer one.
        let _only = self.last_reading.0.lock().await;
        self.fetch_safeguards().await
    }

    async fn fetch_safeguards(&self) -> Result<Arc<Safeguards>, Failure> {
        let stored = match self.cluster.unqueued().list_all(&safeguard_kind()).await {
            // Where the kind is not installed, RBAC may answer first.
            Err(Failure::NotServed(_) | Failure::Forbidden(_)) if !self.catalog().may_have(&safeguard_kind().id) => {
                Vec::new()
            }
            result => result?,
        };
        let safeguards = Arc::new(Safeguards::new(&self.flags, &stored));
        self.safeguards.send_if_modified(|known| std::mem::replace(known, safeguards.clone()) != safeguards);
        Ok(safeguards)
    }

    /// A reading that began no earlier than `since`. Those who have waited for one that failed share the failure.
    pub async fn reading_since(&self, since: Instant) -> Reading {
        let asked = Instant::now();
        let mut last = self.last_reading.0.lock().await;
        let serves = |last: &&Reading| if last.result.is_ok() { last.began >= since } else { last.ended >= asked };
        if let Some(reading) = last.as_ref().filter(serves) {
            return reading.clone();
        }
        let began = Instant::now();
        let cluster = self.cluster.unqueued();
        let result = futures::try_join!(cluster.policies(), self.fetch_safeguards());
        let result = result.map(|(policies, safeguards)| (Arc::new(Policies::new(&policies)), safeguards));
        last.insert(Reading { began, ended: Instant::now(), result }).clone()
    }
}
