//! The originating user can do nothing through the broker that they could not do themselves.

use crate::support::*;

#[test]
fn each_request_needs_the_right_to_its_instance() {
    let t = Tenant::new();
    let user = t.world.user(&[]);
    let stranger = shared_broker().for_user(&user);
    stranger.provision(&t.purchase).says(403, &[&user.user, "may not create templateinstances"]);
    t.assert_nothing_left();

    t.platform.establish(&t.purchase);
    t.platform.bind(&t.purchase, "b").is(201);
    stranger.provision(&t.purchase).is(403);
    stranger.poll(&t.purchase).is(403);
    stranger.get(&t.purchase.path("")).is(403);
    stranger.bind(&t.purchase, "c").is(403);
    stranger.get(&t.purchase.binding("b")).is(403);
    stranger.unbind(&t.purchase, "b").is(403);

    t.world.grant(&user, &t.home, &[rule("create get", "kube-tether.dev", "templateinstances")]);
    stranger.provision(&t.purchase).says(409, &["another user"]);
    stranger.deprovision(&t.purchase).says(403, &["cannot delete"]);
    stranger.wait_succeeded(&t.purchase);
    t.world.grant(&user, &t.home, &[rule("delete", "kube-tether.dev", "templateinstances")]);
    stranger.remove(&t.purchase);
    t.assert_nothing_left();
}

#[test]
fn a_bind_shows_only_what_both_the_user_and_the_requester_may_read() {
    let t = Tenant::new();
    t.platform.establish(&t.purchase);
    t.platform.bind(&t.purchase, "b").is(201);
    let colleague = t.world.requester(&t.home, &[]);
    let platform = shared_broker().for_user(&colleague);
    platform.bind(&t.purchase, "c").says(403, &["may not get configmaps app"]);
    platform.get(&t.purchase.binding("b")).is(403);
    t.platform.get(&t.purchase.binding("c")).is(404);
    t.world.grant(&colleague, &t.home, &[rule("get", "", "configmaps")]);
    assert_eq!(platform.bind(&t.purchase, "c").is(201)["credentials"]["word"], WORD);

    // The requester may write both objects, and read neither. Only the one with credentials matters.
    let writer = t.world.requester(&t.home, &[rule("create delete", "", "secrets configmaps")]);
    let login = secret("", "login").annotated(&format!("{EXPOSE}name"), "{.metadata.name}");
    let offer = t.platform.offer(t.world, template(json!([]), [config_map("", "unread"), login]));
    let purchase = Purchase::new(&offer, &t.home, json!({}));
    shared_broker().for_user(&writer).establish(&purchase);
    t.platform.bind(&purchase, "b").says(403, &[&writer.user, "/login"]);
    t.world.grant(&writer, &t.home, &[rule("get", "", "secrets")]);
    assert_eq!(t.platform.bind(&purchase, "b").is(201), json!({"credentials": {"name": "login"}}));

    let login = t.world.get(&secret(&t.home, "login"));
    t.world.force_delete(&login);
    t.world.create(secret(&t.home, "login").annotated(&format!("{EXPOSE}name"), "planted"));
    t.platform.bind(&purchase, "c").says(422, &["deleted or replaced", "tether adopt"]);
}

#[test]
fn a_secret_that_is_made_again_binds_once_it_is_adopted() {
    let login = secret("", "login").annotated(&format!("{EXPOSE}word"), "{.data.word}");
    let t = Tenant::of([login.clone().with(json!({"stringData": {"word": "${WORD}"}}))]);
    t.platform.establish(&t.purchase);
    let instance = t.instances().remove(0);
    // With the template's annotations, as from a file, and without, as from `kubectl create secret`.
    for (word, again) in [("first", login), ("second", secret("", "login"))] {
        t.world.force_delete(&t.world.get(&secret(&t.home, "login")));
        let again = again.with(json!({"metadata": {"namespace": t.home}, "stringData": {"word": word}}));
        t.world.create(again);
        t.platform.bind(&t.purchase, word).says(422, &["tether adopt"]);
        t.world.tether(format!("adopt {} secret/login --yes", instance.arguments())).ok();
        assert_eq!(t.platform.bind(&t.purchase, word).is(201), json!({"credentials": {"word": word}}));
    }
}

#[test]
fn a_provision_that_the_cluster_refuses_leaves_nothing() {
    let t = Tenant::new();
    let no_secrets = shared_broker().for_user(&t.world.requester(&t.home, &[]));
    no_secrets.provision(&t.purchase).says(403, &["the Secret for the parameters"]);
    t.assert_nothing_left();

    // Without parameters, the first thing to be refused is the instance itself, and the locator is there by then.
    let anywhere = shared_broker().for_user(&t.world.user(&[rule("create", "kube-tether.dev", "templateinstances")]));
    let offer = t.platform.offer(t.world, template(json!([]), []));
    let purchase = Purchase { id: t.purchase.id.clone(), ..Purchase::new(&offer, "absent", json!({})) };
    anywhere.provision(&purchase).says(400, &["\"absent\" not found"]);
    t.assert_nothing_left();
    anywhere.poll(&purchase).is(404);
    t.platform.establish(&t.purchase);
}

#[test]
fn another_platform_gets_the_defaults_or_is_told_of_them() {
    let t = Tenant::new();
    let user = identity("cloudfoundry", json!({"user_id": "1", "username": "admin"}));
    let purchase = t.purchase.with(json!({"context": {"platform": "cloudfoundry", "namespace": null}}));
    let without = shared_broker().platform.with(IDENTITY, Some(&user));
    without.provision(&purchase).says(400, &["--default-namespace", "--default-requester"]);
    shared_broker().platform.provision(&t.purchase).says(400, &["--default-requester"]);

    let flags = format!("--default-namespace {} --default-requester {}", t.home, t.user.user);
    let broker = Broker::start(&t.world.account(BROKER), &flags);
    let platform = broker.platform.with(IDENTITY, Some(&user));
    platform.establish(&purchase);
    assert_eq!(t.instances()[0].text("/spec/requester/username"), t.user.user);
    assert_eq!(platform.bind(&purchase, "b").is(201)["credentials"]["word"], WORD);
    without.get(&purchase.binding("b")).says(400, &["--default-requester"]);
    assert_eq!(shared_broker().platform.get(&purchase.binding("b")).is(200)["credentials"]["word"], WORD);
    platform.remove(&purchase);
    t.assert_nothing_left();
}

#[test]
fn a_confined_broker_serves_one_user_in_one_namespace_and_says_whose_an_instance_is() {
    let t = Tenant::new();
    let flags = format!("--confine --default-namespace {} --default-requester {}", t.home, t.user.user);
    let broker = Broker::start(&t.world.account(BROKER), &flags);
    let foundry = broker.platform.with(IDENTITY, Some(&identity("cloudfoundry", json!({"user_id": "1"}))));
    let of_space = |name: &str| {
        let context = json!({"platform": "cloudfoundry", "namespace": null, "space_name": name});
        Purchase { id: unique("id"), ..t.purchase.with(json!({"context": context})) }
    };
    eventually("the catalog", || {
        foundry.get("/v2/catalog").body.to_string().contains(t.purchase.body.text("/plan_id"))
    });

    let blue = of_space("blue");
    foundry.establish(&blue);
    let first = t.instances().remove(0);
    let context: Value = serde_json::from_str(first.annotation("kube-tether.dev/broker-context").unwrap()).unwrap();
    let expected =
        json!({"platform": "cloudfoundry", "space_name": "blue", "organization_guid": "o", "space_guid": "s"});
    assert_eq!(context, expected);
    let green = of_space("green");
    foundry.provision(&green).is(202);
    let cause = format!("because the TemplateInstance {}/{} made an object of the same name", t.home, first.name());
    foundry.outcome(&green).says(200, &[&cause, "all spaces"]);
    foundry.remove(&green);
    assert_eq!(foundry.bind(&blue, "b").is(201)["credentials"]["word"], WORD);

    // What another broker has provisioned for somebody else is out of reach too.
    let elsewhere = t.world.namespace();
    let other = t.world.requester(&elsewhere, &[rule("create get delete", "", "configmaps secrets")]);
    let theirs = t.purchase.with(json!({"context": {"namespace": elsewhere}}));
    broker.for_user(&t.user).provision(&theirs).says(403, &["--confine", &t.home]);
    broker.for_user(&other).provision(&t.purchase).says(403, &["--confine", &t.user.user]);
    shared_broker().for_user(&other).establish(&theirs);
    broker.platform.deprovision(&theirs).says(403, &["--confine"]);
    broker.platform.get(&theirs.binding("b")).says(403, &["--confine"]);

    let with_groups = identity("kubernetes", json!({"username": t.user.user, "groups": ["system:masters"]}));
    foundry.remove(&blue);
    broker.platform.with(IDENTITY, Some(&with_groups)).establish(&of_space("red"));
    assert_eq!(t.instances()[0]["spec"]["requester"]["groups"], json!(["system:authenticated"]));
    run(offline("broker --auth-file users --confine"), "").exits(2);
}

#[test]
fn values_are_stored_in_secrets_alone() {
    let t = Tenant::new();
    let user = json!({"username": t.user.user, "uid": "7", "groups": null, "extra": {"example.com/scope": ["a", "b"]}});
    let platform = t.platform.with(IDENTITY, Some(&identity("kubernetes", user)));
    platform.establish(&t.purchase);
    platform.bind(&t.purchase, "b").is(201);
    assert_eq!(t.instances()[0]["spec"]["requester"]["extra"], json!({"example.com/scope": ["a", "b"]}));
    let conflict = platform.provision(&t.purchase.with(json!({"parameters": {"WORD": format!("{WORD}!")}}))).is(409);
    let seen = [t.world.get(&locator(&t.purchase.id)), t.instances().remove(0), conflict].map(|each| each.to_string());
    for text in seen.into_iter().chain([shared_broker().process.log()]) {
        assert!(![WORD, &basic(WORD)[6..], LOGIN, &basic(LOGIN)[6..]].iter().any(|part| text.contains(part)), "{text}");
    }
    let account = t.world.account(BROKER);
    assert_eq!(account.request("GET", &secret("kube-tether", "kube-tether-broker-auth").path(), Value::Null).code, 403);
}
