//! Warns when an update takes the owner's marks off a dependent, which would otherwise leak in silence.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use super::Controller;
use crate::api::OwnerName;
use crate::lifecycle::has_lost_its_marks;
use crate::model::{Object, OwnerKey, Uid};

/// Each suspect costs a read, and most have simply been deleted. Beyond this many, the oldest are not looked into.
const WAITING: usize = 200;
const BETWEEN_READS: Duration = Duration::from_millis(50);

/// Objects that have left a live owner, as they were before.
#[derive(Default)]
pub(super) struct Suspects {
    queue: Mutex<VecDeque<(Uid, Arc<Object>)>>,
    bell: Notify,
}

impl Controller {
    pub(super) fn suspect_stripped_marks(&self, owner: &OwnerKey, before: &Arc<Object>) {
        let Some(owner) = self.uid_of(owner).and_then(|uid| self.owner(&uid)) else { return };
        let is_own = before.controller().is_none_or(|uid| *uid == *owner.uid);
        if is_own && !before.is_terminating() && before.marks.keep.is_none() && !owner.is_terminating() {
            let mut queue = self.stripped.queue.lock().unwrap_or_else(PoisonError::into_inner);
            queue.push_front((owner.uid.clone(), before.clone()));
            queue.truncate(WAITING);
            self.stripped.bell.notify_one();
        }
    }

    pub(super) async fn warn_of_stripped_marks(self: Arc<Self>) -> Infallible {
        loop {
            let next = self.stripped.queue.lock().unwrap_or_else(PoisonError::into_inner).pop_back();
            match next {
                Some((uid, before)) => self.look_into(&uid, &before).await,
                None => self.stripped.bell.notified().await,
            }
        }
    }

    async fn look_into(&self, uid: &Uid, before: &Object) {
        tokio::time::sleep(BETWEEN_READS).await;
        let Some(owner) = self.owner(uid).filter(|owner| !owner.is_terminating()) else { return };
        let Ok(Some(now)) = self.collector.cluster.refresh(before).await else { return };
        // `tether release` writes the record before it takes the labels off.
        let Ok(Some(record)) = self.collector.cluster.record(uid).await else { return };
        if record.is_open() && has_lost_its_marks(&self.rules_for(&owner, Some(&record), &[]), before, &now) {
            let note = format!(
                "An update took the owner's marks off {0}, so it will no longer go with this owner. `kubectl replace` and \
                 a PUT of a whole object do that. `tether adopt {1} {0}` marks it again.",
                now.reference(),
                owner.arguments()
            );
            self.raise(uid, &OwnerName::of(&owner), "MarksRemoved", &note);
        }
    }
}
