//! How many owners each policy has expired in the last hour.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::hold::LIMIT;
use super::{Hold, Step};
use crate::api::Record;
use crate::model::{Uid, after, has_passed};
use crate::plan::LIMIT_WINDOW;

/// How soon an owner asks again that the limit holds, and one that waits to see how other deletes end.
const WHILE_HELD: Duration = Duration::from_secs(30);
const WHILE_UNSETTLED: Duration = Duration::from_secs(1);

/// The owners that count against a limit.
#[derive(Default)]
pub struct Ledger(HashMap<Uid, Entry>);

struct Entry {
    policy: String,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The limit held it, and its new notice is running. Others that are held get none for the same room.
    Promised,
    Deleting,
    Expired(Timestamp),
}

impl Ledger {
    /// Takes in what an earlier leader has expired.
    pub fn recall(&mut self, record: &Record) {
        if let Some(expired) = record.status.expired() {
            let entry = Entry { policy: expired.policy.clone(), stage: Stage::Expired(expired.at) };
            self.0.insert(record.owner_uid.clone(), entry);
        }
    }

    /// Returns `step` and counts the owner of `record`, or returns what that owner must do instead.
    pub fn admit(&mut self, record: &Record, step: Step, now: Timestamp) -> Step {
        let owner = &record.owner_uid;
        let is_held = record.status.expiry_hold().is_some_and(|hold| hold.reason == LIMIT);
        let (due, stage) = match &step {
            Step::Delete(due) => (due, Stage::Deleting),
            Step::Notify(due) if is_held && due.at <= now => (due, Stage::Promised),
            _ => return step,
        };
        self.0.retain(|_, entry| !matches!(entry.stage, Stage::Expired(at) if has_passed(LIMIT_WINDOW, at, now)));
        self.0.remove(owner);
        let stages = self.0.values().filter(|entry| entry.policy == due.policy).map(|entry| entry.stage);
        let stages: Vec<Stage> = stages.collect();
        let expired = stages.iter().filter(|stage| matches!(stage, Stage::Expired(_))).count();
        let deleting = stages.iter().filter(|stage| **stage == Stage::Deleting).count();
        let taken = if stage == Stage::Promised { stages.len() } else { expired };
        if taken >= due.limit {
            let hold = Some(Hold::Limit { policy: due.policy.clone(), limit: due.limit });
            return Step::Wait { deadline: Some(due.at), hold, until: Some(after(now, WHILE_HELD)) };
        }
        if expired + deleting >= due.limit {
            return Step::Rest(Some(after(now, WHILE_UNSETTLED)));
        }
        self.0.insert(owner.clone(), Entry { policy: due.policy.clone(), stage });
        step
    }

    /// The delete that was admitted has happened, or may have.
    pub fn count(&mut self, owner: &str, now: Timestamp) {
        if let Some(entry) = self.0.get_mut(owner) {
            entry.stage = Stage::Expired(now);
        }
    }

    /// The owner has not expired.
    pub fn forget(&mut self, owner: &str) {
        self.0.remove(owner);
    }

    /// The owner is gone, and counts only if it has expired.
    pub fn close(&mut self, owner: &str) {
        if self.0.get(owner).is_some_and(|entry| entry.stage == Stage::Promised) {
            self.0.remove(owner);
        }
    }
}
