//! What hangs from what, and what refers to what. This is the one model of what Kubernetes does about a delete.
//!
//! ```text
//! parents      an object goes with its Namespace, its CRD, its ownerReferences, its claim, ...
//! cascade      so, of these objects, those go along
//! references   an object stays, and names another that it needs
//! gates        a request for an object must pass a webhook or an aggregated API
//! ```
//!
//! A *body* is an object's whole JSON. Only the kinds for which [`has_parent_in_body`], [`refers`] or [`has_gates`] is
//! true need to be read with theirs, and a Secret is never among them.

mod cascade;
mod gates;
mod parents;
#[cfg(test)]
mod properties;
mod references;

use std::fmt;

pub use cascade::{Along, Graph, descendants};
pub use gates::{
    Certainty, Gate, Passage, Request, Server, Webhook, gates, has_gates, has_ready_address, service_of_slice,
};
pub use parents::{
    AUTOMANAGED, Parent, Tie, can_follow, group_of_crds, has_parent_in_body, holds_data, parent_in_body, parents,
};
pub use references::{Reference, Use, pod_spec, references, referrers, refers, refers_across_namespaces};
use serde_json::Value;

use crate::model::{GroupKind, Object, reference};

/// An object as another names it. It prints as a REF.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub kind: GroupKind,
    /// Empty at cluster scope.
    pub namespace: String,
    pub name: String,
}

impl Name {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: GroupKind::new(group, kind), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(object: &Object) -> Self {
        Self { kind: object.kind.id.clone(), namespace: object.namespace.to_string(), name: object.name.to_string() }
    }

    pub fn is(&self, object: &Object) -> bool {
        *self.name == *object.name && *self.namespace == *object.namespace && self.kind == object.kind.id
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&reference(&self.kind, &self.namespace, &self.name))
    }
}

/// A string in a body. It is empty if the field is missing.
pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// A list in a body. It is empty if the field is missing.
pub fn items(field: &Value) -> &[Value] {
    field.as_array().map(Vec::as_slice).unwrap_or_default()
}
