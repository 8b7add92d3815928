//! Reads and writes kube-tether's own resources.

use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use super::wire::Decode;
use super::{Call, Cluster, Failure};
use crate::api::{CleanupPolicy, CleanupPolicyStatus, OwnerName, Record, Tether, TetherStatus};
use crate::model::{Kind, Origin, names};

pub(super) fn own_kind(kind: &str, plural: &str, namespaced: bool) -> Arc<Kind> {
    Arc::new(Kind { origin: Origin::Custom, ..Kind::known(names::API_VERSION, kind, plural, namespaced) })
}

pub fn record_kind() -> Arc<Kind> {
    own_kind("Tether", "tethers", false)
}

pub fn policy_kind() -> Arc<Kind> {
    own_kind("CleanupPolicy", "cleanuppolicies", false)
}

/// One resource that does not parse must not hide the others.
fn lenient<T: DeserializeOwned>(kind: &Kind, json: &str) -> Option<T> {
    serde_json::from_str(json)
        .inspect_err(|error| tracing::warn!("ignoring a {} that is not valid: {error}", kind.id))
        .ok()
}

impl Decode for CleanupPolicy {
    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        Ok(lenient(kind, json).map(|mut policy: Self| {
            policy.metadata.managed_fields = None;
            policy
        }))
    }
}

impl Decode for Record {
    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        Ok(lenient::<Tether>(kind, json).map(Self::from))
    }
}

impl Cluster {
    pub async fn record(&self, owner_uid: &str) -> Result<Option<Record>, Failure> {
        // A label can hold anything, and what cannot be a name has no record.
        if !owner_uid.starts_with(|c: char| c.is_ascii_alphanumeric()) || owner_uid.contains(['/', '%']) {
            return Ok(None);
        }
        match self.get(&record_kind(), "", owner_uid).await {
            Err(Failure::NotServed(_)) if !self.is_installed().await? => Ok(None),
            result => result,
        }
    }

    /// Every policy. There are none where kube-tether is not installed.
    pub async fn policies(&self) -> Result<Vec<CleanupPolicy>, Failure> {
        match self.list_all(&policy_kind()).await {
            Err(Failure::NotServed(_)) if self.discover().await?.get(&policy_kind().id).is_none() => Ok(Vec::new()),
            result => result,
        }
    }

    async fn is_installed(&self) -> Result<bool, Failure> {
        Ok(self.discover().await?.get(&record_kind().id).is_some())
    }

    /// Creates an owner's record, or returns the one that is there. It is no evidence until it has a status.
    pub async fn create_record(&self, owner_uid: &str, owner: &OwnerName) -> Result<Record, Failure> {
        let kind = record_kind();
        let body = json!({
            "apiVersion": names::API_VERSION,
            "kind": kind.id.kind,
            "metadata": {"name": owner_uid},
            "spec": {"owner": owner},
        });
        match self.decoded(&kind, Call::collection(&kind, "").post(&body)).await {
            Err(Failure::AlreadyExists(message)) => self.record(owner_uid).await?.ok_or(Failure::Conflict(message)),
            result => result,
        }
    }

    /// Replaces the status, provided that the record has not changed since it was read.
    pub async fn write_record(&self, record: &Record, status: &TetherStatus) -> Result<Record, Failure> {
        let kind = record_kind();
        let body = json!({
            "apiVersion": names::API_VERSION,
            "kind": kind.id.kind,
            "metadata": {"name": record.owner_uid, "resourceVersion": record.resource_version},
            "spec": {"owner": record.owner},
            "status": status,
        });
        self.decoded(&kind, Call::object(&kind, "", &record.owner_uid).segment("status").put(&body)).await
    }

    /// Changes the status, reading the record again for as long as others change it first.
    pub async fn edit_record(&self, record: &Record, change: impl Fn(&mut TetherStatus)) -> Result<Record, Failure> {
        let mut record = record.clone();
        loop {
            let mut status = record.status.clone();
            change(&mut status);
            if status == record.status {
                return Ok(record);
            }
            match self.write_record(&record, &status).await {
                Err(Failure::Conflict(message)) => {
                    let now = self.record(&record.owner_uid).await?;
                    let moved_on =
                        |now: &Record| now.uid == record.uid && now.resource_version != record.resource_version;
                    record = now.filter(moved_on).ok_or(Failure::Conflict(message))?;
                }
                result => return result,
            }
        }
    }

    pub async fn delete_record(&self, record: &Record) -> Result<(), Failure> {
        let options = json!({"preconditions": {"uid": record.uid, "resourceVersion": record.resource_version}});
        self.json::<IgnoredAny>(&Call::object(&record_kind(), "", &record.owner_uid).delete(&options)).await.map(drop)
    }

    pub async fn write_policy_status(
        &self,
        policy: &CleanupPolicy,
        status: CleanupPolicyStatus,
    ) -> Result<(), Failure> {
        let name = policy.metadata.name.as_deref().unwrap_or_default();
        let body = json!(CleanupPolicy { status: Some(status), ..policy.clone() });
        self.json::<IgnoredAny>(&Call::object(&policy_kind(), "", name).segment("status").put(&body)).await.map(drop)
    }
}
