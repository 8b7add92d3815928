//! Kinds of object, as discovery describes them.

use std::fmt;

/// The API group of roles and their bindings.
pub const RBAC: &str = "rbac.authorization.k8s.io";

/// A kind without a version. It prints as `Kind.group`, or `Kind` in the core group.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    /// OpenShift serves some of Kubernetes' kinds a second time, and kube-tether sees only the originals.
    pub fn stored_as(&self) -> Self {
        match (self.group.as_str(), self.kind.as_str()) {
            ("project.openshift.io", "Project") => Self::new("", "Namespace"),
            ("authorization.openshift.io", "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding") => {
                Self::new(RBAC, &self.kind)
            }
            _ => self.clone(),
        }
    }

    pub fn new(group: &str, kind: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned() }
    }

    /// From an object's `apiVersion` and `kind`.
    pub fn of(api_version: &str, kind: &str) -> Self {
        Self::new(api_version.split_once('/').map_or("", |(group, _)| group), kind)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&qualified(&self.kind, &self.group))
    }
}

fn qualified(name: &str, group: &str) -> String {
    if group.is_empty() { name.to_owned() } else { format!("{name}.{group}") }
}

/// Who serves a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    BuiltIn,
    /// A CustomResourceDefinition that was seen to exist.
    Custom,
    /// An aggregated API server, or a CustomResourceDefinition that could not be seen.
    Aggregated,
}

/// A served kind, in the one version that is used to reach it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub id: GroupKind,
    pub version: String,
    /// The further versions in which it is served.
    pub other_versions: Vec<String>,
    pub plural: String,
    /// The singular and the short names.
    pub aliases: Vec<String>,
    pub namespaced: bool,
    pub origin: Origin,
    /// Whether it can be listed and deleted, without which it has no dependents.
    pub collectable: bool,
}

impl Kind {
    /// A kind that is known without discovery.
    pub fn known(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let id = GroupKind::of(api_version, kind);
        Self {
            origin: if is_built_in(&id.group) { Origin::BuiltIn } else { Origin::Aggregated },
            id,
            version: api_version.rsplit('/').next().unwrap_or_default().to_owned(),
            other_versions: Vec::new(),
            plural: plural.to_owned(),
            aliases: Vec::new(),
            namespaced,
            collectable: true,
        }
    }

    pub fn namespace() -> Self {
        Self::known("v1", "Namespace", "namespaces", false)
    }

    pub fn crd() -> Self {
        Self::known("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false)
    }

    pub fn deployment() -> Self {
        Self::known("apps/v1", "Deployment", "deployments", true)
    }

    pub fn api_service() -> Self {
        Self::known("apiregistration.k8s.io/v1", "APIService", "apiservices", false)
    }

    pub fn api_version(&self) -> String {
        if self.id.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.id.group, self.version) }
    }

    /// `plural.group`: kubectl's name for the kind, and the name of its CRD.
    pub fn resource(&self) -> String {
        qualified(&self.plural, &self.id.group)
    }

    pub fn is_namespace(&self) -> bool {
        self.id.is("", "Namespace")
    }

    pub fn is_crd(&self) -> bool {
        self.id.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Whether deleting one of these takes other objects with it.
    pub fn is_container(&self) -> bool {
        self.is_namespace() || self.is_crd()
    }

    /// Whether `name` is a way to write this kind for kubectl: `deploy`, `Deployment.apps`, `deployments.v1.apps`.
    pub fn answers_to(&self, name: &str) -> bool {
        let (head, suffix) = name.split_once('.').unwrap_or((name, ""));
        let group = suffix.strip_prefix(&self.version).and_then(|rest| rest.strip_prefix('.')).unwrap_or(suffix);
        (suffix.is_empty() || group.eq_ignore_ascii_case(&self.id.group))
            && [&self.id.kind, &self.plural].into_iter().chain(&self.aliases).any(|n| n.eq_ignore_ascii_case(head))
    }
}

/// The groups that kube-apiserver serves itself. A CRD's group always has a dot.
fn is_built_in(group: &str) -> bool {
    let Some(name) = group.strip_suffix(".k8s.io") else { return !group.contains('.') };
    matches!(
        name,
        "admissionregistration"
            | "apiextensions"
            | "apiregistration"
            | "authentication"
            | "authorization"
            | "certificates"
            | "coordination"
            | "discovery"
            | "events"
            | "flowcontrol.apiserver"
            | "internal.apiserver"
            | "networking"
            | "node"
            | "rbac.authorization"
            | "resource"
            | "scheduling"
            | "storage"
            | "storagemigration"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_answer_to_kubectls_names() {
        let kind = Kind { aliases: vec!["deploy".into()], ..Kind::known("apps/v1", "Deployment", "deployments", true) };
        for name in ["deploy", "Deployment", "deployment.apps", "deployments.v1.apps"] {
            assert!(kind.answers_to(name), "{name}");
        }
        for name in ["", "deployments.example.com", "deployments.v2.apps", "apps"] {
            assert!(!kind.answers_to(name), "{name}");
        }
    }
}
