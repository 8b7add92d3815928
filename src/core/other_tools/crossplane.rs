//! Crossplane's claims. The labels give no kind; only the composite's `spec.claimRef` does.

use super::exists;
use super::{Claim, Owner, Tool};
use crate::facts::Key;
use crate::facts::{Facts, Filter, List, Proof};
use crate::model::{GroupKind, Object, Origin};

const NAME: &str = "crossplane.io/claim-name";
const NAMESPACE: &str = "crossplane.io/claim-namespace";

pub(super) const CROSSPLANE: Tool = Tool {
    id: "crossplane",
    name: "Crossplane",
    keys: &[NAME, NAMESPACE],
    read,
    prove,
    is_a_manager: super::is_not_kubectl,
    absence: "no such claim",
    blind_spot: Some("A composite may have been parted from its claim on purpose, to be bound to another."),
};

/// The composite is the object itself, or the one that controls it.
fn read(object: &Object) -> Option<Claim> {
    let claim = Owner::new("", "claim", object.labels.get(NAMESPACE)?, object.labels.get(NAME)?)?;
    let controller = object.owner_refs.iter().find(|parent| parent.controller == Some(true));
    let composite = controller.map_or_else(|| object.kind.id.clone(), |it| GroupKind::of(&it.api_version, &it.kind));
    Some(Claim::Owned(claim.with(&composite.to_string())))
}

fn prove(claim: &Owner, facts: &Facts) -> Proof {
    let kindless = || Proof::Unverified("no composite says of which kind the claim is".into());
    let (kind, group) = claim.detail.split_once('.').unwrap_or((&claim.detail, ""));
    let kind = GroupKind::new(group, kind);
    // No composite is built in, and a Secret's body is never read.
    if facts.served(&kind).is_none_or(|kind| kind.origin == Origin::BuiltIn) {
        return kindless();
    }
    let composites = facts.find(List::new(kind, Filter::Selector(NAME), Key::Label(NAME)).whole(), &claim.name);
    let labelled = composites.found.iter().filter(|it| it.object.labels.get(NAMESPACE) == Some(&claim.namespace));
    let claims = labelled.map(|composite| {
        let [version, kind, namespace, name] =
            ["apiVersion", "kind", "namespace", "name"].map(|field| composite.text(&format!("/spec/claimRef/{field}")));
        Owner::new(&GroupKind::of(version, kind).group, kind, namespace, name)
            .map_or_else(kindless, |claim| exists(&claim, facts))
    });
    composites.completeness("").or(claims.reduce(Proof::or).unwrap_or_else(kindless))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::other_tools::fixtures::{Holding, object};

    #[test]
    fn the_claim_is_the_one_that_the_composite_refers_to() {
        let mark = ["crossplane.io/claim-name=db", "crossplane.io/claim-namespace=shop"];
        let claim = json!({"apiVersion": "example.com/v1", "kind": "Database", "namespace": "shop", "name": "db"});
        let composite = "XDatabase.example.com//db-x";
        let bound = || Holding::default().with_body(composite, &mark, json!({"spec": {"claimRef": claim}}));
        let marked = object(composite, &mark);
        assert_eq!(bound().with("Database.example.com/shop/db", &[]).proves_on(&marked), "Alive");
        assert_eq!(bound().with("Database.example.com/other/db", &[]).proves_on(&marked), "Gone");
        assert_eq!(bound().proves_on(&marked), "Unverified");
        assert_eq!(Holding::default().with(composite, &mark).proves_on(&marked), "Unverified");
        assert_eq!(bound().proves_on(&object("Secret/shop/db", &mark)), "Unverified");
    }
}
