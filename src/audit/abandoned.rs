//! When an object is `Abandoned`: it is no copy, is not kept, and every ownership mark on it names an owner that is
//! proven gone.

use crate::api::Match;
use crate::facts::{Facts, Proof};
use crate::model::Object;
use crate::other_tools::{self, Owner, ToolMark};
use crate::plan::{Protection, copy_reason};

/// Whether the marks of other tools on `object` are its own, and nothing else decides its fate.
pub fn stands_by_its_marks(object: &Object, protection: &Protection) -> bool {
    let is_copy = object.marks.copied.is_some()
        || copy_reason(object, "", Match::Label).is_some()
        || other_tools::has_copied_mark(object);
    // Kubernetes collects it with its last parent.
    let has_parent = !object.owner_refs.is_empty();
    !(is_copy || has_parent || object.is_terminating() || object.marks.keep.is_some() || protection.covers(object))
}

/// What has become of all of an object's owners together, and the mark to name for it. `None` if one is alive.
pub fn weigh<'a>(marks: &'a [ToolMark], facts: &Facts) -> Option<(&'a ToolMark, Proof)> {
    let mut verdict = (marks.iter().find(|mark| mark.is_decisive)?, Proof::Gone);
    for mark in marks {
        match mark.prove(facts) {
            Proof::Alive => return None,
            doubt @ Proof::Unverified(_) if verdict.1 == Proof::Gone => verdict = (mark, doubt),
            _ => {}
        }
    }
    Some(verdict)
}

/// What is left of the `proof` about its owners once `object` itself is looked at. Velero does not label a Namespace,
/// so the caller says whether it `holds_restored` objects.
pub fn qualify(object: &Object, holds_restored: bool, proof: &Proof, facts: &Facts) -> Proof {
    let mut proof = proof.clone();
    if proof == Proof::Gone && (object.is_restored() || holds_restored) && !object.marks.adopted {
        proof = Proof::Unverified("Velero restored it, so its owner may be in another namespace or yet to come".into());
    }
    // Endpoints inherit the labels of their Service, and go with it.
    match Owner::new("", "Service", &object.namespace, &object.name).filter(|_| object.kind.id.is("", "Endpoints")) {
        Some(service) => proof.or(other_tools::exists(&service, facts)),
        None => proof,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::other_tools::fixtures::{Holding, object};

    const HELM: [&str; 3] =
        ["app.kubernetes.io/managed-by=Helm", "@meta.helm.sh/release-name=web", "@meta.helm.sh/release-namespace=shop"];
    const FLUX: [&str; 2] = ["kustomize.toolkit.fluxcd.io/name=web", "kustomize.toolkit.fluxcd.io/namespace=flux"];

    fn verdict(holding: &Holding, named: &str, more: &[&str]) -> &'static str {
        let object = object(named, &[&HELM[..], more].concat());
        let marks = other_tools::marks(&object);
        let proof = holding.settle(|facts| {
            let (_, proof) = weigh(&marks, facts)?;
            Some(qualify(&object, false, &proof, facts))
        });
        match proof.filter(|_| stands_by_its_marks(&object, &Protection::new(&[]))) {
            Some(Proof::Gone) => "Abandoned",
            Some(Proof::Unverified(_)) => "Unverified",
            _ => "nothing",
        }
    }

    #[test]
    fn every_mark_must_name_an_owner_that_is_gone() {
        let flux =
            |name: &str| Holding::default().with(&format!("Kustomization.kustomize.toolkit.fluxcd.io/{name}"), &[]);
        assert_eq!(verdict(&Holding::default(), "Secret/a/b", &[]), "Abandoned");
        assert_eq!(verdict(&flux("flux/other"), "Secret/a/b", &FLUX), "Abandoned");
        assert_eq!(verdict(&flux("flux/web"), "Secret/a/b", &FLUX), "nothing");
        assert_eq!(verdict(&flux("flux/web").refusing("Secret"), "Secret/a/b", &FLUX), "nothing");
        assert_eq!(verdict(&Holding::default(), "Secret/a/b", &FLUX), "Unverified");
    }

    #[test]
    fn copies_and_what_is_kept_or_protected_are_no_findings() {
        let holding = Holding::default().with("Service/a/web", &[]);
        for (named, more, expected) in [
            ("Secret/a/b", &["@helm.sh/resource-policy=keep"][..], "nothing"),
            ("Secret/a/b", &["@kubed.appscode.com/origin={}"], "nothing"),
            ("Secret/a/b", &["@argocd.argoproj.io/tracking-id=web:/Secret:other/b"], "nothing"),
            ("Secret/a/b", &["velero.io/restore-name=monday"], "Unverified"),
            ("PersistentVolumeClaim/a/data-db-0", &[], "nothing"),
            ("PersistentVolumeClaim/a/data", &[], "Abandoned"),
            ("Endpoints/a/web", &[], "nothing"),
            ("Endpoints/other/web", &[], "Abandoned"),
            ("Namespace//kube-system", &[], "nothing"),
        ] {
            assert_eq!(verdict(&holding, named, more), expected, "{named} {more:?}");
        }
        let parent = json!([{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "p"}]);
        let child = Object { owner_refs: serde_json::from_value(parent).unwrap(), ..object("Secret/a/b", &HELM) };
        assert!(!stands_by_its_marks(&child, &Protection::new(&[])));
    }
}
