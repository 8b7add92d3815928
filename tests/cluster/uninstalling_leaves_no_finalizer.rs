use crate::support::*;

#[test]
fn and_deletes_no_dependent() {
    let w = World::bare();
    let kind = w.owner_kind(json!({}));
    let mut collector = w.run("--leader-elect");
    let [idle, blocked] = ["idle", "blocked"].map(|name| w.create_owner(instance(&kind, "default", name)));
    let stray = w.create(secret("default", "stray").with_finalizers(&[FINALIZER, "example.com/theirs"]));
    let slow = service("default", "slow").owned_by(&blocked).with_finalizers(&["example.com/slow"]);
    let slow = w.create(slow);
    let dependents = [&idle, &blocked].map(|owner| w.dependents(owner, "default", 1).remove(0));
    w.delete(&blocked);
    w.wait_until(&slow, "its delete", Value::is_terminating);

    assert_contains(&w.tether("uninstall --yes --timeout 3s").failure(), &["still renews its Lease"]);
    assert!(w.get(&idle).has_finalizer(FINALIZER));

    // There is no kubelet, so the test stops the process that the Deployment stands for.
    assert_eq!(w.get(&object("apps/v1", "Deployment", "kube-tether", COLLECTOR))["spec"]["replicas"], 0);
    let mut uninstall = w.spawn("uninstall --yes --exclude-kind tenants");
    uninstall.wait_log("Waiting");
    collector.stop();
    assert_eq!(uninstall.wait_exit(), 0);

    assert!(!w.findings("").iter().any(|line| line.ends_with(&dependents[0].reference())), "its owner lives");

    w.delete(&idle);
    assert!(!w.exists(&idle) && !w.exists(&blocked));
    assert_eq!(w.get(&stray).items("/metadata/finalizers"), ["example.com/theirs"]);
    // Nor does a later installation take them for orphans.
    w.run(EAGER).wait_sweep();
    assert!(dependents.iter().all(|dependent| w.is_alive(dependent)));
}
