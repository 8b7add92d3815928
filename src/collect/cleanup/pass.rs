//! A cleanup's writes: one pass of deletes, and letting go of what is kept.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::Instant;

use super::{Cleanup, Refusal, Subject};
use crate::api::Reason;
use crate::collect::Obstacle;
use crate::collect::containers::Hold;
use crate::collect::delete::{Attempt, Pass};
use crate::collect::limiter::Turn;
use crate::index::News;
use crate::model::{GroupKind, Object};
use crate::plan::{Plan, Role};

/// A long pass stops after this time and this many objects, so that progress is reported and the owner proven again.
const SLICE: (Duration, usize) = (Duration::from_secs(5), 500);
/// After this many refusals of one kind in one Namespace, the rest of them wait for the next try.
const REFUSALS: usize = 8;

impl Cleanup<'_> {
    /// Those of `objects` that are to be tried now, the longest untried first.
    pub(super) fn due(&self, mut objects: Vec<Arc<Object>>) -> Vec<Arc<Object>> {
        if !self.refusals.is_empty() {
            let refusal = |object: &Arc<Object>| self.refusals.get(&object.uid);
            objects.retain(|object| refusal(object).is_none_or(|refusal| refusal.considered < self.stall.ticked));
            objects.sort_by_key(|object| refusal(object).map(|refusal| refusal.tried));
        }
        objects
    }

    pub(super) async fn delete(&mut self, due: Vec<Arc<Object>>, plan: &Plan) {
        let owner = if let Subject::Going { owner, .. } = &self.subject { Some(owner) } else { None };
        let namespaces = plan.dependents().chain(owner).filter(|object| object.kind.is_namespace());
        let pass = Pass {
            collector: self.collector,
            rules: self.rules.clone(),
            standings: self.standings.clone(),
            namespaces: namespaces.map(|namespace| (namespace.name.clone(), namespace.clone())).collect(),
            turn: Turn::default(),
        };
        let (began, mut started, mut deleted) = (Instant::now(), 0, Vec::new());
        let mut refused: HashMap<(GroupKind, Box<str>), (usize, Hold)> = HashMap::new();
        let group = |object: &Object| (object.kind.id.clone(), object.namespace.clone());
        let (mut due, mut running) = (due.into_iter(), FuturesUnordered::new());
        loop {
            let is_over = began.elapsed() > SLICE.0 && (started >= SLICE.1 || !refused.is_empty());
            while !is_over && running.len() < self.collector.settings.limits.concurrency {
                let Some(object) = due.next() else { break };
                let before = self.refusals.get(&object.uid).map(|refusal| refusal.hold.clone());
                let alike = if refused.is_empty() { None } else { refused.get(&group(&object)) };
                match alike.filter(|(count, _)| *count >= REFUSALS) {
                    Some((_, hold)) if before.is_some() || hold.obstacle.reason == Reason::Forbidden => {
                        self.refuse(&object, before.unwrap_or_else(|| hold.clone()), false);
                    }
                    _ => {
                        started += 1;
                        let pass = &pass;
                        running.push(async move { (pass.attempt(&object, before).await, object) });
                    }
                }
            }
            let Some((attempt, object)) = running.next().await else { break };
            match attempt {
                Attempt::Held(hold) => {
                    // Each container is in use for a reason of its own.
                    let counts = usize::from(hold.obstacle.reason != Reason::InUse);
                    refused.entry(group(&object)).or_insert_with(|| (0, hold.clone())).0 += counts;
                    self.refuse(&object, hold, true);
                }
                Attempt::Changed(now) => self.settle(&object, now.map(|now| *now)),
                Attempt::Deleted(now) => {
                    self.settle(&object, now.map(|now| *now));
                    deleted.push(object);
                }
            }
        }
        self.progress.deleted += deleted.len();
        self.comebacks.deleted(&deleted);
        // Even a delete whose answer was lost may have happened.
        self.verified = false;
    }

    pub(super) async fn let_go(&mut self, due: Vec<Arc<Object>>) {
        let (collector, rules, standings) = (self.collector, self.rules.clone(), self.standings.clone());
        let (cluster, turn) = (collector.cluster.unqueued(), Turn::default());
        let is_due = |now: &Object| match rules.role(now, &standings) {
            Role::Dependent => now.follows_a_service(),
            role => role.is_let_go(),
        };
        let change = |now: &Object| is_due(now).then(|| rules.letting_go(now, &standings));
        let edit =
            async |object: Arc<Object>| (collector.limiter.run(&turn, cluster.edit(&object, change)).await, object);
        let edits: Vec<_> = due.into_iter().take(SLICE.1).map(|object| Box::pin(edit(object))).collect();
        let mut edits = futures::stream::iter(edits).buffer_unordered(collector.settings.limits.concurrency);
        while let Some((result, object)) = edits.next().await {
            match result {
                Err(failure) => self.refuse(&object, Obstacle::refused("patch", &object, &failure).into(), true),
                Ok(Some(now)) if is_due(&now) => {
                    let message = format!("{} keeps its owner label. Check the mutating webhooks.", now.reference());
                    self.refuse(&object, Obstacle::new(Reason::Denied, now.reference(), message).into(), true);
                }
                Ok(Some(now)) if rules.is_labelled(&now) => self.settle(&object, Some(now)),
                Ok(_) => {
                    self.settle(&object, None);
                    self.progress.let_go += 1;
                    self.spared.extend(object.follows_a_service().then(|| object.uid.clone()));
                    if rules.role(&object, &standings) == Role::Protected {
                        self.warn_of_protected(&object).await;
                    }
                }
            }
        }
    }

    async fn warn_of_protected(&self, object: &Object) {
        let note =
            format!("{} is protected, so it was not deleted. It has lost the owner's label.", object.reference());
        tracing::warn!(owner = &*self.rules.owner, "{note}");
        if let Some(owner) = self.subject.name() {
            self.collector.cluster.warn(&self.rules.owner, &owner, "Protected", &note).await;
        }
    }

    /// Takes in what a live answer said of `object`.
    pub(super) fn settle(&mut self, object: &Object, now: Option<Object>) {
        self.refusals.remove(&object.uid);
        self.stall.progressed();
        match now {
            Some(now) => self.learn(News::Seen(now.into())),
            None => {
                self.learn(News::Left(object.uid.clone()));
                self.gone.insert(object.uid.clone());
            }
        }
    }

    fn refuse(&mut self, object: &Object, hold: Hold, was_tried: bool) {
        let now = Instant::now();
        let (since, tried) = self.refusals.get(&object.uid).map_or((now, None), |before| (before.since, before.tried));
        let tried = if was_tried { Some(now) } else { tried };
        self.refusals.insert(object.uid.clone(), Refusal { hold, since, tried, considered: now });
    }
}
