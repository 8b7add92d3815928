//! The owners that other tools write on their objects, and what proves that such an owner is gone.
//!
//! A tool is one [`Tool`] in [`TOOLS`]: `read` takes its owner from an object's metadata, and `prove` asks [`Facts`]
//! whether that owner exists. Nothing here does I/O.

mod applyset;
pub mod argo;
mod crossplane;
#[cfg(test)]
#[allow(clippy::unwrap_used)]
pub mod fixtures;
pub mod flux;
pub mod helm;
mod kapp;
mod kro;
mod met;
mod olm;
mod operator_sdk;
mod provenance;
mod wrangler;

use std::fmt;

pub use met::MetOwners;
pub use provenance::{Distrust, distrust_of_link, release_of_record, trusted_mark, was_deployed};

use crate::facts::{Facts, Filter, Key, List, Proof};
use crate::model::{GroupKind, Object, OwnerLink, Writer};

/// Charts and operators write it, and so does Argo CD by default. It is nobody's own.
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";

pub const TOOLS: &[&Tool] = &[
    &helm::HELM,
    &argo::ARGO_CD,
    &argo::ARGO_CD_LABEL,
    &flux::KUSTOMIZATION,
    &flux::HELM_RELEASE,
    &flux::RESOURCE_SET,
    &operator_sdk::OPERATOR_SDK,
    &olm::OLM_V0,
    &olm::OLM_V1,
    &wrangler::WRANGLER,
    &kapp::KAPP,
    &kro::KRO,
    &applyset::APPLY_SET,
    &crossplane::CROSSPLANE,
];

pub struct Tool {
    /// Its name for `--tool` and in JSON. Two ways in which one tool marks share it.
    pub id: &'static str,
    /// Its name in a sentence.
    pub name: &'static str,
    /// The labels and annotations that its mark is read from.
    keys: &'static [&'static str],
    read: fn(&Object) -> Option<Claim>,
    prove: fn(&Owner, &Facts) -> Proof,
    /// Whether a field manager that wrote the mark can be this tool.
    is_a_manager: fn(&Writer) -> bool,
    /// What was seen of an owner that is proven gone.
    pub absence: &'static str,
    /// What that proof cannot see, beside [`BLIND_SPOTS`].
    pub blind_spot: Option<&'static str>,
}

/// No mark holds its owner's UID or cluster, and none says whether the object was meant to outlive it.
pub const BLIND_SPOTS: &str = "A Helm release in the SQL driver looks gone while none of its Pods is ready, and so does an \
                               owner in a hub that manages this cluster too. Objects may have been left on purpose \
                               (prune: false).";

/// What a tool's labels and annotations say of the object that has them.
enum Claim {
    Owned(Owner),
    /// Others write this mark too. It speaks for an owner that lives, and never against one that does not.
    Perhaps(Owner),
    /// The mark was written for another object.
    Copied,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    /// A kind, or the tool's word for an owner that is no object.
    pub kind: GroupKind,
    /// Empty at cluster scope, and where the mark does not say.
    pub namespace: String,
    pub name: String,
    /// What else the tool's proof needs.
    pub detail: String,
}

impl Owner {
    /// `None` without a name: half a mark names nobody.
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Option<Self> {
        (!kind.is_empty() && !name.is_empty()).then(|| Self {
            kind: GroupKind::new(group, kind),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            detail: String::new(),
        })
    }

    fn with(self, detail: &str) -> Self {
        Self { detail: detail.to_owned(), ..self }
    }
}

/// One owner of one tool.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ToolMark {
    /// The place in [`TOOLS`].
    tool: usize,
    pub owner: Owner,
    /// Whether this owner's absence is evidence that the object was left behind.
    pub is_decisive: bool,
}

impl ToolMark {
    /// `None` if `tool` is not in [`TOOLS`].
    fn new(tool: &Tool, owner: Owner, is_decisive: bool) -> Option<Self> {
        Some(Self { tool: TOOLS.iter().position(|listed| listed.keys == tool.keys)?, owner, is_decisive })
    }

    pub fn tool(&self) -> &'static Tool {
        TOOLS[self.tool]
    }

    /// The keys of the labels and annotations that it was read from.
    pub fn keys(&self) -> &'static [&'static str] {
        self.tool().keys
    }

    /// It is final once `facts` has no more questions.
    pub fn prove(&self, facts: &Facts) -> Proof {
        (self.tool().prove)(&self.owner, facts)
    }
}

impl fmt::Display for ToolMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Owner { kind, namespace, name, .. } = &self.owner;
        write!(f, "{} {} {name}", self.tool().name, kind.kind)?;
        if namespace.is_empty() { Ok(()) } else { write!(f, " in {namespace}") }
    }
}

/// The proof for an owner that is an object. One that is being deleted still lives: its tool is at work.
pub fn exists(owner: &Owner, facts: &Facts) -> Proof {
    let is_namespaced = facts.served(&owner.kind).is_some_and(|kind| kind.namespaced);
    let namesakes = facts.find(List::new(owner.kind.clone(), Filter::All, Key::Name), &owner.name);
    match namesakes.proof(if is_namespaced { &owner.namespace } else { "" }, |_| true) {
        Proof::Gone if is_namespaced && owner.namespace.is_empty() => {
            Proof::Unverified(format!("the mark gives no namespace, and a {} has one here", owner.kind))
        }
        proof => proof,
    }
}

/// For a tool whose managers have no name of their own. People use kubectl to copy objects, marks and all.
fn is_not_kubectl(writer: &Writer) -> bool {
    !writer.is_kubectl()
}

/// The owners that other tools have written on `object`. A mark that was written for another object is left out.
pub fn marks(object: &Object) -> Vec<ToolMark> {
    Some(possible_marks(object)).filter(|marks| marks.iter().any(|mark| mark.is_decisive)).unwrap_or_default()
}

/// The same, with those marks that anyone may have written. They prove no leak, but can speak for an owner that lives.
pub fn possible_marks(object: &Object) -> Vec<ToolMark> {
    let mark = |(tool, entry): (usize, &&Tool)| match (entry.read)(object)? {
        Claim::Owned(owner) => Some(ToolMark { tool, owner, is_decisive: true }),
        Claim::Perhaps(owner) => Some(ToolMark { tool, owner, is_decisive: false }),
        Claim::Copied => None,
    };
    TOOLS.iter().enumerate().filter_map(mark).collect()
}

/// Whether `object` has a mark that names another object as its bearer.
pub fn has_copied_mark(object: &Object) -> bool {
    TOOLS.iter().any(|tool| matches!((tool.read)(object), Some(Claim::Copied)))
}

/// The keys of all labels and annotations that a mark is read from.
pub fn keys() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().flat_map(|tool| tool.keys).copied()
}

/// Whether `link` takes an owner's name from a tool's own mark, as the Helm policy takes a release's Namespace.
pub fn is_read_from_a_mark(link: &OwnerLink) -> bool {
    keys().any(|key| key != INSTANCE_LABEL && link.reads(key))
}

pub fn is_key(key: &str) -> bool {
    keys().any(|known| known == key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_is_a_valid_one_and_belongs_to_one_tool() {
        let all: std::collections::BTreeSet<&str> = keys().collect();
        assert_eq!(all.len(), keys().count());
        assert!(all.iter().all(|key| crate::model::check_label_key(key).is_ok() && is_key(key)));
        assert!(!is_key("app.kubernetes.io/name"));
    }
}
