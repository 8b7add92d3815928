//! The delete of an owner that has expired. Like every other, it is sent just after live reads have shown it to be due.

use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use super::Collector;
use super::limiter::Turn;
use super::permit::PERMIT;
use crate::api::{Blocker, Reason};
use crate::cluster::{Call, Deletion, Failure, Precondition, Propagation};
use crate::install::compiled::PROBE;
use crate::install::{REINSTALL, expiry::INSTANCES};
use crate::lifecycle::expiry::{Situation, Step, next};
use crate::model::Object;
use crate::plan::{Due, Obstacle, Rules};
use crate::reader::LOOK;

/// How often an owner that keeps changing is read again at once. Its delete never goes without the precondition.
const CONFLICTS: usize = 3;
/// The part of a permit that is left for the way from the check to the socket.
const MARGIN: Duration = Duration::from_millis(250);

/// An owner that is due, with the rules for what it holds.
pub struct Expiring {
    pub owner: Arc<Object>,
    pub rules: Arc<Rules>,
    pub due: Due,
}

pub enum ExpiryOutcome {
    /// With the owner as it now waits for its cleanup.
    Deleted(Option<Box<Object>>),
    AlreadyDeleted,
    /// Live reads do not show it to be due.
    CalledOff,
    Blocked(Box<Obstacle>),
}

impl Collector {
    pub async fn expire(&self, expiring: &Expiring) -> Result<ExpiryOutcome, Failure> {
        if let Err(obstacle) = self.look_before_expiry(expiring, None).await {
            return Ok(ExpiryOutcome::Blocked(obstacle.into()));
        }
        let looked = Instant::now();
        let delete = async {
            // The delete may have waited for its turn, and no precondition covers what is inside.
            if looked.elapsed() >= LOOK
                && let Err(obstacle) = self.look_before_expiry(expiring, None).await
            {
                return Ok(ExpiryOutcome::Blocked(obstacle.into()));
            }
            let mut conflicts = 0;
            loop {
                match self.delete_if_due(expiring).await {
                    Err(Failure::Conflict(_)) if conflicts < CONFLICTS => conflicts += 1,
                    result => return result,
                }
            }
        };
        self.limiter.acquire(&Turn::default()).await.during(Box::pin(delete)).await
    }

    /// Whether an expiry that was blocked, by `last` if that is known, would go through now.
    pub async fn rehearse_expiry(&self, expiring: &Expiring, last: Option<&Obstacle>) -> Result<(), Obstacle> {
        self.look_before_expiry(expiring, last).await?;
        let owner = &expiring.owner;
        let options =
            json!({"dryRun": ["All"], "propagationPolicy": "Background", "preconditions": {"uid": owner.uid}});
        let call = Call::object(&owner.kind, &owner.namespace, &owner.name).query("dryRun", "All").delete(&options);
        match self.cluster.json::<IgnoredAny>(&call).await {
            Ok(_) => Ok(()),
            Err(failure) => Err(Blocker::refused("delete", owner, &failure).into()),
        }
    }

    async fn look_before_expiry(&self, expiring: &Expiring, last: Option<&Obstacle>) -> Result<(), Obstacle> {
        let Expiring { owner, rules, due } = expiring;
        if due.is_built_in {
            self.prove_the_rule_for_instances(owner).await?;
        }
        Box::pin(self.check_contents(rules, owner, &[], last)).await?;
        Ok(Box::pin(self.check_kept_data(owner)).await?)
    }

    /// The built-in policy has no condition that could say that it is guarded.
    async fn prove_the_rule_for_instances(&self, owner: &Object) -> Result<(), Blocker> {
        let patch = json!({"metadata": {"annotations": {PROBE: INSTANCES}}});
        let call = Call::object(&owner.kind, &owner.namespace, &owner.name).query("dryRun", "All").merge_patch(&patch);
        match self.cluster.json::<IgnoredAny>(&call).await {
            Err(failure) if failure.is_denied_by(INSTANCES) => Ok(()),
            Err(failure) => Err(Blocker::refused("patch", owner, &failure)),
            Ok(_) => {
                let name = owner.reference();
                let message = format!("{name} does not expire until the rule {INSTANCES} is in force; {REINSTALL}.");
                Err(Blocker::new(Reason::Unavailable, name, message))
            }
        }
    }

    async fn delete_if_due(&self, expiring: &Expiring) -> Result<ExpiryOutcome, Failure> {
        let cluster = self.cluster.unqueued().impatient();
        let began = Instant::now();
        let (reading, record, owner) = futures::join!(
            self.reading_since(began),
            cluster.record(&expiring.owner.uid),
            cluster.refresh(&expiring.owner)
        );
        let reading = reading?;
        let owner = match owner? {
            Some(owner) if !owner.is_terminating() => owner,
            _ => return Ok(ExpiryOutcome::AlreadyDeleted),
        };
        let Some(record) = record? else { return Ok(ExpiryOutcome::CalledOff) };
        let step = next(Situation {
            owner: &owner,
            record: &record,
            policies: &reading.policies,
            safeguards: &reading.safeguards,
            catalog: &self.catalog(),
            now: cluster.now(),
        });
        // The marks decided how far the look went.
        if step != Step::Delete(expiring.due.clone()) || owner.marks != expiring.owner.marks {
            return Ok(ExpiryOutcome::CalledOff);
        }
        if began.elapsed() >= PERMIT - MARGIN {
            return Err(Failure::TimedOut(PERMIT));
        }
        let now = match cluster.delete(&owner, Propagation::Background, Precondition::Unchanged).await {
            Ok(Deletion::Terminating(now)) => Some(now),
            Ok(Deletion::Gone) => None,
            Ok(Deletion::Absent) => return Ok(ExpiryOutcome::AlreadyDeleted),
            Err(failure) if is_a_refusal(&failure) => {
                let blocker = Blocker::refused("delete", &owner, &failure);
                return Ok(ExpiryOutcome::Blocked(Box::new(blocker.into())));
            }
            Err(failure) => return Err(failure),
        };
        self.outcomes.get_or_create(&[("outcome", "deleted")]).inc();
        let name = owner.reference();
        tracing::info!(target: "kube_tether::deleted", object = name, uid = &*owner.uid, owner = name, cause = "Expired", "deleted");
        Ok(ExpiryOutcome::Deleted(now))
    }
}

/// Whether the delete has certainly not happened, and the next try would fare no better.
fn is_a_refusal(failure: &Failure) -> bool {
    let is_of_a_webhook = matches!(failure, Failure::Unavailable(_)) && !failure.may_have_happened();
    is_of_a_webhook || matches!(failure, Failure::Forbidden(_) | Failure::Denied(_))
}
