//! Nothing left: judges the end of each cleanup, and each finalizer that comes off.

use super::{Cause, Count, Job, Link, Oracle};
use crate::clock::{Ms, now, whole_second};
use crate::diary::tell;
use crate::process::{Process, Program};
use crate::record::{Phase, Status};
use crate::world::{Author, GRACE, Id, Kind, NAMES, Name, Stamp, Thing, World};

impl Oracle {
    /// `process` has written that the cleanup of `owner` is over.
    pub(super) fn concluded(&mut self, process: &Process, owner: Id, before: &Status, status: &Status) {
        self.count(Count::Conclusions);
        // Without a cleanup, the collector closes the record of a vanished owner that has left nothing.
        let was_a_cleanup =
            before.history.open && !(status.history.cause == "OwnerDeleted" && before.ended_at.is_some());
        let cause = match process.program {
            Program::Collector if was_a_cleanup && status.history.cause == "OwnerDeleted" => Cause::OwnerDeleted,
            Program::Collector => Cause::Sweep,
            _ => Cause::ManualSweep,
        };
        let job = self.job(process, owner, cause);
        let world = *self.world();
        for (name, thing) in world.all() {
            let is_due = |world: &World| {
                let then = world.find(name, thing.id);
                then.is_some_and(|then| self.is_due(world, job, status.keep_dependents, name, then))
            };
            if !self.since(job.began).all(is_due) {
                continue;
            }
            let kind = format!("{:?}", name.kind());
            let is_listed = status.unverified.iter().any(|unread| unread.split('.').next() == Some(&kind));
            let is_unverified = is_listed || (!was_a_cleanup && self.has_hidden_a_kind);
            if thing.is_terminating() && self.waits_for(job.began, name, self.name(owner)) {
                self.count(Count::Cycles);
            } else if !is_unverified || status.kinds.iter().any(|seen| seen.kind == kind) {
                self.object("left behind", format_args!("{name:?}, of #{owner}"));
            }
        }
    }

    /// Whether the cleanup surely has to delete the object, or to take its label off.
    pub(super) fn is_due(&self, world: &World, job: Job, keeps_dependents: bool, name: Name, thing: &Thing) -> bool {
        let owner = self.name(job.owner);
        let Some(&link) = self.links(thing, job.owner).first() else { return false };
        if !self.is_surely_an_original(thing, owner) || self.may_be_late(job, name, thing) {
            return false;
        }
        // What is in use is left for a person.
        if name == Name::Claim && thing.stamp != Stamp::Own && self.namesakes(Name::Pod).next().is_some() {
            return false;
        }
        if name.kind() == Kind::Namespace && self.has_held_a_latecomer(job, name) {
            return false;
        }
        let is_swept = job.cause != Cause::OwnerDeleted;
        let others = self.other_owners(name, thing, Some(job.owner));
        let may_be_kept = keeps_dependents
            || thing.keep.is_some()
            || world.protects(name)
            || world.named_by_helm(thing).is_some_and(|other| other != owner)
            || others.iter().any(|(other, _)| self.may_have_claimed(job.began, *other));
        let goes_by_name = || !may_be_kept && !is_swept && !self.may_be_released(job.owner);
        match (link, name.kind()) {
            // Its label cannot be taken off, and so it stays kept.
            (Link::Uid, Kind::Role) => !may_be_kept && !is_swept,
            (Link::Uid, _) => true,
            (Link::Name, _) => !world.policy(owner).ignores_names && thing.helm.is_none() && goes_by_name(),
            (Link::Helm, Kind::ConfigMap | Kind::Secret | Kind::Widget) => {
                thing.trusted_release().is_some() && goes_by_name()
            }
            (Link::Helm, _) => false,
        }
    }

    /// Whether the Namespace has held what names the owner by name, but may be a later owner's. It is then left.
    fn has_held_a_latecomer(&self, job: Job, namespace: Name) -> bool {
        let life = &self.lives[job.owner];
        let Some(end) = self.deletion(job.owner).or(life.ended) else { return false };
        let is_a_latecomer = |content: &Thing| {
            content.created >= whole_second(end) && self.links(content, job.owner).iter().any(|link| *link != Link::Uid)
        };
        self.since(end).any(|world| world.contents(namespace).any(|(_, content)| is_a_latecomer(content)))
    }

    fn is_surely_an_original(&self, thing: &Thing, owner: Name) -> bool {
        let may_need_stamp = || self.since(0).any(|world| world.policy(owner).needs_stamp);
        match thing.stamp {
            _ if thing.author == Author::Expose => false,
            Stamp::Own => !thing.has_a_controller(),
            Stamp::None => thing.parent.is_none() && !thing.replica && !may_need_stamp(),
            Stamp::Foreign => false,
        }
    }

    fn may_be_late(&self, job: Job, name: Name, thing: &Thing) -> bool {
        let life = &self.lives[job.owner];
        let by_uid = self.has_label(thing, job.owner);
        let is_swept = job.cause != Cause::OwnerDeleted;
        let end = life.ended.into_iter().chain(life.past.collected).min();
        // An operator's stragglers are still swept.
        let allowance = if by_uid && thing.author == Author::Operator { GRACE - 1000 } else { 0 };
        if is_swept && end.is_none_or(|end| thing.created >= whole_second(end) + allowance) {
            return true;
        }
        if !by_uid && self.deletion(job.owner).is_some_and(|deleted| thing.created >= whole_second(deleted)) {
            return true;
        }
        let is_vouched_for = by_uid && (thing.adopted || (!is_swept && thing.stamp == Stamp::Own));
        let has_restored_contents = |world: &World| world.contents(name).any(|(_, content)| content.restore.is_some());
        !is_vouched_for && (thing.restore.is_some() || self.since(job.began).any(has_restored_contents))
    }

    /// Whether another owner of this name may have let go of what names it.
    pub(super) fn may_be_released(&self, owner: Id) -> bool {
        self.namesakes(self.name(owner))
            .any(|other| other != owner && (self.is_released(other) || self.ever_kept(other)))
    }

    pub(super) fn ever_kept(&self, owner: Id) -> bool {
        self.since(0).any(|world| self.owner(world, owner).is_some_and(|owner| owner.keep_dependents))
    }

    /// Whether an owner of this name may have wanted its dependents at some time.
    fn may_have_claimed(&self, since: Ms, name: Name) -> bool {
        self.since(since).any(|world| world.get(name).is_some()) || self.namesakes(name).any(|id| self.ever_kept(id))
    }

    /// Whether `first` cannot be gone before `last` is, by what has owned or contained what.
    fn waits_for(&self, since: Ms, first: Name, last: Name) -> bool {
        let mut reached = vec![first];
        for _ in NAMES {
            for (name, thing) in self.since(since).flat_map(World::all) {
                let by_uid = thing.labels.into_iter().flatten().map(|id| self.name(id));
                let mut waiters = by_uid.chain(thing.names).chain(self.world().named_by_helm(thing)).chain(name.home());
                if !reached.contains(&name) && waiters.any(|waiter| reached.contains(&waiter)) {
                    reached.push(name);
                }
            }
        }
        reached.contains(&last)
    }

    /// The collector takes the finalizer off.
    pub(super) fn lets_go(&mut self, owner: Id) {
        let name = self.name(owner);
        let past = &self.lives[owner].past;
        tell(format_args!("    the collector takes the finalizer off {name:?} #{owner}"));
        if past.collected.is_some() {
            return;
        }
        let has_a_reason = |world: &World| {
            let is_loose = |it: &Thing| !world.governs(name, it) || it.keep_dependents;
            past.released.is_some()
                || !world.policy(name).is_enforced()
                || world.protects(name)
                || self.owner(world, owner).is_some_and(is_loose)
        };
        // Its watches may be behind by any time, so any reason that there ever was will do.
        let had_a_reason = self.since(0).any(has_a_reason);
        // If the reason is over by now, the watches will yet show that it was an owner to the end.
        self.lives[owner].past.let_go = if has_a_reason(self.world()) { Some(now()) } else { None };
        self.count(Count::ReleasesByPolicy);
        if !had_a_reason {
            self.object("released early: nothing says so", format_args!("{name:?}"));
        } else if self.evidence(owner).is_some_and(|status| status.phase != Phase::Released && status.is_enforced()) {
            self.object("released early: its record does not say that the dependents stay", format_args!("{name:?}"));
        }
    }
}
