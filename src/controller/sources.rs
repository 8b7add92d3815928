//! Follows the policies, the records and discovery.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use super::{Controller, Starting, is_behind};
use crate::api::{CleanupPolicy, Record};
use crate::cluster::{AnyChange, Change, Failure, policy_kind, record_kind};
use crate::model::{Kind, Uid};
use crate::plan::Policies;

/// Logs a failure to list one of kube-tether's own kinds, unless it is the one before.
fn complain(what: &str, failure: Failure, last: &mut Option<Failure>) {
    if last.as_ref() != Some(&failure) {
        warn!("cannot list the {what}: {failure}");
        *last = Some(failure);
    }
}

impl Controller {
    pub(super) async fn follow_policies(self: Arc<Self>, starting: Starting) -> Infallible {
        let (mut starting, mut last_failure) = (Some(starting), None);
        let mut listed: Option<HashMap<String, CleanupPolicy>> = None;
        let name = |policy: &CleanupPolicy| policy.metadata.name.clone().unwrap_or_default();
        let sink = |change| {
            match change {
                Change::Listing => return listed = Some(HashMap::new()),
                Change::ListFailed(failure) => return complain("CleanupPolicies", failure, &mut last_failure),
                Change::Applied(policy) => match &mut listed {
                    Some(listed) => return drop(listed.insert(name(&policy), policy)),
                    None => drop(self.policies.insert(name(&policy), policy)),
                },
                Change::Removed(policy) => drop(self.policies.remove(&name(&policy))),
                Change::Listed => {
                    self.policies.clear();
                    listed
                        .take()
                        .into_iter()
                        .flatten()
                        .for_each(|(name, policy)| drop(self.policies.insert(name, policy)));
                    (starting, last_failure) = (None, None);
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
            self.owners.iter().for_each(|owner| self.workers.wake(owner.key()));
            self.records.iter().for_each(|record| self.workers.wake(record.key()));
        }
        self.policy_status.notify_one();
    }

    pub(super) async fn follow_records(self: Arc<Self>, starting: Starting) -> Infallible {
        let (mut starting, mut last_failure) = (Some(starting), None);
        let mut unseen: Option<HashSet<Uid>> = None;
        let forget = |uid: &Uid| {
            self.records.remove(uid);
            self.announced.remove(uid);
            self.workers.wake(uid);
        };
        let sink = |change: Change<Record>| match change {
            Change::Listing => unseen = Some(self.records.iter().map(|record| record.key().clone()).collect()),
            Change::ListFailed(failure) => complain("Tethers", failure, &mut last_failure),
            Change::Listed => {
                unseen.take().iter().flatten().for_each(forget);
                (starting, last_failure) = (None, None);
            }
            Change::Removed(record) => forget(&record.owner_uid),
            Change::Applied(record) => {
                // A list is the truth even if its versions are older: the cluster may have been restored.
                let is_listed = unseen.as_mut().map(|unseen| unseen.remove(&record.owner_uid)).is_some();
                let is_known = |known: Arc<Record>| {
                    *known == record || (!is_listed && is_behind(&record.resource_version, &known.resource_version))
                };
                if !self.record(&record.owner_uid).is_some_and(is_known) {
                    let uid = record.owner_uid.clone();
                    self.records.insert(uid.clone(), record.into());
                    self.workers.wake(&uid);
                }
            }
        };
        self.collector.cluster.follow(&record_kind(), None, sink).await
    }

    /// Reads discovery again when a CRD or an APIService changes, and every half minute in case those may not be watched.
    pub(super) async fn follow_discovery(self: Arc<Self>) -> Infallible {
        let changed = Notify::new();
        let ring = |change: Change<AnyChange>| {
            if !matches!(change, Change::Listing | Change::ListFailed(_)) {
                changed.notify_one();
            }
        };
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
        let (crds, services, cluster) = (Kind::crd().into(), Kind::api_service().into(), &self.collector.cluster);
        tokio::select! {
            never = cluster.follow(&crds, None, ring) => never,
            never = cluster.follow(&services, None, ring) => never,
            never = refresh => never,
        }
    }
}
