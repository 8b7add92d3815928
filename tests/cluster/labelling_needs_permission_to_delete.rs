//! Only someone who may delete an object can hand its deletion to an owner. No controller takes part in this.

use std::sync::LazyLock;

use crate::support::*;

const OTHER: &str = "example.com/owner";
const REFUSAL: &str = "needs permission to delete";

struct Scene {
    world: World,
    /// May do anything but delete.
    editor: Client,
    /// May delete too, and has no other privilege.
    deleter: Client,
}

static SCENE: LazyLock<Scene> = LazyLock::new(|| {
    let world = World::bare();
    let editor = world.user(&[rule("get create update patch", "*", "*")]);
    let deleter = world.user(&[rule("get create update patch delete", "*", "*")]);
    world.create(policy(&crd("Tenant", true)).with(json!({"spec": {"label": OTHER}})));
    let probe = world.create(config_map("default", "probe"));
    let dry_run = format!("{}?dryRun=All", probe.path());
    eventually("the policy's label", || !editor.request("PATCH", &dry_run, marks().labelled(OTHER, "a")).is_ok());
    Scene { world, editor, deleter }
});

fn marks() -> Value {
    json!({})
}

fn without(section: &str, key: &str) -> Value {
    json!({"metadata": {section: {key: null}}})
}

fn map() -> Value {
    config_map("default", &unique("map"))
}

fn parent(uid: &str) -> Value {
    map().with(json!({"metadata": {"uid": uid}}))
}

#[track_caller]
fn needs_delete(method: &str, path: &str, body: Value) {
    let refused = SCENE.editor.request(method, path, body.clone());
    assert!(refused.code == 403 && refused.message().contains(REFUSAL), "{body}: {}", clipped(&refused));
    let allowed = SCENE.deleter.request(method, path, body);
    assert!(allowed.is_ok(), "{}", clipped(&allowed));
}

fn clipped(reply: &Reply) -> String {
    format!("{reply:?}").chars().take(1000).collect()
}

/// Checks that on a new `object`, `patch` takes the right to delete.
#[track_caller]
fn guarded(object: Value, patch: Value) {
    needs_delete("PATCH", &SCENE.world.create(object).path(), patch);
}

/// Checks that someone who may not delete can create `object` and then `patch` it.
#[track_caller]
fn free(object: Value, patch: Value) {
    SCENE.editor.patch(&SCENE.editor.create(object), patch);
}

#[test]
fn to_give_an_object_an_owner_or_another_owner() {
    for key in [OWNER, OTHER] {
        guarded(map(), marks().labelled(key, "a"));
        guarded(map().labelled(key, ""), marks().labelled(key, "a"));
        guarded(map().labelled(key, "a"), marks().labelled(key, "b"));
        guarded(map().kept(), marks().labelled(key, "a"));
        guarded(cluster_role(&unique("a:b c")), marks().labelled(key, "a"));
        guarded(map().controlled_by(&parent("a")), marks().labelled(key, "a"));

        free(map(), marks().labelled(key, ""));
        free(map().labelled(key, "a").stamped(), without("labels", key));
        free(map().labelled(key, "a").stamped(), without("annotations", STAMP));
        free(map().labelled(key, "a").stamped(), json!({"data": {"a": "b"}}).annotated(DELETE_WAVE, "5").kept());
    }
}

#[test]
fn on_this_very_object() {
    let Scene { world, .. } = &*SCENE;
    let (home, away) = (world.namespace(), world.namespace());
    let user = world.user(&[rule("patch", "", "configmaps")]);
    world.grant(&user, &home, &[rule("delete", "", "configmaps").with(json!({"resourceNames": ["mine"]}))]);
    for (namespace, name, code) in [(&home, "mine", 200), (&home, "theirs", 403), (&away, "mine", 403)] {
        let object = world.create(config_map(namespace, name));
        assert_eq!(user.try_patch(&object, marks().labelled(OWNER, "a")).code, code, "{}", object.reference());
    }
}

#[test]
fn to_take_a_keep_mark_off() {
    let flux = "kustomize.toolkit.fluxcd.io/prune";
    let argo = "argocd.argoproj.io/sync-options";
    let keeps = [
        (KEEP, "true"),
        (KEEP, "\u{a0} TRUE\n"),
        ("helm.sh/resource-policy", "Keep"),
        (argo, "Validate=false,Delete=false"),
        (argo, "Prune=false"),
        (flux, "disabled"),
    ];
    for key in [OWNER, OTHER] {
        let dependent = || map().labelled(key, "a");
        for (mark, value) in keeps {
            guarded(dependent().annotated(mark, value), without("annotations", mark));
            guarded(dependent().annotated(mark, value), marks().annotated(mark, "false"));
            free(map().annotated(mark, value), without("annotations", mark));
        }
        guarded(dependent().labelled(flux, "disabled"), without("labels", flux));
        free(dependent().kept().labelled(flux, "disabled"), without("labels", flux));
        free(dependent().annotated(KEEP, "no"), without("annotations", KEEP));
    }
}

#[test]
fn to_turn_a_copy_into_a_dependent() {
    for key in [OWNER, OTHER] {
        let labelled = |object: Value| object.labelled(key, "a");
        let own = |object: &Value| marks().annotated(STAMP, &object.reference());
        guarded(labelled(map()).controlled_by(&parent("b")), json!({"metadata": {"ownerReferences": null}}));
        guarded(labelled(map()).controlled_by(&parent("b")), marks().controlled_by(&parent("a")));
        guarded(labelled(map()).annotated(STAMP, "Secret/default/x"), without("annotations", STAMP));
        for object in [map(), map().annotated(STAMP, "Secret/default/x"), claim("default", &(unique("data") + "-0"))] {
            guarded(labelled(object.clone()), own(&object));
        }
    }
}

#[test]
fn to_stamp_a_generated_name() {
    let role = |prefix: &str| format!("ClusterRole.rbac.authorization.k8s.io//{prefix}*");
    let stamp = |stamp: &str| marks().labelled(OWNER, "a").annotated(STAMP, stamp);
    guarded(config_map("default", "web-*"), stamp("ConfigMap/default/web-*"));
    free(config_map("default", "web-*"), stamp("ConfigMap/default/db-*"));
    free(config_map("default", "web-*"), stamp("ConfigMap/default/*"));
    // The server cuts a generateName to 58 bytes.
    for long in ["a".repeat(70), "é".repeat(40)] {
        guarded(cluster_role(&format!("{}{}", &long[..58], unique("x"))), stamp(&role(&long)));
    }
}

#[test]
fn but_not_for_a_controller_to_copy_marks_onto_its_own_object() {
    for key in [OWNER, OTHER] {
        free(map().controlled_by(&parent("b")), marks().labelled(key, "a"));
        free(map().controlled_by(&parent("b")).labelled(key, "a"), marks().labelled(key, "c"));
        free(map(), marks().labelled(key, "a").annotated(STAMP, "Service/default/web"));
        free(claim("default", &(unique("data") + "-0")), marks().labelled(key, "a"));
    }
}

#[test]
fn through_a_subresource_too() {
    let Scene { world, editor, .. } = &*SCENE;
    let new_pod = || world.create(pod("default", &unique("pod")));
    let binding =
        |pod: &Value| object("v1", "Binding", "default", pod.name()).with(json!({"target": {"name": "node"}}));
    for key in [OWNER, OTHER] {
        needs_delete("PATCH", &format!("{}/status", new_pod().path()), marks().labelled(key, "a"));
        let space = namespace(&world.namespace());
        needs_delete("PUT", &format!("{}/finalize", space.path()), world.get(&space).labelled(key, "a"));
    }
    for patch in [marks().labelled(OWNER, "a"), marks().labelled(OTHER, "a"), marks().annotated(KEEP, "false")] {
        let pod = new_pod();
        needs_delete("POST", &format!("{}/binding", pod.path()), binding(&pod).with(patch.clone()));
        needs_delete("POST", "/api/v1/namespaces/default/bindings", binding(&new_pod()).with(patch));
    }
    editor.create(binding(&new_pod()).annotated("example.com/note", "a"));
    let deployment = world.create(workload("Deployment", "default", &unique("web")).labelled(OWNER, "a"));
    assert!(editor.request("PATCH", &format!("{}/scale", deployment.path()), json!({"spec": {"replicas": 2}})).is_ok());
}

#[test]
fn to_create_a_labelled_container_or_to_give_up_its_contents() {
    let containers: [fn() -> Value; 2] = [|| namespace(&unique("ns")), || crd("Widget", true)];
    for container in containers {
        let contents = marks().annotated(DELETE_CONTENTS, "true");
        for patch in [marks().labelled(OWNER, "a"), marks().labelled(OTHER, "a"), contents.clone()] {
            let object = container().with(patch.clone());
            needs_delete("POST", &kube_tether::sandbox::collection_path(&object), object.clone());
            SCENE.editor.patch(&object, marks().labelled("tier", "web"));
            guarded(container(), patch);
        }
    }
    let space = namespace(&SCENE.world.namespace());
    needs_delete("PATCH", &format!("{}/status", space.path()), marks().annotated(DELETE_CONTENTS, "true"));
    free(namespace("generated-*"), marks().annotated(DELETE_CONTENTS, "false"));
}

/// The policy for a CleanupPolicy's own label lets a request pass if it costs too much to evaluate.
#[test]
fn however_large_the_object_is() {
    let references = |count| {
        let reference = |n: usize| json!({"apiVersion": "v1", "kind": "K", "name": "n", "uid": n.to_string()});
        json!({"metadata": {"ownerReferences": (0..count).map(reference).collect::<Vec<_>>()}})
    };
    for count in [1000, 5000] {
        guarded(map().with(references(count)), marks().labelled(OTHER, "a"));
    }
    let long = " ".repeat(250_000);
    guarded(map().labelled(OTHER, "a").annotated(KEEP, &format!("{long}true")), marks().annotated(KEEP, &long));
    let object = config_map("default", &("a".repeat(60) + &unique("x")));
    guarded(
        object,
        marks().labelled(OTHER, "a").annotated(STAMP, &format!("ConfigMap/default/{}*", "a".repeat(250_000))),
    );
}
