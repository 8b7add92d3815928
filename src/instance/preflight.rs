//! Finds out, as the requester and before anything is created, what would make an instance fail halfway.

use std::collections::BTreeMap;
use std::fmt;

use futures::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;

use super::plan::Planned;
use super::{StepError, taken};
use crate::api::TemplateInstance;
use crate::cluster::{Call, Cluster, Failure};
use crate::model::RBAC;
use crate::template::{Values, redact};

pub const AT_ONCE: usize = 8;

pub async fn check(
    cluster: &Cluster,
    requester: &Cluster,
    instance: &TemplateInstance,
    planned: &[Planned],
    values: &Values,
) -> Result<(), StepError> {
    let missing: Vec<String> = missing_rights(requester, planned).await?.iter().map(MissingRight::to_string).collect();
    if !missing.is_empty() {
        let user = &instance.spec.requester.username;
        let missing = missing.join("; ");
        let message = format!(
            "nothing was created, because {user} may not: {missing}. Grant that, then delete this instance and create \
             it again"
        );
        return Err(StepError::Fail("Forbidden", message));
    }
    let taken = taken::find(requester, planned).await;
    if !taken.is_empty() {
        return Err(taken::already_exists(cluster, requester, &taken).await);
    }
    for object in planned.iter().filter(|object| object.kind.id.group == RBAC) {
        if let Some(why) = escalation(requester, object).await {
            let message = format!("nothing was created, because of {}: {}", object.reference(), redact(&why, values));
            return Err(StepError::Fail("Forbidden", message));
        }
    }
    Ok(())
}

/// A verb that the requester lacks, for one or more objects of one kind in one namespace.
pub struct MissingRight<'a> {
    pub verb: &'static str,
    pub objects: Vec<&'a Planned>,
}

impl fmt::Display for MissingRight<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Planned { kind, namespace, .. }) = self.objects.first() else { return Ok(()) };
        let place = if kind.namespaced { format!("in {namespace}") } else { "at cluster scope".into() };
        let names: Vec<&str> = self.objects.iter().map(|object| object.name.as_str()).collect();
        write!(f, "{} {} {place} ({} {})", self.verb, kind.resource(), kind.id.kind, names.join(", "))
    }
}

/// The objects by kind and namespace.
pub fn groups(planned: &[Planned]) -> Vec<Vec<&Planned>> {
    let mut groups: BTreeMap<_, Vec<&Planned>> = BTreeMap::new();
    for object in planned {
        groups.entry((&object.kind.id, &object.namespace)).or_default().push(object);
    }
    groups.into_values().collect()
}

pub async fn missing_rights<'a>(requester: &Cluster, planned: &'a [Planned]) -> Result<Vec<MissingRight<'a>>, Failure> {
    stream::iter(&groups(planned)).map(|group| missing_in(requester, group)).buffered(AT_ONCE).try_concat().await
}

/// A refusal of the requester is final. One of this account's right to impersonate can be mended.
pub fn refusal(what: &str, failure: Failure) -> StepError {
    match failure {
        Failure::Forbidden(ref why) if !failure.is_of_impersonation() => {
            StepError::Fail("Forbidden", format!("{what}: {why}"))
        }
        Failure::Denied(why) => StepError::Fail("Invalid", format!("{what}: {why}")),
        other => other.into(),
    }
}

/// What the requester lacks for objects of one kind in one namespace.
async fn missing_in<'a>(requester: &Cluster, group: &[&'a Planned]) -> Result<Vec<MissingRight<'a>>, Failure> {
    let mut missing = Vec::new();
    for verb in ["create", "delete", "get"] {
        let needing: Vec<&Planned> =
            group.iter().copied().filter(|object| verb != "get" || object.is_awaited()).collect();
        let Some(first) = needing.first() else { continue };
        if requester.may(verb, &first.kind, &first.namespace, "").await? {
            continue;
        }
        let mut objects = Vec::new();
        for object in &needing {
            // A right to one object by name does not count for a create, whose URL has no name.
            if verb == "create" || !requester.may(verb, &object.kind, &object.namespace, &object.name).await? {
                objects.push(*object);
            }
        }
        if !objects.is_empty() {
            missing.push(MissingRight { verb, objects });
        }
    }
    Ok(missing)
}

/// Any other refusal of a dry run may only mean that an earlier object is not there yet.
async fn escalation(requester: &Cluster, object: &Planned) -> Option<String> {
    let call = Call::collection(&object.kind, &object.namespace).query("dryRun", "All").post(&object.body);
    requester.json::<IgnoredAny>(&call).await.err().filter(Failure::is_of_escalation).map(|why| why.to_string())
}
