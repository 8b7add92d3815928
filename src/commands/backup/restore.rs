//! The order in which saved objects can be created, and the commands that bring them back.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde_json::json;

use super::going::{Surroundings, Whole};
use super::remade::is_default_account;
use crate::model::text::shell_word;
use crate::model::{Object, Origin, OwnerRef, names};
use crate::plan::deletes_in_foreground;

/// When an object comes back. What others need comes before them, and what could refuse them comes after.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Container,
    DefaultAccount,
    /// Kubernetes deletes a token Secret whose account does not exist.
    Account,
    /// Among them the Secrets that an operator would otherwise generate anew.
    Plain,
    /// A Pod's environment names the Services that were there before it.
    Service,
    /// A LimitRange that came after such a Pod would change or refuse it.
    UnlimitedPod,
    LimitRange,
    /// A controller adopts these only if they are there first.
    History,
    Workload,
    ApiService,
    Custom,
    Quota,
    Policy,
    Admission,
}

fn place(whole: &Whole) -> Place {
    let object = &whole.object;
    match whole.kind() {
        _ if object.kind.is_container() => Place::Container,
        _ if is_default_account(whole) => Place::DefaultAccount,
        ("", "ServiceAccount") => Place::Account,
        ("", "Service") | ("networking.k8s.io", "Ingress") => Place::Service,
        ("", "Pod") if object.annotations.get("kubernetes.io/limit-ranger").is_none() => Place::UnlimitedPod,
        ("", "LimitRange") => Place::LimitRange,
        ("apps", "ReplicaSet" | "ControllerRevision") if object.controller().is_some() => Place::History,
        ("", "Pod") => Place::Workload,
        _ if deletes_in_foreground(&object.kind) => Place::Workload,
        ("apiregistration.k8s.io", _) => Place::ApiService,
        ("", "ResourceQuota") => Place::Quota,
        (names::GROUP, _) => Place::Policy,
        ("admissionregistration.k8s.io", _) => Place::Admission,
        _ if object.kind.origin != Origin::BuiltIn => Place::Custom,
        _ => Place::Plain,
    }
}

/// Within a place, children come before their parents, whose controllers would make them anew.
pub fn sort(saved: &mut [Whole]) {
    saved.sort_by_cached_key(|whole| (place(whole), whole.object.owner_refs.is_empty(), whole.object.reference()));
}

/// A run of the file's objects that one command creates.
struct Step {
    /// The position of its first object.
    first: usize,
    /// Kubernetes may have made the objects already, so they are applied.
    is_applied: bool,
    /// The names of the CRDs in it, which the next step needs to be served.
    crds: Vec<String>,
}

/// The line in the file with which a step begins. They are counted from 1.
pub fn heading(number: usize) -> String {
    format!("# step {number}")
}

pub struct Restore<'a> {
    steps: Vec<Step>,
    saved: &'a [Whole],
    surroundings: &'a Surroundings,
}

impl<'a> Restore<'a> {
    /// `saved` is sorted.
    pub fn new(saved: &'a [Whole], surroundings: &'a Surroundings) -> Self {
        let mut steps: Vec<Step> = Vec::new();
        for (position, whole) in saved.iter().enumerate() {
            let is_applied = is_default_account(whole);
            let fits = |step: &Step| {
                step.is_applied == is_applied && (step.crds.is_empty() || whole.object.kind.is_container())
            };
            if !steps.last().is_some_and(fits) {
                steps.push(Step { first: position, is_applied, crds: Vec::new() });
            }
            if whole.object.kind.is_crd()
                && let Some(step) = steps.last_mut()
            {
                step.crds.push(shell_word(&whole.object.name));
            }
        }
        Self { steps, saved, surroundings }
    }

    /// The position of the first object of each step.
    pub fn starts(&self) -> Vec<usize> {
        self.steps.iter().map(|step| step.first).collect()
    }

    pub fn commands(&self, path: &Path, connection: &str) -> Vec<String> {
        let kubectl = format!("kubectl{connection}");
        let volumes = self.surroundings.retained_volumes.iter();
        let mut commands: Vec<String> = volumes.map(|volume| reserve_by_name(&kubectl, volume)).collect();
        commands.extend(self.creations(&kubectl, path));
        commands.extend(self.adoptions(&kubectl));
        commands
    }

    fn creations(&self, kubectl: &str, path: &Path) -> Vec<String> {
        let file = shell_word(&path.to_string_lossy());
        let mut commands = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            let verb = if step.is_applied { "apply --server-side --force-conflicts" } else { "create" };
            let mut command = if self.steps.len() == 1 {
                format!("{kubectl} {verb} -f {file}")
            } else {
                let lines = format!("/^{}$/,/^{}$/p", heading(index + 1), heading(index + 2));
                format!("sed -n '{lines}' <{file} | {kubectl} {verb} -f -")
            };
            if !step.crds.is_empty() {
                command += &format!(" && {kubectl} wait --for condition=Established crd {}", step.crds.join(" "));
            }
            commands.push(command);
        }
        commands
    }

    /// An ownerReference needs its parent's new UID, and so is put back last. Siblings share a command.
    fn adoptions(&self, kubectl: &str) -> Vec<String> {
        let present = self.saved.iter().map(|whole| &whole.object).chain(&self.surroundings.parents);
        let parents: HashMap<&str, &Object> = present.map(|object| (&*object.uid, object)).collect();
        let mut siblings: BTreeMap<(String, &str), Vec<String>> = BTreeMap::new();
        for Whole { object, .. } in self.saved {
            let to_parent = |old: &OwnerRef| Some(new_reference(kubectl, old, parents.get(&*old.uid)?));
            let references: Vec<String> = object.owner_refs.iter().filter_map(to_parent).collect();
            if !references.is_empty() {
                let name = shell_word(&format!("{}/{}", object.kind.resource(), object.name));
                siblings.entry((references.join(","), &object.namespace)).or_default().push(name);
            }
        }
        let mut commands = Vec::new();
        for ((references, namespace), names) in siblings {
            let scope = if namespace.is_empty() { String::new() } else { format!(" -n {}", shell_word(namespace)) };
            let patch = format!(r#"'{{"metadata":{{"ownerReferences":[{references}]}}}}'"#);
            commands.push(format!("{kubectl} patch {}{scope} --type merge -p {patch}", names.join(" ")));
        }
        commands
    }
}

/// `old` as JSON for the inside of single quotes, in which the shell fills in the UID that `parent` has then.
fn new_reference(kubectl: &str, old: &OwnerRef, parent: &Object) -> String {
    let mut fields = json!(old);
    if let Some(fields) = fields.as_object_mut() {
        fields.remove("uid");
    }
    let fields = fields.to_string().replace('\'', r"'\''");
    let uid = format!("$({kubectl} get {} -o jsonpath={{.metadata.uid}})", parent.arguments());
    format!(r#"{{"uid":"'"{uid}"'",{}"#, &fields[1..])
}

/// Reserves a released volume for the name of its claim, whatever its UID, unless it has been given to another.
fn reserve_by_name(kubectl: &str, volume: &Whole) -> String {
    let claim = &volume.body["spec"]["claimRef"];
    let by_name = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": claim["namespace"], "name": claim["name"]});
    let patch = json!([
        {"op": "test", "path": "/spec/claimRef/uid", "value": claim["uid"]},
        {"op": "test", "path": "/status/phase", "value": "Released"},
        {"op": "replace", "path": "/spec/claimRef", "value": by_name},
    ]);
    format!("{kubectl} patch {} --type json -p {}", volume.object.arguments(), shell_word(&patch.to_string()))
}

#[cfg(test)]
mod tests {
    use super::super::whole;
    use super::*;

    #[test]
    fn a_parents_name_stays_text_in_a_command() {
        let name = "it's $(false) \"x\"";
        let reference = json!({"apiVersion": "example.com/v1", "kind": "Shop", "name": name, "uid": name});
        let saved = [
            whole("v1", "Secret", "login", json!({"metadata": {"ownerReferences": [reference]}})),
            whole("example.com/v1", "Shop", name, json!({})),
        ];
        let command = Restore::new(&saved, &Surroundings::default()).adoptions("kubectl").remove(0);
        let stand_in = r#"kubectl() { if [ "$1" = get ]; then echo new; else shift 7; printf %s "$1"; fi; }"#;
        let output = std::process::Command::new("sh").args(["-c", &format!("{stand_in}; {command}")]).output().unwrap();
        let patch: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let expected = json!({"apiVersion": "example.com/v1", "kind": "Shop", "name": name, "uid": "new"});
        assert_eq!(patch["metadata"]["ownerReferences"], json!([expected]));
    }
}
