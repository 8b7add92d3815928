//! The cleanup of one owner. A driver asks [`Cleanup::next`] for a [`Command`], carries it out, and tells how it went.
//!
//! ```text
//!  Listing ──► Planning ──┬─► Writing (deletes, a batch at a time) ──┐
//!     ▲           ▲       ├─► Waiting (for a change, or a tick) ─────┤
//!     │           └───────┼──────────────────────────────────────────┘
//!     └─ nothing is left ─┤
//!        unverified       └─► Writing (lets go of what is kept) ──► Ended
//! ```
//!
//! The first round lists every kind. After that only the kinds that held something are listed again.

mod batch;
mod children;
mod clocks;
mod known;
mod outage;
mod planning;
mod recheck;
mod recreations;
mod report;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

pub use batch::{AfterConflicts, Deletion, Outcome};
pub use clocks::HICCUP;
use jiff::Timestamp;
pub use outage::{ListFailure, is_lasting};

use super::Progress;
use crate::api::{Blocker, SeenKind};
use crate::facts::{Answer, Facts, Question};
use crate::index::Change;
use crate::model::{GroupKind, Kinds, Object, Uid};
use crate::plan::{Grounds, Rules, goes_early};

/// The most unverified kinds that a record names.
const UNVERIFIED_SHOWN: usize = 50;

#[derive(Debug)]
pub enum Command {
    /// Make consistent lists of what names the owner, and call `listed`.
    List(Listing),
    /// Call `answered`.
    LookUp(Vec<Question>),
    /// List what has an ownerReference, wherever children of these objects can be, and call `found_children`.
    FindChildren(Vec<Arc<Object>>),
    /// Find what cannot go before the owner, read these containers' conditions, and call `inspected`.
    Inspect {
        containers: Vec<Arc<Object>>,
    },
    /// Begin this write, and ask for the next command at once.
    Delete(Deletion),
    /// The same for this change to the metadata.
    LetGo(Arc<Object>, serde_json::Value),
    /// Wait for one of the writes that were begun, and call `written`.
    Await,
    /// Check by live reads that the grounds still apply, and call `confirmed`.
    Confirm,
    /// Tell people of this, on the owner.
    Warn {
        reason: &'static str,
        note: String,
    },
    /// Ask again at this time, or as soon as there is a change, or a kind can be read again.
    Wait(Timestamp),
    End(End),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub kinds: Kinds,
    /// Those of them in which the owner has had dependents. If one cannot be read, the cleanup waits.
    pub needed: Vec<SeenKind>,
    /// Whether it only checks on a wait, and so can be put off for a moment to be shared.
    pub is_routine: bool,
}

#[derive(Debug, Default)]
pub struct Listed {
    pub objects: Vec<Arc<Object>>,
    /// The needed kinds that could not be read, each with its wave.
    pub unread: Vec<(GroupKind, i32, Blocker)>,
    /// All kinds and API groups that the lists say nothing about.
    pub unverified: Vec<String>,
}

/// A read failed in a way that may pass. It is not tried again sooner than the time that the server gave.
pub type Setback = (Blocker, Duration);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// Lists that began after the last delete found no dependent, and what is kept has been let go of.
    Verified,
    /// The grounds no longer hold.
    CalledOff,
}

enum Stage {
    Listing(Listing),
    Planning,
    Writing(batch::Batch),
    Rechecking(Box<recheck::Recheck>),
    /// Until a change, or a tick.
    Waiting(clocks::Awaited),
    /// After a setback, until the time, whatever happens.
    BackingOff(Timestamp, Box<Stage>),
    /// Nothing is left. But a cleanup that has had nothing to delete may have gone by a policy that is out of date.
    Confirming,
    Ended(End),
}

pub struct Cleanup {
    rules: Arc<Rules>,
    stage: Stage,
    known: known::Known,
    facts: Facts,
    /// The owner, and whatever cannot go before it.
    above: HashSet<Uid>,
    conditions: HashMap<Uid, Vec<String>>,
    unread: Vec<(GroupKind, i32, Blocker)>,
    refusals: batch::RefusedWrites,
    recreations: recreations::Recreations,
    children: children::Children,
    clocks: clocks::Clocks,
    report: report::Report,
    warnings: VecDeque<(&'static str, String)>,
    /// The most writes in flight.
    concurrency: usize,
    /// Whether its end lets a finalizer come off.
    ends_an_owner: bool,
}

impl Cleanup {
    /// `nominees` are what an index knows of, if its changes will be passed on. Without one, the cleanup polls.
    pub fn new(
        grounds: &Grounds,
        rules: Arc<Rules>,
        progress: Progress,
        nominees: Option<Vec<Arc<Object>>>,
        concurrency: usize,
        now: Timestamp,
    ) -> Self {
        let began = if let Grounds::Deleted { owner, .. } = grounds { owner.deleted.unwrap_or(now) } else { now };
        let mut cleanup = Self {
            stage: Stage::Planning,
            known: known::Known::default(),
            facts: Facts::default(),
            above: HashSet::from([rules.owner.clone()]),
            conditions: HashMap::new(),
            unread: Vec::new(),
            refusals: batch::RefusedWrites::default(),
            recreations: recreations::Recreations::new(began),
            children: children::Children::resume(&progress.children),
            clocks: clocks::Clocks::new(nominees.is_some(), now),
            report: report::Report::new(progress),
            warnings: VecDeque::new(),
            concurrency,
            ends_an_owner: matches!(grounds, Grounds::Deleted { .. }),
            rules,
        };
        // A kind with nominees is listed at the end anyway. But an index that lags must not let a later wave start first.
        let nominees: Vec<_> =
            nominees.into_iter().flatten().filter(|o| cleanup.rules.kinds.includes(&o.kind.id)).collect();
        let late = nominees.iter().map(|object| &object.kind).filter(|kind| !goes_early(kind));
        let put_off: BTreeSet<GroupKind> =
            late.map(|kind| &kind.id).collect::<HashSet<_>>().into_iter().cloned().collect();
        nominees.into_iter().for_each(|object| cleanup.changed(Change::Seen(object), now));
        cleanup.list(cleanup.rules.kinds.without(&put_off), false);
        cleanup.known.unverified = put_off;
        cleanup
    }

    pub fn next(&mut self, now: Timestamp) -> Command {
        loop {
            if !matches!(self.stage, Stage::Writing(_))
                && let Some((reason, note)) = self.warnings.pop_front()
            {
                return Command::Warn { reason, note };
            }
            let command = match std::mem::replace(&mut self.stage, Stage::Planning) {
                Stage::Planning => self.plan(now),
                Stage::Writing(batch) => self.write(batch, now),
                Stage::Rechecking(recheck) => self.end_recheck(*recheck, now),
                Stage::Waiting(awaited) => self.wait(awaited, now),
                Stage::Listing(listing) => self.stay(Stage::Listing(listing.clone()), Command::List(listing)),
                Stage::BackingOff(until, then) if now < until => {
                    self.stay(Stage::BackingOff(until, then), Command::Wait(until))
                }
                Stage::BackingOff(_, then) => {
                    self.stage = *then;
                    None
                }
                Stage::Confirming => self.stay(Stage::Confirming, Command::Confirm),
                Stage::Ended(end) => self.stay(Stage::Ended(end), Command::End(end)),
            };
            if let Some(command) = command {
                return command;
            }
        }
    }

    fn stay(&mut self, stage: Stage, command: Command) -> Option<Command> {
        self.stage = stage;
        Some(command)
    }

    /// Sets the stage to list `kinds`.
    fn list(&mut self, kinds: Kinds, is_routine: bool) {
        let needed = self.report.progress.kinds.iter().filter(|seen| kinds.includes(&seen.id())).cloned().collect();
        self.stage = Stage::Listing(Listing { kinds, needed, is_routine });
    }

    /// Has the stage plan again, if it only waits.
    fn wake(&mut self) {
        if matches!(self.stage, Stage::Waiting(_)) {
            self.stage = Stage::Planning;
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.report.progress
    }

    /// The progress, if it has been brought up to date since this was last asked.
    pub fn fresh_progress(&mut self) -> Option<&Progress> {
        if std::mem::take(&mut self.report.is_fresh) { Some(&self.report.progress) } else { None }
    }

    /// How many objects the next plan has to go through.
    pub fn size(&self) -> usize {
        self.known.len()
    }

    /// Whether a kind that can be read again may be what it waits for.
    pub fn waits_for_a_kind(&self) -> bool {
        !self.unread.is_empty() && matches!(self.stage, Stage::Waiting(_))
    }

    pub fn kind_recovered(&mut self) {
        if self.waits_for_a_kind() {
            self.list(Kinds::Only(self.unread.iter().map(|(kind, ..)| kind.clone()).collect()), true);
        }
    }

    /// Takes in what the index says.
    pub fn changed(&mut self, change: Change, now: Timestamp) {
        if !self.rules.kinds.includes(&change.object().kind.id) {
            return;
        }
        if self.known.apply(&change, &self.rules) {
            self.refusals.remove(&change.object().uid);
            self.clocks.progressed = now;
        }
        match (&change, &mut self.stage) {
            (Change::Seen(_), Stage::Writing(batch)) => batch.outdate(),
            (Change::Seen(_), Stage::Rechecking(recheck)) => recheck.batch.outdate(),
            _ => self.wake(),
        }
    }

    pub fn listed(&mut self, result: Result<Listed, Setback>, now: Timestamp) {
        let Stage::Listing(Listing { kinds, .. }) = &self.stage else { return };
        let listed = match result {
            Ok(listed) => listed,
            Err(setback) => return self.back_off(setback, now),
        };
        if self.known.replace(kinds, listed.objects) {
            self.clocks.progressed = now;
        }
        self.refusals.retain(&self.known);
        self.unread.retain(|(kind, ..)| !kinds.includes(kind));
        self.unread.extend(listed.unread);
        let unverified = &mut self.report.progress.unverified;
        match kinds {
            Kinds::AllBut(_) => unverified.clear(),
            Kinds::Only(kinds) => unverified.retain(|name| !kinds.iter().any(|kind| kind.to_string() == *name)),
        }
        let all: BTreeSet<String> = unverified.drain(..).chain(listed.unverified).collect();
        unverified.extend(all.into_iter().take(UNVERIFIED_SHOWN));
        self.clocks.listed(now);
        self.stage = Stage::Planning;
    }

    pub fn answered(&mut self, answers: Vec<(Question, Answer)>) {
        self.facts.learn(answers);
    }

    pub fn found_children(
        &mut self,
        parents: &[Arc<Object>],
        result: Result<Vec<Arc<Object>>, Setback>,
        now: Timestamp,
    ) {
        match result {
            Ok(candidates) => self.children.found(parents, &candidates),
            Err(setback) => self.back_off(setback, now),
        }
    }

    pub fn inspected(&mut self, above: HashSet<Uid>, conditions: HashMap<Uid, Vec<String>>) {
        self.above = above;
        self.above.insert(self.rules.owner.clone());
        self.conditions.extend(conditions);
    }

    /// Begins no further write, and ends once those in flight have.
    pub fn call_off(&mut self) {
        match &mut self.stage {
            Stage::Writing(batch) => batch.stop(None),
            Stage::Ended(_) => {}
            _ => self.stage = Stage::Ended(End::CalledOff),
        }
    }

    /// The error is `None` if the grounds no longer apply, and a setback if they could not be checked.
    pub fn confirmed(&mut self, result: Result<(), Option<Setback>>, now: Timestamp) {
        match result {
            Ok(()) => self.stage = Stage::Ended(End::Verified),
            Err(None) => self.stage = Stage::Ended(End::CalledOff),
            Err(Some(setback)) => {
                self.stage = Stage::Planning;
                self.back_off(setback, now);
            }
        }
    }

    /// Pauses, and then goes on with the present stage.
    fn back_off(&mut self, (blocker, at_least): Setback, now: Timestamp) {
        let (pause, has_lasted) = self.clocks.failed(now);
        if has_lasted {
            self.report.show(vec![blocker]);
        }
        let then = std::mem::replace(&mut self.stage, Stage::Planning);
        self.stage = Stage::BackingOff(crate::model::after(now, pause.max(at_least)), then.into());
    }
}
