//! The flags that several of the collector's commands share.

use std::time::Duration;

use anyhow::{Context, bail};

use crate::api::{SafeguardSpec, check_kind_glob, check_namespace_glob};
use crate::cluster::{Cluster, policy_kind, record_kind, safeguard_kind};
use crate::collect::{Collector, Limits, Settings};

/// What is left alone, beside all that the cluster's Safeguards say.
#[derive(clap::Args, Default)]
pub struct Scope {
    /// A kind to leave alone, as kubectl names it, or a glob such as '*.example.com'; repeatable
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = check_kind_glob)]
    pub exclude_kind: Vec<String>,
    /// A glob of Namespaces that are never deleted, beside default, kube-*, openshift and openshift-*; repeatable
    #[arg(long, value_name = "GLOB", value_delimiter = ',', value_parser = check_namespace_glob)]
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
        let exclude_kinds = self.exclude_kind.clone();
        let protect_namespaces = self.protect_namespace.clone();
        Settings {
            flags: SafeguardSpec { exclude_kinds, protect_namespaces, ..Default::default() },
            limits,
            outcomes: Default::default(),
        }
    }

    /// A collector for a command that only reads, and what it could not read of kube-tether's own kinds.
    pub async fn reader(&self, global: &super::Global) -> anyhow::Result<(Collector, Vec<(String, String)>)> {
        let collector = Collector::new(global.connect().await?, self.settings(Limits::DEFAULT)).await?;
        let (policies, safeguards) = futures::join!(collector.read_policies(), collector.read_safeguards());
        let failures = [(policy_kind(), policies.err()), (safeguard_kind(), safeguards.err())];
        let unread =
            failures.into_iter().filter_map(|(kind, failure)| Some((kind.id.to_string(), failure?.to_string())));
        Ok((collector, unread.collect()))
    }

    /// A collector for one command, which knows the policies and the Safeguards as they are now.
    pub async fn collector(&self, cluster: Cluster, limits: Limits) -> anyhow::Result<Collector> {
        let collector = Collector::new(cluster, self.settings(limits)).await?;
        let (policies, safeguards) = futures::join!(collector.read_policies(), collector.read_safeguards());
        policies.context("cannot list the CleanupPolicies")?;
        safeguards.context("cannot list the Safeguards, which say what must be left alone")?;
        Ok(collector)
    }
}

pub fn require_installation(collector: &Collector) -> anyhow::Result<()> {
    let catalog = collector.catalog();
    if [record_kind(), policy_kind()].iter().any(|kind| catalog.get(&kind.id).is_none()) {
        bail!("kube-tether's CRDs are not installed; run `tether manifests --image IMAGE | kubectl apply -f -`");
    }
    Ok(())
}
