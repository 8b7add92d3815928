//! The credentials that an object's annotations select. No error holds a selected value.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use wildmatch::WildMatch;

use super::jsonpath;

const PLAIN: &str = "template.openshift.io/expose-";
const ENCODED: &str = "template.openshift.io/base64-expose-";

/// The credentials of one bind, and what it has cost to select them.
#[derive(Default)]
pub struct Credentials {
    pub values: BTreeMap<String, String>,
    bytes: usize,
    budget: jsonpath::Budget,
}

struct Exposure<'a> {
    annotation: &'a str,
    name: &'a str,
    path: &'a str,
}

fn exposures(object: &Value) -> impl Iterator<Item = Exposure<'_>> {
    object["metadata"]["annotations"].as_object().into_iter().flatten().filter_map(|(annotation, path)| {
        let name = annotation.strip_prefix(PLAIN).or(annotation.strip_prefix(ENCODED))?;
        Some(Exposure { annotation, name, path: path.as_str()? })
    })
}

pub fn is_exposing(object: &Value) -> bool {
    exposures(object).next().is_some()
}

/// Those of a template's `objects` that an object of this kind and name can have come of.
pub fn origins<'a>(objects: &'a [Value], kind: &str, name: &str) -> Vec<&'a Value> {
    // What lies between the first parameter and the last can be anything.
    let fits = |written: &str, text: &str| match (written.find("${"), written.rfind('}')) {
        (Some(start), Some(end)) if start < end => {
            WildMatch::new(&format!("{}*{}", &written[..start], &written[end + 1..])).matches(text)
        }
        _ => written == text,
    };
    let mut found = Vec::new();
    for object in objects {
        let has_the_name = object["metadata"]["name"].as_str().is_none_or(|written| fits(written, name));
        if has_the_name && object["kind"].as_str().is_some_and(|written| fits(written, kind)) {
            found.push(object);
        }
        if let Some(items) = object["items"].as_array() {
            found.extend(origins(items, kind, name));
        }
    }
    found
}

/// Gives an object that was made again without its annotations those that the template has for it.
pub fn annotate_as_in_template(object: &mut Value, origins: &[&Value]) -> Result<(), String> {
    if origins.is_empty() || !origins.iter().all(|origin| is_exposing(origin)) {
        return Ok(());
    }
    let has_parameters = |origin: &Value| {
        exposures(origin).any(|exposure| exposure.annotation.contains("${") || exposure.path.contains("${"))
    };
    match origins {
        [origin] if !has_parameters(origin) => {
            for Exposure { annotation, path, .. } in exposures(origin) {
                object["metadata"]["annotations"][annotation] = path.into();
            }
            Ok(())
        }
        _ => Err(format!("it was made again without the template's annotations {PLAIN}*; put them back")),
    }
}

pub fn collect(object: &Value, credentials: &mut Credentials) -> Result<(), String> {
    // These fields hold bytes, which are in base64 only because JSON has no other way to carry them.
    let binary = match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some("v1"), Some("Secret")) => object["data"].as_object(),
        (Some("v1"), Some("ConfigMap")) => object["binaryData"].as_object(),
        _ => None,
    };
    let binary: HashSet<_> = binary.into_iter().flat_map(|fields| fields.values()).map(std::ptr::from_ref).collect();
    let bytes_of = |node: &Value| {
        let text = match node {
            Value::String(text) => Cow::Borrowed(text.as_str()),
            other => other.to_string().into(),
        };
        let is_binary = binary.contains(&std::ptr::from_ref(node));
        if is_binary && let Ok(bytes) = BASE64_STANDARD.decode(&*text) {
            return bytes;
        }
        text.as_bytes().to_vec()
    };
    for Exposure { annotation, name, path } in exposures(object) {
        let bytes = jsonpath::render(path, object, &bytes_of, &mut credentials.budget);
        let bytes = bytes.map_err(|why| format!("{annotation} {why}"))?;
        let value = if annotation.starts_with(ENCODED) {
            BASE64_STANDARD.encode(bytes)
        } else {
            String::from_utf8(bytes)
                .map_err(|_| format!("{annotation} selects bytes that are not text; use {ENCODED}{name}"))?
        };
        credentials.bytes += name.len() + value.len();
        if credentials.values.insert(name.to_owned(), value).is_some() {
            return Err(format!("{name} is exposed twice; rename one of the annotations"));
        }
        if credentials.bytes > jsonpath::OUTPUT_BYTES {
            return Err("the credentials are over the limit of 1 MiB".into());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of_secret(annotations: Value) -> Result<Value, String> {
        let data = json!({"text": "aHVudGVyMg==", "bytes": "/wA="});
        let metadata = json!({"name": "abcd", "annotations": annotations});
        let mut credentials = Credentials::default();
        collect(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}), &mut credentials)?;
        Ok(json!(credentials.values))
    }

    #[test]
    fn only_a_secrets_data_is_decoded() {
        let annotations =
            json!({format!("{PLAIN}a"): "{.metadata.name}:{.data.text}", format!("{ENCODED}b"): "{.data.bytes}"});
        assert_eq!(of_secret(annotations), Ok(json!({"a": "abcd:hunter2", "b": "/wA="})));
    }

    #[test]
    fn no_credential_is_mangled_or_overwritten() {
        assert!(of_secret(json!({format!("{PLAIN}a"): "{.data.bytes}"})).unwrap_err().contains("use template."));
        let twice = json!({format!("{PLAIN}a"): "x", format!("{ENCODED}a"): "y"});
        assert!(of_secret(twice).unwrap_err().contains("twice"));
    }

    #[test]
    fn the_paths_of_a_bind_share_one_budget_and_long_strings_cost_more() {
        let collected = |path: &str, count: usize| {
            let annotations: BTreeMap<_, _> = (0..count).map(|n| (format!("{PLAIN}{n}"), path)).collect();
            let object =
                json!({"metadata": {"annotations": annotations}, "list": vec![1; 1000], "big": "x".repeat(10_000)});
            collect(&object, &mut Credentials::default())
        };
        let scan = "{.list[0]}{.list[?(@==2)]}";
        assert_eq!(collected(scan, 10), Ok(()));
        for (path, count) in [(scan, 200), ("{.list[0]}{.list[?($.big<$.big)]}", 1)] {
            assert!(collected(path, count).unwrap_err().contains("too many nodes"), "{path}");
        }
    }

    #[test]
    fn an_unread_object_is_recognized_through_its_parameters() {
        let metadata = json!({"name": "${NAME}-login", "annotations": {format!("{PLAIN}a"): "x"}});
        let objects = [json!({"kind": "List", "items": [{"kind": "Secret", "metadata": metadata}]})];
        assert_eq!(origins(&objects, "Secret", "db-login"), [&objects[0]["items"][0]]);
        assert!(origins(&objects, "Secret", "db-tls").is_empty());
        assert!(origins(&objects, "ConfigMap", "db-login").is_empty());
    }
}
