//! Finds the ownerReferences that Kubernetes cannot honour.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::model::{GroupKind, Object, OwnerRef};
use crate::reader::{Reader, Scan};

pub struct BadReference {
    pub object: Arc<Object>,
    pub reference: OwnerRef,
    pub flaw: Flaw,
}

#[derive(PartialEq)]
pub enum Flaw {
    /// The owner is alive in this namespace, and the object is in another or at cluster scope.
    Crosses(String),
    /// The owner is gone, and the built-in collector will see to the object.
    Dangles,
    /// No owner was found, and the built-in collector never looks: the kind is not served, or the reference points
    /// from cluster scope into a namespace.
    Unresolvable,
    /// It points from cluster scope into a namespace, and the owner's kind was not read.
    OwnerUnread,
}

impl Reader {
    pub(super) async fn bad_references(&self, scan: &mut Scan, namespace: Option<&str>) -> Vec<BadReference> {
        let catalog = self.catalog();
        let scope = self.scope().into_iter().map(|kind| kind.id.clone());
        let read: BTreeSet<GroupKind> = scope.filter(|id| !scan.unreadable.contains_key(&id.to_string())).collect();
        let is_read_beside = |object: &Object, id: &GroupKind| {
            namespace == Some(&object.namespace) && scan.partial.contains(&id.to_string())
        };
        let mut bad = Vec::new();
        let mut unseen = Vec::new();
        for object in scan.objects.iter().filter(|object| !object.is_terminating()) {
            for reference in &object.owner_refs {
                let id = GroupKind::of(&reference.api_version, &reference.kind);
                let flaw = match (scan.namespace_of(&reference.uid), catalog.get(&id)) {
                    (Some(home), _) if home.is_empty() || *home == *object.namespace => continue,
                    (Some(home), _) => Flaw::Crosses(home.to_owned()),
                    (None, Some(kind)) if kind.namespaced && !object.kind.namespaced => {
                        if read.contains(&id) {
                            Flaw::Unresolvable
                        } else {
                            Flaw::OwnerUnread
                        }
                    }
                    (None, None) if !catalog.hides(&id) => Flaw::Unresolvable,
                    (None, Some(kind)) if read.contains(&id) || is_read_beside(object, &id) => {
                        unseen.push((object.clone(), reference.clone(), kind.clone()));
                        continue;
                    }
                    _ => continue,
                };
                bad.push(BadReference { object: object.clone(), reference: reference.clone(), flaw });
            }
        }

        // The owner may have been created after its kind was listed.
        let kinds = Vec::from_iter(unseen.iter().map(|(.., kind)| kind.clone()).collect::<HashSet<_>>());
        let again = self.scan_keeping(&kinds, namespace, &[None], &|_| None, &|_, _| {}).await;
        for (object, reference, kind) in unseen {
            let id = kind.id.to_string();
            let is_read = !again.unreadable.contains_key(&id)
                || (again.partial.contains(&id) && namespace == Some(&object.namespace));
            if is_read && again.namespace_of(&reference.uid).is_none() {
                bad.push(BadReference { object, reference, flaw: Flaw::Dangles });
            }
        }
        scan.unreadable.extend(again.unreadable);
        bad
    }
}
