//! Which defects a person may have `tether sweep --findings` delete. Keeps, protections and the rules for containers
//! apply afterwards, as to any deletion.

use super::body::Body;
use super::defect::{Cause, Defect};
use crate::model::{Kind, Origin};

/// Why the object of a defect is not deleted.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("it may hold data; --include-data takes it")]
    Data,
    #[error("its reclaim policy is Retain, or could not be read")]
    Retained,
    #[error("it is bound to a claim that stays")]
    Bound,
    #[error("InUse: it holds an object whose Argo CD Application is not proven gone")]
    InUse,
    #[error("it is not wholly dead; mend it by hand")]
    PartlyDead,
    #[error("it is terminating already, and no finalizer is ever taken off")]
    Terminating,
    #[error("it cannot be proven now: {0}")]
    Unverified(String),
    #[error("its kind is excluded")]
    Excluded,
    #[error("it is no finding now: it is gone, replaced, kept, or wanted again")]
    Mended,
    #[error("it has another finding or another owner now; run the audit again")]
    Changed,
}

impl Refusal {
    /// Whether the object would go if something else were mended, so that the sweep has not done what it was asked.
    pub fn is_a_failure(&self) -> bool {
        matches!(self, Self::Unverified(_) | Self::InUse | Self::Changed)
    }
}

/// Whether deleting an object of `kind` can destroy something that cannot be made again.
fn holds_data(kind: &Kind) -> bool {
    let built_in = [("", "PersistentVolumeClaim"), ("", "PersistentVolume"), ("", "Secret"), ("apps", "StatefulSet")];
    kind.origin != Origin::BuiltIn
        || kind.is_container()
        || built_in.iter().any(|(group, name)| kind.id.is(group, name))
}

/// `volume` is the object's body if it is a PersistentVolume. `goes_too` says that of the claim with a UID.
pub(super) fn refusal(
    defect: &Defect,
    volume: Option<&Body>,
    include_data: bool,
    goes_too: impl Fn(&str) -> bool,
) -> Option<Refusal> {
    let kind = &defect.object.kind;
    let is_retained = |volume: &Body| volume.spec.persistent_volume_reclaim_policy == "Retain";
    let claim =
        volume.filter(|volume| volume.status.phase == "Bound").and_then(|volume| volume.spec.claim_ref.as_ref());
    Some(match &defect.cause {
        Cause::Stuck(_) => Refusal::Terminating,
        Cause::Unverified(why) => Refusal::Unverified(why.clone()),
        _ if kind.id.is("", "PersistentVolume") && volume.is_none_or(is_retained) => Refusal::Retained,
        Cause::Dead(dead) if !dead.is_whole => Refusal::PartlyDead,
        _ if holds_data(kind) && !include_data => Refusal::Data,
        _ if claim.is_some_and(|claim| !goes_too(&claim.uid)) => Refusal::Bound,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::audit::defect::tests::{dead, of_release};

    #[test]
    fn only_what_is_abandoned_or_wholly_dead_goes() {
        let refused = |cause| refusal(&of_release("ConfigMap/a/b", "shop", cause), None, true, |_| true);
        assert_eq!(refused(Cause::Abandoned(None)), None);
        assert_eq!(refused(Cause::Dead(dead(true))), None);
        assert_eq!(refused(Cause::Dead(dead(false))), Some(Refusal::PartlyDead));
        assert!(refused(Cause::Stuck(String::new())).is_some() && refused(Cause::Unverified(String::new())).is_some());
    }

    #[test]
    fn data_goes_only_on_request() {
        let crd = "CustomResourceDefinition.apiextensions.k8s.io//b";
        for named in [
            "Secret/a/b",
            "PersistentVolumeClaim/a/b",
            "StatefulSet.apps/a/b",
            "Shop.example.com/a/b",
            "Namespace//b",
            crd,
        ] {
            let defect = of_release(named, "shop", Cause::Abandoned(None));
            assert_eq!([false, true].map(|asked| refusal(&defect, None, asked, |_| true)), [Some(Refusal::Data), None]);
        }
    }

    #[test]
    fn a_volume_stays_if_it_is_retained_or_its_claim_stays() {
        let defect = of_release("PersistentVolume//b", "shop", Cause::Abandoned(None));
        let refused = |policy: &str, claim_goes: bool| {
            let spec = json!({"persistentVolumeReclaimPolicy": policy, "claimRef": {"uid": "claim"}});
            let body = serde_json::from_value(json!({"spec": spec, "status": {"phase": "Bound"}})).unwrap();
            refusal(&defect, Some(&body), true, |uid| uid == "claim" && claim_goes)
        };
        assert_eq!(refused("Delete", true), None);
        assert_eq!(refused("Delete", false), Some(Refusal::Bound));
        assert_eq!(refused("Retain", true), Some(Refusal::Retained));
        assert_eq!(refusal(&defect, None, true, |_| true), Some(Refusal::Retained));
    }
}
