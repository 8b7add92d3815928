//! What a record remembers of what went.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Object;
use crate::model::text::clip;

/// The most names in each list of a history, and the most bytes that they take together.
pub const NAMES_KEPT: (usize, usize) = (100, 3000);

/// What the owner's cleanups did. `tether history` shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct History {
    /// Why the last cleanup ran. OwnerDeleted: the finalizer held the owner. Expired: the same, after its
    /// deadline. Sweep: the collector found the owner gone.
    /// ManualSweep: a person ran `tether sweep`.
    #[serde(default)]
    pub cause: String,
    /// How many objects of each kind were deleted.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kinds: BTreeMap<String, i64>,
    /// The first objects that were deleted: at most 100 names and 3,000 bytes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<String>,
    /// The first objects that were kept, within the same bound.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
    /// The first objects that were left for a person, within the same bound. No sweep takes them unless the owner is named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<Left>,
    /// More objects were left than are named.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub left_more: bool,
    /// A cleanup has begun, and has not written its last counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open: bool,
    /// More may have been deleted than is counted, because a cleanup was cut off or an answer was lost.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Left {
    /// The object as Kind.group/namespace/name.
    pub object: String,
    /// Why it was left, and for whom.
    pub why: String,
}

impl History {
    /// Returns whether that is news.
    pub fn note_left(&mut self, object: &Object, why: &str) -> bool {
        let left = Left { object: object.reference(), why: clip(why, 400) };
        if self.left.iter().any(|known| known.object == left.object) {
            return false;
        }
        let bytes: usize = self.left.iter().chain([&left]).map(|left| left.object.len() + left.why.len()).sum();
        if self.left.len() < NAMES_KEPT.0 && bytes <= NAMES_KEPT.1 {
            self.left.push(left);
            return true;
        }
        !std::mem::replace(&mut self.left_more, true)
    }

    pub fn note_deleted(&mut self, object: &Object) {
        *self.kinds.entry(object.kind.id.to_string()).or_default() += 1;
        add(&mut self.deleted, object);
        if !self.left.is_empty() {
            let reference = object.reference();
            self.left.retain(|left| left.object != reference);
        }
    }

    pub fn note_kept(&mut self, object: &Object) {
        add(&mut self.kept, object);
    }
}

fn add(names: &mut Vec<String>, object: &Object) {
    if names.len() < NAMES_KEPT.0 {
        let name = object.reference();
        if names.iter().map(String::len).sum::<usize>() + name.len() <= NAMES_KEPT.1 {
            names.push(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    #[test]
    fn the_counts_go_on_where_the_names_end() {
        for (name, named) in [("a".to_owned(), 100), ("a".repeat(239), 12)] {
            let mut history = History::default();
            let object = Object::new(Kind::namespace().into(), "", &name, "1");
            (0..500).for_each(|_| history.note_deleted(&object));
            assert_eq!((history.deleted.len(), history.kinds["Namespace"]), (named, 500));
        }
    }
}
