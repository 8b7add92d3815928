//! The key that makes parameter values comparable without giving them away.
//!
//! A plain digest in a locator would let whoever reads ConfigMaps test guesses at a password. The key is in a Secret,
//! which the first replica creates.

use k8s_openapi::api::core::v1::Secret;
use ring::hmac;
use serde_json::{Value, json};

use super::Broker;
use super::reply::BrokerError;
use crate::cluster::{Call, Failure, secret_kind};
use crate::model::names::{APP, BROKER_KEY};
use crate::model::text::hex;
use crate::template::ValuesSecret;

pub struct Key(hmac::Key);

impl Key {
    pub fn digest(&self, of: &Value) -> String {
        hex(&hmac::sign(&self.0, of.to_string().as_bytes()).as_ref()[..16])
    }
}

impl Broker {
    pub(super) async fn key(&self) -> Result<Key, BrokerError> {
        let kind = secret_kind();
        let home = &self.settings.home;
        let secret: Secret = match self.cluster.read(&kind, home, BROKER_KEY).await? {
            Some(secret) => secret,
            None => {
                let metadata = json!({"name": BROKER_KEY, "labels": {"app.kubernetes.io/name": APP}});
                let key = ValuesSecret::salt(&mut rand::rng());
                let new = json!({"metadata": metadata, "immutable": true, "stringData": {"key": key}});
                match self.cluster.json(&Call::collection(&kind, home).post(&new)).await {
                    Err(Failure::AlreadyExists(_)) => self.cluster.json(&Call::object(&kind, home, BROKER_KEY)).await?,
                    created => created?,
                }
            }
        };
        let key = secret.data.unwrap_or_default().remove("key").filter(|key| key.0.len() >= 16).ok_or_else(|| {
            BrokerError::unavailable(format!(
                "the Secret {home}/{BROKER_KEY} has no key of 16 bytes or more; delete it"
            ))
        })?;
        Ok(Key(hmac::Key::new(hmac::HMAC_SHA256, &key.0)))
    }
}
