//! What the steps of a history do to the server.

use crate::api::{Record, ReleasedBy};
use crate::clock::{timestamp, whole_second};
use crate::history::{Mark, Setting, Step, Watch};
use crate::lifecycle::{Census, State, describe};
use crate::server::{Event, Failures, Server, with_status};
use crate::world::{Kind, NAMES, Name, Parent, Stamp, Thing};

impl Server {
    /// Takes any step that needs neither time nor a process.
    pub fn take(&mut self, step: &Step) {
        match *step {
            Step::Create(name, ref marks) => self.create(name, self.marked(name, Thing::default(), marks)),
            Step::Mark(name, ref marks) => self.mark(name, marks),
            Step::Delete(name) => self.delete(name),
            Step::Force(name) => {
                self.delete(name);
                self.edit(name, |thing| (thing.finalized, thing.held) = (false, false));
            }
            Step::Copy(original, name) => {
                if let Some(&Thing { labels, names, keep, stamp, .. }) = self.world.get(original) {
                    let stamp = if stamp == Stamp::None { stamp } else { Stamp::Foreign };
                    self.create(name, Thing { labels, names, keep, stamp, ..Thing::default() });
                }
            }
            Step::Restore(name, which) => {
                if let Some(last) = self.last[name as usize] {
                    // Velero labels what is in a Namespace, and never the Namespace.
                    let restore = (name.kind() != Kind::Namespace).then_some(which);
                    self.create(name, Thing { restore, adopted: false, parent: None, ..last });
                }
            }
            Step::RestoreRecord(name) => {
                let gone = self.last[name as usize].filter(|_| self.world.get(name).is_none());
                if let Some(record) = gone.and_then(|owner| self.records[owner.id()].clone()) {
                    let (uid, created) = (format!("{}-restored", record.uid), whole_second(self.now));
                    self.put_record(Record { uid, created, ..(*record).clone() });
                }
            }
            Step::Release(name, to_the_end) => self.release(name, to_the_end),
            Step::Policy(kind, setting, on) => {
                let policy = &mut self.world.policies[kind as usize];
                let field = match setting {
                    Setting::Deleted => &mut policy.is_deleted,
                    Setting::Report => &mut policy.reports,
                    Setting::Delay => &mut policy.delays,
                    Setting::Stamp => &mut policy.needs_stamp,
                    Setting::NoNames => &mut policy.ignores_names,
                    Setting::Immediately => &mut policy.starts_at_once,
                    Setting::Unguarded => &mut policy.is_unguarded,
                };
                if std::mem::replace(field, on) != on {
                    self.policies = self.stock.policies(self.world.policies);
                    self.changed();
                    self.publish(Watch::Policies, Event::Policies(self.policies.clone()));
                }
            }
            Step::Pause(on) => self.safeguard(on, self.world.protects_work),
            Step::Protect(on) => self.safeguard(self.world.is_paused, on),
            Step::Lag(watch, true) => self.lagging.push(watch),
            Step::Lag(watch, false) => {
                self.lagging.retain(|lagging| *lagging != watch);
                self.undelivered(watch).into_iter().for_each(|event| self.publish(watch, event));
            }
            Step::Latency(latency) => self.latency = latency,
            Step::Fail { after, count, lost } => self.failures = Failures { after, count, lost },
            Step::Unreadable(kind, on) => (self.unreadable[kind as usize], self.oracle.has_hidden_a_kind) = (on, true),
            Step::Wait(_) | Step::Ambush(_) | Step::Crash(_) | Step::Sweep => unreachable!(),
        }
    }

    pub fn stop_faults(&mut self) {
        (self.failures, self.unreadable) = Default::default();
        self.lagging.clone().into_iter().for_each(|watch| self.take(&Step::Lag(watch, false)));
    }

    /// Takes away every true reason for an owner to wait.
    pub fn give_way(&mut self) {
        self.take(&Step::Pause(false));
        for name in NAMES {
            self.mark(name, &[Mark::Free]);
            if name.kind() == Kind::Namespace {
                self.mark(name, &[Mark::DeleteContents]);
            }
            if name.can_own() {
                self.take(&Step::Policy(name.kind(), Setting::Deleted, false));
                self.take(&Step::Policy(name.kind(), Setting::Unguarded, false));
            }
        }
    }

    fn safeguard(&mut self, pauses: bool, protects: bool) {
        if (self.world.is_paused, self.world.protects_work) != (pauses, protects) {
            (self.world.is_paused, self.world.protects_work) = (pauses, protects);
            self.changed();
            self.publish(Watch::Safeguards, Event::Safeguards);
        }
    }

    fn release(&mut self, name: Name, to_the_end: bool) {
        let Some((owner, id)) = self.get(name).zip(self.world.get(name).map(|owner| owner.id)) else { return };
        let protection = self.stock.safeguards(&self.world).protection.clone();
        let Some(policy) = self.policies.governing(&owner, &protection).cloned() else { return };
        let record = self.create_record(&owner);
        let mut status = record.status.clone();
        if !record.is_evidence() {
            describe(&mut status, &record.uid, &owner, &policy, &Census::default());
        }
        State::Released(ReleasedBy::Person).show(&mut status, timestamp(self.now));
        self.put_record(with_status(&record, status));
        self.oracle.released(self.now, id.into());
        if to_the_end {
            for other in NAMES {
                self.edit(other, |thing| thing.labels = thing.labels.map(|label| label.filter(|label| *label != id)));
            }
            self.edit(name, |owner| owner.finalized = false);
        }
    }

    pub fn mark(&mut self, name: Name, marks: &[Mark]) {
        if let Some(marked) = self.world.get(name).map(|thing| self.marked(name, *thing, marks)) {
            self.edit(name, |thing| *thing = marked);
        }
    }

    fn marked(&self, name: Name, mut thing: Thing, marks: &[Mark]) -> Thing {
        let last = |name: Name| self.last[name as usize].map(|last| last.id);
        // An ownerReference cannot lead into another namespace.
        let parent = |to: Name, controls| {
            let is_near = !to.is_namespaced() || (name.is_namespaced() && to.home() == name.home());
            Some(Parent { name: to, id: self.world.get(to).filter(|_| is_near && to != name)?.id, controls })
        };
        for mark in marks {
            match *mark {
                Mark::Label(owner) => thing.labels[owner.kind() as usize] = last(owner),
                Mark::ByName(owner) => thing.names = Some(owner),
                Mark::Stamp => thing.stamp = Stamp::Own,
                Mark::Strip => (thing.labels, thing.names, thing.stamp) = Default::default(),
                Mark::Keep(which) => thing.keep = Some(which),
                Mark::Unkeep => thing.keep = None,
                Mark::ChildOf(to) => thing.parent = parent(to, false),
                Mark::ControlledBy(to) => thing.parent = parent(to, true),
                Mark::Replica => thing.replica = true,
                Mark::Adopted => thing.adopted = true,
                Mark::Held => thing.held = true,
                Mark::Locked => thing.locked = true,
                Mark::Free => (thing.held, thing.locked) = (false, false),
                Mark::Finalized => thing.finalized = true,
                Mark::Select(on) => thing.selected = on,
                Mark::KeepDependents(on) => thing.keep_dependents = on,
                Mark::SkipDelay => thing.skip_delay = true,
                Mark::DeleteContents => thing.delete_contents = true,
            }
        }
        thing
    }
}
