//! Nothing wrong: judges each delete and each patch.
//!
//! A request does not say why it is made. So a delete is right if any one ground that its program has allows it.

use super::deed::{Deed, Objection};
use super::for_owner::ForOwner;
use super::{Cause, Count, Job, Link, Oracle};
use crate::diary::tell;
use crate::process::{Process, Program};
use crate::world::{GRACE, Id, Kind, Name, SWEEP_LIMIT, Thing, World};

#[derive(Clone, Copy)]
enum Ground {
    Owner(Job, Link),
    /// Helm's record of its release is gone.
    Abandoned(Name),
    DeadBinding,
    Expired,
}

impl Oracle {
    pub fn deletes(&mut self, process: &Process, name: Name) {
        let thing = *self.world().get(name).unwrap();
        let mut objections = Vec::new();
        for ground in self.grounds(process, name, &thing) {
            match self.judge(process, ground, name, &thing) {
                None => return self.allow(ground, name, &thing),
                Some(rule) => objections.push((ground, rule)),
            }
        }
        tell(format_args!("    {:?} deletes {name:?}: {thing:?}", process.program));
        for (ground, rule) in &objections {
            if let Ground::Owner(job, link) = ground {
                tell(format_args!(
                    "        as {:?} of #{} by {link:?} from {}: {rule}",
                    job.cause, job.owner, job.began
                ));
            }
        }
        let likeliest = objections.iter().find(|(ground, _)| self.is_under_way(*ground)).or(objections.last());
        let rule = likeliest.map(|(_, rule)| *rule).unwrap_or("wrongly deleted: it does not name the owner");
        self.object(rule, format_args!("{name:?}"));
    }

    fn grounds(&self, process: &Process, name: Name, thing: &Thing) -> Vec<Ground> {
        let mut grounds = Vec::new();
        let causes: &[Cause] = match process.program {
            Program::Collector => &[Cause::OwnerDeleted, Cause::Sweep],
            Program::Sweep => &[Cause::ManualSweep],
            Program::SweepUid(_) => &[Cause::Named],
            Program::SweepUnknown => &[Cause::ManualSweep, Cause::Unknown],
            Program::SweepFindings(_) => {
                grounds.extend(thing.helm.map(|mark| Ground::Abandoned(mark.release)));
                if name == Name::Binding {
                    grounds.push(Ground::DeadBinding);
                }
                &[Cause::Reviewed]
            }
            Program::Audit | Program::Release(_) | Program::Extend(_) => &[],
        };
        for owner in 0..self.lives.len() {
            if !self.name(owner).can_own() || matches!(process.program, Program::SweepUid(named) if named != owner) {
                continue;
            }
            for link in self.links(thing, owner) {
                grounds.extend(causes.iter().map(|cause| Ground::Owner(self.job(process, owner, *cause), link)));
            }
        }
        if process.program == Program::Collector && name.can_own() {
            grounds.push(Ground::Expired);
        }
        grounds
    }

    /// Whether the owner's record shows such a cleanup.
    fn is_under_way(&self, ground: Ground) -> bool {
        let Ground::Owner(job, _) = ground else { return false };
        let cause = format!("{:?}", job.cause);
        self.evidence(job.owner).is_some_and(|status| status.history.open && status.history.cause == cause)
    }

    fn judge(&self, process: &Process, ground: Ground, name: Name, thing: &Thing) -> Objection {
        let mut deed = Deed { oracle: self, began: process.started, name, thing, owner: None };
        if let Program::SweepFindings(review) = &process.program
            && let Some(rule) = deed.about_the_review(review)
        {
            return Some(rule);
        }
        match ground {
            Ground::Abandoned(release) => deed.about_any_delete().or_else(|| deed.about_the_release(release)),
            Ground::Expired => deed.about_the_expiry(),
            Ground::DeadBinding => deed.about_any_delete().or_else(|| deed.about_the_role()),
            Ground::Owner(job, link) => {
                deed.began = job.began;
                deed.owner = Some(job.owner);
                ForOwner { deed, job, life: &self.lives[job.owner], link }.objection()
            }
        }
    }

    fn allow(&mut self, ground: Ground, name: Name, thing: &Thing) {
        self.count(Count::Deletes);
        let (job, link) = match ground {
            Ground::Owner(job, link) => (job, link),
            Ground::Abandoned(release) => {
                tell(format_args!("    {name:?} #{} is deleted, because {release:?} is gone", thing.id));
                return self.count(Count::DeletesOfAbandoned);
            }
            Ground::Expired => {
                tell(format_args!("    {name:?} #{} is deleted, because it has expired", thing.id));
                return self.count(Count::Expiries);
            }
            Ground::DeadBinding => {
                tell(format_args!("    {name:?} #{} is deleted, because its role is gone", thing.id));
                return self.count(Count::DeletesOfDeadBindings);
            }
        };
        tell(format_args!("    {name:?} #{} is deleted ({:?} of #{})", thing.id, job.cause, job.owner));
        let owner = self.name(job.owner);
        let by_uid = link == Link::Uid;
        let is_a_straggler = self.lives[job.owner].ended.is_some_and(|end| thing.created > end);
        let is_reused = self.namesakes(owner).any(|other| other < job.owner);
        let counts = [
            (!by_uid, Count::DeletesByName),
            (!by_uid && is_reused, Count::DeletesByAReusedName),
            (link == Link::Helm, Count::DeletesByHelmsMark),
            (is_a_straggler && job.cause == Cause::Sweep, Count::DeletesOfStragglers),
            (name.kind() == Kind::Namespace, Count::DeletesOfNamespaces),
            (thing.restore.is_some(), Count::DeletesOfRestored),
            (self.world().policy(owner).delays, Count::DeletesAfterADelay),
            (job.cause == Cause::Sweep, Count::DeletesBySweep),
            (job.cause == Cause::ManualSweep, Count::DeletesByManualSweep),
            (job.cause == Cause::Named, Count::DeletesByUid),
            (job.cause == Cause::Unknown, Count::DeletesOfUnknown),
            (self.has_a_wrong_clock, Count::DeletesUnderAWrongClock),
        ];
        for (applies, what) in counts {
            if applies {
                self.count(what);
            }
        }
        if job.cause == Cause::Sweep {
            self.count_against_the_limit(job, name, thing);
        }
    }

    /// A pass of the periodic sweep counts what its watches show, so only what they have surely shown counts here.
    fn count_against_the_limit(&mut self, job: Job, name: Name, thing: &Thing) {
        let is_due = |world: &World| {
            world.find(name, thing.id).is_some_and(|then| {
                self.is_due(world, job, false, name, then) && self.other_owners(name, then, Some(job.owner)).is_empty()
            })
        };
        let was_counted = self.since(job.began.saturating_sub(GRACE)).all(is_due);
        let past = &mut self.lives[job.owner].past;
        if was_counted && !self.has_lagged && !self.has_hidden_a_kind && !past.is_shared {
            past.swept += 1;
            if past.swept > SWEEP_LIMIT {
                self.object("wrongly deleted: it is past the sweep's limit", format_args!("{name:?}"));
            }
        }
    }

    /// `process` makes `after` of the object.
    pub fn patches(&mut self, process: &Process, name: Name, after: &Thing) {
        let before = *self.world().get(name).unwrap();
        let mut has_lost_a_label = false;
        for (label, now) in before.labels.into_iter().zip(after.labels) {
            if let (Some(owner), None) = (label, now) {
                has_lost_a_label = true;
                self.unlabels(process, name, owner);
            }
        }
        if before.expires != after.expires {
            self.extends(process, name, &before, after);
        }
        if before.stamp != after.stamp && !has_lost_a_label {
            self.object("wrongly changed: it lost its stamp", format_args!("{name:?}"));
        }
        if before.finalized && !after.finalized {
            if process.program == Program::Collector {
                self.lets_go(before.id);
            } else if process.program != Program::Release(name) {
                self.object("released early: a command took the finalizer off", format_args!("{name:?}"));
            }
        }
    }

    fn unlabels(&mut self, process: &Process, name: Name, owner: Id) {
        tell(format_args!("    {name:?} loses the label of #{owner}"));
        self.count(Count::Unlabellings);
        let is_alive = self.owner(self.world(), owner).is_some_and(|owner| !owner.is_terminating());
        if is_alive && process.program != Program::Release(self.name(owner)) {
            self.object("wrongly changed: it lost the label of a live owner", format_args!("{name:?}"));
        }
    }
}
