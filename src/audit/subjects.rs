//! Lists the objects that the checks look at, each with those fields of its body that a check has asked for.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use serde_json::value::RawValue;

use crate::cluster::WithBody;
use crate::findings::{Body, Subject, Wanted, fields_of};
use crate::model::{Kind, Object, Uid};
use crate::reader::{Reader, Scan, Unlisted};

const LISTS_AT_ONCE: usize = 8;

/// The wanted objects of each kind, or else all of them. Only those count that `scan` has met, so that each is older than
/// any list of owners that was made since. What cannot be read is noted in `scan`.
pub async fn list(
    reader: &Reader,
    kinds: Vec<(&Arc<Kind>, Option<&Wanted>)>,
    fallback: Option<&str>,
    scan: &mut Scan,
) -> Vec<Subject> {
    let mut lists = Vec::new();
    for (kind, wanted) in kinds {
        lists.push(async move { (kind, list_kind(reader, kind, wanted, fallback).await) });
    }
    let mut lists = futures::stream::iter(lists).buffer_unordered(LISTS_AT_ONCE);
    let mut all = Vec::new();
    while let Some((kind, (subjects, result))) = lists.next().await {
        all.extend(subjects.into_values().filter(|subject| scan.namespace_of(&subject.object.uid).is_some()));
        if let Err(unlisted) = result {
            scan.note_unlisted(kind, unlisted);
        }
    }
    all
}

async fn list_kind(
    reader: &Reader,
    kind: &Arc<Kind>,
    wanted: Option<&Wanted>,
    fallback: Option<&str>,
) -> (HashMap<Uid, Subject>, Result<(), Unlisted>) {
    let fields = fields_of(&kind.id);
    let selector = wanted.and_then(Wanted::selector);
    let mut subjects = HashMap::new();
    let mut keep = |object: Object, json: Option<&RawValue>| {
        if wanted.is_none_or(|wanted| wanted.includes(&object)) {
            let body = json.map(|json| Body::pick(json, &fields)).unwrap_or_default();
            subjects.insert(object.uid.clone(), Subject { object: Arc::new(object), body });
        }
    };
    let result = if fields.is_empty() {
        reader.list_patiently(kind, fallback, selector.as_deref(), |object| keep(object, None)).await
    } else {
        let each = |whole: WithBody<Box<RawValue>>| keep(whole.object, Some(&whole.body));
        reader.list_patiently(kind, fallback, selector.as_deref(), each).await
    };
    (subjects, result)
}
