//! The shipped policy for OpenShift's own TemplateInstance, against a CRD that stands in for that API.

use crate::support::*;

const LABEL: &str = "template.openshift.io/template-instance-owner";
const THEIR_FINALIZER: &str = "template.openshift.io/finalizer";

#[test]
fn the_policy_takes_over_openshifts_cleanup_and_obeys_every_keep_mark() {
    let w = World::bare();
    let _collector = w.run("");
    let group = json!({"metadata": {"name": "templateinstances.template.openshift.io"}, "spec": {"group": "template.openshift.io"}});
    let kind = w.create(crd("TemplateInstance", true).with(group));
    let home = w.namespace();
    let away = w.namespace();
    let [stuck, live] = ["stuck", "live"].map(|name| {
        let owner = w.create(instance(&kind, &home, name).with_finalizers(&[THEIR_FINALIZER]));
        let objects =
            w.create_all([config_map(&away, name), cluster_role(name)].map(|o| o.labelled(LABEL, owner.uid())));
        (owner, objects)
    });
    w.delete(&stuck.0);

    w.kubectl(["apply", "-f", concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/openshift/policy.yaml")]).ok();

    w.wait_gone(&stuck.0);
    assert!(!stuck.1.iter().any(|object| w.exists(object)));
    w.wait_until(&live.0, "the finalizer", |owner| owner.has_finalizer(FINALIZER));
    assert!(live.1.iter().all(|object| w.is_alive(object)));
    let marked = w.create_all(with_each_keep_mark(&away).into_iter().map(|o| o.labelled(LABEL, live.0.uid())));
    w.collect(&live.0);
    for object in marked {
        assert!(w.is_alive(&object) && w.get(&object).label(LABEL).is_none(), "{object}");
    }
    assert!(!live.1.iter().any(|object| w.exists(object)));
}
