//! Finds out what the cluster serves.
//!
//! Discovery lags behind a new CRD, so it is checked against a consistent list of the CRDs' names.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use serde::Deserialize;
use serde_json::Value;

use super::{Call, Cluster, Failure};
use crate::model::{Catalog, GroupKind, Kind, Origin};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1,application/json";

/// The answer of `/api` or `/apis`. Some gateways serve only the older form, which names versions but no kinds.
#[derive(Deserialize)]
struct Root {
    items: Option<Vec<Group>>,
    /// The older form of `/api`.
    versions: Option<Vec<String>>,
    /// The older form of `/apis`.
    groups: Option<Vec<APIGroup>>,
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
    /// From a gateway that makes no tables.
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Named,
}

#[derive(Deserialize)]
struct Row {
    cells: Vec<Value>,
}

impl Cluster {
    pub async fn discover(&self) -> Result<Catalog, Failure> {
        let (core, named, crds) = futures::try_join!(self.groups("/api"), self.groups("/apis"), self.crd_names())?;
        let mut catalog = Catalog::default();
        let mut seen = HashSet::new();
        let mut missing = crds;
        for group in core.into_iter().chain(named) {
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

    async fn groups(&self, path: &str) -> Result<Vec<Group>, Failure> {
        let listed: Vec<(String, Vec<String>)> = match self.json(&Call::path(path).accept(AGGREGATED)).await? {
            Root { items: Some(groups), .. } => return Ok(groups),
            Root { versions: Some(versions), .. } => vec![(String::new(), versions)],
            Root { groups: Some(groups), .. } => groups.into_iter().map(versions_by_preference).collect(),
            _ => return Err(Failure::Unavailable(format!("the answer to {path} is not a list of API groups"))),
        };
        let group = |(name, versions): (String, Vec<String>)| async move {
            let versions = try_join_all(versions.into_iter().map(|version| self.version(&name, version))).await?;
            Ok(Group { metadata: Named { name }, versions })
        };
        try_join_all(listed.into_iter().map(group)).await
    }

    /// What aggregated discovery would say of one version.
    async fn version(&self, group: &str, version: String) -> Result<Version, Failure> {
        match self.json::<APIResourceList>(&resources_call(group, &version)).await {
            Ok(list) => {
                let resources = list.resources.into_iter().filter(|resource| !resource.name.contains('/'));
                Ok(Version { version, resources: resources.map(Resource::from).collect(), ..Version::default() })
            }
            Err(failure) if failure.is_general() => Err(failure),
            Err(_) => Ok(Version { version, freshness: "Stale".to_owned(), ..Version::default() }),
        }
    }

    /// The kinds that are served in these `apiVersion`s.
    pub async fn kinds_in(&self, versions: BTreeSet<&str>) -> Result<Vec<Arc<Kind>>, Failure> {
        let mut kinds = Vec::new();
        for version in versions {
            let (group, name) = version.split_once('/').unwrap_or(("", version));
            let call = resources_call(group, name);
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
            Ok(Table { rows, items }) => {
                let rows = rows.iter().flatten().filter_map(|row| row.cells.first()?.as_str()).map(Into::into);
                Ok(rows.chain(items.into_iter().flatten().map(|item| item.metadata.name)).collect())
            }
            Err(Failure::Forbidden(_)) => Ok(BTreeSet::new()),
            Err(failure) => Err(failure),
        }
    }
}

fn resources_call(group: &str, version: &str) -> Call {
    if group.is_empty() { Call::path("/api") } else { Call::path("/apis").segment(group) }.segment(version)
}

fn versions_by_preference(group: APIGroup) -> (String, Vec<String>) {
    let mut versions = group.versions;
    versions.sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
    (group.name, versions.into_iter().map(|version| version.version).collect())
}

impl From<APIResource> for Resource {
    fn from(resource: APIResource) -> Self {
        Self {
            resource: resource.name,
            response_kind: Some(ResponseKind { kind: resource.kind }),
            scope: if resource.namespaced { "Namespaced" } else { "Cluster" }.to_owned(),
            singular_resource: resource.singular_name,
            short_names: resource.short_names.unwrap_or_default(),
            verbs: Some(resource.verbs),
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
