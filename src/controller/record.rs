//! Writes an owner's record. Each new blocker or wait is logged and becomes an Event here, once.

use std::sync::Arc;
use std::time::Duration;

use tracing::warn;

use super::Controller;
use crate::api::{OwnerName, Record, ReleasedBy, TetherStatus};
use crate::cluster::Failure;
use crate::facts::{Container, RESTORE};
use crate::lifecycle::{Census, describe};
use crate::model::{Object, Uid, between};
use crate::plan::{Policy, Rules};

impl Controller {
    /// Changes the status of `record`, unless a person has released it meanwhile.
    pub(super) async fn write(
        &self,
        record: &Record,
        change: impl Fn(&mut TetherStatus),
    ) -> Result<Arc<Record>, Failure> {
        let guarded = |status: &mut TetherStatus| {
            if status.released_by != Some(ReleasedBy::Person) || status.record_uid != record.uid {
                change(status);
            }
        };
        self.write_anyway(record, guarded).await
    }

    pub(super) async fn write_anyway(
        &self,
        record: &Record,
        change: impl Fn(&mut TetherStatus),
    ) -> Result<Arc<Record>, Failure> {
        // Boxed, or every owner that waits would keep the room for it.
        let written = match Box::pin(self.collector.cluster.edit_record(record, change)).await {
            Ok(written) if written.resource_version == record.resource_version => Arc::new(written),
            Ok(written) => {
                let written = Arc::new(written);
                self.records.insert_unless_behind(written.clone());
                // A conflict may have brought in another's change, which the watch will now take for known.
                if written.is_taken_over_since(record) {
                    self.workers.wake(&record.owner_uid);
                }
                written
            }
            Err(failure) => {
                if matches!(failure, Failure::NotFound { .. }) {
                    self.records.remove(&record.owner_uid);
                }
                return Err(failure);
            }
        };
        self.announce(&written);
        Ok(written)
    }

    /// The record as it was before a write cannot tell what is new: the answer to an earlier one may have been lost.
    fn announce(&self, record: &Record) {
        let uid = &record.owner_uid;
        let status = &record.status;
        let blockers = status.blockers.iter().map(|b| ((format!("{:?}", b.reason), b.object.clone()), &b.message));
        let waiting =
            status.waiting.iter().map(|waiting| ((waiting.reason.clone(), waiting.message.clone()), &waiting.message));
        let known = self.announced.remove(uid).map(|(_, known)| known).unwrap_or_default();
        let mut told = Vec::new();
        for (cause, message) in blockers.chain(waiting) {
            if !known.contains(&cause) {
                self.raise(uid, &record.owner, &cause.0, message);
            }
            told.push(cause);
        }
        if !told.is_empty() {
            self.announced.insert(uid.clone(), told);
        }
    }

    /// Logs a warning, and sends it as an Event in a task that outlives the cleanup.
    pub(super) fn raise(&self, uid: &Uid, owner: &OwnerName, reason: &str, message: &str) {
        warn!(owner = owner.reference(), uid = &**uid, reason, "{message}");
        let cluster = self.collector.cluster.clone();
        let uid = uid.clone();
        let owner = owner.clone();
        let reason = reason.to_owned();
        let message = message.to_owned();
        tokio::spawn(async move { cluster.warn(&uid, &owner, &reason, &message).await });
    }

    /// The rules for an owner that exists, as the caches have them. `more` are further records of its name.
    pub(super) fn rules_for(&self, owner: &Object, record: Option<&Record>, more: &[Record]) -> Rules {
        let policies = self.collector.policies();
        let protection = self.collector.protection();
        let goes_by_name = policies.names_of(&owner.kind.id).next().is_some();
        let cached = if goes_by_name { self.namesakes(&OwnerName::of(owner)) } else { Vec::new() };
        let namesakes: Vec<&Record> = cached.iter().map(|record| &**record).chain(more).collect();
        Rules::for_owner(owner, record, &namesakes, &policies, &protection)
    }

    pub(super) fn nominees(&self, rules: &Rules) -> Vec<Arc<Object>> {
        self.index.objects(rules.links.iter().map(|(_, owner)| owner))
    }

    /// Makes sure that `owner` has a record that is evidence and describes it, and then applies `change` as well. Also
    /// returns when it is worth describing again.
    pub(super) async fn describe(
        &self,
        owner: &Object,
        policy: &Policy,
        change: impl Fn(&mut TetherStatus),
    ) -> Result<(Arc<Record>, Option<Duration>), Failure> {
        let cluster = &self.collector.cluster;
        let name = OwnerName::of(owner);
        let record = match self.record(&owner.uid) {
            Some(record) => record,
            None => Box::pin(cluster.create_record(&owner.uid, &name)).await?.into(),
        };
        if !record.owner.is(&name) {
            // It would send the sweep to look for the owner in the wrong place.
            cluster.delete_record(&record).await?;
            self.records.remove(&owner.uid);
            return Err(Failure::Conflict(format!("the record {} named another owner", owner.uid)));
        }
        let rules = self.rules_for(owner, Some(&record), &[]);
        let mut census = Census::of(&rules, &self.nominees(&rules));
        let mut again = None;
        // Kubernetes empties a Namespace as soon as it is deleted, so where its contents came from is noted before.
        if census.has_foreign_restore && owner.kind.is_namespace() {
            let restores =
                Box::pin(self.collector.restores_in(&Container::as_founded(&owner.name, owner.created))).await;
            census.restores.extend(restores.unwrap_or_default());
            let age = between(owner.created, self.now());
            if age < RESTORE {
                again = Some((age / 4).max(Duration::from_secs(2)));
            }
        }
        let describe = |status: &mut TetherStatus| {
            describe(status, &record.uid, owner, policy, &census);
            change(status);
        };
        Ok((self.write(&record, describe).await?, again))
    }
}
