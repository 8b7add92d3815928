//! The Open Service Broker: Templates as a catalog, and TemplateInstances as service instances.
//!
//! ```text
//! server ─ routes ─┬─ catalog ◀── a watch of the Templates
//!                  └─ provision, poll, bind, deprovision ─▶ locator ─▶ TemplateInstance ─▶ Tether
//! ```
//!
//! Only the catalog is held in memory. Any replica answers any request, and may die at any point of one.

mod bind;
mod catalog;
mod deprovision;
mod expose;
mod files;
mod instance;
mod jsonpath;
mod key;
mod locator;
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

use catalog::Catalog;
pub use files::Files;
pub use routes::Metrics;
use tokio::net::TcpListener;

use crate::api::Requester;
use crate::cluster::{Backoff, Cluster};

pub struct Settings {
    /// Where the locators and the key are.
    pub home: String,
    pub template_namespaces: Vec<String>,
    pub default_namespace: Option<String>,
    pub default_requester: Option<Requester>,
}

pub struct Broker {
    cluster: Cluster,
    settings: Settings,
    files: Files,
    metrics: Metrics,
    catalog: Catalog,
}

impl Broker {
    pub fn new(cluster: Cluster, settings: Settings, files: Files, metrics: Metrics) -> Arc<Self> {
        let catalog = Catalog::new(&settings.template_namespaces);
        Arc::new(Self { cluster, settings, files, metrics, catalog })
    }

    /// Serves the API beside `probes` until `stop`, and then lets the requests in flight finish.
    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        probes: axum::Router,
        ready: &AtomicBool,
        stop: impl Future<Output = ()>,
    ) {
        tokio::select! {
            () = server::serve(listener, routes::router(&self).merge(probes), &self.files, stop) => {}
            () = self.catalog.follow(&self.cluster) => {}
            never = self.files.follow() => match never {},
            never = self.keep_house(ready) => match never {},
        }
    }

    async fn keep_house(&self, ready: &AtomicBool) -> Infallible {
        let mut pauses = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
        while let Err(refusal) = self.key().await {
            tracing::warn!("not ready: {}", refusal.description);
            tokio::time::sleep(pauses.next()).await;
        }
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
