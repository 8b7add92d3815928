use super::*;

#[test]
fn and_not_all_that_wait_for_it() {
    let w = world();
    let (home, bare) = (w.namespace(), w.create(namespace(&unique("ns")).with_finalizers(&[HOLD])));
    let parent = w.create(config_map(&home, "parent"));
    let mut child = secret(&home, "child").with_finalizers(&[HOLD]).controlled_by(&parent);
    child["metadata"]["ownerReferences"][0]["blockOwnerDeletion"] = true.into();
    let child = w.create(child);
    // Kubernetes' collector would let the parent go if it had not seen the child yet.
    let seen = w.create(config_map(&home, "seen"));
    let probe = w.create(secret(&home, "probe").controlled_by(&seen));
    w.delete(&seen);
    w.wait_gone(&probe);
    w.request("DELETE", &parent.path(), json!({"propagationPolicy": "Foreground"})).result().unwrap();
    [&namespace(&home), &bare].into_iter().for_each(|namespace| w.delete(namespace));
    w.wait_terminating(&child);
    assert_eq!(w.findings(&format!("-n {home}")), [""; 0]);

    let audit = w.tether(format!("audit -n {home} --stuck-after 0s -o json")).json();
    assert_eq!(w.findings(&format!("-n {home} --stuck-after 0s")), [finding("Stuck", &child)]);
    assert_contains(row(&audit, &child).text("/message"), &[HOLD, &format!("It holds up Namespace//{home}"), "parent"]);
    eventually("the other Namespace to be its own cause", || {
        w.findings(&format!("-n {} --stuck-after 0s", bare.name())) == [finding("Stuck", &bare)]
    });
    [&child, &bare].into_iter().for_each(|object| w.unhold(object));
}
