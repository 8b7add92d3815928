//! Reads the JSON of an earlier audit: whole, or as jq leaves it, which is a list of findings or one after the other.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::audit::Saved;
use crate::cli::terminal::warn;
use crate::model::GroupKind;
use crate::model::text::clip;
use crate::plan::Finding;

/// About 100,000 findings.
const MAX_FILE: usize = 64 << 20;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// As text, because a later version may know more findings.
    finding: String,
    uid: String,
    group: Option<String>,
    #[serde(default)]
    api_version: String,
    #[serde(default)]
    kind: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    name: String,
}

/// `-` is standard input, which is read on another thread, so that Ctrl-C ends a wait for a pipe.
pub async fn load(path: &Path) -> anyhow::Result<Vec<Saved>> {
    let owned = path.to_owned();
    let is_stdin = path == Path::new("-");
    let read = tokio::task::spawn_blocking(move || {
        let source: Box<dyn Read> = if is_stdin { Box::new(std::io::stdin()) } else { Box::new(File::open(owned)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    let title = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let bytes = read.await?.with_context(|| format!("cannot read {title}"))?;
    let entries = parse(&bytes).with_context(|| format!("{title} is not what `tether audit -o json` prints"))?;
    let mut saved = Vec::new();
    let mut unknown = BTreeSet::new();
    for Entry { finding, uid, group, api_version, kind, namespace, name } in entries {
        match Finding::named(finding.trim()) {
            Some(finding) => {
                saved.push(Saved { finding, uid, group, kind: GroupKind::of(&api_version, &kind), namespace, name })
            }
            None => drop(unknown.insert(clip(&finding, 60))),
        }
    }
    unknown.iter().take(5).for_each(|name| warn(format!("{title}: {name:?} is no finding; its entries are skipped")));
    Ok(saved)
}

fn parse(bytes: &[u8]) -> anyhow::Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Whole<'a> {
        #[serde(borrow)]
        findings: Option<&'a RawValue>,
    }

    ensure!(bytes.len() <= MAX_FILE, "it is larger than the limit of {} MiB; filter the audit", MAX_FILE >> 20);
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    // A failed audit leaves such a file, which must not pass for a clean one.
    ensure!(!text.trim().is_empty(), "it is empty");
    let mut all = Vec::new();
    for document in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let document = document.context("it is not valid JSON")?.get();
        let list = match document.chars().next() {
            Some('[') => Some(document),
            Some('{') => serde_json::from_str::<Whole>(document)?.findings.map(RawValue::get),
            _ => bail!("it holds something other than findings"),
        };
        let rows: Vec<&RawValue> = match list {
            Some(list) => serde_json::from_str(list).ok().context("its findings are no list")?,
            None => vec![serde_json::from_str(document)?],
        };
        for row in rows {
            let saved = serde_json::from_str(row.get()).ok().filter(|_| row.get().starts_with('{'));
            all.push(
                saved.with_context(|| {
                    format!("entry {} is no object with `finding` and `uid` as text", all.len() + 1)
                })?,
            );
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: &str = r#"{"finding": "Abandoned", "uid": "1", "kind": "Secret", "name": "é", "created": null}"#;

    #[test]
    fn it_is_read_whole_or_filtered_and_as_windows_saves_it() {
        let whole = format!("{{\"complete\": true,\r\n\"findings\": [{ROW}, {ROW}]}}\r\n");
        let expected = parse(whole.as_bytes()).unwrap();
        assert_eq!(expected.iter().map(|entry| &*entry.name).collect::<Vec<_>>(), ["é"; 2]);
        let utf16 = format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [
            format!("[{ROW},{ROW}]").into(),
            format!("{ROW}\n{ROW}\n").into(),
            format!("\u{feff}{whole}").into_bytes(),
            utf16,
        ] {
            assert_eq!(parse(&bytes).unwrap(), expected);
        }
    }

    #[test]
    fn anything_else_is_refused_and_never_taken_for_no_findings() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        for text in [
            "",
            " \n",
            "null",
            "{}",
            r#"{"findings": 1}"#,
            r#"[{"finding": "Stuck"}]"#,
            "finding,uid",
            &ROW[..30],
            &deep,
        ] {
            assert!(parse(text.as_bytes()).is_err(), "{text:.40}");
        }
    }
}
