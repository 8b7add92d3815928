//! What an instance would create, and what would stop it. It uses the controller's plan and checks, as the caller.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use kube::ResourceExt;
use serde::de::IgnoredAny;

use super::plan::{self, Planned};
use super::{kinds, preflight};
use crate::cluster::{Call, Cluster, Failure, secret_kind};
use crate::model::{names, reference};
use crate::template::{self, Lists, NewInstance, Values, redact};

/// Stands for the UID that the API server would give the instance.
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";
const AT_ONCE: usize = 8;

#[derive(Default)]
pub struct DryRun {
    /// In the order of their creation: each object's REF, and what would stop it.
    pub objects: Vec<(String, Vec<String>)>,
    /// What would stop the instance as a whole.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

impl DryRun {
    pub fn would_fail(&self) -> bool {
        !self.problems.is_empty() || self.objects.iter().any(|(_, problems)| !problems.is_empty())
    }
}

/// Stores nothing. Generated values would be others in a real run, and are shown as `${NAME}`.
pub async fn dry_run(caller: &Cluster, new: &NewInstance, given: &Values) -> anyhow::Result<DryRun> {
    let mut instance = new.instance.clone();
    instance.metadata.uid = Some(NO_UID.to_owned());
    let values = template::choose(&instance.spec.template, given, &mut rand::rng())?;
    let generated: Values = values.clone().into_iter().filter(|(name, _)| !given.contains_key(name)).collect();
    let processed = template::process(instance.spec.template.clone(), &values, &Default::default(), Lists::Flatten)?;
    let mut result = DryRun { problems: instance_problems(caller, new, given).await?, ..DryRun::default() };

    let kinds = kinds::of(caller, &processed.objects).await?;
    // Few users may list the policies. Their labels only add a warning.
    let policies = caller.policies().await.unwrap_or_default().into_iter().map(|policy| policy.spec.label);
    let owner_labels: Vec<String> = policies.chain([names::OPENSHIFT_OWNER_LABEL.to_owned()]).collect();
    let planned = match plan::plan(&instance, processed.objects, &kinds, &owner_labels, &mut result.warnings) {
        Ok(planned) => planned,
        Err(problems) => {
            result.problems.push(redact(&problems, &generated));
            return Ok(result);
        }
    };

    let mut lacking: HashMap<String, Vec<&str>> = HashMap::new();
    for right in preflight::missing_rights(caller, &planned).await? {
        right.objects.iter().for_each(|object| lacking.entry(object.reference()).or_default().push(right.verb));
    }
    let taken = preflight::taken(caller, &planned).await;
    let user = &instance.spec.requester.username;
    let check = async |object: &Planned| {
        let verbs = lacking.get(&object.reference()).map_or(&[][..], Vec::as_slice);
        let mut problems =
            Vec::from_iter((!verbs.is_empty()).then(|| format!("{user} may not {} it", verbs.join(" or "))));
        if taken.contains(&object.reference()) {
            problems.push("it already exists".to_owned());
        } else if !verbs.contains(&"create") {
            problems.extend(refusal(caller, object, &planned).await?.map(|why| redact(&why, &values)));
        }
        Ok::<_, Failure>((redact(&shown(object), &generated), problems))
    };
    result.objects = stream::iter(&planned).map(check).buffered(AT_ONCE).try_collect().await?;
    Ok(result)
}

/// Why the instance or the Secret with its values could not be created.
async fn instance_problems(caller: &Cluster, new: &NewInstance, given: &Values) -> Result<Vec<String>, Failure> {
    let mut problems = Vec::new();
    for (what, outcome) in [
        ("TemplateInstance", caller.may_create_instance(new).await),
        ("Secret for the parameters", caller.may_create_values(new).await),
    ] {
        match outcome {
            Err(failure) if failure.is_transient() => return Err(failure),
            Err(failure) => problems.push(format!("cannot create the {what}: {}", redact(&failure.to_string(), given))),
            Ok(()) => {}
        }
    }
    let namespace = new.instance.namespace().unwrap_or_default();
    let user = &new.instance.spec.requester.username;
    if let Some(secret) = &new.instance.spec.secret
        && !caller.may("get", &secret_kind(), &namespace, &secret.name).await?
    {
        problems.push(format!("{user} may not get secrets in {namespace}, where the parameters are stored"));
    }
    Ok(problems)
}

/// What the API server has against `object`, unless that only comes of the template's other objects not being there.
async fn refusal(caller: &Cluster, object: &Planned, planned: &[Planned]) -> Result<Option<String>, Failure> {
    if !kinds::honours_a_dry_run(caller, &object.kind).await.unwrap_or(false) {
        return Ok(None);
    }
    let call = Call::collection(&object.kind, &object.namespace).query("dryRun", "All").post(&object.body);
    match caller.json::<IgnoredAny>(&call).await {
        Ok(_) => Ok(None),
        Err(failure) if failure.is_premature() => Ok(None),
        Err(Failure::NotFound { name, .. }) if planned.iter().any(|other| other.name == name) => Ok(None),
        Err(Failure::AlreadyExists(_)) => Ok(Some("it already exists".to_owned())),
        Err(failure) if failure.is_general() => Err(failure),
        Err(failure) => Ok(Some(failure.to_string())),
    }
}

/// The REF, with `*` for the end of a generated name.
fn shown(object: &Planned) -> String {
    let stamp = object.body["metadata"]["annotations"][names::STAMP].as_str().unwrap_or_default();
    let generated = stamp.rsplit('/').next().filter(|name| name.ends_with('*'));
    reference(&object.kind.id, &object.namespace, generated.unwrap_or(&object.name))
}
