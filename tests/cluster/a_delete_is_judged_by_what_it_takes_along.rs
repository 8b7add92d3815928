use crate::support::*;

#[track_caller]
fn wait_in_use(w: &World, owner: &Value, kept: &Value) -> String {
    eventually("the blocker", || {
        let record = w.record(owner);
        let names_it =
            |blocker: &&Value| blocker["reason"] == "InUse" && blocker.text("/message").contains(&kept.reference());
        record.items("/status/blockers").iter().find(names_it).map(|blocker| blocker.text("/message").to_owned())
    })
}

#[test]
fn a_kept_claim_holds_its_ancestors_but_no_role() {
    let w = world();
    let home = w.namespace();
    let owner = tenant();
    let parent = w.give(&owner, config_map(&home, "parent"));
    let between = w.create(secret(&home, "between").controlled_by(&parent));
    let kept = w.create(claim(&home, "kept").kept().controlled_by(&between));
    let role = w.give(&owner, object(RBAC, "Role", &home, "access"));
    w.create(claim(&home, "hostage").kept().controlled_by(&role));

    w.delete(&owner);
    let message = wait_in_use(w, &owner, &kept);
    w.wait_gone(&role);
    w.assert_alive([&parent, &between, &kept]);

    assert_contains(&message, &[r#"'{"metadata":{"ownerReferences":null}}'"#]);
    w.patch(&kept, json!({"metadata": {"ownerReferences": null}}));
    w.wait_gone(&owner);
    w.assert_gone([&parent]);
    w.assert_alive([&kept]);
}

#[test]
fn a_kept_volume_holds_its_claim_until_it_is_retained() {
    let w = world();
    let home = w.namespace();
    let owner = tenant();
    let name = unique("volume");
    let files =
        w.give(&owner, claim(&home, "files").with(json!({"spec": {"volumeName": name, "storageClassName": ""}})));
    let volume = w.create(object("v1", "PersistentVolume", "", &name).kept().with(json!({"spec": {
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "csi": {"driver": "none.example.com", "volumeHandle": name},
        "persistentVolumeReclaimPolicy": "Delete", "claimRef": {"namespace": home, "name": "files", "uid": files.uid()},
    }})));

    w.delete(&owner);
    assert_contains(&wait_in_use(w, &owner, &volume), &["Retain"]);
    w.assert_alive([&files]);

    w.patch(&volume, json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}));
    w.wait_gone(&owner);
    w.assert_gone([&files]);
    // A Released volume would be a finding in every audit of the shared world.
    w.delete(&volume);
}

#[test]
fn a_kept_claim_holds_its_namespace_although_claims_are_excluded() {
    let w = stage();
    w.create(object(API, "Safeguard", "", "claims").with(json!({"spec": {"excludeKinds": ["pvc"]}})));
    let _collector = w.run("");
    let owner = w.owner("default");
    let home = w.give(&owner, namespace(&unique("owned")));
    let kept = w.create(claim(home.name(), "kept").kept());

    w.delete(&owner);

    wait_in_use(&w, &owner, &kept);
    w.assert_alive([&home]);
}

#[test]
fn an_unstamped_claim_is_left_under_a_pod_that_stays() {
    let w = world();
    let home = w.namespace();
    eventually("the account", || w.exists(&object("v1", "ServiceAccount", &home, "default")));
    let owner = tenant();
    let mounting = |name: &str| {
        pod(&home, name)
            .with(json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}}))
    };
    let [copied, own] = ["copied", "own"].map(|name| w.give(&owner, claim(&home, name)));
    let user = w.create(mounting("copied"));
    w.give(&owner, mounting("own"));

    w.collect(&owner);

    w.assert_gone([&own]);
    w.assert_alive([&copied]);
    assert_contains(&w.tether(format!("history {}", owner.uid())).ok(), &[&copied.reference(), &user.reference()]);
    assert!(w.findings(&format!("-n {home}")).contains(&finding("Orphaned", &copied)));
    w.collect(&user);
    w.tether(format!("sweep -n {home} --yes")).ok();
    w.assert_alive([&copied]);
    w.tether(format!("sweep --uid {} --yes", owner.uid())).ok();
    w.assert_gone([&copied]);
}

#[test]
fn what_is_inside_a_namespace_that_is_the_owner_is_not_called_kept() {
    let w = stage();
    let selector = json!({"matchLabels": {"owns": "yes"}});
    w.create(
        object(API, "CleanupPolicy", "", "spaces")
            .with(json!({"spec": {"owner": {"kind": "Namespace", "selector": selector}}})),
    );
    let _collector = w.run("");
    let owner = w.create_owner(namespace(&unique("owner")).labelled("owns", "yes"));
    w.give(&owner, claim(owner.name(), "doomed").kept());
    let outside = w.give(&owner, config_map("default", &unique("outside")).kept());

    w.delete(&owner);

    assert_eq!(w.wait_phase(&owner, "Collected")["status"]["history"]["kept"], json!([outside.reference()]));
}

#[test]
fn data_is_left_when_many_owners_go_with_their_crd() {
    let w = world();
    let home = w.namespace();
    for (owners, is_left) in [(12, true), (3, false)] {
        let kind = w.owner_kind(json!({}));
        let owners: Vec<Value> = (0..owners).map(|_| w.create_owner(instance(&kind, &home, "tenant-*"))).collect();
        let give = |object: fn(&str, &str) -> Value| {
            w.create_all(owners.iter().map(|owner| object(&home, owner.name()).owned_by(owner).stamped()))
        };
        let claims = give(claim);
        let settings = give(config_map);

        w.collect(&kind);

        w.assert_gone(&settings);
        if is_left {
            w.tether(format!("sweep -n {home} --yes")).ok();
            w.assert_alive(&claims);
            let uids: Vec<&str> = owners.iter().map(Json::uid).collect();
            w.tether(format!("sweep --uid {} --yes", uids.join(","))).ok();
        }
        w.assert_gone(&claims);
    }
}
