//! `tether new` and `tether register`, from a file to objects everywhere, and back to nothing.

use crate::support::*;

const WAIT_FOR_READY: &str = "template.alpha.openshift.io/wait-for-ready";

fn made(instance: &Value) -> Vec<Value> {
    let addressed = |to: &Value| {
        object(to.text("/apiVersion"), to.text("/kind"), to.text("/namespace"), to.text("/name"))
            .with(json!({"metadata": {"uid": to["uid"]}}))
    };
    instance.items("/status/objects").iter().map(|entry| addressed(&entry["ref"])).collect()
}

#[test]
fn objects_in_two_namespaces_and_at_cluster_scope_live_and_go_with_the_instance() {
    let w = templates_world();
    let home = w.namespace();
    let first = w.namespace();
    let second = unique("new");
    let widgets = crd("Widget", true);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [config_map("${FIRST}", "generated-*")]});
    let objects = [
        instance(&widgets, "${SECOND}", "widget"),
        secret("${SECOND}", "login").with(json!({"stringData": {"password": "${PASSWORD}"}})),
        list,
        config_map("elsewhere", "literal"),
        cluster_role(&unique("role")),
        widgets,
        namespace("${SECOND}"),
    ];
    let parameters = json!([{"name": "FIRST", "required": true}, {"name": "SECOND"}, generated("PASSWORD")]);
    let template = template(parameters, objects).with(json!({"apiVersion": "v1", "message": "Use ${PASSWORD}."}));

    let output =
        w.new_instance(&template, format!("shop -n {home} -p FIRST={first} -p SECOND={second} --wait")).exits(0);

    let shop = w.get(&template_instance(&home, "shop"));
    let objects = made(&shop);
    let kinds: Vec<&str> = objects.iter().map(|object| object.text("/kind")).collect();
    let order = ["Namespace", "CustomResourceDefinition", "ClusterRole", "Widget", "Secret", "ConfigMap", "ConfigMap"];
    assert_eq!(kinds, order);
    assert_eq!([3, 5, 6].map(|index| objects[index].namespace()), [&second, &first, &home]);
    let password =
        w.kubectl(format!("get secret login -n {second} -o go-template={{{{.data.password|base64decode}}}}"));
    assert_contains(&output.stdout, &[&format!("Use {}.", password.ok()), &objects[3].reference()]);
    assert_contains(&output.stderr, &[r#"literal namespace "elsewhere" is dropped"#]);
    assert_contains(w.wait_event(&shop, "Ignored").text("/message"), &["elsewhere"]);
    assert!(shop.has_finalizer(FINALIZER) && !shop.has_finalizer(INSTANTIATE));

    // The built-in collector has had its turn once it has deleted a later object for its ownerReference.
    w.wait_gone(&w.create(config_map(&first, "canary").controlled_by(&shop)));
    for object in &objects {
        let now = w.get(object);
        assert!(w.is_alive(object) && now.items("/metadata/ownerReferences").is_empty(), "{now}");
        assert_eq!(now.label(OWNER), Some(shop.uid()));
        let generated = now.name().starts_with("generated-");
        let stamp = if generated { format!("ConfigMap/{first}/generated-*") } else { now.reference() };
        assert_eq!(now.annotation(STAMP), Some(&*stamp));
    }
    assert_eq!(w.list(&secret(&home, ""), "").len(), 2, "the given values, and the stored ones");

    w.kubectl(format!("delete templateinstance shop -n {home}")).ok();
    for object in objects.iter().filter(|object| object["kind"] != "Widget") {
        assert!(!w.exists(object), "{object}");
    }
    assert!(w.list(&secret(&home, ""), "").is_empty());
}

#[test]
fn a_registered_template_can_be_changed_and_used_by_name() {
    let w = templates_world();
    let catalog = w.namespace();
    let home = w.namespace();
    let register = |name: &str| {
        let template =
            template(json!([]), [config_map("", name)]).with(json!({"metadata": {"namespace": "openshift"}}));
        w.tether(format!("register -n {catalog} -f {}", w.file("t.json", template.to_string()).display())).ok()
    };
    for (name, outcome) in [("old", "created"), ("old", "unchanged"), ("new", "configured")] {
        assert_contains(&register(name), &[outcome]);
    }
    let unnamed = w.file("t.json", template(json!([]), []).with(json!({"metadata": {"name": "${A}"}})).to_string());
    let command = format!("register -n {catalog} -f {}", unnamed.display());
    assert_contains(&w.tether(&*command).failure(), &["--name"]);
    assert_contains(&w.tether(command + " --name named").ok(), &["/named created"]);

    let new = |template: &str| w.tether(format!("new a -n {home} --template {template} --wait"));
    assert_contains(&new("sample").failure(), &["there is no Template sample"]);
    new(&format!("{catalog}/sample")).ok();
    assert!(w.exists(&config_map(&home, "new")) && !w.exists(&config_map(&home, "old")));
    assert_contains(&new(&format!("{catalog}/sample")).failure(), &["already exists", "choose another name"]);
}

#[test]
fn an_existing_object_is_named_and_left_alone() {
    let w = templates_world();
    // The first two find out before they create anything. The third cannot read, and finds out by creating.
    for (verbs, makes_first) in [("create delete get", false), ("create delete list", false), ("create delete", true)] {
        let home = w.namespace();
        let user = w.requester(&home, &[rule(verbs, "", "configmaps")]);
        let first = config_map(&home, "first");
        let taken = w.create(config_map(&home, "taken"));
        let names = ["first".to_owned(), "taken".to_owned()].into_iter().chain((0..10).map(|n| format!("later-{n}")));
        let template = template(json!([]), names.map(|name| config_map("", &name)));

        let failure = user.new_instance(&template, format!("a -n {home} --wait")).failure();
        assert_contains(&failure, &[&taken.reference(), "already exists"]);
        let failed = w.get(&template_instance(&home, "a"));
        assert_eq!((w.exists(&first), made(&failed).len()), (makes_first, usize::from(makes_first)));

        w.collect(&failed);
        assert!(!w.exists(&first));
        assert_eq!(w.get(&taken), taken);
    }
}

#[test]
fn all_that_is_wrong_with_a_template_is_listed_before_anything_is_made() {
    let w = templates_world();
    let home = w.namespace();
    let objects = [config_map("", "a"), config_map("", "a"), object("v1", "Route", "", "r"), config_map("", "")];
    let message = w.wait_failure(&w.create(w.order(&home, &template(json!([]), objects))));
    assert_contains(&message, &["twice", "no kind Route in route.openshift.io/v1", "objects[3] has neither"]);
    assert!(!w.exists(&config_map(&home, "a")));

    let unreadable = template(json!([]), []).with(json!({"metadata": {"labels": {"a": 1}}}));
    assert_contains(&w.wait_failure(&w.create(w.order(&home, &unreadable))), &["the spec cannot be read"]);
}

#[test]
fn ready_waits_for_the_objects_that_ask_for_it() {
    let w = templates_world();
    let home = w.namespace();
    let databases = w.create(crd("Database", true));
    let objects = [instance(&databases, "", "db").annotated(WAIT_FOR_READY, "true"), instance(&databases, "", "other")];
    let waiting = w.create(w.order(&home, &template(json!([]), objects)));
    let database = instance(&databases, &home, "db");
    let names_it = |now: &Value| now.condition("Ready").text("/message").contains(&database.reference());
    assert_eq!(w.wait_until(&waiting, "the wait", names_it).condition("Ready")["status"], "False");

    w.patch_status(&database, json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    w.wait_instantiated(&waiting);
}

#[test]
fn the_wait_for_an_object_has_an_end() {
    let w = World::bare();
    let _instantiator = w.account(TEMPLATES).serve("instantiate --ready-timeout 1s");
    let template = template(json!([]), [workload("Deployment", "", "web").annotated(WAIT_FOR_READY, "true")]);
    let failure = w.new_instance(&template, "a -n default --wait").failure();
    assert_contains(&failure, &["gave up after 1s", "Deployment.apps/default/web (0 of 1 replicas)"]);
}

#[test]
fn an_instance_restored_from_a_backup_is_not_made_twice() {
    let w = templates_world();
    let home = w.namespace();
    let original = w.wait_instantiated(&w.create(w.order(&home, &template(json!([]), [config_map("", "one-*")]))));
    let identity = json!({"name": "restored", "uid": null, "resourceVersion": null, "managedFields": null});
    let restored = w.wait_instantiated(&w.create(original.with(json!({"metadata": identity, "status": null}))));
    assert_eq!(restored.condition("Ready")["reason"], "Restored");
    assert_eq!(w.list(&config_map(&home, ""), OWNER).len(), 1);
}
