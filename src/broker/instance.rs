//! From a locator to its TemplateInstance, and who may do what with that.

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Broker;
use super::locator::Locator;
use super::reply::Refusal;
use super::request::Origin;
use crate::api::{Requester, TemplateInstance, TemplateInstanceSpec, TemplateInstanceStatus};
use crate::cluster::{Call, Cluster, Failure, instance_kind};
use crate::model::Kind;

/// An instance without its template, which is most of its size.
#[derive(Deserialize)]
struct Outline {
    metadata: ObjectMeta,
    spec: Asked,
    status: Option<TemplateInstanceStatus>,
}

#[derive(Deserialize)]
struct Asked {
    requester: Requester,
}

/// The locator's instance, without its template. One that somebody else has put under its name does not count.
async fn read(cluster: &Cluster, locator: &Locator) -> Result<Option<TemplateInstance>, Failure> {
    let found: Option<Outline> = cluster.read(&instance_kind(), &locator.namespace, &locator.name).await?;
    let is_ours = |found: &Outline| match &locator.instance_uid {
        Some(uid) => found.metadata.uid.as_ref() == Some(uid),
        // The requester rule lets nobody else write this.
        None => found.spec.requester == locator.requester,
    };
    Ok(found.filter(is_ours).map(|Outline { metadata, spec, status }| {
        let spec = TemplateInstanceSpec { template: Default::default(), secret: None, requester: spec.requester };
        TemplateInstance { metadata, spec, status }
    }))
}

impl Broker {
    /// The user whose rights count for a request.
    pub(super) fn user<'a>(&'a self, origin: &'a Origin) -> Result<&'a Requester, Refusal> {
        match origin {
            Origin::Kubernetes(user) => Ok(user),
            _ => self.settings.default_requester.as_ref().ok_or_else(|| {
                Refusal::bad(
                    "X-Broker-API-Originating-Identity names no Kubernetes user; send one, or start the broker with \
                     --default-requester",
                )
            }),
        }
    }

    /// As [`Self::user`], for requests that a platform also makes by itself, which have none.
    pub(super) fn user_if_any<'a>(&'a self, origin: &'a Origin) -> Result<Option<&'a Requester>, Refusal> {
        if *origin == Origin::Platform { Ok(None) } else { self.user(origin).map(Some) }
    }

    pub(super) fn acting_as(&self, user: &Requester) -> Result<Cluster, Refusal> {
        self.cluster.acting_as(user).map_err(Refusal::of_user)
    }

    /// `name` may be empty.
    pub(super) async fn authorize(
        &self,
        user: &Requester,
        verb: &str,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> Result<(), Refusal> {
        if self.acting_as(user)?.may(verb, kind, namespace, name).await.map_err(Refusal::of_user)? {
            return Ok(());
        }
        let what = format!("{} {name}", kind.resource());
        let place = if namespace.is_empty() { "at cluster scope".into() } else { format!("in {namespace}") };
        let why = format!("{} may not {verb} {} {place}; grant that, and ask again", user.username, what.trim_end());
        Err(Refusal::new(StatusCode::FORBIDDEN, why))
    }

    pub(super) async fn instance(&self, locator: &Locator) -> Result<Option<TemplateInstance>, Refusal> {
        Ok(read(&self.cluster, locator).await?)
    }

    /// The instance, provided that `user` may read it. Anyone may learn that it is gone: the user's rights may have
    /// gone with it, or with its namespace.
    pub(super) async fn instance_for(
        &self,
        user: Option<&Requester>,
        locator: &Locator,
    ) -> Result<Option<TemplateInstance>, Refusal> {
        let Some(user) = user else { return self.instance(locator).await };
        match read(&self.acting_as(user)?, locator).await {
            Err(Failure::Forbidden(_)) if self.instance(locator).await?.is_none() => Ok(None),
            read => read.map_err(Refusal::of_user),
        }
    }

    /// Deletes this very instance, as `user`.
    pub(super) async fn delete_instance(&self, user: &Requester, instance: &ObjectMeta) -> Result<(), Refusal> {
        let [namespace, name] = [&instance.namespace, &instance.name].map(|text| text.as_deref().unwrap_or_default());
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": instance.uid}});
        let call = Call::object(&instance_kind(), namespace, name).delete(&options);
        match self.acting_as(user)?.json::<IgnoredAny>(&call).await {
            Ok(_) | Err(Failure::NotFound { .. } | Failure::Conflict(_)) => Ok(()),
            Err(failure) => Err(Refusal::of_user(failure)),
        }
    }
}
