//! Tells when a dependent keeps being made again, so that a cleanup ends instead of fighting whatever makes it.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use jiff::Timestamp;

use crate::model::Object;

/// A name is given up when it has come back this often.
const COMEBACKS: u32 = 3;
/// Objects that arrive under ever new names are given up after this many batches of them.
const BATCHES_OF_NEWCOMERS: u32 = 20;

pub struct Comebacks {
    /// When the owner was deleted. An object from before cannot be a newcomer.
    began: Timestamp,
    /// Deletes by name. A hash stands for the name, since there is an entry for every dependent.
    deletes: HashMap<u64, u32>,
    hasher: RandomState,
    newcomer_batches: u32,
}

impl Comebacks {
    pub fn new(began: Timestamp) -> Self {
        Self { began, deletes: HashMap::new(), hasher: RandomState::new(), newcomer_batches: 0 }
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
        for name in batch.iter().map(|object| self.name(object)).collect::<HashSet<_>>() {
            *self.deletes.entry(name).or_default() += 1;
        }
        self.newcomer_batches += u32::from(batch.iter().any(|object| self.is_newcomer(object)));
    }

    pub fn is_given_up(&self, object: &Object) -> bool {
        !object.is_terminating()
            && (self.deletes.get(&self.name(object)).is_some_and(|deletes| *deletes >= COMEBACKS)
                || (self.newcomer_batches >= BATCHES_OF_NEWCOMERS && self.is_newcomer(object)))
    }
}
