//! Whether an owner is alive, and whether it still wants its dependents.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::rules::recorded_match;
use super::{Policies, Protection};
use crate::api::{Phase, Record};
use crate::facts::Standing;
use crate::model::{Object, OwnerLink, has_passed};

const JUST: Duration = Duration::from_secs(60);

/// What became of an owner.
#[derive(Clone, Debug, PartialEq)]
pub enum OwnerStatus {
    Alive(Arc<Object>),
    /// The server said so of this very name, or of the kind's CRD.
    Gone,
    /// This object has its name now.
    Replaced(Arc<Object>),
    /// There is no record that says where to look.
    Unrecorded,
    Unreadable(String),
}

impl OwnerStatus {
    /// For an owner whose kind is not served, for the reason `why`. Only a read that finds its CRD gone proves anything.
    pub fn of_unserved(why: String, is_crd_gone: bool) -> Self {
        if is_crd_gone { Self::Gone } else { Self::Unreadable(why) }
    }

    /// For the owner with `uid`, from what has its name now.
    pub fn of(uid: &str, namesake: Option<Arc<Object>>) -> Self {
        match namesake {
            Some(object) if *object.uid == *uid => Self::Alive(object),
            Some(object) => Self::Replaced(object),
            None => Self::Gone,
        }
    }
}

/// The owner in `record` as it was while it terminated, if its cleanup has only just ended. What was read a moment ago
/// may have gone in that cleanup. An older label proves no delete: a sweep may never take its object.
pub fn just_collected(record: &Record, now: Timestamp) -> Option<Object> {
    let status = &record.status;
    let ended = status.ended_at.filter(|ended| !has_passed(JUST, *ended, now))?;
    if !record.is_evidence() || status.phase != Phase::Collected || status.keep_dependents {
        return None;
    }
    Some(Object { deleted: Some(ended), ..record.owner.stand_in(&record.owner_uid) })
}

impl Standing {
    /// Of an owner that is named by UID. `Err` says why that is not known.
    pub fn by_uid(
        link: &OwnerLink,
        record: Option<&Record>,
        owner: &OwnerStatus,
        (policies, protection): (&Policies, &Protection),
        now: Timestamp,
    ) -> Result<Self, String> {
        let live = Self::Live(record.map(|record| recorded_match(record, link)).unwrap_or_default());
        Ok(match (owner, record) {
            (OwnerStatus::Unreadable(why), _) => return Err(why.clone()),
            (_, Some(record)) if record.is_evidence() && record.status.phase == Phase::Collected => Self::Over,
            (_, Some(record)) if record.is_released_by_a_person() && matches!(owner, OwnerStatus::Alive(_)) => live,
            (OwnerStatus::Alive(owner), _) => Self::of_live(link, owner, policies, protection, now),
            // After a restore, the new owner has yet to adopt them.
            (OwnerStatus::Replaced(_), _) => live,
            (_, Some(record)) if record.status.keep_dependents => live,
            _ => Self::Over,
        })
    }

    /// Of what has the name that `link` gives. It is an owner only if a policy with that mapping selects it.
    pub fn by_name(
        link: &OwnerLink,
        namesake: Option<&Object>,
        (policies, protection): (&Policies, &Protection),
        now: Timestamp,
    ) -> Self {
        let is_owner = |object: &&Object| {
            !protection.covers(object) && policies.selecting(object).any(|policy| policy.links.contains(link))
        };
        namesake.filter(is_owner).map_or(Self::Over, |owner| Self::of_live(link, owner, policies, protection, now))
    }

    fn of_live(link: &OwnerLink, owner: &Object, policies: &Policies, protection: &Protection, now: Timestamp) -> Self {
        match policies.governing(owner, protection) {
            Some(policy) if policy.may_collect(owner, now) && !owner.keeps_dependents() => Self::Over,
            policy => {
                Self::Live(policy.and_then(|policy| policy.terms(link)).map(|terms| terms.matching).unwrap_or_default())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::*;
    use super::*;

    #[test]
    fn only_a_cleanup_of_the_last_minute_counts_as_under_way() {
        let owner = object("Widget", "owner", &[], &[]);
        let counts = |status, now| just_collected(&record(&owner, 0, status), at(now)).is_some();
        let collected = json!({"phase": "Collected", "endedAt": at(100)});
        assert!(counts(collected.clone(), 130));
        assert!(!counts(collected, 200));
        assert!(!counts(json!({"phase": "Released", "endedAt": at(100)}), 130));
        assert!(!counts(json!({"phase": "Collected", "endedAt": at(100), "keepDependents": true}), 130));
    }
}
