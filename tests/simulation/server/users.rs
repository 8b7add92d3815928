//! What people and other programs do to the cluster.

use serde_json::json;

use super::resources::Resource;
use super::{ADMISSION, Server, render};
use crate::clock::{now, whole_second};
use crate::history::{Mark, Setting};
use crate::world::{Author, Expires, HelmMark, Kind, NAMES, Name, OWNER_KINDS, Parent, Stamp, Thing};

/// The binding of the admission rule that guards the policies' marks.
const RULE: &str = "compiled-marks.kube-tether.dev";

impl Server {
    pub fn create_marked(&mut self, name: Name, marks: &[Mark]) {
        self.create(name, self.marked(name, Thing::default(), marks));
    }

    pub fn mark(&mut self, name: Name, marks: &[Mark]) {
        if let Some(&thing) = self.world.get(name) {
            let marked = self.marked(name, thing, marks);
            self.edit(name, |thing| *thing = marked);
        }
    }

    pub fn ask_to_delete(&mut self, name: Name) {
        self.delete(name);
    }

    pub fn force_out(&mut self, name: Name) {
        self.delete(name);
        self.edit(name, |thing| {
            thing.finalized = false;
            thing.held = false;
        });
    }

    pub fn copy(&mut self, original: Name, name: Name) {
        if let Some(&Thing { labels, names, keep, stamp, .. }) = self.world.get(original) {
            let stamp = if stamp == Stamp::None { stamp } else { Stamp::Foreign };
            self.create(name, Thing { labels, names, keep, stamp, ..Thing::default() });
        }
    }

    pub fn restore(&mut self, name: Name, which: u8) {
        if let Some(last) = self.last[name as usize] {
            // Velero labels what is in a Namespace, and never the Namespace.
            let restore = if name.kind() == Kind::Namespace { None } else { Some(which) };
            self.create(name, Thing { restore, author: Author::Operator, adopted: false, parent: None, ..last });
        }
    }

    pub fn restore_record(&mut self, name: Name) {
        if self.world.get(name).is_none()
            && let Some(owner) = self.last[name as usize]
            && let Some(record) = self.store.get(Resource::Records, "", &render::uid(owner.id))
        {
            self.store.remove(Resource::Records, "", &record.name);
            let restored = self.add(Resource::Records, record.json.clone());
            self.oracle.recorded(None, owner.id, &restored.json);
        }
    }

    pub fn set_policy(&mut self, kind: Kind, setting: Setting, on: bool) {
        let policy = &mut self.world.policies[kind as usize];
        let field = match setting {
            Setting::Deleted => &mut policy.is_deleted,
            Setting::Report => &mut policy.reports,
            Setting::Delay => &mut policy.delays,
            Setting::Stamp => &mut policy.needs_stamp,
            Setting::NoNames => &mut policy.ignores_names,
            Setting::Expiry => &mut policy.expires,
            Setting::Immediately => &mut policy.starts_at_once,
        };
        if std::mem::replace(field, on) != on {
            self.store_policies(kind);
        }
    }

    pub fn add_the_helm_policy(&mut self) {
        self.world.reads_helm = true;
        self.store_policies(Kind::Namespace);
    }

    pub fn remove_the_rule(&mut self, on: bool) {
        if std::mem::replace(&mut self.world.lacks_the_rule, on) == on {
            return;
        }
        if on {
            self.store.remove(Resource::RuleBindings, "", RULE);
        } else {
            let kind = Resource::RuleBindings.names().kind;
            let shipped = ADMISSION.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == RULE);
            self.add(Resource::RuleBindings, shipped.unwrap().clone());
        }
        self.note_a_change();
    }

    pub fn pause(&mut self, on: bool) {
        if std::mem::replace(&mut self.world.is_paused, on) != on {
            self.set_safeguard("pause", on, json!({"paused": true}));
        }
    }

    pub fn protect_work(&mut self, on: bool) {
        if std::mem::replace(&mut self.world.protects_work, on) != on {
            self.set_safeguard("work", on, json!({"protectNamespaces": ["w*"]}));
        }
    }

    fn set_safeguard(&mut self, name: &str, on: bool, spec: serde_json::Value) {
        if on {
            self.add(Resource::Safeguards, json!({"metadata": {"name": name}, "spec": spec}));
        } else {
            self.store.remove(Resource::Safeguards, "", name);
        }
        self.note_a_change();
    }

    /// Takes away every true reason for an owner to wait.
    pub fn give_way(&mut self) {
        self.pause(false);
        self.remove_the_rule(false);
        for kind in OWNER_KINDS {
            self.set_policy(kind, Setting::Deleted, false);
        }
        for name in NAMES {
            self.mark(name, &[Mark::Free]);
            if name.kind() == Kind::Namespace {
                self.mark(name, &[Mark::DeleteContents]);
            }
            if name.kind().cannot_be_made_again() {
                self.edit(name, |thing| thing.parent = None);
            }
        }
    }

    /// An ownerReference cannot lead into another namespace.
    fn reference(&self, from: Name, to: Name, controls: bool) -> Option<Parent> {
        let is_near = !to.kind().is_namespaced() || (from.kind().is_namespaced() && to.home() == from.home());
        if !is_near || to == from || to == Name::Pod {
            return None;
        }
        Some(Parent { name: to, id: self.world.get(to)?.id, controls })
    }

    fn marked(&self, name: Name, mut thing: Thing, marks: &[Mark]) -> Thing {
        for mark in marks {
            match *mark {
                Mark::Label(owner) => thing.labels[owner.kind() as usize] = self.last[owner as usize].map(|it| it.id),
                Mark::ByName(owner) => thing.names = Some(owner),
                Mark::Helm(release, writer) => thing.helm = Some(HelmMark { release, writer }),
                Mark::ByHand => thing.author = Author::Person,
                Mark::Exposed => thing.author = Author::Expose,
                Mark::Stamp => thing.stamp = Stamp::Own,
                Mark::Strip => {
                    thing.labels = Default::default();
                    thing.names = None;
                    thing.helm = None;
                    thing.stamp = Stamp::None;
                }
                Mark::Keep(which) => thing.keep = Some(which),
                Mark::Unkeep => thing.keep = None,
                Mark::ChildOf(to) => thing.parent = self.reference(name, to, false),
                Mark::ControlledBy(to) => thing.parent = self.reference(name, to, true),
                Mark::Replica => thing.replica = true,
                Mark::Adopted => thing.adopted = true,
                Mark::Held => thing.held = true,
                Mark::Locked => thing.locked = true,
                Mark::Free => {
                    thing.held = false;
                    thing.locked = false;
                }
                Mark::Finalized => thing.finalized = true,
                Mark::Select(on) => thing.selected = on,
                Mark::KeepDependents(on) => thing.keep_dependents = on,
                Mark::ExpiresIn(time) => thing.expires = Some(Expires::At(whole_second(now() + time))),
                Mark::Expires(value) => thing.expires = value,
                Mark::SkipDelay => thing.skip_delay = true,
                Mark::DeleteContents => thing.delete_contents = true,
            }
        }
        thing
    }
}
