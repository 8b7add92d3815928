//! Nothing wrong: judges each delete, and each label that is taken off.
//!
//! What is on the object itself counts at once, because of the preconditions. Nothing makes a read of another object and a
//! delete one step, so any other reason to stay counts if it has held for a window of time.

use super::{Cause, Count, Job, Life, Oracle};
use crate::api::{Phase, Record};
use crate::clock::ms;
use crate::world::{DELAY, GRACE, Id, Kind, Ms, Name, Stamp, Thing, World};

/// For the owner, its record, its policy and the Safeguards, which are read before each write.
const GROUNDS: Ms = 50;
/// For what is in a Namespace.
const CONTENTS: Ms = 1000;
/// For other owners.
const FACTS: Ms = 3000;

/// The first rule whose condition holds.
macro_rules! first {
    ($($condition:expr => $rule:literal,)*) => {
        $(if $condition { Some(concat!("wrongly deleted: ", $rule)) } else)* { None }
    };
}

/// One delete.
struct Deed<'a> {
    oracle: &'a Oracle,
    now: Ms,
    job: Job,
    owner: Name,
    record: Option<&'a Record>,
    name: Name,
    thing: &'a Thing,
    by_uid: bool,
}

impl Oracle {
    pub fn deletes(&mut self, now: Ms, job: Job, name: Name, record: Option<&Record>) {
        let (owner, thing) = (self.name(job.owner), *self.world().get(name).unwrap());
        self.tell(now, || {
            format!("    the collector deletes {name:?} #{} ({:?} of #{})", thing.id, job.cause, job.owner)
        });
        let by_uid = self.has_label(&thing, job.owner);
        let deed = Deed { oracle: self, now, job, owner, record, name, thing: &thing, by_uid };
        if let Some(rule) = deed.objection() {
            self.object(now, rule, format!("{name:?}"));
        }
        let is_reused = self.lives[..job.owner].iter().any(|life| life.name == owner);
        let counts = [
            (true, Count::Deletes),
            (!by_uid, Count::DeletesByName),
            (!by_uid && is_reused, Count::DeletesByAReusedName),
            (name.kind() == Kind::Namespace, Count::DeletesOfNamespaces),
            (thing.restore.is_some(), Count::DeletesOfRestored),
            (self.world().policy(owner).delays, Count::DeletesAfterADelay),
            (job.cause == Cause::Sweep, Count::DeletesBySweep),
            (job.cause == Cause::ManualSweep, Count::DeletesByManualSweep),
        ];
        counts.into_iter().filter(|(applies, _)| *applies).for_each(|(_, what)| self.count(what));
    }

    pub fn unlabels(&mut self, now: Ms, job: Job, name: Name, label: usize) {
        self.tell(now, || format!("    the collector takes the label of #{} off {name:?}", job.owner));
        self.count(Count::Unlabellings);
        let thing = self.world().get(name).unwrap();
        if thing.labels[label] != Some(job.owner as u8) {
            self.object(now, "wrongly changed: it is not labelled for this owner", format!("{name:?}"));
        } else if self.owner(self.world(), job.owner).is_some_and(|owner| !owner.is_terminating()) {
            self.object(now, "wrongly changed: it lost the label of a live owner", format!("{name:?}"));
        }
    }

    /// Whether `restore` made the owner, or anything in it.
    pub(super) fn came_from(&self, owner: Id, restore: u8) -> bool {
        self.since(0).any(|world| {
            let contents = world.contents(self.name(owner)).map(|(_, thing)| thing);
            self.owner(world, owner).is_some_and(|it| contents.chain([it]).any(|thing| thing.restore == Some(restore)))
        })
    }

    /// The default label needs no guard, so only a mapping does under the Tenants' policy.
    pub(super) fn lacks_its_guard(world: &World, owner: Name) -> bool {
        let policy = world.policy(owner);
        policy.is_unguarded && !(owner.kind() == Kind::Tenant && policy.ignores_names)
    }
}

impl Deed<'_> {
    fn objection(&self) -> Option<&'static str> {
        (self.about_the_object())
            .or_else(|| self.about_the_settings())
            .or_else(|| if self.is_swept() { self.about_the_sweep() } else { self.about_the_owner() })
            .or_else(|| self.about_its_neighbours())
    }

    fn is_swept(&self) -> bool {
        self.job.cause != Cause::OwnerDeleted
    }

    /// Whether this has been so for all of `window`.
    fn for_the_last(&self, window: Ms, is_so: impl Fn(&World) -> bool) -> bool {
        self.oracle.since(self.now.saturating_sub(window)).all(is_so)
    }

    fn is_known(&self, time: Option<Ms>) -> bool {
        time.is_some_and(|time| time + GROUNDS < self.now)
    }

    /// Whether what came from `restore` may be the clone of another owner's object, with nothing to vouch for this one.
    fn is_foreign(&self, restore: u8) -> bool {
        let (thing, together) = (self.thing, self.oracle.came_from(self.job.owner, restore));
        match (self.by_uid, self.is_swept()) {
            (false, _) => !together,
            (true, false) => !together && !thing.adopted && thing.stamp == Stamp::None,
            (true, true) => !thing.adopted,
        }
    }

    fn about_the_object(&self) -> Option<&'static str> {
        let (thing, owner) = (self.thing, self.owner);
        // The sweep goes by the policy as it was when the record was last written.
        let needs_stamp =
            || self.for_the_last(if self.is_swept() { self.now - 1 } else { GROUNDS }, |w| w.policy(owner).needs_stamp);
        first! {
            !self.by_uid && thing.names != Some(owner) => "it does not name the owner",
            thing.keep.is_some() => "it has a keep mark",
            thing.parent.is_some_and(|to| to.controls && Id::from(to.id) != self.job.owner) => "it is a copy: controlled",
            thing.stamp == Stamp::Foreign => "it is a copy: foreign stamp",
            thing.stamp == Stamp::None && thing.replica => "it is a copy: replica",
            thing.stamp == Stamp::None && needs_stamp() => "it is a copy: no stamp",
            thing.restore.is_some_and(|restore| self.is_foreign(restore)) => "it was restored",
            !self.by_uid && self.was_released() => "it was released under its owner's name",
        }
    }

    /// Whether it has named this name ever since an earlier owner of the name let go of it.
    fn was_released(&self) -> bool {
        let earlier = self.oracle.lives[..self.job.owner].iter().filter(|life| life.name == self.owner);
        let known = earlier.filter(|life| life.names_released.is_some_and(|time| time + GROUNDS < self.job.began));
        // What came after the owner's end was never its to let go of.
        known.filter_map(|life| life.names_released.into_iter().chain(life.ended).min()).any(|time| {
            let names_it =
                |world: &World| world.find(self.name, self.thing.id).is_some_and(|it| it.names == Some(self.owner));
            self.oracle.since(time).all(names_it)
        })
    }

    fn about_the_settings(&self) -> Option<&'static str> {
        let (owner, lately) = (self.owner, |is_so: &dyn Fn(&World) -> bool| self.for_the_last(GROUNDS, is_so));
        let is_manual = self.job.cause == Cause::ManualSweep;
        first! {
            lately(&|w| w.is_paused) => "all deletes are paused",
            lately(&|w| w.protects(self.name)) => "it is protected",
            self.is_known(self.oracle.lives[self.job.owner].released) => "a person has released its owner",
            lately(&|w| w.policy(owner).reports && !w.policy(owner).is_deleted) => "the policy only reports",
            !is_manual && lately(&|w| w.policy(owner).is_deleted) => "there is no policy",
            !is_manual && lately(&|w| Oracle::lacks_its_guard(w, owner)) => "the policy is not guarded",
            !is_manual && !self.by_uid && lately(&|w| w.policy(owner).ignores_names) => "the policy reads no names",
        }
    }

    fn about_the_owner(&self) -> Option<&'static str> {
        let name = self.owner;
        let lately = |is_so: &dyn Fn(&World, &Thing) -> bool| {
            self.for_the_last(GROUNDS, |w| self.oracle.owner(w, self.job.owner).is_none_or(|owner| is_so(w, owner)))
        };
        let is_early = |owner: &Thing| !owner.skip_delay && owner.deleted.is_some_and(|time| self.now < time + DELAY);
        first! {
            lately(&|_, owner| !owner.is_terminating() || !owner.finalized) => "its owner waits for no cleanup",
            lately(&|w, owner| !w.governs(name, owner)) => "no policy selects its owner",
            lately(&|_, owner| owner.keep_dependents) => "its owner keeps its dependents",
            lately(&|w, owner| owner.held && !w.policy(name).starts_at_once) => "its owner has another finalizer",
            lately(&|w, owner| w.policy(name).delays && is_early(owner)) => "the delay has not passed",
        }
    }

    fn about_the_sweep(&self) -> Option<&'static str> {
        let (life, thing) = (&self.oracle.lives[self.job.owner], self.thing);
        let is_sooner = |wait| life.collected.is_none() && life.ended.is_none_or(|ended| self.now < ended + wait);
        let status = self.record.map(|record| &record.status);
        // An end counts from when the collector learnt of it.
        let came_after = |wait| status.and_then(|it| it.ended_at).is_some_and(|end| thing.created > ms(end) + wait);
        // The records of a name are ordered by their creation, which has whole seconds.
        let next_second = self.record.map_or(0, |record| ms(record.created) + 1000);
        let is_known_to_be_later = |later: &Life| self.is_known(later.recorded) && later.born >= next_second;
        let mut later = self.oracle.lives[self.job.owner + 1..].iter().filter(|later| later.name == self.owner);
        first! {
            self.for_the_last(GROUNDS, |w| w.get(self.owner).is_some()) => "an object has its owner's name",
            life.recorded.is_none() && (life.forgotten.is_none() || self.is_known(life.forgotten)) => "no record proves that its owner existed",
            self.is_known(life.let_go) => "its owner was let go of",
            status.is_some_and(|it| it.phase == Phase::Released) && self.is_known(life.names_released) => "its owner was released",
            self.job.cause == Cause::Sweep && is_sooner(GRACE) => "the grace has not passed",
            is_sooner(DELAY) && self.for_the_last(self.now - 1, |w| w.policy(self.owner).delays && !w.policy(self.owner).is_deleted) => "the sweep's delay has not passed",
            self.by_uid && came_after(GRACE + 1000) => "it is late",
            !self.by_uid && came_after(0) => "it was created after the end of its owner's name",
            !self.by_uid && life.collected.is_some_and(|time| time < self.job.began) => "its owner's name had its cleanup",
            !self.by_uid && later.any(is_known_to_be_later) => "a later owner has had the name",
        }
    }

    fn about_its_neighbours(&self) -> Option<&'static str> {
        let (name, thing, in_this_job) = (self.name, self.thing, self.now - self.job.began);
        let parent_stays = |world: &World| {
            let parent = thing.parent.filter(|to| Id::from(to.id) != self.job.owner);
            parent.and_then(|to| world.find(to.name, to.id)).is_some_and(|parent| {
                let is_unrelated = !self.oracle.has_label(parent, self.job.owner) && parent.names != Some(self.owner);
                !parent.is_terminating() && (parent.keep.is_some() || (is_unrelated && parent.parent.is_none()))
            })
        };
        let holds = |world: &World, (inside, content): (Name, &Thing)| {
            let is_original = content.parent.is_none_or(|to| !to.controls);
            let is_there = world.find(inside, content.id).is_some_and(|then| then.version == content.version);
            let is_wanted = (is_original && content.keep.is_some())
                || self.has_a_live_owner(world, inside, content, Some(name))
                || content.restore.is_some_and(|restore| self.is_foreign(restore));
            is_there && !content.is_terminating() && is_wanted
        };
        let mut contents = self.oracle.world().contents(name).filter(|_| !thing.delete_contents);
        first! {
            self.for_the_last(FACTS, |w| self.has_a_live_owner(w, name, thing, None)) => "it has another live owner",
            thing.stamp == Stamp::None && self.for_the_last(in_this_job, parent_stays) => "its parent stays",
            contents.any(|content| self.for_the_last(CONTENTS, |w| holds(w, content))) => "it holds what must stay",
            self.is_ahead_of_its_wave() => "an earlier wave is not over",
        }
    }

    /// Whether a Widget that surely goes too is still there, although it could have been seen.
    fn is_ahead_of_its_wave(&self) -> bool {
        let oracle = self.oracle;
        let is_plain = |world: &World, name: Name, thing: &Thing| {
            let is_alone = oracle.other_owners(name, thing, self.job.owner).next().is_none();
            is_alone && thing.keep.is_none() && !self.is_swept() && oracle.is_due(world, self.job, false, name, thing)
        };
        let goes_later = !matches!(self.name.kind(), Kind::Tenant | Kind::Team | Kind::Widget);
        let mut widgets = oracle.world().all().filter(|(name, _)| name.kind() == Kind::Widget);
        goes_later
            && !oracle.has_hidden_a_kind
            && widgets.any(|(name, widget)| {
                oracle.since(self.job.began).all(|w| w.find(name, widget.id).is_some_and(|it| is_plain(w, name, it)))
            })
    }

    /// An object's name for the Namespace that it is in does not keep that `container`.
    fn has_a_live_owner(&self, world: &World, name: Name, thing: &Thing, container: Option<Name>) -> bool {
        self.oracle.other_owners(name, thing, self.job.owner).any(|(other, uid)| {
            let (policy, Some(owner)) = (world.policy(other), world.get(other)) else { return false };
            let is_named = uid.map_or(!policy.ignores_names && Some(other) != container, |uid| uid == owner.id());
            let may_need_stamp = self.oracle.since(0).any(|world| world.policy(other).needs_stamp);
            let is_original = thing.parent.is_none_or(|to| !to.controls)
                && (thing.stamp == Stamp::Own || (thing.stamp == Stamp::None && !thing.replica && !may_need_stamp));
            let is_delayed =
                policy.delays && !owner.skip_delay && owner.deleted.is_some_and(|at| self.now < at + DELAY);
            let keeps = owner.keep_dependents && self.oracle.lives[owner.id()].collected.is_none();
            let waits = is_delayed || keeps || (owner.held && !policy.starts_at_once);
            is_named && is_original && world.governs(other, owner) && (!owner.is_terminating() || waits)
        })
    }
}
