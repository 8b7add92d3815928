//! Whose dependents a cleanup deletes, and the live proof of that which comes before the deletes.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::Cleanup;
use crate::api::{Mode, OwnerName, Phase, Reason, Record};
use crate::collect::Obstacle;
use crate::model::Object;
use crate::plan::{OwnerStatus, Policies, Policy, Rules};

/// How long a proof is good for.
const PROOF: Duration = Duration::from_secs(2);

pub enum Subject {
    /// An owner that is being deleted, and that a finalizer holds.
    Going { owner: Arc<Object>, policy: Arc<Policy> },
    /// An owner that its record proves to have existed, and that is gone. With a policy, only while that is enforced.
    Gone { record: Record, policy: Option<Arc<Policy>> },
    /// A UID that a person chose. Without a record, the caller has seen complete lists lack it. Only a person who named
    /// this very UID may mean an owner that has been replaced.
    Chosen { record: Option<Record>, by_name: bool },
}

impl Subject {
    pub(super) fn began(&self) -> Timestamp {
        match self {
            Self::Going { owner, .. } => owner.deleted.unwrap_or_default(),
            _ => Timestamp::now(),
        }
    }

    pub(super) fn name(&self) -> Option<OwnerName> {
        match self {
            Self::Going { owner, .. } => Some(OwnerName::of(owner)),
            Self::Gone { record, .. } | Self::Chosen { record: Some(record), .. } => Some(record.owner.clone()),
            Self::Chosen { record: None, .. } => None,
        }
    }

    /// Whether `policies`, which were just listed, still say what the cleanup began under.
    pub(super) fn stands_under(&self, policies: &Policies, rules: &Rules) -> bool {
        policies.labels().iter().all(|label| rules.labels.contains(label))
            && match self {
                Self::Going { owner, policy } => policies.governing(owner, &rules.protection) == Some(policy),
                Self::Gone { policy: Some(policy), .. } => {
                    policy.mode == Mode::Enforce && policies.sound.contains(policy)
                }
                Self::Gone { policy: None, .. } | Self::Chosen { .. } => true,
            }
    }
}

impl Cleanup<'_> {
    /// Reads the owner again, unless that has just been done. `Ok(false)` calls the cleanup off.
    pub(super) async fn prove(&mut self) -> Result<bool, Obstacle> {
        if self.proven.is_some_and(|at| at.elapsed() < PROOF) {
            return Ok(true);
        }
        let (began, cluster) = (Instant::now(), &self.collector.cluster);
        let holds = match &self.subject {
            Subject::Going { owner, policy } => {
                let now = cluster.refresh(owner).await.map_err(|failure| Obstacle::refused("get", owner, &failure))?;
                now.is_some_and(|now| {
                    policy.is_due(&now)
                        && self.collector.policies().governing(&now, &self.rules.protection) == Some(policy)
                        && (self.rules.keep_dependents || !now.keeps_dependents())
                })
            }
            Subject::Gone { record, .. } => {
                let now = cluster.record(&record.owner_uid).await.map_err(|failure| Obstacle::no_server(&failure))?;
                let counts = |now: Record| {
                    now.is_evidence()
                        && now.status.phase != Phase::Released
                        && now.status.keep_dependents == self.rules.keep_dependents
                };
                now.is_some_and(counts) && self.whereabouts(record).await? == OwnerStatus::Gone
            }
            Subject::Chosen { record: Some(record), by_name } => match self.whereabouts(record).await? {
                OwnerStatus::Replaced(_) => *by_name,
                whereabouts => whereabouts == OwnerStatus::Gone,
            },
            Subject::Chosen { record: None, .. } => {
                // A restore that is under way may have brought the record since.
                cluster.record(&self.rules.owner).await.map_err(|failure| Obstacle::no_server(&failure))?.is_none()
            }
        };
        self.proven = Some(began);
        Ok(holds)
    }

    async fn whereabouts(&self, record: &Record) -> Result<OwnerStatus, Obstacle> {
        match self.collector.locate(record).await {
            OwnerStatus::Unreadable(why) => {
                let name = record.owner.reference();
                let message =
                    format!("Cannot tell whether {name} exists, so nothing is deleted until it can be read: {why}");
                Err(Obstacle::new(Reason::Unavailable, name, message))
            }
            whereabouts => Ok(whereabouts),
        }
    }
}
