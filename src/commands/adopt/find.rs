//! The ways to say which objects an owner adopts.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, bail};
use futures::StreamExt;
use serde_json::Value;

use super::{Adoption, Source};
use crate::audit::OwnerSearch;
use crate::collect::Collector;
use crate::commands::naming::{Owner, Place};
use crate::findings::owner_references::{BadReference, Flaw};
use crate::model::{GroupKind, Kind, Object, Selector, Uid, is_uid, names};
use crate::plan::{OwnerStatus, copy_reason, follows_a_service};

/// Adopting must never be a way to have something deleted on the spot.
async fn new_owner(collector: &Collector, object: Arc<Object>) -> anyhow::Result<Owner> {
    if object.is_terminating() {
        bail!("{} is being deleted, and would take along whatever it adopts", object.reference());
    }
    if collector.protection().covers(&object) {
        bail!("{} is protected, and cannot be an owner", object.reference());
    }
    Owner::of(collector, object).await
}

/// The places of the objects in the documents of a file. `namespace` is for those that give none.
pub fn places(collector: &Collector, documents: &[Value], namespace: &str) -> anyhow::Result<Vec<Place>> {
    let catalog = collector.catalog();
    let mut places = Vec::new();
    let items = documents.iter().filter(|document| !document.is_null()).flat_map(|document| match &document["items"] {
        Value::Array(items) if document["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) => &items[..],
        _ => std::slice::from_ref(document),
    });
    for (number, item) in items.enumerate() {
        let [Some(version), Some(kind), Some(name)] =
            [&item["apiVersion"], &item["kind"], &item["metadata"]["name"]].map(Value::as_str)
        else {
            bail!("object {} needs an apiVersion, a kind and a metadata.name, each as a string", number + 1);
        };
        let id = GroupKind::of(version, kind);
        let kind = catalog.get(&id).with_context(|| format!("the cluster serves no kind {id}"))?.clone();
        let is_text = matches!(item["metadata"]["namespace"], Value::Null | Value::String(_));
        anyhow::ensure!(is_text, "object {}: metadata.namespace is not a string; put it in quotes", number + 1);
        let given = item["metadata"]["namespace"].as_str().filter(|given| !given.is_empty());
        let namespace = if kind.namespaced { given.unwrap_or(namespace) } else { "" };
        places.push(Place { kind, namespace: namespace.to_owned(), name: name.to_owned() });
    }
    anyhow::ensure!(!places.is_empty(), "it holds no object");
    Ok(places)
}

/// All that `selector` matches in `namespace`, or in all if that is empty, and at cluster scope. Controllers
/// pass labels on, so what looks like a copy is left out.
pub async fn selected(
    collector: &Collector,
    owner: Arc<Object>,
    selector: &Selector,
    namespace: &str,
    skipped: &mut Vec<String>,
) -> anyhow::Result<Adoption> {
    let mut adoption = Adoption::new(new_owner(collector, owner).await?, Vec::new(), Source::Named);
    for object in matching(collector, selector, namespace, skipped).await {
        let is_a_copy = copy_reason(&object, &adoption.uid, Default::default()).is_some() || follows_a_service(&object);
        let has_a_parent = object.marks.stamp.is_none() && object.owner_refs.iter().any(|to| *to.uid != *adoption.uid);
        if object.uid == adoption.uid || is_a_copy || has_a_parent || collector.protection().covers(&object) {
            continue;
        }
        match object.owner(&adoption.label).filter(|uid| **uid != *adoption.uid) {
            Some(uid) => {
                skipped.push(format!("{}: it is labelled for {uid}; adopt it by name to move it", object.reference()))
            }
            None => adoption.objects.push(object),
        }
    }
    Ok(adoption)
}

async fn matching(
    collector: &Collector,
    selector: &Selector,
    namespace: &str,
    skipped: &mut Vec<String>,
) -> Vec<Arc<Object>> {
    let query = selector.to_string();
    let list = async |kind: Arc<Kind>| {
        let namespace = if kind.namespaced { namespace } else { "" };
        let mut found = Vec::new();
        let result = collector.cluster.list(&kind, namespace, Some(&query), |object: Object| found.push(object)).await;
        result.map(|_| found).map_err(|failure| format!("{}, which cannot be read: {failure}", kind.id))
    };
    let lists: Vec<_> = futures::stream::iter(collector.scope()).map(list).buffered(8).collect().await;
    let mut objects = Vec::new();
    let mut seen = HashSet::new();
    for list in lists {
        match list {
            Ok(found) => objects.extend(found),
            Err(complaint) => skipped.push(complaint),
        }
    }
    let hidden = collector.exclusions().hidden(&collector.catalog());
    skipped.extend(hidden.iter().map(|kind| format!("{kind}, which is registered but not served")));
    // An aggregated API may ignore the selector, or show another kind's objects again.
    objects.retain(|object| selector.matches(&object.labels) && seen.insert(object.uid.clone()));
    objects.into_iter().map(Arc::new).collect()
}

pub async fn named(collector: &Collector, owner: Arc<Object>, places: &[Place]) -> anyhow::Result<Adoption> {
    let owner = new_owner(collector, owner).await?;
    let scope = collector.scope();
    let mut objects = Vec::<Arc<Object>>::new();
    for place in places {
        let object = place.get(collector).await?.ok_or_else(|| place.not_found())?;
        // A file may well hold the owner too.
        if (object.uid == owner.object.uid && places.len() > 1) || objects.iter().any(|known| known.uid == object.uid) {
            continue;
        }
        if object.controller().is_some_and(|controller| *controller != *owner.object.uid) {
            bail!(
                "another object controls {}, so it would count as a copy; adopt that object instead",
                object.reference()
            );
        }
        if collector.protection().covers(&object) || !scope.iter().any(|kind| kind.id == object.kind.id) {
            bail!("kube-tether never deletes {}, so it cannot be adopted", object.reference());
        }
        objects.push(object);
    }
    Ok(Adoption::new(owner, objects, Source::Named))
}

/// A stamp would turn a copy into a dependent, so copies stay as they are.
pub async fn moved(
    collector: &Collector,
    owner: Arc<Object>,
    mut objects: Vec<Arc<Object>>,
    label: &str,
    uid: &str,
) -> anyhow::Result<Adoption> {
    let owner = new_owner(collector, owner).await?;
    let before = collector.cluster.record(uid).await?.map(|record| record.status.matching).unwrap_or_default();
    let is_original = |object: &Object, matching| copy_reason(object, &owner.object.uid, matching).is_none();
    objects.retain(|object| is_original(object, owner.rules.matching) && is_original(object, before));
    Ok(Adoption::new(owner, objects, Source::Label(label.to_owned(), uid.into())))
}

pub async fn replaced(
    collector: &Collector,
    audit: &OwnerSearch,
    only: Option<&str>,
    skipped: &mut Vec<String>,
) -> Vec<Adoption> {
    let mut adoptions = Vec::new();
    for case in &audit.cases {
        let (OwnerStatus::Replaced(owner), Some(label)) = (&case.owner, case.rules.label()) else { continue };
        if only.is_none_or(|uid| *uid == *owner.uid) {
            let adoption = moved(collector, owner.clone(), case.objects().cloned().collect(), label, &case.rules.owner);
            adoptions.extend(adoption.await.inspect_err(|error| skipped.push(format!("{error:#}"))));
        }
    }
    adoptions
}

pub async fn referenced(
    collector: &Collector,
    audit: &OwnerSearch,
    only: Option<&str>,
    skipped: &mut Vec<String>,
) -> Vec<Adoption> {
    let mut flaws: HashMap<&Uid, usize> = HashMap::new();
    let convertible = || audit.bad_references.iter().filter(|bad| bad.flaw != Flaw::Dangles);
    convertible().for_each(|bad| *flaws.entry(&bad.object.uid).or_default() += 1);
    let mut adoptions: Vec<Adoption> = Vec::new();
    for bad in convertible().filter(|bad| only.is_none_or(|uid| *uid == *bad.reference.uid)) {
        let at = match adoptions.iter().position(|adoption| *adoption.uid == *bad.reference.uid) {
            Some(at) => at,
            None => match adoption_by(collector, bad).await {
                Ok(adoption) => {
                    adoptions.push(adoption);
                    adoptions.len() - 1
                }
                Err(error) => {
                    skipped.push(format!("{}: {error:#}", bad.object.reference()));
                    continue;
                }
            },
        };
        let has_another = bad.object.owner(&adoptions[at].label).is_some_and(|uid| *uid != *bad.reference.uid);
        if has_another || (only.is_none() && flaws.get(&bad.object.uid) > Some(&1)) {
            skipped.push(format!(
                "{}: it has several owners, and a label names one; choose it with OWNER",
                bad.object.reference()
            ));
        } else if bad.object.stamp_is_own() == Some(false) {
            skipped.push(format!("{}: its stamp names another object; adopt it by name", bad.object.reference()));
        } else {
            adoptions[at].objects.push(bad.object.clone());
        }
    }
    adoptions
}

/// An adoption, of nothing yet, by the owner that `bad` refers to.
async fn adoption_by(collector: &Collector, bad: &BadReference) -> anyhow::Result<Adoption> {
    let to = &bad.reference;
    let source = Source::OwnerReference;
    let Flaw::Crosses(namespace) = &bad.flaw else {
        anyhow::ensure!(bad.flaw != Flaw::OwnerUnread, "its owner's kind was not read");
        anyhow::ensure!(is_uid(&to.uid), "its ownerReference holds no UID");
        return Ok(Adoption {
            owner: None,
            uid: (*to.uid).into(),
            label: names::OWNER_LABEL.into(),
            objects: Vec::new(),
            source,
        });
    };
    let id = GroupKind::of(&to.api_version, &to.kind);
    let kind = collector.catalog().get(&id).with_context(|| format!("the kind {id} is not served"))?.clone();
    let place = Place { kind, namespace: namespace.clone(), name: to.name.to_string() };
    let owner = place.get(collector).await?.filter(|owner| *owner.uid == *to.uid);
    let owner =
        owner.with_context(|| format!("{} is not the object that the reference's UID names", place.reference()))?;
    Ok(Adoption::new(new_owner(collector, owner).await?, Vec::new(), source))
}
