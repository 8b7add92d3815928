//! An audit as a table, as JSON and as CSV.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::report::Report;
use crate::cli::terminal::Page;
use crate::model::text::{age, printable};

const COLUMNS: [&str; 10] =
    ["finding", "apiVersion", "kind", "namespace", "name", "uid", "created", "ownerUid", "message", "fix"];

pub fn table(report: &Report) -> Page {
    let (mut page, now) = (Page::default(), Timestamp::now());
    for group in &report.groups {
        page.line(format!("Owner {}", group.owner));
        for rows in group.rows.chunk_by(|a, b| a.finding == b.finding && a.message == b.message) {
            for row in rows {
                let created = row.created.map(|created| age(now.duration_since(created))).unwrap_or_default();
                page.row(&[&format!("  {:?}", row.finding), &row.reference(), &created]);
            }
            page.line(format!("    why: {}", rows[0].message));
            for same in rows.chunk_by(|a, b| a.fix == b.fix) {
                page.line(format!("    fix: {}", same[0].fix));
            }
        }
        page.line("");
    }
    if !report.unreadable.is_empty() {
        page.line("Could not be read");
        for (kind, why) in report.unreadable {
            page.row(&[&format!("  {kind}"), why]);
        }
        page.line("");
    }
    page.line(report.summary());
    page
}

pub fn json(report: &Report) -> Value {
    json!({
        "complete": report.unreadable.is_empty(),
        "unreadable": report.unreadable.keys().collect::<Vec<_>>(),
        "unreadableBecause": report.unreadable,
        "findings": report.rows().collect::<Vec<_>>(),
    })
}

pub fn csv(report: &Report) -> anyhow::Result<Vec<u8>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    out.write_record(COLUMNS)?;
    for row in report.rows().map(|row| json!(row)) {
        out.write_record(COLUMNS.map(|column| cell(row[column].as_str().unwrap_or_default())))?;
    }
    Ok(out.into_inner()?)
}

/// A spreadsheet takes a cell that begins with one of these for a formula, and an RBAC object can have such a name.
fn cell(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", printable(text))
}
