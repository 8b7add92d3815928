//! The Operator Lifecycle Manager, in both of its generations.

use super::exists;
use super::{Claim, Owner, Tool};
use crate::facts::{Facts, Proof};
use crate::model::Object;

const NAME: &str = "olm.owner";
const NAMESPACE: &str = "olm.owner.namespace";
const KIND: &str = "olm.owner.kind";
const COPIED_FROM: &str = "olm.copiedFrom";
const V1_KIND: &str = "olm.operatorframework.io/owner-kind";
const V1_NAME: &str = "olm.operatorframework.io/owner-name";

pub(super) const OLM_V0: Tool = Tool {
    id: "olm",
    name: "OLM",
    keys: &[NAME, NAMESPACE, KIND, COPIED_FROM],
    read: read_v0,
    prove: prove_v0,
    is_a_manager: super::is_not_kubectl,
    absence: "no such object",
    blind_spot: Some("While OLM upgrades an operator, objects may name the old version's ClusterServiceVersion."),
};

pub(super) const OLM_V1: Tool = Tool { keys: &[V1_KIND, V1_NAME], read: read_v1, prove: exists, ..OLM_V0 };

fn read_v0(object: &Object) -> Option<Claim> {
    let name = object.labels.get(NAME)?;
    let [kind, namespace, original] =
        [KIND, NAMESPACE, COPIED_FROM].map(|key| object.labels.get(key).unwrap_or_default());
    Some(Claim::Owned(Owner::new("operators.coreos.com", kind, namespace, name)?.with(original)))
}

/// A role that OLM copied names the copy of a ClusterServiceVersion. Such copies can be turned off.
fn prove_v0(owner: &Owner, facts: &Facts) -> Proof {
    let named = exists(owner, facts);
    if owner.detail.is_empty() {
        return named;
    }
    named.or(exists(&Owner { namespace: owner.detail.clone(), ..owner.clone() }, facts))
}

fn read_v1(object: &Object) -> Option<Claim> {
    let name = object.labels.get(V1_NAME)?;
    Owner::new("olm.operatorframework.io", object.labels.get(V1_KIND)?, "", name).map(Claim::Owned)
}

#[cfg(test)]
mod tests {
    use crate::other_tools::fixtures::{Holding, named};

    #[test]
    fn a_copied_role_lives_by_the_copy_of_its_owner_or_by_the_original() {
        let mark =
            ["olm.owner=db.v1", "olm.owner.namespace=ns", "olm.owner.kind=ClusterServiceVersion", "olm.copiedFrom=ops"];
        let holding =
            |place: &str| Holding::default().with(&format!("ClusterServiceVersion.operators.coreos.com/{place}"), &[]);
        assert_eq!(holding("ns/db.v1").proves(&mark), "Alive");
        assert_eq!(holding("ops/db.v1").proves(&mark), "Alive");
        assert_eq!(holding("ops/db.v1").proves(&mark[..3]), "Gone");
        assert_eq!(holding("ns/db.v2").proves(&mark), "Gone");
        assert!(named(&["olm.managed=true"]).is_empty());
    }

    #[test]
    fn an_extension_is_looked_for_at_cluster_scope() {
        let mark = ["olm.operatorframework.io/owner-kind=ClusterExtension", "olm.operatorframework.io/owner-name=db"];
        let holding =
            |name: &str| Holding::default().with(&format!("ClusterExtension.olm.operatorframework.io//{name}"), &[]);
        assert_eq!(holding("db").proves(&mark), "Alive");
        assert_eq!(holding("other").proves(&mark), "Gone");
    }
}
