//! What one object refers to: a name in its body on which Kubernetes acts.

use serde_json::Value;

use super::{Name, items, text};
use crate::model::{GroupKind, Object, RBAC};

const ADMISSION: &str = "admissionregistration.k8s.io";
const GATEWAY: &str = "gateway.networking.k8s.io";
const NETWORKING: &str = "networking.k8s.io";
const STORAGE: &str = "storage.k8s.io";

/// What an object needs another for. The order is that of the harm when the other is gone, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Use {
    /// The Service of a webhook whose `failurePolicy` is `Fail`.
    Webhook,
    /// The Service of an APIService.
    Api,
    /// The Service of a CRD's conversion webhook.
    Conversion,
    /// The Service of a webhook whose `failurePolicy` is `Ignore`.
    OptionalWebhook,
    /// The policy of an admission policy's binding.
    AdmissionPolicy,
    /// A ServiceAccount among a binding's subjects.
    Subject,
    /// The role of a binding.
    Role,
    /// A claim that a Pod or a workload mounts.
    Mount,
    /// The volume of a claim or of a VolumeAttachment.
    Volume,
    /// The ServiceAccount of a Pod or a workload.
    Account,
    /// A Secret or a ConfigMap without which a Pod does not start.
    Config,
    /// A Service behind an Ingress or an HTTPRoute.
    Backend,
    /// The TLS Secret of an Ingress.
    Certificate,
    /// A StorageClass, an IngressClass, a PriorityClass or a RuntimeClass.
    Class,
    /// The workload of a HorizontalPodAutoscaler.
    ScaleTarget,
    /// The Node of a VolumeAttachment.
    Node,
    /// The claim to which a volume is bound.
    Claim,
    /// A Secret or a ConfigMap that is `optional`, or a pull Secret.
    OptionalConfig,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    pub usage: Use,
    pub to: Name,
}

/// Kinds that refer in the same way.
struct Referrer {
    kinds: &'static [(&'static str, &'static str)],
    /// The kinds that they can name, without their groups. `None` stands for all that are in a namespace.
    targets: Option<&'static [&'static str]>,
    /// Whether one can name an object in a namespace other than its own.
    crosses_namespaces: bool,
    read: fn(&mut Found<'_>, &Value),
}

const REFERRERS: &[Referrer] = &[
    Referrer {
        kinds: &[(ADMISSION, "ValidatingWebhookConfiguration"), (ADMISSION, "MutatingWebhookConfiguration")],
        targets: Some(&["Service"]),
        crosses_namespaces: true,
        read: webhooks,
    },
    Referrer {
        kinds: &[("apiregistration.k8s.io", "APIService")],
        targets: Some(&["Service"]),
        crosses_namespaces: true,
        read: |found, body| found.service(Use::Api, &body["spec"]["service"]),
    },
    Referrer {
        kinds: &[("apiextensions.k8s.io", "CustomResourceDefinition")],
        targets: Some(&["Service"]),
        crosses_namespaces: true,
        read: conversion,
    },
    Referrer {
        kinds: &[(RBAC, "RoleBinding"), (RBAC, "ClusterRoleBinding")],
        targets: Some(&["Role", "ClusterRole", "ServiceAccount"]),
        crosses_namespaces: true,
        read: binding,
    },
    Referrer {
        kinds: &[
            ("", "Pod"),
            ("", "ReplicationController"),
            ("apps", "Deployment"),
            ("apps", "ReplicaSet"),
            ("apps", "StatefulSet"),
            ("apps", "DaemonSet"),
            ("batch", "Job"),
            ("batch", "CronJob"),
        ],
        targets: Some(&[
            "PersistentVolumeClaim",
            "Secret",
            "ConfigMap",
            "ServiceAccount",
            "PriorityClass",
            "RuntimeClass",
            "StorageClass",
        ]),
        crosses_namespaces: false,
        read: workload,
    },
    Referrer {
        kinds: &[("", "PersistentVolume")],
        targets: Some(&["PersistentVolumeClaim"]),
        crosses_namespaces: true,
        read: volume,
    },
    Referrer {
        kinds: &[("", "PersistentVolumeClaim")],
        targets: Some(&["PersistentVolume", "StorageClass"]),
        crosses_namespaces: false,
        read: claim,
    },
    Referrer {
        kinds: &[(NETWORKING, "Ingress")],
        targets: Some(&["Service", "Secret", "IngressClass"]),
        crosses_namespaces: false,
        read: ingress,
    },
    Referrer { kinds: &[(GATEWAY, "HTTPRoute")], targets: Some(&["Service"]), crosses_namespaces: true, read: route },
    Referrer {
        kinds: &[("autoscaling", "HorizontalPodAutoscaler")],
        targets: None,
        crosses_namespaces: false,
        read: autoscaler,
    },
    Referrer {
        kinds: &[(ADMISSION, "ValidatingAdmissionPolicyBinding"), (ADMISSION, "MutatingAdmissionPolicyBinding")],
        targets: Some(&["ValidatingAdmissionPolicy", "MutatingAdmissionPolicy"]),
        crosses_namespaces: false,
        read: policy_binding,
    },
    Referrer {
        kinds: &[(STORAGE, "VolumeAttachment")],
        targets: Some(&["Node", "PersistentVolume"]),
        crosses_namespaces: false,
        read: attachment,
    },
];

fn referrer(kind: &GroupKind) -> Option<&'static Referrer> {
    REFERRERS.iter().find(|referrer| referrer.kinds.iter().any(|(group, name)| kind.is(group, name)))
}

/// Whether objects of `kind` can refer to anything.
pub fn refers(kind: &GroupKind) -> bool {
    referrer(kind).is_some()
}

/// Whether an object of `kind` can refer to one in a namespace other than its own.
pub fn refers_across_namespaces(kind: &GroupKind) -> bool {
    referrer(kind).is_some_and(|referrer| referrer.crosses_namespaces)
}

/// The kinds to read in order to find all that refers to `target`.
pub fn referrers(target: &Object) -> Vec<GroupKind> {
    let can_name_it = |referrer: &&Referrer| match referrer.targets {
        Some(targets) => targets.contains(&&*target.kind.id.kind),
        None => target.kind.namespaced,
    };
    let kinds = REFERRERS.iter().filter(can_name_it).flat_map(|referrer| referrer.kinds);
    kinds.map(|(group, kind)| GroupKind::new(group, kind)).collect()
}

/// What `object` refers to, the worst loss first, and each use of a name once.
pub fn references(object: &Object, body: &Value) -> Vec<Reference> {
    let mut found = Found { from: object, references: Vec::new() };
    if let Some(referrer) = referrer(&object.kind.id) {
        (referrer.read)(&mut found, body);
    }
    found.references.sort();
    found.references.dedup();
    found.references
}

/// The `spec` of a Pod, or of the Pods that a workload makes.
pub fn pod_spec<'a>(kind: &GroupKind, body: &'a Value) -> &'a Value {
    match &*kind.kind {
        "Pod" => &body["spec"],
        "CronJob" => &body["spec"]["jobTemplate"]["spec"]["template"]["spec"],
        _ => &body["spec"]["template"]["spec"],
    }
}

struct Found<'a> {
    from: &'a Object,
    references: Vec<Reference>,
}

impl Found<'_> {
    fn add(&mut self, usage: Use, to: Name) {
        if !to.name.is_empty() {
            self.references.push(Reference { usage, to });
        }
    }

    fn in_own_namespace(&mut self, usage: Use, group: &str, kind: &str, name: &Value) {
        self.add(usage, Name::new(group, kind, &self.from.namespace, text(name)));
    }

    fn at_cluster_scope(&mut self, usage: Use, group: &str, kind: &str, name: &Value) {
        self.add(usage, Name::new(group, kind, "", text(name)));
    }

    /// `named` has a `name`, and a `namespace` unless that is the object's own.
    fn in_any_namespace(&mut self, usage: Use, kind: &str, named: &Value) {
        let namespace = match text(&named["namespace"]) {
            "" => &self.from.namespace,
            given => given,
        };
        self.add(usage, Name::new("", kind, namespace, text(&named["name"])));
    }

    fn service(&mut self, usage: Use, named: &Value) {
        self.in_any_namespace(usage, "Service", named);
    }

    /// `source` has a Secret's or a ConfigMap's name in `field`, and may be `optional`.
    fn config(&mut self, kind: &str, source: &Value, field: &str) {
        let usage = if source["optional"] == true { Use::OptionalConfig } else { Use::Config };
        self.in_own_namespace(usage, "", kind, &source[field]);
    }
}

fn webhooks(found: &mut Found<'_>, body: &Value) {
    for webhook in items(&body["webhooks"]) {
        let usage = if webhook["failurePolicy"] == "Ignore" { Use::OptionalWebhook } else { Use::Webhook };
        found.service(usage, &webhook["clientConfig"]["service"]);
    }
}

fn conversion(found: &mut Found<'_>, body: &Value) {
    let conversion = &body["spec"]["conversion"];
    if conversion["strategy"] == "Webhook" {
        found.service(Use::Conversion, &conversion["webhook"]["clientConfig"]["service"]);
    }
}

fn binding(found: &mut Found<'_>, body: &Value) {
    let role = &body["roleRef"];
    if role["kind"] == "Role" {
        found.in_own_namespace(Use::Role, RBAC, "Role", &role["name"]);
    } else {
        found.at_cluster_scope(Use::Role, RBAC, "ClusterRole", &role["name"]);
    }
    for subject in items(&body["subjects"]) {
        if subject["kind"] == "ServiceAccount" {
            found.in_any_namespace(Use::Subject, "ServiceAccount", subject);
        }
    }
}

fn workload(found: &mut Found<'_>, body: &Value) {
    let pod = pod_spec(&found.from.kind.id, body);
    found.in_own_namespace(Use::Account, "", "ServiceAccount", &pod["serviceAccountName"]);
    found.at_cluster_scope(Use::Class, "scheduling.k8s.io", "PriorityClass", &pod["priorityClassName"]);
    found.at_cluster_scope(Use::Class, "node.k8s.io", "RuntimeClass", &pod["runtimeClassName"]);
    for secret in items(&pod["imagePullSecrets"]) {
        found.in_own_namespace(Use::OptionalConfig, "", "Secret", &secret["name"]);
    }
    for volume in items(&pod["volumes"]) {
        found.in_own_namespace(Use::Mount, "", "PersistentVolumeClaim", &volume["persistentVolumeClaim"]["claimName"]);
        found.config("Secret", &volume["secret"], "secretName");
        found.config("ConfigMap", &volume["configMap"], "name");
        for source in items(&volume["projected"]["sources"]) {
            found.config("Secret", &source["secret"], "name");
            found.config("ConfigMap", &source["configMap"], "name");
        }
    }
    for container in items(&pod["initContainers"]).iter().chain(items(&pod["containers"])) {
        for source in items(&container["envFrom"]) {
            found.config("Secret", &source["secretRef"], "name");
            found.config("ConfigMap", &source["configMapRef"], "name");
        }
        for variable in items(&container["env"]) {
            found.config("Secret", &variable["valueFrom"]["secretKeyRef"], "name");
            found.config("ConfigMap", &variable["valueFrom"]["configMapKeyRef"], "name");
        }
    }
    for template in items(&body["spec"]["volumeClaimTemplates"]) {
        found.at_cluster_scope(Use::Class, STORAGE, "StorageClass", &template["spec"]["storageClassName"]);
    }
}

fn volume(found: &mut Found<'_>, body: &Value) {
    found.in_any_namespace(Use::Claim, "PersistentVolumeClaim", &body["spec"]["claimRef"]);
}

fn claim(found: &mut Found<'_>, body: &Value) {
    found.at_cluster_scope(Use::Volume, "", "PersistentVolume", &body["spec"]["volumeName"]);
    found.at_cluster_scope(Use::Class, STORAGE, "StorageClass", &body["spec"]["storageClassName"]);
}

fn ingress(found: &mut Found<'_>, body: &Value) {
    let spec = &body["spec"];
    let paths = items(&spec["rules"]).iter().flat_map(|rule| items(&rule["http"]["paths"]));
    for backend in paths.map(|path| &path["backend"]).chain([&spec["defaultBackend"]]) {
        // With this port, AWS's controller takes the name for an annotation's, and not for a Service's.
        if backend["service"]["port"]["name"] != "use-annotation" {
            found.service(Use::Backend, &backend["service"]);
        }
    }
    for tls in items(&spec["tls"]) {
        found.in_own_namespace(Use::Certificate, "", "Secret", &tls["secretName"]);
    }
    found.at_cluster_scope(Use::Class, NETWORKING, "IngressClass", &spec["ingressClassName"]);
}

fn route(found: &mut Found<'_>, body: &Value) {
    for backend in items(&body["spec"]["rules"]).iter().flat_map(|rule| items(&rule["backendRefs"])) {
        if text(&backend["group"]).is_empty() && matches!(text(&backend["kind"]), "" | "Service") {
            found.service(Use::Backend, backend);
        }
    }
}

fn autoscaler(found: &mut Found<'_>, body: &Value) {
    let target = &body["spec"]["scaleTargetRef"];
    let kind = GroupKind::of(text(&target["apiVersion"]), text(&target["kind"]));
    found.in_own_namespace(Use::ScaleTarget, &kind.group, &kind.kind, &target["name"]);
}

fn policy_binding(found: &mut Found<'_>, body: &Value) {
    let kind = found.from.kind.id.kind.trim_end_matches("Binding");
    found.at_cluster_scope(Use::AdmissionPolicy, ADMISSION, kind, &body["spec"]["policyName"]);
}

fn attachment(found: &mut Found<'_>, body: &Value) {
    found.at_cluster_scope(Use::Node, "", "Node", &body["spec"]["nodeName"]);
    found.at_cluster_scope(Use::Volume, "", "PersistentVolume", &body["spec"]["source"]["persistentVolumeName"]);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::other_tools::fixtures::object;

    /// It also checks that the table would lead from each target back to the referrer.
    fn named(from: &str, body: Value) -> Vec<String> {
        let from = object(from, &[]);
        let found = references(&from, &body);
        for Reference { to, .. } in &found {
            assert!(referrers(&object(&to.to_string(), &[])).contains(&from.kind.id), "{to}");
            let crosses = !to.namespace.is_empty() && *to.namespace != *from.namespace;
            assert!(!crosses || refers_across_namespaces(&from.kind.id), "{to}");
        }
        found.iter().map(|found| format!("{:?} {}/{}", found.usage, found.to.namespace, found.to.name)).collect()
    }

    #[test]
    fn what_the_api_server_calls_is_a_service_and_never_a_url() {
        let service = json!({"service": {"namespace": "a", "name": "hook"}});
        let hooks = json!({"webhooks": [
            {"clientConfig": service}, {"clientConfig": service}, {"clientConfig": {"url": "https://example.com"}},
            {"clientConfig": service, "failurePolicy": "Ignore"},
        ]});
        let configuration = "MutatingWebhookConfiguration.admissionregistration.k8s.io//b";
        assert_eq!(named(configuration, hooks), ["Webhook a/hook", "OptionalWebhook a/hook"]);
        assert_eq!(named("APIService.apiregistration.k8s.io//b", json!({"spec": service})), ["Api a/hook"]);
        let crd = |strategy: &str| {
            let body = json!({"spec": {"conversion": {"strategy": strategy, "webhook": {"clientConfig": service}}}});
            named("CustomResourceDefinition.apiextensions.k8s.io//b", body)
        };
        assert_eq!(crd("Webhook"), ["Conversion a/hook"]);
        assert!(crd("None").is_empty());
    }

    #[test]
    fn a_binding_names_its_role_and_its_accounts() {
        let body = json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [
            {"kind": "User", "name": "ann"}, {"kind": "ServiceAccount", "name": "near"},
            {"kind": "ServiceAccount", "namespace": "b", "name": "far"},
        ]});
        let found = named("RoleBinding.rbac.authorization.k8s.io/a/b", body);
        assert_eq!(found, ["Subject a/near", "Subject b/far", "Role /view"]);
    }

    #[test]
    fn a_workload_names_what_its_pods_need() {
        let pod = json!({"spec": {
            "serviceAccountName": "robot", "priorityClassName": "high", "imagePullSecrets": [{"name": "pull"}],
            "volumes": [
                {"persistentVolumeClaim": {"claimName": "data"}}, {"secret": {"secretName": "tls"}},
                {"projected": {"sources": [{"configMap": {"name": "extra", "optional": true}}]}},
            ],
            "initContainers": [{"envFrom": [{"configMapRef": {"name": "env"}}]}],
            "containers": [{"env": [{"valueFrom": {"secretKeyRef": {"name": "key"}}}, {"value": "1"}]}],
        }});
        let expected = "Mount a/data, Account a/robot, Config a/env, Config a/key, Config a/tls, Class /high, \
                        OptionalConfig a/extra, OptionalConfig a/pull";
        let template = json!({"spec": {"template": pod}});
        assert_eq!(named("Pod/a/b", pod).join(", "), expected);
        assert_eq!(named("CronJob.batch/a/b", json!({"spec": {"jobTemplate": template}})).join(", "), expected);
        assert_eq!(named("Deployment.apps/a/b", template).join(", "), expected);
    }

    #[test]
    fn only_a_service_is_a_backend() {
        let path = |name: &str, port: &str| json!({"backend": {"service": {"name": name, "port": {"name": port}}}});
        let rules = json!([{"http": {"paths": [path("web", "http"), path("redirect", "use-annotation")]}}]);
        let ingress = json!({"spec": {"rules": rules, "tls": [{"secretName": "tls"}], "ingressClassName": "nginx"}});
        assert_eq!(
            named("Ingress.networking.k8s.io/a/b", ingress),
            ["Backend a/web", "Certificate a/tls", "Class /nginx"]
        );
        let backends = json!([{"name": "web", "namespace": "b"}, {"name": "bucket", "group": "example.com"}]);
        let route = json!({"spec": {"rules": [{"backendRefs": backends}]}});
        assert_eq!(named("HTTPRoute.gateway.networking.k8s.io/a/b", route), ["Backend b/web"]);
    }

    #[test]
    fn storage_autoscalers_and_policy_bindings_name_their_targets() {
        let spec = json!({"spec": {
            "claimRef": {"namespace": "a", "name": "data"}, "volumeName": "disk", "storageClassName": "fast",
            "nodeName": "one", "source": {"persistentVolumeName": "disk"}, "policyName": "strict",
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        }});
        for (from, expected) in [
            ("PersistentVolume//b", "Claim a/data"),
            ("PersistentVolumeClaim/a/b", "Volume /disk, Class /fast"),
            ("VolumeAttachment.storage.k8s.io//b", "Volume /disk, Node /one"),
            ("HorizontalPodAutoscaler.autoscaling/a/b", "ScaleTarget a/web"),
            ("ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io//b", "AdmissionPolicy /strict"),
            ("Widget.example.com/a/b", ""),
        ] {
            assert_eq!(named(from, spec.clone()).join(", "), expected);
            assert!(named(from, json!({"spec": [1]})).is_empty());
        }
    }
}
