//! Which deletes would take a kept claim, volume or Namespace along. Those cannot be made again, so the delete waits.
//!
//! They are few, so the search begins with them and goes up to what they hang from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Protection;
use crate::api::Blocker;
use crate::facts::{Doubt, Facts, Filter, Found, Key, List, Sighting};
use crate::graph::{Along, Graph, Tie, holds_data, parent_in_body};
use crate::model::{GroupKind, Object, Uid};

const CLAIM: &str = "PersistentVolumeClaim";
const VOLUME: &str = "PersistentVolume";

/// Deleting `deleted` would take `lost` along.
#[derive(Clone, Debug)]
pub struct Loss {
    pub deleted: Arc<Object>,
    pub lost: Arc<Object>,
    /// How `lost` hangs from what goes.
    tie: Tie,
}

impl Loss {
    pub fn blocker(&self) -> Blocker {
        let lost = self.lost.arguments();
        let save_it = match self.tie {
            Tie::Claim => format!(
                r#"`kubectl patch {lost} -p '{{"spec":{{"persistentVolumeReclaimPolicy":"Retain"}}}}'` saves it"#
            ),
            Tie::OwnerReference => {
                format!(r#"`kubectl patch {lost} -p '{{"metadata":{{"ownerReferences":null}}}}'` saves it"#)
            }
            _ => "Copy its data elsewhere, and delete it".to_owned(),
        };
        Blocker::takes_along(&self.deleted, &self.lost, &save_it)
    }
}

/// Which claims, volumes and Namespaces must not go along.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precious {
    /// Those that are kept. A kept claim in a Namespace that goes is left to the wider rule for containers.
    Kept,
    /// Those that are kept, wherever they are.
    KeptAnywhere,
    All,
}

/// Whether a child may hold up the delete of an object of `kind`. Nobody may keep a leaver's access alive.
fn can_be_held(object: &Object) -> bool {
    let is_access = matches!(&*object.kind.id.group, "rbac.authorization.k8s.io" | "admissionregistration.k8s.io");
    let is_consented = object.kind.is_container() && object.marks.delete_contents;
    !is_access && !is_consented && !object.is_terminating()
}

/// What deleting `object` alone would destroy of what is kept.
pub fn kept_data_below(object: &Arc<Object>, protection: &Protection, facts: &Facts) -> Result<Option<Loss>, Doubt> {
    let search = Search { protection, facts, going_anyway: &|_| false };
    Ok(search.losses(&[object], &|| Ok(Precious::KeptAnywhere))?.pop())
}

pub(super) struct Search<'a> {
    pub protection: &'a Protection,
    pub facts: &'a Facts,
    /// Picks what goes whatever is held, and so saves nothing that hangs from it.
    pub going_anyway: &'a dyn Fn(&Object) -> bool,
}

impl Search<'_> {
    /// Those of `deleted` that must stay for now, so that all the others can go without a loss. `precious` is asked only
    /// if some claim, volume or Namespace is kept or is a child.
    pub fn losses(
        &self,
        deleted: &[&Arc<Object>],
        precious: &dyn Fn() -> Result<Precious, Doubt>,
    ) -> Result<Vec<Loss>, Doubt> {
        let (deleted, unheld): (Vec<&Arc<Object>>, Vec<_>) = deleted.iter().copied().partition(|it| can_be_held(it));
        if deleted.is_empty() {
            return Ok(Vec::new());
        }
        let reaches_cluster_scope = deleted.iter().any(|object| !object.kind.namespaced);
        let mut candidates = self.kept_or_children(CLAIM)?;
        let takes_a_claim = deleted.iter().any(|object| object.kind.id.is("", CLAIM))
            || candidates.iter().any(|claim| !claim.owner_refs.is_empty());
        if reaches_cluster_scope {
            candidates.extend(self.kept_or_children("Namespace")?);
        }
        if reaches_cluster_scope || takes_a_claim {
            candidates.extend(self.kept_or_children(VOLUME)?);
        }
        let namespaces: HashSet<&str> = deleted.iter().map(|object| &*object.namespace).collect();
        let is_in_reach = |object: &Object| {
            reaches_cluster_scope || object.kind.id.is("", VOLUME) || namespaces.contains(&*object.namespace)
        };
        candidates.retain(|object| is_in_reach(object) && !object.is_terminating() && !(self.going_anyway)(object));
        if candidates.is_empty() {
            return Ok(Vec::new());
        }

        let precious = precious()?;
        let has_child_namespace = candidates.iter().any(|it| it.kind.is_namespace() && !it.owner_refs.is_empty());
        let is_precious = |object: &Object| match precious {
            Precious::All => true,
            Precious::Kept if object.kind.namespaced && object.owner_refs.is_empty() && !has_child_namespace => false,
            Precious::Kept | Precious::KeptAnywhere => object.marks.keep.is_some() || self.protection.covers(object),
        };
        let seeds: Vec<&Arc<Object>> = candidates.iter().filter(|object| is_precious(object)).collect();
        if seeds.is_empty() {
            return Ok(Vec::new());
        }
        let mut upwards: Vec<Arc<Object>> = seeds.iter().map(|&seed| seed.clone()).collect();
        upwards.extend(candidates.iter().filter(|it| it.kind.is_namespace() && !it.owner_refs.is_empty()).cloned());
        let mut graph = Graph::default();
        if seeds.iter().any(|seed| seed.kind.id.is("", VOLUME)) {
            let may_go = |namespace: &str| reaches_cluster_scope || namespaces.contains(namespace);
            upwards.extend(self.hang_volumes(&seeds, &may_go, &mut graph)?);
        }
        let unheld: HashSet<&Uid> = unheld.iter().map(|object| &object.uid).collect();
        self.add_ancestors(upwards, &unheld, &mut graph)?;
        Ok(hold_back(&graph, deleted.into_iter().cloned().collect(), &seeds))
    }

    /// A kind that stays unreadable is passed over, as it is in the search for dependents.
    fn found(&self, list: List) -> Result<Arc<[Found]>, Doubt> {
        Ok(self.facts.find_settled(list, "")?.found)
    }

    fn kept_or_children(&self, kind: &str) -> Result<Vec<Arc<Object>>, Doubt> {
        let found = self.found(List::new(GroupKind::new("", kind), Filter::All, Key::KeptOrChild))?;
        Ok(found.iter().map(|found| Arc::new(found.object.clone())).collect())
    }

    /// Hangs each of the volumes among `seeds` from its claim, if it goes with that. Returns those claims.
    fn hang_volumes(
        &self,
        seeds: &[&Arc<Object>],
        may_go: &dyn Fn(&str) -> bool,
        graph: &mut Graph,
    ) -> Result<Vec<Arc<Object>>, Doubt> {
        let volumes = self.found(List::new(GroupKind::new("", VOLUME), Filter::All, Key::KeptOrChild).whole())?;
        let mut sightings = Vec::new();
        for Found { object, body } in volumes.iter() {
            if let Some(volume) = seeds.iter().find(|seed| seed.uid == object.uid)
                && let Some(claim) = parent_in_body(object, body)
                && may_go(&claim.name.namespace)
            {
                let name = &claim.name;
                sightings.push(self.facts.object(name.kind.clone(), &name.namespace, &name.name, claim.uid.as_deref()));
                graph.hang(volume, claim);
            }
        }
        present(sightings)
    }

    /// Adds `objects`, and all that their ownerReferences lead to. What is not added counts as gone.
    fn add_ancestors(
        &self,
        mut objects: Vec<Arc<Object>>,
        unheld: &HashSet<&Uid>,
        graph: &mut Graph,
    ) -> Result<(), Doubt> {
        let mut seen = HashSet::new();
        while !objects.is_empty() {
            let mut parents = Vec::new();
            for object in &objects {
                let is_going = object.is_terminating() || unheld.contains(&object.uid) || (self.going_anyway)(object);
                if !is_going && seen.insert(object.uid.clone()) {
                    graph.add(object);
                    parents.extend(object.owner_refs.iter().map(|to| self.facts.parent(object, to)));
                }
            }
            objects = present(parents)?;
        }
        Ok(())
    }
}

fn present(sightings: Vec<Result<Sighting, Doubt>>) -> Result<Vec<Arc<Object>>, Doubt> {
    let mut objects = Vec::new();
    for sighting in sightings {
        if let Sighting::Present(object) = sighting? {
            objects.push(object.clone());
        }
    }
    Ok(objects)
}

/// Takes objects out of `deleted` until the rest take none of `precious` along, nor one that was taken out.
fn hold_back(graph: &Graph, mut deleted: Vec<Arc<Object>>, precious: &[&Arc<Object>]) -> Vec<Loss> {
    let mut losses: Vec<Loss> = Vec::new();
    // One parent that stays is enough for a child, and it should be the same one each time.
    deleted.sort_unstable_by(|a, b| a.uid.cmp(&b.uid));
    loop {
        let cascade = graph.cascade(&deleted, |_, _| true);
        let by_uid: HashMap<&Uid, &Along> = cascade.iter().map(|along| (&along.object.uid, along)).collect();
        let root = |along: &Along| {
            let mut root = along.parent.clone();
            while let Some(above) = by_uid.get(&root.uid) {
                root = above.parent.clone();
            }
            root
        };
        let mut found = Vec::new();
        for along in precious.iter().filter_map(|object| by_uid.get(&object.uid)) {
            found.push(Loss { deleted: root(along), lost: along.object.clone(), tie: along.tie });
        }
        for loss in &losses {
            found.extend(by_uid.get(&loss.deleted.uid).map(|along| Loss { deleted: root(along), ..loss.clone() }));
        }
        if found.is_empty() {
            return losses;
        }
        let mut held = HashSet::new();
        losses.extend(found.into_iter().filter(|loss| held.insert(loss.deleted.uid.clone())));
        deleted.retain(|object| !held.contains(&object.uid));
    }
}

/// Whether deleting `object` destroys something that cannot be made again.
pub(super) fn is_data_or_container(object: &Object) -> bool {
    holds_data(&object.kind.id) || object.kind.is_container()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::*;
    use crate::model::{Object, names};

    /// The names of the dependents that wait.
    fn held(dependents: &[Object], others: &[(&Object, serde_json::Value)]) -> Vec<String> {
        let mut cluster: Vec<_> = dependents.iter().map(|object| (object, json!({}))).collect();
        cluster.extend(others.iter().cloned());
        let plan = plan_in(&rules(), dependents, &cluster);
        let mut names: Vec<String> = plan.losses.iter().map(|loss| loss.deleted.name.to_string()).collect();
        names.sort();
        names
    }

    fn kept(kind: &str) -> Object {
        object(kind, "data", &[], &[(names::KEEP, "true")])
    }

    #[test]
    fn a_kept_claim_holds_every_dependent_that_it_hangs_from() {
        let top = dependent("Widget", "top", &[]);
        let middle = stamped(child_of(&[&top], None, dependent("ConfigMap", "middle", &[])));
        let between = child_of(&[&middle], Some(true), object("Secret", "between", &[], &[]));
        let claim = child_of(&[&between], None, kept("PersistentVolumeClaim"));
        let dependents = [top, middle, dependent("ConfigMap", "free", &[])];
        assert_eq!(held(&dependents, &[(&between, json!({})), (&claim, json!({}))]), ["middle", "top"]);

        let unmarked = Object { marks: Default::default(), ..claim };
        assert!(held(&dependents, &[(&between, json!({})), (&unmarked, json!({}))]).is_empty());
    }

    #[test]
    fn a_claim_holds_no_role_and_nothing_while_another_parent_stays() {
        let role = dependent("Role", "access", &[]);
        let map = dependent("ConfigMap", "map", &[]);
        let other = object("Secret", "other", &[], &[]);
        let below = |parents: &[&Object]| {
            let claim = child_of(parents, None, kept("PersistentVolumeClaim"));
            held(&[role.clone(), map.clone()], &[(&claim, json!({})), (&other, json!({}))])
        };
        assert!(below(&[&role]).is_empty() && below(&[&map, &other]).is_empty());
        assert_eq!(below(&[&role, &map]), ["map"]);
    }

    #[test]
    fn a_kept_volume_holds_its_claim_only_if_it_would_be_deleted() {
        let claim = dependent("PersistentVolumeClaim", "files", &[]);
        let volume = kept("PersistentVolume");
        let under = |policy: &str| {
            let bound = json!({"namespace": "ns", "name": "files", "uid": claim.uid});
            let body = json!({"spec": {"persistentVolumeReclaimPolicy": policy, "claimRef": bound}});
            held(std::slice::from_ref(&claim), &[(&volume, body)])
        };
        assert_eq!([under("Delete").len(), under("Retain").len()], [1, 0]);
    }
}
