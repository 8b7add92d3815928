//! wrangler, the library with which Rancher, Fleet and K3s apply sets of objects. A set need not have an owner.

use super::exists;
use super::{Claim, Owner, Tool};
use crate::model::{GroupKind, Object};

const HASH: &str = "objectset.rio.cattle.io/hash";
const KIND: &str = "objectset.rio.cattle.io/owner-gvk";
const NAME: &str = "objectset.rio.cattle.io/owner-name";
const NAMESPACE: &str = "objectset.rio.cattle.io/owner-namespace";

pub(super) const WRANGLER: Tool = Tool {
    id: "wrangler",
    name: "wrangler",
    keys: &[HASH, KIND, NAME, NAMESPACE],
    read,
    prove: exists,
    is_a_manager: super::is_not_kubectl,
    absence: "no such object",
    blind_spot: Some("An owner that wrangler names may be in Rancher's management cluster."),
};

/// The kind is written `GROUP/VERSION, Kind=KIND`, also where the group is empty.
fn read(object: &Object) -> Option<Claim> {
    object.labels.get(HASH)?;
    let (api_version, kind) = object.annotations.get(KIND)?.split_once(", Kind=")?;
    let namespace = object.annotations.get(NAMESPACE).unwrap_or_default();
    Owner::new(&GroupKind::of(api_version, kind).group, kind, namespace, object.annotations.get(NAME)?)
        .map(Claim::Owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::other_tools::fixtures::{Holding, named};

    #[test]
    fn a_set_is_judged_only_if_it_has_an_owner() {
        let holding = Holding::default().with("Addon.k3s.cattle.io/a/web", &[]).with("Secret/a/web", &[]);
        let hash = format!("{HASH}=1");
        for (kind, name, proof) in [
            ("k3s.cattle.io/v1, Kind=Addon", "web", "Alive"),
            ("k3s.cattle.io/v1, Kind=Addon", "old", "Gone"),
            ("/v1, Kind=Secret", "web", "Alive"),
            ("management.cattle.io/v3, Kind=Cluster", "web", "Unverified"),
        ] {
            let mark = [&*hash, &format!("@{KIND}={kind}"), &format!("@{NAME}={name}"), &format!("@{NAMESPACE}=a")];
            assert_eq!(holding.proves(&mark), proof, "{kind} {name}");
        }
        assert!(named(&[&hash, "@objectset.rio.cattle.io/id=fleet-web"]).is_empty());
    }
}
