//! One seed's history, and the cluster as it was at any moment of it. One etcd gives one order over all kinds.

use std::collections::{BTreeMap, HashSet};

use super::rules::RESTORE;
use crate::support::{Instant, Json, Value};

#[derive(Clone)]
pub struct Version {
    pub revision: u64,
    /// When the watch showed it, which is after it happened.
    pub seen: Instant,
    pub gone: bool,
    pub object: Value,
}

#[derive(Default)]
pub struct Story {
    /// Each object's versions in order, by UID.
    pub lives: BTreeMap<String, Vec<Version>>,
    /// The revisions of the versions that users changed or deleted.
    pub users_changed: HashSet<u64>,
    /// The UIDs of the terminating objects whose last finalizer a user took off. The API server then deletes the object
    /// in a second step, and another write can come in between.
    pub users_ended: HashSet<String>,
    /// The UIDs of the owners for which `tether release` was run.
    pub users_released: HashSet<String>,
}

pub fn revision(object: &Value) -> u64 {
    object.text("/metadata/resourceVersion").parse().unwrap()
}

impl Story {
    pub fn add(&mut self, version: Version) {
        self.lives.entry(version.object.uid().to_owned()).or_default().push(version);
    }

    pub fn at(&self, revision: u64) -> Moment<'_> {
        Moment { story: self, revision }
    }

    pub fn now(&self) -> Moment<'_> {
        self.at(u64::MAX)
    }

    /// The version with which the object's deletion began.
    pub fn deletion(&self, uid: &str) -> Option<&Version> {
        self.lives.get(uid)?.iter().find(|version| version.gone || version.object.is_terminating())
    }

    /// Whether the owner came from this restore, or anything in it did.
    pub fn came_from(&self, owner: &str, restore: &str) -> bool {
        let name = self.lives.get(owner).map(|life| life[0].object.name());
        let mut restored =
            self.lives.values().map(|life| &life[0].object).filter(|it| it.label(RESTORE) == Some(restore));
        restored.any(|object| object.uid() == owner || Some(object.namespace()) == name)
    }

    pub fn versions(&self) -> Vec<&Version> {
        let mut versions: Vec<&Version> = self.lives.values().flatten().collect();
        versions.sort_by_key(|version| version.revision);
        versions
    }

    /// The last version of all that had surely happened by `time`.
    pub fn by(&self, time: Instant) -> u64 {
        let seen = self.lives.values().flatten().filter(|version| version.seen <= time);
        seen.map(|version| version.revision).max().unwrap_or(0)
    }

    /// Every state of the cluster from one revision to another.
    pub fn between(&self, first: u64, last: u64) -> impl Iterator<Item = Moment<'_>> {
        let revisions = self.lives.values().flatten().map(|version| version.revision);
        revisions.filter(move |revision| (first..=last).contains(revision)).chain([first]).map(|at| self.at(at))
    }
}

/// The cluster just after a revision.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub story: &'a Story,
    pub revision: u64,
}

impl<'a> Moment<'a> {
    pub fn get(self, uid: &str) -> Option<&'a Value> {
        let version = self.story.lives.get(uid)?.iter().rfind(|version| version.revision <= self.revision)?;
        (!version.gone).then_some(&version.object)
    }

    pub fn objects(self) -> impl Iterator<Item = &'a Value> {
        self.story.lives.keys().filter_map(move |uid| self.get(uid))
    }

    pub fn is_live(self, uid: &str) -> bool {
        self.get(uid).is_some_and(|object| !object.is_terminating())
    }

    /// The UIDs of all that have had this name so far, in order.
    pub fn namesakes(self, kind: &str, name: &str) -> Vec<&'a str> {
        let births = self.story.lives.values().map(|life| &life[0]).filter(|birth| birth.revision <= self.revision);
        let mut births: Vec<_> =
            births.filter(|birth| birth.object["kind"] == kind && birth.object.name() == name).collect();
        births.sort_by_key(|birth| birth.revision);
        births.into_iter().map(|birth| birth.object.uid()).collect()
    }

    /// The status of the owner's Tether, or null.
    pub fn record(self, owner: &str) -> &'a Value {
        let record = self.objects().find(|object| object["kind"] == "Tether" && object.name() == owner);
        record.map_or(&Value::Null, |record| &record["status"])
    }
}
