//! Creates one object as the requester, or recognizes it from an earlier try.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::StepError;
use super::kinds::honours_a_dry_run;
use super::plan::Planned;
use super::taken::{Taken, already_exists, owner_of};
use crate::api::CreatedObject;
use crate::cluster::{Call, Cluster, Decode, Failure, Warnings};
use crate::model::workload::condition;
use crate::model::{Object, reference};
use crate::template::{Values, redact};

/// The server gives up on a create after this. It leaves room for one webhook to run into its default timeout.
const TIMEOUT: Duration = Duration::from_secs(12);
/// How long after it was sent a create can still land.
pub const SETTLE: Duration = TIMEOUT.saturating_add(Duration::from_secs(3));
/// How long the control plane gets to catch up with a new Namespace, CRD or quota.
const CATCH_UP: Duration = Duration::from_secs(60);

pub enum CreateError {
    Other(StepError),
    /// A refusal that is usual just after an earlier object was created.
    Early(String),
}

impl CreateError {
    pub fn after(self, creating_for: Duration) -> StepError {
        match self {
            Self::Other(error) => error,
            Self::Early(message) if creating_for < CATCH_UP => StepError::Wait("Retrying", message),
            Self::Early(message) => StepError::Fail("Refused", message),
        }
    }
}

pub struct Created {
    pub object: CreatedObject,
    /// The API server's, without the parameters' values.
    pub warnings: Vec<String>,
}

/// Moves `unsettled` on if the create may yet land.
pub async fn create(
    cluster: &Cluster,
    requester: &Cluster,
    object: &Planned,
    values: &Values,
    unsettled: &mut Instant,
) -> Result<Created, CreateError> {
    let warnings = Warnings::default();
    let call = Call::collection(&object.kind, &object.namespace).query("timeout", &format!("{}s", TIMEOUT.as_secs()));
    let uid = match requester.collecting(&warnings).json::<Value>(&call.within(SETTLE).post(&object.body)).await {
        Ok(created) => created["metadata"]["uid"].as_str().map(str::to_owned),
        Err(Failure::AlreadyExists(_)) => match inspect(cluster, requester, object).await {
            Ok(Some(found)) if object.is(&found) => Some(found.uid.to_string()),
            Ok(None) => return Err(CreateError::Other(StepError::Stale)),
            Err(failure) if failure.is_transient() => return Err(create_error(object, &failure, values)),
            found => {
                let owner = found.ok().flatten().and_then(|found| owner_of(&found));
                let taken = Taken::from([(object.reference(), owner)]);
                return Err(CreateError::Other(already_exists(cluster, requester, &taken).await));
            }
        },
        Err(failure) => {
            if failure.may_have_happened() {
                *unsettled = Instant::now() + SETTLE;
            }
            return Err(create_error(object, &failure, values));
        }
    };
    let reference = ObjectReference {
        api_version: Some(object.kind.api_version()),
        kind: Some(object.kind.id.kind.clone()),
        namespace: Some(object.namespace.clone()).filter(|namespace| !namespace.is_empty()),
        name: Some(object.name.clone()),
        uid,
        ..ObjectReference::default()
    };
    let shown = |warning: &String| format!("{}: {}", object.reference(), redact(warning, values));
    Ok(Created {
        object: CreatedObject { reference, awaited: object.is_awaited() },
        warnings: warnings.take().iter().map(shown).collect(),
    })
}

/// Whether `failure` says that the object's namespace does not exist.
pub fn lacks_its_namespace(object: &Planned, failure: &Failure) -> bool {
    matches!(failure, Failure::NotFound { name, message } if *name == object.namespace && message.starts_with("namespaces "))
}

fn create_error(object: &Planned, failure: &Failure, values: &Values) -> CreateError {
    let message = if lacks_its_namespace(object, failure) {
        let shown = reference(&object.kind.id, &object.namespace, &redact(&object.name, values));
        format!("cannot create {shown}: the namespace {} does not exist", object.namespace)
    } else {
        // The name may be the very value that was refused.
        format!("cannot create {}", redact(&format!("{}: {failure}", object.reference()), values))
    };
    match failure {
        _ if failure.is_premature() => CreateError::Early(message),
        _ if failure.is_transient() || failure.is_of_impersonation() => {
            CreateError::Other(StepError::Wait("Retrying", message))
        }
        _ => CreateError::Other(StepError::Fail(
            "Refused",
            format!("{message}. Deleting this instance removes what it has made"),
        )),
    }
}

/// The metadata of the object that has this name.
async fn inspect(cluster: &Cluster, requester: &Cluster, object: &Planned) -> Result<Option<Object>, Failure> {
    let kind = &object.kind;
    let namespace = &object.namespace;
    let name = &object.name;
    let refusal = match requester.get(kind, namespace, name).await {
        Err(refusal @ Failure::Forbidden(_)) => refusal,
        result => return result,
    };
    // A requester needs only create and delete, and the dry run of a foreground delete answers with the object.
    if !honours_a_dry_run(cluster, kind).await? {
        return Err(refusal);
    }
    let options =
        json!({"apiVersion": "v1", "kind": "DeleteOptions", "dryRun": ["All"], "propagationPolicy": "Foreground"});
    let call = Call::object(kind, namespace, name).query("dryRun", "All").delete(&options).accept(Object::ONE);
    let answer: Value = requester.json(&call).await?;
    Object::decode(kind, &answer.to_string())?.map(Some).ok_or(refusal)
}

/// Succeeds once every one of these CRDs is established.
pub async fn established(
    cluster: &Cluster,
    definitions: impl Iterator<Item = &Planned>,
    values: &Values,
) -> Result<(), StepError> {
    for definition in definitions {
        let refused =
            |why: &str| StepError::Fail("Refused", format!("{} {}", definition.reference(), redact(why, values)));
        let crd: Option<Value> = cluster.read(&definition.kind, "", &definition.name).await?;
        let crd = crd.ok_or_else(|| refused("was deleted"))?;
        let names = condition(&crd, "NamesAccepted");
        if names["status"] == "False" {
            return Err(refused(&format!("cannot be established: {}", names["message"].as_str().unwrap_or_default())));
        }
        if condition(&crd, "Established")["status"] != "True" {
            return Err(StepError::Wait(
                "Retrying",
                format!("waiting for {} to be established", definition.reference()),
            ));
        }
    }
    Ok(())
}
