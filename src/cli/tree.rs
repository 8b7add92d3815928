//! `tether tree`

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep};

use super::Global;
use super::naming::{Name, Owner, Place};
use super::terminal::{Page, say, warn};
use super::tuning::{Grace, Scope, serving};
use crate::api::{Blocker, Mode, Reason, Record, TetherStatus};
use crate::cluster::Failure;
use crate::collect::{Collector, Depth, Limits, Obstacle};
use crate::model::text::{count, printable};
use crate::model::{Object, names};
use crate::plan::{Plan, Rules};

#[derive(clap::Args)]
pub struct Args {
    /// The owner, as KIND/NAME
    owner: Name,
    /// Show the progress until the owner and its dependents are gone
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    grace: Grace,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let collector = args.scope.collector(global.connect().await?, Limits::DEFAULT).await?;
    let place = args.owner.place(&collector, &global.namespace(&collector.cluster))?;
    serving(&collector, async {
        let Some(object) = place.get(&collector).await? else { return receipt(&collector, &place, &args).await };
        let owner = Owner::of(&collector, object).await?;
        let title = format!("{} ({}): {}", place.reference(), owner.object.uid, standing(&collector, &owner));
        let plan = show(&collector, &title, &owner.rules, owner.record.as_ref()).await?;
        if args.watch { follow(&collector, &owner, plan).await } else { Ok(()) }
    })
    .await
}

fn standing(collector: &Collector, owner: &Owner) -> String {
    let policies = collector.policies();
    match (policies.governing(&owner.object, &collector.settings.protection), &owner.record) {
        (_, Some(record)) if record.is_released_by_a_person() => {
            "Released, so deleting it collects nothing until it adopts again".into()
        }
        (None, _) => "no policy selects it, so deleting it collects nothing".into(),
        (Some(policy), _) if policy.mode == Mode::Report => {
            format!("the policy {} only reports, so deleting it collects nothing", policy.name)
        }
        (Some(policy), Some(record)) => format!("{:?}, under the policy {}", record.status.phase, policy.name),
        (Some(_), None) => "it has no record yet; `tether doctor` shows whether the collector is running".into(),
    }
}

/// An owner that is gone may still have a record. That is the end that `--watch` waits for, and otherwise an error.
async fn receipt(collector: &Collector, place: &Place, args: &Args) -> anyhow::Result<()> {
    let records = collector.all_records().await;
    let records = records.with_context(|| format!("{}, and the records cannot be listed", place.not_found()))?;
    let of_this_name =
        records.values().filter(|record| record.is_evidence() && record.owner.reference() == place.reference());
    let record = of_this_name.max_by_key(|record| record.created).ok_or_else(|| place.not_found())?;
    let title =
        format!("{} ({}): gone; its record says {:?}", place.reference(), record.owner_uid, record.status.phase);
    let rules = collector.sweep_rules(&record.status.label, &record.owner_uid, Some(record), args.grace.orphan_grace);
    let plan = show(collector, &title, &rules, Some(record)).await?;
    if args.watch && plan.dependents().next().is_some() {
        anyhow::bail!("the owner is gone, but its dependents are not; `tether audit` says why");
    }
    Ok(())
}

fn state(object: &Object) -> String {
    match &*object.finalizers {
        _ if !object.is_terminating() => String::new(),
        [] => "terminating".into(),
        finalizers => format!("terminating: {}", finalizers.join(", ")),
    }
}

async fn show(collector: &Collector, title: &str, rules: &Rules, record: Option<&Record>) -> anyhow::Result<Plan> {
    let survey = collector.survey(&rules.label, &rules.owner, Depth::All).await?;
    let plan = collector.plan(rules, &survey.objects).await;
    let namespaces = plan.dependents().filter(|object| object.kind.is_namespace());
    let namespaces: HashMap<_, _> = namespaces.map(|namespace| (namespace.name.clone(), namespace.clone())).collect();
    let look_inside = async |object: &Arc<Object>| collector.check_contents(rules, object, &namespaces).await.err();
    let holds = futures::stream::iter(plan.dependents()).map(look_inside).buffered(4).filter_map(async |hold| hold);
    let mut obstacles: Vec<Obstacle> = holds.map(|hold| hold.obstacle).collect().await;
    let recorded = record.iter().flat_map(|record| &record.status.blockers);
    obstacles.extend(recorded.map(|blocker| Obstacle::new(blocker.reason, &blocker.object, blocker.message.clone())));
    obstacles.sort();
    obstacles.dedup_by(|a, b| a.reason == b.reason && a.object == b.object);

    let mut page = Page::default();
    let blocker =
        |object: &Object| obstacles.iter().find(|o| o.object == object.reference() && o.reason != Reason::Finalizer);
    page.line(title)
        .plan(&plan, |object| blocker(object).map_or_else(|| state(object), |o| format!("blocked: {:?}", o.reason)));
    if plan.waves.is_empty() {
        page.line("  no dependents");
    }
    if !obstacles.is_empty() {
        page.line("  blockers");
    }
    for obstacle in &obstacles {
        page.line(format!("    {:?}: {}", obstacle.reason, obstacle.message));
    }
    let unread = collector.unverified(&survey.view);
    if !unread.is_empty() {
        page.line(format!("  could not be read: {}", unread.join(", ")));
    }
    page.print()?;
    Ok(plan)
}

/// Lists only the kinds that the owner is known to have, and pauses for longer than that takes.
async fn follow(collector: &Collector, owner: &Owner, mut plan: Plan) -> anyhow::Result<()> {
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template("{bar:40} {msg}")?);
    let (mut last_line, mut shown): (String, Vec<Blocker>) = Default::default();
    let mut is_failing = false;
    shown.extend(owner.record.iter().flat_map(|record| record.status.blockers.clone()));
    loop {
        let began = Instant::now();
        let (now, record) = match futures::try_join!(
            collector.cluster.refresh(&owner.object),
            collector.cluster.record(&owner.object.uid)
        ) {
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
        let mut objects = Vec::new();
        let is_known = |kind: &&Arc<crate::model::Kind>| {
            status.kinds.iter().any(|seen| seen.id() == kind.id)
                || plan.dependents().any(|object| object.kind.id == kind.id)
        };
        for kind in collector.scope().iter().filter(is_known) {
            objects.extend(collector.labelled(kind, &owner.rules).await.unwrap_or_default());
        }
        plan = collector.plan(&owner.rules, &objects).await;
        let left = plan.dependents().count();
        let line = match plan.waves.first_key_value() {
            _ if now.is_some_and(|now| !now.is_terminating()) => {
                format!("{} will go when the owner is deleted", count(left, "dependent"))
            }
            Some((wave, objects)) => {
                format!("{:?}: {left} left, {} of them in wave {wave}", status.phase, objects.len())
            }
            None => format!("{:?}: verifying", status.phase),
        };
        for blocker in status
            .blockers
            .iter()
            .filter(|new| !shown.iter().any(|old| old.reason == new.reason && old.object == new.object))
        {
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
    let survey = collector.survey(&rules.label, &rules.owner, Depth::All).await?;
    let plan = collector.plan(rules, &survey.objects).await;
    let left = plan.dependents().filter(|object| !object.is_terminating()).count();
    anyhow::ensure!(left == 0, "the owner has gone, leaving {}; `tether audit` says why", count(left, "dependent"));
    // A final record is the collector's word for the kinds that this user cannot read.
    let unread = collector.unverified(&survey.view);
    let unchecked = status.kinds.iter().map(|seen| seen.id().to_string()).find(|kind| unread.contains(kind));
    if let Some(kind) = unchecked.filter(|_| !status.phase.is_final()) {
        anyhow::bail!("the owner has gone, and may have left dependents of kind {kind}, which cannot be read");
    }
    Ok(say(format!("{:?}: {} deleted, {} kept.", status.phase, status.deleted, status.kept))?)
}
