//! How a cleanup that cannot go on waits, and how it finds out that it can.
//!
//! The index wakes it. In case a watch is down it also lists the kinds that it waits for, at times that are the same for
//! all owners, so that any number of them cost one list.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Cleanup, Command, Stage};
use crate::api::BLOCKERS_SHOWN;
use crate::facts::Question;
use crate::model::{Kinds, Object, after, between, has_passed, names};
use crate::plan::Step;

/// How long a failure that may be a hiccup goes unreported.
pub const HICCUP: Duration = Duration::from_secs(4);
/// How long the answers to the plan's questions are good for a write.
const FACTS: Duration = Duration::from_secs(2);
/// The shortest and the longest time between two ticks. A tick tries again what was refused.
const TICKS: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(15));
/// The same, in seconds, for the lists that stand in for a watch. They double from one to the other.
const LISTS: (u64, u64) = (4, 32);

pub struct Clocks {
    is_watched: bool,
    /// When something last went, or was let go of.
    pub progressed: Timestamp,
    /// How many ticks there have been.
    pub ticked: u64,
    last_tick: Timestamp,
    listed: Timestamp,
    inspected: Option<Timestamp>,
    are_cycles_unchecked: bool,
    /// `None` while the first answers since the last were forgotten are still being looked up.
    facts_read: Option<Timestamp>,
    /// Since when lists or checks have been failing.
    failing: Option<Timestamp>,
}

impl Clocks {
    pub fn new(is_watched: bool, now: Timestamp) -> Self {
        Self {
            is_watched,
            progressed: now,
            ticked: 0,
            last_tick: now,
            listed: now,
            inspected: None,
            are_cycles_unchecked: false,
            facts_read: None,
            failing: None,
        }
    }

    pub fn idle(&self, now: Timestamp) -> Duration {
        between(self.progressed, now)
    }

    pub fn listed(&mut self, now: Timestamp) {
        self.listed = now;
        self.are_cycles_unchecked = true;
        self.failing = None;
    }

    pub fn take_cycles_unchecked(&mut self) -> bool {
        std::mem::take(&mut self.are_cycles_unchecked)
    }

    pub fn facts_are_complete(&mut self, now: Timestamp) {
        self.facts_read.get_or_insert(now);
    }

    pub fn facts_are_forgotten(&mut self) {
        self.facts_read = None;
    }

    pub fn take_facts_expired(&mut self, now: Timestamp) -> bool {
        self.facts_read.take_if(|read| has_passed(FACTS, *read, now)).is_some()
    }

    /// How long to pause, and whether the failure has lasted.
    pub fn failed(&mut self, now: Timestamp) -> (Duration, bool) {
        let failing = between(*self.failing.get_or_insert(now), now);
        ((failing / 2).clamp(Duration::from_millis(100), Duration::from_secs(10)), failing >= HICCUP)
    }

    pub fn succeeded(&mut self) {
        self.failing = None;
    }

    pub fn is_failing(&self, now: Timestamp) -> bool {
        self.failing.is_some_and(|since| has_passed(HICCUP, since, now))
    }

    /// The longer nothing has happened, the less often it is worth a look.
    fn next_tick(&self) -> Timestamp {
        let pause = (between(self.progressed, self.last_tick) / 2).clamp(TICKS.0, TICKS.1);
        after(self.last_tick.max(self.progressed), pause).min(after(self.last_tick, TICKS.1))
    }

    fn next_list(&self) -> Timestamp {
        let period = self.idle(self.listed).as_secs().clamp(LISTS.0, LISTS.1).next_power_of_two() as i64;
        let earliest = self.listed.max(after(self.progressed, Duration::from_secs(2)));
        Timestamp::from_second((earliest.as_second().div_euclid(period) + 1) * period).unwrap_or(Timestamp::MAX)
    }
}

/// What stands between a plan and its next step.
pub struct Awaited {
    pub wave: i32,
    pub terminating: Vec<Arc<Object>>,
    /// What is to be written. Whatever of it is not in a batch has been refused.
    pub refused: Vec<Arc<Object>>,
    pub in_use: Vec<Arc<Object>>,
    pub children: Vec<Arc<Object>>,
    kinds: std::collections::BTreeSet<crate::model::GroupKind>,
    /// Whether any of it may itself be waiting for the owner.
    may_be_a_cycle: bool,
}

impl Awaited {
    pub fn of(step: &Step, refused: Vec<Arc<Object>>, children: Vec<Arc<Object>>) -> Self {
        let may_be_above = |object: &Arc<Object>| {
            object.kind.is_container()
                || object.has_finalizer(names::FINALIZER)
                || object.has_finalizer("foregroundDeletion")
        };
        let mut kinds: Vec<_> =
            step.wait.iter().chain(&refused).chain(&step.in_use).map(|object| &object.kind.id).collect();
        kinds.sort_unstable();
        kinds.dedup();
        // The same few from one plan to the next.
        let mut terminating = step.wait.clone();
        terminating.sort_unstable_by(|a, b| (a.deleted, &a.uid).cmp(&(b.deleted, &b.uid)));
        terminating.truncate(BLOCKERS_SHOWN);
        Self {
            wave: step.wave,
            kinds: kinds.into_iter().cloned().collect(),
            may_be_a_cycle: step.wait.iter().chain(&children).any(may_be_above),
            terminating,
            refused,
            in_use: step.in_use.clone(),
            children,
        }
    }

    /// Without what only the report needs.
    pub fn sampled(self) -> Self {
        Self { refused: Vec::new(), ..self }
    }
}

impl Cleanup {
    pub(super) fn wait(&mut self, awaited: Awaited, now: Timestamp) -> Option<Command> {
        let mut kinds = awaited.kinds.clone();
        kinds.extend(self.unread.iter().map(|(kind, ..)| kind.clone()));
        let clocks = &mut self.clocks;
        let tick = clocks.next_tick();
        let mut list = None;
        if !kinds.is_empty() {
            list = Some(if clocks.is_watched { clocks.next_list() } else { tick });
        }
        if now < tick && list.is_none_or(|list| now < list) {
            return self.stay(Stage::Waiting(awaited), Command::Wait(list.map_or(tick, |list| list.min(tick))));
        }
        let mut inspection = None;
        if now >= tick {
            clocks.ticked += 1;
            clocks.last_tick = now;
            let has_children = !awaited.children.is_empty();
            let has_losses = !awaited.in_use.is_empty();
            self.facts.forget(|question, answer| match question {
                _ if answer.is_worth_asking_again() => true,
                Question::Object { .. } => has_children || has_losses,
                Question::Listed(..) => has_losses,
                _ => false,
            });
            if awaited.may_be_a_cycle && clocks.inspected.is_none_or(|at| between(at, now) >= clocks.idle(now) / 2) {
                clocks.inspected = Some(now);
                clocks.are_cycles_unchecked = false;
                let containers = awaited.terminating.into_iter().filter(|object| object.kind.is_container());
                inspection = Some(Command::Inspect { containers: containers.collect() });
            }
        }
        if list.is_some_and(|list| now >= list) {
            let is_routine = clocks.is_watched;
            self.list(Kinds::Only(kinds), is_routine);
        }
        inspection
    }
}
