//! `tether uninstall`: stops the controllers, and takes every finalizer of ours off.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::edits;
use crate::api::{Record, TetherStatus};
use crate::cluster::Call;
use crate::collect::Collector;
use crate::lifecycle::State;
use crate::model::text::count;
use crate::model::{Kind, Object, names};
use crate::service::Lease;

/// In the order in which they are stopped: first what makes owners.
const SERVICES: [&str; 3] = ["kube-tether-broker", "kube-tether-templates", names::APP];

pub struct Uninstall<'a> {
    namespace: &'a str,
    pub deployments: Vec<Object>,
    pub owners: Vec<Arc<Object>>,
}

fn is_ours(finalizer: &str) -> bool {
    finalizer.split_once('/').is_some_and(|(domain, _)| domain == names::GROUP)
}

/// The objects that have a finalizer of ours, and the kinds of owner that cannot be read. An owner's kind may be excluded.
async fn held(collector: &Collector) -> anyhow::Result<(Vec<Arc<Object>>, BTreeMap<String, String>)> {
    let policies = collector.policies();
    let records = collector.all_records().await.context("cannot list the records")?;
    let recorded = records.values().map(|record| record.owner.id());
    let kinds: BTreeSet<_> = policies.sound.iter().map(|policy| policy.kind.clone()).chain(recorded).collect();
    let (owners, mut unreadable) =
        collector.find_everywhere(&kinds, &|object| object.finalizers.iter().any(|f| is_ours(f))).await;
    unreadable.retain(|name, _| kinds.iter().any(|kind| kind.to_string() == *name));
    Ok((owners, unreadable))
}

impl<'a> Uninstall<'a> {
    pub async fn plan(collector: &Collector, namespace: &'a str) -> anyhow::Result<Self> {
        let kind = Arc::new(Kind::deployment());
        let mut deployments = Vec::new();
        for name in SERVICES {
            deployments.extend(
                collector.cluster.get::<Object>(&kind, namespace, name).await.context("cannot read the Deployments")?,
            );
        }
        Ok(Self { namespace, deployments, owners: held(collector).await?.0 })
    }

    /// Returns how many owners were released.
    pub async fn apply(&self, collector: &Collector, patience: Duration) -> anyhow::Result<usize> {
        self.stop_controllers(collector, patience).await?;
        release_records(collector).await?;
        let (owners, _) = held(collector).await?;
        let free = async |owner: &Arc<Object>| {
            let result = collector.cluster.edit(owner, |now| now.without_finalizers(is_ours)).await;
            result
                .map(drop)
                .map_err(|failure| format!("cannot take the finalizer off {}: {failure}", owner.reference()))
        };
        let failures = edits::each(&owners, free).await;
        if !failures.is_empty() {
            let owners = count(failures.len(), "owner");
            bail!("the finalizer is still on {owners}; mend the cause, and run this again\n{}", failures.join("\n"));
        }
        verify(collector).await.map(|()| owners.len())
    }

    async fn stop_controllers(&self, collector: &Collector, patience: Duration) -> anyhow::Result<()> {
        let cluster = &collector.cluster;
        let namespace = self.namespace;
        for deployment in &self.deployments {
            let stop = Call::object(&deployment.kind, namespace, &deployment.name)
                .merge_patch(&json!({"spec": {"replicas": 0}}));
            cluster.json::<Value>(&stop).await.with_context(|| format!("cannot stop {}", deployment.reference()))?;
        }
        let leases = SERVICES.map(|name| Lease::new(cluster, namespace, name));
        let stopped =
            tokio::time::timeout(patience, futures::future::try_join_all(leases.iter().map(Lease::until_vacant)));
        let Ok(stopped) = stopped.await else {
            bail!(
                "a controller still renews its Lease, so no finalizer was touched; `kubectl get leases -n {namespace}` names \
                 it. Stop it, and run this again"
            );
        };
        stopped.map(drop).context("cannot read the Leases")
    }
}

/// Comes before the finalizers, so that no later installation takes a former owner's dependents for orphans.
async fn release_records(collector: &Collector) -> anyhow::Result<()> {
    let mut records: Vec<Record> =
        collector.all_records().await.context("cannot list the records")?.into_values().collect();
    records.retain(Record::is_open);
    let release = |status: &mut TetherStatus| {
        if !status.phase.is_final() {
            State::Uninstalled.show(status, collector.cluster.now());
        }
    };
    let writes = futures::stream::iter(&records).map(|record| collector.cluster.edit_record(record, release));
    let written = writes.buffer_unordered(edits::AT_ONCE).map_ok(drop).try_collect().await;
    written.context("cannot mark the records Released, so no finalizer was touched")
}

async fn verify(collector: &Collector) -> anyhow::Result<()> {
    let (left, unreadable) = held(collector).await?;
    if let Some(owner) = left.first() {
        bail!(
            "the finalizer is back on {}, so a collector runs without --leader-elect; stop it, and run this again",
            owner.reference()
        );
    }
    if let Some((kind, why)) = unreadable.first_key_value() {
        bail!(
            "owners of kind {kind} may still have the finalizer, because it cannot be read: {why}; mend that, and run this again"
        );
    }
    Ok(())
}
