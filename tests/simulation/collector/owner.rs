//! Carries out what `lifecycle::next` says.

use std::sync::Arc;
use std::time::Duration;

use super::{Collector, Failure, namesakes, refs};
use crate::api::{OwnerName, Record, ReleasedBy, TetherStatus};
use crate::lifecycle::{Census, Command, Departure, Progress, Situation, State, at_departure, describe, next};
use crate::model::Object;
use crate::oracle::{Cause, Job};
use crate::plan::{Container, Grounds, OwnerStatus, Policy, Rules};
use crate::render::{self, FINALIZER};
use crate::server::Server;
use crate::world::{GRACE, Id};

/// When to look at the owner again, even if nothing changes.
type Again = Result<Option<Duration>, Failure>;

impl Collector<'_> {
    pub async fn work(&self, owner: Id) {
        let mut failures = 0;
        loop {
            self.take_bell(owner);
            let again = self.reconcile(owner).await;
            failures = if again.is_ok() { 0 } else { failures + 1 };
            match again.unwrap_or(Some(Duration::from_millis(50 << failures.min(8)))) {
                Some(pause) => self.clock.listen(pause).await,
                None => return,
            }
        }
    }

    async fn reconcile(&self, id: Id) -> Again {
        let last = self.cache().departed[id].clone();
        if let Some((last, policies)) = &last {
            let record = self.record(id);
            let decide = |situation: Situation| at_departure(last, policies, situation);
            match (self.consider(id, (None, false), record.as_deref(), decide), record) {
                (Some(Departure::DescribeUnder(policy)), _) => drop(self.describe(last, &policy, |_| {}).await?),
                (Some(Departure::Release), Some(record)) => {
                    self.leave(&record, &State::Released(ReleasedBy::Policy), true).await?
                }
                _ => {}
            }
            self.cache_mut().departed[id] = None;
        }
        let (mut owner, mut is_fresh) = (self.cache().owners[id].clone().map(OwnerStatus::Alive), false);
        loop {
            let record = self.record(id);
            let command = self.consider(id, (owner.as_ref(), is_fresh), record.as_deref(), next);
            if !matches!(command, Command::Read | Command::Retry(_) | Command::CollectOrphans) {
                self.cache_mut().orders &= !(1 << id);
            }
            return match (command, record) {
                (Command::Read, Some(record)) if !is_fresh => {
                    (owner, is_fresh) = (Some(self.locate(&record.owner_uid).await), true);
                    continue;
                }
                (Command::Rest(again), _) => Ok(again),
                (Command::Retry(_), _) => Err(super::FAILED),
                (Command::Keep { owner, policy, state, finalizer, again }, _) => {
                    let show = |status: &mut TetherStatus| state.show(status, self.clock.timestamp());
                    if self.describe(&owner, &policy, show).await?.is_released_by_a_person() {
                        return Ok(Some(Duration::ZERO));
                    }
                    self.set_finalizer(&owner, finalizer).await.map(|()| again)
                }
                (Command::Collect { owner, policy }, _) => Box::pin(self.collect(owner, policy)).await,
                (Command::CollectOrphans, Some(record)) => Box::pin(self.collect_orphans(record)).await,
                (Command::Leave { state, owner }, record) => {
                    if let Some((state, record)) = state.zip(record) {
                        self.leave(&record, &state, last.is_some()).await?;
                    }
                    if let Some(owner) = owner {
                        self.set_finalizer(&owner, false).await?;
                    }
                    Ok(None)
                }
                (Command::Read | Command::CollectOrphans, _) => Ok(None),
            };
        }
    }

    pub(super) fn consider<T>(
        &self,
        id: Id,
        (owner, is_fresh): (Option<&OwnerStatus>, bool),
        record: Option<&Record>,
        decide: impl FnOnce(Situation) -> T,
    ) -> T {
        let (cache, now) = (self.cache(), self.clock.timestamp());
        let (policies, safeguards, is_swept) = (&*cache.policies, &*cache.safeguards, cache.orders & 1 << id != 0);
        decide(Situation { owner, is_fresh, record, is_swept, policies, safeguards, now })
    }

    pub(super) async fn leave(&self, record: &Arc<Record>, state: &State, was_seen_going: bool) -> Result<(), Failure> {
        let has_just_vanished = *state == State::Vanished && record.status.ended_at.is_none();
        if has_just_vanished && !was_seen_going && !record.status.by_name.is_empty() {
            self.clock.sleep(1001 - self.clock.now.get() % 1000).await;
        }
        let show = |status: &mut TetherStatus| {
            if !status.phase.is_final() {
                state.show(status, self.clock.timestamp());
            }
        };
        self.write(record, show).await.map(drop)
    }

    async fn set_finalizer(&self, owner: &Object, wanted: bool) -> Result<(), Failure> {
        if owner.has_finalizer(FINALIZER) == wanted || (wanted && owner.is_terminating()) {
            return Ok(());
        }
        let id = render::id(&owner.uid);
        let patch = |server: &mut Server| {
            let name = server.oracle.name(id);
            if server.world.find(name, id)?.finalized && !wanted {
                server.oracle.lets_go(server.now, id, server.records[id].as_deref());
            }
            server.edit(name, |owner| owner.finalized = wanted)
        };
        let now = self.request(patch).await?;
        if let Some(now) = now.filter(|_| self.cache().owners[id].is_some()) {
            self.cache_mut().see_owner(&now, false);
        }
        Ok(())
    }

    fn rules_for(&self, owner: &Object, record: &Record, more: &[Arc<Record>]) -> Rules {
        let all = [&namesakes(&self.cache().records, &record.owner), more].concat();
        Rules::for_owner(owner, Some(record), &refs(&all), &self.policies(), &self.protection())
    }

    async fn describe(
        &self,
        owner: &Object,
        policy: &Policy,
        change: impl Fn(&mut TetherStatus),
    ) -> Result<Arc<Record>, Failure> {
        let record = match self.record(render::id(&owner.uid)) {
            Some(record) => record,
            None => self.request(|server| server.create_record(owner)).await?,
        };
        let rules = self.rules_for(owner, &record, &[]);
        let mut census = Census::of(&rules, &self.nominees(&rules));
        if census.has_foreign_restore && owner.kind.is_namespace() {
            census
                .restores
                .extend(self.restores_in(&Container::as_founded(&owner.name, owner.created)).await.unwrap_or_default());
        }
        let describe = |status: &mut TetherStatus| {
            describe(status, &record.uid, owner, policy, &census);
            change(status);
        };
        self.write(&record, describe).await
    }

    fn begin(&self, status: &mut TetherStatus, grounds: &Grounds) {
        State::Collecting(Progress::begin(status, grounds.cause())).show(status, self.clock.timestamp());
    }

    async fn collect(&self, owner: Arc<Object>, policy: Arc<Policy>) -> Again {
        let (id, name) = (render::id(&owner.uid), OwnerName::of(&owner));
        let grounds = Grounds::Deleted { owner: owner.clone(), policy: policy.clone() };
        let namesakes = match policy.names() {
            [] => Vec::new(),
            _ => self.request(|server| namesakes(&server.records, &name)).await?,
        };
        let record = self.describe(&owner, &policy, |status| self.begin(status, &grounds)).await?;
        let rules =
            Rules { keep_dependents: record.status.keep_dependents, ..self.rules_for(&owner, &record, &namesakes) };
        let job = Job { owner: id, cause: Cause::OwnerDeleted, began: self.clock.now.get() };
        if !self.clean_up_and_conclude(job, &record, grounds, rules).await? {
            return Ok(Some(Duration::from_millis(500)));
        }
        while self.set_finalizer(&owner, false).await.is_err() {
            self.clock.sleep(100).await;
        }
        Ok(None)
    }

    async fn collect_orphans(&self, record: Arc<Record>) -> Again {
        let (id, policies) = (render::id(&record.owner_uid), self.policies());
        if let Some(policy) = policies.behind(&record).filter(|_| record.permits_a_sweep()) {
            let namesakes = namesakes(&self.cache().records, &record.owner);
            let timing = (Duration::from_millis(GRACE), self.clock.timestamp());
            let rules = Rules::for_orphans(&record, &refs(&namesakes), timing, &policies, &self.protection());
            let grounds = Grounds::Orphaned { record: (*record).clone(), policy: Some(policy.clone()) };
            let begun = |status: &mut TetherStatus| {
                if status.released_by.is_none() {
                    self.begin(status, &grounds);
                }
            };
            let record = self.write(&record, begun).await?;
            let job = Job { owner: id, cause: Cause::Sweep, began: self.clock.now.get() };
            self.clean_up_and_conclude(job, &record, grounds, rules.within(Some(policy))).await?;
        }
        self.cache_mut().orders &= !(1 << id);
        Ok(Some(Duration::ZERO))
    }
}
