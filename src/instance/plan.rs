//! Decides exactly what to send, and in which order. The same instance and values always give the same plan.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use kube::ResourceExt;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::api::TemplateInstance;
use crate::model::text::clip;
use crate::model::{Kind, Object, RBAC, names, reference};
use crate::template::metadata_map;
use kube_tether_core::mark::stamp;

/// etcd stores 1.5 MiB. This leaves room for the conditions and the managed fields.
const INSTANCE_BYTES: usize = 1400 << 10;
/// An entry of `status.objects`, beside its kind and names.
const ENTRY_BYTES: usize = 130;
/// What the server writes, and an exported object still carries.
const SERVER_FIELDS: [&str; 7] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields", "selfLink"];

pub struct Planned {
    pub kind: Arc<Kind>,
    /// Empty at cluster scope.
    pub namespace: String,
    pub name: String,
    pub body: Value,
}

impl Planned {
    pub fn reference(&self) -> String {
        reference(&self.kind.id, &self.namespace, &self.name)
    }

    pub fn is_awaited(&self) -> bool {
        self.body["metadata"]["annotations"][names::WAIT_FOR_READY] == "true"
    }

    /// Whether `found`, which has this name, came of an earlier try to create it.
    pub fn is(&self, found: &Object) -> bool {
        let metadata = &self.body["metadata"];
        found.owner(names::OWNER_LABEL) == metadata["labels"][names::OWNER_LABEL].as_str()
            && found.marks.stamp.as_deref() == metadata["annotations"][names::STAMP].as_str()
    }

    /// What other objects need goes first. The rest keep the template's order.
    fn rank(&self) -> u8 {
        match (self.kind.id.group.as_str(), self.kind.id.kind.as_str()) {
            _ if self.kind.is_namespace() => 0,
            _ if self.kind.is_crd() => 1,
            ("", "ServiceAccount") | (RBAC, "Role" | "ClusterRole") => 2,
            _ => 3,
        }
    }
}

/// The objects to create, or all that is wrong with them. `owner_labels` are the labels of the policies.
pub fn plan(
    instance: &TemplateInstance,
    objects: Vec<Value>,
    kinds: &[Arc<Kind>],
    owner_labels: &[String],
    warnings: &mut Vec<String>,
) -> Result<Vec<Planned>, String> {
    let kinds: HashMap<_, _> = kinds.iter().map(|kind| ((kind.api_version(), kind.id.kind.clone()), kind)).collect();
    let mut planned = Vec::new();
    let mut problems = BTreeSet::new();
    let mut taken = HashSet::new();
    for (index, mut body) in objects.into_iter().enumerate() {
        let id = (text(&body["apiVersion"]).to_owned(), text(&body["kind"]).to_owned());
        let dropped = disown(&mut body, owner_labels);
        if !dropped.is_empty() {
            warnings.push(format!("objects[{index}] can have no other owner, and loses {}", dropped.join(" and ")));
        }
        let object = match kinds.get(&id) {
            None => Err(format!("the cluster serves no kind {} in {}", id.1, id.0)),
            Some(kind) if !kind.collectable => Err(format!("a {} could never be listed and deleted again", kind.id)),
            Some(kind) => place(instance, index, kind, body).map_err(|why| format!("objects[{index}] {why}")),
        };
        match object {
            Ok(object) if taken.insert(object.reference()) => planned.push(object),
            Ok(object) => _ = problems.insert(format!("{} is in the template twice", object.reference())),
            Err(problem) => _ = problems.insert(problem),
        }
    }
    let entries: usize = planned.iter().map(|object| ENTRY_BYTES + object.reference().len()).sum();
    if serde_json::to_vec(instance).map_or(0, |json| json.len()) + entries > INSTANCE_BYTES {
        let limit = INSTANCE_BYTES >> 10;
        problems
            .insert(format!("with its list of objects, the instance would pass the limit of {limit} KiB; split it"));
    }
    if !problems.is_empty() {
        return Err(clip(&Vec::from_iter(problems).join("; "), 4000));
    }
    planned.sort_by_key(Planned::rank);
    Ok(planned)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Takes off whatever would hand the object to another owner, and says what that was.
fn disown(body: &mut Value, owner_labels: &[String]) -> Vec<String> {
    let Some(metadata) = body["metadata"].as_object_mut() else { return Vec::new() };
    let mut dropped = Vec::new();
    metadata.retain(|field, _| !SERVER_FIELDS.contains(&field.as_str()));
    if metadata.remove("ownerReferences").is_some_and(|references| references.get(0).is_some()) {
        dropped.push("its ownerReferences".to_owned());
    }
    if let Some(labels) = metadata.get_mut("labels").and_then(Value::as_object_mut) {
        let keys = owner_labels.iter().map(String::as_str).chain([names::OWNER_LABEL]);
        dropped.extend(keys.filter(|key| labels.remove(*key).is_some()).map(|key| format!("the label {key}")));
    }
    dropped
}

fn place(
    instance: &TemplateInstance,
    index: usize,
    kind: &Arc<Kind>,
    mut body: Value,
) -> Result<Planned, &'static str> {
    let uid = instance.uid().unwrap_or_default();
    let metadata = &body["metadata"];
    if ["namespace", "name", "generateName"]
        .iter()
        .any(|field| !metadata[field].is_null() && !metadata[field].is_string())
    {
        return Err("has a name or a namespace that is not a string; put it in quotes");
    }
    let namespace = match text(&metadata["namespace"]) {
        _ if !kind.namespaced => String::new(),
        "" => instance.namespace().unwrap_or_default(),
        other => other.to_owned(),
    };
    let name = text(&metadata["name"]);
    let prefix = text(&metadata["generateName"]);
    let stamp = stamp(&kind.id, &namespace, name, prefix).ok_or("has neither a name nor a generateName")?;
    let name = if name.is_empty() { generated_name(prefix, &uid, index) } else { name.to_owned() };
    metadata_map(&mut body, "labels")
        .ok_or("has labels that are not a map")?
        .insert(names::OWNER_LABEL.into(), uid.into());
    let annotations = metadata_map(&mut body, "annotations").ok_or("has annotations that are not a map")?;
    annotations.insert(names::STAMP.into(), stamp.into());
    body["metadata"]["name"] = name.as_str().into();
    body["metadata"]["namespace"] = namespace.as_str().into();
    Ok(Planned { kind: kind.clone(), namespace, name, body })
}

/// A name like the server's, but the same on every try. A create that is repeated, or that lands after its sender has
/// died, then meets AlreadyExists instead of making a duplicate.
fn generated_name(prefix: &str, uid: &str, index: usize) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    // Counting on from one point per instance keeps its own objects from colliding.
    let start = Sha256::digest(uid)[..4].iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
    let number = start + index as u64;
    let base = ALPHABET.len() as u64;
    let suffix = (0..5).map(|place| char::from(ALPHABET[(number / base.pow(place) % base) as usize]));
    prefix[..prefix.floor_char_boundary(58)].chars().chain(suffix).collect()
}
