//! What of a cluster's objects can be created again, and in which order.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::Whole;
use crate::model::{Object, names};
use crate::plan::{default_wave, follows_a_service};

const SERVER_SET: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
    "ownerReferences",
];
const ANNOTATIONS: [&str; 8] = [
    names::STAMP,
    names::ADOPTED,
    "deployment.kubernetes.io/revision",
    "kubernetes.io/service-account.uid",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
    // It has our marks in it.
    "kubectl.kubernetes.io/last-applied-configuration",
];
const JOB_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];

/// Leaves out what controllers make again. With it in the file, `kubectl create` would fail or make doubles.
pub(super) fn leave_out_what_comes_back(going: &mut Vec<Whole>, dependents: &[Arc<Object>]) {
    let chosen: HashSet<&str> = dependents.iter().map(|object| &*object.uid).collect();
    let selects = |whole: &&Whole| whole.object.kind.id.is("", "Service") && whole.body["spec"]["selector"].is_object();
    let place = |object: &Object| (object.namespace.clone(), object.name.clone());
    let services: HashSet<_> = going.iter().filter(selects).map(|whole| place(&whole.object)).collect();
    let namespaces: HashSet<&str> = dependents.iter().filter(|o| o.kind.is_namespace()).map(|o| &*o.name).collect();
    going.retain(|Whole { object, .. }| {
        let is_standard = match (object.kind.id.group.as_str(), object.kind.id.kind.as_str(), &*object.name) {
            ("", "ServiceAccount", "default") => namespaces.contains(&*object.namespace),
            ("", "ConfigMap", "kube-root-ca.crt" | "openshift-service-ca.crt") => true,
            _ => follows_a_service(object) && services.contains(&place(object)),
        };
        !is_standard && (object.controller().is_none() || chosen.contains(&*object.uid))
    });
}

/// Containers first, and then the waves backwards. What could refuse the others comes last.
pub(super) fn place(object: &Object) -> i32 {
    match &object.kind {
        kind if kind.is_container() => i32::MIN,
        kind if kind.id.is("", "ResourceQuota") || kind.id.is("", "LimitRange") => -11,
        // Kubernetes deletes a token Secret whose account does not exist.
        kind if kind.id.is("", "ServiceAccount") => -default_wave(kind) - 1,
        kind if kind.id.group == names::GROUP => -12,
        kind => -default_wave(kind),
    }
}

pub(super) fn remove(map: Option<&mut Value>, keys: impl IntoIterator<Item = impl AsRef<str>>) {
    if let Some(Value::Object(map)) = map {
        keys.into_iter().for_each(|key| drop(map.remove(key.as_ref())));
    }
}

/// `body` without what the server set, and without the marks by which a collector would take it again.
pub(super) fn strip(object: &Object, mut body: Value, owner_labels: &BTreeSet<&str>) -> Value {
    let Value::Object(fields) = &mut body else { return body };
    fields.remove("status");
    // The items of a list of a built-in kind do not say what they are.
    fields
        .extend([("apiVersion".into(), json!(object.kind.api_version())), ("kind".into(), json!(object.kind.id.kind))]);
    remove(body.pointer_mut("/metadata"), SERVER_SET);
    remove(body.pointer_mut("/metadata/labels"), owner_labels);
    remove(body.pointer_mut("/metadata/annotations"), ANNOTATIONS);
    if let Some(Value::Array(finalizers)) = body.pointer_mut("/metadata/finalizers") {
        let is_passing =
            |name: &str| matches!(name, "foregroundDeletion" | "orphan") || name.starts_with("kube-tether.dev/");
        finalizers.retain(|name| !name.as_str().is_some_and(is_passing));
    }
    match (object.kind.id.group.as_str(), object.kind.id.kind.as_str()) {
        ("", "Service") if body["spec"]["clusterIP"] != "None" => {
            remove(body.pointer_mut("/spec"), ["clusterIP", "clusterIPs"])
        }
        ("", "PersistentVolume") => remove(body.pointer_mut("/spec/claimRef"), ["uid", "resourceVersion"]),
        ("", "Secret") if body["type"] == "kubernetes.io/service-account-token" => {
            remove(body.pointer_mut("/data"), ["token"])
        }
        ("", "Pod") => remove(body.pointer_mut("/spec"), ["nodeName", "ephemeralContainers"]),
        ("batch", "Job") if body["spec"]["manualSelector"] != true => {
            remove(body.pointer_mut("/spec"), ["selector"]);
            remove(body.pointer_mut("/spec/template/metadata/labels"), JOB_LABELS);
            remove(body.pointer_mut("/metadata/labels"), JOB_LABELS);
        }
        _ => {}
    }
    if let Some(Value::Object(metadata)) = body.pointer_mut("/metadata") {
        metadata.retain(|_, value| *value != json!({}) && *value != json!([]));
    }
    body
}
