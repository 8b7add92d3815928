//! The objects that name the owner, as far as a cleanup knows, and the kinds in which that may be wrong.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::index::Change;
use crate::model::{GroupKind, Kinds, Object, Uid};
use crate::plan::Rules;

/// A view has the UID of what it shows, so the kind is part of an object's identity.
struct Entry(Arc<Object>);

impl Hash for Entry {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.uid.hash(hasher);
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.0.uid == other.0.uid && self.0.kind.id == other.0.kind.id
    }
}

impl Eq for Entry {}

#[derive(Default)]
pub struct Known {
    /// With a fixed hasher, so that the same inputs always give the same commands.
    objects: HashSet<Entry, BuildHasherDefault<DefaultHasher>>,
    /// UIDs that a live answer showed to be gone or let go of, whatever a lagging watch says.
    settled: HashSet<Uid>,
    /// The kinds that must be listed again before the cleanup can end.
    pub unverified: BTreeSet<GroupKind>,
}

impl Known {
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn all(&self) -> Vec<Arc<Object>> {
        self.objects.iter().map(|entry| entry.0.clone()).collect()
    }

    pub fn has(&self, object: &Arc<Object>) -> bool {
        self.objects.contains(&Entry(object.clone()))
    }

    pub fn doubt(&mut self, kind: &GroupKind) {
        if !self.unverified.contains(kind) {
            self.unverified.insert(kind.clone());
        }
    }

    /// Takes in what a watch says, and returns whether an object has left. That may be older than the last list, so it
    /// cannot show that what the list found is gone, or is no dependent.
    pub fn apply(&mut self, change: &Change, rules: &Rules) -> bool {
        let entry = Entry(change.object().clone());
        let object = change.object();
        let before = self.objects.get(&entry).map(|before| before.0.clone());
        if self.settled.contains(&object.uid) {
            return false;
        }
        match (change, before) {
            (Change::Seen(_), Some(before)) if before.is_terminating() && !object.is_terminating() => false,
            (Change::Seen(_), before) => {
                if before.is_some_and(|before| !rules.is_unchanged(&before, object)) {
                    self.doubt(&object.kind.id);
                }
                self.objects.replace(entry);
                false
            }
            (Change::Left(_), Some(before)) => {
                // What another object controls comes and goes as it likes.
                if before.controller().is_none_or(|uid| *uid == *rules.owner) {
                    self.doubt(&object.kind.id);
                }
                self.objects.remove(&entry)
            }
            (Change::Left(_), None) => false,
        }
    }

    /// Takes in what a live answer said of `object`.
    pub fn settle(&mut self, object: &Arc<Object>, now: Option<Arc<Object>>) {
        let was_known = self.objects.remove(&Entry(object.clone()));
        match now {
            // If it has left meanwhile, the watch is ahead of this answer, and will say no more.
            Some(now) if was_known => drop(self.objects.insert(Entry(now))),
            Some(_) => {}
            None => drop(self.settled.insert(object.uid.clone())),
        }
    }

    /// Takes in complete lists of `kinds`, and returns whether something has gone.
    pub fn replace(&mut self, kinds: &Kinds, objects: Vec<Arc<Object>>) -> bool {
        let before = self.objects.len();
        self.objects.retain(|entry| !kinds.includes(&entry.0.kind.id));
        self.unverified.retain(|kind| !kinds.includes(kind));
        for object in objects {
            self.settled.remove(&object.uid);
            self.objects.replace(Entry(object));
        }
        self.objects.len() < before
    }
}
