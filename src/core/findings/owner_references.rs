//! The ownerReferences that Kubernetes cannot honour.

use std::sync::Arc;

use super::{Class, Finding, Group, Owner, Reason, Remedy};
use crate::api::OwnerName;
use crate::facts::{Facts, Filter, Key, List, Proof};
use crate::model::{GroupKind, Object, OwnerRef};

pub struct BadReference {
    pub object: Arc<Object>,
    pub reference: OwnerRef,
    pub flaw: Flaw,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Flaw {
    /// The owner is alive in this namespace, and the object is in another or at cluster scope.
    Crosses(String),
    /// The owner is gone, and the built-in collector will see to the object.
    Dangles,
    /// No owner was found, and the built-in collector never looks: the kind is not served, or the reference points
    /// from cluster scope into a namespace.
    Unresolvable,
    /// It points from cluster scope into a namespace, and the owner's kind was not read.
    OwnerUnread,
}

/// What a scan has shown of the objects that ownerReferences point to.
pub trait Scanned {
    /// Where the object with `uid` is, if it was seen. It is empty at cluster scope.
    fn namespace_of(&self, uid: &str) -> Option<&str>;
    /// Whether all objects of `kind` in `namespace` were listed, or all of them if that is empty.
    fn has_listed(&self, kind: &GroupKind, namespace: &str) -> bool;
}

pub fn find(objects: &[Arc<Object>], scan: &impl Scanned, facts: &Facts) -> Vec<BadReference> {
    let mut bad = Vec::new();
    for object in objects.iter().filter(|object| !object.is_terminating()) {
        for reference in &object.owner_refs {
            if let Some(flaw) = flaw(object, reference, scan, facts) {
                bad.push(BadReference { object: object.clone(), reference: reference.clone(), flaw });
            }
        }
    }
    bad
}

fn flaw(child: &Object, to: &OwnerRef, scan: &impl Scanned, facts: &Facts) -> Option<Flaw> {
    match scan.namespace_of(&to.uid) {
        Some(home) if home.is_empty() || *home == *child.namespace => return None,
        Some(home) => return Some(Flaw::Crosses(home.to_owned())),
        None => {}
    }
    let id = GroupKind::of(&to.api_version, &to.kind);
    if facts.lacks(&id) {
        return Some(Flaw::Unresolvable);
    }
    let is_listed = scan.has_listed(&id, &child.namespace);
    if facts.served(&id)?.namespaced && !child.kind.namespaced {
        return Some(if is_listed { Flaw::Unresolvable } else { Flaw::OwnerUnread });
    }
    if !is_listed {
        return None;
    }
    // The owner may have been created after its kind was listed.
    let owners = facts.find(List::new(id, Filter::All, Key::Uid), &to.uid);
    if owners.found.is_empty() && owners.completeness(&child.namespace) == Proof::Gone {
        return Some(Flaw::Dangles);
    }
    None
}

#[derive(Debug, thiserror::Error)]
enum Why {
    #[error("Its ownerReference crosses namespaces, so Kubernetes deletes it although the owner is alive.")]
    AcrossNamespaces,
    #[error("Its ownerReference points from cluster scope into a namespace, so Kubernetes never collects it.")]
    IntoANamespace,
    #[error("Its ownerReference dangles, and Kubernetes cannot resolve it, so it never collects it.")]
    Unresolvable,
    #[error("Its ownerReference dangles. Kubernetes should have seen to it; check kube-controller-manager.")]
    Dangles,
}

impl Reason for Why {
    fn class(&self) -> Class {
        Class::BadOwnerRef
    }
}

impl BadReference {
    pub fn finding(&self) -> Finding {
        let Self { object, reference, flaw } = self;
        let (why, remedy) = match flaw {
            Flaw::Crosses(_) if object.kind.namespaced => (Why::AcrossNamespaces, Remedy::AdoptFromOwnerRefs),
            Flaw::Crosses(_) | Flaw::OwnerUnread => (Why::IntoANamespace, Remedy::AdoptFromOwnerRefs),
            Flaw::Unresolvable => (Why::Unresolvable, Remedy::AdoptFromOwnerRefs),
            Flaw::Dangles if object.owner_refs.len() == 1 => (Why::Dangles, Remedy::Delete),
            Flaw::Dangles => (Why::Dangles, Remedy::Edit),
        };
        let name = OwnerName {
            api_version: reference.api_version.to_string(),
            kind: reference.kind.to_string(),
            namespace: if let Flaw::Crosses(home) = flaw { home.clone() } else { object.namespace.to_string() },
            name: reference.name.to_string(),
        };
        let owner = Owner::Object { name: Some(name), uid: reference.uid.to_string() };
        let finding = Finding::new(object, why, Group::of_owner(&owner), remedy);
        Finding { owner: Some(owner), ..finding }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::*;
    use super::*;

    /// It has met one ConfigMap, and could not list Secrets.
    struct Scan;

    impl Scanned for Scan {
        fn namespace_of(&self, uid: &str) -> Option<&str> {
            (uid == "met").then_some("a")
        }

        fn has_listed(&self, kind: &GroupKind, _: &str) -> bool {
            kind.kind != "Secret"
        }
    }

    #[test]
    fn a_reference_dangles_only_if_a_list_after_the_scan_lacks_its_owner() {
        let cluster = Holding::default().with("ConfigMap/a/new", &[]);
        for (child, kind, uid, expected) in [
            ("Pod/a/x", "ConfigMap", "met", None),
            ("Pod/b/x", "ConfigMap", "met", Some(Flaw::Crosses("a".into()))),
            ("Pod/a/x", "ConfigMap", "ConfigMap/a/new", None),
            ("Pod/a/x", "ConfigMap", "gone", Some(Flaw::Dangles)),
            ("Pod/a/x", "Secret", "gone", None),
            ("Pod/a/x", "Unserved", "gone", Some(Flaw::Unresolvable)),
            ("Node//x", "ConfigMap", "gone", Some(Flaw::Unresolvable)),
            ("Node//x", "Secret", "gone", Some(Flaw::OwnerUnread)),
        ] {
            let to =
                serde_json::from_value(json!({"apiVersion": "v1", "kind": kind, "name": "o", "uid": uid})).unwrap();
            assert_eq!(
                cluster.settle(|facts| flaw(&object(child, &[]), &to, &Scan, facts)),
                expected,
                "{child} {kind}"
            );
        }
    }
}
