//! Provisioning.
//!
//! ```text
//! checks ─▶ locator, with a claim ─▶ TemplateInstance ─▶ Secret ─▶ locator: placed, claim dropped ─▶ 202
//! ```
//!
//! A repeat of the request finishes whatever a crash has left undone. A deprovision cannot end while a claim is live,
//! so no create lands behind it. Nobody is told 202 before the last step, because only a request has the values.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use backon::BackoffBuilder;
use http::StatusCode;
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};

use super::context::{self, CONTEXT_ANNOTATION};
use super::deprovision::Progress;
use super::key::Key;
use super::locator::{self, INSTANCE_LABEL, Locator};
use super::memory::Reservation;
use super::reply::{BrokerError, PROVISION, Reply, accepted, answer};
use super::request::Request;
use super::{Broker, backoff, catalog};
use crate::api::{Requester, Template, TemplateInstance};
use crate::cluster::{Failure, instance_kind, secret_kind};
use crate::model::namespace_name;
use crate::model::text::clip;
use crate::template::{NewInstance, State, Values, ValuesSecret, redact};

/// How long a request may take from its claim to its last create.
const CREATE_TIMEOUT: Duration = Duration::from_secs(15);
/// How long others honour the claim. The rest is for a write that is under way.
const CLAIM: Duration = Duration::from_secs(25);
/// How long a repeat leaves the work to the request before it, which may be dead.
const WAIT_FOR_EARLIER: Duration = Duration::from_secs(2);

/// A request that is well-formed.
struct Provision<'a> {
    id: &'a str,
    plan: [&'a str; 2],
    namespace: &'a str,
    user: &'a Requester,
    values: Values,
    context: Option<String>,
    key: Key,
    memory: &'a Reservation,
}

impl Provision<'_> {
    fn digest(&self, name: &str) -> String {
        self.key.digest(&json!(["parameters", name, self.values]))
    }

    /// How the request differs from the one that made `locator`.
    fn difference(&self, locator: &Locator) -> Option<&'static str> {
        match locator {
            _ if locator.require_plan(self.plan).is_err() => Some("another plan"),
            _ if locator.namespace != self.namespace => Some("another namespace"),
            _ if locator.requester.username != self.user.username => Some("another user"),
            _ if locator.parameters != self.digest(&locator.name) => Some("other parameters"),
            _ => None,
        }
    }

    /// Every replica makes the same Secret of the same request.
    fn new_instance(&self, name: &str, template: Template, requester: &Requester) -> Result<NewInstance, BrokerError> {
        let salt = self.key.digest(&json!(["salt", name]));
        let new = NewInstance::new(self.namespace, name, template, requester.clone(), &self.values, &salt);
        let mut new = new.map_err(|error| BrokerError::bad(error.to_string()))?;
        new.instance.labels_mut().insert(INSTANCE_LABEL.to_owned(), locator::hash(self.id));
        if let Some(context) = &self.context {
            new.instance.annotations_mut().insert(CONTEXT_ANNOTATION.to_owned(), context.clone());
        }
        Ok(new)
    }
}

/// One request's right to create an instance.
struct Attempt {
    token: String,
    deadline: Instant,
    new: NewInstance,
    values: Values,
    /// An attempt can outlive its request.
    _memory: [Reservation; 2],
}

impl Attempt {
    fn begin(new: NewInstance, provision: &Provision, template_memory: Reservation) -> Self {
        let token = format!("{:016x}", rand::random::<u64>());
        let _memory = [provision.memory.clone(), template_memory];
        Self { token, deadline: Instant::now() + CREATE_TIMEOUT, new, values: provision.values.clone(), _memory }
    }

    fn claim(&self, locator: &mut Locator, now: Timestamp) {
        locator.claims.retain(|_, until| *until > now);
        locator.claims.insert(self.token.clone(), now + CLAIM);
    }
}

fn refused(what: &str, failure: Failure, values: &Values) -> BrokerError {
    let error = BrokerError::of_user(failure);
    BrokerError::new(error.status, format!("cannot create {what}: {}", redact(&error.description, values)))
}

fn overtaken() -> BrokerError {
    BrokerError::concurrent("this instance was deprovisioned, or refused, while the request was under way")
}

impl Broker {
    pub(super) async fn provision(self: &Arc<Self>, request: &Request) -> Reply {
        let provision = self.check_provision(request).await?;
        loop {
            let reply = match self.locator(&locator::name_of(provision.id)).await? {
                None => self.provision_anew(&provision).await?,
                Some(locator) => self.provision_again(&provision, locator).await?,
            };
            if let Some(reply) = reply {
                return Ok(reply);
            }
        }
    }

    async fn check_provision<'a>(&'a self, request: &'a Request) -> Result<Provision<'a>, BrokerError> {
        let plan = request.plan_in_body()?;
        let values = request.parameters()?;
        let context = context::of(request)?;
        let namespace = request.text("context.namespace")?.or(self.settings.default_namespace.as_deref());
        let namespace = namespace
            .ok_or_else(|| {
                "the body has no context.namespace; send one, or start the broker with --default-namespace".into()
            })
            .and_then(|name| namespace_name(name).map(|_| name).map_err(|why| format!("context.namespace: {why}")));
        let (namespace, user) = match (namespace, self.user(&request.origin)) {
            (Err(one), Err(other)) => return Err(BrokerError::bad(format!("{one}. Also, {}", other.description))),
            (namespace, user) => (namespace.map_err(BrokerError::bad)?, user?),
        };
        self.settings.require_namespace(namespace)?;
        request.require_async()?;
        if request.text("maintenance_info.version")?.is_some() {
            return Err(BrokerError::coded("MaintenanceInfoConflict", "no plan of this broker has a maintenance_info"));
        }
        Ok(Provision {
            id: &request.instance_id,
            plan,
            namespace,
            user,
            values,
            context,
            key: self.key().await?,
            memory: &request.memory,
        })
    }

    async fn may_provision(&self, provision: &Provision<'_>) -> Result<(), BrokerError> {
        self.authorize(provision.user, "create", &instance_kind(), provision.namespace, "").await
    }

    /// `None` if another request has taken the ID meanwhile.
    async fn provision_anew(self: &Arc<Self>, provision: &Provision<'_>) -> Result<Option<Response>, BrokerError> {
        let (template, memory) = self.catalog.template(&self.cluster, provision.plan, &self.template_memory).await?;
        let title = template.name_any();
        let bindable = catalog::is_bindable(&template);
        let stem = title[..title.floor_char_boundary(40)].trim_end_matches(['.', '-']);
        let name = format!("{stem}-{}", &ValuesSecret::salt(&mut rand::rng())[..12]);
        let mut new = provision.new_instance(&name, template, provision.user)?;

        self.may_provision(provision).await?;
        let user = self.acting_as(provision.user)?;
        // The API server adds groups to an identity, and the requester rule wants exactly what it sees.
        let requester = user.whoami().await.map_err(BrokerError::of_user)?;
        new.instance.spec.requester = requester.clone();
        if let Some(secret) = &new.instance.spec.secret {
            let no_secret = |failure| refused("the Secret for the parameters", failure, &provision.values);
            user.may_create_values(&new).await.map_err(no_secret)?;
            self.authorize(provision.user, "get", &secret_kind(), provision.namespace, &secret.name).await?;
        }

        let mut locator = Locator {
            instance_id: clip(provision.id, 1024),
            service_id: provision.plan[0].to_owned(),
            plan_id: provision.plan[1].to_owned(),
            bindable,
            namespace: provision.namespace.to_owned(),
            parameters: provision.digest(&name),
            name,
            requester,
            ..Locator::default()
        };
        let attempt = Attempt::begin(new, provision, memory);
        attempt.claim(&mut locator, self.cluster.now());
        match self.create_locator(&locator::name_of(provision.id), &locator).await? {
            Some(locator) => self.place(attempt, locator).await.map(Some),
            None => Ok(None),
        }
    }

    /// `None` if the locator was only a leftover, and is gone now.
    async fn provision_again(
        self: &Arc<Self>,
        provision: &Provision<'_>,
        mut locator: Locator,
    ) -> Result<Option<Response>, BrokerError> {
        self.may_provision(provision).await?;
        if locator.deprovisioner.is_some() {
            return match self.advance(&locator, self.instance(&locator).await?).await? {
                Progress::Done => Ok(None),
                Progress::Waiting(_) => {
                    Err(BrokerError::concurrent("this instance is being deprovisioned; wait for that"))
                }
            };
        }
        if self.remove_if_abandoned(&locator).await? {
            return Ok(None);
        }
        if let Some(difference) = provision.difference(&locator) {
            let why = format!("this instance ID is in use with {difference}; choose another, or deprovision it");
            return Err(BrokerError::new(StatusCode::CONFLICT, why));
        }

        let pauses =
            backoff(Duration::from_millis(40), Duration::from_millis(300)).with_total_delay(Some(WAIT_FOR_EARLIER));
        for pause in pauses.build() {
            if locator.placed || locator.claimed_until(self.cluster.now()).is_none() {
                break;
            }
            sleep(pause).await;
            locator = self.reread(&locator).await?.filter(|now| now.deprovisioner.is_none()).ok_or_else(overtaken)?;
        }
        if !locator.placed {
            let (template, memory) =
                self.catalog.template(&self.cluster, provision.plan, &self.template_memory).await?;
            let attempt =
                Attempt::begin(provision.new_instance(&locator.name, template, &locator.requester)?, provision, memory);
            let join = |now: &mut Locator| match now {
                Locator { deprovisioner: Some(_), .. } => Err(overtaken()),
                Locator { placed: true, .. } => Ok(()),
                _ => {
                    attempt.claim(now, self.cluster.now());
                    Ok(())
                }
            };
            locator = self.edit_locator(locator, join).await?.ok_or_else(overtaken)?;
            if !locator.placed {
                return self.place(attempt, locator).await.map(Some);
            }
        }
        match self.instance(&locator).await?.as_ref().map(State::of) {
            Some(State::Ready) => answer(StatusCode::OK, json!({})).map(Some),
            None | Some(State::Deleting) => {
                let why = format!("{} has been deleted; deprovision this instance ID first", locator.shown());
                Err(BrokerError::new(StatusCode::CONFLICT, why))
            }
            Some(_) => accepted(PROVISION).map(Some),
        }
    }

    /// It goes on to its end even if the platform hangs up.
    async fn place(self: &Arc<Self>, attempt: Attempt, locator: Locator) -> Reply {
        let broker = self.clone();
        let task = tokio::spawn(async move {
            let mut instance = None;
            let outcome = timeout_at(attempt.deadline, broker.create(&attempt, &locator, &mut instance)).await;
            match outcome.unwrap_or_else(|_| Err(Failure::TimedOut(CREATE_TIMEOUT).into())) {
                // A create may yet land, so the claim stays until it expires.
                Err(error) if error.status.is_server_error() => Err(error),
                outcome => broker.conclude(&attempt, locator, instance, outcome).await,
            }
        });
        task.await.map_err(|_| BrokerError::unavailable("the provision was cut short; repeat the request"))?
    }

    async fn create(
        &self,
        attempt: &Attempt,
        locator: &Locator,
        instance: &mut Option<TemplateInstance>,
    ) -> Result<(), BrokerError> {
        // A slow write of the claim may have used up all the time.
        if Instant::now() >= attempt.deadline {
            return Err(Failure::TimedOut(CREATE_TIMEOUT).into());
        }
        let user = self.acting_as(&locator.requester)?;
        let placed = match user.create_instance(&attempt.new).await {
            Err(Failure::AlreadyExists(_)) => self.instance(locator).await?.ok_or_else(overtaken)?,
            placed => placed.map_err(|failure| refused("the TemplateInstance", failure, &attempt.values))?,
        };
        let supplied = user.create_values(&attempt.new, instance.insert(placed)).await;
        supplied.map_err(|failure| refused("the Secret for the parameters", failure, &attempt.values))
    }

    /// Drops the claim. After a refusal, the last to do so takes away all that was made.
    async fn conclude(
        &self,
        attempt: &Attempt,
        locator: Locator,
        instance: Option<TemplateInstance>,
        outcome: Result<(), BrokerError>,
    ) -> Reply {
        let requester = locator.requester.clone();
        let uid = instance.as_ref().and_then(ResourceExt::uid);
        let settle = |now: &mut Locator| {
            now.claims.remove(&attempt.token);
            now.instance_uid = now.instance_uid.take().or(uid.clone());
            now.placed |= outcome.is_ok();
            if !now.placed && now.claimed_until(self.cluster.now()).is_none() {
                now.deprovisioner.get_or_insert(requester.clone());
            }
            Ok(())
        };
        let unless_overtaken = |now: &mut Locator| if now.deprovisioner.is_some() { Ok(()) } else { settle(now) };
        let mut now = self.edit_locator(locator, unless_overtaken).await?;
        if let Some(overtaken) = now.take_if(|now| now.claims.contains_key(&attempt.token)) {
            // The Secret may have landed behind the cleanup. If the requester may not delete it, its ownerReference will.
            if let Some(uid) = &uid {
                let _ = self.acting_as(&requester)?.delete_values(&attempt.new, uid).await;
            }
            now = self.edit_locator(overtaken, settle).await?;
        }
        let is_located = now.as_ref().is_some_and(|now| now.instance_uid == uid);
        if !is_located && let Some(stray) = instance {
            let deleter = now.as_ref().and_then(|now| now.deprovisioner.as_ref()).unwrap_or(&requester);
            self.delete_instance(deleter, &stray.metadata).await?;
        }
        match now {
            Some(now) if now.deprovisioner.is_some() => _ = self.advance(&now, self.instance(&now).await?).await?,
            Some(now) if now.placed => return accepted(PROVISION),
            _ => {}
        }
        Err(outcome.err().unwrap_or_else(overtaken))
    }
}
