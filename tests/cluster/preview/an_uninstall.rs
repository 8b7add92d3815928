//! With real Helm: `goes` is what went, and all that Helm made and that is left was in `remains`.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const PASSWORD: &str = "hunter2-hunter2";

/// Runs Helm, and meanwhile lets every Job's Pod succeed, as there is no node to run it.
fn helm(w: &World, arguments: &str) {
    let is_done = AtomicBool::new(false);
    let output = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                for pod in w.list(&pod("", ""), "job-name") {
                    w.request("PATCH", &format!("{}/status", pod.path()), json!({"status": {"phase": "Succeeded"}}));
                }
                std::thread::sleep(ms(200));
            }
        });
        let output = run(w.command(program("helm"), arguments), "");
        is_done.store(true, Ordering::Relaxed);
        output
    });
    output.ok();
}

fn install(w: &World, chart: &Path, home: &str, flags: &str) {
    w.create(namespace(home));
    helm(w, &format!("install app {} -n {home} {flags}", chart.display()));
    for kind in ["Deployment", "StatefulSet"] {
        for made in w.list(&workload(kind, home, ""), "") {
            w.wait_until(&made, "a Pod", |now| now["status"]["replicas"] == 1);
        }
    }
    for service in w.list(&service(home, ""), "") {
        let slices = object("discovery.k8s.io/v1", "EndpointSlice", home, "");
        let selector = format!("kubernetes.io/service-name={}", service.name());
        eventually("Endpoints", || w.exists(&object("v1", "Endpoints", home, service.name())));
        eventually("a slice", || !w.list(&slices, &selector).is_empty());
    }
}

/// Returns the prediction, once it has come true.
fn judge(w: &World, arguments: &str, delete: impl Fn()) -> Prediction {
    let before = Snapshot::take(w);
    let prediction = Prediction::of(w, arguments);
    delete();
    // The API server keeps an APIService for each group of CRDs.
    let is_automatic = |it: &str| before.0[it].label("kube-aggregator.kubernetes.io/automanaged").is_some();
    let after = before.assert_loses(w, &prediction.with("goes"), |reference| !is_automatic(reference));
    let is_helms = |it: &&Value| it.items("/metadata/managedFields").iter().any(|entry| entry["manager"] == "helm");
    let left = references(after.0.values().filter(is_helms).filter(|object| !object.is_terminating()));
    let remains = prediction.with("remains");
    let unforeseen: Vec<_> = left.difference(&remains).collect();
    assert!(unforeseen.is_empty(), "Helm made these, and they were not in `remains`: {unforeseen:#?}");
    assert!(remains.iter().all(|reference| after.0.contains_key(reference)), "not all of {remains:#?} are left");
    println!("JUDGED {arguments}: {} went, {} of Helm's were left", prediction.with("goes").len(), left.len());
    prediction
}

#[test]
fn leaves_kept_objects_hooks_crds_and_claims() {
    let w = plain_cluster();
    let hook = |name: &str, events: &str| config_map("shop", name).annotated("helm.sh/hook", events);
    let kept = cluster_role("kept").annotated("helm.sh/resource-policy", "keep");
    let template = claim("", "data").with(json!({"apiVersion": null, "kind": null}));
    let templates = [
        secret("", "login").with(json!({"stringData": {"password": "{{ .Values.password }}"}})),
        service("", "web"),
        workload("StatefulSet", "", "db").with(json!({"spec": {"volumeClaimTemplates": [template]}})),
        cluster_role("reader"),
        kept.clone(),
        hook("before", "pre-install"),
        hook("after", "post-delete"),
        hook("tidy", "pre-install,pre-delete").annotated("helm.sh/hook-delete-policy", "hook-succeeded"),
    ];
    let definition = crd("Widget", true);
    let chart = w.sandbox.directory().join("chart");
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::create_dir_all(chart.join("crds")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    fs::write(chart.join("crds/widgets.yaml"), definition.to_string()).unwrap();
    for (number, object) in templates.iter().enumerate() {
        fs::write(chart.join(format!("templates/{number}.yaml")), format!("{object:#}")).unwrap();
    }
    install(&w, &chart, "shop", &format!("--set password={PASSWORD}"));

    let reader = w.robot(&[rule("get list", "*", "*")]);
    let proxy = Proxy::start(&w);
    let of_the_namespace = Prediction::of(&reader.through(&proxy), "ns/shop");
    assert_eq!(of_the_namespace.with("remains"), references([&kept, &cluster_role("reader")]));
    let calls = proxy.take_calls();
    assert!(calls.iter().all(|call| call.method == "GET" && !call.path.contains("/secrets/")));
    let text = reader.tether("tree --helm app -n shop --fail-on breaks,remains").exits(3).stdout;
    assert_contains(&text, &["Helm release app in shop: revision 1, deployed", "│  ├─ Pod/shop/db-0", "DATA"]);
    reader.tether("tree --helm app -n shop --fail-on breaks,hangs").ok();
    assert_contains(&reader.tether("tree --helm app -n default").failure(), &["has no Helm release app"]);
    assert_contains(&reader.tether("tree --helm a,b").failure(), &["is not the name of a Helm release"]);
    assert_contains(&reader.tether("tree clusterrole/reader").ok(), &["It belongs to the Helm release app in shop"]);

    let prediction = judge(&w, "--helm app -n shop", || helm(&w, "uninstall app -n shop"));
    let left = [kept, definition, hook("before", ""), hook("after", ""), claim("shop", "data-db-0")];
    assert_eq!(prediction.with("remains"), references(&left));
    assert!(!text.contains(PASSWORD) && !prediction.0.to_string().contains(PASSWORD));
}

#[test]
#[ignore = "needs a folder with the charts cert-manager, ingress-nginx and keda in TETHER_CHARTS"]
fn of_public_charts() {
    let charts = std::env::var("TETHER_CHARTS").expect("TETHER_CHARTS names no folder");
    for (name, flags) in [("cert-manager", "--set crds.enabled=true"), ("ingress-nginx", ""), ("keda", "")] {
        let chart = Path::new(&charts).join(name);
        let w = plain_cluster();
        install(&w, &chart, name, flags);
        judge(&w, &format!("--helm app -n {name}"), || helm(&w, &format!("uninstall app -n {name}")));

        let w = plain_cluster();
        install(&w, &chart, name, flags);
        println!("{}", w.tether(format!("tree ns/{name}")).ok());
        let prediction = judge(&w, &format!("ns/{name}"), || w.delete(&namespace(name)));
        assert!(prediction.with("breaks").iter().any(|reference| reference.starts_with("ValidatingWebhook")));
        // Only keda has an aggregated API.
        assert_eq!(prediction.with("hangs").is_empty(), name != "keda", "{:?}", prediction.with("hangs"));
    }
}
