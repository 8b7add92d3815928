//! The Open Service Broker: Templates as a catalog, and TemplateInstances as service instances.
//!
//! ```text
//! server ─ routes ─┬─ catalog ◀── a watch of the Templates
//!                  └─ provision, poll, bind, deprovision ─▶ locator ─▶ TemplateInstance ─▶ Tether
//! ```
//!
//! Only the catalog is held in memory. Any replica answers any request, and may die at any point of one.

mod absent;
mod bind;
mod catalog;
mod confinement;
mod context;
mod credentials;
mod deprovision;
mod expose;
mod files;
mod instance;
mod jsonpath;
mod key;
mod locator;
mod memory;
mod poll;
mod provision;
mod reply;
mod request;
mod routes;
mod server;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::Retryable;
use catalog::Catalog;
pub use files::Files;
use memory::MemoryBudget;
pub use routes::Metrics;
use tokio::net::TcpListener;

use crate::api::Requester;
use crate::cluster::{Cluster, backoff};

pub struct Settings {
    /// Where the locators and the key are.
    pub home: String,
    pub template_namespaces: Vec<String>,
    pub default_namespace: Option<String>,
    pub default_requester: Option<Requester>,
    /// Whether the two defaults are the only user and the only namespace that the broker acts for.
    pub is_confined: bool,
}

pub struct Broker {
    cluster: Cluster,
    settings: Settings,
    files: Files,
    metrics: Metrics,
    catalog: Catalog,
    /// For what clients send. A request reserves from this first, and from the other second, so none waits in a circle.
    request_memory: MemoryBudget,
    template_memory: MemoryBudget,
}

impl Broker {
    pub fn new(cluster: Cluster, settings: Settings, files: Files, metrics: Metrics) -> Arc<Self> {
        let catalog = Catalog::new(&settings.template_namespaces);
        let [request_memory, template_memory] = [128, 96].map(MemoryBudget::of_mib);
        Arc::new(Self { cluster, settings, files, metrics, catalog, request_memory, template_memory })
    }

    /// Serves the API beside `probes` until `stop`, and then lets the requests in flight finish.
    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        probes: axum::Router,
        ready: &AtomicBool,
        stop: impl Future<Output = ()>,
    ) -> std::io::Result<()> {
        tokio::select! {
            result = server::serve(listener, routes::router(&self).merge(probes), self.files.tls(), stop) => result,
            () = self.catalog.follow(&self.cluster) => Ok(()),
            never = self.files.follow() => match never {},
            never = self.maintain(ready) => match never {},
        }
    }

    /// Becomes ready, and then ends abandoned operations once a minute.
    async fn maintain(&self, ready: &AtomicBool) -> Infallible {
        let _ = (|| self.key())
            .retry(backoff(Duration::from_millis(400), Duration::from_secs(10)))
            .notify(|error, _| tracing::warn!("not ready: {}", error.description))
            .await;
        while !self.catalog.is_complete() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        ready.store(true, Ordering::Relaxed);
        loop {
            self.finish_abandoned().await;
            tokio::time::sleep(Duration::from_secs(60)).await;
        }
    }
}
