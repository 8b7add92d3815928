//! The pause in a long batch, in which what its plan rests on is read again.
//!
//! A plan goes through all that is left, so one for every pause would make the work grow with the square of the
//! dependents. The batch goes on instead, if the answers are the same and nothing but its own deletes has happened.

use jiff::Timestamp;

use super::batch::Batch;
use super::{Cleanup, Command, Stage};
use crate::facts::{Answer, Question};

/// A plan with more questions is made afresh, which drops those about objects that have gone.
const QUESTIONS: usize = 500;

pub struct Recheck {
    pub batch: Batch,
    /// The answers that the plan was made with.
    answers: Vec<(Question, Answer)>,
}

impl Cleanup {
    pub(super) fn begin_recheck(&mut self, batch: Batch) -> Option<Command> {
        let answers = self.facts.take_answers();
        self.clocks.facts_are_forgotten();
        if answers.len() > QUESTIONS {
            return None;
        }
        let questions: Vec<Question> = answers.iter().map(|(question, _)| question.clone()).collect();
        self.stage = Stage::Rechecking(Recheck { batch, answers }.into());
        if questions.is_empty() { None } else { Some(Command::LookUp(questions)) }
    }

    /// Goes on with the batch, or else leaves the stage to plan.
    pub(super) fn end_recheck(&mut self, Recheck { mut batch, answers }: Recheck, now: Timestamp) -> Option<Command> {
        if batch.is_as_planned(self.known.len()) && self.facts.has_all(&answers) {
            self.clocks.facts_are_complete(now);
            self.report.count_down(batch.resume(now));
            self.stage = Stage::Writing(batch);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::{Listed, Outcome};
    use super::*;
    use crate::api::Match;
    use crate::facts::Standing;
    use crate::index::Change;
    use crate::lifecycle::Progress;
    use crate::model::{Object, names};
    use crate::plan::Grounds;
    use crate::plan::fixtures::*;

    const CHILDREN: usize = 2000;
    /// At 100 deletes a second, a batch pauses after this many.
    const SLICE: usize = 500;

    /// A cleanup, one delete at a time, of the children of a dependent in a later wave. They have a second owner.
    struct Run {
        cleanup: Cleanup,
        parent: Arc<Object>,
        objects: Vec<Arc<Object>>,
        second_owner: Standing,
        deleted: usize,
    }

    impl Run {
        fn new() -> Self {
            let parent = dependent("Secret", "parent", &[(names::DELETE_WAVE, "90")]);
            let labels = [(names::OWNER_LABEL, OWNER), (SECOND_LABEL, "second")];
            let child = |n| child_of(&[&parent], None, object("ConfigMap", &format!("child-{n}"), &labels, &[]));
            let mut objects: Vec<Arc<Object>> = (0..CHILDREN).map(child).map(Arc::new).collect();
            let parent = Arc::new(parent);
            objects.push(parent.clone());
            let grounds = Grounds::Reviewed(String::new());
            let cleanup = Cleanup::new(&grounds, rules().into(), Progress::default(), None, 1, at(0));
            Self { cleanup, parent, objects, second_owner: Standing::Over, deleted: 0 }
        }

        fn now(&self) -> Timestamp {
            at(self.deleted as i64 / 100)
        }

        /// Goes on until this many children are deleted, or the cleanup turns to something else.
        fn delete(&mut self, children: usize) {
            while self.deleted < children {
                match self.cleanup.next(self.now()) {
                    Command::List(_) => {
                        let objects = std::mem::take(&mut self.objects);
                        self.cleanup.listed(Ok(Listed { objects, ..Listed::default() }), self.now());
                    }
                    Command::FindChildren(parents) => self.cleanup.found_children(&parents, Ok(Vec::new()), self.now()),
                    Command::LookUp(questions) => {
                        let answer = |question: &Question| match question {
                            Question::Owner(..) => Answer::Standing(self.second_owner),
                            _ => nothing(question),
                        };
                        let answers = questions.iter().map(|it| (it.clone(), answer(it))).collect();
                        self.cleanup.answered(answers);
                    }
                    Command::Delete(deletion) if deletion.object != self.parent => {
                        self.deleted += 1;
                        self.cleanup.written(deletion.object, Outcome::Deleted(None), self.now());
                    }
                    _ => return,
                }
            }
        }
    }

    #[test]
    fn a_long_batch_goes_on_without_a_new_plan_and_counts_down() {
        let mut run = Run::new();
        run.delete(1);
        // Only a plan notes the kinds.
        run.cleanup.report.progress.kinds.clear();
        run.delete(3 * SLICE + 1);
        assert_eq!(run.cleanup.progress().remaining, CHILDREN + 1 - 3 * SLICE);
        assert!(run.cleanup.progress().kinds.is_empty());
    }

    #[test]
    fn a_long_batch_ends_at_the_next_pause_once_its_plan_is_out_of_date() {
        let revive_the_second_owner = |run: &mut Run| run.second_owner = Standing::Live(Match::Label);
        let keep_the_parent = |run: &mut Run| {
            let kept = dependent("Secret", "parent", &[(names::KEEP, "true")]);
            run.cleanup.changed(Change::Seen(kept.into()), run.now());
        };
        for change in [&revive_the_second_owner as &dyn Fn(&mut Run), &keep_the_parent] {
            let mut run = Run::new();
            run.delete(SLICE + 1);
            change(&mut run);
            run.delete(CHILDREN);
            assert_eq!(run.deleted, 2 * SLICE);
        }
    }

    #[test]
    fn a_long_batch_is_planned_again_when_an_object_leaves_that_it_did_not_delete() {
        let mut run = Run::new();
        run.delete(1);
        run.cleanup.changed(Change::Left(run.parent.clone()), run.now());
        run.delete(SLICE + 1);
        assert_eq!(run.cleanup.progress().remaining, CHILDREN - SLICE);
    }
}
