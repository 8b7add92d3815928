//! The catalog: one service with one plan for each Template. Only what describes a template is kept, not its objects.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::memory::{MemoryBudget, Reservation};
use super::reply::BrokerError;
use crate::api::{Parameter, Template};
use crate::cluster::{Change, Cluster, Decode, Failure, template_kind};
use crate::document::Size;
use crate::model::Kind;
use crate::model::text::{hex, printable};
use crate::template::{MAX_INSTANCE_MEMORY, check_weight};

const BINDABLE: &str = "template.openshift.io/bindable";
/// The specification's limit.
const SCHEMA_BYTES: usize = 64_000;
/// The fields of a service's metadata, and the annotations that they come from.
const METADATA: [(&str, &str); 6] = [
    ("displayName", "openshift.io/display-name"),
    ("longDescription", "openshift.io/long-description"),
    ("providerDisplayName", "openshift.io/provider-display-name"),
    ("documentationUrl", "openshift.io/documentation-url"),
    ("supportUrl", "openshift.io/support-url"),
    ("console.openshift.io/iconClass", "iconClass"),
];

pub struct Catalog(BTreeMap<String, Mutex<Offers>>);

/// The Templates of one namespace, by name.
#[derive(Default)]
struct Offers {
    by_name: BTreeMap<String, Offer>,
    listed: bool,
}

struct Offer {
    service_id: String,
    json: String,
    /// What the parsed Template takes.
    memory: usize,
}

/// A Template as the watch delivers it.
struct Listed {
    name: String,
    /// Without its objects. `None` if it is not valid.
    template: Option<Template>,
    memory: usize,
}

impl Decode for Listed {
    fn decode(_: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        #[derive(Deserialize)]
        struct Stored<'a> {
            metadata: ObjectMeta,
            #[serde(borrow)]
            parameters: Option<&'a RawValue>,
        }
        let Ok(Stored { metadata, parameters }) = serde_json::from_str(json) else { return Ok(None) };
        let name = metadata.name.clone().unwrap_or_default();
        let parameters = serde_json::from_str(parameters.map_or("[]", RawValue::get)).ok();
        let template = parameters.map(|parameters| Template { metadata, parameters, ..Template::default() });
        Ok(Some(Self { name, template, memory: Size::of_json(json.as_bytes()).memory() }))
    }
}

fn lock(offers: &Mutex<Offers>) -> MutexGuard<'_, Offers> {
    offers.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Catalog {
    pub fn new(namespaces: &[String]) -> Self {
        Self(namespaces.iter().map(|namespace| (namespace.clone(), Mutex::default())).collect())
    }

    /// It never returns.
    pub async fn follow(&self, cluster: &Cluster) {
        let kind = &template_kind();
        let follow = async |(namespace, offers): (&String, &Mutex<Offers>)| {
            let mut unseen = HashSet::new();
            let sink = |change| {
                let mut offers = lock(offers);
                match change {
                    Change::Listing => unseen = offers.by_name.keys().cloned().collect(),
                    Change::Listed => {
                        offers.by_name.retain(|name, _| !unseen.contains(name));
                        offers.listed = true;
                    }
                    Change::Applied(Listed { name, template: Some(template), memory }) => {
                        unseen.remove(&name);
                        // Services must have different names, and a namespace's has no dot.
                        let title = if self.0.len() > 1 { format!("{namespace}.{name}") } else { name.clone() };
                        let service_id = service_id(namespace, &name);
                        let json = service(&title, &template);
                        offers.by_name.insert(name, Offer { service_id, json: json.to_string(), memory });
                    }
                    Change::Applied(Listed { name, template: None, .. }) => {
                        tracing::warn!(namespace, name, "a Template is not valid, and is left out of the catalog");
                        offers.by_name.remove(&name);
                    }
                    Change::Removed(Listed { name, .. }) => _ = offers.by_name.remove(&name),
                    Change::ListFailed(failure) => {
                        tracing::warn!(namespace, "cannot list the Templates: {}", printable(&failure.to_string()));
                    }
                }
            };
            cluster.follow_in(kind, namespace, None, sink).await
        };
        futures::future::join_all(self.0.iter().map(follow)).await;
    }

    pub fn is_complete(&self) -> bool {
        self.0.values().all(|offers| lock(offers).listed)
    }

    /// A platform withdraws the services that are not in the catalog, so a part of it is never served.
    fn require_complete(&self) -> Result<(), BrokerError> {
        if self.is_complete() {
            return Ok(());
        }
        Err(BrokerError::unavailable("the Templates have not been listed yet; the broker's log says why"))
    }

    pub fn page(&self) -> Result<String, BrokerError> {
        self.require_complete()?;
        let namespaces: Vec<_> = self.0.values().map(lock).collect();
        let services: Vec<&str> =
            namespaces.iter().flat_map(|offers| offers.by_name.values()).map(|o| &*o.json).collect();
        Ok(format!(r#"{{"services":[{}]}}"#, services.join(",")))
    }

    /// The Template behind a plan as it is now, and room for the copies that a provision makes of it.
    pub async fn template(
        &self,
        cluster: &Cluster,
        [service_id, plan_id]: [&str; 2],
        budget: &MemoryBudget,
    ) -> Result<(Template, Reservation), BrokerError> {
        self.require_complete()?;
        let unknown = || BrokerError::bad("the catalog has no service with this service_id; fetch /v2/catalog again");
        let found = self.0.iter().find_map(|(namespace, offers)| {
            let offers = lock(offers);
            let (name, offer) = offers.by_name.iter().find(|(_, offer)| offer.service_id == service_id)?;
            Some((namespace, name.clone(), offer.memory))
        });
        let (namespace, name, memory) = found.ok_or_else(unknown)?;
        let only = id("plan", namespace, &name);
        if plan_id != only {
            return Err(BrokerError::bad(format!(
                "the service {name} has no plan with this plan_id; its plan is {only}"
            )));
        }
        let reservation = budget.reserve(4 * memory.min(MAX_INSTANCE_MEMORY)).await?;
        let json: Box<RawValue> = cluster.read(&template_kind(), namespace, &name).await?.ok_or_else(unknown)?;
        check_weight(json.get()).map_err(|error| BrokerError::bad(format!("{name}: {error}")))?;
        let invalid = |error| BrokerError::bad(format!("the Template {name} is not valid: {error}"));
        Ok((serde_json::from_str(json.get()).map_err(invalid)?, reservation))
    }
}

pub fn service_id(namespace: &str, name: &str) -> String {
    id("service", namespace, name)
}

/// A UUID of version 8. Platforms store it, so the way that it is made can never change.
fn id(role: &str, namespace: &str, name: &str) -> String {
    let mut bytes = Sha256::digest(format!("kube-tether.dev/{role}/{namespace}/{name}"));
    bytes[6] = bytes[6] & 0x0f | 0x80;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-")
}

pub fn is_bindable(template: &Template) -> bool {
    template.annotations().get(BINDABLE).is_none_or(|value| value != "false")
}

fn service(title: &str, template: &Template) -> Value {
    let namespace = template.namespace().unwrap_or_default();
    let name = template.name_any();
    let note = |key: &str| template.annotations().get(key).map(|text| text.trim()).filter(|text| !text.is_empty());
    let metadata: BTreeMap<_, _> = METADATA.iter().filter_map(|(field, key)| Some((field, note(key)?))).collect();
    let tags = note("tags").unwrap_or_default().split(',').map(str::trim).filter(|tag| !tag.is_empty());
    let description = note("description").map_or_else(|| format!("The objects of the template {name}"), str::to_owned);
    json!({
        "id": service_id(&namespace, &name),
        "name": title,
        "description": description,
        "tags": Vec::from_iter(tags),
        "metadata": metadata,
        "bindable": is_bindable(template),
        "instances_retrievable": true,
        "bindings_retrievable": true,
        "plan_updateable": false,
        "plans": [{
            "id": id("plan", &namespace, &name),
            "name": "default",
            "description": "The template, with the parameters that you give",
            "free": true,
            "schemas": {
                "service_instance": {"create": {"parameters": schema(&template.parameters)}},
                "service_binding": {"create": {"parameters": schema(&[])}},
            },
        }],
    })
}

/// A schema that is too large loses its prose, and then its properties.
fn schema(parameters: &[Parameter]) -> Value {
    let parameters: BTreeMap<&str, &Parameter> = parameters.iter().map(|each| (each.name.as_str(), each)).collect();
    let open = json!({"$schema": "http://json-schema.org/draft-04/schema#", "type": "object"});
    let closed = |with_prose: bool| {
        let mut schema = open.clone();
        let mut properties = Map::new();
        let mut required = Vec::<&str>::new();
        for (name, parameter) in &parameters {
            let mut property = json!({"type": "string"});
            let Parameter { display_name, description, value, .. } = parameter;
            for (field, text) in [("title", display_name), ("description", description), ("default", value)] {
                if with_prose && !text.is_empty() {
                    property[field] = text.as_str().into();
                }
            }
            if parameter.required {
                property["minLength"] = 1.into();
                if value.is_empty() && parameter.generate.is_empty() {
                    required.push(*name);
                }
            }
            properties.insert((*name).to_owned(), property);
        }
        schema["properties"] = properties.into();
        schema["additionalProperties"] = false.into();
        // Draft 4 allows no empty list here.
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        schema
    };
    let fitting = [true, false].into_iter().map(closed).find(|schema| schema.to_string().len() <= SCHEMA_BYTES);
    fitting.unwrap_or(open)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_never_changes() {
        assert_eq!(id("service", "catalog", "postgresql"), "9b21dc38-6337-8140-a2b9-1fd239db210f");
    }

    #[test]
    fn a_schema_stays_within_the_limit() {
        let parameter = |n| Parameter { name: format!("P{n}"), description: "x".repeat(1000), ..Parameter::default() };
        let of = |count: u32| schema(&Vec::from_iter((0..count).map(parameter)));
        assert!(of(10)["properties"]["P0"]["description"].is_string());
        assert_eq!(of(100)["properties"]["P0"], json!({"type": "string"}));
        assert_eq!(of(5000).as_object().unwrap().len(), 2);
    }
}
