//! Who owns the object that is previewed.

use serde::Serialize;

use crate::collect::Collector;
use crate::model::{GroupKind, Object, reference};
use crate::other_tools;

#[derive(Serialize)]
pub struct Ownership {
    /// A REF, or words for an owner that has none.
    pub owner: String,
    pub by: Evidence,
    /// The label, the annotation or the tool.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub through: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Evidence {
    OwnerReference,
    Policy,
    Tool,
}

pub async fn owners_of(collector: &Collector, object: &Object) -> Vec<Ownership> {
    let catalog = collector.catalog();
    let mut owners = Vec::new();
    for to in &object.owner_refs {
        let id = GroupKind::of(&to.api_version, &to.kind);
        let is_cluster_scoped = catalog.get(&id).is_some_and(|kind| !kind.namespaced);
        let namespace = if is_cluster_scoped { "" } else { &object.namespace };
        let owner = reference(&id, namespace, &to.name);
        owners.push(Ownership { owner, by: Evidence::OwnerReference, through: String::new() });
    }
    for (link, _) in collector.policies().links() {
        let Some(key) = link.owner_of(object) else { continue };
        let mut owner = key.to_string();
        if link.uid_label().is_some() {
            owner = match collector.cluster.record(&key).await {
                Ok(Some(record)) => record.owner.reference(),
                Ok(None) | Err(_) => format!("the owner with the UID {key}"),
            };
        }
        owners.push(Ownership { owner, by: Evidence::Policy, through: link.to_string() });
    }
    for mark in other_tools::marks(object) {
        owners.push(Ownership { owner: mark.to_string(), by: Evidence::Tool, through: mark.tool().id.to_owned() });
    }
    owners
}
