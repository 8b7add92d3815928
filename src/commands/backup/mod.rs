//! `tether sweep --backup`: saves all that will go, in a file that kubectl brings back.
//!
//! `going` reads what will go, `remade` leaves out what Kubernetes makes again, `portable` makes the rest fit to be
//! created, `restore` puts it in order and words the commands, and `file` writes it.

mod file;
mod going;
mod portable;
mod remade;
mod restore;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};
use going::Whole;
use portable::Marks;
use restore::Restore;
use tokio_util::sync::CancellationToken;

use super::remove::Removal;
use crate::collect::Collector;
use crate::model::{Object, Uid, names};

pub struct Request<'a> {
    pub path: &'a Path,
    /// The flags that point kubectl at this cluster, each after a space.
    pub connection: &'a str,
    pub stop: &'a CancellationToken,
}

pub struct Backup {
    pub objects: usize,
    /// How many of them are Jobs and Pods that had finished, and come back held.
    pub finished: usize,
    /// The shell commands that bring it back.
    pub commands: Vec<String>,
}

pub fn check_is_new(path: &Path) -> anyhow::Result<()> {
    if path.symlink_metadata().is_ok() {
        bail!("{} exists, and a backup never overwrites; choose another file", path.display());
    }
    Ok(())
}

/// When this succeeds, the file is on disk, and `removals` delete nothing that is not in it. When it fails, there is
/// no file.
pub async fn save(collector: &Collector, removals: &mut [Removal], request: &Request<'_>) -> anyhow::Result<Backup> {
    let dependents: Vec<Arc<Object>> = removals.iter().flat_map(|removal| removal.plan.dependents()).cloned().collect();
    let going =
        request.stop.run_until_cancelled(going::read(collector, &dependents)).await.context("interrupted")??;
    let seen: Arc<HashSet<Uid>> = Arc::new(going.objects.iter().map(|whole| whole.object.uid.clone()).collect());

    let mut saved = remade::leave_out(going.objects);
    let finished = saved.iter().filter(|whole| portable::has_finished(whole)).count();
    restore::sort(&mut saved);
    let restore = Restore::new(&saved, &going.surroundings);
    let commands = restore.commands(request.path, request.connection);
    let starts = restore.starts();

    let objects = saved.len();
    let marks = marks(collector, removals);
    let documents = saved.into_iter().map(|whole| portable::document(whole, &marks, &going.surroundings));
    let contents = file::Contents { commands: &commands, starts: &starts, documents };
    file::write(request.path, contents, request.stop)
        .with_context(|| format!("cannot write {}", request.path.display()))?;
    for removal in removals {
        removal.rules.saved = Some(seen.clone());
    }
    Ok(Backup { objects, finished, commands })
}

fn marks<'a>(collector: &Collector, removals: &'a [Removal]) -> Marks<'a> {
    let mut uid_labels = BTreeSet::from([names::OPENSHIFT_OWNER_LABEL]);
    let mut still_marked = HashSet::new();
    for Removal { rules, plan, .. } in removals {
        uid_labels.extend(rules.links.iter().filter_map(|(link, _)| link.uid_label()));
        uid_labels.extend(rules.all_links.iter().filter_map(|(link, _)| link.uid_label()));
        if rules.goes_by_name() || !rules.reviewed.is_empty() {
            still_marked.extend(plan.dependents().map(|object| &*object.uid));
        }
    }
    Marks { uid_labels, still_marked, time: collector.cluster.now() }
}

#[cfg(test)]
fn whole(api_version: &str, kind: &str, name: &str, body: serde_json::Value) -> Whole {
    let kind = crate::model::Kind::known(api_version, kind, &format!("{}s", kind.to_lowercase()), true);
    let mut object = Object::new(kind.into(), "shop", name, name);
    object.owner_refs = serde_json::from_value(body["metadata"]["ownerReferences"].clone()).unwrap_or_default();
    Whole { object, body }
}
