//! `tether pause` and `tether resume`, and the Safeguard in which the collector stores its flags.

use anyhow::{Context, bail};
use tokio::time::{Instant, sleep_until};

use crate::api::{Safeguard, SafeguardSpec};
use crate::cluster::{Cluster, Failure, safeguard_kind};
use crate::collect::PERMIT;
use crate::model::names;
use crate::model::text::clip;
use crate::service::Lease;

const PAUSE: &str = "pause";
const COLLECTOR: &str = "collector";
/// The longest reason that a Safeguard takes.
pub const REASON: usize = 300;

fn explain(failure: Failure) -> anyhow::Error {
    match failure {
        Failure::NotServed(_) => anyhow::anyhow!(
            "the cluster has no kind Safeguard; install or upgrade kube-tether, whose CRDs `tether manifests --crds` prints"
        ),
        failure => failure.into(),
    }
}

/// When this returns, no delete is sent any more. It returns a warning if it could not check who leads.
pub async fn pause(cluster: &Cluster, namespace: &str, reason: &str) -> anyhow::Result<Option<String>> {
    let by = clip(&cluster.whoami().await.map(|caller| caller.username).unwrap_or_default(), REASON);
    let pause = |spec: &mut SafeguardSpec| {
        if !spec.paused || !reason.is_empty() {
            spec.paused = true;
            spec.by = by.clone();
            spec.reason = reason.to_owned();
        }
    };
    cluster.edit_safeguard(PAUSE, pause).await.map_err(explain).context("nothing is paused")?;
    let paused = Instant::now();
    // `-n` may be a habit, and not where kube-tether is installed.
    let exists = async |namespace| Lease::new(cluster, namespace, names::APP).exists().await;
    let given = namespace;
    let mut namespace = namespace;
    if exists(given).await == Ok(false) {
        namespace = names::APP;
    }
    let leader = Lease::new(cluster, namespace, names::APP).older_leader().await;
    if let Ok(Some(leader)) = &leader {
        bail!(
            "deletes go on, because the leader {leader} is of an older release that ignores a pause. The pause is stored, and \
             holds once this release leads. To stop it now, run `kubectl scale deployment {} -n {namespace} --replicas 0`",
            names::APP
        );
    }
    sleep_until(paused + PERMIT).await;
    let doubt = match leader {
        Ok(_) if exists(namespace).await == Ok(false) => {
            Some(format!("there is no Lease in {given}; -n names the namespace where kube-tether is installed"))
        }
        leader => leader.err().map(|failure| failure.to_string()),
    };
    Ok(doubt.map(|why| format!("cannot tell whether the leader is of a release that obeys a pause: {why}")))
}

/// Returns the names of the Safeguards that were pausing.
pub async fn resume(cluster: &Cluster) -> anyhow::Result<Vec<String>> {
    let all: Vec<Safeguard> = cluster.list_all(&safeguard_kind()).await.map_err(explain)?;
    let names: Vec<String> =
        all.into_iter().filter(|one| one.spec.paused).filter_map(|one| one.metadata.name).collect();
    for name in &names {
        let resume = |spec: &mut SafeguardSpec| (spec.paused, spec.by, spec.reason) = Default::default();
        cluster
            .edit_safeguard(name, resume)
            .await
            .with_context(|| format!("the Safeguard {name} still pauses all deletes"))?;
    }
    Ok(names)
}

/// Stores the collector's `flags`, so that every command obeys them. A protection stays until a person removes it from
/// the Safeguard, so that one start with a wrong flag loses none.
pub async fn store_flags(cluster: &Cluster, flags: &SafeguardSpec) -> Result<(), Failure> {
    let store = |spec: &mut SafeguardSpec| {
        let new: Vec<&String> =
            flags.protect_namespaces.iter().filter(|glob| !spec.protect_namespaces.contains(glob)).collect();
        spec.protect_namespaces.extend(new.into_iter().cloned());
        spec.exclude_kinds = flags.exclude_kinds.clone();
    };
    cluster.edit_safeguard(COLLECTOR, store).await
}
