//! A history is a list of steps. Any list is a valid one, which is what lets it shrink.

use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;

use crate::world::{KINDS, Kind, Ms, NAMES, Name, OWNERS};

/// How many keep marks there are to choose from.
pub const KEEP_MARKS: u8 = 4;

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// With the UID of the last object that had this name.
    Label(Name),
    ByName(Name),
    Stamp,
    /// Takes off every label and name of an owner, and the stamp.
    Strip,
    Keep(u8),
    Unkeep,
    ChildOf(Name),
    ControlledBy(Name),
    Replica,
    Adopted,
    /// Another controller's finalizer.
    Held,
    Locked,
    /// Ends `Held` and `Locked`.
    Free,
    /// kube-tether's finalizer, as the creator of an owner may set it.
    Finalized,
    Select(bool),
    KeepDependents(bool),
    SkipDelay,
    DeleteContents,
}

#[derive(Clone, Copy, Debug)]
pub enum Setting {
    Deleted,
    Report,
    Delay,
    Stamp,
    NoNames,
    Immediately,
    Unguarded,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Watch {
    Of(Kind),
    Records,
    Policies,
    Safeguards,
}

#[derive(Clone, Debug)]
pub enum Step {
    Create(Name, Vec<Mark>),
    Mark(Name, Vec<Mark>),
    Delete(Name),
    /// Deletes it, and strips its finalizers.
    Force(Name),
    /// Makes the second name with the first one's labels and annotations.
    Copy(Name, Name),
    /// One of two Velero restores brings it back as it last was, with a new UID.
    Restore(Name, u8),
    /// The record of the last owner of this name, which is gone, comes back from a backup.
    RestoreRecord(Name),
    /// `tether release`, which is killed after its first write if this says `false`.
    Release(Name, bool),
    /// `tether sweep`.
    Sweep,
    Policy(Kind, Setting, bool),
    Pause(bool),
    Protect(bool),
    Wait(Ms),
    /// Waits until a write to a dependent is on its way, and then marks that object.
    Ambush(Vec<Mark>),
    /// The collector is killed, and starts again after this time.
    Crash(Ms),
    /// The watch shows nothing until this is undone.
    Lag(Watch, bool),
    /// How long every watch takes from here on.
    Latency(Ms),
    /// After some more requests, some fail. With `lost`, they are carried out and only the answer is lost.
    Fail {
        after: u8,
        count: u8,
        lost: bool,
    },
    Unreadable(Kind, bool),
}

pub fn generate(seed: u64) -> Vec<Step> {
    let mut generator =
        Generator { dice: Xoshiro256PlusPlus::seed_from_u64(seed), owners: Vec::new(), steps: Vec::new() };
    generator.set_up();
    // Each history leaves out some themes, and so has enough of the others for them to meet.
    let themes: Vec<u8> = (0..THEMES).filter(|theme| *theme == 0 || generator.chance(45)).collect();
    for _ in 0..generator.dice.random_range(4..14) {
        let theme = if generator.chance(20) { 0 } else { generator.pick(&themes) };
        generator.act(theme);
        if generator.chance(60) {
            let time = generator.time();
            generator.steps.push(Step::Wait(time));
        }
    }
    generator.steps
}

const THEMES: u8 = 13;

struct Generator {
    dice: Xoshiro256PlusPlus,
    owners: Vec<Name>,
    steps: Vec<Step>,
}

impl Generator {
    fn set_up(&mut self) {
        let latency = self.pick(&[0, 3, 15, 40]);
        self.steps.push(Step::Latency(latency));
        for kind in &KINDS[..3] {
            let settings =
                [(15, Setting::Delay), (20, Setting::Stamp), (15, Setting::NoNames), (30, Setting::Immediately)];
            let settings = self.some(&settings);
            self.steps.extend(settings.into_iter().map(|setting| Step::Policy(*kind, setting, true)));
        }
        self.owners = (0..self.dice.random_range(1..4)).map(|_| self.pick(&NAMES[..OWNERS])).collect();
        for name in [Name::Work, Name::Preview, Name::TenantA, Name::TenantInWork, Name::Team] {
            if self.owners.contains(&name) {
                self.create_owner(name);
            } else if name.kind() == Kind::Namespace {
                self.steps.push(Step::Create(name, Vec::new()));
            }
        }
        for name in NAMES {
            if self.chance(if name.can_own() { 25 } else { 55 }) {
                let marks = self.marks();
                self.steps.push(if name.can_own() { Step::Mark(name, marks) } else { Step::Create(name, marks) });
            }
        }
        let time = if self.chance(85) { 1100 } else { self.time() };
        self.steps.push(Step::Wait(time));
    }

    fn act(&mut self, theme: u8) {
        let (owner, name, on) = (self.owner(), self.name(), self.chance(65));
        let step = match (theme, self.dice.random_range(0..6)) {
            (0, _) => Step::Delete(owner),
            (1, 0..3) => Step::Create(self.pick(&NAMES[OWNERS..]), self.marks()),
            (1, 3) => Step::Delete(name),
            (1, 4) => Step::Copy(name, self.pick(&NAMES[OWNERS..])),
            (1, _) => Step::Mark(name, self.marks()),
            (2, 0..4) => Step::Mark(name, self.rescue()),
            (2, _) => Step::Mark(name, vec![self.pick(&[Mark::Unkeep, Mark::Free, Mark::DeleteContents])]),
            (3, 0..2) => {
                self.steps.push(Step::Delete(owner));
                Step::Ambush(Vec::new())
            }
            (3, _) => Step::Ambush(self.rescue()),
            (4, 0..3) => Step::Force(owner),
            (4, 3) => Step::Sweep,
            (4, _) => return self.create_owner(owner),
            (5, 0..2) => Step::Restore(name, self.dice.random_range(0..2)),
            (5, 2) => return self.restore(owner),
            (5, 3) => Step::RestoreRecord(owner),
            (5, 4) => Step::Force(name),
            (5, _) => Step::Mark(name, vec![Mark::Label(owner), Mark::Stamp, Mark::Adopted]),
            (6, 0..3) => Step::Release(owner, on),
            (6, 3) => Step::Mark(owner, vec![Mark::Select(!on)]),
            (6, _) => Step::Mark(owner, vec![Mark::KeepDependents(on)]),
            (7, _) => {
                use Setting::*;
                let setting =
                    self.pick(&[Deleted, Deleted, Report, Report, Delay, Stamp, NoNames, Immediately, Unguarded]);
                if on && self.chance(40) {
                    let time = self.time();
                    self.steps.extend([Step::Policy(owner.kind(), setting, true), Step::Wait(time)]);
                    Step::Policy(owner.kind(), setting, false)
                } else {
                    Step::Policy(owner.kind(), setting, on)
                }
            }
            (8, 0..4) => Step::Pause(on),
            (8, 4) => Step::Protect(on),
            (8, _) => Step::Mark(owner, vec![self.pick(&[Mark::SkipDelay, Mark::Free])]),
            (9, _) => Step::Crash(self.time()),
            (10, 0..3) => Step::Lag(Watch::Of(name.kind()), on),
            (10, _) => {
                Step::Lag(self.pick(&[Watch::Of(owner.kind()), Watch::Records, Watch::Policies, Watch::Safeguards]), on)
            }
            (11, 0) => Step::Unreadable(name.kind(), on),
            (11, _) => {
                Step::Fail { after: self.dice.random_range(0..10), count: self.pick(&[1, 1, 2, 5, 20]), lost: !on }
            }
            _ => {
                let (end, time) = (if on { Step::Force(owner) } else { Step::Delete(owner) }, self.time());
                self.steps.extend([end, Step::Wait(time)]);
                return self.create_owner(owner);
            }
        };
        self.steps.push(step);
    }

    fn create_owner(&mut self, name: Name) {
        let mut marks = self.some(&[(30, Mark::Finalized), (12, Mark::Held), (6, Mark::KeepDependents(true))]);
        marks.push(Mark::Select(true));
        self.steps.push(Step::Create(name, marks));
    }

    /// Loses an owner and some other objects, and restores them together.
    fn restore(&mut self, owner: Name) {
        let (names, which) = ([owner, self.name(), self.name(), self.name()], self.dice.random_range(0..2));
        self.steps.extend(names.map(Step::Force));
        self.steps.push(Step::Wait(100));
        self.steps.extend(names.map(|name| Step::Restore(name, which)));
    }

    fn marks(&mut self) -> Vec<Mark> {
        let (owner, second, parent, keep) = (self.owner(), self.owner(), self.name(), self.keep());
        let mut marks = match self.dice.random_range(0..20) {
            0..6 => vec![Mark::Label(owner), Mark::Stamp],
            6..9 => vec![Mark::Label(owner)],
            9..14 => vec![Mark::ByName(owner)],
            14 | 15 => vec![Mark::Label(owner), Mark::Label(second), Mark::Stamp],
            16 | 17 => vec![Mark::Label(owner), Mark::ByName(second)],
            18 => vec![Mark::ControlledBy(Name::Widget), Mark::Held],
            _ => Vec::new(),
        };
        let children = [(14, Mark::ChildOf(parent)), (6, Mark::ControlledBy(parent)), (3, Mark::Replica)];
        marks.extend(self.some(&children));
        marks.extend(self.some(&[(12, keep), (8, Mark::Held), (3, Mark::Locked)]));
        marks
    }

    /// A change after which an object may no longer go with its owner.
    fn rescue(&mut self) -> Vec<Mark> {
        match self.dice.random_range(0..6) {
            0 => vec![Mark::Strip],
            1 => vec![Mark::Label(self.owner())],
            2 => vec![Mark::ByName(self.owner())],
            _ => vec![self.keep()],
        }
    }

    /// A request takes 10 ms, so the short times fall into a cleanup, and the long ones outlast a delay or a sweep.
    fn time(&mut self) -> Ms {
        let most = self.pick(&[30, 100, 100, 300, 1500, 6000, 12_000]);
        self.dice.random_range(0..most)
    }

    fn owner(&mut self) -> Name {
        *self.owners.choose(&mut self.dice).unwrap()
    }

    fn name(&mut self) -> Name {
        self.pick(&NAMES[3..])
    }

    fn keep(&mut self) -> Mark {
        Mark::Keep(self.dice.random_range(0..KEEP_MARKS))
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        *all.choose(&mut self.dice).unwrap()
    }

    fn some<T: Copy>(&mut self, all: &[(u32, T)]) -> Vec<T> {
        all.iter().filter(|(percent, _)| self.chance(*percent)).map(|(_, one)| *one).collect()
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.dice.random_ratio(percent, 100)
    }
}

/// A history that still `fails`, and from which no step and no mark can be left out.
pub fn shrink(mut steps: Vec<Step>, fails: impl Fn(&[Step]) -> bool) -> Vec<Step> {
    loop {
        let Some(smaller) = smaller(&steps).find(|steps| fails(steps)) else { return steps };
        steps = smaller;
    }
}

fn smaller(steps: &[Step]) -> impl Iterator<Item = Vec<Step>> {
    let cuts = [8, 4, 2, 1].into_iter().flat_map(|size| (size..=steps.len()).map(move |end| (end - size, end)));
    let shorter = cuts.map(|(start, end)| [&steps[..start], &steps[end..]].concat());
    let plainer = (0..steps.len()).flat_map(move |place| {
        (0..).map_while(move |mark| {
            let mut steps = steps.to_vec();
            let (Step::Create(_, marks) | Step::Mark(_, marks) | Step::Ambush(marks)) = &mut steps[place] else {
                return None;
            };
            (mark < marks.len()).then(|| marks.remove(mark))?;
            Some(steps)
        })
    });
    shorter.chain(plainer)
}
