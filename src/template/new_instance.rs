//! What a client sends to have a template instantiated: a TemplateInstance, and a Secret with the values.
//!
//! Others may be able to write Secrets in the instance's namespace. So the instance, which is immutable, holds a digest
//! of the Secret's data. A salt among that data keeps readers of the instance from guessing the values.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Resource, ResourceExt};
use rand::{CryptoRng, RngExt};
use sha2::{Digest, Sha256};

use super::{Error, Values, check_for_instance, unknown};
use crate::api::{Requester, SecretName, Template, TemplateInstance, TemplateInstanceSpec};
use crate::model::text::hex;
use crate::model::{GroupKind, names, reference};

const SALT: &str = "kube-tether.salt";

type Data = BTreeMap<String, ByteString>;

pub struct NewInstance {
    /// The caller may add labels and annotations.
    pub instance: TemplateInstance,
    /// `None` if no value was given.
    pub values: Option<ValuesSecret>,
}

impl NewInstance {
    /// `salt` must be unknown to those who can read the instance. With the same salt, the same request gives the same
    /// `spec`: that is how to recognize a repeat, and to finish a request that was cut short.
    pub fn new(
        namespace: &str,
        name: &str,
        mut template: Template,
        requester: Requester,
        given: &Values,
        salt: &str,
    ) -> Result<Self, Error> {
        let unknown = unknown(&template, given);
        if !unknown.is_empty() {
            return Err(Error::Invalid(format!("the template has no parameter {}", unknown.join(", "))));
        }
        check_for_instance(&template, given)?;
        let ObjectMeta { name: title, namespace: home, labels, mut annotations, .. } = template.metadata;
        // It holds the whole template once more.
        annotations.iter_mut().for_each(|all| _ = all.remove("kubectl.kubernetes.io/last-applied-configuration"));
        template.metadata = ObjectMeta { name: title, namespace: home, labels, annotations, ..ObjectMeta::default() };
        let values = (!given.is_empty()).then(|| {
            let mut secret = ValuesSecret::new(String::new(), given, salt);
            let stem = name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
            secret.name = format!("{stem}-parameters-{}", &digest(&secret.data)[..8]);
            secret
        });
        let spec = TemplateInstanceSpec { template, secret: values.as_ref().map(ValuesSecret::pin), requester };
        let mut instance = TemplateInstance::new(name, spec);
        instance.metadata.namespace = Some(namespace.to_owned());
        // With the collector's finalizer on from the start, the Secret cannot outlive an instance that is deleted at once.
        instance.metadata.finalizers = Some(vec![names::FINALIZER.to_owned()]);
        Ok(Self { instance, values })
    }
}

/// Values as the data of a Secret.
pub struct ValuesSecret {
    name: String,
    data: Data,
}

impl ValuesSecret {
    pub fn new(name: String, values: &Values, salt: &str) -> Self {
        let entries = values.iter().map(|(key, value)| (key.as_str(), value.as_str())).chain([(SALT, salt)]);
        Self { name, data: entries.map(|(key, value)| (key.to_owned(), ByteString(value.into()))).collect() }
    }

    pub fn salt(rng: &mut impl CryptoRng) -> String {
        format!("{:032x}", rng.random::<u128>())
    }

    /// What tells this Secret from any other of its name.
    pub fn pin(&self) -> SecretName {
        SecretName { name: self.name.clone(), sha256: Some(digest(&self.data)) }
    }

    /// The Secret. As a dependent it is gone before `instance` is. Beside the instance it also has an ownerReference,
    /// which takes it along even if the instance lets go of its dependents.
    pub fn secret(&self, instance: &TemplateInstance, namespace: &str) -> Secret {
        let stamp = reference(&GroupKind::new("", "Secret"), namespace, &self.name);
        let is_beside_it = instance.namespace().as_deref() == Some(namespace);
        let owner = if is_beside_it { instance.owner_ref(&()) } else { None };
        Secret {
            metadata: ObjectMeta {
                name: Some(self.name.clone()),
                namespace: Some(namespace.to_owned()),
                labels: instance.uid().map(|uid| [(names::OWNER_LABEL.to_owned(), uid)].into()),
                annotations: Some([(names::STAMP.to_owned(), stamp)].into()),
                owner_references: owner.map(|owner| vec![owner]),
                ..ObjectMeta::default()
            },
            immutable: Some(true),
            data: Some(self.data.clone()),
            ..Secret::default()
        }
    }
}

fn digest(data: &Data) -> String {
    let mut hash = Sha256::new();
    for part in data.iter().flat_map(|(key, value)| [key.as_bytes(), &value.0]) {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hex(&hash.finalize())
}

/// The values in `secret`, provided that it is the one that `pin` means.
pub fn values_in(secret: Secret, pin: &SecretName) -> Result<Values, Error> {
    let mut data = secret.data.unwrap_or_default();
    let name = &pin.name;
    if pin.sha256.as_ref().is_some_and(|expected| *expected != digest(&data)) {
        return Err(Error::Invalid(format!("the Secret {name} was replaced: it does not match its sha256")));
    }
    data.remove(SALT);
    let text = |(key, value): (String, ByteString)| match String::from_utf8(value.0) {
        Ok(value) => Ok((key, value)),
        Err(_) => Err(Error::Invalid(format!("the key {key} of the Secret {name} is not UTF-8 text"))),
    };
    data.into_iter().map(text).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn new(value: &str, salt: &str) -> NewInstance {
        let template = serde_json::from_value(json!({"parameters": [{"name": "A"}]})).unwrap();
        NewInstance::new("n", "i", template, Requester::default(), &[("A".into(), value.into())].into(), salt).unwrap()
    }

    #[test]
    fn an_instance_accepts_only_its_own_secret() {
        let secret = |new: NewInstance| new.values.unwrap().secret(&new.instance, "n");
        let pin = new("x", "salt").instance.spec.secret.unwrap();
        assert_eq!(values_in(secret(new("x", "salt")), &pin), Ok([("A".into(), "x".into())].into()));
        assert!(values_in(secret(new("y", "salt")), &pin).is_err());
        assert_ne!(new("x", "other salt").instance.spec.secret.unwrap(), pin);
    }
}
