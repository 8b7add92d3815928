//! Plays one history, and then lets the cluster come to rest.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Waker};

use crate::clock::{Alarm, Clock};
use crate::collector::Collector;
use crate::history::Step;
use crate::oracle::{Count, Counts, Violation};
use crate::server::Server;
use crate::world::{Id, Ms};

/// How long the collector has, once the faults have stopped.
const PATIENCE: Ms = 120_000;
/// Long enough for two passes of the sweep, with the grace between them.
const AFTERMATH: Ms = 11_000;
/// No history needs nearly so many turns.
const TURNS: usize = 100_000;

pub struct Outcome {
    pub violation: Option<Violation>,
    pub counts: Counts,
    pub diary: Vec<String>,
}

pub fn play(steps: &[Step], keeps_a_diary: bool) -> Outcome {
    let (clock, server) = (Clock::default(), RefCell::new(Server::new(keeps_a_diary)));
    let collector = Collector::new(&clock, &server);
    let mut run = Run { collector: &collector, tasks: Vec::new(), starts_at: Some(0), turns: 0 };
    let result = catch_unwind(AssertUnwindSafe(|| run.play(steps)));
    let oracle = &mut server.borrow_mut().oracle;
    if result.is_err() {
        oracle.object(clock.now.get(), "panicked", String::new());
    }
    oracle.count(Count::Histories);
    Outcome {
        violation: oracle.violation.take(),
        counts: oracle.counts,
        diary: oracle.diary.take().unwrap_or_default(),
    }
}

struct Task<'a> {
    /// The owner whose worker it is.
    owner: Option<Id>,
    alarm: Alarm,
    future: Pin<Box<dyn Future<Output = ()> + 'a>>,
}

struct Run<'a> {
    collector: &'a Collector<'a>,
    tasks: Vec<Task<'a>>,
    /// Set while the collector is down.
    starts_at: Option<Ms>,
    turns: usize,
}

impl<'a> Run<'a> {
    fn play(&mut self, steps: &[Step]) {
        let (server, clock) = (self.collector.server, self.collector.clock);
        for step in steps {
            server.borrow_mut().oracle.tell(clock.now.get(), || format!("{step:?}"));
            match step {
                Step::Wait(time) => self.run(*time, || false),
                Step::Ambush(marks) => {
                    let target = &self.collector.target;
                    target.set(None);
                    self.run(500, || target.get().is_some());
                    if let Some(name) = target.get() {
                        server.borrow_mut().oracle.count(Count::Ambushes);
                        server.borrow_mut().oracle.tell(clock.now.get(), || format!("    the ambush is on {name:?}"));
                        server.borrow_mut().mark(name, marks);
                    }
                }
                Step::Crash(down) => {
                    if self.collector.is_cleaning_up() {
                        server.borrow_mut().oracle.count(Count::CrashesInACleanup);
                    }
                    self.tasks.clear();
                    self.starts_at = Some(clock.now.get() + down);
                }
                Step::Sweep => self.spawn(None, async move { Collector::new(clock, server).sweep_now().await }),
                step => server.borrow_mut().take(step),
            }
        }
        server.borrow_mut().oracle.tell(clock.now.get(), || "the faults stop".into());
        server.borrow_mut().stop_faults();
        self.run(AFTERMATH, || false);
        self.settle(|server| server.oracle.unexplained(server.now, server.stock, &server.records));
        server.borrow_mut().oracle.tell(clock.now.get(), || "the users remove every reason to wait".into());
        server.borrow_mut().give_way();
        self.settle(|server| server.oracle.unfinished(&server.records));
    }

    fn settle(&mut self, complaint: impl Fn(&mut Server) -> Option<Violation>) {
        let (server, began) = (self.collector.server, self.collector.clock.now.get());
        loop {
            let mut server = server.borrow_mut();
            let now = server.now;
            match complaint(&mut server).filter(|_| server.oracle.violation.is_none()) {
                None => return,
                Some(Violation { rule, about }) if now > began + PATIENCE => {
                    return server.oracle.object(now, rule, about);
                }
                Some(_) => drop(server),
            }
            self.run(1000, || false);
        }
    }

    fn spawn(&mut self, owner: Option<Id>, future: impl Future<Output = ()> + 'a) {
        let alarm = Alarm { at: self.collector.clock.now.get(), listens: false };
        self.tasks.push(Task { owner, alarm, future: Box::pin(future) });
    }

    /// Does whatever is due next, until `time` has passed or it `is_done`.
    fn run(&mut self, time: Ms, is_done: impl Fn() -> bool) {
        let (collector, server, clock) = (self.collector, self.collector.server, self.collector.clock);
        let end = clock.now.get() + time;
        while !is_done() && server.borrow().oracle.violation.is_none() {
            self.wake();
            let task = (0..self.tasks.len()).min_by_key(|task| self.tasks[*task].alarm.at);
            let event = server.borrow().events.front().map(|(at, ..)| *at).filter(|_| self.starts_at.is_none());
            let times = [server.borrow().controllers_at, self.starts_at, event, task.map(|t| self.tasks[t].alarm.at)];
            let next = times.into_iter().flatten().min().unwrap_or(Ms::MAX);
            clock.now.set(next.clamp(clock.now.get(), end));
            server.borrow_mut().now = clock.now.get();
            self.turns += 1;
            match times.iter().position(|time| *time == Some(next)).filter(|_| next <= end) {
                _ if self.turns > TURNS => server.borrow_mut().oracle.object(end, "spins", String::new()),
                None => return,
                Some(0) => server.borrow_mut().run_controllers(),
                Some(1) => {
                    self.starts_at = None;
                    collector.start();
                    self.spawn(None, collector.sweep_regularly());
                }
                Some(2) => {
                    let (.., event) = server.borrow_mut().events.pop_front().unwrap();
                    collector.see(event);
                }
                Some(_) => self.poll(task.unwrap()),
            }
        }
    }

    /// Gives a worker to each owner whose bell has rung, or ends the sleep of the one that it has.
    fn wake(&mut self) {
        let (collector, now) = (self.collector, self.collector.clock.now.get());
        let (mut bells, mail) = if self.starts_at.is_none() { collector.news() } else { (0, 0) };
        for task in &mut self.tasks {
            let own = task.owner.map_or(0, |owner| 1 << owner);
            if task.alarm.listens && (bells | mail) & own != 0 {
                task.alarm.at = now;
            }
            bells &= !own;
        }
        while bells != 0 {
            let owner = bells.trailing_zeros() as Id;
            self.spawn(Some(owner), collector.work(owner));
            bells &= bells - 1;
        }
    }

    fn poll(&mut self, task: usize) {
        if self.tasks[task].future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            self.tasks.remove(task);
        } else {
            self.tasks[task].alarm = self.collector.clock.alarm.get();
        }
    }
}
