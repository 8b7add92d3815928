use crate::support::*;

const OPENSHIFT: &str = "template.openshift.io/template-instance-owner";

fn referring(object: Value, owner: &Value) -> Value {
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": owner.name(), "uid": owner.uid()});
    object.with(json!({"metadata": {"ownerReferences": [reference]}}))
}

#[test]
fn among_pages_of_other_objects_with_nothing_installed() {
    let w = World::empty(Options::default());
    let auditor = w.robot(&[rule("get list", "*", "*")]);
    let home = w.namespace();
    let away = w.namespace();
    let owner = w.create(config_map(&home, "owner"));
    w.create_all((0..2_000).map(|n| config_map(&away, &format!("other-{n}"))));
    w.create_all([referring(secret(&home, "sound"), &owner), secret(&away, "owned").labelled(OPENSHIFT, owner.uid())]);
    assert_contains(&auditor.tether("audit --fail").ok(), &["No findings among 2"]);

    let ghost = config_map(&home, "ghost").with(json!({"metadata": {"uid": unknown_uid()}}));
    let planted = [
        ("BadOwnerRef", referring(cluster_role("into-a-namespace"), &owner)),
        ("BadOwnerRef", referring(cluster_role("leaked"), &ghost)),
        ("BadOwnerRef", referring(config_map(&away, "other-across"), &owner)),
        ("BadOwnerRef", referring(secret(&home, "dangling"), &ghost)),
        ("Unknown", config_map(&away, "other-1500-lost").labelled(OWNER, &unknown_uid())),
        ("Unknown", config_map(&away, "zz-lost").labelled(OPENSHIFT, &unknown_uid())),
    ];
    let planted = planted.map(|(name, object)| (name, w.create(object)));
    let proxy = Proxy::start(&w);
    assert_eq!(auditor.through(&proxy).findings(""), planted.each_ref().map(|(name, object)| finding(name, object)));
    assert!(proxy.calls().iter().all(|call| call.method == "GET"));

    let audit = auditor.tether("audit -o json --fail").exits(3).json();
    assert_eq!((&audit["complete"], &audit["unreadable"]), (&json!(true), &json!([])));
    let row = audit.items("/findings").iter().find(|row| row["name"] == "zz-lost").unwrap();
    let lost = &planted[5].1;
    let uid = planted[5].1.label(OPENSHIFT).unwrap();
    assert_eq!([&row["uid"], &row["created"]], [&lost["metadata"]["uid"], &lost["metadata"]["creationTimestamp"]]);
    assert_eq!([row.text("/ownerUid"), row.text("/fix")], [uid, &format!("tether sweep --uid {uid}")]);

    // An owner whose kind was not read is not said to be gone.
    let blind = w.tether("adopt --from-owner-refs --exclude-kind configmaps").exits(1);
    assert_contains(&blind.stderr, &["skipped ClusterRole", "kind was not read"]);
    assert!(
        blind.stdout.contains("Nothing to adopt")
            && !auditor.findings("--exclude-kind cm").contains(&finding("BadOwnerRef", &planted[3].1))
    );

    // Each fix is a command that mends its finding.
    assert_contains(&w.tether("adopt --from-owner-refs").exits(0).stderr, &["no CleanupPolicy selects"]);
    let across = w.get(&planted[2].1);
    assert_eq!((across.label(OWNER), across.items("/metadata/ownerReferences")), (Some(owner.uid()), &[][..]));
    for row in auditor.tether("audit -o json").json().items("/findings") {
        match row.text("/fix").split_once(' ').unwrap() {
            ("tether", arguments) => w.tether(format!("{arguments} --yes --owner-kind ns")).ok(),
            (_, arguments) => w.kubectl(arguments).ok(),
        };
    }
    assert_eq!(auditor.findings(""), [""; 0]);
    assert_eq!(planted.map(|(_, object)| w.exists(&object)), [true, false, true, false, false, false]);
}

#[test]
fn and_is_never_clean_when_it_cannot_read_a_kind() {
    let w = world();
    let home = w.namespace();
    let auditor = w.user(&[rule("get list", "", "configmaps")]);

    let audit = auditor.tether(format!("audit -n {home} -o json --fail")).exits(4).json();
    assert_eq!(audit["complete"], false);
    assert!(
        audit.items("/unreadable").contains(&json!("Secret"))
            && !audit.items("/unreadable").contains(&json!("ConfigMap"))
    );
    let table = w.tether(format!("audit -n {home} --as {}", auditor.user)).ok();
    assert_contains(&table, &["Could not be read", r#"cannot list resource "secrets""#, "The audit is incomplete."]);
    assert!(!table.contains("No findings"));
}

#[test]
fn such_as_an_owner_that_nothing_will_release() {
    let w = world();
    let home = w.namespace();
    let owner = w.create(secret(&home, "no-policy").with_finalizers(&[FINALIZER]));
    w.delete(&owner);

    eventually("the owner to count as stuck", || w.findings(&format!("-n {home}")) == [finding("Blocked", &owner)]);
    w.tether(format!("release {} --yes", owner.arguments())).ok();
    assert!(!w.exists(&owner));
}

#[test]
fn and_names_stay_text_in_every_format() {
    let w = world();
    let home = w.namespace();
    let name = "=cmd|<img src=x onerror=alert(1)>,\"'\u{1b}[2J\u{9b};=1+1";
    w.create(object(RBAC, "Role", &home, name).labelled(OWNER, &unknown_uid()));
    let audit = |format: &str| w.tether(format!("audit -n {home} -o {format}")).ok();

    assert_eq!(serde_json::from_str::<Value>(&audit("json")).unwrap()["findings"][0]["name"], name);
    assert!(!audit("json").contains('\u{9b}'));
    assert_contains(&audit("table"), &["Owner 00000000-", r"'\u{1b}[2J", "why: ", "fix: tether sweep --uid"]);
    let csv = audit("csv");
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(
        csv.starts_with("finding,apiVersion,kind,namespace,name,uid,created,ownerUid,message,fix,tool,owner,group\n")
    );
    assert_eq!((rows.len(), &rows[0][4]), (1, r#"'=cmd|<img src=x onerror=alert(1)>,"'\u{1b}[2J\u{9b};'=1+1"#));
    let page = audit("html");
    assert_contains(&page, &["&lt;img src=x", "By finding", "By namespace", "By kind", "default-src 'none'"]);
    assert!(!page.contains("<img") && !page.contains('\u{1b}'));
}

#[test]
fn release_records_are_listed_again_only_if_the_scan_left_a_release_in_doubt() {
    let w = World::empty(Options::default());
    let auditor = w.robot(&[rule("get list", "*", "*")]);
    let proxy = Proxy::start(&w);
    let home = w.namespace();
    let record = w.create(helm_record(&home, "web", 1, "deployed"));
    let part = w.create(of_release(config_map(&home, "part"), &home, "web"));
    let audit = || {
        let findings = auditor.through(&proxy).findings("");
        let is_of_records = |call: &&Call| call.parameter("labelSelector").is_some_and(|it| it == "owner=helm");
        (findings, proxy.take_calls().iter().filter(is_of_records).count())
    };
    assert_eq!(audit(), ([].into(), 0));
    w.delete(&record);
    assert_eq!(audit(), ([finding("Abandoned", &part)].into(), 2));
}
