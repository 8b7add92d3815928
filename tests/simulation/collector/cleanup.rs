//! Carries out what a `Cleanup` says.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Collector, Failure, namesakes, refs};
use crate::api::{Blocker, Reason, Record, TetherStatus};
use crate::clock::{Alarm, ms};
use crate::lifecycle::cleanup::{Cleanup, Command, End, Outcome, Setback};
use crate::lifecycle::{Progress, State};
use crate::model::Object;
use crate::oracle::{Cause, Count, Job};
use crate::plan::{Grounds, OwnerStatus, Readings, Rules, Safeguards, needs_a_look};
use crate::render::LABELS;
use crate::server::Server;
use crate::world::{Kind, Ms, Stamp};

const CONCURRENCY: usize = 3;
/// How long a change of counts alone waits to be written.
const COUNTS_WAIT: Ms = 5000;
/// How often the record is compared with a progress that stands still.
const COMPARE: Ms = 20_000;
/// How long `tether sweep` goes on.
const PATIENCE: Ms = 10_000;

struct Running<'a> {
    job: Job,
    grounds: &'a Grounds,
    rules: &'a Rules,
    /// As they were when it began.
    safeguards: Arc<Safeguards>,
}

impl Collector<'_> {
    /// Returns `false` if the cleanup was called off.
    pub(super) async fn clean_up_and_conclude(
        &self,
        job: Job,
        record: &Arc<Record>,
        grounds: Grounds,
        rules: Rules,
    ) -> Result<bool, Failure> {
        let rules = Arc::new(rules);
        self.cache_mut().mailboxes.push((job.owner, rules.clone(), Vec::new()));
        let (end, progress) = self.clean_up(job, &grounds, rules, Progress::of(&record.status)).await;
        self.cache_mut().mailboxes.retain(|(owner, ..)| *owner != job.owner);
        let latest = self.record(job.owner);
        if end == End::CalledOff {
            let progress = progress.closed();
            if let Some(latest) = latest.filter(|latest| latest.uid == record.uid) {
                self.write_anyway(&latest, |status| progress.fill_history(status)).await?;
            }
            return Ok(false);
        }
        let record = self.show(latest.as_ref().unwrap_or(record), State::Collected(progress)).await?;
        self.server.borrow_mut().oracle.concluded(self.clock.now.get(), job, &record.status);
        Ok(true)
    }

    async fn show(&self, record: &Arc<Record>, state: State) -> Result<Arc<Record>, Failure> {
        let show = |status: &mut TetherStatus| {
            if status.released_by.is_none() {
                state.show(status, self.clock.timestamp());
            }
        };
        self.write(record, show).await
    }

    pub(super) async fn clean_up(
        &self,
        job: Job,
        grounds: &Grounds,
        rules: Arc<Rules>,
        start: Progress,
    ) -> (End, Progress) {
        let (now, is_watched) = (|| self.clock.timestamp(), job.cause != Cause::ManualSweep);
        let running = Running { job, grounds, rules: &rules, safeguards: self.cache().safeguards.clone() };
        let nominees = is_watched.then(|| self.nominees(&rules));
        let mut cleanup = Cleanup::new((grounds, rules.clone()), start.clone(), nominees, CONCURRENCY, now());
        let (mut unsent, mut answers) = (Vec::new(), VecDeque::new());
        let (mut written, mut shown, mut is_first) = ((start, job.began), None, true);
        loop {
            if let Some((.., changes)) = self.cache_mut().mailboxes.iter_mut().find(|(owner, ..)| *owner == job.owner) {
                changes.drain(..).for_each(|change| cleanup.changed(change, now()));
            }
            let is_over = match is_watched {
                true => (self.take_bell(job.owner) | std::mem::take(&mut is_first)) && self.is_outdated(&running),
                false => self.clock.now.get() > job.began + PATIENCE,
            };
            if is_over {
                cleanup.call_off();
            }
            let command = cleanup.next(now());
            if let Some(progress) = cleanup.fresh_progress().filter(|_| is_watched) {
                shown = (*progress != written.0).then(|| progress.clone());
            }
            if is_watched && self.clock.now.get() > written.1 + COMPARE {
                shown = Some(cleanup.progress().clone());
            }
            let mut wait = None;
            match command {
                Command::Delete(_) | Command::LetGo(..) => {
                    unsent.push(command);
                    continue;
                }
                // The watch may show several writes before the answer to the first is taken in.
                Command::Await if unsent.is_empty() => {
                    let (object, outcome) = answers.pop_front().unwrap();
                    cleanup.written(object, outcome, now());
                }
                Command::Await => {
                    for command in std::mem::take(&mut unsent) {
                        answers.push_back(self.send(&running, command).await);
                    }
                }
                Command::List(listing) => cleanup.listed(self.list(&rules, &listing).await, now()),
                Command::LookUp(questions) => cleanup.answered(self.answer(questions).await),
                Command::FindChildren(parents) => cleanup.found_children(&parents, self.children().await, now()),
                Command::Inspect { .. } => cleanup.inspected(self.above(grounds).await.unwrap_or_default(), [].into()),
                Command::Warn { .. } => {}
                Command::Wait(until) => wait = Some(ms(until)),
                Command::End(end) => return (end, cleanup.progress().clone()),
            }
            // The record is written beside the cleanup, which does not wait for it.
            let is_due = |new: &Progress| {
                let (old, at) = &written;
                (&new.blockers, &new.kinds, &new.children) != (&old.blockers, &old.kinds, &old.children)
                    || self.clock.now.get() > at + COUNTS_WAIT
            };
            if let Some((progress, record)) = shown.clone().filter(is_due).zip(self.record(job.owner))
                && self.show(&record, State::Collecting(progress.clone())).await.is_ok()
            {
                (written, shown) = ((progress, self.clock.now.get()), None);
            }
            if let Some(at) = wait {
                self.clock.until(Alarm { at, listens: true }).await;
            }
        }
    }

    /// Whether the caches say that the grounds no longer obstacle.
    fn is_outdated(&self, Running { job, grounds, rules, safeguards: before }: &Running) -> bool {
        let cache = self.cache();
        let owner = match grounds {
            Grounds::Deleted { owner, .. } if cache.departed[job.owner].is_none() => OwnerStatus::Alive(
                cache.owners[job.owner].as_ref().filter(|now| now.is_terminating()).unwrap_or(owner).clone(),
            ),
            _ => OwnerStatus::Gone,
        };
        let name = rules.name_evidence.as_ref().and(rules.owner_name.as_ref());
        let all = name.map(|name| namesakes(&cache.records, name)).unwrap_or_default();
        let (record, policies, safeguards) =
            (cache.records[job.owner].as_deref(), &*cache.policies, &*cache.safeguards);
        let readings = Readings { owner: &owner, record, namesakes: &refs(&all), policies, safeguards };
        grounds.still_apply((rules, before), &readings, self.clock.timestamp()) == Ok(false)
    }

    /// The live reads before a write. Unlike the real collector, this one never uses them for a second write.
    async fn permit(
        &self,
        Running { job, grounds, rules, safeguards: before }: &Running<'_>,
    ) -> Result<(), Option<Setback>> {
        let owner = self.locate(&rules.owner).await;
        let read = |server: &mut Server| {
            let name = rules.name_evidence.as_ref().and(rules.owner_name.as_ref());
            let all = name.map(|name| namesakes(&server.records, name)).unwrap_or_default();
            (server.records[job.owner].clone(), all, server.policies.clone(), server.stock.safeguards(&server.world))
        };
        let (record, all, policies, safeguards) = self.request(read).await.map_err(Failure::setback)?;
        let (record, namesakes) = (record.as_deref(), &refs(&all));
        let readings = Readings { owner: &owner, record, namesakes, policies: &policies, safeguards: &safeguards };
        let holds = grounds.still_apply((rules, before), &readings, self.clock.timestamp());
        let latest = self.stock.safeguards(&self.server.borrow().world);
        self.see_safeguards(latest);
        if holds.map_err(|blocker| (blocker, Default::default()))? { Ok(()) } else { Err(None) }
    }

    async fn send(&self, running: &Running<'_>, command: Command) -> (Arc<Object>, Outcome) {
        let (planned, change) = match command {
            Command::Delete(deletion) => (deletion.object, None),
            Command::LetGo(object, change) => (object, Some(change)),
            _ => unreachable!(),
        };
        let outcome =
            self.write_to(running, &planned, change.as_ref()).await.unwrap_or_else(|failure| Outcome::Refused {
                obstacle: failure.blocker(planned.reference()).into(),
                may_have_happened: failure.may_have_happened,
            });
        (planned, outcome)
    }

    /// Deletes the object, or makes a `change` to it, provided that it is as it was planned for.
    async fn write_to(
        &self,
        running: &Running<'_>,
        planned: &Arc<Object>,
        change: Option<&serde_json::Value>,
    ) -> Result<Outcome, Failure> {
        let (name, mut object) = (self.server.borrow().name_of(&planned.uid), planned.clone());
        if change.is_none()
            && needs_a_look(planned)
            && let Err(obstacle) = self.check_contents(running.rules, planned).await
        {
            return Ok(Outcome::Refused { obstacle, may_have_happened: false });
        }
        loop {
            if let Err(setback) = self.permit(running).await {
                return Ok(Outcome::NotPermitted(setback));
            }
            // `None` is a conflict.
            let serve = |server: &mut Server| match (server.get(name), change) {
                (None, _) => Some(Outcome::Changed(None)),
                (Some(now), _) if now.resource_version != object.resource_version => None,
                (Some(_), None) if server.world.get(name).unwrap().locked => {
                    let obstacle = Blocker::new(Reason::Denied, object.reference(), String::new()).into();
                    Some(Outcome::Refused { obstacle, may_have_happened: false })
                }
                (Some(_), None) => {
                    server.oracle.deletes(server.now, running.job, name, server.records[running.job.owner].as_deref());
                    server.delete(name);
                    Some(Outcome::Deleted(server.get(name)))
                }
                (Some(_), Some(_)) if name.kind() == Kind::Role => Some(Outcome::Unchangeable),
                (Some(_), Some(change)) => {
                    let label = LABELS.iter().position(|label| change["labels"].get(label).is_some()).unwrap();
                    let unstamps = change["annotations"].get("kube-tether.dev/stamp").is_some();
                    server.oracle.unlabels(server.now, running.job, name, label);
                    let now = server.edit(name, |thing| {
                        (thing.labels[label], thing.stamp) = (None, if unstamps { Stamp::None } else { thing.stamp });
                    });
                    now.map(Outcome::LetGo)
                }
            };
            self.target.set(Some(name));
            if let Some(outcome) = self.request(serve).await? {
                return Ok(outcome);
            }
            self.server.borrow_mut().oracle.count(Count::Conflicts);
            match self.refresh(&planned.uid).await? {
                Some(now)
                    if (change.is_some() || !now.is_terminating()) && running.rules.is_unchanged(planned, &now) =>
                {
                    object = now;
                }
                now => return Ok(Outcome::Changed(now)),
            }
        }
    }
}
