//! All that one owner says it has: a Helm release's manifest, or a Kustomization's inventory.

use std::collections::HashSet;

use crate::helm_release::HelmRelease;
use crate::model::{GroupKind, reference};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inventory(HashSet<String>);

impl Inventory {
    pub fn of_release(release: &HelmRelease) -> Self {
        let mut inventory = Self::default();
        for (declared, _) in release.declared() {
            inventory.add(&declared.kind, &declared.namespace, &declared.name);
        }
        inventory
    }

    /// An owner may give a namespace for an object that has none, so the entry also stands for one at cluster scope.
    pub fn add(&mut self, kind: &GroupKind, namespace: &str, name: &str) {
        for namespace in [namespace, ""] {
            self.0.insert(without_colons(&reference(&kind.stored_as(), namespace, name)));
        }
    }

    /// Whether it has the object with this REF.
    pub fn has(&self, reference: &str) -> bool {
        self.0.contains(&without_colons(reference))
    }
}

/// Flux writes a colon in a name like this.
fn without_colons(reference: &str) -> String {
    reference.replace(':', "__")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_declared_through_a_view_is_found_under_its_stored_kind() {
        let mut inventory = Inventory::default();
        inventory.add(&GroupKind::new("authorization.openshift.io", "RoleBinding"), "shop", "edit");
        assert!(inventory.has("RoleBinding.rbac.authorization.k8s.io/shop/edit"));
        assert!(!inventory.has("RoleBinding.rbac.authorization.k8s.io/other/edit"));
    }
}
