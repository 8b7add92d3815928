//! `tether run`

use std::time::Duration;

use super::Global;
use super::tuning::{Grace, Pace, Scope, require_installation};
use crate::collect::{Collector, Settings};
use crate::commands::pause::store_flags;
use crate::controller::{self, Metrics, SweepSettings};
use crate::model::names;
use crate::service::{self, Service};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    service: service::Options,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    pace: Pace,
    /// How often labelled objects are compared with live owners
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = positive_duration)]
    sweep_interval: Duration,
    #[command(flatten)]
    grace: Grace,
    /// The most objects that one sweep deletes. The owners beyond it wait for `tether sweep`
    #[arg(long, value_name = "N", default_value_t = 1000)]
    sweep_limit: usize,
    /// How long a record stays after its owner's end
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = humantime::parse_duration)]
    record_ttl: Duration,
}

fn positive_duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("it must be more than 0".into()),
        result => result.map_err(|error| error.to_string()),
    }
}

pub async fn run(mut args: Args, global: &Global) -> anyhow::Result<()> {
    let namespace = global.namespace.as_deref().unwrap_or(names::APP);
    args.scope.protect_namespace.push(namespace.to_owned());
    let mut registry = service::registry();
    let metrics = Metrics::register(&mut registry);
    let settings = Settings { outcomes: metrics.deletes.clone(), ..args.scope.settings(args.pace.limits()) };
    let sweep = SweepSettings {
        interval: args.sweep_interval,
        grace: args.grace.orphan_grace,
        limit: args.sweep_limit,
        record_ttl: args.record_ttl,
    };
    service::raise_open_file_limit();
    let service =
        Service { options: &args.service, cluster: global.connect().await?, registry, lease: (namespace, names::APP) };
    let work = async |cluster, ready| {
        let collector = Collector::new(cluster, settings.clone()).await?;
        require_installation(&collector)?;
        if let Err(failure) = store_flags(&collector.cluster, &settings.flags).await {
            tracing::warn!(
                "cannot store --protect-namespace and --exclude-kind, so commands need them as flags: {failure}"
            );
        }
        controller::run(collector, sweep, metrics.clone(), ready).await
    };
    service.run(work).await
}
