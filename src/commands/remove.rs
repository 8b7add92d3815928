//! One cleanup that a person asks for: of an owner's orphans, or of objects that the person has reviewed.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::api::{Blocker, Left, Phase, Record, SeenKind, TetherStatus};
use crate::collect::{Collector, Job};
use crate::lifecycle::cleanup::End;
use crate::lifecycle::{Progress, State};
use crate::model::Object;
use crate::plan::{Grounds, Plan, Review, Rules};

pub struct Removal {
    /// Whose objects they are, for a person to read.
    pub owner: String,
    pub grounds: Grounds,
    pub rules: Rules,
    pub plan: Plan,
    /// The record that is to tell of it.
    pub record: Option<Record>,
}

pub struct Removed {
    pub ending: Ending,
    pub deleted: usize,
    pub remaining: usize,
    pub blockers: Vec<Blocker>,
    /// What turned out to be in use, although the plan had it.
    pub left: Vec<Left>,
    /// Why the record does not tell of it, if it should.
    pub unrecorded: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Collected,
    /// The owner, its record, a policy or a Safeguard changed.
    Stopped,
    Blocked,
    /// A signal stopped it. The deletes that had been sent were waited for.
    Interrupted,
}

impl Removal {
    /// Plans to delete `objects` in waves, under the usual keeps, protections and container rules. Each goes only while
    /// its review still holds, which is checked again just before the deletes. What is of an excluded kind is left out.
    pub async fn of_reviewed(collector: &Collector, owner: String, mut objects: Vec<(Arc<Object>, Review)>) -> Self {
        let scope = collector.scope();
        objects.retain(|(object, _)| scope.iter().any(|kind| kind.id == object.kind.id));
        let rules = Rules::for_reviewed(&objects, &collector.policies(), &collector.protection());
        let objects: Vec<Arc<Object>> = objects.into_iter().map(|(object, _)| object).collect();
        let plan = collector.plan(&rules, &objects).await;
        Self { grounds: Grounds::Reviewed(owner.clone()), owner, rules, plan, record: None }
    }

    /// Runs the cleanup, and gives up when it has been blocked for `patience` without a delete.
    pub async fn apply(&self, collector: &Collector, patience: Duration, interrupt: &CancellationToken) -> Removed {
        let status = self.record.as_ref().map(|record| record.status.clone()).unwrap_or_default();
        let start = Progress { blockers: Vec::new(), ..Progress::begin(&status, self.grounds.cause()) };
        // So that the history is known to be incomplete if this process is killed.
        let mut record = self.record.clone();
        if let Some(before) = &record {
            record = collector.cluster.edit_record(before, |status| start.fill_history(status)).await.ok().or(record);
        }
        let before = start.deleted;
        let report = watch::Sender::new(start);
        let stop = interrupt.child_token();
        let job =
            Job { grounds: self.grounds.clone(), rules: self.rules.clone(), report: &report, index: None, stop: &stop };
        let give_up = async {
            blocked_for(patience, report.subscribe()).await;
            stop.cancel();
            std::future::pending().await
        };
        let end = tokio::select! {
            end = Box::pin(collector.clean_up(job)) => end,
            end = give_up => end,
        };
        let ending = match end {
            End::Verified => Ending::Collected,
            End::CalledOff if interrupt.is_cancelled() => Ending::Interrupted,
            End::CalledOff if stop.is_cancelled() => Ending::Blocked,
            End::CalledOff => Ending::Stopped,
        };
        let progress = report.borrow().clone().closed();
        let mut left = progress.history.as_ref().map(|history| history.left.clone()).unwrap_or_default();
        left.retain(|left| self.plan.dependents().any(|planned| planned.reference() == left.object));
        let unrecorded = match &record {
            Some(record) => write(collector, record, &progress, ending).await.err().map(|failure| failure.to_string()),
            None => None,
        };
        Removed {
            ending,
            deleted: progress.deleted - before,
            remaining: progress.remaining,
            left,
            blockers: progress.blockers,
            unrecorded,
        }
    }
}

async fn blocked_for(patience: Duration, mut progress: watch::Receiver<Progress>) {
    loop {
        drop(progress.wait_for(Progress::is_blocked).await);
        let deleted = progress.borrow().deleted;
        let moves_on = progress.wait_for(|now| !now.is_blocked() || now.deleted > deleted);
        if tokio::time::timeout(patience, moves_on).await.is_err() {
            return;
        }
    }
}

async fn write(
    collector: &Collector,
    record: &Record,
    progress: &Progress,
    ending: Ending,
) -> Result<(), crate::cluster::Failure> {
    // Closing the record would lift its hold from the dependents in kinds that this command's flags left out.
    let catalog = collector.catalog();
    let scope = collector.scope();
    let is_left_out = |seen: &SeenKind| catalog.get(&seen.id()).is_some_and(|kind| !scope.contains(kind));
    let is_complete = ending == Ending::Collected && !progress.kinds.iter().any(is_left_out);
    let show = |status: &mut TetherStatus| {
        if is_complete && status.phase != Phase::Released {
            State::Collected(progress.clone()).show(status, collector.cluster.now());
        } else {
            progress.fill_history(status);
        }
    };
    collector.cluster.edit_record(record, show).await.map(drop)
}
