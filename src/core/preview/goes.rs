//! What goes: what is deleted, what Kubernetes and the collector then delete, and theirs in turn.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Collection, Scene, keys};
use crate::graph::{Along, Name, Tie, group_of_crds};
use crate::model::{Object, OwnerRef, Uid};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The user deletes it.
    Deleted,
    /// Helm deletes it.
    Uninstalled,
    /// Kubernetes deletes it with its parent.
    Tie(Tie),
    /// The collector deletes it in this wave of its parent's cleanup.
    Wave(i32),
    /// The collector's sweep deletes it once its parent is gone.
    Sweep,
    /// The API server deletes it with the last CRD of its group.
    LastCrd,
}

#[derive(Clone, Debug)]
pub struct Departure {
    pub object: Arc<Object>,
    pub cause: Cause,
    pub parent: Option<Arc<Object>>,
    /// The cleanups that lead to it, the outermost first.
    turns: Vec<Turn>,
}

#[derive(Clone, Debug, PartialEq)]
struct Turn {
    owner: Uid,
    wave: i32,
}

/// All that goes, as a forest whose roots are what was deleted.
#[derive(Default)]
pub struct Going {
    departures: Vec<Departure>,
    by_uid: HashMap<Uid, usize>,
    by_name: HashMap<Name, usize>,
}

impl Scene {
    /// `is_gone` says of an owner that is not in the graph whether it is gone already.
    pub fn going(&self, is_gone: impl Fn(&Object, &OwnerRef) -> bool) -> Going {
        let mut going = self.going_while(&HashSet::new(), is_gone);
        going.prefer_near_parents(self);
        going
    }

    /// What is deleted although the objects in `stuck` never get past terminating.
    pub(super) fn going_while(&self, stuck: &HashSet<Uid>, is_gone: impl Fn(&Object, &OwnerRef) -> bool) -> Going {
        let mut going = Going::default();
        let cause = if self.release.is_some() { Cause::Uninstalled } else { Cause::Deleted };
        for object in &self.deleted {
            going.add(object, cause, None);
        }
        for (container, content, tie) in self.contents_of_deleted() {
            going.add(content, Cause::Tie(tie), Some(container));
        }
        loop {
            let before = going.len();
            for collection in &self.collections {
                going.collect(collection, stuck);
            }
            let so_far: Vec<Arc<Object>> = going.objects().cloned().collect();
            for Along { object, parent, tie } in self.graph.cascade_while(stuck, &so_far, &is_gone) {
                going.add(&object, Cause::Tie(tie), Some(&parent));
            }
            going.add_api_services(self);
            if going.len() == before {
                return going;
            }
        }
    }

    /// What a deleted Namespace or CRD holds goes at once, whatever finalizers the container has.
    pub fn contents_of_deleted(&self) -> impl Iterator<Item = (&Arc<Object>, &Arc<Object>, Tie)> {
        self.deleted.iter().flat_map(|container| {
            let contents = self.graph.children(container).filter(|(_, tie)| tie.is_containment());
            contents.map(move |(content, tie)| (container, content, tie))
        })
    }
}

impl Going {
    pub fn iter(&self) -> impl Iterator<Item = &Departure> {
        self.departures.iter()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.iter().map(|departure| &departure.object)
    }

    fn len(&self) -> usize {
        self.departures.len()
    }

    pub fn get(&self, object: &Object) -> Option<&Departure> {
        Some(&self.departures[*self.by_uid.get(&object.uid)?])
    }

    pub fn has(&self, object: &Object) -> bool {
        self.has_uid(&object.uid)
    }

    pub fn has_uid(&self, uid: &str) -> bool {
        self.by_uid.contains_key(uid)
    }

    pub fn named(&self, name: &Name) -> Option<&Departure> {
        Some(&self.departures[*self.by_name.get(name)?])
    }

    pub fn has_namespace(&self, name: &str) -> bool {
        self.by_name.contains_key(&Name::new("", "Namespace", "", name))
    }

    /// The Helm releases whose records go.
    pub fn releases(&self) -> Vec<Name> {
        let mut releases: Vec<Name> = self.objects().filter_map(|object| keys::release_of_record(object)).collect();
        releases.sort();
        releases.dedup();
        releases
    }

    fn add(&mut self, object: &Arc<Object>, cause: Cause, parent: Option<&Arc<Object>>) {
        if self.has(object) {
            return;
        }
        let mut turns = Vec::new();
        if let Some(above) = parent.and_then(|parent| self.get(parent)) {
            turns.clone_from(&above.turns);
            if let Cause::Wave(wave) = cause {
                turns.push(Turn { owner: above.object.uid.clone(), wave });
            }
        }
        self.by_uid.insert(object.uid.clone(), self.departures.len());
        self.by_name.insert(Name::of(object), self.departures.len());
        self.departures.push(Departure { object: object.clone(), cause, parent: parent.cloned(), turns });
    }

    fn collect(&mut self, collection: &Collection, stuck: &HashSet<Uid>) {
        let owner = &collection.owner;
        if collection.not_enforced.is_some() || !self.has(owner) {
            return;
        }
        let waiting: HashSet<&str> = collection.blockers.iter().map(|blocker| &*blocker.object).collect();
        for (wave, dependents) in &collection.plan.waves {
            for dependent in dependents.iter().filter(|dependent| !waiting.contains(&*dependent.reference())) {
                self.add(dependent, Cause::Wave(*wave), Some(owner));
            }
            let is_open = |object: &Arc<Object>| stuck.contains(&object.uid) || waiting.contains(&*object.reference());
            if stuck.contains(&owner.uid) && dependents.iter().any(is_open) {
                return;
            }
        }
        for object in &collection.swept {
            self.add(object, Cause::Sweep, Some(owner));
        }
    }

    fn add_api_services(&mut self, scene: &Scene) {
        let mut crds: HashMap<&str, Vec<&Arc<Object>>> = HashMap::new();
        for crd in scene.graph.objects().filter(|object| object.kind.is_crd()) {
            crds.entry(crd.name.split_once('.').map_or("", |(_, group)| group)).or_default().push(crd);
        }
        for service in scene.graph.objects() {
            if let Some(crds) = group_of_crds(service).and_then(|group| crds.get(group))
                && crds.iter().all(|crd| self.has(crd))
            {
                self.add(service, Cause::LastCrd, crds.iter().copied().max_by_key(|crd| &crd.name));
            }
        }
    }

    /// A Pod goes with its Namespace, but people look for it under its ReplicaSet.
    fn prefer_near_parents(&mut self, scene: &Scene) {
        let parents: Vec<Arc<Object>> = self.objects().cloned().collect();
        for parent in &parents {
            for (child, tie) in scene.graph.children(parent).filter(|(_, tie)| !tie.is_containment()) {
                let Some(&index) = self.by_uid.get(&child.uid) else { continue };
                let is_only_contained = matches!(self.departures[index].cause, Cause::Tie(tie) if tie.is_containment());
                if is_only_contained && !self.is_at_or_below(parent, child) {
                    self.departures[index].cause = Cause::Tie(tie);
                    self.departures[index].parent = Some(parent.clone());
                }
            }
        }
    }

    fn is_at_or_below(&self, object: &Arc<Object>, ancestor: &Object) -> bool {
        let mut chain = std::iter::successors(Some(object), |object| self.get(object)?.parent.as_ref());
        chain.any(|link| link.uid == ancestor.uid)
    }
}

impl Departure {
    /// Whether the collector sees this one gone before it deletes `other`.
    pub fn is_before(&self, other: &Self) -> bool {
        let fork = self.turns.iter().zip(&other.turns).find(|(own, others)| own != others);
        fork.is_some_and(|(own, others)| own.owner == others.owner && own.wave < others.wave)
    }

    pub fn why(&self) -> String {
        let parent = self.parent.as_ref().map(|parent| parent.reference()).unwrap_or_default();
        let why = match self.cause {
            Cause::Deleted => return "it is what is deleted".into(),
            Cause::Uninstalled => "Helm deletes it".to_owned(),
            Cause::Tie(Tie::Namespace) => format!("it is in {parent}"),
            Cause::Tie(Tie::Crd) => format!("it is an instance of {parent}"),
            Cause::Tie(Tie::OwnerReference) => format!("it has an ownerReference to {parent}"),
            Cause::Tie(Tie::Service) => format!("it holds addresses of {parent}"),
            Cause::Tie(Tie::Account) => format!("it is a token of {parent}"),
            Cause::Tie(Tie::Claim) => format!("it is the volume of {parent}, and its reclaim policy is Delete"),
            Cause::Tie(Tie::Node) => format!("it runs on {parent}"),
            Cause::Wave(wave) => format!("it is a dependent of {parent}, in wave {wave}"),
            Cause::LastCrd => format!("it serves the group of {parent}, in which no CRD is left"),
            Cause::Sweep => format!("it names {parent}, and the sweep takes it once its claim or parent is gone"),
        };
        match self.object.marks.keep {
            Some(mark) => format!("{why}; its mark {mark} does not stop that"),
            None => why,
        }
    }
}
