//! An owner is deleted at its deadline, after a notice, unless something holds it.

use std::fs;

use jiff::Timestamp;

use crate::support::*;

const EXPIRES: &str = "kube-tether.dev/expires";
const LONG_AGO: &str = "2020-01-01";
const NOTICE: Duration = Duration::from_secs(2);

fn expiring(name: &str, owner: Value, expiry: Value) -> Value {
    let expiry = json!({"notice": format!("{}s", NOTICE.as_secs())}).with(expiry);
    object(API, "CleanupPolicy", "", name).with(json!({"spec": {"owner": owner, "expiry": expiry}}))
}

fn secrets(glob: &str) -> Value {
    json!({"kind": "Secret", "names": [glob]})
}

fn time(value: &Value, pointer: &str) -> Timestamp {
    value.text(pointer).parse().unwrap()
}

#[track_caller]
fn wait_held(w: &World, owner: &Value, reason: &str) -> Value {
    let is_held = |record: &Value| record["status"]["expiry"]["held"]["reason"] == reason;
    w.wait_until(&record_of(owner), reason, is_held);
    w.assert_alive([owner]);
    w.wait_event(owner, reason)
}

/// Waits until `owner` has expired, and checks that a whole notice ran after `since`.
#[track_caller]
fn wait_expired(w: &World, owner: &Value, since: Timestamp) {
    w.wait_gone(owner);
    let record = w.record(owner);
    assert_eq!(record["status"]["history"]["cause"], "Expired");
    let events = w.events(owner);
    let notices = events.iter().filter(|event| event["reason"] == "Expiring" && event["type"] == "Warning");
    let last = notices.map(|event| time(event, "/eventTime")).max().unwrap();
    let expired = time(&record, "/status/expiry/expired/at");
    assert!(expired >= last + NOTICE && expired >= since + NOTICE, "{since} {last} {expired}");
    assert!(expired >= time(&record, "/status/expiresAt"));
}

#[test]
fn a_preview_from_helm_leaves_nothing_and_never_takes_kept_data() {
    let w = World::full();
    let collector = w.run("");
    let elsewhere = w.namespace();
    let leftovers = |name: &str| [cluster_role(name), config_map(&elsewhere, name)];
    let chart = w.sandbox.directory().join("chart");
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    for (n, object) in leftovers("{{ .Release.Namespace }}").iter().chain([&claim("", "data")]).enumerate() {
        fs::write(chart.join(format!("templates/{n}.yaml")), format!("{object:#}")).unwrap();
    }
    let install = |name: &str| {
        let arguments = format!("install app {} -n {name} --create-namespace", chart.display());
        run(w.command(program("helm"), arguments), "").ok();
        w.get(&namespace(name))
    };
    let [preview, extended, precious, production] = ["pr-7", "pr-8", "pr-9", "production"].map(install);
    let kept = w.patch(&claim("pr-9", "data"), json!({}).kept());
    // An owner inside a preview does not hold it.
    let tenant = w.owner("pr-7");
    w.give(&tenant, config_map("pr-7", "tenants"));
    let tenants = w.dependent(&tenant);

    // The manual's recipe, with shorter times.
    let manual = include_str!("../../docs/expiry.md");
    let recipe = manual.split("<<EOF\n").nth(1).and_then(|rest| rest.split("EOF").next()).unwrap();
    let recipe: Value = serde_saphyr::from_str(recipe).unwrap();
    let policy = w.create(recipe.with(json!({"spec": {"mode": "Report", "expiry": {"after": "1s", "notice": "2s"}}})));
    let record = w.wait_until(&record_of(&preview), "the deadline", |record| record["status"]["expiresAt"].is_string());
    assert_eq!(time(&record, "/status/expiresAt"), time(&preview, "/metadata/creationTimestamp") + ms(1000));
    assert_contains(&w.kubectl("get tethers").ok(), &["EXPIRES", record.text("/status/expiresAt")]);
    assert_contains(&w.tether("tree namespace/pr-7").ok(), &["Its deadline is", record.text("/status/expiresAt")]);
    assert_contains(&w.tether("extend namespace/pr-8 3d").ok(), &["now expires at"]);
    assert_contains(&w.tether("extend namespace/pr-8 1d").ok(), &["Nothing was changed"]);
    assert_contains(&w.tether("extend namespace/production 1d").failure(), &["does not expire"]);
    assert!(w.events(&preview).is_empty());

    let enforced = Timestamp::now();
    w.patch(&policy, json!({"spec": {"mode": "Enforce"}}));
    let blocker = w.wait_blocker(&precious, "InUse");
    assert_contains(blocker.text("/message"), &[&kept.reference()]);
    assert_contains(&w.kubectl("get events -n pr-9").ok(), &["Expiring", "tether extend"]);
    wait_expired(&w, &preview, enforced);
    w.assert_gone(leftovers("pr-7").iter().chain([&tenants]));
    assert_contains(&w.tether("history").ok(), &["pr-7", "because the owner had expired"]);
    assert!(collector.log().lines().any(|line| line.contains("ClusterRole") && line.contains("Expired")));
    wait_held(&w, &precious, "InUse");
    eventually("the gauge", || collector.metric("kube_tether_overdue_owners", "") == 1.0);

    let freed = Timestamp::now();
    w.patch(&kept, json!({}).annotated(KEEP, "false"));
    wait_expired(&w, &precious, freed);
    w.assert_gone(&leftovers("pr-9"));
    w.assert_alive([&extended, &production].into_iter().chain(&leftovers("pr-8")).chain(&leftovers("production")));
}

#[test]
fn after_a_new_notice_when_a_hold_ends_and_within_the_limit() {
    let w = stage();
    let (collector, proxy) = w.run_behind_proxy("");
    let policy = w.create(expiring("trials", secrets("trial-*"), json!({"max": "1h", "limit": 2})));
    w.wait_condition(&policy, "Ready", "True");
    let trial = || secret("default", &unique("trial")).annotated(EXPIRES, LONG_AGO);
    let unmarked = w.create_owner(secret("default", &unique("trial")));
    let stranger = w.create(secret("default", &unique("stranger")).annotated(EXPIRES, LONG_AGO));
    let child = w.create_owner(trial().controlled_by(&stranger));
    let unreadable = w.create_owner(trial().annotated(EXPIRES, "tomorrow"));
    let labelled = w.create_owner(trial().labelled(EXPIRES, "1s"));
    let kept = w.create_owner(trial().kept());
    assert_contains(wait_held(&w, &unreadable, "InvalidExpiry").text("/message"), &["cannot be read", "never"]);
    assert_contains(wait_held(&w, &labelled, "InvalidExpiry").text("/message"), &["as a label"]);
    wait_held(&w, &kept, "Kept");
    assert_contains(&w.tether(format!("tree {}", kept.arguments())).ok(), &["does not expire, because it is marked"]);

    // An extension wins even while the delete is on its way.
    let name = unique("trial");
    let gate = proxy.hold("DELETE", &name);
    let extended = w.create_owner(secret("default", &name).annotated(EXPIRES, LONG_AGO));
    gate.wait_held(1);
    let capped = w.tether(format!("extend {} 2h", extended.arguments())).exits(0);
    assert_contains(&capped.stderr, &["expiry.max"]);
    gate.open();
    let record = w.wait_until(&record_of(&extended), "the extension", |record| record["status"]["expiry"].is_null());
    assert_eq!(time(&record, "/status/expiresAt"), time(&extended, "/metadata/creationTimestamp") + ms(3_600_000));
    assert_contains(&w.tether(format!("extend {} 3h", extended.arguments())).failure(), &["allows no later"]);

    let pause = w.create(object(API, "Safeguard", "", "freeze").with(json!({"spec": {"paused": true}})));
    let paused = w.create_owner(trial());
    wait_held(&w, &paused, "Paused");
    w.patch(&kept, json!({}).annotated(KEEP, "false"));
    wait_held(&w, &kept, "Paused");
    let preview = w.tether(format!("tree {} --fail-on hangs", unmarked.arguments())).exits(3);
    assert_contains(&preview.stdout, &["its cleanup waits while all deletes are paused"]);
    let resumed = Timestamp::now();
    w.delete(&pause);
    wait_expired(&w, &paused, resumed);
    wait_expired(&w, &kept, resumed);

    // The count and the notice both outlive the collector.
    let third = w.create_owner(trial());
    let record = w.wait_until(&record_of(&third), "the notice", |record| record["status"]["expiry"].is_object());
    collector.kill();
    let _collector = w.run("");
    assert_contains(wait_held(&w, &third, "ExpiryLimit").text("/message"), &["only 2 in an hour"]);
    assert_eq!(w.events(&third).iter().filter(|event| event["reason"] == "Expiring").count(), 1, "{record}");
    let raised = Timestamp::now();
    w.patch(&policy, json!({"spec": {"expiry": {"limit": 3}}}));
    wait_expired(&w, &third, raised);

    for owner in [&unmarked, &stranger, &child, &unreadable, &labelled, &extended] {
        w.assert_alive([owner]);
        w.force_delete(owner);
    }
}

#[test]
fn not_without_a_notice_that_its_users_can_see_nor_with_what_an_inner_owner_keeps() {
    let w = World::full();
    let _collector = w.run("");
    let [quiet, careful] = ["pr-quiet", "pr-careful"].map(|name| w.create(namespace(name)));
    let admission = |kind: &str| object("admissionregistration.k8s.io/v1", kind, "", "no-events");
    let events = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["events"]});
    let refusal = json!({"expression": "request.namespace != 'pr-quiet'"});
    let rule = json!({"spec": {"matchConstraints": {"resourceRules": [events]}, "validations": [refusal]}});
    w.create(admission("ValidatingAdmissionPolicy").with(rule));
    let binding = json!({"spec": {"policyName": "no-events", "validationActions": ["Deny"]}});
    let binding = w.create(admission("ValidatingAdmissionPolicyBinding").with(binding));
    let probe = || {
        object("v1", "Event", "pr-quiet", &unique("probe")).with(json!({"involvedObject": {"namespace": "pr-quiet"}}))
    };
    eventually("the refusal", || w.try_create(probe()).message().contains("no-events"));
    let tenant = w.owner(careful.name());
    w.patch(&tenant, json!({}).annotated(KEEP_DEPENDENTS, "true"));
    let data = w.give(&tenant, claim(careful.name(), "data"));

    w.create(expiring("previews", json!({"kind": "Namespace", "names": ["pr-*"]}), json!({"after": "1s"})));
    assert_contains(wait_held(&w, &quiet, "Denied").text("/message"), &["does not expire without a notice"]);
    assert_contains(wait_held(&w, &careful, "InUse").text("/message"), &[&data.reference()]);

    let freed = Timestamp::now();
    w.delete(&binding);
    wait_expired(&w, &quiet, freed);
    w.assert_alive([&careful, &data]);
}

#[test]
fn only_by_the_will_of_someone_who_may_delete_it() {
    let w = World::bare();
    let _collector = w.run("");
    let editor = w.user(&[rule("get create update patch", "*", "*")]);
    let unbounded = w.try_create(expiring("all", json!({"kind": "Secret"}), json!({"after": "1d"})));
    assert_contains(unbounded.message(), &["needs owner.names or owner.selector"]);
    let owner = json!({"kind": "Secret", "selector": {"matchLabels": {"trial": "yes"}}});
    let policy = w.create(expiring("trials", owner, json!({"after": "1d"})));
    w.wait_condition(&policy, "Ready", "True");

    let plain = || secret("default", &unique("secret"));
    let trial = || plain().labelled("trial", "yes");
    let instance = || editor.order("default", &template(json!([]), [config_map("", "a")]));
    let parent = w.create(plain());
    let without = |section: &str, key: &str| json!({"metadata": {section: {key: null}}});
    let changes = [
        (trial(), json!({}).annotated(EXPIRES, "1h")),
        (trial().annotated(EXPIRES, "never"), json!({}).annotated(EXPIRES, "1h")),
        (trial().annotated(EXPIRES, "never"), without("annotations", EXPIRES)),
        (trial().labelled(EXPIRES, "never"), without("labels", EXPIRES)),
        (plain(), json!({}).labelled("trial", "yes")),
        (trial().kept(), without("annotations", KEEP)),
        (trial().annotated(KEEP_DEPENDENTS, "true"), without("annotations", KEEP_DEPENDENTS)),
        (trial().controlled_by(&parent), json!({"metadata": {"ownerReferences": null}})),
    ];
    let is_refused = |reply: Reply| reply.code == 403 && reply.message().contains("needs permission to delete");
    for (object, change) in changes {
        let object = w.create(object);
        assert!(is_refused(editor.try_patch(&object, change.clone())), "{change}");
        w.patch(&object, change);
    }
    assert!(is_refused(editor.try_create(trial().annotated(EXPIRES, "1h"))));
    assert!(is_refused(editor.try_create(instance().annotated(EXPIRES, "1h"))));
    assert!(is_refused(editor.try_patch(&editor.create(instance()), json!({}).annotated(EXPIRES, "1h"))));
    editor.patch(&editor.create(trial()), json!({}).labelled("other", "a").kept());
    editor.patch(&editor.create(plain()), json!({}).annotated(EXPIRES, "1h"));

    let owner =
        json!({"group": "kube-tether.dev", "kind": "TemplateInstance", "selector": {"matchLabels": {"slow": "yes"}}});
    w.wait_condition(&w.create(expiring("instances", owner, json!({"notice": "7d"}))), "Ready", "True");
    let slow = w.patch(&editor.create(instance()), json!({}).labelled("slow", "yes"));
    assert!(is_refused(editor.try_patch(&slow, without("labels", "slow"))), "it would fall to the built-in terms");
    w.wait_condition(&policy, "Ready", "True");

    // Without its rule, nothing expires.
    let binding = "compiled-expiry.kube-tether.dev";
    w.delete(&object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", binding));
    w.wait_until(&policy, "the cause", |now| now.condition("Guarded").text("/message").contains(binding));
    let unguarded = w.create_owner(trial().annotated(EXPIRES, LONG_AGO));
    wait_held(&w, &unguarded, "Unguarded");
}

#[test]
fn also_a_trial_instance_of_a_template() {
    let w = templates_world();
    let home = w.namespace();
    let trial = template(json!([]), [config_map("", "made")]);
    assert_contains(&w.new_instance(&trial, "trial --expires soon").exits(2).stderr, &["a duration from creation"]);
    let noticed = |name: &str| {
        w.new_instance(&trial, format!("{name} -n {home} --expires 1s --wait")).ok();
        let instance = w.get(&template_instance(&home, name));
        let has_notice = |record: &Value| record["status"]["expiry"]["notice"].is_object();
        let record = w.wait_until(&record_of(&instance), "the notice", has_notice);
        let notice = &record["status"]["expiry"]["notice"];
        assert!(time(notice, "/until") >= time(notice, "/sentAt") + Duration::from_mins(59));
        instance
    };

    // As if the hour had passed.
    let first = noticed("first");
    let past = "2020-01-01T00:00:00Z";
    w.patch_status(&record_of(&first), json!({"expiry": {"notice": {"sentAt": past, "until": past}}}));
    w.wait_gone(&first);
    w.assert_gone([&config_map(&home, "made")]);

    let instance = noticed("trial");
    // A written policy replaces the built-in terms.
    let owner = json!({"group": "kube-tether.dev", "kind": "TemplateInstance", "names": ["trial"]});
    let policy = w.create(expiring(&unique("trials"), owner, json!({})));
    w.wait_condition(&policy, "Ready", "True");
    let moved = Timestamp::now();
    w.patch(&instance, json!({}).annotated(EXPIRES, "2s"));
    wait_expired(w, &instance, moved);
    w.assert_gone([&config_map(&home, "made")]);
    w.delete(&policy);
}
