//! The flags that several of the collector's commands share.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};

use crate::cluster::{Cluster, record_kind};
use crate::collect::{Collector, Limits, Settings};
use crate::model::Exclusions;
use crate::plan::{Policies, Protection};

/// Where dependents are looked for. Give the commands what `tether run` has.
#[derive(clap::Args, Default)]
pub struct Scope {
    /// A kind to leave alone, as kubectl names it, or a glob such as '*.example.com'; repeatable
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub exclude_kind: Vec<String>,
    /// A glob of Namespaces that are never deleted, beside default, kube-*, openshift and openshift-*; repeatable
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub protect_namespace: Vec<String>,
}

#[derive(clap::Args)]
pub struct Pace {
    /// The most deletes a second, shared fairly among owners; 0 for no limit
    #[arg(long, value_name = "N", default_value_t = Limits::DEFAULT.rate)]
    delete_rate: u32,
    /// The most deletes in flight
    #[arg(long, value_name = "N", default_value_t = Limits::DEFAULT.concurrency as u16, value_parser = clap::value_parser!(u16).range(1..))]
    delete_concurrency: u16,
}

impl Pace {
    pub fn limits(&self) -> Limits {
        Limits { rate: self.delete_rate, concurrency: self.delete_concurrency.into() }
    }
}

#[derive(clap::Args)]
pub struct Grace {
    /// How long orphans stay after their owner is first seen to be gone. What is created later than that is Late
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = humantime::parse_duration)]
    pub orphan_grace: Duration,
}

impl Scope {
    pub fn settings(&self, limits: Limits) -> Settings {
        Settings {
            exclusions: Exclusions(self.exclude_kind.clone()),
            protection: Arc::new(Protection::new(&self.protect_namespace)),
            limits,
            outcomes: Default::default(),
        }
    }

    /// A collector for a command that only reads, and what it could not read of kube-tether's own kinds.
    pub async fn reader(&self, global: &super::Global) -> anyhow::Result<(Collector, Vec<(String, String)>)> {
        let collector = Collector::new(global.connect().await?, self.settings(Limits::DEFAULT)).await?;
        let policies = collector.cluster.policies().await;
        collector.policies.send_replace(Arc::new(Policies::new(policies.iter().flatten())));
        let unread = policies.err().map(|failure| (crate::cluster::policy_kind().id.to_string(), failure.to_string()));
        Ok((collector, unread.into_iter().collect()))
    }

    /// A collector for one command, which knows the policies as they are now.
    pub async fn collector(&self, cluster: Cluster, limits: Limits) -> anyhow::Result<Collector> {
        let collector = Collector::new(cluster, self.settings(limits)).await?;
        let policies = collector.cluster.policies().await.context("cannot list the CleanupPolicies")?;
        collector.policies.send_replace(Arc::new(Policies::new(&policies)));
        Ok(collector)
    }
}

/// Runs `work`, which takes surveys, beside the rounds that answer them.
pub async fn serving<T>(collector: &Collector, work: impl Future<Output = T>) -> T {
    tokio::select! {
        result = Box::pin(work) => result,
        never = collector.serve() => match never {},
    }
}

pub fn require_installation(collector: &Collector) -> anyhow::Result<()> {
    let catalog = collector.catalog();
    if [record_kind(), crate::cluster::policy_kind()].iter().any(|kind| catalog.get(&kind.id).is_none()) {
        bail!("kube-tether's CRDs are not installed; run `tether manifests | kubectl apply -f -`");
    }
    Ok(())
}
