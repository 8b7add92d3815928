use super::*;

#[test]
fn in_every_namespace_and_with_what_is_missing() {
    let w = templates_world();
    let home = w.namespace();
    let away = w.namespace();
    let requester = w.requester(&home, &[rule("create get list delete", "", "configmaps secrets")]);
    w.grant(&requester, &away, &[rule("create get delete", "", "configmaps")]);
    let objects = [config_map(&home, "near"), config_map(&away, "far"), secret(&home, "login")];
    let parameters = json!([{"name": "AWAY", "value": away}]);
    let listed = [config_map("", "near"), config_map("${AWAY}", "far"), secret("", "login")];
    let instance = w.wait_instantiated(&requester.create(requester.order(&home, &template(parameters, listed))));
    let [near, far, login] = objects.map(|object| w.get(&object));

    let goes = Prediction::of(&requester, &instance.arguments()).with("goes");
    assert!(goes.is_superset(&references([&near, &far, &login])), "{goes:?}");

    w.delete(&login);
    let missing = || Prediction::of(&requester, &instance.arguments()).0["missing"].clone();
    assert_contains(&missing().to_string(), &[&login.reference(), "has been deleted"]);
    assert_contains(&requester.tether(format!("tree {}", instance.arguments())).ok(), &["missing (1 object)"]);
    w.create(secret(&home, "login"));
    assert_contains(&missing().to_string(), &["another object has its name"]);
    w.tether(format!("adopt {} secret/login", instance.arguments())).ok();
    assert_eq!(missing(), json!([]));
}
