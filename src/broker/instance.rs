//! From a locator to its TemplateInstance, and who may do what with that.

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::locator::Locator;
use super::memory::Reservation;
use super::reply::BrokerError;
use super::request::Origin;
use super::{Broker, catalog};
use crate::api::{Requester, TemplateInstance, TemplateInstanceSpec, TemplateInstanceStatus};
use crate::cluster::{Call, Cluster, Failure, instance_kind};
use crate::model::Kind;
use crate::template::{MAX_INSTANCE_MEMORY, check_weight};

/// An instance without its template's objects, which are most of its size.
#[derive(Deserialize)]
struct Summary {
    metadata: ObjectMeta,
    spec: SpecSummary,
    status: Option<TemplateInstanceStatus>,
}

#[derive(Deserialize)]
struct SpecSummary {
    requester: Requester,
    template: TemplateSummary,
}

#[derive(Deserialize)]
struct TemplateSummary {
    #[serde(default)]
    metadata: TemplateName,
}

/// The schema lets a tenant put anything here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateName {
    namespace: Box<RawValue>,
    name: Box<RawValue>,
}

impl Summary {
    /// The namespace and the name of the Template that the instance holds a copy of.
    fn template(&self) -> [String; 2] {
        let TemplateName { namespace, name } = &self.spec.template.metadata;
        [namespace, name].map(|text| serde_json::from_str(text.get()).unwrap_or_default())
    }

    /// Whether this instance, which has the locator's name, is the one that was provisioned or was restored from it.
    /// A restore changes the UID and keeps the spec, whose requester nobody else can write.
    fn is_that_of(&self, locator: &Locator) -> bool {
        let [namespace, name] = self.template();
        let has_the_spec = self.spec.requester.username == locator.requester.username
            && catalog::service_id(&namespace, &name) == locator.service_id;
        has_the_spec || locator.uids().any(|uid| self.metadata.uid.as_ref() == Some(uid))
    }
}

/// The locator's instance, without its template. Another that somebody has put under its name does not count.
async fn read(cluster: &Cluster, locator: &Locator) -> Result<Option<TemplateInstance>, Failure> {
    let found: Option<Summary> = cluster.read(&instance_kind(), &locator.namespace, &locator.name).await?;
    Ok(found.filter(|found| found.is_that_of(locator)).map(|Summary { metadata, spec, status }| {
        let spec = TemplateInstanceSpec { template: Default::default(), secret: None, requester: spec.requester };
        TemplateInstance { metadata, spec, status }
    }))
}

impl Broker {
    /// The user whose rights count for a request.
    pub(super) fn user<'a>(&'a self, origin: &'a Origin) -> Result<&'a Requester, BrokerError> {
        match origin {
            Origin::Kubernetes(user) if !self.settings.is_confined => return Ok(user),
            // The groups that the platform claims for the default user do not count.
            Origin::Kubernetes(user) => self.settings.require_user(user)?,
            Origin::Platform | Origin::Foreign => {}
        }
        self.settings.default_requester.as_ref().ok_or_else(|| {
            BrokerError::bad(
                "X-Broker-API-Originating-Identity names no Kubernetes user; send one, or start the broker with \
                 --default-requester",
            )
        })
    }

    /// As [`Self::user`], for requests that a platform also makes by itself, which have none.
    pub(super) fn user_if_any<'a>(&'a self, origin: &'a Origin) -> Result<Option<&'a Requester>, BrokerError> {
        if *origin == Origin::Platform { Ok(None) } else { self.user(origin).map(Some) }
    }

    pub(super) fn acting_as(&self, user: &Requester) -> Result<Cluster, BrokerError> {
        self.settings.require_user(user)?;
        self.cluster.acting_as(user).map_err(BrokerError::of_user)
    }

    /// `name` may be empty.
    pub(super) async fn authorize(
        &self,
        user: &Requester,
        verb: &str,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> Result<(), BrokerError> {
        if self.acting_as(user)?.may(verb, kind, namespace, name).await.map_err(BrokerError::of_user)? {
            return Ok(());
        }
        let what = format!("{} {name}", kind.resource());
        let place = if namespace.is_empty() { "at cluster scope".into() } else { format!("in {namespace}") };
        let why = format!("{} may not {verb} {} {place}; grant that, and ask again", user.username, what.trim_end());
        Err(BrokerError::new(StatusCode::FORBIDDEN, why))
    }

    pub(super) async fn instance(&self, locator: &Locator) -> Result<Option<TemplateInstance>, BrokerError> {
        Ok(read(&self.cluster, locator).await?)
    }

    /// Whether an instance exists, and is of a Template from a namespace that this broker offers.
    pub(super) async fn is_from_the_catalog(&self, namespace: &str, name: &str) -> Result<bool, BrokerError> {
        let found: Option<Summary> = self.cluster.read(&instance_kind(), namespace, name).await?;
        Ok(found.is_some_and(|found| self.settings.template_namespaces.contains(&found.template()[0])))
    }

    /// The whole spec of `instance`, and room for one copy of it.
    pub(super) async fn spec_of(
        &self,
        instance: &TemplateInstance,
    ) -> Result<(TemplateInstanceSpec, Reservation), BrokerError> {
        #[derive(Deserialize)]
        struct Stored {
            metadata: ObjectMeta,
            spec: Box<RawValue>,
        }
        let memory = self.template_memory.reserve(3 * MAX_INSTANCE_MEMORY).await?;
        let namespace = instance.namespace().unwrap_or_default();
        let name = instance.name_any();
        let stored: Option<Stored> = self.cluster.read(&instance_kind(), &namespace, &name).await?;
        let spec = stored
            .filter(|stored| stored.metadata.uid == instance.metadata.uid && check_weight(stored.spec.get()).is_ok())
            .and_then(|stored| serde_json::from_str(stored.spec.get()).ok());
        let unreadable =
            || BrokerError::unprocessable(format!("the TemplateInstance {namespace}/{name} cannot be read"));
        Ok((spec.ok_or_else(unreadable)?, memory))
    }

    /// The instance, provided that `user` may read it. Anyone may learn that it is gone: the user's rights may have
    /// gone with it, or with its namespace.
    pub(super) async fn instance_for(
        &self,
        user: Option<&Requester>,
        locator: &Locator,
    ) -> Result<Option<TemplateInstance>, BrokerError> {
        let Some(user) = user else { return self.instance(locator).await };
        match read(&self.acting_as(user)?, locator).await {
            Err(Failure::Forbidden(_)) if self.instance(locator).await?.is_none() => Ok(None),
            read => read.map_err(BrokerError::of_user),
        }
    }

    /// Deletes this very instance, as `user`.
    pub(super) async fn delete_instance(&self, user: &Requester, instance: &ObjectMeta) -> Result<(), BrokerError> {
        let [namespace, name] = [&instance.namespace, &instance.name].map(|text| text.as_deref().unwrap_or_default());
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": instance.uid}});
        let call = Call::object(&instance_kind(), namespace, name).delete(&options);
        match self.acting_as(user)?.json::<IgnoredAny>(&call).await {
            Ok(_) | Err(Failure::NotFound { .. } | Failure::Conflict(_)) => Ok(()),
            Err(failure) => Err(BrokerError::of_user(failure)),
        }
    }
}
