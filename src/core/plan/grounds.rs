//! Why a cleanup may delete, and the check that this still holds. It is made on live reads, just before the deletes.

use std::sync::Arc;

use jiff::Timestamp;

use super::namesakes::newest;
use super::{OwnerStatus, Policies, Policy, Rules, Safeguards};
use crate::api::{Blocker, Mode, OwnerName, Record};
use crate::model::Object;

#[derive(Clone, Debug)]
pub enum Grounds {
    /// An owner that is being deleted, and that a finalizer holds.
    Deleted { owner: Arc<Object>, policy: Arc<Policy>, has_expired: bool },
    /// An owner that its record proves to have existed, and that is gone. The periodic sweep gives the policy, and
    /// collects only while that stays as it is.
    Orphaned { record: Record, policy: Option<Arc<Policy>> },
    /// A UID that a person chose. Without a record, complete lists have been seen to lack it. Only a person who named
    /// this very UID may mean an owner that has been replaced.
    Chosen { record: Option<Record>, is_named: bool },
    /// Objects that a person has reviewed. The text says whose they were.
    Reviewed(String),
}

/// The state of the cluster that grounds rest on.
pub struct Readings<'a> {
    pub owner: &'a OwnerStatus,
    pub record: Option<&'a Record>,
    /// The records of the owner's name. They are read only for an owner that is gone, and goes by name.
    pub namesakes: &'a [&'a Record],
    pub policies: &'a Policies,
    pub safeguards: &'a Safeguards,
}

impl Grounds {
    /// For the log and the history.
    pub fn cause(&self) -> &'static str {
        match self {
            Self::Deleted { has_expired: true, .. } => "Expired",
            Self::Deleted { .. } => "OwnerDeleted",
            Self::Orphaned { policy: Some(_), .. } => "Sweep",
            Self::Orphaned { policy: None, .. } | Self::Chosen { .. } => "ManualSweep",
            Self::Reviewed(_) => "ReviewedFinding",
        }
    }

    pub fn owner_name(&self) -> Option<OwnerName> {
        match self {
            Self::Deleted { owner, .. } => Some(OwnerName::of(owner)),
            Self::Orphaned { record, .. } | Self::Chosen { record: Some(record), .. } => Some(record.owner.clone()),
            Self::Chosen { record: None, .. } | Self::Reviewed(_) => None,
        }
    }

    /// Whether the cleanup that began with these rules and Safeguards may go on. `Err` if that cannot be told.
    pub fn still_apply(
        &self,
        (rules, before): (&Rules, &Safeguards),
        readings: &Readings,
        now: Timestamp,
    ) -> Result<bool, Blocker> {
        let Readings { owner, record, policies, safeguards, .. } = *readings;
        let is_unchanged = safeguards.pause.is_none()
            && (&safeguards.protection, &safeguards.exclusions) == (&rules.protection, &before.exclusions)
            && policies.links().iter().all(|link| rules.all_links.contains(link))
            && record.is_none_or(|record| record.is_understood);
        if is_unchanged
            && let OwnerStatus::Unreadable(why) = owner
            && let Some(name) = self.owner_name()
        {
            return Err(Blocker::owner_unread(&name.reference(), why));
        }
        let keeps_no_more = |record: &Record| rules.keep_dependents || !record.status.keep_dependents;
        let still_has_the_name = |before: &Record| {
            let rests_on_the_name =
                rules.goes_by_name() && rules.name_evidence.as_ref().is_some_and(|evidence| evidence.is_newest);
            let has_been_released = record.is_none_or(|now| now.status.released_by != before.status.released_by);
            !rests_on_the_name
                || (newest(readings.namesakes).is_some_and(|newest| newest.uid == before.uid) && !has_been_released)
        };
        let applies = match (self, owner) {
            (Self::Deleted { policy, .. }, OwnerStatus::Alive(owner)) => {
                record.is_some_and(|record| record.is_evidence() && record.status.released_by.is_none())
                    && policies.governing(owner, &rules.protection).as_ref() == Some(policy)
                    && policy.may_collect(owner, now)
                    && (rules.keep_dependents || !owner.keeps_dependents())
            }
            (Self::Orphaned { record: before, policy }, OwnerStatus::Gone) => {
                record.is_some_and(|record| {
                    record.permits_a_sweep() && keeps_no_more(record) && !policies.only_reports(record)
                }) && policy.as_ref().is_none_or(|p| {
                    p.mode == Mode::Enforce && p.is_guarded && policies.behind(before).as_ref() == Some(p)
                }) && still_has_the_name(before)
            }
            (Self::Chosen { record: Some(before), .. }, OwnerStatus::Gone) => still_has_the_name(before),
            (Self::Chosen { record: Some(_), is_named }, OwnerStatus::Replaced(_)) => {
                *is_named && !rules.goes_by_name()
            }
            // A restore that is under way may have brought the record since.
            (Self::Chosen { record: None, .. }, _) => record.is_none(),
            (Self::Reviewed(_), _) => true,
            _ => false,
        };
        Ok(is_unchanged && applies)
    }
}
