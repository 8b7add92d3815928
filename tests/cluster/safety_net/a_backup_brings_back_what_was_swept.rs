use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// Runs the commands that a sweep printed.
fn bring_back(w: &World, said: &str) {
    let (_, rest) = said.split_once("To bring it back:\n").unwrap();
    let script: Vec<&str> = rest.lines().take_while(|line| line.starts_with("  ")).collect();
    let script = script.join("\n").replace("kubectl", program("kubectl").to_str().unwrap());
    run(w.command("bash", ["-eo", "pipefail", "-c", &script]), "").ok();
}

fn volume(name: &str, policy: &str) -> Value {
    object("v1", "PersistentVolume", "", name).with(json!({"spec": {
        "persistentVolumeReclaimPolicy": policy,
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/nonexistent"},
    }}))
}

#[test]
fn as_it_was_and_running_nothing_twice() {
    let w = World::full();
    let operator = w.create(crd("Database", true));
    let home = w.create(namespace("bank").labelled(OWNER, &unknown_uid()).stamped());
    let account = object("v1", "ServiceAccount", "bank", "default");
    w.wait_until(&account, "the default account", |_| true);
    w.patch(&account, json!({"imagePullSecrets": [{"name": "registry"}]}));
    let unlimited = w.create(pod("bank", "unlimited"));
    let limits = json!({"limits": [{"type": "Container", "default": {"memory": "64Mi"}}]});
    w.create(object("v1", "LimitRange", "bank", "limits").with(json!({"spec": limits})));
    let database = w.create(instance(&operator, "bank", "ledger"));
    let generated = [secret("bank", "password").with(json!({"data": {"a": "Yg=="}})), config_map("bank", "tuning")];
    let generated = w.create_all(generated.map(|object| object.controlled_by(&database)));
    w.create(volume("vault", "Retain"));
    let data = w.create(claim("bank", "data").with(json!({"spec": {"volumeName": "vault"}})));
    let dns = w.get(&service("default", "kubernetes")).text("/spec/clusterIP").to_owned() + "0";
    let ports = json!([{"name": "chosen", "port": 53, "nodePort": 30053}, {"name": "any", "port": 54}]);
    let fixed = service("bank", "fixed").with(json!({"spec": {"type": "NodePort", "clusterIP": dns, "ports": ports}}));
    let fixed = w.create(fixed);
    let floating = w.create(service("bank", "floating"));
    let job = w.create(workload("Job", "bank", "migrate"));
    let once = w.create(pod("bank", "once"));
    w.create(workload("Deployment", "bank", "web"));
    let pod_of = |app: &str| eventually("a Pod", || w.list(&pod("bank", ""), &format!("app={app}")).pop());
    for finished in [&once, &pod_of("migrate")] {
        w.patch_status(finished, json!({"phase": "Succeeded"}));
    }
    w.wait_condition(&job, "Complete", "True");
    let is_bound = |claim: &Value| claim["status"]["phase"] == "Bound";
    w.wait_until(&data, "its volume", is_bound);

    let config = w.kubeconfig.display();
    let flags = format!("--yes --timeout 60s --backup bank.yaml --kubeconfig {config}");
    let said = w.tether(format!("sweep --uid {} {flags}", home.label(OWNER).unwrap())).ok();
    assert_contains(&said, &[&format!("kubectl --kubeconfig {config} create"), "none runs again"]);
    w.wait_until(&volume("vault", ""), "its release", |now| now["status"]["phase"] == "Released");
    // What was allocated is another Service's by now.
    let ports = json!([{"port": 54, "nodePort": fixed["spec"]["ports"][1]["nodePort"]}]);
    let taken = json!({"type": "NodePort", "clusterIP": floating["spec"]["clusterIP"], "ports": ports});
    eventually("the address", || w.try_create(service("default", "taker").with(json!({"spec": taken}))).result());
    bring_back(&w, &said);

    w.wait_until(&data, "its volume again", is_bound);
    assert_eq!(w.get(&account)["imagePullSecrets"][0]["name"], "registry");
    for before in &generated {
        let now = w.get(before);
        assert_eq!(now["data"], before["data"]);
        assert_eq!(now.text("/metadata/ownerReferences/0/uid"), w.get(&database).uid());
    }
    assert_eq!(w.get(&fixed).text("/spec/clusterIP"), dns);
    assert_eq!(w.get(&fixed)["spec"]["ports"][0]["nodePort"], 30053);
    assert_eq!(w.get(&unlimited)["spec"], unlimited["spec"]);
    let web = pod_of("web");
    assert_eq!(web.text("/spec/containers/0/resources/limits/memory"), "64Mi");
    assert_eq!(web.text("/spec/imagePullSecrets/0/name"), "registry");
    w.wait_condition(&job, "Suspended", "True");
    assert!(w.list(&pod("bank", ""), "app=migrate").is_empty());
    assert_eq!(w.get(&once).condition("PodScheduled")["reason"], "SchedulingGated");

    let abandoned = w.create(of_release(config_map("default", "left"), "nowhere", "gone"));
    let audit = w.tether("audit -o json --finding Abandoned").exits(0);
    let group = audit.json().text("/findings/0/group").to_owned();
    let sweep = format!("sweep --findings {} --only {group} --yes", w.file("audit.json", audit.stdout).display());
    bring_back(&w, &w.tether(format!("{sweep} --backup left.yaml")).ok());
    w.tether(sweep);
    w.tether(format!("sweep --only {group} --yes"));
    assert_eq!(w.get(&abandoned).annotation("meta.helm.sh/release-name"), Some("gone"));

    with_the_contents_of_namespaces_and_crds(&w);
}

fn with_the_contents_of_namespaces_and_crds(w: &World) {
    let foreign = w.create(crd("Gadget", true));
    let owner = w.vanished(&w.owner_kind(json!({})), &[0]).remove(0);
    let home = w.give(&owner, namespace("shop").stamped());
    let kind = w.give(&owner, crd("Widget", true));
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
    w.create(volume("disk", "Delete"));
    let data = w.create(claim("shop", "data").with(json!({"spec": {"volumeName": "disk"}})));
    eventually("a ReplicaSet", || !w.list(&workload("ReplicaSet", "shop", ""), "").is_empty());
    let file = w.sandbox.directory().join("backup.yaml");
    let sweep = "sweep --yes --timeout 60s --backup backup.yaml";

    let proxy = Proxy::start(w);
    let robot = w.robot(&[rule("*", "*", "*")]);
    proxy.fail("GET", "/namespaces/shop/secrets", Fault::Status(403));
    assert_contains(&robot.through(&proxy).tether(sweep).failure(), &["nothing was deleted", "Secret"]);
    assert!(!file.exists());
    w.assert_alive(inside.iter().chain([&home, &kind]));

    let said = w.tether(sweep).ok();
    w.assert_gone([&home, &kind]);
    assert_contains(&said, &["values of Secrets", "data in any volume", "condition=Established"]);
    let saved = fs::read_to_string(&file).unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    for left_out in
        ["kube-tether.dev/", "ownerReferences:", "resourceVersion", "ReplicaSet", "kube-root-ca.crt", "name: default"]
    {
        assert!(!saved.contains(left_out), "{left_out} is in:\n{saved}");
    }
    assert_contains(&w.tether(sweep).failure(), &["never overwrites"]);

    bring_back(w, &said);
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
