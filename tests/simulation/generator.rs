//! Makes a history from a seed.

use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;

use crate::clock::Ms;
use crate::history::{Mark, Setting, Step};
use crate::server::render::KEEP_MARKS;
use crate::server::resources::Resource;
use crate::world::{Expires, Kind, Name, OWNER_KINDS, OWNERS, PLAIN, RELEASES, Writer};

type Theme = fn(&mut Generator);

const THEMES: [Theme; 19] = [
    Generator::change_an_object,
    Generator::rescue_an_object,
    Generator::ambush,
    Generator::lose_an_owner,
    Generator::sweep_by_hand,
    Generator::review,
    Generator::restore,
    Generator::release,
    Generator::change_a_policy,
    Generator::use_the_safety_net,
    Generator::crash,
    Generator::disturb_a_watch,
    Generator::outrun_a_watch,
    Generator::fail_requests,
    Generator::reuse_a_name,
    Generator::set_the_clock,
    Generator::straggle,
    Generator::entangle,
    Generator::expire,
];

pub fn generate(seed: u64) -> Vec<Step> {
    let dice = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut generator = Generator { dice, owners: Vec::new(), steps: Vec::new() };
    generator.set_up();
    // Each history leaves out some themes, and so has enough of the others for them to meet.
    let mut themes: Vec<Theme> = vec![Generator::delete_an_owner];
    themes.extend(generator.some(&THEMES.map(|theme| (40, theme))));
    // A start costs more than many steps, so one history has several rounds.
    for _ in 0..3 {
        generator.populate();
        for _ in 0..generator.dice.random_range(3..9) {
            let theme = if generator.chance(20) { themes[0] } else { generator.pick(&themes) };
            theme(&mut generator);
            if generator.chance(60) {
                generator.wait();
            }
        }
    }
    generator.steps
}

struct Generator {
    dice: Xoshiro256PlusPlus,
    owners: Vec<Name>,
    steps: Vec<Step>,
}

impl Generator {
    fn set_up(&mut self) {
        let latency = self.pick(&[0, 3, 15, 40]);
        self.steps.push(Step::Latency(latency));
        if self.chance(35) {
            self.set_the_clock();
        }
        let settings = [(20, Setting::Delay), (20, Setting::Stamp), (15, Setting::NoNames), (30, Setting::Immediately)];
        for kind in OWNER_KINDS {
            for setting in self.some(&settings) {
                self.steps.push(Step::Policy(kind, setting, true));
            }
        }
        if self.chance(30) {
            self.steps.push(Step::ReadHelm);
            self.owners.push(Name::Preview);
        }
        for _ in 0..self.dice.random_range(1..4) {
            let owner = self.pick(OWNERS);
            self.owners.push(owner);
        }
    }

    /// Creating a name that is taken does nothing.
    fn populate(&mut self) {
        for name in [Name::Work, Name::Preview, Name::TenantA, Name::TenantInWork, Name::Team] {
            if self.owners.contains(&name) {
                self.create_owner(name);
            } else if name.kind() == Kind::Namespace {
                self.steps.push(Step::Create(name, Vec::new()));
            }
        }
        for &name in RELEASES {
            if self.chance(40) {
                self.steps.push(Step::Create(name, Vec::new()));
            }
        }
        for &name in OWNERS {
            if self.chance(18) {
                let marks = self.marks();
                self.steps.push(Step::Mark(name, marks));
            }
        }
        for &name in PLAIN {
            if self.chance(45) {
                self.create(name);
            }
        }
        let time = if self.chance(85) { 1100 } else { self.time() };
        self.steps.push(Step::Wait(time));
    }

    fn delete_an_owner(&mut self) {
        let owner = self.owner();
        self.steps.push(Step::Delete(owner));
    }

    fn change_an_object(&mut self) {
        let name = self.name();
        let plain = self.pick(PLAIN);
        let step = match self.roll() {
            0..3 => return self.create(plain),
            3 => Step::Delete(name),
            4 => Step::Copy(name, plain),
            _ => Step::Mark(name, self.marks()),
        };
        self.steps.push(step);
    }

    fn rescue_an_object(&mut self) {
        let name = self.name();
        let mark = match self.roll() {
            0..4 => self.rescue(),
            _ => self.pick(&[Mark::Unkeep, Mark::Free, Mark::DeleteContents]),
        };
        self.steps.push(Step::Mark(name, vec![mark]));
    }

    fn ambush(&mut self) {
        self.delete_an_owner();
        let marks = if self.chance(65) { vec![self.rescue()] } else { Vec::new() };
        self.steps.push(Step::Ambush(marks));
    }

    fn lose_an_owner(&mut self) {
        let owner = self.owner();
        match self.roll() {
            0..3 => self.steps.push(Step::Force(owner)),
            3 | 4 => self.steps.extend([Step::Force(owner), Step::Wait(9000)]),
            _ => self.create_owner(owner),
        }
    }

    fn sweep_by_hand(&mut self) {
        let owner = self.owner();
        if self.chance(30) {
            // The collector never hears of this one, so it has no record.
            self.steps.extend([Step::Force(owner), Step::Crash(100)]);
            self.create_owner(owner);
            let plain = self.pick(PLAIN);
            self.steps.push(Step::Mark(plain, vec![Mark::Label(owner)]));
        }
        if self.chance(70) {
            self.steps.push(Step::Force(owner));
            self.wait();
        }
        let step = match self.roll() {
            0 | 1 => Step::Sweep,
            2 | 3 => Step::SweepUnknown,
            _ => Step::SweepUid(owner),
        };
        self.steps.push(step);
    }

    /// An audit and its sweep, with a change that may outdate a finding between them or during the sweep.
    fn review(&mut self) {
        let release = self.pick(RELEASES);
        let name = self.name();
        let helm = Mark::Helm(release, self.writer());
        self.steps.extend([Step::Mark(name, vec![Mark::Strip, helm]), Step::Delete(release)]);
        if self.chance(25) {
            let marks = vec![Mark::Locked];
            self.steps.extend([Step::Force(Name::Role), Step::Create(Name::Binding, marks)]);
        }
        self.steps.push(Step::Audit);
        let sweep = Step::SweepFindings { include_data: self.chance(60) };
        let change = match self.roll() {
            0 | 1 => Step::Create(release, Vec::new()),
            2 | 3 => Step::Create(Name::Role, Vec::new()),
            _ => Step::Mark(name, vec![self.rescue()]),
        };
        match self.roll() {
            0 => self.steps.extend([change, sweep]),
            1 | 2 => {
                let lock = Step::Mark(name, vec![Mark::Locked]);
                self.steps.extend([lock, sweep, Step::Wait(500), change, Step::Wait(4000)]);
                self.steps.extend([name, Name::Binding].map(|name| Step::Mark(name, vec![Mark::Free])));
            }
            _ => self.steps.extend([sweep, Step::Wait(300)]),
        }
    }

    fn restore(&mut self) {
        let owner = self.owner();
        let name = self.name();
        let which = self.dice.random_range(0..2);
        match self.roll() {
            0 | 1 => self.steps.push(Step::Restore(name, which)),
            2 => {
                // An owner and some other objects are lost, and restored together.
                let names = [owner, name, self.name(), self.name()];
                self.steps.extend(names.map(Step::Force));
                self.steps.push(Step::Wait(100));
                self.steps.extend(names.map(|name| Step::Restore(name, which)));
            }
            3 => self.steps.push(Step::RestoreRecord(owner)),
            4 => self.steps.push(Step::Force(name)),
            _ => self.steps.push(Step::Mark(name, vec![Mark::Label(owner), Mark::Stamp, Mark::Adopted])),
        }
    }

    fn release(&mut self) {
        let owner = self.owner();
        let step = match self.roll() {
            0 | 1 => Step::Release(owner),
            2 => Step::BrokenRelease(owner),
            3 => Step::Mark(owner, vec![Mark::Select(self.chance(35))]),
            _ => Step::Mark(owner, vec![Mark::KeepDependents(self.chance(65))]),
        };
        self.steps.push(step);
    }

    fn change_a_policy(&mut self) {
        use Setting::*;
        let kind = self.owner().kind();
        let setting = self.pick(&[Deleted, Deleted, Report, Report, Delay, Stamp, NoNames, Immediately, Expiry]);
        if self.chance(15) {
            self.switch(Step::Unguard);
        } else {
            self.switch(|on| Step::Policy(kind, setting, on));
        }
    }

    fn use_the_safety_net(&mut self) {
        let owner = self.owner();
        match self.roll() {
            0..4 => self.switch(Step::Pause),
            4 => self.switch(Step::Protect),
            _ => {
                let mark = self.pick(&[Mark::SkipDelay, Mark::Free]);
                self.steps.push(Step::Mark(owner, vec![mark]));
            }
        }
    }

    fn crash(&mut self) {
        if self.chance(40) {
            self.delete_an_owner();
            self.steps.push(Step::Ambush(Vec::new()));
        }
        let down = self.time();
        self.steps.push(Step::Crash(down));
    }

    fn disturb_a_watch(&mut self) {
        let dependents = Resource::Of(self.name().kind());
        let owners = Resource::Of(self.owner().kind());
        let resource =
            self.pick(&[dependents, dependents, owners, Resource::Records, Resource::Policies, Resource::Safeguards]);
        if self.chance(20) {
            self.steps.push(Step::Relist(resource));
        } else {
            self.switch(|on| Step::Lag(resource, on));
        }
    }

    /// An owner is deleted just after a change that only live reads show.
    fn outrun_a_watch(&mut self) {
        let owner = self.owner();
        let name = self.pick(PLAIN);
        let policy = |setting, on| Step::Policy(owner.kind(), setting, on);
        let mut mark = self.pick(&[Mark::Label(owner), Mark::ByName(owner)]);
        let (resource, change) = match self.dice.random_range(0..7) {
            0 => (Resource::Safeguards, Step::Pause(true)),
            1 => (Resource::Policies, policy(self.pick(&[Setting::Report, Setting::Deleted]), true)),
            2 => {
                mark = Mark::ByName(owner);
                self.steps.push(policy(Setting::NoNames, true));
                (Resource::Policies, policy(Setting::NoNames, false))
            }
            3 => (Resource::Records, Step::BrokenRelease(owner)),
            4 => (Resource::Of(name.kind()), Step::Mark(name, vec![self.rescue()])),
            _ => (Resource::Of(Kind::ConfigMap), Step::Create(Name::ConfigMap, vec![mark, Mark::Stamp])),
        };
        self.create_owner(owner);
        self.steps.extend([Step::Force(name), Step::Create(name, vec![mark, Mark::Stamp]), Step::Wait(1100)]);
        self.steps.extend([Step::Lag(resource, true), change.clone(), Step::Delete(owner), Step::Wait(1500)]);
        self.steps.push(Step::Lag(resource, false));
        match change {
            Step::Pause(_) => self.steps.push(Step::Pause(false)),
            Step::Policy(_, setting, _) => self.steps.push(policy(setting, false)),
            _ => {}
        }
    }

    fn fail_requests(&mut self) {
        if self.chance(20) {
            let kind = self.name().kind();
            return self.switch(|on| Step::Unreadable(kind, on));
        }
        let most = self.pick(&[6, 40]);
        let after = self.dice.random_range(0..most);
        let count = self.pick(&[1, 1, 2, 5, 20]);
        let lost = self.chance(35);
        self.steps.push(Step::Fail { after, count, lost });
    }

    fn reuse_a_name(&mut self) {
        let owner = self.owner();
        let end = if self.chance(65) { Step::Force(owner) } else { Step::Delete(owner) };
        self.steps.push(end);
        self.wait();
        self.create_owner(owner);
    }

    /// An object comes when its owner is going, or gone.
    fn straggle(&mut self) {
        let owner = self.owner();
        let name = self.pick(PLAIN);
        let mut marks = vec![self.pick(&[Mark::Label(owner), Mark::ByName(owner)])];
        marks.extend(self.some(&[(40, Mark::ByHand)]));
        let time = self.dice.random_range(0..3000);
        self.steps.extend([Step::Force(name), Step::Delete(owner), Step::Wait(time), Step::Create(name, marks)]);
        if self.chance(60) {
            self.steps.push(Step::Wait(9000));
        }
    }

    /// A dependent has something hanging from it, or referring to it, that may want to stay.
    fn entangle(&mut self) {
        let owner = self.owner();
        let of_preview = Mark::Helm(Name::ReleaseInPreview, Writer::Helm);
        let mark = self.pick(&[Mark::Label(owner), Mark::ByName(owner), of_preview]);
        let alive = vec![Mark::Helm(Name::Release, Writer::Helm)];
        let (dependent, other, its_marks) = match self.roll() {
            0 | 1 => {
                let parent = self.pick(&[Name::ConfigMap, Name::Widget, Name::Role]);
                (parent, Name::Claim, vec![Mark::ChildOf(parent), self.keep()])
            }
            2 | 3 => (Name::Claim, Name::Pod, alive),
            4 => (Name::Role, Name::Binding, alive),
            _ => (Name::Work, Name::ConfigMapInWork, alive),
        };
        self.steps.extend([
            Step::Create(Name::Release, Vec::new()),
            Step::Create(dependent, Vec::new()),
            Step::Mark(dependent, vec![Mark::Strip, Mark::Unkeep, mark]),
            Step::Force(other),
            Step::Create(other, its_marks),
            Step::Wait(1100),
            Step::Delete(if matches!(mark, Mark::Helm(..)) { Name::Preview } else { owner }),
        ]);
        self.wait();
    }

    /// An owner nears its deadline, and something may hold it or move that.
    fn expire(&mut self) {
        let owner = self.owner();
        self.steps.push(Step::Policy(owner.kind(), Setting::Expiry, true));
        self.create_owner(owner);
        if self.chance(50) {
            let time = self.dice.random_range(0..6000);
            self.steps.push(Step::Mark(owner, vec![Mark::ExpiresIn(time)]));
        }
        let time = self.dice.random_range(0..9000);
        self.steps.push(Step::Wait(time));
        match self.roll() {
            0 | 1 => self.steps.push(Step::Extend(owner)),
            2 => {
                let value = self.pick(&[None, Some(Expires::Never), Some(Expires::Unreadable)]);
                self.steps.push(Step::Mark(owner, vec![Mark::Expires(value)]));
            }
            3 => {
                let keep = self.keep();
                self.switch(|on| Step::Mark(owner, vec![if on { keep } else { Mark::Unkeep }]));
            }
            4 => self.switch(Step::Pause),
            _ => self.steps.extend([Step::Ambush(vec![Mark::ExpiresIn(8000)]), Step::Wait(4000)]),
        }
    }

    fn set_the_clock(&mut self) {
        let skew = self.pick(&[-90_000, -10_000, -400, 0, 400, 10_000, 90_000]);
        self.steps.push(Step::Skew(skew));
    }

    /// Turns something off, or on, or on for a while in which an owner may be deleted.
    fn switch(&mut self, step: impl Fn(bool) -> Step) {
        let on = self.chance(75);
        self.steps.push(step(on));
        if on && self.chance(55) {
            if self.chance(50) {
                self.delete_an_owner();
            }
            self.wait();
            self.steps.push(step(false));
        }
    }

    fn create_owner(&mut self, name: Name) {
        let mut marks = self.some(&[(30, Mark::Finalized), (12, Mark::Held), (6, Mark::KeepDependents(true))]);
        marks.push(Mark::Select(true));
        self.steps.push(Step::Create(name, marks));
    }

    fn create(&mut self, name: Name) {
        let mut marks = self.marks();
        marks.extend(self.some(&[(20, Mark::ByHand), (3, Mark::Exposed)]));
        self.steps.push(Step::Create(name, marks));
    }

    fn marks(&mut self) -> Vec<Mark> {
        let owner = self.owner();
        let second = self.owner();
        let helm = Mark::Helm(self.pick(RELEASES), self.writer());
        let mut marks = match self.dice.random_range(0..23) {
            0..6 => vec![Mark::Label(owner), Mark::Stamp],
            6..9 => vec![Mark::Label(owner)],
            9..14 => vec![Mark::ByName(owner)],
            14 | 15 => vec![Mark::Label(owner), Mark::Label(second), Mark::Stamp],
            16 | 17 => vec![Mark::Label(owner), Mark::ByName(second)],
            18 => vec![Mark::ControlledBy(Name::Widget), Mark::Held],
            19 | 20 => vec![helm],
            _ => Vec::new(),
        };
        let parent = self.name();
        let keep = self.keep();
        marks.extend(self.some(&[(12, Mark::ChildOf(parent)), (5, Mark::ControlledBy(parent)), (3, Mark::Replica)]));
        marks.extend(self.some(&[(10, keep), (6, Mark::Held), (3, Mark::Locked), (8, helm)]));
        marks
    }

    fn writer(&mut self) -> Writer {
        self.pick(&[Writer::Helm, Writer::Helm, Writer::Helm, Writer::Unrecorded, Writer::Kubectl, Writer::TakenOver])
    }

    /// A change after which an object may no longer go with its owner.
    fn rescue(&mut self) -> Mark {
        match self.roll() {
            0 => Mark::Strip,
            1 => Mark::Label(self.owner()),
            2 => Mark::ByName(self.owner()),
            _ => self.keep(),
        }
    }

    fn wait(&mut self) {
        let time = self.time();
        self.steps.push(Step::Wait(time));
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
        if self.chance(20) { self.pick(&[Name::Work, Name::Preview]) } else { self.pick(PLAIN) }
    }

    fn keep(&mut self) -> Mark {
        Mark::Keep(self.dice.random_range(0..KEEP_MARKS.len()))
    }

    fn roll(&mut self) -> u8 {
        self.dice.random_range(0..6)
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        *all.choose(&mut self.dice).unwrap()
    }

    /// Each with its own chance, in percent.
    fn some<T: Copy>(&mut self, all: &[(u32, T)]) -> Vec<T> {
        all.iter().filter(|(percent, _)| self.chance(*percent)).map(|(_, one)| *one).collect()
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.dice.random_ratio(percent, 100)
    }
}
