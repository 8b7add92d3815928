//! How the objects that a delete touches are found: one has a key that another, which goes, leads to.

use crate::graph::{self, Name};
use crate::model::{Object, OwnerKey, OwnerLink};
use crate::other_tools;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// It hangs from the object with this UID.
    ParentUid(Box<str>),
    ParentName(Name),
    /// It names this owner in a way that a policy reads.
    Owner(OwnerKey),
    /// It has the mark of this owner of another tool. The namespace is empty where the mark does not give one.
    ToolOwner(Name),
    /// It is a claim in this namespace.
    ClaimIn(Box<str>),
}

impl Key {
    pub fn all_of(object: &Object, links: &[OwnerLink]) -> Vec<Self> {
        let mut keys = Vec::new();
        for parent in graph::parents(object) {
            keys.push(match parent.uid {
                Some(uid) => Self::ParentUid(uid),
                None => Self::ParentName(parent.name),
            });
        }
        for link in links {
            if let Some(owner) = link.owner_of(object) {
                keys.push(Self::Owner(owner.into()));
            }
        }
        keys.extend(tool_owners(object).into_iter().map(|(owner, _)| Self::ToolOwner(owner)));
        if object.kind.id.is("", "PersistentVolumeClaim") {
            keys.push(Self::ClaimIn(object.namespace.clone()));
        }
        keys
    }

    /// The keys of all that may go with `object`, or be left by it.
    pub fn leading_from(object: &Object) -> Vec<Self> {
        let mut keys = vec![
            Self::ParentUid((*object.uid).into()),
            Self::ParentName(Name::of(object)),
            Self::Owner(object.uid.clone()),
            Self::Owner(object.reference().into()),
        ];
        keys.extend(names_as_tool_owner(object).into_iter().map(Self::ToolOwner));
        if object.kind.id.is("apps", "StatefulSet") {
            keys.push(Self::ClaimIn(object.namespace.clone()));
        }
        keys
    }
}

/// The owners that other tools' marks on `object` name, each with a phrase for what the object is to it.
pub(super) fn tool_owners(object: &Object) -> Vec<(Name, String)> {
    let mut owners = Vec::new();
    for mark in other_tools::possible_marks(object) {
        let phrase = format!("it belongs to the {mark}");
        owners.push((Name { kind: mark.owner.kind, namespace: mark.owner.namespace, name: mark.owner.name }, phrase));
    }
    // Helm gives a hook no mark, so only the chart's own labels name the release.
    if object.annotations.get("helm.sh/hook").is_some()
        && other_tools::marks(object).is_empty()
        && let Some(release) = object.labels.get("app.kubernetes.io/instance").or(object.labels.get("release"))
    {
        owners.push((release_name("", release), format!("it is a hook of a Helm release named {release}")));
    }
    owners
}

fn release_name(namespace: &str, name: &str) -> Name {
    Name::new("", "release", namespace, name)
}

/// The release of which `object` is a record, unless a later revision has replaced it.
pub(super) fn release_of_record(object: &Object) -> Option<Name> {
    if object.labels.get("status") == Some("superseded") {
        return None;
    }
    let release = other_tools::release_of_record(object)?.owner;
    Some(release_name(&release.namespace, &release.name))
}

/// The names by which other tools' marks can mean `object`.
pub(super) fn names_as_tool_owner(object: &Object) -> Vec<Name> {
    let own = release_of_record(object).unwrap_or_else(|| Name::of(object));
    let mut names = vec![Name { namespace: String::new(), ..own.clone() }, own];
    if let Some(id) = object.labels.get("applyset.kubernetes.io/id") {
        names.push(Name::new("", "ApplySet", "", id));
    }
    names
}
