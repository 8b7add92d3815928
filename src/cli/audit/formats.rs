//! An audit as a table, as JSON and as CSV.

use serde::Serialize;
use serde_json::json;

use super::report::Report;
use super::rows::Row;
use crate::cli::terminal::Page;
use crate::document::to_json;
use crate::model::text::{age, printable};

const COLUMNS: [&str; 13] = [
    "finding",
    "apiVersion",
    "kind",
    "namespace",
    "name",
    "uid",
    "created",
    "ownerUid",
    "message",
    "fix",
    "tool",
    "owner",
    "group",
];

pub fn table(report: &Report, is_verbose: bool) -> Page {
    let mut page = Page::default();
    for group in report.groups() {
        page.line(group.heading());
        for section in group.sections() {
            for (word, text) in [("why", section.why.unwrap_or_default()), ("fix", section.fix)] {
                if !text.is_empty() {
                    page.line(format!("  {word}: {text}"));
                }
            }
            for row in section.rows {
                let created = row.created.map(|created| age(report.time.duration_since(created))).unwrap_or_default();
                page.row(&[&format!("    {:?}", row.finding), &row.reference(), &created, &row.shown.remark]);
            }
        }
        page.line("");
    }
    paragraph(&mut page, "Unverified (list them with --finding Unverified)", report.unverified());
    paragraph(&mut page, "Could not be read", unreadable(report));
    paragraph(&mut page, "By cluster", report.by_cluster());
    for line in [report.partial_view(), report.terminating()].into_iter().flatten() {
        page.line(line);
    }
    if is_verbose {
        paragraph(&mut page, "What the proofs cannot see", report.blind_spots());
        paragraph(&mut page, "Checked", report.checked.clone());
        page.line(report.summary());
    } else {
        page.line(format!("{} -v says what was checked.", report.summary()));
    }
    page
}

/// A title and indented lines, or nothing.
pub fn paragraph(page: &mut Page, title: &str, lines: Vec<impl AsRef<str>>) {
    if !lines.is_empty() {
        page.line(title);
        for line in lines {
            page.line(format!("  {}", line.as_ref()));
        }
        page.line("");
    }
}

/// To a user with rights in one namespace, nearly every kind is refused for one reason, which is then given once.
pub fn unreadable(report: &Report) -> Vec<String> {
    let line = |(kind, why): (&String, &String)| format!("{kind}: {why}");
    let Some((_, partial)) = &report.partial else { return report.unreadable.iter().map(line).collect() };
    let unread = report.unreadable.iter().filter(|(kind, _)| !partial.contains(*kind));
    let (forbidden, failed): (Vec<_>, Vec<_>) = unread.partition(|(_, why)| why.contains("\" cannot list resource "));
    let forbidden: Vec<&str> = forbidden.into_iter().map(|(kind, _)| kind.as_str()).collect();
    let folded = (!forbidden.is_empty()).then(|| format!("forbidden: {}", forbidden.join(", ")));
    failed.into_iter().map(line).chain(folded).collect()
}

pub fn json(report: &Report) -> String {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        head: serde_json::Value,
        findings: Vec<&'a Row>,
    }
    let mut head = json!({
        "cluster": report.server,
        "time": format!("{:.0}", report.time),
        "complete": report.unreadable.is_empty(),
        "unreadable": report.unreadable.keys().collect::<Vec<_>>(),
        "unreadableBecause": report.unreadable,
        "partial": report.partial.as_ref().map(|(namespace, kinds)| json!({"namespace": namespace, "kinds": kinds})),
        "terminating": report.young,
        "checked": report.checked,
        "blindSpots": report.blind_spots(),
    });
    if !report.clusters.is_empty() {
        head["cluster"] = serde_json::Value::Null;
        head["clusters"] = json!(report.clusters);
    }
    to_json(&Whole { head, findings: report.all_rows().collect() }) + "\n"
}

pub fn csv(report: &Report) -> anyhow::Result<Vec<u8>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    let mut columns = COLUMNS.to_vec();
    if !report.clusters.is_empty() {
        columns.push("cluster");
    }
    out.write_record(&columns)?;
    for row in report.rows().map(|row| json!(row)) {
        out.write_record(columns.iter().map(|column| cell(row[column].as_str().unwrap_or_default())))?;
    }
    Ok(out.into_inner()?)
}

/// A spreadsheet takes a cell that begins with one of these for a formula, and an RBAC object can have such a name.
/// Where the separator is `;`, a cell begins after each of those too, whatever is quoted.
fn cell(text: &str) -> String {
    let guarded = |piece: &str| {
        let is_formula =
            piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(['=', '+', '-', '@']);
        format!("{}{}", if is_formula { "'" } else { "" }, printable(piece))
    };
    text.split(';').map(guarded).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_separator_makes_a_formula_of_a_name(name in "[a;,\"=+@ \t\r\n-]{0,8}") {
            let mut out = csv::Writer::from_writer(Vec::new());
            out.write_record(["a", &cell(&name), "b"]).unwrap();
            let line = out.into_inner().unwrap();
            for separator in *b",;\t" {
                let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(separator).from_reader(&line[..]);
                for cell in &reader.records().next().unwrap().unwrap() {
                    prop_assert!(!cell.trim_start().starts_with(['=', '+', '-', '@']), "{cell:?}");
                }
            }
        }
    }
}
