//! What every form of `tether sweep` does with its plan: asks, saves a backup, deletes, and says how it went.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::StreamExt;

use super::terminal::{Consent, Page, say, warn};
use crate::collect::Collector;
use crate::commands::backup;
use crate::commands::remove::{Ending, Removal, Removed};
use crate::model::text::count;

const OWNERS_AT_ONCE: usize = 200;

#[derive(clap::Args)]
pub struct RemovalOptions {
    /// Save all that will go to this new file first, for `kubectl create -f` to bring back
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    /// How long to wait for a cleanup that is blocked
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    pub consent: Consent,
}

impl RemovalOptions {
    /// Fails for what would stop the sweep later, before anyone has read a plan.
    pub fn check(&self, collector: &Collector) -> anyhow::Result<()> {
        self.backup.as_deref().map(backup::check_is_new).transpose()?;
        match &collector.safeguards().pause {
            Some(pause) if self.consent.dry_run => warn(format!("all deletes are {pause}")),
            Some(pause) => bail!("nothing was deleted, because all deletes are {pause}; `tether resume` ends that"),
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
        if let Some(path) = &self.backup {
            let saved = backup::save(collector, &mut removals, path)
                .await
                .context("nothing was deleted, because the backup failed")?;
            let mut page = Page::default();
            page.line(format!("Saved {} to {}.", count(saved.objects, "object"), path.display()));
            page.line("It holds the values of Secrets, so keep it safe. It does not hold the data in any volume.");
            page.line(if saved.restore.len() > 1 {
                "It has CRDs, so bringing it back takes two steps:"
            } else {
                "To bring it back:"
            });
            saved.restore.iter().for_each(|command| _ = page.line(format!("  {command}")));
            page.print()?;
        }
        let apply = async |removal: &Removal| tell(&removal.owner, &removal.apply(collector, self.timeout).await);
        let results: Vec<_> =
            futures::stream::iter(&removals).map(apply).buffer_unordered(OWNERS_AT_ONCE).collect().await;
        results.into_iter().try_fold(true, |all, result| Ok(result? && all))
    }
}

/// Returns whether all is gone.
fn tell(owner: &str, removed: &Removed) -> std::io::Result<bool> {
    let deleted = count(removed.deleted, "object");
    let mut page = Page::default();
    page.line(match removed.ending {
        Ending::Collected => format!("Collected {owner}: deleted {deleted}."),
        Ending::Stopped => {
            format!("Stopped for {owner} after {deleted}: the owner, its record, a policy or a Safeguard has changed.")
        }
        Ending::Blocked => format!("Blocked for {owner} after {deleted}; {} left.", removed.remaining),
    });
    for blocker in &removed.blockers {
        page.line(format!("  {:?}: {}", blocker.reason, blocker.message));
    }
    if let Some(why) = &removed.unrecorded {
        page.line(format!("  the record was not updated: {why}"));
    }
    page.print()?;
    Ok(removed.ending == Ending::Collected && removed.blockers.is_empty())
}
