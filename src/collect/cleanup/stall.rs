//! A cleanup that cannot go on: what it reports, how it waits, and how it finds out that it can.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Cleanup, End, Subject};
use crate::api::Reason;
use crate::collect::obstacle::SHOWN;
use crate::collect::waiting::{is_queued, is_slow};
use crate::collect::{Depth, Obstacle};
use crate::index::News;
use crate::model::{Object, names};
use crate::plan::{Plan, Role, Standing, Step};

/// How long a failure that may be a hiccup goes unreported.
pub const HICCUP: Duration = Duration::from_secs(4);
/// How often a cleanup that is stuck takes a survey all the same.
const RESURVEY: Duration = Duration::from_secs(300);

/// The clocks of a wait.
pub(super) struct Stall {
    progressed: Instant,
    surveyed: Instant,
    /// What was refused before this is tried again.
    pub ticked: Instant,
    walked: Option<Instant>,
    /// Since when surveys or proofs have been failing.
    failing: Option<Instant>,
    /// Why the slow dependents are slow, as of the last tick.
    slow: Vec<Obstacle>,
    /// What held up the cleanup that this one resumes. Each stands until its object has been tried, so that a restart
    /// does not make an old blocker look new.
    inherited: Vec<Obstacle>,
}

impl Stall {
    pub fn new(before: &[Obstacle]) -> Self {
        let now = Instant::now();
        let (slow, inherited) = before.iter().cloned().partition(|obstacle| obstacle.reason == Reason::Finalizer);
        Self { progressed: now, surveyed: now, ticked: now, walked: None, failing: None, slow, inherited }
    }

    pub fn progressed(&mut self) {
        self.progressed = Instant::now();
    }

    pub fn surveyed(&mut self) {
        self.surveyed = Instant::now();
    }

    /// The longer nothing has happened, the less often it is worth a look.
    fn pause(&self) -> Duration {
        (self.progressed.elapsed() / 3).clamp(Duration::from_millis(200), Duration::from_secs(15))
    }
}

/// The objects that a tick asks about, which are the same from one tick to the next.
fn sample<'a>(objects: impl Iterator<Item = &'a Arc<Object>>) -> Vec<Arc<Object>> {
    let mut objects: Vec<_> = objects.collect();
    objects.sort_unstable_by_key(|object| (object.deleted, &object.uid));
    objects.into_iter().take(SHOWN).cloned().collect()
}

impl Cleanup<'_> {
    /// Reports how things stand. Only a refusal in `work` counts: nothing else is tried again, so it may be long over.
    pub(super) fn note(&mut self, plan: &Plan, step: &Step, work: &[Arc<Object>]) {
        self.stall.failing = None;
        let shown = |object: &Arc<Object>| {
            self.refusals.get(&object.uid).filter(|refusal| {
                refusal.tried.is_some() && (!refusal.hold.may_be_a_hiccup() || refusal.since.elapsed() >= HICCUP)
            })
        };
        let refused = work.iter().filter_map(shown);
        if !self.stall.inherited.is_empty() {
            let open: HashSet<String> = work.iter().filter(|o| shown(o).is_none()).map(|o| o.reference()).collect();
            self.stall.inherited.retain(|obstacle| open.contains(&obstacle.object));
        }
        let awaited: HashSet<String> = sample(step.wait.iter()).iter().map(|object| object.reference()).collect();
        let undecided = plan.stays.iter().filter_map(|(object, role)| {
            let Role::Undecided(why) = role else { return None };
            let message = format!(
                "{} may have another owner: {why}. Make that readable, or take one label off.",
                object.reference()
            );
            (self.stall.progressed.elapsed() >= HICCUP)
                .then(|| Obstacle::new(Reason::Unavailable, object.reference(), message))
        });
        let given_up = plan.dependents().filter(|object| self.comebacks.is_given_up(object));
        let mut obstacles: Vec<Obstacle> = (refused.map(|refusal| refusal.hold.obstacle.clone()))
            .chain(self.unread.iter().map(|(_, obstacle)| obstacle.clone()))
            .chain(self.stall.slow.iter().filter(|obstacle| awaited.contains(&obstacle.object)).cloned())
            .chain(self.stall.inherited.iter().cloned())
            .chain(undecided)
            .chain(given_up.map(|object| Obstacle::recreated(object)))
            .collect();
        // What is already shown stays, so that the record and the Events do not churn.
        let is_shown = |new: &Obstacle| self.progress.obstacles.iter().any(|old| old.object == new.object);
        obstacles.sort_by(|a, b| {
            (a.reason == Reason::Recreated, !is_shown(a), a).cmp(&(b.reason == Reason::Recreated, !is_shown(b), b))
        });
        obstacles.dedup();
        obstacles.truncate(SHOWN);
        obstacles.sort();
        self.progress.obstacles = obstacles;
        self.progress.remaining = plan.dependents().count();
        self.publish();
    }

    pub(super) fn publish(&self) {
        self.report.send_if_modified(|shown| std::mem::replace(shown, self.progress.clone()) != self.progress);
    }

    /// Pauses after a survey or a proof that failed.
    pub(super) async fn back_off(&mut self, obstacle: Obstacle, at_least: Duration) -> Option<End> {
        let failing = self.stall.failing.get_or_insert_with(Instant::now).elapsed();
        if failing >= HICCUP {
            self.progress.obstacles = vec![obstacle];
            self.publish();
        }
        sleep((failing / 2).clamp(Duration::from_millis(100), Duration::from_secs(10)).max(at_least)).await;
        None
    }

    /// Returns when something may have changed.
    pub(super) async fn wait(&mut self, step: &Step) {
        let tick = self.stall.ticked.max(self.stall.progressed) + self.stall.pause();
        let (mut recoveries, mut catalog) =
            (self.collector.health.recoveries.subscribe(), self.collector.catalog.subscribe());
        let news = async { self.news.as_mut()?.recv().await };
        tokio::select! {
            biased;
            () = sleep_until(tick.min(self.stall.ticked + Duration::from_secs(15))) => self.tick(step).await,
            Some(news) = news => {
                self.learn(news);
                // Each look at the news costs a plan, so a large owner lets it gather.
                sleep(Duration::from_micros(20) * self.objects.len() as u32).await;
            }
            _ = recoveries.changed(), if !self.unread.is_empty() => self.wanted = Some(Depth::All),
            _ = catalog.changed(), if !self.unread.is_empty() => self.wanted = Some(Depth::All),
        }
    }

    async fn tick(&mut self, step: &Step) {
        self.stall.ticked = Instant::now();
        let stalled = self.stall.progressed.elapsed();
        self.standings.retain(|_, standing| !matches!(standing, Standing::Unknown(_)));
        let resurvey = if self.unread.is_empty() { RESURVEY } else { stalled.min(Duration::from_secs(20)) };
        if self.stall.surveyed.elapsed() >= resurvey {
            self.wanted = Some(Depth::All);
        }
        let may_be_above = |object: &Arc<Object>| {
            object.kind.is_container()
                || object.has_finalizer(names::FINALIZER)
                || object.has_finalizer("foregroundDeletion")
        };
        if step.wait.iter().any(may_be_above) && self.stall.walked.is_none_or(|at| at.elapsed() >= stalled / 2) {
            self.find_cycles().await;
        }
        // The watch may be down. A few reads show whether it is.
        let waiting = sample(step.wait.iter());
        if self.news.is_none() || stalled >= Duration::from_secs(2) {
            let refused = sample(step.delete.iter());
            for object in waiting.iter().chain(&refused) {
                match self.collector.cluster.refresh(object).await {
                    Ok(Some(now)) => self.learn(News::Seen(now.into())),
                    Ok(None) => {
                        self.settle(object, None);
                        self.wanted =
                            self.wanted.or((step.wait.len() + step.delete.len() > SHOWN).then_some(Depth::All));
                    }
                    Err(_) => break,
                }
            }
        }
        let mut slow = Vec::new();
        let is_shown = |object: &Object| self.stall.slow.iter().any(|obstacle| obstacle.object == object.reference());
        for object in
            waiting.iter().filter_map(|object| self.objects.get(&object.uid)).filter(|o| is_slow(o, Timestamp::now()))
        {
            if is_queued(object, stalled) && !is_shown(object) {
                continue;
            }
            slow.extend(self.collector.why_terminating(object).await);
        }
        self.stall.slow = slow;
    }

    pub(super) async fn find_cycles(&mut self) {
        let Subject::Going { owner, .. } = &self.subject else { return };
        self.above = self.collector.above(owner).await.unwrap_or_default();
        self.above.insert(self.rules.owner.clone());
        self.stall.walked = Some(Instant::now());
    }
}
