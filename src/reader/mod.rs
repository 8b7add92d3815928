//! Reads the cluster for the rules: its kinds, policies and Safeguards, lists of objects, and answers to questions.
//!
//! Nothing here writes, and nothing here decides. The collector, the audit and every command read through a [`Reader`].

mod containers;
mod contents;
mod gates;
mod health;
mod helm_records;
mod listing;
mod lists;
mod lookups;
mod namesakes;
mod owners;
mod rounds;
mod scan;
mod search;
mod settings;
mod shared;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
pub use containers::LOOK;
pub use health::Health;
pub use helm_records::newest_helm_record;
pub use listing::setback;
pub use scan::{OnProgress, Scan, Unlisted};
pub use search::{Inquiry, Owners, Reach};
use tokio::sync::watch;

use crate::api::SafeguardSpec;
use crate::cluster::{Cluster, Failure};
use crate::facts::List;
use crate::model::{Catalog, Exclusions, Kind, Uid};
use crate::plan::{Policies, Protection, Safeguards};

/// A handle to what is known of one cluster. Clones share it.
#[derive(Clone)]
pub struct Reader(Arc<Shared>);

pub struct Shared {
    pub cluster: Cluster,
    /// What this process's flags add to the Safeguards in the cluster.
    pub flags: SafeguardSpec,
    pub catalog: watch::Sender<Arc<Catalog>>,
    pub policies: watch::Sender<Arc<Policies>>,
    pub safeguards: watch::Sender<Arc<Safeguards>>,
    pub health: Health,
    /// Owners that an audit found alive, or could not rule out, and that have no record.
    presumed_live: dashmap::DashSet<Uid>,
    /// How many owners each terminating CRD had, by its UID.
    owner_counts: dashmap::DashMap<Uid, Arc<tokio::sync::OnceCell<usize>>>,
    rounds: rounds::Rounds,
    /// By the list, and the namespace to fall back on.
    lists: shared::SharedReads<(List, Option<String>), Arc<lists::Listed>>,
    namesake_lists: namesakes::NamesakeLists,
    last_reading: settings::LastReading,
}

impl std::ops::Deref for Reader {
    type Target = Shared;
    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Reader {
    /// Reads what the cluster serves. It knows no written policy and no Safeguard until it has read or is given them.
    pub async fn new(cluster: Cluster, flags: SafeguardSpec) -> Result<Self, Failure> {
        let is_hiccup = |failure: &Failure| failure.is_transient() && !matches!(failure, Failure::TimedOut(_));
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_factor(3.0);
        let catalog = (|| cluster.discover()).retry(pauses).when(is_hiccup).await?;
        for typo in Exclusions(flags.exclude_kinds.clone()).typos(&catalog) {
            tracing::warn!("--exclude-kind: {typo}");
        }
        Ok(Self(Arc::new(Shared {
            catalog: watch::Sender::new(Arc::new(catalog)),
            policies: watch::Sender::new(Arc::new(Policies::new([]))),
            safeguards: watch::Sender::new(Arc::new(Safeguards::new(&flags, &[]))),
            health: Health::default(),
            presumed_live: Default::default(),
            owner_counts: Default::default(),
            rounds: Default::default(),
            lists: Default::default(),
            namesake_lists: Default::default(),
            last_reading: Default::default(),
            cluster,
            flags,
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

    /// The kinds that are out of [`Self::scope`] only because a Safeguard or a flag excludes them.
    pub fn excluded_kinds(&self) -> Vec<Arc<Kind>> {
        let scope = self.scope();
        let mut kinds = Exclusions::default().scope(&self.catalog());
        kinds.retain(|kind| !scope.contains(kind));
        kinds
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
