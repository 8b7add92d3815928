//! A TemplateInstance lists its objects. That shows where its requester may look, and what is missing.

use serde::Serialize;

use super::survey::Survey;
use crate::api::CreatedObject;
use crate::cluster::instance_kind;
use crate::collect::Collector;
use crate::commands::naming::Owner;
use crate::model::{GroupKind, Object, reference};

#[derive(Serialize)]
pub struct Missing {
    #[serde(rename = "ref")]
    pub reference: String,
    pub reason: String,
}

/// What `object` has created, if it is a TemplateInstance.
pub async fn created_by(collector: &Collector, object: &Object) -> Vec<CreatedObject> {
    if object.kind.id != instance_kind().id {
        return Vec::new();
    }
    let instance = collector.cluster.instance(&object.namespace, &object.name).await.ok().flatten();
    instance.and_then(|instance| instance.status).map(|status| status.objects).unwrap_or_default()
}

impl Survey<'_> {
    /// Reads by name those of `created` that no list has shown, and returns the ones that `owner` no longer has.
    pub(super) async fn find_created(&mut self, owner: &Owner, created: &[CreatedObject]) -> Vec<Missing> {
        let catalog = self.collector.catalog();
        let mut missing = Vec::new();
        for created in created {
            let uid = created.reference.uid.as_deref().unwrap_or_default();
            if self.scene.graph.get(uid).is_some() {
                continue;
            }
            let [api_version, kind, namespace, name] = created.address();
            let id = GroupKind::of(api_version, kind);
            let now = match catalog.get(&id) {
                Some(kind) => self.collector.cluster.get::<Object>(kind, namespace, name).await,
                None if catalog.hides(&id) => continue,
                None => Ok(None),
            };
            let reason = match now {
                Ok(Some(now)) if owner.rules.concern(&now) => {
                    self.census.keep(now);
                    continue;
                }
                Ok(Some(now)) if *now.uid == *uid => {
                    "it no longer has the instance's label; `tether adopt` takes it back"
                }
                Ok(Some(_)) => "another object has its name; `tether adopt` makes that one the instance's",
                Ok(None) => "the instance made it, and it has been deleted",
                Err(_) => {
                    self.census.note_unreadable(id.to_string());
                    continue;
                }
            };
            missing.push(Missing { reference: reference(&id, namespace, name), reason: reason.to_owned() });
        }
        self.take_in_new_objects();
        // A cleanup is meant to take them away.
        if owner.object.is_terminating() { Vec::new() } else { missing }
    }
}
