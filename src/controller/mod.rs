//! `tether run`. Watches fill the caches and wake one worker per owner; the sweep looks after owners that vanished.
//!
//! ```text
//! policies, discovery ─► watches ─┬─► owners, records ─► worker(UID) ─► finalizer, record, Cleanup
//!                                 └─► index ─── changes ────┘   ▲
//!                                       └────────► sweep ─ orders
//! ```

mod alarms;
mod collection;
mod expiry;
mod guard;
mod guard_coverage;
mod metrics;
mod owner;
mod policy_status;
mod record;
mod records;
mod sources;
mod stripped;
mod sweep;
mod tidy;
mod watches;
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dashmap::{DashMap, DashSet};
pub use metrics::Metrics;
pub use sweep::SweepSettings;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::api::{CleanupPolicy, OwnerName, Record};
use crate::cluster::Failure;
use crate::collect::Collector;
use crate::index::{Change, Index};
use crate::model::{GroupKind, Object, OwnerKey, Uid};
use crate::plan::Policies;

/// How often the counts in records and metrics catch up.
const COUNT_EVERY: Duration = Duration::from_secs(3);
/// How long the first lists may bring nothing before the work begins without them.
const STALLED: Duration = Duration::from_secs(5);

struct Controller {
    collector: Collector,
    sweep: SweepSettings,
    metrics: Metrics,
    index: Arc<Index>,
    /// Objects that a policy selects or that carry the finalizer. No other object of an owner's kind is stored.
    owners: DashMap<Uid, Arc<Object>>,
    /// Their UIDs by their REFs, for the kinds that are named by name.
    names: DashMap<OwnerKey, Uid>,
    /// The last state of owners that are gone, and the policies of that time, until their worker has seen it.
    departed: DashMap<Uid, (Arc<Object>, Arc<Policies>)>,
    records: records::Records,
    /// What each record says is waited for, as far as this process has told of it: the reason and the object.
    announced: DashMap<Uid, Vec<(String, String)>>,
    policies: DashMap<String, CleanupPolicy>,
    /// How the last list of each owner kind went.
    owner_lists: DashMap<GroupKind, Result<(), Failure>>,
    /// Rings when a policy's status may be out of date.
    policy_status: Notify,
    /// Rings when the built-in policy gets an owner, and may have had none.
    first_owner: Notify,
    /// The number of watches whose first list has neither ended nor failed.
    starting: watch::Sender<usize>,
    workers: worker::Workers,
    /// Where the index's changes for an owner go while it is being collected.
    mailboxes: DashMap<OwnerKey, mpsc::UnboundedSender<Change>>,
    stripped: stripped::Suspects,
    /// Owners whose count of dependents is out of date.
    recount: DashSet<Uid>,
    /// Vanished owners whose dependents the sweep wants collected.
    orders: DashSet<Uid>,
    expiries: expiry::Expiries,
}

/// Runs until it is dropped.
pub async fn run(
    collector: Collector,
    sweep: SweepSettings,
    metrics: Metrics,
    ready: Arc<AtomicBool>,
) -> anyhow::Result<()> {
    let (workers, queue) = worker::Workers::new();
    let controller = Arc::new(Controller {
        collector,
        sweep,
        metrics,
        workers,
        index: Arc::default(),
        owners: DashMap::new(),
        names: DashMap::new(),
        departed: DashMap::new(),
        records: records::Records::default(),
        announced: DashMap::new(),
        policies: DashMap::new(),
        owner_lists: DashMap::new(),
        policy_status: Notify::new(),
        first_owner: Notify::new(),
        stripped: Default::default(),
        starting: watch::Sender::new(0),
        mailboxes: DashMap::new(),
        recount: DashSet::new(),
        orders: DashSet::new(),
        expiries: Default::default(),
    });
    let mut tasks = JoinSet::new();
    // A worker that had not seen every policy would release owners that one of them selects.
    tasks.spawn(controller.clone().follow_policies(controller.starting()));
    tasks.spawn(controller.clone().follow_records(controller.starting()));
    tasks.spawn(controller.clone().follow_safeguards(controller.starting()));
    controller.started().await;
    tasks.spawn(controller.clone().follow_discovery());
    tasks.spawn(controller.clone().keep_watches(controller.starting()));
    tasks.spawn(controller.clone().keep_policy_status());
    tasks.spawn(controller.collector.reader.clone().probe_kinds());
    controller.started_or_stalled().await;
    controller.all_records().iter().for_each(|record| controller.expiries.ledger().recall(record));
    tasks.spawn(controller.clone().run_workers(queue));
    tasks.spawn(controller.clone().ring_alarms());
    tasks.spawn(controller.clone().sweep_regularly());
    tasks.spawn(controller.clone().keep_counts());
    tasks.spawn(controller.clone().warn_of_stripped_marks());
    ready.store(true, Ordering::Relaxed);
    tracing::info!(kinds = controller.collector.scope().len(), owners = controller.owners.len(), "collecting");
    match tasks.join_next().await {
        Some(Err(error)) => Err(anyhow::anyhow!("the collector stopped on a fault of its own: {error}")),
        _ => Ok(()),
    }
}

/// Counts as a watch that is starting, until it is dropped.
struct Starting(watch::Sender<usize>);

impl Drop for Starting {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Controller {
    /// The API server's time.
    fn now(&self) -> jiff::Timestamp {
        self.collector.cluster.now()
    }

    fn starting(&self) -> Starting {
        self.starting.send_modify(|count| *count += 1);
        Starting(self.starting.clone())
    }

    async fn started(&self) {
        let _ = self.starting.subscribe().wait_for(|count| *count == 0).await;
    }

    /// A kind whose first list hangs must not hold up every owner. Live reads make up for what the caches lack.
    async fn started_or_stalled(&self) {
        let progress = || (*self.starting.borrow(), self.index.object_count(), self.owners.len());
        let mut before = progress();
        while timeout(STALLED, self.started()).await.is_err() && std::mem::replace(&mut before, progress()) != before {}
    }

    fn record(&self, owner: &str) -> Option<Arc<Record>> {
        self.records.get(owner)
    }

    fn owner(&self, uid: &str) -> Option<Arc<Object>> {
        self.owners.get(uid).map(|owner| owner.clone())
    }

    fn all_records(&self) -> Vec<Arc<Record>> {
        self.records.all()
    }

    /// The records of all owners that have had this name.
    fn namesakes(&self, name: &OwnerName) -> Vec<Arc<Record>> {
        self.records.namesakes(name)
    }

    async fn keep_counts(self: Arc<Self>) -> std::convert::Infallible {
        let _reset = self.metrics.reset_on_drop();
        loop {
            self.recount.retain(|uid| {
                self.workers.wake(uid);
                false
            });
            self.update_gauges();
            sleep(COUNT_EVERY).await;
        }
    }
}

/// Whether a watch event or the answer to a write has been overtaken. Where versions are not numbers, it has not.
fn is_behind(incoming: &str, known: &str) -> bool {
    incoming.parse::<u64>().ok().zip(known.parse::<u64>().ok()).is_some_and(|(incoming, known)| incoming < known)
}
