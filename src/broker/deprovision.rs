//! Deprovisioning. The broker deletes the TemplateInstance, and the collector does the rest.
//!
//! The locator goes last: when the instance is gone, its record says that the objects are, and no provision is under way.

use http::StatusCode;
use kube::ResourceExt;

use super::Broker;
use super::locator::Locator;
use super::reply::{BrokerError, DEPROVISION, Reply, accepted};
use super::request::Request;
use crate::api::{Blocker, Phase, Record, TemplateInstance};
use crate::cluster::instance_kind;
use crate::model::names::{FINALIZER, INSTANTIATE_FINALIZER};
use crate::model::text::{count, printable};

pub enum Progress {
    Done,
    /// With what it waits for, and the way out.
    Waiting(String),
}

pub fn gone() -> BrokerError {
    BrokerError::new(StatusCode::GONE, "there is no instance with this ID")
}

impl Broker {
    pub(super) async fn deprovision(&self, request: &Request) -> Reply {
        let plan = request.plan_in_query()?;
        let user = self.user_if_any(&request.origin)?;
        request.require_async()?;
        let locator = self.locate(&request.instance_id).await?.ok_or_else(gone)?;
        locator.require_plan(plan)?;
        // A platform that cleans up after a failed provision does it for whoever asked for that.
        let user = user.unwrap_or(&locator.requester).clone();

        // The delete comes before the mark, so that a refusal changes nothing.
        let instance = self.instance(&locator).await?;
        match &instance {
            Some(instance) => self.delete_instance(&user, &instance.metadata).await?,
            None if locator.claimed_until(self.cluster.now()).is_none() => {}
            None => self.authorize(&user, "delete", &instance_kind(), &locator.namespace, &locator.name).await?,
        }
        let mark = |now: &mut Locator| {
            now.deprovisioner = Some(user.clone());
            now.note_uid(instance.as_ref().and_then(|instance| instance.metadata.uid.as_ref()));
            Ok(())
        };
        let marked = self.edit_locator(locator, mark).await?;
        if instance.is_none() {
            let locator = marked.ok_or_else(gone)?;
            if let Progress::Done = self.advance(&locator, self.instance(&locator).await?).await? {
                return Err(gone());
            }
        }
        accepted(DEPROVISION)
    }

    /// Takes a deprovision as far as it goes now. `instance` must have been read after `locator`.
    pub(super) async fn advance(
        &self,
        locator: &Locator,
        instance: Option<TemplateInstance>,
    ) -> Result<Progress, BrokerError> {
        let shown = locator.shown();
        if let Some(instance) = instance {
            // It may have been restored since the deprovision began.
            let note = |now: &mut Locator| {
                now.note_uid(instance.metadata.uid.as_ref());
                Ok(())
            };
            self.edit_locator(locator.clone(), note).await?;
            if let (None, Some(user)) = (&instance.metadata.deletion_timestamp, &locator.deprovisioner) {
                return Ok(Progress::Waiting(match self.delete_instance(user, &instance.metadata).await {
                    Ok(()) => format!("deleting {shown}"),
                    Err(error) => format!(
                        "cannot delete {shown}: {}. Allow that, or deprovision as another user.",
                        error.description
                    ),
                }));
            }
            let record = self.cluster.record(&instance.uid().unwrap_or_default()).await?;
            return Ok(Progress::Waiting(cleanup(locator, &instance, record.as_ref())));
        }
        if let Some(until) = locator.claimed_until(self.cluster.now()) {
            return Ok(Progress::Waiting(format!("a provision is still under way; it ends by {until:.0}")));
        }
        for uid in locator.uids() {
            let is_unfinished = |record: &Record| record.is_evidence() && !record.status.phase.is_final();
            let Some(record) = self.cluster.record(uid).await?.filter(is_unfinished) else { continue };
            let last_seen = blockers(&record).map(|all| format!(" The cleanup was last {all}")).unwrap_or_default();
            return Ok(Progress::Waiting(format!(
                "{shown} is gone, but its objects are not known to be. The collector's sweep settles that once its \
                 --orphan-grace is over; `tether sweep --uid {uid}` removes now any that are left.{last_seen}"
            )));
        }
        // A provision that was refused at once has made nothing, and its ID never existed.
        if locator.placed || locator.uids().next().is_some() || !locator.claims.is_empty() {
            self.note_deprovisioned(locator).await;
        }
        if self.remove_locator(locator).await? { Ok(Progress::Done) } else { Ok(Progress::Waiting("finishing".into())) }
    }

    /// Removes a locator whose provision died before it had made anything. Returns whether it is gone.
    pub(super) async fn remove_if_abandoned(&self, locator: &Locator) -> Result<bool, BrokerError> {
        if locator.placed
            || locator.claimed_until(self.cluster.now()).is_some()
            || self.instance(locator).await?.is_some()
        {
            return Ok(false);
        }
        self.remove_locator(locator).await
    }

    /// Ends what no platform asks about any more.
    pub(super) async fn finish_abandoned(&self) {
        let names = self.unsettled_locators().await.unwrap_or_else(|failure| {
            tracing::warn!("cannot list the locators: {}", printable(&failure.to_string()));
            Vec::new()
        });
        for name in names {
            let finish = async {
                match self.locator(&name).await? {
                    Some(locator) if locator.deprovisioner.is_some() => {
                        self.advance(&locator, self.instance(&locator).await?).await.map(drop)
                    }
                    Some(locator) => self.remove_if_abandoned(&locator).await.map(drop),
                    None => Ok(()),
                }
            };
            if let Err(error) = finish.await {
                tracing::warn!(locator = &*name, "{}", printable(&error.description));
            }
        }
    }
}

fn blockers(record: &Record) -> Option<String> {
    if record.status.phase != Phase::Blocked {
        return None;
    }
    let describe = |Blocker { reason, object, message, .. }: &Blocker| {
        if message.contains(object) {
            format!("({reason:?}) {message}")
        } else {
            format!("({reason:?}) {object}: {message}")
        }
    };
    let all: Vec<String> = record.status.blockers.iter().map(describe).collect();
    Some(format!("blocked: {}", all.join(" ")))
}

/// What an instance that is being deleted waits for.
fn cleanup(locator: &Locator, instance: &TemplateInstance, record: Option<&Record>) -> String {
    let shown = locator.shown();
    if let Some(blockers) = record.and_then(blockers) {
        return format!(
            "{blockers} To give up and leave the objects, run `tether release templateinstances.kube-tether.dev/{} -n {}`.",
            locator.name, locator.namespace
        );
    }
    match instance.finalizers().iter().find(|finalizer| *finalizer != FINALIZER) {
        Some(finalizer) if finalizer == INSTANTIATE_FINALIZER => {
            format!("waiting for `tether instantiate` to let go of {shown}; if this lasts, check that it runs")
        }
        Some(finalizer) => format!(
            "{shown} has the finalizer {finalizer}. Mend the controller that owns it, or remove it with `kubectl edit \
             templateinstances.kube-tether.dev {} -n {}`.",
            locator.name, locator.namespace
        ),
        None => match record.map(|record| &record.status) {
            Some(status) if status.phase != Phase::Active => {
                format!("deleting the objects of {shown}: {} left", count(status.dependents.max(0) as usize, "object"))
            }
            _ => format!(
                "waiting for the collector to delete the objects of {shown}; if this lasts, run `tether doctor`"
            ),
        },
    }
}
