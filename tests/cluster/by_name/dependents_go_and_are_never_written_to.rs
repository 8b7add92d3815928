use super::*;

#[test]
fn beside_those_that_have_the_uid() {
    let w = stage();
    let kind = w.owner_kind(mapping());
    let name = unique("acme");
    let other = unique("other");
    let early = w.create(naming(&name));
    let _collector = w.run("");
    let owner = named_owner(&w, &kind, &name);
    let neighbour = named_owner(&w, &kind, &other);
    let going = [early, w.create(naming(&name)), w.dependent(&owner)];
    let release = unique("release");
    w.create(helm_record("default", &release, 1, "deployed"));
    let staying = w.create_all([
        naming(&name).kept(),
        naming(&name).controlled_by(&neighbour),
        naming(&name).owned_by(&neighbour),
        of_release(naming(&name), "default", &release),
        restored(naming(&name), "clone"),
        naming(&name).annotated(HOME, "elsewhere"),
        naming(&name).annotated(HOME, ""),
        naming(&name).with(json!({"metadata": {"annotations": null}})),
        naming(""),
        naming(&other),
    ]);
    let abandoned = w.create(of_release(naming(&name), "default", "uninstalled"));

    let tree = w.tether(format!("tree {} -o json", owner.arguments())).json();
    assert_eq!((tree.items("/dependents").len(), tree.items("/stays").len()), (4, 5), "{tree:#}");
    let refusal = w.tether(format!("release {} --only {} --yes", owner.arguments(), going[0].reference())).failure();
    assert_contains(&refusal, &[&format!("{KEEP}=true")]);
    w.collect(&owner);

    w.assert_gone(going.iter().chain([&abandoned]));
    assert_untouched(&w, &staying);
}

#[test]
fn so_that_a_second_apply_changes_nothing() {
    let w = stage();
    let kind = w.create(crd("Tenant", true));
    let name = unique("acme");
    let declared = [
        policy(&kind).with(json!({"spec": mapping()})),
        naming(&name),
        naming(&name).kept(),
        instance(&kind, "default", &name),
    ];
    let folder = w.sandbox.directory().join(&name);
    std::fs::create_dir(&folder).unwrap();
    declared
        .iter()
        .enumerate()
        .for_each(|(n, o)| std::fs::write(folder.join(format!("{n}.json")), o.to_string()).unwrap());
    let versions = || declared.each_ref().map(|object| w.get(object).text("/metadata/resourceVersion").to_owned());
    let apply = || {
        w.kubectl(format!("apply -f {}", folder.display())).ok();
        versions()
    };

    let first = apply();
    assert_eq!(apply(), first);
    let _collector = w.run("");
    let owner = enforced(&w, w.wait_until(&declared[3], "the finalizer", |owner| owner.has_finalizer(FINALIZER)));
    crate::guards::wait_compiled(&w, &kind);
    let seen = versions();

    assert_eq!(apply(), seen);
    assert_eq!(seen[1..3], first[1..3]);
    w.collect(&owner);
    assert!(!w.exists(&declared[1]));
    assert_eq!(w.get(&declared[2]).text("/metadata/resourceVersion"), first[2]);
}

#[test]
fn and_a_mapping_that_is_added_deletes_nothing_by_itself() {
    let w = World::bare();
    let kind = w.owner_kind(json!({}));
    let names = [unique("live"), unique("gone"), unique("never")];
    let objects = names.each_ref().map(|name| w.create(naming(name)));
    let collector = w.run(EAGER);
    let [live, gone] = [0, 1].map(|n| w.create_owner(instance(&kind, "default", &names[n])));
    collector.kill();
    w.force_delete(&gone);

    w.patch(&policy(&kind), json!({"spec": mapping()}));
    let collector = w.run(EAGER);
    let live = enforced(&w, live);
    collector.wait_sweep();
    w.tether("sweep --unknown --yes").ok();

    assert_untouched(&w, &objects);
    assert!(w.findings("").contains(&finding("Unknown", &objects[2])));
    assert_contains(&w.tether(format!("tree {}", live.arguments())).ok(), &[&objects[0].reference()]);
    w.collect(&live);
    w.assert_gone([&objects[0]]);
}

#[test]
fn unless_a_person_adopts_many_at_once() {
    let w = world();
    let owner = tenant();
    let home = world().namespace();
    let [a, b, other] =
        ["a", "b", "other"].map(|name| w.create(secret(&home, name).labelled("app", &home).labelled("part", name)));
    let copy = w.create(config_map(&home, "copy").labelled("app", &home).controlled_by(&other));
    let listed = [config_map(&home, "listed"), cluster_role(&home)].map(|object| w.create(object));
    let text = format!("\u{feff}{}\r\n---\r\n{}\r\n", config_map("", "listed"), cluster_role(&home));

    w.tether(format!("adopt {} -n {home} -l app={home},part!=other", owner.reference())).ok();
    w.tether(format!("adopt {} -n {home} -f {}", owner.reference(), w.file("objects.yaml", text).display())).ok();
    w.collect(&owner);

    w.assert_gone(listed.iter().chain([&a, &b]));
    assert_untouched(w, [&other, &copy]);
}

#[test]
fn even_if_the_collector_has_yet_to_hear_of_the_mapping() {
    let w = stage();
    let (kind, name, (_collector, proxy)) = (w.owner_kind(json!({})), unique("acme"), w.run_behind_proxy(""));
    let owner = w.create_owner(instance(&kind, "default", &name));
    let named = w.create(naming(&name));
    crate::guards::wait_compiled(&w, &kind);
    let gate = proxy.hold("WATCH", "/cleanuppolicies");
    proxy.cut_watches();
    gate.wait_held(1);
    w.patch(&policy(&kind), json!({"spec": mapping()}));

    proxy.take_calls();
    w.delete(&owner);
    eventually("a look at the policies", || proxy.count("GET", "/cleanuppolicies") > 0);
    gate.open();

    w.wait_gone(&owner);
    w.assert_gone([&named]);
}
