//! Reads and writes kube-tether's own resources.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::wire::{Decode, parse};
use super::{Call, Cluster, Failure};
use crate::api::{
    CleanupPolicy, CleanupPolicyStatus, Failed, OwnerName, POLICY_FIELDS, Reason, Record, SAFEGUARD_FIELDS, Safeguard,
    SafeguardSpec, TetherSpec, TetherStatus,
};
use crate::model::text::hex;
use crate::model::{Kind, Origin, names};

/// More would make too long a URL.
const DIGESTS_IN_A_SELECTOR: usize = 100;

pub(super) fn own_kind(kind: &str, plural: &str, namespaced: bool) -> Arc<Kind> {
    Arc::new(Kind { origin: Origin::Custom, ..Kind::known(names::API_VERSION, kind, plural, namespaced) })
}

pub fn record_kind() -> Arc<Kind> {
    own_kind("Tether", "tethers", false)
}

pub fn policy_kind() -> Arc<Kind> {
    own_kind("CleanupPolicy", "cleanuppolicies", false)
}

pub fn safeguard_kind() -> Arc<Kind> {
    own_kind("Safeguard", "safeguards", false)
}

impl From<&Failure> for Failed {
    fn from(failure: &Failure) -> Self {
        let reason = match failure {
            Failure::Forbidden(_) => Reason::Forbidden,
            Failure::Denied(_) => Reason::Denied,
            _ => Reason::Unavailable,
        };
        Self { reason, answer: failure.to_string() }
    }
}

/// A REF may be too long for a label, and has characters that none may have.
fn digest(reference: &str) -> String {
    hex(&Sha256::digest(reference)[..16])
}

/// One resource that does not parse must not hide the others.
fn lenient<T: DeserializeOwned>(kind: &Kind, json: &str) -> Option<T> {
    serde_json::from_str(json)
        .inspect_err(|error| tracing::warn!("ignoring a {} that is not valid: {error}", kind.id))
        .ok()
}

impl Decode for CleanupPolicy {
    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        let Some(mut policy): Option<Self> = lenient(kind, json) else { return Ok(None) };
        policy.metadata.managed_fields = None;
        policy.spec.unknown_fields = POLICY_FIELDS.unknown_in(&parse(json.as_bytes())?);
        Ok(Some(policy))
    }
}

/// A Safeguard that cannot be understood must not pass for none.
impl Decode for Safeguard {
    fn decode(_: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        let mut whole: Value = parse(json.as_bytes())?;
        let unknown_fields = SAFEGUARD_FIELDS.unknown_in(&whole);
        let spec = whole.get_mut("spec").map_or_else(|| json!({}), Value::take);
        let spec = serde_json::from_value(spec)
            .map_err(|error| Failure::Unavailable(format!("a Safeguard is not valid: {error}")))?;
        let mut safeguard = Self::new(whole["metadata"]["name"].as_str().unwrap_or_default(), spec);
        safeguard.metadata.resource_version = whole["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        safeguard.spec.unknown_fields = unknown_fields;
        Ok(Some(safeguard))
    }
}

#[derive(Deserialize)]
struct StoredRecord {
    metadata: kube::core::ObjectMeta,
    spec: TetherSpec,
    status: Option<Value>,
}

impl Decode for Record {
    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        let Some(StoredRecord { metadata, spec, status }) = lenient(kind, json) else { return Ok(None) };
        let status = status.map_or_else(|| Some(TetherStatus::default()), |status| serde_json::from_value(status).ok());
        let released_at = metadata.annotations.as_ref().and_then(|all| all.get(names::RELEASED_AT));
        Ok(Some(Self {
            owner_uid: metadata.name.unwrap_or_default().into(),
            owner: spec.owner,
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            created: metadata.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            released_at: released_at.map(|time| time.parse().unwrap_or(jiff::Timestamp::MAX)),
            is_understood: status.is_some(),
            status: status.unwrap_or_default(),
        }))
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

    /// The records of the owners that have had this name. One that a release without names wrote is not among them.
    pub async fn namesakes(&self, owner: &OwnerName) -> Result<Vec<Record>, Failure> {
        self.records_of_names(&HashSet::from([owner.reference()])).await
    }

    /// The same for several names, given as REFs, in one list.
    pub async fn records_of_names(&self, references: &HashSet<String>) -> Result<Vec<Record>, Failure> {
        let mut selector = names::NAME_DIGEST.to_owned();
        if references.len() <= DIGESTS_IN_A_SELECTOR {
            let digests: Vec<String> = references.iter().map(|reference| digest(reference)).collect();
            selector = format!("{selector} in ({})", digests.join(","));
        }
        let mut records = Vec::new();
        let keep = |record: Record| {
            if references.contains(&record.owner.reference()) {
                records.push(record);
            }
        };
        self.list(&record_kind(), "", Some(&selector), keep).await?;
        Ok(records)
    }

    /// Makes the record one of its `namesakes`, and notes when its owner was released if that is given.
    pub async fn mark_record(&self, record: &Record, released_at: Option<jiff::Timestamp>) -> Result<Record, Failure> {
        let mut metadata =
            json!({"uid": record.uid, "labels": {names::NAME_DIGEST: digest(&record.owner.reference())}});
        if let Some(time) = released_at {
            metadata["annotations"] = json!({names::RELEASED_AT: time});
        }
        let call = Call::object(&record_kind(), "", &record.owner_uid).merge_patch(&json!({"metadata": metadata}));
        self.decoded(&record_kind(), call).await
    }

    /// Changes the Safeguard of this name, or creates it, trying again for as long as others are first.
    pub async fn edit_safeguard(&self, name: &str, change: impl Fn(&mut SafeguardSpec)) -> Result<(), Failure> {
        let kind = safeguard_kind();
        loop {
            let before: Option<Safeguard> = self.get(&kind, "", name).await?;
            let old = before.as_ref().map(|before| before.spec.clone()).unwrap_or_default();
            let mut spec = old.clone();
            change(&mut spec);
            let call = match before {
                _ if spec == old => return Ok(()),
                Some(before) => {
                    // A field that is left out of a merge patch would stay.
                    let mut patch =
                        json!({"metadata": {"resourceVersion": before.metadata.resource_version}, "spec": spec});
                    json!(old).as_object().into_iter().flatten().for_each(|(field, _)| _ = &mut patch["spec"][field]);
                    Call::object(&kind, "", name).merge_patch(&patch)
                }
                None => Call::collection(&kind, "").post(&json!(Safeguard::new(name, spec))),
            };
            match self.json::<IgnoredAny>(&call).await {
                Err(Failure::Conflict(_) | Failure::AlreadyExists(_)) => {}
                result => return result.map(drop),
            }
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
            "metadata": {"name": owner_uid, "labels": {names::NAME_DIGEST: digest(&owner.reference())}},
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
            if !record.is_understood {
                return Err(Failure::Denied(
                    "a later release of kube-tether wrote the record; use that release".into(),
                ));
            }
            status.blockers.retain(|blocker| blocker.reason != Reason::Other);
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
