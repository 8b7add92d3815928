//! The flags and the progress bar of the commands that search the cluster: `audit`, `sweep` and `adopt`.

use std::sync::Arc;

use anyhow::anyhow;
use indicatif::{ProgressBar, ProgressStyle};

use super::tuning::{Grace, Scope};
use crate::audit::Audit;
use crate::collect::Collector;
use crate::model::check_label_key;
use crate::reader::{Inquiry, Reach};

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

impl Search {
    pub async fn run(&self, collector: &Collector, reach: Reach) -> anyhow::Result<Audit> {
        self.inquire(collector, reach, async |inquiry| collector.audit(inquiry).await).await
    }

    /// Runs `search` with these flags, under a progress bar.
    pub async fn inquire<T>(
        &self,
        collector: &Collector,
        reach: Reach,
        search: impl AsyncFnOnce(&Inquiry<'_>) -> T,
    ) -> anyhow::Result<T> {
        let catalog = collector.catalog();
        let resolve =
            |name: &String| catalog.resolve(name).map(Arc::clone).map_err(|why| anyhow!("--owner-kind: {why}"));
        let owner_kinds = self.owner_kind.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
        // It draws only on a terminal.
        let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("Listing {bar:40} {pos}/{len}")?);
        let progress = |done: usize, total: usize| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        };
        let inquiry = Inquiry {
            labels: &self.label,
            owner_kinds: &owner_kinds,
            grace: self.grace.orphan_grace,
            reach,
            progress: &progress,
        };
        let found = search(&inquiry).await;
        bar.finish_and_clear();
        Ok(found)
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
