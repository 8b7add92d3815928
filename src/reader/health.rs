//! Which kinds cannot be listed, and whether that is a hiccup or lasts.
//!
//! Every owner waits out a hiccup. Only a lasting failure lets the owners that never used the kind finish without it.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dashmap::DashMap;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval};
use tracing::{info, warn};

use crate::api::Blocker;
use crate::cluster::{Cluster, Failure};
use crate::lifecycle::cleanup::{ListFailure, is_lasting};
use crate::model::{Catalog, GroupKind, Kind, Object, Origin, names};

#[derive(Clone, Debug)]
pub struct Trouble {
    pub kind: Arc<Kind>,
    pub failure: Failure,
    pub lasting: bool,
}

impl Trouble {
    pub fn blocker(&self) -> Blocker {
        Blocker::unreadable("list", &self.kind, &self.failure)
    }

    fn is_hopeless(&self) -> bool {
        self.lasting && !matches!(self.failure, Failure::Forbidden(_))
    }
}

struct Streak {
    trouble: Trouble,
    began: Instant,
    last: Instant,
    tries: u32,
    /// What the probe asks for. A list that is easier than the one that failed would end the streak for nothing.
    selector: String,
}

#[derive(Default)]
pub struct Health {
    streaks: DashMap<GroupKind, Streak>,
    /// How long the probe took that ended a kind's last streak.
    took: DashMap<GroupKind, Duration>,
    /// Changes when a kind can be read again.
    pub recoveries: watch::Sender<()>,
    /// Whether `probe` runs. Without it, as in a command, the lists themselves have to try again.
    is_probed: AtomicBool,
}

impl Health {
    pub fn succeeded(&self, kind: &Kind) {
        if let Some((_, streak)) = self.streaks.remove(&kind.id) {
            if streak.trouble.lasting {
                info!(kind = %kind.id, "the kind can be read again");
            }
            self.recoveries.send_replace(());
        }
    }

    pub fn failed(&self, kind: &Arc<Kind>, failure: Failure) -> Trouble {
        self.failed_with(kind, None, failure)
    }

    /// How long a round, which every owner waits for, waits for the first page of `kind`. A conversion webhook may
    /// hang, but a kind that has proved to be merely slow gets its time.
    pub(super) fn deadline(&self, kind: &Kind) -> Option<Duration> {
        if kind.origin != Origin::Custom {
            return None;
        }
        let took = self.took.get(&kind.id).map(|took| *took).unwrap_or_default();
        Some((took * 3).clamp(Duration::from_secs(10), Duration::from_secs(65)))
    }

    pub(super) fn failed_with(&self, kind: &Arc<Kind>, selector: Option<&str>, failure: Failure) -> Trouble {
        let mut trouble = Trouble { kind: kind.clone(), failure, lasting: false };
        if trouble.failure.is_general() {
            // What fails for all kinds says nothing of one, and a streak from before an outage proves nothing after it.
            self.streaks.remove_if(&kind.id, |_, streak| !streak.trouble.lasting);
            return trouble;
        }
        let now = Instant::now();
        let first = || Streak {
            trouble: trouble.clone(),
            began: now,
            last: now,
            tries: 0,
            selector: format!("{}=probe", names::OWNER_LABEL),
        };
        let mut streak = self.streaks.entry(kind.id.clone()).or_insert_with(first);
        streak.tries = streak.tries.saturating_add(1);
        streak.last = now;
        if let Some(selector) = selector {
            streak.selector = selector.to_owned();
        }
        let how = match trouble.failure {
            Failure::Forbidden(_) => ListFailure::Forbidden,
            Failure::TimedOut(_) => ListFailure::TimedOut,
            _ => ListFailure::Other,
        };
        trouble.lasting =
            streak.trouble.is_hopeless() || is_lasting(kind.origin, how, streak.tries, streak.began.elapsed());
        if trouble.lasting && !streak.trouble.lasting {
            warn!(kind = %kind.id, "cannot list the kind; owners that used it will wait: {}", trouble.failure);
        }
        streak.trouble = trouble.clone();
        trouble
    }

    /// The reason not to even try `kind`. A refusal comes at once, but a dead webhook or API would hold everyone up.
    pub fn hopeless(&self, kind: &Kind) -> Option<Trouble> {
        let streak = self.streaks.get(&kind.id)?;
        let is_current = self.is_probed.load(Ordering::Relaxed) || streak.last.elapsed() < Duration::from_secs(12);
        if is_current && streak.trouble.is_hopeless() { Some(streak.trouble.clone()) } else { None }
    }

    pub fn lasting(&self) -> HashMap<GroupKind, Trouble> {
        let lasting = self.streaks.iter().filter(|streak| streak.trouble.lasting);
        lasting.map(|streak| (streak.key().clone(), streak.trouble.clone())).collect()
    }

    pub(super) fn retain(&self, catalog: &Catalog) {
        self.streaks.retain(|id, streak| catalog.get(id) == Some(&streak.trouble.kind));
        self.took.retain(|id, _| catalog.get(id).is_some());
    }

    /// Tries the failing kinds again, less often the longer they have failed.
    pub(super) async fn probe(&self, cluster: &Cluster) -> Infallible {
        self.is_probed.store(true, Ordering::Relaxed);
        let cluster = cluster.impatient();
        let is_due =
            |streak: &Streak| streak.last.elapsed() >= (streak.began.elapsed() / 4).min(Duration::from_secs(12));
        let probe = async |kind: Arc<Kind>, selector: String| {
            let began = Instant::now();
            match cluster.list(&kind, "", Some(&selector), |_: Object| {}).await {
                Ok(_) => {
                    self.took.insert(kind.id.clone(), began.elapsed());
                    self.succeeded(&kind);
                }
                Err(failure) => drop(self.failed(&kind, failure)),
            }
            kind
        };
        // A probe that hangs holds up no other.
        let mut running = FuturesUnordered::new();
        let mut probed = HashSet::new();
        let mut ticks = interval(Duration::from_secs(1));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = ticks.tick() => {
                    let due = self.streaks.iter().filter(|s| is_due(s) && probed.insert(s.key().clone()));
                    running.extend(due.map(|s| probe(s.trouble.kind.clone(), s.selector.clone())));
                }
                Some(kind) = running.next() => drop(probed.remove(&kind.id)),
            }
        }
    }
}
