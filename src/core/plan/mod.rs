//! The rules: what is a dependent, in which order dependents go, and what a sweep takes.
//!
//! One planner serves the finalizer, the sweep, the audit, `tree` and every `--dry-run`. It does no I/O: what it needs
//! to know beyond the objects that it is given, it asks of [`Facts`], and the caller plans again with the answers.
//!
//! ```text
//! objects ─ Judge::role ─┬─ Dependent ──────── waves ─ Plan::step ─ delete now, or wait for
//!              ▲         ├─ Kept, Protected ── lose the label at the end
//!            Facts       ├─ Copy, Late, ... ── left alone
//!              └──────── └─ Undecided
//! ```

mod ancestry;
mod attachments;
mod cases;
mod containers;

mod findings;
#[cfg(any(test, feature = "fixtures"))]
#[allow(clippy::unwrap_used)]
pub mod fixtures;
mod grounds;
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
mod waves;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

pub use ancestry::{Ancestry, Link};
pub use attachments::{descendants, follows_a_service, inherits_its_label};
pub use cases::{Case, Suspect, suspects};
pub use containers::{Obstacle, needs_a_look};
pub use findings::{Class, Class as Finding};
pub use grounds::{Grounds, Readings};
pub use policies::{Fault, Policies, Policy};
pub use retention::{Tidy, tidy};
pub use review::Review;
pub use role::{Judge, Late, Role, copy_reason};
pub use rules::{Lateness, Rules};
pub use safeguards::{Pause, Protection, Safeguards};
pub use standing::OwnerStatus;
pub use sweep::{Selection, Sweeper};
pub use sweep_limit::{Orphans, within_limit};
pub use waves::{
    default_wave, deletes_in_foreground, goes_early, may_have_slow_children, waits_only_for_volume_users, wave_name,
};

use crate::facts::Facts;
use crate::model::{Object, Uid};

/// What is to become of everything that names one owner.
#[derive(Debug, Default)]
pub struct Plan {
    pub waves: BTreeMap<i32, Vec<Arc<Object>>>,
    /// Everything that is not a dependent, and why.
    pub stays: Vec<(Arc<Object>, Role)>,
}

/// What can be done about a plan right now.
#[derive(Debug)]
pub struct Step {
    /// The first wave that is not over, or `i32::MAX`.
    pub wave: i32,
    pub delete: Vec<Arc<Object>>,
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
        plan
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
        let mut step = Step { wave: i32::MAX, delete: Vec::new(), wait: Vec::new() };
        for (number, wave) in self.waves.range(..=last_wave) {
            let mut holds = false;
            for object in wave.iter().filter(|object| !given_up(object)) {
                if !object.is_terminating() {
                    holds = true;
                    step.delete.push(object.clone());
                } else if !above.contains(&object.uid) {
                    holds |= !waits_only_for_volume_users(object);
                    step.wait.push(object.clone());
                }
            }
            if holds {
                step.wave = *number;
                break;
            }
        }
        step
    }
}
