use crate::support::*;

#[test]
fn and_a_later_ones_owner_is_left_alone() {
    let w = World::bare();
    let records = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "tethers.kube-tether.dev");
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/status";
    w.patch(&records, json!([{"op": "replace", "path": path, "value": any}]));
    let (kind, collector) = (w.owner_kind(json!({})), w.run(""));
    let [strange, extended] = ["strange", "extended"].map(|name| w.create_owner(instance(&kind, "default", name)));
    let [spared, plain] = [&strange, &extended].map(|owner| w.dependent(owner));
    collector.kill();
    let written = w.patch_status(&record_of(&strange), json!({"phase": "Archived"}));
    let blocker = json!({"reason": "Quota", "object": "a", "message": "b", "since": "2026-01-01T00:00:00Z"});
    w.patch_status(&record_of(&extended), json!({"blockers": [blocker], "future": {"a": 1}}));
    w.delete(&strange);

    let collector = w.run(EAGER);
    w.collect(&extended);
    w.force_delete(&strange);
    collector.wait_sweep();
    w.tether("sweep --yes").ok();

    w.assert_gone([&plain]);
    assert_eq!(w.record(&extended)["status"]["future"], json!({"a": 1}));
    w.assert_alive([&spared]);
    assert_eq!(w.record(&strange), written);
    assert_contains(&w.tether("history").ok(), &["a later release wrote the record"]);
}
