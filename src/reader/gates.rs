//! Reads the webhooks and aggregated APIs that requests must get past, and whether their servers are there.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Reader;
use crate::cluster::WithBody;
use crate::graph::{self, Gate, Name, Reference, Server};
use crate::model::{Kind, Object, is_label_value};

const READS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Gates {
    pub all: Vec<(Gate, Server)>,
    /// The Services that each webhook configuration, APIService and CRD names, whatever its `failurePolicy`.
    pub references: Vec<(Arc<Object>, Vec<Reference>)>,
    /// The kinds whose list failed, and why.
    pub unreadable: BTreeMap<String, String>,
}

/// The fields that say where requests go. A CRD's schemas are large, and are skipped.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Routing {
    webhooks: Value,
    spec: Spec,
    status: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Spec {
    group: Value,
    version: Value,
    service: Value,
    conversion: Value,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Version {
    name: String,
    storage: bool,
}

impl Reader {
    /// It takes four lists, and two reads for each Service that a gate names.
    pub async fn gates(&self) -> Gates {
        let catalog = self.catalog();
        let kinds: Vec<&Arc<Kind>> = catalog.kinds.iter().filter(|kind| graph::has_gates(&kind.id)).collect();
        let lists = join_all(kinds.iter().map(|kind| self.bodies::<Routing>(kind, None))).await;
        let mut gates = Gates::default();
        let mut found = Vec::new();
        for (kind, (holders, failure)) in kinds.iter().zip(lists) {
            if let Some(failure) = failure {
                gates.unreadable.insert(kind.id.to_string(), failure.to_string());
            }
            for (holder, routing) in holders {
                let body = json!(routing);
                found.extend(graph::gates(&holder, &body));
                let references = graph::references(&holder, &body);
                if !references.is_empty() {
                    gates.references.push((holder, references));
                }
            }
        }
        let services: BTreeSet<Name> = found.iter().filter_map(|gate| gate.service.clone()).collect();
        let reads: Vec<_> = services.into_iter().map(|service| self.server_of(service)).collect();
        let servers: HashMap<Name, Server> =
            futures::stream::iter(reads).buffer_unordered(READS_AT_ONCE).collect().await;
        for gate in found {
            let server = gate.service.as_ref().and_then(|service| servers.get(service));
            gates.all.push((gate, server.copied().unwrap_or(Server::Unknown)));
        }
        gates
    }

    async fn server_of(&self, service: Name) -> (Name, Server) {
        let kind = Kind::known("v1", "Service", "services", true);
        let server = match self.cluster.read::<Value>(&kind, &service.namespace, &service.name).await {
            Ok(None) => Server::Gone,
            Ok(Some(body)) if body["spec"]["type"] != "ExternalName" => self.server_by_endpoints(&service).await,
            Ok(Some(_)) | Err(_) => Server::Unknown,
        };
        (service, server)
    }

    async fn server_by_endpoints(&self, service: &Name) -> Server {
        if !is_label_value(&service.name) {
            return Server::Unknown;
        }
        let kind = Arc::new(Kind::known("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", true));
        let selector = format!("kubernetes.io/service-name={}", service.name);
        let mut is_ready = false;
        let look = |slice: WithBody<Value>| is_ready |= graph::has_ready_address(&slice.body);
        match self.cluster.list(&kind, &service.namespace, Some(&selector), look).await {
            Ok(_) if is_ready => Server::Up,
            Ok(_) => Server::NoEndpoints,
            Err(_) => Server::Unknown,
        }
    }
}
