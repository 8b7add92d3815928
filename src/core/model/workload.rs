//! What a workload's or a Pod's own status gives as the reason why it does not run.

use std::fmt;

use serde_json::Value;

/// The kinds of the group `apps` in which programs are installed.
pub const INSTALLED_AS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// Conditions that report trouble, each with the status in which it does.
const TROUBLE: [(&str, &str); 5] = [
    ("ReplicaFailure", "True"),
    ("Failed", "True"),
    ("Stalled", "True"),
    ("PodScheduled", "False"),
    ("Progressing", "False"),
];
/// What every container waits with for a while.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];
const IMAGE_TROUBLE: [&str; 4] = ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"];

/// The message may quote the object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cause<'a> {
    pub reason: &'a str,
    pub message: &'a str,
}

impl<'a> Cause<'a> {
    fn of(report: &'a Value) -> Option<Self> {
        let reason = report["reason"].as_str().unwrap_or_default();
        let message = report["message"].as_str().unwrap_or_default();
        if reason.is_empty() && message.is_empty() { None } else { Some(Self { reason, message }) }
    }

    pub fn is_of_the_image(&self) -> bool {
        IMAGE_TROUBLE.contains(&self.reason)
    }
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.reason.is_empty() || self.message.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.reason, self.message)
    }
}

/// The status condition of this type, or null.
pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

/// `None` for an object that is well, or only slow.
pub fn cause(object: &Value) -> Option<Cause<'_>> {
    for (name, status) in TROUBLE {
        let condition = condition(object, name);
        if condition["status"] == status {
            return Cause::of(condition);
        }
    }
    let lists = ["initContainerStatuses", "containerStatuses"].map(|list| object["status"][list].as_array());
    let containers = lists.into_iter().flatten().flatten();
    let mut waits = containers.filter_map(|container| Cause::of(&container["state"]["waiting"]));
    waits.find(|cause| !STARTING.contains(&cause.reason))
}

/// As [`cause`], or else what a Ready condition that is False says.
pub fn why_not_ready(object: &Value) -> Option<Cause<'_>> {
    let ready = condition(object, "Ready");
    match cause(object) {
        None if ready["status"] == "False" => Cause::of(ready),
        cause => cause,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_trouble_is_a_cause() {
        let of = |status: Value| cause(&json!({"status": status})).map(|cause| cause.to_string());
        let slow = json!({"type": "Available", "status": "False", "reason": "MinimumReplicasUnavailable"});
        let refused = json!({"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "quota"});
        let late = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
        let waiting = |reason: &str| json!([{"state": {"waiting": {"reason": reason}}}]);

        assert_eq!(of(json!({"conditions": [slow]})), None);
        assert_eq!(of(json!({"conditions": [slow, late, refused]})).as_deref(), Some("FailedCreate: quota"));
        assert_eq!(of(json!({"containerStatuses": waiting("ContainerCreating")})), None);
        let pod =
            json!({"initContainerStatuses": waiting("ErrImagePull"), "containerStatuses": waiting("PodInitializing")});
        assert_eq!(of(pod).as_deref(), Some("ErrImagePull"));
    }
}
