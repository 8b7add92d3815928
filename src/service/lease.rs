//! Leader election on a Lease.
//!
//! Every write is guarded by the resourceVersion, and all times are this process's monotonic ones, so clocks may differ.
//! A leader's fence closes `RENEW_WITHIN` after the start of its last renewal, while a rival waits `DURATION` from the
//! moment that it saw that renewal. The requests bypass every queue, so a large cleanup cannot delay them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::bail;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{debug, info, warn};

use crate::cluster::{Call, Cluster, Failure, Fence};
use crate::model::Kind;

const DURATION: Duration = Duration::from_secs(15);
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(3);

pub struct Lease {
    cluster: Cluster,
    kind: Kind,
    namespace: String,
    name: String,
    identity: String,
    fence: Arc<Fence>,
    /// The Lease as this process last wrote it.
    written: Mutex<Option<Value>>,
    reached: AtomicBool,
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

impl Lease {
    pub fn new(cluster: &Cluster, namespace: &str, name: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "tether".to_owned());
        Self {
            cluster: cluster.unqueued().impatient(),
            kind: Kind::known("coordination.k8s.io/v1", "Lease", "leases", true),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            identity: format!("{host}_{}_{:08x}", std::process::id(), rand::random::<u32>()),
            fence: Arc::new(Fence::closed()),
            written: Mutex::new(None),
            reached: AtomicBool::new(false),
        }
    }

    pub fn fence(&self) -> Arc<Fence> {
        self.fence.clone()
    }

    async fn read(&self) -> Result<Option<Value>, Failure> {
        let read = timeout(DEADLINE, self.cluster.read(&self.kind, &self.namespace, &self.name));
        read.await.unwrap_or(Err(Failure::TimedOut(DEADLINE)))
    }

    /// Waits until the Lease is this process's. `standing_by` is called whenever another is seen to hold it.
    pub async fn acquire(&self, standing_by: impl Fn()) -> anyhow::Result<()> {
        let mut seen: Option<(Value, Instant)> = None;
        let mut failing: Option<Instant> = None;
        loop {
            match self.try_to_acquire(&mut seen).await {
                Ok(true) => return Ok(()),
                Ok(false) | Err(Failure::Conflict(_) | Failure::AlreadyExists(_)) => {
                    failing = None;
                    standing_by();
                }
                Err(failure) => {
                    // A cluster that was never reached is a mistake in the flags, not an outage.
                    let is_hopeless =
                        !failure.is_transient() || (failure.is_general() && !self.reached.load(Ordering::Relaxed));
                    if failing.is_none() && !is_hopeless {
                        warn!("cannot use the Lease {}/{}: {failure}", self.namespace, self.name);
                    }
                    // An API server that has just started forbids everything for a moment.
                    if failing.get_or_insert_with(Instant::now).elapsed() > DEADLINE && is_hopeless {
                        if failure.is_general() {
                            return Err(failure.into());
                        }
                        bail!(
                            "cannot use the Lease {}/{}: {failure}; -n names the namespace that kube-tether is installed in",
                            self.namespace,
                            self.name
                        );
                    }
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn try_to_acquire(&self, seen: &mut Option<(Value, Instant)>) -> Result<bool, Failure> {
        let lease = self.read().await?;
        self.reached.store(true, Ordering::Relaxed);
        if let Some(lease) = &lease
            && seen.as_ref().is_none_or(|(before, _)| before["spec"] != lease["spec"])
        {
            if seen.is_none() && !holder(lease).is_empty() {
                info!(leader = holder(lease), "standing by");
            }
            *seen = Some((lease.clone(), Instant::now()));
        }
        // The holder of a Lease that was deleted may not know yet, so that one is waited out too.
        let is_taken = |(last, at): &(Value, Instant)| {
            let duration = last["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
            !holder(last).is_empty() && holder(last) != self.identity && at.elapsed() < duration
        };
        if seen.as_ref().is_some_and(is_taken) {
            return Ok(false);
        }
        self.claim(lease).await.map(|()| true)
    }

    /// Writes this process into `lease`, or into a new one.
    async fn claim(&self, lease: Option<Value>) -> Result<(), Failure> {
        let began = Instant::now();
        let now = format!("{:.6}", self.cluster.now());
        let mut spec = json!({"acquireTime": now, "leaseTransitions": 0});
        match &lease {
            Some(lease) if holder(lease) == self.identity => spec = lease["spec"].clone(),
            Some(lease) => {
                spec["leaseTransitions"] = json!(lease["spec"]["leaseTransitions"].as_i64().unwrap_or(0) + 1)
            }
            None => {}
        }
        spec["holderIdentity"] = json!(self.identity);
        spec["leaseDurationSeconds"] = json!(DURATION.as_secs());
        spec["renewTime"] = json!(now);
        *self.written.lock().await = Some(self.write(lease.as_ref(), spec).await?);
        self.fence.open_until(began + RENEW_WITHIN);
        Ok(())
    }

    async fn write(&self, before: Option<&Value>, spec: Value) -> Result<Value, Failure> {
        let metadata = before.map_or_else(|| json!({"name": self.name}), |before| before["metadata"].clone());
        let body = json!({"apiVersion": self.kind.api_version(), "kind": "Lease", "metadata": metadata, "spec": spec});
        let call = match before {
            Some(_) => Call::object(&self.kind, &self.namespace, &self.name).put(&body),
            None => Call::collection(&self.kind, &self.namespace).post(&body),
        };
        self.cluster.json(&call.within(DEADLINE)).await
    }

    /// Renews the Lease, and returns when it is lost. The fence is closed by then.
    pub async fn hold(&self) {
        let renew = async {
            let mut pause = RENEW_EVERY;
            loop {
                sleep(pause).await;
                let mut lease = self.written.lock().await.take();
                if lease.is_none() {
                    // The last renewal failed, or only its answer was lost.
                    match self.read().await {
                        Ok(now) if now.as_ref().is_none_or(|now| holder(now) != self.identity) => return,
                        now => lease = now.ok().flatten(),
                    }
                }
                let renewed = lease.is_some()
                    && self.claim(lease).await.inspect_err(|failure| debug!("a renewal failed: {failure}")).is_ok();
                pause = if renewed { RENEW_EVERY } else { RENEW_EVERY / 4 };
            }
        };
        let expire = async {
            while self.fence.is_open() {
                sleep_until(self.fence.closes_at()).await;
            }
        };
        tokio::select! {
            biased;
            () = expire => {}
            () = renew => {}
        }
        self.fence.open_until(Instant::now());
    }

    /// `None` if there is no Lease, or else its holder if that is renewing it.
    pub async fn leader(&self) -> Result<Option<Option<String>>, Failure> {
        let Some(lease) = self.read().await? else { return Ok(None) };
        // Only a renewal shows that the holder lives. Its clock, and so the time in the Lease, may be off.
        let began = Instant::now();
        while !holder(&lease).is_empty() && began.elapsed() < RENEW_EVERY * 3 {
            sleep(LOOK_EVERY / 4).await;
            if let Some(now) = self.read().await?.filter(|now| now["spec"] != lease["spec"] && !holder(now).is_empty())
            {
                return Ok(Some(Some(holder(&now).to_owned())));
            }
        }
        Ok(Some(None))
    }

    /// Waits, without taking it, until the Lease has been free for longer than a replica that stands by would leave it.
    pub async fn until_vacant(&self) -> Result<(), Failure> {
        let mut seen: Option<(Value, Instant)> = None;
        while let Some(lease) = self.read().await? {
            let (_, since) =
                seen.take().filter(|(before, _)| *before == lease["spec"]).unwrap_or((Value::Null, Instant::now()));
            let wait = if holder(&lease).is_empty() { Duration::ZERO } else { DURATION };
            if since.elapsed() > wait + LOOK_EVERY * 2 {
                break;
            }
            seen = Some((lease["spec"].clone(), since));
            sleep(LOOK_EVERY / 4).await;
        }
        Ok(())
    }

    /// Hands the Lease over at once, if this process holds it.
    pub async fn release(&self) {
        let was_leader = self.fence.is_open();
        self.fence.open_until(Instant::now());
        // A renewal that was on its way can land between the read and the write, but only once.
        let mut tries = 0..2;
        while was_leader
            && tries.next().is_some()
            && let Ok(Some(lease)) = self.read().await
            && holder(&lease) == self.identity
        {
            let spec = json!({"leaseTransitions": lease["spec"]["leaseTransitions"]});
            match self.write(Some(&lease), spec).await {
                Ok(_) => return,
                Err(Failure::Conflict(_)) if !tries.is_empty() => {}
                Err(failure) => return warn!("cannot hand the Lease over, so it will run out instead: {failure}"),
            }
        }
    }
}
