//! `tether audit --every`: audits again and again, serves the metrics, and logs each group that appears or goes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::select_all;
use tokio::sync::Semaphore;
use tracing::{info, warn};

use super::clusters::{AT_ONCE, Target};
use super::metrics::Metrics;
use super::report::Report;
use super::{Args, Baseline};
use crate::service::{Signals, endpoints, parse_address};

/// The most time until another try, if the cluster was not reached.
const AFTER_A_FAILURE: Duration = Duration::from_secs(60);
/// The same if an audit is incomplete and the one before was not, which may be a hiccup.
const AFTER_A_GAP: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
#[group(id = "service")]
pub struct Options {
    /// Run as a service: audit this often, and log each group of findings that appears or goes
    #[arg(long, value_name = "DURATION", value_parser = interval, conflicts_with_all = ["output", "fail", "fail_on"])]
    pub every: Option<Duration>,
    /// With --every, serve /metrics, /healthz and /readyz here, as in 127.0.0.1:8080
    #[arg(long, value_name = "ADDR", value_parser = parse_address, requires = "every")]
    listen: Option<SocketAddr>,
}

fn interval(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text).map_err(|error| error.to_string())? {
        Duration::ZERO => Err("it must be more than 0".into()),
        interval => Ok(interval),
    }
}

struct Watcher<'a> {
    args: &'a Args,
    baseline: &'a Baseline,
    every: Duration,
    metrics: Metrics,
    places: Semaphore,
    /// Set by the first audit that reaches a cluster.
    ready: Arc<AtomicBool>,
}

pub async fn run(targets: &[Target], args: &Args, baseline: &Baseline, every: Duration) -> anyhow::Result<()> {
    let signals = Signals::catch()?;
    // No later try would mend a wrong flag or a missing kubeconfig.
    if let [only] = targets {
        only.global.connect().await?;
    }
    let listener = match args.service.listen {
        Some(address) => Some(endpoints::bind(address).await?),
        None => None,
    };
    let metrics = Metrics::new(targets, Some(every));
    let watcher = Watcher { args, baseline, every, metrics, places: Semaphore::new(AT_ONCE), ready: Arc::default() };
    tokio::select! {
        () = signals.stopped() => Ok(()),
        (never, ..) = select_all(targets.iter().map(|target| Box::pin(watcher.watch(target)))) => match never {},
        never = endpoints::serve(listener, watcher.metrics.registry(), watcher.ready.clone()) => match never {},
    }
}

impl Watcher<'_> {
    /// Each audit connects afresh, and so takes up new credentials, kinds and policies.
    async fn watch(&self, target: &Target) -> Infallible {
        let cluster = target.name.as_deref();
        let mut groups = Groups::new();
        let mut was_complete = true;
        loop {
            let place = self.places.acquire().await;
            let audited = target.audit(self.args, self.baseline).await;
            drop(place);
            self.metrics.record(&audited);
            let mut pause = self.every.saturating_sub(audited.took);
            match audited.report {
                Ok(report) => {
                    self.ready.store(true, Ordering::Relaxed);
                    groups = log_changes(cluster, &groups, &report);
                    if was_complete && !report.unreadable.is_empty() {
                        pause = pause.min(AFTER_A_GAP);
                    }
                    was_complete = report.unreadable.is_empty();
                    for (kind, why) in &report.unreadable {
                        warn!(cluster, kind, why, "the audit is incomplete");
                    }
                }
                Err(error) => {
                    warn!(cluster, why = format!("{error:#}"), "the audit failed");
                    pause = pause.min(AFTER_A_FAILURE);
                }
            }
            // An audit that outlasts the interval must not keep the API server busy without a break.
            tokio::time::sleep(pause.max(audited.took.min(self.every) / 2)).await;
        }
    }
}

/// The titles of the groups of an audit, by ID.
type Groups = BTreeMap<String, String>;

fn log_changes(cluster: Option<&str>, before: &Groups, report: &Report) -> Groups {
    let mut now = Groups::new();
    for group in report.groups() {
        let first = &group.rows[0];
        let title = &first.shown.group.title;
        if !before.contains_key(&first.group) {
            let objects = group.rows.len();
            let finding = format!("{:?}", first.finding);
            info!(cluster, group = first.group, finding, objects, title, fix = first.fix, "a group has appeared");
        }
        now.insert(first.group.clone(), title.clone());
    }
    let complete = report.unreadable.is_empty();
    for (group, title) in before.iter().filter(|(group, _)| !now.contains_key(*group)) {
        info!(cluster, group, title, complete, "a group is gone");
    }
    now
}
