//! An audit as one page that needs no other file, and reads in full without its script.

use base64::Engine;
use sha2::{Digest, Sha256};

use super::report::{Group, Report, Row};
use crate::model::text::printable;

const STYLE: &str = "
:root { color-scheme: light dark; --line: #8884; --dim: light-dark(#555, #aaa); --bad: light-dark(#b42318, #ff8a80) }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 84rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { font-size: 1.05rem; margin: 1.5rem 0 .4rem }
.dim, thead th { color: var(--dim); font-weight: normal } .incomplete h2 { color: var(--bad) }
.totals { display: flex; flex-wrap: wrap; gap: 0 3rem } .totals div { flex: 1 1 14rem; max-height: 18rem; overflow: auto }
.totals td:last-child { text-align: right; width: 4rem }
table { border-collapse: collapse; width: 100% } #findings { table-layout: fixed; min-width: 48rem } main { overflow-x: auto }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem .3rem 0; border-bottom: 1px solid var(--line); overflow-wrap: anywhere }
tbody th { padding-top: 1.1rem } #findings thead th:first-child { width: 7.5rem }
code { font-size: .86em; user-select: all } input { font: inherit; padding: .35rem .5rem; width: min(30rem, 90%) }
";

const SCRIPT: &str = "
const filter = document.getElementById('filter');
filter.addEventListener('input', () => {
  const words = filter.value.toLowerCase().split(/\\s+/);
  let shown = 0;
  for (const { rows: [owner, ...rows] } of document.getElementById('findings').tBodies) {
    for (const row of rows) {
      const text = [owner, ...row.cells].map(part => part.textContent).join(' ').toLowerCase();
      row.hidden = !words.every(word => text.includes(word));
      shown += row.hidden ? 0 : 1;
    }
    owner.hidden = rows.every(row => row.hidden);
  }
  document.getElementById('shown').textContent = shown + ' shown';
});
";

fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn table<T: ToString>(title: &str, rows: impl IntoIterator<Item = (impl AsRef<str>, T)>) -> String {
    let row =
        |(name, value): (_, T)| format!("<tr><td>{}<td>{}", escape(AsRef::as_ref(&name)), escape(&value.to_string()));
    format!("<div><h2>{title}</h2><table>{}</table></div>\n", rows.into_iter().map(row).collect::<String>())
}

fn group(group: &Group) -> String {
    let row = |row: &Row| {
        let created =
            row.created.map(|created| format!("<br><span class=dim>created {created}</span>")).unwrap_or_default();
        let [object, message, fix] = [&row.reference(), &row.message, &row.fix].map(|text| escape(text));
        format!("<tr><td>{:?}<td>{object}{created}<td>{message}<td><code>{fix}</code>\n", row.finding)
    };
    let rows: String = group.rows.iter().map(row).collect();
    format!("<tbody><tr><th colspan=4 scope=rowgroup>Owner {}\n{rows}</tbody>\n", escape(&group.owner))
}

fn findings(report: &Report) -> String {
    let namespace =
        |row: &Row| if row.namespace.is_empty() { "(cluster scope)".to_owned() } else { row.namespace.clone() };
    let totals = [
        table("By finding", report.totals(|row| format!("{:?}", row.finding))),
        table("By namespace", report.totals(namespace)),
        table("By kind", report.totals(|row| row.id().to_string())),
    ];
    format!(
        "<section class=totals>\n{}</section>\n<h2>Findings by owner</h2>\n\
         <input id=filter type=search aria-label=Filter placeholder=\"Filter by finding, kind, namespace, name or owner\">\n\
         <output id=shown class=dim></output>\n\
         <main><table id=findings><thead><tr><th>Finding<th>Object<th>Why<th>Fix</thead>\n{}</table></main>\n\
         <script>{SCRIPT}</script>\n",
        totals.concat(),
        report.groups.iter().map(group).collect::<String>(),
    )
}

pub fn page(report: &Report, server: &str) -> String {
    let script = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT));
    let mut page = format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport content=\"width=device-width\">\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}'\">\n\
         <title>kube-tether audit</title>\n<style>{STYLE}</style>\n<h1>kube-tether audit</h1>\n\
         <p class=dim>{}, {:.0}</p>\n<p>{}</p>\n",
        escape(server),
        jiff::Timestamp::now(),
        escape(&report.summary()),
    );
    if !report.unreadable.is_empty() {
        page += &format!("<section class=incomplete>{}</section>\n", table("Could not be read", report.unreadable));
    }
    if !report.groups.is_empty() {
        page += &findings(report);
    }
    page + "</html>\n"
}
