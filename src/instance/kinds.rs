//! Finds the kinds of a template's objects, in the very versions that it names.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use serde_json::Value;

use crate::cluster::{Call, Cluster, Failure};
use crate::model::{Kind, Origin};

/// The kinds that are served in these `apiVersion`s.
pub async fn discover(cluster: &Cluster, versions: BTreeSet<&str>) -> Result<Vec<Arc<Kind>>, Failure> {
    let mut kinds = Vec::new();
    for version in versions {
        let call = match version.split_once('/') {
            Some((group, version)) => Call::path("/apis").segment(group).segment(version),
            None => Call::path("/api").segment(version),
        };
        let resources = match cluster.json::<APIResourceList>(&call).await {
            Err(Failure::NotServed(_) | Failure::NotFound { .. } | Failure::Denied(_)) => continue,
            list => list?.resources,
        };
        let kind = |resource: APIResource| Kind {
            collectable: ["list", "delete"].iter().all(|needed| resource.verbs.iter().any(|verb| verb == needed)),
            ..Kind::known(version, &resource.kind, &resource.name, resource.namespaced)
        };
        kinds.extend(resources.into_iter().filter(|resource| !resource.name.contains('/')).map(kind).map(Arc::new));
    }
    Ok(kinds)
}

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
