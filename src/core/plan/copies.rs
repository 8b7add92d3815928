//! Tells a copy from a dependent, as far as the object itself shows. Controllers and people pass labels on.

use crate::api::Match;
use crate::model::{Object, OwnerLink, names};
use crate::other_tools;

/// Why `object` is only a copy of what the owner with this UID has, whichever of its marks names that owner.
pub fn copy_reason(object: &Object, owner: &str, matching: Match) -> Option<&'static str> {
    let is_present = |key: &&str| object.labels.get(key).or(object.annotations.get(key)).is_some();
    let keys: Vec<&str> = other_tools::keys().chain([names::OWNER_LABEL]).filter(is_present).collect();
    copy_reason_by(object, owner, matching, &keys)
}

/// The same for an object that names the owner through `link`.
pub(super) fn copy_reason_under(
    object: &Object,
    owner: &str,
    matching: Match,
    link: &OwnerLink,
) -> Option<&'static str> {
    copy_reason_by(object, owner, matching, &[link.key()])
}

fn copy_reason_by(object: &Object, owner: &str, matching: Match, keys: &[&str]) -> Option<&'static str> {
    if object.controller().is_some_and(|controller| controller != owner) {
        return Some("another object controls it");
    }
    match object.stamp_is_own() {
        Some(true) => return None,
        Some(false) => return Some("its stamp names another object"),
        None => {}
    }
    if let Some(mark) = object.marks.copied {
        return Some(mark.why);
    }
    if matching == Match::Stamp {
        return Some("it has no stamp, and the policy asks for one");
    }
    if keys.iter().any(|key| was_exposed(object, key)) {
        return Some("`kubectl expose` gave it the labels of a workload");
    }
    if looks_like_a_statefulset_claim(object) && !keys.iter().any(|key| other_tools::was_deployed(object, key)) {
        return Some("it looks like a StatefulSet's claim, and has no stamp");
    }
    None
}

/// Whether `key` has no writer but `kubectl expose`.
fn was_exposed(object: &Object, key: &str) -> bool {
    let mut writers = object.writers.of_key(key).peekable();
    writers.peek().is_some() && writers.all(|writer| &*writer.manager == "kubectl-expose")
}

pub(super) fn looks_like_a_statefulset_claim(object: &Object) -> bool {
    let is_ordinal = |(_, last): (&str, &str)| !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_digit());
    object.kind.id.is("", "PersistentVolumeClaim") && object.name.rsplit_once('-').is_some_and(is_ordinal)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::other_tools::fixtures::{object, written};

    #[test]
    fn the_writer_of_the_label_tells_a_copy_that_nothing_else_does() {
        let is_copy = |named: &str, manager: &str| {
            let object = written(object(named, &["team=shop"]), &[(manager, &["team"])]);
            copy_reason_under(&object, "", Match::Label, &OwnerLink::Uid("team".into())).is_some()
        };
        assert!(is_copy("Service/a/web", "kubectl-expose") && !is_copy("Service/a/web", "kubectl-create"));
        for manager in ["helm", "argocd-controller", "kustomize-controller"] {
            assert!(!is_copy("PersistentVolumeClaim/a/uploads-pr-6", manager), "{manager}");
        }
        for manager in ["kube-controller-manager", "k3s", "kubectl-create", "some-operator"] {
            assert!(is_copy("PersistentVolumeClaim/a/uploads-pr-6", manager), "{manager}");
        }
    }
}
