//! What goes along when some of a set of objects are deleted.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use super::{Name, Parent, Reference, Tie, Use, can_follow, parents};
use crate::model::{Object, OwnerRef, Uid};

/// An object that Kubernetes deletes because its `parent` goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Along {
    pub object: Arc<Object>,
    pub parent: Arc<Object>,
    pub tie: Tie,
}

#[derive(Clone)]
struct Child {
    object: Arc<Object>,
    tie: Tie,
}

/// Objects, by what they hang from and by what they refer to.
#[derive(Clone, Default)]
pub struct Graph {
    objects: HashMap<Arc<str>, Arc<Object>>,
    children_by_uid: HashMap<Box<str>, Vec<Child>>,
    children_by_name: HashMap<Name, Vec<Child>>,
    by_name: HashMap<Name, Arc<Object>>,
    references: HashMap<Arc<str>, Vec<Reference>>,
    users: HashMap<Name, Vec<(Arc<Object>, Use)>>,
}

impl Graph {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Arc<Object>>) -> Self {
        let mut graph = Self::default();
        for object in objects {
            graph.add(object);
        }
        graph
    }

    /// Adds `object` under the parents that its metadata shows, unless the graph has its UID.
    pub fn add(&mut self, object: &Arc<Object>) {
        if self.objects.contains_key(&object.uid) {
            return;
        }
        self.objects.insert(object.uid.clone(), object.clone());
        self.by_name.insert(Name::of(object), object.clone());
        for parent in parents(object) {
            self.link(object, parent);
        }
    }

    /// Adds `object`, and hangs it also from the parent that [`super::parent_in_body`] gave.
    pub fn hang(&mut self, object: &Arc<Object>, parent: Parent) {
        self.add(object);
        self.link(object, parent);
    }

    /// Adds `object`, with what [`super::references`] found in its body.
    pub fn refer(&mut self, object: &Arc<Object>, references: Vec<Reference>) {
        self.add(object);
        if self.references.contains_key(&object.uid) {
            return;
        }
        for reference in &references {
            self.users.entry(reference.to.clone()).or_default().push((object.clone(), reference.usage));
        }
        self.references.insert(object.uid.clone(), references);
    }

    fn link(&mut self, object: &Arc<Object>, parent: Parent) {
        let child = Child { object: object.clone(), tie: parent.tie };
        match parent.uid {
            Some(uid) => self.children_by_uid.entry(uid).or_default().push(child),
            None => self.children_by_name.entry(parent.name).or_default().push(child),
        }
    }

    pub fn get(&self, uid: &str) -> Option<&Arc<Object>> {
        self.objects.get(uid)
    }

    pub fn named(&self, name: &Name) -> Option<&Arc<Object>> {
        self.by_name.get(name)
    }

    /// What `object` refers to, if that was added.
    pub fn references(&self, object: &Object) -> &[Reference] {
        self.references.get(&object.uid).map(Vec::as_slice).unwrap_or_default()
    }

    /// What refers to `object`, and for what.
    pub fn users(&self, object: &Object) -> &[(Arc<Object>, Use)] {
        self.users.get(&Name::of(object)).map(Vec::as_slice).unwrap_or_default()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    /// All that hangs directly from `parent`, whether or not it would go with it.
    pub fn children(&self, parent: &Object) -> impl Iterator<Item = (&Arc<Object>, Tie)> {
        let by_uid = self.children_by_uid.get(&*parent.uid).into_iter().flatten();
        let by_name = self.children_by_name.get(&Name::of(parent)).into_iter().flatten();
        by_uid.chain(by_name).map(|child| (&child.object, child.tie))
    }

    /// What Kubernetes itself waits for before it lets a deleted `object` go: a Namespace's contents, a CRD's
    /// instances, the blocking children of a foreground delete, the Pods that mount a claim, and a volume's claim.
    pub fn awaited_by(&self, object: &Object) -> Vec<&Arc<Object>> {
        let mut awaited = Vec::new();
        for (child, tie) in self.children(object) {
            let blocks = |to: &OwnerRef| *to.uid == *object.uid && to.block_owner_deletion == Some(true);
            if tie.holds(object) && (tie != Tie::OwnerReference || child.owner_refs.iter().any(blocks)) {
                awaited.push(child);
            }
        }
        if object.has_finalizer("kubernetes.io/pvc-protection") {
            let users = self.users(object).iter().map(|(user, _)| user);
            awaited.extend(users.filter(|user| user.kind.id.is("", "Pod")));
        }
        if object.has_finalizer("kubernetes.io/pv-protection") {
            awaited.extend(self.references(object).iter().filter_map(|claim| self.named(&claim.to)));
        }
        awaited
    }

    /// What Kubernetes deletes once `deleted` are deleted in the background, parents first. `deleted` are not in it.
    ///
    /// A child with several ownerReferences goes only if all of those owners do. `is_gone` says of an owner that is not
    /// in the graph whether it is gone already. To learn all that *may* go, let it say `true`.
    pub fn cascade(&self, deleted: &[Arc<Object>], is_gone: impl Fn(&Object, &OwnerRef) -> bool) -> Vec<Along> {
        self.cascade_while(&HashSet::new(), deleted, is_gone)
    }

    /// The same while the objects in `stuck` stay terminating once they are deleted.
    pub fn cascade_while(
        &self,
        stuck: &HashSet<Uid>,
        deleted: &[Arc<Object>],
        is_gone: impl Fn(&Object, &OwnerRef) -> bool,
    ) -> Vec<Along> {
        let mut going: HashMap<&str, &Object> = deleted.iter().map(|object| (&*object.uid, &**object)).collect();
        let mut pending: VecDeque<&Arc<Object>> = deleted.iter().collect();
        let mut along = Vec::new();
        while let Some(parent) = pending.pop_front() {
            for (child, tie) in self.children(parent) {
                if going.contains_key(&*child.uid) || (!tie.is_containment() && stuck.contains(&parent.uid)) {
                    continue;
                }
                if tie == Tie::OwnerReference {
                    let lets_go =
                        |to: &OwnerRef| !stuck.contains(&*to.uid) && self.owner_lets_go(child, to, &going, &is_gone);
                    if is_orphaning(parent) || !child.owner_refs.iter().all(lets_go) {
                        continue;
                    }
                }
                going.insert(&child.uid, child);
                pending.push_back(child);
                along.push(Along { object: child.clone(), parent: parent.clone(), tie });
            }
        }
        along
    }

    /// Whether the owner that `to` names is no reason for `child` to stay.
    fn owner_lets_go(
        &self,
        child: &Object,
        to: &OwnerRef,
        going: &HashMap<&str, &Object>,
        is_gone: &impl Fn(&Object, &OwnerRef) -> bool,
    ) -> bool {
        if let Some(owner) = going.get(&*to.uid) {
            return can_follow(child, &owner.kind);
        }
        let Some(owner) = self.get(&to.uid) else { return is_gone(child, to) };
        // Kubernetes looks for an owner only in the child's namespace, and takes one elsewhere for gone.
        let is_elsewhere = owner.kind.namespaced && owner.namespace != child.namespace;
        can_follow(child, &owner.kind) && (is_elsewhere || owner.is_terminating())
    }
}

/// Whether `object` is in the middle of a delete that leaves its children.
fn is_orphaning(object: &Object) -> bool {
    object.is_terminating() && object.has_finalizer("orphan")
}

/// Those of `candidates` to which a chain of ownerReferences leads from one of `ancestors`, whatever other owners they
/// have.
pub fn descendants<'a>(ancestors: &[Arc<Object>], candidates: &'a [Arc<Object>]) -> Vec<&'a Arc<Object>> {
    let mut children: HashMap<&str, Vec<&Arc<Object>>> = HashMap::new();
    for child in candidates {
        for to in &child.owner_refs {
            children.entry(&to.uid).or_default().push(child);
        }
    }
    let mut pending: Vec<&str> = ancestors.iter().map(|ancestor| &*ancestor.uid).collect();
    let mut seen: HashSet<&str> = pending.iter().copied().collect();
    let mut found = Vec::new();
    while let Some(parent) = pending.pop() {
        for child in children.remove(parent).unwrap_or_default() {
            if seen.insert(&child.uid) {
                pending.push(&child.uid);
                found.push(child);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{at, child_of, object};

    fn plain(kind: &str, name: &str) -> Object {
        object(kind, name, &[], &[])
    }

    fn goes_along(deleted: &Object, others: &[&Object], unknown_is_gone: bool) -> Vec<String> {
        let others: Vec<Arc<Object>> = others.iter().map(|&object| Arc::new(object.clone())).collect();
        let along = Graph::of(&others).cascade(&[Arc::new(deleted.clone())], |_, _| unknown_is_gone);
        along.iter().map(|along| along.object.name.to_string()).collect()
    }

    #[test]
    fn a_child_stays_while_one_of_its_owners_does() {
        let first = plain("Deployment", "first");
        let second = plain("Deployment", "second");
        let child = child_of(&[&first, &second], None, plain("Secret", "child"));
        assert!(goes_along(&first, &[&second, &child], true).is_empty());
        assert!(goes_along(&first, &[&child], false).is_empty());
        assert_eq!(goes_along(&first, &[&child], true), ["child"]);
        let terminating = Object { deleted: Some(at(1)), ..second.clone() };
        assert_eq!(goes_along(&first, &[&terminating, &child], false), ["child"]);
        let grandchild = child_of(&[&first], None, second);
        assert_eq!(goes_along(&first, &[&child, &grandchild], false), ["second", "child"]);
    }

    #[test]
    fn a_cluster_scoped_child_of_a_namespaced_owner_never_goes() {
        let owner = plain("Deployment", "web");
        assert!(goes_along(&owner, &[&child_of(&[&owner], None, plain("Node", "child"))], true).is_empty());
    }

    #[test]
    fn a_deleted_object_waits_for_what_its_finalizers_say() {
        let held = |kind: &str, finalizer: &str| Object { finalizers: [finalizer.into()].into(), ..plain(kind, "it") };
        let web = held("Deployment", "foregroundDeletion");
        let mut pod = child_of(&[&web], None, plain("Pod", "pod"));
        pod.owner_refs[0].block_owner_deletion = Some(true);
        let loose = Arc::new(child_of(&[&web], None, plain("Secret", "loose")));
        let claim = Arc::new(held("PersistentVolumeClaim", "kubernetes.io/pvc-protection"));
        let volume = Arc::new(held("PersistentVolume", "kubernetes.io/pv-protection"));
        let mut graph = Graph::of([&loose, &claim]);
        graph.refer(&Arc::new(pod), vec![Reference { usage: Use::Mount, to: Name::of(&claim) }]);
        graph.refer(&volume, vec![Reference { usage: Use::Claim, to: Name::of(&claim) }]);
        let awaited = |object: &Object| Vec::from_iter(graph.awaited_by(object).iter().map(|it| it.name.to_string()));
        assert_eq!([awaited(&web), awaited(&claim), awaited(&volume)], [["pod"], ["pod"], ["it"]]);
        assert_eq!(awaited(&plain("Namespace", "ns")), ["loose", "it", "pod"]);
        assert!(awaited(&plain("Deployment", "it")).is_empty());
    }

    #[test]
    fn an_orphaning_delete_takes_no_child() {
        let owner = Object { deleted: Some(at(1)), finalizers: ["orphan".into()].into(), ..plain("Deployment", "web") };
        assert!(goes_along(&owner, &[&child_of(&[&owner], None, plain("Secret", "child"))], true).is_empty());
    }
}
