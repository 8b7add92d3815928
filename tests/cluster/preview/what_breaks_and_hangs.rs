//! Nothing is installed. What was said to hang does hang, and the order that was advised ends it.

use super::*;

const CLOSE: &str = "example.com/close";

fn binding(name: &str, role: &Value, namespace: &str) -> Value {
    object(RBAC, "ClusterRoleBinding", "", name).with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role.name()},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": "default"}],
    }))
}

fn webhook_for_deletes_in(home: &str) -> Value {
    let rule = json!({"operations": ["DELETE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]});
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", home).with(json!({"webhooks": [{
        "name": "check.example.com", "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": home}},
        "clientConfig": {"service": {"namespace": home, "name": "absent"}},
    }]}))
}

#[test]
fn in_a_cluster_without_kube_tether() {
    let w = plain_cluster();
    a_pod_breaks_and_holds_its_claim(&w);
    a_finalizer_loses_its_controller(&w);
    a_webhook_is_down(&w);
    an_api_loses_its_service(&w);
}

fn a_pod_breaks_and_holds_its_claim(w: &World) {
    let home = w.namespace();
    let parent = w.create(config_map(&home, "parent"));
    let data = w.create(claim(&home, "data").controlled_by(&parent).kept());
    let disk = w.create(volume_of(&data, "retained", "Retain"));
    let far = w.create(cluster_role("far").controlled_by(&parent));
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    eventually("an account", || w.exists(&object("v1", "ServiceAccount", &home, "default")));
    let user = w.create(pod(&home, "user").with(json!({"spec": {"nodeName": "one", "volumes": volumes}})));

    let prediction = Prediction::of(w, &parent.arguments());
    assert_eq!(prediction.with("goes"), references([&parent, &data]));
    assert_eq!(prediction.with("remains"), references([&disk, &far]));
    assert_contains(prediction.why("goes", &data), &[KEEP, "does not stop that"]);
    assert_contains(prediction.why("breaks", &user), &["no new Pod will start", &data.reference()]);
    assert_contains(prediction.why("hangs", &user), &["stays terminating"]);
    assert_eq!(Prediction::of(w, &data.arguments()).0["ownedBy"][0]["owner"], parent.reference());
    w.tether(format!("tree {} --fail-on remains,breaks,hangs", far.arguments())).ok();

    let nobody = w.user(&[rule("get", "", "configmaps")]);
    let partial = nobody.tether(format!("tree {} --fail-on breaks", parent.arguments())).exits(4);
    assert_contains(&partial.stdout, &["This view is partial", "could not be read: "]);
}

fn a_finalizer_loses_its_controller(w: &World) {
    let home = w.namespace();
    let shops = w.create(crd("Shop", true));
    let rules = [rule("patch", shops.text("/spec/group"), "shops")];
    let role = w.create(cluster_role("shops").with(json!({"rules": rules})));
    let bound = w.create(binding("shops", &role, &home));
    let operator = w.create(workload("Deployment", &home, "shop-operator"));
    let by_its_role = w.create(instance(&shops, &home, "a").with_finalizers(&[CLOSE]));
    let by_its_name = w.create(written_by(config_map(&home, "b").with_finalizers(&[CLOSE]), "shop-operator"));
    w.create(config_map(&home, "of-another-controller").with_finalizers(&[HOLD]));

    let prediction = Prediction::of(w, &format!("ns/{home}"));
    assert_eq!(prediction.with("hangs"), references([&by_its_role, &by_its_name]));
    assert_contains(
        prediction.why("hangs", &by_its_role),
        &[&operator.reference(), &role.reference(), "kubectl delete"],
    );
    assert_contains(prediction.why("hangs", &by_its_name), &["shop-operator wrote the finalizer"]);
    assert_contains(prediction.why("breaks", &bound), &["whoever can create that account"]);
    assert_contains(prediction.why("goes", &by_its_role), &[&format!("Namespace//{home}")]);
}

fn a_webhook_is_down(w: &World) {
    let home = w.namespace();
    let checked = w.create(secret(&home, "checked"));
    let unchecked = w.create(secret("default", "unchecked"));
    let webhook = w.create(webhook_for_deletes_in(&home));
    let dry_run = || w.request("DELETE", &format!("{}?dryRun=All", checked.path()), Value::Null);
    eventually("the webhook to refuse", || !dry_run().is_ok());

    let prediction = Prediction::of(w, &format!("ns/{home}"));
    let advice = format!("kubectl delete {}", webhook.arguments());
    assert_contains(prediction.why("hangs", &webhook), &["does not exist", &checked.reference(), &advice]);
    w.tether(format!("tree {} --fail-on hangs", checked.arguments())).exits(3);
    w.tether(format!("tree {} --fail-on hangs", unchecked.arguments())).ok();
    w.delete(&webhook);
    eventually("the delete to pass", || dry_run().is_ok());
}

fn an_api_loses_its_service(w: &World) {
    let home = w.namespace();
    w.create(service(&home, "api"));
    let api =
        w.create(object("apiregistration.k8s.io/v1", "APIService", "", "v1.views.example.com").with(json!({"spec": {
            "group": "views.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "insecureSkipTLSVerify": true, "service": {"namespace": home, "name": "api"},
        }})));
    w.wait_condition(&api, "Available", "False");

    let prediction = Prediction::of(w, &format!("ns/{home}"));
    assert_contains(prediction.why("breaks", &api), &["no Namespace will finish terminating"]);
    assert_contains(prediction.why("hangs", &api), &["has no ready endpoint", &format!("Namespace//{home}")]);
    w.delete(&namespace(&home));
    w.wait_condition(&namespace(&home), "NamespaceDeletionDiscoveryFailure", "True");
    w.delete(&api);
    w.wait_gone(&namespace(&home));
}
