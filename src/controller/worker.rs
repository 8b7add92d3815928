//! A queue keyed by UID. An owner has at most one task, and only while there is something to do for it.
//! The task is small until it has one of the [`Places`].

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::BackoffBuilder;
use dashmap::DashMap;
use dashmap::mapref::entry::Entry;
use futures::FutureExt;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::{Instrument, debug, info_span, warn};

use super::Controller;
use crate::api::{Blocker, OwnerName, Reason};
use crate::cluster::{Failure, Places, Rank, Ranking, backoff};
use crate::model::Uid;

/// How many failures in a row are more than a hiccup.
pub(super) const FAILURES: usize = 6;

/// An owner with more dependents than this would keep a prompt place from others for too long.
const SMALL: i64 = 100;

pub(super) struct Workers {
    places: Places,
    bells: DashMap<Uid, Arc<Notify>>,
    queue: mpsc::UnboundedSender<(Uid, Arc<Notify>)>,
}

pub(super) type Queue = mpsc::UnboundedReceiver<(Uid, Arc<Notify>)>;

impl Workers {
    pub fn new() -> (Self, Queue) {
        let (queue, receiver) = mpsc::unbounded_channel();
        (Self { places: Places::default(), bells: DashMap::new(), queue }, receiver)
    }

    pub fn wake(&self, owner: &Uid) {
        match self.bells.entry(owner.clone()) {
            Entry::Occupied(bell) => bell.get().notify_one(),
            Entry::Vacant(place) => drop(self.queue.send((owner.clone(), place.insert(Arc::default()).clone()))),
        }
    }

    /// Ends a worker's turn, unless its bell has rung meanwhile.
    fn retire(&self, owner: &Uid) -> bool {
        self.bells.remove_if(owner, |_, bell| bell.notified().now_or_never().is_none()).is_some()
    }
}

impl Controller {
    pub(super) async fn run_workers(self: Arc<Self>, mut queue: Queue) -> Infallible {
        let mut tasks = JoinSet::new();
        loop {
            tokio::select! {
                Some((owner, bell)) = queue.recv() => {
                    tasks.spawn(self.clone().work(owner, bell));
                }
                Some(ended) = tasks.join_next() => {
                    // An owner without a worker would be stuck in silence.
                    if let Err(error) = ended && error.is_panic() {
                        std::panic::resume_unwind(error.into_panic());
                    }
                }
            }
        }
    }

    fn name_of(&self, uid: &Uid) -> Option<OwnerName> {
        self.owner(uid).map(|owner| OwnerName::of(&owner)).or_else(|| Some(self.record(uid)?.owner.clone()))
    }

    /// Tells of a failure that the record does not show, most likely because it cannot be written.
    pub(super) fn complain(&self, uid: &Uid, failure: &Failure) {
        let Blocker { reason, message, .. } = Blocker::unattended(failure);
        let reason = format!("{reason:?}");
        let is_told = self.announced.get(uid).is_some_and(|told| told.iter().any(|(told, _)| *told == reason));
        match self.name_of(uid) {
            _ if is_told || *failure == Failure::Fenced => {}
            // An Event needs the API server, too.
            Some(name) if !failure.is_general() => self.raise(uid, &name, &reason, &message),
            _ => warn!(uid = &**uid, "{message}"),
        }
    }

    /// The later an owner was created or deleted, the higher. One that is large, or whose requests may hang, has none.
    fn rank(&self, uid: &Uid) -> Rank {
        if let Some(record) = self.record(uid) {
            let may_hang = record.status.blockers.iter().any(|blocker| blocker.reason == Reason::Unavailable);
            if may_hang || (record.status.dependents > SMALL && !self.departed.contains_key(uid)) {
                return None;
            }
        }
        if self.departed.contains_key(uid) {
            // Its record is to say when it went.
            return Some(self.now());
        }
        let owner = self.owner(uid)?;
        Some(owner.deleted.unwrap_or(owner.created))
    }

    /// Reconciles `owner` once, as soon as there is a place for it.
    async fn take_a_turn(
        self: &Arc<Self>,
        owner: &Uid,
        bell: &Notify,
        has_failed: bool,
    ) -> Result<Option<Duration>, Failure> {
        let controller = self.clone();
        let uid = owner.clone();
        let ranking: Ranking = Arc::new(move || if has_failed { None } else { controller.rank(&uid) });
        let place = self.workers.places.take(&ranking, bell).await;
        bell.notified().now_or_never();
        let reconcile = Box::pin(self.reconcile(owner, bell));
        Box::pin(place.during(ranking, reconcile).instrument(info_span!("owner", id = &**owner))).await
    }

    async fn work(self: Arc<Self>, owner: Uid, bell: Arc<Notify>) {
        let retries = backoff(Duration::from_millis(100), Duration::from_secs(15));
        let mut pauses = retries.build();
        let mut failures = 0;
        loop {
            let again = match self.take_a_turn(&owner, &bell, failures > 2).await {
                Ok(again) => {
                    pauses = retries.build();
                    failures = 0;
                    again
                }
                Err(failure) => {
                    failures += 1;
                    if failures == FAILURES {
                        self.complain(&owner, &failure);
                    }
                    debug!(uid = &*owner, "trying again: {failure}");
                    Some(pauses.next().unwrap_or_default().max(failure.retry_after()))
                }
            };
            match again {
                Some(pause) => drop(timeout(pause, bell.notified()).await),
                None if self.workers.retire(&owner) => return,
                None => {}
            }
        }
    }
}
