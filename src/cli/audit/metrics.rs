//! The last audit of each cluster, as Prometheus metrics. No label holds the name of an object.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::clusters::{Audited, Target};
use crate::findings::{Class, Source};
use crate::other_tools::TOOLS;

#[derive(Clone, Debug)]
pub struct Metrics {
    /// By the context's name, unless there is only one cluster.
    clusters: Arc<Mutex<BTreeMap<Option<String>, Last>>>,
    interval: Option<Duration>,
}

#[derive(Debug, Default)]
struct Last {
    /// By class and tool. A series that has been there stays, at 0.
    findings: BTreeMap<(Class, &'static str), i64>,
    is_complete: bool,
    /// Of the last audit that reached the cluster, in seconds.
    ended: Option<f64>,
    took: Option<f64>,
}

impl Metrics {
    pub fn new(targets: &[Target], interval: Option<Duration>) -> Self {
        let clusters = targets.iter().map(|target| (target.name.clone(), Last::default())).collect();
        Self { clusters: Arc::new(Mutex::new(clusters)), interval }
    }

    pub fn registry(&self) -> Registry {
        let mut registry = crate::service::registry();
        registry.register_collector(Box::new(self.clone()));
        registry
    }

    pub fn text(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry())?;
        Ok(text)
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Option<String>, Last>> {
        self.clusters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A cluster that was not reached keeps its findings: they are not known to be gone.
    pub fn record(&self, audited: &Audited) {
        let mut clusters = self.lock();
        let last = clusters.entry(audited.name.clone()).or_default();
        last.is_complete = false;
        let Ok(report) = &audited.report else { return };
        last.is_complete = report.unreadable.is_empty();
        last.ended = Some(audited.ended.as_duration().as_secs_f64());
        last.took = Some(audited.took.as_secs_f64());
        last.findings.extend(usual_series().map(|series| (series, 0)));
        for count in last.findings.values_mut() {
            *count = 0;
        }
        for row in report.all_rows() {
            *last.findings.entry((row.finding, row.tool)).or_default() += 1;
        }
    }
}

/// These are there from the first audit on, so that a query sees a first finding as a rise.
fn usual_series() -> impl Iterator<Item = (Class, &'static str)> {
    let tools = |class: Class| match class {
        Class::Abandoned | Class::Leftover | Class::Unverified => TOOLS.iter().map(|tool| tool.id).collect(),
        Class::DeadReference | Class::Stuck | Class::BadOwnerRef => vec![Source::KUBERNETES.id],
        _ => vec![Source::TETHER.id],
    };
    Class::ALL.into_iter().flat_map(move |class| tools(class).into_iter().map(move |tool| (class, tool)))
}

fn cluster_label(name: Option<&str>) -> Vec<(&'static str, String)> {
    Vec::from_iter(name.map(|name| ("cluster", name.to_owned())))
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let clusters = self.lock();
        let mut findings = encoder.encode_descriptor(
            "audit_findings",
            "Objects that the last audit found",
            None,
            MetricType::Gauge,
        )?;
        for (name, last) in clusters.iter() {
            for ((class, tool), count) in &last.findings {
                let mut labels = cluster_label(name.as_deref());
                labels.extend([("finding", format!("{class:?}")), ("tool", (*tool).to_owned())]);
                findings.encode_family(&labels)?.encode_gauge(count)?;
            }
        }
        let mut gauge = |name: &str, help: &str, values: Vec<(Option<&str>, f64)>| {
            let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (cluster, value) in values {
                match cluster {
                    Some(_) => metric.encode_family(&cluster_label(cluster))?.encode_gauge(&value)?,
                    None => metric.encode_gauge(&value)?,
                }
            }
            Ok(())
        };
        let each = |value: fn(&Last) -> Option<f64>| {
            clusters.iter().filter_map(|(name, last)| Some((name.as_deref(), value(last)?))).collect()
        };
        gauge("audit_complete", "1 if the last audit read everything", each(|last| Some(last.is_complete.into())))?;
        gauge("audit_timestamp_seconds", "When the last audit ended", each(|last| last.ended))?;
        gauge("audit_duration_seconds", "How long the last audit took", each(|last| last.took))?;
        if let Some(interval) = self.interval {
            gauge("audit_interval_seconds", "The time between audits", vec![(None, interval.as_secs_f64())])?;
        }
        Ok(())
    }
}
