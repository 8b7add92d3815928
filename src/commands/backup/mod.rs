//! `tether sweep --backup`: saves all that will go, in a file that `kubectl create` brings back.

mod portable;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{File, OpenOptions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::edits::AT_ONCE;
use super::remove::Removal;
use crate::cluster::{Decode, Failure};
use crate::collect::Collector;
use crate::document::to_yaml;
use crate::model::text::shell_word;
use crate::model::{Exclusions, Kind, Kinds, Object, Uid, names};

/// In a file with CRDs, the line that ends what must be there before the rest can be created.
const SECOND_STEP: &str = "# second step";

/// An object, with all of it.
struct Whole {
    object: Object,
    body: Value,
}

impl Decode for Whole {
    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        let body = serde_json::from_str(json).map_err(|_| Failure::Unavailable(format!("a {} is no JSON", kind.id)))?;
        Ok(Object::decode(kind, json)?.map(|object| Self { object, body }))
    }
}

pub struct Backup {
    pub objects: usize,
    /// The shell commands that bring it back.
    pub restore: Vec<String>,
}

pub fn check_is_new(path: &Path) -> anyhow::Result<()> {
    if path.symlink_metadata().is_ok() {
        bail!("{} exists, and a backup never overwrites; choose another file", path.display());
    }
    Ok(())
}

/// When this returns, the file is on disk, and `removals` delete nothing that is not in it.
pub async fn save(collector: &Collector, removals: &mut [Removal], path: &Path) -> anyhow::Result<Backup> {
    let dependents: Vec<Arc<Object>> = removals.iter().flat_map(|removal| removal.plan.dependents()).cloned().collect();
    let mut going = read_all(collector, &dependents).await?;
    let seen: Arc<HashSet<Uid>> = Arc::new(going.iter().map(|whole| whole.object.uid.clone()).collect());
    portable::leave_out_what_comes_back(&mut going, &dependents);
    unbind_from_lost_volumes(collector, &mut going).await?;
    going.sort_by_cached_key(|whole| (portable::place(&whole.object), whole.object.reference()));

    let links = removals.iter().flat_map(|removal| removal.rules.links.iter().map(|(link, _)| link));
    let links = links.chain(removals.iter().flat_map(|removal| removal.rules.all_links.iter().map(|(link, _)| link)));
    let labels: BTreeSet<&str> =
        links.filter_map(|link| link.uid_label()).chain([names::OPENSHIFT_OWNER_LABEL]).collect();
    let first_step = going
        .iter()
        .any(|whole| whole.object.kind.is_crd())
        .then(|| going.partition_point(|w| w.object.kind.is_container()));
    let backup = Backup { objects: going.len(), restore: restore(path, first_step.is_some()) };
    let documents = going.into_iter().map(|whole| portable::strip(&whole.object, whole.body, &labels));
    write(path, documents, first_step).with_context(|| format!("cannot write {}", path.display()))?;
    removals.iter_mut().for_each(|removal| removal.rules.saved = Some(seen.clone()));
    Ok(backup)
}

/// The dependents, their children, and what is in those of them that are containers.
async fn read_all(collector: &Collector, dependents: &[Arc<Object>]) -> anyhow::Result<Vec<Whole>> {
    let cluster = &collector.cluster;
    let catalog = collector.rediscover().await?;
    // An excluded kind goes with its Namespace all the same.
    let everything = Exclusions::default();
    let mut all = HashMap::new();
    let kinds = everything.scope(&catalog);
    let mut lists: Vec<(&Arc<Kind>, &str)> = Vec::new();
    for container in dependents {
        if container.kind.is_namespace() {
            if let Some(group) = everything.hidden(&catalog).iter().find(|name| name.starts_with("*.")) {
                bail!("cannot save what {} holds in {group}, whose API server does not answer", container.reference());
            }
            lists.extend(kinds.iter().filter(|kind| kind.namespaced).map(|kind| (kind, &*container.name)));
        } else if container.kind.is_crd() {
            anyhow::ensure!(
                !catalog.unserved.contains_key(&*container.name),
                "cannot save the instances of {}, which serves no version",
                container.name
            );
            lists
                .extend(catalog.kinds.iter().filter(|kind| *kind.resource() == *container.name).map(|kind| (kind, "")));
        }
    }
    let list = async |(kind, namespace): (&Arc<Kind>, &str)| {
        let mut objects: Vec<Whole> = Vec::new();
        cluster
            .list(kind, namespace, None, |whole| objects.push(whole))
            .await
            .with_context(|| format!("cannot list {}", kind.id))?;
        anyhow::Ok(objects)
    };
    let contents: Vec<Vec<Whole>> =
        futures::stream::iter(lists).map(list).buffer_unordered(AT_ONCE).try_collect().await?;
    all.extend(contents.into_iter().flatten().map(|whole| (whole.object.uid.clone(), whole)));

    let candidates = collector
        .possible_children(dependents, &Kinds::all())
        .await
        .map_err(|(blocker, _)| anyhow!(blocker.message))?;
    let children =
        crate::plan::descendants(dependents, &candidates).into_iter().filter(|child| child.controller().is_none());
    let singles: Vec<&Arc<Object>> =
        dependents.iter().chain(children).filter(|object| !all.contains_key(&object.uid)).collect();
    let get = async |object: &Arc<Object>| {
        let whole = cluster.get::<Whole>(&object.kind, &object.namespace, &object.name).await;
        anyhow::Ok(
            whole
                .with_context(|| format!("cannot read {}", object.reference()))?
                .filter(|now| now.object.uid == object.uid),
        )
    };
    let singles: Vec<Option<Whole>> =
        futures::stream::iter(singles).map(get).buffer_unordered(AT_ONCE).try_collect().await?;
    all.extend(singles.into_iter().flatten().map(|whole| (whole.object.uid.clone(), whole)));
    Ok(all.into_values().collect())
}

/// A claim would wait for ever for a volume that was deleted with it.
async fn unbind_from_lost_volumes(collector: &Collector, going: &mut [Whole]) -> anyhow::Result<()> {
    let kind = Kind::known("v1", "PersistentVolume", "persistentvolumes", false);
    let saved: HashSet<Box<str>> =
        going.iter().filter(|whole| whole.object.kind.id == kind.id).map(|whole| whole.object.name.clone()).collect();
    for claim in going.iter_mut().filter(|whole| whole.object.kind.id.is("", "PersistentVolumeClaim")) {
        let Some(name) = claim.body["spec"]["volumeName"].as_str().filter(|name| !saved.contains(*name)) else {
            continue;
        };
        let volume: Option<Value> =
            collector.cluster.read(&kind, "", name).await.with_context(|| format!("cannot read the volume {name}"))?;
        if volume.is_some_and(|volume| volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete") {
            portable::remove(claim.body.pointer_mut("/spec"), ["volumeName"]);
        }
    }
    Ok(())
}

fn write(path: &Path, documents: impl Iterator<Item = Value>, first_step: Option<usize>) -> std::io::Result<()> {
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    let fill = || {
        let mut out = BufWriter::new(&file);
        for (number, document) in documents.enumerate() {
            if Some(number) == first_step {
                writeln!(out, "{SECOND_STEP}")?;
            }
            write!(out, "---\n{}", to_yaml(&document))?;
        }
        out.flush()?;
        file.sync_all()?;
        File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()
    };
    // Half a backup must not pass for one.
    fill().inspect_err(|_| drop(std::fs::remove_file(path)))
}

fn restore(path: &Path, has_crds: bool) -> Vec<String> {
    let file = shell_word(&path.to_string_lossy());
    if !has_crds {
        return vec![format!("kubectl create -f {file}")];
    }
    vec![
        format!(
            "sed '/^{SECOND_STEP}$/q' {file} | kubectl create -f - && kubectl wait --for condition=Established crd --all"
        ),
        format!("sed '1,/^{SECOND_STEP}$/d' {file} | kubectl create -f -"),
    ]
}
