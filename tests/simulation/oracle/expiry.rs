//! Expiry: no owner goes early, or without its notice, and one that nothing holds does go.

use super::deed::{CONTENTS, Deed, GROUNDS, Objection, first};
use super::{Count, Oracle};
use crate::clock::{Ms, now, whole_second};
use crate::diary::tell;
use crate::process::{Process, Program};
use crate::world::{EXTENSION, Expires, Id, LIFETIME, NOTICE, Name, Thing, World};

/// A hold of this length cannot escape a collector that meets no fault.
const SEEN: Ms = 1500;

/// The owner's deadline under a policy that expires. `None` if it has none.
fn deadline(owner: &Thing) -> Option<Ms> {
    match owner.expires {
        None => Some(whole_second(owner.created) + LIFETIME),
        Some(Expires::At(time)) => Some(time),
        Some(Expires::Never | Expires::Unreadable) => None,
    }
}

fn can_expire(world: &World, name: Name, owner: &Thing) -> bool {
    world.governs(name, owner) && world.policy(name).is_enforced() && world.policy(name).expires
}

impl Oracle {
    /// The Event that warns of the owner's expiry has arrived.
    pub fn gives_notice(&mut self, owner: Id) {
        tell(format_args!("    {:?} #{owner} gets its notice", self.name(owner)));
        self.lives[owner].notices.push(now());
    }

    /// `process` changes the annotation that has the owner's deadline.
    pub(super) fn extends(&mut self, process: &Process, name: Name, before: &Thing, after: &Thing) {
        tell(format_args!("    {name:?} now expires {:?}", after.expires));
        self.count(Count::Extensions);
        let Some(Expires::At(time)) = after.expires else {
            return self.object("wrongly changed: its deadline is no time", format_args!("{name:?}"));
        };
        let is_earlier = match before.expires {
            Some(Expires::At(old)) => time < old,
            old => old == Some(Expires::Never),
        };
        // The command knows the server's time to the second, and may write whole seconds.
        let is_from_now =
            (process.started + EXTENSION).saturating_sub(2000) <= time && time <= now() + EXTENSION + 1000;
        if process.program != Program::Extend(name) || is_earlier || !is_from_now {
            self.object("wrongly changed: that is no extension of its deadline", format_args!("{name:?}"));
        }
    }

    /// Whether the collector surely has to delete the owner, and has had the time.
    pub(super) fn is_overdue(&self, name: Name, owner: &Thing) -> bool {
        let world = self.world();
        let may_be_wanted = |(inside, content): (Name, &Thing)| {
            content.keep.is_some()
                || content.restore.is_some()
                || !self.other_owners(inside, content, Some(owner.id)).is_empty()
        };
        let may_be_held = owner.keep.is_some()
            || owner.parent.is_some()
            || owner.locked
            || owner.restore.is_some()
            || owner.keep_dependents
            || self.is_released(owner.id)
            || world.contents(name).any(may_be_wanted)
            || world.all().any(|(child, it)| child.kind().cannot_be_made_again() && it.parent.is_some());
        can_expire(world, name, owner) && !may_be_held && deadline(owner).is_some_and(|time| time < now())
    }
}

impl Deed<'_> {
    pub fn about_the_expiry(&self) -> Objection {
        let Self { oracle, name, thing, .. } = *self;
        let is_kept_inside = |(inside, content): (Name, &Thing)| {
            let is_there = |world: &World| world.get(inside) == Some(content);
            content.is_surely_kept() && !content.is_terminating() && self.for_the_last(CONTENTS, is_there)
        };
        let holds_what_is_kept = oracle.world().contents(name).any(is_kept_inside)
            || self.for_the_last(GROUNDS, |world| self.takes_kept_data(world));
        first! {
            self.for_the_last(GROUNDS, |world| !can_expire(world, name, thing)) => "no policy lets it expire",
            thing.has_a_controller() => "a controller's child does not expire",
            thing.keep.is_some() => "it has a keep mark",
            self.for_the_last(GROUNDS, |world| world.is_paused) => "all deletes are paused",
            deadline(thing).is_none_or(|time| now() < time) => "its deadline has not come",
            !oracle.lives[thing.id].notices.iter().any(|time| self.is_its_notice(*time)) => "it has not had its notice",
            !thing.delete_contents && holds_what_is_kept => "it takes something kept along",
        }
    }

    /// Whether an Event from `time` is a notice of the present deadline, which has run in full.
    fn is_its_notice(&self, time: Ms) -> bool {
        let Self { oracle, name, thing, .. } = *self;
        let is_of_this_deadline = deadline(thing).is_some_and(|deadline| time + NOTICE + 1000 >= deadline);
        let is_held = |world: &World| world.is_paused || world.get(name).is_some_and(|owner| owner.keep.is_some());
        let is_held_from = |start: Ms| {
            let during = oracle.past.iter().filter(|(at, _)| (start..start + SEEN).contains(at));
            start + SEEN < now() && during.map(|(_, world)| world).all(is_held)
        };
        let mut changes = oracle.past.iter().filter(|(at, _)| *at > time);
        let was_held_since = !oracle.has_had_a_fault && changes.any(|(at, _)| is_held_from(*at));
        time + NOTICE <= now() && is_of_this_deadline && !was_held_since
    }
}
