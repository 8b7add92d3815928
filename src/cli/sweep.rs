//! `tether sweep`

use std::time::Duration;

use anyhow::{Context, bail};
use futures::StreamExt;
use jiff::Timestamp;
use tokio::sync::watch;

use super::search::Search;
use super::terminal::{Consent, Page, say, warn};
use super::tuning::{Pace, serving};
use super::{Exit, Global};
use crate::api::{Phase, SeenKind, TetherStatus};
use crate::audit::Audit;
use crate::cluster::record_kind;
use crate::collect::{Case, Cleanup, Collector, End, Progress, Reach, Subject};
use crate::model::is_label_value;
use crate::model::text::count;
use crate::plan::{Lateness, OwnerStatus};

const OWNERS_AT_ONCE: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Collect only this owner's dependents, whatever their finding; repeatable
    #[arg(long, value_parser = uid, value_delimiter = ',', conflicts_with = "unknown")]
    uid: Vec<String>,
    /// Also collect what is Unknown, once complete lists show that no object has the owner's UID
    #[arg(long)]
    unknown: bool,
    /// Of what is Unknown, collect only what was created at least this long ago
    #[arg(long, value_name = "DURATION", requires = "unknown", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// How long to wait for a cleanup that is blocked
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    pace: Pace,
}

fn uid(text: &str) -> Result<String, &'static str> {
    (!text.is_empty() && is_label_value(text))
        .then(|| text.to_owned())
        .ok_or("it is not a UID; `tether audit` shows them")
}

/// No object has a UID such as `web`, so a wrong `--label` would make everything that carries it look ownerless.
fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && value.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

fn name(case: &Case) -> String {
    let uid = &case.rules.owner;
    case.record.as_ref().map_or_else(|| uid.to_string(), |record| format!("{} ({uid})", record.owner.reference()))
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let collector = args.search.scope.collector(global.connect().await?, args.pace.limits()).await?;
    let reach = if args.unknown || !args.uid.is_empty() { Reach::Labelled } else { Reach::Recorded };
    let mut audit = args.search.run(&collector, reach).await?;
    if let Some(why) = audit.unreadable.get(&record_kind().id.to_string()) {
        bail!("cannot read the records, without which nothing is proven: {why}");
    }
    audit.unreadable.iter().for_each(|(kind, why)| warn(format!("{kind} cannot be read, so it is not swept: {why}")));
    let selection = args.select(&collector, &mut audit, global.namespace.as_deref()).await?;

    let mut page = Page::default();
    for (case, _) in &selection.chosen {
        page.line(format!("Owner {} is gone", name(case))).plan(&case.plan, |_| String::new());
    }
    if selection.chosen.is_empty() {
        page.line("No orphans to collect.");
    }
    if selection.passed_over > 0 {
        page.line(format!(
            "Labelled objects of {} stay; `tether audit` says why.",
            count(selection.passed_over, "other owner")
        ));
    }
    page.print()?;
    let total = selection.chosen.iter().map(|(case, _)| case.plan.dependents().count()).sum();
    let question = format!("Delete {} of {}?", count(total, "object"), count(selection.chosen.len(), "owner"));
    let mut failed = 0;
    if !selection.chosen.is_empty() && args.consent.is_given(&question).await? {
        let sweeps = futures::stream::iter(selection.chosen)
            .map(|(case, subject)| collect(&collector, case, subject, args.timeout));
        for result in serving(&collector, sweeps.buffer_unordered(OWNERS_AT_ONCE).collect::<Vec<_>>()).await {
            failed += usize::from(!result?);
        }
    }
    if let Some(doubt) = selection.doubt {
        bail!(
            "what is Unknown stays, because its owner may be alive: {doubt}; pass --owner-kind to say where it would be"
        );
    }
    if failed > 0 { Err(Exit(1).into()) } else { Ok(()) }
}

#[derive(Default)]
struct Selection {
    chosen: Vec<(Case, Subject)>,
    passed_over: usize,
    /// Why `--unknown` could not be honoured.
    doubt: Option<String>,
}

impl Args {
    async fn select(
        &self,
        collector: &Collector,
        audit: &mut Audit,
        namespace: Option<&str>,
    ) -> anyhow::Result<Selection> {
        for uid in &self.uid {
            if audit.alive.contains(uid.as_str()) {
                bail!(
                    "the owner {uid} is alive, so nothing was deleted; delete the owner itself, or `tether release` it"
                );
            } else if !audit.cases.iter().any(|case| *case.rules.owner == **uid) {
                warn(format!("nothing carries the UID {uid}"));
            }
        }
        let mut selection = Selection::default();
        for mut case in std::mem::take(&mut audit.cases) {
            let is_named = self.uid.iter().any(|uid| **uid == *case.rules.owner);
            let is_here = |only: &str| {
                case.record.as_ref().is_some_and(|record| record.owner.namespace == only)
                    || case.objects().all(|o| *o.namespace == *only)
            };
            if (!self.uid.is_empty() && !is_named) || !namespace.is_none_or(is_here) {
                continue;
            }
            let doubt =
                audit.doubt.clone().filter(|_| !case.record.as_ref().is_some_and(|record| record.is_evidence()));
            let is_unknown = is_uuid(&case.rules.owner)
                && case.evidence().is_none()
                && matches!(case.owner, OwnerStatus::Gone | OwnerStatus::Unrecorded);
            let subject = match (&case.owner, doubt) {
                (OwnerStatus::Unreadable(why), _) if is_named => {
                    bail!("the owner {} may be alive, so nothing was deleted: {why}", name(&case))
                }
                (OwnerStatus::Unrecorded, Some(doubt)) if is_named => {
                    bail!(
                        "the owner {} may be alive, so nothing was deleted: {doubt}; pass --owner-kind to say where it would be",
                        name(&case)
                    )
                }
                _ if is_named => {
                    case.rules.lateness = None;
                    Some(Subject::Chosen { record: case.record.clone(), by_name: is_named })
                }
                (_, Some(doubt)) if is_unknown && self.unknown => {
                    selection.doubt = Some(doubt);
                    None
                }
                _ if is_unknown && self.unknown => {
                    let newest = self.older_than.map(|age| Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN));
                    case.rules.lateness = Some(Lateness { owner_ended: newest, grace: Duration::ZERO });
                    Some(Subject::Chosen { record: case.record.clone(), by_name: is_named })
                }
                _ => orphaned(collector, &case),
            };
            // A person's choice changes what counts as late.
            if matches!(subject, Some(Subject::Chosen { .. })) {
                case.plan = collector.plan(&case.rules, &case.objects().cloned().collect::<Vec<_>>()).await;
            }
            match subject.filter(|_| case.plan.has_work()) {
                Some(subject) => selection.chosen.push((case, subject)),
                None => selection.passed_over += usize::from(case.findings().next().is_some()),
            }
        }
        Ok(selection)
    }
}

/// The owner of `case`, if its record proves it gone and no policy says only to report that.
fn orphaned(collector: &Collector, case: &Case) -> Option<Subject> {
    let record =
        case.evidence().filter(|record| record.status.phase != Phase::Released && case.owner == OwnerStatus::Gone)?;
    (!collector.policies().only_reports(record)).then(|| Subject::Gone { record: record.clone(), policy: None })
}

/// Runs one owner's cleanup, and says how it ended. Returns whether all is gone.
async fn collect(collector: &Collector, case: Case, subject: Subject, patience: Duration) -> anyhow::Result<bool> {
    let (owner, evidence) = (name(&case), case.evidence());
    let mut start = evidence.map(|record| Progress::from_status(&record.status)).unwrap_or_default();
    start.obstacles.clear();
    let (before, report) = (start.deleted, watch::Sender::new(start));
    let blocked_too_long = async {
        let mut progress = report.subscribe();
        loop {
            drop(progress.wait_for(Progress::is_blocked).await);
            let deleted = progress.borrow().deleted;
            let moves_on = progress.wait_for(|now| !now.is_blocked() || now.deleted > deleted);
            if tokio::time::timeout(patience, moves_on).await.is_err() {
                return;
            }
        }
    };
    let end = tokio::select! {
        end = Box::pin(Cleanup::new(collector, subject, case.rules.clone(), &report).run()) => Some(end),
        () = blocked_too_long => None,
    };
    let progress = report.borrow().clone();
    let deleted = count(progress.deleted - before, "object");
    let mut page = Page::default();
    page.line(match end {
        Some(End::Verified) => format!("Collected {owner}: deleted {deleted}."),
        Some(End::CalledOff) => {
            format!("Stopped for {owner} after {deleted}: the owner, its record or a policy has changed.")
        }
        None => format!("Blocked for {owner} after {deleted}; {} left.", progress.remaining),
    });
    for obstacle in &progress.obstacles {
        page.line(format!("  {:?}: {}", obstacle.reason, obstacle.message));
    }
    page.print()?;
    // Closing the record would lift its hold from the dependents in kinds that this sweep left out.
    let (catalog, scope) = (collector.catalog(), collector.scope());
    let is_left_out = |seen: &SeenKind| catalog.get(&seen.id()).is_some_and(|kind| !scope.contains(kind));
    if let Some(record) = evidence.filter(|_| end == Some(End::Verified) && !progress.kinds.iter().any(is_left_out)) {
        let conclude = |status: &mut TetherStatus| {
            if status.phase != Phase::Released {
                progress.conclude(status);
            }
        };
        if let Err(error) = collector.cluster.edit_record(record, conclude).await.context("the record was not updated")
        {
            say(format!("  {error:#}"))?;
        }
    }
    Ok(end == Some(End::Verified) && progress.obstacles.is_empty())
}
