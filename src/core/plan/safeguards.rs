//! What is never deleted, whatever its labels say: the built-in protections, and all Safeguards together.

use std::collections::BTreeSet;
use std::sync::Arc;

use wildmatch::WildMatch;

use crate::api::{Safeguard, SafeguardSpec};
use crate::model::{Exclusions, Object, names};

const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-*", "openshift", "openshift-*"];

#[derive(Clone, Debug, PartialEq)]
pub struct Safeguards {
    pub protection: Arc<Protection>,
    pub exclusions: Exclusions,
    pub pause: Option<Pause>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pause {
    /// The name of the Safeguard that says so.
    pub safeguard: String,
    pub by: String,
    pub reason: String,
}

impl Safeguards {
    /// What is `stored` in the cluster, and what the `flags` of this process add to it.
    pub fn new(flags: &SafeguardSpec, stored: &[Safeguard]) -> Self {
        let union = |list: fn(&SafeguardSpec) -> &Vec<String>| -> Vec<String> {
            let all = stored.iter().map(|safeguard| &safeguard.spec).chain([flags]);
            all.flat_map(list).cloned().collect::<BTreeSet<_>>().into_iter().collect()
        };
        Self {
            protection: Arc::new(Protection::new(&union(|spec| &spec.protect_namespaces))),
            exclusions: Exclusions(union(|spec| &spec.exclude_kinds)),
            pause: stored.iter().find_map(Pause::of),
        }
    }
}

impl Pause {
    /// The Safeguard that `tether pause` writes.
    pub const OWN: &str = "pause";

    pub fn of(Safeguard { metadata, spec }: &Safeguard) -> Option<Self> {
        if !spec.paused {
            return None;
        }
        let safeguard = metadata.name.clone().unwrap_or_default();
        Some(Self { safeguard, by: spec.by.clone(), reason: spec.reason.clone() })
    }

    /// The command that ends it.
    pub fn way_out(&self) -> &'static str {
        if self.safeguard == Self::OWN { "tether resume" } else { "tether resume --all" }
    }
}

impl std::fmt::Display for Pause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &*self.by {
            "" => write!(f, "paused by the Safeguard {}", self.safeguard)?,
            by => write!(f, "paused by {by}")?,
        }
        if self.reason.is_empty() { Ok(()) } else { write!(f, " ({})", self.reason) }
    }
}

/// The objects that are never deleted and never owners.
#[derive(Debug, PartialEq)]
pub struct Protection {
    namespaces: Vec<WildMatch>,
}

impl Protection {
    pub fn new(more_namespaces: &[String]) -> Self {
        let globs = SYSTEM_NAMESPACES.into_iter().chain(more_namespaces.iter().map(String::as_str));
        Self { namespaces: globs.map(WildMatch::new).collect() }
    }

    pub fn covers(&self, object: &Object) -> bool {
        let kind = &object.kind;
        (kind.is_namespace() && self.namespaces.iter().any(|glob| glob.matches(&object.name)))
            || (kind.is_crd() && object.name.split_once('.').is_some_and(|(_, group)| group == names::GROUP))
            || kind.id.is("", "Node")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::object;

    #[test]
    fn flags_and_safeguards_only_add_up() {
        let spec = |glob: &str, paused| SafeguardSpec {
            paused,
            protect_namespaces: vec![glob.into()],
            exclude_kinds: vec![glob.into()],
            ..Default::default()
        };
        let stored = [Safeguard::new("a", spec("a-*", false)), Safeguard::new("b", spec("b-*", true))];
        let all = Safeguards::new(&spec("c-*", false), &stored);
        let covered =
            ["a-1", "b-1", "c-1", "d-1"].map(|name| all.protection.covers(&object("Namespace", name, &[], &[])));
        assert_eq!(covered, [true, true, true, false]);
        assert_eq!(all.exclusions.0, ["a-*", "b-*", "c-*"]);
        assert_eq!(all.pause.unwrap().to_string(), "paused by the Safeguard b");
    }
}
