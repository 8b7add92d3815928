//! Runs one owner's cleanup, keeps its record up to date meanwhile, and takes the finalizer off at the end.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, info};

use super::Controller;
use super::worker::Again;
use crate::api::{Mode, Phase, Record, TetherStatus};
use crate::cluster::{Backoff, Failure};
use crate::collect::{Cleanup, End, HICCUP, Obstacle, Progress, Subject, blockers};
use crate::model::{Object, Uid};
use crate::plan::{Policy, Rules};

/// How long a change of counts alone waits to be written.
const COUNTS_WAIT: Duration = Duration::from_secs(5);
/// The pause after a cleanup was called off by a live read, in which the watches can catch up.
const CATCH_UP: Again = Some(Duration::from_millis(500));

fn begin(status: &mut TetherStatus) {
    if status.phase != Phase::Blocked {
        status.phase = Phase::Collecting;
    }
}

/// Closes an owner's mailbox when its cleanup ends, however that happens.
struct Subscription<'a>(&'a Controller, Uid);

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        self.0.mailboxes.remove(&self.1);
    }
}

impl Controller {
    pub(super) async fn collect(
        &self,
        owner: &Arc<Object>,
        policy: &Arc<Policy>,
        bell: &Notify,
    ) -> Result<Again, Failure> {
        let record = self.describe(owner, policy, begin).await?;
        let protection = &self.collector.settings.protection;
        let rules = self.collector.policies().rules_from(&record, protection);
        let is_outdated = || {
            let policies = self.collector.policies();
            let now = self.owner(&owner.uid).unwrap_or_else(|| owner.clone());
            self.departed.contains_key(&owner.uid)
                || policies.governing(&now, protection) != Some(policy)
                || policies.labels() != rules.labels
                || !policy.is_due(&now)
                || (now.keeps_dependents() && !rules.keep_dependents)
        };
        let work = async {
            let subject = Subject::Going { owner: owner.clone(), policy: policy.clone() };
            let Some(progress) = self.clean_up(&record, subject, rules.clone()).await else { return Ok(None) };
            // The record first, so that it is the receipt by the time that the owner is gone.
            let record = self.conclude(&record, &progress).await?;
            Ok::<_, Failure>(Some((record, progress)))
        };
        let (record, progress) = match self.unless(bell, &owner.uid, is_outdated, work).await {
            None => return Ok(Some(Duration::ZERO)),
            Some(result) => match result? {
                None => return Ok(CATCH_UP),
                Some(ended) => ended,
            },
        };
        self.take_finalizers_off(owner, policy, record, &progress).await.map(|()| None)
    }

    pub(super) async fn collect_orphans(&self, record: &Record, bell: &Notify) -> Result<Again, Failure> {
        let uid = &record.owner_uid;
        let policy = self.collector.policies().behind(record).filter(|policy| policy.mode == Mode::Enforce).cloned();
        if let Some(policy) = policy.filter(|_| record.status.phase != Phase::Released) {
            let rules = self.collector.sweep_rules(&record.status.label, uid, Some(record), self.sweep.grace);
            let record = self.write(record, begin).await?;
            let subject = Subject::Gone { record: (*record).clone(), policy: Some(policy.clone()) };
            let is_outdated = || !self.collector.policies().sound.contains(&policy);
            match self.unless(bell, uid, is_outdated, self.clean_up(&record, subject, rules)).await.flatten() {
                Some(progress) => drop(self.conclude(&record, &progress).await?),
                // The next sweep judges it afresh.
                None => drop(self.write(&record, TetherStatus::suspend).await?),
            }
        }
        self.orders.remove(uid);
        Ok(Some(Duration::ZERO))
    }

    /// Runs `work`, unless the caches come to say that it should stop.
    async fn unless<T>(
        &self,
        bell: &Notify,
        uid: &Uid,
        is_outdated: impl Fn() -> bool,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let outdated = async {
            while !is_outdated() && self.record(uid).is_some_and(|record| record.status.released_by.is_none()) {
                bell.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = outdated => None,
            result = Box::pin(work) => Some(result),
        }
    }

    /// Returns how the cleanup ended, or `None` if it was called off.
    async fn clean_up(&self, record: &Record, subject: Subject, rules: Rules) -> Option<Progress> {
        let (uid, began) = (&record.owner_uid, Instant::now());
        let (mailbox, news) = mpsc::unbounded_channel();
        self.mailboxes.insert(uid.clone(), mailbox);
        let _subscription = Subscription(self, uid.clone());
        let report = watch::Sender::new(Progress::from_status(&record.status));
        let cleanup = Cleanup::new(&self.collector, subject, rules, &report).following(self.index.objects(uid), news);
        let end = tokio::select! {
            end = cleanup.run() => end,
            never = self.keep_record(uid, report.subscribe()) => match never {},
        };
        if end == End::Verified {
            self.metrics.collect_duration.observe(began.elapsed().as_secs_f64());
        }
        (end == End::Verified).then(|| report.borrow().clone())
    }

    async fn keep_record(&self, uid: &Uid, mut report: watch::Receiver<Progress>) -> Infallible {
        let mut written = report.borrow().clone();
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));
        loop {
            drop(report.wait_for(|now| *now != written).await);
            let is_urgent = |now: &Progress| now.obstacles != written.obstacles || now.kinds != written.kinds;
            drop(timeout(COUNTS_WAIT, report.wait_for(is_urgent)).await);
            let progress = report.borrow().clone();
            let Some(record) = self.record(uid) else { return std::future::pending().await };
            let show = |status: &mut TetherStatus| {
                progress.fill(status);
                status.phase = if progress.is_blocked() { Phase::Blocked } else { Phase::Collecting };
            };
            match Box::pin(self.write(&record, show)).await {
                Ok(_) => written = progress,
                Err(failure) => {
                    debug!(owner = &**uid, "cannot write the record: {failure}");
                    sleep(backoff.next()).await;
                }
            }
        }
    }

    async fn conclude(&self, record: &Record, progress: &Progress) -> Result<Arc<Record>, Failure> {
        let latest = self.record(&record.owner_uid);
        let record = self.write(latest.as_deref().unwrap_or(record), |status| progress.conclude(status)).await?;
        let Progress { deleted, let_go: kept, unverified, .. } = progress;
        let unverified = (!unverified.is_empty()).then(|| unverified.join(", "));
        info!(owner = record.owner.reference(), uid = &*record.owner_uid, deleted, kept, unverified, "collected");
        Ok(record)
    }

    async fn take_finalizers_off(
        &self,
        owner: &Object,
        policy: &Policy,
        mut record: Arc<Record>,
        progress: &Progress,
    ) -> Result<(), Failure> {
        let (began, mut backoff) = (Instant::now(), Backoff::new(Duration::from_millis(100), Duration::from_secs(15)));
        while let Err(failure) = self.edit_owner(owner, |now| now.without_finalizers(|name| policy.removes(name))).await
        {
            if !failure.is_transient() || began.elapsed() > HICCUP {
                if self.owner(&owner.uid).is_none_or(|now| !policy.holds(&now)) {
                    return Err(failure);
                }
                let obstacle = [Obstacle::refused("patch", owner, &failure)];
                let block = |status: &mut TetherStatus| {
                    (status.phase, status.ended_at) = (Phase::Blocked, None);
                    status.blockers = blockers(&obstacle, &status.blockers, Timestamp::now());
                };
                record = self.write(&record, block).await?;
            }
            sleep(backoff.next().max(failure.retry_after())).await;
            // What the policy replaces may have changed meanwhile.
            if !self.collector.policies().sound.iter().any(|now| **now == *policy) {
                return Err(failure);
            }
        }
        self.write(&record, |status| progress.conclude(status)).await.map(drop)
    }
}
