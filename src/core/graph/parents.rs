//! What one object hangs from: Kubernetes deletes it when that goes.

use serde_json::Value;

use super::{Name, text};
use crate::model::{GroupKind, Kind, Object, Origin, OwnerRef};

/// On an APIService that the API server keeps itself. It is `true` for the group of a CRD.
pub const AUTOMANAGED: &str = "kube-aggregator.kubernetes.io/automanaged";
const TOKEN_ACCOUNT: &str = "kubernetes.io/service-account.name";
const TOKEN_ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

/// How an object hangs from its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tie {
    /// It is in that Namespace.
    Namespace,
    /// It is an instance of that CRD.
    Crd,
    /// The only tie that can be shared: a child goes once all of its owners have.
    OwnerReference,
    /// It is the Endpoints or an IPAddress of that Service.
    Service,
    /// It is a token Secret of that ServiceAccount.
    Account,
    /// It is the volume of that claim, and its reclaim policy is `Delete`.
    Claim,
    /// It is a Pod on that Node.
    Node,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parent {
    pub tie: Tie,
    /// An ownerReference gives no namespace, so this has the child's. Ignore it if the kind is cluster-scoped.
    pub name: Name,
    /// With a UID, a namesake is not the parent.
    pub uid: Option<Box<str>>,
}

impl Parent {
    fn by_name(tie: Tie, name: Name) -> Self {
        Self { tie, name, uid: None }
    }

    pub fn by_owner_reference(child: &Object, to: &OwnerRef) -> Self {
        let kind = GroupKind::of(&to.api_version, &to.kind);
        let name = Name { kind, namespace: child.namespace.to_string(), name: to.name.to_string() };
        Self { tie: Tie::OwnerReference, name, uid: Some(to.uid.clone()) }
    }

    pub fn is(&self, object: &Object) -> bool {
        match &self.uid {
            Some(uid) => **uid == *object.uid,
            None => self.name.is(object),
        }
    }
}

impl Tie {
    /// Whether the child goes as soon as its parent is deleted, whatever finalizers that has.
    pub fn is_containment(self) -> bool {
        matches!(self, Self::Namespace | Self::Crd)
    }

    /// Whether a parent can wait for a child that is tied to it like this.
    pub fn can_hold_parent(self) -> bool {
        self.is_containment() || self == Self::OwnerReference
    }

    /// Whether `parent`, once deleted, waits for a child that is tied to it like this.
    pub fn holds(self, parent: &Object) -> bool {
        self.can_hold_parent() && (self != Self::OwnerReference || parent.has_finalizer("foregroundDeletion"))
    }
}

/// The parents that the metadata of `object` shows.
pub fn parents(object: &Object) -> Vec<Parent> {
    let mut parents = Vec::new();
    if !object.namespace.is_empty() {
        parents.push(Parent::by_name(Tie::Namespace, Name::new("", "Namespace", "", &object.namespace)));
    }
    if object.kind.origin == Origin::Custom {
        let crd = Name { kind: Kind::crd().id, namespace: String::new(), name: object.kind.resource() };
        parents.push(Parent::by_name(Tie::Crd, crd));
    }
    parents.extend(object.owner_refs.iter().map(|to| Parent::by_owner_reference(object, to)));
    if object.kind.id.is("", "Endpoints") {
        parents.push(Parent::by_name(Tie::Service, Name::new("", "Service", &object.namespace, &object.name)));
    }
    if object.kind.id.is("", "Secret")
        && let Some(account) = object.annotations.get(TOKEN_ACCOUNT)
        && let Some(uid) = object.annotations.get(TOKEN_ACCOUNT_UID)
    {
        let name = Name::new("", "ServiceAccount", &object.namespace, account);
        parents.push(Parent { tie: Tie::Account, name, uid: Some(uid.into()) });
    }
    parents
}

/// Whether objects of `kind` can have a parent that only their body shows.
pub fn has_parent_in_body(kind: &GroupKind) -> bool {
    kind.is("", "PersistentVolume") || kind.is("", "Pod") || kind.is("networking.k8s.io", "IPAddress")
}

/// The claim of a volume whose reclaim policy is `Delete`, the Node of a Pod, or the Service of an IPAddress.
pub fn parent_in_body(object: &Object, body: &Value) -> Option<Parent> {
    let spec = &body["spec"];
    if object.kind.id.is("", "Pod") {
        return Some(Parent::by_name(Tie::Node, Name::new("", "Node", "", spec["nodeName"].as_str()?)));
    }
    if object.kind.id.is("networking.k8s.io", "IPAddress") && spec["parentRef"]["resource"] == "services" {
        let service = Name::new("", "Service", text(&spec["parentRef"]["namespace"]), text(&spec["parentRef"]["name"]));
        return Some(Parent::by_name(Tie::Service, service));
    }
    if !object.kind.id.is("", "PersistentVolume") || spec["persistentVolumeReclaimPolicy"] != "Delete" {
        return None;
    }
    let claim = &spec["claimRef"];
    // Without a UID the volume is only reserved for a claim, and outlives it.
    let uid = claim["uid"].as_str()?;
    let name = Name::new("", "PersistentVolumeClaim", text(&claim["namespace"]), text(&claim["name"]));
    Some(Parent { tie: Tie::Claim, name, uid: Some(uid.into()) })
}

/// Whether Kubernetes can follow an ownerReference from `child` to an object of the kind `owner`. One that points from
/// cluster scope into a namespace it cannot, and then it never collects the child.
pub fn can_follow(child: &Object, owner: &Kind) -> bool {
    child.kind.namespaced || !owner.namespaced
}

/// The API group whose CRDs `object` is the APIService of. The API server deletes it with the last of them.
pub fn group_of_crds(object: &Object) -> Option<&str> {
    let is_for_crds =
        object.kind.id.is("apiregistration.k8s.io", "APIService") && object.labels.get(AUTOMANAGED) == Some("true");
    if is_for_crds { Some(object.name.split_once('.')?.1) } else { None }
}

/// Whether objects of `kind` stand for files, which no manifest can make again.
pub fn holds_data(kind: &GroupKind) -> bool {
    kind.is("", "PersistentVolumeClaim") || kind.is("", "PersistentVolume")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixtures::{child_of, object};

    fn named(object: &Object) -> Vec<String> {
        parents(object).iter().map(|parent| format!("{:?} {}", parent.tie, parent.name)).collect()
    }

    #[test]
    fn metadata_shows_every_parent_but_a_claim_and_a_node() {
        let widget = child_of(&[&object("Deployment", "web", &[], &[])], None, object("Widget", "a", &[], &[]));
        assert_eq!(
            named(&widget),
            [
                "Namespace Namespace//ns",
                "Crd CustomResourceDefinition.apiextensions.k8s.io//widgets.example.com",
                "OwnerReference Deployment.apps/ns/web"
            ]
        );
        assert_eq!(named(&object("Endpoints", "web", &[], &[]))[1], "Service Service/ns/web");
        let token = object("Secret", "token", &[], &[(TOKEN_ACCOUNT, "robot"), (TOKEN_ACCOUNT_UID, "1")]);
        assert_eq!(named(&token)[1], "Account ServiceAccount/ns/robot");
        assert!(named(&object("Node", "a", &[], &[])).is_empty());
    }

    #[test]
    fn a_volume_hangs_only_from_a_claim_that_bound_it_under_the_policy_delete() {
        let volume = object("PersistentVolume", "disk", &[], &[]);
        let hangs = |policy: &str, claim: Value| {
            let body = json!({"spec": {"persistentVolumeReclaimPolicy": policy, "claimRef": claim}});
            parent_in_body(&volume, &body).is_some()
        };
        assert!(hangs("Delete", json!({"namespace": "ns", "name": "data", "uid": "1"})));
        assert!(!hangs("Retain", json!({"namespace": "ns", "name": "data", "uid": "1"})));
        assert!(!hangs("Delete", json!({"namespace": "ns", "name": "data"})));
        assert!(!hangs("Delete", Value::Null));
    }
}
