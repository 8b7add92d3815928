//! Objects and policies for the planner's tests.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Policies, Protection, Rules};
use crate::api::CleanupPolicy;
use crate::model::{Kind, Marks, Object, Origin, names};

pub const OWNER: &str = "owner";
pub const SECOND_LABEL: &str = "example.com/owner";

pub fn kind(name: &str) -> Arc<Kind> {
    Arc::new(match name {
        "Namespace" => Kind::namespace(),
        "CustomResourceDefinition" => Kind::crd(),
        "Node" => Kind::known("v1", name, "nodes", false),
        "Deployment" => Kind::known("apps/v1", name, "deployments", true),
        "ValidatingWebhookConfiguration" => Kind::known("admissionregistration.k8s.io/v1", name, "webhooks", false),
        "Widget" => Kind { origin: Origin::Custom, ..Kind::known("example.com/v1", name, "widgets", true) },
        _ => Kind::known("v1", name, &format!("{}s", name.to_lowercase()), true),
    })
}

/// An object in the Namespace `ns`, if its kind has one, whose UID is its kind and name.
pub fn object(kind_name: &str, name: &str, labels: &[(&str, &str)], annotations: &[(&str, &str)]) -> Object {
    let kind = kind(kind_name);
    let labels = labels.iter().copied().collect();
    let marks = Marks::read("", &labels, |key| annotations.iter().find(|(k, _)| *k == key).map(|(_, value)| *value));
    let namespace = if kind.namespaced { "ns" } else { "" };
    Object { labels, marks, ..Object::new(kind, namespace, name, &format!("{kind_name}-{name}")) }
}

pub fn dependent(kind: &str, name: &str, annotations: &[(&str, &str)]) -> Object {
    object(kind, name, &[(names::OWNER_LABEL, OWNER)], annotations)
}

pub fn policies(specs: &[Value]) -> Policies {
    let resource = |(i, spec): (usize, &Value)| -> CleanupPolicy {
        let (api_version, name) = (names::API_VERSION, format!("p{i}"));
        let policy =
            json!({"apiVersion": api_version, "kind": "CleanupPolicy", "metadata": {"name": name}, "spec": spec});
        serde_json::from_value(policy).unwrap()
    };
    Policies::new(&specs.iter().enumerate().map(resource).collect::<Vec<_>>())
}

pub fn protection() -> Arc<Protection> {
    Arc::new(Protection::new(&["prod-*".into()]))
}

pub fn rules() -> Rules {
    let second = json!({"owner": {"kind": "Secret"}, "label": SECOND_LABEL});
    policies(&[json!({"owner": {"kind": "ConfigMap"}}), second]).rules(OWNER, names::OWNER_LABEL, &protection())
}
