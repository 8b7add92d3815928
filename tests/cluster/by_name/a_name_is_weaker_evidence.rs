use super::*;

#[test]
fn so_the_sweep_takes_only_what_the_last_owner_left() {
    let w = World::bare();
    let kind = w.owner_kind(mapping().with(json!({"owner": {"selector": {"matchLabels": {"selected": "yes"}}}})));
    let names = ["vanished", "reborn", "unselected", "collected"].map(unique);
    let selected = |name: &str| instance(&kind, "default", name).labelled("selected", "yes");
    let collector = w.run("");
    let owners = names.each_ref().map(|name| enforced(&w, w.create_owner(selected(name))));
    w.collect(&owners[3]);
    let [orphan, inherited, spared, after_the_end] = names.each_ref().map(|name| w.create(naming(name)));
    outlive_the_second_of(&after_the_end);
    collector.kill();
    owners[..3].iter().for_each(|owner| w.force_delete(owner));
    let heir = w.create(selected(&names[1]));
    w.create(instance(&kind, "default", &names[2]));

    let collector = w.run(EAGER);
    w.wait_gone(&orphan);
    let late = w.create(naming(&names[0]));
    collector.wait_sweep();
    w.tether("sweep --unknown --yes").ok();
    assert_untouched(&w, [&inherited, &spared, &after_the_end, &late]);

    w.collect(&enforced(&w, heir));
    w.collect(&enforced(&w, w.create_owner(selected(&names[0]))));
    w.assert_gone([&inherited, &late]);
}

#[test]
fn so_what_was_released_stays_released_until_it_is_adopted() {
    let w = stage();
    let kind = w.owner_kind(mapping());
    let name = unique("acme");
    let collector = w.run(&format!("{EAGER} --record-ttl 1s"));
    let first = named_owner(&w, &kind, &name);
    let [released, adopted] = [(); 2].map(|()| w.create(naming(&name)));
    w.tether(format!("release {} --yes", first.arguments())).ok();
    w.collect(&first);
    collector.wait_sweep();
    assert_eq!(w.record(&first)["status"]["phase"], "Released");

    let second = named_owner(&w, &kind, &name);
    let own = w.create(naming(&name));
    w.tether(format!("adopt {} {}", second.arguments(), adopted.reference())).ok();
    w.collect(&second);

    w.assert_gone([&own, &adopted]);
    assert_untouched(&w, [&released]);
    w.delete(&released);
    w.wait_gone(&record_of(&first));
}

#[test]
fn so_only_what_was_restored_with_the_owner_goes_with_it() {
    let w = stage();
    let kind = w.owner_kind(mapping());
    let name = unique("acme");
    let _collector = w.run("");
    let [own, clone] = ["first", "second"].map(|restore| w.create(restored(naming(&name), restore)));
    let owner = enforced(&w, w.create_owner(restored(instance(&kind, "default", &name), "first")));
    assert!(w.findings("").contains(&finding("Late", &clone)));

    w.collect(&owner);

    w.assert_gone([&own]);
    assert_untouched(&w, [&clone]);
}

#[test]
fn and_a_sweep_of_one_label_shows_all_that_it_will_take() {
    let w = stage();
    let kind = w.owner_kind(mapping());
    let name = unique("acme");
    let collector = w.run("");
    let owner = named_owner(&w, &kind, &name);
    let orphans = [w.dependent(&owner), w.create(naming(&name))];
    let stranger = w.create(naming("stranger"));
    outlive_the_second_of(&stranger);
    collector.kill();
    w.force_delete(&owner);

    let plan = w.tether(format!("sweep --label {OWNER} --yes")).ok();

    assert_contains(&plan, &[&orphans[0].reference(), &orphans[1].reference()]);
    w.assert_gone(&orphans);
    assert!(!w.findings(&format!("--label {OWNER}")).contains(&finding("Unknown", &stranger)));
}
