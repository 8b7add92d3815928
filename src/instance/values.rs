//! An instance's parameter values: chosen once, stored before the first create, and the same after a crash.
//!
//! The requester stores them beside the instance. For one who may not, this account keeps them in its own namespace.
//! Tenants can write in the first place, so the Secret counts only if it matches the digest in the status, which the
//! requester rule keeps them from writing.

use kube::ResourceExt;
use serde::de::IgnoredAny;
use serde_json::json;

use super::preflight::refusal;
use super::{Context, StepError};
use crate::api::{SecretName, TemplateInstance};
use crate::cluster::{Call, Cluster, Failure, secret_kind};
use crate::template::{self, Values, ValuesSecret};

/// Reads the given values as the requester, and generates the rest.
pub async fn choose(requester: &Cluster, instance: &TemplateInstance) -> Result<Values, StepError> {
    let mut given = Values::new();
    if let Some(pin) = &instance.spec.secret {
        given = match requester.read(&secret_kind(), &instance.namespace().unwrap_or_default(), &pin.name).await {
            Ok(Some(secret)) => template::values_in(secret, pin)?,
            Ok(None) => {
                return Err(StepError::Wait("WaitingForSecret", format!("the Secret {} does not exist", pin.name)));
            }
            Err(failure) => return Err(refusal("the parameters cannot be read", failure)),
        };
    }
    template::check_for_instance(&instance.spec.template, &given)?;
    Ok(template::choose(&instance.spec.template, &given, &mut rand::rng())?)
}

/// The name comes from the UID, so that nothing a tenant writes can point this account at another Secret.
fn name(instance: &TemplateInstance) -> String {
    format!("template-values-{}", instance.uid().unwrap_or_default())
}

pub async fn store(
    context: &Context,
    requester: &Cluster,
    instance: &TemplateInstance,
    values: &Values,
) -> Result<Option<SecretName>, StepError> {
    if values.is_empty() {
        return Ok(None);
    }
    let kind = secret_kind();
    let name = name(instance);
    let mut writer = requester;
    let mut namespace = instance.namespace().unwrap_or_default();
    for verb in ["create", "get", "delete"] {
        if !requester.may(verb, &kind, &namespace, "").await? {
            writer = &context.cluster;
            namespace = context.settings.home.clone();
            break;
        }
    }
    let secret = ValuesSecret::new(name.clone(), values, &ValuesSecret::salt(&mut rand::rng()));
    let create = Call::collection(&kind, &namespace).post(&json!(secret.secret(instance, &namespace)));
    let mut result = writer.json::<IgnoredAny>(&create).await;
    // It was planted, or left by a crash before any object was made from it.
    if let Err(Failure::AlreadyExists(_)) = result {
        writer.json::<IgnoredAny>(&Call::object(&kind, &namespace, &name).delete(&json!({}))).await?;
        result = writer.json(&create).await;
    }
    result.map(|_| Some(secret.pin())).map_err(|failure| {
        StepError::Wait(
            "Retrying",
            format!("cannot store the values: {}", template::redact(&failure.to_string(), values)),
        )
    })
}

pub async fn recall(
    context: &Context,
    requester: &Cluster,
    instance: &TemplateInstance,
    pin: Option<&SecretName>,
) -> Result<Values, StepError> {
    let Some(pin) = pin else { return Ok(Values::new()) };
    let pin = SecretName { name: name(instance), sha256: Some(pin.sha256.clone().unwrap_or_default()) };
    let mut secret = context.cluster.read(&secret_kind(), &context.settings.home, &pin.name).await?;
    if secret.is_none() {
        let read = requester.read(&secret_kind(), &instance.namespace().unwrap_or_default(), &pin.name).await;
        secret = read.map_err(|failure| refusal("the stored values cannot be read", failure))?;
    }
    let lost = |why| StepError::Fail("Invalid", format!("{why}; delete this instance and create it again"));
    let secret = secret.ok_or_else(|| lost(format!("the Secret {} was deleted", pin.name)))?;
    template::values_in(secret, &pin).map_err(|error| lost(error.to_string()))
}
