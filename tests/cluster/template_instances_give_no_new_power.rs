//! A template creates only what its requester could, and nobody can steer it for them.

use crate::support::*;

fn nothing() -> Value {
    template(json!([]), [])
}

#[test]
fn one_failure_lists_every_missing_right_and_nothing_is_created() {
    let w = templates_world();
    let home = w.namespace();
    let away = w.namespace();
    let user = w.requester(&home, &[rule("create delete", "", "configmaps"), rule("create", "", "services")]);
    let objects = [config_map("", "allowed"), service("", "web"), config_map("${AWAY}", "far"), cluster_role("wide")];
    let template = template(json!([{"name": "AWAY", "value": away}, generated("UNUSED")]), objects);

    let failure = user.new_instance(&template, format!("a -n {home} --wait")).failure();

    let [create, delete] = ["create", "delete"].map(|verb| format!("{verb} configmaps in {away} (ConfigMap far)"));
    let role = "create clusterroles.rbac.authorization.k8s.io at cluster scope (ClusterRole wide)";
    assert_contains(&failure, &[&user.user, &create, &delete, role, &format!("delete services in {home}")]);
    assert!(!failure.contains("create services") && !failure.contains("allowed"), "{failure}");
    assert!(!w.exists(&config_map(&home, "allowed")) && w.list(&secret(&home, ""), "").is_empty());

    let failure = user.new_instance(&template, format!("b -n {home} -p AWAY=x")).failure();
    assert_contains(&failure, &["cannot create the Secret for the parameters"]);
    assert!(!w.exists(&template_instance(&home, "b")));
}

#[test]
fn a_service_account_needs_only_create_and_delete() {
    let w = templates_world();
    let robot = w.robot(&[rule("create delete", "", "configmaps"), rule("create get", "kube-tether.dev", "*")]);
    let template = template(json!([generated("NAME")]), [config_map("", "${NAME}")]);
    let output =
        robot.new_instance(&template.with(json!({"message": "${NAME}"})), format!("a -n {} --wait", w.namespace()));
    assert_contains(&output.exits(0).stderr, &["generated values are not shown"]);
}

#[test]
fn a_forged_requester_is_refused_unless_the_caller_may_assign_everywhere() {
    let w = templates_world();
    let home = w.namespace();
    let user = w.requester(&home, &[rule("*", "*", "*")]);
    let forged = |requester: Value| user.order(&home, &nothing()).with(json!({"spec": {"requester": requester}}));
    for requester in [
        json!({"username": "admin"}),
        json!({"uid": "1"}),
        json!({"groups": ["system:authenticated", "system:masters"]}),
        json!({"groups": null}),
        json!({"extra": {"scopes": ["all"]}}),
    ] {
        assert_contains(user.try_create(forged(requester)).body.text("/message"), &["spec.requester must be you"]);
    }
    w.grant(&user, "", &[rule("assign", "kube-tether.dev", "templateinstances")]);
    w.wait_instantiated(&user.create(forged(json!({"username": "another"}))));
}

#[test]
fn a_tenant_can_change_neither_the_spec_nor_the_status() {
    let w = templates_world();
    let home = w.namespace();
    let tenant = w.requester(&home, &[rule("*", "*", "*")]);
    let admins = w.wait_instantiated(&w.create(w.order(&home, &template(json!([]), [config_map("", "a")]))));
    for change in [
        json!({"spec": {"template": {"objects": [config_map("", "b")]}}}),
        json!({"spec": {"template": {"parameters": null, "labels": {"a": "b"}}}}),
        json!({"spec": {"secret": {"name": "mine"}}}),
        json!({"spec": {"requester": {"username": tenant.user}}}),
    ] {
        assert_contains(tenant.try_patch(&admins, change).body.text("/message"), &["immutable"]);
    }
    let reply = tenant.request("PATCH", &format!("{}/status", admins.path()), json!({"status": null}));
    assert_contains(reply.body.text("/message"), &["needs permission to impersonate"]);

    // Nor does taking the annotation off make the requester create anything again.
    w.delete(&config_map(&home, "a"));
    tenant.patch(&admins, json!({"metadata": {"annotations": null, "finalizers": [FINALIZER, INSTANTIATE]}}));
    w.wait_until(&admins, "the controller's answer", |now| !now.has_finalizer(INSTANTIATE));
    assert!(!w.exists(&config_map(&home, "a")));
}

#[test]
fn a_template_cannot_grant_more_than_its_requester_has() {
    let w = templates_world();
    let home = w.namespace();
    let group = "rbac.authorization.k8s.io";
    let user =
        w.requester(&home, &[rule("create delete", group, "rolebindings"), rule("create delete", "", "configmaps")]);
    let binding = object(RBAC, "RoleBinding", "", "more").with(json!({
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": user.user}],
    }));
    let instance = user.create(user.order(&home, &template(json!([]), [config_map("", "a"), binding])));
    assert_contains(&w.wait_failure(&instance), &["more", "permissions not currently held"]);
    assert!(!w.exists(&object(RBAC, "RoleBinding", &home, "more")) && !w.exists(&config_map(&home, "a")));
}

#[test]
fn the_parameters_are_read_as_the_requester() {
    let w = templates_world();
    let home = w.namespace();
    let user = w.requester(&home, &[rule("create delete", "", "configmaps")]);
    w.create(secret(&home, "private").with(json!({"stringData": {"KEY": "hidden"}})));
    let template =
        template(json!([{"name": "KEY"}]), [config_map("", "copy").with(json!({"data": {"key": "${KEY}"}}))]);
    let order = || user.create(user.order(&home, &template).with(json!({"spec": {"secret": {"name": "private"}}})));

    assert_contains(&w.wait_failure(&order()), &["the parameters cannot be read", &user.user]);
    assert!(!w.exists(&config_map(&home, "copy")));

    w.grant(&user, &home, &[rule("get", "", "secrets")]);
    w.wait_instantiated(&order());
    assert_eq!(w.get(&config_map(&home, "copy"))["data"]["key"], "hidden");
}

#[test]
fn an_object_gets_no_other_owner() {
    let w = World::bare();
    let _services = (w.run(""), w.account(TEMPLATES).serve("instantiate"));
    let home = w.namespace();
    let label = format!("example.com/{}", unique("owner"));
    let other = w.create_owner(instance(&w.owner_kind(json!({"label": label})), &home, "other"));
    let marked = config_map("", "a").labelled(&label, other.uid()).labelled("app", "kept").controlled_by(&other);
    let labels = json!({OWNER: other.uid(), "template.openshift.io/template-instance-owner": other.uid()});
    let template = template(json!([]), [marked.annotated(STAMP, "ConfigMap/x/y")]).with(json!({"labels": labels}));

    let instance = w.wait_instantiated(&w.create(w.order(&home, &template)));

    let made = w.get(&config_map(&home, "a"));
    assert_eq!(made["metadata"]["labels"], json!({OWNER: instance.uid(), "app": "kept"}));
    assert_eq!(made.annotation(STAMP), Some(&*made.reference()));
    assert!(made.items("/metadata/ownerReferences").is_empty());
    assert_contains(w.wait_event(&instance, "Ignored").text("/message"), &[&label, "ownerReferences"]);
}

#[test]
fn a_refused_value_reaches_no_status_event_or_log() {
    let w = templates_world();
    let home = w.namespace();
    let objects = [config_map("", "a").labelled("key", "${PASSWORD}"), config_map("", "${PASSWORD}")];
    for (index, object) in objects.into_iter().enumerate() {
        let (name, template) = (format!("i{index}"), template(json!([{"name": "PASSWORD"}]), [object]));
        let failure =
            w.new_instance(&template, [&name, "-n", &home, "--wait", "-p", "PASSWORD=Tr0ub4dor \"&3\""]).failure();
        assert_contains(&failure, &["Invalid value", "${PASSWORD}"]);
        let instance = w.get(&template_instance(&home, &name));
        let event = w.wait_event(&instance, "InstantiateFailure");
        for text in [failure, instance.to_string(), event.to_string(), shared_instantiator().log()] {
            assert!(!text.contains("Tr0ub4dor"), "{text}");
        }
    }
}

#[test]
fn values_that_somebody_else_planted_or_swapped_are_not_used() {
    let w = World::bare();
    let template = template(json!([generated("NAME")]), [config_map("", "first"), config_map("", "${NAME}")]);
    let plant = |name: &str| {
        w.try_delete(&secret("default", name));
        w.create(secret("default", name).with(json!({"stringData": {"NAME": "planted"}})));
    };
    let stored = |instance: &Value| format!("template-values-{}", instance.uid());

    // The given values are swapped, and the generated ones planted, before the controller looks.
    w.new_instance(&template, "given -n default -p NAME=mine").ok();
    let given = w.get(&template_instance("default", "given"));
    plant(given.text("/spec/secret/name"));
    let early = w.create(w.order("default", &template));
    plant(&stored(&early));
    let proxy = Proxy::start(&w);
    let instantiator = w.account(TEMPLATES).through(&proxy).serve("instantiate");
    assert_contains(&w.wait_failure(&given), &["was replaced"]);
    w.wait_instantiated(&early);

    // The generated ones are swapped while it is down.
    w.delete(&config_map("default", "first"));
    let gate = proxy.hold("POST", "/configmaps");
    let late = w.create(w.order("default", &template));
    gate.wait_held(1);
    instantiator.kill();
    plant(&stored(&late));
    let _instantiator = w.account(TEMPLATES).serve("instantiate");
    assert_contains(&w.wait_failure(&late), &["was replaced"]);
    assert!(!w.exists(&config_map("default", "planted")));
}

#[test]
fn nothing_is_made_for_a_requester_that_the_rule_did_not_check() {
    let w = World::bare();
    let user = w.requester("default", &[]);
    let forged = |name: &str| w.order("default", &template(json!([]), [config_map("", name)]));
    let rule =
        object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", "requester.kube-tether.dev");
    let set_rule = |action: &str| {
        w.patch(&rule, json!({"spec": {"validationActions": [action]}}));
        let dry_run = "/apis/kube-tether.dev/v1alpha1/namespaces/default/templateinstances?dryRun=All";
        eventually("the rule to change", || user.request("POST", dry_run, forged("x")).is_ok() == (action != "Deny"));
    };

    set_rule("Audit");
    // Even a controller that may assign is not fooled by its own rights.
    let instantiator = w.serve("instantiate");
    assert_contains(&w.wait_failure(&user.create(forged("seen"))), &["requester rule", "is not in force"]);
    instantiator.kill();

    let planted = user.create(forged("planted"));
    let then = planted.text("/metadata/creationTimestamp");
    eventually("the next second", || w.create(secret("default", "clock-*")).text("/metadata/creationTimestamp") > then);
    set_rule("Deny");
    let _instantiator = w.serve("instantiate");
    assert_contains(&w.wait_failure(&planted), &["after this instance was created"]);

    w.wait_instantiated(&w.create(forged("honest")));
    assert_eq!(w.list(&config_map("default", ""), OWNER).len(), 1);
}

#[test]
fn an_instance_that_would_burden_the_controller_fails_and_names_the_limit() {
    let w = templates_world();
    let home = w.namespace();
    let user = w.requester(&home, &[rule("create get delete", "", "configmaps secrets")]);
    let dense = config_map("", "dense").with(json!({"filler": vec![json!({"a": {}}); 14_000]}));
    let long = generated("LONG").with(json!({"from": "[a]{255}".repeat(5000)}));
    for (template, cause) in [
        (template(json!([]), [dense]), "16 MiB"),
        (template(json!([long]), []), "1000 KiB"),
        (template(json!([generated("DB PASSWORD")]), []), "DB PASSWORD"),
    ] {
        assert_contains(&w.wait_failure(&user.create(user.order(&home, &template))), &[cause]);
    }
}

/// The API server would add these groups to those of every requester.
#[test]
fn a_service_that_acts_as_its_users_does_not_start_as_somebody_else() {
    let w = world();
    let broker = format!("broker --listen 127.0.0.1:0 --auth-file {}", w.file("users", LOGIN).display());
    for service in ["instantiate", &broker] {
        assert_contains(&w.tether(format!("{service} --as admin --as-group system:masters")).failure(), &["--as"]);
    }
}
