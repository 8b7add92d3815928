//! Finds the kinds that a template's own CRDs bring.

use std::sync::Arc;

use serde_json::Value;

use crate::model::{Kind, Origin};

/// The kinds that will be served once `object` is created: none, unless it is a CRD.
pub fn defined_by(object: &Value) -> Vec<Arc<Kind>> {
    if object["kind"] != "CustomResourceDefinition" || object["apiVersion"] != "apiextensions.k8s.io/v1" {
        return Vec::new();
    }
    let spec = &object["spec"];
    let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
    let kind = |version: &Value| {
        let version = format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?);
        let (kind, plural) = (spec["names"]["kind"].as_str()?, spec["names"]["plural"].as_str()?);
        Some(Kind { origin: Origin::Custom, ..Kind::known(&version, kind, plural, spec["scope"] == "Namespaced") })
    };
    served.filter_map(kind).map(Arc::new).collect()
}
