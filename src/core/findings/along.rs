//! What Kubernetes deletes along with the objects of a sweep. It counts as deleted too.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Subject;
use crate::graph::{self, Graph, Tie};
use crate::model::{Object, Uid};

/// The objects of a scan that hang from another.
#[derive(Default)]
pub struct Children {
    graph: Graph,
    /// The UIDs in ownerReferences whose object the scan has met.
    live_owners: HashSet<Box<str>>,
    /// Why claims may be missing.
    pub unread_claims: Option<String>,
}

impl Children {
    /// `objects` include all that have an ownerReference, and `volumes` come with their bodies. `exists` takes a UID.
    pub fn of(objects: &[Arc<Object>], volumes: &[Subject], exists: impl Fn(&str) -> bool) -> Self {
        let mut children = Self::default();
        for child in objects.iter().filter(|object| !object.owner_refs.is_empty()) {
            children.graph.add(child);
            children.live_owners.extend(child.owner_refs.iter().map(|to| to.uid.clone()).filter(|uid| exists(uid)));
        }
        for volume in volumes {
            if let Some(parent) = graph::parent_in_body(&volume.object, &volume.body.parse()) {
                children.graph.hang(&volume.object, parent);
            }
        }
        children
    }

    /// What goes with `deleted`, by the UID of the one that takes it. What is in a Namespace or a CRD is left out.
    pub fn along(&self, deleted: &[Arc<Object>]) -> HashMap<Uid, Vec<Arc<Object>>> {
        let mut takers: HashMap<Uid, Uid> = deleted.iter().map(|it| (it.uid.clone(), it.uid.clone())).collect();
        let mut along = HashMap::<Uid, Vec<Arc<Object>>>::new();
        for child in self.graph.cascade(deleted, |_, to| !self.live_owners.contains(&to.uid)) {
            let Some(taker) = takers.get(&child.parent.uid).cloned() else { continue };
            takers.insert(child.object.uid.clone(), taker.clone());
            if !matches!(child.tie, Tie::Namespace | Tie::Crd) {
                along.entry(taker).or_default().push(child.object);
            }
        }
        along
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::*;
    use super::*;

    fn child(named: &str, parents: &[&str]) -> Arc<Object> {
        let to = |uid: &&str| json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": uid});
        let owner_refs = serde_json::from_value(parents.iter().map(to).collect()).unwrap();
        Arc::new(Object { owner_refs, ..object(named, &[]) })
    }

    #[test]
    fn a_child_goes_with_its_last_owner_and_a_volume_with_its_claim() {
        let web = child("Deployment.apps/a/web", &[]);
        let claim = child("PersistentVolumeClaim/a/data", &[&web.uid, "gone"]);
        let shared = child("Secret/a/shared", &[&web.uid, "lives"]);
        let bound = json!({"namespace": "a", "name": "data", "uid": &*claim.uid});
        let body = json!({"spec": {"persistentVolumeReclaimPolicy": "Delete", "claimRef": bound}});
        let volume = whole("PersistentVolume//disk", &[], body);
        let children = Children::of(&[claim.clone(), shared], std::slice::from_ref(&volume), |uid| uid != "gone");
        assert_eq!(children.along(std::slice::from_ref(&web))[&web.uid], [claim, volume.object]);
    }
}
