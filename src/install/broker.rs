//! The account, Deployment and Service of `tether broker`.

use serde_json::{Value, json};

use super::Options;
use super::parts::{account, deployment, object, pod, pod_labels, rule};
use crate::model::names::{BROKER_KEY, GROUP};

/// The service account, the Deployment and the Service.
pub const NAME: &str = "kube-tether-broker";

pub fn objects(options: &Options) -> Vec<Value> {
    let everywhere = [
        rule(GROUP, &["templates"], &["get", "list", "watch"]),
        rule(GROUP, &["templateinstances"], &["get", "list"]),
        rule(GROUP, &["tethers"], &["get"]),
        rule("", &["users", "groups", "serviceaccounts"], &["impersonate"]),
        rule("authentication.k8s.io", &["*"], &["impersonate"]),
    ];
    let mut own_key = rule("", &["secrets"], &["get"]);
    own_key["resourceNames"] = json!([BROKER_KEY]);
    let at_home = [
        rule("", &["configmaps"], &["get", "list", "create", "update", "delete"]),
        rule("", &["events"], &["get", "create"]),
        // For its key. RBAC cannot limit a create by name.
        rule("", &["secrets"], &["create"]),
        own_key,
    ];
    let mut objects = account(options, NAME, &everywhere, &at_home);
    objects.extend(deployment(options, NAME, server(options), "HTTPS", 8443));
    let spec = json!({"selector": pod_labels(NAME), "ports": [{"name": "https", "port": 443, "targetPort": "https"}]});
    objects.push(object("v1", "Service", &options.namespace, NAME, json!({"spec": spec})));
    objects
}

/// The Pod waits for two Secrets that the administrator creates: `-auth` with the key `users`, and `-tls`.
fn server(options: &Options) -> Value {
    #[rustfmt::skip]
    let args = [
        "broker",
        "--listen", "0.0.0.0:8443",
        "--namespace", &options.namespace,
        "--template-namespace", &options.namespace,
        "--auth-file", "/etc/tether/auth/users",
        "--tls-cert", "/etc/tether/tls/tls.crt",
        "--tls-key", "/etc/tether/tls/tls.key",
    ];
    let secrets = ["auth", "tls"];
    let mut pod = pod(options, NAME, &args);
    pod["spec"]["volumes"] =
        json!(secrets.map(|s| json!({"name": s, "secret": {"secretName": format!("{NAME}-{s}")}})));
    pod["spec"]["containers"][0]["volumeMounts"] =
        json!(secrets.map(|s| json!({"name": s, "mountPath": format!("/etc/tether/{s}"), "readOnly": true})));
    pod
}
