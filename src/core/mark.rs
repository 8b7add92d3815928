//! Writes the label and the stamp that make an object a dependent.

use std::any::TypeId;

use kube::Resource;
use kube::core::{ClusterResourceScope, NamespaceResourceScope};

use crate::model::{GroupKind, names, reference};

/// Why an object cannot be marked. It is left as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MarkError {
    #[error("the owner has no UID; pass it as the API server returned it")]
    OwnerWithoutUid,
    #[error("the object has neither a name nor a generateName; set one before marking it")]
    NoName,
    #[error("the object's kind is namespaced; set metadata.namespace before marking it")]
    NoNamespace,
}

/// Makes `object` a dependent of `owner`, with the label `kube-tether.dev/owner` and the annotation
/// `kube-tether.dev/stamp`, as `tether adopt` writes them. It sends no request: create or apply `object` afterwards.
///
/// The stamp holds the object's name and namespace, so set those first. A CleanupPolicy must select the owner.
pub fn mark<K>(object: &mut K, owner: &impl Resource) -> Result<(), MarkError>
where
    K: Resource<DynamicType = (), Scope: 'static>,
{
    mark_with(object, &(), owner)
}

/// As [`mark`], for a `DynamicObject` and its `ApiResource`. Those do not say whether the kind is namespaced, so
/// `metadata.namespace` must be set exactly if it is.
pub fn mark_with<K>(object: &mut K, kind: &K::DynamicType, owner: &impl Resource) -> Result<(), MarkError>
where
    K: Resource<Scope: 'static>,
{
    let uid = owner.meta().uid.clone().filter(|uid| !uid.is_empty()).ok_or(MarkError::OwnerWithoutUid)?;
    let metadata = object.meta_mut();
    let [namespace, name, prefix] =
        [&metadata.namespace, &metadata.name, &metadata.generate_name].map(|it| it.as_deref().unwrap_or_default());
    let namespace = match TypeId::of::<K::Scope>() {
        // The API server drops it.
        scope if scope == TypeId::of::<ClusterResourceScope>() => "",
        scope if scope == TypeId::of::<NamespaceResourceScope>() && namespace.is_empty() => {
            return Err(MarkError::NoNamespace);
        }
        _ => namespace,
    };
    let kind = GroupKind::new(&K::group(kind), &K::kind(kind));
    let stamp = stamp(&kind, namespace, name, prefix).ok_or(MarkError::NoName)?;
    metadata.labels.get_or_insert_default().insert(names::OWNER_LABEL.into(), uid);
    metadata.annotations.get_or_insert_default().insert(names::STAMP.into(), stamp);
    Ok(())
}

/// The stamp of an object that is yet to be created. `None` if it has neither a `name` nor a `generateName`.
pub fn stamp(kind: &GroupKind, namespace: &str, name: &str, generate_name: &str) -> Option<String> {
    let name = match (name, generate_name) {
        ("", "") => return None,
        ("", prefix) => &format!("{prefix}*"),
        (name, _) => name,
    };
    Some(reference(&kind.stored_as(), namespace, name))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::batch::v1::Job;
    use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
    use kube::ResourceExt;
    use kube::core::{ApiResource, DynamicObject};
    use serde::de::DeserializeOwned;
    use serde_json::{Value, json};

    use super::*;

    fn with<K: DeserializeOwned>(metadata: Value) -> K {
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    fn owner() -> ConfigMap {
        with(json!({"uid": "1"}))
    }

    fn stamped<K>(metadata: Value) -> Result<String, MarkError>
    where
        K: Resource<DynamicType = (), Scope: 'static> + DeserializeOwned,
    {
        let mut object: K = with(metadata);
        let marked = mark(&mut object, &owner());
        assert_eq!(object.labels().get(names::OWNER_LABEL).is_some_and(|uid| uid == "1"), marked.is_ok());
        marked.map(|()| object.annotations()[names::STAMP].clone())
    }

    #[test]
    fn the_stamp_names_the_object_as_the_server_will_store_it() {
        assert_eq!(
            stamped::<Job>(json!({"namespace": "a", "name": "b", "generateName": "c"})).unwrap(),
            "Job.batch/a/b"
        );
        assert_eq!(stamped::<Job>(json!({"namespace": "a", "generateName": "b-"})).unwrap(), "Job.batch/a/b-*");
        assert_eq!(stamped::<Namespace>(json!({"namespace": "a", "name": "b"})).unwrap(), "Namespace//b");
        let job = ApiResource::erase::<Job>(&());
        let mut dynamic = DynamicObject::new("b", &job).within("a");
        dynamic.annotations_mut().insert("other".into(), "stays".into());
        mark_with(&mut dynamic, &job, &owner()).unwrap();
        assert_eq!(json!(dynamic.annotations()), json!({"other": "stays", names::STAMP: "Job.batch/a/b"}));
    }

    #[test]
    fn a_mark_that_could_never_be_collected_is_refused() {
        assert_eq!(stamped::<Job>(json!({"name": "b"})), Err(MarkError::NoNamespace));
        assert_eq!(stamped::<Job>(json!({"namespace": "a"})), Err(MarkError::NoName));
        for owner in [json!({"name": "a"}), json!({"uid": ""})].map(with::<ConfigMap>) {
            let mut object: Namespace = with(json!({"name": "b"}));
            assert_eq!(mark(&mut object, &owner), Err(MarkError::OwnerWithoutUid));
        }
    }
}
