//! The judge. It has the rules from the manual, and the facts from the server. Of the core it knows only the fields of a
//! record. Where the manual leaves a choice, so does the oracle: an object must stay, must go, or may do either.

mod counts;
mod nothing_left;
mod nothing_wrong;
mod progress;

pub use counts::{Count, Counts};

use crate::api::{Mode, Phase, Record};
use crate::world::{Id, Ms, Name, Thing, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    OwnerDeleted,
    Sweep,
    ManualSweep,
}

/// The cleanup on whose behalf something is done.
#[derive(Clone, Copy)]
pub struct Job {
    pub owner: Id,
    pub cause: Cause,
    pub began: Ms,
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
    /// When it first had a record that is evidence.
    recorded: Option<Ms>,
    /// When a record out of a backup took the place of that one.
    forgotten: Option<Ms>,
    /// When a person released it.
    released: Option<Ms>,
    /// When the collector took its finalizer off without a cleanup, unless it has been an owner again since.
    let_go: Option<Ms>,
    /// When its record first said `Collected`.
    collected: Option<Ms>,
    /// When its record said that what names it by name stays, unless it has been an owner again since.
    names_released: Option<Ms>,
}

pub struct Oracle {
    /// The world after each change.
    past: Vec<(Ms, World)>,
    lives: Vec<Life>,
    /// Whether a kind has been unreadable at some time.
    pub has_hidden_a_kind: bool,
    pub violation: Option<Violation>,
    pub counts: Counts,
    pub diary: Option<Vec<String>>,
}

impl Oracle {
    pub fn new(keeps_a_diary: bool) -> Self {
        let mut past = Vec::with_capacity(64);
        past.push((0, World::default()));
        Self {
            past,
            lives: Vec::new(),
            has_hidden_a_kind: false,
            violation: None,
            counts: Counts::default(),
            diary: keeps_a_diary.then(Vec::new),
        }
    }

    pub fn tell(&mut self, now: Ms, line: impl FnOnce() -> String) {
        if let Some(diary) = self.diary.as_mut().filter(|_| self.violation.is_none()) {
            diary.push(format!("{:>3}.{:03}  {}", now / 1000, now % 1000, line()));
        }
    }

    pub fn object(&mut self, now: Ms, rule: &'static str, about: String) {
        self.tell(now, || format!("VIOLATION: {rule}: {about}"));
        self.violation.get_or_insert(Violation { rule, about });
    }

    pub fn count(&mut self, what: Count) {
        self.counts.one(what);
    }

    pub fn name(&self, id: Id) -> Name {
        self.lives[id].name
    }

    pub fn note(&mut self, now: Ms, world: &World) {
        self.past.push((now, *world));
    }

    pub fn born(&mut self, born: Ms, name: Name) {
        let (ended, recorded, forgotten, released, let_go, collected, names_released) = Default::default();
        self.lives.push(Life { name, born, ended, recorded, forgotten, released, let_go, collected, names_released });
    }

    pub fn ended(&mut self, now: Ms, id: Id) {
        let name = self.name(id);
        self.tell(now, || format!("    {name:?} #{id} is gone"));
        self.lives[id].ended = Some(now);
    }

    pub fn released(&mut self, now: Ms, owner: Id) {
        self.count(Count::Releases);
        self.lives[owner].released.get_or_insert(now);
    }

    pub fn recorded(&mut self, now: Ms, owner: Id, record: &Record) {
        let Life { name, ended, .. } = self.lives[owner];
        let ended_enforced =
            ended.and_then(|at| self.since(at).next()).is_some_and(|then| then.policy(name).is_enforced());
        let (life, status) = (&mut self.lives[owner], &record.status);
        if status.record_uid != record.uid {
            life.forgotten = life.recorded.take().map(|_| now).or(life.forgotten);
            (life.released, life.names_released) = (None, None);
            return;
        }
        life.recorded.get_or_insert(now);
        match status.phase {
            Phase::Collected => _ = life.collected.get_or_insert(now),
            Phase::Released if !status.by_name.is_empty() => _ = life.names_released.get_or_insert(now),
            Phase::Released => {}
            _ => life.names_released = None,
        }
        if status.phase == Phase::Active
            && status.mode == Mode::Enforce
            && (status.ended_at.is_none() || ended_enforced)
        {
            life.let_go = None;
        }
        self.tell(now, || {
            let blockers = status.blockers.iter().map(|blocker| format!(", {:?} {}", blocker.reason, blocker.object));
            let waiting = status.waiting.iter().map(|waiting| format!(", {}", waiting.reason));
            let flags = [
                (status.mode == Mode::Report, ", Report"),
                (status.keep_dependents, ", keeps dependents"),
                (status.ended_at.is_some(), ", ended"),
            ];
            let flags = flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.to_owned());
            let more: String = blockers.chain(waiting).chain(flags).collect();
            format!("    the record of {name:?} #{owner} says {:?}{more}", status.phase)
        });
    }

    fn world(&self) -> &World {
        &self.past[self.past.len() - 1].1
    }

    /// Every state of the world from `since` until now.
    fn since(&self, since: Ms) -> impl Iterator<Item = &World> + Clone {
        let first = self.past.partition_point(|(time, _)| *time < since).saturating_sub(1);
        self.past[first..].iter().map(|(_, world)| world)
    }

    fn owner<'w>(&self, world: &'w World, id: Id) -> Option<&'w Thing> {
        world.find(self.name(id), id)
    }

    fn has_label(&self, thing: &Thing, owner: Id) -> bool {
        thing.labels[self.name(owner).kind() as usize] == Some(owner as u8)
    }

    /// The owners other than `owner` that the object names, each with its UID unless it is named by name.
    fn other_owners(&self, name: Name, thing: &Thing, owner: Id) -> impl Iterator<Item = (Name, Option<Id>)> {
        let by_uid = thing.labels.into_iter().flatten().map(Id::from).filter(move |id| *id != owner);
        let by_name = thing.names.filter(|named| *named != self.name(owner) && *named != name);
        by_uid.map(|id| (self.name(id), Some(id))).chain(by_name.map(|named| (named, None)))
    }
}
