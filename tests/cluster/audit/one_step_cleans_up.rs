//! `tether sweep --only`, and what a sweep makes of saved audits.

use super::*;

#[test]
fn as_the_audit_prints_it() {
    let w = World::empty(Options::default());
    for part in [
        an_audit_of_the_last_release_opens,
        the_fix_needs_no_file,
        input_that_is_empty_wrong_or_from_elsewhere,
        the_rule_runs_again_before_each_delete,
        what_goes_along_counts_as_deleted,
        groups_share_their_reads,
        a_bad_owner_reference_hides_no_dead_webhook,
    ] {
        part(&w, &w.namespace());
    }
}

/// `tests/stored/audit.json` is what the release without `--only` printed for these objects.
fn an_audit_of_the_last_release_opens(w: &World, _: &str) {
    w.create(instance(&w.create(crd_in("kustomize.toolkit.fluxcd.io", "Kustomization", true)), "default", "live"));
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"});
    let planted = w.create_all([
        of_release(config_map("default", "dashboard"), "shop", "shop"),
        config_map("default", "settings").with(json!({"metadata": {"labels": labels}})),
        binding("default", "dead", "absent", "default", &[]),
    ]);
    let path = format!("{}/tests/stored/audit.json", env!("CARGO_MANIFEST_DIR"));
    let mut text = std::fs::read_to_string(path).unwrap();
    let stored: Value = serde_json::from_str(&text).unwrap();
    let stored_row =
        |object: &Value| stored.items("/findings").iter().find(|row| row["name"] == object.name()).unwrap();
    for object in &planted {
        text = text.replace(stored_row(object).text("/uid"), object.uid());
    }
    let file = w.file("audit.json", text);
    assert_eq!(w.findings(&format!("--baseline {}", file.display())), [""; 0]);

    // The ID of a dead object's group is made from its UID, so only the owners' can be the same here.
    let only = format!("{},{}", stored_row(&planted[0]).text("/group"), stored_row(&planted[1]).text("/group"));
    w.tether(format!("sweep --findings {} --only {only} --yes", file.display())).ok();
    w.assert_gone(&planted[..2]);
    w.delete(&planted[2]);
}

fn the_fix_needs_no_file(w: &World, home: &str) {
    let [left, other] = ["left", "other"].map(|name| w.create(of_release(config_map(home, name), home, name)));
    let unknown = w.create(config_map(home, "unknown").labelled(OWNER, &unknown_uid()));
    let audit = w.tether("audit -o json").json();
    assert_contains(&fix(w, &audit, &left, "").failure(), &["no terminal"]);
    assert_contains(&fix(w, &audit, &left, "--dry-run").ok(), &[&left.reference(), "Dry run"]);
    w.assert_alive([&left]);

    fix(w, &audit, &left, "--yes").ok();
    assert_contains(&fix(w, &audit, &left, "--yes").failure(), &["no finding has the group"]);
    w.tether(format!("sweep --only {} --yes", row(&audit, &unknown).text("/group"))).ok();
    w.assert_gone([&left, &unknown]);
    w.assert_alive([&other]);
    assert_eq!(w.tether("audit").ok().split("\n\n").last().unwrap().lines().count(), 1);
}

fn input_that_is_empty_wrong_or_from_elsewhere(w: &World, home: &str) {
    let left = w.create(of_release(config_map(home, "left"), home, "web"));
    let audit = w.tether(format!("audit -n {home} -o json")).json();
    assert!(audit.text("/cluster").starts_with("https://") && audit.text("/time").parse::<jiff::Timestamp>().is_ok());
    let group = row(&audit, &left).text("/group");
    let sweep = |input: String| run(w.command(TETHER, format!("sweep --findings - --only {group} --yes")), input);

    for nothing in ["", "[]"] {
        assert_contains(&sweep(nothing.into()).ok(), &["nothing to do"]);
    }
    let mut wrong = row(&audit, &left).clone();
    wrong["namespace"] = Value::Null;
    assert_contains(&sweep(wrong.to_string()).failure(), &[r#"entry 1 has "namespace": null"#]);
    let elsewhere = audit.to_string().replace(left.uid(), &unknown_uid()).replace("https://", "https://other.");
    assert_contains(&sweep(elsewhere).exits(1).stdout, &["None of the objects", "https://other.", audit.text("/time")]);
    w.assert_alive([&left]);
}

fn the_rule_runs_again_before_each_delete(w: &World, home: &str) {
    let role = unique("late");
    let dead = w.create(binding(home, "dead", &role, home, &[]));
    let audit = w.tether(format!("audit -n {home} -o json")).json();
    let proxy = Proxy::start(w);
    proxy.fail("DELETE", "/rolebindings/", Fault::Status(403));
    let sweeper = w.robot(&[rule("*", "*", "*")]).through(&proxy);
    let mut sweep = sweeper.spawn(format!("{} --timeout 2m", sweep_of(w, &audit, [row(&audit, &dead)])));
    eventually("a delete", || proxy.count("DELETE", "/rolebindings/") > 0);

    w.create(cluster_role(&role));

    // The deletes are still refused, so only the rule can end the sweep.
    assert_eq!(sweep.wait_exit(), 0);
    assert_contains(&sweep.log(), &["deleted 0 objects"]);
}

fn what_goes_along_counts_as_deleted(w: &World, home: &str) {
    let parent = w.create(of_release(config_map(home, "web"), home, "web"));
    let data = w.create(claim(home, "data").controlled_by(&parent));
    let audit = w.tether(format!("audit -n {home} -o json")).json();
    assert_contains(&fix(w, &audit, &parent, "--yes").ok(), &[&format!("would take {} along", data.reference())]);
    let excluding = fix(w, &audit, &parent, "--yes --exclude-kind persistentvolumeclaims");
    assert_contains(&excluding.ok(), &[&format!("would take {} along", data.reference())]);
    let proxy = Proxy::start(w);
    proxy.fail("GET", "/persistentvolumeclaims", Fault::Status(403));
    let blind = fix(&w.robot(&[rule("*", "*", "*")]).through(&proxy), &audit, &parent, "--yes").exits(1);
    assert_contains(&blind.stdout, &["a claim may go along"]);
    assert_contains(&blind.stderr, &["PersistentVolumeClaim cannot be read"]);
    w.assert_alive([&parent]);
    assert_contains(&fix(w, &audit, &parent, "--yes --include-data").ok(), &["deletes too", &data.reference()]);
    w.assert_gone([&parent]);
}

fn groups_share_their_reads(w: &World, home: &str) {
    let left =
        w.create_all((0..100).map(|n| of_release(config_map(home, &format!("map-{n}")), home, &format!("app-{n}"))));
    let audit = w.tether(format!("audit -n {home} -o json")).json();
    let proxy = Proxy::start(w);
    w.robot(&[rule("*", "*", "*")]).through(&proxy).tether(sweep_of(w, &audit, audit.items("/findings"))).ok();
    w.assert_gone(&left);
    let lists = proxy.count("GET", "/secrets");
    assert!(lists <= 40, "{lists} lists of Secrets");
}

fn a_bad_owner_reference_hides_no_dead_webhook(w: &World, home: &str) {
    let operator = w.create(config_map(home, "operator"));
    let hooks = w.create(webhooks("Validating", "checks", home, &["gone"]).controlled_by(&operator));
    let audit = w.tether("audit --fail-on DeadReference -o json").exits(3).json();
    assert_eq!(row(&audit, &hooks)["finding"], "BadOwnerRef");
    assert_contains(row(&audit, &hooks).text("/message"), &["gone does not exist"]);
}
