use super::*;

#[test]
fn each_with_its_own_terms_and_the_stricter_for_what_they_share() {
    let w = stage();
    let kind = w.owner_kind(mapping().with(json!({"kinds": [{"kind": "ConfigMap"}]})));
    let by_team = json!({"byName": [{"name": {"label": "team"}, "namespace": {"value": "default"}}], "match": "Stamp"});
    let second = w.create(policy(&kind).with(json!({"metadata": {"name": unique("z")}, "spec": by_team})));
    let _collector = w.run("");
    for policy in [&policy(&kind), &second] {
        w.wait_condition(policy, "Ready", "True");
    }
    let name = unique("acme");
    let owner = named_owner(&w, &kind, &name);
    let of_team = || secret("default", &unique("team")).labelled("team", &name);
    let going = [naming(&name), of_team().stamped(), config_map("default", &unique("uid")).owned_by(&owner).stamped()];
    let staying = [
        of_team(),
        secret("default", &unique("unlisted")).labelled(TENANT, &name).annotated(HOME, "default"),
        config_map("default", &unique("unstamped")).owned_by(&owner),
    ];
    let [going, staying] = [going, staying].map(|objects| w.create_all(objects));

    w.collect(&owner);

    w.assert_gone(&going);
    assert_untouched(&w, &staying);
}
