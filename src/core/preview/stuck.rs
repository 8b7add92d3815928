//! What would stay terminating for as long as the cleanups' blockers stand, and so what goes without a person's help.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Going, Scene};
use crate::graph::{Parent, parents};
use crate::model::{Object, OwnerRef, Uid};

impl Scene {
    /// The part of [`Scene::going`] that waits behind no blocker.
    pub fn going_unaided(&self, is_gone: impl Fn(&Object, &OwnerRef) -> bool) -> Going {
        self.going_while(&self.stuck(), is_gone)
    }

    /// The owners with a blocker, and in turn the containers and the owners that wait for one of those.
    fn stuck(&self) -> HashSet<Uid> {
        let enforced = || self.collections.iter().filter(|collection| collection.not_enforced.is_none());
        let mut owners: HashMap<&Uid, Vec<&Arc<Object>>> = HashMap::new();
        for collection in enforced() {
            // An owner does not wait for the container that it is in.
            let is_awaited =
                |dependent: &&Arc<Object>| !containers(&collection.owner).any(|container| container.is(dependent));
            for dependent in collection.plan.dependents().filter(is_awaited) {
                owners.entry(&dependent.uid).or_default().push(&collection.owner);
            }
        }
        let blocked = enforced().filter(|collection| !collection.blockers.is_empty());
        let mut pending: Vec<&Arc<Object>> = blocked.map(|collection| &collection.owner).collect();
        let mut stuck = HashSet::new();
        while let Some(object) = pending.pop() {
            if stuck.insert(object.uid.clone()) {
                pending.extend(containers(object).filter_map(|container| self.graph.named(&container.name)));
                pending.extend(owners.get(&object.uid).into_iter().flatten());
            }
        }
        stuck
    }
}

fn containers(object: &Object) -> impl Iterator<Item = Parent> {
    parents(object).into_iter().filter(|parent| parent.tie.is_containment())
}
