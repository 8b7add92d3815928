//! Follows the policies, the records, the Safeguards and discovery.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{debug, info, warn};

use super::{Controller, Starting, is_behind};
use crate::api::{CleanupPolicy, Record};
use crate::cluster::{AnyChange, Change, Failure, policy_kind, record_kind, safeguard_kind};
use crate::model::{Kind, Relist, Uid};
use crate::plan::Policies;

/// Logs a failure to list one of kube-tether's own kinds, unless it is the one before.
fn complain(what: &str, failure: Failure, last: &mut Option<Failure>) {
    if last.as_ref() != Some(&failure) {
        warn!("cannot list the {what}: {failure}");
        *last = Some(failure);
    }
}

fn ring(bell: &Notify) -> impl Fn(Change<AnyChange>) {
    |change| {
        if !matches!(change, Change::Listing | Change::ListFailed(_)) {
            bell.notify_one();
        }
    }
}

impl Controller {
    pub(super) async fn follow_policies(self: Arc<Self>, starting: Starting) -> Infallible {
        let mut starting = Some(starting);
        let mut last_failure = None;
        let mut relist = Relist::default();
        let name = |policy: &CleanupPolicy| policy.metadata.name.clone().unwrap_or_default();
        let sink = |change| {
            match change {
                Change::Listing => return relist.begin(self.policies.iter().map(|policy| policy.key().clone())),
                Change::ListFailed(failure) => return complain("CleanupPolicies", failure, &mut last_failure),
                Change::Applied(policy) => {
                    let is_listed = relist.see(&name(&policy));
                    self.policies.insert(name(&policy), policy);
                    // Half a list is no set of policies.
                    if is_listed {
                        return;
                    }
                }
                Change::Removed(policy) => drop(self.policies.remove(&name(&policy))),
                Change::Listed => {
                    relist.end().for_each(|name| drop(self.policies.remove(&name)));
                    starting = None;
                    last_failure = None;
                }
            }
            self.apply_policies();
        };
        self.collector.cluster.follow(&policy_kind(), None, sink).await
    }

    fn apply_policies(&self) {
        let resources: Vec<CleanupPolicy> = self.policies.iter().map(|policy| policy.clone()).collect();
        let policies = Arc::new(Policies::new(&resources));
        if self.collector.policies.send_if_modified(|known| std::mem::replace(known, policies.clone()) != policies) {
            self.wake_all();
        }
        self.policy_status.notify_one();
    }

    fn wake_all(&self) {
        self.owners.iter().for_each(|owner| self.workers.wake(owner.key()));
        self.records.owners().iter().for_each(|owner| self.workers.wake(owner));
    }

    /// The watch only triggers a read, such as every cleanup makes before it deletes. Its events are not used.
    pub(super) async fn follow_safeguards(self: Arc<Self>, starting: Starting) -> Infallible {
        let rang = Notify::new();
        let mut known = self.collector.safeguards.subscribe();
        let read = async {
            let mut starting = Some(starting);
            let mut last_failure = None;
            loop {
                match self.collector.read_safeguards().await {
                    Ok(_) => (starting, last_failure) = (None, None),
                    Err(failure) => complain("Safeguards", failure, &mut last_failure),
                }
                // While all is paused, no cleanup is there to notice that the watch has missed the end of it.
                let is_settled =
                    starting.is_none() && last_failure.is_none() && self.collector.safeguards().pause.is_none();
                let _ = timeout(Duration::from_secs(if is_settled { 300 } else { 5 }), rang.notified()).await;
            }
        };
        let apply = async {
            let mut pause = None;
            loop {
                let _ = known.changed().await;
                let now = known.borrow_and_update().pause.clone();
                match (std::mem::replace(&mut pause, now.clone()), now) {
                    (before, Some(now)) if before.as_ref() != Some(&now) => warn!("all deletes are {now}"),
                    (Some(_), None) => info!("deletes are no longer paused"),
                    _ => {}
                }
                self.wake_all();
            }
        };
        let kind = safeguard_kind();
        tokio::select! {
            never = self.collector.cluster.follow(&kind, None, ring(&rang)) => never,
            never = read => never,
            never = apply => never,
        }
    }

    pub(super) async fn follow_records(self: Arc<Self>, starting: Starting) -> Infallible {
        let mut starting = Some(starting);
        let mut last_failure = None;
        let mut relist = Relist::default();
        let forget = |uid: Uid| {
            self.records.remove(&uid);
            self.announced.remove(&uid);
            self.workers.wake(&uid);
        };
        let sink = |change: Change<Record>| match change {
            Change::Listing => relist.begin(self.records.owners()),
            Change::ListFailed(failure) => complain("Tethers", failure, &mut last_failure),
            Change::Listed => {
                relist.end().for_each(forget);
                starting = None;
                last_failure = None;
            }
            Change::Removed(record) => forget(record.owner_uid),
            Change::Applied(record) => {
                let is_listed = relist.see(&record.owner_uid);
                self.see_record(record.into(), is_listed);
            }
        };
        self.collector.cluster.follow(&record_kind(), None, sink).await
    }

    /// `is_listed` says that `record` comes from a list, and so wins even over a newer version.
    fn see_record(&self, record: Arc<Record>, is_listed: bool) {
        let is_known = |known: Arc<Record>| {
            known == record || (!is_listed && is_behind(&record.resource_version, &known.resource_version))
        };
        if !self.record(&record.owner_uid).is_some_and(is_known) {
            if !record.is_understood {
                let owner = record.owner.reference();
                warn!(owner, "a later release wrote the owner's record, so it is left alone");
            }
            self.records.insert(record.clone());
            self.workers.wake(&record.owner_uid);
        }
        if !is_listed {
            self.records.echo(&record);
        }
    }

    /// Reads discovery again when a CRD or an APIService changes, and every half minute in case those may not be watched.
    pub(super) async fn follow_discovery(self: Arc<Self>) -> Infallible {
        let changed = Notify::new();
        let refresh = async {
            let mut look_again = false;
            loop {
                let rang =
                    timeout(Duration::from_secs(if look_again { 2 } else { 30 }), changed.notified()).await.is_ok();
                let result =
                    self.collector.rediscover().await.inspect_err(|failure| debug!("discovery failed: {failure}"));
                // Discovery lags a little behind an APIService.
                look_again = rang || result.is_err();
                sleep(Duration::from_millis(250)).await;
            }
        };
        let crds = Kind::crd().into();
        let services = Kind::api_service().into();
        let cluster = &self.collector.cluster;
        tokio::select! {
            never = cluster.follow(&crds, None, ring(&changed)) => never,
            never = cluster.follow(&services, None, ring(&changed)) => never,
            never = refresh => never,
        }
    }
}
