//! Nothing left: judges the end of each cleanup, and each finalizer that comes off.

use super::{Cause, Count, Job, Oracle};
use crate::api::{Mode, Phase, Record, TetherStatus};
use crate::world::{Id, Kind, Ms, NAMES, Name, Stamp, Thing, World};

impl Oracle {
    pub fn concluded(&mut self, now: Ms, job: Job, status: &TetherStatus) {
        if status.released_by.is_some() {
            return;
        }
        self.count(Count::Conclusions);
        let world = *self.world();
        for (name, thing) in world.all() {
            let is_due = |world: &World| {
                world
                    .find(name, thing.id)
                    .is_some_and(|then| self.is_due(world, job, status.keep_dependents, name, then))
            };
            if !self.since(job.began).all(is_due) {
                continue;
            }
            let kind = format!("{:?}", name.kind());
            let is_unverified = status.unverified.iter().any(|unread| unread.split('.').next() == Some(&kind));
            if thing.is_terminating() && self.waits_for(job.began, name, self.name(job.owner)) {
                self.count(Count::Cycles);
            } else if !is_unverified || status.kinds.iter().any(|seen| seen.kind == kind) {
                self.object(now, "left behind", format!("{name:?}, of #{}", job.owner));
            }
        }
    }

    /// Whether the cleanup surely has to delete the object, or to take its label off.
    pub(super) fn is_due(&self, world: &World, job: Job, keeps_dependents: bool, name: Name, thing: &Thing) -> bool {
        let (life, by_uid) = (&self.lives[job.owner], self.has_label(thing, job.owner));
        if !by_uid && thing.names != Some(life.name) {
            return false;
        }
        let (is_swept, ever) = (job.cause != Cause::OwnerDeleted, || self.since(0).map(|w| w.policy(life.name)));
        let is_original = match thing.stamp {
            Stamp::Own => thing.parent.is_none_or(|to| !to.controls),
            Stamp::None => thing.parent.is_none() && !thing.replica && !ever().any(|policy| policy.needs_stamp),
            Stamp::Foreign => false,
        };
        let has_restored_contents = |world: &World| world.contents(name).any(|(_, content)| content.restore.is_some());
        let is_vouched_for = by_uid && (thing.adopted || (!is_swept && thing.stamp == Stamp::Own));
        let may_be_late = (is_swept
            && life.ended.into_iter().chain(life.collected).min().is_none_or(|ended| thing.created > ended))
            || (!is_vouched_for && (thing.restore.is_some() || self.since(job.began).any(has_restored_contents)));
        let may_be_kept = keeps_dependents
            || thing.keep.is_some()
            || world.protects(name)
            || self.other_owners(name, thing, job.owner).any(|(other, _)| self.may_have_claimed(job.began, other));
        let may_be_released = || {
            let mut namesakes =
                self.lives.iter().enumerate().filter(|(id, it)| it.name == life.name && *id != job.owner);
            namesakes.any(|(id, it)| {
                it.recorded.is_some() && (it.collected.is_none() || it.released.is_some() || self.ever_kept(id))
            })
        };
        is_original
            && !may_be_late
            && match (by_uid, name.kind()) {
                // Its label cannot be taken off, and so it stays kept.
                (true, Kind::Role) => !may_be_kept && !is_swept,
                (true, _) => true,
                (false, _) => {
                    !may_be_kept && !is_swept && !ever().any(|policy| policy.ignores_names) && !may_be_released()
                }
            }
    }

    fn ever_kept(&self, owner: Id) -> bool {
        self.since(0).any(|world| self.owner(world, owner).is_some_and(|owner| owner.keep_dependents))
    }

    /// Whether an owner of this name may have wanted its dependents at some time.
    fn may_have_claimed(&self, since: Ms, name: Name) -> bool {
        self.since(since).any(|world| world.get(name).is_some())
            || self.lives.iter().enumerate().any(|(id, life)| life.name == name && self.ever_kept(id))
    }

    /// Whether `first` cannot be gone before `last` is, by what has owned or contained what.
    fn waits_for(&self, since: Ms, first: Name, last: Name) -> bool {
        let mut reached = 1u32 << first as usize;
        for _ in NAMES {
            for (name, thing) in self.since(since).flat_map(World::all) {
                let by_uid = thing.labels.into_iter().flatten().map(|id| self.name(id.into()));
                if by_uid.chain(thing.names).chain(name.home()).any(|waiter| reached & 1 << waiter as usize != 0) {
                    reached |= 1 << name as usize;
                }
            }
        }
        reached & 1 << last as usize != 0
    }

    /// The collector takes the finalizer off.
    pub fn lets_go(&mut self, now: Ms, owner: Id, record: Option<&Record>) {
        let (name, life) = (self.name(owner), &self.lives[owner]);
        let has_a_reason = |world: &World| {
            let is_loose = |it: &Thing| !world.governs(name, it) || it.keep_dependents;
            life.released.is_some()
                || !world.policy(name).is_enforced()
                || world.protects(name)
                || self.owner(world, owner).is_some_and(is_loose)
        };
        // Its watches may be behind by any time, so any reason that there ever was will do.
        let (had_a_reason, still_has) = (self.since(0).any(has_a_reason), has_a_reason(self.world()));
        let was_collected = life.collected.is_some();
        self.tell(now, || format!("    the collector takes the finalizer off {name:?} #{owner}"));
        if was_collected {
            return;
        }
        self.count(Count::ReleasesByPolicy);
        // If the reason is over by now, the watches will yet show that it was an owner to the end.
        self.lives[owner].let_go = still_has.then_some(now);
        let status = record.filter(|record| record.status.record_uid == record.uid).map(|record| &record.status);
        if !had_a_reason {
            self.object(now, "released early: nothing says so", format!("{name:?}"));
        } else if status.is_some_and(|status| status.phase != Phase::Released && status.mode == Mode::Enforce) {
            self.object(now, "released early: its record does not say that the dependents stay", format!("{name:?}"));
        }
    }
}
