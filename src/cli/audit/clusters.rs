//! One audit of each cluster that the flags name.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use tokio::time::Instant;

use super::report::Report;
use super::{Args, Baseline, report};
use crate::cli::Global;

/// Each audit holds its findings and a few pages in memory.
pub const AT_ONCE: usize = 8;

pub struct Target {
    /// The context's name, unless only one cluster was asked for.
    pub name: Option<String>,
    pub global: Global,
}

pub struct Audited {
    pub name: Option<String>,
    pub report: anyhow::Result<Report>,
    pub took: Duration,
    /// By this machine's clock, with which Prometheus compares it.
    pub ended: Timestamp,
}

pub fn targets(args: &Args, global: &Global) -> anyhow::Result<Vec<Target>> {
    let Some(names) = global.several_contexts(args.all_contexts)? else {
        return Ok(vec![Target { name: None, global: global.clone() }]);
    };
    Ok(names.into_iter().map(|name| Target { global: global.in_context(&name), name: Some(name) }).collect())
}

impl Target {
    pub async fn audit(&self, args: &Args, baseline: &Baseline) -> Audited {
        let began = Instant::now();
        let report = Box::pin(report(args, baseline, &self.global)).await;
        Audited { name: self.name.clone(), report, took: began.elapsed(), ended: Timestamp::now() }
    }
}

/// In the order of `targets`. One that is slow delays no other.
pub async fn audit_all(targets: &[Target], args: &Args, baseline: &Baseline) -> Vec<Audited> {
    let audit = async |(place, target): (usize, &Target)| (place, target.audit(args, baseline).await);
    let mut all: Vec<_> =
        futures::stream::iter(targets.iter().enumerate()).map(audit).buffer_unordered(AT_ONCE).collect().await;
    all.sort_by_key(|(place, _)| *place);
    all.into_iter().map(|(_, audited)| audited).collect()
}

/// The failure of an only cluster is an error. Among several, it makes the report incomplete.
pub fn one_report(all: Vec<Audited>) -> anyhow::Result<Report> {
    let mut merged = Report::default();
    for Audited { name, report, .. } in all {
        let Some(name) = name else { return report };
        merged.add_cluster(name, report.map_err(|error| format!("{error:#}")));
    }
    Ok(merged)
}
