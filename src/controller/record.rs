//! Writes an owner's record. Each new blocker is logged and becomes an Event here, once.

use std::sync::Arc;

use tracing::warn;

use super::Controller;
use crate::api::{OwnerName, Phase, Reason, Record, ReleasedBy, SeenKind, TetherStatus};
use crate::cluster::Failure;
use crate::model::{Object, Origin, Uid};
use crate::plan::{Policy, Role, Standings};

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
        let cluster = &self.collector.cluster;
        let written = match cluster.edit_record(record, guarded).await {
            Ok(written) if written.resource_version == record.resource_version => Arc::new(written),
            Ok(written) => {
                let written = Arc::new(written);
                self.records.insert(record.owner_uid.clone(), written.clone());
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
        let (uid, blockers) = (&record.owner_uid, &record.status.blockers);
        let known = self.announced.remove(uid).map(|(_, known)| known).unwrap_or_default();
        for blocker in blockers {
            if !known.iter().any(|old| old.reason == blocker.reason && old.object == blocker.object) {
                self.raise(uid, &record.owner, blocker.reason, &blocker.message);
            }
        }
        if !blockers.is_empty() {
            self.announced.insert(uid.clone(), blockers.clone());
        }
    }

    /// Logs what holds an owner up, and sends the Event in a task that outlives the cleanup.
    pub(super) fn raise(&self, uid: &Uid, owner: &OwnerName, reason: Reason, message: &str) {
        let reason = format!("{reason:?}");
        warn!(owner = owner.reference(), uid = &**uid, reason, "{message}");
        let (cluster, uid, owner, message) =
            (self.collector.cluster.clone(), uid.clone(), owner.clone(), message.to_owned());
        tokio::spawn(async move { cluster.warn(&uid, &owner, &reason, &message).await });
    }

    /// Makes sure that `owner` has a record that is evidence and describes it, and then applies `change` as well.
    pub(super) async fn describe(
        &self,
        owner: &Object,
        policy: &Policy,
        change: impl Fn(&mut TetherStatus),
    ) -> Result<Arc<Record>, Failure> {
        let (cluster, name) = (&self.collector.cluster, OwnerName::of(owner));
        let record = match self.record(&owner.uid) {
            Some(record) => record,
            None => cluster.create_record(&owner.uid, &name).await?.into(),
        };
        if record.owner.reference() != name.reference() {
            // It would send the sweep to look for the owner in the wrong place.
            cluster.delete_record(&record).await?;
            self.records.remove(&owner.uid);
            return Err(Failure::Conflict(format!("the record {} named another owner", owner.uid)));
        }
        let rules = self.collector.policies().rules_for(policy, owner, &self.collector.settings.protection);
        let (mut dependents, mut kinds) = (0, Vec::new());
        for object in self.index.objects(&owner.uid) {
            let role = rules.role(&object, &Standings::new());
            dependents += i64::from(matches!(role, Role::Dependent | Role::Undecided(_)));
            if !matches!(role, Role::Unrelated | Role::Copy(_)) && !kinds.contains(&object.kind) {
                kinds.push(object.kind.clone());
            }
        }
        let describe = |status: &mut TetherStatus| {
            if status.record_uid != record.uid || status.phase == Phase::Released {
                let kinds =
                    if status.record_uid == record.uid { std::mem::take(&mut status.kinds) } else { Vec::new() };
                *status = TetherStatus { record_uid: record.uid.clone(), kinds, ..TetherStatus::default() };
            }
            (status.policy, status.label) = (policy.name.clone(), policy.label.clone());
            (status.matching, status.mode) = (policy.matching, policy.mode);
            status.owner_crd = (owner.kind.origin == Origin::Custom).then(|| owner.kind.resource());
            // Once the owner is being deleted, a wish to keep the dependents is not taken back.
            status.keep_dependents = owner.keeps_dependents()
                || (owner.is_terminating() && status.keep_dependents && status.phase != Phase::Active);
            status.dependents = dependents;
            status.kinds.extend(kinds.iter().map(|kind| SeenKind::of(kind)));
            status.kinds.sort();
            status.kinds.dedup();
            change(status);
        };
        self.write(&record, describe).await
    }
}
