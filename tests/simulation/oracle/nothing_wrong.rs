//! Nothing wrong: judges each delete and each patch.
//!
//! A request does not say why it is made. So a delete is right if any one ground that its program has allows it.
//!
//! What is on the object itself counts at once, because of the preconditions. Nothing makes a read of another object and
//! a delete one step, so any other reason to stay counts if it has held for a window of time, or since the cleanup began.

use super::{Cause, Count, Job, Life, Oracle};
use crate::clock::{Ms, ms, now};
use crate::diary::tell;
use crate::process::{Process, Program, Review};
use crate::record::Phase;
use crate::server::network::SLOWEST;
use crate::world::{Author, DELAY, GRACE, Id, Kind, Name, SWEEP_LIMIT, Stamp, Thing, World, Writer};

/// For the owner, its record, its policy and the Safeguards.
const GROUNDS: Ms = 3000;
/// For what is in a Namespace.
const CONTENTS: Ms = 1200;
/// For other owners.
const FACTS: Ms = 3000;

type Objection = Option<&'static str>;

/// The first rule whose condition holds.
macro_rules! first {
    ($($condition:expr => $rule:literal,)*) => {
        $(if $condition { Some(concat!("wrongly deleted: ", $rule)) } else)* { None }
    };
}

#[derive(Clone, Copy)]
enum Ground {
    Owner(Job),
    /// Helm's record of its release is gone.
    Abandoned(Name),
    DeadBinding,
}

/// One delete.
struct Deed<'a> {
    oracle: &'a Oracle,
    began: Ms,
    name: Name,
    thing: &'a Thing,
    /// The owner for which it is made, if that is one of kube-tether's.
    owner: Option<Id>,
}

/// One delete for an owner of kube-tether's.
struct ForOwner<'a> {
    deed: Deed<'a>,
    job: Job,
    life: &'a Life,
    by_uid: bool,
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
            if let Ground::Owner(job) = ground {
                tell(format_args!("        as {:?} of #{} from {}: {rule}", job.cause, job.owner, job.began));
            }
        }
        let likeliest = objections.iter().find(|(ground, _)| self.is_under_way(*ground)).or(objections.first());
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
            Program::Audit | Program::Release(_) => &[],
        };
        let by_name = thing.names.into_iter().flat_map(|name| self.namesakes(name));
        for owner in thing.labels.into_iter().flatten().chain(by_name) {
            if !matches!(process.program, Program::SweepUid(named) if named != owner) {
                grounds.extend(causes.iter().map(|cause| Ground::Owner(self.job(process, owner, *cause))));
            }
        }
        grounds
    }

    /// Whether the owner's record shows such a cleanup.
    fn is_under_way(&self, ground: Ground) -> bool {
        let Ground::Owner(job) = ground else { return false };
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
            Ground::DeadBinding => deed.about_any_delete().or_else(|| deed.about_the_role()),
            Ground::Owner(job) => {
                deed.began = job.began;
                deed.owner = Some(job.owner);
                ForOwner { deed, job, life: &self.lives[job.owner], by_uid: self.has_label(thing, job.owner) }
                    .objection()
            }
        }
    }

    fn allow(&mut self, ground: Ground, name: Name, thing: &Thing) {
        self.count(Count::Deletes);
        let job = match ground {
            Ground::Owner(job) => job,
            Ground::Abandoned(release) => {
                tell(format_args!("    {name:?} #{} is deleted, because {release:?} is gone", thing.id));
                return self.count(Count::DeletesOfAbandoned);
            }
            Ground::DeadBinding => {
                tell(format_args!("    {name:?} #{} is deleted, because its role is gone", thing.id));
                return self.count(Count::DeletesOfDeadBindings);
            }
        };
        tell(format_args!("    {name:?} #{} is deleted ({:?} of #{})", thing.id, job.cause, job.owner));
        let owner = self.name(job.owner);
        let by_uid = self.has_label(thing, job.owner);
        let is_reused = self.namesakes(owner).any(|other| other < job.owner);
        let counts = [
            (!by_uid, Count::DeletesByName),
            (!by_uid && is_reused, Count::DeletesByAReusedName),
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

    /// Whether `restore` made the owner, or anything in it.
    fn came_from(&self, owner: Id, restore: u8) -> bool {
        self.since(0).any(|world| {
            let contents = world.contents(self.name(owner)).map(|(_, thing)| thing);
            self.owner(world, owner).is_some_and(|it| contents.chain([it]).any(|thing| thing.restore == Some(restore)))
        })
    }
}

impl Deed<'_> {
    fn start_of(&self, window: Ms) -> Ms {
        now().saturating_sub(window).max(self.began)
    }

    /// Whether this has been so for all of `window`.
    fn for_the_last(&self, window: Ms, is_so: impl Fn(&World) -> bool) -> bool {
        self.oracle.since(self.start_of(window)).all(is_so)
    }

    /// Whether the reads that permit the delete must have shown what happened at `time`.
    fn is_known(&self, time: Option<Ms>) -> bool {
        time.is_some_and(|time| time < self.start_of(GROUNDS))
    }

    fn about_any_delete(&self) -> Objection {
        let Self { name, thing, .. } = *self;
        let mut contents = self.oracle.world().contents(name);
        let holds = |(inside, content)| self.for_the_last(CONTENTS, |world| self.is_wanted(world, inside, content));
        first! {
            thing.keep.is_some() => "it has a keep mark",
            self.for_the_last(GROUNDS, |world| world.is_paused) => "all deletes are paused",
            self.for_the_last(GROUNDS, |world| world.protects(name)) => "it is protected",
            self.for_the_last(FACTS, |world| self.has_a_live_owner(world, name, thing)) => "it has another live owner",
            !thing.delete_contents && contents.any(holds) => "it holds what must stay",
        }
    }

    /// Whether this content of the Namespace holds it.
    fn is_wanted(&self, world: &World, name: Name, content: &Thing) -> bool {
        let is_kept = !content.has_a_controller() && content.keep.is_some();
        world.get(name) == Some(content)
            && !content.is_terminating()
            && (is_kept || self.has_a_live_owner(world, name, content))
    }

    /// An object's name for the Namespace that it is in does not keep that Namespace.
    fn has_a_live_owner(&self, world: &World, name: Name, thing: &Thing) -> bool {
        self.oracle.other_owners(name, thing, self.owner).into_iter().any(|(other, uid)| {
            let policy = world.policy(other);
            let Some(owner) = world.get(other) else { return false };
            let is_named = match uid {
                Some(uid) => uid == owner.id,
                None => !policy.ignores_names && other != self.name,
            };
            let may_need_stamp = self.oracle.since(0).any(|world| world.policy(other).needs_stamp);
            let is_original = match thing.stamp {
                Stamp::Own => true,
                Stamp::None => !thing.replica && !may_need_stamp && thing.author != Author::Expose,
                Stamp::Foreign => false,
            };
            let is_delayed = policy.delays && !owner.skip_delay && owner.deleted.is_some_and(|at| now() < at + DELAY);
            let keeps = owner.keep_dependents && self.oracle.lives[owner.id].past.collected.is_none();
            let waits = is_delayed || keeps || (owner.held && !policy.starts_at_once);
            let is_alive = world.governs(other, owner) && (!owner.is_terminating() || waits);
            is_named && is_original && !thing.has_a_controller() && is_alive
        })
    }

    fn about_the_review(&self, review: &Review) -> Objection {
        first! {
            !review.objects.contains(&self.thing.id) => "nobody has reviewed it",
            self.name.kind().may_hold_data() && !review.includes_data => "it may hold data",
        }
    }

    fn about_the_release(&self, release: Name) -> Objection {
        let thing = self.thing;
        let is_helms = thing.helm.is_some_and(|mark| matches!(mark.writer, Writer::Helm | Writer::Unrecorded));
        first! {
            self.for_the_last(GROUNDS, |world| world.get(release).is_some()) => "its release is alive",
            !is_helms => "its mark is not Helm's word",
            thing.parent.is_some() => "it follows its parent",
            thing.replica => "it is a copy: replica",
            thing.restore.is_some() => "it was restored",
        }
    }

    fn about_the_role(&self) -> Objection {
        first! {
            self.for_the_last(GROUNDS, |world| world.get(Name::Role).is_some()) => "its role exists",
        }
    }
}

impl ForOwner<'_> {
    fn objection(&self) -> Objection {
        let about_the_owner = match self.job.cause {
            Cause::OwnerDeleted => self.about_a_deleted_owner().or_else(|| self.about_the_policy()),
            Cause::Sweep | Cause::ManualSweep => self.about_orphans().or_else(|| self.about_the_policy()),
            Cause::Named | Cause::Unknown | Cause::Reviewed => self.about_a_chosen_owner(),
        };
        about_the_owner
            .or_else(|| self.about_the_object())
            .or_else(|| self.deed.about_any_delete())
            .or_else(|| self.about_its_neighbours())
    }

    fn lately(&self, is_so: impl Fn(&World) -> bool) -> bool {
        self.deed.for_the_last(GROUNDS, is_so)
    }

    fn is_swept(&self) -> bool {
        self.job.cause != Cause::OwnerDeleted
    }

    /// Whether what came from `restore` may be the clone of another owner's object, with nothing to vouch for this one.
    fn is_foreign(&self, restore: u8) -> bool {
        let thing = self.deed.thing;
        let came_together = self.deed.oracle.came_from(self.job.owner, restore);
        match self.job.cause {
            Cause::Named => false,
            _ if !self.by_uid => !came_together,
            Cause::OwnerDeleted => !came_together && !thing.adopted && thing.stamp == Stamp::None,
            _ => !thing.adopted,
        }
    }

    fn about_the_object(&self) -> Objection {
        let thing = self.deed.thing;
        let is_unstamped = thing.stamp == Stamp::None;
        let policy_needs_stamp = |world: &World| {
            let policy = world.policy(self.life.name);
            policy.needs_stamp && !policy.is_deleted
        };
        // A sweep goes by the policy as it was when the record was last written.
        let needs_stamp = match self.is_swept() {
            true => self.deed.oracle.since(0).all(policy_needs_stamp),
            false => self.lately(policy_needs_stamp),
        };
        first! {
            thing.parent.is_some_and(|to| to.controls && to.id != self.job.owner) => "it is a copy: controlled",
            thing.stamp == Stamp::Foreign => "it is a copy: foreign stamp",
            is_unstamped && thing.replica => "it is a copy: replica",
            is_unstamped && thing.author == Author::Expose => "it is a copy: exposed",
            is_unstamped && needs_stamp => "it is a copy: no stamp",
            thing.restore.is_some_and(|restore| self.is_foreign(restore)) => "it was restored",
            !self.by_uid && self.was_released() => "it was released under its owner's name",
        }
    }

    /// Whether it has named this name ever since an earlier owner of the name let go of it.
    fn was_released(&self) -> bool {
        let Deed { oracle, name, thing, .. } = self.deed;
        let names_it = |world: &World| world.find(name, thing.id).is_some_and(|it| it.names == Some(self.life.name));
        oracle.namesakes(self.life.name).filter(|earlier| *earlier < self.job.owner).any(|earlier| {
            let earlier = &oracle.lives[earlier];
            let Some(released) = earlier.past.names_released else { return false };
            // What came after the owner's end was never its to let go of.
            let time = released.min(earlier.ended.unwrap_or(released));
            released + 4 * SLOWEST < self.job.began && oracle.since(time).all(names_it)
        })
    }

    fn about_the_policy(&self) -> Objection {
        let owner = self.life.name;
        let past = &self.life.past;
        let is_the_collector = self.job.cause != Cause::ManualSweep;
        let only_reports = |world: &World| world.policy(owner).reports && !world.policy(owner).is_deleted;
        first! {
            self.deed.is_known(past.released) => "a person has released its owner",
            past.release_returned.is_some_and(|time| time + SLOWEST < now()) => "`tether release` has returned",
            self.lately(only_reports) => "the policy only reports",
            is_the_collector && self.lately(|world| world.policy(owner).is_deleted) => "there is no policy",
            is_the_collector && self.lately(|world| world.lacks_its_guard(owner)) => "the policy is not guarded",
            is_the_collector && !self.by_uid && self.lately(|world| world.policy(owner).ignores_names) => "the policy reads no names",
        }
    }

    fn about_a_deleted_owner(&self) -> Objection {
        let name = self.life.name;
        let lately = |is_so: &dyn Fn(&World, &Thing) -> bool| {
            self.lately(|world| world.find(name, self.job.owner).is_none_or(|owner| is_so(world, owner)))
        };
        let is_early = |owner: &Thing| !owner.skip_delay && owner.deleted.is_some_and(|time| now() < time + DELAY);
        first! {
            lately(&|_, owner| !owner.is_terminating() || !owner.finalized) => "its owner waits for no cleanup",
            lately(&|world, owner| !world.governs(name, owner)) => "no policy selects its owner",
            lately(&|_, owner| owner.keep_dependents) => "its owner keeps its dependents",
            lately(&|world, owner| owner.held && !world.policy(name).starts_at_once) => "its owner has another finalizer",
            lately(&|world, owner| world.policy(name).delays && is_early(owner)) => "the delay has not passed",
        }
    }

    fn about_orphans(&self) -> Objection {
        let Deed { oracle, thing, .. } = self.deed;
        let life = self.life;
        let past = &life.past;
        let is_periodic = self.job.cause == Cause::Sweep;
        let is_sooner = |wait| past.collected.is_none() && life.ended.is_none_or(|ended| now() < ended + wait);
        let always_delays = |world: &World| world.policy(life.name).delays && !world.policy(life.name).is_deleted;
        let status = life.record.as_ref().map(|record| &record.status);
        // An end counts from when the collector learnt of it.
        let came_after = |wait| status.and_then(|it| it.ended_at).is_some_and(|end| thing.created > ms(end) + wait);
        let is_unrecorded = past.recorded.is_none() && (past.forgotten.is_none() || self.deed.is_known(past.forgotten));
        let says_released = status.is_some_and(|it| it.phase == Phase::Released);
        first! {
            life.ended.is_none() => "its owner is not gone",
            self.lately(|world| world.get(life.name).is_some()) => "an object has its owner's name",
            is_unrecorded => "no record proves that its owner existed",
            self.deed.is_known(past.let_go) => "its owner was let go of",
            says_released && self.deed.is_known(past.names_released) => "its owner was released",
            is_periodic && is_sooner(GRACE) => "the grace has not passed",
            is_periodic && past.held.is_some_and(|time| time < self.job.began) => "the sweep's limit holds it for a person",
            is_sooner(DELAY) && oracle.since(0).all(always_delays) => "the sweep's delay has not passed",
            self.by_uid && came_after(GRACE + 1000) => "it is late",
            !self.by_uid && came_after(0) => "it was created after the end of its owner's name",
            !self.by_uid && past.collected.is_some_and(|time| time < self.job.began) => "its owner's name had its cleanup",
            !self.by_uid && self.has_a_successor() => "a later owner has had the name",
        }
    }

    /// The records of a name are ordered by their creation, which has whole seconds.
    fn has_a_successor(&self) -> bool {
        let oracle = self.deed.oracle;
        let Some(record) = &self.life.record else { return false };
        let next_second = ms(record.metadata.creation_timestamp) + 1000;
        let later = oracle.namesakes(self.life.name).filter(|id| *id > self.job.owner);
        later.map(|id| &oracle.lives[id]).any(|it| self.deed.is_known(it.past.recorded) && it.born >= next_second)
    }

    fn about_a_chosen_owner(&self) -> Objection {
        let life = self.life;
        let is_named = self.job.cause == Cause::Named;
        let has_evidence =
            self.deed.oracle.evidence(self.job.owner).is_some() && self.deed.is_known(life.past.recorded);
        first! {
            life.ended.is_none() => "its owner is not gone",
            self.job.cause == Cause::Unknown && has_evidence => "its owner is not unknown",
            self.job.cause == Cause::Unknown && !self.by_uid => "a name is never swept as unknown",
            !self.by_uid && self.lately(|world| world.get(life.name).is_some()) => "an object has its owner's name",
            !is_named && life.record.is_some() && self.deed.is_known(life.past.released) => "a person has released its owner",
        }
    }

    fn about_its_neighbours(&self) -> Objection {
        let Deed { oracle, name, thing, .. } = self.deed;
        let is_restored_content = |(inside, content): (Name, &Thing)| {
            let is_foreign = content.restore.is_some_and(|restore| self.is_foreign(restore));
            is_foreign
                && !content.is_terminating()
                && self.deed.for_the_last(CONTENTS, |w| w.get(inside) == Some(content))
        };
        let parent_stays = oracle.since(self.job.began).all(|world| self.parent_stays(world));
        first! {
            thing.stamp == Stamp::None && parent_stays => "its parent stays",
            !thing.delete_contents && oracle.world().contents(name).any(is_restored_content) => "it holds what was restored",
            !self.by_uid && self.has_a_live_release() => "its Helm release is alive",
            self.is_ahead_of_its_wave() => "an earlier wave is not over",
        }
    }

    fn parent_stays(&self, world: &World) -> bool {
        let Some(to) = self.deed.thing.parent else { return false };
        let Some(parent) = world.find(to.name, to.id) else { return false };
        let is_unrelated = !self.deed.oracle.has_label(parent, self.job.owner) && parent.names != Some(self.life.name);
        let stays = parent.keep.is_some() || (is_unrelated && parent.parent.is_none());
        to.id != self.job.owner && !parent.is_terminating() && stays
    }

    /// A mark that the owner carries too does not count.
    fn has_a_live_release(&self) -> bool {
        let Deed { oracle, thing, .. } = self.deed;
        let Some(mark) = thing.helm else { return false };
        let owner_has_one = |world: &World| oracle.owner(world, self.job.owner).is_some_and(|it| it.helm.is_some());
        thing.parent.is_none()
            && !thing.replica
            && !oracle.since(0).any(owner_has_one)
            && self.deed.for_the_last(FACTS, |world| world.get(mark.release).is_some())
    }

    /// Whether a Widget that surely goes too is still there, although it could have been seen.
    fn is_ahead_of_its_wave(&self) -> bool {
        let oracle = self.deed.oracle;
        if self.deed.name.kind().is_custom() || self.is_swept() || oracle.has_hidden_a_kind {
            return false;
        }
        let surely_goes = |world: &World, name: Name, thing: &Thing| {
            let is_alone = oracle.other_owners(name, thing, Some(self.job.owner)).is_empty();
            is_alone && thing.keep.is_none() && oracle.is_due(world, self.job, false, name, thing)
        };
        let mut widgets = oracle.world().all().filter(|(name, _)| name.kind() == Kind::Widget);
        widgets.any(|(name, widget)| {
            let mut since = oracle.since(self.job.began);
            since.all(|world| world.find(name, widget.id).is_some_and(|then| surely_goes(world, name, then)))
        })
    }
}
