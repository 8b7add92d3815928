//! kro labels each object with the kind and the name of the instance that it was made for.

use super::{Claim, Owner, Tool, exists};
use crate::model::Object;

const GROUP: &str = "kro.run/instance-group";
const KIND: &str = "kro.run/instance-kind";
const NAME: &str = "kro.run/instance-name";
const NAMESPACE: &str = "kro.run/instance-namespace";
const ID: &str = "kro.run/instance-id";

pub(super) const KRO: Tool = Tool {
    id: "kro",
    name: "kro",
    keys: &[GROUP, KIND, NAME, NAMESPACE, ID],
    read,
    prove: exists,
    is_a_manager: super::is_not_kubectl,
    absence: "no such instance",
    blind_spot: None,
};

/// The UID in [`ID`] is not compared: an instance that is made again takes its objects back by name.
fn read(object: &Object) -> Option<Claim> {
    let labels = &object.labels;
    let namespace = labels.get(NAMESPACE).unwrap_or_default();
    Owner::new(labels.get(GROUP)?, labels.get(KIND)?, namespace, labels.get(NAME)?).map(Claim::Owned)
}

#[cfg(test)]
mod tests {
    use crate::other_tools::fixtures::Holding;

    #[test]
    fn an_instance_is_gone_only_where_its_kind_is_served() {
        let mark = [
            "kro.run/instance-name=web",
            "kro.run/instance-namespace=shop",
            "kro.run/instance-group=kro.run",
            "kro.run/instance-kind=WebApp",
        ];
        let holding = |place: &str| Holding::default().with(&format!("WebApp.kro.run/{place}"), &[]);
        assert_eq!(holding("shop/web").proves(&mark), "Alive");
        assert_eq!(holding("other/web").proves(&mark), "Gone");
        assert_eq!(Holding::default().proves(&mark), "Unverified");
        assert_eq!(holding("other/web").proves(&mark[..3]), "");
    }
}
