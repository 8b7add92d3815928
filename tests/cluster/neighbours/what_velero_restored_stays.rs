use crate::support::*;

#[test]
fn with_the_namespace_or_crd_that_holds_it() {
    let w = World::bare();
    let owner = w.vanished(&w.owner_kind(json!({})), &[1]).remove(0);
    let home = w.give(&owner, namespace(&unique("restored")));
    let kind = w.give(&owner, crd("Widget", true));
    w.create(restored(config_map(home.name(), "data"), "first"));
    w.create(restored(instance(&kind, "default", "data"), "first"));

    let collector = w.run(EAGER);
    eventually("the sweep", || w.remaining(&owner) == 0);
    collector.wait_sweep();
    w.tether("sweep --unknown --owner-kind configmaps --yes").ok();

    w.assert_alive([&home, &kind]);
    let findings = w.findings("");
    assert!([&home, &kind].iter().all(|late| findings.contains(&finding("Late", late))), "{findings:?}");
}

#[test]
fn until_it_is_adopted() {
    let w = stage();
    let kind = w.owner_kind(json!({}));
    let elsewhere = w.namespace();
    let collector = w.run("");
    let [original, clone] = ["original", "clone"].map(|name| w.create_owner(instance(&kind, "default", name)));
    let own = w.dependent(&original);
    let copy = w.give(&original, restored(config_map(&elsewhere, own.name()), "first"));

    w.collect(&original);
    w.assert_gone([&own]);
    assert_eq!(w.get(&copy), copy);
    assert_contains(w.wait_event(&original, "Late").text("/message"), &[&copy.reference()]);
    assert_contains(&w.tether("audit").ok(), &[&copy.reference(), "Velero restored it", "tether adopt"]);

    w.tether(format!("adopt {} {}", clone.arguments(), copy.reference())).ok();
    collector.kill();
    w.force_delete(&clone);
    let _collector = w.run(EAGER);
    w.wait_gone(&copy);
}
