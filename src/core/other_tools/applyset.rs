//! ApplySets, as kubectl, kro and Config Sync write them. The parent can be an object of any kind.

use super::{Claim, Owner, Tool};
use crate::facts::{Doubt, Facts, Filter, Key, List, Proof};
use crate::model::{Exclusions, GroupKind, Object, Writer};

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
    blind_spot: None,
};

/// `kubectl apply --applyset` writes this mark itself.
fn is_a_manager(writer: &Writer) -> bool {
    !writer.is_kubectl() || matches!(&*writer.manager, "kubectl" | "kubectl-client-side-apply" | "kubectl-applyset")
}

fn parents_in(kind: &GroupKind) -> List {
    List::new(kind.clone(), Filter::Selector(ID), Key::Label(ID))
}

/// The list that has `object`, if it is a parent.
pub(super) fn list_with(object: &Object) -> Option<List> {
    object.labels.get(ID).map(|_| parents_in(&object.kind.id))
}

fn prove(set: &Owner, facts: &Facts) -> Proof {
    let catalog = match facts.catalog() {
        Ok(catalog) => catalog,
        Err(Doubt::Unreadable(why)) => return Proof::Unverified(why),
        Err(Doubt::Unasked) => return Proof::Unverified("the kinds have not been discovered".into()),
    };
    let everywhere = Exclusions::default();
    let mut proof = match everywhere.hidden(catalog).first() {
        Some(kind) => Proof::Unverified(format!("its parent may be a {kind}, which is registered but not served")),
        None => Proof::Gone,
    };
    for kind in everywhere.scope(catalog) {
        proof = proof.or(facts.find(parents_in(&kind.id), &set.name).proof("", |_| true));
    }
    proof
}

#[cfg(test)]
mod tests {
    use crate::other_tools::fixtures::Holding;

    #[test]
    fn the_parent_is_looked_for_in_every_kind() {
        let mark = ["applyset.kubernetes.io/part-of=applyset-a-v1"];
        let id = ["applyset.kubernetes.io/id=applyset-a-v1"];
        let with_sync = |labels: &[&str]| Holding::default().with("RootSync.configsync.gke.io/a/b", labels);
        assert_eq!(Holding::default().with("Secret/a/b", &id).proves(&mark), "Alive");
        assert_eq!(with_sync(&id).proves(&mark), "Alive");
        assert_eq!(with_sync(&[]).proves(&mark), "Gone");
        assert_eq!(with_sync(&id).refusing("RootSync").proves(&mark), "Unverified");
    }
}
