//! Which kinds cannot be listed, and whether that is a hiccup or lasts.
//!
//! Every owner waits out a hiccup. Only a lasting failure lets the owners that never used the kind finish without it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures::StreamExt;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use crate::cluster::{Cluster, Failure};
use crate::model::{Catalog, GroupKind, Kind, Object, Origin, names};

#[derive(Clone, Debug)]
pub struct Trouble {
    pub kind: Arc<Kind>,
    pub failure: Failure,
    pub lasting: bool,
}

struct Streak {
    trouble: Trouble,
    began: Instant,
    last: Instant,
    tries: u32,
}

#[derive(Default)]
pub struct Health {
    streaks: DashMap<GroupKind, Streak>,
    /// Changes when a kind can be read again.
    pub recoveries: watch::Sender<()>,
}

/// How many failures in a row, over how long, make a failure lasting.
fn patience(kind: &Kind, failure: &Failure) -> (u32, Duration) {
    match (failure, kind.origin) {
        // An API server that has just started forbids everything until it has loaded the roles.
        (Failure::Forbidden(_), _) => (2, Duration::from_secs(2)),
        (Failure::TimedOut(_), Origin::Aggregated) => (1, Duration::ZERO),
        (_, Origin::BuiltIn) => (5, Duration::from_secs(60)),
        _ => (5, Duration::from_secs(3)),
    }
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
        let mut trouble = Trouble { kind: kind.clone(), failure, lasting: false };
        if trouble.failure.is_general() {
            // What fails for all kinds says nothing of one, and a streak from before an outage proves nothing after it.
            self.streaks.remove_if(&kind.id, |_, streak| !streak.trouble.lasting);
            return trouble;
        }
        let now = Instant::now();
        let first = || Streak { trouble: trouble.clone(), began: now, last: now, tries: 0 };
        let mut streak = self.streaks.entry(kind.id.clone()).or_insert_with(first);
        (streak.tries, streak.last) = (streak.tries.saturating_add(1), now);
        let (tries, time) = patience(kind, &trouble.failure);
        trouble.lasting = streak.tries >= tries && streak.began.elapsed() >= time;
        if trouble.lasting && !streak.trouble.lasting {
            warn!(kind = %kind.id, "cannot list the kind; owners that used it will wait: {}", trouble.failure);
        }
        streak.trouble = trouble.clone();
        trouble
    }

    /// The reason not to even try `kind`. A refusal comes at once, but a dead webhook or API would hold everyone up.
    pub fn hopeless(&self, kind: &Kind) -> Option<Trouble> {
        let trouble = self.streaks.get(&kind.id)?.trouble.clone();
        (trouble.lasting && !matches!(trouble.failure, Failure::Forbidden(_))).then_some(trouble)
    }

    pub fn lasting(&self) -> HashMap<GroupKind, Trouble> {
        let lasting = self.streaks.iter().filter(|streak| streak.trouble.lasting);
        lasting.map(|streak| (streak.key().clone(), streak.trouble.clone())).collect()
    }

    pub(super) fn retain(&self, catalog: &Catalog) {
        self.streaks.retain(|id, streak| catalog.get(id) == Some(&streak.trouble.kind));
    }

    /// Tries the failing kinds again, less often the longer they have failed.
    pub(super) async fn probe(&self, cluster: &Cluster) -> Infallible {
        let cluster = cluster.impatient().unqueued();
        let selector = format!("{}=probe", names::OWNER_LABEL);
        let is_due =
            |streak: &Streak| streak.last.elapsed() >= (streak.began.elapsed() / 4).min(Duration::from_secs(12));
        let probe = async |kind: Arc<Kind>| match cluster.list(&kind, "", Some(&selector), |_: Object| {}).await {
            Ok(_) => self.succeeded(&kind),
            Err(failure) => drop(self.failed(&kind, failure)),
        };
        loop {
            sleep(Duration::from_secs(1)).await;
            let due: Vec<_> =
                self.streaks.iter().filter(|s| is_due(s)).map(|s| probe(s.trouble.kind.clone())).collect();
            futures::stream::iter(due).buffer_unordered(8).count().await;
        }
    }
}
