//! Which version of a kind to ask for. When a CRD's conversion webhook is gone, only the stored version can be read.

use std::sync::Arc;

use dashmap::DashMap;

use super::Failure;
use crate::model::{GroupKind, Kind, Origin};

/// The version that answered last, for each kind that has several.
#[derive(Default)]
pub(super) struct Versions(DashMap<GroupKind, String>);

impl Versions {
    /// `kind` in each of its versions, the most promising first. There is at least one.
    pub fn to_try(&self, kind: &Arc<Kind>) -> Vec<Arc<Kind>> {
        let others =
            kind.other_versions.iter().filter(|version| kind.origin != Origin::BuiltIn && **version != kind.version);
        let others = others.map(|version| Arc::new(Kind { version: version.clone(), ..(**kind).clone() }));
        let mut all: Vec<_> = std::iter::once(kind.clone()).chain(others).collect();
        if let Some(last) = self.0.get(&kind.id).filter(|_| all.len() > 1) {
            all.sort_by_key(|kind| kind.version != *last);
        }
        all
    }

    /// Takes in the `answer` for one version, and returns whether the search is over. `result`, which starts as
    /// `Fenced`, becomes the answer that settled it, or else the first failure.
    pub fn settles<T>(&self, kind: &Kind, answer: Result<T, Failure>, result: &mut Result<T, Failure>) -> bool {
        // A cache that cannot convert what is stored answers 429.
        let may_be_the_version =
            matches!(answer, Err(Failure::Unavailable(_) | Failure::TimedOut(_) | Failure::Throttled { .. }));
        if answer.is_ok() && !kind.other_versions.is_empty() {
            self.0.insert(kind.id.clone(), kind.version.clone());
        }
        if !may_be_the_version || matches!(result, Err(Failure::Fenced)) {
            *result = answer;
        }
        !may_be_the_version
    }
}
