//! The rules: what is a dependent, in which order dependents go, and what a sweep takes.
//!
//! One planner serves the finalizer, the sweep, the audit, `tree` and every `--dry-run`. It does no I/O: what it needs
//! to know beyond the objects that it is given, it asks of [`Facts`], and the caller plans again with the answers.
//!
//! ```text
//! objects ─ Judge::role ─┬─ Dependent ──────── waves ─ Plan::step ─ delete now, or wait for
//!              ▲         ├─ Kept, Protected ── lose the label at the end
//!            Facts       ├─ Copy, Late, Left ── stay as they are
//!              └──────── └─ Undecided
//! ```

mod ancestry;
mod attachments;
mod cases;
mod containers;
mod copies;
mod deadline;
mod findings;
#[cfg(test)]
#[allow(clippy::unwrap_used)]
pub mod fixtures;
mod grounds;
mod kept_data;
mod left;
mod merge;
mod namesakes;
mod policies;
#[cfg(test)]
mod properties;
mod retention;
mod review;
mod role;
mod rules;
mod safeguards;
mod standing;
mod sweep;
mod sweep_limit;
mod under_way;
mod waves;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

pub use ancestry::{Ancestry, Link};
pub use attachments::{can_be_collected, descendants, follows_a_service, inherits_its_label};
pub use cases::{Case, Suspect, suspects};
pub use containers::{Obstacle, kind_of_instances, needs_a_look};
pub use copies::copy_reason;
pub use deadline::{Deadline, Due, ExpiryTerms, LIMIT_WINDOW, extended};
pub use findings::Class;
pub use grounds::{Grounds, Readings};
pub use kept_data::{Loss, kept_data_below};
pub use left::MANY_OWNERS;
pub use policies::{Fault, Policies, Policy};
pub use retention::{Tidy, tidy};
pub use review::Review;
pub use role::{Judge, Late, Role};
pub use rules::{Foreseen, Lateness, Rules};
pub use safeguards::{Pause, Protection, Safeguards};
pub use standing::{OwnerStatus, just_collected};
pub use sweep::{Selection, Sweeper};
pub use sweep_limit::{Orphans, within_limit};
pub use waves::{
    default_wave, deletes_in_foreground, goes_early, may_have_slow_children, waits_only_for_volume_users, wave_name,
};

use kept_data::{Precious, Search, can_be_held, is_access, is_data_or_container, is_kept};
use under_way::may_be_reached;

use crate::facts::{Doubt, Facts};
use crate::model::{Object, Uid};

/// What is to become of everything that names one owner.
#[derive(Debug, Default)]
pub struct Plan {
    pub waves: BTreeMap<i32, Vec<Arc<Object>>>,
    /// Everything that is not a dependent, and why.
    pub stays: Vec<(Arc<Object>, Role)>,
    /// The dependents that wait, because their delete would take something kept along, in the order of their UIDs.
    pub losses: Vec<Loss>,
}

/// What can be done about a plan right now.
#[derive(Debug)]
pub struct Step {
    /// The first wave that is not over, or `i32::MAX`.
    pub wave: i32,
    pub delete: Vec<Arc<Object>>,
    /// What would be deleted, but for a loss.
    pub in_use: Vec<Arc<Object>>,
    /// Terminating objects that must be gone before the owner may go.
    pub wait: Vec<Arc<Object>>,
}

impl Plan {
    pub fn new(rules: &Rules, facts: &Facts, objects: &[Arc<Object>]) -> Self {
        let judge = Judge::new(rules, facts, objects);
        let mut plan = Self::default();
        for object in objects {
            match judge.role(object) {
                Role::Unrelated => {}
                Role::Dependent => plan.waves.entry(judge.wave(object)).or_default().push(object.clone()),
                role => plan.stays.push((object.clone(), role)),
            }
        }
        plan.spare_data(&judge);
        plan
    }

    /// Finds the dependents whose delete would take along a claim, a volume or a Namespace that must stay.
    fn spare_data(&mut self, judge: &Judge) {
        let rules = judge.rules;
        let going_anyway = |object: &Object| {
            object.uid == rules.owner || rules.is_in_the_owner(object) || rules.foresees_the_delete_of(object)
        };
        let is_left_data = |(object, role): &&(Arc<Object>, Role)| {
            matches!(role, Role::Left(_) | Role::Late(_))
                && is_data_or_container(object)
                && !object.owner_refs.is_empty()
        };
        let staying = self.stays.iter().filter(is_left_data).map(|(object, _)| object.clone()).collect();
        let goes_with_others = |object: &Object| may_be_reached(object, (rules, judge.facts), &|_| Ok(false));
        let search = Search {
            protection: &rules.protection,
            facts: judge.facts,
            going_anyway: &going_anyway,
            goes_with_others: &goes_with_others,
            staying,
        };
        let precious = || Ok(if judge.mass_deletion()?.is_some() { Precious::All } else { Precious::Kept });
        let dependents: Vec<&Arc<Object>> = self.dependents().filter(|object| !going_anyway(object)).collect();
        let mut outcome = match search.run(&dependents, &precious) {
            Ok(outcome) => outcome,
            Err(Doubt::Unasked) => return,
            Err(doubt) => {
                return self
                    .set_aside(|object| if can_be_held(object) { Some(Role::Undecided(doubt.clone())) } else { None });
            }
        };
        if rules.lateness == Lateness::Never {
            // Whoever has named the objects may have rights in one namespace only.
            outcome.unread_volumes = None;
        }
        // What is kept holds the owner until a person decides. What is only left takes its ancestors with it.
        let mut left = HashMap::new();
        for loss in std::mem::take(&mut outcome.losses) {
            if is_kept(&loss.lost, &rules.protection) {
                self.losses.push(loss);
            } else {
                left.insert(loss.deleted.uid.clone(), format!("{} would go with it", loss.lost.reference()));
            }
        }
        self.set_aside(|object| match (left.get(&object.uid), outcome.doubt_about(object)) {
            (Some(why), _) => Some(Role::Left(why.clone())),
            (None, Some(why)) if can_be_held(object) => Some(Role::Undecided(Doubt::Unreadable(why.to_owned()))),
            _ => None,
        });
    }

    /// Moves each dependent for which `role` gives one to those that stay.
    fn set_aside(&mut self, role: impl Fn(&Object) -> Option<Role>) {
        for objects in self.waves.values_mut() {
            objects.retain(|object| {
                let Some(role) = role(object) else { return true };
                self.stays.push((object.clone(), role));
                false
            });
        }
        self.waves.retain(|_, objects| !objects.is_empty());
    }

    /// The loss that deleting `object` would cause, which is why it waits.
    pub fn loss_by(&self, object: &Object) -> Option<&Loss> {
        let place = self.losses.binary_search_by(|loss| loss.deleted.uid.cmp(&object.uid));
        self.losses.get(place.ok()?)
    }

    pub fn dependents(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.waves.values().flatten()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.dependents().chain(self.stays.iter().map(|(object, _)| object))
    }

    pub fn kept(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.stays.iter().filter(|(_, role)| role.is_kept()).map(|(object, _)| object)
    }

    pub fn has_work(&self, rules: &Rules) -> bool {
        !self.waves.is_empty() || self.kept().any(|object| rules.lets_go_of(object))
    }

    /// The work of the first wave that is not over. `above` holds what cannot go before the owner, and so need only be
    /// terminating. No wave after `last_wave` starts, and what `given_up` picks is ignored.
    pub fn step(&self, above: &HashSet<Uid>, last_wave: i32, given_up: impl Fn(&Object) -> bool) -> Step {
        let mut step = Step { wave: i32::MAX, delete: Vec::new(), in_use: Vec::new(), wait: Vec::new() };
        for (number, wave) in self.waves.range(..=last_wave) {
            let mut is_open = false;
            for object in wave.iter().filter(|object| !given_up(object)) {
                if !object.is_terminating() {
                    is_open = true;
                    let queue = if self.loss_by(object).is_some() { &mut step.in_use } else { &mut step.delete };
                    queue.push(object.clone());
                } else if !above.contains(&object.uid) {
                    is_open |= !waits_only_for_volume_users(object);
                    step.wait.push(object.clone());
                }
            }
            if is_open {
                step.wave = *number;
                break;
            }
        }
        // Access goes although a child holds an earlier wave, unless a finalizer there may still need it.
        let is_only_held = !step.in_use.is_empty() && step.delete.is_empty() && step.wait.is_empty();
        if is_only_held
            && step.in_use.iter().all(|object| object.finalizers.is_empty() || waits_only_for_volume_users(object))
        {
            let later =
                self.waves.range(..=last_wave).filter(|(number, _)| **number > step.wave).flat_map(|(_, wave)| wave);
            step.delete.extend(
                later.filter(|object| is_access(object) && !object.is_terminating() && !given_up(object)).cloned(),
            );
        }
        step
    }
}
