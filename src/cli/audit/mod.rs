//! `tether audit`

mod clusters;
mod formats;
mod html;
mod metrics;
mod report;
mod rows;
pub(super) mod saved;
mod service;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
pub(super) use formats::paragraph;
use metrics::Metrics;
pub(super) use report::blind_spots;
use report::{Report, Style};
use rows::Row;

use super::advice::Advice;
use super::search::Search;
use super::terminal::{emit, warn};
use super::{Exit, Global};
use crate::audit::Options;
use crate::findings::review::running_groups;
use crate::findings::{Class, tool_ids};

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, long, value_enum, default_value = "table")]
    output: Format,
    /// Show only this finding; repeatable. Unverified is listed, and not only summed up, when it is named
    #[arg(long, ignore_case = true, value_delimiter = ',', value_parser = finding())]
    finding: Vec<Class>,
    /// Show only the findings that rest on this tool's marks; repeatable
    #[arg(long, ignore_case = true, value_delimiter = ',', value_parser = PossibleValuesParser::new(tool_ids()))]
    tool: Vec<String>,
    /// Show only what is not in this JSON of an earlier audit
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How long an object may be terminating before it is Stuck, and a volume Released before it is a DeadReference
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    stuck_after: Duration,
    /// Read the manifests in Helm's records, which are Secrets, to find what a live release has dropped
    #[arg(long)]
    read_releases: bool,
    /// Also say what was checked, and what the proofs cannot see
    #[arg(short, long)]
    verbose: bool,
    /// As --fail-on with every finding but Leftover and Unverified
    #[arg(long)]
    fail: bool,
    /// Exit with 4 if a kind could not be read, or else with 3 if there is one of these findings
    #[arg(long, value_name = "LIST", ignore_case = true, value_delimiter = ',', value_parser = finding_or_all())]
    fail_on: Vec<Option<Class>>,
    /// Audit the cluster of every context in the kubeconfig, side by side
    #[arg(long)]
    all_contexts: bool,
    #[command(flatten)]
    service: service::Options,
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
    /// The metrics that --every serves
    Prometheus,
}

fn finding_names() -> impl Iterator<Item = String> {
    Class::ALL.iter().map(|finding| format!("{finding:?}"))
}

fn finding() -> impl TypedValueParser<Value = Class> {
    PossibleValuesParser::new(finding_names()).try_map(|name| Class::named(&name).ok_or("it is no finding"))
}

/// `None` is all.
fn finding_or_all() -> impl TypedValueParser<Value = Option<Class>> {
    PossibleValuesParser::new(finding_names().chain(["all".into()])).map(|name| Class::named(&name))
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let baseline = args.read_baseline().await?;
    let targets = clusters::targets(&args, global)?;
    if let Some(every) = args.service.every {
        return service::run(&targets, &args, &baseline, every).await;
    }
    let audits = clusters::audit_all(&targets, &args, &baseline).await;
    let metrics = Metrics::new(&targets, None);
    for audited in &audits {
        metrics.record(audited);
    }
    let reached_none = audits.iter().all(|audited| audited.report.is_err());
    let report = clusters::one_report(audits)?;
    match args.output {
        Format::Table => formats::table(&report, args.verbose).print()?,
        Format::Json => emit(formats::json(&report).as_bytes())?,
        Format::Csv => emit(&formats::csv(&report)?)?,
        Format::Prometheus => emit(metrics.text()?.as_bytes())?,
        Format::Html => emit(html::page(&report).as_bytes())?,
    }
    if args.output != Format::Table {
        warn_if_incomplete(&report);
    }
    if (args.fail || !args.fail_on.is_empty()) && !report.unreadable.is_empty() {
        return Err(Exit(4).into());
    }
    ensure!(!reached_none, "no cluster could be audited");
    // An abandoned webhook that refuses writes must not slip past whoever looks out for dead references.
    let fails =
        |row: &Row| args.fails_on(row.finding) || (row.shown.breaks_requests && args.fails_on(Class::DeadReference));
    if report.all_rows().any(fails) { Err(Exit(3).into()) } else { Ok(()) }
}

/// The findings of an earlier audit, by class and UID.
type Baseline = HashSet<(Class, String)>;

/// Connects, and audits the cluster once.
async fn report(args: &Args, baseline: &Baseline, global: &Global) -> anyhow::Result<Report> {
    let (reader, unread) = args.search.scope.reader(global).await?;
    let namespace = global.namespace.as_deref();
    let options = Options { namespace, stuck_after: args.stuck_after, reads_releases: args.read_releases };
    let mut audit = args.search.audit(&reader, options).await?;
    audit.search.scan.unreadable.extend(unread);

    let connection = global.as_flags();
    let search = args.search.as_flags();
    let advice = Advice { connection: &connection, search: &search, namespace, catalog: &reader.catalog() };
    let findings = std::mem::take(&mut audit.findings);
    let running: HashSet<String> = running_groups(&findings).into_iter().map(str::to_owned).collect();
    let mut rows = Vec::new();
    for finding in findings.into_iter().filter(|finding| namespace.is_none_or(|only| finding.concerns(only))) {
        rows.push(Row::new(&finding, &advice, running.contains(&finding.group.id)));
    }
    let style = Style {
        server: reader.cluster.server(),
        namespace: global.namespace.clone(),
        stuck_after: args.stuck_after,
        // Whatever fails the audit is shown.
        lists_unverified: args.finding.contains(&Class::Unverified) || args.fails_on(Class::Unverified),
    };
    let is_wanted = |row: &Row| args.shows(row) && !baseline.contains(&(row.finding, row.uid.clone()));
    Ok(Report::new(&audit, style, rows, is_wanted))
}

fn warn_if_incomplete(report: &Report) {
    let is_partial = |kind: &String| report.partial.as_ref().is_some_and(|(_, kinds)| kinds.contains(kind));
    let kinds: Vec<&str> = report.unreadable.keys().filter(|kind| !is_partial(kind)).map(String::as_str).collect();
    if !kinds.is_empty() {
        warn(format!("the audit is incomplete; it cannot read {}", kinds.join(", ")));
    }
    if let Some(partial) = report.partial_view() {
        warn(partial);
    }
}

impl Args {
    pub fn is_service(&self) -> bool {
        self.service.every.is_some()
    }

    async fn read_baseline(&self) -> anyhow::Result<Baseline> {
        let Some(path) = &self.baseline else { return Ok(Baseline::new()) };
        let file = saved::load(path).await?;
        // A failed audit leaves such a file, which must not pass for a clean one.
        ensure!(!file.is_blank, "{} is no baseline: it is empty; `[]` is one without findings", saved::title(path));
        Ok(file.findings.into_iter().map(|saved| (saved.class, saved.uid)).collect())
    }

    fn shows(&self, row: &Row) -> bool {
        (self.finding.is_empty() || self.finding.contains(&row.finding))
            && (self.tool.is_empty() || self.tool.iter().any(|tool| tool.eq_ignore_ascii_case(row.tool)))
    }

    fn fails_on(&self, class: Class) -> bool {
        (self.fail && !class.is_advice())
            || self.fail_on.iter().any(|chosen| chosen.is_none_or(|chosen| chosen == class))
    }
}
