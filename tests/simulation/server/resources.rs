//! The kinds that the server has, and how a URL addresses them.

use std::collections::HashMap;

use http::Uri;
use serde_json::{Value, json};

use crate::world::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Of(Kind),
    Records,
    Policies,
    Safeguards,
    Crds,
    ApiServices,
    Rules,
    RuleBindings,
    Events,
}

/// What discovery shows. The others are left out, because the collector watches each kind for each of its marks.
const DISCOVERED: [Resource; 13] = [
    Resource::Of(Kind::Tenant),
    Resource::Of(Kind::Team),
    Resource::Of(Kind::Namespace),
    Resource::Of(Kind::Widget),
    Resource::Of(Kind::ConfigMap),
    Resource::Of(Kind::Secret),
    Resource::Of(Kind::Role),
    Resource::Of(Kind::RoleBinding),
    Resource::Of(Kind::PersistentVolumeClaim),
    Resource::Of(Kind::Pod),
    Resource::Records,
    Resource::Policies,
    Resource::Safeguards,
];
const UNDISCOVERED: [Resource; 5] =
    [Resource::Crds, Resource::ApiServices, Resource::Rules, Resource::RuleBindings, Resource::Events];

pub struct Names {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Resource {
    pub fn names(self) -> Names {
        const RBAC: &str = "rbac.authorization.k8s.io";
        const ADMISSION: &str = "admissionregistration.k8s.io";
        let (group, kind, plural) = match self {
            Self::Of(Kind::Tenant) => ("example.com", "Tenant", "tenants"),
            Self::Of(Kind::Team) => ("example.com", "Team", "teams"),
            Self::Of(Kind::Namespace) => ("", "Namespace", "namespaces"),
            Self::Of(Kind::Widget) => ("example.com", "Widget", "widgets"),
            Self::Of(Kind::ConfigMap) => ("", "ConfigMap", "configmaps"),
            Self::Of(Kind::Secret) => ("", "Secret", "secrets"),
            Self::Of(Kind::Role) => (RBAC, "Role", "roles"),
            Self::Of(Kind::RoleBinding) => (RBAC, "RoleBinding", "rolebindings"),
            Self::Of(Kind::PersistentVolumeClaim) => ("", "PersistentVolumeClaim", "persistentvolumeclaims"),
            Self::Of(Kind::Pod) => ("", "Pod", "pods"),
            Self::Records => ("kube-tether.dev", "Tether", "tethers"),
            Self::Policies => ("kube-tether.dev", "CleanupPolicy", "cleanuppolicies"),
            Self::Safeguards => ("kube-tether.dev", "Safeguard", "safeguards"),
            Self::Crds => ("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions"),
            Self::ApiServices => ("apiregistration.k8s.io", "APIService", "apiservices"),
            Self::Rules => (ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
            Self::RuleBindings => (ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
            Self::Events => ("events.k8s.io", "Event", "events"),
        };
        Names { group, kind, plural }
    }

    fn version(self) -> &'static str {
        if self.names().group == "kube-tether.dev" { "v1alpha1" } else { "v1" }
    }

    pub fn api_version(self) -> String {
        match self.names().group {
            "" => self.version().to_owned(),
            group => format!("{group}/{}", self.version()),
        }
    }

    fn scope(self) -> &'static str {
        if matches!(self, Self::Of(kind) if kind.is_namespaced()) { "Namespaced" } else { "Cluster" }
    }
}

pub fn crds() -> impl Iterator<Item = Value> {
    let is_custom = |resource: &Resource| matches!(resource.names().group, "example.com" | "kube-tether.dev");
    DISCOVERED.into_iter().filter(is_custom).map(|resource| {
        let Names { group, kind, plural } = resource.names();
        json!({
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "names": {"kind": kind, "plural": plural},
                "scope": resource.scope(),
                "versions": [{"name": resource.version(), "served": true, "storage": true}],
            },
            "status": {"conditions": [{"type": "Established", "status": "True"}]},
        })
    })
}

/// Aggregated discovery of these groups.
pub fn discovery(groups: &[&str]) -> String {
    let describe = |resource: &Resource| {
        json!({
            "resource": resource.names().plural,
            "responseKind": {"kind": resource.names().kind},
            "scope": resource.scope(),
            "verbs": ["create", "delete", "get", "list", "patch", "update", "watch"],
        })
    };
    let group = |name: &&str| {
        let members: Vec<Resource> = DISCOVERED.into_iter().filter(|it| it.names().group == *name).collect();
        let resources: Vec<Value> = members.iter().map(describe).collect();
        json!({"metadata": {"name": name}, "versions": [{"version": members[0].version(), "resources": resources}]})
    };
    json!({"items": groups.iter().map(group).collect::<Vec<_>>()}).to_string()
}

pub struct Address {
    pub resource: Resource,
    pub namespace: String,
    /// Empty for a collection.
    pub name: String,
    pub is_status: bool,
    pub query: HashMap<String, String>,
}

impl Address {
    pub fn parse(uri: &Uri) -> Option<Self> {
        let segments: Vec<&str> = uri.path().split('/').skip(1).collect();
        let (group, rest) = match &segments[..] {
            ["api", _version, rest @ ..] => ("", rest),
            ["apis", group, _version, rest @ ..] => (*group, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let plural = *rest.first()?;
        let is_meant = |resource: &Resource| resource.names().plural == plural && resource.names().group == group;
        Some(Self {
            resource: DISCOVERED.into_iter().chain(UNDISCOVERED).find(is_meant)?,
            namespace: namespace.to_owned(),
            name: rest.get(1).copied().unwrap_or_default().to_owned(),
            is_status: rest.get(2) == Some(&"status"),
            query: form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        })
    }

    pub fn parameter(&self, key: &str) -> &str {
        self.query.get(key).map(String::as_str).unwrap_or_default()
    }
}
