//! What is kept or protected outlives its owner, and loses the label and the stamp.

use crate::support::*;

const TEAM: &str = "example.com/team";
const PAYER: &str = "example.com/payer";

#[test]
fn under_each_keep_mark() {
    let w = world();
    let owner = tenant();
    let away = w.namespace();
    let helm = "helm.sh/resource-policy";
    let argo = "argocd.argoproj.io/sync-options";
    let flux = "kustomize.toolkit.fluxcd.io/prune";
    let map = || config_map(&away, &unique("map")).stamped().labelled("app", "web");
    let marked = |(key, value)| w.give(&owner, map().annotated(key, value));
    let reconcile = "kustomize.toolkit.fluxcd.io/reconcile";
    let kapp = "kapp.k14s.io/delete-strategy";
    let kept = [
        (KEEP, "true"),
        (helm, " Keep"),
        (argo, "Delete=false"),
        (argo, "A=b, Delete=confirm"),
        (flux, "Disabled"),
        (reconcile, "disabled"),
        (kapp, "orphan"),
    ];
    let mut kept = Vec::from(kept.map(marked));
    kept.push(w.give(&owner, map().labelled(flux, "disabled")));
    let not_kept = [(KEEP, "false"), (kapp, ""), (argo, "Replace=true"), (flux, "enabled")].map(marked);
    w.collect(&owner);
    w.assert_gone(&not_kept);
    w.assert_let_go(&kept);
    assert!(kept.iter().all(|map| w.get(map).label("app") == Some("web")));
    let status = &w.record(&owner)["status"];
    assert_eq!([&status["phase"], &status["kept"], &status["deleted"]], [&json!("Collected"), &json!(8), &json!(4)]);
}

#[test]
fn when_the_owner_keeps_its_dependents() {
    let w = world();
    for cascade in ["background", "orphan"] {
        let owner = tenant();
        let dependents = [w.dependent(&owner), w.give(&owner, namespace(&unique("owned")).stamped())];
        let delete = format!("delete {} --wait=false --cascade={cascade}", owner.arguments());
        if cascade == "orphan" {
            assert_contains(&w.kubectl(&*delete).failure(), &[KEEP_DEPENDENTS]);
        }
        w.patch(&owner, json!({}).annotated(KEEP_DEPENDENTS, "true"));
        w.kubectl(delete).ok();
        w.wait_gone(&owner);
        w.assert_let_go(&dependents);
        let status = &w.record(&owner)["status"];
        assert_eq!([&status["phase"], &status["keepDependents"]], [&json!("Released"), &json!(true)]);
    }
}

#[test]
fn when_the_owner_comes_to_keep_them_in_mid_cleanup() {
    let w = world();
    let owner = tenant();
    let first =
        w.give(&owner, config_map("default", &unique("a")).annotated(DELETE_WAVE, "1").with_finalizers(&[HOLD]));
    let later = w.dependent(&owner);
    w.delete(&owner);
    w.wait_terminating(&first);
    w.patch(&owner, json!({}).annotated(KEEP_DEPENDENTS, "true"));
    w.wait_gone(&owner);
    w.assert_let_go([&later]);
}

#[test]
fn while_another_policys_label_gives_a_live_owner() {
    let w = stage();
    let _collector = w.run("");
    let teams = w.owner_kind(json!({"label": TEAM, "match": "Stamp", "start": "Immediately"}));
    let team = |name| w.create_owner(instance(&teams, "default", name));
    let red = team("red");
    let blue = team("blue");
    let owner = w.owner("default");
    let green = w.create_owner(instance(&teams, "default", "green").with_finalizers(&[HOLD]));
    let shared = |uid: &str| w.give(&owner, config_map("default", &unique("shared")).labelled(TEAM, uid).stamped());
    let of_red = shared(red.uid());
    let of_blue = shared(blue.uid());
    let of_nobody = shared("no-such-owner");
    let of_green = shared(green.uid());

    let payer = w.create_owner(instance(&w.owner_kind(json!({"label": PAYER})), "default", "payer"));
    let paid_for = w.give(&owner, config_map("default", &unique("paid")).labelled(PAYER, payer.uid()).stamped());

    w.collect(&blue);
    let now = w.get(&of_blue);
    assert_eq!((now.label(TEAM), now.label(OWNER)), (None, Some(owner.uid())));

    // Both owners are on their way out when the cleanup begins, and then a policy spares one of them.
    let first = |name| config_map("default", &unique(name)).annotated(DELETE_WAVE, "1").with_finalizers(&[HOLD]);
    let brakes = [w.create(first("green").labelled(TEAM, green.uid()).stamped()), w.give(&owner, first("owner"))];
    for (owner, brake) in [&green, &owner].into_iter().zip(&brakes) {
        w.delete(owner);
        w.wait_terminating(brake);
    }
    w.wait_blocker(&owner, "Finalizer");
    w.patch(&policy(&teams), json!({"spec": {"start": "AfterOtherFinalizers"}}));
    w.wait_until(&record_of(&green), "a pause", |now| now.text("/status/blockers/0/object") == green.reference());
    w.unhold(&brakes[1]);
    w.wait_gone(&owner);
    w.assert_gone([&of_blue, &of_nobody]);
    w.assert_alive([&of_green]);
    // The stamp stays only for a policy that asks for one.
    w.assert_let_go([&paid_for]);
    let now = w.get(&of_red);
    assert_eq!((now.label(OWNER), now.annotation(STAMP)), (None, Some(&*of_red.reference())));

    w.collect(&red);
    w.assert_gone([&of_red]);
}

#[test]
fn protected_objects_are_neither_dependents_nor_owners() {
    let w = stage();
    let _collector = w.run("--protect-namespace prod-*");
    let owner = w.owner("default");
    let own_crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "templates.kube-tether.dev");
    let present = [namespace("default"), namespace("kube-public"), namespace("kube-tether"), own_crd];
    let mut protected = Vec::from(present.map(|object| w.patch(&object, json!({}).owned_by(&owner))));
    let new = ["openshift", "openshift-x", "kube-x", "prod-x"].map(namespace);
    let new = new.into_iter().chain([object("v1", "Node", "", &unique("node"))]);
    protected.extend(new.map(|object| w.give(&owner, object.stamped().annotated(DELETE_CONTENTS, "true"))));
    w.collect(&owner);
    w.assert_let_go(&protected);
    for object in &protected {
        let warns = |event: &Value| event["type"] == "Warning" && event.text("/message").contains(&object.reference());
        eventually("a Warning", || w.events(&owner).iter().any(warns));
    }

    let selector = json!({"matchLabels": {"owns": "yes"}});
    let spec = json!({"spec": {"owner": {"kind": "Namespace", "selector": selector}}});
    let chosen = w.patch(&namespace("prod-x"), json!({}).labelled("owns", "yes"));
    w.create(object(API, "CleanupPolicy", "", "namespaces").with(spec));
    w.create_owner(namespace(&unique("ordinary")).labelled("owns", "yes"));
    assert!(!w.get(&chosen).has_finalizer(FINALIZER) && !w.exists(&record_of(&chosen)));
}

/// No controller takes the label off here, as none does for a Service without a selector.
#[test]
fn with_the_endpoints_of_a_kept_service_even_if_the_collector_dies_between_the_two() {
    let w = stage();
    let (collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    let away = w.namespace();
    let kept = w.give(&owner, service(&away, "kept").kept());
    let gone = w.give(&owner, service(&away, "gone"));
    let [stay, go] = ["kept", "gone"].map(|name| w.give(&owner, object("v1", "Endpoints", &away, name)));
    let gate = Gate::new();
    proxy.fail("PATCH", "/services/kept", Fault::HoldReply(gate.clone()));
    w.delete(&owner);
    gate.wait_held(1);
    collector.kill();

    let collector = w.run(EAGER);
    w.wait_gone(&owner);
    collector.wait_sweep();
    w.assert_let_go([&kept, &stay]);
    w.assert_gone([&gone, &go]);
}

#[test]
fn with_the_endpoints_of_a_service_whose_kind_is_excluded() {
    let w = stage();
    let _collector = w.run("--exclude-kind services");
    let owner = w.owner("default");
    let away = w.namespace();
    let stay = [service(&away, "web"), object("v1", "Endpoints", &away, "web")].map(|object| w.give(&owner, object));
    let goes = w.give(&owner, config_map(&away, "web"));
    w.collect(&owner);
    w.assert_gone([&goes]);
    w.assert_alive(&stay);
}
