//! When an object that asks to be waited for is ready. No answer quotes the object, which may hold parameter values.

use serde_json::Value;

use crate::model::workload::condition;
use crate::model::{Kind, Origin};

#[derive(Debug, PartialEq)]
pub enum Readiness {
    Ready,
    Waiting(String),
    Failed(&'static str),
    /// A BuildConfig is as ready as its latest Build, which has this name.
    AsBuild(String),
}

pub fn readiness(object: &Value) -> Readiness {
    let spec = &object["spec"];
    let status = &object["status"];
    let [version, kind, name, phase] =
        [&object["apiVersion"], &object["kind"], &object["metadata"]["name"], &status["phase"]]
            .map(|text| text.as_str().unwrap_or_default());
    let kind = Kind::known(version, kind, "", true);
    let holds = |name| condition(object, name)["status"] == "True";
    let when = |ready, otherwise: &str| if ready { Readiness::Ready } else { Readiness::Waiting(otherwise.to_owned()) };
    let replicas = |ready: &str, wanted: &Value| {
        let ready = status[ready].as_u64().unwrap_or(0);
        let wanted = wanted.as_u64().unwrap_or(1);
        when(ready >= wanted, &format!("{ready} of {wanted} replicas"))
    };
    if status["observedGeneration"].as_u64().is_some_and(|seen| Some(seen) < object["metadata"]["generation"].as_u64())
    {
        return when(false, "its controller has not seen the latest change");
    }
    match (kind.id.group.as_str(), kind.id.kind.as_str()) {
        ("apps", "Deployment") | ("apps.openshift.io", "DeploymentConfig") => {
            if condition(object, "Progressing")["reason"] == "ProgressDeadlineExceeded" {
                Readiness::Failed("its rollout passed its deadline")
            } else {
                replicas("availableReplicas", &spec["replicas"])
            }
        }
        ("apps", "StatefulSet" | "ReplicaSet") | ("", "ReplicationController") => {
            replicas("readyReplicas", &spec["replicas"])
        }
        ("apps", "DaemonSet") if status["observedGeneration"].is_null() => when(false, "it is not scheduled"),
        ("apps", "DaemonSet") => replicas("numberReady", &status["desiredNumberScheduled"]),
        ("batch", "Job") if holds("Failed") => Readiness::Failed("it failed"),
        ("batch", "Job") => when(holds("Complete") || !status["completionTime"].is_null(), "it is not complete"),
        ("", "Pod") if phase == "Failed" => Readiness::Failed("it failed"),
        ("", "Pod") => when(holds("Ready") || phase == "Succeeded", "it is not Ready"),
        ("", "PersistentVolumeClaim") => when(phase == "Bound", "it is not bound"),
        ("", "Service") if spec["type"] != "LoadBalancer" => Readiness::Ready,
        ("", "Service") | ("networking.k8s.io", "Ingress") => {
            when(!status["loadBalancer"]["ingress"][0].is_null(), "it has no address")
        }
        ("route.openshift.io", "Route") => {
            when(spec["host"].as_str().is_some_and(|host| !host.is_empty()), "it has no host")
        }
        ("build.openshift.io", "Build") => match phase {
            "Failed" | "Error" | "Cancelled" => Readiness::Failed("its build failed"),
            _ => when(phase == "Complete", "its build is not complete"),
        },
        ("build.openshift.io", "BuildConfig") => {
            Readiness::AsBuild(format!("{name}-{}", status["lastVersion"].as_u64().unwrap_or(0)))
        }
        ("apiregistration.k8s.io", _) => when(holds("Available"), "it is not Available"),
        _ if kind.origin == Origin::BuiltIn || kind.id.group.ends_with(".openshift.io") => Readiness::Ready,
        _ if condition(object, "Ready").is_null() => when(holds("Available"), "it is neither Ready nor Available"),
        _ => when(holds("Ready"), "it is not Ready"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_is_ready_by_its_own_status() {
        let holds = |name: &str| json!({"conditions": [{"type": name, "status": "True"}]});
        for (version, kind, ready) in [
            ("apps/v1", "Deployment", json!({"availableReplicas": 2, "observedGeneration": 2})),
            ("apps.openshift.io/v1", "DeploymentConfig", json!({"availableReplicas": 2})),
            ("apps/v1", "StatefulSet", json!({"readyReplicas": 2})),
            ("apps/v1", "DaemonSet", json!({"observedGeneration": 2, "desiredNumberScheduled": 0})),
            ("batch/v1", "Job", holds("Complete")),
            ("v1", "Pod", json!({"phase": "Succeeded"})),
            ("v1", "PersistentVolumeClaim", json!({"phase": "Bound"})),
            ("build.openshift.io/v1", "Build", json!({"phase": "Complete"})),
            ("example.com/v1", "Database", holds("Ready")),
        ] {
            let of = |status: Value| {
                let metadata = json!({"generation": 2});
                let spec = json!({"replicas": 2});
                readiness(
                    &json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec, "status": status}),
                )
            };
            let mut outdated = ready.clone();
            outdated["observedGeneration"] = 1.into();
            assert_eq!(of(ready), Readiness::Ready, "{kind}");
            assert!(matches!([of(json!({})), of(outdated)], [Readiness::Waiting(_), Readiness::Waiting(_)]), "{kind}");
        }
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "status": holds("Failed")});
        assert!(matches!(readiness(&job), Readiness::Failed(_)));
        assert_eq!(readiness(&json!({"apiVersion": "v1", "kind": "ConfigMap"})), Readiness::Ready);
    }
}
