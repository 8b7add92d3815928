//! With the tenant roles, the users of a namespace use templates and learn why their owner is stuck.

use crate::support::*;

#[test]
fn and_uses_templates() {
    let w = World::full();
    run(w.command(program("kubectl"), "apply -f -"), w.tether("manifests --with-tenant-roles").ok()).ok();
    let _services = (w.run(""), w.account(TEMPLATES).serve("instantiate"));
    let home = w.namespace();
    let away = w.namespace();
    let [viewer, editor] = ["view", "edit"].map(|role| {
        let user = w.user(&[]);
        w.kubectl(format!("create rolebinding {role} -n {home} --clusterrole {role} --user {}", user.user)).ok();
        user
    });
    let may = |user: &Client, verb, resource, namespace: &str| user.may(verb, "kube-tether.dev", resource, namespace);
    eventually("the roles", || {
        may(&editor, "create", "templateinstances", &home) && may(&viewer, "list", "templates", &home)
    });
    assert!(!may(&viewer, "create", "templateinstances", &home) && !may(&editor, "list", "templateinstances", &away));
    for (verb, resource) in
        [("get", "tethers"), ("list", "tethers"), ("create", "safeguards"), ("patch", "cleanuppolicies")]
    {
        assert!(!may(&editor, verb, resource, ""), "{verb} {resource}");
    }

    let template =
        json!({"apiVersion": API, "kind": "Template", "objects": [config_map("", "held").with_finalizers(&[HOLD])]});
    editor.tether(format!("new app --wait -n {home} -f {}", w.file("app.json", template.to_string()).display())).ok();
    let app = editor.get(&object(API, "TemplateInstance", &home, "app"));
    editor.delete(&app);
    eventually("an Event that names the cause", || viewer.kubectl(format!("events -n {home}")).ok().contains(HOLD));
    w.give(&app, config_map(&away, "foreign").stamped().with_finalizers(&[HOLD]));
    let tree = viewer.tether(format!("tree {}", app.arguments()));
    assert_contains(&tree.stdout, &["held", HOLD]);
    assert!(!tree.stdout.contains("foreign"), "{tree:?}");
}
