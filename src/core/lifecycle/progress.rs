//! How far a cleanup has come. It is all that one cleanup hands on to the next, through the record.

use std::collections::BTreeSet;

use crate::api::{Blocker, Child, History, Phase, Reason, SeenKind, TetherStatus};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    pub remaining: usize,
    pub deleted: usize,
    pub kept: usize,
    pub kinds: BTreeSet<SeenKind>,
    pub unverified: Vec<String>,
    pub blockers: Vec<Blocker>,
    pub children: Vec<Child>,
    pub history: Option<History>,
}

impl Progress {
    /// As the record shows it.
    pub fn of(status: &TetherStatus) -> Self {
        let undated = |blocker: &Blocker| Blocker::new(blocker.reason, &blocker.object, blocker.message.clone());
        Self {
            remaining: status.dependents.try_into().unwrap_or_default(),
            deleted: status.deleted.try_into().unwrap_or_default(),
            kept: status.kept.try_into().unwrap_or_default(),
            kinds: status.kinds.iter().cloned().collect(),
            unverified: status.unverified.clone(),
            blockers: status.blockers.iter().filter(|blocker| blocker.reason != Reason::Other).map(undated).collect(),
            children: status.children.clone(),
            history: status.history.clone(),
        }
    }

    /// Where a cleanup starts from. One that was cut off before has deleted more than it had written down.
    pub fn begin(status: &TetherStatus, cause: &str) -> Self {
        let was_cut_off = match &status.history {
            Some(history) => history.open || history.interrupted,
            // A release without a history has been at work.
            None => status.deleted > 0 || status.phase == Phase::Collecting,
        };
        let before = status.history.clone().unwrap_or_default();
        let history = History { cause: cause.to_owned(), open: true, interrupted: was_cut_off, ..before };
        let mut progress = Self { history: Some(history), ..Self::of(status) };
        if status.is_expiry_blocked() {
            progress.blockers.clear();
        }
        progress
    }

    /// With its last counts.
    pub fn closed(mut self) -> Self {
        self.history.iter_mut().for_each(|history| history.open = false);
        self
    }

    pub fn is_blocked(&self) -> bool {
        self.blockers.iter().any(Blocker::is_blocking)
    }

    /// As it stands when the cleanup that wrote it did not come back.
    pub fn cut_off(mut self) -> Self {
        self.history.iter_mut().for_each(|history| history.interrupted |= history.open);
        self
    }

    /// Writes what has gone and what was kept, which is true whatever the owner's state.
    pub fn fill_history(&self, status: &mut TetherStatus) {
        let before = std::mem::replace(&mut status.history, self.history.clone());
        status.deleted = stored(self.deleted);
        // A release that cut this cleanup short has noted all that stays.
        let has_noted_more = status.released_by.is_some() && status.kept > stored(self.kept);
        match (&mut status.history, before) {
            (Some(history), Some(released)) if has_noted_more => history.kept = released.kept,
            _ => status.kept = stored(self.kept),
        }
    }

    pub(super) fn fill(&self, status: &mut TetherStatus) {
        self.fill_history(status);
        status.dependents = stored(self.remaining);
        status.kinds = self.kinds.iter().cloned().collect();
        status.unverified = self.unverified.clone();
        status.children = self.children.clone();
    }
}

fn stored(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
