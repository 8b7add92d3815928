//! Takes one instance from where it is to its end.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::create::{self, SETTLE};
use super::plan::{self, Planned};
use super::readiness::{Readiness, readiness};
use super::status::{Instance, Stage};
use super::{Context, Halt, Signal, kinds, preflight, rule, values};
use crate::api::{CreatedObject, TemplateInstance};
use crate::cluster::{Backoff, Cluster, Failure};
use crate::model::text::count;
use crate::model::{GroupKind, Object, names, reference};
use crate::template::{self, Lists, Values};

/// How long a kind may be missing from discovery, which lags behind a new CRD.
const DISCOVERY_LAG: Duration = Duration::from_secs(2);
/// How often the status shows what has been created so far.
const PROGRESS: Duration = Duration::from_secs(1);

struct Worker<'a> {
    context: &'a Context,
    signal: &'a Signal,
    began: Instant,
    /// Until when a create whose answer never came may still land.
    unsettled: Instant,
}

/// Returns when nothing is left to do.
pub async fn run(context: &Context, object: &Object, signal: &Signal) {
    let unsettled = if object.has_finalizer(names::INSTANTIATE_FINALIZER) { SETTLE } else { Duration::ZERO };
    let mut worker = Worker { context, signal, began: Instant::now(), unsettled: context.started + unsettled };
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
    loop {
        let turn = context.turns.acquire().await;
        signal.is_held.set(false);
        if turn.during(worker.attempt(object)).await {
            return;
        }
        // The worker's own writes wake it too, so only a deletion cuts the pause short.
        let deleted = signal.deleted.get();
        let settles = worker.unsettled.checked_duration_since(Instant::now()).unwrap_or(Duration::MAX);
        let _ = timeout(backoff.next().min(settles), async {
            while signal.deleted.get() == deleted {
                signal.changed.notified().await;
            }
        })
        .await;
    }
}

impl Worker<'_> {
    /// Whether the instance is finished with. This is the one place that reports a halt.
    async fn attempt(&mut self, object: &Object) -> bool {
        let outcome = async {
            let Some(mut instance) = Instance::read(self.context, object).await? else { return Ok(true) };
            match self.advance(&mut instance).await {
                Ok(()) => Ok(true),
                Err(Halt::Fail(reason, message)) => {
                    instance.fail(reason, &message).await?;
                    Ok(self.release(&mut instance).await.is_ok())
                }
                Err(Halt::Wait(reason, message)) => instance.wait(reason, &message).await.map(|()| false),
                Err(Halt::Stale) => Ok(false),
            }
        };
        outcome.await.unwrap_or_else(|halt| {
            if let Halt::Wait(_, message) | Halt::Fail(_, message) = halt {
                tracing::warn!(instance = object.reference(), "cannot update the instance: {message}");
            }
            false
        })
    }

    async fn advance(&mut self, instance: &mut Instance<'_>) -> Result<(), Halt> {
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
    async fn release(&self, instance: &mut Instance<'_>) -> Result<(), Halt> {
        if instance.is_held() && Instant::now() < self.unsettled {
            return Err(Halt::Wait("Settling", "waiting for an unanswered create to land or expire".into()));
        }
        instance.release().await
    }

    async fn instantiate(&mut self, instance: &mut Instance<'_>) -> Result<(), Halt> {
        let (cluster, whole) = (&self.context.cluster, instance.whole()?);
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
            preflight::check(&requester, &whole, &planned, &values).await?;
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

    fn requester(&self, whole: &TemplateInstance) -> Result<Cluster, Halt> {
        self.context.cluster.acting_as(&whole.spec.requester).map_err(|why| Halt::Fail("Invalid", why.to_string()))
    }

    async fn plan(&self, whole: &TemplateInstance, values: &Values) -> Result<(Vec<Planned>, Vec<String>), Halt> {
        let cluster = &self.context.cluster;
        let mut processed =
            template::process(whole.spec.template.clone(), values, &Default::default(), Lists::Flatten)?;
        let versions = processed.objects.iter().filter_map(|object| object["apiVersion"].as_str());
        let mut kinds = cluster.kinds_in(versions.collect()).await?;
        kinds.extend(processed.objects.iter().flat_map(kinds::defined_by));
        let mut owner_labels = vec![names::OPENSHIFT_OWNER_LABEL.to_owned()];
        owner_labels.extend(cluster.policies().await?.into_iter().map(|policy| policy.spec.label));
        match plan::plan(whole, processed.objects, &kinds, &owner_labels, &mut processed.warnings) {
            Ok(planned) => Ok((planned, processed.warnings)),
            Err(problems) => {
                let message = template::redact(&problems, values);
                Err(if self.began.elapsed() < DISCOVERY_LAG { Halt::Stale } else { Halt::Fail("Invalid", message) })
            }
        }
    }

    async fn create_all(
        &mut self,
        instance: &mut Instance<'_>,
        requester: &Cluster,
        planned: &[Planned],
        values: &Values,
    ) -> Result<(), Halt> {
        let (cluster, mut shown) = (&self.context.cluster, Instant::now());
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
            if self.signal.deleted.get() {
                return instance.save().await.and(Err(Halt::Stale));
            }
            let created = create::create(cluster, requester, object, values, &mut self.unsettled).await;
            instance.status.objects.push(created.map_err(|trouble| trouble.halt(instance.time_in_stage()))?);
            self.context.metrics.objects.inc();
            if shown.elapsed() > PROGRESS {
                instance.enter(Stage::Creating, &format!("created {} of {}", index + 1, planned.len())).await?;
                shown = Instant::now();
            }
        }
        create::established(cluster, definitions.into_iter(), values).await
    }

    async fn await_objects(&self, instance: &Instance<'_>) -> Result<(), Halt> {
        let awaited: Vec<&CreatedObject> = instance.status.objects.iter().filter(|object| object.awaited).collect();
        if awaited.is_empty() {
            return Ok(());
        }
        let requester = self.requester(&instance.whole()?)?;
        let check = |object| self.unready(&requester, object);
        let checks = futures::stream::iter(awaited).map(check).buffered(4);
        let unready: Vec<String> = checks.try_filter_map(async |why| Ok(why)).try_collect().await?;
        let (list, limit) = (unready.join("; "), self.context.settings.ready_timeout);
        match unready.is_empty() {
            true => Ok(()),
            false if instance.time_in_stage() < limit => Err(Halt::Wait("NotReady", format!("waiting for {list}"))),
            false => {
                Err(Halt::Fail("NotReady", format!("gave up after {}: {list}", humantime::format_duration(limit))))
            }
        }
    }

    /// Why the object is not ready yet.
    async fn unready(&self, requester: &Cluster, object: &CreatedObject) -> Result<Option<String>, Halt> {
        let ([version, kind, namespace, name], uid) = (object.address(), object.reference.uid.as_deref());
        let read = async |kind: &str, name: &str| -> Result<Option<Value>, Failure> {
            let kinds = self.context.cluster.kinds_in([version].into()).await?;
            let kind = kinds.iter().find(|served| served.id.kind == kind);
            requester.read(kind.ok_or_else(|| Failure::NotServed(version.to_owned()))?, namespace, name).await
        };
        let state = async {
            let now = read(kind, name).await?.filter(|now| now["metadata"]["uid"].as_str() == uid);
            let mut state = now.as_ref().map_or(Readiness::Failed("it was deleted"), readiness);
            if let Readiness::AsBuild(build) = &state {
                state = read("Build", build).await?.as_ref().map_or(state, readiness);
            }
            Ok::<_, Failure>(state)
        };
        let shown = reference(&GroupKind::of(version, kind), namespace, name);
        match state.await {
            Ok(Readiness::Ready) => Ok(None),
            Ok(Readiness::Waiting(why)) => Ok(Some(format!("{shown} ({why})"))),
            Ok(Readiness::AsBuild(_)) => Ok(Some(format!("{shown} (no build has started)"))),
            Ok(Readiness::Failed(why)) => Err(Halt::Fail("NotReady", format!("{shown} will not become ready: {why}"))),
            Err(failure) => Ok(Some(format!("{shown} ({failure})"))),
        }
    }
}
