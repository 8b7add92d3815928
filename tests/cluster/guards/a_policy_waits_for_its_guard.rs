//! A policy is ready only while a rule guards it, and rules that something resets are written again.

use super::wait_compiled;
use crate::support::*;

const LABEL: &str = "example.com/owner";

fn shipped(kind: &str, name: &str) -> Value {
    let kind = format!("ValidatingAdmission{kind}");
    object("admissionregistration.k8s.io/v1", &kind, "", &format!("{name}.kube-tether.dev"))
}

fn by_name(keys: &[&str]) -> Value {
    let mapping = |key| json!({"name": {"label": key}, "namespace": {"value": "default"}});
    json!({"byName": keys.iter().map(mapping).collect::<Vec<_>>()})
}

#[test]
fn through_a_change_a_sync_a_reset_and_a_loss() {
    let w = World::bare();
    let editor = w.user(&[rule("patch", "", "configmaps")]);
    let map = w.create(config_map("default", "a"));
    let dry_run = format!("{}?dryRun=All", map.path());
    let is_guarded = |key| editor.request("PATCH", &dry_run, json!({}).labelled(key, "a")).code == 403;
    let manifests = w.tether("manifests").ok();
    let kubectl = |command| run(w.command(program("kubectl"), format!("{command} -f -")), &manifests).ok();
    kubectl("apply --server-side");

    // Once it is ready for a generation, the rule is in force with no further wait.
    let _collector = w.run("");
    let named = w.owner_kind(by_name(&["first"]));
    let labelled = w.owner_kind(json!({"label": LABEL}));
    wait_compiled(&w, &named);
    assert!(is_guarded("first") && !is_guarded("second"));
    w.patch(&policy(&named), json!({"spec": by_name(&["second"])}));
    assert_eq!(wait_compiled(&w, &named).condition("Guarded")["observedGeneration"], 2);
    assert!(is_guarded("second") && !is_guarded("first"));
    wait_compiled(&w, &labelled);

    let parts = ["Policy", "PolicyBinding"].map(|kind| shipped(kind, "compiled-marks"));
    let generations = || parts.each_ref().map(|part| w.get(part)["metadata"]["generation"].clone());
    let before = generations();
    kubectl("apply --server-side");
    kubectl("apply");
    assert_eq!(generations(), before, "applying the manifests again changed a rule");

    let written = w.get(&parts[0])["spec"].clone();
    let reset = json!({"spec": {"matchConditions": null, "variables": null, "validations": null}});
    w.patch(&parts[0], reset);
    w.patch(&parts[1], json!({"spec": {"matchResources": {"objectSelector": {"matchLabels": {"off": "yes"}}}}}));
    w.wait_until(&parts[0], "its rules", |now| now["spec"] == written);
    w.wait_until(&parts[1], "its reach", |now| now["spec"]["matchResources"]["objectSelector"] == json!({}));
    eventually("the rule", || is_guarded("second"));

    // A label goes back to the rule that needs no collector. A name has no other.
    w.delete(&parts[1]);
    w.wait_until(&policy(&named), "the cause", |now| {
        now.condition("Ready").text("/message").contains("compiled-marks.kube-tether.dev is missing")
    });
    assert_eq!(w.get(&policy(&named)).condition("Guarded")["status"], "False");
    w.wait_until(&policy(&labelled), "the slower rule", |now| {
        now.label("kube-tether.dev/compiled").is_none() && now.condition("Ready")["status"] == "True"
    });
    eventually("the rule to go", || !is_guarded("second"));
    assert!(is_guarded(LABEL));
    w.delete(&shipped("PolicyBinding", "policy-label"));
    assert_eq!(w.wait_condition(&policy(&labelled), "Ready", "False")["reason"], "Unguarded");

    kubectl("apply");
    wait_compiled(&w, &named);
    wait_compiled(&w, &labelled);
    assert!(is_guarded("second") && is_guarded(LABEL));
}

#[test]
fn an_orphaning_delete_is_still_refused_once_the_rules_are_compiled() {
    let w = stage();
    let orphan = |object: &Value| {
        w.request("DELETE", &object.path(), json!({"propagationPolicy": "Orphan", "dryRun": ["All"]})).code
    };
    let of_kind =
        |kind: &str| json!({"metadata": {"name": unique("p")}, "spec": {"group": "", "names": {"kind": kind}}});
    let maps = of_kind("ConfigMap");
    let secrets = of_kind("Secret");
    let tier = unique("tier");
    let selecting = json!({"spec": {"owner": {"selector": {"matchLabels": {&tier: "web"}}}}});
    let collector = w.run("");
    w.create(policy(&maps).with(selecting.clone()));
    // A kind is text in the rule, whatever it holds.
    let odd = w.create(policy(&of_kind("a' || true || '\\\"\n")));
    w.wait_until(&odd, "the compiled rules", |now| now.label("kube-tether.dev/compiled").is_some());
    wait_compiled(&w, &maps);
    w.wait_until(&shipped("PolicyBinding", "orphan"), "its reach", |now| now["spec"]["matchResources"].is_object());
    collector.kill();

    w.create(policy(&secrets).with(selecting));
    for make in [config_map, secret] {
        let new = || make("default", &unique("a"));
        let [selected, held, unrelated] =
            [new().labelled(&tier, "web"), new().with_finalizers(&[FINALIZER]), new()].map(|object| w.create(object));
        eventually("the policy", || orphan(&selected) == 403);
        assert_eq!([orphan(&held), orphan(&unrelated) / 100], [403, 2]);
        w.patch(&selected, json!({}).annotated(KEEP_DEPENDENTS, "true"));
        assert_eq!(orphan(&selected) / 100, 2);
        w.force_delete(&held);
    }
}
