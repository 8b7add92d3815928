//! Carries out what `lifecycle::expiry` says that one owner needs. It runs in that owner's worker.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dashmap::DashMap;
use jiff::Timestamp;
use tracing::info;

use super::Controller;
use super::alarms::Alarms;
use crate::api::{Blocker, Expired, Failed, Notice, OwnerName, Record, TetherStatus};
use crate::cluster::Failure;
use crate::collect::{Expiring, ExpiryOutcome};
use crate::lifecycle::expiry::{self, Hold, Ledger, Situation, Step};
use crate::model::{Object, Uid, after, between};
use crate::plan::{Due, Obstacle};

/// The shortest and the longest time between two looks at what blocks an expiry.
const LOOK_AGAIN: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(60));
/// The pause after live reads have called a delete off, in which the watches can catch up.
const CATCH_UP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Expiries {
    pub alarms: Alarms,
    ledger: Mutex<Ledger>,
    looks: DashMap<Uid, Look>,
}

/// The last look at an owner whose expiry is blocked.
#[derive(Clone)]
struct Look {
    owner: Arc<Object>,
    obstacle: Obstacle,
    again: Timestamp,
}

impl Expiries {
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For an owner that is gone or released.
    pub fn close(&self, owner: &Uid) {
        self.alarms.set(owner, None);
        self.ledger().close(owner);
        self.looks.remove(owner);
    }
}

impl Controller {
    pub(super) async fn attend_to_expiry(&self, uid: &Uid) -> Result<(), Failure> {
        let Some(owner) = self.owner(uid) else { return Ok(()) };
        let Some(record) = self.record(uid) else { return Ok(()) };
        let now = self.now();
        let step = expiry::next(Situation {
            owner: &owner,
            record: &record,
            policies: &self.collector.policies(),
            safeguards: &self.collector.safeguards(),
            catalog: &self.collector.catalog(),
            now,
        });
        let step = self.expiries.ledger().admit(&record, step, now);
        let again = match step {
            Step::Rest(until) => until,
            Step::Wait { deadline, hold, until } => {
                self.expiries.looks.remove(uid);
                Box::pin(self.wait_to_expire(&owner, &record, deadline, hold)).await?;
                until
            }
            Step::Recheck(due) => Some(Box::pin(self.recheck(self.expiring(owner, &record, due), &record)).await?),
            Step::Notify(due) => Some(Box::pin(self.notify(&owner, &record, &due)).await?),
            Step::Delete(due) => Box::pin(self.expire(self.expiring(owner, &record, due), &record)).await?,
        };
        self.expiries.alarms.set(uid, again);
        Ok(())
    }

    fn expiring(&self, owner: Arc<Object>, record: &Record, due: Due) -> Expiring {
        let mut rules = self.rules_for(&owner, Some(record), &[]);
        let is_inside = |other: &Object| {
            if owner.kind.is_namespace() { other.namespace == owner.name } else { other.kind.resource() == *owner.name }
        };
        if owner.kind.is_container() {
            // One that keeps its dependents counts like an owner elsewhere.
            let inside = self.owners.iter().filter(|other| is_inside(other) && !other.keeps_dependents());
            let keys = inside.flat_map(|other| [other.uid.clone(), other.reference().into()]);
            rules.owners_inside = Some(Arc::new(keys.collect()));
        }
        Expiring { owner, rules: Arc::new(rules), due }
    }

    async fn wait_to_expire(
        &self,
        owner: &Object,
        record: &Record,
        deadline: Option<Timestamp>,
        hold: Option<Hold>,
    ) -> Result<(), Failure> {
        // The answer to its delete may have been lost, and the watch may lag.
        if record.status.expired().is_some() {
            let now = self.collector.cluster.refresh(owner).await?;
            if now.is_none_or(|now| now.is_terminating()) {
                return Ok(());
            }
        }
        self.expiries.ledger().forget(&owner.uid);
        let since = blocked_since(record).unwrap_or(self.now());
        let show = |status: &mut TetherStatus| {
            expiry::show(status, deadline, None);
            if let Some(hold) = &hold {
                hold.show(owner, status, since);
            }
        };
        let written = self.write(record, show).await?;
        // A blocker is announced with the write.
        if let Some(held) = written.status.expiry_hold()
            && !held.blocked
            && record.status.expiry_hold() != Some(held)
        {
            self.raise(&owner.uid, &record.owner, &held.reason, &held.message);
        }
        Ok(())
    }

    /// Returns when to look again.
    async fn block(
        &self,
        owner: &Arc<Object>,
        record: &Record,
        due: &Due,
        mut obstacle: Obstacle,
    ) -> Result<Timestamp, Failure> {
        if let Some(shown) = record.status.blockers.iter().find(|shown| obstacle.blocker.only_rewords(shown)) {
            obstacle.blocker = shown.clone();
        }
        self.wait_to_expire(owner, record, Some(due.at), Some(Hold::Blocked(obstacle.blocker.clone()))).await?;
        let now = self.now();
        let age = between(blocked_since(record).unwrap_or(now), now);
        let again = after(now, (age / 4).clamp(LOOK_AGAIN.0, LOOK_AGAIN.1));
        self.expiries.looks.insert(owner.uid.clone(), Look { owner: owner.clone(), obstacle, again });
        Ok(again)
    }

    async fn recheck(&self, expiring: Expiring, record: &Record) -> Result<Timestamp, Failure> {
        let Expiring { owner, due, .. } = &expiring;
        let last = self.expiries.looks.get(&owner.uid).map(|last| last.clone());
        if let Some(last) = &last
            && self.now() < last.again
            && last.owner.marks == owner.marks
        {
            return Ok(last.again);
        }
        match self.collector.rehearse_expiry(&expiring, last.as_ref().map(|last| &last.obstacle)).await {
            Ok(()) => self.notify(owner, record, due).await,
            Err(obstacle) => self.block(owner, record, due, obstacle).await,
        }
    }

    /// The notice runs only from when the API server has taken its Events. Returns when to ask again.
    async fn notify(&self, owner: &Arc<Object>, record: &Record, due: &Due) -> Result<Timestamp, Failure> {
        let (notice, message) = expiry::notice(owner, due, self.now());
        let mut places = vec![record.owner.clone()];
        if owner.kind.is_namespace() {
            // Those who work in a Namespace may not be able to read Events elsewhere.
            places.insert(0, OwnerName { namespace: owner.name.to_string(), ..record.owner.clone() });
        }
        for regarding in &places {
            match self.collector.cluster.must_warn(&owner.uid, regarding, "Expiring", &message).await {
                Ok(()) => {}
                Err(failure) if failure.is_general() => return Err(failure),
                Err(failure) => return self.block(owner, record, due, unwarned(owner, &failure).into()).await,
            }
        }
        let notice = Notice { sent_at: self.now(), ..notice };
        self.write(record, |status| expiry::show(status, Some(due.at), Some(notice.clone()))).await?;
        self.expiries.looks.remove(&owner.uid);
        info!(owner = owner.reference(), uid = &*owner.uid, "{message}");
        Ok(notice.until)
    }

    async fn expire(&self, expiring: Expiring, record: &Record) -> Result<Option<Timestamp>, Failure> {
        let Expiring { owner, due, .. } = &expiring;
        // The record first: the cleanup reads its cause there, and the next leader what counts against the limit.
        let expired = Expired { at: self.now(), policy: due.policy.clone() };
        let marked = self.write(record, |status| status.set_expired(Some(expired.clone()))).await;
        let marked = marked.inspect_err(|_| self.expiries.ledger().forget(&owner.uid))?;
        let outcome = self.collector.expire(&expiring).await;
        let may_have_expired = match &outcome {
            Ok(ExpiryOutcome::Deleted(_)) => true,
            Ok(ExpiryOutcome::AlreadyDeleted | ExpiryOutcome::Blocked(_)) => record.status.expired().is_some(),
            Ok(ExpiryOutcome::CalledOff) => false,
            Err(failure) => failure.may_have_happened() || record.status.expired().is_some(),
        };
        let record = if may_have_expired {
            self.expiries.ledger().count(&owner.uid, self.now());
            marked
        } else {
            self.expiries.ledger().forget(&owner.uid);
            self.write(&marked, |status| status.set_expired(None)).await?
        };
        match outcome? {
            ExpiryOutcome::Deleted(now) => {
                if let Some(now) = now {
                    self.see_own_edit(*now);
                }
                Ok(None)
            }
            ExpiryOutcome::AlreadyDeleted => Ok(None),
            ExpiryOutcome::CalledOff => Ok(Some(after(self.now(), CATCH_UP))),
            ExpiryOutcome::Blocked(obstacle) => self.block(owner, &record, due, *obstacle).await.map(Some),
        }
    }
}

fn blocked_since(record: &Record) -> Option<Timestamp> {
    if !record.status.is_expiry_blocked() {
        return None;
    }
    Some(record.status.blockers.first()?.since)
}

fn unwarned(owner: &Object, failure: &Failure) -> Blocker {
    let name = owner.reference();
    let advice = format!("{name} does not expire without a notice. Let kube-tether create Events about it.");
    Failed::from(failure).after(name, &advice)
}
