//! Gives each unfinished instance its turns, on the engine of kube's `Controller`.
//!
//! `Controller` itself is `applier` behind a watch of its own, which would keep every instance's annotations, with the
//! whole template in them after a `kubectl apply`, and could not tell `/readyz` whether it works.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use kube::ResourceExt;
use kube::runtime::controller::{Action, Config, applier};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::Event;
use tokio::time::Instant;

use super::create::SETTLE;
use super::worker::Worker;
use super::{Context, Metrics, Settings};
use crate::cluster::{Cluster, ConcurrencyLimit, Failure, InstanceMeta, backoff};
use crate::model::names::INSTANTIATE_FINALIZER;

struct Queue {
    context: Context,
    /// Whoever worked before this process did has sent nothing since.
    started: Instant,
    /// The runtime's own limit would let eight creates that hang on a webhook stop every other instance.
    turns: ConcurrencyLimit,
    instances: Store<InstanceMeta>,
    /// By UID. An instance is in neither while it has its turn.
    waiting: RefCell<HashMap<String, Waiting>>,
    /// These need no more than their finalizer taken off, which the watch shows without a read.
    finished: RefCell<HashSet<String>>,
}

/// What is remembered of an instance between two turns.
struct Waiting {
    began: Instant,
    unsettled: Instant,
    pauses: ExponentialBackoff,
    next_turn: Instant,
    was_deleted: bool,
    _counted: Unfinished,
}

/// Counts in the gauge for as long as it lives.
struct Unfinished(Metrics);

impl Drop for Unfinished {
    fn drop(&mut self) {
        self.0.unfinished.dec();
    }
}

/// Works until it is dropped. `watching` is told whether the instances can be listed.
pub async fn run(cluster: Cluster, metrics: Metrics, settings: Settings, watching: impl Fn(bool)) -> Infallible {
    let (instances, mut writer) = reflector::store();
    let events = cluster.watch_instances().inspect_ok(move |event| writer.apply_watcher_event(event));
    let queue = &Queue {
        context: Context { cluster, metrics, settings },
        started: Instant::now(),
        turns: ConcurrencyLimit::new(8),
        instances: instances.clone(),
        waiting: RefCell::default(),
        finished: RefCell::default(),
    };
    let due = events.flat_map(|event| stream::iter(queue.due_after(event, &watching))).map(Ok::<_, Infallible>);
    let turn = |instance, _| queue.turn(instance).map(Ok::<_, Infallible>).boxed_local();
    let turns = applier(turn, |_, never, _| match *never {}, Arc::new(()), instances, due, Config::default());
    turns.for_each(async |_| {}).await;
    std::future::pending().await
}

impl Queue {
    /// The instances that need a look after `event`, which the store has taken in.
    fn due_after(
        &self,
        event: Result<Event<InstanceMeta>, Failure>,
        watching: impl Fn(bool),
    ) -> Vec<ObjectRef<InstanceMeta>> {
        match event {
            Ok(Event::Apply(instance)) => return vec![ObjectRef::from_obj(&instance)],
            Ok(Event::Delete(instance)) => {
                let uid = instance.uid().unwrap_or_default();
                self.waiting.borrow_mut().remove(&uid);
                self.finished.borrow_mut().remove(&uid);
            }
            Ok(Event::Init) => watching(false),
            Ok(Event::InitApply(_)) => {}
            Ok(Event::InitDone) => {
                watching(true);
                let all = self.instances.state();
                let uids: HashSet<String> = all.iter().filter_map(|instance| instance.uid()).collect();
                self.waiting.borrow_mut().retain(|uid, _| uids.contains(uid));
                self.finished.borrow_mut().retain(|uid| uids.contains(uid));
                return all.iter().map(|instance| ObjectRef::from_obj(&**instance)).collect();
            }
            Err(failure) => tracing::warn!(
                "cannot list TemplateInstances; `tether manifests --image IMAGE --with-templates` installs what is \
                 needed: {failure}"
            ),
        }
        Vec::new()
    }

    async fn turn(&self, instance: Arc<InstanceMeta>) -> Action {
        let uid = instance.uid().unwrap_or_default();
        let name = ObjectRef::from_obj(&*instance);
        let latest = || self.instances.get(&name).filter(|now| now.metadata.uid == instance.metadata.uid);
        let is_deleted = || latest().is_none_or(|now| now.metadata.deletion_timestamp.is_some());
        let is_held = instance.finalizers().iter().any(|finalizer| finalizer == INSTANTIATE_FINALIZER);
        let waiting = self.waiting.borrow_mut().remove(&uid);
        let mut waiting = match waiting {
            Some(waiting) => waiting,
            None if !is_held && (is_deleted() || self.finished.borrow().contains(&uid)) => {
                return Action::await_change();
            }
            None => self.begin(is_held),
        };
        // A turn's own writes wake the instance too, so only its deletion cuts a pause short.
        if Instant::now() >= waiting.next_turn || is_deleted() != waiting.was_deleted {
            waiting.was_deleted = is_deleted();
            let Waiting { began, unsettled, .. } = waiting;
            let mut worker = Worker { context: &self.context, is_deleted: &is_deleted, began, unsettled };
            if self.turns.acquire().await.during(worker.attempt(&instance)).await {
                self.finished.borrow_mut().extend(latest().map(|_| uid));
                return Action::await_change();
            }
            let now = Instant::now();
            let pause = waiting.pauses.next().unwrap_or_default();
            waiting.unsettled = worker.unsettled;
            waiting.next_turn = now + worker.unsettled.checked_duration_since(now).unwrap_or(pause).min(pause);
        }
        let pause = waiting.next_turn.saturating_duration_since(Instant::now());
        self.waiting.borrow_mut().extend(latest().map(|_| (uid, waiting)));
        Action::requeue(pause)
    }

    fn begin(&self, is_held: bool) -> Waiting {
        self.context.metrics.unfinished.inc();
        Waiting {
            began: Instant::now(),
            unsettled: self.started + if is_held { SETTLE } else { Duration::ZERO },
            pauses: backoff(Duration::from_millis(100), Duration::from_secs(5)).build(),
            next_turn: Instant::now(),
            was_deleted: false,
            _counted: Unfinished(self.context.metrics.clone()),
        }
    }
}
