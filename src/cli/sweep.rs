//! `tether sweep`

use std::time::Duration;

use anyhow::bail;

use super::removal::RemovalOptions;
use super::search::Search;
use super::terminal::{Page, warn};
use super::tuning::Pace;
use super::{Exit, Global};
use crate::cluster::record_kind;
use crate::commands::sweep::{Request, Sweep, plan};
use crate::model::is_uid;
use crate::model::text::count;
use crate::reader::{Reach, Scan};

#[derive(clap::Args)]
pub struct Args {
    /// Collect only what is labelled with this UID, even if it is Late, Replaced or delayed; repeatable
    #[arg(long, value_parser = uid, value_delimiter = ',', conflicts_with = "unknown")]
    uid: Vec<String>,
    /// Also collect what is Unknown, once complete lists show that no object has the owner's UID
    #[arg(long)]
    unknown: bool,
    /// Of what is Unknown, collect only what was created at least this long ago
    #[arg(long, value_name = "DURATION", requires = "unknown", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    #[command(flatten)]
    options: RemovalOptions,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    reviewed: super::sweep_findings::Args,
}

fn uid(text: &str) -> Result<String, &'static str> {
    let why =
        "it is not a UID, and a label with any other value proves nothing about an owner; `tether audit` shows UIDs";
    is_uid(text).then(|| text.to_owned()).ok_or(why)
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let findings = args.reviewed.read(&args.options).await?;
    let collector = args.search.scope.collector(global.connect().await?, args.pace.limits()).await?;
    args.options.check(&collector)?;
    if args.reviewed.is_given() {
        let run = super::sweep_findings::Run {
            args: &args.reviewed,
            collector: &collector,
            search: &args.search,
            options: &args.options,
            namespace: global.namespace.as_deref(),
        };
        return run.sweep(findings).await;
    }
    let reach = if args.unknown || !args.uid.is_empty() { Reach::Labelled } else { Reach::Recorded };
    let search = args.search.run(&collector, reach).await?;
    if let Some(why) = search.scan.unreadable.get(&record_kind().id.to_string()) {
        bail!("cannot read the records, without which nothing is proven: {why}");
    }
    warn_of_unswept(&search.scan);
    let request = Request {
        uids: &args.uid,
        unknown: args.unknown,
        older_than: args.older_than,
        namespace: global.namespace.as_deref(),
    };
    let sweep = plan(&collector, &request, search.cases, (&search.alive, search.doubt.as_deref())).await?;
    show(&sweep)?;

    let total = sweep.removals.iter().map(|removal| removal.plan.dependents().count()).sum();
    let question = format!("Delete {} of {}?", count(total, "object"), count(sweep.removals.len(), "owner"));
    let mut is_complete = true;
    if !sweep.removals.is_empty() {
        args.options.offer_backup()?;
        if args.options.consent.is_given(&question).await? {
            is_complete = args.options.carry_out(&collector, sweep.removals).await?;
        }
    }
    if let Some(doubt) = sweep.doubt {
        bail!(
            "what is Unknown stays, because its owner may be alive: {doubt}; pass --owner-kind to say where it would be"
        );
    }
    if is_complete { Ok(()) } else { Err(Exit(1).into()) }
}

fn show(sweep: &Sweep) -> std::io::Result<()> {
    sweep.unused.iter().for_each(|uid| warn(format!("nothing carries the UID {uid}")));
    let mut page = Page::default();
    for removal in &sweep.removals {
        page.line(format!("Owner {} is gone", removal.owner)).plan(&removal.plan, |_| String::new());
    }
    if sweep.removals.is_empty() {
        page.line("No orphans to collect.");
    }
    for (owner, until) in &sweep.delayed {
        let until = until.map_or_else(String::new, |until| format!(", until {until:.0}"));
        page.line(format!("The orphans of {owner} wait out their policy's delay{until}; --uid takes them now."));
    }
    if sweep.passed_over > 0 {
        page.line(format!(
            "Labelled objects of {} stay; `tether audit` says why.",
            count(sweep.passed_over, "other owner")
        ));
    }
    page.print()
}

pub(super) fn warn_of_unswept(scan: &Scan) {
    for (kind, why) in scan.unreadable.iter().filter(|(kind, _)| !scan.partial.contains(*kind)) {
        warn(format!("{kind} cannot be read, so it is not swept: {why}"));
    }
}
