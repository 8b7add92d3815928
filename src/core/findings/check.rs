//! What a check is, and what it is given.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Finding;
use super::cases::LetGo;
use super::checks::CHECKS;
use crate::facts::Facts;
use crate::model::{GroupKind, Object, OwnerLink, Uid};
use crate::other_tools::argo::TrackingLabels;
use crate::other_tools::{self, ToolMark};
use crate::plan::Protection;

/// One rule of the audit.
pub struct Check {
    pub candidates: Candidates,
    /// It runs again and again, until `Facts` has an answer to all that it asks. It is not shown what is terminating,
    /// what is in a terminating Namespace, or what a provider manages.
    pub judge: fn(&Subject, &Context, &Facts) -> Option<Finding>,
}

impl Check {
    pub(super) fn reads_bodies(&self) -> bool {
        matches!(self.candidates, Candidates::Kinds { .. })
    }
}

/// The objects that a check looks at. The audit keeps them in memory.
pub enum Candidates {
    /// All of these kinds, given as group and kind. Their bodies are read, and the `fields` at these JSON pointers kept.
    Kinds { kinds: &'static [(&'static str, &'static str)], fields: &'static [&'static str] },
    /// Those that this function picks by their metadata.
    Matching(fn(&Object) -> bool),
    /// Those that the [`super::Survey`] nominates. It remembers little of each, because they can be most of a cluster.
    Nominated,
}

impl Candidates {
    pub(super) fn include(&self, object: &Object) -> bool {
        match self {
            Self::Kinds { .. } => !self.fields_of(&object.kind.id).is_empty(),
            Self::Matching(picks) => picks(object),
            Self::Nominated => true,
        }
    }

    fn fields_of(&self, kind: &GroupKind) -> &'static [&'static str] {
        match self {
            Self::Kinds { kinds, fields } if kinds.iter().any(|(group, name)| kind.is(group, name)) => fields,
            _ => &[],
        }
    }
}

/// The fields that any check reads in the bodies of `kind`. Without any, metadata is enough.
pub fn fields_of(kind: &GroupKind) -> Vec<&'static str> {
    CHECKS.iter().flat_map(|check| check.candidates.fields_of(kind)).copied().collect()
}

/// An object that is being checked.
#[derive(Clone, Debug)]
pub struct Subject {
    pub object: Arc<Object>,
    pub body: Body,
}

impl Subject {
    pub fn of_metadata(object: Arc<Object>) -> Self {
        Self { object, body: Body::default() }
    }
}

/// Some fields of an object's JSON. They are kept as text, which takes a tenth of the memory.
#[derive(Clone, Debug, Default)]
pub struct Body(Box<str>);

impl Body {
    /// The fields of `json` at these pointers. The rest, such as a CRD's schema, is never parsed.
    pub fn pick(json: &RawValue, pointers: &[&str]) -> Self {
        let mut body = Value::Null;
        for pointer in pointers {
            let path = || pointer.split('/').skip(1);
            let Some(field) = path().try_fold(json, member) else { continue };
            let place = path().fold(&mut body, |place, key| &mut place[key]);
            *place = serde_json::from_str(field.get()).unwrap_or_default();
        }
        Self(body.to_string().into())
    }

    /// Null if no body was read.
    pub fn parse(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

fn member<'a>(object: &'a RawValue, key: &str) -> Option<&'a RawValue> {
    serde_json::from_str::<HashMap<String, &RawValue>>(object.get()).ok()?.remove(key)
}

/// The settings of one audit, and what it has learned of the cluster as a whole.
#[derive(Clone, Debug)]
pub struct Context {
    /// The API server's time.
    pub now: Timestamp,
    pub stuck_after: Duration,
    /// Whether the manifests in Helm's records may be read.
    pub reads_releases: bool,
    pub tracking: TrackingLabels,
    pub(super) protection: Arc<Protection>,
    /// The ways of naming an owner that say more than a tool's own mark does.
    pub(super) links: Vec<OwnerLink>,
    /// The namespaces that hold something that Velero restored.
    pub(super) restored_into: HashSet<Box<str>>,
    pub(super) terminating_namespaces: HashSet<Box<str>>,
    /// The namespaces in which the scan met objects, although it did not meet the Namespace.
    pub(super) unseen_namespaces: HashSet<Box<str>>,
    /// The values of `app.kubernetes.io/instance` on objects whose owner is not proven gone.
    pub(super) live_instances: HashSet<Box<str>>,
    /// The Helm releases that have no record, but look alive.
    pub(super) unrecorded_releases: HashSet<ToolMark>,
    /// What an owner that is gone has let go of.
    pub(super) let_go: HashMap<Uid, LetGo>,
}

impl Context {
    /// `links` are all the ways in which objects name the owners of policies.
    pub fn new(now: Timestamp, stuck_after: Duration, protection: Arc<Protection>, links: &[OwnerLink]) -> Self {
        Self {
            now,
            stuck_after,
            reads_releases: false,
            tracking: TrackingLabels::default(),
            protection,
            links: links.iter().filter(|link| !other_tools::is_read_from_a_mark(link)).cloned().collect(),
            restored_into: HashSet::new(),
            terminating_namespaces: HashSet::new(),
            unseen_namespaces: HashSet::new(),
            live_instances: HashSet::new(),
            unrecorded_releases: HashSet::new(),
            let_go: HashMap::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_body_keeps_only_the_fields_that_were_asked_for() {
        let whole = json!({"spec": {"a": [1], "b": 2, "c": 3}, "status": "text", "data": {"password": "x"}});
        let whole = serde_json::value::to_raw_value(&whole).unwrap();
        let body = Body::pick(&whole, &["/spec/a", "/spec/b", "/spec/absent", "/status/phase"]);
        assert_eq!(body.parse(), json!({"spec": {"a": [1], "b": 2}}));
        assert_eq!(Body::default().parse(), Value::Null);
    }
}
