//! The one executor. Every delete of a dependent, by the controller or from the command line, happens here.
//!
//! ```text
//! Cleanup ─ survey ─ plan ─ prove the owner ─ delete a wave ─ wait ─┐
//!              ▲                                                    │
//!              └────────────────────────────────────────────────────┘
//!           ends when a survey begun after the last delete finds no dependent
//! ```

mod cases;
mod cleanup;
mod containers;
mod delete;
mod health;
mod limiter;
mod obstacle;
mod owners;
mod scan;
mod search;
mod survey;
mod waiting;

use std::convert::Infallible;
use std::sync::Arc;

pub use cases::Case;
pub use cleanup::{Cleanup, End, HICCUP, Progress, Subject};
pub use delete::OUTCOMES;
pub use health::Health;
pub use limiter::Limits;
pub use obstacle::{Obstacle, blockers};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
pub use scan::Scan;
pub use search::{Inquiry, Owners, Reach};
pub use survey::Depth;
use tokio::sync::watch;

use crate::cluster::{Cluster, Failure};
use crate::model::{Catalog, Exclusions, Kind};
use crate::plan::{Policies, Protection};

pub type Outcomes = Family<[(&'static str, &'static str); 1], Counter>;

#[derive(Clone)]
pub struct Settings {
    pub exclusions: Exclusions,
    pub protection: Arc<Protection>,
    pub limits: Limits,
    /// Counts deletes.
    pub outcomes: Outcomes,
}

/// What all cleanups share.
pub struct Collector {
    pub cluster: Cluster,
    pub settings: Settings,
    pub catalog: watch::Sender<Arc<Catalog>>,
    pub policies: watch::Sender<Arc<Policies>>,
    pub health: Health,
    /// Owners that an audit found alive, or could not rule out, and that have no record.
    presumed_live: dashmap::DashSet<crate::model::Uid>,
    limiter: limiter::Limiter,
    rounds: survey::Rounds,
}

impl Collector {
    /// Reads what the cluster serves. It knows only the built-in policy until it is given others.
    pub async fn new(cluster: Cluster, settings: Settings) -> Result<Self, Failure> {
        let mut retries = [100, 300, 1000].into_iter().map(std::time::Duration::from_millis);
        let catalog = loop {
            match (cluster.discover().await, retries.next()) {
                (Err(failure), Some(pause)) if failure.is_transient() && !matches!(failure, Failure::TimedOut(_)) => {
                    tokio::time::sleep(pause).await;
                }
                (result, _) => break result?,
            }
        };
        settings.exclusions.typos(&catalog).iter().for_each(|typo| tracing::warn!("{typo}"));
        Ok(Self {
            catalog: watch::Sender::new(Arc::new(catalog)),
            policies: watch::Sender::new(Arc::new(Policies::new([]))),
            health: Health::default(),
            presumed_live: Default::default(),
            limiter: limiter::Limiter::new(settings.limits),
            rounds: survey::Rounds::default(),
            cluster,
            settings,
        })
    }

    /// The shared work. Surveys, and so cleanups, make progress only while this runs.
    pub async fn serve(&self) -> Infallible {
        tokio::select! {
            never = self.run_rounds() => never,
            never = self.health.probe(&self.cluster) => never,
        }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    pub fn policies(&self) -> Arc<Policies> {
        self.policies.borrow().clone()
    }

    pub fn protection(&self) -> Arc<Protection> {
        self.settings.protection.clone()
    }

    pub fn exclusions(&self) -> Exclusions {
        self.settings.exclusions.clone()
    }

    /// The kinds in which dependents are looked for.
    pub fn scope(&self) -> Vec<Arc<Kind>> {
        self.settings.exclusions.scope(&self.catalog())
    }

    pub async fn rediscover(&self) -> Result<Arc<Catalog>, Failure> {
        let catalog = Arc::new(self.cluster.discover().await?);
        self.health.retain(&catalog);
        self.catalog.send_if_modified(|known| std::mem::replace(known, catalog.clone()) != catalog);
        Ok(catalog)
    }
}
