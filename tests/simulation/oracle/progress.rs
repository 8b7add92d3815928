//! Never silently stuck: what must come true once the faults have stopped.

use super::{Cause, Count, Job, Oracle, Violation};
use crate::clock::{Ms, now, whole_second};
use crate::record::{Blocker, Phase, Status};
use crate::server::render;
use crate::world::{DELAY, Id, Kind, Name, OWNERS, Thing, World};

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
            return blocker.reason == "Unavailable" && world.lacks_any_guard(owners_name);
        };
        let Some(thing) = world.get(name) else { return false };
        match blocker.reason.as_str() {
            "Finalizer" => thing.is_terminating() && (thing.id != owner.id || thing.held),
            "Denied" => thing.locked && thing.keep.is_none(),
            "InUse" => {
                let is_data_that_hangs =
                    |(name, it): &(Name, &Thing)| name.kind().cannot_be_made_again() && it.parent.is_some();
                (!thing.delete_contents && world.contents(name).next().is_some())
                    || is_data_that_hangs(&(name, thing))
                    || world.descendants(thing).iter().any(is_data_that_hangs)
            }
            _ => false,
        }
    }

    /// With no reason left to wait: what is still terminating, and the orphans that the periodic sweep has yet to take.
    pub fn unfinished(&mut self) -> Option<Violation> {
        for (name, thing) in self.world().all() {
            if thing.is_terminating() {
                return violation("stuck: it did not resume", name);
            }
            if self.is_overdue(name, thing) {
                return violation("stuck: it does not expire", name);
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

    /// An object that the audit surely has to find, and a person's sweep to take.
    pub fn left_for_a_review(&self) -> Option<Violation> {
        let world = self.world();
        // A group that runs is not taken.
        let is_tied =
            |pod: &Thing| pod.helm.is_some() || !pod.is_plain() || !self.other_owners(Name::Pod, pod, None).is_empty();
        if world.get(Name::Pod).is_some_and(is_tied) {
            return None;
        }
        for (name, thing) in world.all() {
            let is_simple = matches!(name.kind(), Kind::ConfigMap | Kind::Secret)
                && thing.is_plain()
                && thing.labels.iter().all(Option::is_none)
                && world.descendants(thing).is_empty();
            match (thing.names, thing.trusted_release()) {
                (None, Some(release)) if is_simple && self.is_abandoned_by(release, thing) => {
                    return violation("left behind by `tether sweep --findings`: Helm's", name);
                }
                (Some(owner), _) if is_simple && thing.helm.is_none() && self.is_orphaned_by(owner, name, thing) => {
                    return violation("left behind by `tether sweep --findings`: it names a gone owner", name);
                }
                _ => {}
            }
        }
        None
    }

    /// A policy that reads Helm's mark does not weaken this, unless its owner has let go of the object.
    fn is_abandoned_by(&self, release: Name, thing: &Thing) -> bool {
        let world = self.world();
        let mut owners = world.named_by_helm(thing).into_iter().flat_map(|owner| self.namesakes(owner));
        world.get(release).is_none() && !owners.any(|owner| self.is_released(owner) || self.ever_kept(owner))
    }

    /// Whether the object named the last owner of this name, which is gone, from before that was deleted.
    fn is_orphaned_by(&self, owner: Name, name: Name, thing: &Thing) -> bool {
        let Some(id) = self.namesakes(owner).last() else { return false };
        let life = &self.lives[id];
        let Some(ended) = life.ended else { return false };
        let before = whole_second(self.deletion(id).unwrap_or(ended));
        let reads_any_name = |world: &World| !world.policy(owner).ignores_names && !world.policy(owner).needs_stamp;
        let was_an_owner = |world: &World| world.find(owner, id).is_none_or(|it| world.governs(owner, it));
        life.past.recorded.is_some_and(|time| time < before)
            && !self.has_lagged
            && !self.is_released(id)
            && !self.ever_kept(id)
            && !self.may_be_released(id)
            && self.since(0).all(reads_any_name)
            && self.since(life.born + 1).all(was_an_owner)
            && self.since(before).all(|world| world.find(name, thing.id) == Some(thing))
    }
}
