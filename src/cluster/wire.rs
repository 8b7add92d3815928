//! Reads the API server's JSON. Of an arbitrary object only the metadata is parsed, and no error quotes a body.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::Failure;
use crate::model::{Kind, ManagedFields, Marks, Object, OwnerRef, Writers};

/// Something that lists and watches deliver.
pub trait Decode: Sized {
    /// The `Accept` header for one, or for a watch.
    const ONE: &'static str = "application/json";
    /// The `Accept` header for a list.
    const LIST: &'static str = "application/json";

    /// Without items, a list only yields the version to watch from.
    const HAS_ITEMS: bool = true;

    /// `None` leaves the item out.
    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure>;
}

/// For a watch that only needs to know that something changed.
pub struct AnyChange;

impl Decode for AnyChange {
    const ONE: &'static str = Object::ONE;
    const LIST: &'static str = Object::LIST;
    const HAS_ITEMS: bool = false;

    fn decode(_: &Arc<Kind>, _: &str) -> Result<Option<Self>, Failure> {
        Ok(Some(Self))
    }
}

pub fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|error| {
        Failure::Unavailable(format!("the answer is not the JSON that was expected, at byte {}", error.column()))
    })
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

/// A string that is borrowed from the body unless it has escapes.
#[derive(Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl std::borrow::Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    namespace: Box<str>,
    name: Box<str>,
    generate_name: Box<str>,
    #[serde(borrow)]
    uid: Text<'a>,
    resource_version: Box<str>,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    finalizers: Option<Box<[String]>>,
    owner_references: Option<Box<[OwnerRef]>>,
    #[serde(borrow)]
    labels: Option<BTreeMap<Text<'a>, Text<'a>>>,
    #[serde(borrow)]
    annotations: Option<BTreeMap<Text<'a>, Text<'a>>>,
    #[serde(borrow)]
    managed_fields: Option<Vec<ManagedFields<'a>>>,
}

impl Decode for Object {
    const ONE: &'static str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
    const LIST: &'static str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        let Envelope { metadata } = parse(json.as_bytes())?;
        // Some aggregated APIs serve views that are not stored. Without a UID, no delete of one could be made safe.
        if metadata.uid.0.is_empty() || metadata.name.is_empty() {
            return Ok(None);
        }
        let labels = metadata.labels.iter().flatten().map(|(key, value)| (&key.0, &value.0)).collect();
        let annotations = metadata.annotations.unwrap_or_default();
        Ok(Some(Self {
            kind: kind.clone(),
            namespace: metadata.namespace,
            name: metadata.name,
            generate_name: metadata.generate_name,
            marks: Marks::read(&metadata.uid.0, &labels, |key| annotations.get(key).map(|value| &*value.0)),
            annotations: annotations.iter().map(|(key, value)| (&key.0, &value.0)).collect(),
            uid: metadata.uid.0.into(),
            resource_version: metadata.resource_version,
            created: metadata.creation_timestamp.unwrap_or_default(),
            deleted: metadata.deletion_timestamp,
            finalizers: metadata.finalizers.unwrap_or_default(),
            owner_refs: metadata.owner_references.unwrap_or_default(),
            labels,
            writers: shared(Writers::digest(&metadata.managed_fields.unwrap_or_default())),
        }))
    }
}

/// One copy of each digest serves all the objects that have it, which in a large cluster are thousands.
fn shared(writers: Writers) -> Writers {
    const REMEMBERED: usize = 4096;
    thread_local!(static SEEN: RefCell<HashSet<Writers>> = RefCell::default());
    SEEN.with_borrow_mut(|seen| {
        if let Some(known) = seen.get(&writers) {
            return known.clone();
        }
        if seen.len() >= REMEMBERED {
            seen.clear();
        }
        seen.insert(writers.clone());
        writers
    })
}

/// An object, and as much of its body as `Body` takes.
pub struct WithBody<Body> {
    pub object: Object,
    pub body: Body,
}

impl<Body: serde::de::DeserializeOwned> Decode for WithBody<Body> {
    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        let body = parse(json.as_bytes())?;
        Ok(Object::decode(kind, json)?.map(|object| Self { object, body }))
    }
}
