//! One list of every kind, of which only the wanted objects are kept.
//!
//! Which are wanted shows bit by bit, as more turns out to go. So the census remembers under which keys it passed objects
//! over on each *shelf*, a kind in a namespace, and lists only such a shelf again.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::StreamExt;
use serde_json::Value;

use crate::cluster::{Decode, Failure, WithBody};
use crate::graph::can_follow;
use crate::model::{Catalog, Exclusions, GroupKind, Kind, Object, Origin, OwnerLink, OwnerRef, Uid};
use crate::preview::Key;
use crate::reader::Reader;

const LISTS_AT_ONCE: usize = 8;
/// For more shelves of one kind than this, one list of the whole kind is cheaper.
const SHELVES_ONE_BY_ONE: usize = 16;

/// A kind in one namespace, or in all of them if that is empty.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shelf {
    pub kind: GroupKind,
    pub namespace: Box<str>,
}

pub struct Census<'a> {
    reader: &'a Reader,
    catalog: Arc<Catalog>,
    links: Vec<OwnerLink>,
    hasher: RandomState,
    notes: RefCell<Notes>,
}

/// Keys and UIDs are held as hashes. A collision only loads an object too many.
#[derive(Default)]
struct Notes {
    wanted: HashSet<u64>,
    /// A key, and the number of a shelf on which an object with that key was passed over.
    passed_over: BTreeSet<(u64, u32)>,
    shelves: Vec<Shelf>,
    shelf_numbers: HashMap<GroupKind, HashMap<Box<str>, u32>>,
    /// The shelf of every object that is not terminating, by its UID.
    alive: HashMap<u64, u32>,
    kept: HashSet<(Uid, GroupKind)>,
    newly_kept: Vec<Arc<Object>>,
    unreadable: BTreeSet<String>,
    /// The kinds that may not be listed in all namespaces at once.
    forbidden: BTreeSet<GroupKind>,
    /// The namespaces in which those were tried, and whether any could be listed there.
    visited: BTreeMap<Box<str>, bool>,
}

impl<'a> Census<'a> {
    /// Lists every kind, and keeps the objects that have one of `keys` or that `is_wanted` picks. A kind that the
    /// collector is told to leave alone is listed too, because Kubernetes does not leave it alone.
    pub async fn take(
        reader: &'a Reader,
        links: Vec<OwnerLink>,
        keys: &[Key],
        is_wanted: &dyn Fn(&Object) -> bool,
    ) -> Self {
        let catalog = reader.catalog();
        let hasher = RandomState::new();
        let notes = Notes {
            wanted: keys.iter().map(|key| hasher.hash_one(key)).collect(),
            unreadable: reader.exclusions().hidden(&catalog).into_iter().collect(),
            ..Notes::default()
        };
        let census = Self { reader, catalog, links, hasher, notes: RefCell::new(notes) };
        let everywhere = |kind: &Arc<Kind>| Shelf { kind: kind.id.clone(), namespace: Box::default() };
        let shelves = Exclusions::default().scope(&census.catalog).iter().map(everywhere).collect();
        census.list_all(shelves, &|object| census.see(object, is_wanted)).await;
        census
    }

    /// Also keeps the objects with these keys.
    pub async fn want(&self, keys: impl Iterator<Item = Key>) {
        let mut shelves = BTreeSet::new();
        {
            let notes = &mut *self.notes.borrow_mut();
            for hash in keys.map(|key| self.hasher.hash_one(key)) {
                if notes.wanted.insert(hash) {
                    let numbers = notes.passed_over.range((hash, 0)..=(hash, u32::MAX));
                    shelves.extend(numbers.map(|(_, number)| notes.shelves[*number as usize].clone()));
                }
            }
        }
        self.list_all(self.cheapest_lists(shelves), &|object| self.see(object, &|_| false)).await;
    }

    /// Tries the kinds that may not be listed everywhere in each of `namespaces`.
    pub async fn visit(&self, namespaces: BTreeSet<&str>, is_wanted: &dyn Fn(&Object) -> bool) {
        let mut shelves = Vec::new();
        {
            let notes = &mut *self.notes.borrow_mut();
            for namespace in namespaces {
                if !namespace.is_empty() && !notes.visited.contains_key(namespace) {
                    notes.visited.insert(namespace.into(), false);
                    let there = |kind: &GroupKind| Shelf { kind: kind.clone(), namespace: namespace.into() };
                    shelves.extend(notes.forbidden.iter().map(there));
                }
            }
        }
        self.list_all(shelves, &|object| self.see(object, is_wanted)).await;
    }

    /// Hands `each` the objects on these shelves with their bodies. Empty shelves cost nothing.
    pub async fn read_bodies(&self, asked: &BTreeSet<Shelf>, each: impl FnMut(Arc<Object>, &Value)) {
        let is_asked = |shelf: &&Shelf| {
            asked.contains(shelf) || asked.contains(&Shelf { kind: shelf.kind.clone(), namespace: Box::default() })
        };
        let shelves = self.notes.borrow().shelves.iter().filter(is_asked).cloned().collect();
        let each = RefCell::new(each);
        let see = |WithBody { object, body }| (each.borrow_mut())(Arc::new(object), &body);
        self.list_all(self.cheapest_lists(shelves), &see).await;
    }

    /// Keeps an object that was read by its name.
    pub fn keep(&self, object: Object) {
        self.see(object, &|_| true);
    }

    /// What has been kept since the last call. A view comes after the stored object whose UID it has.
    pub fn take_newly_kept(&self) -> Vec<Arc<Object>> {
        let mut objects = std::mem::take(&mut self.notes.borrow_mut().newly_kept);
        objects.sort_by_cached_key(|object| (object.kind.origin == Origin::Aggregated, object.reference()));
        objects
    }

    /// Whether Kubernetes will find the owner that `to` names gone. An owner that could not be read may be.
    pub fn is_gone(&self, child: &Object, to: &OwnerRef) -> bool {
        let Some(kind) = self.catalog.get(&GroupKind::of(&to.api_version, &to.kind)) else { return false };
        let notes = self.notes.borrow();
        let shelf = notes.alive.get(&self.hasher.hash_one(&*to.uid)).map(|number| &notes.shelves[*number as usize]);
        let is_found = shelf.is_some_and(|shelf| shelf.namespace.is_empty() || shelf.namespace == child.namespace);
        can_follow(child, kind) && !is_found
    }

    pub fn note_unreadable(&self, what: String) {
        self.notes.borrow_mut().unreadable.insert(what);
    }

    /// What could not be read everywhere.
    pub fn unreadable(&self) -> Vec<String> {
        self.notes.borrow().unreadable.iter().cloned().collect()
    }

    /// The namespaces in which some of that could be read.
    pub fn only_in(&self) -> Vec<String> {
        let notes = self.notes.borrow();
        notes.visited.iter().filter(|(_, was_read)| **was_read).map(|(namespace, _)| namespace.to_string()).collect()
    }

    fn see(&self, object: Object, is_wanted: &dyn Fn(&Object) -> bool) {
        let notes = &mut *self.notes.borrow_mut();
        let shelf = notes.shelf_of(&object);
        if !object.is_terminating() {
            notes.alive.insert(self.hasher.hash_one(&*object.uid), shelf);
        }
        let keys: Vec<u64> = Key::all_of(&object, &self.links).iter().map(|key| self.hasher.hash_one(key)).collect();
        if !is_wanted(&object) && !keys.iter().any(|key| notes.wanted.contains(key)) {
            notes.passed_over.extend(keys.into_iter().map(|key| (key, shelf)));
        } else if notes.kept.insert((object.uid.clone(), object.kind.id.clone())) {
            notes.newly_kept.push(Arc::new(object));
        }
    }

    fn cheapest_lists(&self, shelves: BTreeSet<Shelf>) -> Vec<Shelf> {
        let notes = self.notes.borrow();
        let shelves = Vec::from_iter(shelves);
        let mut lists = Vec::new();
        for of_one_kind in shelves.chunk_by(|one, next| one.kind == next.kind) {
            let kind = &of_one_kind[0].kind;
            if of_one_kind.len() > SHELVES_ONE_BY_ONE && !notes.forbidden.contains(kind) {
                lists.push(Shelf { kind: kind.clone(), namespace: Box::default() });
            } else {
                lists.extend_from_slice(of_one_kind);
            }
        }
        lists
    }

    async fn list_all<T: Decode>(&self, shelves: Vec<Shelf>, each: &dyn Fn(T)) {
        futures::stream::iter(shelves).for_each_concurrent(LISTS_AT_ONCE, |shelf| self.list(shelf, each)).await;
    }

    async fn list<T: Decode>(&self, shelf: Shelf, each: &dyn Fn(T)) {
        let Some(kind) = self.catalog.get(&shelf.kind) else { return };
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(2);
        let is_hiccup = |failure: &Failure| failure.is_transient() && !matches!(failure, Failure::TimedOut(_));
        let list = || self.reader.cluster.list(kind, &shelf.namespace, None, each);
        let Err(failure) = list.retry(pauses).when(is_hiccup).await else {
            if let Some(was_read) = self.notes.borrow_mut().visited.get_mut(&shelf.namespace) {
                *was_read = true;
            }
            return;
        };
        if matches!(failure, Failure::NotServed(_)) && self.has_been_removed(kind).await {
            return;
        }
        let mut notes = self.notes.borrow_mut();
        notes.unreadable.insert(kind.id.to_string());
        if kind.namespaced && matches!(failure, Failure::Forbidden(_)) {
            notes.forbidden.insert(shelf.kind);
        }
    }

    /// Whether the CRD of `kind` has gone since discovery, and all its objects with it.
    async fn has_been_removed(&self, kind: &Kind) -> bool {
        let crds = Arc::new(Kind::crd());
        kind.origin == Origin::Custom
            && self.reader.cluster.get::<Object>(&crds, "", &kind.resource()).await == Ok(None)
    }
}

impl Notes {
    fn shelf_of(&mut self, object: &Object) -> u32 {
        let kind = &object.kind.id;
        if let Some(number) = self.shelf_numbers.get(kind).and_then(|numbers| numbers.get(&object.namespace)) {
            return *number;
        }
        let number = self.shelves.len() as u32;
        self.shelves.push(Shelf { kind: kind.clone(), namespace: object.namespace.clone() });
        self.shelf_numbers.entry(kind.clone()).or_default().insert(object.namespace.clone(), number);
        number
    }
}
