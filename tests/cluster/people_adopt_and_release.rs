use crate::support::*;

#[test]
fn adopted_objects_go_with_their_owner() {
    let w = World::full();
    let _collector = w.run("");
    let home = w.namespace();
    let away = w.namespace();
    let label = format!("example.com/{}", unique("owner"));
    let owner = w.create_owner(instance(&w.owner_kind(json!({"label": label, "match": "Stamp"})), &home, "acme"));
    let objects = w.create_all([config_map(&home, "near"), claim(&away, "data-0"), cluster_role(&unique("a:b"))]);
    let child = w.create(secret(&home, "child").controlled_by(&objects[0]));
    let adopt = |objects: &str| w.tether(format!("adopt {} {objects}", owner.arguments()));

    assert_contains(&adopt("cm/near secret/child").failure(), &["controls", &child.reference()]);
    assert_contains(&adopt("cm/near ns/kube-system").failure(), &["never deletes Namespace//kube-system"]);
    assert_contains(&adopt("cm/near cm/absent").failure(), &["absent does not exist"]);
    adopt("cm/near --dry-run").ok();
    let updater = w.user(&[rule("get list patch", "*", "*")]);
    eventually("the label to be guarded", || {
        updater.request("PATCH", &format!("{}?dryRun=All", objects[0].path()), json!({}).labelled(&label, "x")).code
            != 200
    });
    assert_contains(&adopt(&format!("cm/near --as {}", updater.user)).failure(), &["cannot adopt", "delete"]);
    assert_eq!(w.get(&objects[0]).label(&label), None);

    assert!(!adopt("cm/near").ok().contains("unchanged"));
    let all = adopt(&format!("cm/near {} clusterroles/{}", objects[1].reference(), objects[2].name())).ok();
    assert_eq!(
        Vec::from_iter(all.lines().filter(|line| line.contains("unchanged")).map(|line| line.contains("/near"))),
        [true]
    );
    w.collect(&owner);
    assert!(objects.iter().all(|object| !w.exists(object)));
}

#[test]
fn a_blocked_owner_goes_on_when_one_object_is_released() {
    let w = world();
    let home = w.namespace();
    let away = w.namespace();
    let owner = w.owner(&home);
    let slow = w.create(secret(&away, "slow").owned_by(&owner).stamped().with_finalizers(&["example.com/slow"]));
    let other = w.create(config_map(&away, "other").owned_by(&owner));
    w.delete(&owner);
    w.wait_gone(&other);

    let release = |only: &str| w.tether(format!("release {} --yes --only {only}", owner.arguments()));
    assert_contains(&release("secret/absent").failure(), &["has no dependent"]);
    release("secret/slow").ok();
    w.wait_gone(&owner);
    assert_eq!((w.get(&slow).label(OWNER), w.get(&slow).annotation(STAMP)), (None, None));
}

#[test]
fn a_released_owner_stays_released_until_it_adopts() {
    let w = world();
    let home = w.namespace();
    let kind = w.owner_kind(json!({}));
    let owner = w.create_owner(instance(&kind, &home, "acme"));
    let dependents = w.dependents(&owner, &home, 2);

    w.tether(format!("release {} --yes", owner.arguments())).ok();
    w.create_owner(instance(&kind, &home, "later"));
    assert!(!w.get(&owner).has_finalizer(FINALIZER));
    assert_eq!((w.record(&owner).text("/status/phase"), w.remaining(&owner)), ("Released", 0));

    w.tether(format!("adopt {} {}", owner.arguments(), dependents[0].reference())).ok();
    w.wait_until(&owner, "the finalizer", |owner| owner.has_finalizer(FINALIZER));
    w.collect(&owner);
    assert!(!w.exists(&dependents[0]) && w.is_alive(&dependents[1]));
}

#[test]
fn with_the_collector_down_and_never_without_consent() {
    let w = World::bare();
    let kind = w.owner_kind(json!({}));
    let vanished = &w.vanished(&kind, &[1])[0];
    let collector = w.run("");
    let owner = w.create_owner(instance(&kind, "default", "acme"));
    collector.kill();
    let dependents = w.dependents(&owner, "default", 2);
    w.delete(&owner);

    let proxy = Proxy::start(&w);
    let client = w.robot(&[rule("*", "*", "*")]).through(&proxy);
    let release = format!("release {}", owner.arguments());
    for (command, planned) in
        [(&*release, dependents[0].name()), ("sweep", vanished.uid()), ("uninstall", owner.name())]
    {
        assert_contains(&client.tether(format!("{command} --dry-run --yes")).ok(), &[planned, "nothing was changed"]);
        assert_contains(&client.tether(command).failure(), &["no terminal", "--yes"]);
    }
    assert!(proxy.calls().iter().all(|call| call.method == "GET"));

    w.tether(format!("{release} --yes")).ok();
    assert!(!w.exists(&owner));
    w.run(EAGER).wait_sweep();
    assert!(dependents.iter().all(|dependent| w.get(dependent).label(OWNER).is_none()));
}

#[test]
fn a_service_that_is_released_takes_its_endpoints_along() {
    let w = stage();
    let _collector = w.run("");
    let owner = w.owner("default");
    let away = w.namespace();
    let both = [service(&away, "db"), object("v1", "Endpoints", &away, "db")].map(|object| w.give(&owner, object));
    w.tether(format!("release {} --yes --only svc/{away}/db", owner.arguments())).ok();
    w.collect(&owner);
    w.assert_let_go(&both);
}
