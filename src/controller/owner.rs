//! Carries out what `lifecycle::next` says that one owner needs.

use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;
use tracing::info;

use super::Controller;
use crate::api::{Blocker, Record, ReleasedBy, TetherStatus};
use crate::cluster::Failure;
use crate::lifecycle::{Command, Departure, Situation, State, at_departure, next};
use crate::model::{Object, Uid, after, between, names, whole_second};
use crate::plan::{OwnerStatus, Policies, Policy};

impl Controller {
    /// Returns when to look at the owner again, even if nothing changes.
    pub(super) async fn reconcile(&self, uid: &Uid, bell: &Notify) -> Result<Option<Duration>, Failure> {
        let last = self.departed.get(uid).map(|last| last.clone());
        if let Some((last, policies)) = &last {
            self.note_departure(last, policies).await?;
            self.departed.remove(uid);
            self.expiries.close(uid);
        }
        let mut owner = self.owner(uid).map(OwnerStatus::Alive);
        let mut is_fresh = false;
        loop {
            let record = self.record(uid);
            let command = self.consider(uid, (owner.as_ref(), is_fresh), record.as_deref(), next);
            if !matches!(command, Command::Read | Command::Retry(_) | Command::CollectOrphans) {
                // The next sweep judges it afresh.
                self.orders.remove(uid);
            }
            return match (command, record) {
                (Command::Read, Some(record)) if !is_fresh => {
                    owner = Some(self.collector.locate(&record).await);
                    is_fresh = true;
                    continue;
                }
                (Command::Rest(again), _) => Ok(again),
                (Command::Retry(why), _) => Err(Failure::Unavailable(why)),
                (Command::Keep { owner, policy, state, finalizer, again }, _) => {
                    let describe_again = self.keep(&owner, &policy, &state, finalizer).await?;
                    self.attend_to_expiry(uid).await?;
                    Ok(describe_again.into_iter().chain(again).min())
                }
                (Command::Collect { owner, policy }, _) => self.collect(&owner, &policy, bell).await,
                (Command::CollectOrphans, Some(record)) => self.collect_orphans(&record, bell).await,
                (Command::Leave { state, owner }, record) => {
                    self.expiries.close(uid);
                    if let Some((state, record)) = state.zip(record) {
                        self.leave(&record, &state, last.is_some()).await?;
                    }
                    if let Some(owner) = owner {
                        self.set_finalizer(&owner, false).await?;
                    }
                    Ok(None)
                }
                (Command::Read | Command::CollectOrphans, _) => Ok(None),
            };
        }
    }

    /// Asks `decide` about the situation as the caches have it.
    pub(super) fn consider<T>(
        &self,
        uid: &Uid,
        (owner, is_fresh): (Option<&OwnerStatus>, bool),
        record: Option<&Record>,
        decide: impl FnOnce(Situation) -> T,
    ) -> T {
        let policies = self.collector.policies();
        let safeguards = self.collector.safeguards();
        let is_swept = self.orders.contains(uid);
        let now = self.now();
        decide(Situation { owner, is_fresh, record, is_swept, policies: &policies, safeguards: &safeguards, now })
    }

    /// Keeps the record and the finalizer of an owner whose cleanup is not running.
    async fn keep(
        &self,
        owner: &Object,
        policy: &Policy,
        state: &State,
        finalizer: bool,
    ) -> Result<Option<Duration>, Failure> {
        let (record, again) = self.describe(owner, policy, |status| state.show(status, self.now())).await?;
        if record.is_released_by_a_person() {
            return Ok(Some(Duration::ZERO));
        }
        let Err(failure) = self.set_finalizer(owner, finalizer).await else { return Ok(again) };
        if !failure.is_transient() {
            let refused = State::Alive(vec![Blocker::refused("patch", owner, &failure)]);
            self.write(&record, |status| refused.show(status, self.now())).await?;
        }
        Err(failure)
    }

    /// `was_seen_going` says that the owner's end is known to be just now.
    pub(super) async fn leave(&self, record: &Record, state: &State, was_seen_going: bool) -> Result<(), Failure> {
        let has_just_vanished = *state == State::Vanished && record.status.ended_at.is_none();
        if has_just_vanished && !was_seen_going && !record.status.by_name.is_empty() {
            // What names it by name counts if it is from a second before the end, and all that exists now should.
            let now = self.now();
            tokio::time::sleep(between(now, after(whole_second(now), Duration::from_millis(1001)))).await;
        }
        let show = |status: &mut TetherStatus| {
            if !status.phase.is_final() {
                state.show(status, self.now());
            }
        };
        self.write(record, show).await?;
        let owner = record.owner.reference();
        match state {
            State::Released(_) => info!(owner, "released: no policy enforces its cleanup any more"),
            _ if has_just_vanished => info!(owner, "the owner has vanished; the sweep will see to its dependents"),
            _ => {}
        }
        Ok(())
    }

    async fn note_departure(&self, last: &Object, policies: &Policies) -> Result<(), Failure> {
        let record = self.record(&last.uid);
        let decision = self
            .consider(&last.uid, (None, false), record.as_deref(), |situation| at_departure(last, policies, situation));
        match (decision, record) {
            (Some(Departure::DescribeUnder(policy)), _) => self.describe(last, &policy, |_| {}).await.map(drop),
            (Some(Departure::Release), Some(record)) => {
                self.leave(&record, &State::Released(ReleasedBy::Policy), true).await
            }
            _ => Ok(()),
        }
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
        {
            self.see_own_edit(now);
        }
        Ok(())
    }
}
