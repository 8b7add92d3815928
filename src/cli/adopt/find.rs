//! The four ways to say which objects an owner adopts.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::adoption::{Adoption, Source};
use crate::audit::{Audit, BadReference, Flaw};
use crate::cli::naming::{Name, Owner, Place};
use crate::collect::Collector;
use crate::model::{GroupKind, Object, Uid, is_label_value, names};
use crate::plan::{OwnerStatus, copy_reason};

/// Adopting must never be a way to have something deleted on the spot.
async fn new_owner(collector: &Collector, object: Arc<Object>) -> anyhow::Result<Owner> {
    if object.is_terminating() {
        bail!("{} is being deleted, and would take along whatever it adopts", object.reference());
    }
    if collector.settings.protection.covers(&object) {
        bail!("{} is protected, and cannot be an owner", object.reference());
    }
    Owner::of(collector, object).await
}

pub async fn named(
    collector: &Collector,
    owner: Arc<Object>,
    names: &[Name],
    namespace: &str,
) -> anyhow::Result<Adoption> {
    let (owner, scope, mut objects) = (new_owner(collector, owner).await?, collector.scope(), Vec::new());
    for name in names {
        let object = name.fetch(collector, namespace).await?;
        if object.controller().is_some_and(|controller| *controller != *owner.object.uid) {
            bail!(
                "another object controls {}, so it would count as a copy; adopt that object instead",
                object.reference()
            );
        }
        if collector.settings.protection.covers(&object) || !scope.contains(&object.kind) {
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
    audit: &Audit,
    only: Option<&str>,
    skipped: &mut Vec<String>,
) -> Vec<Adoption> {
    let mut adoptions = Vec::new();
    for case in &audit.cases {
        let OwnerStatus::Replaced(owner) = &case.owner else { continue };
        if only.is_none_or(|uid| *uid == *owner.uid) {
            let adoption = moved(
                collector,
                owner.clone(),
                case.objects().cloned().collect(),
                &case.rules.label,
                &case.rules.owner,
            );
            adoptions.extend(adoption.await.inspect_err(|error| skipped.push(format!("{error:#}"))));
        }
    }
    adoptions
}

pub async fn referenced(
    collector: &Collector,
    audit: &Audit,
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
    let (to, source) = (&bad.reference, Source::OwnerReference);
    let Flaw::Crosses(namespace) = &bad.flaw else {
        anyhow::ensure!(bad.flaw != Flaw::OwnerUnread, "its owner's kind was not read");
        anyhow::ensure!(is_label_value(&to.uid), "its ownerReference holds no UID");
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
