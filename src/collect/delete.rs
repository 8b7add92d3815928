//! The delete of one dependent.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::containers::Hold;
use super::limiter::Turn;
use super::{Collector, Obstacle};
use crate::cluster::{Deletion, Failure, Precondition, Propagation};
use crate::model::Object;
use crate::plan::{Role, Rules, Standings, deletes_in_foreground};

/// An object that changed this often between a read and the delete, and was a dependent at every read, is then deleted
/// by its UID alone, straight after one more read. Otherwise whatever keeps writing it could hold the owner for ever.
const CONFLICTS: u32 = 25;
const THROTTLED_TRIES: u32 = 3;
/// How long a look into a container is good for. Its delete may wait far longer, for its turn or after a 429, and no
/// precondition covers what is inside.
const LOOK: Duration = Duration::from_secs(1);

/// What the deletes of one wave share.
pub(super) struct Pass<'a> {
    pub collector: &'a Collector,
    pub rules: Rules,
    pub standings: Standings,
    /// The Namespaces that go with this owner.
    pub namespaces: HashMap<Box<str>, Arc<Object>>,
    pub turn: Turn,
}

pub(super) enum Attempt {
    /// The server took the delete. It holds the object if that has yet to go.
    Deleted(Option<Box<Object>>),
    /// Nothing was deleted, because the object is gone or is no longer as it was planned for.
    Changed(Option<Box<Object>>),
    Held(Hold),
}

impl Pass<'_> {
    /// `before` is what held the object the last time.
    pub async fn attempt(&self, object: &Object, before: Option<Hold>) -> Attempt {
        if object.kind.is_container()
            && let Err(hold) = Box::pin(self.look_inside(object, before)).await
        {
            return Attempt::Held(hold);
        }
        let (mut conflicts, mut throttled, mut looked) = (0, 0, Instant::now());
        loop {
            let request = async {
                if looked.elapsed() >= LOOK {
                    Box::pin(self.look_inside(object, None)).await?;
                    looked = Instant::now();
                }
                Ok(self.send(object, conflicts).await)
            };
            let result = match self.collector.limiter.run(&self.turn, Box::pin(request)).await {
                Ok(result) => result,
                Err(hold) => return Attempt::Held(hold),
            };
            self.collector.settings.outcomes.get_or_create(&[("outcome", outcome(&result))]).inc();
            match result {
                Ok(attempt) => return attempt,
                Err(Failure::Conflict(_)) if conflicts < CONFLICTS => conflicts += 1,
                Err(Failure::Throttled { after, .. }) if throttled < THROTTLED_TRIES => {
                    throttled += 1;
                    tokio::time::sleep(after).await;
                }
                Err(failure) => return Attempt::Held(Obstacle::refused("delete", object, &failure).into()),
            }
        }
    }

    async fn look_inside(&self, container: &Object, before: Option<Hold>) -> Result<(), Hold> {
        match before {
            Some(hold) if self.collector.still_holds(&self.rules, container, &hold).await => Err(hold),
            _ => self.collector.check_contents(&self.rules, container, &self.namespaces).await,
        }
    }

    /// The first try needs no read: the preconditions fail unless the object is just as the plan saw it.
    async fn send(&self, planned: &Object, conflicts: u32) -> Result<Attempt, Failure> {
        let cluster = self.collector.cluster.unqueued().impatient();
        let fresh;
        let mut object = planned;
        if conflicts > 0 {
            match cluster.refresh(planned).await? {
                Some(now) if self.is_as_planned(planned, &now) => fresh = now,
                now => return Ok(Attempt::Changed(now.map(Box::new))),
            }
            object = &fresh;
        }
        let propagation =
            if deletes_in_foreground(&object.kind) { Propagation::Foreground } else { Propagation::Background };
        let precondition = if conflicts < CONFLICTS { Precondition::Unchanged } else { Precondition::SameUid };
        let deletion = cluster.delete(object, propagation, precondition).await?;
        tracing::debug!(owner = &*self.rules.owner, object = object.reference(), "deleted");
        Ok(match deletion {
            Deletion::Gone => Attempt::Deleted(None),
            Deletion::Terminating(now) => Attempt::Deleted(Some(now)),
            Deletion::Absent => Attempt::Changed(None),
        })
    }

    fn is_as_planned(&self, planned: &Object, now: &Object) -> bool {
        !now.is_terminating() && now.marks == planned.marks && self.rules.role(now, &self.standings) == Role::Dependent
    }
}

pub const OUTCOMES: [&str; 7] = ["deleted", "absent", "changed", "forbidden", "denied", "throttled", "failed"];

fn outcome(result: &Result<Attempt, Failure>) -> &'static str {
    match result {
        Ok(Attempt::Deleted(_)) => "deleted",
        Ok(Attempt::Changed(None)) => "absent",
        Ok(_) | Err(Failure::Conflict(_)) => "changed",
        Err(Failure::Forbidden(_)) => "forbidden",
        Err(Failure::Denied(_)) => "denied",
        Err(Failure::Throttled { .. }) => "throttled",
        Err(_) => "failed",
    }
}
