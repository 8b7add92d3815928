//! The API server in memory, and Kubernetes' own collectors. Every change goes to the oracle.

mod api;
pub mod network;
pub mod render;
pub mod resources;
mod store;
mod users;

use std::rc::Rc;
use std::sync::LazyLock;

use resources::Resource;
use serde_json::{Value, json};
use store::{Store, Stored};

use crate::clock::{Ms, now};
use crate::diary::tell;
use crate::oracle::Oracle;
use crate::world::{Kind, NAMES, Name, OWNER_KINDS, Thing, World};

/// How long Kubernetes takes to see to a Namespace's contents, or to a child.
const CONTROLLERS: Ms = 50;
const HELM_POLICY: &str = "helm-releases";

static ADMISSION: LazyLock<Vec<Value>> =
    LazyLock::new(|| serde_saphyr::from_multiple(include_str!("../../../deploy/base/admission.yaml")).unwrap());

#[derive(Default)]
pub struct Server {
    pub world: World,
    pub oracle: Oracle,
    store: Store,
    /// The last object of each name, which may be gone.
    pub last: [Option<Thing>; NAMES.len()],
    pub controllers_at: Option<Ms>,
}

impl Server {
    /// A cluster with kube-tether installed, and a policy for each kind of owner.
    pub fn new() -> Self {
        let mut server = Self::default();
        for crd in resources::crds() {
            server.add(Resource::Crds, crd);
        }
        for object in ADMISSION.iter() {
            let is_a_rule = object["kind"] == Resource::Rules.names().kind;
            server.add(if is_a_rule { Resource::Rules } else { Resource::RuleBindings }, object.clone());
        }
        let home = json!({"metadata": {"name": "home"}, "status": {"phase": "Active"}});
        server.add(Resource::Of(Kind::Namespace), home);
        for kind in OWNER_KINDS {
            server.store_policies(kind);
        }
        server
    }

    /// Creates an object that is none of the world's things.
    fn add(&mut self, resource: Resource, mut object: Value) -> Rc<Stored> {
        object["metadata"]["uid"] = json!(format!("11111111-0000-0000-0000-{:012}", self.store.log.len()));
        object["metadata"]["creationTimestamp"] = render::stored_time(now());
        object["metadata"]["generation"] = json!(1);
        self.store.put(resource, object)
    }

    fn create(&mut self, name: Name, thing: Thing) {
        let is_open = |home| self.world.get(home).is_some_and(|home| !home.is_terminating());
        if self.world.get(name).is_none() && name.home().is_none_or(is_open) {
            let id = self.oracle.born(name);
            self.put(name, Thing { id, created: now(), deleted: None, ..thing });
        }
    }

    fn edit(&mut self, name: Name, change: impl FnOnce(&mut Thing)) {
        let Some(&before) = self.world.get(name) else { return };
        let mut thing = before;
        change(&mut thing);
        if before.is_terminating() {
            // It takes no new finalizer.
            thing.finalized &= before.finalized;
            thing.held &= before.held;
        }
        if thing.is_terminating() && !thing.finalized && !thing.held && name.kind() != Kind::Namespace {
            self.remove(name);
        } else if thing != before {
            self.put(name, thing);
        }
    }

    fn delete(&mut self, name: Name) {
        self.edit(name, |thing| _ = thing.deleted.get_or_insert(now()));
    }

    fn put(&mut self, name: Name, thing: Thing) {
        self.world.things[name as usize] = Some(thing);
        self.last[name as usize] = Some(thing);
        self.store.put(Resource::Of(name.kind()), render::object(name, &thing));
        self.note_a_change();
    }

    fn remove(&mut self, name: Name) {
        let thing = self.world.things[name as usize].take().unwrap();
        self.oracle.ended(thing.id);
        self.store.remove(Resource::Of(name.kind()), render::namespace(name), render::own_name(name));
        self.note_a_change();
    }

    fn note_a_change(&mut self) {
        self.oracle.note(&self.world);
        self.controllers_at.get_or_insert(now() + CONTROLLERS);
    }

    pub fn run_controllers(&mut self) {
        self.controllers_at = None;
        for name in NAMES {
            let world = &self.world;
            let Some(thing) = world.get(name) else { continue };
            let has_lost_its_parent = thing.parent.is_some_and(|parent| world.find(parent.name, parent.id).is_none());
            let is_evicted = name.home().and_then(|home| world.get(home)).is_some_and(Thing::is_terminating);
            let has_finalizers = thing.finalized || thing.held;
            if !thing.is_terminating() && (has_lost_its_parent || is_evicted) {
                tell(format_args!("    Kubernetes deletes {name:?}"));
                self.delete(name);
            } else if thing.is_terminating() && !has_finalizers && world.contents(name).next().is_none() {
                self.remove(name);
            }
        }
    }

    /// Makes the stored policies for `kind` what the world says.
    fn store_policies(&mut self, kind: Kind) {
        let policy = self.world.policies[kind as usize];
        let mut specs = vec![(Resource::Of(kind).names().plural, render::policy_spec(kind, &policy))];
        if kind == Kind::Namespace && self.world.reads_helm {
            specs.push((HELM_POLICY, render::helm_policy_spec(&policy)));
        }
        for (name, spec) in specs {
            if policy.is_deleted {
                self.store.remove(Resource::Policies, "", name);
            } else {
                self.apply_policy(name, spec);
            }
        }
        self.read_the_guards();
    }

    fn read_the_guards(&mut self) {
        let is_guarded = |name: &str| {
            let Some(policy) = self.store.get(Resource::Policies, "", name) else { return false };
            let mut conditions = policy.json["status"]["conditions"].as_array().into_iter().flatten();
            conditions.any(|it| it["type"] == "Guarded" && it["status"] == "True")
        };
        for kind in OWNER_KINDS {
            self.world.policies[kind as usize].is_guarded = is_guarded(Resource::Of(kind).names().plural);
        }
        self.world.helm_is_guarded = is_guarded(HELM_POLICY);
        self.note_a_change();
    }

    fn apply_policy(&mut self, name: &str, spec: Value) {
        match self.store.get(Resource::Policies, "", name) {
            Some(stored) if stored.json["spec"] == spec => {}
            None => _ = self.add(Resource::Policies, json!({"metadata": {"name": name}, "spec": spec})),
            Some(stored) => {
                let mut object = stored.json.clone();
                object["spec"] = spec;
                object["metadata"]["generation"] = json!(object["metadata"]["generation"].as_i64().unwrap() + 1);
                self.store.put(Resource::Policies, object);
            }
        }
    }
}
