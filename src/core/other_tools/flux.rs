//! Flux labels each object with the name and the namespace of its Kustomization, HelmRelease or ResourceSet.

use std::sync::Arc;

use super::{Claim, Owner, Tool, ToolMark, exists};
use crate::facts::{Facts, Filter, Found, Inventory, Key, List};
use crate::model::{GroupKind, Object};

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

/// Of the Flux operator.
pub(super) const RESOURCE_SET: Tool = Tool {
    keys: &RESOURCE_SET_KEYS,
    read: |object| read(object, &RESOURCE_SET_KEYS, "fluxcd.controlplane.io", "ResourceSet"),
    absence: "no such ResourceSet",
    ..KUSTOMIZATION
};

const RESOURCE_SET_KEYS: [&str; 2] =
    ["resourceset.fluxcd.controlplane.io/name", "resourceset.fluxcd.controlplane.io/namespace"];
const KUSTOMIZATION_KEYS: [&str; 2] = ["kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"];
const HELM_RELEASE_KEYS: [&str; 2] = ["helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"];

fn read(object: &Object, [name, namespace]: &[&str; 2], group: &str, kind: &str) -> Option<Claim> {
    let name = object.labels.get(name)?;
    Owner::new(group, kind, object.labels.get(namespace).unwrap_or_default(), name).map(Claim::Owned)
}

/// The inventory of the Kustomization in `mark`, if it has applied its present spec to this cluster, and is at rest.
pub fn inventory(mark: &ToolMark, facts: &Facts) -> Option<Arc<Inventory>> {
    if mark.keys() != KUSTOMIZATION.keys {
        return None;
    }
    let owner = &mark.owner;
    let namesakes = facts.find(List::new(owner.kind.clone(), Filter::All, Key::Name).whole(), &owner.name);
    let Found { object, body } = namesakes.found.iter().find(|found| *found.object.namespace == *owner.namespace)?;
    let status = &body["status"];
    let generation = &body["metadata"]["generation"];
    let is_ready = status["conditions"].as_array()?.iter().any(|condition| {
        let observed = condition.get("observedGeneration").unwrap_or(&status["observedGeneration"]);
        condition["type"] == "Ready" && condition["status"] == "True" && observed == generation
    });
    if !is_ready || object.is_terminating() || body["spec"]["suspend"] == true || !body["spec"]["kubeConfig"].is_null()
    {
        return None;
    }
    let mut inventory = Inventory::default();
    for entry in status["inventory"]["entries"].as_array()? {
        // It is `NAMESPACE_NAME_GROUP_KIND`, and only the name can have underscores.
        let (namespace, rest) = entry["id"].as_str()?.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        inventory.add(&GroupKind::new(group, kind), namespace, name);
    }
    Some(Arc::new(inventory))
}

#[cfg(test)]
mod tests {
    use crate::other_tools::fixtures::Holding;

    #[test]
    fn an_owner_is_gone_only_where_its_kind_is_served() {
        for (group, kind) in [
            ("kustomize.toolkit.fluxcd.io", "Kustomization"),
            ("helm.toolkit.fluxcd.io", "HelmRelease"),
            ("resourceset.fluxcd.controlplane.io", "ResourceSet"),
        ] {
            let mark = [&*format!("{group}/name=web"), &format!("{group}/namespace=flux")];
            let group = group.trim_start_matches("resourceset.");
            let holding = |place: &str| Holding::default().with(&format!("{kind}.{group}/{place}"), &[]);
            assert_eq!(holding("flux/web").proves(&mark), "Alive");
            assert_eq!(holding("other/web").proves(&mark), "Gone");
            assert_eq!(holding("flux/other").proves(&mark[..1]), "Unverified");
            assert_eq!(holding("flux/other").refusing(kind).proves(&mark), "Unverified");
            assert_eq!(Holding::default().proves(&mark), "Unverified");
        }
    }
}
