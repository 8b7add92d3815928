//! Mistakes in a template or its parameters that the API server or a controller finds.

use crate::support::*;

#[test]
fn a_misspelt_field_is_warned_of_everywhere() {
    let w = templates_world();
    let [home, other] = [w.namespace(), w.namespace()];
    let spec = json!({"podSelector": {}, "ingress": [{"form": [{"podSelector": {}}]}], "${WORD}": 1});
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "", "closed").with(json!({"spec": spec}));
    let sample = template(json!([{"name": "WORD"}]), [policy]);
    let warning = r#"/closed: unknown field "spec.ingress[0].form""#;

    for arguments in [format!("-n {home} --dry-run"), format!("-n {home} --wait"), format!("-n {other}")] {
        let stderr = w.new_instance(&sample, format!("a -p WORD={WORD} {arguments}")).exits(0).stderr;
        assert_eq!(stderr.matches(warning).count(), 1, "{arguments}: {stderr}");
        assert!(stderr.contains(r#"unknown field "spec.${WORD}""#) && !stderr.contains(WORD), "{stderr}");
    }

    let instance = w.get(&template_instance(&home, "a"));
    let told = json!([w.events(&instance), instance["status"]]).to_string();
    assert!(!told.contains(WORD), "{told}");
    let is_the_warning =
        |event: &Value| event["reason"] == "ServerWarning" && event.text("/message").ends_with(warning);
    assert!(w.events(&instance).iter().any(is_the_warning), "{told}");
}

#[test]
fn a_namespace_that_does_not_exist_is_named() {
    let w = templates_world();
    let home = w.namespace();
    let sample = template(json!([{"name": "TARGET"}]), [config_map("${TARGET}", "settings")]);
    let cause = "the namespace shop-prdo does not exist";
    let new = |flag: &str| w.new_instance(&sample, format!("a -n {home} -p TARGET=shop-prdo {flag}")).exits(1);
    assert_contains(&new("--dry-run").stdout, &[cause]);
    assert_contains(&new("--wait").stderr, &["ConfigMap/shop-prdo/settings", cause]);
}

#[test]
fn a_workload_that_cannot_create_its_pods_says_why() {
    let w = templates_world();
    let home = w.namespace();
    let containers = json!([{"name": "a", "image": " "}, {"name": "b", "image": " ${WORD}"}]);
    let database = workload("Deployment", "", "db")
        .with(json!({"spec": {"template": {"spec": {"containers": containers}}}}))
        .annotated("template.alpha.openshift.io/wait-for-ready", "true");
    w.new_instance(&template(json!([{"name": "WORD"}]), [database]), format!("a -n {home} -p WORD={WORD}")).ok();

    let message = |now: &Value| now.condition("Ready").text("/message").to_owned();
    let waiting =
        w.wait_until(&template_instance(&home, "a"), "the cause", |now| message(now).contains("FailedCreate"));
    assert_contains(&message(&waiting), &["0 of 1 replicas", "containers[0].image", "whitespace", "${WORD}"]);
    assert!(!message(&waiting).contains(WORD));
}
