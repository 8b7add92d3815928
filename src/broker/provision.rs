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
use http::StatusCode;
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};

use super::deprovision::Progress;
use super::key::Key;
use super::locator::{self, Locator};
use super::reply::{PROVISION, Refusal, Reply, accepted, answer};
use super::request::Request;
use super::{Broker, catalog};
use crate::api::{Requester, Template, TemplateInstance};
use crate::cluster::{Backoff, Failure, instance_kind, secret_kind};
use crate::model::namespace_name;
use crate::model::text::clip;
use crate::template::{Order, Sealed, State, Values, redact};

const INSTANCE_LABEL: &str = "kube-tether.dev/broker-instance";
/// How long a request may take from its claim to its last create.
const WORK: Duration = Duration::from_secs(15);
/// How long others honour the claim. The rest is for a write that is under way, and for clocks that differ.
const CLAIM: Duration = Duration::from_secs(25);
/// How long a repeat leaves the work to the request before it, which may be dead.
const COURTESY: Duration = Duration::from_secs(2);

/// A request that is well-formed.
struct Wish<'a> {
    id: &'a str,
    plan: [&'a str; 2],
    namespace: &'a str,
    user: &'a Requester,
    values: Values,
    key: Key,
}

impl Wish<'_> {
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
    fn order(&self, name: &str, template: Template, requester: &Requester) -> Result<Order, Refusal> {
        let salt = self.key.digest(&json!(["salt", name]));
        let order = Order::new(self.namespace, name, template, requester.clone(), &self.values, &salt);
        let mut order = order.map_err(|error| Refusal::bad(error.to_string()))?;
        order.instance.labels_mut().insert(INSTANCE_LABEL.to_owned(), locator::hash(self.id));
        Ok(order)
    }
}

/// One request's right to create an instance.
struct Attempt {
    token: String,
    deadline: Instant,
    order: Order,
    values: Values,
}

impl Attempt {
    fn begin(order: Order, wish: &Wish) -> Self {
        let token = format!("{:016x}", rand::random::<u64>());
        Self { token, deadline: Instant::now() + WORK, order, values: wish.values.clone() }
    }

    fn claim(&self, locator: &mut Locator) {
        let now = Timestamp::now();
        locator.claims.retain(|_, until| *until > now);
        locator.claims.insert(self.token.clone(), now + CLAIM);
    }
}

fn refused(what: &str, failure: Failure, values: &Values) -> Refusal {
    let refusal = Refusal::of_user(failure);
    Refusal::new(refusal.status, format!("cannot create {what}: {}", redact(&refusal.description, values)))
}

fn overtaken() -> Refusal {
    Refusal::concurrent("this instance was deprovisioned, or refused, while the request was under way")
}

impl Broker {
    pub(super) async fn provision(self: &Arc<Self>, request: &Request) -> Reply {
        let wish = self.wish(request).await?;
        loop {
            let reply = match self.locate(wish.id).await? {
                None => self.provision_anew(&wish).await?,
                Some(locator) => self.provision_again(&wish, locator).await?,
            };
            if let Some(reply) = reply {
                return Ok(reply);
            }
        }
    }

    async fn wish<'a>(&'a self, request: &'a Request) -> Result<Wish<'a>, Refusal> {
        let (plan, values) = (request.plan_in_body()?, request.parameters()?);
        request.text("organization_guid").and(request.text("space_guid"))?;
        let namespace = request.text("context.namespace")?.or(self.settings.default_namespace.as_deref());
        let namespace = namespace
            .ok_or_else(|| {
                "the body has no context.namespace; send one, or start the broker with --default-namespace".into()
            })
            .and_then(|name| namespace_name(name).map(|_| name).map_err(|why| format!("context.namespace: {why}")));
        let (namespace, user) = match (namespace, self.user(&request.origin)) {
            (Err(one), Err(other)) => return Err(Refusal::bad(format!("{one}. Also, {}", other.description))),
            (namespace, user) => (namespace.map_err(Refusal::bad)?, user?),
        };
        request.require_async()?;
        if request.text("maintenance_info.version")?.is_some() {
            return Err(Refusal::coded("MaintenanceInfoConflict", "no plan of this broker has a maintenance_info"));
        }
        Ok(Wish { id: &request.instance_id, plan, namespace, user, values, key: self.key().await? })
    }

    async fn may_provision(&self, wish: &Wish<'_>) -> Result<(), Refusal> {
        self.authorize(wish.user, "create", &instance_kind(), wish.namespace, "").await
    }

    /// `None` if another request has taken the ID meanwhile.
    async fn provision_anew(self: &Arc<Self>, wish: &Wish<'_>) -> Result<Option<Response>, Refusal> {
        let template = self.catalog.template(&self.cluster, wish.plan).await?;
        let (title, bindable) = (template.name_any(), catalog::is_bindable(&template));
        let stem = title[..title.floor_char_boundary(40)].trim_end_matches(['.', '-']);
        let name = format!("{stem}-{}", &Sealed::salt(&mut rand::rng())[..12]);
        let mut order = wish.order(&name, template, wish.user)?;

        self.may_provision(wish).await?;
        let user = self.acting_as(wish.user)?;
        // The API server adds groups to an identity, and the requester rule wants exactly what it sees.
        let requester = user.whoami().await.map_err(Refusal::of_user)?;
        order.instance.spec.requester = requester.clone();
        if let Some(secret) = &order.instance.spec.secret {
            let no_secret = |failure| refused("the Secret for the parameters", failure, &wish.values);
            user.may_supply(&order).await.map_err(no_secret)?;
            self.authorize(wish.user, "get", &secret_kind(), wish.namespace, &secret.name).await?;
        }

        let mut locator = Locator {
            instance_id: clip(wish.id, 1024),
            service_id: wish.plan[0].to_owned(),
            plan_id: wish.plan[1].to_owned(),
            bindable,
            namespace: wish.namespace.to_owned(),
            parameters: wish.digest(&name),
            name,
            requester,
            ..Locator::default()
        };
        let attempt = Attempt::begin(order, wish);
        attempt.claim(&mut locator);
        match self.create_locator(&locator::name_of(wish.id), &locator).await? {
            Some(locator) => self.place(attempt, locator).await.map(Some),
            None => Ok(None),
        }
    }

    /// `None` if the locator was only a leftover, and is gone now.
    async fn provision_again(
        self: &Arc<Self>,
        wish: &Wish<'_>,
        mut locator: Locator,
    ) -> Result<Option<Response>, Refusal> {
        self.may_provision(wish).await?;
        if locator.deprovisioner.is_some() {
            return match self.advance(&locator, self.instance(&locator).await?).await? {
                Progress::Done => Ok(None),
                Progress::Waiting(_) => Err(Refusal::concurrent("this instance is being deprovisioned; wait for that")),
            };
        }
        if self.remove_if_abandoned(&locator).await? {
            return Ok(None);
        }
        if let Some(difference) = wish.difference(&locator) {
            let why = format!("this instance ID is in use with {difference}; choose another, or deprovision it");
            return Err(Refusal::new(StatusCode::CONFLICT, why));
        }

        let (began, mut pauses) = (Instant::now(), Backoff::new(Duration::from_millis(20), Duration::from_millis(250)));
        while !locator.placed && locator.claimed_until().is_some() && began.elapsed() < COURTESY {
            sleep(pauses.next()).await;
            locator = self.reread(&locator).await?.filter(|now| now.deprovisioner.is_none()).ok_or_else(overtaken)?;
        }
        if !locator.placed {
            let template = self.catalog.template(&self.cluster, wish.plan).await?;
            let attempt = Attempt::begin(wish.order(&locator.name, template, &locator.requester)?, wish);
            let join = |now: &mut Locator| match now {
                Locator { deprovisioner: Some(_), .. } => Err(overtaken()),
                Locator { placed: true, .. } => Ok(()),
                _ => {
                    attempt.claim(now);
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
                Err(Refusal::new(StatusCode::CONFLICT, why))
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
            match outcome.unwrap_or_else(|_| Err(Failure::TimedOut(WORK).into())) {
                // A create may yet land, so the claim stays until it expires.
                Err(refusal) if refusal.status.is_server_error() => Err(refusal),
                outcome => broker.conclude(&attempt, locator, instance, outcome).await,
            }
        });
        task.await.map_err(|_| Refusal::unavailable("the provision was cut short; repeat the request"))?
    }

    async fn create(
        &self,
        attempt: &Attempt,
        locator: &Locator,
        instance: &mut Option<TemplateInstance>,
    ) -> Result<(), Refusal> {
        // A slow write of the claim may have used up all the time.
        if Instant::now() >= attempt.deadline {
            return Err(Failure::TimedOut(WORK).into());
        }
        let user = self.acting_as(&locator.requester)?;
        let placed = match user.place(&attempt.order).await {
            Err(Failure::AlreadyExists(_)) => self.instance(locator).await?.ok_or_else(overtaken)?,
            placed => placed.map_err(|failure| refused("the TemplateInstance", failure, &attempt.values))?,
        };
        let supplied = user.supply(&attempt.order, instance.insert(placed)).await;
        supplied.map_err(|failure| refused("the Secret for the parameters", failure, &attempt.values))
    }

    /// Drops the claim. After a refusal, the last to do so takes away all that was made.
    async fn conclude(
        &self,
        attempt: &Attempt,
        locator: Locator,
        instance: Option<TemplateInstance>,
        outcome: Result<(), Refusal>,
    ) -> Reply {
        let (requester, uid) = (locator.requester.clone(), instance.as_ref().and_then(ResourceExt::uid));
        let settle = |now: &mut Locator| {
            now.claims.remove(&attempt.token);
            now.instance_uid = now.instance_uid.take().or(uid.clone());
            now.placed |= outcome.is_ok();
            if !now.placed && now.claimed_until().is_none() {
                now.deprovisioner.get_or_insert(requester.clone());
            }
            Ok(())
        };
        let unless_overtaken = |now: &mut Locator| if now.deprovisioner.is_some() { Ok(()) } else { settle(now) };
        let mut now = self.edit_locator(locator, unless_overtaken).await?;
        if let Some(overtaken) = now.take_if(|now| now.claims.contains_key(&attempt.token)) {
            // The Secret may have landed behind the cleanup. If the requester may not delete it, its ownerReference will.
            if let Some(uid) = &uid {
                let _ = self.acting_as(&requester)?.withdraw(&attempt.order, uid).await;
            }
            now = self.edit_locator(overtaken, settle).await?;
        }
        if let Some(stray) = instance.filter(|_| now.as_ref().is_none_or(|now| now.instance_uid != uid)) {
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
