//! The objections to a delete that is made for one of kube-tether's owners.

use super::deed::{CONTENTS, Deed, FACTS, GROUNDS, Objection, first};
use super::{Cause, Job, Life, Link, Oracle};
use crate::clock::{ms, now, whole_second};
use crate::record::Phase;
use crate::server::network::SLOWEST;
use crate::world::{Author, DELAY, GRACE, Id, Kind, Name, Stamp, Thing, World};

pub(super) struct ForOwner<'a> {
    pub deed: Deed<'a>,
    pub job: Job,
    pub life: &'a Life,
    pub link: Link,
}

impl Oracle {
    /// Whether `restore` made the owner, or anything in it.
    fn came_from(&self, owner: Id, restore: u8) -> bool {
        self.since(0).any(|world| {
            let contents = world.contents(self.name(owner)).map(|(_, thing)| thing);
            self.owner(world, owner).is_some_and(|it| contents.chain([it]).any(|thing| thing.restore == Some(restore)))
        })
    }
}

impl ForOwner<'_> {
    pub fn objection(&self) -> Objection {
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

    fn is_by_uid(&self) -> bool {
        self.link == Link::Uid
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
            _ if !self.is_by_uid() => !came_together,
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
            true => self.deed.oracle.since(0).all(policy_needs_stamp) && !self.may_be_of_a_lenient_policy(),
            false => self.lately(policy_needs_stamp),
        };
        first! {
            thing.parent.is_some_and(|to| to.controls && to.id != self.job.owner) => "it is a copy: controlled",
            thing.stamp == Stamp::Foreign => "it is a copy: foreign stamp",
            is_unstamped && thing.replica => "it is a copy: replica",
            is_unstamped && thing.known_author() == Some(Author::Expose) && self.link != Link::Helm => "it is a copy: exposed",
            is_unstamped && needs_stamp && self.link != Link::Helm => "it is a copy: no stamp",
            self.link == Link::Helm && thing.trusted_release().is_none() => "its mark is not Helm's word",
            !self.is_by_uid() && self.came_after_the_deletion() => "it was created after its owner's deletion",
            thing.restore.is_some_and(|restore| self.is_foreign(restore)) => "it was restored",
            !self.is_by_uid() && self.was_released() => "it was released under its owner's name",
        }
    }

    /// Without a record, any policy that has the label may have been the owner's.
    fn may_be_of_a_lenient_policy(&self) -> bool {
        let oracle = self.deed.oracle;
        oracle.evidence(self.job.owner).is_none()
            && oracle.world().reads_helm
            && self.life.name.kind() == Kind::Namespace
    }

    fn came_after_the_deletion(&self) -> bool {
        let was_seen =
            self.job.cause == Cause::OwnerDeleted || self.life.past.opened.is_some_and(|it| Some(it) < self.life.ended);
        let deleted = self.deed.oracle.deletion(self.job.owner);
        was_seen && deleted.is_some_and(|deleted| whole_second(self.deed.thing.created) > deleted)
    }

    /// Whether it has named this name ever since an earlier owner of the name let go of it.
    fn was_released(&self) -> bool {
        let Deed { oracle, name, thing, .. } = self.deed;
        let names_it = |world: &World| {
            world.find(name, thing.id).is_some_and(|then| oracle.links(then, self.job.owner).contains(&self.link))
        };
        oracle.namesakes(self.life.name).filter(|earlier| *earlier < self.job.owner).any(|id| {
            let earlier = &oracle.lives[id];
            let Some(released) = earlier.past.names_bound else { return false };
            // What came after the owner's end was never its to let go of.
            let time = [earlier.ended, oracle.deletion(id)].into_iter().flatten().fold(released, u64::min);
            let had_the_mapping =
                self.link == Link::Helm || oracle.since(0).all(|it| !it.policy(earlier.name).ignores_names);
            had_the_mapping && released + 4 * SLOWEST < self.job.began && oracle.since(time).all(names_it)
        })
    }

    fn about_the_policy(&self) -> Objection {
        let owner = self.life.name;
        let past = &self.life.past;
        let is_the_collector = self.job.cause != Cause::ManualSweep;
        let lacks_its_guard = |world: &World| match self.link {
            Link::Uid => world.lacks_its_guard(owner) && !(world.helm_is_guarded && owner.kind() == Kind::Namespace),
            Link::Name => world.lacks_its_guard(owner),
            Link::Helm => !world.helm_is_guarded,
        };
        let only_reports = |world: &World| world.policy(owner).reports && !world.policy(owner).is_deleted;
        first! {
            self.deed.is_known(past.released) => "a person has released its owner",
            past.release_returned.is_some_and(|time| time + SLOWEST < now()) => "`tether release` has returned",
            self.lately(only_reports) => "the policy only reports",
            is_the_collector && self.lately(|world| world.policy(owner).is_deleted) => "there is no policy",
            is_the_collector && self.lately(lacks_its_guard) => "the policy is not guarded",
            is_the_collector && self.link == Link::Name && self.lately(|world| world.policy(owner).ignores_names) => "the policy reads no names",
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
        let is_by_hand = thing.known_author() == Some(Author::Person) && !thing.adopted;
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
            self.is_by_uid() && came_after(GRACE + 1000) => "it is late",
            self.is_by_uid() && is_by_hand && past.collected.is_some() && came_after(1000) => "a person made it after the end",
            !self.is_by_uid() && came_after(0) => "it was created after the end of its owner's name",
            is_periodic && !self.is_by_uid() && past.collected.is_some_and(|time| time < self.job.began) => "its owner's name had its cleanup",
            !self.is_by_uid() && self.has_a_successor() => "a later owner has had the name",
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
            !self.is_by_uid() && life.past.recorded.is_none() && life.past.forgotten.is_none() => "its owner's name was never seen",
            self.job.cause == Cause::Unknown && has_evidence => "its owner is not unknown",
            self.job.cause == Cause::Unknown && !self.is_by_uid() => "a name is never swept as unknown",
            !self.is_by_uid() && self.lately(|world| world.get(life.name).is_some()) => "an object has its owner's name",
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
        let is_chosen = matches!(self.job.cause, Cause::Named | Cause::Reviewed);
        let parent_stays = oracle.since(self.job.began).all(|world| self.parent_stays(world));
        first! {
            thing.stamp == Stamp::None && parent_stays => "its parent stays",
            !thing.delete_contents && oracle.world().contents(name).any(is_restored_content) => "it holds what was restored",
            self.link == Link::Name && self.has_a_live_release() => "its Helm release is alive",
            self.link == Link::Helm && !is_chosen && !thing.delete_contents && self.deed.is_used_by_another() => "what has a live owner uses it",
            thing.stamp == Stamp::None && !is_chosen && self.is_mounted_by_what_stays() => "a Pod that stays has mounted it",
            self.is_ahead_of_its_wave() => "an earlier wave is not over",
        }
    }

    fn is_mounted_by_what_stays(&self) -> bool {
        let stays = |pod: &Thing| pod.is_plain() && self.deed.oracle.links(pod, self.job.owner).is_empty();
        let has_no_owner_that_goes = |world: &World, pod: &Thing| {
            let others = self.deed.oracle.other_owners(Name::Pod, pod, None);
            others.is_empty() && world.named_by_helm(pod).is_none()
        };
        self.deed.name == Name::Claim
            && self.deed.for_the_last(FACTS, |world| {
                world.get(Name::Pod).is_some_and(|pod| stays(pod) && has_no_owner_that_goes(world, pod))
            })
    }

    fn parent_stays(&self, world: &World) -> bool {
        let Some(to) = self.deed.thing.parent else { return false };
        let Some(parent) = world.find(to.name, to.id) else { return false };
        let is_unrelated = self.deed.oracle.links(parent, self.job.owner).is_empty();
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
            && oracle.world().named_by_helm(thing) != Some(self.life.name)
            && !oracle.since(0).any(owner_has_one)
            && self.deed.for_the_last(FACTS, |world| world.get(mark.release).is_some())
    }

    /// Whether a Widget that surely goes too is still there, although it could have been seen.
    fn is_ahead_of_its_wave(&self) -> bool {
        let oracle = self.deed.oracle;
        if self.deed.name.kind().is_custom() || self.is_swept() || oracle.has_hidden_a_kind {
            return false;
        }
        let is_access = matches!(self.deed.name.kind(), Kind::Role | Kind::RoleBinding);
        let surely_goes = |world: &World, name: Name, thing: &Thing| {
            // Access does not wait for a delete that kept data holds.
            if is_access && world.descendants(thing).iter().any(|(child, _)| child.kind().cannot_be_made_again()) {
                return false;
            }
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
