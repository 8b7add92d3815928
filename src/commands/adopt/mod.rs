//! `tether adopt`: gives objects an owner's label, and their stamp.

pub mod find;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::{Value, json};

use super::edits;
use super::naming::Owner;
use crate::api::{Mode, TetherStatus};
use crate::collect::Collector;
use crate::lifecycle::State;
use crate::model::{Object, Uid, names};
use crate::plan::inherits_its_label;

const FINALIZER_WAIT: Duration = Duration::from_secs(3);

/// Objects that get one owner's label.
pub struct Adoption {
    /// `None` for an ownerReference whose owner is gone.
    pub owner: Option<Owner>,
    pub uid: Uid,
    pub label: String,
    pub objects: Vec<Arc<Object>>,
    pub source: Source,
}

pub enum Source {
    Named,
    /// They carry another UID in this label, and are adopted only while they still do.
    Label(String, Uid),
    OwnerReference,
}

impl Adoption {
    pub fn new(owner: Owner, objects: Vec<Arc<Object>>, source: Source) -> Self {
        let label = owner.rules.label().unwrap_or(names::OWNER_LABEL).to_owned();
        Self { uid: owner.object.uid.clone(), label, owner: Some(owner), objects, source }
    }

    /// The change to `object`'s metadata, or `None` if it needs none or is no longer meant.
    fn change(&self, object: &Object) -> Option<Value> {
        let mut change = json!({"labels": {}});
        // Velero labels what is in a container, and never the container.
        let is_restored = object.is_restored() || object.restored_by_sweep().is_some();
        let needs_vouching = (is_restored || object.kind.is_container()) && !object.marks.adopted;
        let is_marked = object.owner(&self.label) == Some(&self.uid) && object.stamp_is_own() == Some(true);
        match &self.source {
            Source::Named if is_marked && !needs_vouching => return None,
            Source::Named => {}
            Source::Label(label, uid) => {
                object.owner(label).filter(|now| **now == **uid)?;
                change["labels"][label] = Value::Null;
            }
            Source::OwnerReference => {
                let rest: Vec<_> = object.owner_refs.iter().filter(|reference| *reference.uid != *self.uid).collect();
                change["ownerReferences"] = (rest.len() < object.owner_refs.len()).then(|| json!(rest))?;
            }
        }
        change["labels"][&self.label] = json!(self.uid);
        let is_inherited = matches!(self.source, Source::Label(..)) && inherits_its_label(object);
        if object.stamp_is_own() != Some(true) && !is_inherited {
            change["annotations"][names::STAMP] = json!(object.reference());
        }
        if needs_vouching {
            change["annotations"][names::ADOPTED] = json!(object.uid);
        }
        Some(change)
    }

    pub fn remark(&self, object: &Object) -> String {
        match (object.marks.keep, object.owner(&self.label)) {
            (Some(mark), _) => format!("will be kept: it is marked {mark}"),
            _ if self.owner.as_ref().is_some_and(|owner| !owner.rules.kinds.includes(&object.kind.id)) => {
                "will stay: its kind is not in the policy's spec.kinds".into()
            }
            _ if matches!(self.source, Source::OwnerReference) && object.owner_refs.len() > 1 => {
                "will go with this owner, although it has other ownerReferences".into()
            }
            (_, Some(before)) if *before != *self.uid => format!("from {before}"),
            (_, Some(_)) if self.change(object).is_none() => "unchanged: it is this owner's already".into(),
            _ => String::new(),
        }
    }

    /// Returns a complaint for each object that could not be adopted.
    pub async fn apply(&self, collector: &Collector) -> anyhow::Result<Vec<String>> {
        self.revive(collector).await.context("the owner was released, and its record cannot be made Active")?;
        let adopt = async |object: &Arc<Object>| match collector.cluster.edit(object, |now| self.change(now)).await {
            Ok(Some(now)) if now.owner(&self.label) == Some(&self.uid) => Ok(()),
            Ok(_) => Err(format!("{} was deleted or relabelled meanwhile", object.reference())),
            Err(failure) => Err(format!("cannot adopt {}: {failure}", object.reference())),
        };
        Ok(edits::each(&self.objects, adopt).await)
    }

    async fn revive(&self, collector: &Collector) -> anyhow::Result<()> {
        let Some((owner, record)) = self.owner.as_ref().and_then(|owner| Some((owner, owner.record.as_ref()?))) else {
            return Ok(());
        };
        if record.is_released_by_a_person() {
            // What was released by name stays so. An older release would drop a field of the status that said it.
            let record = match owner.rules.goes_by_name() || !record.status.by_name.is_empty() {
                true => collector.cluster.mark_record(record, record.status.ended_at.max(record.released_at)).await?,
                false => record.clone(),
            };
            let revive = |status: &mut TetherStatus| State::Alive(Vec::new()).show(status, collector.cluster.now());
            collector.cluster.edit_record(&record, revive).await?;
        }
        Ok(())
    }

    /// An owner that is deleted before it has the finalizer leaves its dependents to the sweep. Returns the owner if it
    /// should have the finalizer, and does not get it in time.
    pub async fn await_finalizer(&self, collector: &Collector) -> Option<&Object> {
        let owner =
            self.owner.as_ref().filter(|owner| owner.policy.as_ref().is_some_and(|p| p.mode == Mode::Enforce))?;
        let owner = Some(&*owner.object).filter(|owner| !owner.has_finalizer(names::FINALIZER))?;
        let began = Instant::now();
        let mut changes = collector.cluster.changes_of(&owner.kind, &owner.namespace, &owner.name);
        while collector.cluster.refresh(owner).await.ok()?.is_some_and(|now| !now.has_finalizer(names::FINALIZER)) {
            if began.elapsed() > FINALIZER_WAIT {
                return Some(owner);
            }
            changes.next().await;
        }
        None
    }
}
