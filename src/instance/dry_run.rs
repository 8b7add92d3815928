//! What an instance would create, and what would stop it. It uses the controller's plan and checks, as the caller.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use kube::ResourceExt;
use serde::de::IgnoredAny;

use super::create::lacks_its_namespace;
use super::plan::{self, Planned};
use super::preflight::AT_ONCE;
use super::{kinds, preflight, taken};
use crate::cluster::{Call, Cluster, Failure, Warnings, secret_kind};
use crate::model::{names, reference};
use crate::template::{self, Lists, NewInstance, Values, redact};

/// Stands for the UID that the API server would give the instance.
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";
const EXISTS: &str = "it already exists";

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

/// The plan of an instance that does not exist. Generated values would be others in a real run.
struct Trial {
    values: Values,
    generated: Values,
    planned: Result<Vec<Planned>, String>,
    warnings: Vec<String>,
}

impl Trial {
    async fn plan(caller: &Cluster, new: &NewInstance, given: &Values) -> anyhow::Result<Self> {
        let mut instance = new.instance.clone();
        instance.metadata.uid = Some(NO_UID.to_owned());
        let template = &instance.spec.template;
        let values = template::choose(template, given, &mut rand::rng())?;
        let generated = values.clone().into_iter().filter(|(name, _)| !given.contains_key(name)).collect();
        let processed = template::process(template.clone(), &values, &Default::default(), Lists::Flatten)?;
        let kinds = kinds::of(caller, &processed.objects).await?;
        // Few users may list the policies. Their labels only add a warning.
        let policies = caller.policies().await.unwrap_or_default().into_iter().map(|policy| policy.spec.label);
        let owner_labels: Vec<String> = policies.chain([names::OPENSHIFT_OWNER_LABEL.to_owned()]).collect();
        let mut warnings = Vec::new();
        let planned = plan::plan(&instance, processed.objects, &kinds, &owner_labels, &mut warnings);
        Ok(Self { values, generated, planned, warnings })
    }

    /// The REF, with `${NAME}` for a generated value and `*` for the end of a generated name.
    fn shown(&self, object: &Planned) -> String {
        let stamp = object.body["metadata"]["annotations"][names::STAMP].as_str().unwrap_or_default();
        let generated = stamp.rsplit('/').next().filter(|name| name.ends_with('*'));
        redact(&reference(&object.kind.id, &object.namespace, generated.unwrap_or(&object.name)), &self.generated)
    }

    /// Sends `object` to the API server as a dry run.
    async fn submit(&self, caller: &Cluster, object: &Planned) -> Result<Remarks, Failure> {
        if !kinds::honours_a_dry_run(caller, &object.kind).await.unwrap_or(false) {
            return Ok(Remarks::default());
        }
        let warnings = Warnings::default();
        let call = Call::collection(&object.kind, &object.namespace).query("dryRun", "All").post(&object.body);
        let is_planned = |name: &str| self.planned.iter().flatten().any(|other| other.name == name);
        let creates_namespace = |other: &Planned| other.kind.is_namespace() && other.name == object.namespace;
        let problem = match caller.collecting(&warnings).json::<IgnoredAny>(&call).await {
            Ok(_) => None,
            Err(failure) if lacks_its_namespace(object, &failure) => {
                if self.planned.iter().flatten().any(creates_namespace) {
                    None
                } else {
                    Some(format!("the namespace {} does not exist", redact(&object.namespace, &self.generated)))
                }
            }
            // These only come of the template's other objects not being there.
            Err(failure) if failure.is_premature() => None,
            Err(Failure::NotFound { name, .. }) if is_planned(&name) => None,
            Err(Failure::AlreadyExists(_)) => Some(EXISTS.to_owned()),
            Err(failure) if failure.is_general() => return Err(failure),
            Err(failure) => Some(redact(&failure.to_string(), &self.values)),
        };
        let shown = |warning: &String| format!("{}: {}", self.shown(object), redact(warning, &self.values));
        Ok(Remarks { problems: Vec::from_iter(problem), warnings: warnings.take().iter().map(shown).collect() })
    }
}

/// What there is to say of one object.
#[derive(Default)]
struct Remarks {
    problems: Vec<String>,
    warnings: Vec<String>,
}

/// Stores nothing.
pub async fn dry_run(caller: &Cluster, new: &NewInstance, given: &Values) -> anyhow::Result<DryRun> {
    let problems = instance_problems(caller, new, given).await?;
    let trial = Trial::plan(caller, new, given).await?;
    let mut result = DryRun { problems, warnings: trial.warnings.clone(), objects: Vec::new() };
    let planned = match &trial.planned {
        Ok(planned) => planned,
        Err(problems) => {
            result.problems.push(redact(problems, &trial.generated));
            return Ok(result);
        }
    };

    let mut lacking: HashMap<String, Vec<&str>> = HashMap::new();
    for right in preflight::missing_rights(caller, planned).await? {
        for object in &right.objects {
            lacking.entry(object.reference()).or_default().push(right.verb);
        }
    }
    let taken = taken::find(caller, planned).await;
    let user = &new.instance.spec.requester.username;
    let check = async |object: &Planned| {
        let verbs = lacking.get(&object.reference()).cloned().unwrap_or_default();
        let mut remarks = Remarks::default();
        if taken.contains_key(&object.reference()) {
            remarks.problems.push(EXISTS.to_owned());
        } else if !verbs.contains(&"create") {
            remarks = trial.submit(caller, object).await?;
        }
        if !verbs.is_empty() {
            remarks.problems.insert(0, format!("{user} may not {} it", verbs.join(" or ")));
        }
        Ok::<_, Failure>(remarks)
    };
    let remarks: Vec<Remarks> = stream::iter(planned).map(check).buffered(AT_ONCE).try_collect().await?;
    for (object, remarks) in planned.iter().zip(remarks) {
        result.objects.push((trial.shown(object), remarks.problems));
        result.warnings.extend(remarks.warnings);
    }
    Ok(result)
}

/// What the API server would warn of in the instance's objects. Stores nothing.
pub async fn server_warnings(caller: &Cluster, new: &NewInstance, given: &Values) -> anyhow::Result<Vec<String>> {
    let trial = Trial::plan(caller, new, given).await?;
    let answers = stream::iter(trial.planned.iter().flatten()).map(|object| trial.submit(caller, object));
    Ok(answers.buffered(AT_ONCE).map_ok(|remarks| remarks.warnings).try_concat().await?)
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
