//! What an adoption changes on each object.

use std::sync::Arc;

use anyhow::Context;
use serde_json::{Value, json};

use crate::api::{Phase, TetherStatus};
use crate::cli::edits;
use crate::cli::naming::Owner;
use crate::collect::Collector;
use crate::model::{Object, Uid, names};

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
        Self { uid: owner.object.uid.clone(), label: owner.rules.label.clone(), owner: Some(owner), objects, source }
    }

    /// The change to `object`'s metadata, or `None` if it needs none or is no longer meant.
    fn change(&self, object: &Object) -> Option<Value> {
        let mut change = json!({"labels": {}});
        match &self.source {
            Source::Named if object.owner(&self.label) == Some(&self.uid) && object.stamp_is_own() == Some(true) => {
                return None;
            }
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
        // Unstamped Endpoints are a Service's, and must stay if that does.
        let is_inherited = matches!(self.source, Source::Label(..)) && object.follows_a_service();
        if object.stamp_is_own() != Some(true) && !is_inherited {
            change["annotations"] = json!({names::STAMP: object.reference()});
        }
        Some(change)
    }

    pub fn remark(&self, object: &Object) -> String {
        match (object.marks.keep, object.owner(&self.label)) {
            (Some(mark), _) => format!("will be kept: it is marked {mark}"),
            _ if matches!(self.source, Source::OwnerReference) && object.owner_refs.len() > 1 => {
                "will go with this owner, although it has other ownerReferences".into()
            }
            (_, Some(before)) if *before != *self.uid => format!("from {before}"),
            _ => String::new(),
        }
    }

    /// Returns how many objects could not be adopted.
    pub async fn carry_out(&self, collector: &Collector) -> anyhow::Result<usize> {
        let record = self.owner.as_ref().and_then(|owner| owner.record.as_ref());
        if let Some(record) = record.filter(|record| record.is_released_by_a_person()) {
            let revive = |status: &mut TetherStatus| {
                (status.phase, status.released_by, status.ended_at) = (Phase::Active, None, None)
            };
            let revived = collector.cluster.edit_record(record, revive).await;
            revived.context("the owner was released, and its record cannot be made Active")?;
        }
        let adopt = async |object: &Arc<Object>| match collector.cluster.edit(object, |now| self.change(now)).await {
            Ok(Some(now)) if now.owner(&self.label) == Some(&self.uid) => Ok(()),
            Ok(_) => Err(format!("{} was deleted or relabelled meanwhile", object.reference())),
            Err(failure) => Err(format!("cannot adopt {}: {failure}", object.reference())),
        };
        Ok(edits::each(&self.objects, adopt).await)
    }
}
