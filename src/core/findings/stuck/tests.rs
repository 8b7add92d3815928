use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::findings::fixtures::{HELM, Holding, context, object, whole};

const CRD: &str = "CustomResourceDefinition.apiextensions.k8s.io//shops.example.com";
const SHOP: &str = "Shop.example.com/a/web";
const OVERDUE: i64 = 1;
const YOUNG: i64 = 86_000;

/// Deleted in the second `at`, and blocking `parent`.
fn terminating(named: &str, at: i64, finalizers: &str, parent: &str) -> Arc<Object> {
    let parents = json!([{"apiVersion": "v1", "kind": "", "name": "", "uid": parent, "blockOwnerDeletion": true}]);
    let object = object(named, &[]);
    let origin = if named == SHOP { crate::model::Origin::Custom } else { object.kind.origin };
    Arc::new(Object {
        kind: Arc::new(Kind { origin, ..Kind::clone(&object.kind) }),
        deleted: Timestamp::from_second(at).ok(),
        finalizers: finalizers.split_whitespace().map(str::to_owned).collect(),
        owner_refs: serde_json::from_value(parents).unwrap(),
        ..object
    })
}

fn scene<'a>(terminating: &'a [Arc<Object>], kinds: &'a HashMap<Box<str>, Vec<Arc<Kind>>>) -> Scene<'a> {
    Scene { terminating, children: &[], subjects: &[], kinds, gates: &[] }
}

fn explained(scene: &Scene, cluster: &Holding) -> Vec<String> {
    let findings = cluster.settle(|facts| findings(scene, &context(), facts));
    findings.iter().map(|finding| format!("{}: {}", finding.object.name, finding.message())).collect()
}

fn webhook(server: Server) -> (Gate, Server) {
    let rules = json!([{"operations": ["DELETE"], "apiGroups": [""], "apiVersions": ["*"], "resources": ["secrets"]}]);
    let config = json!({"service": {"namespace": "system", "name": "hooks"}});
    let body = json!({"webhooks": [{"name": "check.example.com", "rules": rules, "clientConfig": config}]});
    let holder = Arc::new(object("ValidatingWebhookConfiguration.admissionregistration.k8s.io//checks", &[]));
    (graph::gates(&holder, &body).remove(0), server)
}

#[test]
fn only_the_end_of_a_chain_is_named_even_if_it_is_not_overdue_itself() {
    let claim = "PersistentVolumeClaim/a/data";
    let chain = [
        terminating("Namespace//a", OVERDUE, "", ""),
        terminating("Deployment.apps/a/web", OVERDUE, "foregroundDeletion", ""),
        terminating("PersistentVolume//disk", OVERDUE, "kubernetes.io/pv-protection", ""),
        terminating(claim, OVERDUE, "kubernetes.io/pvc-protection", ""),
        terminating("Pod/a/web-1", YOUNG, "example.com/drain", "Deployment.apps/a/web"),
        terminating("Pod/b/young", YOUNG, "example.com/drain", ""),
    ];
    let mounts = json!({"spec": {"nodeName": "n", "volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}});
    let cluster = Holding::default().with(claim, &[]).with_body("Pod/a/web-1", &[], mounts);
    let bound = json!({"spec": {"claimRef": {"namespace": "a", "name": "data", "uid": claim}}});
    let subjects = [Subject { object: chain[2].clone(), ..whole("PersistentVolume//disk", &[], bound) }];
    let kinds = HashMap::new();
    let why = "web-1: It waits for the finalizer example.com/drain. It holds up Namespace//a, Deployment.apps/a/web, \
               PersistentVolume//disk and 1 more.";
    assert_eq!(explained(&Scene { subjects: &subjects, ..scene(&chain, &kinds) }, &cluster), [why]);

    let found = explained(&scene(&chain[3..4], &kinds), &cluster);
    assert!(matches!(&found[..], [only] if only.ends_with("It is in use by Pod/a/web-1.")), "{found:?}");
}

#[test]
fn a_crd_waits_for_its_objects_and_a_cycle_for_itself() {
    let explained = |objects: &[Arc<Object>]| explained(&scene(objects, &HashMap::new()), &Holding::default());
    let crd = terminating(CRD, OVERDUE, "customresourcecleanup.apiextensions.k8s.io", "");
    let found = explained(&[crd, terminating(SHOP, OVERDUE, "example.com/close", "")]);
    assert!(matches!(&found[..], [only] if only.starts_with("web: ") && only.contains("shops.example.com")));
    let cycle = [
        terminating("Secret/a/x", OVERDUE, "foregroundDeletion", "Secret/a/y"),
        terminating("Secret/a/y", OVERDUE, "foregroundDeletion", "Secret/a/x"),
    ];
    assert_eq!(explained(&cycle).len(), 2);
}

#[test]
fn a_namespace_is_a_cause_beside_its_contents_while_a_webhook_refuses_a_delete() {
    let objects = [terminating("Namespace//a", OVERDUE, "", ""), terminating(SHOP, OVERDUE, "example.com/close", "")];
    let cluster = Holding::default().with("Secret/a/login", &[]);
    let kinds = HashMap::from([("a".into(), vec![object("Secret/a/login", &[]).kind])]);
    let with = |server| explained(&Scene { gates: &[webhook(server)], ..scene(&objects, &kinds) }, &cluster);
    assert_eq!(with(Server::Up).len(), 1);
    assert_eq!(with(Server::Unknown).len(), 1);
    let found = with(Server::NoEndpoints);
    let why = "its Service system/hooks has no ready endpoint, so the deletion of Secret/a/login fails.";
    assert!(found.len() == 2 && found[0].ends_with(why), "{found:?}");
}

#[test]
fn a_controller_is_gone_only_if_a_trace_is_gone_and_none_may_live() {
    const ROLE: &str = "ClusterRole.rbac.authorization.k8s.io//operator";
    let role = json!({"rules": [{"apiGroups": ["example.com"], "verbs": ["update"]}]});
    let cluster = |crd: &[&str], subjects: Value| {
        let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "operator"}, "subjects": subjects});
        Holding::default()
            .with(CRD, crd)
            .with_body(ROLE, &[], role.clone())
            .with_body("ClusterRoleBinding.rbac.authorization.k8s.io//operator", &[], binding)
            .with("Role.rbac.authorization.k8s.io/b/other", &[])
            .with("RoleBinding.rbac.authorization.k8s.io/b/other", &[])
            .with("ServiceAccount/system/alive", &[])
    };
    let account = |name: &str| json!([{"kind": "ServiceAccount", "namespace": "system", "name": name}]);
    let is_gone = |cluster: Holding, gates: &[(Gate, Server)]| {
        let shop = terminating(SHOP, OVERDUE, "example.com/close other.org/keep foregroundDeletion", "");
        let gone = cluster.settle(|facts| controller::Controllers::new(gates, &context(), facts).gone_from(&shop));
        assert!(gone.iter().all(|gone| gone.finalizer == "example.com/close"));
        !gone.is_empty()
    };
    assert!(!is_gone(cluster(&[], json!([])), &[]));
    assert!(is_gone(cluster(&HELM, json!([])), &[]));
    assert!(is_gone(cluster(&[], account("deleted")), &[]));
    assert!(is_gone(cluster(&[], json!([])), &[webhook(Server::Gone)]));

    assert!(!is_gone(cluster(&HELM, account("alive")), &[]));
    assert!(!is_gone(cluster(&HELM, json!([{"kind": "User", "name": "outside"}])), &[]));
    assert!(!is_gone(cluster(&HELM, json!([])), &[webhook(Server::NoEndpoints)]));
    assert!(!is_gone(cluster(&HELM, json!([])).refusing("ClusterRole"), &[]));
    let record = ["owner=helm", "name=web", "version=1", "status=deployed"];
    assert!(!is_gone(cluster(&HELM, account("deleted")).with("Secret/shop/record", &record), &[]));
}
