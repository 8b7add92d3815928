use super::*;

#[test]
fn what_is_created_during_a_delay_waits_for_the_next_owner() {
    let w = stage();
    let kind = w.owner_kind(mapping().with(json!({"delay": "1h"})));
    let name = unique("acme");
    let _collector = w.run("");
    let skip_the_delay = |owner: &Value| w.patch(owner, json!({}).annotated("kube-tether.dev/skip-delay", "true"));
    let first = named_owner(&w, &kind, &name);
    let old = w.create(naming(&name));
    w.delete(&first);
    outlive_the_second_of(&w.create(config_map("default", &unique("clock"))));
    let new = w.create(naming(&name));

    skip_the_delay(&first);
    w.wait_gone(&first);
    w.assert_gone([&old]);
    assert_untouched(&w, [&new]);

    w.collect(&skip_the_delay(&named_owner(&w, &kind, &name)));
    w.assert_gone([&new]);
}

#[test]
fn what_a_person_puts_back_is_late_and_a_straggler_is_swept() {
    let w = stage();
    let collector = w.run("--sweep-interval 1s --orphan-grace 3s");
    let owner = w.owner("default");
    w.collect(&owner);

    let put_back = w.give(&owner, written_by(config_map("default", &unique("export")), "kubectl-create"));
    w.wait_gone(&w.give(&owner, written_by(config_map("default", &unique("straggler")), "operator")));
    collector.wait_sweep();

    assert_untouched(&w, [&put_back]);
    assert!(w.findings("").contains(&finding("Late", &put_back)));
}

#[test]
fn a_release_holds_after_its_record_has_come_back_from_a_backup() {
    let w = stage();
    let kind = w.owner_kind(mapping());
    let name = unique("acme");
    let collector = w.run("");
    let first = named_owner(&w, &kind, &name);
    let released = w.create(naming(&name));
    w.tether(format!("release {} --yes", first.arguments())).ok();
    w.collect(&first);
    collector.kill();

    // A create drops the status, and gives new UIDs and creation times.
    let [released, record] = [released, w.record(&first)].map(|object| {
        w.delete(&object);
        w.create(object.with(json!({"metadata": {"uid": null, "resourceVersion": null}})))
    });
    outlive_the_second_of(&record);
    let _collector = w.run("");
    let own = w.create(naming(&name));
    w.collect(&named_owner(&w, &kind, &name));

    w.assert_gone([&own]);
    assert_untouched(&w, [&released]);
}
