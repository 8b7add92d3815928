//! The part of an object's metadata that decisions rest on, stored compactly.

use std::sync::Arc;

use jiff::Timestamp;

use super::text::shell_word;
use super::{GroupKind, Kind, Marks, Writers, names};

pub type Uid = Arc<str>;

/// Any object in the cluster, without its contents.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub kind: Arc<Kind>,
    /// Empty at cluster scope.
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub generate_name: Box<str>,
    pub uid: Uid,
    pub resource_version: Box<str>,
    pub created: Timestamp,
    /// The `deletionTimestamp`.
    pub deleted: Option<Timestamp>,
    pub finalizers: Box<[String]>,
    pub owner_refs: Box<[OwnerRef]>,
    pub labels: Labels,
    pub annotations: Annotations,
    pub marks: Marks,
    pub writers: Writers,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnerRef {
    pub api_version: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

/// The REF of an object: `Kind.group/namespace/name`.
pub fn reference(kind: &GroupKind, namespace: &str, name: &str) -> String {
    format!("{kind}/{namespace}/{name}")
}

impl Object {
    /// An object with nothing but an identity.
    pub fn new(kind: Arc<Kind>, namespace: &str, name: &str, uid: &str) -> Self {
        Self {
            kind,
            namespace: namespace.into(),
            name: name.into(),
            generate_name: Box::default(),
            uid: uid.into(),
            resource_version: Box::default(),
            created: Timestamp::UNIX_EPOCH,
            deleted: None,
            finalizers: Box::default(),
            owner_refs: Box::default(),
            labels: Labels::default(),
            annotations: Annotations::default(),
            marks: Marks::default(),
            writers: Writers::default(),
        }
    }

    pub fn reference(&self) -> String {
        reference(&self.kind.id, &self.namespace, &self.name)
    }

    /// The object as arguments for kubectl or tether, quoted for a shell.
    pub fn arguments(&self) -> String {
        let name = shell_word(&format!("{}/{}", self.kind.resource(), self.name));
        if self.namespace.is_empty() { name } else { format!("{name} -n {}", shell_word(&self.namespace)) }
    }

    pub fn is_terminating(&self) -> bool {
        self.deleted.is_some()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    /// The change to the metadata that takes off the finalizers that `goes` picks, if there are any.
    pub fn without_finalizers(&self, goes: impl Fn(&str) -> bool) -> Option<serde_json::Value> {
        let rest: Vec<&String> = self.finalizers.iter().filter(|finalizer| !goes(finalizer)).collect();
        if rest.len() < self.finalizers.len() { Some(serde_json::json!({"finalizers": rest})) } else { None }
    }

    /// The UID that `label` gives as this object's owner. An empty value means no owner.
    pub fn owner(&self, label: &str) -> Option<&str> {
        self.labels.get(label).filter(|value| !value.is_empty())
    }

    /// The UID in the controller ownerReference.
    pub fn controller(&self) -> Option<&str> {
        self.owner_refs.iter().find(|r| r.controller == Some(true)).map(|r| &*r.uid)
    }

    /// Whether it has a stamp, and if so, whether the stamp names this very object.
    pub fn stamp_is_own(&self) -> Option<bool> {
        let stamp = self.marks.stamp.as_deref()?;
        let own = self.reference();
        // The server cuts a long generateName to 58 characters before it adds the random part.
        let generated = || {
            let prefix = stamp.strip_suffix('*')?.strip_prefix(&own[..own.len() - self.name.len()])?;
            Some(!prefix.is_empty() && self.name.starts_with(&prefix[..prefix.floor_char_boundary(58)]))
        };
        Some(stamp == own || generated() == Some(true))
    }

    /// Whether this owner wants its dependents to stay: by annotation, or by an orphaning delete that no admission policy
    /// stopped. A Job or a ReplicationController gets the `orphan` finalizer from any delete that states no policy.
    pub fn keeps_dependents(&self) -> bool {
        let orphans_by_default = self.kind.id.is("batch", "Job") || self.kind.id.is("", "ReplicationController");
        self.marks.keep_dependents || (self.is_terminating() && self.has_finalizer("orphan") && !orphans_by_default)
    }

    /// Carries a wish to keep the dependents over from the state `before`, once the owner is being deleted. The built-in
    /// collector takes the `orphan` finalizer off before a worker is sure to see it.
    pub fn latch_keep_dependents(&mut self, before: &Self) {
        self.marks.keep_dependents |= before.is_terminating() && before.keeps_dependents();
    }

    /// The Velero restore that put it here.
    pub fn restore(&self) -> Option<&str> {
        self.labels.get(names::VELERO_RESTORE)
    }

    /// The time of the sweep's backup that put it here. What was reviewed before that does not cover it.
    pub fn restored_by_sweep(&self) -> Option<&str> {
        self.annotations.get(names::RESTORED)
    }

    pub fn is_restored(&self) -> bool {
        self.restore().is_some()
    }
}

/// An object's labels in one allocation, as `key=value,key=value`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(Box<str>);

impl Labels {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|pair| pair.split_once('='))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(k, _)| *k == key).map(|(_, value)| value)
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut packed = String::new();
        for (key, value) in pairs {
            let key = key.as_ref();
            let value = value.as_ref();
            // No valid label has a separator in it, and an invalid one must not pose as two.
            if !key.contains([',', '=']) && !value.contains([',', '=']) {
                packed.extend([if packed.is_empty() { "" } else { "," }, key, "=", value]);
            }
        }
        Self(packed.into())
    }
}

/// An object's short annotations in one allocation. Owners' names are read from these.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Annotations(Box<str>);

impl Annotations {
    /// No name is longer.
    const LONGEST: usize = 1024;

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split_terminator('\0').filter_map(|pair| pair.split_once('='))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(k, _)| *k == key).map(|(_, value)| value)
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Annotations {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut packed = String::new();
        for (key, value) in pairs {
            let key = key.as_ref();
            let value = value.as_ref();
            // The stamp is among the marks, and kubectl's copy of the object holds a Secret's data.
            let is_wanted = ![names::STAMP, names::LAST_APPLIED].contains(&key);
            if is_wanted && value.len() <= Self::LONGEST && !key.contains(['\0', '=']) && !value.contains('\0') {
                packed.extend([key, "=", value, "\0"]);
            }
        }
        Self(packed.into())
    }
}
