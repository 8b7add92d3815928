//! Each effect, in a scene that is just large enough for it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::graph::{gates, references};
use crate::other_tools::fixtures::object;
use crate::plan::Role;
use crate::plan::fixtures::child_of;

const HOOK: &str = "ValidatingWebhookConfiguration.admissionregistration.k8s.io//check";

impl Scene {
    fn deleting(named: &str) -> Self {
        let mut scene = Self::default();
        scene.deleted = vec![scene.put(object(named, &[]), Value::Null)];
        scene
    }

    fn put(&mut self, object: Object, body: Value) -> Arc<Object> {
        let object = Arc::new(object);
        self.graph.refer(&object, references(&object, &body));
        self.gates.extend(gates(&object, &body).into_iter().map(|gate| (gate, Server::Up)));
        if is_workload(&object.kind.id) {
            self.workloads.insert(object.uid.clone(), Workload::read(&object, &body));
        }
        object
    }

    /// Makes the deleted object an owner whose dependents go in these waves.
    fn collect(&mut self, waves: &[(i32, &Arc<Object>)]) {
        let waves = waves.iter().map(|(wave, object)| (*wave, vec![Arc::clone(object)])).collect();
        let plan = Plan { waves, ..Plan::default() };
        let owner = self.deleted[0].clone();
        self.collections.push(Collection {
            owner,
            plan,
            swept: Vec::new(),
            blockers: Vec::new(),
            not_enforced: None,
            held: None,
        });
    }

    fn names(&self, effect: Effect) -> Vec<String> {
        let all = self.consequences(&self.going(|_, _| false));
        all.into_iter().filter(|it| it.effect == effect).map(|it| it.object.name).collect()
    }
}

fn webhook_for(operation: &str, resource: &str) -> Value {
    let rule = json!({"operations": [operation], "apiGroups": ["*"], "apiVersions": ["*"], "resources": [resource]});
    json!({"webhooks": [{"rules": [rule], "clientConfig": {"service": {"namespace": "a", "name": "hook"}}}]})
}

#[test]
fn what_the_collector_keeps_remains_only_if_kubernetes_leaves_it_too() {
    let mut scene = Scene::deleting("Namespace//a");
    let inside = scene.put(object("PersistentVolumeClaim/a/inside", &[]), Value::Null);
    let outside = scene.put(object("PersistentVolumeClaim/b/outside", &[]), Value::Null);
    let dependent = scene.put(object("Secret/b/dependent", &[]), Value::Null);
    scene.collect(&[(50, &dependent)]);
    scene.collections[0].plan.stays = vec![(inside, Role::Protected), (outside, Role::Protected)];
    assert_eq!(scene.names(Effect::Goes), ["a", "inside", "dependent"]);
    assert_eq!(scene.names(Effect::Remains), ["outside"]);
    scene.collections[0].not_enforced = Some("its policy only reports".into());
    assert_eq!(scene.names(Effect::Remains), ["outside", "dependent"]);
}

#[test]
fn a_blocker_holds_later_waves_and_the_owners_children_but_not_its_contents() {
    let mut scene = Scene::deleting("Namespace//a");
    let owner = scene.deleted[0].clone();
    scene.put(object("Secret/a/content", &[]), Value::Null);
    scene.put(child_of(&[&owner], None, object("Node//child", &[])), Value::Null);
    let [early, blocked, late] =
        ["Secret/b/early", "Namespace//blocked", "Secret/b/late"].map(|it| scene.put(object(it, &[]), Value::Null));
    scene.collect(&[(50, &early), (60, &blocked), (70, &late)]);
    scene.collections[0].blockers = vec![Blocker::in_use(&blocked, "Secret/blocked/keys", "it is kept")];
    let unaided = scene.going_unaided(|_, _| false);
    assert_eq!(unaided.objects().map(|it| &*it.name).collect::<Vec<_>>(), ["a", "content", "early"]);
    assert_eq!(scene.names(Effect::Goes), ["a", "content", "early", "late", "child"]);
    assert_eq!(scene.names(Effect::Hangs), ["blocked"]);
}

#[test]
fn an_api_service_goes_with_the_last_crd_of_its_group() {
    const CRD: &str = "CustomResourceDefinition.apiextensions.k8s.io/";
    let mut scene = Scene::deleting(&format!("{CRD}/shops.example.com"));
    let registered = ["kube-aggregator.kubernetes.io/automanaged=true"];
    scene.put(object("APIService.apiregistration.k8s.io//v1.example.com", &registered), Value::Null);
    assert_eq!(scene.names(Effect::Goes), ["shops.example.com", "v1.example.com"]);
    scene.put(object(&format!("{CRD}/carts.example.com"), &[]), Value::Null);
    assert_eq!(scene.names(Effect::Goes), ["shops.example.com"]);
}

#[test]
fn a_ring_of_owners_is_still_shown_under_its_namespace() {
    let mut scene = Scene::deleting("Namespace//a");
    let one = object("Secret/a/one", &[]);
    let other = object("Secret/a/other", &[]);
    scene.put(child_of(&[&other], None, one.clone()), Value::Null);
    scene.put(child_of(&[&one], None, other), Value::Null);
    let going = scene.going(|_, _| false);
    let parents: Vec<&str> = going.iter().filter_map(|it| Some(&*it.parent.as_ref()?.name)).collect();
    assert_eq!(parents, ["a", "one"]);
}

#[test]
fn a_release_leaves_what_has_its_mark_and_a_namesake_leaves_nothing() {
    let mut scene = Scene::deleting("Namespace//a");
    scene.put(object("Secret/a/record", &["owner=helm", "name=web", "status=deployed"]), Value::Null);
    for home in ["a", "b"] {
        let namespace = format!("@meta.helm.sh/release-namespace={home}");
        let mark = ["app.kubernetes.io/managed-by=Helm", "@meta.helm.sh/release-name=web", &namespace];
        scene.put(object(&format!("Node//of-{home}"), &mark), Value::Null);
    }
    scene.put(object("Node//hook", &["@helm.sh/hook=pre-install", "app.kubernetes.io/instance=web"]), Value::Null);
    assert_eq!(scene.names(Effect::Remains), ["hook", "of-a"]);
}

#[test]
fn the_parent_of_an_apply_set_leaves_its_members() {
    let mut scene = Scene::default();
    scene.deleted = vec![scene.put(object("Secret/a/set", &["applyset.kubernetes.io/id=applyset-x-v1"]), Value::Null)];
    scene.put(object("Node//member", &["applyset.kubernetes.io/part-of=applyset-x-v1"]), Value::Null);
    assert_eq!(scene.names(Effect::Remains), ["member"]);
}

#[test]
fn a_webhook_hangs_a_delete_only_for_what_goes_after_its_server() {
    let hangs = |secret_wave: i32, configuration_goes: bool| {
        let mut scene = Scene::deleting("ConfigMap/a/owner");
        let service = scene.put(object("Service/a/hook", &[]), Value::Null);
        let secret = scene.put(object("Secret/a/checked", &[]), Value::Null);
        let configuration = scene.put(object(HOOK, &[]), webhook_for("DELETE", "secrets"));
        let waves = [(30, &service), (secret_wave, &secret), (10, &configuration)];
        scene.collect(if configuration_goes { &waves } else { &waves[..2] });
        assert_eq!(scene.names(Effect::Breaks).is_empty(), configuration_goes);
        !scene.names(Effect::Hangs).is_empty()
    };
    assert_eq!([hangs(50, false), hangs(20, false), hangs(50, true)], [true, false, false]);
}

#[test]
fn a_webhook_breaks_with_the_last_workload_behind_its_service() {
    let template = json!({"spec": {"template": {"metadata": {"labels": {"app": "hook"}}}}});
    let mut scene = Scene::default();
    scene.deleted = vec![scene.put(object("Deployment.apps/a/one", &[]), template.clone())];
    scene.put(object(HOOK, &[]), webhook_for("CREATE", "*"));
    scene.selectors.insert(Name::new("", "Service", "a", "hook"), [("app", "hook")].into_iter().collect());
    assert_eq!(scene.names(Effect::Breaks), ["check"]);
    assert!(scene.names(Effect::Hangs).is_empty());
    scene.put(object("Deployment.apps/a/other", &[]), template);
    assert!(scene.names(Effect::Breaks).is_empty());
}

#[test]
fn a_finalizer_hangs_if_its_controller_may_go_first() {
    let hangs = |shop_wave: i32, group: &str| {
        let mut scene = Scene::deleting("ConfigMap/a/owner");
        let shop = Object { finalizers: ["example.com/close".into()].into(), ..object("Shop.example.com/a/it", &[]) };
        let shop = scene.put(shop, Value::Null);
        let operator = scene.put(object("Deployment.apps/a/operator", &[]), Value::Null);
        let rules = vec![json!({"apiGroups": [group], "resources": ["*"], "verbs": ["patch"]})];
        let account = Name::new("", "ServiceAccount", "a", "default");
        scene.grants.push(Grant { account, role: Name::new("", "Role", "a", "shops"), rules });
        scene.collect(&[(40, &operator), (shop_wave, &shop)]);
        !scene.names(Effect::Hangs).is_empty()
    };
    assert_eq!([hangs(50, "example.com"), hangs(20, "example.com"), hangs(50, "*")], [true, false, false]);
}
