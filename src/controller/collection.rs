//! Runs one owner's cleanup, keeps its record up to date meanwhile, and takes the finalizer off at the end.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::BackoffBuilder;
use jiff::Timestamp;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::Controller;
use super::worker::FAILURES;
use crate::api::{Blocker, Record, TetherStatus};
use crate::cluster::{Failure, backoff, without_a_place};
use crate::collect::Job;
use crate::index::Change;
use crate::lifecycle::cleanup::{End, HICCUP};
use crate::lifecycle::{Progress, State};
use crate::model::{Object, OwnerKey, Uid};
use crate::plan::{Grounds, OwnerStatus, Policy, Readings, Rules};

/// How long a change of counts alone waits to be written.
const COUNTS_WAIT: Duration = Duration::from_secs(5);
/// How often the record is compared with a progress that stands still. A write that failed may have happened all the same.
const COMPARE: Duration = Duration::from_secs(20);
/// The pause after a cleanup was called off, in which the watches can catch up.
const CATCH_UP: Duration = Duration::from_millis(500);
/// How long a cleanup that live reads have called off waits for the watches to show why. Until they do, it would only
/// begin again.
const LAGGING: Duration = Duration::from_secs(10);
/// How long the watch of the records has for showing a write, before a list stands in for it.
const ECHO: Duration = Duration::from_secs(2);
/// How long a cleanup that is called off may wait for the answers to its last writes.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// Closes an owner's mailboxes when its cleanup ends, however that happens.
struct Subscription<'a>(&'a Controller, Vec<OwnerKey>, mpsc::UnboundedSender<Change>);

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        for owner in &self.1 {
            self.0.mailboxes.remove_if(owner, |_, mailbox| mailbox.same_channel(&self.2));
        }
    }
}

fn begin(status: &mut TetherStatus, grounds: &Grounds, now: Timestamp) {
    State::Collecting(Progress::begin(status, grounds.cause())).show(status, now);
}

/// What a cleanup has to show never undoes a release.
fn show(state: &State, now: Timestamp) -> impl Fn(&mut TetherStatus) {
    move |status| {
        if status.released_by.is_none() {
            state.show(status, now);
        }
    }
}

impl Controller {
    pub(super) async fn collect(
        &self,
        owner: &Arc<Object>,
        policy: &Arc<Policy>,
        bell: &Notify,
    ) -> Result<Option<Duration>, Failure> {
        let known = self.record(&owner.uid);
        let has_expired = known.as_ref().is_some_and(|known| known.is_evidence() && known.status.expired().is_some());
        let grounds = Grounds::Deleted { owner: owner.clone(), policy: policy.clone(), has_expired };
        let mut echo = self.records.listen_for_echo(&owner.uid);
        let (record, _) = self.describe(owner, policy, |status| begin(status, &grounds, self.now())).await?;
        let was_written = known.is_none_or(|known| known.resource_version != record.resource_version);
        // The watch of the records may lag behind the release of an earlier owner of this name.
        let mut namesakes = Vec::new();
        if !policy.names().is_empty() {
            let has_caught_up = was_written && timeout(ECHO, echo.of(&record)).await.is_ok();
            if !has_caught_up {
                namesakes = self.collector.namesakes(&record.owner).await?;
            }
        }
        drop(echo);
        let rules = Rules {
            keep_dependents: record.status.keep_dependents,
            ..self.rules_for(owner, Some(&record), &namesakes)
        };
        let Some(progress) = self.clean_up(&record, grounds, rules, bell).await? else { return Ok(Some(CATCH_UP)) };
        // The record first, so that it tells the end by the time that the owner is gone.
        let mut record = self.conclude(&record, progress.clone()).await?;
        if record.status.keep_dependents && !policy.names().is_empty() {
            // A backup of the record may come back without its status.
            let marked = self.collector.cluster.mark_record(&record, record.status.ended_at).await;
            record = marked.map_or(record, Arc::new);
        }
        self.take_finalizers_off(owner, policy, record, progress).await.map(|()| None)
    }

    pub(super) async fn collect_orphans(&self, record: &Record, bell: &Notify) -> Result<Option<Duration>, Failure> {
        let policies = self.collector.policies();
        let protection = self.collector.protection();
        if record.permits_a_sweep()
            && let Some(policy) = policies.behind(record)
        {
            let namesakes = self.namesakes(&record.owner);
            let namesakes: Vec<&Record> = namesakes.iter().map(|record| &**record).collect();
            let rules = Rules::for_orphans(record, &namesakes, (self.sweep.grace, self.now()), &policies, &protection);
            let grounds = Grounds::Orphaned { record: record.clone(), policy: Some(policy.clone()) };
            let begun = |status: &mut TetherStatus| {
                if status.released_by.is_none() {
                    begin(status, &grounds, self.now());
                }
            };
            let record = self.write(record, begun).await?;
            if let Some(progress) = self.clean_up(&record, grounds, rules.within(Some(&policy)), bell).await? {
                self.conclude(&record, progress).await?;
            }
        }
        self.orders.remove(&record.owner_uid);
        Ok(Some(Duration::ZERO))
    }

    /// Returns when the caches say that the grounds no longer hold. A cleanup that waits would not notice.
    async fn until_outdated(&self, grounds: &Grounds, rules: &Rules, bell: &Notify) {
        let before = self.collector.safeguards();
        loop {
            let owner = match grounds {
                Grounds::Deleted { owner, .. } if !self.departed.contains_key(&owner.uid) => OwnerStatus::Alive(
                    self.owner(&owner.uid).filter(|now| now.is_terminating()).unwrap_or_else(|| owner.clone()),
                ),
                _ => OwnerStatus::Gone,
            };
            let record = self.record(&rules.owner);
            let policies = self.collector.policies();
            let safeguards = self.collector.safeguards();
            let namesakes =
                rules.name_evidence.as_ref().and(rules.owner_name.as_ref()).map(|name| self.namesakes(name));
            let namesakes: Vec<&Record> = namesakes.iter().flatten().map(|record| &**record).collect();
            let readings = Readings {
                owner: &owner,
                record: record.as_deref(),
                namesakes: &namesakes,
                policies: &policies,
                safeguards: &safeguards,
            };
            if grounds.still_apply((rules, &before), &readings, self.now()) == Ok(false) {
                return;
            }
            bell.notified().await;
        }
    }

    /// Returns how the cleanup ended, or `None` if it was called off.
    async fn clean_up(
        &self,
        record: &Record,
        grounds: Grounds,
        rules: Rules,
        bell: &Notify,
    ) -> Result<Option<Progress>, Failure> {
        let uid = &record.owner_uid;
        let began = Instant::now();
        let stop = CancellationToken::new();
        let (mailbox, changes) = mpsc::unbounded_channel();
        let subscription = Subscription(self, rules.links.iter().map(|(_, owner)| owner.clone()).collect(), mailbox);
        subscription.1.iter().for_each(|owner| drop(self.mailboxes.insert(owner.clone(), subscription.2.clone())));
        let report = watch::Sender::new(Progress::of(&record.status));
        let index = Some((self.nominees(&rules), changes));
        let job = Job { grounds: grounds.clone(), rules: rules.clone(), report: &report, index, stop: &stop };
        let mut outdated = Box::pin(self.until_outdated(&grounds, &rules, bell));
        let call_off = async {
            outdated.as_mut().await;
            stop.cancel();
            sleep(LAST_ANSWERS).await;
        };
        let end = tokio::select! {
            biased;
            () = call_off => None,
            end = Box::pin(self.collector.clean_up(job)) => Some(end),
            never = Box::pin(self.keep_record(uid, report.subscribe())) => match never {},
        };
        let progress = report.borrow().clone();
        if end == Some(End::Verified) {
            self.metrics.collect_duration.observe(began.elapsed().as_secs_f64());
            return Ok(Some(progress));
        }
        // What has gone is history, also for an owner that has been released.
        let progress = if end.is_some() { progress.closed() } else { progress };
        if let Some(latest) = self.record(uid).filter(|latest| latest.uid == record.uid && latest.is_understood) {
            self.write_anyway(&latest, |status| progress.fill_history(status)).await?;
        }
        drop(subscription);
        if !stop.is_cancelled() && matches!(grounds, Grounds::Deleted { .. }) {
            drop(without_a_place(timeout(LAGGING, outdated)).await);
        }
        Ok(None)
    }

    async fn keep_record(&self, uid: &Uid, mut report: watch::Receiver<Progress>) -> Infallible {
        let mut written = report.borrow().clone();
        let mut pauses = backoff(Duration::from_millis(100), Duration::from_secs(10)).build();
        let mut failures = 0;
        loop {
            drop(timeout(COMPARE, report.wait_for(|now| *now != written)).await);
            let is_urgent = |now: &Progress| {
                (&now.blockers, &now.kinds, &now.children) != (&written.blockers, &written.kinds, &written.children)
            };
            drop(timeout(COUNTS_WAIT, report.wait_for(is_urgent)).await);
            let progress = report.borrow().clone();
            let Some(record) = self.record(uid) else { return std::future::pending().await };
            match self.write(&record, show(&State::Collecting(progress.clone()), self.now())).await {
                Ok(_) => (written, failures) = (progress, 0),
                Err(failure) => {
                    failures += 1;
                    if failures == FAILURES {
                        self.complain(uid, &failure);
                    }
                    sleep(pauses.next().unwrap_or_default()).await;
                }
            }
        }
    }

    async fn conclude(&self, record: &Record, progress: Progress) -> Result<Arc<Record>, Failure> {
        let deleted = progress.deleted;
        let kept = progress.kept;
        let unverified = if progress.unverified.is_empty() { None } else { Some(progress.unverified.join(", ")) };
        let state = State::Collected(progress);
        let mut pauses = backoff(Duration::from_millis(100), HICCUP).build();
        // The counts would be lost with a failure here.
        let mut tries = 1..FAILURES;
        let record = loop {
            let latest = self.record(&record.owner_uid);
            match self.write(latest.as_deref().unwrap_or(record), show(&state, self.now())).await {
                Err(failure) if failure.is_transient() && tries.next().is_some() => {
                    without_a_place(sleep(pauses.next().unwrap_or_default())).await
                }
                result => break result?,
            }
        };
        info!(owner = record.owner.reference(), uid = &*record.owner_uid, deleted, kept, unverified, "collected");
        Ok(record)
    }

    async fn take_finalizers_off(
        &self,
        owner: &Object,
        policy: &Policy,
        mut record: Arc<Record>,
        progress: Progress,
    ) -> Result<(), Failure> {
        let began = Instant::now();
        let mut pauses = backoff(Duration::from_millis(100), Duration::from_secs(15)).build();
        while let Err(failure) = self.edit_owner(owner, |now| now.without_finalizers(|name| policy.removes(name))).await
        {
            if !failure.is_transient() || began.elapsed() > HICCUP {
                if self.owner(&owner.uid).is_none_or(|now| !policy.has_finalizer_on(&now)) {
                    return Err(failure);
                }
                record = self
                    .write(&record, show(&State::Unfinished(Blocker::refused("patch", owner, &failure)), self.now()))
                    .await?;
            }
            without_a_place(sleep(pauses.next().unwrap_or_default().max(failure.retry_after()))).await;
            // What the policy replaces may have changed meanwhile.
            if self.collector.policies().governing(owner, &self.collector.protection()).as_deref() != Some(policy) {
                return Err(failure);
            }
        }
        self.write(&record, show(&State::Collected(progress), self.now())).await.map(drop)
    }
}
