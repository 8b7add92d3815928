//! What a labelled object is when its owner is not known to be alive.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Role;
use crate::api::{Phase, Record};
use crate::model::Object;

/// In the order of a report: the harmful first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Finding {
    DeadReference,
    Stuck,
    Orphaned,
    Blocked,
    Abandoned,
    Replaced,
    Late,
    Unknown,
    Copy,
    BadOwnerRef,
    Unverified,
}

/// What became of the object that a UID stands for.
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

/// The finding for `object`, whose `role` was decided with the sweep's lateness. `record` is the one for its label.
pub fn judge(object: &Object, role: &Role, record: Option<&Record>, owner: &OwnerStatus) -> Option<Finding> {
    let counts = record.is_some_and(|record| record.is_evidence() && record.status.phase != Phase::Released);
    let is_gone = matches!(owner, OwnerStatus::Gone | OwnerStatus::Replaced(_));
    match (role, owner) {
        (Role::Unrelated, _) | (_, OwnerStatus::Alive(_)) => None,
        (Role::Copy(_), _) if object.controller().is_some() => None,
        (Role::Copy(_), _) if is_gone => Some(Finding::Copy),
        (_, OwnerStatus::Replaced(_)) => Some(Finding::Replaced),
        (Role::Kept(_) | Role::Protected, _) => None,
        (Role::Late, _) => Some(Finding::Late),
        (Role::Dependent, OwnerStatus::Gone) if counts => Some(Finding::Orphaned),
        _ => Some(Finding::Unknown),
    }
}
