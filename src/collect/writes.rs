//! The delete of one dependent, and the patch that lets go of one kept object.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Collector;

use super::limiter::Turn;
use super::permit::Permit;
use crate::api::Blocker;
use crate::cluster::{self, Cluster, Failure, Precondition, Propagation};
use crate::lifecycle::cleanup::{AfterConflicts, Deletion, Outcome};
use crate::model::Object;
use crate::plan::{Grounds, Obstacle, Rules, deletes_in_foreground, needs_a_look};
use crate::reader::LOOK;

const THROTTLED_TRIES: u32 = 3;

pub const OUTCOMES: [&str; 7] = ["deleted", "absent", "changed", "forbidden", "denied", "throttled", "failed"];

pub(super) enum Write {
    Delete(Deletion),
    LetGo(Arc<Object>, Value),
}

/// What the writes of one cleanup share.
pub(super) struct Writer<'a> {
    collector: &'a Collector,
    cluster: Cluster,
    rules: &'a Arc<Rules>,
    pub permit: Permit<'a>,
    turn: Turn,
    stop: &'a CancellationToken,
    /// For the log.
    owner: String,
    cause: &'static str,
}

/// Why a write was not sent, or did not go through.
enum Miss {
    Outcome(Box<Outcome>),
    Failure(Failure),
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl From<Obstacle> for Miss {
    fn from(obstacle: Obstacle) -> Self {
        Self::Outcome(Outcome::Refused { obstacle, may_have_happened: false }.into())
    }
}

impl<'a> Writer<'a> {
    pub fn new(
        collector: &'a Collector,
        grounds: &'a Grounds,
        rules: &'a Arc<Rules>,
        stop: &'a CancellationToken,
    ) -> Self {
        let owner = match grounds {
            Grounds::Reviewed(owner) => owner.clone(),
            _ => grounds.owner_name().map_or_else(|| rules.owner.to_string(), |name| name.reference()),
        };
        let cluster = collector.cluster.unqueued().impatient();
        let permit = Permit::new(collector, grounds, rules);
        Self { collector, cluster, rules, permit, turn: Turn::default(), stop, owner, cause: grounds.cause() }
    }

    pub async fn write(&self, write: Write) -> (Arc<Object>, Outcome) {
        let (verb, result, object) = match write {
            Write::Delete(deletion) => ("delete", self.delete(&deletion).await, deletion.object),
            Write::LetGo(object, change) => {
                ("patch", Box::pin(self.in_turn(self.let_go(&object, change))).await, object)
            }
        };
        let outcome = result.unwrap_or_else(|miss| match miss {
            Miss::Outcome(outcome) => *outcome,
            Miss::Failure(failure) if verb == "patch" && failure.is_of_escalation() => Outcome::Unchangeable,
            Miss::Failure(failure) => Outcome::Refused {
                obstacle: Blocker::refused(verb, &object, &failure).into(),
                may_have_happened: failure.may_have_happened(),
            },
        });
        (object, outcome)
    }

    /// Runs `request` when the limits and this owner's turn allow it.
    async fn in_turn(&self, request: impl Future<Output = Result<Outcome, Miss>>) -> Result<Outcome, Miss> {
        match self.stop.run_until_cancelled(self.collector.limiter.acquire(&self.turn)).await {
            Some(slot) => slot.during(request).await,
            None => Err(Miss::Outcome(Outcome::NotPermitted(None).into())),
        }
    }

    async fn permitted(&self) -> Result<(), Miss> {
        let verdict =
            self.permit.check().await.and_then(|()| if self.stop.is_cancelled() { Err(None) } else { Ok(()) });
        verdict.map_err(|setback| Miss::Outcome(Outcome::NotPermitted(setback).into()))
    }

    async fn delete(&self, Deletion { object, last_obstacle, namespaces }: &Deletion) -> Result<Outcome, Miss> {
        let look =
            |last_obstacle| Box::pin(self.collector.check_contents(self.rules, object, namespaces, last_obstacle));
        if needs_a_look(object) {
            look(last_obstacle.as_ref()).await?;
        }
        let mut conflicts = 0;
        let mut throttled = 0;
        let mut looked = Instant::now();
        loop {
            let request = async {
                // The delete may have waited for its turn or after a 429, and no precondition covers what is inside.
                if needs_a_look(object) {
                    self.permitted().await?;
                    if looked.elapsed() >= LOOK {
                        look(None).await?;
                        looked = Instant::now();
                    }
                }
                self.send(object, AfterConflicts::of(conflicts)).await
            };
            let result = self.in_turn(request).await;
            if let Some(outcome) = metric(&result) {
                self.collector.outcomes.get_or_create(&[("outcome", outcome)]).inc();
            }
            match result {
                Err(Miss::Failure(Failure::Conflict(_)))
                    if AfterConflicts::of(conflicts) != AfterConflicts::ByUidAlone =>
                {
                    conflicts += 1
                }
                Err(Miss::Failure(Failure::Throttled { after, .. })) if throttled < THROTTLED_TRIES => {
                    throttled += 1;
                    self.stop.run_until_cancelled(tokio::time::sleep(after.max(Duration::from_millis(1)))).await;
                }
                result => return result,
            }
        }
    }

    async fn send(&self, planned: &Object, how: AfterConflicts) -> Result<Outcome, Miss> {
        let fresh;
        let mut object = planned;
        if how != AfterConflicts::AsPlanned {
            match Box::pin(self.cluster.refresh(planned)).await? {
                Some(now) if !now.is_terminating() && self.rules.is_unchanged(planned, &now) => fresh = now,
                now => return Ok(Outcome::Changed(now.map(Arc::new))),
            }
            object = &fresh;
        }
        let propagation =
            if deletes_in_foreground(&object.kind) { Propagation::Foreground } else { Propagation::Background };
        let precondition =
            if how == AfterConflicts::ByUidAlone { Precondition::SameUid } else { Precondition::Unchanged };
        self.permitted().await?;
        let now = match self.cluster.delete(object, propagation, precondition).await? {
            cluster::Deletion::Gone => None,
            cluster::Deletion::Terminating(now) => Some(now.into()),
            cluster::Deletion::Absent => return Ok(Outcome::Changed(None)),
        };
        let owner = &*self.owner;
        let cause = self.cause;
        tracing::info!(target: "kube_tether::deleted", object = object.reference(), uid = &*object.uid, owner, cause, "deleted");
        Ok(Outcome::Deleted(now))
    }

    async fn let_go(&self, planned: &Object, change: Value) -> Result<Outcome, Miss> {
        self.permitted().await?;
        let is_as_planned = |now: &Object| self.rules.is_unchanged(planned, now);
        let edit = |now: &Object| if is_as_planned(now) { Some(change.clone()) } else { None };
        let now = self.collector.cluster.unqueued().edit(planned, edit).await?;
        match now {
            Some(now) if !self.rules.is_labelled(&now) => Ok(Outcome::LetGo(now.into())),
            Some(now) if is_as_planned(&now) => Err(Obstacle::from(Blocker::label_returns(&now)).into()),
            now => Ok(Outcome::Changed(now.map(Arc::new))),
        }
    }
}

/// `None` if no request was sent.
fn metric(result: &Result<Outcome, Miss>) -> Option<&'static str> {
    Some(match result {
        Err(Miss::Outcome(_)) => return None,
        Ok(Outcome::Deleted(_)) => "deleted",
        Ok(Outcome::Changed(None)) => "absent",
        Ok(_) | Err(Miss::Failure(Failure::Conflict(_))) => "changed",
        Err(Miss::Failure(Failure::Forbidden(_))) => "forbidden",
        Err(Miss::Failure(Failure::Denied(_))) => "denied",
        Err(Miss::Failure(Failure::Throttled { .. })) => "throttled",
        Err(Miss::Failure(_)) => "failed",
    })
}
