//! The labels and annotations that say what may be done with an object.
//!
//! The program knows keep marks and copy marks from these tables alone. The admission policies are generated from them.

use std::fmt;

use super::{Expires, Labels, names};

/// Each of these keeps the object that carries it.
pub const KEEP_MARKS: &[Mark] = &[
    Mark::either(names::KEEP, Value::AnyBut("false")),
    // Helm's uninstall deletes only what lacks the annotation, whatever its value.
    Mark::annotation("helm.sh/resource-policy", Value::Any),
    Mark::annotation(
        "argocd.argoproj.io/sync-options",
        Value::Containing(&["Delete=false", "Prune=false", "Delete=confirm", "Prune=confirm"]),
    ),
    Mark::either("kustomize.toolkit.fluxcd.io/prune", Value::Word("disabled")),
    Mark::either("kustomize.toolkit.fluxcd.io/reconcile", Value::Word("disabled")),
    Mark::either("kustomize.toolkit.fluxcd.io/ssa", Value::Word("ignore")),
    Mark::annotation("kapp.k14s.io/delete-strategy", Value::Exactly("orphan")),
    Mark::label("objectset.rio.cattle.io/prune", Value::Exactly("false")),
    Mark::annotation("client.lifecycle.config.k8s.io/deletion", Value::Word("detach")),
    Mark::annotation("cli-utils.sigs.k8s.io/on-remove", Value::Word("keep")),
    Mark::either("fluxcd.controlplane.io/prune", Value::Word("disabled")),
];

/// On an owner, this keeps all of its dependents.
pub const KEEP_DEPENDENTS: Mark = Mark::either(names::KEEP_DEPENDENTS, Value::AnyBut("false"));

/// Each of these is on the copies of a tool that copies labels too. reflector copies only data, and so is not here.
pub const COPY_MARKS: &[CopyMark] = &[
    CopyMark {
        why: "kubernetes-replicator made it",
        any_of: &[
            Mark::annotation("replicator.v1.mittwald.de/replicated-at", Value::Any),
            Mark::annotation("replicator.v1.mittwald.de/replicated-from-version", Value::Any),
        ],
        // Someone else made that object, and only its data is replicated.
        unless: Some(Mark::annotation("replicator.v1.mittwald.de/replicate-from", Value::Any)),
    },
    CopyMark {
        why: "config-syncer made it",
        any_of: &[
            Mark::annotation("kubed.appscode.com/origin", Value::Any),
            Mark::label("kubed.appscode.com/origin.name", Value::Any),
        ],
        unless: None,
    },
    CopyMark {
        why: "Kyverno generated it",
        any_of: &[
            Mark::label("generate.kyverno.io/policy-name", Value::Any),
            Mark::label("generate.kyverno.io/source-uid", Value::Any),
        ],
        unless: None,
    },
];

/// A label or an annotation, and the values with which it counts. It prints as its key.
#[derive(Debug, PartialEq)]
pub struct Mark {
    pub key: &'static str,
    pub is_label: bool,
    pub is_annotation: bool,
    pub value: Value,
}

#[derive(Debug, PartialEq)]
pub enum Value {
    Any,
    AnyBut(&'static str),
    Exactly(&'static str),
    /// This lower-case word in any case, with any space around it.
    Word(&'static str),
    /// Any text with one of these in it.
    Containing(&'static [&'static str]),
}

#[derive(Debug, PartialEq)]
pub struct CopyMark {
    pub why: &'static str,
    pub any_of: &'static [Mark],
    pub unless: Option<Mark>,
}

impl Mark {
    const fn label(key: &'static str, value: Value) -> Self {
        Self { key, is_label: true, is_annotation: false, value }
    }

    const fn annotation(key: &'static str, value: Value) -> Self {
        Self { key, is_label: false, is_annotation: true, value }
    }

    const fn either(key: &'static str, value: Value) -> Self {
        Self { key, is_label: true, is_annotation: true, value }
    }

    fn is_in<'a>(&self, labels: &Labels, annotation: &impl Fn(&str) -> Option<&'a str>) -> bool {
        (self.is_annotation && annotation(self.key).is_some_and(|value| self.value.fits(value)))
            || (self.is_label && labels.get(self.key).is_some_and(|value| self.value.fits(value)))
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key)
    }
}

impl Value {
    fn fits(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::AnyBut(value) => text != *value,
            Self::Exactly(value) => text == *value,
            Self::Word(word) => text.trim().eq_ignore_ascii_case(word),
            Self::Containing(parts) => parts.iter().any(|part| text.contains(part)),
        }
    }
}

/// What an object's labels and annotations say to kube-tether.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    pub stamp: Option<Box<str>>,
    pub keep: Option<&'static Mark>,
    pub copied: Option<&'static CopyMark>,
    pub wave: Option<i32>,
    pub keep_dependents: bool,
    pub delete_contents: bool,
    pub skip_delay: bool,
    pub expires: Option<Box<Expires>>,
    /// Whether a person has adopted this very object after a restore.
    pub adopted: bool,
}

impl Marks {
    /// The marks of the object with `uid`.
    pub fn read<'a>(uid: &str, labels: &Labels, annotation: impl Fn(&str) -> Option<&'a str>) -> Self {
        let has = |mark: &Mark| mark.is_in(labels, &annotation);
        let expires = match labels.get(names::EXPIRES) {
            Some(_) => Some(Expires::Label),
            None => annotation(names::EXPIRES).map(Expires::read),
        };
        Self {
            stamp: annotation(names::STAMP).filter(|stamp| !stamp.is_empty()).map(Box::from),
            keep: KEEP_MARKS.iter().find(|mark| has(mark)),
            copied: COPY_MARKS.iter().find(|copy| copy.any_of.iter().any(has) && !copy.unless.iter().any(has)),
            wave: annotation(names::DELETE_WAVE).and_then(|wave| wave.trim().parse().ok()),
            keep_dependents: has(&KEEP_DEPENDENTS),
            delete_contents: annotation(names::DELETE_CONTENTS) == Some("true"),
            skip_delay: has(&Mark::annotation(names::SKIP_DELAY, Value::Word("true"))),
            expires: expires.map(Box::new),
            adopted: annotation(names::ADOPTED) == Some(uid),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotated(annotations: &[(&str, &str)]) -> Marks {
        Marks::read("uid", &Labels::default(), |key| annotations.iter().find(|(k, _)| *k == key).map(|(_, v)| *v))
    }

    fn labelled(key: &str, value: &str) -> Marks {
        Marks::read("uid", &[(key, value)].into_iter().collect(), |_| None)
    }

    #[test]
    fn a_keep_mark_counts_in_every_spelling_that_its_tool_accepts() {
        // The key, the value, and whether it keeps as an annotation and as a label.
        let spellings = [
            ("kube-tether.dev/keep", " True", true, true),
            ("kube-tether.dev/keep", "yes", true, true),
            ("kube-tether.dev/keep", "", true, true),
            ("kube-tether.dev/keep", "false", false, false),
            ("helm.sh/resource-policy", " Keep ", true, false),
            ("helm.sh/resource-policy", "retain", true, false),
            ("argocd.argoproj.io/sync-options", "Validate=false, Delete=confirm", true, false),
            ("argocd.argoproj.io/sync-options", "Prune=confirm", true, false),
            ("argocd.argoproj.io/sync-options", "Prune=false", true, false),
            ("argocd.argoproj.io/sync-options", "delete=false", false, false),
            ("kustomize.toolkit.fluxcd.io/prune", "Disabled", true, true),
            ("kustomize.toolkit.fluxcd.io/reconcile", "disabled", true, true),
            ("kustomize.toolkit.fluxcd.io/reconcile", "enabled", false, false),
            ("kustomize.toolkit.fluxcd.io/ssa", "Ignore", true, true),
            ("kustomize.toolkit.fluxcd.io/ssa", "Merge", false, false),
            ("kapp.k14s.io/delete-strategy", "orphan", true, false),
            ("kapp.k14s.io/delete-strategy", "", false, false),
            ("objectset.rio.cattle.io/prune", "false", false, true),
            ("client.lifecycle.config.k8s.io/deletion", "detach", true, false),
            ("cli-utils.sigs.k8s.io/on-remove", "keep", true, false),
            ("fluxcd.controlplane.io/prune", "disabled", true, true),
            ("fluxcd.controlplane.io/prune", "enabled", false, false),
        ];
        for (key, value, as_annotation, as_label) in spellings {
            assert_eq!(annotated(&[(key, value)]).keep.is_some(), as_annotation, "{key}: {value}");
            assert_eq!(labelled(key, value).keep.is_some(), as_label, "{key}={value}");
        }
    }

    #[test]
    fn an_owner_keeps_its_dependents_with_any_value_but_false() {
        for (value, keeps) in [("true", true), ("1", true), ("", true), ("false", false)] {
            assert_eq!(annotated(&[(names::KEEP_DEPENDENTS, value)]).keep_dependents, keeps, "{value}");
            assert_eq!(labelled(names::KEEP_DEPENDENTS, value).keep_dependents, keeps, "{value}");
        }
    }

    #[test]
    fn a_copy_is_told_from_its_original_and_from_a_target_that_someone_else_made() {
        let replicated = ("replicator.v1.mittwald.de/replicated-at", "2026-01-02T03:04:05Z");
        assert!(annotated(&[replicated]).copied.is_some());
        assert!(annotated(&[replicated, ("replicator.v1.mittwald.de/replicate-from", "a/b")]).copied.is_none());
        assert!(annotated(&[("kubed.appscode.com/origin", "{}")]).copied.is_some());
        assert!(annotated(&[("kubed.appscode.com/sync", "")]).copied.is_none());
        assert!(annotated(&[("reflector.v1.k8s.emberstack.com/reflects", "a/b")]).copied.is_none());
        assert!(labelled("generate.kyverno.io/source-uid", "1").copied.is_some());
        assert!(labelled("generate.kyverno.io/clone-source", "").copied.is_none());
    }

    #[test]
    fn an_adoption_does_not_survive_the_next_restore() {
        assert!(annotated(&[(names::ADOPTED, "uid")]).adopted);
        assert!(!annotated(&[(names::ADOPTED, "the-uid-in-the-backup")]).adopted);
    }
}
