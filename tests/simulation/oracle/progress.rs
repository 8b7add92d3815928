//! Never silently stuck: what must come true once the faults have stopped.

use super::{Cause, Count, Job, Oracle, Violation};
use crate::clock::{Ms, now};
use crate::record::{Blocker, Phase, Status};
use crate::server::render;
use crate::world::{DELAY, Id, Kind, Name, OWNERS, Thing, Writer};

fn violation(rule: &'static str, name: Name) -> Option<Violation> {
    Some(Violation { rule, about: format!("{name:?}") })
}

impl Oracle {
    /// An owner that is not as its policy says, or whose cleanup has neither ended nor given a true reason.
    pub fn unexplained(&mut self) -> Option<Violation> {
        let world = self.world();
        for &name in OWNERS {
            let policy = world.policy(name);
            let needs_the_rule = !policy.is_deleted && !policy.ignores_names;
            if needs_the_rule && policy.is_guarded == world.lacks_the_rule {
                return violation("unguarded: the policy's status does not say how its admission rule stands", name);
            }
        }
        let mut waiting = 0;
        for (name, owner) in world.all().filter(|(name, _)| name.can_own()) {
            let status = self.evidence(owner.id);
            let policy = world.policy(name);
            if !world.governs(name, owner) || policy.reports || self.is_released(owner.id) {
                // Without a policy or a record, nothing leads the collector to it.
                if owner.finalized && (!policy.is_deleted || status.is_some()) {
                    return violation("stuck: it keeps a finalizer for nothing", name);
                }
            } else if !owner.is_terminating() {
                if !owner.finalized {
                    return violation("unguarded: a live owner has no finalizer", name);
                }
                if status.is_none_or(|status| status.phase != Phase::Active) {
                    return violation("unguarded: no active record", name);
                }
            } else if owner.finalized {
                if !status.is_some_and(|status| self.explains(name, owner, status)) {
                    return violation("stuck without a true reason", name);
                }
                waiting += 1;
            }
        }
        for _ in 0..waiting {
            self.count(Count::Waiting);
        }
        None
    }

    fn explains(&self, name: Name, owner: &Thing, status: &Status) -> bool {
        let blockers: Vec<&Blocker> = status.blockers.iter().filter(|blocker| blocker.reason != "Recreated").collect();
        let are_true = !blockers.is_empty() && blockers.iter().all(|blocker| self.is_true(blocker, name, owner));
        match status.waiting.as_ref().map(|waiting| waiting.reason.as_str()) {
            Some("Paused") => self.world().is_paused,
            Some(_) => owner.deleted.is_some_and(|time| now() < time + DELAY),
            None => status.phase == Phase::Blocked && are_true,
        }
    }

    fn is_true(&self, blocker: &Blocker, owners_name: Name, owner: &Thing) -> bool {
        let world = self.world();
        let Some(name) = render::by_reference(&blocker.object) else {
            return blocker.reason == "Unavailable" && world.lacks_its_guard(owners_name);
        };
        let Some(thing) = world.get(name) else { return false };
        match blocker.reason.as_str() {
            "Finalizer" => thing.is_terminating() && (thing.id != owner.id || thing.held),
            "Denied" => thing.locked && thing.keep.is_none(),
            "InUse" => !thing.delete_contents && world.contents(name).next().is_some(),
            _ => false,
        }
    }

    /// With no reason left to wait: what is still terminating, and the orphans that the periodic sweep has yet to take.
    pub fn unfinished(&mut self) -> Option<Violation> {
        for (name, thing) in self.world().all() {
            if thing.is_terminating() {
                return violation("stuck: it did not resume", name);
            }
            if self.lost_owners(name, thing).any(|owner| self.lives[owner].past.held.is_none()) {
                return violation("left behind by the sweep", name);
            }
        }
        None
    }

    /// An orphan that `tether sweep` has to take.
    pub fn left_for_a_sweep(&self) -> Option<Violation> {
        let (name, _) = self.world().all().find(|(name, thing)| self.lost_owners(*name, thing).next().is_some())?;
        violation("left behind by `tether sweep`", name)
    }

    /// The owners whose orphan this surely is.
    fn lost_owners(&self, name: Name, thing: &Thing) -> impl Iterator<Item = Id> {
        thing.labels.into_iter().flatten().filter(move |owner| {
            let world = self.world();
            let owners_name = self.name(*owner);
            let job = Job { owner: *owner, cause: Cause::Sweep, began: Ms::MAX };
            world.get(owners_name).is_none()
                && world.policy(owners_name).is_enforced()
                && self.evidence(*owner).is_some_and(|status| status.phase != Phase::Released && status.is_enforced())
                && self.is_due(world, job, false, name, thing)
        })
    }

    /// An object that Helm has surely abandoned, which the audit has to find and its sweep to take.
    pub fn left_for_a_review(&self) -> Option<Violation> {
        let world = self.world();
        let is_abandoned = |(name, thing): &(Name, &Thing)| {
            let Some(mark) = thing.helm else { return false };
            let plain = Thing { id: thing.id, created: thing.created, helm: thing.helm, ..Thing::default() };
            let runs = world.get(Name::Pod).is_some_and(|pod| pod.helm.is_some() || pod.parent.is_some());
            matches!(mark.writer, Writer::Helm | Writer::Unrecorded)
                && world.get(mark.release).is_none()
                && matches!(name.kind(), Kind::ConfigMap | Kind::Secret)
                && **thing == plain
                && !runs
                && world.all().all(|(_, child)| child.parent.is_none_or(|parent| parent.id != thing.id))
        };
        let (name, _) = world.all().find(is_abandoned)?;
        violation("left behind by `tether sweep --findings`", name)
    }
}
