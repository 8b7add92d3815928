//! Decides what one owner needs: a record, the finalizer, a cleanup, or to be let go.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::Notify;
use tracing::{info, warn};

use super::Controller;
use super::worker::Again;
use crate::api::{Mode, OwnerName, Phase, Record, ReleasedBy, TetherStatus};
use crate::cluster::Failure;
use crate::collect::{Obstacle, blockers};
use crate::model::{Object, Uid, names};
use crate::plan::{OwnerStatus, Policy};

/// How long other finalizers may keep a cleanup from starting before that is reported.
const OTHER_FINALIZERS: Duration = Duration::from_secs(10);
/// How long `tether release` has for letting go of the dependents before the controller takes the finalizer off.
const RELEASE: Duration = Duration::from_secs(30);

/// How much of `wait` is left, counted from `since`.
fn left_of(wait: Duration, since: Option<Timestamp>) -> Again {
    let passed = Duration::try_from(Timestamp::now().duration_since(since?)).unwrap_or_default();
    wait.checked_sub(passed).filter(|left| !left.is_zero())
}

impl Controller {
    pub(super) async fn reconcile(&self, uid: &Uid, bell: &Notify) -> Result<Again, Failure> {
        if let Some(last) = self.departed.get(uid).map(|last| last.clone()) {
            self.note_last_state(&last).await?;
            self.departed.remove(uid);
        }
        let record = self.record(uid);
        if let Some(owner) = self.owner(uid) {
            return self.look_after(owner, record, bell).await;
        }
        let needs_a_look = |record: &Arc<Record>| {
            let status = &record.status;
            // A record is final before the finalizer is off, and without a policy no watch shows that it is still on.
            let is_open = !status.phase.is_final()
                || status.released_by == Some(ReleasedBy::Policy)
                || self.collector.policies().behind(record).is_none();
            record.is_evidence() && (is_open || self.orders.contains(uid))
        };
        let Some(record) = record.filter(needs_a_look) else { return Ok(None) };
        match self.collector.locate(&record).await {
            OwnerStatus::Alive(owner) => self.look_after(owner, Some(record), bell).await,
            OwnerStatus::Unreadable(_) if record.status.phase.is_final() => Ok(None),
            OwnerStatus::Unreadable(why) => Err(Failure::Unavailable(why)),
            _ if self.orders.contains(uid) => self.collect_orphans(&record, bell).await,
            _ => self.note_disappearance(&record).await.map(|()| None),
        }
    }

    async fn look_after(
        &self,
        mut owner: Arc<Object>,
        record: Option<Arc<Record>>,
        bell: &Notify,
    ) -> Result<Again, Failure> {
        if let Some(record) = record.as_ref().filter(|record| record.is_released_by_a_person()) {
            let left = left_of(RELEASE, record.status.ended_at).filter(|_| owner.has_finalizer(names::FINALIZER));
            return if left.is_some() { Ok(left) } else { self.set_finalizer(&owner, false).await.map(|()| None) };
        }
        let policies = self.collector.policies();
        let Some(policy) = policies.governing(&owner, &self.collector.settings.protection) else {
            // The record first: with the finalizer off, the owner may vanish at any moment.
            if let Some(record) = record.filter(|record| record.is_evidence()) {
                self.release(&record).await?;
            }
            return self.set_finalizer(&owner, false).await.map(|()| None);
        };
        let has_ended = |record: &Arc<Record>| {
            record.is_evidence() && record.status.phase.is_final() && record.status.released_by.is_none()
        };
        if owner.is_terminating() && record.as_ref().is_some_and(has_ended) {
            // Most likely the watch has yet to show that the finalizer is off.
            let now = if policy.holds(&owner) { self.collector.cluster.refresh(&owner).await? } else { None };
            let Some(now) = now.filter(|now| policy.holds(now)) else { return Ok(None) };
            owner = now.into();
        }
        if policy.is_due(&owner) {
            return self.collect(&owner, policy, bell).await;
        }
        if record.is_none() {
            self.warn_of_overlap(&owner, policy).await;
        }
        self.hold(&owner, policy).await
    }

    /// Keeps the record and the finalizer of an owner whose cleanup has not begun.
    async fn hold(&self, owner: &Object, policy: &Policy) -> Result<Again, Failure> {
        let wants_finalizer = policy.mode == Mode::Enforce;
        let is_waiting = wants_finalizer && owner.is_terminating() && policy.holds(owner);
        let again = left_of(OTHER_FINALIZERS, owner.deleted).filter(|_| is_waiting);
        let obstacle = (is_waiting && again.is_none()).then(|| Obstacle::not_started(owner, &policy.awaited(owner)));
        let is_settled = owner.is_terminating() || wants_finalizer == owner.has_finalizer(names::FINALIZER);
        let idle = |status: &mut TetherStatus| {
            status.phase = if obstacle.is_some() { Phase::Blocked } else { Phase::Active };
            (status.ended_at, status.orphaned_at, status.held) = (None, None, None);
            if is_settled {
                status.blockers = blockers(obstacle.as_slice(), &status.blockers, Timestamp::now());
            }
        };
        let record = self.describe(owner, policy, idle).await?;
        if record.is_released_by_a_person() {
            return Ok(Some(Duration::ZERO));
        }
        let Err(failure) = self.set_finalizer(owner, wants_finalizer).await else { return Ok(again) };
        if !failure.is_transient() {
            let obstacle = [Obstacle::refused("patch", owner, &failure)];
            self.write(&record, |status| status.blockers = blockers(&obstacle, &status.blockers, Timestamp::now()))
                .await?;
        }
        Err(failure)
    }

    async fn set_finalizer(&self, owner: &Object, wanted: bool) -> Result<(), Failure> {
        let change = |now: &Object| match wanted {
            // The API server takes no new finalizer on an object that is being deleted.
            true if now.is_terminating() || now.has_finalizer(names::FINALIZER) => None,
            true => Some(json!({"finalizers": ([&now.finalizers[..], &[names::FINALIZER.to_owned()]].concat())})),
            false => now.without_finalizers(|finalizer| finalizer == names::FINALIZER),
        };
        self.edit_owner(owner, change).await
    }

    pub(super) async fn edit_owner(
        &self,
        owner: &Object,
        change: impl Fn(&Object) -> Option<serde_json::Value>,
    ) -> Result<(), Failure> {
        if change(owner).is_some()
            && let Some(now) = self.collector.cluster.edit(owner, change).await?
            // The watch may have seen it go meanwhile, or may not exist.
            && self.owners.contains_key(&owner.uid)
        {
            self.see_owner(now, false);
        }
        Ok(())
    }

    async fn release(&self, record: &Record) -> Result<(), Failure> {
        if !record.status.phase.is_final() {
            self.write(record, |status| status.release(ReleasedBy::Policy, Timestamp::now())).await?;
            info!(owner = record.owner.reference(), "released: no policy selects the owner any more");
        }
        Ok(())
    }

    /// Two selectors can share an object without that showing in the policies.
    async fn warn_of_overlap(&self, owner: &Object, policy: &Policy) {
        let policies = self.collector.policies();
        let Some(other) = policies.selecting(owner).nth(1) else { return };
        let note = format!(
            "The policies {0} and {1} both select this object. Only {0} applies; narrow one of the selectors.",
            policy.name, other.name
        );
        warn!(owner = owner.reference(), "{note}");
        self.collector.cluster.warn(&owner.uid, &OwnerName::of(owner), "Conflict", &note).await;
    }

    /// An owner can change and go before its worker has run, and its record must say how it was at the end.
    async fn note_last_state(&self, last: &Object) -> Result<(), Failure> {
        let record = self.record(&last.uid).filter(|record| record.is_evidence());
        if record.as_ref().is_some_and(|record| record.status.phase.is_final()) {
            return Ok(());
        }
        match (self.collector.policies().governing(last, &self.collector.settings.protection), record) {
            (Some(policy), _) => self.describe(last, policy, |_| {}).await.map(drop),
            (None, Some(record)) => self.release(&record).await,
            (None, None) => Ok(()),
        }
    }

    /// Starts the grace of an owner that went without its cleanup having ended.
    async fn note_disappearance(&self, record: &Record) -> Result<(), Failure> {
        if self.collector.policies().behind(record).is_none() {
            return self.release(record).await;
        }
        if record.status.ended_at.is_none() {
            self.write(record, |status| status.vanish(Timestamp::now())).await?;
            info!(
                owner = record.owner.reference(),
                uid = &*record.owner_uid,
                "the owner has vanished; the sweep will see to its dependents"
            );
        }
        Ok(())
    }
}
