//! The one driver of cleanups. Every delete of a dependent, by the controller or from the command line, happens here.
//!
//! It decides nothing: `lifecycle` says what to do, `plan` what may go, and this module makes the requests.

mod containers;
mod driver;
mod health;
mod limiter;
mod listing;
mod lookups;
mod owners;
mod permit;
mod rounds;
mod scan;
mod search;
mod writes;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
pub use driver::Job;
pub use health::Health;
pub use limiter::Limits;
pub use permit::PERMIT;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
pub use rounds::{Query, Target};
pub use scan::Scan;
pub use search::{Inquiry, Owners, Reach};
use tokio::sync::watch;
pub use writes::OUTCOMES;

use crate::api::SafeguardSpec;
use crate::cluster::{Cluster, Failure};
use crate::model::{Catalog, Exclusions, Kind, Uid};
pub use crate::plan::Case;
use crate::plan::{Policies, Protection, Safeguards};

pub type Outcomes = Family<[(&'static str, &'static str); 1], Counter>;

#[derive(Clone)]
pub struct Settings {
    /// What this process's flags add to the Safeguards in the cluster.
    pub flags: SafeguardSpec,
    pub limits: Limits,
    /// Counts deletes.
    pub outcomes: Outcomes,
}

/// A handle to what all cleanups share.
#[derive(Clone)]
pub struct Collector(Arc<Shared>);

pub struct Shared {
    pub cluster: Cluster,
    pub settings: Settings,
    pub catalog: watch::Sender<Arc<Catalog>>,
    pub policies: watch::Sender<Arc<Policies>>,
    pub safeguards: watch::Sender<Arc<Safeguards>>,
    pub health: Health,
    /// Owners that an audit found alive, or could not rule out, and that have no record.
    presumed_live: dashmap::DashSet<Uid>,
    limiter: limiter::Limiter,
    rounds: rounds::Rounds,
    last_reading: permit::LastReading,
}

impl std::ops::Deref for Collector {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Collector {
    /// Reads what the cluster serves. It knows no written policy and no Safeguard until it has read or is given them.
    pub async fn new(cluster: Cluster, settings: Settings) -> Result<Self, Failure> {
        let is_hiccup = |failure: &Failure| failure.is_transient() && !matches!(failure, Failure::TimedOut(_));
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_factor(3.0);
        let catalog = (|| cluster.discover()).retry(pauses).when(is_hiccup).await?;
        let typos = Exclusions(settings.flags.exclude_kinds.clone()).typos(&catalog);
        typos.iter().for_each(|typo| tracing::warn!("{typo}"));
        Ok(Self(Arc::new(Shared {
            catalog: watch::Sender::new(Arc::new(catalog)),
            policies: watch::Sender::new(Arc::new(Policies::new([]))),
            safeguards: watch::Sender::new(Arc::new(Safeguards::new(&settings.flags, &[]))),
            health: Health::default(),
            presumed_live: Default::default(),
            limiter: limiter::Limiter::new(settings.limits),
            rounds: Default::default(),
            last_reading: Default::default(),
            cluster,
            settings,
        })))
    }

    /// Keeps trying the kinds that cannot be read, once for all who wait for them.
    pub async fn probe_kinds(self) -> Infallible {
        self.health.probe(&self.cluster).await
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    pub fn policies(&self) -> Arc<Policies> {
        self.policies.borrow().clone()
    }

    /// As they were last read.
    pub fn safeguards(&self) -> Arc<Safeguards> {
        self.safeguards.borrow().clone()
    }

    pub fn protection(&self) -> Arc<Protection> {
        self.safeguards.borrow().protection.clone()
    }

    pub fn exclusions(&self) -> Exclusions {
        self.safeguards.borrow().exclusions.clone()
    }

    /// The kinds in which dependents are looked for.
    pub fn scope(&self) -> Vec<Arc<Kind>> {
        self.exclusions().scope(&self.catalog())
    }

    pub async fn rediscover(&self) -> Result<Arc<Catalog>, Failure> {
        let catalog = Arc::new(self.cluster.discover().await?);
        self.health.retain(&catalog);
        self.catalog.send_if_modified(|known| std::mem::replace(known, catalog.clone()) != catalog);
        Ok(catalog)
    }

    /// For a command. The controller follows the policies with a watch.
    pub async fn read_policies(&self) -> Result<(), Failure> {
        self.policies.send_replace(Arc::new(Policies::new(&self.cluster.policies().await?)));
        Ok(())
    }
}
