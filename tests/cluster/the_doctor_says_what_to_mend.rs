use crate::support::*;

#[test]
fn until_the_installation_is_sound() {
    let w = World::bare();
    for service in [TEMPLATES, BROKER] {
        w.delete(&workload("Deployment", "kube-tether", service));
    }
    let kind = w.owner_kind(json!({}));
    let problems = || w.tether("doctor").exits(1).stdout;
    assert_contains(&problems(), &["no controller is running", "the controller has not seen it"]);

    let collector = w.run("--leader-elect");
    crate::guards::wait_compiled(&w, &kind);
    assert!(!w.tether("doctor").ok().contains("warning"));

    let spec = json!({"paused": true, "by": "ops", "reason": "a migration"});
    let pause = w.create(object(API, "Safeguard", "", "pause").with(json!({"spec": spec})));
    assert_contains(&w.tether("doctor").ok(), &["warning", "paused by ops (a migration)", "tether resume"]);
    w.delete(&pause);

    let wrong = w.create(policy(&crd("Absent", true)));
    let bindings = ["binding", "contents", "label"].map(|name| {
        let name = format!("{name}.kube-tether.dev");
        object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", &name)
    });
    w.patch(&bindings[0], json!({"spec": {"validationActions": ["Warn"]}}));
    w.delete(&bindings[1]);
    let not_as_shipped = format!("{} is not as this version ships it", bindings[0].name());
    assert_contains(&problems(), &["UnknownKind", &not_as_shipped, &format!("{} is missing", bindings[1].name())]);
    w.patch(&bindings[2], json!({"spec": {"matchResources": {"objectSelector": {"matchLabels": {"off": "yes"}}}}}));
    assert_contains(&problems(), &["has the field spec.matchResources.objectSelector.matchLabels.off"]);
    w.delete(&bindings[2]);
    w.delete(&wrong);
    run(w.command(program("kubectl"), "apply -f -"), w.tether("manifests").ok()).ok();

    w.set_rules(COLLECTOR, &[rule("get list watch patch", "*", "*"), rule("delete", "", "*")]);
    let report = problems();
    assert_contains(
        &report,
        &["may not delete customresourcedefinitions.apiextensions.k8s.io", "may not create, delete tethers"],
    );
    assert!(!report.contains("configmaps"));
    run(w.command(program("kubectl"), "apply -f -"), report).ok();
    eventually("the printed RBAC to be enough", || w.tether("doctor").code == 0);

    collector.kill();
    assert_contains(&problems(), &["no controller is running"]);
}

#[test]
fn while_the_template_controller_or_the_broker_is_down() {
    let w = World::bare();
    let _collector = w.run("--leader-elect");
    let down = [format!("{TEMPLATES} is down"), format!("{BROKER} is down")];
    assert_contains(
        &w.tether("doctor").exits(1).stdout,
        &[&down[0], &down[1], "create the Secret kube-tether-broker-auth"],
    );

    let mut templates = w.account(TEMPLATES).serve("instantiate --leader-elect");
    let one_is_ready = json!({"replicas": 1, "readyReplicas": 1});
    for service in [TEMPLATES, BROKER] {
        w.patch_status(&workload("Deployment", "kube-tether", service), one_is_ready.clone());
    }
    w.tether("doctor").ok();
    templates.stop();
    let report = w.tether("doctor").exits(1).stdout;
    assert!(report.contains(&down[0]) && !report.contains(&down[1]), "{report}");

    let template = w.get(&workload("Deployment", "kube-tether", TEMPLATES))["spec"]["template"].take();
    let pod = w.create(pod("kube-tether", "stuck").with(template));
    let waiting = json!({"waiting": {"reason": "ImagePullBackOff", "message": "denied"}});
    let container = json!({"name": "tether", "image": "", "imageID": "", "ready": false, "restartCount": 0});
    w.patch_status(&pod, json!({"containerStatuses": [container.with(json!({"state": waiting}))]}));
    let report = w.tether("doctor").exits(1).stdout;
    assert_contains(&report, &[pod.text("/spec/containers/0/image"), "ImagePullBackOff: denied", "--image IMAGE"]);
    assert!(!report.contains("kubectl logs"), "{report}");
}

#[test]
fn where_nothing_is_installed() {
    let w = World::empty(Options::default());
    let in_a_few_lines = |parts: &[&str]| {
        let report = w.tether("doctor").exits(1).stdout;
        assert_contains(&report, parts);
        assert!(report.lines().count() <= 8, "{report}");
    };
    in_a_few_lines(&["not installed", "tether manifests --image IMAGE | kubectl apply -f -"]);
    run(w.command(program("kubectl"), "apply -f -"), w.tether("manifests --crds").ok()).ok();
    eventually("the CRDs", || w.kubectl("get tethers").code == 0);
    in_a_few_lines(&["no controller is running", "are missing", "has no permissions"]);
}

#[test]
fn and_the_default_image_is_warned_of_beforehand() {
    let stderr = |arguments: &str| run(offline(format!("manifests {arguments}")), "").exits(0).stderr;
    assert_contains(&stderr("--with-templates"), &["is not published", "--image"]);
    assert_eq!([stderr("--image example.com/tether:1"), stderr("--crds")], ["", ""]);

    let notes = |values: &str| {
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");
        let mut helm = std::process::Command::new(program("helm"));
        helm.args(["install", "tether", chart]).args(format!("-n kube-tether --dry-run=client {values}").words());
        helm.env("KUBECONFIG", "/nonexistent");
        run(helm, "").ok().rsplit_once("NOTES:").unwrap().1.to_owned()
    };
    assert_contains(&notes(""), &["is not published", "image.repository"]);
    assert!(!notes("--set image.repository=example.com/tether").contains("WARNING"));
}
