use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn with_the_contents_of_namespaces_and_crds() {
    let w = World::full();
    let (foreign, owner) = (w.create(crd("Gadget", true)), w.vanished(&w.owner_kind(json!({})), &[0]).remove(0));
    let (home, kind) = (w.give(&owner, namespace("shop").stamped()), w.give(&owner, crd("Widget", true)));
    let spec = json!({"spec": {"size": 3, "on": "no", "note": "a\n# second step\nb"}});
    let inside = w.create_all([
        workload("Deployment", "shop", "web"),
        service("shop", "web").owned_by(&owner),
        secret("shop", "login").with(json!({"data": {"password": "aHVudGVyMg=="}})),
        instance(&foreign, "shop", "one").with(spec.clone()),
        instance(&kind, "shop", "one").with(spec),
    ]);
    w.create(object("v1", "ServiceAccount", "shop", "worker"));
    let token = secret("shop", "token").with(json!({"type": "kubernetes.io/service-account-token"}));
    let token = w.create(token.annotated("kubernetes.io/service-account.name", "worker"));
    let disk = json!({"persistentVolumeReclaimPolicy": "Delete", "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/nonexistent"}});
    w.create(object("v1", "PersistentVolume", "", "disk").with(json!({"spec": disk})));
    let data = w.create(claim("shop", "data").with(json!({"spec": {"volumeName": "disk"}})));
    eventually("a ReplicaSet", || !w.list(&workload("ReplicaSet", "shop", ""), "").is_empty());
    let file = w.sandbox.directory().join("backup.yaml");
    let sweep = "sweep --yes --timeout 60s --backup backup.yaml";

    let (proxy, robot) = (Proxy::start(&w), w.robot(&[rule("*", "*", "*")]));
    proxy.fail("GET", "/namespaces/shop/secrets", Fault::Status(403));
    assert_contains(&robot.through(&proxy).tether(sweep).failure(), &["nothing was deleted", "Secret"]);
    assert!(!file.exists());
    w.assert_alive(inside.iter().chain([&home, &kind]));

    let said = w.tether(sweep).ok();
    w.assert_gone([&home, &kind]);
    assert_contains(&said, &["values of Secrets", "data in any volume", "two steps"]);
    let saved = fs::read_to_string(&file).unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    for left_out in
        ["kube-tether.dev/", "ownerReferences", "resourceVersion", "ReplicaSet", "kube-root-ca.crt", "name: default"]
    {
        assert!(!saved.contains(left_out), "{left_out} is in:\n{saved}");
    }
    assert_contains(&w.tether(sweep).failure(), &["never overwrites"]);

    for step in said.lines().filter(|line| line.contains("kubectl create")) {
        let step = step.replace("kubectl", program("kubectl").to_str().unwrap());
        run(w.command("sh", ["-ec", &step]), "").ok();
    }
    let wanted = |object: &Value| {
        json!([object["spec"].clone().with(json!({"clusterIP": null, "clusterIPs": null})), object["data"]])
    };
    for object in &inside {
        assert_eq!(wanted(&w.get(object)), wanted(object));
    }
    w.wait_until(&token, "a new token", |now| !now.text("/data/token").is_empty());
    assert_eq!(w.get(&data).text("/spec/volumeName"), "");
    assert_contains(&w.tether("sweep --yes").ok(), &["No orphans"]);
}
