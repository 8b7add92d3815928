//! What a cluster serves, and the part of it in which dependents are looked for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wildmatch::WildMatch;

use super::text::did_you_mean;
use super::{GroupKind, Kind};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    /// In discovery's order of priority: the core group first.
    pub kinds: Vec<Arc<Kind>>,
    /// API groups whose server does not answer, so that their kinds are not known.
    pub stale_groups: BTreeSet<String>,
    /// Kinds whose CRD exists but serves no version, so that their objects cannot be reached, by the CRD's name.
    pub unserved: BTreeMap<String, GroupKind>,
}

impl Catalog {
    pub fn get(&self, id: &GroupKind) -> Option<&Arc<Kind>> {
        self.kinds.iter().find(|kind| kind.id == *id)
    }

    /// Whether `id` may well have objects, although it is not among the kinds.
    pub fn hides(&self, id: &GroupKind) -> bool {
        self.get(id).is_none()
            && (self.stale_groups.contains(&id.group) || self.unserved.values().any(|kind| kind == id))
    }

    /// Whether objects of this kind may exist.
    pub fn may_have(&self, id: &GroupKind) -> bool {
        self.get(id).is_some() || self.hides(id)
    }

    fn find(&self, name: &str) -> Option<&Arc<Kind>> {
        self.kinds.iter().find(|kind| kind.answers_to(name))
    }

    /// The kind that kubectl would take `name` for.
    pub fn resolve(&self, name: &str) -> Result<&Arc<Kind>, String> {
        self.find(name).ok_or_else(|| {
            let group = name.split_once('.').map_or("", |(_, group)| group);
            if self.stale_groups.contains(group) {
                return format!("the API server of {group} does not answer; see `kubectl get apiservices`");
            }
            let spell = |kind: &Arc<Kind>| match (name.starts_with(char::is_uppercase), group) {
                (true, "") => kind.id.kind.clone(),
                (true, _) => kind.id.to_string(),
                (false, "") => kind.plural.clone(),
                (false, _) => kind.resource(),
            };
            let names: Vec<String> = self.kinds.iter().map(spell).collect();
            let near = did_you_mean(name, names.iter().map(String::as_str));
            let hint = if near.is_empty() { " `kubectl api-resources` lists those that it does." } else { &near };
            format!("the cluster serves no kind {name:?}.{hint}")
        })
    }
}

/// A choice among the kinds in which dependents are looked for.
#[derive(Clone, Debug, PartialEq)]
pub enum Kinds {
    AllBut(BTreeSet<GroupKind>),
    Only(BTreeSet<GroupKind>),
}

impl Kinds {
    pub fn all() -> Self {
        Self::AllBut(BTreeSet::new())
    }

    pub fn includes(&self, kind: &GroupKind) -> bool {
        match self {
            Self::AllBut(others) => !others.contains(kind),
            Self::Only(these) => these.contains(kind),
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Only(these), Self::Only(those)) => Self::Only(these | those),
            (Self::AllBut(these), Self::AllBut(those)) => Self::AllBut(these & those),
            (Self::AllBut(others), Self::Only(only)) | (Self::Only(only), Self::AllBut(others)) => {
                Self::AllBut(others - only)
            }
        }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        match other {
            Self::AllBut(others) => self.without(others),
            Self::Only(those) => Self::Only(those.iter().filter(|kind| self.includes(kind)).cloned().collect()),
        }
    }

    pub fn without(&self, kinds: &BTreeSet<GroupKind>) -> Self {
        match self {
            Self::AllBut(others) => Self::AllBut(others | kinds),
            Self::Only(these) => Self::Only(these - kinds),
        }
    }
}

/// The kinds that `--exclude-kind` names, as kubectl names them or as a glob over `plural.group`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exclusions(pub Vec<String>);

impl Exclusions {
    /// The kinds in which dependents are looked for.
    pub fn scope(&self, catalog: &Catalog) -> Vec<Arc<Kind>> {
        let named: Vec<&Arc<Kind>> = self.0.iter().filter_map(|name| catalog.find(name)).collect();
        let wanted = |kind: &&Arc<Kind>| {
            kind.collectable && !is_never_watched(&kind.id) && !named.contains(kind) && !self.names(kind)
        };
        let mut scope: Vec<Arc<Kind>> = catalog.kinds.iter().filter(wanted).cloned().collect();
        // Endpoints inherit their Service's labels, and only that Service shows whether they must stay.
        if !scope.iter().any(|kind| kind.id.is("", "Service")) {
            scope.retain(|kind| !kind.id.is("", "Endpoints"));
        }
        scope
    }

    /// Whether `kind` is excluded, in any of the ways to name it.
    pub fn covers(&self, kind: &Kind, catalog: &Catalog) -> bool {
        self.names(kind) || self.0.iter().filter_map(|name| catalog.find(name)).any(|named| named.id == kind.id)
    }

    /// Whether a glob or a name with a group means `kind`. This needs no discovery, so it works while an API is down.
    pub fn names(&self, kind: &Kind) -> bool {
        self.0
            .iter()
            .any(|name| WildMatch::new(name).matches(&kind.resource()) || (name.contains('.') && kind.answers_to(name)))
    }

    /// What is not excluded and may hold objects, but is missing from the catalog: kinds, and whole groups as `*.group`.
    pub fn hidden(&self, catalog: &Catalog) -> Vec<String> {
        let is_excluded = |name: &str| self.0.iter().any(|glob| WildMatch::new(glob).matches(name));
        let groups = catalog.stale_groups.iter().filter(|group| !is_mirror(group)).map(|group| format!("*.{group}"));
        let kinds = catalog.unserved.iter().filter(|(crd, _)| !is_excluded(crd)).map(|(_, kind)| kind.to_string());
        groups.chain(kinds).filter(|name| !is_excluded(name)).collect()
    }

    /// A complaint for each name that means nothing in this cluster.
    pub fn typos(&self, catalog: &Catalog) -> Vec<String> {
        let names = self.0.iter().filter(|name| !name.contains(['*', '?']));
        names.filter_map(|name| catalog.resolve(name).err()).collect()
    }
}

/// OpenShift serves Namespaces and RBAC a second time under these groups, where no protection would recognise them.
fn is_mirror(group: &str) -> bool {
    matches!(group, "project.openshift.io" | "authorization.openshift.io")
}

/// Whether objects of this kind are never dependents, whatever their labels say.
pub fn is_never_watched(id: &GroupKind) -> bool {
    match (id.group.as_str(), id.kind.as_str()) {
        // No label may delete evidence, or lift a protection.
        (super::names::GROUP, "Tether" | "Safeguard") => true,
        ("" | "events.k8s.io", "Event") => true,
        // Views of an ImageStream, with its labels and its UID. Deleting one takes a tag off the stream.
        ("image.openshift.io", "ImageStreamTag" | "ImageTag") => true,
        // The one kind of that group that is stored nowhere else.
        ("authorization.openshift.io", "RoleBindingRestriction") => false,
        (group, _) => is_mirror(group),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(excluded: &[&str]) -> Vec<String> {
        let kinds = [
            ("v1", "Service", "services"),
            ("v1", "Endpoints", "endpoints"),
            ("v1", "Event", "events"),
            ("kube-tether.dev/v1alpha1", "Tether", "tethers"),
            ("project.openshift.io/v1", "Project", "projects"),
            ("authorization.openshift.io/v1", "RoleBinding", "rolebindings"),
            ("image.openshift.io/v1", "ImageStreamTag", "imagestreamtags"),
            ("serving.knative.dev/v1", "Service", "services"),
        ];
        let kinds = kinds.map(|(version, kind, plural)| Arc::new(Kind::known(version, kind, plural, true))).to_vec();
        let exclusions = Exclusions(excluded.iter().map(|name| name.to_string()).collect());
        exclusions.scope(&Catalog { kinds, ..Catalog::default() }).iter().map(|kind| kind.resource()).collect()
    }

    #[test]
    fn events_records_and_mirrors_are_never_in_scope() {
        assert_eq!(scope(&[]), ["services", "endpoints", "services.serving.knative.dev"]);
    }

    #[test]
    fn what_only_a_mirror_group_serves_is_watched() {
        assert!(!is_never_watched(&GroupKind::new("authorization.openshift.io", "RoleBindingRestriction")));
    }

    #[test]
    fn a_name_excludes_one_kind_and_a_glob_many() {
        assert_eq!(scope(&["Endpoints"]), ["services", "services.serving.knative.dev"]);
        assert_eq!(scope(&["Service.serving.knative.dev"]), ["services", "endpoints"]);
        assert_eq!(scope(&["*.knative.dev"]), ["services", "endpoints"]);
    }

    #[test]
    fn endpoints_are_excluded_with_services() {
        assert_eq!(scope(&["Service"]), ["services.serving.knative.dev"]);
    }
}
