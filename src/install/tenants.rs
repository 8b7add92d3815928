//! What the users of a namespace get through Kubernetes' own roles `view`, `edit` and `admin`.
//!
//! None of it reaches a record, because records name objects in every namespace.

use serde_json::{Value, json};

use super::parts::{RBAC, object, rule};
use crate::model::names::GROUP;

pub fn objects() -> Vec<Value> {
    const TEMPLATES: &[&str] = &["templates", "templateinstances"];
    const READ: &[&str] = &["get", "list", "watch"];
    const SETTINGS: &str = "kube-tether-settings";
    let role = |name: &str, part_of: &[&str], rules: &[Value]| {
        let mut role = object(RBAC, "ClusterRole", "", name, json!({"rules": rules}));
        for whole in part_of {
            role["metadata"]["labels"][format!("rbac.authorization.k8s.io/aggregate-to-{whole}")] = "true".into();
        }
        role
    };
    let view = [rule(GROUP, TEMPLATES, READ), rule("events.k8s.io", &["events"], READ)];
    let edit = [rule(GROUP, TEMPLATES, &["create", "update", "patch", "delete"])];
    // `tether tree` needs these two kinds, and a RoleBinding cannot grant what is at cluster scope.
    let settings = [rule(GROUP, &["cleanuppolicies", "safeguards"], &["get", "list"])];
    let everyone = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": SETTINGS},
        "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "system:authenticated"}],
    });
    vec![
        role("kube-tether-view", &["view", "edit", "admin"], &view),
        role("kube-tether-edit", &["edit", "admin"], &edit),
        role(SETTINGS, &[], &settings),
        object(RBAC, "ClusterRoleBinding", "", SETTINGS, everyone),
    ]
}
