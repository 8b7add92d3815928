//! A real Argo CD installs kube-tether from Git, and then manages applications beside it.

mod server;

use server::ArgoCd;

use crate::CHECKOUT;
use crate::isolation::isolated;
use crate::support::*;

#[test]
fn it_installs_kube_tether_and_works_beside_it() {
    isolated(server::fetch, || {
        let flags = "--kube-api-qps=500 --kube-api-burst=500".words();
        let w = World::empty(Options { controller_manager: Some(flags), ..Options::default() });
        let argo = ArgoCd::start(&w);

        let installation = install_the_chart(&w, &argo);
        // There is no node, so the collector runs here, with its Pod's account.
        let _collector = w.run("--leader-elect");
        the_gitops_recipe_works(&w, &argo);
        the_compiled_rules_are_no_drift(&w, &argo, &installation);
        a_release_that_is_taken_over_is_not_abandoned(&w, &argo);
        a_deleted_application_is_found_whole(&w, &argo);
    });
}

fn install_the_chart(w: &World, argo: &ArgoCd) -> Value {
    run(w.command("cp", ["-R", &format!("{CHECKOUT}/deploy/chart"), "repository"]), "").ok();
    argo.commit("chart/ours.yaml", "image: {repository: registry.example.com/kube-tether}");
    w.create(namespace("kube-tether"));
    let source = json!({"path": "chart", "helm": {"valueFiles": ["ours.yaml"]}});
    let installation = argo.application("kube-tether", "kube-tether", source);
    argo.sync(&installation, json!({}));
    block_on(w.sandbox.wait_for_admission()).unwrap();
    installation
}

/// What the recipe's first example gives to kubectl: a CRD and a policy, and then an owner and its dependent.
fn documents_of_the_recipe() -> [&'static str; 2] {
    let (_, recipe) = include_str!("../../../docs/recipes.md").split_once("## GitOps").unwrap();
    let mut documents = recipe.split("<<EOF\n").skip(1).map(|rest| rest.split_once("\nEOF\n").unwrap().0);
    [documents.next().unwrap(), documents.next().unwrap()]
}

fn the_gitops_recipe_works(w: &World, argo: &ArgoCd) {
    let [definitions, tenant] = documents_of_the_recipe();
    argo.commit("tenants/definitions.yaml", definitions);
    argo.commit("tenants/globex.yaml", tenant);
    let application = argo.application("tenants", "default", json!({"path": "tenants"}));
    argo.sync(&application, json!({}));
    let owner = object("example.com/v1", "Tenant", "default", "globex");
    let owner = w.wait_until(&owner, "the finalizer", |now| now.has_finalizer(FINALIZER));
    let role = w.get(&cluster_role("globex-reader"));
    w.wait_condition(&object(API, "CleanupPolicy", "", "tenants"), "Ready", "True");
    argo.wait_synced(&application);
    assert_eq!(w.findings(""), [""; 0]);

    // Argo CD prunes the owner alone, so that only the collector can have deleted the role.
    argo.commit("tenants/globex.yaml", "");
    let only_the_owner = json!([{"group": "example.com", "kind": "Tenant", "namespace": "default", "name": "globex"}]);
    argo.sync(&application, json!({"resources": only_the_owner}));
    w.wait_gone(&owner);
    assert!(!w.exists(&role));
    assert_eq!(w.wait_phase(&owner, "Collected")["status"]["deleted"], 1);
    argo.wait_synced(&application);
}

fn the_compiled_rules_are_no_drift(w: &World, argo: &ArgoCd, installation: &Value) {
    let rules = || {
        let kinds = ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"];
        let all = kinds.iter().flat_map(|kind| w.list(&object("admissionregistration.k8s.io/v1", kind, "", ""), ""));
        json!(Vec::from_iter(all.map(|rule| rule["spec"].clone())))
    };
    eventually("the recipe's policy in the compiled rules", || rules().to_string().contains("example.com/tenant"));
    let compiled = rules();
    argo.wait_synced(installation);
    argo.sync(installation, json!({}));
    assert_eq!(rules(), compiled, "a sync has changed the rules");
    argo.wait_synced(installation);
}

/// An application's objects, in its namespace and at cluster scope.
fn objects_of(name: &str, home: &str) -> [Value; 6] {
    let binding = object(RBAC, "ClusterRoleBinding", "", name).with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": home, "name": name}],
    }));
    [
        config_map(home, name).with(json!({"data": {"a": "b"}})),
        object("v1", "ServiceAccount", home, name),
        service(home, name),
        workload("Deployment", home, name),
        cluster_role(name).with(json!({"rules": [rule("get", "", "pods")]})),
        binding,
    ]
}

fn as_yaml(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

fn a_release_that_is_taken_over_is_not_abandoned(w: &World, argo: &ArgoCd) {
    let home = w.namespace();
    let objects = objects_of("web", &home);
    argo.commit("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    argo.commit("web/templates/all.yaml", &as_yaml(&objects));
    run(w.command(program("helm"), format!("install web repository/web -n {home}")), "").ok();

    let application = argo.application("web", &home, json!({"path": "web"}));
    argo.sync(&application, json!({}));
    argo.wait_synced(&application);
    assert_eq!(w.findings(""), [""; 0]);

    // The usual last step of such a move. Helm's marks stay, and name a release that is gone.
    w.delete(&secret(&home, "sh.helm.release.v1.web.v1"));
    assert!(objects.iter().all(|object| w.get(object).annotation("meta.helm.sh/release-name") == Some("web")));
    assert_eq!(w.findings(""), [""; 0]);
}

fn a_deleted_application_is_found_whole(w: &World, argo: &ArgoCd) {
    let home = w.namespace();
    let objects = objects_of("shop", &home);
    argo.commit("shop/all.yaml", &as_yaml(&objects));
    let application = argo.application("shop", &home, json!({"path": "shop"}));
    argo.sync(&application, json!({}));
    assert_eq!(w.findings(""), [""; 0]);

    w.collect(&application);
    let mut abandoned = objects.each_ref().map(|object| finding("Abandoned", object));
    abandoned.sort();
    assert_eq!(w.findings(""), abandoned);
}
