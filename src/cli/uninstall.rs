//! `tether uninstall`

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::terminal::{Consent, Page, say};
use super::tuning::Scope;
use super::{Global, edits};
use crate::api::{Record, ReleasedBy, TetherStatus};
use crate::cluster::Call;
use crate::collect::{Collector, Limits};
use crate::model::text::count;
use crate::model::{Kind, Object, names};
use crate::operator::Lease;

/// In the order in which they are stopped: first what makes owners.
const SERVICES: [&str; 3] = ["kube-tether-broker", "kube-tether-templates", names::APP];

#[derive(clap::Args)]
pub struct Args {
    /// How long to wait for the controllers to stop
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

fn is_ours(finalizer: &str) -> bool {
    finalizer.split_once('/').is_some_and(|(domain, _)| domain == names::GROUP)
}

/// The objects that have a finalizer of ours, and the kinds of owner that cannot be read. An owner's kind may be excluded.
async fn held(collector: &Collector) -> anyhow::Result<(Vec<Arc<Object>>, BTreeMap<String, String>)> {
    let (policies, records) = (collector.policies(), collector.all_records().await.context("cannot list the records")?);
    let recorded = records.values().map(|record| record.owner.id());
    let kinds: BTreeSet<_> = policies.sound.iter().map(|policy| policy.kind.clone()).chain(recorded).collect();
    let (owners, mut unreadable) =
        collector.find_everywhere(&kinds, &|object| object.finalizers.iter().any(|f| is_ours(f))).await;
    unreadable.retain(|name, _| kinds.iter().any(|kind| kind.to_string() == *name));
    Ok((owners, unreadable))
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let collector = args.scope.collector(global.connect().await?, Limits::DEFAULT).await?;
    let (cluster, namespace) = (&collector.cluster, global.namespace.as_deref().unwrap_or(names::APP));
    let deployments = Arc::new(Kind::deployment());
    let mut running = Vec::new();
    for name in SERVICES {
        running
            .extend(cluster.get::<Object>(&deployments, namespace, name).await.context("cannot read the Deployments")?);
    }
    let (owners, _) = held(&collector).await?;
    let remark = |owner: &Object| {
        if owner.is_terminating() { "is being deleted: its remaining dependents will stay" } else { "" }
    };
    let mut page = Page::default();
    page.line(format!("Scale {} to 0", count(running.len(), "Deployment")));
    page.sorted(running.iter().map(|deployment| (deployment.reference(), String::new())));
    page.line(format!("Take kube-tether's finalizers off {}, and delete nothing", count(owners.len(), "owner")));
    page.sorted(owners.iter().map(|owner| (owner.reference(), remark(owner).to_owned()))).print()?;
    if !args.consent.is_given("Uninstall kube-tether?").await? {
        return Ok(());
    }

    for deployment in &running {
        let stop =
            Call::object(&deployments, namespace, &deployment.name).merge_patch(&json!({"spec": {"replicas": 0}}));
        cluster.json::<Value>(&stop).await.with_context(|| format!("cannot stop {}", deployment.reference()))?;
    }
    say("Waiting for the controllers to give up their Leases.")?;
    let leases = SERVICES.map(|name| Lease::new(cluster, namespace, name));
    let stopped =
        tokio::time::timeout(args.timeout, futures::future::try_join_all(leases.iter().map(Lease::until_vacant)));
    let Ok(stopped) = stopped.await else {
        bail!(
            "a controller still renews its Lease, so no finalizer was touched; `kubectl get leases -n {namespace}` names it. Stop it, and run this again"
        );
    };
    stopped.context("cannot read the Leases")?;

    release_records(&collector).await?;
    let (owners, _) = held(&collector).await?;
    let free = async |owner: &Arc<Object>| {
        let result = cluster.edit(owner, |now| now.without_finalizers(is_ours)).await;
        result.map(drop).map_err(|failure| format!("cannot take the finalizer off {}: {failure}", owner.reference()))
    };
    let failed = edits::each(&owners, free).await;
    anyhow::ensure!(
        failed == 0,
        "the finalizer is still on {}; mend the cause, and run this again",
        count(failed, "owner")
    );
    verify(&collector).await?;
    say(format!(
        "Released {}. To remove the rest: `helm uninstall`, or `tether manifests --with-templates --with-broker | kubectl delete --ignore-not-found -f -`.",
        count(owners.len(), "owner")
    ))?;
    Ok(())
}

/// Comes before the finalizers, so that no later installation takes a former owner's dependents for orphans.
async fn release_records(collector: &Collector) -> anyhow::Result<()> {
    let mut records: Vec<Record> =
        collector.all_records().await.context("cannot list the records")?.into_values().collect();
    records.retain(Record::is_evidence);
    let release = |status: &mut TetherStatus| {
        if !status.phase.is_final() {
            status.release(ReleasedBy::Policy, Timestamp::now());
        }
    };
    let writes = futures::stream::iter(&records).map(|record| collector.cluster.edit_record(record, release));
    writes
        .buffer_unordered(edits::AT_ONCE)
        .map_ok(drop)
        .try_collect()
        .await
        .context("cannot mark the records Released, so no finalizer was touched")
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
