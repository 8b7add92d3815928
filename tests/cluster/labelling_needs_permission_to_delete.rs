//! Only someone who may delete an object can hand its deletion to an owner. No controller runs meanwhile.

use std::sync::LazyLock;

use crate::support::*;

/// The label of a policy that no collector has seen.
const OTHER: &str = "example.com/owner";
/// The label of a policy that a collector has compiled, and the label in which that policy reads a name.
const COMPILED: &str = "example.com/compiled-owner";
const NAME: &str = "example.com/tenant";
const KEYS: [&str; 4] = [OWNER, OTHER, COMPILED, NAME];
/// A second mapping of that policy reads these two annotations on objects that are labelled `by=helm`.
const RELEASE: [&str; 2] = ["example.com/release-name", "example.com/release-namespace"];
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
    let by_name = json!([
        {"name": {"label": NAME}, "namespace": {"value": "default"}},
        {"name": {"annotation": RELEASE[0]}, "namespace": {"annotation": RELEASE[1]}, "selector": {
            "matchLabels": {"by": "helm"}, "matchExpressions": [{"key": "spared", "operator": "DoesNotExist"}],
        }},
    ]);
    let collector = world.run("");
    crate::guards::wait_compiled(&world, &world.owner_kind(json!({"label": COMPILED, "byName": by_name})));
    collector.kill();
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

/// The owner that each of the keys names with the value `uid`.
fn parent(uid: &str) -> Value {
    object("example.com/v1", "Tenant", "default", uid).with(json!({"metadata": {"uid": uid}}))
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
    for key in KEYS {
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
    let home = world.namespace();
    let away = world.namespace();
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
        (KEEP, ""),
        ("client.lifecycle.config.k8s.io/deletion", "detach"),
        (KEEP, "\u{a0} TRUE\n"),
        (argo, "Delete=confirm"),
        ("kustomize.toolkit.fluxcd.io/reconcile", "Disabled"),
        ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
        ("kapp.k14s.io/delete-strategy", "orphan"),
        (argo, "Validate=false,Delete=false"),
        (argo, "Prune=false"),
        (flux, "disabled"),
    ];
    for key in KEYS {
        let dependent = || map().labelled(key, "a");
        for (mark, value) in keeps {
            guarded(dependent().annotated(mark, value), without("annotations", mark));
            guarded(dependent().annotated(mark, value), marks().annotated(mark, "false"));
            free(map().annotated(mark, value), without("annotations", mark));
        }
        let helm = "helm.sh/resource-policy";
        let wrangler = "objectset.rio.cattle.io/prune";
        guarded(dependent().annotated(helm, "retain"), without("annotations", helm));
        free(dependent().annotated(helm, "keep"), marks().annotated(helm, "retain"));
        guarded(dependent().labelled(wrangler, "false"), marks().labelled(wrangler, "true"));
        guarded(dependent().labelled(flux, "disabled"), without("labels", flux));
        free(dependent().kept().labelled(flux, "disabled"), without("labels", flux));
        guarded(dependent().labelled(KEEP, "yes"), without("labels", KEEP));
        free(dependent().annotated(KEEP, "false"), without("annotations", KEEP));
    }
}

#[test]
fn to_change_who_wrote_a_mark() {
    let create_as = |manager: &str, object: Value| {
        let path = format!("{}?fieldManager={manager}", kube_tether::sandbox::collection_path(&object));
        SCENE.world.request("POST", &path, object).result().unwrap()
    };
    let apply = |client: &Client, manager: &str, object: &Value| {
        let command = client.command(program("kubectl"), format!("apply --server-side --field-manager={manager} -f -"));
        run(command, object.to_string())
    };
    let entries = |entries: Value| json!({"metadata": {"managedFields": entries}});
    for key in KEYS {
        let exposed = || create_as("kubectl-expose", map().labelled(key, "a"));
        needs_delete("PATCH", &exposed().path(), entries(json!([{}])));
        let renamed = exposed();
        let entry = renamed["metadata"]["managedFields"][0].clone().with(json!({"manager": "helm"}));
        needs_delete("PATCH", &renamed.path(), entries(json!([entry])));

        let object = map().labelled(key, "a");
        create_as("kubectl-expose", object.clone());
        assert_contains(&apply(&SCENE.editor, "helm", &object).failure(), &[REFUSAL]);
        apply(&SCENE.deleter, "helm", &object).ok();

        let data = SCENE.world.create(claim("default", &(unique("data") + "-0")));
        let label = format!("label {} {key}=a --field-manager=helm", data.arguments());
        assert_contains(&SCENE.editor.kubectl(label).failure(), &[REFUSAL]);
    }
    // Others may write other fields, even so many that the server merges the oldest entries.
    let busy = create_as("operator", map().labelled(OWNER, "a"));
    for n in 0..11 {
        SCENE.editor.kubectl(format!("label {} key-{n}=a --field-manager=manager-{n}", busy.arguments())).ok();
    }
    free(map().with(json!({"data": {"a": "b"}})), entries(json!([{}])));
    let last_applied = "kubectl.kubernetes.io/last-applied-configuration";
    guarded(map().labelled(NAME, "a").annotated(last_applied, "{}"), without("annotations", last_applied));
}

#[test]
fn to_turn_a_copy_into_a_dependent() {
    for key in KEYS {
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
fn to_take_away_anything_else_that_spares_an_object() {
    let replicated = "replicator.v1.mittwald.de/replicated-at";
    let restore = "velero.io/restore-name";
    let references = |uids: &[&str]| {
        let reference = |uid| json!({"apiVersion": "v1", "kind": "Secret", "name": uid, "uid": uid});
        json!({"metadata": {"ownerReferences": uids.iter().map(reference).collect::<Vec<_>>()}})
    };
    for key in KEYS {
        let dependent = || map().labelled(key, "a");
        let replica = || dependent().annotated(replicated, "now");
        guarded(replica(), without("annotations", replicated));
        guarded(replica(), marks().annotated("replicator.v1.mittwald.de/replicate-from", "a/b"));
        guarded(
            dependent().labelled("generate.kyverno.io/policy-name", "p"),
            without("labels", "generate.kyverno.io/policy-name"),
        );
        let copy = replica();
        guarded(copy.clone(), marks().annotated(STAMP, &copy.reference()));
        free(replica(), marks().annotated(replicated, "later").labelled(key, "b"));
        free(replica().stamped(), without("annotations", replicated));

        guarded(dependent().with(references(&["x", "y"])), references(&["x"]));
        guarded(dependent().with(references(&["x"])), references(&["y"]));
        free(dependent().with(references(&["x"])), references(&["y", "x"]));
        free(dependent().stamped().with(references(&["x"])), references(&[]));
        free(dependent().with(references(&["x"])), references(&[]).kept());

        guarded(dependent().stamped().labelled(restore, "r"), without("labels", restore));
        guarded(dependent().labelled(restore, "r"), marks().labelled(restore, "s"));
        guarded(dependent().labelled(restore, "r"), marks().annotated("kube-tether.dev/adopted", "uid"));

        let spec =
            json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/a"}});
        let volume =
            || object("v1", "PersistentVolume", "", &unique("pv")).labelled(key, "a").with(json!({"spec": spec}));
        let claimed = |by: Value| json!({"spec": {"claimRef": by}});
        guarded(volume().with(claimed(json!({"namespace": "a", "name": "b"}))), claimed(Value::Null));
        free(volume(), claimed(json!({"namespace": "a", "name": "b"})));
    }
}

#[test]
fn to_take_an_object_from_one_of_its_two_owners() {
    for (one, other) in [(OWNER, OTHER), (OWNER, COMPILED), (OWNER, NAME), (COMPILED, NAME)] {
        let shared = || map().labelled(one, "a").labelled(other, "b").stamped();
        guarded(shared(), without("labels", one));
        guarded(shared(), without("labels", other));
        guarded(shared(), without("annotations", STAMP));
        guarded(shared(), marks().controlled_by(&parent("a")));
        free(shared(), json!({"metadata": {"labels": {one: null, other: null}}}));
        free(shared(), marks().kept());
    }
}

#[test]
fn to_complete_a_name_or_to_come_under_its_selector() {
    let [name, namespace] = RELEASE;
    let named = || marks().annotated(name, "a").annotated(namespace, "b");
    let whole = || map().with(named()).labelled("by", "helm");
    guarded(map().labelled("by", "helm"), named());
    guarded(map().labelled("by", "helm").annotated(name, "a"), marks().annotated(namespace, "b"));
    guarded(map().with(named()), marks().labelled("by", "helm"));
    guarded(whole().labelled("spared", ""), without("labels", "spared"));
    guarded(whole(), marks().annotated(namespace, "c"));
    free(map().labelled("by", "helm"), marks().annotated(name, "a"));
    free(map(), named());
    free(whole(), without("labels", "by"));

    let flux = "kustomize.toolkit.fluxcd.io/name";
    guarded(whole().labelled(flux, "apps"), without("labels", flux));
    guarded(
        whole().annotated("argocd.argoproj.io/tracking-id", "a"),
        marks().annotated("argocd.argoproj.io/tracking-id", "b"),
    );
    free(map().labelled(OWNER, "a").labelled(flux, "apps"), without("labels", flux));
    // As an upgrade of a chart does.
    free(whole().labelled(flux, "apps"), json!({"data": {"a": "b"}}).labelled("helm.sh/chart", "shop-2.0.0"));

    let space = self::namespace(&unique("ns")).with(named()).labelled("by", "helm");
    needs_delete("POST", "/api/v1/namespaces", space);
    let pod = SCENE.world.create(pod("default", &unique("pod")).with(named()));
    let binding = object("v1", "Binding", "default", pod.name()).with(json!({"target": {"name": "node"}}));
    needs_delete("POST", &format!("{}/binding", pod.path()), binding.labelled("by", "helm"));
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
    for key in [OWNER, OTHER, COMPILED] {
        free(map().controlled_by(&parent("b")), marks().labelled(key, "a"));
        free(map().controlled_by(&parent("b")).labelled(key, "a"), marks().labelled(key, "c"));
    }
    // That reference may hold the UID of the owner named a.
    guarded(map().controlled_by(&parent("b")), marks().labelled(NAME, "a"));
    for key in KEYS {
        free(map().controlled_by(&parent("b")).labelled(key, "a"), marks().labelled("tier", "web"));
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
    for key in KEYS {
        needs_delete("PATCH", &format!("{}/status", new_pod().path()), marks().labelled(key, "a"));
        let space = namespace(&world.namespace());
        needs_delete("PUT", &format!("{}/finalize", space.path()), world.get(&space).labelled(key, "a"));
    }
    for patch in KEYS.map(|key| marks().labelled(key, "a")).into_iter().chain([marks().annotated(KEEP, "false")]) {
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
        for patch in KEYS.map(|key| marks().labelled(key, "a")).into_iter().chain([contents]) {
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
    for count in [100, 5000] {
        guarded(map().with(references(count)).labelled(OTHER, "a"), references(count - 1));
        guarded(map().with(references(count)), marks().labelled(OTHER, "a"));
    }
    let long = " ".repeat(250_000);
    guarded(map().labelled(OTHER, "a").annotated(KEEP, &long), marks().annotated(KEEP, "false"));
    let argo = "argocd.argoproj.io/sync-options";
    guarded(
        map().labelled(OTHER, "a").annotated(argo, &format!("{long}Prune=confirm")),
        marks().annotated(argo, &long),
    );
    let object = config_map("default", &("a".repeat(60) + &unique("x")));
    guarded(
        object,
        marks().labelled(OTHER, "a").annotated(STAMP, &format!("ConfigMap/default/{}*", "a".repeat(250_000))),
    );
}
