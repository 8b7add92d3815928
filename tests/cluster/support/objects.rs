//! Objects as JSON. Nothing here talks to a server. The names are spelt out, so that a test fails if one changes.

use kube_tether::sandbox::{object_path, plural};
use serde_json::{Value, json};

use super::unique;

pub const API: &str = "kube-tether.dev/v1alpha1";
pub const RBAC: &str = "rbac.authorization.k8s.io/v1";
pub const FINALIZER: &str = "kube-tether.dev/cleanup";
pub const OWNER: &str = "kube-tether.dev/owner";
pub const STAMP: &str = "kube-tether.dev/stamp";
pub const KEEP: &str = "kube-tether.dev/keep";
pub const KEEP_DEPENDENTS: &str = "kube-tether.dev/keep-dependents";
pub const DELETE_WAVE: &str = "kube-tether.dev/delete-wave";
pub const DELETE_CONTENTS: &str = "kube-tether.dev/delete-contents";

/// An empty `namespace` is cluster scope. A `name` that ends in `*` is a `generateName`.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let mut metadata = name.strip_suffix('*').map_or(json!({"name": name}), |prefix| json!({"generateName": prefix}));
    if !namespace.is_empty() {
        metadata["namespace"] = namespace.into();
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

pub fn config_map(namespace: &str, name: &str) -> Value {
    object("v1", "ConfigMap", namespace, name)
}

pub fn secret(namespace: &str, name: &str) -> Value {
    object("v1", "Secret", namespace, name)
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", "", name)
}

pub fn cluster_role(name: &str) -> Value {
    object(RBAC, "ClusterRole", "", name)
}

pub fn service(namespace: &str, name: &str) -> Value {
    object("v1", "Service", namespace, name)
        .with(json!({"spec": {"selector": {"app": name}, "ports": [{"port": 443}]}}))
}

pub fn claim(namespace: &str, name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", namespace, name).with(json!({"spec": spec}))
}

pub fn pod(namespace: &str, name: &str) -> Value {
    object("v1", "Pod", namespace, name).with(json!({"spec": {"containers": [{"name": "main", "image": "none"}]}}))
}

/// A Deployment, StatefulSet, ReplicaSet, DaemonSet or Job whose Pods have the label `app: name`.
pub fn workload(kind: &str, namespace: &str, name: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod("", "")["spec"]});
    let (api_version, spec) = match kind {
        "Job" => ("batch/v1", json!({"template": template.with(json!({"spec": {"restartPolicy": "Never"}}))})),
        _ => ("apps/v1", json!({"template": template, "selector": {"matchLabels": {"app": name}}})),
    };
    object(api_version, kind, namespace, name).with(json!({"spec": spec}))
}

/// A CustomResourceDefinition that takes any fields, in a group that no other test has.
pub fn crd(kind: &str, namespaced: bool) -> Value {
    let group = format!("{}.example.com", unique("g"));
    let plural = plural(kind);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", &format!("{plural}.{group}")).with(json!({"spec": {
        "group": group,
        "scope": if namespaced { "Namespaced" } else { "Cluster" },
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
    }}))
}

/// The CRD of another tool's kind.
pub fn crd_in(group: &str, kind: &str, namespaced: bool) -> Value {
    let any = crd(kind, namespaced);
    let name = format!("{}.{group}", any.text("/spec/names/plural"));
    any.with(json!({"metadata": {"name": name}, "spec": {"group": group}}))
}

/// An object of the kind that `crd` defines.
pub fn instance(crd: &Value, namespace: &str, name: &str) -> Value {
    let api_version = format!("{}/{}", crd.text("/spec/group"), crd.text("/spec/versions/0/name"));
    object(&api_version, crd.text("/spec/names/kind"), namespace, name)
}

/// A CleanupPolicy for the kind that `crd` defines, and with its name.
pub fn policy(crd: &Value) -> Value {
    let owner = json!({"group": crd["spec"]["group"], "kind": crd["spec"]["names"]["kind"]});
    object(API, "CleanupPolicy", "", crd.name()).with(json!({"spec": {"owner": owner}}))
}

/// The owner's Tether, by name only.
pub fn record_of(owner: &Value) -> Value {
    object(API, "Tether", "", owner.uid())
}

/// An RBAC rule from words: `rule("get update", "apps", "deployments deployments/status")`.
pub fn rule(verbs: &str, group: &str, resources: &str) -> Value {
    let words = |text: &str| json!(text.split_whitespace().collect::<Vec<_>>());
    json!({"verbs": words(verbs), "apiGroups": [group], "resources": words(resources)})
}

/// Reads and marks an object. What is absent reads as empty.
pub trait Json: Sized {
    fn json(&self) -> &Value;
    /// The object after a merge patch.
    fn with(self, patch: Value) -> Self;

    /// The string at a JSON pointer such as `/status/phase`.
    fn text(&self, pointer: &str) -> &str {
        self.json().pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }
    fn items(&self, pointer: &str) -> &[Value] {
        self.json().pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }
    fn name(&self) -> &str {
        self.text("/metadata/name")
    }
    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }
    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }
    fn group(&self) -> &str {
        self.text("/apiVersion").split_once('/').map_or("", |(group, _)| group)
    }
    fn label(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["labels"][key].as_str()
    }
    fn annotation(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["annotations"][key].as_str()
    }
    fn has_finalizer(&self, name: &str) -> bool {
        self.items("/metadata/finalizers").iter().any(|finalizer| finalizer == name)
    }
    fn is_terminating(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }
    /// The status condition of this type, or null.
    fn condition(&self, name: &str) -> &Value {
        self.items("/status/conditions").iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
    }
    fn path(&self) -> String {
        object_path(self.json())
    }
    /// `Kind.group/namespace/name`, ending in `*` before a name is generated.
    fn reference(&self) -> String {
        let kind = format!("{}.{}", self.text("/kind"), self.group());
        let generated = format!("{}*", self.text("/metadata/generateName"));
        let name = if self.name().is_empty() { &generated } else { self.name() };
        format!("{}/{}/{name}", kind.trim_end_matches('.'), self.namespace())
    }
    /// `plural.group/name -n namespace`, for a command line.
    fn arguments(&self) -> String {
        let resource = format!("{}.{}", plural(self.text("/kind")), self.group());
        let name = format!("{}/{}", resource.trim_end_matches('.'), self.name());
        if self.namespace().is_empty() { name } else { format!("{name} -n {}", self.namespace()) }
    }

    fn labelled(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }
    fn annotated(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }
    fn owned_by(self, owner: &Value) -> Self {
        assert!(!owner.uid().is_empty(), "the owner has not been created");
        self.labelled(OWNER, owner.uid())
    }
    fn stamped(self) -> Self {
        let stamp = self.reference();
        self.annotated(STAMP, &stamp)
    }
    fn kept(self) -> Self {
        self.annotated(KEEP, "true")
    }
    fn with_finalizers(self, finalizers: &[&str]) -> Self {
        self.with(json!({"metadata": {"finalizers": finalizers}}))
    }
    /// With a controller ownerReference to `parent`.
    fn controlled_by(self, parent: &Value) -> Self {
        let version = &parent["apiVersion"];
        let kind = &parent["kind"];
        let name = parent.name();
        let uid = parent.uid();
        let reference = json!({"apiVersion": version, "kind": kind, "name": name, "uid": uid, "controller": true});
        self.with(json!({"metadata": {"ownerReferences": [reference]}}))
    }
}

impl Json for Value {
    fn json(&self) -> &Value {
        self
    }

    fn with(self, patch: Value) -> Value {
        let Value::Object(changes) = patch else { return patch };
        let mut fields = if let Value::Object(fields) = self { fields } else { Default::default() };
        for (key, change) in changes {
            let old = fields.remove(&key).unwrap_or_default();
            if !change.is_null() {
                fields.insert(key, old.with(change));
            }
        }
        fields.into()
    }
}
