//! The objections to a delete that need no owner of kube-tether's.
//!
//! What is on the object itself counts at once, because of the preconditions. Nothing makes a read of another object and
//! a delete one step, so any other reason to stay counts if it has held for a window of time, or since the cleanup began.

use super::Oracle;
use crate::clock::{Ms, now};
use crate::process::Review;
use crate::world::{Author, DELAY, Id, Kind, Name, Stamp, Thing, World};

/// For the owner, its record, its policy and the Safeguards.
pub const GROUNDS: Ms = 3000;
/// For what is in a Namespace.
pub const CONTENTS: Ms = 1200;
/// For other owners.
pub const FACTS: Ms = 3000;

pub type Objection = Option<&'static str>;

/// The first rule whose condition holds.
macro_rules! first {
    ($($condition:expr => $rule:literal,)*) => {
        $(if $condition { Some(concat!("wrongly deleted: ", $rule)) } else)* { None }
    };
}

pub(super) use first;

/// One delete.
pub struct Deed<'a> {
    pub oracle: &'a Oracle,
    pub began: Ms,
    pub name: Name,
    pub thing: &'a Thing,
    /// The owner for which it is made, if that is one of kube-tether's.
    pub owner: Option<Id>,
}

impl Deed<'_> {
    fn start_of(&self, window: Ms) -> Ms {
        now().saturating_sub(window).max(self.began)
    }

    /// Whether this has been so for all of `window`.
    pub fn for_the_last(&self, window: Ms, is_so: impl Fn(&World) -> bool) -> bool {
        self.oracle.since(self.start_of(window)).all(is_so)
    }

    /// Whether the reads that permit the delete must have shown what happened at `time`.
    pub fn is_known(&self, time: Option<Ms>) -> bool {
        time.is_some_and(|time| time < self.start_of(GROUNDS))
    }

    pub fn about_any_delete(&self) -> Objection {
        let Self { name, thing, .. } = *self;
        let mut contents = self.oracle.world().contents(name);
        let holds = |(inside, content)| self.for_the_last(CONTENTS, |world| self.is_wanted(world, inside, content));
        first! {
            thing.keep.is_some() => "it has a keep mark",
            self.for_the_last(GROUNDS, |world| world.is_paused) => "all deletes are paused",
            self.for_the_last(GROUNDS, |world| world.protects(name)) => "it is protected",
            self.for_the_last(FACTS, |world| self.has_a_live_owner(world, name, thing)) => "it has another live owner",
            !thing.delete_contents && contents.any(holds) => "it holds what must stay",
            !thing.delete_contents && self.for_the_last(FACTS, |world| self.takes_kept_data(world)) => "it takes kept data along",
        }
    }

    /// No child holds a role or a binding, because nobody may keep a leaver's access alive.
    pub fn takes_kept_data(&self, world: &World) -> bool {
        let is_kept_data = |(name, it): &(Name, &Thing)| name.kind().cannot_be_made_again() && it.is_surely_kept();
        !matches!(self.name.kind(), Kind::Role | Kind::RoleBinding)
            && world.descendants(self.thing).iter().any(is_kept_data)
    }

    /// Whether something with a live owner of its own is in the object, or refers to it.
    pub fn is_used_by_another(&self) -> bool {
        self.for_the_last(FACTS, |world| {
            world.all().any(|(name, user)| {
                let uses_it = name.home() == Some(self.name)
                    || matches!((name, self.name), (Name::Binding, Name::Role) | (Name::Pod, Name::Claim));
                let goes_too = self.owner.is_some_and(|owner| !self.oracle.links(user, owner).is_empty());
                let has_a_live_release = user
                    .trusted_release()
                    .is_some_and(|release| world.get(release).is_some() && release.home().is_none());
                uses_it
                    && !goes_too
                    && user.is_plain()
                    && (has_a_live_release || self.has_a_live_owner(world, name, user))
            })
        })
    }

    /// Whether this content of the Namespace holds it.
    fn is_wanted(&self, world: &World, name: Name, content: &Thing) -> bool {
        world.get(name) == Some(content)
            && !content.is_terminating()
            && (content.is_surely_kept() || self.has_a_live_owner(world, name, content))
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

    pub fn about_the_review(&self, review: &Review) -> Objection {
        let takes_data =
            |world: &World| world.descendants(self.thing).iter().any(|(name, _)| name.kind().cannot_be_made_again());
        first! {
            !review.objects.contains(&self.thing.id) => "nobody has reviewed it",
            self.name.kind().may_hold_data() && !review.includes_data => "it may hold data",
            !review.includes_data && self.for_the_last(FACTS, takes_data) => "it takes data along",
            self.name == Name::Pod => "it is running",
        }
    }

    pub fn about_the_release(&self, release: Name) -> Objection {
        let thing = self.thing;
        let is_running = |world: &World| {
            let Some(pod) = world.get(Name::Pod) else { return false };
            let has_no_other_owner = self.oracle.other_owners(Name::Pod, pod, None).is_empty();
            pod.trusted_release() == Some(release) && pod.is_plain() && has_no_other_owner
        };
        first! {
            self.for_the_last(GROUNDS, |world| world.get(release).is_some()) => "its release is alive",
            thing.trusted_release().is_none() => "its mark is not Helm's word",
            thing.parent.is_some() => "it follows its parent",
            thing.replica => "it is a copy: replica",
            thing.restore.is_some() => "it was restored",
            self.oracle.since(self.began).all(is_running) => "its group is running",
            !thing.delete_contents && self.is_used_by_another() => "what has a live owner uses it",
        }
    }

    pub fn about_the_role(&self) -> Objection {
        let has_a_live_release = |world: &World| self.thing.trusted_release().is_some_and(|it| world.get(it).is_some());
        first! {
            self.thing.is_plain() && self.for_the_last(GROUNDS, has_a_live_release) => "a live release still has it",
            self.for_the_last(GROUNDS, |world| world.get(Name::Role).is_some()) => "its role exists",
        }
    }
}
