//! A service instance's whole life, as a platform drives it.

use crate::support::*;

#[test]
fn objects_in_two_namespaces_come_and_go() {
    let w = templates_world();
    let broker = shared_broker();
    let home = w.namespace();
    let left = w.namespace();
    let right = w.namespace();
    let user = w.requester(&home, &[rule("create get", "", "secrets")]);
    for namespace in [&left, &right] {
        w.grant(&user, namespace, &[rule("create get delete", "", "configmaps secrets services")]);
    }
    let login = secret("${LEFT}", "login")
        .annotated(&format!("{EXPOSE}password"), "{.data['password']}")
        .annotated("template.openshift.io/base64-expose-blob", "{.data.blob}")
        .with(json!({"stringData": {"password": "${PASSWORD}"}, "data": {"blob": "/wA="}}));
    let address =
        service("${RIGHT}", "db").annotated(&format!("{EXPOSE}uri"), "db://{.metadata.name}:{.spec.ports[0].port}");
    let parameters = json!([{"name": "LEFT", "required": true}, {"name": "RIGHT"}, generated("PASSWORD")]);
    let platform = broker.for_user(&user);
    let offer = platform.offer(w, template(parameters, [login, address, config_map("${RIGHT}", "settings")]));
    let purchase = Purchase::new(&offer, &home, json!({"LEFT": left, "RIGHT": right}));

    assert_eq!(platform.provision(&purchase).is(202)["operation"], "provision");
    platform.wait_succeeded(&purchase);
    platform.provision(&purchase).is(200);
    let fetched = platform.get(&purchase.path("")).is(200);
    assert_eq!((&fetched["service_id"], &fetched["parameters"]), (&offer["id"], &Value::Null));
    let instance = template_instance(&home, fetched.text("/metadata/attributes/templateInstance"));
    let made =
        [secret(&left, "login"), service(&right, "db"), config_map(&right, "settings"), instance].map(|o| w.get(&o));
    assert_eq!(made[3].text("/spec/requester/username"), user.user);

    platform.get(&purchase.binding("b")).is(404);
    let bound = platform.bind(&purchase, "b").is(201);
    let password = bound.text("/credentials/password");
    assert_eq!(format!("Basic {}", made[0].text("/data/password")), basic(password));
    assert_eq!(bound, json!({"credentials": {"password": password, "blob": "/wA=", "uri": "db://db:443"}}));
    assert_eq!(platform.bind(&purchase, "b").is(200), bound);
    assert_eq!(platform.get(&purchase.binding("b")).is(200), bound);
    assert_eq!(platform.with(IDENTITY, None).get(&purchase.binding("b")).is(200), bound);
    assert_eq!(platform.get(&purchase.path("/service_bindings/b/last_operation")).is(200)["state"], "succeeded");
    platform.bind(&purchase.with(json!({"bind_resource": {"app_guid": "other"}})), "b").is(409);
    platform.unbind(&purchase, "b").is(200);
    platform.unbind(&purchase, "b").is(410);

    platform.remove(&purchase);
    for object in made.iter().chain([&locator(&purchase.id)]) {
        assert!(!w.exists(object), "{} was left", object.reference());
    }
    assert_eq!(w.list(&secret("", ""), &format!("{OWNER}={}", made[3].uid())), [Value::Null; 0]);
    platform.deprovision(&purchase).is(410);
    platform.poll(&purchase).is(410);
    w.delete(&locator(&purchase.id).with(json!({"kind": "Event"})));
    platform.get(&format!("{}&operation=deprovision", purchase.path("/last_operation"))).is(410);
    platform.get(&purchase.path("")).is(404);
    platform.get(&format!("{}&operation=provision", purchase.path("/last_operation"))).is(404);
    assert!(!broker.process.log().contains(password));
}

#[test]
fn so_does_a_crd_with_its_resources() {
    let w = templates_world();
    let widgets = crd("Widget", true);
    let home = w.namespace();
    let left = w.namespace();
    let right = w.namespace();
    let user = w.requester(&home, &[rule("create get", "", "secrets")]);
    let all = |group, resource| rule("create get delete", group, resource);
    w.grant(
        &user,
        "",
        &[all("apiextensions.k8s.io", "customresourcedefinitions"), all(widgets.text("/spec/group"), "*")],
    );
    let exposing = instance(&widgets, "${LEFT}", "a").annotated(&format!("{EXPOSE}size"), "{.spec.size}");
    let objects = [exposing.with(json!({"spec": {"size": 3}})), instance(&widgets, "${RIGHT}", "b"), widgets.clone()];
    let platform = shared_broker().for_user(&user);
    let offer = platform.offer(w, template(json!([{"name": "LEFT"}, {"name": "RIGHT"}]), objects));
    let purchase = Purchase::new(&offer, &home, json!({"LEFT": left, "RIGHT": right}));

    platform.establish(&purchase);
    let made = [instance(&widgets, &left, "a"), instance(&widgets, &right, "b"), widgets].map(|object| w.get(&object));
    assert_eq!(platform.bind(&purchase, "b").is(201), json!({"credentials": {"size": "3"}}));
    platform.unbind(&purchase, "b").is(200);
    platform.remove(&purchase);
    assert!(!made.iter().any(|object| w.exists(object)) && w.list(&template_instance(&home, ""), "").is_empty());
}

#[test]
fn a_blocked_deprovision_says_why_and_ends_by_itself() {
    let t = Tenant::of([config_map("", "held").with_finalizers(&["example.com/backup"])]);
    t.platform.establish(&t.purchase);
    t.platform.deprovision(&t.purchase).is(202);
    let description = t.platform.wait_description(&t.purchase, "blocked");
    assert_contains(
        &description,
        &[&format!("ConfigMap/{}/held", t.home), "example.com/backup", "Check the controllers"],
    );
    assert_eq!(t.platform.deprovision(&t.purchase).is(202)["operation"], "deprovision");
    assert_eq!(t.platform.provision(&t.purchase).is(422)["error"], "ConcurrencyError");
    assert_eq!(t.platform.bind(&t.purchase, "b").is(422)["error"], "ConcurrencyError");

    t.world.patch(&config_map(&t.home, "held"), json!({"metadata": {"finalizers": null}}));
    t.platform.outcome(&t.purchase).is(410);
    t.assert_nothing_left();
}

#[test]
fn forcing_the_instance_away_does_not_pass_for_done() {
    let t = Tenant::of([config_map("", "held").with_finalizers(&["example.com/backup"])]);
    t.platform.establish(&t.purchase);
    t.platform.deprovision(&t.purchase).is(202);
    t.platform.wait_description(&t.purchase, "blocked");
    let instance = t.instances().remove(0);
    t.world.force_delete(&instance);
    throughout(2, "the deprovision is in progress", || t.platform.poll(&t.purchase).body["state"] == "in progress");
    t.platform.deprovision(&t.purchase).is(202);

    let way_out = format!("sweep --uid {}", instance.uid());
    t.platform.wait_description(&t.purchase, &way_out);
    t.world.patch(&config_map(&t.home, "held"), json!({"metadata": {"finalizers": null}}));
    t.world.create(config_map(&t.home, "left").owned_by(&instance).stamped());
    t.world.tether(format!("{way_out} --yes")).ok();
    t.platform.outcome(&t.purchase).is(410);
    t.assert_nothing_left();
}

#[test]
fn releasing_a_blocked_instance_ends_its_deprovision() {
    let t = Tenant::of([config_map("", "held").with_finalizers(&["example.com/backup"])]);
    t.platform.establish(&t.purchase);
    t.platform.deprovision(&t.purchase).is(202);
    let description = t.platform.wait_description(&t.purchase, "`tether release ");
    let way_out = description.rsplit("`tether ").next().unwrap().trim_end_matches("`.");
    t.world.tether(format!("{way_out} --yes")).ok();
    t.platform.outcome(&t.purchase).is(410);
    assert!(t.world.exists(&config_map(&t.home, "held")));
}

#[test]
fn a_failed_provision_says_why_and_can_be_deprovisioned() {
    let t = Tenant::of([config_map("", "first"), config_map("", "Not_A_Name")]);
    t.platform.provision(&t.purchase).is(202);
    let outcome = t.platform.outcome(&t.purchase);
    assert_eq!(outcome.body["state"], "failed");
    outcome.says(200, &["Not_A_Name"]);
    assert!(t.world.exists(&config_map(&t.home, "first")));
    t.platform.get(&t.purchase.path("")).is(404);
    t.platform.bind(&t.purchase, "b").says(422, &["failed"]);
    // A platform does this by itself, and so names no user.
    shared_broker().platform.remove(&t.purchase);
    t.assert_nothing_left();
}

#[test]
fn the_catalog_follows_the_templates_by_a_watch() {
    let w = world();
    let proxy = Proxy::start(world());
    let shelf = w.namespace();
    let broker = Broker::start(&w.account(BROKER).through(&proxy), &format!("--template-namespace {shelf}"));
    let platform = &broker.platform;
    assert_eq!(platform.get("/v2/catalog").is(200), json!({"services": []}));
    let parameters = json!([{"name": "A", "required": true}, {"name": "B", "required": true, "value": "b"}]);
    let stored = template(parameters, []).with(object(API, "Template", &shelf, "db")).annotated("tags", "sql, small");
    w.create(stored.clone().with(json!({"metadata": {"namespace": w.namespace(), "name": "elsewhere"}})));
    w.create(stored.clone());

    let first = eventually("the service", || platform.service("db"));
    assert_eq!((&first["tags"], &first["bindable"]), (&json!(["sql", "small"]), &json!(true)));
    let schema = &first["plans"][0]["schemas"]["service_instance"]["create"]["parameters"];
    assert_eq!((&schema["required"], &schema["properties"]["B"]["default"]), (&json!(["A"]), &json!("b")));
    w.delete(&stored);
    eventually("an empty catalog", || platform.get("/v2/catalog").body == json!({"services": []}));
    w.create(stored.annotated("template.openshift.io/bindable", "false"));
    let second = eventually("the service", || platform.service("db"));
    assert_eq!(second, first.with(json!({"bindable": false})));
    assert_eq!(proxy.calls().iter().filter(|call| call.is("GET", "/templates") && !call.is_watch()).count(), 1);
}

#[test]
fn an_instance_outlives_its_template_and_an_unbindable_one_is_not_bound() {
    let t = Tenant::new();
    let unbindable = template(json!([]), [config_map("", "a")]).annotated("template.openshift.io/bindable", "false");
    let offer = t.platform.offer(t.world, unbindable);
    let purchase = Purchase { id: t.purchase.id.clone(), ..Purchase::new(&offer, &t.home, json!({})) };
    t.platform.establish(&purchase);
    t.world.delete(&object(API, "Template", "kube-tether", offer.text("/name")));
    t.platform.provision(&purchase).is(200);
    t.platform.bind(&purchase, "b").says(400, &["not bindable"]);
    t.platform.remove(&purchase);
    t.assert_nothing_left();
}

#[test]
fn credentials_are_selected_as_kubectl_selects() {
    let paths = [
        r#"tcp://{.spec.clusterIP}:{.spec.ports[?(.name=="b")].port}{.spec.absent}"#,
        "{.spec.ports[?(@.port>=2)].name}",
        "{.spec.ports[?(@.name != 'a')].port} {.spec.ports[?(@.appProtocol)].name}",
        "{.spec.ports[-1].name}{.spec.ports[0:2].name}{.spec.ports[::2].port}{.spec.ports[0,2].name}",
        r#"{range .spec.ports[*]}{.name}={.port}{"\n"}{end}"#,
        r"{.spec.selector.example\.com/app}{$.metadata['name']}",
        "{.spec..targetPort}",
        "{.spec.selector} {.spec.ipFamilies} {.spec.ports[1]}",
    ];
    let ports =
        json!([{"name": "a", "port": 1}, {"name": "b", "port": 2, "appProtocol": "x"}, {"name": "c", "port": 3}]);
    let db = service("", "db").with(json!({"spec": {"ports": ports, "selector": {"example.com/app": "db"}}}));
    let t =
        Tenant::of([paths.iter().enumerate().fold(db, |db, (n, path)| db.annotated(&format!("{EXPOSE}{n}"), path))]);
    t.platform.establish(&t.purchase);
    let bound = t.platform.bind(&t.purchase, "b").is(201);
    for (n, path) in paths.iter().enumerate() {
        let expected = t.world.kubectl(["get", "service/db", "-n", &t.home, "-o", &format!("jsonpath={path}")]).ok();
        assert_eq!(bound["credentials"][n.to_string()], expected, "{path}");
    }
}

/// With the specification, the harness checks the replies of the other tests too.
#[test]
#[ignore = "needs the specification's openapi.yaml in TETHER_OSB_OPENAPI"]
fn every_reply_of_a_life_fits_the_specification() {
    assert!(has_specification(), "TETHER_OSB_OPENAPI is not set");
    let t = Tenant::new();
    t.platform.establish(&t.purchase);
    t.platform.get(&t.purchase.path("")).is(200);
    t.platform.send("PATCH", &t.purchase.path(""), &t.purchase.body).is(422);
    t.platform.bind(&t.purchase, "b").is(201);
    t.platform.get(&t.purchase.binding("b")).is(200);
    t.platform.unbind(&t.purchase, "b").is(200);
    t.platform.remove(&t.purchase);
}
