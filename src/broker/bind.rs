//! Bindings. One is only an entry in the locator: its credentials are read from the objects each time.

use http::StatusCode;
use serde_json::json;

use super::Broker;
use super::locator::{Locator, hash};
use super::poll::is_usable;
use super::reply::{BrokerError, Reply, answer};
use super::request::Request;
use crate::api::{Requester, TemplateInstance};
use crate::template::State;

/// They must fit into the locator.
const BINDINGS: usize = 5000;

fn no_binding(status: StatusCode) -> BrokerError {
    BrokerError::new(status, "there is no binding with this ID")
}

impl Broker {
    pub(super) async fn bind(&self, request: &Request) -> Reply {
        let plan = request.plan_in_body()?;
        let user = self.user(&request.origin)?;
        let parameters = request.object("parameters")?.filter(|parameters| !parameters.is_empty());
        let resource = request.object("bind_resource")?.filter(|resource| !resource.is_empty());
        let attributes = json!(["binding", request.binding_id, request.text("app_guid")?, resource, parameters]);
        // These are not used, but a wrong type is an error.
        request.object("context")?;
        request.text("bind_resource.app_guid")?;
        request.text("bind_resource.route")?;
        if request.text("predecessor_binding_id")?.is_some() {
            return Err(BrokerError::bad("bindings cannot be rotated; leave predecessor_binding_id out"));
        }

        let absent = || BrokerError::bad("there is no instance with this ID; provision it first");
        let locator = self.locate(&request.instance_id).await?.ok_or_else(absent)?;
        let instance = self.instance_for(Some(user), &locator).await?;
        locator.require_plan(plan)?;
        if !locator.bindable {
            return Err(BrokerError::bad("this service is not bindable"));
        }
        let busy = || BrokerError::concurrent("this instance is being provisioned or deprovisioned; wait for that");
        let instance = match instance.map(|instance| (State::of(&instance), instance)) {
            _ if locator.deprovisioner.is_some() => return Err(busy()),
            Some((State::Ready, instance)) => instance,
            Some((State::New | State::Working(_), _)) => return Err(busy()),
            None if locator.claimed_until(self.cluster.now()).is_some() => return Err(busy()),
            _ => return Err(BrokerError::unprocessable(format!("{} has failed or was deleted", locator.shown()))),
        };
        let credentials = self.credentials(Some(user), &locator, &instance).await?;

        let id = hash(&request.binding_id);
        let digest = self.key().await?.digest(&attributes);
        let mut status = StatusCode::CREATED;
        let add = |now: &mut Locator| {
            status = match now.bindings.get(&id) {
                _ if now.deprovisioner.is_some() => return Err(busy()),
                Some(known) if *known == digest => StatusCode::OK,
                Some(_) => {
                    return Err(BrokerError::new(
                        StatusCode::CONFLICT,
                        "this binding ID is in use for another request",
                    ));
                }
                None if parameters.is_some() => return Err(BrokerError::bad("a binding takes no parameters")),
                None if now.bindings.len() >= BINDINGS => {
                    return Err(BrokerError::unprocessable(format!(
                        "an instance can have {BINDINGS} bindings; unbind one"
                    )));
                }
                None => StatusCode::CREATED,
            };
            now.bindings.insert(id.clone(), digest.clone());
            Ok(())
        };
        self.edit_locator(locator, add).await?.ok_or_else(absent)?;
        answer(status, json!({"credentials": credentials}))
    }

    pub(super) async fn fetch_binding(&self, request: &Request) -> Reply {
        let user = self.user_if_any(&request.origin)?;
        let absent = || no_binding(StatusCode::NOT_FOUND);
        let (locator, instance) = self.binding(request, user).await?.ok_or_else(absent)?;
        let instance = instance.filter(|instance| is_usable(&locator, instance)).ok_or_else(absent)?;
        answer(StatusCode::OK, json!({"credentials": self.credentials(user, &locator, &instance).await?}))
    }

    /// Binding is synchronous, so one that exists has succeeded.
    pub(super) async fn poll_binding(&self, request: &Request) -> Reply {
        let found = self.binding(request, self.user_if_any(&request.origin)?).await?;
        found.ok_or_else(|| no_binding(StatusCode::NOT_FOUND))?;
        answer(StatusCode::OK, json!({"state": "succeeded"}))
    }

    pub(super) async fn unbind(&self, request: &Request) -> Reply {
        let plan = request.plan_in_query()?;
        let user = self.user_if_any(&request.origin)?;
        let (locator, _) = self.binding(request, user).await?.ok_or_else(|| no_binding(StatusCode::GONE))?;
        locator.require_plan(plan)?;
        let id = hash(&request.binding_id);
        let remove = |now: &mut Locator| now.bindings.remove(&id).map(drop).ok_or_else(|| no_binding(StatusCode::GONE));
        self.edit_locator(locator, remove).await?;
        answer(StatusCode::OK, json!({}))
    }

    /// The locator and the instance, if there is such a binding.
    async fn binding(
        &self,
        request: &Request,
        user: Option<&Requester>,
    ) -> Result<Option<(Locator, Option<TemplateInstance>)>, BrokerError> {
        let Some(locator) = self.locate(&request.instance_id).await? else { return Ok(None) };
        let instance = self.instance_for(user, &locator).await?;
        if !locator.bindings.contains_key(&hash(&request.binding_id)) {
            return Ok(None);
        }
        Ok(Some((locator, instance)))
    }
}
