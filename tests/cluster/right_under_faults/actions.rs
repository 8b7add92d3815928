//! Plays a seed's script, as users whose API server never fails.

use std::sync::{Arc, Mutex};

use super::Run;
use super::generator::{Action, Mark, Script, Slot, Step};
use super::model::{KEEP_MARKS, LOCKED, POLICIES, REPLICA, RESTORE, policy_of};
use crate::support::*;

const THEIR_FINALIZER: &str = "example.com/held";

pub struct Users {
    run: Arc<Run>,
    script: Script,
    /// The last object that was created under each name, which may be gone.
    created: Mutex<Vec<Option<Value>>>,
}

impl Users {
    pub fn new(run: &Arc<Run>, script: Script) -> Arc<Self> {
        Arc::new(Self { run: run.clone(), created: Mutex::new(vec![None; script.names.len()]), script })
    }

    pub fn play(self: &Arc<Self>) {
        for step in self.script.steps.clone() {
            match step {
                Step::Do(slot, action) => self.act(slot, &action),
                Step::Ambush(awaited, method, slot, action) => {
                    let users = self.clone();
                    self.run.faults.ambush(method, self.name(awaited).path(), move || users.act(slot, &action));
                }
                Step::Stall(slot) => self.run.faults.stall(&self.script.names[slot]),
                Step::AwaitFinalizers => self.await_finalizers(),
                Step::Pause(time) => std::thread::sleep(time),
            }
        }
    }

    /// Takes away every true reason for a cleanup to be blocked.
    pub fn give_way(&self) {
        for (slot, name) in self.script.names.iter().enumerate() {
            self.act(slot, &Action::Free);
            if matches!(name.text("/kind"), "Namespace" | "CustomResourceDefinition") {
                self.act(slot, &Action::Mark(Mark::DeleteContents));
            }
            if name["kind"] == "PersistentVolumeClaim" {
                self.edit(slot, |now| now.with(json!({"metadata": {"ownerReferences": null}})));
            }
        }
    }

    /// Users do not wait long, so some owners are deleted before the collector has seen them.
    fn await_finalizers(&self) {
        let start = Instant::now();
        for owner in self.created.lock().unwrap().clone().iter().flatten().filter(|made| policy_of(made).is_some()) {
            let guarded = || self.run.history.latest(owner).is_some_and(|now| now.has_finalizer(FINALIZER));
            eventually("a finalizer", || guarded() || start.elapsed().as_secs() >= 8);
        }
    }

    /// With the name that the server has generated, if it has.
    fn name(&self, slot: Slot) -> Value {
        self.created.lock().unwrap()[slot].clone().unwrap_or_else(|| self.script.names[slot].clone())
    }

    fn get(&self, slot: Slot) -> Option<Value> {
        Some(self.name(slot)).filter(|name| !name.name().is_empty()).and_then(|name| self.run.admin.try_get(&name))
    }

    fn act(&self, slot: Slot, action: &Action) {
        match action {
            Action::Create(marks) => self.create(slot, marks),
            // A collector that is already at work cannot know of a later wish.
            Action::Mark(Mark::KeepDependents) => {
                self.edit(slot, |now| if now.is_terminating() { now } else { self.marked(now, Mark::KeepDependents) })
            }
            Action::Mark(mark) => self.edit(slot, |now| self.marked(now, *mark)),
            Action::Unlabel => {
                let labels = || POLICIES.iter().flat_map(|policy| policy.by_name.into_iter().chain([policy.label]));
                self.edit(slot, |now| labels().fold(now, |now, label| without(now, "labels", label)));
            }
            Action::Unkeep => {
                self.edit(slot, |now| KEEP_MARKS.iter().fold(now, |now, (key, _)| without(now, "annotations", key)));
            }
            Action::Free => self.edit(slot, |now| {
                without(keep_finalizers(now, |finalizer| finalizer != THEIR_FINALIZER), "labels", LOCKED)
            }),
            Action::Delete => self.write(slot, |now| {
                let preconditions = json!({"resourceVersion": now["metadata"]["resourceVersion"]});
                let options = json!({"propagationPolicy": "Background", "preconditions": preconditions});
                (!now.is_terminating()).then_some(("DELETE", options))
            }),
            Action::Force => {
                self.act(slot, &Action::Delete);
                self.edit(slot, |now| if now.is_terminating() { keep_finalizers(now, |_| false) } else { now });
            }
            Action::Replace(marks) => {
                self.act(slot, &Action::Force);
                self.create(slot, marks);
            }
            Action::Restore(restore) => {
                let Some(Value::Object(saved)) = self.get(slot).map(|mut now| now["metadata"].take()) else { return };
                self.act(slot, &Action::Force);
                let kept = saved.into_iter().filter(|(field, _)| ["name", "labels", "annotations"].contains(&&**field));
                let object = self.script.names[slot].clone().with(json!({"metadata": Value::from_iter(kept)}));
                self.post(slot, object.labelled(RESTORE, restore));
            }
            Action::Release => {
                let Some(owner) = self.get(slot) else { return };
                self.run.history.released_by_user(&owner);
                // It fails if the owner goes first.
                let output = self.run.admin.tether(format!("release {} --yes", owner.arguments()));
                assert!(matches!(output.code, 0 | 1), "`tether release` crashed: {output:?}");
            }
        }
    }

    fn create(&self, slot: Slot, marks: &[Mark]) {
        let object = marks.iter().fold(self.script.names[slot].clone(), |object, mark| self.marked(object, *mark));
        self.post(slot, object);
    }

    fn post(&self, slot: Slot, object: Value) {
        let created = if object["kind"] == "CustomResourceDefinition" {
            let crd = self.run.admin.create(object);
            self.run.history.follow(&instance(&crd, "", ""));
            crd
        } else {
            let reply = self.run.admin.try_create(object);
            match reply.code {
                201 => reply.body,
                // Its Namespace or CRD is going or gone, or the name is still taken.
                403 | 404 | 405 | 409 => return,
                _ => panic!("a create failed: {reply:?}"),
            }
        };
        self.created.lock().unwrap()[slot] = Some(created);
    }

    fn edit(&self, slot: Slot, change: impl Fn(Value) -> Value) {
        self.write(slot, |now| Some(change(now.clone())).filter(|new| new != now).map(|new| ("PUT", new)));
    }

    /// Each write holds for one version of the object, so the history knows exactly which changes were the users'.
    fn write(&self, slot: Slot, request: impl Fn(&Value) -> Option<(&'static str, Value)>) {
        while let Some(now) = self.get(slot) {
            let Some((method, body)) = request(&now) else { return };
            let ends = body.is_terminating() && body.items("/metadata/finalizers").is_empty();
            let reply = self.run.admin.request(method, &now.path(), body);
            match reply.code {
                200 | 202 => return self.run.history.changed_by_user(&now, ends),
                404 | 409 => {}
                _ => panic!("{method} {} failed: {reply:?}", now.reference()),
            }
        }
    }

    fn marked(&self, object: Value, mark: Mark) -> Value {
        let other = |slot: Slot| self.created.lock().unwrap()[slot].clone();
        match mark {
            Mark::Stamped(owner) => self.marked(object, Mark::Labelled(owner)).stamped(),
            Mark::Labelled(owner) => match other(owner) {
                Some(owner) => object.labelled(policy_of(&owner).unwrap().label, owner.uid()),
                None => object,
            },
            Mark::Named(owner) => {
                let owner = &self.script.names[owner];
                object.labelled(policy_of(owner).unwrap().by_name.unwrap(), owner.name())
            }
            Mark::Replica => object.annotated(REPLICA, "2020-01-01T00:00:00Z"),
            Mark::ChildOf(parent) => other(parent).map_or(object.clone(), |parent| {
                let mut child = object.controlled_by(&parent);
                child["metadata"]["ownerReferences"][0]["controller"] = false.into();
                child
            }),
            Mark::ForeignStamp => object.annotated(STAMP, "ConfigMap/left/original"),
            Mark::ControlledBy(parent) => other(parent).iter().fold(object, Json::controlled_by),
            Mark::Keep(which) => object.annotated(KEEP_MARKS[which].0, KEEP_MARKS[which].1),
            Mark::KeepDependents => object.annotated(KEEP_DEPENDENTS, "true"),
            Mark::DeleteContents => object.annotated(DELETE_CONTENTS, "true"),
            Mark::Held => add_finalizer(object, THEIR_FINALIZER),
            Mark::Locked => object.labelled(LOCKED, "true"),
            Mark::Guarded => add_finalizer(object, FINALIZER),
        }
    }
}

fn without(mut object: Value, field: &str, key: &str) -> Value {
    object["metadata"].get_mut(field).and_then(Value::as_object_mut).and_then(|entries| entries.remove(key));
    object
}

fn add_finalizer(object: Value, name: &str) -> Value {
    let finalizers = [object.items("/metadata/finalizers"), &[name.into()]].concat();
    object.with(json!({"metadata": {"finalizers": finalizers}}))
}

fn keep_finalizers(mut object: Value, keep: impl Fn(&Value) -> bool) -> Value {
    if let Some(Value::Array(finalizers)) = object["metadata"].get_mut("finalizers") {
        finalizers.retain(keep);
    }
    object
}
