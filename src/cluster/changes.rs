//! Wakes a command that waits for one object. The command's own read decides; this only makes it prompt.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use http::Request;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::client::Body;
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::watch_object;

use super::Cluster;
use crate::model::Kind;

/// How long a caller waits who may read the object but not watch it.
const WITHOUT_A_WATCH: Duration = Duration::from_secs(1);

pub struct Changes(BoxStream<'static, ()>);

impl Changes {
    /// Returns when the object may have changed, and the first time as soon as it has been seen.
    pub async fn next(&mut self) {
        let _ = tokio::time::timeout(WITHOUT_A_WATCH, self.0.next()).await;
    }
}

impl Cluster {
    pub fn changes_of(&self, kind: &Kind, namespace: &str, name: &str) -> Changes {
        let resource = ApiResource {
            group: kind.id.group.clone(),
            version: kind.version.clone(),
            api_version: kind.api_version(),
            kind: kind.id.kind.clone(),
            plural: kind.plural.clone(),
        };
        let cluster = self.clone();
        let send = move |request: Request<Body>| {
            let cluster = cluster.clone();
            async move { cluster.exchange(request).await }
        };
        let client = kube::Client::new(tower::service_fn(send), namespace);
        let api: Api<PartialObjectMeta<DynamicObject>> = if kind.namespaced {
            Api::default_namespaced_with(client, &resource)
        } else {
            Api::all_with(client, &resource)
        };
        Changes(watch_object(api, name).default_backoff().map(drop).chain(futures::stream::pending()).boxed())
    }
}
