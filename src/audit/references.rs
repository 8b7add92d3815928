//! Finds the ownerReferences that Kubernetes cannot honour.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::StreamExt;

use super::READS_AT_ONCE;
use crate::collect::{Collector, Scan};
use crate::model::{GroupKind, Object, OwnerRef};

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

impl Collector {
    pub(super) async fn bad_references(&self, scan: &mut Scan) -> Vec<BadReference> {
        let catalog = self.catalog();
        let scope = self.scope().into_iter().map(|kind| kind.id.clone());
        let read: BTreeSet<GroupKind> = scope.filter(|id| !scan.unreadable.contains_key(&id.to_string())).collect();
        let (mut bad, mut unseen) = (Vec::new(), Vec::new());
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
                    (None, Some(_)) if read.contains(&id) => {
                        unseen.push((object.clone(), reference.clone(), id));
                        continue;
                    }
                    _ => continue,
                };
                bad.push(BadReference { object: object.clone(), reference: reference.clone(), flaw });
            }
        }

        // The owner may have been created after its kind was listed.
        let places: BTreeSet<_> = unseen.iter().map(|(object, to, id)| (id, &*object.namespace, &*to.name)).collect();
        let read = async |place: (&GroupKind, &str, &str)| {
            let kind = catalog.get(place.0)?;
            Some(self.cluster.get::<Object>(kind, place.1, place.2).await.map(|now| now.map(|now| now.uid)))
        };
        let reads = futures::stream::iter(places).map(async |place| (place, read(place).await));
        let found: BTreeMap<_, _> = reads.buffer_unordered(READS_AT_ONCE).collect().await;
        for (object, reference, id) in &unseen {
            match found.get(&(id, &*object.namespace, &*reference.name)).and_then(Option::as_ref) {
                Some(Ok(uid)) if uid.as_deref() != Some(&reference.uid) => {
                    bad.push(BadReference {
                        object: object.clone(),
                        reference: reference.clone(),
                        flaw: Flaw::Dangles,
                    });
                }
                Some(Err(failure)) => drop(scan.unreadable.insert(id.to_string(), failure.to_string())),
                _ => {}
            }
        }
        bad
    }
}
