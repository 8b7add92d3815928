//! Which deletes would take a kept claim, volume or Namespace along. Those cannot be made again, so the delete waits.
//!
//! They are few, so the search begins with them and goes up to what they hang from.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Protection;
use crate::api::Blocker;
use crate::facts::{Doubt, Facts, Filter, Found, Key, List};
use crate::graph::{Along, Graph, Parent, Tie, descendants, holds_data, parent_in_body};
use crate::model::{GroupKind, Object, RBAC, Uid};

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

/// Whether `object` grants access, or guards it. No child holds one of these up: nobody may keep a leaver's access alive.
pub(super) fn is_access(object: &Object) -> bool {
    matches!(&*object.kind.id.group, RBAC | "admissionregistration.k8s.io")
}

pub(super) fn can_be_held(object: &Object) -> bool {
    let is_consented = object.kind.is_container() && object.marks.delete_contents;
    !is_access(object) && !is_consented && !object.is_terminating()
}

/// What deleting `object` alone would destroy of what is kept.
pub fn kept_data_below(object: &Arc<Object>, protection: &Protection, facts: &Facts) -> Result<Option<Loss>, Doubt> {
    let search =
        Search { protection, facts, going_anyway: &|_| false, goes_with_others: &|_| Ok(false), staying: Vec::new() };
    let mut found = search.run(&[object], &|| Ok(Precious::KeptAnywhere))?;
    // The search had only this object's reach, so every gap in it counts.
    let gap = found.unread_volumes.or(found.unread_parents.into_values().min());
    match (found.losses.pop(), gap) {
        (None, Some(why)) => Err(Doubt::Unreadable(why)),
        (loss, _) => Ok(loss),
    }
}

pub(super) struct Search<'a> {
    pub protection: &'a Protection,
    pub facts: &'a Facts,
    /// Picks what goes whatever is held, and so saves nothing that hangs from it.
    pub going_anyway: &'a dyn Fn(&Object) -> bool,
    /// Picks what another delete may take at any moment. It is asked only of a parent that shares its child.
    pub goes_with_others: &'a dyn Fn(&Object) -> Result<bool, Doubt>,
    /// Further objects that must not go along.
    pub staying: Vec<Arc<Object>>,
}

#[derive(Default)]
pub(super) struct Outcome {
    /// With these held back, all the others can go without a loss.
    pub losses: Vec<Loss>,
    /// Why the parent of something precious cannot be read, by its namespace. Only deletes there are in doubt, so that
    /// one broken kind does not stop every owner.
    unread_parents: HashMap<Box<str>, String>,
    /// Why the volumes cannot be listed.
    pub unread_volumes: Option<String>,
}

impl Outcome {
    /// Why it cannot be told what deleting `object` takes along.
    pub fn doubt_about(&self, object: &Object) -> Option<&str> {
        let about_its_volume = if object.kind.id.is("", CLAIM) { self.unread_volumes.as_deref() } else { None };
        about_its_volume.or(self.unread_parents.get(&object.namespace).map(String::as_str))
    }
}

impl Search<'_> {
    /// `precious` is asked only if some claim, volume or Namespace is kept or is a child.
    pub fn run(
        &self,
        deleted: &[&Arc<Object>],
        precious: &dyn Fn() -> Result<Precious, Doubt>,
    ) -> Result<Outcome, Doubt> {
        let mut outcome = Outcome::default();
        let holdable: Vec<&Arc<Object>> = deleted.iter().copied().filter(|object| can_be_held(object)).collect();
        if holdable.is_empty() {
            return Ok(outcome);
        }
        let namespaces: HashSet<&str> = holdable.iter().map(|object| &*object.namespace).collect();
        let is_in_reach = |namespace: &str| namespaces.contains("") || namespaces.contains(namespace);

        // If claims may not be listed, they are passed over, as in the search for dependents.
        let mut lists = vec![self.facts.find_settled(kept_or_children(CLAIM), "")?];
        let takes_a_claim = holdable.iter().any(|object| object.kind.id.is("", CLAIM))
            || lists[0]
                .found
                .iter()
                .any(|claim| !claim.object.owner_refs.is_empty() && is_in_reach(&claim.object.namespace));
        if namespaces.contains("") {
            lists.push(self.facts.find_settled(kept_or_children("Namespace"), "")?);
        }
        if namespaces.contains("") || takes_a_claim {
            let volumes = self.facts.find_settled(kept_or_children(VOLUME), "")?;
            outcome.unread_volumes = volumes.gap().filter(|gap| gap.failure.is_some()).map(|gap| gap.why.clone());
            lists.push(volumes);
        }
        let mut candidates: Vec<&Object> =
            lists.iter().flat_map(|list| list.found.iter()).map(|found| &found.object).collect();
        candidates.retain(|object| object.kind.id.is("", VOLUME) || is_in_reach(&object.namespace));
        candidates.retain(|object| !object.is_terminating() && !(self.going_anyway)(object));
        if candidates.is_empty() && self.staying.is_empty() {
            return Ok(outcome);
        }

        let is_child_namespace = |object: &&Object| object.kind.is_namespace() && !object.owner_refs.is_empty();
        let child_namespaces: HashMap<&str, &Object> =
            candidates.iter().copied().filter(is_child_namespace).map(|object| (&*object.name, object)).collect();
        let precious = precious()?;
        let mut seeds = self.staying.clone();
        for object in candidates {
            let hangs_from_its_namespace_alone = object.kind.namespaced
                && object.owner_refs.is_empty()
                && !child_namespaces.contains_key(&*object.namespace);
            let is_precious = match precious {
                Precious::All => true,
                Precious::Kept if hangs_from_its_namespace_alone => false,
                Precious::Kept | Precious::KeptAnywhere => is_kept(object, self.protection),
            };
            if is_precious {
                seeds.push(Arc::new(object.clone()));
            }
        }
        if seeds.is_empty() {
            return Ok(outcome);
        }

        let mut walk = Walk {
            search: self,
            deleted: deleted.iter().map(|object| (&*object.uid, *object)).collect(),
            child_namespaces,
            graph: Graph::default(),
            pending: seeds.clone(),
            unread: HashMap::new(),
            is_unasked: false,
        };
        walk.hang_volumes(&seeds, &is_in_reach)?;
        walk.add_ancestors();
        if walk.is_unasked {
            return Err(Doubt::Unasked);
        }
        outcome.losses = hold_back(&walk.graph, holdable.into_iter().cloned().collect(), &seeds);
        outcome.unread_parents = walk.unread;
        Ok(outcome)
    }
}

pub(super) fn is_kept(object: &Object, protection: &Protection) -> bool {
    object.marks.keep.is_some() || protection.covers(object)
}

fn kept_or_children(kind: &str) -> List {
    List::new(GroupKind::new("", kind), Filter::All, Key::KeptOrChild)
}

/// Builds the graph of all that the precious objects hang from. What is not in it counts as gone.
struct Walk<'a> {
    search: &'a Search<'a>,
    deleted: HashMap<&'a str, &'a Arc<Object>>,
    child_namespaces: HashMap<&'a str, &'a Object>,
    graph: Graph,
    pending: Vec<Arc<Object>>,
    unread: HashMap<Box<str>, String>,
    is_unasked: bool,
}

impl Walk<'_> {
    /// Hangs each of the volumes among `seeds` from its claim, if it goes with that.
    fn hang_volumes(&mut self, seeds: &[Arc<Object>], is_in_reach: &dyn Fn(&str) -> bool) -> Result<(), Doubt> {
        let volumes: HashMap<&Uid, &Arc<Object>> =
            seeds.iter().filter(|seed| seed.kind.id.is("", VOLUME)).map(|volume| (&volume.uid, volume)).collect();
        if volumes.is_empty() {
            return Ok(());
        }
        for Found { object, body } in self.search.facts.find_settled(kept_or_children(VOLUME).whole(), "")?.found.iter()
        {
            if let Some(volume) = volumes.get(&object.uid)
                && let Some(claim) = parent_in_body(object, body)
                && is_in_reach(&claim.name.namespace)
            {
                self.look_up(&claim);
                self.graph.hang(volume, claim);
            }
        }
        Ok(())
    }

    fn add_ancestors(&mut self) {
        let mut seen = HashSet::new();
        let mut ancestors = Vec::new();
        while let Some(object) = self.pending.pop() {
            let is_unheld = self.deleted.contains_key(&*object.uid) && !can_be_held(&object);
            let is_going = is_unheld || object.is_terminating() || (self.search.going_anyway)(&object);
            if is_going || !seen.insert(object.uid.clone()) {
                continue;
            }
            if let Some(namespace) = self.child_namespaces.remove(&*object.namespace) {
                self.pending.push(Arc::new(namespace.clone()));
            }
            for to in &object.owner_refs {
                self.look_up(&Parent::by_owner_reference(&object, to));
            }
            ancestors.push(object);
        }
        let counted_on = self.other_parents(&ancestors);
        for object in &ancestors {
            if counted_on.contains(&*object.uid) && self.goes_with_others(object) {
                // It saves no child, and still takes its own along.
                self.graph.add(&Arc::new(Object { deleted: Some(object.created), ..Object::clone(object) }));
            } else {
                self.graph.add(object);
            }
        }
    }

    /// The UIDs of the parents that may save a descendant of what is deleted.
    fn other_parents<'o>(&self, ancestors: &'o [Arc<Object>]) -> HashSet<&'o str> {
        let is_deleted = |uid: &str| self.deleted.contains_key(uid);
        let deleted: Vec<Arc<Object>> = ancestors.iter().filter(|object| is_deleted(&object.uid)).cloned().collect();
        let shared = descendants(&deleted, ancestors).into_iter().filter(|child| child.owner_refs.len() > 1);
        shared.flat_map(|child| &child.owner_refs).map(|to| &*to.uid).filter(|uid| !is_deleted(uid)).collect()
    }

    /// Of two cleanups that each delete one parent of a child, neither may count on the other's to stay.
    fn goes_with_others(&mut self, parent: &Object) -> bool {
        match (self.search.goes_with_others)(parent) {
            Ok(goes) => return goes,
            Err(Doubt::Unasked) => self.is_unasked = true,
            Err(Doubt::Unreadable(why)) => {
                self.unread.insert(parent.namespace.clone(), format!("kept data may hang from it, and {why}"));
            }
        }
        true
    }

    /// A list finds `parent`, because all owners share that, and because it also covers a kind that is excluded.
    fn look_up(&mut self, parent: &Parent) {
        let facts = self.search.facts;
        let uid = parent.uid.as_deref().unwrap_or_default();
        if let Some(&deleted) = self.deleted.get(uid) {
            return self.pending.push(deleted.clone());
        }
        if facts.lacks(&parent.name.kind) {
            return;
        }
        let why_unread = match facts.find_settled(List::new(parent.name.kind.clone(), Filter::All, Key::Uid), uid) {
            Ok(matches) => {
                self.pending.extend(matches.found.iter().map(|found| Arc::new(found.object.clone())));
                matches.gap().map(|gap| gap.why.clone())
            }
            Err(Doubt::Unreadable(why)) => Some(why),
            Err(Doubt::Unasked) => {
                self.is_unasked = true;
                None
            }
        };
        if let Some(why) = why_unread {
            self.unread.insert(parent.name.namespace.as_str().into(), format!("kept data may hang from it, and {why}"));
        }
    }
}

/// Takes objects out of `deleted` until the rest take none of `precious` along, nor one that was taken out.
fn hold_back(graph: &Graph, mut deleted: Vec<Arc<Object>>, precious: &[Arc<Object>]) -> Vec<Loss> {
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
            losses.sort_unstable_by(|a, b| a.deleted.uid.cmp(&b.deleted.uid));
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
    use super::*;
    use crate::model::names;
    use crate::other_tools::fixtures::Holding;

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
    fn a_parent_that_another_delete_takes_does_not_save_a_kept_claim() {
        let own = dependent("ConfigMap", "own", &[]);
        let going = Object { deleted: Some(at(1)), ..object("Secret", "going", &[], &[]) };
        let others = child_of(&[&going], None, object("Secret", "others", &[], &[]));
        let claim = child_of(&[&own, &others], None, kept("PersistentVolumeClaim"));
        assert_eq!(held(&[own], &[(&claim, json!({})), (&others, json!({})), (&going, json!({}))]), ["own"]);
    }

    #[test]
    fn a_kept_claim_holds_the_dependent_from_which_both_of_its_parents_hang() {
        let owner = Object { uid: OWNER.into(), deleted: Some(at(1)), ..object("Widget", "owner", &[], &[]) };
        let top = child_of(&[&owner], None, dependent("ConfigMap", "top", &[]));
        let [one, other] = ["one", "other"].map(|name| child_of(&[&top], None, object("Secret", name, &[], &[])));
        let claim = child_of(&[&one, &other], None, kept("PersistentVolumeClaim"));
        assert_eq!(held(&[top], &[&claim, &one, &other, &owner].map(|it| (it, json!({})))), ["top"]);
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

    #[test]
    fn an_owner_at_cluster_scope_is_in_doubt_while_a_kept_claims_parent_cannot_be_read() {
        let owner = Arc::new(object("Namespace", "preview", &[], &[]));
        let parent = object("Deployment", "db", &[], &[]);
        let claim = child_of(&[&parent], None, kept("PersistentVolumeClaim"));
        let claim = Object { namespace: "other".into(), ..claim };
        let cluster = || Holding::default().with_object(&parent, &json!({})).with_object(&claim, &json!({}));
        let search = |cluster: Holding| cluster.settle(|facts| kept_data_below(&owner, &protection(), facts));
        assert!(matches!(search(cluster()), Ok(None)));
        assert!(matches!(search(cluster().refusing("Deployment")), Err(Doubt::Unreadable(_))));
    }

    #[test]
    fn access_in_a_later_wave_goes_while_an_earlier_one_is_held() {
        let workload = dependent("Deployment", "web", &[]);
        let claim = child_of(&[&workload], None, kept("PersistentVolumeClaim"));
        let dependents = [workload, dependent("RoleBinding", "access", &[]), dependent("Secret", "needed", &[])];
        let step =
            plan_in(&rules(), &dependents, &[(&claim, json!({}))]).step(&Default::default(), i32::MAX, |_| false);
        assert_eq!([&*step.in_use[0].name, &*step.delete[0].name], ["web", "access"]);
        assert_eq!(step.delete.len(), 1);
    }

    #[test]
    fn what_is_left_does_not_go_with_its_parent() {
        let parent = dependent("ConfigMap", "parent", &[]);
        let claim = child_of(&[&parent], None, dependent("PersistentVolumeClaim", "files", &[]));
        let mounts = json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "files"}}]}});
        let plan = plan_in(&rules(), &[parent.clone(), claim.clone()], &[(&object("Pod", "user", &[], &[]), mounts)]);
        assert_eq!([fate(&plan, &claim), fate(&plan, &parent)], ["left", "left"]);
    }
}
