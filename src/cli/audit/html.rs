//! An audit as one page that needs no other file, and reads in full without its script.

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::formats::unreadable;
use super::report::{Group, Report};
use super::rows::Row;
use crate::model::text::printable;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// A larger group starts folded.
const MOST_UNFOLDED: usize = 12;

pub fn page(report: &Report) -> String {
    let script = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT));
    let policy = format!("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}'");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy" content=(policy);
                title { "kube-tether audit" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "kube-tether audit" }
                p.dim { @if report.clusters.is_empty() { (printable(&report.server)) ", " } (format!("{:.0}", report.time)) }
                p { strong { (report.summary()) } }
                @if let Some(partial) = report.partial_view() { p.incomplete { (printable(&partial)) } }
                @if let Some(terminating) = report.terminating() { p { (terminating) } }
                (list("By cluster", report.by_cluster()))
                @if report.rows().next().is_some() { (findings(report)) }
                (list("Unverified", report.unverified()))
                (list("What the proofs cannot see", report.blind_spots()))
                div.incomplete { (list("Could not be read", unreadable(report))) }
                (list("Checked", report.checked.clone()))
            }
        }
    };
    page.into_string() + "\n"
}

fn list(title: &str, lines: Vec<impl AsRef<str>>) -> Markup {
    html! {
        @if !lines.is_empty() {
            h2 { (title) }
            ul { @for line in &lines { li { (printable(line.as_ref())) } } }
        }
    }
}

fn findings(report: &Report) -> Markup {
    let namespace =
        |row: &Row| if row.namespace.is_empty() { "(cluster scope)".to_owned() } else { row.namespace.clone() };
    let totals = [
        ("By finding", report.totals(|row| format!("{:?}", row.finding))),
        ("By tool", report.totals(|row| row.tool.to_owned())),
        ("By namespace", report.totals(namespace)),
        ("By kind", report.totals(|row| row.kind.clone())),
    ];
    html! {
        div.totals {
            @for (title, totals) in totals {
                div {
                    h2 { (title) }
                    table { @for (name, count) in totals { tr { td { (printable(&name)) } td { (count) } } } }
                }
            }
        }
        h2 { "Findings by owner" }
        input #filter type="search" aria-label="Filter" placeholder="Filter by finding, tool, kind, namespace, name or owner";
        output #shown .dim {}
        main { @for each in report.groups() { (group(each)) } }
        script { (PreEscaped(SCRIPT)) }
    }
}

fn group(group: &Group) -> Markup {
    html! {
        details.harmful[group.is_harmful()] open[group.rows.len() <= MOST_UNFOLDED] {
            summary { (printable(&group.heading())) }
            @for section in group.sections() {
                section {
                    @if let Some(why) = section.why { p { (printable(why)) } }
                    @if !section.fix.is_empty() { p { code { (printable(section.fix)) } } }
                    table {
                        @for row in section.rows {
                            tr data-tool=(row.tool) {
                                td { (format!("{:?}", row.finding)) }
                                td { (printable(&row.reference())) " " span.dim { (printable(&row.shown.remark)) } }
                                td.dim { @if let Some(created) = row.created { (created.strftime("%F")) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
