//! Never silently stuck: what must come true once the faults have stopped.

use std::sync::Arc;

use super::{Cause, Count, Job, Oracle, Violation};
use crate::api::{Blocker, Mode, Phase, Reason, Record, TetherStatus};
use crate::render::Stock;
use crate::world::{DELAY, Id, Ms, Name, Thing};

type Records = [Option<Arc<Record>>];

fn evidence(records: &Records, owner: Id) -> Option<&TetherStatus> {
    records[owner].as_ref().filter(|record| record.status.record_uid == record.uid).map(|record| &record.status)
}

impl Oracle {
    /// An owner that is not as its policy says, or whose cleanup has neither ended nor given a true reason.
    pub fn unexplained(&mut self, now: Ms, stock: &Stock, records: &Records) -> Option<Violation> {
        let (world, mut waiting) = (self.world(), 0);
        for (name, owner) in world.all().filter(|(name, _)| name.can_own()) {
            let (status, policy) = (evidence(records, owner.id()), world.policy(name));
            let is_wanted = world.governs(name, owner) && !policy.reports && self.lives[owner.id()].released.is_none();
            let rule = match (is_wanted, owner.is_terminating(), owner.finalized) {
                // Without a policy or a record, nothing leads the collector to it.
                (false, _, true) if !policy.is_deleted || status.is_some() => "stuck: it keeps a finalizer for nothing",
                (true, false, false) => "unguarded: a live owner has no finalizer",
                (true, false, true) if status.is_none_or(|it| it.phase != Phase::Active) => {
                    "unguarded: no active record"
                }
                (true, true, true) if !status.is_some_and(|it| self.explains(now, stock, (name, owner), it)) => {
                    "stuck without a true reason"
                }
                (is_wanted, is_terminating, finalized) => {
                    waiting += usize::from(is_wanted && is_terminating && finalized);
                    continue;
                }
            };
            return Some(Violation { rule, about: format!("{name:?}") });
        }
        (0..waiting).for_each(|_| self.count(Count::Waiting));
        None
    }

    fn explains(&self, now: Ms, stock: &Stock, (name, owner): (Name, &Thing), status: &TetherStatus) -> bool {
        let world = self.world();
        let is_true = |blocker: &Blocker| {
            let named = stock.by_reference(&blocker.object).and_then(|name| Some((name, world.get(name)?)));
            match (blocker.reason, named) {
                (Reason::Finalizer, Some((_, it))) => it.is_terminating() && (it.id != owner.id || it.held),
                (Reason::Denied, Some((_, it))) => it.locked && it.keep.is_none(),
                (Reason::InUse, Some((name, it))) => !it.delete_contents && world.contents(name).next().is_some(),
                (Reason::Unavailable, None) => Self::lacks_its_guard(world, name),
                _ => false,
            }
        };
        let mut blockers = status.blockers.iter().filter(|blocker| blocker.reason != Reason::Recreated).peekable();
        match status.waiting.as_ref().map(|waiting| &*waiting.reason) {
            Some("Paused") => world.is_paused,
            Some(_) => owner.deleted.is_some_and(|time| now < time + DELAY),
            None => status.phase == Phase::Blocked && blockers.peek().is_some() && blockers.all(is_true),
        }
    }

    /// With no reason left to wait: what is still terminating, and the orphans that the sweep has yet to take.
    pub fn unfinished(&self, records: &Records) -> Option<Violation> {
        let world = self.world();
        world.all().find_map(|(name, thing)| {
            let is_orphan = |owner: Id| {
                let (life, job) = (&self.lives[owner], Job { owner, cause: Cause::Sweep, began: Ms::MAX });
                let counts = |it: &TetherStatus| it.phase != Phase::Released && it.mode == Mode::Enforce;
                world.get(life.name).is_none()
                    && world.policy(life.name).is_enforced()
                    && evidence(records, owner).is_some_and(counts)
                    && self.is_due(world, job, false, name, thing)
            };
            let rule = match thing.labels.into_iter().flatten().map(Id::from).any(is_orphan) {
                _ if thing.is_terminating() => "stuck: it did not resume",
                true => "left behind by the sweep",
                false => return None,
            };
            Some(Violation { rule, about: format!("{name:?}") })
        })
    }
}
