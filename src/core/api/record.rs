//! `Tether`: the record of one owner.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Blocker, ExpiryStatus, History, Match, Mode};
use crate::model::{GroupKind, Kind, NameMapping, Object, OwnerLink, Uid, names, reference};

/// Whose record this is.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kube-tether.dev",
    version = "v1alpha1",
    kind = "Tether",
    category = "kube-tether",
    status = "TetherStatus",
    doc = "A Tether is the record of one owner, named by the owner's UID. It shows how the owner's cleanup is going, \
           and it is the evidence that lets the sweep collect the dependents if the owner vanishes. kube-tether \
           writes it.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.owner.kind"}"#,
    printcolumn = r#"{"name":"Namespace","type":"string","jsonPath":".spec.owner.namespace"}"#,
    printcolumn = r#"{"name":"Owner","type":"string","jsonPath":".spec.owner.name"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Dependents","type":"integer","jsonPath":".status.dependents"}"#,
    printcolumn = r#"{"name":"Blocker","type":"string","jsonPath":".status.blockers[0].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Waiting","type":"string","jsonPath":".status.waiting.reason"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".status.expiresAt"}"#,
    printcolumn = r#"{"name":"Overdue","type":"string","priority":1,"jsonPath":".status.expiry.held.reason"}"#,
    printcolumn = r#"{"name":"Held","type":"string","priority":1,"jsonPath":".status.held"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.blockers[0].message"}"#
)]
pub struct TetherSpec {
    /// The owner. Immutable.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "is immutable"}]))]
    pub owner: OwnerName,
}

/// A `Tether` as the program holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub owner_uid: Uid,
    pub owner: OwnerName,
    pub uid: String,
    pub resource_version: String,
    pub created: Timestamp,
    /// When the owner was released, if it has adopted again since.
    pub released_at: Option<Timestamp>,
    /// `false` if a later release wrote a status that this one cannot read. It then has the default status, is never
    /// written, and its owner is left alone.
    pub is_understood: bool,
    pub status: TetherStatus,
}

impl Record {
    /// Whether kube-tether wrote this very object, which one out of a backup cannot show.
    pub fn is_evidence(&self) -> bool {
        !self.uid.is_empty() && self.status.record_uid == self.uid
    }

    /// Whether it lets a sweep take what its owner has left.
    pub fn permits_a_sweep(&self) -> bool {
        self.is_evidence() && self.status.phase != Phase::Released
    }

    /// Whether its owner has yet to be collected or released.
    pub fn is_open(&self) -> bool {
        self.is_evidence() && !self.status.phase.is_final()
    }

    /// Each way in which objects named the owner, its first label first. Its policies may be gone by now.
    pub fn links(&self) -> Vec<OwnerLink> {
        let status = &self.status;
        let first = if status.label.is_empty() { names::OWNER_LABEL } else { &status.label };
        let labels = status.policies.iter().map(|policy| OwnerLink::Uid(policy.label.clone()));
        let mappings = status.policies.iter().flat_map(|policy| &policy.by_name).chain(&status.by_name);
        let mut links = vec![OwnerLink::Uid(first.to_owned())];
        for link in labels.chain(mappings.map(|mapping| OwnerLink::Name(self.owner.id(), mapping.clone().into()))) {
            if !links.contains(&link) {
                links.push(link);
            }
        }
        links
    }

    /// Whether its owner is an instance of `crd`, and had not ended by `time`.
    pub fn was_alive_at(&self, crd: &str, time: Timestamp) -> bool {
        self.status.owner_crd.as_deref() == Some(crd) && self.status.ended_at.is_none_or(|end| end >= time)
    }

    pub fn is_released_by_a_person(&self) -> bool {
        self.is_evidence() && self.status.released_by == Some(ReleasedBy::Person)
    }

    /// Whether it has been taken out of the collector's hands since `before`, by a person or by a later release.
    pub fn is_taken_over_since(&self, before: &Self) -> bool {
        let is_taken_over = |record: &Self| record.is_released_by_a_person() || !record.is_understood;
        is_taken_over(self) && !is_taken_over(before)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnerName {
    /// The owner's group and version when the record was written.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's namespace. Absent at cluster scope.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The owner's name.
    pub name: String,
}

impl OwnerName {
    pub fn of(owner: &Object) -> Self {
        Self {
            api_version: owner.kind.api_version(),
            kind: owner.kind.id.kind.clone(),
            namespace: owner.namespace.to_string(),
            name: owner.name.to_string(),
        }
    }

    /// From the REF of an object of `kind`, which gives no version.
    pub fn parse(kind: &GroupKind, reference: &str) -> Self {
        let mut parts = reference.rsplit('/').map(str::to_owned);
        let name = parts.next().unwrap_or_default();
        let namespace = parts.next().unwrap_or_default();
        Self { api_version: format!("{}/", kind.group), kind: kind.kind.clone(), namespace, name }
    }

    pub fn id(&self) -> GroupKind {
        GroupKind::of(&self.api_version, &self.kind)
    }

    pub fn reference(&self) -> String {
        reference(&self.id(), &self.namespace, &self.name)
    }

    /// An object with this name and `uid`, in place of one that has not been read.
    pub fn stand_in(&self, uid: &str) -> Object {
        let kind = Kind::known(&self.api_version, &self.kind, "", !self.namespace.is_empty());
        Object::new(kind.into(), &self.namespace, &self.name, uid)
    }

    /// Whether both are the same name, in whatever version.
    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name && self.namespace == other.namespace && self.id() == other.id()
    }
}

/// How the owner and its cleanup stand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TetherStatus {
    /// Active: no cleanup has begun. Collecting: dependents are being deleted. Blocked: see blockers. Collected: the
    /// dependents were verified to be gone. Released: they were let go of, and stay.
    #[serde(default)]
    pub phase: Phase,
    /// What holds the cleanup up, ten at most. A Recreated entry stays after the end, and holds nothing up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// This record's own UID. If metadata.uid differs, the record came out of a backup and proves nothing.
    #[serde(default)]
    pub record_uid: String,
    /// The CleanupPolicy that made the object an owner.
    #[serde(default)]
    pub policy: String,
    /// The policy's label.
    #[serde(default)]
    pub label: String,
    /// The policy's match.
    #[serde(default, rename = "match")]
    pub matching: Match,
    /// The policy's mode.
    #[serde(default)]
    pub mode: Mode,
    /// The CustomResourceDefinition of the owner's kind, if it has one. Once that is gone, so is the owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner_crd: Option<String>,
    /// Whether the owner asked for its dependents to stay.
    #[serde(default)]
    pub keep_dependents: bool,
    /// Every kind in which a dependent was seen. The cleanup waits while one of these cannot be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<SeenKind>,
    /// Kinds that could not be read at the end, and in which no dependent was ever seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unverified: Vec<String>,
    /// How many dependents exist, as of a few seconds ago.
    #[serde(default)]
    pub dependents: i64,
    /// How many dependents the cleanup has deleted.
    #[serde(default)]
    pub deleted: i64,
    /// How many kept or protected objects the cleanup has let go of.
    #[serde(default)]
    pub kept: i64,
    /// When the cleanup ended, or the owner was released or first found to be gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub ended_at: Option<Timestamp>,
    /// When the orphans' grace began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub orphaned_at: Option<Timestamp>,
    /// Why the periodic sweep leaves these orphans for a person's `tether sweep`: SweepLimit or MassDisappearance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,
    /// Who released the owner. Policy: it becomes Active again when a policy selects it. Person: only `tether adopt`
    /// makes it Active again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_by: Option<ReleasedBy>,
    /// Why the cleanup of an owner that is being deleted has not begun, or stands still.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// The policy's byName, as far as it was enforced. Only these mappings let the sweep go by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "objects")]
    pub by_name: Vec<NameMapping>,
    /// The policies that selected the owner. It is left out for a single one without byName and kinds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<AppliedPolicy>,
    /// The owner's deletionTimestamp. What names the owner by name, and was created later, waits for the next owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub deleted_at: Option<Timestamp>,
    /// The owner was released only because no policy enforced its cleanup, so the next owner of its name gets what
    /// names it by name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub next_owner_inherits: bool,
    /// The Velero restores that the owner, or the contents of an owner that is a Namespace, came from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restores: Vec<String>,
    /// Children of deleted dependents that the next wave waits for, twenty at most.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Child>,
    /// What went and what was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// The owner's deadline. It is deleted then, or once its notice has run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub expires_at: Option<Timestamp>,
    /// How its expiry stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<Box<ExpiryStatus>>,
    /// The fields of a later release, which are written back as they are.
    #[serde(flatten)]
    #[schemars(skip)]
    pub later_fields: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AppliedPolicy {
    /// The policy's name.
    pub name: String,
    /// Its label.
    pub label: String,
    /// Its match.
    #[serde(rename = "match")]
    pub matching: Match,
    /// Whether it enforced, and was guarded.
    pub enforced: bool,
    /// Its byName.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "objects")]
    pub by_name: Vec<NameMapping>,
    /// Its kinds, as Kind.group. Without any, it covered all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<String>,
}

impl AppliedPolicy {
    pub fn has(&self, link: &OwnerLink) -> bool {
        match link {
            OwnerLink::Uid(label) => *label == self.label,
            OwnerLink::Name(_, mapping) => self.by_name.contains(mapping),
        }
    }
}

impl TetherStatus {
    /// Whether the last cleanup passed over what names the owner through `link` in `kind`: a policy with that link
    /// lacked the kind, or the kind could not be read.
    pub fn has_missed(&self, link: &OwnerLink, kind: &GroupKind) -> bool {
        let name = kind.to_string();
        let group = format!("*.{}", kind.group);
        let lacks_it = |policy: &AppliedPolicy| !policy.kinds.is_empty() && !policy.kinds.contains(&name);
        self.policies.iter().any(|policy| policy.has(link) && lacks_it(policy))
            || self.unverified.iter().any(|unread| *unread == name || *unread == group)
    }
}

/// The policy's own schema has checked these.
fn objects(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Waiting {
    /// Delayed: the policy's delay has not passed. Paused: a Safeguard pauses all deletes.
    pub reason: String,
    /// What is waited for, and how to end the wait.
    pub message: String,
    /// When the delay ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Child {
    /// Where it is.
    pub object: OwnerName,
    /// Its UID.
    pub uid: String,
    /// Its parent's wave.
    pub wave: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Phase {
    #[default]
    Active,
    Collecting,
    Blocked,
    Collected,
    Released,
}

impl Phase {
    pub const ALL: [Self; 5] = [Self::Active, Self::Collecting, Self::Blocked, Self::Collected, Self::Released];

    /// Whether the owner has been collected or released.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Collected | Self::Released)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SeenKind {
    /// The API group. Empty for the core group.
    #[serde(default)]
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The plural name, by which its CustomResourceDefinition is found.
    pub resource: String,
}

impl SeenKind {
    pub fn of(kind: &Kind) -> Self {
        Self { group: kind.id.group.clone(), kind: kind.id.kind.clone(), resource: kind.plural.clone() }
    }

    pub fn id(&self) -> GroupKind {
        GroupKind::new(&self.group, &self.kind)
    }

    /// As much of the kind as is known when it is not served.
    pub fn unversioned(&self) -> Kind {
        Kind::known(&format!("{}/", self.group), &self.kind, &self.resource, true)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Held {
    SweepLimit,
    MassDisappearance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum ReleasedBy {
    Policy,
    Person,
}

impl Held {
    /// Completes a sentence about an owner's dependents.
    pub fn cause(self) -> &'static str {
        match self {
            Self::SweepLimit => "would take the sweep past --sweep-limit",
            Self::MassDisappearance => "are among those of most of the policy's owners, which vanished together",
        }
    }
}
