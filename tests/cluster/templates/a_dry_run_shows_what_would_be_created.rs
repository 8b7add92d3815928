//! `tether new --dry-run`

use crate::support::*;

#[track_caller]
fn remark(output: &Output, object: &str) -> String {
    let row = output.stdout.lines().find_map(|line| line.trim().strip_prefix(object));
    row.unwrap_or_else(|| panic!("no {object} in {output:?}")).trim().to_owned()
}

#[test]
fn it_lists_the_objects_in_the_order_of_a_real_run() {
    let w = templates_world();
    let widgets = crd("Widget", true);
    let home = w.namespace();
    let new = unique("new");
    let role = unique("role");
    let objects = [
        instance(&widgets, "${NEW}", "widget"),
        secret("${NEW}", "login-${SUFFIX}"),
        config_map("", "made-*"),
        cluster_role(&role),
        widgets.clone(),
        namespace("${NEW}"),
    ];
    let template = template(json!([{"name": "NEW"}, generated("SUFFIX")]), objects);

    let shown = w.new_instance(&template, format!("a -n {home} -p NEW={new} --dry-run")).ok();

    let expected = [
        namespace(&new).reference(),
        widgets.reference(),
        cluster_role(&role).reference(),
        instance(&widgets, &new, "widget").reference(),
        format!("Secret/{new}/login-${{SUFFIX}}"),
        format!("ConfigMap/{home}/made-*"),
    ];
    assert_eq!(Vec::from_iter(shown.lines().filter_map(|line| line.strip_prefix("  "))), expected);
    assert!(![namespace(&new), widgets, cluster_role(&role)].iter().any(|object| w.exists(object)));
    assert!(w.list(&template_instance(&home, ""), "").is_empty() && w.list(&secret(&home, ""), "").is_empty());
    assert!(w.list(&config_map(&home, ""), OWNER).is_empty());
}

#[test]
fn it_says_all_that_would_stop_the_instance() {
    let w = templates_world();
    let home = w.namespace();
    let rules = [
        rule("create delete", "", "configmaps"),
        rule("create", "", "services"),
        rule("create delete", "rbac.authorization.k8s.io", "roles"),
    ];
    let user = w.requester(&home, &rules);
    let taken = w.create(config_map(&home, "taken"));
    let greedy = object(RBAC, "Role", "", "greedy").with(json!({"rules": [rule("get", "", "secrets")]}));
    let maps = ["fine", "taken", "Not_A_Name"].map(|name| config_map("", name));
    let sample =
        template(json!([{"name": "A"}]), maps.into_iter().chain([service("", "db"), cluster_role("wide"), greedy]));

    let output = user.new_instance(&sample, format!("a -n {home} -p A={WORD} --dry-run")).exits(1);

    assert_eq!(remark(&output, &format!("ConfigMap/{home}/fine")), "");
    assert_eq!(remark(&output, &taken.reference()), "it already exists");
    assert_eq!(remark(&output, &format!("Service/{home}/db")), format!("{} may not delete it", user.user));
    assert_eq!(
        remark(&output, &cluster_role("wide").reference()),
        format!("{} may not create or delete it", user.user)
    );
    assert_contains(&remark(&output, &format!("ConfigMap/{home}/Not_A_Name")), &["RFC 1123"]);
    assert_contains(
        &remark(&output, &format!("Role.rbac.authorization.k8s.io/{home}/greedy")),
        &["not currently held"],
    );
    assert_contains(&output.stdout, &["cannot create the Secret for the parameters", "may not get secrets"]);
    assert!(!output.stdout.contains(WORD) && !w.exists(&config_map(&home, "fine")));

    let routed = template(json!([]), [object("v1", "Route", "", "r")]);
    let output = w.user(&[]).new_instance(&routed, format!("a -n {home} --dry-run")).exits(1);
    assert_contains(&output.stdout, &["cannot create the TemplateInstance", "serves no kind Route"]);
}
