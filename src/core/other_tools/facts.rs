//! What proofs know of the cluster.
//!
//! A proof asks for the objects of a [`List`] that have some key. A question without an answer is noted, and leaves the
//! owner unverified. The caller reads each noted list once, for all owners together, and proves again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::Owner;
use crate::model::{Catalog, GroupKind, Object};

#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Alive,
    Gone,
    /// Why the owner may exist although it was not found.
    Unverified(String),
}

impl Proof {
    /// The proof for an owner that may be in either of two places.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Alive, _) | (_, Self::Alive) => Self::Alive,
            (Self::Gone, other) => other,
            (doubt, _) => doubt,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct List {
    pub kind: GroupKind,
    pub filter: Filter,
    key: Key,
    /// Whether metadata is not enough.
    pub with_body: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    All,
    Selector(&'static str),
    /// Only for a list with bodies.
    Name(&'static str),
}

/// What the objects of a list are looked up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// All have the empty key.
    None,
    Name,
    Label(&'static str),
    /// A field of the JSON that is the text at a pointer into the body.
    Embedded(&'static str, &'static str),
}

impl List {
    pub(super) fn new(kind: GroupKind, filter: Filter, key: Key) -> Self {
        Self { kind, filter, key, with_body: false }
    }

    pub(super) fn whole(self) -> Self {
        Self { with_body: true, ..self }
    }

    pub fn key_of(&self, found: &Found) -> Option<String> {
        match self.key {
            Key::None => Some(String::new()),
            Key::Name => Some(found.object.name.to_string()),
            Key::Label(label) => found.object.labels.get(label).map(str::to_owned),
            Key::Embedded(pointer, field) => {
                serde_json::from_str::<Value>(found.text(pointer)).ok()?[field].as_str().map(str::to_owned)
            }
        }
    }
}

#[derive(Clone)]
pub struct Found {
    pub object: Object,
    /// Null unless the list is read with bodies.
    pub body: Value,
}

impl Found {
    /// Empty if there is no text at `pointer`.
    pub(super) fn text(&self, pointer: &str) -> &str {
        self.body.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }
}

/// Why a list may lack objects.
#[derive(Clone)]
pub struct Gap {
    pub why: String,
    /// The one namespace for which it is complete all the same.
    pub except_in: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct Answer {
    pub found: Arc<[Found]>,
    gap: Option<Gap>,
}

impl Answer {
    /// Whether `is_owner` picks one of those in `namespace`, or anywhere if that is empty.
    pub fn proof(&self, namespace: &str, is_owner: impl Fn(&Found) -> bool) -> Proof {
        match &self.gap {
            _ if self.within(namespace).any(is_owner) => Proof::Alive,
            Some(gap) if gap.except_in.as_deref() != Some(namespace) => Proof::Unverified(gap.why.clone()),
            _ => Proof::Gone,
        }
    }

    /// `Gone` if nothing can be missing from it, and otherwise why not.
    pub fn completeness(&self, namespace: &str) -> Proof {
        self.proof(namespace, |_| false)
    }

    pub fn within(&self, namespace: &str) -> impl Iterator<Item = &Found> {
        self.found.iter().filter(move |found| namespace.is_empty() || *found.object.namespace == *namespace)
    }
}

pub struct Facts {
    pub(super) catalog: Arc<Catalog>,
    answers: HashMap<List, HashMap<String, Answer>>,
    questions: HashMap<List, HashSet<String>>,
}

impl Facts {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, answers: HashMap::new(), questions: HashMap::new() }
    }

    /// The lists that proofs have asked for since the last call, each with the keys that are wanted.
    pub fn take_questions(&mut self) -> HashMap<List, HashSet<String>> {
        std::mem::take(&mut self.questions)
    }

    pub fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    pub fn answer(&mut self, list: List, keys: HashSet<String>, found: Vec<Found>, gap: Option<Gap>) {
        let mut by_key: HashMap<Option<String>, Vec<Found>> = HashMap::new();
        found.into_iter().for_each(|found| by_key.entry(list.key_of(&found)).or_default().push(found));
        let answers = self.answers.entry(list).or_default();
        for key in keys {
            let found = by_key.remove(&Some(key.clone())).unwrap_or_default().into();
            answers.insert(key, Answer { found, gap: gap.clone() });
        }
    }

    pub(super) fn find(&mut self, list: List, key: &str) -> Answer {
        let kind = &list.kind;
        let why = match self.catalog.get(kind) {
            _ if self.catalog.hides(kind) => format!("{kind} is registered but not served"),
            None => format!("{kind} is not served here, so the owner may be in another cluster"),
            Some(_) => {
                if let Some(answer) = self.answers.get(&list).and_then(|answers| answers.get(key)) {
                    return answer.clone();
                }
                let why = format!("{kind} has not been read");
                self.questions.entry(list).or_default().insert(key.to_owned());
                why
            }
        };
        Answer { found: Arc::default(), gap: Some(Gap { why, except_in: None }) }
    }

    /// Whether the cluster is known to have no such kind.
    pub(super) fn lacks(&self, kind: &GroupKind) -> bool {
        self.catalog.get(kind).is_none() && !self.catalog.hides(kind)
    }
}

/// The proof for an owner that is an object. One that is being deleted still lives: its tool is at work.
pub fn exists(owner: &Owner, facts: &mut Facts) -> Proof {
    let is_namespaced = facts.catalog.get(&owner.kind).is_some_and(|kind| kind.namespaced);
    let namesakes = facts.find(List::new(owner.kind.clone(), Filter::All, Key::Name), &owner.name);
    match namesakes.proof(if is_namespaced { &owner.namespace } else { "" }, |_| true) {
        Proof::Gone if is_namespaced && owner.namespace.is_empty() => {
            Proof::Unverified(format!("the mark gives no namespace, and a {} has one here", owner.kind))
        }
        proof => proof,
    }
}
