//! Finds and reads the objects that an instance's credentials come from.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::ResourceExt;
use serde_json::Value;

use super::Broker;
use super::expose::{self, Credentials};
use super::locator::Locator;
use super::reply::BrokerError;
use crate::api::{CreatedObject, Requester, TemplateInstance};
use crate::cluster::{Cluster, Failure, secret_kind};
use crate::model::names::OWNER_LABEL;
use crate::model::{GroupKind, Kind, reference};
use crate::template::{self, Lists, Values};

const READS_AT_ONCE: usize = 8;

impl Broker {
    /// Reads as the requester, and takes nothing from an object that `user` could not have read too. There is no user
    /// when the platform itself fetches a binding that it has made.
    pub(super) async fn credentials(
        &self,
        user: Option<&Requester>,
        locator: &Locator,
        instance: &TemplateInstance,
    ) -> Result<BTreeMap<String, String>, BrokerError> {
        let requester = self.acting_as(&instance.spec.requester)?;
        // An object that was restored, or made again and adopted, has a new UID. It is known by its owner label.
        let uid = instance.uid().unwrap_or_default();
        let is_restored = locator.uids().any(|known| *known != uid);
        let owners: Vec<&String> = locator.uids().chain([&uid]).collect();
        let mut objects = instance.status.as_ref().map(|status| status.objects.clone()).unwrap_or_default();
        if is_restored && objects.is_empty() {
            objects = self.exposing_objects(&requester, instance).await?;
        }

        let versions: BTreeSet<&str> = objects.iter().map(|object| object.address()[0]).collect();
        let kinds = self.cluster.kinds_in(versions).await?;
        let kind_of = |object: &CreatedObject| {
            let [version, kind, ..] = object.address();
            kinds.iter().find(|served| served.id.kind == kind && served.api_version() == version).map(|kind| &**kind)
        };
        let reads: Vec<_> = objects.iter().map(|object| read(&requester, kind_of(object), object, &owners)).collect();
        let mut reads = stream::iter(reads).buffered(READS_AT_ONCE);
        let mut credentials = Credentials::default();
        // Few binds need the template, which is large.
        let mut template = None;
        for object in &objects {
            let [version, kind, namespace, name] = object.address();
            let shown = reference(&GroupKind::of(version, kind), namespace, name);
            let unusable = |why: String| BrokerError::unprocessable(format!("{shown}: {why}"));
            let Some(mut now) = reads.next().await else { break };
            let is_as_created = now.as_ref().is_ok_and(|now| expose::is_exposing(now) || has_its_uid(now, object));
            if !is_as_created {
                let (spec, _memory) = match &template {
                    Some(template) => template,
                    None => template.insert(self.spec_of(instance).await?),
                };
                let origins = expose::origins(&spec.template.objects, kind, name);
                match &mut now {
                    Ok(now) => expose::annotate_as_in_template(now, &origins).map_err(unusable)?,
                    Err(error) if origins.iter().any(|origin| expose::is_exposing(origin)) => {
                        let why = format!("cannot read the credentials in {shown}: {}", error.description);
                        return Err(BrokerError::new(error.status, why));
                    }
                    Err(_) => {}
                }
            }
            if let (Ok(now), Some(kind)) = (now, kind_of(object))
                && expose::is_exposing(&now)
            {
                if let Some(user) = user {
                    self.authorize(user, "get", kind, if kind.namespaced { namespace } else { "" }, name).await?;
                }
                expose::collect(&now, &mut credentials).map_err(unusable)?;
            }
        }
        Ok(credentials.values)
    }

    /// For an instance that was restored without its status: the objects that expose something, by their template.
    async fn exposing_objects(
        &self,
        requester: &Cluster,
        instance: &TemplateInstance,
    ) -> Result<Vec<CreatedObject>, BrokerError> {
        let lost = |why: &str| {
            BrokerError::unprocessable(format!(
                "the instance was restored without its status, and {why}; restore it with its status, as Velero's \
                 --status-include-resources does"
            ))
        };
        let (spec, _memory) = self.spec_of(instance).await?;
        let home = instance.namespace().unwrap_or_default();
        let mut values = Values::new();
        if let Some(pin) = &spec.secret {
            let secret = requester.read(&secret_kind(), &home, &pin.name).await.map_err(BrokerError::of_user)?;
            let given = secret.and_then(|secret| template::values_in(secret, pin).ok());
            values = given.ok_or_else(|| lost(&format!("without its Secret {}", pin.name)))?;
        }
        let processed = template::process(spec.template, &values, &BTreeMap::new(), Lists::Flatten);
        let objects = processed.map_err(|error| lost(&error.to_string()))?.objects;
        let address = |object: &Value| {
            let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
            let name = text(&object["metadata"]["name"]);
            let namespace = text(&object["metadata"]["namespace"]).or(Some(home.clone()));
            if [&name, &namespace].iter().any(|part| part.as_ref().is_none_or(|part| part.contains("${"))) {
                return Err(lost("an object with credentials has a generated name"));
            }
            let api_version = text(&object["apiVersion"]);
            let kind = text(&object["kind"]);
            let reference = ObjectReference { api_version, kind, namespace, name, ..ObjectReference::default() };
            Ok(CreatedObject { reference, awaited: false })
        };
        objects.iter().filter(|object| expose::is_exposing(object)).map(address).collect()
    }
}

/// The very object that the instance created, or one of its name that is labelled for one of `owners`.
async fn read(
    requester: &Cluster,
    kind: Option<&Kind>,
    object: &CreatedObject,
    owners: &[&String],
) -> Result<Value, BrokerError> {
    let [version, _, namespace, name] = object.address();
    let kind = kind.ok_or_else(|| Failure::NotServed(version.to_owned()))?;
    let now: Option<Value> = requester.read(kind, namespace, name).await.map_err(BrokerError::of_user)?;
    let is_labelled = |now: &Value| owners.iter().any(|owner| now["metadata"]["labels"][OWNER_LABEL] == **owner);
    match now {
        Some(now) if has_its_uid(&now, object) || is_labelled(&now) => Ok(now),
        _ => Err(BrokerError::unprocessable(
            "it was deleted or replaced; make it again, and give it to the TemplateInstance with `tether adopt`",
        )),
    }
}

fn has_its_uid(now: &Value, object: &CreatedObject) -> bool {
    now["metadata"]["uid"].as_str() == object.reference.uid.as_deref()
}
