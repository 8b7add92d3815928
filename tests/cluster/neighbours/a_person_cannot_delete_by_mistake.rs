use crate::support::*;

#[test]
fn on_a_label_whose_value_is_no_uid() {
    let w = World::bare();
    let instance = "app.kubernetes.io/instance";
    let live = [instance, OWNER].map(|key| w.create(config_map("default", &unique("web")).labelled(key, "web")));

    for (label, object) in [instance, OWNER].iter().zip(&live) {
        let audit = w.tether(format!("audit --label {label}")).ok();
        assert_contains(&audit, &[&object.reference(), "is no UID"]);
        assert!(!audit.contains("--uid web"), "{audit}");
        assert_contains(&w.tether(format!("sweep --label {label} --uid web --yes")).exits(2).stderr, &["not a UID"]);
        w.tether(format!("sweep --label {label} --unknown --yes")).ok();
    }

    w.assert_alive(&live);
}

#[test]
fn by_forgetting_the_collectors_flags() {
    let w = stage();
    let collector = w.run("--protect-namespace prod-* --exclude-kind secrets");
    let owner = w.owner("default");
    collector.kill();
    let spared = [namespace(&unique("prod")), secret("default", &unique("spared"))].map(|o| w.give(&owner, o));
    let flagged = w.give(&owner, namespace(&unique("stage")));
    let plain = w.dependent(&owner);
    w.force_delete(&owner);

    w.tether("sweep --protect-namespace stage-* --yes").ok();

    w.assert_gone([&plain]);
    w.assert_alive(spared.iter().chain([&flagged]));
}

#[test]
fn after_a_release_that_the_collectors_watches_have_not_shown() {
    let w = stage();
    let (_collector, proxy) = w.run_behind_proxy("--delete-rate 2 --delete-concurrency 2");
    let kind = w.owner_kind(json!({"start": "Immediately"}));
    let owner = w.create_owner(instance(&kind, "default", "acme").with_finalizers(&[HOLD]));
    w.dependents(&owner, "default", 120);
    w.delete(&owner);
    eventually("the cleanup", || proxy.count("DELETE", "/configmaps/") > 0);
    proxy.fail("WATCH", "", Fault::Hold(Gate::new()));
    proxy.cut_watches();

    // This user cannot take the labels off, so only the record says that the dependents are released.
    let rules = [rule("get list", "*", "*"), rule("*", "kube-tether.dev", "*"), rule("patch", owner.group(), "*")];
    w.user(&rules).tether(format!("release {} --yes", owner.arguments()));
    let sent = proxy.count("DELETE", "");
    let left = w.remaining(&owner);

    assert!(left > 0);
    throughout(3, "nothing is deleted", || proxy.count("DELETE", "") == sent);
    assert_eq!(w.record(&owner)["status"]["phase"], "Released");
}

#[test]
fn or_take_a_view_that_is_partial_for_an_empty_one() {
    let w = world();
    let home = world().namespace();
    let away = world().namespace();
    let owner = w.create_owner(new_tenant(&home));
    let [near, far] = [&home, &away].map(|namespace| w.give(&owner, config_map(namespace, "settings")));
    let user = w.user(&[]);
    w.grant(&user, &home, &[rule("get list", "*", "*")]);

    let tree = user.tether(format!("tree {}", owner.arguments())).ok();
    assert_contains(&tree, &[&near.reference(), "This view is partial"]);
    assert!(!tree.contains(&far.reference()));
    w.delete(&near);
    assert!(!user.tether(format!("tree {}", owner.arguments())).ok().contains("no dependents"));
    assert_eq!(user.tether(format!("tree {} -o json", owner.arguments())).json()["complete"], false);
}
