//! What a cleanup tells of itself: its blockers, its counts and its warnings.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Cleanup, HICCUP, clocks};
use crate::api::{Awaited, BLOCKERS_SHOWN, Blocker, Effect, History, SeenKind};
use crate::facts::Doubt;
use crate::lifecycle::Progress;
use crate::model::text::count;
use crate::model::{Kind, Object, Uid};
use crate::plan::{Lateness, Plan, Role};

/// How long Kubernetes may take to begin deleting a child.
const CHILD: Duration = Duration::from_secs(15);
/// How many objects a message names.
const NAMED: usize = 3;

pub struct Report {
    pub progress: Progress,
    pub is_fresh: bool,
    /// What held up the cleanup that this one resumes. Each stands until its object has been tried, so that a restart
    /// does not make an old blocker look new.
    inherited: Vec<Blocker>,
    /// The kept objects that this cleanup has counted.
    counted: HashSet<Uid>,
}

impl Report {
    pub fn new(progress: Progress) -> Self {
        let inherited =
            progress.blockers.iter().filter(|blocker| blocker.reason.effect() != Effect::Waits).cloned().collect();
        Self { progress, is_fresh: false, inherited, counted: HashSet::new() }
    }

    fn history(&mut self) -> &mut History {
        self.progress.history.get_or_insert_default()
    }

    pub fn show(&mut self, mut blockers: Vec<Blocker>) {
        for blocker in &mut blockers {
            if let Some(shown) = self.progress.blockers.iter().find(|shown| blocker.only_rewords(shown)) {
                blocker.clone_from(shown);
            }
        }
        self.progress.blockers = blockers;
        self.is_fresh = true;
    }

    fn is_shown(&self, object: &str) -> bool {
        self.progress.blockers.iter().any(|blocker| blocker.object == object)
    }

    pub fn is_counted(&self, object: &Object) -> bool {
        self.counted.contains(&object.uid)
    }

    pub fn deleted(&mut self, object: &Object) {
        self.progress.deleted += 1;
        self.history().note_deleted(object);
    }

    /// Stands in for a plan's count, when all that has changed is that some dependents are `gone`.
    pub fn count_down(&mut self, gone: usize) {
        self.progress.remaining = self.progress.remaining.saturating_sub(gone);
        self.is_fresh = true;
    }

    pub fn may_have_missed(&mut self, a_delete: bool) {
        self.history().interrupted |= a_delete;
    }

    pub fn note_kinds(&mut self, plan: &Plan) {
        let stays = plan.stays.iter().filter(|(_, role)| role.is_worth_waiting_for()).map(|(object, _)| object);
        let mut noted: Vec<&Arc<Kind>> = Vec::new();
        for object in plan.dependents().chain(stays) {
            if !noted.iter().any(|kind| Arc::ptr_eq(kind, &object.kind)) {
                self.progress.kinds.insert(SeenKind::of(&object.kind));
                noted.push(&object.kind);
            }
        }
    }
}

impl Cleanup {
    /// Brings the progress up to date. Only a refusal of what is to be written counts: nothing else is tried again, so
    /// it may be long over.
    pub(super) fn note(&mut self, plan: &Plan, awaited: &clocks::Awaited, now: Timestamp) {
        let refusal = |object: &Arc<Object>| self.refusals.blocker(object, now);
        if !self.report.inherited.is_empty() {
            let untried = awaited.refused.iter().filter(|object| refusal(object).is_none());
            let untried: HashSet<String> = untried.map(|object| object.reference()).collect();
            self.report.inherited.retain(|blocker| untried.contains(&blocker.object));
        }
        let undecided = plan.stays.iter().filter_map(|(object, role)| match role {
            Role::Undecided(Doubt::Unreadable(why)) if self.clocks.idle(now) >= HICCUP => {
                Some(Blocker::undecided(object, why))
            }
            _ => None,
        });
        let given_up = plan.dependents().filter(|object| self.recreations.is_given_up(object));
        let mut blockers: Vec<Blocker> = (awaited.refused.iter().filter_map(refusal).cloned())
            .chain(self.unread.iter().map(|(.., blocker)| blocker.clone()))
            .chain(awaited.in_use.iter().filter_map(|object| Some(plan.loss_by(object)?.blocker())))
            .chain(self.slow(plan, awaited, now))
            .chain(self.report.inherited.iter().cloned())
            .chain(undecided)
            .chain(given_up.map(|object| Blocker::recreated(object)))
            .collect();
        // What is already shown stays, so that the record and the Events do not churn.
        blockers.sort_by_cached_key(|blocker| {
            (!blocker.is_blocking(), !self.report.is_shown(&blocker.object), blocker.clone())
        });
        blockers.dedup();
        blockers.truncate(BLOCKERS_SHOWN);
        blockers.sort();
        self.report.progress.remaining = plan.dependents().count();
        self.report.progress.children = self.children.to_record();
        if awaited.refused.is_empty() {
            self.clocks.succeeded();
        }
        // A check that keeps failing is the blocker for as long as it does.
        if !self.clocks.is_failing(now) {
            self.report.show(blockers);
        }
    }

    /// Why what is waited for has not gone.
    fn slow(&self, plan: &Plan, awaited: &clocks::Awaited, now: Timestamp) -> Vec<Blocker> {
        if awaited.terminating.is_empty() && awaited.children.is_empty() {
            return Vec::new();
        }
        let later = plan.waves.iter().filter(|(wave, _)| **wave > awaited.wave).flat_map(|(_, objects)| objects);
        let mut later: Vec<&Object> = later.filter(|object| !object.is_terminating()).map(|object| &**object).collect();
        let all = later.len();
        // A finalizer most often waits for a claim.
        later
            .sort_unstable_by_key(|&o| (!o.kind.id.is("", "PersistentVolumeClaim"), &o.kind.id, &o.namespace, &o.name));
        later.truncate(NAMED);
        let blocker = |object: &Arc<Object>| {
            let idle = if self.report.is_shown(&object.reference()) { Duration::MAX } else { self.clocks.idle(now) };
            if !object.is_terminating() {
                return if idle >= CHILD { Some(Blocker::child_not_deleted(object)) } else { None };
            }
            let conditions = self.conditions.get(&object.uid).map_or(&[][..], Vec::as_slice);
            Blocker::terminating(&Awaited { object, conditions, later: (&later, all), wave: awaited.wave, idle }, now)
        };
        awaited.terminating.iter().chain(&awaited.children).filter_map(blocker).collect()
    }

    pub(super) fn note_kept(&mut self, object: &Object) {
        if !self.report.counted.insert(object.uid.clone()) {
            return;
        }
        self.report.progress.kept += 1;
        self.report.history().note_kept(object);
        if self.rules.protection.covers(object) {
            let label = if self.rules.is_labelled(object) { " It has lost the owner's label." } else { "" };
            let note = format!("{} is protected, so it was not deleted.{label}", object.reference());
            self.warnings.push_back(("Protected", note));
        }
    }

    /// Counts what is kept without being written to, and tells of what a person may have expected to go.
    pub(super) fn note_what_stays(&mut self, plan: &Plan) {
        let has_a_name = |object: &&Arc<Object>| !self.rules.is_labelled(object);
        let by_name: Vec<&Arc<Object>> = plan.kept().filter(has_a_name).collect();
        if self.rules.name_evidence.as_ref().is_none_or(|evidence| evidence.vanished) {
            by_name.into_iter().for_each(|object| self.note_kept(object));
        }
        let mut left = Vec::new();
        let mut late = Vec::new();
        for (object, role) in plan.stays.iter().filter(|(object, _)| !self.rules.is_in_the_owner(object)) {
            let why = match role {
                Role::Left(why) => why.clone(),
                Role::Distrusted(why) => why.to_string(),
                Role::Late(why) => {
                    late.push(format!("{} ({why})", object.reference()));
                    continue;
                }
                _ => continue,
            };
            if self.report.history().note_left(object, &why) {
                left.push(format!("{} ({why})", object.reference()));
            }
        }
        self.warn_of("Left", left);
        if self.rules.lateness == Lateness::Cleanup {
            self.warn_of("Late", late);
        }
    }

    fn warn_of(&mut self, reason: &'static str, mut objects: Vec<String>) {
        if objects.is_empty() {
            return;
        }
        let all = count(objects.len(), "object");
        objects.sort();
        objects.truncate(NAMED);
        self.warnings
            .push_back((reason, format!("Left {all}; `tether audit` says what to do: {}.", objects.join(", "))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Failed, Reason};
    use crate::plan::fixtures::object;

    #[test]
    fn an_outage_keeps_its_first_words_and_a_refusal_shows_its_latest() {
        for (reason, shown) in [(Reason::Unavailable, "first"), (Reason::Denied, "second")] {
            let mut report = Report::new(Progress::default());
            for answer in ["first", "second"] {
                let failed = Failed { reason, answer: answer.into() };
                report.show(vec![Blocker::refused("delete", &object("Widget", "a", &[], &[]), failed)]);
            }
            assert!(report.progress.blockers[0].message.ends_with(shown));
        }
    }
}
