//! What the collector's tests share: cheap owners, and control planes on which a test runs the only collector.

use std::sync::{LazyLock, Mutex};

use kube_tether::sandbox::collection_path;

use super::*;

/// A finalizer that no controller takes off.
pub const HOLD: &str = "example.com/hold";

/// A new owner in the shared world, of a kind with a default policy that all such owners share.
pub fn tenant() -> Value {
    world().create_owner(new_tenant("default"))
}

/// An object of that kind, not yet created.
pub fn new_tenant(namespace: &str) -> Value {
    static KIND: LazyLock<Value> = LazyLock::new(|| world().owner_kind(json!({})));
    instance(&KIND, namespace, &unique("tenant"))
}

static IDLE: Mutex<Vec<World>> = Mutex::new(Vec::new());

/// A [`World::bare`] that one test has to itself, and that is then used again without its policies and records.
pub struct Stage(Option<World>);

/// Start the collector after this, so that it ends first. A test that breaks a kind or a role needs a world of its own.
pub fn stage() -> Stage {
    let idle = IDLE.lock().unwrap().pop();
    Stage(Some(idle.unwrap_or_else(World::bare)))
}

impl std::ops::Deref for Stage {
    type Target = World;
    fn deref(&self) -> &World {
        self.0.as_ref().unwrap()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let Some(world) = self.0.take().filter(|_| !std::thread::panicking()) else { return };
        for kind in ["CleanupPolicy", "Tether", "Safeguard"] {
            must(world.request("DELETE", &collection_path(&object(API, kind, "", "")), Value::Null).result());
        }
        world.try_delete(&collector_lease());
        IDLE.lock().unwrap().push(world);
    }
}

pub fn collector_lease() -> Value {
    object("coordination.k8s.io/v1", "Lease", "kube-tether", "kube-tether")
}

impl World {
    /// Creates `object` with the label of `owner`.
    #[track_caller]
    pub fn give(&self, owner: &Value, object: Value) -> Value {
        self.create(object.owned_by(owner))
    }

    /// Creates a ConfigMap of `owner`.
    #[track_caller]
    pub fn dependent(&self, owner: &Value) -> Value {
        self.give(owner, config_map("default", &unique("dependent")))
    }

    /// Creates a ConfigMap of `owner` that stays terminating until [`Self::unhold`].
    #[track_caller]
    pub fn held_dependent(&self, owner: &Value) -> Value {
        self.give(owner, config_map("default", &unique("held")).with_finalizers(&[HOLD]))
    }

    /// Takes [`HOLD`] off, and no other finalizer.
    #[track_caller]
    pub fn unhold(&self, object: &Value) {
        let index = self.get(object).items("/metadata/finalizers").iter().position(|name| name == HOLD).unwrap();
        let path = format!("/metadata/finalizers/{index}");
        self.patch(object, json!([{"op": "test", "path": path, "value": HOLD}, {"op": "remove", "path": path}]));
    }

    #[track_caller]
    pub fn wait_terminating(&self, object: &Value) {
        self.wait_until(object, "a delete", Json::is_terminating);
    }

    /// Waits until the owner's record lists the kind of `dependent`.
    #[track_caller]
    pub fn wait_seen(&self, owner: &Value, dependent: &Value) {
        let is_its = |kind: &Value| kind["kind"] == dependent["kind"] && kind.text("/group") == dependent.group();
        self.wait_until(&record_of(owner), "the kind", |record| record.items("/status/kinds").iter().any(is_its));
    }

    #[track_caller]
    pub fn assert_gone<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) {
        for object in objects {
            assert!(!self.exists(object), "{} was left", object.reference());
        }
    }

    #[track_caller]
    pub fn assert_alive<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) {
        for object in objects {
            assert!(self.is_alive(object), "{} was deleted", object.reference());
        }
    }

    /// Checks that each object is alive, without the owner label and without a stamp.
    #[track_caller]
    pub fn assert_let_go<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) {
        for object in objects {
            self.assert_alive([object]);
            let now = self.get(object);
            assert_eq!((now.label(OWNER), now.annotation(STAMP)), (None, None), "{}", object.reference());
        }
    }
}
