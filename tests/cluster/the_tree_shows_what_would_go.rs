use crate::support::*;

#[test]
fn in_which_order_what_stays_and_what_blocks() {
    let w = world();
    let home = w.namespace();
    let owner = w.owner(&home);
    let owned = w.create(namespace(&unique("owned")).owned_by(&owner));
    let web = w.create(service(&home, "web").owned_by(&owner));
    let settings = w.create(config_map(&home, "settings").owned_by(&owner));
    let kept = w.create(secret(owned.name(), "kept").owned_by(&owner).kept());
    let child = w.create(secret(&home, "child").owned_by(&owner).controlled_by(&settings));
    let stranger = w.create(config_map(&home, "stranger"));
    let copy = w.create(secret(&home, "copy").owned_by(&owner).controlled_by(&stranger));

    let tree = w.tether(format!("tree {}", owner.arguments())).ok();
    let line = |object: &Value| {
        tree.lines()
            .enumerate()
            .find(|(_, line)| line.trim_start_matches([' ', '└', '─']).starts_with(&object.reference()))
            .unwrap()
    };
    assert!([&web, &settings, &child, &owned, &copy].map(|object| line(object).0).is_sorted(), "{tree}");
    assert_contains(line(&kept).1, &["kept: it is marked kube-tether.dev/keep"]);
    assert_contains(line(&copy).1, &["copy: another object controls it"]);
    assert_contains(line(&owned).1, &["blocked: InUse"]);
    assert_contains(&tree, &["Active", "wave 30", "wave 60", &format!("holds {}", kept.reference())]);

    let mut watch = w.spawn(format!("tree --watch {}", owner.arguments()));
    watch.wait_log("will go when the owner is deleted");
    w.delete(&owner);
    watch.wait_log("Blocked: 1 left, 1 of them in wave 60");
    w.patch(&owned, json!({}).kept());
    assert_eq!(watch.wait_exit(), 0);
    assert_contains(&watch.log(), &["Collected: ", "2 kept."]);
    assert_contains(&w.tether(format!("tree {}", owner.arguments())).ok(), &["gone; its record says Collected"]);
}

#[test]
fn and_says_when_it_can_no_longer_see() {
    let w = stage();
    let collector = w.run("");
    let owner = w.owner("default");
    w.wait_seen(&owner, &w.dependent(&owner));
    collector.kill();
    let proxy = Proxy::start(&w);
    let watch = || {
        let watch = w.account(COLLECTOR).through(&proxy).spawn(format!("tree --watch {}", owner.arguments()));
        watch.wait_log("will go when the owner is deleted");
        watch
    };

    let mut refused = watch();
    proxy.fail("GET", "/tenants/", Fault::Status(503));
    refused.wait_log("trying again");
    proxy.fail("GET", "/tenants/", Fault::Status(401));
    assert_eq!(refused.wait_exit(), 1);

    proxy.heal();
    let mut blind = watch();
    proxy.fail("GET", "/configmaps", Fault::Status(403));
    w.force_delete(&owner);
    assert_eq!(blind.wait_exit(), 1);
    assert_contains(&blind.log(), &["may have left dependents of kind ConfigMap"]);
}
