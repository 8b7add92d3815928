//! A restore gives an instance and its objects new UIDs, and may leave out its status or the broker's own state.

use crate::support::*;

/// As a backup holds it.
fn backed_up(object: &Value) -> Value {
    let fields = json!({"uid": null, "resourceVersion": null, "managedFields": null, "ownerReferences": null});
    object.clone().with(json!({"metadata": fields, "status": null}))
}

/// Deletes the instance with all that it has, and brings everything back. Returns the instance before and after.
fn lose_and_restore(t: &Tenant) -> [Value; 2] {
    let old = t.instances().remove(0);
    let objects = [config_map(&t.home, ""), secret(&t.home, "")].map(|like| t.world.list(&like, OWNER)).concat();
    t.world.collect(&old);
    t.world.wait_phase(&old, "Collected");
    let new = t.world.create(backed_up(&old));
    t.world.create_all(objects.iter().map(|object| backed_up(object).labelled("velero.io/restore-name", "r")));
    [old, t.world.wait_instantiated(&new)]
}

#[test]
fn it_is_polled_bound_and_deprovisioned() {
    let t = Tenant::new();
    t.platform.establish(&t.purchase);
    let bound = t.platform.bind(&t.purchase, "before").is(201);
    let [_, restored] = lose_and_restore(&t);

    t.platform.wait_succeeded(&t.purchase);
    t.platform.provision(&t.purchase).is(200);
    t.platform.get(&t.purchase.path("")).is(200);
    assert_eq!(t.platform.get(&t.purchase.binding("before")).is(200), bound);
    assert_eq!(t.platform.bind(&t.purchase, "after").is(201), bound);
    t.platform.unbind(&t.purchase, "before").is(200);

    // An object that merely has the name gives no credentials.
    let app = t.world.patch(&config_map(&t.home, "app"), json!({"metadata": {"labels": {OWNER: null}}}));
    t.platform.bind(&t.purchase, "other").says(422, &["deleted or replaced"]);
    t.world.patch(&app, json!({}).owned_by(&restored));

    t.world.patch(&restored, json!({"metadata": {"finalizers": [FINALIZER, HOLD]}}));
    t.platform.deprovision(&t.purchase).is(202);
    t.platform.wait_description(&t.purchase, HOLD);
    t.world.patch(&restored, json!({"metadata": {"finalizers": [FINALIZER]}}));
    t.platform.outcome(&t.purchase).is(410);
    assert!(!t.world.exists(&restored) && !t.world.exists(&app));
}

#[test]
fn its_deprovision_waits_for_the_objects_of_its_former_uid() {
    let t = Tenant::of([config_map("", "held").with_finalizers(&[HOLD])]);
    t.platform.establish(&t.purchase);
    let old = t.instances().remove(0);
    t.platform.deprovision(&t.purchase).is(202);
    t.platform.wait_description(&t.purchase, "blocked");
    t.world.force_delete(&old);
    let restored = t.world.create(backed_up(&old));

    t.platform.wait_description(&t.purchase, &format!("sweep --uid {}", old.uid()));
    assert!(!t.world.exists(&restored));
}

#[test]
fn without_the_brokers_state_it_is_named_and_left_alone() {
    let t = Tenant::new();
    t.platform.establish(&t.purchase);
    t.platform.bind(&t.purchase, "b").is(201);
    let instance = t.instances().remove(0);
    let state = t.world.get(&locator(&t.purchase.id));
    t.world.delete(&state);
    for reply in
        [t.platform.deprovision(&t.purchase), t.platform.poll(&t.purchase), t.platform.unbind(&t.purchase, "b")]
    {
        reply.says(503, &[instance.name(), state.name(), "Restore the ConfigMap"]);
    }
    assert!(t.world.is_alive(&instance));

    t.world.create(backed_up(&state));
    assert_eq!(t.platform.get(&t.purchase.binding("b")).is(200)["credentials"]["word"], WORD);
    t.platform.remove(&t.purchase);
    t.assert_nothing_left();
}
