//! Turns a seed into a script: an ownership graph, and what its users then do. Nothing here talks to a server.

use rand::prelude::*;

use super::model::{KEEP_MARKS, PREVIEW, PROJECT, TEAM, TENANT};
use crate::support::*;

/// Namespaces that all seeds share, and that are never deleted.
pub const COMMONS: [&str; 2] = ["left", "right"];

/// The kind whose watches are stalled from the start of the faults to their end.
pub const UNSEEN: &str = "Role";

/// A name's place in [`Script::names`]. Over time, several objects may bear the name.
pub type Slot = usize;

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// The owner's label, and the object's own stamp.
    Stamped(Slot),
    Labelled(Slot),
    /// The owner's name.
    Named(Slot),
    ForeignStamp,
    Replica,
    ChildOf(Slot),
    ControlledBy(Slot),
    /// One of [`KEEP_MARKS`].
    Keep(usize),
    KeepDependents,
    DeleteContents,
    /// Another controller's finalizer.
    Held,
    /// Admission refuses to let the collector delete it.
    Locked,
    /// Our finalizer, as the creator of an owner may set it.
    Guarded,
}

#[derive(Clone, Debug)]
pub enum Action {
    Create(Vec<Mark>),
    Mark(Mark),
    Unlabel,
    Unkeep,
    /// Ends [`Mark::Held`] and [`Mark::Locked`].
    Free,
    Delete,
    /// Deletes the object and strips its finalizers.
    Force,
    /// `Force`, then `Create`.
    Replace(Vec<Mark>),
    /// `Force`, and then the Velero restore of this name brings it back.
    Restore(&'static str),
    /// `tether release`.
    Release,
}

#[derive(Clone, Debug)]
pub enum Step {
    Do(Slot, Action),
    /// Acts on the second object while the collector's next request with this method for the first is held in the proxy.
    Ambush(Slot, &'static str, Slot, Action),
    /// Makes the collector's watches of the object's kind lag.
    Stall(Slot),
    /// Gives the collector some time to put its finalizer on the owners.
    AwaitFinalizers,
    Pause(Duration),
}

pub struct Script {
    /// Objects with a name and a spec, and no marks.
    pub names: Vec<Value>,
    pub steps: Vec<Step>,
}

/// The seed whose object has this name.
pub fn seed_of(name: &str) -> Option<u64> {
    name.split(['-', '.']).find_map(|word| word.strip_prefix('s')?.parse().ok())
}

pub fn script(seed: u64) -> Script {
    let mut generator = Generator {
        seed,
        dice: StdRng::seed_from_u64(seed),
        script: Script { names: Vec::new(), steps: Vec::new() },
        namespaces: COMMONS.map(String::from).into(),
        crd: None,
        owners: Vec::new(),
        things: Vec::new(),
    };
    generator.graph();
    generator.play();
    let unseen = generator.apart(Generator::open_with_unseen_dependent);
    generator.weave_in_names_and_restores();
    generator.script.steps.splice(..0, unseen);
    generator.script
}

struct Generator {
    seed: u64,
    dice: StdRng,
    script: Script,
    namespaces: Vec<String>,
    crd: Option<Value>,
    owners: Vec<Slot>,
    /// What is neither an owner nor a container.
    things: Vec<Slot>,
}

/// The ClusterRole that stands for a controller which copies marks. It is never deleted.
const PARENT: Slot = 0;

impl Generator {
    fn graph(&mut self) {
        self.create(cluster_role(&self.name()), Vec::new());
        let mut containers = Vec::new();
        if self.chance(60) {
            let name = if self.chance(15) { format!("openshift-{}", self.name()) } else { self.name() };
            containers.push(self.create(namespace(&name), Vec::new()));
            self.namespaces.push(name);
        }
        if self.chance(20) {
            let group = format!("{}.example.com", self.name());
            let kind = json!({"metadata": {"name": format!("gadgets.{group}")}, "spec": {"group": group}});
            self.crd = Some(crd("Gadget", true).with(kind));
            containers.extend(self.crd.clone().map(|crd| self.create(crd, Vec::new())));
        }
        for _ in 0..self.dice.random_range(3..7) {
            self.add_owner();
        }
        // Among so few owners, random edges make chains, cycles and owners of themselves.
        for slot in self.owners.clone() {
            if self.chance(50) {
                self.label(slot);
            }
        }
        for slot in containers {
            self.label(slot);
            if self.chance(15) {
                self.act(slot, Action::Mark(Mark::DeleteContents));
            }
        }
        for _ in 0..self.dice.random_range(12..22) {
            self.add_thing();
        }
        self.script.steps.push(Step::AwaitFinalizers);
    }

    fn play(&mut self) {
        for slot in self.things.clone() {
            if self.chance(30) {
                let method = if self.chance(80) { "DELETE" } else { "PATCH" };
                let action = self.rescue();
                self.script.steps.push(Step::Ambush(slot, method, slot, action));
            }
        }
        for _ in 0..self.dice.random_range(14..22) {
            let owner = self.owner();
            let thing = *self.things.choose(&mut self.dice).unwrap();
            match self.dice.random_range(0..100) {
                0..14 => self.act(owner, Action::Delete),
                14..28 => self.delete_behind_stall(owner),
                28..31 => {
                    self.script.steps.push(Step::Stall(owner));
                    self.act(owner, Action::Mark(Mark::KeepDependents));
                    self.act(owner, Action::Delete);
                }
                31..34 => self.act(owner, Action::Force),
                34..37 => self.act(owner, Action::Replace(vec![Mark::Guarded])),
                37..42 => self.act(owner, Action::Free),
                42..46 => self.label(owner),
                46..50 => self.add_owner(),
                50..66 => self.add_thing(),
                66..84 => {
                    let action = self.rescue();
                    self.act(thing, action);
                }
                84..89 => self.act(thing, Action::Unkeep),
                89..95 => self.act(thing, Action::Free),
                _ => self.act(thing, Action::Delete),
            }
            self.script.steps.push(Step::Pause(ms(self.dice.random_range(0..1500))));
        }
    }

    /// Deletes an owner just after a change that the collector's watches do not show yet.
    fn delete_behind_stall(&mut self, owner: Slot) {
        let object = self.thing();
        let stall = Step::Stall(self.script.names.len());
        self.script.steps.push(stall);
        let marks = if self.chance(80) { vec![Mark::Stamped(owner)] } else { vec![self.keep()] };
        self.create(object, marks);
        self.act(owner, Action::Delete);
    }

    /// A short stall proves nothing on a machine so busy that it ends before the cleanup does. So the play opens with
    /// an owner whose only dependent is of a kind that no watch shows for as long as the faults last.
    fn open_with_unseen_dependent(&mut self) {
        let owner = self.create(TENANT.owner(COMMONS[0], &self.name()), vec![Mark::Guarded]);
        self.create(object(RBAC, UNSEEN, COMMONS[1], &self.name()), vec![Mark::Stamped(owner)]);
        self.act(owner, Action::Delete);
    }

    /// The steps that `add` adds, which are not put into the script.
    fn apart(&mut self, add: impl FnOnce(&mut Self)) -> Vec<Step> {
        let end = self.script.steps.len();
        add(self);
        self.script.steps.split_off(end)
    }

    /// A second graph and play, which share owners with the first. They are drawn after it, so that what is added here
    /// leaves the first as it was for the seeds that have found a fault.
    fn weave_in_names_and_restores(&mut self) {
        let first = self.script.names.len();
        let second = self.script.names.len() + 1;
        let named = [first, second, second + 1];
        self.owners.truncate(3);
        self.things.clear();
        let graph = self.apart(|this| this.second_graph(named));
        let start = self.script.steps.iter().position(|step| matches!(step, Step::AwaitFinalizers)).unwrap();
        let pauses = (start..self.script.steps.len()).filter(|step| matches!(self.script.steps[*step], Step::Pause(_)));
        for pause in pauses.rev().collect::<Vec<_>>() {
            if self.chance(70) {
                let steps = self.apart(|this| this.second_play(named));
                self.script.steps.splice(pause..pause, steps);
            }
        }
        self.script.steps.splice(start..start, graph);
    }

    /// `named` are the slots of its owners, which can be named by name.
    fn second_graph(&mut self, named: [Slot; 3]) {
        for policy in [PROJECT, PROJECT, PREVIEW] {
            let marks = self.some(&[(60, Mark::Guarded), (8, Mark::Held), (8, Mark::KeepDependents)]);
            let slot = self.create(policy.owner("", &self.name()), marks);
            self.owners.push(slot);
        }
        self.namespaces.push(self.script.names[named[2]].name().to_owned());
        if self.chance(30) {
            self.label(named[2]);
        }
        if self.chance(50) {
            let name = self.name();
            let owner = *named.choose(&mut self.dice).unwrap();
            self.create(namespace(&name), vec![Mark::Named(owner)]);
            self.namespaces.push(name);
        }
        for _ in 0..self.dice.random_range(10..15) {
            self.add_second_thing(named);
        }
    }

    fn add_second_thing(&mut self, named: [Slot; 3]) {
        let name = Mark::Named(*named.choose(&mut self.dice).unwrap());
        let owner = self.owner();
        let mut marks = match self.dice.random_range(0..20) {
            0..9 => vec![name],
            9..12 => vec![name, Mark::Stamped(owner)],
            12..16 => vec![Mark::Stamped(owner)],
            16 | 17 => vec![Mark::Labelled(owner)],
            18 => vec![Mark::Labelled(owner), Mark::Replica],
            _ => vec![Mark::Labelled(owner), Mark::ChildOf(PARENT)],
        };
        let keep = self.keep();
        marks.extend(self.some(&[(10, keep), (4, Mark::Held)]));
        let mut object = self.thing();
        if self.chance(25) {
            object = object.with(json!({"metadata": {"name": null, "generateName": format!("{}-", self.name())}}));
        }
        let slot = self.create(object, marks);
        self.things.push(slot);
    }

    fn second_play(&mut self, named: [Slot; 3]) {
        let owner = *named.choose(&mut self.dice).unwrap();
        let any_owner = self.owner();
        let [thing, other] = [(); 2].map(|()| *self.things.choose(&mut self.dice).unwrap());
        let restore = *["monday", "friday"].choose(&mut self.dice).unwrap();
        match self.dice.random_range(0..100) {
            0..22 => self.act(owner, Action::Delete),
            22..27 => self.act(owner, Action::Force),
            27..35 => self.act(owner, Action::Replace(vec![Mark::Guarded])),
            35..45 => self.act(owner, Action::Create(vec![Mark::Guarded])),
            45..49 => self.act(any_owner, Action::Release),
            49..53 => [Action::Delete, Action::Release].into_iter().for_each(|action| self.act(any_owner, action)),
            53..65 => self.act(thing, Action::Restore(restore)),
            // Velero never labels a Namespace.
            65..71 => [named[0], thing, other].into_iter().for_each(|slot| self.act(slot, Action::Restore(restore))),
            71..88 => {
                let keep = Action::Mark(self.keep());
                let target = if self.chance(50) { thing } else { other };
                self.script.steps.push(Step::Ambush(thing, "DELETE", target, keep));
            }
            _ => self.add_second_thing(named),
        }
    }

    /// A change after which the object no longer goes with its owner.
    fn rescue(&mut self) -> Action {
        match self.dice.random_range(0..7) {
            0 => Action::Replace(Vec::new()),
            1 => Action::Replace(self.marks()),
            2 | 3 => Action::Mark(Mark::Stamped(self.owner())),
            4 => Action::Unlabel,
            _ => Action::Mark(self.keep()),
        }
    }

    fn add_owner(&mut self) {
        let (policy, home) = if self.chance(70) { (TENANT, self.namespace()) } else { (TEAM, String::new()) };
        let marks = self.some(&[(60, Mark::Guarded), (12, Mark::Held), (8, Mark::KeepDependents)]);
        let slot = self.create(policy.owner(&home, &self.name()), marks);
        self.owners.push(slot);
    }

    fn add_thing(&mut self) {
        let object = self.thing();
        let marks = self.marks();
        let slot = self.create(object, marks);
        self.things.push(slot);
    }

    fn thing(&mut self) -> Value {
        let home = self.namespace();
        let name = self.name();
        match (self.dice.random_range(0..14), &self.crd) {
            (0..3, Some(crd)) => instance(crd, &home, &name),
            (0..6, _) => config_map(&home, &name),
            (6..9, _) => secret(&home, &name),
            (9 | 10, _) => cluster_role(&name),
            (11, _) => workload("Deployment", &home, &name),
            (12, _) => claim(&home, &name),
            _ => claim(&home, &format!("{name}-0")),
        }
    }

    fn marks(&mut self) -> Vec<Mark> {
        let owner = self.owner();
        let second = self.owner();
        let keep = self.keep();
        let mut marks = match self.dice.random_range(0..100) {
            0..45 => vec![Mark::Stamped(owner)],
            45..65 => vec![Mark::Labelled(owner)],
            65..73 => vec![Mark::Stamped(owner), Mark::Stamped(second)],
            73..80 => vec![Mark::Labelled(owner), Mark::ForeignStamp],
            80..87 => vec![Mark::Stamped(owner), Mark::ControlledBy(PARENT)],
            87..92 if self.script.names[owner].namespace().is_empty() => {
                vec![Mark::Stamped(owner), Mark::ControlledBy(owner)]
            }
            _ => Vec::new(),
        };
        marks.extend(self.some(&[(10, keep), (5, Mark::Held), (2, Mark::Locked)]));
        marks
    }

    fn label(&mut self, slot: Slot) {
        let owner = self.owner();
        self.act(slot, Action::Mark(Mark::Stamped(owner)));
    }

    fn create(&mut self, object: Value, marks: Vec<Mark>) -> Slot {
        let slot = self.script.names.len();
        self.script.names.push(object);
        self.act(slot, Action::Create(marks));
        slot
    }

    fn act(&mut self, slot: Slot, action: Action) {
        self.script.steps.push(Step::Do(slot, action));
    }

    fn name(&self) -> String {
        format!("s{}-n{}", self.seed, self.script.names.len())
    }

    fn namespace(&mut self) -> String {
        self.namespaces.choose(&mut self.dice).unwrap().clone()
    }

    fn owner(&mut self) -> Slot {
        *self.owners.choose(&mut self.dice).unwrap()
    }

    fn keep(&mut self) -> Mark {
        Mark::Keep(self.dice.random_range(0..KEEP_MARKS.len()))
    }

    fn some(&mut self, marks: &[(u32, Mark)]) -> Vec<Mark> {
        marks.iter().filter(|(percent, _)| self.chance(*percent)).map(|(_, mark)| *mark).collect()
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.dice.random_ratio(percent, 100)
    }
}
