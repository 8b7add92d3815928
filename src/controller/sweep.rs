//! The periodic sweep. It works from the caches, and reads only the owners that are missing from them.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tracing::{debug, info, warn};

use super::Controller;
use crate::api::{Held, Phase, Record, TetherStatus};
use crate::cluster::Failure;
use crate::collect::{Case, Progress};
use crate::model::Uid;
use crate::plan::{Finding, Orphans, OwnerStatus, ration};

/// How many records share one survey, when they are checked for being no longer needed.
const CLEARED_AT_ONCE: usize = 1000;
const READS_AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
pub struct SweepSettings {
    pub interval: Duration,
    pub grace: Duration,
    pub limit: usize,
    pub receipt_ttl: Duration,
}

fn has_passed(wait: Duration, since: Timestamp) -> bool {
    Duration::try_from(Timestamp::now().duration_since(since)).is_ok_and(|passed| passed >= wait)
}

impl Controller {
    pub(super) async fn sweep_regularly(self: Arc<Self>) -> Infallible {
        let mut reported = HashMap::new();
        loop {
            // An index that is still filling would make owners look smaller than they are.
            self.started().await;
            let findings = self.sweep().await;
            self.metrics.swept(&findings);
            if findings != reported && !findings.is_empty() {
                warn!(?findings, "the sweep found labelled objects without a live owner; `tether audit` lists them");
            }
            reported = findings;
            self.tidy_records().await;
            tokio::time::sleep(self.sweep.interval).await;
        }
    }

    async fn sweep(&self) -> HashMap<Finding, usize> {
        let mut active: HashMap<String, usize> = HashMap::new();
        let mut suspects: BTreeSet<Uid> = self.index.owners().into_iter().collect();
        for record in self.all_records().iter().filter(|record| record.is_evidence() && !record.status.phase.is_final())
        {
            *active.entry(record.status.policy.clone()).or_default() +=
                usize::from(record.status.phase == Phase::Active);
            suspects.insert(record.owner_uid.clone());
        }
        let (mut findings, mut orphans) = (HashMap::new(), Vec::new());
        let suspects: Vec<Uid> = suspects.into_iter().filter(|uid| !self.owners.contains_key(uid)).collect();
        for uids in suspects.chunks(READS_AT_ONCE) {
            for case in
                join_all(uids.iter().map(|uid| self.examine(uid)).collect::<Vec<_>>()).await.into_iter().flatten()
            {
                case.findings().for_each(|(.., finding)| *findings.entry(finding).or_default() += 1);
                orphans.extend(self.orphans_of(&case).await);
            }
        }
        for (uid, verdict) in ration(orphans, &active, self.sweep.limit) {
            match verdict {
                Ok(()) => {
                    self.orders.insert(uid.clone());
                    self.workers.wake(&uid);
                }
                Err(why) => self.hold_back(&uid, why).await,
            }
        }
        findings
    }

    /// One case for each label by which `uid` is named.
    async fn examine(&self, uid: &Uid) -> Vec<Case> {
        let record = self.record(uid).map(|record| (*record).clone());
        let owner = match &record {
            // A kind that hangs must not cost the sweep a timeout for each of its owners.
            Some(record) => match self.owner_lists.get(&record.owner.id()).and_then(|list| list.clone().err()) {
                Some(failure @ Failure::TimedOut(_)) => OwnerStatus::Unreadable(failure.to_string()),
                _ => self.collector.locate(record).await,
            },
            None => OwnerStatus::Unrecorded,
        };
        let (objects, mut cases) = (self.index.objects(uid), Vec::new());
        for (label, _) in self.collector.policies().labels() {
            let rules = self.collector.sweep_rules(&label, uid, record.as_ref(), self.sweep.grace);
            let plan = self.collector.plan(&rules, &objects).await;
            cases.push(Case { rules, record: record.clone(), owner: owner.clone(), plan });
        }
        cases
    }

    /// What `case` has for the sweep to collect, now or when its grace is over.
    async fn orphans_of(&self, case: &Case) -> Option<Orphans> {
        let record = case.evidence().filter(|record| record.status.phase != Phase::Released)?;
        let status = &record.status;
        let count = case.plan.dependents().count();
        let is_gone = match case.owner {
            OwnerStatus::Gone => true,
            OwnerStatus::Replaced(_) => false,
            _ => return None,
        };
        let has_work = is_gone && (case.plan.has_work() || !status.phase.is_final());
        // The grace runs only while there are orphans, so an owner that was replaced for a time starts it afresh.
        if has_work != status.orphaned_at.is_some() && !self.orders.contains(&record.owner_uid) {
            let now = Timestamp::now();
            let note = |status: &mut TetherStatus| {
                status.vanish(now);
                status.orphaned_at = has_work.then(|| status.orphaned_at.unwrap_or(now));
            };
            self.write(record, note).await.inspect_err(|failure| debug!("cannot write the record: {failure}")).ok()?;
        }
        let (latest, policies) = (self.record(&record.owner_uid)?, self.collector.policies());
        let (status, is_enforced) =
            (&latest.status, policies.behind(record).is_some() && !policies.only_reports(record));
        let is_free = is_enforced && status.held.is_none() && !self.orders.contains(&record.owner_uid);
        Some(Orphans {
            owner: record.owner_uid.clone(),
            policy: status.policy.clone(),
            count,
            vanished: is_enforced && status.phase == Phase::Active,
            ripe: has_work && is_free && status.orphaned_at.is_some_and(|since| has_passed(self.sweep.grace, since)),
        })
    }

    async fn hold_back(&self, uid: &Uid, why: Held) {
        let Some(record) = self.record(uid).filter(|record| record.status.held.is_none()) else { return };
        let cause = match why {
            Held::SweepLimit => "would take the sweep past --sweep-limit",
            Held::MassDisappearance => "are among those of most of the policy's owners, which vanished together",
        };
        let note = format!(
            "The dependents of {} {cause}. They stay until a person runs `tether sweep`.",
            record.owner.reference()
        );
        match self.write(&record, |status| status.held = Some(why)).await {
            Ok(_) => {
                warn!(uid = &**uid, "{note}");
                self.collector.cluster.warn(uid, &record.owner, &format!("{why:?}"), &note).await;
            }
            Err(failure) => debug!("cannot write the record: {failure}"),
        }
    }

    /// Deletes the receipts that have had their time, and closes the records of vanished owners that have nothing left.
    async fn tidy_records(&self) {
        let is_receipt = |record: &Record| !record.is_evidence() || record.status.phase.is_final();
        let is_due = |record: &Arc<Record>| {
            let (uid, ended) = (&record.owner_uid, record.status.ended_at.filter(|_| record.is_evidence()));
            let policies = self.collector.policies();
            let is_owner = self
                .owner(uid)
                .is_some_and(|now| policies.governing(&now, &self.collector.settings.protection).is_some());
            let is_old = match is_receipt(record) {
                true => has_passed(self.sweep.receipt_ttl, ended.unwrap_or(record.created)),
                false => ended.is_some_and(|ended| has_passed(self.sweep.grace, ended)),
            };
            is_old && !is_owner && !self.index.has(uid) && !self.orders.contains(uid)
        };
        let tidy = async |record: &Arc<Record>| {
            if !self.collector.is_clear(record).await {
                return;
            }
            let result = match is_receipt(record) {
                true => self.collector.cluster.delete_record(record).await,
                false => self.write(record, |status| Progress::default().conclude(status)).await.map(drop),
            };
            match result {
                Ok(()) if is_receipt(record) => debug!(owner = record.owner.reference(), "the receipt has expired"),
                Ok(()) => info!(owner = record.owner.reference(), "nothing is left of the vanished owner"),
                Err(failure) => debug!("cannot tidy the record: {failure}"),
            }
        };
        let due: Vec<Arc<Record>> = self.all_records().into_iter().filter(is_due).collect();
        for records in due.chunks(CLEARED_AT_ONCE) {
            join_all(records.iter().map(&tidy).collect::<Vec<_>>()).await;
        }
    }
}
