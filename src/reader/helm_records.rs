//! Reads a Helm release's record: a Secret or a ConfigMap that holds base64 of gzip of JSON.
//!
//! A record has the release's values and rendered Secrets. Only names leave this file, and no error quotes a record.

use std::borrow::Borrow;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use super::Reader;
use crate::document::documents;
use crate::helm_release::{HelmRelease, Hook, Part};
use crate::model::Object;

/// The most that a record may inflate to. It is stored in 1 MiB at most, and real ones grow about tenfold.
const MAX_INFLATED: usize = 64 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    name: String,
    namespace: String,
    version: u64,
    info: Info,
    chart: Chart,
    manifest: String,
    hooks: Option<Vec<StoredHook>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chart {
    files: Option<Vec<File>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    name: String,
    data: Option<String>,
}

#[derive(Deserialize)]
struct StoredHook {
    #[serde(default)]
    manifest: String,
    #[serde(flatten)]
    hook: Hook,
}

/// Of the records of one release, the one with the highest revision.
pub fn newest_helm_record<R: Borrow<Object>>(records: &[R]) -> Option<&R> {
    let revision = |record: &Object| record.labels.get("version")?.parse::<u64>().ok();
    records.iter().max_by_key(|record| revision((*record).borrow()))
}

impl Reader {
    /// What the revision in `record` declares. This reads a Secret's data. `Err` is a sentence that names the record.
    pub async fn helm_release(&self, record: &Object) -> Result<HelmRelease, String> {
        let unreadable = |why: &str| format!("the Helm record {} cannot be read: {why}", record.reference());
        let body: Value = match self.cluster.read(&record.kind, &record.namespace, &record.name).await {
            Ok(Some(body)) => body,
            Ok(None) => return Err(unreadable("it has just been deleted")),
            Err(failure) => return Err(unreadable(&failure.to_string())),
        };
        let text = body["data"]["release"].as_str().ok_or_else(|| unreadable("it has no key `release`"))?;
        let mut encoded = text.as_bytes().to_vec();
        if record.kind.id.is("", "Secret") {
            encoded = from_base64(&encoded).map_err(|why| unreadable(&why))?;
        }
        decode(&encoded).map_err(|why| unreadable(&why))
    }
}

fn from_base64(encoded: &[u8]) -> Result<Vec<u8>, String> {
    BASE64_STANDARD.decode(encoded).map_err(|_| "it is not base64".to_owned())
}

fn inflate(packed: Vec<u8>) -> Result<Vec<u8>, String> {
    // Helm also takes a record that is not compressed.
    if !packed.starts_with(&GZIP_MAGIC) {
        return Ok(packed);
    }
    let mut json = Vec::new();
    let mut bounded = GzDecoder::new(&packed[..]).take(MAX_INFLATED as u64 + 1);
    bounded.read_to_end(&mut json).map_err(|_| "its gzip stream is damaged".to_owned())?;
    if json.len() > MAX_INFLATED {
        return Err(format!("it inflates to more than the limit of {} MiB", MAX_INFLATED >> 20));
    }
    Ok(json)
}

fn decode(encoded: &[u8]) -> Result<HelmRelease, String> {
    let json = inflate(from_base64(encoded)?)?;
    let stored: Stored = serde_json::from_slice(&json).map_err(|_| "it is not the JSON of a release".to_owned())?;
    drop(json);
    if stored.name.is_empty() {
        return Err("it names no release".to_owned());
    }
    let mut release = HelmRelease::new(&stored.name, &stored.namespace, stored.version, &stored.info.status);
    declare_all(&mut release, &stored.manifest, &Part::Manifest)?;
    for StoredHook { manifest, hook } in stored.hooks.unwrap_or_default() {
        declare_all(&mut release, &manifest, &Part::Hook(hook))?;
    }
    for file in stored.chart.files.unwrap_or_default() {
        let name = file.name.to_lowercase();
        if name.starts_with("crds/") && [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending)) {
            let text = from_base64(file.data.unwrap_or_default().as_bytes())?;
            declare_all(&mut release, &String::from_utf8_lossy(&text), &Part::Crds)?;
        }
    }
    Ok(release)
}

/// Like Helm, it splits the text at `---` before it parses, so that one document at a time is in memory.
fn declare_all(release: &mut HelmRelease, manifests: &str, part: &Part) -> Result<(), String> {
    for manifest in manifests.split("\n---") {
        let parsed = documents(manifest.as_bytes()).map_err(|_| "a manifest in it is not valid YAML".to_owned())?;
        for document in &parsed {
            release.declare(document, part);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;
    use serde_json::json;

    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn decoded(bytes: &[u8]) -> Result<HelmRelease, String> {
        decode(BASE64_STANDARD.encode(bytes).as_bytes())
    }

    #[test]
    fn the_manifest_the_hooks_and_the_crds_are_read() {
        let yaml = |name: &str| format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n");
        let file = |path: &str, name: &str| json!({"name": path, "data": BASE64_STANDARD.encode(yaml(name))});
        let record = json!({
            "name": "web", "namespace": "shop", "version": 3, "info": {"status": "deployed"},
            "manifest": format!("---\n# Source: a\n{}---\n# nothing\n---\n{}", yaml("a"), yaml("b")),
            "hooks": [{"manifest": yaml("c"), "events": ["pre-install"], "last_run": {}}],
            "chart": {"files": [file("crds/d.yaml", "d"), file("crds/README.md", "e"), file("f.yaml", "f")]},
        });
        let release = decoded(&gzip(record.to_string().as_bytes())).unwrap();
        assert_eq!(Ok(&release), decoded(record.to_string().as_bytes()).as_ref());
        assert_eq!((release.revision, &*release.status), (3, "deployed"));
        let hook = Part::Hook(Hook { events: vec!["pre-install".into()], ..Hook::default() });
        let declared: Vec<_> = release.declared().map(|(name, part)| (&*name.name, part)).collect();
        assert_eq!(declared, [("a", &Part::Manifest), ("b", &Part::Manifest), ("c", &hook), ("d", &Part::Crds)]);
    }

    #[test]
    fn a_bad_record_is_refused_without_a_word_of_it() {
        let bomb = gzip(&vec![b' '; MAX_INFLATED + 1]);
        let cut = gzip(b"{\"name\": \"hunter2\"}");
        for (record, why) in [
            (&bomb[..], "it inflates to more than the limit of 64 MiB"),
            (&cut[..cut.len() - 9], "its gzip stream is damaged"),
            (br#"{"version": "hunter2"}"#, "it is not the JSON of a release"),
            (b"{}", "it names no release"),
            (br#"{"name": "a", "manifest": "password: *hunter2"}"#, "a manifest in it is not valid YAML"),
        ] {
            assert_eq!(decoded(record).unwrap_err(), why);
        }
        assert_eq!(decode(b"hunter2!").unwrap_err(), "it is not base64");
    }
}
