//! The flags and the progress bar of the commands that search the cluster: `audit`, `sweep` and `adopt`.

use std::sync::Arc;

use anyhow::anyhow;
use indicatif::{ProgressBar, ProgressStyle};

use super::tuning::{Grace, Scope};
use crate::audit::{self, Audit, OwnerSearch};
use crate::model::{Kind, check_label_key};
use crate::reader::{Inquiry, OnProgress, Reach, Reader};

#[derive(clap::Args)]
pub struct Search {
    /// A label whose values are owners' UIDs; repeatable [default: the policies', kube-tether's and OpenShift's]
    #[arg(long, value_name = "KEY", value_parser = label_key)]
    pub label: Vec<String>,
    /// A kind in which owners without a record are looked for; repeatable [default: every kind]
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub owner_kind: Vec<String>,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub grace: Grace,
}

fn label_key(key: &str) -> Result<String, String> {
    check_label_key(key).map(|()| key.to_owned())
}

/// It draws only on a terminal.
fn progress_bar() -> anyhow::Result<ProgressBar> {
    Ok(ProgressBar::no_length().with_style(ProgressStyle::with_template("Listing {bar:40} {pos}/{len}")?))
}

fn show_progress(bar: &ProgressBar, done: usize, total: usize) {
    bar.set_length(total as u64);
    bar.set_position(done as u64);
}

impl Search {
    pub async fn run(&self, reader: &Reader, reach: Reach) -> anyhow::Result<OwnerSearch> {
        let owner_kinds = self.owner_kinds(reader)?;
        let bar = progress_bar()?;
        let progress = |done, total| show_progress(&bar, done, total);
        let search = audit::search_owners(reader, &self.inquiry(&owner_kinds, reach, &progress)).await;
        bar.finish_and_clear();
        Ok(search)
    }

    pub async fn audit(&self, reader: &Reader, options: audit::Options<'_>) -> anyhow::Result<Audit> {
        let owner_kinds = self.owner_kinds(reader)?;
        let bar = progress_bar()?;
        let progress = |done, total| show_progress(&bar, done, total);
        let audit = audit::run(reader, &self.inquiry(&owner_kinds, Reach::Everything, &progress), options).await;
        bar.finish_and_clear();
        Ok(audit)
    }

    fn owner_kinds(&self, reader: &Reader) -> anyhow::Result<Vec<Arc<Kind>>> {
        let catalog = reader.catalog();
        let resolve = |name: &String| catalog.resolve(name).cloned().map_err(|why| anyhow!("--owner-kind: {why}"));
        self.owner_kind.iter().map(resolve).collect()
    }

    fn inquiry<'a>(&'a self, owner_kinds: &'a [Arc<Kind>], reach: Reach, progress: OnProgress<'a>) -> Inquiry<'a> {
        Inquiry { labels: &self.label, owner_kinds, grace: self.grace.orphan_grace, reach, progress }
    }

    /// These flags again, for a command that is suggested.
    pub fn as_flags(&self) -> String {
        let flags = [
            ("label", &self.label),
            ("owner-kind", &self.owner_kind),
            ("exclude-kind", &self.scope.exclude_kind),
            ("protect-namespace", &self.scope.protect_namespace),
        ];
        let words = flags.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| (flag, value)));
        words.map(|(flag, value)| format!(" --{flag} {}", crate::model::text::shell_word(value))).collect()
    }
}
