//! Takes one instance from where it is to its end.

use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use serde_json::Value;
use tokio::time::Instant;

use super::plan::{self, Planned};
use super::readiness::{Readiness, readiness};
use super::status::{Instance, Stage};
use super::{Context, StepError, create, kinds, preflight, rule, values};
use crate::api::{CreatedObject, OwnerName, TemplateInstance};
use crate::cluster::{Cluster, Failure, InstanceMeta, instance_kind};
use crate::model::text::{clip, count};
use crate::model::{GroupKind, names, reference, workload};
use crate::template::{self, Lists, Values};

/// How long a kind may be missing from discovery, which lags behind a new CRD.
const DISCOVERY_LAG: Duration = Duration::from_secs(2);
/// How often the status shows what has been created so far.
const PROGRESS: Duration = Duration::from_secs(1);

/// One turn of one instance.
pub struct Worker<'a> {
    pub context: &'a Context,
    /// What the watch says at this moment.
    pub is_deleted: &'a dyn Fn() -> bool,
    /// When the instance had its first turn.
    pub began: Instant,
    /// Until when a create whose answer never came may still land.
    pub unsettled: Instant,
}

impl Worker<'_> {
    /// Returns whether the instance needs no further turn. This is the one place that reports an error.
    pub async fn attempt(&mut self, watched: &InstanceMeta) -> bool {
        let uid = watched.uid().unwrap_or_default();
        let namespace = watched.namespace().unwrap_or_default();
        let api_version = names::API_VERSION.to_owned();
        let kind = instance_kind().id.kind.clone();
        let object = OwnerName { api_version, kind, namespace, name: watched.name_any() };
        let outcome = async {
            let Some(mut instance) = Instance::read(self.context, &object, &uid).await? else { return Ok(true) };
            match self.advance(&mut instance).await {
                Ok(()) => Ok(true),
                Err(StepError::Fail(reason, message)) => {
                    instance.fail(reason, &message).await?;
                    Ok(self.release(&mut instance).await.is_ok())
                }
                Err(StepError::Wait(reason, message)) => instance.wait(reason, &message).await.map(|()| false),
                Err(StepError::Stale) => Ok(false),
            }
        };
        outcome.await.unwrap_or_else(|error| {
            if let StepError::Wait(_, message) | StepError::Fail(_, message) = error {
                tracing::warn!(instance = object.reference(), "cannot update the instance: {message}");
            }
            false
        })
    }

    async fn advance(&mut self, instance: &mut Instance<'_>) -> Result<(), StepError> {
        match instance.stage() {
            _ if instance.is_deleted() => return self.release(instance).await,
            Stage::Ended => return self.release(instance).await,
            Stage::Pending if instance.is_marked_complete() => {
                self.release(instance).await?;
                return instance
                    .succeed("Restored", "the objects were created before this instance was restored")
                    .await;
            }
            Stage::Pending | Stage::Creating => self.instantiate(instance).await?,
            Stage::Waiting => {}
        }
        instance.mark_complete(Instant::now() >= self.unsettled).await?;
        // Ready does not wait for an old create to expire. Only the cleanup has to.
        let released = self.release(instance).await;
        self.await_objects(instance).await?;
        instance.succeed("Created", &format!("created {}", count(instance.status.objects.len(), "object"))).await?;
        released
    }

    /// Lets the cleanup begin, once no create can land behind it.
    async fn release(&self, instance: &mut Instance<'_>) -> Result<(), StepError> {
        if instance.is_held() && Instant::now() < self.unsettled {
            return Err(StepError::Wait("Settling", "waiting for an unanswered create to land or expire".into()));
        }
        instance.release().await
    }

    async fn instantiate(&mut self, instance: &mut Instance<'_>) -> Result<(), StepError> {
        let cluster = &self.context.cluster;
        let whole = instance.whole()?;
        rule::prove(cluster, &whole).await?;
        let requester = self.requester(&whole)?;
        let fresh = instance.stage() == Stage::Pending;
        let values = if fresh {
            values::choose(&requester, &whole).await?
        } else {
            values::recall(self.context, &requester, &whole, instance.status.values.as_ref()).await?
        };
        let (planned, warnings) = self.plan(&whole, &values).await?;
        if fresh {
            preflight::check(cluster, &requester, &whole, &planned, &values).await?;
            instance.hold().await?;
            instance.status.values = values::store(self.context, &requester, &whole, &values).await?;
            instance.enter(Stage::Creating, &format!("creating {}", count(planned.len(), "object"))).await?;
            for warning in warnings.iter().take(10) {
                instance.warn("Ignored", warning).await;
            }
        }
        drop(whole);
        self.create_all(instance, &requester, &planned, &values).await?;
        instance.enter(Stage::Waiting, &format!("created {}", count(planned.len(), "object"))).await
    }

    fn requester(&self, whole: &TemplateInstance) -> Result<Cluster, StepError> {
        self.context.cluster.acting_as(&whole.spec.requester).map_err(|why| StepError::Fail("Invalid", why.to_string()))
    }

    async fn plan(&self, whole: &TemplateInstance, values: &Values) -> Result<(Vec<Planned>, Vec<String>), StepError> {
        let cluster = &self.context.cluster;
        let mut processed =
            template::process(whole.spec.template.clone(), values, &Default::default(), Lists::Flatten)?;
        let kinds = kinds::of(cluster, &processed.objects).await?;
        let mut owner_labels = vec![names::OPENSHIFT_OWNER_LABEL.to_owned()];
        owner_labels.extend(cluster.policies().await?.into_iter().map(|policy| policy.spec.label));
        match plan::plan(whole, processed.objects, &kinds, &owner_labels, &mut processed.warnings) {
            Ok(planned) => Ok((planned, processed.warnings)),
            Err(problems) => {
                let message = format!("nothing was created: {}", template::redact(&problems, values));
                Err(if self.began.elapsed() < DISCOVERY_LAG {
                    StepError::Stale
                } else {
                    StepError::Fail("Invalid", message)
                })
            }
        }
    }

    async fn create_all(
        &mut self,
        instance: &mut Instance<'_>,
        requester: &Cluster,
        planned: &[Planned],
        values: &Values,
    ) -> Result<(), StepError> {
        let cluster = &self.context.cluster;
        let mut shown = Instant::now();
        let mut definitions: Vec<&Planned> = Vec::new();
        for (index, object) in planned.iter().enumerate() {
            if object.kind.is_crd() {
                definitions.push(object);
            } else {
                create::established(cluster, definitions.drain(..), values).await?;
            }
            // The plan's order never changes, so the status says how far it has got.
            if index < instance.status.objects.len() {
                continue;
            }
            if (self.is_deleted)() {
                return instance.save().await.and(Err(StepError::Stale));
            }
            let created = create::create(cluster, requester, object, values, &mut self.unsettled).await;
            let created = created.map_err(|error| error.after(instance.time_in_stage()))?;
            instance.status.objects.push(created.object);
            for warning in &created.warnings {
                instance.note_server_warning(warning).await;
            }
            self.context.metrics.objects.inc();
            if shown.elapsed() > PROGRESS {
                instance.enter(Stage::Creating, &format!("created {} of {}", index + 1, planned.len())).await?;
                shown = Instant::now();
            }
        }
        create::established(cluster, definitions.into_iter(), values).await
    }

    async fn await_objects(&self, instance: &Instance<'_>) -> Result<(), StepError> {
        let awaited: Vec<&CreatedObject> = instance.status.objects.iter().filter(|object| object.awaited).collect();
        if awaited.is_empty() {
            return Ok(());
        }
        let whole = instance.whole()?;
        let requester = self.requester(&whole)?;
        let checks = futures::stream::iter(awaited).map(|object| self.unready(&requester, object)).buffered(4);
        let unready: Vec<Unready> = checks.filter_map(async |unready| unready).collect().await;
        if unready.is_empty() {
            return Ok(());
        }
        // A cause may quote a value, so it is left out unless the values can be read.
        let mut values = None;
        if unready.iter().any(|object| object.cause.is_some()) {
            values = values::recall(self.context, &requester, &whole, instance.status.values.as_ref()).await.ok();
        }
        let why = |object: &Unready| match (&object.cause, &values) {
            (Some(cause), Some(values)) => format!("{}; {}", object.why, clip(&template::redact(cause, values), 1000)),
            _ => object.why.clone(),
        };
        if let Some(failed) = unready.iter().find(|object| object.has_failed) {
            return Err(StepError::Fail(
                "NotReady",
                format!("{} will not become ready: {}", failed.shown, why(failed)),
            ));
        }
        let list: Vec<String> = unready.iter().map(|object| format!("{} ({})", object.shown, why(object))).collect();
        let list = list.join("; ");
        let limit = self.context.settings.ready_timeout;
        if instance.time_in_stage() < limit {
            return Err(StepError::Wait("NotReady", format!("waiting for {list}")));
        }
        Err(StepError::Fail("NotReady", format!("gave up after {}: {list}", humantime::format_duration(limit))))
    }

    /// `None` if the object is ready.
    async fn unready(&self, requester: &Cluster, object: &CreatedObject) -> Option<Unready> {
        let [version, kind, namespace, name] = object.address();
        let shown = reference(&GroupKind::of(version, kind), namespace, name);
        let now = match self.awaited(requester, object).await {
            Ok(Some(now)) => now,
            Ok(None) => return Some(Unready { shown, why: "it was deleted".into(), cause: None, has_failed: true }),
            Err(failure) => return Some(Unready { shown, why: failure.to_string(), cause: None, has_failed: false }),
        };
        let state = readiness(&now);
        let has_failed = matches!(state, Readiness::Failed(_));
        let why = match state {
            Readiness::Ready => return None,
            Readiness::Waiting(why) => why,
            Readiness::AsBuild(_) => "no build has started".to_owned(),
            Readiness::Failed(why) => why.to_owned(),
        };
        let cause = workload::why_not_ready(&now).map(|cause| cause.to_string());
        Some(Unready { shown, why, cause, has_failed })
    }

    /// The object as it is now, or for a BuildConfig its latest Build, if it has one.
    async fn awaited(&self, requester: &Cluster, object: &CreatedObject) -> Result<Option<Value>, Failure> {
        let [version, kind, namespace, name] = object.address();
        let read = async |kind: &str, name: &str| -> Result<Option<Value>, Failure> {
            let kinds = self.context.cluster.kinds_in([version].into()).await?;
            let kind = kinds.iter().find(|served| served.id.kind == kind);
            requester.read(kind.ok_or_else(|| Failure::NotServed(version.to_owned()))?, namespace, name).await
        };
        let uid = object.reference.uid.as_deref();
        let now = read(kind, name).await?.filter(|now| now["metadata"]["uid"].as_str() == uid);
        match now.as_ref().map(readiness) {
            Some(Readiness::AsBuild(build)) => Ok(read("Build", &build).await?.or(now)),
            _ => Ok(now),
        }
    }
}

/// An awaited object that is not ready.
struct Unready {
    shown: String,
    why: String,
    /// From the object's own status, which may quote a parameter's value.
    cause: Option<String>,
    has_failed: bool,
}
