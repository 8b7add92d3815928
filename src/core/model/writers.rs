//! Who wrote an object's labels, annotations and finalizers: a digest of `metadata.managedFields`.
//!
//! A manager's name is free text, so it can be a reason for doubt, and never a permission.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::names;

/// An entry of `metadata.managedFields`, as the server sends it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedFields<'a> {
    manager: Box<str>,
    operation: &'a str,
    subresource: &'a str,
    time: Option<Timestamp>,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "f:metadata")]
    metadata: MetadataFields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MetadataFields {
    #[serde(rename = "f:labels")]
    labels: BTreeMap<String, IgnoredAny>,
    #[serde(rename = "f:annotations")]
    annotations: BTreeMap<String, IgnoredAny>,
    #[serde(rename = "f:finalizers")]
    finalizers: BTreeMap<String, IgnoredAny>,
}

/// The managers of an object, without those of its subresources. It holds no time and no value, so objects that were
/// made in the same way have equal digests, and can share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Writers(Option<Arc<Vec<Writer>>>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Writer {
    pub manager: Box<str>,
    /// Whether it used server-side apply.
    pub is_apply: bool,
    /// How many other writers wrote for the last time in an earlier second.
    pub order: usize,
    labels: Box<[Box<str>]>,
    annotations: Box<[Box<str>]>,
    finalizers: Box<[Box<str>]>,
    /// The managers with which an apply has a field in common.
    shares_with: Box<[Box<str>]>,
}

impl Writers {
    pub fn digest(entries: &[ManagedFields]) -> Self {
        if entries.is_empty() {
            return Self::default();
        }
        let entries: Vec<&ManagedFields> = entries.iter().filter(|entry| entry.subresource.is_empty()).collect();
        Self(Some(Arc::new(entries.iter().map(|entry| Writer::of(entry, &entries)).collect())))
    }

    /// Whether the object has no managedFields at all.
    pub fn are_unknown(&self) -> bool {
        self.0.is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Writer> {
        self.0.iter().flat_map(|writers| writers.iter())
    }

    /// Those who wrote the label or the annotation `key`.
    pub fn of_key<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Writer> {
        self.iter().filter(move |writer| writer.wrote(key))
    }

    pub fn of_finalizer<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Writer> {
        self.iter().filter(move |writer| writer.finalizers.iter().any(|finalizer| **finalizer == *name))
    }
}

impl Writer {
    fn of(entry: &ManagedFields, all: &[&ManagedFields]) -> Self {
        let Fields { metadata } = entry.parse();
        let is_apply = entry.operation == "Apply";
        let mut shares_with = Vec::new();
        if is_apply && all.len() > 1 {
            let own: Value = entry.parse();
            for other in all.iter().filter(|other| other.manager != entry.manager) {
                if have_a_field_in_common(&own, &other.parse(), &Value::Null) {
                    shares_with.push(other.manager.clone());
                }
            }
        }
        let keys = |fields: &BTreeMap<String, IgnoredAny>| {
            fields.keys().filter_map(|field| field.strip_prefix("f:")).map(Box::from).collect()
        };
        let finalizer = |field: &String| serde_json::from_str(field.strip_prefix("v:")?).ok();
        Self {
            manager: entry.manager.clone(),
            is_apply,
            order: all.iter().filter(|other| other.time < entry.time).count(),
            labels: keys(&metadata.labels),
            annotations: keys(&metadata.annotations),
            finalizers: metadata.finalizers.keys().filter_map(finalizer).collect(),
            shares_with: shares_with.into(),
        }
    }

    pub fn wrote(&self, key: &str) -> bool {
        self.labels.iter().chain(&self.annotations).any(|written| **written == *key)
    }

    pub fn wrote_a_label(&self) -> bool {
        !self.labels.is_empty()
    }

    /// Whether it applied the whole object from the client's side, as kubectl and Argo CD do.
    pub fn wrote_last_applied(&self) -> bool {
        self.wrote(names::LAST_APPLIED)
    }

    pub fn shares_a_field_with(&self, other: &Self) -> bool {
        self.shares_with.contains(&other.manager)
    }

    pub fn is_kubectl(&self) -> bool {
        self.manager.starts_with("kubectl")
    }
}

impl ManagedFields<'_> {
    fn parse<T: Default + serde::de::DeserializeOwned>(&self) -> T {
        self.fields_v1.and_then(|fields| serde_json::from_str(fields.get()).ok()).unwrap_or_default()
    }
}

/// Whether two sets of fields hold the same value. Whoever writes into an item of a list also holds the `item_key` that
/// names the item, and an injector holds a `caBundle` that the chart left empty; neither says who manages the object.
fn have_a_field_in_common(one: &Value, other: &Value, item_key: &Value) -> bool {
    let Some(fields) = one.as_object() else { return false };
    fields.iter().any(|(field, own)| {
        let name = field.strip_prefix("f:").unwrap_or(field);
        let Some(theirs) = other.get(field) else { return false };
        if name == "." || name == "caBundle" || item_key.get(name).is_some() {
            return false;
        }
        let is_leaf = |fields: &Value| fields.as_object().is_some_and(|fields| fields.is_empty());
        let item_key = field.strip_prefix("k:").and_then(|key| serde_json::from_str(key).ok()).unwrap_or_default();
        (is_leaf(own) && is_leaf(theirs)) || have_a_field_in_common(own, theirs, &item_key)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn digest(entries: Value) -> Writers {
        let text = entries.to_string();
        Writers::digest(&serde_json::from_str::<Vec<ManagedFields>>(&text).unwrap())
    }

    #[test]
    fn it_tells_who_wrote_each_key_and_finalizer() {
        let metadata = json!({"f:labels": {".": {}, "f:a/b": {}}, "f:finalizers": {".": {}, "v:\"x.io/y\"": {}}});
        let writers = digest(json!([
            {"manager": "helm", "operation": "Update", "fieldsV1": {"f:metadata": metadata}},
            {"manager": "kubelet", "subresource": "status", "fieldsV1": {"f:metadata": metadata}},
        ]));
        let managers = |all: Vec<&Writer>| all.iter().map(|writer| writer.manager.to_string()).collect::<Vec<_>>();
        assert_eq!(managers(writers.of_key("a/b").collect()), ["helm"]);
        assert_eq!(managers(writers.of_finalizer("x.io/y").collect()), ["helm"]);
        assert_eq!(writers.of_key(".").count(), 0);
        assert!(digest(json!([])).are_unknown() && !writers.are_unknown());
    }

    #[test]
    fn an_injected_bundle_is_no_shared_field() {
        let shares = |client_config: Value| {
            let hook = |config: Value| json!({"f:webhooks": {"k:{\"name\":\"a\"}": {".": {}, "f:name": {}, "f:clientConfig": config}}});
            let writers = digest(json!([
                {"manager": "helm", "operation": "Update", "fieldsV1": hook(json!({"f:caBundle": {}, "f:url": {}}))},
                {"manager": "other", "operation": "Apply", "fieldsV1": hook(client_config)},
            ]));
            let all: Vec<&Writer> = writers.iter().collect();
            all[1].shares_a_field_with(all[0])
        };
        assert!(!shares(json!({"f:caBundle": {}})));
        assert!(shares(json!({"f:url": {}})));
    }
}
