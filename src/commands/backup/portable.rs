//! Makes a stored object fit to be created again.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::going::{Surroundings, Whole};
use crate::model::names;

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
const BINDING_ANNOTATIONS: [&str; 5] = [
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
];
const JOB_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The scheduling gate that keeps a Pod that had finished from running again.
const FINISHED: &str = "kube-tether.dev/finished";

/// The marks by which a sweep would take the objects again.
pub struct Marks<'a> {
    /// The labels that hold an owner's UID, which are taken off.
    pub uid_labels: BTreeSet<&'a str>,
    /// The UIDs of what goes for a name or another tool's mark. Those are not ours to take off, so it is marked as
    /// restored at `time` instead.
    pub still_marked: HashSet<&'a str>,
    pub time: Timestamp,
}

pub fn has_finished(whole: &Whole) -> bool {
    let status = &whole.body["status"];
    let is_final = |condition: &Value| {
        let name = condition["type"].as_str();
        condition["status"] == "True"
            && matches!(name, Some("Complete" | "Failed" | "SuccessCriteriaMet" | "FailureTarget"))
    };
    match whole.kind() {
        ("", "Pod") => matches!(status["phase"].as_str(), Some("Succeeded" | "Failed")),
        ("batch", "Job") => status["conditions"].as_array().into_iter().flatten().any(is_final),
        _ => false,
    }
}

pub fn document(whole: Whole, marks: &Marks, surroundings: &Surroundings) -> Value {
    let is_finished = has_finished(&whole);
    let Whole { object, mut body } = whole;
    match (object.kind.id.group.as_str(), object.kind.id.kind.as_str()) {
        ("", "Service") => free_what_was_allocated(&mut body),
        ("", "Pod") => unschedule(&mut body, is_finished),
        ("batch", "Job") => reset_job(&mut body, is_finished),
        ("apps", "Deployment") => remove(&mut body, "/metadata/annotations", ["deployment.kubernetes.io/revision"]),
        ("", "PersistentVolume") => {
            remove(&mut body, "/spec/claimRef", ["uid", "resourceVersion"]);
            remove(&mut body, "/metadata/annotations", BINDING_ANNOTATIONS);
        }
        ("", "PersistentVolumeClaim") => {
            remove(&mut body, "/metadata/annotations", BINDING_ANNOTATIONS);
            // It would wait for ever for a volume that was deleted with it.
            if surroundings.lost_volumes.contains(body["spec"]["volumeName"].as_str().unwrap_or_default()) {
                remove(&mut body, "/spec", ["volumeName"]);
            }
        }
        ("", "Secret") if body["type"] == "kubernetes.io/service-account-token" => {
            remove(&mut body, "/data", ["token"]);
            remove(&mut body, "/metadata/annotations", ["kubernetes.io/service-account.uid"]);
        }
        _ => {}
    }
    remove(&mut body, "", ["status"]);
    remove(&mut body, "/metadata", SERVER_SET);
    // The items of a list of a built-in kind do not say what they are.
    body["apiVersion"] = json!(object.kind.api_version());
    body["kind"] = json!(object.kind.id.kind);
    unmark(&mut body, &marks.uid_labels);
    if marks.still_marked.contains(&*object.uid) {
        body["metadata"]["annotations"][names::RESTORED] = json!(format!("{:.0}", marks.time));
    }
    if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
        metadata.retain(|_, value| *value != json!({}) && *value != json!([]));
    }
    body
}

fn remove<'a>(body: &mut Value, pointer: &str, keys: impl IntoIterator<Item = &'a str>) {
    if let Some(Value::Object(map)) = body.pointer_mut(pointer) {
        for key in keys {
            map.remove(key);
        }
    }
}

fn unmark(body: &mut Value, uid_labels: &BTreeSet<&str>) {
    remove(body, "/metadata/labels", uid_labels.iter().copied());
    remove(body, "/metadata/annotations", [names::STAMP, names::ADOPTED]);
    let applied = body["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or_default();
    if applied.contains(names::STAMP) || uid_labels.iter().any(|label| applied.contains(label)) {
        remove(body, "/metadata/annotations", [LAST_APPLIED]);
    }
    if let Some(Value::Array(finalizers)) = body.pointer_mut("/metadata/finalizers") {
        let is_passing =
            |name: &str| matches!(name, "foregroundDeletion" | "orphan") || name.starts_with("kube-tether.dev/");
        finalizers.retain(|name| !name.as_str().is_some_and(is_passing));
    }
}

/// Whether a client wrote the field of the spec at `path`, which is spelt as in managedFields. What the server
/// allocates has no manager. Without managedFields, any value may have been chosen.
fn was_chosen(body: &Value, path: &[&str]) -> bool {
    let Some(managers) = body["metadata"]["managedFields"].as_array() else { return true };
    let has_it = |manager: &Value| path.iter().fold(&manager["fieldsV1"]["f:spec"], |set, key| &set[key]).is_object();
    managers.iter().any(has_it)
}

/// An address or a port that nobody chose may be another Service's by the time of the restore.
fn free_what_was_allocated(service: &mut Value) {
    let is_headless = service["spec"]["clusterIP"] == "None";
    if !is_headless && !was_chosen(service, &["f:clusterIP"]) && !was_chosen(service, &["f:clusterIPs"]) {
        remove(service, "/spec", ["clusterIP", "clusterIPs"]);
    }
    if !was_chosen(service, &["f:healthCheckNodePort"]) {
        remove(service, "/spec", ["healthCheckNodePort"]);
    }
    let ports = service["spec"]["ports"].as_array().cloned().unwrap_or_default();
    for (index, port) in ports.iter().enumerate() {
        let key = format!(r#"k:{{"port":{},"protocol":{}}}"#, port["port"], port["protocol"]);
        if !was_chosen(service, &["f:ports", &key, "f:nodePort"]) {
            remove(service, &format!("/spec/ports/{index}"), ["nodePort"]);
        }
    }
}

fn unschedule(pod: &mut Value, is_finished: bool) {
    // Admission works the priority out from the class, and refuses one that differs.
    remove(pod, "/spec", ["ephemeralContainers", "priority"]);
    if is_finished || !was_chosen(pod, &["f:nodeName"]) {
        remove(pod, "/spec", ["nodeName"]);
    }
    if is_finished {
        pod["spec"]["schedulingGates"] = json!([{"name": FINISHED}]);
    }
}

fn reset_job(job: &mut Value, is_finished: bool) {
    if job["spec"]["manualSelector"] != true {
        remove(job, "/spec", ["selector"]);
        remove(job, "/spec/template/metadata/labels", JOB_LABELS);
        remove(job, "/metadata/labels", JOB_LABELS);
    }
    if is_finished {
        job["spec"]["suspend"] = json!(true);
    }
}
