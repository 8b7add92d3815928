//! What every form of `tether sweep` does with its plan: asks, saves a backup, deletes, and says how it went.

use std::convert::Infallible;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::bail;
use futures::StreamExt;
use tokio_util::sync::CancellationToken;

use super::global::ChosenCluster;
use super::interrupt::Interrupt;
use super::terminal::{Consent, Page, say, warn};
use crate::collect::Collector;
use crate::commands::backup::{self, Backup};
use crate::commands::remove::{Ending, Removal, Removed};
use crate::model::text::count;

const OWNERS_AT_ONCE: usize = 200;

#[derive(clap::Args)]
pub struct RemovalOptions {
    /// Save all that will go to this new file first, and print the kubectl commands that bring it back
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    /// How long to wait for a cleanup that is blocked
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    pub consent: Consent,
    #[command(flatten)]
    cluster: ChosenCluster,
}

impl RemovalOptions {
    /// Fails for what would stop the sweep later, before anyone has read a plan.
    pub fn check(&self, collector: &Collector) -> anyhow::Result<()> {
        self.backup.as_deref().map(backup::check_is_new).transpose()?;
        match &collector.safeguards().pause {
            Some(pause) if self.consent.dry_run => warn(format!("all deletes are {pause}")),
            Some(pause) => {
                bail!("nothing was deleted, because all deletes are {pause}; `{}` ends that", pause.way_out())
            }
            None => {}
        }
        Ok(())
    }

    /// To follow a plan, for someone who is about to be asked.
    pub fn offer_backup(&self) -> std::io::Result<()> {
        if self.backup.is_none() && self.consent.will_ask() && std::io::stdin().is_terminal() {
            say("This cannot be undone. To save the objects first, answer no, and run it again with --backup FILE.")?;
        }
        Ok(())
    }

    /// Carries out what has been agreed to, and returns whether all of it is gone.
    pub async fn carry_out(&self, collector: &Collector, mut removals: Vec<Removal>) -> anyhow::Result<bool> {
        let interrupt = Interrupt::defer()?;
        let stop = &interrupt.stop;
        if let Some(path) = &self.backup {
            let request = backup::Request { path, connection: &self.cluster.as_flags(), stop };
            match (backup::save(collector, &mut removals, &request).await, interrupt.exit()) {
                (Ok(saved), _) => tell_of_backup(&saved, path)?,
                (Err(_), Some(exit)) => {
                    let _ = say("Interrupted: nothing was deleted, and no backup was made.");
                    bail!(exit);
                }
                (Err(error), None) => return Err(error.context("nothing was deleted, because the backup failed")),
            }
        }

        let apply = async |removal: &Removal| {
            let removed = removal.apply(collector, self.timeout, stop).await;
            let told = tell(&removal.owner, &removed);
            (removed, told)
        };
        let begun = futures::stream::iter(&removals).take_until(stop.cancelled());
        let results = begun.map(apply).buffer_unordered(OWNERS_AT_ONCE).collect::<Vec<_>>();
        let results = tokio::select! {
            biased;
            never = acknowledge(stop) => match never {},
            results = results => results,
        };
        if let Some(exit) = interrupt.exit() {
            let planned: usize = removals.iter().map(|removal| removal.plan.dependents().count()).sum();
            let deleted: usize = results.iter().map(|(removed, _)| removed.deleted).sum();
            let _ = say(format!("Interrupted: deleted {deleted} of {}.", count(planned, "object")));
            bail!(exit);
        }
        let mut is_complete = true;
        for (removed, told) in results {
            told?;
            is_complete &= removed.ending == Ending::Collected && removed.blockers.is_empty();
        }
        Ok(is_complete)
    }
}

async fn acknowledge(stop: &CancellationToken) -> Infallible {
    stop.cancelled().await;
    warn("stopping once the deletes in flight are answered; a second Ctrl-C ends at once");
    std::future::pending().await
}

fn tell_of_backup(saved: &Backup, path: &Path) -> std::io::Result<()> {
    let mut page = Page::default();
    page.line(format!("Saved {} to {}.", count(saved.objects, "object"), path.display()));
    page.line("It holds the values of Secrets, so keep it safe. It does not hold the data in any volume.");
    if saved.finished > 0 {
        page.line("Jobs that had finished come back suspended, and such Pods gated, so that none runs again.");
    }
    page.line("To bring it back:");
    for command in &saved.commands {
        page.line(format!("  {command}"));
    }
    page.print()
}

fn tell(owner: &str, removed: &Removed) -> std::io::Result<()> {
    let deleted = count(removed.deleted, "object");
    let mut page = Page::default();
    page.line(match removed.ending {
        Ending::Collected => format!("Collected {owner}: deleted {deleted}."),
        Ending::Stopped => {
            format!("Stopped for {owner} after {deleted}: the owner, its record, a policy or a Safeguard has changed.")
        }
        Ending::Blocked => format!("Blocked for {owner} after {deleted}; {} left.", removed.remaining),
        Ending::Interrupted => format!("Interrupted for {owner} after {deleted}."),
    });
    for blocker in &removed.blockers {
        page.line(format!("  {:?}: {}", blocker.reason, blocker.message));
    }
    for left in &removed.left {
        page.line(format!("  left {}: {}", left.object, left.why));
    }
    if let Some(why) = &removed.unrecorded {
        page.line(format!("  the record was not updated: {why}"));
    }
    page.print()
}
