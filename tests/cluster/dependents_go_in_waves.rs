//! Each wave is gone before the next starts.

use crate::support::*;

#[test]
fn from_webhooks_to_namespaces() {
    let w = stage();
    let _collector = w.run("");
    let owner = w.owner("default");
    let away = w.namespace();
    let kind = w.create(crd("Database", true));
    let ingress = json!({"spec": {"defaultBackend": {"service": {"name": "a", "port": {"number": 80}}}}});
    let waves = [
        vec![secret(&away, "moved-up").annotated(DELETE_WAVE, "-1")],
        vec![object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", &unique("hook"))],
        vec![instance(&kind, &away, "db")],
        vec![crd("Unused", true)],
        vec![service(&away, "hook"), object("networking.k8s.io/v1", "Ingress", &away, "web").with(ingress)],
        vec![workload("Deployment", &away, "operator"), pod(&away, "bare")],
        vec![instance(&kind, &away, "moved-down").annotated(DELETE_WAVE, "45")],
        vec![config_map(&away, "a").annotated(DELETE_WAVE, "soon"), cluster_role(&unique("role"))],
        vec![namespace(&unique("owned"))],
    ];
    let waves = waves.map(|wave| w.create_all(wave.into_iter().map(|o| o.owned_by(&owner).with_finalizers(&[HOLD]))));
    w.delete(&owner);
    for (index, wave) in waves.iter().enumerate() {
        wave.iter().for_each(|object| w.wait_terminating(object));
        for object in wave {
            w.assert_alive(waves[index + 1..].iter().flatten());
            w.patch(object, json!({"metadata": {"finalizers": null}}));
        }
    }
    // Nothing here finishes a Namespace.
    assert!(w.exists(&owner));
}

#[test]
fn a_claim_in_use_does_not_hold_its_wave_but_holds_the_owner() {
    let w = stage();
    let _collector = w.run("");
    let owner = w.owner("default");
    let away = w.namespace();
    let data = w.give(&owner, claim(&away, "data"));
    assert!(data.has_finalizer("kubernetes.io/pvc-protection"));
    let later = w.give(&owner, config_map(&away, "later").annotated(DELETE_WAVE, "55"));
    w.delete(&owner);
    w.wait_gone(&later);
    throughout(1, "the owner waits for the claim", || w.exists(&owner));
    w.patch(&data, json!({"metadata": {"finalizers": null}}));
    w.wait_gone(&owner);
}

#[test]
fn an_owned_policy_outlasts_the_owners_that_it_governs() {
    let w = world();
    let parent = tenant();
    let kind = w.create(crd("Tenant", true));
    let rule = w.give(&parent, policy(&kind));
    let child = w.create_owner(instance(&kind, "default", "child").owned_by(&parent));
    let grandchildren = w.dependents(&child, "default", 3);
    w.collect(&parent);
    w.assert_gone(grandchildren.iter().chain([&child, &rule]));
}

#[test]
fn workloads_that_queue_for_the_built_in_collector_are_no_blockers() {
    let w = World::installed(Options { controller_manager: Some(Vec::new()), ..Options::default() });
    let _collector = w.run("");
    let owner = w.owner("default");
    let idle = |n| workload("ReplicaSet", "default", &format!("idle-{n}")).with(json!({"spec": {"replicas": 0}}));
    w.create_all((0..250).map(|n| idle(n).owned_by(&owner)));
    w.collect(&owner);
    assert_eq!(w.list(&idle(0), "").len(), 0);
    assert_eq!(w.events(&owner), [] as [Value; 0]);
}
