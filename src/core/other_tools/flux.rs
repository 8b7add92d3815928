//! Flux labels each object with the name and the namespace of its Kustomization or HelmRelease.

use super::exists;
use super::{Claim, Owner, Tool};
use crate::model::Object;

pub(super) const KUSTOMIZATION: Tool = Tool {
    id: "flux",
    name: "Flux",
    keys: &KUSTOMIZATION_KEYS,
    read: |object| read(object, &KUSTOMIZATION_KEYS, "kustomize.toolkit.fluxcd.io", "Kustomization"),
    prove: exists,
    is_a_manager: super::is_not_kubectl,
    absence: "no such Kustomization",
    blind_spot: Some(
        "A Flux object that is deleted while suspended, or with deletionPolicy: Orphan, leaves its objects on purpose.",
    ),
};

pub(super) const HELM_RELEASE: Tool = Tool {
    keys: &HELM_RELEASE_KEYS,
    read: |object| read(object, &HELM_RELEASE_KEYS, "helm.toolkit.fluxcd.io", "HelmRelease"),
    absence: "no such HelmRelease",
    ..KUSTOMIZATION
};

const KUSTOMIZATION_KEYS: [&str; 2] = ["kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"];
const HELM_RELEASE_KEYS: [&str; 2] = ["helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"];

fn read(object: &Object, [name, namespace]: &[&str; 2], group: &str, kind: &str) -> Option<Claim> {
    let name = object.labels.get(name)?;
    Owner::new(group, kind, object.labels.get(namespace).unwrap_or_default(), name).map(Claim::Owned)
}

#[cfg(test)]
mod tests {
    use crate::other_tools::fixtures::Holding;

    #[test]
    fn an_owner_is_gone_only_where_its_kind_is_served() {
        for (group, kind) in
            [("kustomize.toolkit.fluxcd.io", "Kustomization"), ("helm.toolkit.fluxcd.io", "HelmRelease")]
        {
            let mark = [&*format!("{group}/name=web"), &format!("{group}/namespace=flux")];
            let holding = |place: &str| Holding::default().with(&format!("{kind}.{group}/{place}"), &[]);
            assert_eq!(holding("flux/web").proves(&mark), "Alive");
            assert_eq!(holding("other/web").proves(&mark), "Gone");
            assert_eq!(holding("flux/other").proves(&mark[..1]), "Unverified");
            assert_eq!(holding("flux/other").refusing(kind).proves(&mark), "Unverified");
            assert_eq!(Holding::default().proves(&mark), "Unverified");
        }
    }
}
