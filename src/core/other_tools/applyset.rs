//! kubectl's ApplySets. The parent is a Secret, a ConfigMap, or an object of a CRD that is labelled as a parent's.

use super::{Claim, Owner, Tool};
use crate::facts::Key;
use crate::facts::{Facts, Filter, List, Proof};
use crate::model::{GroupKind, Kind, Writer};

const PART_OF: &str = "applyset.kubernetes.io/part-of";
const ID: &str = "applyset.kubernetes.io/id";

pub(super) const APPLY_SET: Tool = Tool {
    id: "applyset",
    name: "kubectl",
    keys: &[PART_OF],
    read: |object| Owner::new("", "ApplySet", "", object.labels.get(PART_OF)?).map(Claim::Owned),
    prove,
    is_a_manager,
    absence: "no parent object",
    blind_spot: Some(
        "A tool other than kubectl may keep an ApplySet's parent in a kind that is not labelled as a parent's.",
    ),
};

fn prove(set: &Owner, facts: &Facts) -> Proof {
    let crds = List::new(Kind::crd().id, Filter::Selector("applyset.kubernetes.io/is-parent-type"), Key::None);
    let crds = facts.find(crds, "");
    let mut proof = crds.completeness("");
    let mut kinds = vec![GroupKind::new("", "Secret"), GroupKind::new("", "ConfigMap")];
    for crd in crds.found.iter().map(|crd| &*crd.object.name) {
        match facts.catalog().ok().and_then(|catalog| catalog.kinds.iter().find(|kind| kind.resource() == crd)) {
            Some(kind) => kinds.push(kind.id.clone()),
            None => proof = Proof::Unverified(format!("its parent may be among the {crd}, which are not served")),
        }
    }
    let parents = |kind| facts.find(List::new(kind, Filter::Selector(ID), Key::Label(ID)), &set.name);
    kinds.into_iter().map(parents).fold(proof, |proof, parents| proof.or(parents.proof("", |_| true)))
}

/// `kubectl apply --applyset` writes this mark itself.
fn is_a_manager(writer: &Writer) -> bool {
    !writer.is_kubectl() || matches!(&*writer.manager, "kubectl" | "kubectl-client-side-apply" | "kubectl-applyset")
}

#[cfg(test)]
mod tests {
    use crate::other_tools::fixtures::Holding;

    #[test]
    fn the_parent_is_looked_for_in_every_kind_that_can_be_one() {
        let mark = ["applyset.kubernetes.io/part-of=applyset-a-v1"];
        let id = ["applyset.kubernetes.io/id=applyset-a-v1"];
        let crd = "CustomResourceDefinition.apiextensions.k8s.io//shops.example.com";
        let custom = || Holding::default().with(crd, &["applyset.kubernetes.io/is-parent-type=true"]);
        assert_eq!(Holding::default().with("Secret/a/b", &id).proves(&mark), "Alive");
        assert_eq!(custom().with("Shop.example.com//b", &id).proves(&mark), "Alive");
        assert_eq!(custom().with("Shop.example.com//b", &[]).proves(&mark), "Gone");
        assert_eq!(custom().proves(&mark), "Unverified");
        assert_eq!(Holding::default().refusing("CustomResourceDefinition").proves(&mark), "Unverified");
    }
}
