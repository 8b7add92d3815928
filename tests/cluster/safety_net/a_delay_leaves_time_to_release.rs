use jiff::Timestamp;

use crate::support::*;

#[test]
fn or_to_skip_it_and_outlives_a_restart() {
    let w = stage();
    let kind = w.owner_kind(json!({"delay": "1h"}));
    let collector = w.run("");
    let owners = ["released", "skipped", "patient"].map(|name| w.create_owner(instance(&kind, "default", name)));
    let [saved, hurried, last] = owners.each_ref().map(|owner| w.dependent(owner));
    let [released, skipped, patient] = &owners;
    owners.iter().for_each(|owner| w.delete(owner));
    let deleted: Timestamp = w.get(patient).text("/metadata/deletionTimestamp").parse().unwrap();

    assert_contains(w.wait_event(patient, "Delayed").text("/message"), &["will be deleted at", "tether release"]);
    let tree = w.tether(format!("tree {} -o json", patient.arguments())).json();
    let until: Timestamp = tree.text("/until").parse().unwrap();
    assert_eq!((tree.text("/state"), until.as_second() - deleted.as_second()), ("delayed", 3600));
    assert_eq!(w.record(patient)["status"]["waiting"]["until"], tree["until"]);

    collector.kill();
    let _collector = w.run("");
    w.tether(format!("release {} --yes", released.arguments())).ok();
    w.patch(skipped, json!({}).annotated("kube-tether.dev/skip-delay", "true"));
    [released, skipped].iter().for_each(|owner| w.wait_gone(owner));
    w.assert_gone([&hurried]);
    w.assert_alive([&last]);

    let delay = Timestamp::now().as_second() - deleted.as_second() + 4;
    w.patch(&policy(&kind), json!({"spec": {"delay": format!("{delay}s")}}));
    w.wait_gone(&last);
    assert!(Timestamp::now().as_second() >= deleted.as_second() + delay);
    w.wait_gone(patient);
    w.assert_let_go([&saved]);
    assert_contains(&w.tether(format!("history --object {}", saved.reference())).ok(), &["tether release", "kept 1"]);
}

#[test]
fn and_holds_the_sweep_too() {
    let w = stage();
    let kind = w.owner_kind(json!({"delay": "1h"}));
    let owner = w.vanished(&kind, &[1]).remove(0);

    let collector = w.run(EAGER);
    collector.wait_sweep();
    assert_contains(&w.tether("sweep --yes").ok(), &["wait out their policy's delay"]);
    assert_eq!(w.remaining(&owner), 1);

    w.patch(&policy(&kind), json!({"spec": {"delay": "1s"}}));
    eventually("the sweep", || w.remaining(&owner) == 0);
}

#[test]
fn and_a_restart_in_it_does_not_forget_a_wish_to_keep_the_dependents() {
    let w = stage();
    let kind = w.owner_kind(json!({"delay": "1h"}));
    let collector = w.run("");
    let owner = w.create_owner(instance(&kind, "default", "acme").annotated(KEEP_DEPENDENTS, "true"));
    let kept = w.dependent(&owner);
    w.delete(&owner);
    w.wait_event(&owner, "Delayed");
    collector.kill();
    w.patch(
        &owner,
        json!({"metadata": {"annotations": {KEEP_DEPENDENTS: null, "kube-tether.dev/skip-delay": "true"}}}),
    );

    let _collector = w.run("");

    w.wait_gone(&owner);
    w.assert_let_go([&kept]);
}
