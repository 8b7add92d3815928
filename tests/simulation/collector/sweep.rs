//! The periodic sweep, the expiry of records, and `tether sweep`.

use std::sync::Arc;
use std::time::Duration;

use super::{Collector, namesakes, refs};
use crate::api::{Phase, Record, TetherStatus};
use crate::lifecycle::cleanup::{End, Listing};
use crate::lifecycle::{Command, Progress, State, next};
use crate::model::Object;
use crate::oracle::{Cause, Count, Job};
use crate::plan::{Case, OwnerStatus, Rules, Selection, Sweeper, Tidy, suspects, tidy};
use crate::render;
use crate::server::Server;
use crate::world::{self, Id, Ms};

const INTERVAL: Ms = 5000;
const GRACE: Duration = Duration::from_millis(world::GRACE);
const RECORD_TTL: Duration = Duration::from_secs(6);

impl Collector<'_> {
    pub async fn sweep_regularly(&self) {
        loop {
            for case in self.cases().await {
                self.order(case).await;
            }
            let records: Vec<_> = self.cache().records.iter().flatten().cloned().collect();
            for record in &records {
                self.tidy(record).await;
            }
            self.clock.sleep(INTERVAL).await;
        }
    }

    /// Only an owner with a record can be swept without being named, so the others are left out.
    async fn cases(&self) -> Vec<Case> {
        let is_missing = |record: &Record| self.cache().owners[render::id(&record.owner_uid)].is_none();
        let (policies, protection, mut cases) = (self.policies(), self.protection(), Vec::new());
        let records: Vec<_> = self.cache().records.iter().flatten().cloned().collect();
        let records = refs(&records);
        if !records.iter().any(|record| is_missing(record)) {
            return cases;
        }
        let open: Vec<&Record> = records.iter().copied().filter(|r| r.is_open() && is_missing(r)).collect();
        let objects: Vec<Arc<Object>> = self.cache().objects.iter().flatten().cloned().collect();
        let links: Vec<_> = policies.links().into_iter().map(|(link, _)| link).collect();
        for suspect in suspects(&objects, &links, &records, &open) {
            let Some(record) = suspect.record.filter(|record| is_missing(record)) else { continue };
            let owner = self.locate(&record.owner_uid).await;
            if let Some(rules) = suspect.rules(&owner, (GRACE, self.clock.timestamp()), &policies, &protection) {
                let plan = self.plan(&rules, &suspect.objects).await;
                cases.push(Case { rules, record: Some(record.clone()), owner, plan });
            }
        }
        cases
    }

    /// Has a worker collect the orphans in `case`, once it is time.
    async fn order(&self, mut case: Case) -> Option<()> {
        let is_missing = matches!(case.owner, OwnerStatus::Gone | OwnerStatus::Replaced(_));
        let id = render::id(&case.evidence().filter(|record| record.permits_a_sweep() && is_missing)?.owner_uid);
        let has_work = case.has_orphans();
        if self.cache().orders & 1 << id != 0 {
            return None;
        }
        if let Some(record) = self.record(id).filter(|record| record.status.ended_at.is_none()) {
            let command = self.consider(id, (Some(&case.owner), true), Some(&record), next);
            let Command::Leave { state: Some(state), .. } = command else { return None };
            self.leave(&record, &state, false).await.ok()?;
        }
        if let Some(record) =
            self.record(id).filter(|r| r.permits_a_sweep() && has_work != r.status.orphaned_at.is_some())
        {
            let now = self.clock.timestamp();
            let note =
                |status: &mut TetherStatus| status.orphaned_at = has_work.then(|| status.orphaned_at.unwrap_or(now));
            self.write(&record, note).await.ok()?;
        }
        case.record = Some((*self.record(id).filter(|_| has_work)?).clone());
        let selection = case.select(Sweeper::Periodic { grace: GRACE }, &self.policies(), self.clock.timestamp());
        let mut cache = self.cache_mut();
        if matches!(selection, Selection::Take(..)) && cache.safeguards.pause.is_none() {
            cache.orders |= 1 << id;
            cache.bells |= 1 << id;
        }
        Some(())
    }

    async fn tidy(&self, record: &Arc<Record>) -> Option<()> {
        let (policies, protection, now) = (self.policies(), self.protection(), self.clock.timestamp());
        let (id, began): (Id, _) = (render::id(&record.owner_uid), self.clock.now.get());
        let is_owner =
            self.cache().owners[id].as_ref().is_some_and(|now| policies.governing(now, &protection).is_some());
        if is_owner || self.cache().orders & 1 << id != 0 {
            return None;
        }
        let namesakes = namesakes(&self.cache().records, &record.owner);
        let due = tidy(record, &refs(&namesakes), (RECORD_TTL, GRACE), now)?;
        let rules = Rules::for_orphans(record, &refs(&namesakes), (GRACE, now), &policies, &protection);
        let is_needed = |objects: &[Arc<Object>]| objects.iter().any(|object| rules.need_record(record, object));
        if is_needed(&self.nominees(&rules)) {
            return None;
        }
        let listing = Listing { kinds: rules.kinds.clone(), needed: record.status.kinds.clone(), is_routine: true };
        let listed = self.list(&rules, &listing).await.ok()?;
        if !listed.unread.is_empty() || is_needed(&listed.objects) || self.server.borrow().world.is_paused {
            return None;
        }
        if due == Tidy::Delete {
            let delete = |server: &mut Server| {
                if server.records[id].as_ref().is_some_and(|now| Arc::ptr_eq(now, record)) {
                    server.oracle.count(Count::ExpiredRecords);
                    server.delete_record(id);
                }
            };
            return self.request(delete).await.ok();
        }
        let close = |status: &mut TetherStatus| {
            let progress = Progress { remaining: 0, blockers: Vec::new(), ..Progress::of(status) };
            if !status.phase.is_final() {
                State::Collected(progress.cut_off()).show(status, self.clock.timestamp());
            }
        };
        let mut status = self.write(record, close).await.ok()?.status.clone();
        status.unverified = listed.unverified;
        let job = Job { owner: id, cause: Cause::Sweep, began };
        self.server.borrow_mut().oracle.concluded(self.clock.now.get(), job, &status);
        Some(())
    }

    /// The command's caches are what it has read at its start.
    pub async fn sweep_now(&self) {
        for case in self.cases().await {
            let selection = case.select(Sweeper::Person, &self.policies(), self.clock.timestamp());
            let (Selection::Take(grounds, _), true) = (selection, case.has_orphans()) else { continue };
            let record = Arc::new(case.record.unwrap());
            let job =
                Job { owner: render::id(&record.owner_uid), cause: Cause::ManualSweep, began: self.clock.now.get() };
            let start = Progress { blockers: Vec::new(), ..Progress::begin(&record.status, grounds.cause()) };
            let (end, progress) = self.clean_up(job, &grounds, case.rules.into(), start).await;
            let progress = progress.closed();
            let show = |status: &mut TetherStatus| match end == End::Verified && status.phase != Phase::Released {
                true => State::Collected(progress.clone()).show(status, self.clock.timestamp()),
                false => progress.fill_history(status),
            };
            if let (Ok(record), End::Verified) = (self.write_anyway(&record, show).await, end) {
                self.server.borrow_mut().oracle.concluded(self.clock.now.get(), job, &record.status);
            }
        }
    }
}
