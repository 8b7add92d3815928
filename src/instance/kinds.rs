//! Finds the kinds of a template's objects: those that are served, and those that its own CRDs bring.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::cluster::{Cluster, Failure};
use crate::model::{Kind, Origin};

pub async fn of(cluster: &Cluster, objects: &[Value]) -> Result<Vec<Arc<Kind>>, Failure> {
    let mut kinds =
        cluster.kinds_in(objects.iter().filter_map(|object| object["apiVersion"].as_str()).collect()).await?;
    kinds.extend(objects.iter().flat_map(defined_by));
    Ok(kinds)
}

/// Only kube-apiserver's own storage is trusted to honour a dry run: an aggregated API might carry the request out.
pub async fn honours_a_dry_run(cluster: &Cluster, kind: &Kind) -> Result<bool, Failure> {
    let is_custom = async || cluster.read::<IgnoredAny>(&Kind::crd(), "", &kind.resource()).await;
    Ok(kind.origin != Origin::Aggregated || is_custom().await?.is_some())
}

/// The kinds that will be served once `object` is created: none, unless it is a CRD.
fn defined_by(object: &Value) -> Vec<Arc<Kind>> {
    if object["kind"] != "CustomResourceDefinition" || object["apiVersion"] != "apiextensions.k8s.io/v1" {
        return Vec::new();
    }
    let spec = &object["spec"];
    let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true);
    let kind = |version: &Value| {
        let version = format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?);
        let kind = spec["names"]["kind"].as_str()?;
        let plural = spec["names"]["plural"].as_str()?;
        Some(Kind { origin: Origin::Custom, ..Kind::known(&version, kind, plural, spec["scope"] == "Namespaced") })
    };
    served.filter_map(kind).map(Arc::new).collect()
}
