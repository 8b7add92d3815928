//! Finds out what the cluster serves.
//!
//! Discovery lags behind a new CRD, so it is checked against a consistent list of the CRDs' names.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use serde::Deserialize;
use serde_json::Value;

use super::{Call, Cluster, Failure};
use crate::model::{Catalog, GroupKind, Kind, Origin};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";

#[derive(Deserialize)]
struct Groups {
    items: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    resource: String,
    response_kind: Option<ResponseKind>,
    scope: String,
    singular_resource: String,
    short_names: Vec<String>,
    verbs: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseKind {
    kind: String,
}

#[derive(Deserialize)]
struct Table {
    rows: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct Row {
    cells: Vec<Value>,
}

impl Cluster {
    pub async fn discover(&self) -> Result<Catalog, Failure> {
        let (core, named) = (Call::path("/api").accept(AGGREGATED), Call::path("/apis").accept(AGGREGATED));
        let (core, named, crds) =
            futures::try_join!(self.json::<Groups>(&core), self.json::<Groups>(&named), self.crd_names())?;
        let mut catalog = Catalog::default();
        let mut seen = HashSet::new();
        let mut missing = crds;
        for group in core.items.into_iter().chain(named.items) {
            // Versions come in order of preference, and a kind may be served only in a later one.
            for version in group.versions {
                if version.freshness == "Stale" {
                    catalog.stale_groups.insert(group.metadata.name.clone());
                    continue;
                }
                for resource in version.resources {
                    let Some(mut kind) = resource.into_kind(&group.metadata.name, &version.version) else { continue };
                    if missing.remove(&kind.resource()) {
                        kind.origin = Origin::Custom;
                    }
                    if seen.insert(kind.resource()) {
                        catalog.kinds.push(Arc::new(kind));
                    } else if let Some(first) = catalog.kinds.iter_mut().rfind(|first| first.id == kind.id) {
                        Arc::make_mut(first).other_versions.push(kind.version);
                    }
                }
            }
        }
        for name in missing {
            if let Some(crd) = self.read::<Value>(&Kind::crd(), "", &name).await? {
                add_crd(&mut catalog, &crd);
            }
        }
        Ok(catalog)
    }

    /// The kinds that are served in these `apiVersion`s.
    pub async fn kinds_in(&self, versions: BTreeSet<&str>) -> Result<Vec<Arc<Kind>>, Failure> {
        let mut kinds = Vec::new();
        for version in versions {
            let call = match version.split_once('/') {
                Some((group, version)) => Call::path("/apis").segment(group).segment(version),
                None => Call::path("/api").segment(version),
            };
            let resources = match self.json::<APIResourceList>(&call).await {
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

    /// A table is the one form of list that leaves out the annotations, which on a CRD can hold its whole schema.
    async fn crd_names(&self) -> Result<BTreeSet<String>, Failure> {
        let call = Call::collection(&Kind::crd(), "").query("includeObject", "None").accept(TABLE);
        match self.json::<Table>(&call).await {
            Ok(table) => {
                Ok(table.rows.iter().flatten().filter_map(|row| row.cells.first()?.as_str()).map(Into::into).collect())
            }
            Err(Failure::Forbidden(_)) => Ok(BTreeSet::new()),
            Err(failure) => Err(failure),
        }
    }
}

impl Resource {
    fn into_kind(self, group: &str, version: &str) -> Option<Kind> {
        let kind = self.response_kind.map(|response| response.kind).filter(|kind| !kind.is_empty())?;
        let verbs = self.verbs.unwrap_or_default();
        let api_version = if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") };
        Some(Kind {
            aliases: self.short_names.into_iter().chain([self.singular_resource]).filter(|n| !n.is_empty()).collect(),
            collectable: ["list", "delete"].iter().all(|wanted| verbs.iter().any(|verb| verb == wanted)),
            ..Kind::known(&api_version, &kind, &self.resource, self.scope == "Namespaced")
        })
    }
}

/// Adds the kind of a CRD that discovery does not show.
fn add_crd(catalog: &mut Catalog, crd: &Value) {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let established = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    if !items(&crd["status"]["conditions"]).any(established) {
        return;
    }
    let spec = &crd["spec"];
    let [group, kind, plural] =
        [&spec["group"], &spec["names"]["kind"], &spec["names"]["plural"]].map(|v| v.as_str().unwrap_or_default());
    match items(&spec["versions"]).find(|version| version["served"] == true).and_then(|v| v["name"].as_str()) {
        Some(version) => catalog.kinds.push(Arc::new(Kind {
            origin: Origin::Custom,
            ..Kind::known(&format!("{group}/{version}"), kind, plural, spec["scope"] == "Namespaced")
        })),
        None => drop(catalog.unserved.insert(format!("{plural}.{group}"), GroupKind::new(group, kind))),
    }
}
