//! Carries out the commands of one cleanup.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::Collector;
use super::writes::{Write, Writer};
use crate::cluster::without_a_place;
use crate::index::Change;
use crate::lifecycle::Progress;
use crate::lifecycle::cleanup::{Cleanup, Command, End};
use crate::model::{GroupKind, Object, after, between};
use crate::plan::{Grounds, Rules};

pub struct Job<'a> {
    pub grounds: Grounds,
    pub rules: Rules,
    /// The cleanup starts from the progress in it, and keeps that up to date.
    pub report: &'a watch::Sender<Progress>,
    /// What an index nominates, and its changes from then on.
    pub index: Option<(Vec<Arc<Object>>, mpsc::UnboundedReceiver<Change>)>,
    /// Calls the cleanup off. It still waits for the writes that it has sent.
    pub stop: &'a CancellationToken,
}

impl Collector {
    pub async fn clean_up(&self, Job { grounds, rules, report, index, stop }: Job<'_>) -> End {
        // The time of day, which from here on only goes forward.
        let began = (self.cluster.now(), Instant::now());
        let now = || after(began.0, began.1.elapsed());
        let rules = Arc::new(rules);
        let (nominees, mut changes) = index.unzip();
        let scope: HashSet<GroupKind> = self.scope().iter().map(|kind| kind.id.clone()).collect();
        let nominees =
            nominees.map(|all| all.into_iter().filter(move |object| scope.contains(&object.kind.id)).collect());
        let progress = report.borrow().clone();
        let mut cleanup = Cleanup::new(&grounds, rules.clone(), progress, nominees, self.limits.concurrency, now());
        let writer = Writer::new(self, &grounds, &rules, stop);
        // Even while it is empty it takes the room of one item, so the items are boxes.
        let mut writes = FuturesUnordered::new();
        let mut busy = Some(self.expect_a_round());
        loop {
            while let Some(change) = changes.as_mut().and_then(|changes| changes.try_recv().ok()) {
                cleanup.changed(change, now());
            }
            if stop.is_cancelled() {
                cleanup.call_off();
            }
            let command = cleanup.next(now());
            if let Some(progress) = cleanup.fresh_progress() {
                report.send_if_modified(|shown| std::mem::replace(shown, progress.clone()) != *progress);
            }
            match command {
                Command::Delete(deletion) => {
                    busy.get_or_insert_with(|| self.expect_a_round());
                    writes.push(Box::pin(writer.write(Write::Delete(deletion))));
                }
                Command::LetGo(object, change) => writes.push(Box::pin(writer.write(Write::LetGo(object, change)))),
                Command::Await => {
                    if let Some((object, outcome)) = writes.next().await {
                        cleanup.written(object, outcome, now());
                    }
                }
                Command::Wait(until) => {
                    busy = None;
                    let pause = between(now(), until);
                    let wait = Box::pin(self.wait(&mut cleanup, pause, changes.as_mut(), now));
                    stop.run_until_cancelled(without_a_place(wait)).await;
                }
                Command::Confirm => cleanup.confirmed(writer.permit.check().await, now()),
                Command::End(end) => {
                    report.send_replace(cleanup.progress().clone());
                    return end;
                }
                // All who wait check on their waits at the same time, and share one list.
                Command::List(listing) if listing.is_routine => {
                    let list = async { cleanup.listed(Box::pin(self.list_for(&rules, listing)).await, now()) };
                    stop.run_until_cancelled(without_a_place(list)).await;
                }
                read => {
                    stop.run_until_cancelled(Box::pin(self.read(read, &mut cleanup, &grounds, &rules, now))).await;
                }
            }
        }
    }

    /// Carries out a command that changes no object.
    async fn read(
        &self,
        command: Command,
        cleanup: &mut Cleanup,
        grounds: &Grounds,
        rules: &Arc<Rules>,
        now: impl Fn() -> Timestamp,
    ) {
        match command {
            Command::List(listing) => cleanup.listed(self.list_for(rules, listing).await, now()),
            Command::LookUp(questions) => cleanup.answered(self.answer(questions, None).await),
            Command::FindChildren(parents) => {
                cleanup.found_children(&parents, self.possible_children(&parents, &rules.kinds).await, now());
            }
            Command::Inspect { containers } => {
                let above = match grounds {
                    Grounds::Deleted { owner, .. } => self.above(owner).await.unwrap_or_default(),
                    _ => HashSet::new(),
                };
                cleanup.inspected(above, self.conditions(&containers).await);
            }
            Command::Warn { reason, note } => {
                tracing::warn!(uid = &*rules.owner, "{note}");
                if let Some(owner) = grounds.owner_name() {
                    self.cluster.warn(&rules.owner, &owner, reason, &note).await;
                }
            }
            Command::Delete(_)
            | Command::LetGo(..)
            | Command::Await
            | Command::Confirm
            | Command::Wait(_)
            | Command::End(_) => {}
        }
    }

    async fn wait(
        &self,
        cleanup: &mut Cleanup,
        pause: Duration,
        changes: Option<&mut mpsc::UnboundedReceiver<Change>>,
        now: impl Fn() -> Timestamp,
    ) {
        let mut recoveries = self.health.recoveries.subscribe();
        let mut catalog = self.catalog.subscribe();
        let waits_for_a_kind = cleanup.waits_for_a_kind();
        tokio::select! {
            biased;
            () = sleep(pause) => {}
            Some(change) = async { changes?.recv().await } => {
                cleanup.changed(change, now());
                // Each look at the changes costs a plan, so a large owner lets them gather.
                sleep(Duration::from_micros(20) * u32::try_from(cleanup.size()).unwrap_or(u32::MAX)).await;
            }
            _ = recoveries.changed(), if waits_for_a_kind => cleanup.kind_recovered(),
            _ = catalog.changed(), if waits_for_a_kind => cleanup.kind_recovered(),
        }
    }
}
