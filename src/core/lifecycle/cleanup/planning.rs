//! The stage that decides which stage comes next.

use std::sync::Arc;

use jiff::Timestamp;

use super::batch::Batch;
use super::clocks::Awaited;
use super::{Cleanup, Command, End, Stage};
use crate::model::{Kinds, Object};
use crate::plan::{Plan, Role, Step, follows_a_service};

impl Cleanup {
    /// Returns a command, or else has set another stage.
    pub(super) fn plan(&mut self, now: Timestamp) -> Option<Command> {
        // What was asked outside a plan needs no answer.
        self.facts.take_questions();
        let plan = Plan::new(&self.rules, &self.facts, &self.known.all());
        self.report.note_kinds(&plan);
        let questions = self.facts.take_questions();
        if !questions.is_empty() {
            return Some(Command::LookUp(questions));
        }
        self.recreations.note(&plan, self.report.progress.deleted);
        let mut step = self.step(&plan, i32::MAX);
        let children = self.children.holding(step.wave, &self.facts, &self.above);
        if self.facts.has_questions() {
            return Some(Command::LookUp(self.facts.take_questions()));
        }
        self.clocks.facts_are_complete(now);
        if let Some(wave) = children.iter().map(|(wave, _)| *wave).min() {
            step = Step { wave, ..self.step(&plan, wave) };
        } else if let Some(parents) = self.children.take_unsearched(&plan, step.wave) {
            return Some(Command::FindChildren(parents));
        }
        let children: Vec<Arc<Object>> = children.into_iter().map(|(_, child)| child).collect();

        let is_undecided = plan.stays.iter().any(|(_, role)| matches!(role, Role::Undecided(_)));
        if is_undecided {
            // It may turn out to be a dependent, in any wave.
            step.delete.retain(|object| !object.kind.is_container());
        }
        let is_waiting = is_undecided
            || !step.in_use.is_empty()
            || !step.wait.is_empty()
            || !self.unread.is_empty()
            || !children.is_empty();
        if step.delete.is_empty() && !is_waiting {
            step.delete = self.recreations.last_try(&plan, self.report.progress.deleted);
            if step.delete.is_empty() {
                return self.finish(&plan, &step, now);
            }
        }
        let batch = Batch::deleting(self.refusals.due(&step.delete, self.clocks.ticked), &plan, now);
        self.begin(batch, &plan, Awaited::of(&step, step.delete.clone(), children), now)
    }

    fn step(&self, plan: &Plan, last_wave: i32) -> Step {
        let last_wave = self.unread.iter().map(|(_, wave, _)| *wave).fold(last_wave, i32::min);
        plan.step(&self.above, last_wave, |object| self.recreations.is_given_up(object))
    }

    /// No dependent is known to be left. Verifies that, and then lets go of what is kept.
    fn finish(&mut self, plan: &Plan, step: &Step, now: Timestamp) -> Option<Command> {
        if !self.known.unverified.is_empty() {
            self.list(Kinds::Only(self.known.unverified.clone()), false);
            return None;
        }
        if self.above.len() > 1 && self.clocks.take_cycles_unchecked() {
            // A cycle excuses its members only if it is still there.
            return Some(Command::Inspect { containers: Vec::new() });
        }
        let labelled = plan.kept().filter(|object| self.rules.lets_go_of(object) && !self.report.is_counted(object));
        // Their controller copies the label to Endpoints again for as long as the Service has it.
        let (endpoints, others): (Vec<_>, Vec<_>) = labelled.cloned().partition(|object| follows_a_service(object));
        let kept = if others.is_empty() { endpoints } else { others };
        let batch = Batch::letting_go(self.refusals.due(&kept, self.clocks.ticked), now);
        let awaited = Awaited::of(step, kept, Vec::new());
        if !awaited.refused.is_empty() {
            return self.begin(batch, plan, awaited, now);
        }
        self.note(plan, &awaited, now);
        self.note_what_stays(plan);
        self.stage = if self.ends_an_owner { Stage::Confirming } else { Stage::Ended(End::Verified) };
        None
    }

    /// Starts `batch`, or waits if there is nothing in it.
    fn begin(&mut self, batch: Batch, plan: &Plan, awaited: Awaited, now: Timestamp) -> Option<Command> {
        // Another owner's cleanup can be called off, and then it wants what it shares with this one again.
        if !batch.is_empty() && self.clocks.take_facts_expired(now) && !self.facts.take_answers().is_empty() {
            return None;
        }
        self.note(plan, &awaited, now);
        self.stage = if batch.is_empty() {
            Stage::Waiting(awaited.sampled())
        } else {
            Stage::Writing(batch.planned_from(self.known.len()))
        };
        None
    }
}
