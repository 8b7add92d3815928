//! `tether audit`

mod formats;
mod html;
mod report;

use super::search::Search;
use super::terminal::{emit, warn};
use super::{Exit, Global};
use crate::collect::Reach;
use report::Report;

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, long, value_enum, default_value = "table")]
    output: Format,
    /// Exit with 4 if a kind could not be read, or else with 3 if there is a finding
    #[arg(long)]
    fail: bool,
    #[command(flatten)]
    search: Search,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    /// One page that needs no other file
    Html,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let (collector, unread) = args.search.scope.reader(global).await?;
    let mut audit = args.search.run(&collector, Reach::Everything).await?;
    audit.unreadable.extend(unread);
    let report = Report::new(
        &audit,
        &collector.policies(),
        global.namespace.as_deref(),
        &global.as_flags(),
        &args.search.as_flags(),
    );
    match args.output {
        Format::Table => formats::table(&report).print()?,
        Format::Json => emit(format!("{:#}\n", formats::json(&report)).as_bytes())?,
        Format::Csv => emit(&formats::csv(&report)?)?,
        Format::Html => emit(html::page(&report, &collector.cluster.server()).as_bytes())?,
    }
    if args.output != Format::Table && !report.unreadable.is_empty() {
        let kinds: Vec<&str> = report.unreadable.keys().map(String::as_str).collect();
        warn(format!("the audit is incomplete; it cannot read {}", kinds.join(", ")));
    }
    match (args.fail, report.unreadable.is_empty(), report.groups.is_empty()) {
        (true, false, _) => Err(Exit(4).into()),
        (true, true, false) => Err(Exit(3).into()),
        _ => Ok(()),
    }
}
