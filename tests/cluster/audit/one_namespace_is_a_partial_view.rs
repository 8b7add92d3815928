use super::*;

#[test]
fn of_what_its_user_can_read() {
    let w = world();
    let home = w.namespace();
    let other = w.namespace();
    let user = w.user(&[]);
    w.grant(&user, &home, &[rule("get list", "", "configmaps secrets")]);
    w.create(helm_record(&home, "live", 1, "deployed"));
    w.create(of_release(config_map(&home, "wanted"), &home, "live"));
    w.create(of_release(config_map(&other, "unseen"), &home, "gone"));
    let planted = [
        ("Abandoned", w.create(of_release(config_map(&home, "left"), &home, "gone"))),
        ("Unverified", w.create(of_release(config_map(&home, "foreign"), &other, "gone"))),
        ("Unknown", w.create(config_map(&home, "lost").labelled(OWNER, &unknown_uid()))),
    ];

    assert_eq!(user.findings(&format!("-n {home}")), lines(planted.iter().map(|(name, object)| (*name, object))));
    let output = user.tether(format!("audit -n {home} -o json --fail")).exits(4);
    assert_eq!(output.json()["partial"], json!({"namespace": home, "kinds": ["ConfigMap", "Secret"]}));
    assert!(output.json()["complete"] == false && output.json().items("/unreadable").contains(&json!("Service")));
    assert_contains(&output.stderr, &["The view is partial"]);
    let table = user.tether(format!("audit -n {home}")).ok();
    assert_contains(&table, &["The view is partial: 2 kinds", "Could not be read", "Deployment.apps", "incomplete"]);

    let blind = user.tether(format!("audit -n {other}")).ok();
    assert!(blind.contains("The audit is incomplete.") && !blind.contains("No findings"), "{blind}");
}
