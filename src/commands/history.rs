//! `tether history`: what the records say went, when and why.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::api::{OwnerName, Phase, Record, ReleasedBy};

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
            complete: gaps.is_empty(),
            gaps,
            is_undercounted,
        })
    }

    pub fn names(&self, reference: &str) -> bool {
        self.deleted_objects.iter().chain(&self.kept_objects).any(|name| name == reference)
    }

    /// Whether the object with this REF may have gone with this owner, although it is not named.
    pub fn may_hide(&self, reference: &str) -> bool {
        let kind = reference.split('/').next().unwrap_or_default();
        let named = self.deleted_objects.iter().filter(|name| name.split('/').next() == Some(kind)).count();
        self.is_undercounted || self.kinds.get(kind).is_some_and(|deleted| *deleted > named as i64)
    }
}

/// Oldest first. With `since`, only what ended since, or has not ended.
pub fn entries<'a>(records: impl Iterator<Item = &'a Record>, since: Option<Timestamp>) -> Vec<Entry> {
    let mut entries: Vec<Entry> = records.filter_map(Entry::of).collect();
    entries.retain(|entry| entry.ended_at.zip(since).is_none_or(|(ended, since)| ended >= since));
    entries.sort_by_cached_key(|entry| (entry.ended_at.unwrap_or(Timestamp::MAX), entry.owner.reference()));
    entries
}
