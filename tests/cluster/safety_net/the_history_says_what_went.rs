use crate::support::*;

#[test]
fn and_the_log_has_a_line_for_each_delete() {
    let w = stage();
    let collector = w.run("--log-format json --delete-rate 0");
    let [small, large] = [(); 2].map(|()| w.owner("default"));
    let gone = w.dependent(&small);
    let kept = w.give(&small, secret("default", &unique("kept")).kept());
    w.dependents(&large, "default", 150);
    [&small, &large].iter().for_each(|owner| w.collect(owner));

    let lines: Vec<Value> = collector.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let deletes: Vec<&Value> = lines
        .iter()
        .map(|line| line.get("fields").unwrap_or(line))
        .filter(|line| line["message"] == "deleted")
        .collect();
    assert_eq!(deletes.len(), 151);
    let told = ["object", "uid", "owner", "cause"].map(|key| deletes[0][key].as_str().unwrap());
    assert_eq!(told, [&*gone.reference(), gone.uid(), &*small.reference(), "OwnerDeleted"]);

    let text = w.tether(format!("history {}", small.arguments())).ok();
    assert_contains(&text, &["because the owner was deleted", "1 ConfigMap", &gone.reference(), &kept.reference()]);
    let history = |flags: &str| w.tether(format!("history -o json {flags}")).exits(0).json();
    let found = history(&format!("--object {}", gone.reference()));
    assert_eq!((found.items("/records").len(), found.text("/records/0/ownerUid")), (1, small.uid()));
    assert_eq!(history(small.uid())["complete"], true);
    let cut = history(large.uid());
    assert_eq!((&cut["complete"], &cut["records"][0]["kinds"]), (&json!(false), &json!({"ConfigMap": 150})));
    assert_eq!(history("--since 1h").items("/records").len(), 2);
    assert_eq!(history("--since 2999-01-01T00:00:00Z")["records"], json!([]));
}

#[test]
fn or_that_the_collector_was_killed_and_it_cannot() {
    let w = stage();
    let (collector, proxy) = w.run_behind_proxy("");
    let owner = w.owner("default");
    w.dependents(&owner, "default", 20);
    let gate = Gate::new();
    proxy.fail("DELETE", "/configmaps/", Fault::HoldReply(gate.clone()));
    w.delete(&owner);
    gate.wait_held(1);
    collector.kill();

    let _collector = w.run("");
    w.wait_gone(&owner);

    assert_contains(&w.tether(format!("history {}", owner.uid())).ok(), &["incomplete: a cleanup was cut off"]);
}
