//! The rules: what is a dependent, in which order dependents go, and what a sweep finds.
//!
//! One planner serves the finalizer, the sweep, `tree` and every `--dry-run`.
//!
//! ```text
//! labelled objects ─ Rules::role ─┬─ Dependent ──────── waves ─ Plan::step ─ delete now / wait for
//!                                 ├─ Kept, Protected ── lose the label at the end
//!                                 └─ Copy, Late ─────── left alone
//! ```

mod ancestry;
mod comebacks;
mod containers;
mod findings;
#[cfg(test)]
mod fixtures;
mod policies;
#[cfg(test)]
mod properties;
mod protection;
mod ration;
mod role;
mod waves;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

pub use ancestry::{Ancestry, Link};
pub use comebacks::Comebacks;
pub use findings::{Finding, OwnerStatus, judge};
pub use policies::{Fault, Policies, Policy};
pub use protection::Protection;
pub use ration::{Orphans, ration};
pub use role::{Lateness, Role, Rules, Standing, Standings, copy_reason};
pub use waves::{default_wave, deletes_in_foreground, goes_early, wave_name};

use crate::model::{Object, Uid};

/// What is to become of everything that carries one owner's label.
#[derive(Debug, Default)]
pub struct Plan {
    pub waves: BTreeMap<i32, Vec<Arc<Object>>>,
    /// Everything that is not a dependent, and why.
    pub stays: Vec<(Arc<Object>, Role)>,
}

/// What can be done about a plan right now.
#[derive(Debug, Default)]
pub struct Step {
    pub delete: Vec<Arc<Object>>,
    /// Terminating objects that must be gone before the owner may go.
    pub wait: Vec<Arc<Object>>,
}

impl Plan {
    pub fn new<'a>(rules: &Rules, standings: &Standings, objects: impl IntoIterator<Item = &'a Arc<Object>>) -> Self {
        let mut plan = Self::default();
        let mut endpoints = Vec::new();
        for object in objects {
            match rules.role(object, standings) {
                Role::Unrelated => {}
                Role::Dependent if object.follows_a_service() => endpoints.push(object),
                Role::Dependent => plan.add(object),
                role => plan.stays.push((object.clone(), role)),
            }
        }
        for object in endpoints {
            let is_its_service = |(other, _): &&(Arc<Object>, Role)| {
                other.kind.id.is("", "Service") && other.namespace == object.namespace && other.name == object.name
            };
            match plan.stays.iter().find(is_its_service).map(|(_, role)| role.is_let_go()) {
                Some(true) => plan.stays.push((object.clone(), Role::Kept("its Service is kept".into()))),
                Some(false) => plan.stays.push((object.clone(), Role::Copy("its Service stays"))),
                None => plan.add(object),
            }
        }
        plan
    }

    fn add(&mut self, object: &Arc<Object>) {
        self.waves.entry(waves::wave(object)).or_default().push(object.clone());
    }

    pub fn dependents(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.waves.values().flatten()
    }

    /// The objects that lose the label next, once the dependents are gone. Endpoints come before their Services: without
    /// those in the plan, they would pass for dependents.
    pub fn to_let_go(&self) -> Vec<Arc<Object>> {
        let all = self.stays.iter().filter(|(_, role)| role.is_let_go()).map(|(object, _)| object.clone());
        let (endpoints, others): (Vec<_>, Vec<_>) = all.partition(|object| object.follows_a_service());
        if endpoints.is_empty() { others } else { endpoints }
    }

    pub fn has_work(&self) -> bool {
        !self.waves.is_empty() || self.stays.iter().any(|(_, role)| role.is_let_go())
    }

    /// The work of the first wave that is not over. `above` holds what cannot go before the owner, and so need only be
    /// terminating. No wave after `last_wave` starts, and what `given_up` picks is ignored.
    pub fn step(&self, above: &HashSet<Uid>, last_wave: i32, given_up: impl Fn(&Object) -> bool) -> Step {
        let mut step = Step::default();
        for (_, wave) in self.waves.range(..=last_wave) {
            let mut holds = false;
            for object in wave.iter().filter(|object| !given_up(object)) {
                if !object.is_terminating() {
                    holds = true;
                    step.delete.push(object.clone());
                } else if !above.contains(&object.uid) {
                    holds |= !waves::waits_only_for_volume_users(object);
                    step.wait.push(object.clone());
                }
            }
            if holds {
                break;
            }
        }
        step
    }
}
