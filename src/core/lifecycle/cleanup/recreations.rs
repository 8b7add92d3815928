//! Tells when a dependent keeps being made again, so that a cleanup ends instead of fighting whatever makes it.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use jiff::Timestamp;

use crate::model::Object;
use crate::plan::Plan;

/// A name is given up when it has come back this often.
const RECREATIONS: u32 = 3;
/// Objects that arrive under ever new names are given up after this many batches of them.
const BATCHES_OF_NEWCOMERS: u32 = 20;

pub struct Recreations {
    /// When the owner was deleted. An object from before cannot be a newcomer.
    began: Timestamp,
    /// Deletes by name. A hash stands for the name, since there is an entry for every dependent.
    deletes: HashMap<u64, u32>,
    hasher: RandomState,
    newcomer_batches: u32,
    /// The count of deletes when a name was first given up. It is `usize::MAX` after the last try.
    gave_up_at: Option<usize>,
}

impl Recreations {
    pub fn new(began: Timestamp) -> Self {
        Self { began, deletes: HashMap::new(), hasher: RandomState::new(), newcomer_batches: 0, gave_up_at: None }
    }

    fn is_newcomer(&self, object: &Object) -> bool {
        object.created > self.began
    }

    /// Newcomers with one `generateName` count as one name.
    fn name(&self, object: &Object) -> u64 {
        let generated = self.is_newcomer(object) && !object.generate_name.is_empty();
        let name = if generated { &object.generate_name } else { &object.name };
        self.hasher.hash_one((&object.kind.id, &object.namespace, generated, name))
    }

    /// Notes one batch of deletes.
    pub fn deleted(&mut self, batch: &[Arc<Object>]) {
        if batch.iter().any(|object| self.is_given_up(object)) {
            self.gave_up_at = Some(usize::MAX);
        }
        for name in batch.iter().map(|object| self.name(object)).collect::<HashSet<_>>() {
            *self.deletes.entry(name).or_default() += 1;
        }
        self.newcomer_batches += u32::from(batch.iter().any(|object| self.is_newcomer(object)));
    }

    pub fn is_given_up(&self, object: &Object) -> bool {
        !object.is_terminating()
            && !self.deletes.is_empty()
            && (self.deletes.get(&self.name(object)).is_some_and(|deletes| *deletes >= RECREATIONS)
                || (self.newcomer_batches >= BATCHES_OF_NEWCOMERS && self.is_newcomer(object)))
    }

    /// Notes how many objects had been `deleted` when the first of `plan` was given up.
    pub fn note(&mut self, plan: &Plan, deleted: usize) {
        if self.gave_up_at.is_none() && plan.dependents().any(|object| self.is_given_up(object)) {
            self.gave_up_at = Some(deleted);
        }
    }

    /// What was given up, once, if anything has been deleted since: whatever made it again may have gone by now.
    pub fn last_try(&self, plan: &Plan, deleted: usize) -> Vec<Arc<Object>> {
        let is_due = self.gave_up_at.is_some_and(|before| deleted > before);
        plan.dependents()
            .filter(|object| is_due && !object.is_terminating() && plan.loss_by(object).is_none())
            .cloned()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::dependent;

    #[test]
    fn a_name_is_given_up_when_it_is_back_for_the_third_time() {
        let mut recreations = Recreations::new(Timestamp::UNIX_EPOCH);
        let batch = [Arc::new(dependent("ConfigMap", "x", &[]))];
        for _ in 0..3 {
            assert!(!recreations.is_given_up(&batch[0]));
            recreations.deleted(&batch);
        }
        assert!(recreations.is_given_up(&batch[0]));
        assert!(!recreations.is_given_up(&dependent("ConfigMap", "y", &[])));
    }
}
