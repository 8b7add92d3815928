//! Reads the JSON of an earlier audit: whole, or as jq leaves it, which is a list of findings or one after the other.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::cli::terminal::warn;
use crate::findings::Class;
use crate::findings::review::Saved;
use crate::model::GroupKind;
use crate::model::text::clip;

/// About 100,000 findings.
const MAX_FILE: usize = 64 << 20;
/// A filter can make each finding much smaller.
const MAX_FINDINGS: usize = 500_000;
const UNKNOWN_SHOWN: usize = 5;

#[derive(Debug, Default, PartialEq)]
pub struct SavedAudit {
    pub findings: Vec<Saved>,
    /// Whether the file holds nothing at all, as after a filter that matched nothing, or an audit that failed.
    pub is_blank: bool,
    /// The API server's address, and the time. A filter may have dropped them.
    pub cluster: Option<String>,
    pub time: Option<String>,
    /// Names of findings that a later version may know.
    unknown: BTreeSet<String>,
    entries: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(borrow, default, deserialize_with = "present")]
    finding: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    uid: Option<&'a RawValue>,
    /// Null is the same as none.
    #[serde(borrow)]
    group: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    api_version: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    kind: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    namespace: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    name: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Whole<'a> {
    #[serde(borrow)]
    findings: Option<&'a RawValue>,
    #[serde(borrow)]
    cluster: Option<&'a RawValue>,
    #[serde(borrow)]
    time: Option<&'a RawValue>,
}

/// Tells a null from a field that is missing.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

pub fn title(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

/// `-` is standard input, which is read on another thread, so that Ctrl-C ends a wait for a pipe.
pub async fn load(path: &Path) -> anyhow::Result<SavedAudit> {
    let title = title(path);
    let path = path.to_owned();
    let read = tokio::task::spawn_blocking(move || {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    let bytes = read.await?.with_context(|| format!("cannot read {title}"))?;
    let audit = parse(&bytes).with_context(|| format!("{title} is not what `tether audit -o json` prints"))?;
    for name in &audit.unknown {
        warn(format!("{title}: {name:?} is no finding; its entries are skipped"));
    }
    Ok(audit)
}

fn parse(bytes: &[u8]) -> anyhow::Result<SavedAudit> {
    ensure!(bytes.len() <= MAX_FILE, "it is larger than the limit of {} MiB; filter the audit", MAX_FILE >> 20);
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut audit = SavedAudit { is_blank: text.trim().is_empty(), ..SavedAudit::default() };
    for document in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let document = document.context("it is not valid JSON")?;
        match document.get().chars().next() {
            Some('[') => audit.add_list(document)?,
            Some('{') => audit.add_object(document)?,
            _ => bail!("it holds something other than findings"),
        }
    }
    Ok(audit)
}

impl SavedAudit {
    fn add_object(&mut self, object: &RawValue) -> anyhow::Result<()> {
        let whole: Whole = serde_json::from_str(object.get())?;
        let Some(findings) = whole.findings else { return self.add(object) };
        let text = |field: Option<&RawValue>| serde_json::from_str(field?.get()).ok();
        self.cluster = text(whole.cluster);
        self.time = text(whole.time);
        self.add_list(findings)
    }

    /// Stops at the first entry that is wrong.
    fn add_list(&mut self, list: &RawValue) -> anyhow::Result<()> {
        ensure!(list.get().starts_with('['), "its findings are no list");
        let mut refusal = None;
        let entries = Entries { audit: self, refusal: &mut refusal };
        let read = serde_json::Deserializer::from_str(list.get()).deserialize_seq(entries);
        read.map_err(|error| refusal.unwrap_or_else(|| error.into()))
    }

    fn add(&mut self, entry: &RawValue) -> anyhow::Result<()> {
        self.entries += 1;
        let number = self.entries;
        ensure!(number <= MAX_FINDINGS, "it holds more than the limit of {MAX_FINDINGS} findings; filter the audit");
        ensure!(entry.get().starts_with('{'), "entry {number} is {}, and no finding", clip(entry.get(), 40));
        let entry: Entry = serde_json::from_str(entry.get()).with_context(|| format!("entry {number}"))?;
        let text = |name: &str, field: &RawValue| {
            serde_json::from_str::<String>(field.get()).map_err(|_| {
                anyhow!("entry {number} has \"{name}\": {}, where text is expected", clip(field.get(), 40))
            })
        };
        let required = |name: &str, field: Option<&RawValue>| {
            text(name, field.with_context(|| format!("entry {number} lacks the field \"{name}\""))?)
        };
        let optional = |name: &str, field: Option<&RawValue>| field.map(|field| text(name, field)).transpose();
        let finding = required("finding", entry.finding)?;
        let uid = required("uid", entry.uid)?;
        let group = optional("group", entry.group)?;
        let api_version = optional("apiVersion", entry.api_version)?.unwrap_or_default();
        let kind = GroupKind::of(&api_version, &optional("kind", entry.kind)?.unwrap_or_default());
        let namespace = optional("namespace", entry.namespace)?.unwrap_or_default();
        let name = optional("name", entry.name)?.unwrap_or_default();
        match Class::named(finding.trim()) {
            Some(class) => self.findings.push(Saved { class, uid, group, kind, namespace, name }),
            None if self.unknown.len() < UNKNOWN_SHOWN => drop(self.unknown.insert(clip(&finding, 60))),
            None => {}
        }
        Ok(())
    }
}

/// Adds the entries of a list one by one, so that none is in memory before it has been checked.
struct Entries<'a> {
    audit: &'a mut SavedAudit,
    refusal: &'a mut Option<anyhow::Error>,
}

impl<'de> Visitor<'de> for Entries<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of findings")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(entry) = list.next_element::<&RawValue>()? {
            if let Err(refusal) = self.audit.add(entry) {
                *self.refusal = Some(refusal);
                return Err(A::Error::custom("an entry is wrong"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: &str = r#"{"finding": "Abandoned", "uid": "1", "kind": "Secret", "name": "é", "created": null}"#;

    #[test]
    fn it_is_read_whole_or_filtered_and_as_windows_saves_it() {
        let whole = format!("{{\"complete\": true,\r\n\"findings\": [{ROW}, {ROW}]}}\r\n");
        let expected = parse(whole.as_bytes()).unwrap();
        assert_eq!(expected.findings.iter().map(|entry| &*entry.name).collect::<Vec<_>>(), ["é"; 2]);
        let utf16 = format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [
            format!("[{ROW},{ROW}]").into(),
            format!("{ROW}\n{ROW}\n").into(),
            format!("\u{feff}{whole}").into_bytes(),
            utf16,
        ] {
            assert_eq!(parse(&bytes).unwrap(), expected);
        }
        assert!(parse(b" \n").unwrap().is_blank && !parse(b"[]").unwrap().is_blank);
    }

    #[test]
    fn anything_else_is_refused_at_the_first_wrong_entry_and_field() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        for (text, cause) in [
            ("null", "something other than findings"),
            ("{}", r#"entry 1 lacks the field "finding""#),
            (r#"{"findings": 1}"#, "no list"),
            (r#"[{"finding": "Stuck"}]"#, r#"entry 1 lacks the field "uid""#),
            (r#"{"finding": "Stuck", "uid": "1", "namespace": null}"#, r#"entry 1 has "namespace": null"#),
            (&format!("[{ROW},0,null]"), "entry 2 is 0"),
            ("finding,uid", "not valid JSON"),
            (&ROW[..30], "not valid JSON"),
            (&deep, "entry 1 is [[["),
        ] {
            let refusal = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
