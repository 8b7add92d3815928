//! `tether instantiate`: creates the objects of each TemplateInstance, as its requester.
//!
//! ```text
//! prove the requester rule ─▶ values ─▶ plan ─▶ check rights ─▶ finalizers ─▶ store values ─▶ Creating
//!     Creating ─▶ create, one by one ─▶ WaitingForObjects ─▶ annotation, own finalizer off ─▶ Ready
//! ```
//!
//! kube's controller runtime says when an instance has its turn. The watch only wakes it: a turn acts on what it has
//! just read, and every step can be repeated, so a new process takes up where a dead one stopped.

mod create;
mod dry_run;
mod kinds;
mod plan;
mod preflight;
mod queue;
mod readiness;
mod rule;
mod status;
mod taken;
mod values;
mod worker;

use std::time::Duration;

pub use dry_run::{DryRun, dry_run, server_warnings};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
pub use queue::run;

use crate::cluster::{Cluster, Failure};

#[derive(Clone, Default)]
pub struct Metrics {
    unfinished: Gauge,
    ended: Family<[(&'static str, &'static str); 1], Counter>,
    objects: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register("instances_unfinished", "TemplateInstances being worked on", metrics.unfinished.clone());
        registry.register("instantiations", "Instantiations that ended, by Ready's reason", metrics.ended.clone());
        registry.register("instantiated_objects", "Objects created from templates", metrics.objects.clone());
        metrics
    }
}

#[derive(Clone)]
pub struct Settings {
    /// The namespace that kube-tether is installed in.
    pub home: String,
    pub ready_timeout: Duration,
}

struct Context {
    cluster: Cluster,
    metrics: Metrics,
    settings: Settings,
}

/// Why a step ended early. A reason and a message go into the status.
#[derive(Debug)]
enum StepError {
    /// The instance has failed, and is not tried again.
    Fail(&'static str, String),
    /// The step is tried again on the next turn.
    Wait(&'static str, String),
    /// Somebody else has changed or deleted the instance.
    Stale,
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        Self::Wait("Retrying", failure.to_string())
    }
}

impl From<crate::template::Error> for StepError {
    fn from(error: crate::template::Error) -> Self {
        Self::Fail("Invalid", error.to_string())
    }
}
