//! The few fields outside `metadata` that the audit reads. One type serves all kinds; what a kind lacks is empty.

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Body {
    pub webhooks: Vec<Webhook>,
    pub role_ref: Option<Named>,
    pub subjects: Vec<Named>,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// Of an APIService.
    pub service: Option<Named>,
    pub conversion: Conversion,
    pub persistent_volume_reclaim_policy: String,
    pub claim_ref: Option<Named>,
    /// Of a Namespace.
    pub finalizers: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub phase: String,
    /// A CRD's are null at first.
    pub conditions: Option<Vec<Condition>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub message: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Conversion {
    pub strategy: String,
    pub webhook: Webhook,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    pub failure_policy: String,
    pub client_config: ClientConfig,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClientConfig {
    pub service: Option<Named>,
}

/// A reference to another object.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}
