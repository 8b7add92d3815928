//! `tether tree --watch`

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep};

use crate::api::{Blocker, TetherStatus};
use crate::cli::terminal::{say, warn};
use crate::cluster::Failure;
use crate::collect::Collector;
use crate::commands::naming::Owner;
use crate::lifecycle::cleanup::Listing;
use crate::model::text::{count, printable};
use crate::model::{Kinds, names};
use crate::plan::{Plan, Rules};

/// The plan for what is in `kinds`, and those of them that could not be read.
async fn plan_for(collector: &Collector, rules: &Rules, kinds: Kinds) -> Result<(Plan, Vec<String>), Failure> {
    let round =
        collector.round_for(rules, Listing { kinds: kinds.clone(), needed: Vec::new(), is_routine: false }).await?;
    Ok((collector.plan(rules, &round.objects).await, collector.unverified(&kinds, &round)))
}

/// Lists only the kinds that the owner is known to have, and pauses for longer than that takes.
pub async fn follow(collector: &Collector, owner: &Owner, mut plan: Plan) -> anyhow::Result<()> {
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template("{bar:40} {msg}")?);
    let (mut last_line, mut shown): (String, Vec<Blocker>) = Default::default();
    let mut is_failing = false;
    shown.extend(owner.record.iter().flat_map(|record| record.status.blockers.clone()));
    loop {
        let began = Instant::now();
        let record = async {
            match collector.cluster.record(&owner.object.uid).await {
                Err(Failure::Forbidden(_)) => Ok(None),
                record => record,
            }
        };
        let (now, record) = match futures::try_join!(collector.cluster.refresh(&owner.object), record) {
            Err(failure) if failure.is_transient() && failure != Failure::Unauthorized => {
                if !std::mem::replace(&mut is_failing, true) {
                    bar.suspend(|| warn(format!("trying again: {failure}")));
                }
                sleep(Duration::from_secs(1)).await;
                continue;
            }
            result => result?,
        };
        is_failing = false;
        let status = record.map(|record| record.status).unwrap_or_default();
        if now
            .as_ref()
            .is_none_or(|now| now.is_terminating() && !now.has_finalizer(names::FINALIZER) && status.phase.is_final())
        {
            bar.finish_and_clear();
            return conclude(collector, &owner.rules, &status).await;
        }
        let kinds =
            status.kinds.iter().map(|seen| seen.id()).chain(plan.dependents().map(|object| object.kind.id.clone()));
        let listed = plan_for(collector, &owner.rules, Kinds::Only(kinds.collect())).await;
        let is_partial = listed.as_ref().map_or(true, |(_, unread)| !unread.is_empty());
        plan = listed.map_or(plan, |(plan, _)| plan);
        let left = plan.dependents().count();
        let line = match plan.waves.first_key_value() {
            _ if now.is_some_and(|now| !now.is_terminating()) => {
                format!("{} will go when the owner is deleted", count(left, "dependent"))
            }
            _ if let Some(waiting) = &status.waiting => waiting.message.clone(),
            Some((wave, objects)) => {
                format!("{:?}: {left} left, {} of them in wave {wave}", status.phase, objects.len())
            }
            None => format!("{:?}: verifying", status.phase),
        };
        let line = if is_partial { format!("{line} (some kinds cannot be read)") } else { line };
        for blocker in status.blockers.iter().filter(|new| !shown.iter().any(|old| old.is_same(new))) {
            bar.suspend(|| say(format!("{:?}: {}", blocker.reason, blocker.message)))?;
        }
        shown = status.blockers;
        let total = bar.length().unwrap_or_default().max(left as u64);
        bar.set_length(total);
        bar.set_position(total - left as u64);
        bar.set_message(printable(&line));
        if bar.is_hidden() && line != last_line {
            say(&line)?;
        }
        last_line = line;
        sleep((began.elapsed() * 4).max(Duration::from_millis(500))).await;
    }
}

/// Checks that an owner that has gone has left nothing.
async fn conclude(collector: &Collector, rules: &Rules, status: &TetherStatus) -> anyhow::Result<()> {
    let (plan, unread) = plan_for(collector, rules, Kinds::all()).await?;
    let left = plan.dependents().filter(|object| !object.is_terminating()).count();
    anyhow::ensure!(left == 0, "the owner has gone, leaving {}; `tether audit` says why", count(left, "dependent"));
    // A final record is the collector's word for the kinds that this user cannot read.
    let unchecked = status.kinds.iter().map(|seen| seen.id().to_string()).find(|kind| unread.contains(kind));
    if let Some(kind) = unchecked.filter(|_| !status.phase.is_final()) {
        anyhow::bail!("the owner has gone, and may have left dependents of kind {kind}, which cannot be read");
    }
    Ok(say(format!("{:?}: {} deleted, {} kept.", status.phase, status.deleted, status.kept))?)
}
