use crate::support::*;

#[test]
fn and_only_those_are_read_while_the_audit_reports_the_rest() {
    let w = stage();
    let kinds = |names: &[&str]| json!({"kinds": names.iter().map(|kind| json!({"group": "", "kind": kind})).collect::<Vec<_>>()});
    let kind = w.owner_kind(kinds(&["ConfigMap"]));
    let (_collector, proxy) = w.run_behind_proxy("");
    let [first, second] = ["first", "second"].map(|name| w.create_owner(instance(&kind, "default", name)));
    let listed = w.dependent(&first);
    let [left, added] = [&first, &second].map(|owner| w.give(owner, secret("default", &unique("unlisted"))));
    assert!(w.findings("").contains(&finding("Unlisted", &left)));

    w.collect(&first);
    w.assert_gone([&listed]);
    assert_eq!((proxy.count("GET", "/secrets"), proxy.count("WATCH", "/secrets")), (0, 0));
    assert!(w.findings("").contains(&finding("Orphaned", &left)));
    w.tether("sweep --yes").ok();
    w.assert_gone([&left]);

    w.patch(&policy(&kind), json!({"spec": kinds(&["ConfigMap", "Secret", "Namespace"])}));
    w.wait_seen(&second, &added);
    let home = w.give(&second, namespace(&unique("owned")));
    let kept = w.create(service(home.name(), "kept").kept());
    w.delete(&second);
    assert_contains(w.wait_blocker(&second, "InUse").text("/message"), &[&kept.reference()]);
    w.assert_gone([&added]);
}
