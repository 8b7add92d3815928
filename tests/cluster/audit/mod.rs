//! The audit of a cluster in which nothing of kube-tether's is installed, and the removal of what it finds.

mod a_helm_release_that_lost_its_namespace;
mod a_policy_weakens_no_finding;
mod a_stuck_deletion_names_its_root_cause;
mod every_leak_is_found_and_nothing_else;
mod everyday_leftovers;
mod keeps_watching;
mod one_namespace_is_a_partial_view;
mod one_step_cleans_up;
mod only_what_a_person_agreed_to_is_removed;
mod what_lives_is_no_leak;

use crate::support::*;

/// The lines of [`Client::findings`] for objects that each come with their finding.
fn lines<'a>(expected: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Vec<String> {
    let mut lines: Vec<String> = expected.into_iter().map(|(name, object)| finding(name, object)).collect();
    lines.sort();
    lines
}

/// The finding for `object` in an audit's JSON.
#[track_caller]
fn row<'a>(audit: &'a Value, object: &Value) -> &'a Value {
    let row = audit.items("/findings").iter().find(|row| row["uid"] == object.uid());
    row.unwrap_or_else(|| panic!("no finding for {} in {audit:#}", object.reference()))
}

/// The arguments that sweep the groups of `rows`, with `audit` as the file and without a question.
fn sweep_of<'a>(w: &Client, audit: &Value, rows: impl IntoIterator<Item = &'a Value>) -> String {
    let only: String = rows.into_iter().map(|row| format!(" --only {}", row.text("/group"))).collect();
    format!("sweep --findings {}{only} --yes", w.file("audit.json", audit.to_string()).display())
}

/// Runs the command that the audit prints for `object`, with these further flags.
#[track_caller]
fn fix(w: &Client, audit: &Value, object: &Value, flags: &str) -> Output {
    w.tether(format!("{} {flags}", row(audit, object).text("/fix").strip_prefix("tether ").unwrap()))
}

/// A configuration whose webhooks call these Services in `namespace`, for LimitRanges only.
fn webhooks(kind: &str, name: &str, namespace: &str, services: &[&str]) -> Value {
    let webhook = |service: &&str| {
        json!({
            "name": format!("{service}.example.com"),
            "clientConfig": {"service": {"namespace": namespace, "name": service}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["limitranges"]}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        })
    };
    object("admissionregistration.k8s.io/v1", &format!("{kind}WebhookConfiguration"), "", name)
        .with(json!({"webhooks": services.iter().map(webhook).collect::<Vec<_>>()}))
}

fn api_service(group: &str, namespace: &str, service: &str) -> Value {
    object("apiregistration.k8s.io/v1", "APIService", "", &format!("v1.{group}")).with(json!({"spec": {
        "group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "insecureSkipTLSVerify": true,
        "service": {"namespace": namespace, "name": service},
    }}))
}

/// A binding of the ClusterRole `role` to ServiceAccounts in `home`. An empty `namespace` is cluster scope.
fn binding(namespace: &str, name: &str, role: &str, home: &str, accounts: &[&str]) -> Value {
    let subject = |name: &&str| json!({"kind": "ServiceAccount", "namespace": home, "name": name});
    object(RBAC, if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" }, namespace, name).with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": accounts.iter().map(subject).collect::<Vec<_>>(),
    }))
}

fn volume(name: &str, reclaim_policy: &str) -> Value {
    object("v1", "PersistentVolume", "", name).with(json!({"spec": {
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"},
        "persistentVolumeReclaimPolicy": reclaim_policy,
    }}))
}
