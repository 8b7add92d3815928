use crate::support::*;

/// With an ownerReference to `parent` that is not a controller's.
fn hanging_from(object: Value, parent: &Value) -> Value {
    let mut object = object.controlled_by(parent);
    object["metadata"]["ownerReferences"][0]["controller"] = false.into();
    object
}

#[test]
fn a_chain_of_children_with_the_kept_object_that_it_hangs_from() {
    let w = world();
    let owner = tenant();
    let home = w.namespace();
    let kept = w.give(&owner, config_map(&home, "kept").kept());
    let child = w.give(&owner, hanging_from(secret(&home, "child"), &kept));
    let unlabelled = w.create(hanging_from(secret(&home, "unlabelled"), &child));
    let last = w.give(&owner, hanging_from(config_map(&home, "last"), &unlabelled));
    let stamped = w.give(&owner, hanging_from(secret(&home, "stamped"), &kept).stamped());
    let plain = w.give(&owner, config_map(&home, "plain"));
    let with_plain = w.give(&owner, hanging_from(secret(&home, "with-plain"), &plain));

    w.collect(&owner);
    w.tether(format!("sweep --uid {} --yes", owner.uid())).ok();

    w.assert_alive([&kept, &child, &unlabelled, &last]);
    w.assert_gone([&stamped, &plain, &with_plain]);
}

#[test]
fn the_replicas_of_a_kept_secret() {
    let w = world();
    let owner = tenant();
    let home = w.namespace();
    let away = w.namespace();
    let source = w.give(&owner, secret(&home, "source").kept());
    let at = "replicator.v1.mittwald.de/replicated-at";
    let replicas = [
        secret(&away, "replicator").annotated(at, "2026-01-01T00:00:00Z"),
        secret(&away, "syncer").labelled("kubed.appscode.com/origin.name", "source"),
        secret(&away, "kyverno").labelled("generate.kyverno.io/policy-name", "sync"),
    ]
    .map(|replica| w.give(&owner, replica));
    let pulls = secret(&away, "pulls").annotated("replicator.v1.mittwald.de/replicate-from", "a/source");
    let pulls = w.give(&owner, pulls.annotated(at, "2026-01-01T00:00:00Z"));

    w.collect(&owner);

    w.assert_gone([&pulls]);
    w.assert_let_go([&source]);
    let findings = w.findings(&format!("-n {away}"));
    for replica in &replicas {
        assert_eq!(&w.get(replica), replica);
        assert!(findings.contains(&finding("Copy", replica)), "{findings:?}");
    }
}

#[test]
fn a_volume_with_its_claim() {
    let w = world();
    let owner = tenant();
    let home = w.namespace();
    let bound = |claim: Value| {
        let name = unique("volume");
        let spec = json!({
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"},
            "claimRef": {"namespace": home, "name": claim.name()},
        });
        let volume = w.give(&owner, object("v1", "PersistentVolume", "", &name).with(json!({"spec": spec})));
        let claim = w.create(claim.with(json!({"spec": {"volumeName": name}})));
        w.wait_until(&claim, "Bound", |claim| claim["status"]["phase"] == "Bound");
        [claim, volume]
    };
    let kept = bound(claim(&home, "kept").owned_by(&owner).annotated("helm.sh/resource-policy", "keep"));
    let foreign = bound(claim(&home, "foreign"));
    let plain = bound(claim(&home, "plain").owned_by(&owner));

    w.collect(&owner);

    w.assert_let_go(kept.iter().chain(&foreign));
    w.assert_gone(&plain);
}

#[test]
fn a_kept_role_that_the_collector_may_not_change() {
    let w = stage();
    let collector = w.run(EAGER);
    assert!(!["escalate", "bind"].iter().any(|verb| w.account(COLLECTOR).may(
        verb,
        "rbac.authorization.k8s.io",
        "roles",
        ""
    )));
    let owner = w.owner("default");
    let name = unique("admin");
    let rules = json!({"rules": [rule("create", "", "pods/exec")]});
    let role = w.give(&owner, object(RBAC, "Role", "default", &name).with(rules).kept());
    let to_role = json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}});
    let binding = w.give(&owner, object(RBAC, "RoleBinding", "default", &name).with(to_role).kept());
    let plain = w.dependent(&owner);

    w.collect(&owner);
    assert_eq!(w.record(&owner)["status"]["kept"], 2);
    w.patch(&role, json!({"metadata": {"annotations": null}}));
    collector.wait_sweep();
    w.tether("sweep --yes").ok();

    w.assert_gone([&plain]);
    w.assert_alive([&role, &binding]);
}

#[test]
fn a_namespace_while_a_kind_in_it_cannot_be_read() {
    let w = stage();
    let (kind, (_collector, proxy)) = (w.create(crd("Widget", true)), w.run_behind_proxy(""));
    let owner = w.owner("default");
    let home = w.give(&owner, namespace(&unique("owned")));
    let kept = w.create(instance(&kind, home.name(), "data").kept());
    proxy.fail("GET", &format!("/apis/{}/v1/", kept.group()), Fault::Status(500));

    w.delete(&owner);
    let blocker = w.wait_blocker(&owner, "Unavailable");
    assert_contains(
        blocker.text("/message"),
        &[&home.reference(), &format!("Widget.{}", kept.group()), DELETE_CONTENTS],
    );
    proxy.heal();
    assert_contains(w.wait_blocker(&owner, "InUse").text("/message"), &[&kept.reference()]);

    w.assert_alive([&home]);
    w.patch(&home, json!({}).kept());
    w.wait_gone(&owner);
}
