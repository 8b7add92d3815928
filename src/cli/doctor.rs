//! `tether doctor`

use super::terminal::Page;
use super::tuning::Scope;
use super::{Exit, Global};
use crate::collect::{Collector, Limits};
use crate::doctor::{self, Verdict};
use crate::install;
use crate::model::names;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let collector = Collector::new(global.connect().await?, args.scope.settings(Limits::DEFAULT)).await?;
    let diagnosis = doctor::examine(collector, global.namespace.as_deref().unwrap_or(names::APP)).await;

    // With RBAC to apply, the rest is comments, so that the whole output can go to kubectl.
    let mut page = Page::default();
    let prefix = if diagnosis.grants.is_empty() { "" } else { "# " };
    for line in &diagnosis.lines {
        let verdict = match line.verdict {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Problem => "PROBLEM",
        };
        page.row(&[&format!("{prefix}{verdict}"), line.check, &line.text]);
    }
    for line in install::to_yaml(&diagnosis.grants).lines() {
        page.line(line);
    }
    page.print()?;
    if diagnosis.lines.iter().any(|line| line.verdict == Verdict::Problem) { Err(Exit(1).into()) } else { Ok(()) }
}
