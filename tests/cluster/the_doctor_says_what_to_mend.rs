use crate::support::*;

#[test]
fn until_the_installation_is_sound() {
    let w = World::bare();
    let kind = w.owner_kind(json!({}));
    let problems = || w.tether("doctor").exits(1).stdout;
    assert_contains(&problems(), &["no controller is running", "the controller has not seen it"]);

    let collector = w.run("--leader-elect");
    w.wait_condition(&policy(&kind), "Ready", "True");
    assert!(!w.tether("doctor").ok().contains("warning"));

    let wrong = w.create(policy(&crd("Absent", true)));
    let bindings = object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", "");
    let mut bindings = w.list(&bindings, "app.kubernetes.io/name=kube-tether");
    bindings.retain(|binding| !binding.name().starts_with("compiled-"));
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
fn where_nothing_is_installed() {
    let w = World::empty(Options::default());
    assert_contains(&w.tether("doctor").exits(1).stdout, &["tethers.kube-tether.dev is missing", "tether manifests"]);
}
