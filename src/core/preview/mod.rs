//! What a delete would do: what goes, what remains, what breaks, and what may hold it up.
//!
//! The caller fills a [`Scene`] with the objects that the [`Key`]s of what goes lead to, until no more goes.

mod breaks;
mod goes;
mod hangs;
mod keys;
mod remains;
mod stuck;
#[cfg(test)]
mod tests;
mod workloads;

use std::collections::HashMap;
use std::sync::Arc;

pub use goes::{Cause, Departure, Going};
pub use hangs::needs_a_controller;
pub use keys::Key;
pub use workloads::{Grant, WORKLOADS, Workload, is_workload};

use crate::api::Blocker;
use crate::graph::{Gate, Graph, Name, Server};
use crate::helm_release::HelmRelease;
use crate::model::{Labels, Object, Uid};
use crate::plan::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Kubernetes, Helm or the collector will delete it.
    Goes,
    /// It belongs to what goes, and will be left.
    Remains,
    /// It stays, and refers to something that goes.
    Breaks,
    /// It may hold the deletion up.
    Hangs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Consequence {
    pub object: Name,
    pub effect: Effect,
    pub why: String,
}

/// What the collector makes of one owner that goes.
pub struct Collection {
    pub owner: Arc<Object>,
    pub plan: Plan,
    /// What the cleanup spares, and the sweep takes once all else has gone.
    pub swept: Vec<Arc<Object>>,
    /// The dependents whose delete would wait.
    pub blockers: Vec<Blocker>,
    /// Why the collector will not carry the plan out, if it will not.
    pub not_enforced: Option<String>,
    /// What keeps the cleanup from starting, with the way out.
    pub held: Option<String>,
}

/// The part of a cluster that one delete touches.
#[derive(Default)]
pub struct Scene {
    /// What the user or Helm sends a delete for.
    pub deleted: Vec<Arc<Object>>,
    /// The release, if it is being uninstalled.
    pub release: Option<HelmRelease>,
    /// The hooks that the uninstall will run, and not delete afterwards.
    pub hooks_to_come: Vec<Name>,
    pub graph: Graph,
    pub collections: Vec<Collection>,
    pub gates: Vec<(Gate, Server)>,
    pub workloads: HashMap<Uid, Workload>,
    /// The selectors of the Services that the API server calls.
    pub selectors: HashMap<Name, Labels>,
    /// What the accounts of the workloads that go may do.
    pub grants: Vec<Grant>,
}

impl Scene {
    /// Every effect, in the order of [`Effect`]. No object has the same one twice.
    pub fn consequences(&self, going: &Going) -> Vec<Consequence> {
        let goes = |departure: &Departure| Consequence::new(&departure.object, Effect::Goes, departure.why());
        let mut all: Vec<Consequence> = going.iter().map(goes).collect();
        all.extend(self.remains(going));
        all.extend(self.breaks(going));
        all.extend(self.hangs(going));
        all
    }
}

impl Consequence {
    fn new(object: &Object, effect: Effect, why: String) -> Self {
        Self { object: Name::of(object), effect, why }
    }
}

/// `A`, or `A and 3 more`.
fn and_more(first: impl std::fmt::Display, total: usize) -> String {
    if total > 1 { format!("{first} and {} more", total - 1) } else { first.to_string() }
}
