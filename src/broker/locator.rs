//! The locator: a ConfigMap in the broker's namespace, which says where an instance ID leads.
//!
//! It is created before the instance and deleted after it, and every write is guarded by its resourceVersion. That is
//! all the coordination that replicas have.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use backon::BackoffBuilder;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::reply::BrokerError;
use super::{Broker, backoff};
use crate::api::Requester;
use crate::cluster::{Call, Failure};
use crate::model::text::hex;
use crate::model::{Kind, Object, names};

/// On the TemplateInstance, with the hash of its ID.
pub const INSTANCE_LABEL: &str = "kube-tether.dev/broker-instance";
const STATE_LABEL: &str = "kube-tether.dev/broker-state";
const DATA_KEY: &str = "locator";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Locator {
    /// For people. It may be cut short.
    pub instance_id: String,
    pub service_id: String,
    pub plan_id: String,
    pub bindable: bool,
    /// Where the TemplateInstance is. Its name has a random part, so no two locators ever lead to the same place.
    pub namespace: String,
    pub name: String,
    pub requester: Requester,
    /// A keyed digest of the parameters.
    pub parameters: String,
    /// Whether the instance and its Secret were both created.
    pub placed: bool,
    pub instance_uid: Option<String>,
    /// The UIDs that the instance had before it was restored. Its objects may still carry them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former_uids: BTreeSet<String>,
    /// The requests that are creating the instance, each with the time after which its create can no longer land.
    pub claims: BTreeMap<String, Timestamp>,
    /// Who asked for the instance to go. It is never taken back.
    pub deprovisioner: Option<Requester>,
    /// Hashed binding IDs, each with a keyed digest of its request.
    pub bindings: BTreeMap<String, String>,
    /// The ConfigMap's own UID. If that differs, it came out of a backup, and the instance may have a new UID as well.
    pub written_to: String,
    #[serde(skip)]
    pub stored: Stored,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub name: String,
    resource_version: String,
}

/// An ID as text that fits a name, a key and a label.
pub fn hash(id: &str) -> String {
    hex(&Sha256::digest(id)[..20])
}

pub fn name_of(instance_id: &str) -> String {
    format!("broker-instance-{}", hash(instance_id))
}

fn kind() -> Kind {
    Kind::known("v1", "ConfigMap", "configmaps", true)
}

impl Locator {
    /// Until when a create of the instance may still land.
    pub fn claimed_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.claims.values().max().copied().filter(|until| *until > now)
    }

    /// Every UID that the instance is known to have had.
    pub fn uids(&self) -> impl Iterator<Item = &String> {
        self.instance_uid.iter().chain(&self.former_uids)
    }

    /// Notes the UID that the instance has now.
    pub fn note_uid(&mut self, uid: Option<&String>) {
        let Some(uid) = uid else { return };
        self.former_uids.extend(self.instance_uid.replace(uid.clone()));
        self.former_uids.remove(uid);
    }

    pub fn require_plan(&self, [service_id, plan_id]: [&str; 2]) -> Result<(), BrokerError> {
        if service_id == self.service_id && plan_id == self.plan_id {
            return Ok(());
        }
        Err(BrokerError::bad(format!("this instance has service_id {} and plan_id {}", self.service_id, self.plan_id)))
    }

    /// The TemplateInstance, in a sentence.
    pub fn shown(&self) -> String {
        format!("the TemplateInstance {}/{}", self.namespace, self.name)
    }

    fn parse(map: ConfigMap) -> Result<Self, BrokerError> {
        let [name, uid, resource_version] =
            [map.metadata.name, map.metadata.uid, map.metadata.resource_version].map(Option::unwrap_or_default);
        let parsed = map.data.and_then(|data| serde_json::from_str::<Self>(data.get(DATA_KEY)?).ok());
        let mut locator = parsed.ok_or_else(|| {
            BrokerError::unavailable(format!("the broker's ConfigMap {name} is damaged; restore it, or delete it"))
        })?;
        if locator.written_to != uid {
            locator.written_to = uid;
            locator.former_uids.extend(locator.instance_uid.take());
        }
        Ok(Self { stored: Stored { name, resource_version }, ..locator })
    }

    fn config_map(&self, name: &str) -> Value {
        let state = match self {
            Self { deprovisioner: Some(_), .. } => "deprovisioning",
            Self { placed: true, .. } => "placed",
            _ => "placing",
        };
        let labels = json!({"app.kubernetes.io/name": names::APP, STATE_LABEL: state});
        json!({
            "metadata": {"name": name, "labels": labels, "resourceVersion": self.stored.resource_version},
            "data": {DATA_KEY: json!(self).to_string()},
        })
    }
}

impl Broker {
    pub(super) async fn locator(&self, name: &str) -> Result<Option<Locator>, BrokerError> {
        self.cluster.read(&kind(), &self.settings.home, name).await?.map(Locator::parse).transpose()
    }

    /// The locator as it is now, or `None` if it is gone, even if its ID has been used again.
    pub(super) async fn reread(&self, locator: &Locator) -> Result<Option<Locator>, BrokerError> {
        Ok(self.locator(&locator.stored.name).await?.filter(|now| now.name == locator.name))
    }

    /// The names of the locators that are on their way in or out.
    pub(super) async fn unsettled_locators(&self) -> Result<Vec<Box<str>>, Failure> {
        let selector = format!("{STATE_LABEL} in (placing,deprovisioning)");
        let mut names = Vec::new();
        let note = |map: Object| names.push(map.name);
        self.cluster.list(&Arc::new(kind()), &self.settings.home, Some(&selector), note).await?;
        Ok(names)
    }

    /// `None` if the name is taken.
    pub(super) async fn create_locator(&self, name: &str, locator: &Locator) -> Result<Option<Locator>, BrokerError> {
        match self.cluster.json(&Call::collection(&kind(), &self.settings.home).post(&locator.config_map(name))).await {
            Err(Failure::AlreadyExists(_)) => Ok(None),
            created => Locator::parse(created?).map(Some),
        }
    }

    /// Applies `change`, and again for as long as others write first. `None` if the locator is gone.
    pub(super) async fn edit_locator(
        &self,
        mut locator: Locator,
        mut change: impl FnMut(&mut Locator) -> Result<(), BrokerError>,
    ) -> Result<Option<Locator>, BrokerError> {
        let mut pauses = backoff(Duration::from_millis(4), Duration::from_millis(200)).build();
        loop {
            let mut changed = locator.clone();
            let name = &locator.stored.name;
            change(&mut changed)?;
            if changed == locator {
                return Ok(Some(locator));
            }
            let call = Call::object(&kind(), &self.settings.home, name).put(&changed.config_map(name));
            match self.cluster.json(&call).await {
                Err(Failure::Conflict(_) | Failure::NotFound { .. }) => {
                    tokio::time::sleep(pauses.next().unwrap_or_default()).await
                }
                written => return Locator::parse(written?).map(Some),
            }
            let Some(now) = self.reread(&locator).await? else { return Ok(None) };
            locator = now;
        }
    }

    /// Whether the locator is gone now. It stays if it has changed since it was read.
    pub(super) async fn remove_locator(&self, locator: &Locator) -> Result<bool, BrokerError> {
        let options = json!({"preconditions": {"resourceVersion": locator.stored.resource_version}});
        let call = Call::object(&kind(), &self.settings.home, &locator.stored.name).delete(&options);
        match self.cluster.json::<IgnoredAny>(&call).await {
            Ok(_) | Err(Failure::NotFound { .. }) => Ok(true),
            Err(Failure::Conflict(_)) => Ok(self.reread(locator).await?.is_none()),
            Err(failure) => Err(failure.into()),
        }
    }
}
