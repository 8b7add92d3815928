//! `tether history`: what the records say went, when and why.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::api::{Left, OwnerName, Phase, Record, ReleasedBy};
use crate::cluster::{Cluster, Failure, record_kind};
use crate::model::GroupKind;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub owner: OwnerName,
    pub owner_uid: String,
    pub policy: String,
    pub phase: Phase,
    pub cause: String,
    /// Absent while a cleanup is under way.
    pub ended_at: Option<Timestamp>,
    pub deleted: i64,
    pub kinds: BTreeMap<String, i64>,
    pub deleted_objects: Vec<String>,
    pub kept: i64,
    pub kept_objects: Vec<String>,
    /// What was left for a person, and why.
    pub left: Vec<Left>,
    pub complete: bool,
    /// Why it is not complete.
    pub gaps: Vec<String>,
    /// Whether more may have gone than is counted.
    #[serde(skip)]
    is_undercounted: bool,
}

impl Entry {
    /// `None` if nothing has happened to the owner.
    pub fn of(record: &Record) -> Option<Self> {
        let status = &record.status;
        if record.is_understood && status.history.is_none() && status.deleted == 0 && status.phase == Phase::Active {
            return None;
        }
        let history = status.history.clone().unwrap_or_default();
        let counted = history.kinds.values().sum::<i64>();
        let named = history.deleted.len() as i64;
        let is_of_an_older_release =
            counted != status.deleted || (status.history.is_none() && status.phase == Phase::Collecting);
        let undercounts = [
            (!record.is_understood, "a later release wrote the record"),
            (history.open, "a cleanup is under way, or its process was killed: more may have gone than is counted"),
            (history.interrupted, "a cleanup was cut off, or an answer was lost: more may have gone than is counted"),
            (is_of_an_older_release, "a release that keeps no history did some of the work"),
        ];
        let mut gaps: Vec<String> =
            undercounts.iter().filter(|(holds, _)| *holds).map(|(_, why)| why.to_string()).collect();
        let is_undercounted = !gaps.is_empty();
        if named < counted {
            gaps.push(format!(
                "it names only the first {named} of the {counted} that were deleted; the log has them all"
            ));
        }
        if (history.kept.len() as i64) < status.kept {
            gaps.push(format!("it names only {} of the {} that were kept", history.kept.len(), status.kept));
        }
        if history.left_more {
            gaps.push(format!(
                "it names only {} of those that were left; `tether audit` has them all",
                history.left.len()
            ));
        }
        let cause = match status.released_by {
            _ if !history.cause.is_empty() && (status.deleted > 0 || status.released_by.is_none()) => history.cause,
            Some(ReleasedBy::Person) => "ReleasedByPerson".into(),
            Some(_) => "ReleasedByPolicy".into(),
            None => String::new(),
        };
        Some(Self {
            owner: record.owner.clone(),
            owner_uid: record.owner_uid.to_string(),
            policy: status.policy.clone(),
            phase: status.phase,
            cause,
            ended_at: status.ended_at,
            deleted: status.deleted,
            kinds: history.kinds,
            deleted_objects: history.deleted,
            kept: status.kept,
            kept_objects: history.kept,
            left: history.left,
            complete: gaps.is_empty(),
            gaps,
            is_undercounted,
        })
    }

    pub fn names(&self, reference: &str) -> bool {
        self.deleted_objects.iter().chain(&self.kept_objects).any(|name| name == reference)
            || self.left.iter().any(|left| left.object == reference)
    }

    /// Whether the object with this REF may have gone with this owner, although it is not named.
    pub fn may_hide(&self, reference: &str) -> bool {
        let kind = reference.split('/').next().unwrap_or_default();
        let named = self.deleted_objects.iter().filter(|name| name.split('/').next() == Some(kind)).count();
        self.is_undercounted || self.kinds.get(kind).is_some_and(|deleted| *deleted > named as i64)
    }
}

/// Which records to tell of.
pub struct Filter<'a> {
    /// A UID or a REF.
    pub owner: Option<&'a str>,
    /// The REF of an object that went or was kept.
    pub object: Option<&'a str>,
    /// The owners' namespace. It counts only without an owner and an object.
    pub namespace: Option<&'a str>,
    /// Only what has ended since, or has not ended.
    pub since: Option<Timestamp>,
}

impl Filter<'_> {
    fn admits(&self, record: &Record) -> bool {
        if let (Some(ended), Some(since)) = (record.status.ended_at, self.since)
            && ended < since
        {
            return false;
        }
        match self.owner {
            Some(owner) => *record.owner_uid == *owner || record.owner.reference() == owner,
            None => self.object.is_some() || self.namespace.is_none_or(|only| record.owner.namespace == only),
        }
    }
}

/// Both lists are oldest first.
#[derive(Default)]
pub struct History {
    pub entries: Vec<Entry>,
    /// Those that do not name the object, but may have taken it.
    pub perhaps: Vec<Entry>,
}

/// Keeps no record that `filter` passes over, so its memory grows only with what it shows.
pub async fn read(cluster: &Cluster, filter: &Filter<'_>) -> Result<History, Failure> {
    let mut history = History::default();
    let note = |record: Record| {
        if !filter.admits(&record) {
            return;
        }
        let Some(entry) = Entry::of(&record) else { return };
        if filter.object.is_none_or(|object| entry.names(object)) {
            history.entries.push(entry);
        } else if filter.object.is_some_and(|object| entry.may_hide(object)) {
            history.perhaps.push(entry);
        }
    };
    cluster.list(&record_kind(), "", None, note).await?;
    for entries in [&mut history.entries, &mut history.perhaps] {
        entries.sort_by_cached_key(|entry| (entry.ended_at.unwrap_or(Timestamp::MAX), entry.owner.reference()));
    }
    Ok(history)
}

/// The kinds of all owners that have a record, which need not be served any more.
pub async fn owner_kinds(cluster: &Cluster) -> Result<BTreeSet<GroupKind>, Failure> {
    let mut kinds = BTreeSet::new();
    let note = |record: Record| {
        kinds.insert(record.owner.id());
    };
    cluster.list(&record_kind(), "", None, note).await?;
    Ok(kinds)
}
