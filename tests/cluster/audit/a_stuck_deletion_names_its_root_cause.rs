use super::*;

#[test]
fn and_not_all_that_wait_for_it() {
    let w = world();
    let home = w.namespace();
    let bare = w.create(namespace(&unique("ns")).with_finalizers(&[HOLD]));
    let parent = w.create(config_map(&home, "parent"));
    let mut child = secret(&home, "child").with_finalizers(&[HOLD]).controlled_by(&parent);
    child["metadata"]["ownerReferences"][0]["blockOwnerDeletion"] = true.into();
    let child = w.create(child);
    // Kubernetes' collector would let the parent go if it had not seen the child yet.
    let seen = w.create(config_map(&home, "seen"));
    let probe = w.create(secret(&home, "probe").controlled_by(&seen));
    w.delete(&seen);
    w.wait_gone(&probe);
    w.request("DELETE", &parent.path(), json!({"propagationPolicy": "Foreground"})).result().unwrap();
    [&namespace(&home), &bare].into_iter().for_each(|namespace| w.delete(namespace));
    w.wait_terminating(&child);
    assert_eq!(w.findings(&format!("-n {home}")), [""; 0]);

    let audit = w.tether(format!("audit -n {home} --stuck-after 0s -o json")).json();
    assert_eq!(w.findings(&format!("-n {home} --stuck-after 0s")), [finding("Stuck", &child)]);
    assert_contains(row(&audit, &child).text("/message"), &[HOLD, &format!("It holds up Namespace//{home}"), "parent"]);
    eventually("the other Namespace to be its own cause", || {
        w.findings(&format!("-n {} --stuck-after 0s", bare.name())) == [finding("Stuck", &bare)]
    });
    [&child, &bare].into_iter().for_each(|object| w.unhold(object));
}

#[test]
fn and_every_other_cause_with_the_way_out() {
    let w = World::full();
    let home = w.namespace();
    let kind = w.create(of_release(crd_in("shops.example.org", "Shop", true), "default", "operator"));
    let record = w.create(helm_record("default", "operator", 1, "deployed"));
    let shop = instance(&kind, &home, "web").with_finalizers(&["other.example.net/keep", "shops.example.org/close"]);
    let path = format!("{}?fieldManager=shop-operator", kube_tether::sandbox::collection_path(&shop));
    let shop = w.request("POST", &path, shop).result().unwrap();
    let login = w.create(secret(&home, "login"));
    w.create(service("default", "empty"));
    let mut hooks = webhooks("Validating", "checks", "default", &["empty", "missing"]);
    let rule = |operation: &str, group: &str, resource: &str| json!([{"apiGroups": [group], "apiVersions": ["*"], "operations": [operation], "resources": [resource]}]);
    hooks["webhooks"][0]["rules"] = rule("DELETE", "", "secrets");
    hooks["webhooks"][1]["rules"] = rule("UPDATE", "shops.example.org", "shops");
    let hooks = w.create(hooks);
    eventually("the webhook", || !w.request("DELETE", &format!("{}?dryRun=All", login.path()), Value::Null).is_ok());
    let api = w.create(api_service("metrics.example.net", "default", "missing"));
    w.wait_condition(&api, "Available", "False");
    let home = w.get(&namespace(&home));
    w.delete(&home);
    w.wait_terminating(&shop);
    w.wait_condition(&home, "NamespaceDeletionContentFailure", "True");

    let young = w.tether(format!("audit -n {}", home.name())).ok();
    assert_contains(&young, &["2 objects", "terminating for less than 1h"]);
    let audit = || w.tether(format!("audit -n {} --stuck-after 0s -o json", home.name())).json();
    let found = audit();
    let of_namespace = [
        "empty.example.com",
        "default/empty has no ready endpoint",
        &login.reference(),
        &api.reference(),
        "NamespaceDeletionContentFailure: ",
    ];
    assert_contains(row(&found, &home).text("/message"), &of_namespace);
    let of_shop = ["(written by shop-operator)", "missing.example.com", "default/missing does not exist"];
    assert_contains(row(&found, &shop).text("/message"), &of_shop);
    assert!(!found.to_string().contains("kubectl patch"), "its release is alive");

    w.delete(&hooks);
    eventually("the webhook to go", || w.request("DELETE", &record.path(), Value::Null).is_ok());
    let found = audit();
    let stuck = row(&found, &shop);
    assert_contains(stuck.text("/message"), &["The controller of shops.example.org/close is gone", "may leak"]);
    assert_eq!(w.get(&shop).items("/metadata/finalizers").len(), 2);
    let fix = stuck.text("/fix").replacen("kubectl", program("kubectl").to_str().unwrap(), 1);
    run(w.command("sh", ["-c", &fix]), "").ok();
    assert_eq!(w.get(&shop)["metadata"]["finalizers"], json!(["other.example.net/keep"]));
}
