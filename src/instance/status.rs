//! The stored instance: what it says about how far it has come, and every write to it.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta, Time};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Context, StepError};
use crate::api::{OwnerName, TemplateInstance, TemplateInstanceStatus};
use crate::cluster::{Call, Failure, instance_kind};
use crate::model::names::{FINALIZER, INSTANTIATE_FINALIZER, INSTANTIATED};
use crate::model::text::{clip, printable};
use crate::template::{FAILURE, READY, check_weight};

const MESSAGE_BYTES: usize = 16_000;
/// How many of the API server's warnings the status holds.
const WARNINGS: usize = 20;
const CREATING: &str = "Creating";
const WAITING: &str = "WaitingForObjects";

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// None of the objects has been sent.
    Pending,
    Creating,
    /// All of the objects were created.
    Waiting,
    Ended,
}

/// The spec is left unparsed, so that an instance whose template cannot be read can still be told so.
#[derive(Deserialize)]
struct Stored {
    metadata: ObjectMeta,
    spec: Box<RawValue>,
    #[serde(default)]
    status: TemplateInstanceStatus,
}

pub struct Instance<'a> {
    context: &'a Context,
    object: &'a OwnerName,
    uid: &'a str,
    stored: Stored,
    /// As it will be after the next write.
    pub status: TemplateInstanceStatus,
}

impl<'a> Instance<'a> {
    pub async fn read(context: &'a Context, object: &'a OwnerName, uid: &'a str) -> Result<Option<Self>, Failure> {
        let stored = fetch(context, object, uid).await?;
        Ok(stored.map(|stored| Self { context, object, uid, status: stored.status.clone(), stored }))
    }

    /// The metadata and the spec.
    pub fn whole(&self) -> Result<TemplateInstance, StepError> {
        check_weight(self.stored.spec.get())?;
        let spec = serde_json::from_str(self.stored.spec.get());
        let spec = spec.map_err(|error| StepError::Fail("Invalid", format!("the spec cannot be read: {error}")))?;
        Ok(TemplateInstance { metadata: self.stored.metadata.clone(), spec, status: None })
    }

    fn condition(&self, name: &str) -> Option<&Condition> {
        self.stored.status.conditions.iter().find(|condition| condition.type_ == name)
    }

    pub fn stage(&self) -> Stage {
        let holds = |name| self.condition(name).is_some_and(|condition| condition.status == "True");
        match self.condition(READY).map(|ready| ready.reason.as_str()) {
            _ if holds(READY) || holds(FAILURE) => Stage::Ended,
            Some(CREATING) => Stage::Creating,
            Some(WAITING) => Stage::Waiting,
            _ => Stage::Pending,
        }
    }

    pub fn time_in_stage(&self) -> Duration {
        let Some(ready) = self.condition(READY) else { return Duration::ZERO };
        self.context.cluster.now().duration_since(ready.last_transition_time.0).try_into().unwrap_or_default()
    }

    pub fn is_deleted(&self) -> bool {
        self.stored.metadata.deletion_timestamp.is_some()
    }

    pub fn is_held(&self) -> bool {
        self.stored.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == INSTANTIATE_FINALIZER)
    }

    /// Whoever may edit the instance can set this. It can only keep objects from being created.
    pub fn is_marked_complete(&self) -> bool {
        self.stored.metadata.annotations.as_ref().is_some_and(|all| all.contains_key(INSTANTIATED))
    }

    /// Adds the collector's finalizer too, which may not have seen the instance yet.
    pub async fn hold(&mut self) -> Result<(), StepError> {
        if self.is_deleted() {
            return Err(StepError::Stale);
        }
        self.edit(|metadata| {
            let mut finalizers = finalizers_without(metadata, &[FINALIZER, INSTANTIATE_FINALIZER]);
            finalizers.extend([FINALIZER, INSTANTIATE_FINALIZER]);
            json!({"finalizers": finalizers})
        })
        .await
    }

    pub async fn release(&mut self) -> Result<(), StepError> {
        if !self.is_held() {
            return Ok(());
        }
        self.edit(|metadata| json!({"finalizers": finalizers_without(metadata, &[INSTANTIATE_FINALIZER])})).await
    }

    /// Notes, where a backup keeps it, that every object was created. Each write costs the server the whole template, so
    /// this one can take the finalizer off as well.
    pub async fn mark_complete(&mut self, and_release: bool) -> Result<(), StepError> {
        if self.is_marked_complete() {
            return Ok(());
        }
        let unwanted: &[&str] = if and_release { &[INSTANTIATE_FINALIZER] } else { &[] };
        self.edit(|now| json!({"annotations": {INSTANTIATED: "true"}, "finalizers": finalizers_without(now, unwanted)}))
            .await
    }

    pub async fn enter(&mut self, stage: Stage, message: &str) -> Result<(), StepError> {
        self.set(READY, false, if stage == Stage::Creating { CREATING } else { WAITING }, message);
        self.save().await
    }

    /// Says what is waited for. Past the first stage the reason stays, because it is what records the stage.
    pub async fn wait(&mut self, reason: &str, message: &str) -> Result<(), StepError> {
        let reason = match self.stage() {
            Stage::Pending => reason,
            Stage::Creating => CREATING,
            Stage::Waiting => WAITING,
            Stage::Ended => return Ok(()),
        };
        self.set(READY, false, reason, message);
        if self.status != self.stored.status {
            tracing::info!(instance = self.object.reference(), "{}", printable(message));
        }
        self.save().await
    }

    pub async fn succeed(&mut self, reason: &'static str, message: &str) -> Result<(), StepError> {
        self.set(READY, true, reason, message);
        self.end(reason, message).await
    }

    pub async fn fail(&mut self, reason: &'static str, message: &str) -> Result<(), StepError> {
        self.set(READY, false, reason, message);
        self.set(FAILURE, true, reason, message);
        self.end(reason, message).await?;
        self.warn(FAILURE, message).await;
        Ok(())
    }

    async fn end(&mut self, reason: &'static str, message: &str) -> Result<(), StepError> {
        self.save().await?;
        self.context.metrics.ended.get_or_create(&[("reason", reason)]).inc();
        tracing::info!(instance = self.object.reference(), reason, "{}", printable(&clip(message, 2000)));
        Ok(())
    }

    /// Keeps a warning of the API server for the status, and raises it as an Event.
    pub async fn note_server_warning(&mut self, warning: &str) {
        let note = match self.status.warnings.len() {
            kept if kept < WARNINGS => clip(warning, 500),
            WARNINGS => "there are more warnings; `tether new --dry-run` shows all".to_owned(),
            _ => return,
        };
        self.warn("ServerWarning", &note).await;
        self.status.warnings.push(note);
    }

    pub async fn warn(&self, reason: &str, note: &str) {
        let source = ("templates", "Instantiate");
        self.context.cluster.warn_from(source, self.uid, self.object, reason, note).await;
    }

    fn set(&mut self, name: &str, holds: bool, reason: &str, message: &str) {
        let status = if holds { "True" } else { "False" };
        let last_transition_time = match self.condition(name) {
            Some(old) if old.status == status && old.reason == reason => old.last_transition_time.clone(),
            _ => Time(self.context.cluster.now()),
        };
        let condition = Condition {
            type_: name.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: clip(message, MESSAGE_BYTES),
            observed_generation: self.stored.metadata.generation,
            last_transition_time,
        };
        self.status.conditions.retain(|old| old.type_ != name);
        self.status.conditions.push(condition);
    }

    pub async fn save(&mut self) -> Result<(), StepError> {
        if self.status != self.stored.status {
            let patch = json!({"status": self.status});
            self.patch(self.call().segment("status"), |_| patch.clone()).await?;
            self.status = self.stored.status.clone();
        }
        Ok(())
    }

    async fn edit(&mut self, change: impl Fn(&ObjectMeta) -> Value) -> Result<(), StepError> {
        self.patch(self.call(), |metadata| json!({"metadata": change(metadata)})).await
    }

    fn call(&self) -> Call {
        Call::object(&instance_kind(), &self.object.namespace, &self.object.name)
    }

    /// Others edit the metadata at any time. A changed status means that another process is at work on the instance.
    async fn patch(&mut self, call: Call, patch: impl Fn(&ObjectMeta) -> Value) -> Result<(), StepError> {
        for _ in 0..10 {
            let mut body = patch(&self.stored.metadata);
            body["metadata"]["resourceVersion"] = json!(self.stored.metadata.resource_version);
            match self.context.cluster.json(&call.clone().merge_patch(&body)).await {
                Ok(stored) => {
                    self.stored = stored;
                    return Ok(());
                }
                Err(Failure::Conflict(_) | Failure::NotFound { .. }) => {}
                Err(failure) => return Err(failure.into()),
            }
            let now = fetch(self.context, self.object, self.uid).await?;
            self.stored = now.filter(|now| now.status == self.stored.status).ok_or(StepError::Stale)?;
        }
        Err(StepError::Stale)
    }
}

async fn fetch(context: &Context, object: &OwnerName, uid: &str) -> Result<Option<Stored>, Failure> {
    let stored: Option<Stored> = context.cluster.read(&instance_kind(), &object.namespace, &object.name).await?;
    Ok(stored.filter(|stored| stored.metadata.uid.as_deref() == Some(uid)))
}

fn finalizers_without<'a>(metadata: &'a ObjectMeta, unwanted: &[&str]) -> Vec<&'a str> {
    metadata.finalizers.iter().flatten().map(String::as_str).filter(|name| !unwanted.contains(name)).collect()
}
