//! Controllers copy labels and annotations. What only bears a copy of the marks is neither deleted nor waited for.

use crate::support::*;

#[test]
fn with_another_controller_or_another_objects_stamp() {
    let w = world();
    let owner = tenant();
    let away = w.namespace();
    let parent = w.create(config_map(&away, "parent"));
    let original = w.give(&owner, config_map(&away, "original").stamped());
    let stamp = original.reference();
    let copies = [
        config_map(&away, "controlled").controlled_by(&parent),
        config_map(&away, "controlled-and-stamped").controlled_by(&parent).stamped(),
        config_map(&away, "original-2").annotated(STAMP, &stamp),
        config_map("default", &unique("other")).annotated(STAMP, "ConfigMap/default/generated-*"),
        secret(&away, "original").annotated(STAMP, &stamp),
        config_map(&w.namespace(), "original").annotated(STAMP, &stamp),
        config_map(&away, "terminating").annotated(STAMP, &stamp).with_finalizers(&[HOLD]),
    ];
    let copies = w.create_all(copies.map(|copy| copy.owned_by(&owner)));
    w.delete(&copies[6]);
    let nobodys = w.create(config_map(&away, "empty").labelled(OWNER, ""));
    let its_own = w.give(&owner, config_map("default", &unique("own")).controlled_by(&owner));
    w.collect(&owner);
    w.assert_gone([&original, &its_own]);
    w.assert_alive([&nobodys]);
    for copy in &copies[..6] {
        assert_eq!(w.get(copy), *copy);
    }
}

#[test]
fn the_claims_of_a_statefulset_stay_unless_their_namespace_goes() {
    let w = world();
    let owner = tenant();
    let shared = w.namespace();
    let owned = w.give(&owner, namespace(&unique("owned")));
    let [stays, goes] = [&*shared, owned.name()].map(|home| {
        let template = json!({"metadata": {"name": "data"}, "spec": claim("", "")["spec"]}).owned_by(&owner);
        w.give(&owner, workload("StatefulSet", home, "db").with(json!({"spec": {"volumeClaimTemplates": [template]}})));
        w.wait_until(&claim(home, "data-db-0"), "the label", |claim| claim.label(OWNER).is_some())
    });
    let own = [claim(&shared, "plain"), claim(&shared, "stamped-0").stamped()].map(|claim| w.give(&owner, claim));
    w.collect(&owner);
    w.assert_alive([&stays]);
    w.assert_gone(own.iter().chain([&goes, &owned]));
}

#[test]
fn a_policy_may_ask_for_stamps() {
    let w = world();
    let away = w.namespace();
    let owner = w.create_owner(instance(&w.owner_kind(json!({"match": "Stamp"})), &away, "acme"));
    let stamped = ["named", "generated-*"].map(|name| w.give(&owner, config_map(&away, name).stamped()));
    let unstamped = w.dependent(&owner);
    w.collect(&owner);
    w.assert_gone(&stamped);
    assert_eq!(w.get(&unstamped), unstamped);
}

#[test]
fn the_service_that_kubectl_expose_makes_is_one() {
    let w = world();
    let home = w.namespace();
    let owner = tenant();
    let web = w.give(&owner, workload("Deployment", &home, "web"));
    w.kubectl(format!("expose deployment web -n {home} --port 80")).ok();
    let exposed = w.get(&service(&home, "web"));
    assert_eq!(exposed.label(OWNER), Some(owner.uid()));

    w.collect(&owner);

    w.assert_gone([&web]);
    w.assert_alive([&exposed]);
}
