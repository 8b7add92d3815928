//! `tether sweep --findings`

use std::io::Write;

use super::*;

fn audit(w: &World) -> Value {
    w.tether("audit -o json").json()
}

#[test]
fn by_group_and_after_a_new_proof() {
    let w = World::bare();
    for part in [groups_and_data, what_has_changed_since_the_audit, containers, questions] {
        part(&w, &w.namespace());
    }
}

fn groups_and_data(w: &World, home: &str) {
    let left = |object: Value| w.create(of_release(object, home, "shop"));
    let role = left(cluster_role(&unique("shop")));
    let map = left(config_map(home, "settings").with_finalizers(&[HOLD]));
    let data = [left(secret(home, "password")), left(instance(&w.create(crd("Order", true)), home, "first"))];
    let hook = left(webhooks("Validating", &unique("shop"), home, &["down"]));
    let retained = left(volume(&unique("disk"), "Retain"));
    let other = w.create(of_release(config_map(home, "other"), home, "other"));
    let dead = w.create(binding(home, "dead", "absent", home, &[]));
    w.create(service(home, "up"));
    let half = w.create(webhooks("Mutating", &unique("half"), home, &["up", "down"]));
    let audit = audit(w);
    let sweep = |objects: &[&Value], flags: &str| {
        w.tether(format!("{} {flags}", sweep_of(w, &audit, objects.iter().map(|object| row(&audit, object)))))
    };

    w.run(EAGER).wait_sweep();
    w.tether("sweep --unknown --yes").ok();
    assert_contains(&sweep(&[], "").exits(2).stderr, &["--only"]);
    assert_contains(&sweep(&[&role], "--only helm-shop-0").failure(), &["helm-shop-0", "Did you mean"]);
    assert_contains(&sweep(&[&role], "-n default").failure(), &["leave out -n"]);
    assert_contains(&sweep(&[&role], "--exclude-kind clusterroles --dry-run").ok(), &["its kind is excluded"]);
    let unasked = sweep_of(w, &audit, []).replace("--yes", "");
    assert_contains(&w.tether(unasked).failure(), &["no terminal", "--only"]);
    assert_contains(&sweep(&[&role], "--dry-run").ok(), &["SQL", "wave 50", "--include-data", "Retain", "Dry run"]);
    w.assert_alive([&role, &map, &hook, &other, &dead]);

    assert_contains(&sweep(&[&role], "--timeout 1s").exits(1).stdout, &["Blocked", HOLD]);
    assert!(!w.exists(&role) && w.get(&map).has_finalizer(HOLD));
    w.assert_alive(data.iter().chain([&hook, &other, &dead]));
    w.unhold(&map);

    assert_contains(&sweep(&[&role, &hook, &dead, &half], "--include-data").ok(), &["not wholly dead"]);
    w.assert_gone(data.iter().chain([&hook, &dead]));
    w.assert_alive([&retained, &other, &half]);
}

fn what_has_changed_since_the_audit(w: &World, home: &str) {
    let left = |name: &str, release: &str| w.create(of_release(config_map(home, name), home, release));
    let [same, replaced, kept, filtered] = ["same", "replaced", "kept", "filtered"].map(|name| left(name, "shop"));
    let returned = left("returned", "back");
    let mended = w.create(binding(home, "mended", "view", home, &["late"]));
    let live = w.create(config_map(home, "live"));
    let whole = audit(w);
    let forged = row(&whole, &same).clone().with(json!({"name": "live", "uid": live.uid()}));
    let mut file = Vec::from([&same, &replaced, &kept, &returned, &mended].map(|object| row(&whole, object).clone()));
    file.push(forged);

    w.delete(&replaced);
    let namesake = left("replaced", "shop");
    let newer = left("newer", "shop");
    w.patch(&kept, json!({}).kept());
    w.create_all([helm_record(home, "back", 1, "pending-install"), object("v1", "ServiceAccount", home, "late")]);
    let proxy = Proxy::start(w);
    proxy.fail("GET", "/secrets", Fault::Status(403));
    let sweep = sweep_of(w, &json!(file), &file);
    assert_contains(
        &w.robot(&[rule("*", "*", "*")]).through(&proxy).tether(&*sweep).exits(1).stdout,
        &["cannot be proven"],
    );
    w.assert_alive([&same]);

    assert_contains(&w.tether(sweep).ok(), &["deleted 1 object", "it is no finding now"]);
    w.assert_gone([&same]);
    w.assert_alive([&namesake, &newer, &kept, &filtered, &returned, &mended, &live]);
}

fn containers(w: &World, home: &str) {
    let left = |object: Value| w.create(of_release(object, home, "platform"));
    let [free, used, tracked] = ["free", "used", "tracked"].map(|name| left(namespace(&unique(name))));
    let kind = left(crd("Order", true));
    w.create(helm_record(home, "live", 1, "deployed"));
    w.create(of_release(config_map(used.name(), "wanted"), home, "live"));
    w.create(instance(&kind, home, "first"));
    w.create(instance(&w.create(crd_in("argoproj.io", "Application", true)), home, "live"));
    let settings =
        json!({"application.resourceTrackingMethod": "label", "application.instanceLabelKey": "example.com/app"});
    w.create(config_map(home, "argocd-cm").with(json!({"data": settings})));
    w.create(config_map(tracked.name(), "wanted").labelled("example.com/app", "live"));
    let audit = audit(w);

    // A CRD that waits would hold up the later wave of the Namespaces.
    let left = ["the Helm release live", "the Argo CD Application live"];
    for (objects, why) in [(&[&kind][..], &["InUse"][..]), (&[&free, &used, &tracked], &left)] {
        let file: Vec<&Value> = objects.iter().map(|object| row(&audit, object)).collect();
        let output = w.tether(format!("{} --include-data --timeout 1s", sweep_of(w, &json!(file), [file[0]]))).exits(1);
        assert_contains(&output.stdout, why);
        assert_eq!(output.stdout.contains("with all that is in it"), objects[0] == &free);
    }
    assert!(w.get(&free).is_terminating());
    w.assert_alive([&used, &tracked, &kind]);
}

fn questions(w: &World, home: &str) {
    let [agreed, declined] = ["a", "b"].map(|name| w.create(of_release(config_map(home, name), home, name)));
    let mended = w.create(binding(home, "mended", "view", home, &["late"]));
    let file = w.file("audit.json", w.tether(format!("audit -n {home} -o json")).ok());
    let (mut sweep, mut keyboard) = w.spawn_at_a_terminal(format!("sweep --findings {}", file.display()));

    for (group, answer) in [("dead-mended-", "y\n"), ("helm-a-", "y\n"), ("helm-b-", "n\n")] {
        sweep.wait_log(&format!("Delete 1 object of {group}"));
        if group == "helm-b-" {
            w.create(object("v1", "ServiceAccount", home, "late"));
        }
        keyboard.write_all(answer.as_bytes()).unwrap();
    }
    assert_eq!(sweep.wait_exit(), 0);
    assert_contains(&sweep.log(), &["This has changed while you were asked"]);
    w.assert_gone([&agreed]);
    w.assert_alive([&declined, &mended]);
}
