//! The periodic sweep. It works from the caches, and reads only the owners that are missing from them.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;
use tracing::warn;

use super::Controller;
use crate::api::{Held, Phase, Record, TetherStatus};
use crate::cluster::Failure;
use crate::lifecycle::{Command, next};
use crate::model::{GroupKind, Uid};
use crate::plan::{Case, Class, Orphans, OwnerStatus, Selection, Suspect, Sweeper, suspects, within_limit};

const READS_AT_ONCE: usize = 16;
/// How long a pass waits for the read of an owner. It then passes over all owners of that kind.
const READ: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub struct SweepSettings {
    pub interval: Duration,
    pub grace: Duration,
    pub limit: usize,
    pub record_ttl: Duration,
}

impl Controller {
    pub(super) async fn sweep_regularly(self: Arc<Self>) -> Infallible {
        let mut reported = HashMap::new();
        loop {
            // An index that is still filling would make owners look smaller than they are.
            self.started().await;
            let findings = self.sweep().await;
            self.metrics.swept(&findings, self.now());
            if findings != reported && !findings.is_empty() {
                warn!(?findings, "the sweep found objects that name no live owner; `tether audit` lists them");
            }
            reported = findings;
            self.tidy_records().await;
            tokio::time::sleep(self.sweep.interval).await;
        }
    }

    async fn sweep(&self) -> HashMap<Class, usize> {
        let policies = self.collector.policies();
        let records = self.all_records();
        let records: Vec<&Record> = records.iter().map(|record| &**record).collect();
        let missing: Vec<_> = self.index.owners().into_iter().filter(|owner| self.uid_of(owner).is_none()).collect();
        let is_missing = |uid: &Uid| !self.owners.contains_key(uid);
        let open: Vec<&Record> = records.iter().copied().filter(|r| r.is_open() && is_missing(&r.owner_uid)).collect();
        let links: Vec<_> = policies.links().into_iter().map(|(link, _)| link).collect();
        let mut suspects = suspects(&self.index.objects(&missing), &links, &records, &open);
        suspects.retain(|suspect| suspect.uid.as_ref().is_none_or(|(uid, _)| is_missing(uid)));
        let located = self.locate_all(suspects).await;
        let within = |rules: crate::plan::Rules, record: Option<&Record>| {
            rules.within(record.and_then(|r| policies.behind(r)).as_deref())
        };
        let cases = self.collector.open_cases(located, self.sweep.grace, within).await;

        let mut findings = HashMap::new();
        let mut orphans = Vec::new();
        let mut active = HashMap::new();
        for mut case in cases {
            case.findings().for_each(|(.., finding)| *findings.entry(finding).or_default() += 1);
            orphans.extend(self.orphans_of(&mut case).await);
        }
        for record in records.iter().filter(|record| record.is_open() && record.status.phase == Phase::Active) {
            *active.entry(record.status.policy.clone()).or_default() += 1;
        }
        for (uid, verdict) in within_limit(orphans, &active, self.sweep.limit) {
            match verdict {
                Ok(()) if self.collector.safeguards().pause.is_some() => {}
                Ok(()) => {
                    self.orders.insert(uid.clone());
                    self.workers.wake(&uid);
                }
                Err(why) => self.hold_back(&uid, why).await,
            }
        }
        findings
    }

    async fn locate_all<'a>(&self, suspects: Vec<Suspect<'a>>) -> Vec<(Suspect<'a>, OwnerStatus)> {
        // A kind that hangs must not cost the pass a timeout for each of its owners.
        let has_timed_out = |list: &Result<(), Failure>| matches!(list, Err(Failure::TimedOut(_)));
        let mut hanging: HashSet<GroupKind> =
            self.owner_lists.iter().filter(|list| has_timed_out(list)).map(|list| list.key().clone()).collect();
        let no_answer = || OwnerStatus::Unreadable(Failure::TimedOut(READ).to_string());
        let names: Vec<_> =
            suspects.iter().filter(|suspect| suspect.uid.is_none()).flat_map(|suspect| &suspect.name).collect();
        let named = timeout(READ, self.collector.locate_names(&names)).await.unwrap_or_default();
        let mut owners = Vec::new();
        for chunk in suspects.chunks(READS_AT_ONCE) {
            let locate = async |record: Option<&Record>| match record {
                Some(record) if hanging.contains(&record.owner.id()) => None,
                Some(record) => timeout(READ, self.collector.locate(record)).await.ok(),
                None => Some(OwnerStatus::Unrecorded),
            };
            let found = join_all(chunk.iter().map(|suspect| locate(suspect.record)).collect::<Vec<_>>()).await;
            for (suspect, owner) in chunk.iter().zip(found) {
                if owner.is_none() {
                    hanging.extend(suspect.name.as_ref().map(|name| name.id()));
                }
                let owner = match (&suspect.uid, &suspect.name) {
                    (None, Some(name)) => named.get(&name.reference()).cloned(),
                    _ => owner,
                };
                owners.push(owner.unwrap_or_else(no_answer));
            }
        }
        suspects.into_iter().zip(owners).collect()
    }

    /// What `case` has for the sweep to collect, now or when its grace is over.
    async fn orphans_of(&self, case: &mut Case) -> Option<Orphans> {
        let is_missing = matches!(case.owner, OwnerStatus::Gone | OwnerStatus::Replaced(_));
        let uid = case.evidence().filter(|record| record.permits_a_sweep() && is_missing)?.owner_uid.clone();
        let has_work = case.has_orphans();
        let is_ordered = self.orders.contains(&uid);
        let complain = |failure: &Failure| self.complain(&uid, failure);
        if let Some(record) = self.record(&uid).filter(|record| record.status.ended_at.is_none() && !is_ordered) {
            let command = self.consider(&uid, (Some(&case.owner), true), Some(&record), next);
            let Command::Leave { state: Some(state), .. } = command else { return None };
            self.leave(&record, &state, false).await.inspect_err(complain).ok()?;
        }
        let now = self.now();
        if let Some(record) = self.record(&uid)
            && record.permits_a_sweep()
            && !is_ordered
            && case.grace_start(record.status.orphaned_at, now) != record.status.orphaned_at
        {
            let note = |status: &mut TetherStatus| status.orphaned_at = case.grace_start(status.orphaned_at, now);
            self.write(&record, note).await.inspect_err(complain).ok()?;
        }
        let record = self.record(&uid)?;
        let policies = self.collector.policies();
        case.record = Some((*record).clone());
        let selection = case.select(Sweeper::Periodic { grace: self.sweep.grace }, &policies, self.now());
        Some(Orphans {
            owner: uid,
            policy: record.status.policy.clone(),
            count: case.plan.dependents().count(),
            vanished: policies.behind(&record).is_some()
                && !policies.only_reports(&record)
                && record.status.phase == Phase::Active,
            ripe: has_work && !is_ordered && matches!(selection, Selection::Take(..)),
        })
    }

    async fn hold_back(&self, uid: &Uid, why: Held) {
        let Some(record) = self.record(uid).filter(|record| record.status.held.is_none()) else { return };
        let cause = why.cause();
        let note = format!(
            "The dependents of {} {cause}. They stay until a person runs `tether sweep`.",
            record.owner.reference()
        );
        match self.write(&record, |status| status.held = Some(why)).await {
            Ok(_) => self.raise(uid, &record.owner, &format!("{why:?}"), &note),
            Err(failure) => self.complain(uid, &failure),
        }
    }
}
