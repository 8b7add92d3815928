//! `tether instantiate`: creates the objects of each TemplateInstance, as its requester.
//!
//! ```text
//! prove the requester rule ─▶ values ─▶ plan ─▶ check rights ─▶ finalizers ─▶ store values ─▶ Creating
//!     Creating ─▶ create, one by one ─▶ WaitingForObjects ─▶ annotation, own finalizer off ─▶ Ready
//! ```
//!
//! Each unfinished instance has a worker of its own. The watch only wakes it: it acts on what it has just read, and
//! every step can be repeated, so a new process takes up where a dead one stopped.

mod create;
mod kinds;
mod plan;
mod preflight;
mod readiness;
mod rule;
mod status;
mod values;
mod worker;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use crate::cluster::{Change, Cluster, ConcurrencyLimit, Failure, instance_kind};
use crate::model::names::INSTANTIATE_FINALIZER;
use crate::model::{Object, Uid};

#[derive(Clone, Default)]
pub struct Metrics {
    unfinished: Gauge,
    ended: Family<[(&'static str, &'static str); 1], Counter>,
    objects: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register("instances_unfinished", "TemplateInstances being worked on", metrics.unfinished.clone());
        registry.register("instantiations", "Instantiations that ended, by Ready's reason", metrics.ended.clone());
        registry.register("instantiated_objects", "Objects created from templates", metrics.objects.clone());
        metrics
    }
}

#[derive(Clone)]
pub struct Settings {
    /// The namespace that kube-tether is installed in.
    pub home: String,
    pub ready_timeout: Duration,
}

struct Context {
    cluster: Cluster,
    metrics: Metrics,
    settings: Settings,
    /// Whoever worked before this process did has sent nothing since.
    started: Instant,
    turns: ConcurrencyLimit,
}

/// What the watch tells a worker.
#[derive(Default)]
struct Signal {
    changed: Notify,
    /// Whether the instance has changed since the worker read it, and has this controller's finalizer.
    is_held: Cell<bool>,
    deleted: Cell<bool>,
}

/// Why a step ended early. A reason and a message go into the status.
#[derive(Debug)]
enum Halt {
    /// For good.
    Fail(&'static str, String),
    /// Until the next try.
    Wait(&'static str, String),
    /// Somebody else has changed or deleted the instance.
    Stale,
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Wait("Retrying", failure.to_string())
    }
}

impl From<crate::template::Error> for Halt {
    fn from(error: crate::template::Error) -> Self {
        Self::Fail("Invalid", error.to_string())
    }
}

/// Works until it is dropped. `watching` is told whether the instances can be listed.
pub async fn run(cluster: Cluster, metrics: Metrics, settings: Settings, watching: impl Fn(bool)) -> Infallible {
    let context = Context { cluster, metrics, settings, started: Instant::now(), turns: ConcurrencyLimit::new(8) };
    let (kind, (sender, mut changes)) = (instance_kind(), mpsc::unbounded_channel());
    let mut watch = Box::pin(context.cluster.follow::<Object>(&kind, None, |change| _ = sender.send(change)));
    let mut signals: HashMap<Uid, Rc<Signal>> = HashMap::new();
    // These need no more than their finalizer taken off, which the watch shows without a read.
    let mut finished: HashSet<Uid> = HashSet::new();
    let mut workers = FuturesUnordered::new();
    let work = |instance: Object, signal: Rc<Signal>| {
        let context = &context;
        async move {
            worker::run(context, &instance, &signal).await;
            (instance, signal)
        }
    };
    loop {
        tokio::select! {
            never = &mut watch => return never,
            Some((instance, signal)) = workers.next() => {
                let (instance, signal): (Object, Rc<Signal>) = (instance, signal);
                if signal.is_held.get() {
                    workers.push(work(instance, signal));
                } else {
                    signals.remove(&instance.uid);
                    finished.extend((!signal.deleted.get()).then_some(instance.uid));
                }
            }
            Some(change) = changes.recv() => match change {
                Change::Applied(instance) => {
                    let is_held = instance.has_finalizer(INSTANTIATE_FINALIZER);
                    let is_over = instance.is_terminating() || finished.contains(&instance.uid);
                    if is_over && !is_held && !signals.contains_key(&instance.uid) {
                        continue;
                    }
                    let signal = signals.entry(instance.uid.clone()).or_insert_with(|| {
                        let signal = Rc::default();
                        workers.push(work(instance.clone(), Rc::clone(&signal)));
                        signal
                    });
                    signal.tell(instance.is_terminating(), is_held);
                }
                Change::Removed(instance) => {
                    finished.remove(&instance.uid);
                    signals.get(&instance.uid).into_iter().for_each(|signal| signal.tell(true, false));
                }
                Change::Listing => finished.clear(),
                Change::Listed => watching(true),
                Change::ListFailed(failure) => {
                    watching(false);
                    tracing::warn!("cannot list TemplateInstances; `tether manifests --with-templates` installs what is needed: {failure}");
                }
            },
        }
        context.metrics.unfinished.set(signals.len() as i64);
    }
}

impl Signal {
    fn tell(&self, deleted: bool, is_held: bool) {
        self.deleted.set(deleted);
        self.is_held.set(is_held);
        self.changed.notify_one();
    }
}
