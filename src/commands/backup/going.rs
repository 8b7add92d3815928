//! Reads all that a sweep takes along, and what stays but matters to its return.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use crate::cluster::{Decode, Failure};
use crate::collect::Collector;
use crate::commands::edits::AT_ONCE;
use crate::model::{Catalog, Exclusions, GroupKind, Kind, Kinds, Object, Uid};

/// An object, with all of it.
pub struct Whole {
    pub object: Object,
    pub body: Value,
}

impl Whole {
    /// The API group and the kind, to match on.
    pub fn kind(&self) -> (&str, &str) {
        (&self.object.kind.id.group, &self.object.kind.id.kind)
    }
}

impl Decode for Whole {
    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        let body = serde_json::from_str(json).map_err(|_| Failure::Unavailable(format!("a {} is no JSON", kind.id)))?;
        Ok(Object::decode(kind, json)?.map(|object| Self { object, body }))
    }
}

pub struct Going {
    pub objects: Vec<Whole>,
    pub surroundings: Surroundings,
}

/// What the objects that go refer to, and what is not saved itself.
#[derive(Default)]
pub struct Surroundings {
    /// The volumes that Kubernetes deletes once their claim is gone, by name.
    pub lost_volumes: HashSet<Box<str>>,
    /// The volumes that outlive their claim, and then stay reserved for its old UID.
    pub retained_volumes: Vec<Whole>,
    /// The live objects that ownerReferences lead to.
    pub parents: Vec<Object>,
}

pub async fn read(collector: &Collector, dependents: &[Arc<Object>]) -> anyhow::Result<Going> {
    let catalog = collector.rediscover().await?;
    let mut all = HashMap::new();
    for whole in contents(collector, &catalog, dependents).await? {
        all.insert(whole.object.uid.clone(), whole);
    }
    let candidates = collector
        .possible_children(dependents, &Kinds::all())
        .await
        .map_err(|(blocker, _)| anyhow!(blocker.message))?;
    let children = crate::plan::descendants(dependents, &candidates);
    let singles = dependents.iter().chain(children).filter(|object| !all.contains_key(&object.uid));
    for whole in read_each::<Whole>(collector, singles.map(|object| &**object), |whole| &whole.object).await? {
        all.insert(whole.object.uid.clone(), whole);
    }

    let parents = parents(collector, &catalog, &all).await?;
    let mut surroundings = Surroundings { parents, ..Surroundings::default() };
    for volume in volumes(collector, &all).await? {
        let claim = volume.body["spec"]["claimRef"]["uid"].as_str().unwrap_or_default();
        if volume.body["spec"]["persistentVolumeReclaimPolicy"] == "Delete" {
            surroundings.lost_volumes.insert(volume.object.name);
        } else if all.contains_key(claim) && volume.body["spec"]["persistentVolumeReclaimPolicy"] == "Retain" {
            surroundings.retained_volumes.push(volume);
        }
    }
    Ok(Going { objects: all.into_values().collect(), surroundings })
}

/// What is in those of the dependents that are Namespaces or CRDs.
async fn contents(collector: &Collector, catalog: &Catalog, dependents: &[Arc<Object>]) -> anyhow::Result<Vec<Whole>> {
    // An excluded kind goes with its Namespace all the same.
    let everything = Exclusions::default();
    let kinds = everything.scope(catalog);
    let mut lists: Vec<(&Arc<Kind>, &str)> = Vec::new();
    for container in dependents {
        if container.kind.is_namespace() {
            if let Some(group) = everything.hidden(catalog).iter().find(|name| name.starts_with("*.")) {
                bail!("cannot save what {} holds in {group}, whose API server does not answer", container.reference());
            }
            lists.extend(kinds.iter().filter(|kind| kind.namespaced).map(|kind| (kind, &*container.name)));
        } else if container.kind.is_crd() {
            if catalog.unserved.contains_key(&*container.name) {
                bail!("cannot save the instances of {}, which serves no version", container.name);
            }
            let defined = catalog.kinds.iter().filter(|kind| *kind.resource() == *container.name);
            lists.extend(defined.map(|kind| (kind, "")));
        }
    }
    let list = async |(kind, namespace): (&Arc<Kind>, &str)| {
        let mut objects: Vec<Whole> = Vec::new();
        let listed = collector.cluster.list(kind, namespace, None, |whole| objects.push(whole)).await;
        listed.with_context(|| format!("cannot list {}", kind.id))?;
        anyhow::Ok(objects)
    };
    futures::stream::iter(lists).map(list).buffer_unordered(AT_ONCE).try_concat().await
}

/// Those of `objects` that still exist.
async fn read_each<T: Decode>(
    collector: &Collector,
    objects: impl Iterator<Item = &Object>,
    identity: fn(&T) -> &Object,
) -> anyhow::Result<Vec<T>> {
    let get = async |object: &Object| {
        let now = collector.cluster.get::<T>(&object.kind, &object.namespace, &object.name).await;
        let now = now.with_context(|| format!("cannot read {}", object.reference()))?;
        anyhow::Ok(Vec::from_iter(now.filter(|now| identity(now).uid == object.uid)))
    };
    futures::stream::iter(objects).map(get).buffer_unordered(AT_ONCE).try_concat().await
}

async fn parents(collector: &Collector, catalog: &Catalog, all: &HashMap<Uid, Whole>) -> anyhow::Result<Vec<Object>> {
    let mut named = HashMap::new();
    for Whole { object, .. } in all.values() {
        for parent in object.owner_refs.iter().filter(|parent| !all.contains_key(&*parent.uid)) {
            let Some(kind) = catalog.get(&GroupKind::of(&parent.api_version, &parent.kind)) else { continue };
            let namespace = if kind.namespaced { &*object.namespace } else { "" };
            if !kind.namespaced || !namespace.is_empty() {
                named.insert(&parent.uid, Object::new(kind.clone(), namespace, &parent.name, &parent.uid));
            }
        }
    }
    read_each::<Object>(collector, named.values(), |object| object).await
}

/// The volumes of the claims that go, unless they go too.
async fn volumes(collector: &Collector, all: &HashMap<Uid, Whole>) -> anyhow::Result<Vec<Whole>> {
    let kind = Arc::new(Kind::known("v1", "PersistentVolume", "persistentvolumes", false));
    let claims = all.values().filter(|whole| whole.kind() == ("", "PersistentVolumeClaim"));
    let names: BTreeSet<&str> = claims.filter_map(|claim| claim.body["spec"]["volumeName"].as_str()).collect();
    let get = async |name: &str| {
        let volume = collector.cluster.get::<Whole>(&kind, "", name).await;
        let volume = volume.with_context(|| format!("cannot read the volume {name}"))?;
        anyhow::Ok(Vec::from_iter(volume.filter(|volume| !all.contains_key(&volume.object.uid))))
    };
    futures::stream::iter(names).map(get).buffered(AT_ONCE).try_concat().await
}
