//! What Kubernetes' own controllers make again. With it in the file, `kubectl create` would fail or make doubles.
//!
//! What any other controller made is saved: nobody knows whether it would make the same again, or is still there.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Whole;
use crate::model::Uid;
use crate::plan::follows_a_service;

pub fn leave_out(mut going: Vec<Whole>) -> Vec<Whole> {
    let neighbours = Neighbours::among(&going);
    let mut remade: HashSet<Uid> =
        going.iter().filter(|whole| neighbours.remake(whole)).map(|whole| whole.object.uid.clone()).collect();
    // What hangs from remade objects alone, such as a Pod's ephemeral claim, belongs to those very objects.
    loop {
        let known = remade.len();
        for Whole { object, .. } in &going {
            if !object.owner_refs.is_empty() && object.owner_refs.iter().all(|parent| remade.contains(&*parent.uid)) {
                remade.insert(object.uid.clone());
            }
        }
        if remade.len() == known {
            break;
        }
    }
    going.retain(|whole| !remade.contains(&whole.object.uid));
    going
}

/// Kubernetes makes this account in every Namespace, but not what people add to it.
pub fn is_default_account(whole: &Whole) -> bool {
    whole.kind() == ("", "ServiceAccount") && &*whole.object.name == "default"
}

struct Neighbours<'a> {
    by_uid: HashMap<&'a str, &'a Whole>,
    /// The namespaces and names of the Services with a selector.
    selecting: HashSet<(&'a str, &'a str)>,
    /// The number of the newest ControllerRevision, by the UID of its controller.
    newest_revisions: HashMap<&'a str, i64>,
}

impl<'a> Neighbours<'a> {
    fn among(going: &'a [Whole]) -> Self {
        let mut neighbours =
            Self { by_uid: HashMap::new(), selecting: HashSet::new(), newest_revisions: HashMap::new() };
        for whole in going {
            let Whole { object, body } = whole;
            neighbours.by_uid.insert(&object.uid, whole);
            if whole.kind() == ("", "Service") && body["spec"]["selector"].is_object() {
                neighbours.selecting.insert((&object.namespace, &object.name));
            }
            if whole.kind() == ("apps", "ControllerRevision")
                && let Some(controller) = object.controller()
            {
                let newest = neighbours.newest_revisions.entry(controller).or_default();
                *newest = body["revision"].as_i64().unwrap_or_default().max(*newest);
            }
        }
        neighbours
    }

    fn remake(&self, whole: &Whole) -> bool {
        let Whole { object, body } = whole;
        match whole.kind() {
            ("", "ServiceAccount") => is_default_account(whole) && is_untouched(body),
            ("", "ConfigMap") => matches!(&*object.name, "kube-root-ca.crt" | "openshift-service-ca.crt"),
            ("", "Endpoints") => {
                follows_a_service(object) && self.selecting.contains(&(&*object.namespace, &*object.name))
            }
            ("", "Pod") if object.annotations.get("kubernetes.io/config.mirror").is_some() => true,
            ("apiregistration.k8s.io", "APIService") => object.labels.get(crate::graph::AUTOMANAGED).is_some(),
            _ => match object.controller().and_then(|uid| self.by_uid.get(uid)) {
                Some(controller) => self.is_made_by(controller, whole),
                None => false,
            },
        }
    }

    fn is_made_by(&self, controller: &Whole, child: &Whole) -> bool {
        match (controller.kind(), child.kind()) {
            // Older ReplicaSets and revisions are what `kubectl rollout undo` goes back to.
            (("apps", "Deployment"), ("apps", "ReplicaSet")) => child.body["spec"]["replicas"] != 0,
            (("apps", "StatefulSet" | "DaemonSet"), ("apps", "ControllerRevision")) => {
                child.body["revision"].as_i64() == self.newest_revisions.get(&*controller.object.uid).copied()
            }
            (("apps", "ReplicaSet" | "StatefulSet" | "DaemonSet"), ("", "Pod"))
            | (("", "ReplicationController") | ("batch", "Job"), ("", "Pod"))
            | (("batch", "CronJob"), ("batch", "Job"))
            | (("", "Pod"), ("", "PersistentVolumeClaim") | ("resource.k8s.io", "ResourceClaim")) => true,
            (("", "Service" | "Endpoints"), ("discovery.k8s.io", "EndpointSlice")) => matches!(
                child.object.labels.get("endpointslice.kubernetes.io/managed-by"),
                Some("endpointslice-controller.k8s.io" | "endpointslicemirroring-controller.k8s.io")
            ),
            _ => false,
        }
    }
}

fn is_untouched(account: &Value) -> bool {
    let settings = ["imagePullSecrets", "secrets", "automountServiceAccountToken"];
    let metadata = ["labels", "annotations"];
    settings.iter().all(|field| account[field].is_null())
        && metadata.iter().all(|field| account["metadata"][field].is_null())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::whole;
    use super::*;

    fn child(api_version: &str, kind: &str, name: &str, parent: &str, mut body: Value) -> Whole {
        let reference = json!({"apiVersion": "", "kind": "", "name": parent, "uid": parent, "controller": true});
        body["metadata"] = json!({"ownerReferences": [reference]});
        whole(api_version, kind, name, body)
    }

    #[test]
    fn only_what_kubernetes_makes_again_is_left_out() {
        let going = vec![
            whole("apps/v1", "StatefulSet", "db", json!({})),
            child("v1", "Pod", "db-0", "db", json!({})),
            child("cilium.io/v2", "CiliumEndpoint", "endpoint", "db-0", json!({})),
            child("v1", "PersistentVolumeClaim", "data", "db", json!({})),
            child("apps/v1", "ControllerRevision", "earlier", "db", json!({"revision": 1})),
            child("apps/v1", "ControllerRevision", "current", "db", json!({"revision": 2})),
            whole("example.com/v1", "Database", "custom", json!({})),
            child("v1", "Secret", "password", "custom", json!({})),
            child("v1", "Pod", "primary", "custom", json!({})),
            child("v1", "Pod", "stray", "a ReplicaSet that stays", json!({})),
        ];
        let saved: Vec<Box<str>> = leave_out(going).into_iter().map(|whole| whole.object.name).collect();
        assert_eq!(saved.join(" "), "db data earlier custom password primary stray");
    }
}
