//! kubectl, kustomize and Helm on a real API server. With no kubelet, the tests run each Pod's command themselves.

use crate::every_way_to_install_agrees::overlay;
use crate::support::*;

/// Starts the command of a Pod or Pod template as its service account, listening on loopback.
fn start(w: &World, namespace: &str, pod: &Value) -> Process {
    let mut args: Vec<&str> = pod.items("/spec/containers/0/args").iter().map(|arg| arg.text("")).collect();
    let account = w.service_account(namespace, pod.text("/spec/serviceAccountName"));
    let Some(listen) = args.iter().position(|arg| *arg == "--listen") else { return account.spawn(args) };
    let container = &pod["spec"]["containers"][0];
    assert_eq!(args[listen + 1], format!("0.0.0.0:{}", container["ports"][0]["containerPort"]));
    args.drain(listen..listen + 2);
    let service = account.serve(args);
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(service.http(container[probe].text("/httpGet/path")).unwrap().0, 200, "{probe}");
    }
    service
}

fn start_deployment(w: &World, namespace: &str, name: &str) -> Process {
    start(w, namespace, &w.get(&workload("Deployment", namespace, name))["spec"]["template"])
}

/// Shows that the collector is at work, and returns the receipt.
fn collects(w: &World, kind: &Value) -> Value {
    let owner = w.create_owner(instance(kind, "default", &unique("owner")));
    let name = unique("dependent");
    let dependents = w.create_all([config_map(&w.namespace(), &name), cluster_role(&name)].map(|o| o.owned_by(&owner)));
    let kept = w.create(config_map("default", &name).owned_by(&owner).kept());
    w.collect(&owner);
    assert!(!dependents.iter().any(|dependent| w.exists(dependent)));
    assert_eq!(w.get(&kept).label(OWNER), None);
    w.wait_phase(&owner, "Collected")
}

#[test]
fn with_kubectl_apply() {
    let w = World::empty(Options::default());
    let manifests = w.tether("manifests --with-broker").ok();
    let apply = |flags| run(w.command(program("kubectl"), format!("apply -f - {flags}")), &manifests).exits(0);
    // A Pod that breaks the Namespace's security level would be a warning.
    assert_eq!(apply("").stderr, "");

    let editor = w.user(&[rule("patch", "", "configmaps")]);
    let dry_run = format!("{}?dryRun=All", w.create(config_map("default", "a")).path());
    within(10, "the labelling rule", || editor.request("PATCH", &dry_run, json!({}).labelled(OWNER, "a")).code == 403);
    apply("--server-side");

    let _collector = start_deployment(&w, "kube-tether", COLLECTOR);
    collects(&w, &w.owner_kind(json!({})));
}

#[test]
fn with_kustomize_and_the_narrow_role() {
    let w = World::empty(Options::default());
    w.kubectl(["apply", "-k", overlay(&["narrow-role"]).path().to_str().unwrap()]).ok();
    let account = w.account(COLLECTOR);
    assert!(!account.may("list", "", "secrets", "") && !account.may("delete", "", "pods", "default"));

    let kind = w.owner_kind(json!({}));
    w.grant(&account, "", &[rule("get list watch patch delete", kind.text("/spec/group"), "tenants")]);
    let collector = start_deployment(&w, "kube-tether", COLLECTOR);
    assert_eq!(collects(&w, &kind)["status"]["unverified"], Value::Null, "the role and the flags leave a kind out");
    assert!(!collector.log().contains("WARN"));
}
