//! The judge. It has the rules from the manual, and sees only what reaches the API server. Where the manual leaves a
//! choice, so does the oracle: an object must stay, must go, or may do either.

mod counts;
mod deed;
mod expiry;
mod for_owner;
mod nothing_left;
mod nothing_wrong;
mod progress;

use std::fmt::Display;

pub use counts::{Count, Counts};
use serde::Deserialize;
use serde_json::Value;

use crate::clock::{Ms, now};
use crate::diary::tell;
use crate::process::{Process, Program};
use crate::record::{Phase, Record, Status};
use crate::world::{Id, Name, Thing, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    OwnerDeleted,
    Sweep,
    ManualSweep,
    /// `tether sweep --uid`.
    Named,
    /// `tether sweep --unknown`.
    Unknown,
    /// `tether sweep --findings`.
    Reviewed,
}

/// A cleanup on whose behalf a write may have been made.
#[derive(Clone, Copy)]
pub struct Job {
    pub owner: Id,
    pub cause: Cause,
    /// It has made all of its live reads since then.
    pub began: Ms,
}

/// How an object names an owner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Uid,
    Name,
    /// By name, in Helm's mark.
    Helm,
}

pub struct Violation {
    pub rule: &'static str,
    pub about: String,
}

/// What is remembered of an object, also when it is gone.
struct Life {
    name: Name,
    born: Ms,
    ended: Option<Ms>,
    record: Option<Record>,
    past: RecordPast,
    /// When it was warned of its expiry.
    notices: Vec<Ms>,
}

/// What has happened to an owner's record, and when.
#[derive(Default)]
struct RecordPast {
    /// It first was evidence.
    recorded: Option<Ms>,
    /// A record out of a backup took its place.
    forgotten: Option<Ms>,
    /// The collector last began a cleanup.
    opened: Option<Ms>,
    /// A person's sweep has written it, so the collector's beginnings no longer show in it.
    is_shared: bool,
    /// It first said that a person released the owner.
    released: Option<Ms>,
    /// `tether release` returned.
    release_returned: Option<Ms>,
    /// The collector took the finalizer off without a cleanup, and the object has not been an owner again since.
    let_go: Option<Ms>,
    /// It first said `Collected`.
    collected: Option<Ms>,
    /// It said that what names the owner by name stays, and the object has not been an owner again since.
    names_released: Option<Ms>,
    /// The same, where that binds the later owners of the name.
    names_bound: Option<Ms>,
    /// It first said that the periodic sweep leaves the orphans to a person, and still does.
    held: Option<Ms>,
    /// How many long-standing orphans the periodic sweep has deleted since `opened`.
    swept: usize,
}

#[derive(Default)]
pub struct Oracle {
    /// The world after each change.
    past: Vec<(Ms, World)>,
    lives: Vec<Life>,
    /// Whether a kind has been unreadable at some time.
    pub has_hidden_a_kind: bool,
    /// Whether a watch has been stalled at some time.
    pub has_lagged: bool,
    pub has_had_a_fault: bool,
    pub has_a_wrong_clock: bool,
    pub violation: Option<Violation>,
    pub counts: Counts,
}

impl Oracle {
    pub fn object(&mut self, rule: &'static str, about: impl Display) {
        self.violation.get_or_insert_with(|| Violation { rule, about: about.to_string() });
    }

    pub fn count(&mut self, what: Count) {
        self.counts.one(what);
    }

    pub fn note(&mut self, world: &World) {
        self.past.push((now(), *world));
    }

    pub fn born(&mut self, name: Name) -> Id {
        let past = RecordPast::default();
        self.lives.push(Life { name, born: now(), ended: None, record: None, past, notices: Vec::new() });
        self.lives.len() - 1
    }

    pub fn ended(&mut self, id: Id) {
        tell(format_args!("    {:?} #{id} is gone", self.name(id)));
        self.lives[id].ended = Some(now());
    }

    pub fn is_released(&self, owner: Id) -> bool {
        self.lives[owner].past.released.is_some()
    }

    pub fn sees_a_cleanup(&self) -> bool {
        (0..self.lives.len()).filter_map(|owner| self.evidence(owner)).any(|status| status.phase == Phase::Collecting)
    }

    pub fn release_returned(&mut self, process: &Process, name: Name) {
        for life in self.lives.iter_mut().filter(|life| life.name == name) {
            if life.past.released.is_some_and(|time| time >= process.started) {
                life.past.release_returned.get_or_insert(now());
            }
        }
    }

    pub fn record_expired(&mut self, owner: Id) {
        tell(format_args!("    the record of #{owner} expires"));
        self.count(Count::ExpiredRecords);
        self.lives[owner].record = None;
    }

    /// The record of `owner` has been written, by `process` or out of a backup.
    pub fn recorded(&mut self, process: Option<&Process>, owner: Id, json: &Value) {
        let record = Record::deserialize(json).unwrap();
        let before = self.lives[owner].record.take();
        if let Some(process) = process
            && record.is_evidence()
        {
            let before = before.map(|before| before.status).unwrap_or_default();
            if before.summary() != record.status.summary() || before.record_uid.is_empty() {
                tell(format_args!(
                    "    the record of {:?} #{owner} says {}",
                    self.name(owner),
                    record.status.summary()
                ));
            }
            self.follow(process, owner, &before, &record.status);
        } else {
            let past = &mut self.lives[owner].past;
            if past.recorded.take().is_some() {
                past.forgotten = Some(now());
            }
            // A record out of a backup still forbids what it forbade. A new one starts afresh.
            if process.is_some() {
                past.released = None;
                past.release_returned = None;
                past.names_released = None;
                past.names_bound = None;
            }
        }
        self.lives[owner].record = Some(record);
    }

    fn follow(&mut self, process: &Process, owner: Id, before: &Status, status: &Status) {
        let Life { name, ended, .. } = self.lives[owner];
        let world_at_its_end = ended.and_then(|time| self.since(time).next());
        let ended_enforced = world_at_its_end.is_some_and(|then| then.policy(name).is_enforced());
        let past = &mut self.lives[owner].past;
        past.recorded.get_or_insert(now());
        if process.program != Program::Collector {
            past.is_shared = true;
        } else if status.history.open && !before.history.open && !past.is_shared {
            past.opened = Some(now());
            past.swept = 0;
        }
        match status.phase {
            Phase::Collected => _ = past.collected.get_or_insert(now()),
            Phase::Released if !status.by_name.is_empty() => _ = past.names_released.get_or_insert(now()),
            Phase::Released => {}
            _ => past.names_released = None,
        }
        if past.names_released.is_none() {
            past.names_bound = None;
        } else if status.is_released_by_a_person() || (status.keep_dependents && status.released_by.is_none()) {
            past.names_bound.get_or_insert(now());
        }
        if status.phase == Phase::Active && status.is_enforced() && (status.ended_at.is_none() || ended_enforced) {
            past.let_go = None;
        }
        if status.held.is_none() {
            past.held = None;
        } else if past.held.is_none() {
            past.held = Some(now());
            self.counts.one(Count::HeldByTheLimit);
        }
        if status.is_released_by_a_person() && past.released.is_none() {
            past.released = Some(now());
            self.counts.one(Count::Releases);
        }
        if status.is_final() && !before.is_final() && status.released_by.is_none() {
            self.concluded(process, owner, before, status);
        }
    }

    /// The cleanup that `process` would be running for `owner`, with the earliest time at which it can have begun.
    fn job(&self, process: &Process, owner: Id, cause: Cause) -> Job {
        let life = &self.lives[owner];
        let mut began = process.started;
        if process.program == Program::Collector {
            let deleted = self.deletion(owner);
            let ended = if cause == Cause::Sweep { life.ended } else { None };
            began = [life.past.opened, deleted, ended].into_iter().flatten().fold(began, Ms::max);
        }
        Job { owner, cause, began }
    }

    /// When the object was given a deletionTimestamp, unless it went at once.
    fn deletion(&self, id: Id) -> Option<Ms> {
        self.since(0).find_map(|world| self.owner(world, id)?.deleted)
    }

    /// Each way in which the object names `owner`.
    fn links(&self, thing: &Thing, owner: Id) -> Vec<Link> {
        let name = Some(self.name(owner));
        let links = [
            (Link::Uid, self.has_label(thing, owner)),
            (Link::Name, thing.names == name),
            (Link::Helm, self.world().named_by_helm(thing) == name),
        ];
        links.into_iter().filter(|(_, has_it)| *has_it).map(|(link, _)| link).collect()
    }

    fn name(&self, id: Id) -> Name {
        self.lives[id].name
    }

    fn evidence(&self, owner: Id) -> Option<&Status> {
        let record = self.lives[owner].record.as_ref()?;
        if record.is_evidence() { Some(&record.status) } else { None }
    }

    fn world(&self) -> &World {
        &self.past[self.past.len() - 1].1
    }

    /// Every state of the world from `since` until now. The settings of the time 0 count as one state.
    fn since(&self, since: Ms) -> impl Iterator<Item = &World> + Clone {
        let first = self.past.partition_point(|(time, _)| *time < since.max(1)).saturating_sub(1);
        self.past[first..].iter().map(|(_, world)| world)
    }

    fn owner<'w>(&self, world: &'w World, id: Id) -> Option<&'w Thing> {
        world.find(self.name(id), id)
    }

    fn has_label(&self, thing: &Thing, owner: Id) -> bool {
        thing.labels[self.name(owner).kind() as usize] == Some(owner)
    }

    /// Every object that has had this name.
    fn namesakes(&self, name: Name) -> impl Iterator<Item = Id> {
        (0..self.lives.len()).filter(move |id| self.name(*id) == name)
    }

    /// The owners other than `owner` that the object names, each with its UID unless it is named by name.
    fn other_owners(&self, name: Name, thing: &Thing, owner: Option<Id>) -> Vec<(Name, Option<Id>)> {
        let mut others = Vec::new();
        for id in thing.labels.into_iter().flatten().filter(|id| Some(*id) != owner) {
            others.push((self.name(id), Some(id)));
        }
        if let Some(named) = thing.names
            && named != name
            && owner.is_none_or(|owner| self.name(owner) != named)
        {
            others.push((named, None));
        }
        others
    }
}
