//! Lists that rules ask for, and what they prove. One list answers for all the keys that are asked of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::graph;
use crate::model::{GroupKind, Object};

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
    /// Empty for all of them.
    pub namespace: Box<str>,
    pub filter: Filter,
    key: Key,
    /// Whether metadata is not enough.
    pub with_body: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    All,
    Selector(&'static str),
    Name(&'static str),
}

/// What the objects of a list are looked up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// All have the empty key.
    None,
    Name,
    Uid,
    Label(&'static str),
    /// Only what has a keep mark or an ownerReference has a key, the empty one.
    KeptOrChild,
    /// The REF of each object that it refers to. If `is_local`, that is never in another namespace.
    Reference {
        is_local: bool,
    },
    /// The text at a pointer into the body.
    Field(&'static str),
    /// A field of the JSON that is the text at a pointer into the body.
    Embedded(&'static str, &'static str),
}

impl List {
    pub fn new(kind: GroupKind, filter: Filter, key: Key) -> Self {
        Self { kind, namespace: Box::default(), filter, key, with_body: false }
    }

    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    pub fn whole(self) -> Self {
        Self { with_body: true, ..self }
    }

    /// The namespaces to list in order to find all that has one of `keys`. The empty one stands for all.
    pub fn namespaces_for<'a>(&'a self, keys: impl Iterator<Item = &'a String>) -> BTreeSet<&'a str> {
        /// With more, one list of all namespaces is cheaper.
        const FEW: usize = 4;
        if self.key == (Key::Reference { is_local: true }) {
            let namespaces: BTreeSet<&str> = keys.map(|key| key.split('/').nth(1).unwrap_or_default()).collect();
            if namespaces.len() <= FEW && !namespaces.contains("") {
                return namespaces;
            }
        }
        [&*self.namespace].into()
    }

    pub fn keys_of(&self, found: &Found) -> Vec<String> {
        let key = match self.key {
            Key::None => Some(String::new()),
            Key::KeptOrChild if found.object.marks.keep.is_none() && found.object.owner_refs.is_empty() => None,
            Key::KeptOrChild => Some(String::new()),
            Key::Reference { .. } => {
                let references = graph::references(&found.object, &found.body);
                let keys: BTreeSet<String> = references.iter().map(|reference| reference.to.to_string()).collect();
                return keys.into_iter().collect();
            }
            Key::Name => Some(found.object.name.to_string()),
            Key::Uid => Some(found.object.uid.to_string()),
            Key::Field(pointer) => Some(found.text(pointer).to_owned()),
            Key::Label(label) => found.object.labels.get(label).map(str::to_owned),
            Key::Embedded(pointer, field) => {
                let embedded: Value = serde_json::from_str(found.text(pointer)).unwrap_or_default();
                embedded[field].as_str().map(str::to_owned)
            }
        };
        Vec::from_iter(key)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub object: Object,
    /// Null unless the list is read with bodies.
    pub body: Value,
}

impl Found {
    /// Empty if there is no text at `pointer`.
    pub fn text(&self, pointer: &str) -> &str {
        self.body.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }
}

/// Why a list may lack objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub why: String,
    /// What the server said, if the list failed.
    pub failure: Option<String>,
    pub is_transient: bool,
    /// The one namespace for which it is complete all the same.
    pub except_in: Option<String>,
}

impl Gap {
    pub fn new(why: String) -> Self {
        Self { why, failure: None, is_transient: false, except_in: None }
    }
}

/// The objects of a list that have one key.
#[derive(Clone, Debug, PartialEq)]
pub struct Matches {
    pub found: Arc<[Found]>,
    gap: Option<Gap>,
}

impl Matches {
    pub fn new(found: Arc<[Found]>, gap: Option<Gap>) -> Self {
        Self { found, gap }
    }

    pub(super) fn unknown(why: String) -> Self {
        Self::new(Arc::default(), Some(Gap::new(why)))
    }

    pub fn gap(&self) -> Option<&Gap> {
        self.gap.as_ref()
    }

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
