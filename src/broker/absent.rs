//! What an instance ID without a locator means: it never existed, it was deprovisioned, or the locator was lost.
//!
//! A deprovision leaves an Event of the locator's name, which the API server removes after its `--event-ttl`.

use serde::de::IgnoredAny;
use serde_json::json;

use super::Broker;
use super::locator::{self, INSTANCE_LABEL, Locator};
use super::reply::BrokerError;
use crate::cluster::{Call, Failure, instance_kind};
use crate::model::text::printable;
use crate::model::{Kind, Object, names};

fn event_kind() -> Kind {
    Kind::known("v1", "Event", "events", true)
}

impl Broker {
    /// The ID's locator. `None` only if the cluster has no instance of the ID either.
    ///
    /// An instance whose locator is lost is not taken up again. Its label proves nothing: a tenant can write it, and a
    /// copy that was restored into another namespace has it too.
    pub(super) async fn locate(&self, instance_id: &str) -> Result<Option<Locator>, BrokerError> {
        let name = locator::name_of(instance_id);
        if let Some(locator) = self.locator(&name).await? {
            self.settings.require_user(&locator.requester)?;
            self.settings.require_namespace(&locator.namespace)?;
            return Ok(Some(locator));
        }
        let selector = format!("{INSTANCE_LABEL}={}", locator::hash(instance_id));
        let mut labelled = Vec::new();
        let note = |instance: Object| labelled.push((instance.namespace, instance.name));
        self.cluster.list(&instance_kind(), "", Some(&selector), note).await?;
        for (namespace, instance) in labelled {
            if !self.is_from_the_catalog(&namespace, &instance).await? {
                continue;
            }
            // A provision may have come since the first read.
            return self.locator(&name).await?.map(Some).ok_or_else(|| {
                BrokerError::unavailable(format!(
                    "the TemplateInstance {namespace}/{instance} has this ID, but the broker's ConfigMap {}/{name} is \
                     missing. Restore the ConfigMap, or run `kubectl delete templateinstances.kube-tether.dev \
                     {instance} -n {namespace}`. If the instance is a copy that should stay, take its label \
                     {INSTANCE_LABEL} off.",
                    self.settings.home
                ))
            });
        }
        Ok(None)
    }

    pub(super) async fn was_deprovisioned(&self, instance_id: &str) -> Result<bool, BrokerError> {
        let name = locator::name_of(instance_id);
        Ok(self.cluster.read::<IgnoredAny>(&event_kind(), &self.settings.home, &name).await?.is_some())
    }

    /// A failure holds nothing up: a platform that names the operation in its polls needs no Event.
    pub(super) async fn note_deprovisioned(&self, locator: &Locator) {
        let home = &self.settings.home;
        let name = &locator.stored.name;
        let now = format!("{:.0}", self.cluster.now());
        let event = json!({
            "metadata": {"name": name},
            "involvedObject": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": home, "name": name},
            "type": "Normal",
            "reason": "Deprovisioned",
            "message": format!("{} and its objects are gone", locator.shown()),
            "source": {"component": names::APP},
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        match self.cluster.json::<IgnoredAny>(&Call::collection(&event_kind(), home).post(&event)).await {
            Ok(_) | Err(Failure::AlreadyExists(_)) => {}
            Err(failure) => tracing::warn!(name, "cannot create an Event: {}", printable(&failure.to_string())),
        }
    }
}
