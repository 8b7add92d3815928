//! The collector's metrics. Every label has a fixed set of values.

use std::collections::HashMap;
use std::fmt::Debug;

use jiff::Timestamp;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Controller;
use crate::api::{Phase, Reason};
use crate::collect::{OUTCOMES, Outcomes};
use crate::plan::Class;

type Gauges = Family<[(&'static str, String); 1], Gauge>;

#[derive(Clone)]
pub struct Metrics {
    pub deletes: Outcomes,
    pub(super) collect_duration: Histogram,
    owners: Gauges,
    oldest_blocker: Gauges,
    findings: Gauges,
    policies: Gauges,
    unreadable_kinds: Gauge,
    held_owners: Gauge,
    overdue_owners: Gauge,
    indexed_objects: Gauge,
    last_sweep: Gauge,
    paused: Gauge,
}

fn set(gauges: &Gauges, label: &'static str, value: impl Debug, to: usize) {
    gauges.get_or_create(&[(label, format!("{value:?}"))]).set(to as i64);
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone + Default>(
            registry: &mut Registry,
            name: &str,
            help: &str,
        ) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let collect_duration = Histogram::new(exponential_buckets(0.125, 2.0, 16));
        let help = "Time from the start of an owner's cleanup until its dependents were verified to be gone";
        registry.register("collect_duration_seconds", help, collect_duration.clone());
        let metrics = Self {
            collect_duration,
            deletes: add(registry, "deletes", "Tries to delete a dependent, by outcome"),
            owners: add(registry, "owners", "Records, by phase"),
            oldest_blocker: add(
                registry,
                "oldest_blocker_age_seconds",
                "Age of the oldest blocker, by reason; 0 if there is none",
            ),
            findings: add(registry, "findings", "Objects that the last sweep found, by finding"),
            policies: add(registry, "policies", "CleanupPolicies, by whether they are Ready"),
            unreadable_kinds: add(registry, "unreadable_kinds", "Kinds and API groups that cannot be listed"),
            held_owners: add(registry, "held_owners", "Vanished owners whose dependents wait for a person's sweep"),
            overdue_owners: add(registry, "overdue_owners", "Owners that something holds past their deadline"),
            indexed_objects: add(registry, "indexed_objects", "Labelled objects in the index"),
            last_sweep: add(registry, "last_sweep_timestamp_seconds", "When the last sweep ended"),
            paused: add(registry, "paused", "1 while a Safeguard pauses all deletes"),
        };
        OUTCOMES.iter().for_each(|outcome| drop(metrics.deletes.get_or_create(&[("outcome", outcome)])));
        metrics
    }

    pub(super) fn swept(&self, findings: &HashMap<Class, usize>, now: Timestamp) {
        for finding in [Class::Orphaned, Class::Replaced, Class::Late, Class::Unknown, Class::Copy] {
            set(&self.findings, "finding", finding, findings.get(&finding).copied().unwrap_or_default());
        }
        self.last_sweep.set(now.as_second());
    }

    /// A replica that stands by must not go on showing what it saw as the leader.
    pub(super) fn reset_on_drop(&self) -> impl Drop + '_ {
        struct Reset<'a>(&'a Metrics);
        impl Drop for Reset<'_> {
            fn drop(&mut self) {
                let all = self.0;
                for family in [&all.owners, &all.oldest_blocker, &all.findings, &all.policies] {
                    family.clear();
                }
                for gauge in [
                    &all.unreadable_kinds,
                    &all.held_owners,
                    &all.overdue_owners,
                    &all.indexed_objects,
                    &all.last_sweep,
                    &all.paused,
                ] {
                    gauge.set(0);
                }
            }
        }
        Reset(self)
    }
}

impl Controller {
    pub(super) fn update_gauges(&self) {
        let metrics = &self.metrics;
        let records = self.all_records();
        let now = self.now();
        for phase in Phase::ALL {
            set(&metrics.owners, "phase", phase, records.iter().filter(|record| record.status.phase == phase).count());
        }
        let open = records.iter().filter(|record| record.is_open());
        let blockers: Vec<_> = open.flat_map(|record| &record.status.blockers).collect();
        for &reason in Reason::ALL {
            let oldest = blockers.iter().filter(|blocker| blocker.reason == reason).map(|blocker| blocker.since).min();
            let age = oldest.map_or(0, |since| now.duration_since(since).as_secs().max(1));
            set(&metrics.oldest_blocker, "reason", reason, age as usize);
        }
        for ready in [true, false] {
            set(
                &metrics.policies,
                "ready",
                ready,
                self.policies.iter().filter(|policy| policy.is_ready() == ready).count(),
            );
        }
        let hidden = self.collector.exclusions().hidden(&self.collector.catalog());
        metrics.unreadable_kinds.set((self.collector.health.lasting().len() + hidden.len()) as i64);
        metrics.held_owners.set(records.iter().filter(|record| record.status.held.is_some()).count() as i64);
        let overdue = records.iter().filter(|record| record.is_open() && record.status.is_overdue(now));
        metrics.overdue_owners.set(overdue.count() as i64);
        metrics.paused.set(self.collector.safeguards().pause.is_some().into());
        metrics.indexed_objects.set(self.index.object_count() as i64);
    }
}
