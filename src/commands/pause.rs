//! `tether pause` and `tether resume`, and the Safeguard in which the collector stores its flags.

use anyhow::Context;

use crate::api::{Safeguard, SafeguardSpec, check_namespace_glob};
use crate::cluster::{Cluster, Failure, safeguard_kind};
use crate::collect::PERMIT;
use crate::model::text::clip;
use crate::plan::Pause;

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

/// When this returns, no delete is sent any more.
pub async fn pause(cluster: &Cluster, reason: &str) -> anyhow::Result<()> {
    let by = clip(&cluster.whoami().await.map(|caller| caller.username).unwrap_or_default(), REASON);
    let pause = |spec: &mut SafeguardSpec| {
        if !spec.paused || !reason.is_empty() {
            spec.paused = true;
            spec.by = by.clone();
            spec.reason = reason.to_owned();
        }
    };
    cluster.edit_safeguard(Pause::OWN, pause).await.map_err(explain).context("nothing is paused")?;
    tokio::time::sleep(PERMIT).await;
    Ok(())
}

#[derive(Default)]
pub struct Resumed {
    pub ended: Vec<Pause>,
    /// The pauses that go on.
    pub others: Vec<Pause>,
}

/// Ends the pause that `tether pause` made, or with `all` that of every Safeguard.
pub async fn resume(cluster: &Cluster, all: bool) -> anyhow::Result<Resumed> {
    let safeguards: Vec<Safeguard> = cluster.list_all(&safeguard_kind()).await.map_err(explain)?;
    let end = |spec: &mut SafeguardSpec| {
        spec.paused = false;
        spec.by.clear();
        spec.reason.clear();
    };
    let mut resumed = Resumed::default();
    for pause in safeguards.iter().filter_map(Pause::of) {
        let name = &pause.safeguard;
        if all || name == Pause::OWN {
            let result = cluster.edit_safeguard(name, end).await;
            result.with_context(|| format!("the Safeguard {name} still pauses all deletes"))?;
            resumed.ended.push(pause);
        } else {
            resumed.others.push(pause);
        }
    }
    Ok(resumed)
}

/// Stores the collector's `flags`, so that every command obeys them. A protection stays until a person removes it from
/// the Safeguard, so that one start with a wrong flag loses none.
pub async fn store_flags(cluster: &Cluster, flags: &SafeguardSpec) -> Result<(), Failure> {
    let store = |spec: &mut SafeguardSpec| {
        // A stored glob that no name can match protects nothing, and the server would refuse the list with it.
        spec.protect_namespaces.retain(|glob| check_namespace_glob(glob).is_ok());
        let new: Vec<&String> =
            flags.protect_namespaces.iter().filter(|glob| !spec.protect_namespaces.contains(glob)).collect();
        spec.protect_namespaces.extend(new.into_iter().cloned());
        spec.exclude_kinds = flags.exclude_kinds.clone();
    };
    cluster.edit_safeguard(COLLECTOR, store).await
}
