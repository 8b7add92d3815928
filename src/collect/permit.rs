//! No write of a cleanup is sent without live reads, begun a moment before, that show its grounds to hold.
//!
//! That is what lets `tether pause` and `tether release` promise when deletes have stopped, however far a watch lags.

use std::sync::Arc;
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
    began: (Instant, Arc<Safeguards>),
    verdict: Mutex<Option<Verdict>>,
}

impl<'a> Permit<'a> {
    pub fn new(collector: &'a Collector, grounds: &'a Grounds, rules: &'a Rules) -> Self {
        Self { collector, grounds, rules, began: (Instant::now(), collector.safeguards()), verdict: Mutex::default() }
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
            *verdict = Some(match Box::pin(self.renew()).await {
                Ok(Some(end)) if Instant::now() < end => Verdict::HoldsUntil(end),
                Ok(Some(_)) => Verdict::Failed(Instant::now(), setback(&Failure::TimedOut(PERMIT))),
                Ok(None) => Verdict::Revoked,
                Err(setback) => Verdict::Failed(Instant::now(), setback),
            });
        }
        match &*verdict {
            Some(Verdict::HoldsUntil(_)) => Ok(()),
            Some(Verdict::Failed(_, setback)) => Err(Some(setback.clone())),
            _ => Err(None),
        }
    }

    /// Until when the grounds hold, if they do.
    async fn renew(&self) -> Result<Option<Instant>, Setback> {
        // The owner may take long to read, and what keeps `pause` and `release` waiting is read after it.
        let owner = self.read_owner().await?;
        let began = Instant::now();
        let cluster = self.collector.cluster.unqueued();
        let since = began.checked_sub(SHARED).map_or(self.began.0, |since| since.max(self.began.0));
        let namesakes = async {
            match self
                .rules
                .owner_name
                .as_ref()
                .filter(|_| self.rules.name_evidence.is_some() && self.rules.goes_by_name())
            {
                Some(name) => cluster.namesakes(name).await,
                None => Ok(Vec::new()),
            }
        };
        let (reading, record, namesakes) =
            futures::join!(self.collector.reading_since(since), cluster.record(&self.rules.owner), namesakes);
        let (policies, safeguards) = reading.result.map_err(|failure| setback(&failure))?;
        let (record, namesakes) =
            record.and_then(|record| Ok((record, namesakes?))).map_err(|failure| setback(&failure))?;
        let namesakes: Vec<&Record> = namesakes.iter().chain(&record).collect();
        let readings = Readings {
            owner: &owner,
            record: record.as_ref(),
            namesakes: &namesakes,
            policies: &policies,
            safeguards: &safeguards,
        };
        let holds = self.grounds.still_apply((self.rules, &self.began.1), &readings, self.collector.cluster.now());
        Ok(holds.map_err(|blocker| (blocker, Duration::ZERO))?.then(|| began.min(reading.began) + PERMIT - MARGIN))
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
