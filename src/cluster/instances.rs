//! Creates and reads Templates and TemplateInstances, for `tether new` and the broker alike.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use kube::core::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::records::own_kind;
use super::{Call, Cluster, Failure, Precondition, Propagation};
use crate::api::{Requester, Template, TemplateInstance};
use crate::model::{Kind, Object, names};
use crate::template::NewInstance;

pub fn template_kind() -> Arc<Kind> {
    own_kind("Template", "templates", true)
}

pub fn instance_kind() -> Arc<Kind> {
    own_kind("TemplateInstance", "templateinstances", true)
}

pub fn secret_kind() -> Arc<Kind> {
    Arc::new(Kind::known("v1", "Secret", "secrets", true))
}

fn post_instance(new: &NewInstance) -> Call {
    Call::collection(&instance_kind(), &new.instance.namespace().unwrap_or_default()).post(&json!(new.instance))
}

/// What a watch tells of an instance.
pub type InstanceMeta = PartialObjectMeta<TemplateInstance>;

impl Cluster {
    /// Follows the instances of all namespaces for ever, without their labels and annotations. A watch that merely
    /// ends or expires is taken up again, and is no failure.
    pub fn watch_instances(&self) -> impl Stream<Item = Result<watcher::Event<InstanceMeta>, Failure>> + use<> {
        const DEADLINE: Duration = Duration::from_secs(35);
        let cluster = self.clone();
        let send = move |request| {
            let cluster = cluster.clone();
            async move {
                let answer = tokio::time::timeout(DEADLINE, cluster.exchange(request)).await;
                answer.unwrap_or(Err(Failure::TimedOut(DEADLINE)))
            }
        };
        let api: Api<InstanceMeta> = Api::all(kube::Client::new(tower::service_fn(send), ""));
        let slim = |InstanceMeta { metadata, .. }: &mut InstanceMeta| {
            metadata.labels = None;
            metadata.annotations = None;
            metadata.managed_fields = None;
        };
        watcher(api, watcher::Config::default())
            .default_backoff()
            .modify(slim)
            .filter(|event| {
                ready(!matches!(event, Err(watcher::Error::WatchError(_) | watcher::Error::WatchFailed(_))))
            })
            .map_err(|error| Failure::Unavailable(error.to_string()))
    }

    /// The caller, as the API server sees it.
    pub async fn whoami(&self) -> Result<Requester, Failure> {
        let kind = Kind::known("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", false);
        let body = json!({"apiVersion": kind.api_version(), "kind": kind.id.kind});
        let mut review: Value = self.json(&Call::collection(&kind, "").post(&body)).await?;
        let user = review.pointer_mut("/status/userInfo").map(Value::take).unwrap_or_default();
        serde_json::from_value(user).map_err(|_| Failure::Unavailable("the API server does not say who you are".into()))
    }

    /// Whether the caller is authorized. `namespace` and `name` may be empty.
    pub async fn may(&self, verb: &str, kind: &Kind, namespace: &str, name: &str) -> Result<bool, Failure> {
        let review =
            Kind::known("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", false);
        let attributes = json!({
            "verb": verb, "group": kind.id.group, "version": kind.version, "resource": kind.plural,
            "namespace": namespace, "name": name,
        });
        let body = json!({"apiVersion": review.api_version(), "kind": review.id.kind, "spec": {"resourceAttributes": attributes}});
        let answer: Value = self.json(&Call::collection(&review, "").post(&body)).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    pub async fn template(&self, namespace: &str, name: &str) -> Result<Option<Template>, Failure> {
        self.read(&template_kind(), namespace, name).await
    }

    pub async fn instance(&self, namespace: &str, name: &str) -> Result<Option<TemplateInstance>, Failure> {
        self.read(&instance_kind(), namespace, name).await
    }

    /// Creates the instance, which waits for [`Cluster::create_values`]. In this order, a crash between the two leaves
    /// no Secret that nothing owns.
    pub async fn create_instance(&self, new: &NewInstance) -> Result<TemplateInstance, Failure> {
        self.json(&post_instance(new)).await
    }

    /// Whether [`Cluster::create_instance`] would be allowed. Nothing is stored.
    pub async fn may_create_instance(&self, new: &NewInstance) -> Result<(), Failure> {
        self.json::<IgnoredAny>(&post_instance(new).query("dryRun", "All")).await.map(drop)
    }

    /// Creates the Secret with the values of the `created` instance, if any. It can be repeated.
    pub async fn create_values(&self, new: &NewInstance, created: &TemplateInstance) -> Result<(), Failure> {
        self.post_secret(new, created, |call| call).await
    }

    /// Whether [`Cluster::create_values`] would be allowed. Nothing is stored.
    pub async fn may_create_values(&self, new: &NewInstance) -> Result<(), Failure> {
        self.post_secret(new, &new.instance, |call| call.query("dryRun", "All")).await
    }

    /// Deletes the Secret that [`Cluster::create_values`] made for the instance of this UID, which may be gone.
    pub async fn delete_values(&self, new: &NewInstance, uid: &str) -> Result<(), Failure> {
        let Some(pin) = &new.instance.spec.secret else { return Ok(()) };
        let namespace = new.instance.namespace().unwrap_or_default();
        let secret = self.get::<Object>(&secret_kind(), &namespace, &pin.name).await?;
        let Some(secret) = secret.filter(|secret| secret.owner(names::OWNER_LABEL) == Some(uid)) else { return Ok(()) };
        self.delete(&secret, Propagation::Background, Precondition::Unchanged).await.map(drop)
    }

    async fn post_secret(
        &self,
        new: &NewInstance,
        owner: &TemplateInstance,
        how: fn(Call) -> Call,
    ) -> Result<(), Failure> {
        let Some(values) = &new.values else { return Ok(()) };
        let namespace = owner.namespace().unwrap_or_default();
        let call = Call::collection(&secret_kind(), &namespace);
        match self.json::<IgnoredAny>(&how(call).post(&json!(values.secret(owner, &namespace)))).await {
            // If it is somebody else's, its digest gives it away and the instance fails.
            Ok(_) | Err(Failure::AlreadyExists(_)) => Ok(()),
            Err(failure) => Err(failure),
        }
    }

    /// A handle that acts as `requester`.
    pub fn acting_as(&self, requester: &Requester) -> Result<Self, Failure> {
        let groups = requester.groups.iter().map(String::as_str);
        let extra = requester.extra.iter().flat_map(|(key, values)| values.iter().map(move |value| (&**key, &**value)));
        self.impersonating(&requester.username, Some(&requester.uid), groups, extra)
    }
}
