//! Under the built-in policy. `template_instances_of_openshift_are_owners` has the same for OpenShift's.

use crate::support::*;

#[test]
fn when_its_instance_is_deleted() {
    let w = templates_world();
    let home = w.namespace();
    let marked = with_each_keep_mark("");
    let plain = config_map("", "plain");
    let template = template(json!([]), marked.iter().cloned().chain([plain]));
    let instance = w.wait_instantiated(&w.create(w.order(&home, &template)));
    assert_eq!(w.remaining(&instance), marked.len() + 1);

    w.collect(&instance);

    assert!(!w.exists(&config_map(&home, "plain")));
    for object in with_each_keep_mark(&home) {
        assert!(w.is_alive(&object), "{object}");
    }
    assert_eq!(w.remaining(&instance), 0);
}
