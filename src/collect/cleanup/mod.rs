//! The cleanup of one owner, from its first survey to the one that finds nothing.

mod pass;
mod stall;
mod subject;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
pub use stall::HICCUP;
pub use subject::Subject;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::containers::Hold;
use super::{Collector, Depth, Obstacle};
use crate::api::{Phase, Reason, SeenKind, TetherStatus};
use crate::index::News;
use crate::model::{Object, Uid};
use crate::plan::{Comebacks, Plan, Role, Rules, Standing, Standings, Step, default_wave};

/// The most unverified kinds that a record names.
const UNVERIFIED_SHOWN: usize = 50;
/// How long it counts as known that another owner no longer wants its dependents.
const STANDING: Duration = Duration::from_secs(2);

/// How a cleanup stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    pub remaining: usize,
    pub deleted: usize,
    pub let_go: usize,
    pub kinds: BTreeSet<SeenKind>,
    pub unverified: Vec<String>,
    pub obstacles: Vec<Obstacle>,
}

impl Progress {
    /// Where a cleanup starts from, which may have been cut short before.
    pub fn from_status(status: &TetherStatus) -> Self {
        let obstacle = |b: &crate::api::Blocker| Obstacle::new(b.reason, &b.object, b.message.clone());
        Self {
            remaining: status.dependents.try_into().unwrap_or_default(),
            deleted: status.deleted.try_into().unwrap_or_default(),
            let_go: status.kept.try_into().unwrap_or_default(),
            kinds: status.kinds.iter().cloned().collect(),
            unverified: Vec::new(),
            obstacles: status.blockers.iter().map(obstacle).collect(),
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.obstacles.iter().any(|obstacle| obstacle.reason != Reason::Recreated)
    }

    /// Writes everything but the phase.
    pub fn fill(&self, status: &mut TetherStatus) {
        status.dependents = self.remaining as i64;
        status.deleted = self.deleted as i64;
        status.kept = self.let_go as i64;
        status.kinds = self.kinds.iter().cloned().collect();
        status.unverified = self.unverified.clone();
        status.blockers = super::blockers(&self.obstacles, &status.blockers, Timestamp::now());
    }

    /// Turns the record into the receipt of a cleanup that has ended.
    pub fn conclude(&self, status: &mut TetherStatus) {
        self.fill(status);
        status.phase = if status.keep_dependents { Phase::Released } else { Phase::Collected };
        status.ended_at.get_or_insert_with(Timestamp::now);
        (status.orphaned_at, status.held) = (None, None);
    }
}

#[derive(Debug, PartialEq)]
pub enum End {
    /// A survey found no dependent, and what is kept has been let go of.
    Verified,
    /// The owner or its policy is no longer as it was when the cleanup began.
    CalledOff,
}

/// A request for an object that did not go through.
struct Refusal {
    hold: Hold,
    since: Instant,
    /// `None` if it was only ever skipped, because others of its kind had just been refused.
    tried: Option<Instant>,
    /// When it was last tried or skipped.
    considered: Instant,
}

pub struct Cleanup<'a> {
    collector: &'a Collector,
    subject: Subject,
    rules: Rules,
    news: Option<mpsc::UnboundedReceiver<News>>,
    report: &'a watch::Sender<Progress>,
    progress: Progress,
    /// What carries the label, as far as is known.
    objects: HashMap<Uid, Arc<Object>>,
    /// UIDs that are known to be gone, whatever a lagging watch says.
    gone: HashSet<Uid>,
    /// Endpoints that have been let go of. Their controller may copy the label again until their Service has lost it.
    spared: HashSet<Uid>,
    /// Endpoints that the last plan lets stay with their Service, although by themselves they are dependents.
    staying: HashSet<Uid>,
    standings: Standings,
    /// When the owners in `standings` that were found to be over were last asked about.
    standings_read: Instant,
    above: HashSet<Uid>,
    comebacks: Comebacks,
    /// The count of deletes when a name was first given up.
    gave_up_at: Option<usize>,
    refusals: HashMap<Uid, Refusal>,
    /// Kinds in the record that the last survey could not read, each with its wave.
    unread: Vec<(i32, Obstacle)>,
    /// The survey to take before anything else.
    wanted: Option<Depth>,
    /// Whether the dependents in `objects` are those of a complete survey that began after the last delete.
    verified: bool,
    /// When the subject was last proven.
    proven: Option<Instant>,
    stall: stall::Stall,
    _crowd: Arc<()>,
}

impl<'a> Cleanup<'a> {
    /// A cleanup that starts from the progress in `report`, and keeps that up to date.
    pub fn new(collector: &'a Collector, subject: Subject, rules: Rules, report: &'a watch::Sender<Progress>) -> Self {
        Self {
            comebacks: Comebacks::new(subject.began()),
            above: HashSet::from([rules.owner.clone()]),
            progress: report.borrow().clone(),
            _crowd: collector.rounds.crowd.clone(),
            collector,
            subject,
            rules,
            report,
            news: None,
            objects: HashMap::new(),
            gone: HashSet::new(),
            spared: HashSet::new(),
            staying: HashSet::new(),
            standings: Standings::new(),
            standings_read: Instant::now(),
            gave_up_at: None,
            refusals: HashMap::new(),
            unread: Vec::new(),
            wanted: Some(Depth::All),
            verified: false,
            proven: None,
            stall: stall::Stall::new(&report.borrow().obstacles),
        }
    }

    /// Starts from what an index nominates, and follows its news instead of polling.
    pub fn following(mut self, nominees: Vec<Arc<Object>>, news: mpsc::UnboundedReceiver<News>) -> Self {
        self.wanted = Some(if nominees.is_empty() { Depth::All } else { Depth::Early });
        nominees.into_iter().for_each(|object| self.learn(News::Seen(object)));
        self.news = Some(news);
        self
    }

    pub async fn run(mut self) -> End {
        loop {
            if let Some(end) = self.advance().await {
                self.report.send_replace(self.progress);
                return end;
            }
        }
    }

    async fn advance(&mut self) -> Option<End> {
        if let Some(depth) = self.wanted {
            return Box::pin(self.survey(depth)).await;
        }
        while let Some(news) = self.news.as_mut().and_then(|news| news.try_recv().ok()) {
            self.learn(news);
        }
        let plan = self.plan().await;
        let last_wave = self.unread.iter().map(|(wave, _)| *wave).min().unwrap_or(i32::MAX);
        let mut step = plan.step(&self.above, last_wave, |object| self.comebacks.is_given_up(object));
        let undecided = plan.stays.iter().any(|(_, role)| matches!(role, Role::Undecided(_)));
        if undecided {
            // It may turn out to be a dependent, in any wave.
            step.delete.retain(|object| !object.kind.is_container());
        }
        let is_over =
            |step: &Step| step.delete.is_empty() && step.wait.is_empty() && self.unread.is_empty() && !undecided;
        if is_over(&step) && self.gave_up_at.is_some_and(|deleted| self.progress.deleted > deleted) {
            // Whatever made them again may have gone in a later wave.
            step.delete = plan.dependents().filter(|object| !object.is_terminating()).cloned().collect();
            self.gave_up_at = Some(usize::MAX);
        }
        let mut work = step.delete.clone();
        let ending = is_over(&step);
        if ending && !self.verified {
            self.wanted = Some(Depth::All);
            return None;
        } else if ending {
            work = plan.to_let_go();
            if work.is_empty() {
                self.note(&plan, &step, &work);
                return Some(End::Verified);
            }
        }
        let due = self.due(work.clone());
        if !due.is_empty() && self.forget_old_standings() {
            return None;
        }
        if due.is_empty() {
            self.note(&plan, &step, &work);
            drop(plan);
            Box::pin(self.wait(&step)).await;
            return None;
        }
        match Box::pin(self.prove()).await {
            Ok(true) => {}
            Ok(false) => return Some(End::CalledOff),
            Err(obstacle) => return self.back_off(obstacle, Duration::ZERO).await,
        }
        self.note(&plan, &step, &work);
        if ending {
            Box::pin(self.let_go(due)).await
        } else {
            Box::pin(self.delete(due, &plan)).await
        }
        None
    }

    fn learn(&mut self, news: News) {
        let (uid, now) = match news {
            News::Seen(object) => (object.uid.clone(), Some(object)),
            News::Left(uid) => (uid, None),
        };
        let before = self.objects.get(&uid);
        let is_stale =
            |now: &Arc<Object>| before.is_some_and(|before| before.is_terminating() && !now.is_terminating());
        if self.gone.contains(&uid) || self.spared.contains(&uid) || now.as_ref().is_some_and(is_stale) {
            return;
        }
        // News may be older than the survey, so it cannot show that what the survey found is gone.
        if before.is_some_and(|before| self.is_awaited(before)) {
            self.verified = false;
        }
        match now {
            Some(object) => {
                if !matches!(self.rules.role(&object, &self.standings), Role::Unrelated | Role::Copy(_)) {
                    self.progress.kinds.insert(SeenKind::of(&object.kind));
                }
                self.objects.insert(uid, object);
            }
            None => {
                self.objects.remove(&uid);
                self.refusals.remove(&uid);
                self.stall.progressed();
            }
        }
    }

    /// Another owner's cleanup can be called off, and then it wants what it shares with this one again. Returns
    /// whether the plan must be made afresh.
    fn forget_old_standings(&mut self) -> bool {
        let before = self.standings.len();
        if self.standings_read.elapsed() >= STANDING {
            self.standings.retain(|_, standing| *standing != Standing::Over);
        }
        self.standings.len() < before
    }

    fn is_awaited(&self, object: &Object) -> bool {
        let excused =
            self.comebacks.is_given_up(object) || (object.is_terminating() && self.above.contains(&object.uid));
        match self.rules.role(object, &self.standings) {
            Role::Dependent => !excused && !self.staying.contains(&object.uid),
            role => !excused && matches!(role, Role::Undecided(_)),
        }
    }

    async fn plan(&mut self) -> Plan {
        let shared = self.objects.values().filter(|object| self.rules.other_owners(object).next().is_some());
        let shared: Vec<Arc<Object>> = shared.cloned().collect();
        let is_afresh = !self.standings.values().any(|standing| *standing == Standing::Over);
        Box::pin(self.collector.look_up_other_owners(&self.rules, &shared, &mut self.standings)).await;
        if is_afresh {
            self.standings_read = Instant::now();
        }
        let plan = Plan::new(&self.rules, &self.standings, self.objects.values());
        let endpoints = plan.stays.iter().filter(|(object, _)| object.follows_a_service());
        self.staying = endpoints.map(|(object, _)| object.uid.clone()).collect();
        if self.gave_up_at.is_none() && plan.dependents().any(|object| self.comebacks.is_given_up(object)) {
            self.gave_up_at = Some(self.progress.deleted);
        }
        plan
    }

    async fn survey(&mut self, depth: Depth) -> Option<End> {
        let survey = match self.collector.survey(&self.rules.label, &self.rules.owner, depth).await {
            Ok(survey) => survey,
            Err(failure) => return self.back_off(Obstacle::no_server(&failure), failure.retry_after()).await,
        };
        let view = &survey.view;
        if !self.subject.stands_under(&view.policies, &self.rules) {
            return Some(End::CalledOff);
        }
        if let Some(hiccup) = view.troubles.iter().find(|trouble| !trouble.lasting && depth.includes(&trouble.kind)) {
            let obstacle = Obstacle::unreadable("list", &hiccup.kind, &hiccup.failure);
            return self.back_off(obstacle, hiccup.failure.retry_after()).await;
        }
        self.objects.retain(|_, object| !depth.includes(&object.kind));
        for object in survey.objects {
            self.gone.remove(&object.uid);
            self.learn(News::Seen(object));
        }
        self.refusals.retain(|uid, _| self.objects.contains_key(uid));
        self.unread.clear();
        for seen in &self.progress.kinds {
            let unread = self.collector.unread(seen, view).await;
            self.unread.extend(unread.map(|(kind, obstacle)| (default_wave(&kind), obstacle)));
        }
        self.progress.unverified = self.collector.unverified(view);
        self.progress.unverified.truncate(UNVERIFIED_SHOWN);
        if self.above.len() > 1 {
            // A cycle excuses its members only if it is still there.
            self.find_cycles().await;
        }
        (self.wanted, self.verified) = (None, depth == Depth::All);
        self.stall.surveyed();
        None
    }
}
