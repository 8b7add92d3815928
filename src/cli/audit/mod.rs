//! `tether audit`

mod formats;
mod html;
mod report;
mod rows;
pub(super) mod saved;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
pub(super) use formats::paragraph;
use report::Report;
pub(super) use report::blind_spots;
use rows::Row;
pub(super) use rows::title;

use super::advice::Advice;
use super::search::Search;
use super::terminal::{emit, warn};
use super::{Exit, Global};
use crate::model::names;
use crate::other_tools::TOOLS;
use crate::plan::Finding;
use crate::reader::{Inquiry, Reach};

/// Pipelines that pass `--fail` were written before these existed.
const NOT_FOR_FAIL: [Finding; 4] = [Finding::Abandoned, Finding::DeadReference, Finding::Stuck, Finding::Unverified];

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, long, value_enum, default_value = "table")]
    output: Format,
    /// Show only this finding; repeatable. Unverified is listed, and not only summed up, when it is named
    #[arg(long, ignore_case = true, value_delimiter = ',', value_parser = finding())]
    finding: Vec<Finding>,
    /// Show only the findings that rest on this tool's marks; repeatable
    #[arg(long, ignore_case = true, value_delimiter = ',', value_parser = tools())]
    tool: Vec<String>,
    /// Show only what is not in this JSON of an earlier audit
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How long an object may be terminating before it is Stuck
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    stuck_after: Duration,
    /// As --fail-on with every finding but Abandoned, DeadReference, Stuck and Unverified
    #[arg(long)]
    fail: bool,
    /// Exit with 4 if a kind could not be read, or else with 3 if there is one of these findings
    #[arg(long, value_name = "LIST", ignore_case = true, value_delimiter = ',', value_parser = finding_or_all())]
    fail_on: Vec<Option<Finding>>,
    #[command(flatten)]
    search: Search,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    /// One page that needs no other file
    Html,
}

fn tools() -> PossibleValuesParser {
    let mut ids: Vec<&str> = TOOLS.iter().map(|tool| tool.id).chain([names::APP, rows::KUBERNETES]).collect();
    ids.dedup();
    PossibleValuesParser::new(ids)
}

fn finding_names() -> impl Iterator<Item = String> {
    Finding::ALL.iter().map(|finding| format!("{finding:?}"))
}

fn finding() -> impl TypedValueParser<Value = Finding> {
    PossibleValuesParser::new(finding_names()).try_map(|name| Finding::named(&name).ok_or("it is no finding"))
}

/// `None` is all.
fn finding_or_all() -> impl TypedValueParser<Value = Option<Finding>> {
    PossibleValuesParser::new(finding_names().chain(["all".into()])).map(|name| Finding::named(&name))
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let baseline = match &args.baseline {
        Some(path) => saved::load(path).await?,
        None => Vec::new(),
    };
    let known: HashSet<(Finding, &str)> = baseline.iter().map(|saved| (saved.finding, &*saved.uid)).collect();
    let wanted = |row: &Row| {
        (args.finding.is_empty() || args.finding.contains(&row.finding))
            && (args.tool.is_empty() || args.tool.iter().any(|tool| tool.eq_ignore_ascii_case(row.tool)))
            && !known.contains(&(row.finding, &*row.uid))
    };

    let (collector, unread) = args.search.scope.reader(global).await?;
    let namespace = global.namespace.as_deref();
    let inspect = async |inquiry: &Inquiry<'_>| collector.inspect(inquiry, namespace, args.stuck_after).await;
    let (mut audit, inspection) = args.search.inquire(&collector, Reach::Everything, inspect).await?;
    audit.unreadable.extend(unread);
    let policies = collector.policies();
    let connection = global.as_flags();
    let search = args.search.as_flags();
    let advice =
        Advice { policies: &policies, connection: &connection, search: &search, doubt: audit.doubt.as_deref() };
    // Whatever fails the audit is shown.
    let lists_unverified = args.finding.contains(&Finding::Unverified) || args.fails_on(Finding::Unverified);
    let report = Report::new(&audit, &inspection, namespace, args.stuck_after);
    let report = report.of(advice.rows(&audit, &inspection, namespace), wanted, lists_unverified);

    match args.output {
        Format::Table => formats::table(&report).print()?,
        Format::Json => emit(formats::json(&report).as_bytes())?,
        Format::Csv => emit(&formats::csv(&report)?)?,
        Format::Html => emit(html::page(&report, &collector.cluster.server()).as_bytes())?,
    }
    if args.output != Format::Table && !report.unreadable.is_empty() {
        let kinds = report.unreadable.keys().filter(|kind| !audit.partial.contains(*kind)).map(String::as_str);
        let kinds = Some(kinds.collect::<Vec<_>>().join(", ")).filter(|kinds| !kinds.is_empty());
        kinds.into_iter().for_each(|kinds| warn(format!("the audit is incomplete; it cannot read {kinds}")));
        report.partial_view().into_iter().for_each(warn);
    }
    // `--fail` does not mind what only the other findings needed to read.
    if (args.fail && !audit.unreadable.is_empty()) || (!args.fail_on.is_empty() && !report.unreadable.is_empty()) {
        return Err(Exit(4).into());
    }
    // An abandoned webhook that refuses writes must not slip past whoever looks out for dead references.
    let fails =
        |row: &Row| args.fails_on(row.finding) || (row.shown.breaks_requests && args.fails_on(Finding::DeadReference));
    if report.all_rows().any(fails) { Err(Exit(3).into()) } else { Ok(()) }
}

impl Args {
    fn fails_on(&self, finding: Finding) -> bool {
        (self.fail && !NOT_FOR_FAIL.contains(&finding))
            || self.fail_on.iter().any(|chosen| chosen.is_none_or(|chosen| chosen == finding))
    }
}
