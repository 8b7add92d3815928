//! The shapes that the three services' objects share.

use serde_json::{Value, json};

use super::Options;
use crate::model::names;

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

/// Adds the label by which `kubectl get -l app.kubernetes.io/name=kube-tether` finds the installation.
pub fn branded(mut object: Value) -> Value {
    object["metadata"]["labels"]["app.kubernetes.io/name"] = names::APP.into();
    object
}

/// An object with these top-level `fields`. An empty `namespace` is cluster scope.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = name.into();
    if !namespace.is_empty() {
        fields["metadata"]["namespace"] = namespace.into();
    }
    branded(fields)
}

pub fn namespace(options: &Options) -> Value {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    object("v1", "Namespace", "", &options.namespace, json!({"metadata": {"labels": labels}}))
}

pub fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// The right to hold the Lease `name`. RBAC cannot limit a create by name, so that one is for the namespace.
pub fn lease_rules(name: &str) -> Vec<Value> {
    let mut own = rule("coordination.k8s.io", &["leases"], &["get", "update"]);
    own["resourceNames"] = json!([name]);
    vec![rule("coordination.k8s.io", &["leases"], &["create"]), own]
}

/// A service account with a ClusterRole and a Role in its own namespace, all called `name`.
pub fn account(options: &Options, name: &str, everywhere: &[Value], at_home: &[Value]) -> Vec<Value> {
    let account = object("v1", "ServiceAccount", &options.namespace, name, json!({}));
    [vec![account], grants(&options.namespace, name, name, everywhere, at_home)].concat()
}

/// The roles and bindings, all called `name`, that give rules to a service account in the namespace `home`.
pub fn grants(home: &str, name: &str, account: &str, everywhere: &[Value], at_home: &[Value]) -> Vec<Value> {
    let mut objects = Vec::new();
    for (kind, namespace, rules) in [("ClusterRole", "", everywhere), ("Role", home, at_home)] {
        if rules.is_empty() {
            continue;
        }
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": home, "name": account}],
        });
        objects.push(object(RBAC, kind, namespace, name, json!({"rules": rules})));
        objects.push(object(RBAC, &format!("{kind}Binding"), namespace, name, binding));
    }
    objects
}

/// A ValidatingAdmissionPolicy and the binding that enforces it. One with a `paramKind` runs once for each
/// CleanupPolicy that is not compiled.
pub fn admission_policy(name: &str, mut spec: Value) -> [Value; 2] {
    let name = format!("{name}.{}", names::GROUP);
    spec["matchConstraints"] = with_defaults(spec["matchConstraints"].take());
    let mut binding = json!({"policyName": name, "validationActions": ["Deny"]});
    if spec.get("paramKind").is_some() {
        let not_compiled = json!({"matchExpressions": [{"key": names::COMPILED, "operator": "DoesNotExist"}]});
        binding["paramRef"] = json!({"selector": not_compiled, "parameterNotFoundAction": "Allow"});
    }
    [
        object(ADMISSION, "ValidatingAdmissionPolicy", "", &name, json!({"spec": spec})),
        object(ADMISSION, "ValidatingAdmissionPolicyBinding", "", &name, json!({"spec": binding})),
    ]
}

/// The server treats what a policy or a binding matches as one value, so defaults that are left out show as drift.
pub fn with_defaults(mut matched: Value) -> Value {
    for (field, default) in
        [("matchPolicy", json!("Equivalent")), ("namespaceSelector", json!({})), ("objectSelector", json!({}))]
    {
        if matched[field].is_null() {
            matched[field] = default;
        }
    }
    matched
}

/// The requests that an admission policy looks at.
pub fn requests(operation: &str, group: &str, resources: &[&str]) -> Value {
    json!({"operations": [operation], "apiGroups": [group], "apiVersions": ["*"], "resources": resources, "scope": "*"})
}

/// Makes an admission policy run with each CleanupPolicy as `params`, for requests to which that one `applies`.
///
/// It sees requests for unrelated objects too, and fails on all of them while the CRD is missing. So a failure passes.
pub fn for_each_cleanup_policy(mut spec: Value, applies: &str) -> Value {
    spec["paramKind"] = json!({"apiVersion": names::API_VERSION, "kind": "CleanupPolicy"});
    spec["failurePolicy"] = "Ignore".into();
    spec["matchConditions"] = super::cel::applies(applies);
    spec
}

/// The labels of a service's Pods.
pub fn pod_labels(name: &str) -> Value {
    json!({"app.kubernetes.io/name": names::APP, "app.kubernetes.io/component": name})
}

/// A Pod at the `restricted` level that runs `tether` with `args` as the account `name`.
pub fn pod(options: &Options, name: &str, args: &[&str]) -> Value {
    json!({
        "metadata": {"labels": pod_labels(name)},
        "spec": {
            "serviceAccountName": name,
            // The image has the user ID, because OpenShift assigns its own and refuses a Pod that names one.
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "tether",
                "image": options.image,
                "args": args,
                "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}},
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        },
    })
}

/// A Deployment of two replicas of `pod` that answer probes on `port`, and its disruption budget.
pub fn deployment(options: &Options, name: &str, mut pod: Value, scheme: &str, port: u16) -> [Value; 2] {
    let selector = json!({"matchLabels": pod_labels(name)});
    let port_name = scheme.to_lowercase();
    let probe = |path| json!({"httpGet": {"path": path, "port": port_name, "scheme": scheme}, "timeoutSeconds": 5});
    let container = &mut pod["spec"]["containers"][0];
    container["ports"] = json!([{"name": port_name, "containerPort": port}]);
    container["livenessProbe"] = probe("/healthz");
    container["readinessProbe"] = probe("/readyz");
    pod["spec"]["topologySpreadConstraints"] = json!([{
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": selector,
    }]);
    let spec = json!({"replicas": 2, "selector": selector, "template": pod});
    let budget = json!({"maxUnavailable": 1, "selector": selector, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    [
        object("apps/v1", "Deployment", &options.namespace, name, json!({"spec": spec})),
        object("policy/v1", "PodDisruptionBudget", &options.namespace, name, json!({"spec": budget})),
    ]
}

/// The Deployment of a `command` of which one replica works at a time.
pub fn controller(options: &Options, name: &str, command: &str) -> [Value; 2] {
    let args = [command, "--leader-elect", "--listen", "0.0.0.0:8080", "--namespace", &options.namespace];
    deployment(options, name, pod(options, name, &args), "HTTP", 8080)
}
