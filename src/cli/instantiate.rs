//! `tether instantiate`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::Global;
use crate::install::TEMPLATES;
use crate::instance::{self, Metrics, Settings};
use crate::model::names;
use crate::service::{self, Service};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    service: service::Options,
    /// How long an instance waits for the objects that ask for it to become ready
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    ready_timeout: Duration,
}

pub async fn run(args: &Args, global: &Global) -> anyhow::Result<()> {
    let home = global.namespace.as_deref().unwrap_or(names::APP);
    let settings = Settings { home: home.to_owned(), ready_timeout: args.ready_timeout };
    let mut registry = service::registry();
    let metrics = Metrics::register(&mut registry);
    let service = Service {
        options: &args.service,
        cluster: global.connect_for_others().await?,
        registry,
        lease: (home, TEMPLATES),
    };
    let work = async |cluster, ready: Arc<AtomicBool>| {
        let watching = |watching| ready.store(watching, Ordering::Relaxed);
        match instance::run(cluster, metrics.clone(), settings.clone(), watching).await {}
    };
    service.run(work).await
}
