//! No write of a cleanup is sent without live reads, begun a moment before, that show its grounds to hold.
//!
//! That is what lets `tether pause` and `tether release` promise when deletes have stopped, however far a watch lags.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Collector;
use crate::api::{Blocker, Record};
use crate::cluster::Failure;
use crate::lifecycle::cleanup::Setback;
use crate::plan::{Grounds, OwnerStatus, Readings, Rules, Safeguards};
use crate::reader::setback;

/// A write is sent within this time from the start of the reads that permit it.
pub const PERMIT: Duration = Duration::from_secs(3);
/// The part of it that is left for the way from the check to the socket.
const MARGIN: Duration = Duration::from_millis(250);
/// How old a reading of the policies and the Safeguards may be for a cleanup to share it.
const SHARED: Duration = Duration::from_secs(1);
/// The same once reads have outlasted a permit. Nearly all of its time is then left for one round trip.
const SHARED_WHEN_SLOW: Duration = Duration::from_millis(50);

enum Verdict {
    HoldsUntil(Instant),
    Revoked,
    Failed(Instant, Setback),
}

pub(super) struct Permit<'a> {
    collector: &'a Collector,
    grounds: &'a Grounds,
    rules: &'a Rules,
    /// When the cleanup began, and the Safeguards that it began under.
    began: Instant,
    safeguards: Arc<Safeguards>,
    is_slow: AtomicBool,
    verdict: Mutex<Option<Verdict>>,
}

impl<'a> Permit<'a> {
    pub fn new(collector: &'a Collector, grounds: &'a Grounds, rules: &'a Rules) -> Self {
        Self {
            collector,
            grounds,
            rules,
            began: Instant::now(),
            safeguards: collector.safeguards(),
            is_slow: AtomicBool::new(false),
            verdict: Mutex::default(),
        }
    }

    /// `Ok` if a write may be sent right now. `Err(None)` if the grounds no longer hold.
    pub async fn check(&self) -> Result<(), Option<Setback>> {
        let asked = Instant::now();
        let mut verdict = self.verdict.lock().await;
        let is_current = match &*verdict {
            Some(Verdict::HoldsUntil(end)) => Instant::now() < *end,
            Some(Verdict::Failed(at, _)) => *at >= asked,
            Some(Verdict::Revoked) => true,
            None => false,
        };
        if !is_current {
            *verdict = Some(Box::pin(self.renew()).await);
        }
        match &*verdict {
            Some(Verdict::HoldsUntil(_)) => Ok(()),
            Some(Verdict::Failed(_, setback)) => Err(Some(setback.clone())),
            _ => Err(None),
        }
    }

    async fn renew(&self) -> Verdict {
        loop {
            let was_slow = self.is_slow.load(Ordering::Relaxed);
            match self.read(if was_slow { SHARED_WHEN_SLOW } else { SHARED }).await {
                Ok(Some(end)) if Instant::now() < end => return Verdict::HoldsUntil(end),
                Ok(Some(_)) if was_slow => return Verdict::Failed(Instant::now(), too_slow()),
                Ok(Some(_)) => self.is_slow.store(true, Ordering::Relaxed),
                Ok(None) => return Verdict::Revoked,
                Err(setback) => return Verdict::Failed(Instant::now(), setback),
            }
        }
    }

    /// Until when the grounds hold, if they do. It shares a reading that is no older than `shared`.
    async fn read(&self, shared: Duration) -> Result<Option<Instant>, Setback> {
        // These may take long to read, and what keeps `pause` and `release` waiting is read after them.
        let (owner, namesakes) = futures::try_join!(self.read_owner(), self.read_namesakes())?;
        let began = Instant::now();
        let since = began.checked_sub(shared).unwrap_or(self.began).max(self.began);
        let reads = futures::try_join!(self.collector.reading_since(since), self.read_record());
        let (reading, record) = reads.map_err(|failure| setback(&failure))?;
        let namesakes: Vec<&Record> = namesakes.iter().chain(&record).collect();
        let readings = Readings {
            owner: &owner,
            record: record.as_ref(),
            namesakes: &namesakes,
            policies: &reading.policies,
            safeguards: &reading.safeguards,
        };
        let holds = self.grounds.still_apply((self.rules, &self.safeguards), &readings, self.collector.cluster.now());
        if !holds.map_err(|blocker| (blocker, Duration::ZERO))? {
            return Ok(None);
        }
        // Where kube-tether is not installed, nobody can pause or release, and so nobody counts on the time.
        let is_promised = reading.can_be_paused || self.grounds.owner_name().is_some();
        let start = if is_promised { began.min(reading.began) } else { Instant::now() };
        Ok(Some(start + PERMIT - MARGIN))
    }

    async fn read_record(&self) -> Result<Option<Record>, Failure> {
        match self.grounds {
            Grounds::Reviewed(_) => Ok(None),
            _ => self.collector.cluster.unqueued().record(&self.rules.owner).await,
        }
    }

    async fn read_namesakes(&self) -> Result<Vec<Record>, Setback> {
        match &self.rules.owner_name {
            Some(name) if self.rules.name_evidence.is_some() && self.rules.goes_by_name() => {
                self.collector.namesakes(name).await.map_err(|failure| setback(&failure))
            }
            _ => Ok(Vec::new()),
        }
    }

    async fn read_owner(&self) -> Result<OwnerStatus, Setback> {
        Ok(match self.grounds {
            Grounds::Deleted { owner, .. } => match self.collector.cluster.refresh(owner).await {
                Ok(now) => OwnerStatus::of(&owner.uid, now.map(Arc::new)),
                Err(failure) => return Err((Blocker::refused("get", owner, &failure), failure.retry_after())),
            },
            Grounds::Orphaned { record, .. } | Grounds::Chosen { record: Some(record), .. } => {
                self.collector.locate(record).await
            }
            Grounds::Chosen { record: None, .. } | Grounds::Reviewed(_) => OwnerStatus::Unrecorded,
        })
    }
}

fn too_slow() -> Setback {
    let seconds = PERMIT.as_secs();
    let why = format!("it answers too slowly for a delete to follow within {seconds} s of the check for a pause");
    setback(&Failure::Unavailable(why))
}
