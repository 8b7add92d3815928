//! The admission policies see every update and delete in the cluster, and get in the way of none that is unrelated.

use crate::support::*;

/// Takes an unrelated ConfigMap, ClusterRole and Namespace through their lives as someone who may not delete.
fn work(w: &World, editor: &Client) {
    let name = unique("unrelated");
    for object in [config_map("default", &name), cluster_role(&name), namespace(&name)] {
        editor.create(object.clone().kept());
        editor.patch(&object, json!({"metadata": {"annotations": null}}).labelled("tier", "web"));
        assert!(w.request("DELETE", &object.path(), json!({"propagationPolicy": "Orphan"})).is_ok());
    }
}

#[test]
fn with_or_without_policies_and_their_crd() {
    let w = World::bare();
    let editor = w.user(&[rule("create patch", "*", "*")]);
    let probe = w.create(config_map("default", "probe"));
    let may_label =
        |key| editor.request("PATCH", &format!("{}?dryRun=All", probe.path()), json!({}).labelled(key, "a")).is_ok();
    work(&w, &editor);

    let selector = json!({"matchLabels": {"tier": "db"}});
    let spec = json!({"label": "example.com/owner", "owner": {"kind": "ConfigMap", "selector": selector}});
    w.create(object(API, "CleanupPolicy", "", "maps").with(json!({"spec": spec})));
    eventually("the policy's label to be guarded", || !may_label("example.com/owner"));
    work(&w, &editor);

    let definition =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "cleanuppolicies.kube-tether.dev");
    w.collect(&definition);
    eventually("the policy's label to be free", || may_label("example.com/owner"));
    work(&w, &editor);

    // A server that starts without the CRD cannot even set those policies up.
    w.restart_api_server();
    work(&w, &editor);
    assert!(!may_label(OWNER));
}

#[test]
fn in_a_namespace_that_was_removed_by_force() {
    let w = World::bare();
    let space = namespace(&w.namespace());
    let left =
        w.create_all([config_map(space.name(), "plain"), config_map(space.name(), "marked").labelled(OWNER, "a")]);
    w.delete(&space);
    w.request("PUT", &format!("{}/finalize", space.path()), w.get(&space).with(json!({"spec": {"finalizers": []}})));
    w.wait_gone(&space);
    for object in &left {
        w.delete(object);
    }
}
