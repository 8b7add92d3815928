//! Whether an owner is alive, and whether it still wants its dependents.

use std::sync::Arc;

use jiff::Timestamp;

use super::rules::recorded_match;
use super::{Policies, Protection};
use crate::api::{Phase, Record};
use crate::facts::Standing;
use crate::model::{Object, OwnerLink};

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
