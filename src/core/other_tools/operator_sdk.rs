//! operator-sdk annotates what cannot have an ownerReference with its owner's kind and name.

use super::exists;
use super::{Claim, Owner, Tool};
use crate::model::Object;

const NAME: &str = "operator-sdk/primary-resource";
const KIND: &str = "operator-sdk/primary-resource-type";

pub(super) const OPERATOR_SDK: Tool = Tool {
    id: "operator-sdk",
    name: "operator-sdk",
    keys: &[NAME, KIND],
    read,
    prove: exists,
    is_a_manager: super::is_not_kubectl,
    absence: "no such object",
    blind_spot: None,
};

fn read(object: &Object) -> Option<Claim> {
    let name = object.annotations.get(NAME)?;
    let kind = object.annotations.get(KIND)?;
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    Owner::new(group, kind, namespace, name).map(Claim::Owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::other_tools::fixtures::Holding;

    #[test]
    fn the_owner_is_found_in_each_way_that_it_is_written() {
        let holding = Holding::default().with("Shop.example.com//web", &[]).with("ConfigMap/a/web", &[]);
        for (kind, name, proof) in [
            ("Shop.example.com", "/web", "Alive"),
            ("Shop.example.com", "web", "Alive"),
            ("Shop.example.com", "/old", "Gone"),
            ("ConfigMap", "a/web", "Alive"),
            ("ConfigMap", "b/web", "Gone"),
            ("Shop.example.org", "/web", "Unverified"),
            ("Shop.example.com", "a/", ""),
        ] {
            assert_eq!(holding.proves(&[&format!("@{KIND}={kind}"), &format!("@{NAME}={name}")]), proof, "{name}");
        }
    }
}
