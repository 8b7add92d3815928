//! What an uninstall, an upgrade and other everyday work leave behind, with the real Helm and Kubernetes' controllers.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

fn world_with_controllers() -> World {
    let flags = "--kube-api-qps=500 --kube-api-burst=500".words();
    let w = World::empty(Options { controller_manager: Some(flags), ..Options::default() });
    w.wait_until(&config_map("default", "kube-root-ca.crt"), "kube-controller-manager", |_| true);
    w
}

fn helm(w: &World, arguments: String) -> Output {
    run(w.command(program("helm"), arguments), "")
}

fn chart(w: &World, objects: &[&Value]) -> PathBuf {
    let chart = w.sandbox.directory().join(unique("chart"));
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    for (n, object) in objects.iter().enumerate() {
        fs::write(chart.join(format!("templates/{n}.yaml")), format!("{object:#}")).unwrap();
    }
    chart
}

#[test]
fn are_found_and_nothing_while_it_is_healthy() {
    let w = world_with_controllers();
    for part in [an_uninstall, a_failed_upgrade, a_kustomization, a_forced_namespace, certificates_and_routes] {
        part(&w, &w.namespace());
    }
}

fn an_uninstall(w: &World, home: &str) {
    let labels = json!({"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "db"});
    let hook = config_map(home, "setup")
        .annotated("helm.sh/hook", "pre-install")
        .with(json!({"metadata": {"labels": labels}}));
    let kept = secret(home, "password").annotated("helm.sh/resource-policy", "keep");
    let templates = json!({"spec": {"volumeClaimTemplates": [claim("", "data")]}});
    let chart = chart(w, &[&hook, &kept, &workload("StatefulSet", home, "my-db").with(templates)]);
    helm(w, format!("install db {} -n {home}", chart.display())).ok();
    let data = w.wait_until(&claim(home, "data-my-db-0"), "the StatefulSet's claim", |_| true);
    assert_contains(&w.tether("audit --fail-on all").ok(), &["No findings", "--read-releases"]);
    w.tether("audit --fail-on all --read-releases").ok();

    helm(w, format!("uninstall db -n {home}")).ok();
    let left = [w.get(&hook), w.get(&kept), data];
    eventually("the Pod to go", || w.findings("") == lines(left.iter().map(|object| ("Leftover", object))));
    let audit = w.tether("audit -o json --fail").exits(0).json();
    assert_contains(row(&audit, &left[1]).text("/message"), &["blocks the next install"]);

    let unnamed = sweep_of(w, &audit, []).replace("--yes", "--dry-run");
    assert_contains(&w.tether(unnamed).ok(), &["nothing to do"]);
    w.tether(sweep_of(w, &audit, audit.items("/findings"))).ok();
    w.assert_gone(&left[..1]);
    w.assert_alive(&left[1..]);
    w.tether(format!("{} --include-data", sweep_of(w, &audit, audit.items("/findings")))).ok();
    w.assert_gone(&left[2..]);
    w.assert_alive([&left[1]]);
    w.delete(&left[1]);
}

fn a_failed_upgrade(w: &World, home: &str) {
    let [wanted, dropped] = ["wanted", "dropped"].map(|name| config_map(home, name));
    let invalid = service(home, "invalid").with(json!({"spec": {"type": "Unknown"}}));
    let upgrade =
        |objects: &[&Value]| helm(w, format!("upgrade --install web {} -n {home}", chart(w, objects).display()));
    upgrade(&[&wanted]).ok();
    upgrade(&[&wanted, &dropped, &invalid]).failure();
    assert_eq!(w.findings("--read-releases"), [""; 0]);
    upgrade(&[&wanted]).ok();
    let dropped = w.get(&dropped);

    let proxy = Proxy::start(w);
    assert_eq!(w.robot(&[rule("get list", "*", "*")]).through(&proxy).findings(""), [""; 0]);
    assert_eq!(proxy.count("GET", "/secrets/"), 0);
    assert_eq!(w.findings("--read-releases"), [finding("Abandoned", &dropped)]);
    let audit = w.tether("audit -o json --read-releases").json();
    assert_contains(&w.tether(sweep_of(w, &audit, [row(&audit, &dropped)])).exits(1).stdout, &["--read-releases"]);
    fix(w, &audit, &dropped, "--yes").ok();
    w.assert_gone([&dropped]);
    w.assert_alive([&wanted]);
}

fn a_kustomization(w: &World, home: &str) {
    let owner =
        w.create(instance(&w.create(crd_in("kustomize.toolkit.fluxcd.io", "Kustomization", true)), home, "apps"));
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": home});
    let marked = |name: &str, manager: &str| {
        w.create(written_by(config_map(home, name).with(json!({"metadata": {"labels": labels}})), manager))
    };
    let [listed, dropped] = ["listed", "dropped"].map(|name| marked(name, "kustomize-controller"));
    let copy = marked("copy", "an-operator");
    assert_eq!(w.findings(""), [""; 0]);

    let inventory = json!({"entries": [{"id": format!("{home}_listed__ConfigMap"), "v": "v1"}]});
    let ready = json!([{"type": "Ready", "status": "True", "observedGeneration": 1}]);
    w.patch_status(&owner, json!({"observedGeneration": 1, "conditions": ready, "inventory": inventory}));
    assert_eq!(w.findings(""), [finding("Abandoned", &dropped)]);
    fix(w, &w.tether("audit -o json").json(), &dropped, "--yes").ok();
    w.assert_gone([&dropped]);
    w.assert_alive([&listed, &copy]);
}

fn a_forced_namespace(w: &World, home: &str) {
    let home = w.get(&namespace(home));
    let lost = w.create(config_map(home.name(), "lost"));
    let forced = home.clone().with(json!({"metadata": {"resourceVersion": null}, "spec": {"finalizers": []}}));
    w.request("PUT", &format!("{}/finalize", home.path()), forced).result().unwrap();
    w.delete(&home);
    w.try_delete(&home);
    w.wait_gone(&home);

    let audit = w.tether("audit -o json").json();
    assert_contains(row(&audit, &lost).text("/message"), &["Its Namespace does not exist"]);
    fix(w, &audit, &lost, "--yes").ok();
    w.assert_gone([&lost]);
    assert_eq!(w.findings(""), [""; 0]);
}

fn certificates_and_routes(w: &World, home: &str) {
    let kind = w.create(crd_in("cert-manager.io", "Certificate", true));
    w.create(instance(&kind, home, "live").with(json!({"spec": {"secretName": "renewed"}})));
    let [_, unused, served] = ["renewed", "unused", "served"].map(|name| {
        let issued = secret(home, name).annotated("cert-manager.io/certificate-name", name);
        w.create(written_by(issued, "cert-manager-certificates-issuing"))
    });
    let backend = json!({"service": {"name": "absent", "port": {"number": 80}}});
    let spec = json!({"spec": {"defaultBackend": backend, "tls": [{"secretName": "served"}]}});
    let ingress = w.create(object("networking.k8s.io/v1", "Ingress", home, "shop").with(spec));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "about-to-follow"});
    let spec = json!({"spec": {"scaleTargetRef": target, "maxReplicas": 2}});
    w.create(object("autoscaling/v2", "HorizontalPodAutoscaler", home, "young").with(spec));
    let spec = json!({"attacher": "example.com", "nodeName": "absent", "source": {"persistentVolumeName": "absent"}});
    let attachment = w.create(object("storage.k8s.io/v1", "VolumeAttachment", "", "disk").with(json!({"spec": spec})));

    let expected =
        [("Leftover", &unused), ("Leftover", &served), ("DeadReference", &ingress), ("DeadReference", &attachment)];
    assert_eq!(w.findings(""), lines(expected));
    let audit = w.tether("audit -o json").json();
    assert_contains(row(&audit, &served).text("/message"), &["the Ingress shop still serves it"]);
    w.tether(format!("{} --include-data", sweep_of(w, &audit, audit.items("/findings")))).exits(1);
    w.assert_gone([&unused]);
    w.assert_alive([&served, &ingress, &attachment]);
}

#[test]
#[ignore = "needs TETHER_CHARTS, a folder of unpacked Helm charts"]
fn of_public_charts_are_all_found() {
    let folder = std::env::var("TETHER_CHARTS").expect("TETHER_CHARTS names a folder of unpacked Helm charts");
    let mut charts: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    charts.retain(|chart| chart.join("Chart.yaml").exists());
    assert!(!charts.is_empty());
    for chart in charts {
        let w = world_with_controllers();
        let is_done = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let test = scope.spawn(|| both_ways_out(&w, &chart));
            scope.spawn(|| finish_jobs(&w, &is_done));
            let result = test.join();
            is_done.store(true, Ordering::Relaxed);
            result.unwrap();
        });
    }
}

/// There is no kubelet, and Helm waits for the Jobs among its hooks.
fn finish_jobs(w: &World, is_done: &AtomicBool) {
    within(600, "the test to end", || {
        for pod in w.list(&pod("", ""), "job-name").iter().filter(|pod| pod["status"]["phase"] == "Pending") {
            w.request("PATCH", &format!("{}/status", pod.path()), json!({"status": {"phase": "Succeeded"}}));
        }
        is_done.load(Ordering::Relaxed)
    });
}

fn both_ways_out(w: &World, chart: &Path) {
    let name = chart.file_name().unwrap().to_str().unwrap();
    let kinds = w.kubectl("api-resources --verbs=list -o name").ok().split_whitespace().collect::<Vec<_>>().join(",");
    w.create(namespace(name));
    for way_out in ["uninstall", "delete the Namespace"] {
        helm(w, format!("install {name} {} -n {name} --set crds.enabled=true", chart.display())).ok();
        assert_eq!(w.findings("--read-releases"), [""; 0], "{name}");
        if way_out == "uninstall" {
            helm(w, format!("uninstall {name} -n {name}")).ok();
        } else {
            w.delete(&namespace(name));
        }
        let left = eventually(&format!("{name}: all that is left to be found"), || {
            let marked = w.kubectl(format!("get {kinds} -A -o json -l app.kubernetes.io/managed-by=Helm")).json();
            let is_helms =
                |it: &&Value| it.annotation("meta.helm.sh/release-name").or(it.annotation("helm.sh/hook")).is_some();
            let left: Vec<String> = marked.items("/items").iter().filter(is_helms).map(Json::reference).collect();
            let found = w.findings("");
            let missed: Vec<&String> =
                left.iter().filter(|it| !found.iter().any(|line| line.ends_with(&format!(" {it}")))).collect();
            if missed.is_empty() { Ok(left.len()) } else { Err(json!(missed)) }
        });
        println!("{name}, {way_out}: all of {left} leftovers were found");
    }
}
