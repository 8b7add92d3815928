//! The command that mends a finding.

use serde_json::{Value, json};

use crate::findings::{Finding, Remedy, may_hold_data};
use crate::model::text::shell_word;
use crate::model::{Catalog, Object};
use crate::other_tools::{ToolMark, helm};

pub const INCLUDE_DATA: &str = " --include-data";

/// Writes the commands. They aim at the cluster that was audited.
pub struct Advice<'a> {
    /// The flags that chose the cluster.
    pub connection: &'a str,
    /// The flags that chose the labels and the kinds.
    pub search: &'a str,
    pub namespace: Option<&'a str>,
    pub catalog: &'a Catalog,
}

impl Advice<'_> {
    /// Empty if there is none.
    pub fn command(&self, finding: &Finding) -> String {
        let object = finding.object.arguments();
        let connection = self.connection;
        let owner_uid = shell_word(finding.owner.as_ref().map(|owner| owner.uid()).unwrap_or_default());
        match &finding.remedy {
            Remedy::Sweep => self.sweep(finding),
            Remedy::ByHand(_) | Remedy::Describe => self.kubectl(&format!("describe {object}")),
            Remedy::AtOwner(mark) => {
                self.show_owner(mark).unwrap_or_else(|| self.kubectl(&format!("describe {object}")))
            }
            Remedy::SweepOrphans => self.tether("sweep"),
            Remedy::SweepOwner { needs_owner_kind: false } => self.tether(&format!("sweep --uid {owner_uid}")),
            Remedy::SweepOwner { needs_owner_kind: true } => {
                self.tether(&format!("sweep --uid {owner_uid}")) + " --owner-kind KIND"
            }
            Remedy::Adopt(owner) => {
                let owner = shell_word(owner.as_deref().unwrap_or("OWNER"));
                format!("tether adopt {owner} {}{connection}", shell_word(&finding.object.reference()))
            }
            Remedy::AdoptReplaced => self.tether("adopt --replaced"),
            Remedy::AdoptFromOwnerRefs => self.tether("adopt --from-owner-refs"),
            Remedy::EditPolicy(name) => self.kubectl(&format!("edit cleanuppolicy {}", shell_word(name))),
            Remedy::Unlabel(label) => self.kubectl(&format!("label {object} {label}-")),
            Remedy::SkipFinalizers(names) => {
                let patch = shell_word(&without_finalizers(&finding.object, names).to_string());
                self.kubectl(&format!("patch {object} --type json -p {patch}"))
            }
            Remedy::Delete => self.kubectl(&format!("delete {object}")),
            Remedy::Edit => self.kubectl(&format!("edit {object}")),
            Remedy::ShowTree => format!("tether tree {object}{connection}"),
            Remedy::ShowRecord => self.kubectl(&format!("describe tether {owner_uid}")),
            Remedy::RunDoctor => format!("tether doctor{connection}"),
            Remedy::AuditAgain => self.tether("audit"),
            Remedy::None => String::new(),
        }
    }

    fn tether(&self, command: &str) -> String {
        format!("tether {command}{}{}", self.search, self.connection)
    }

    fn kubectl(&self, command: &str) -> String {
        format!("kubectl {command}{}", self.connection)
    }

    fn sweep(&self, finding: &Finding) -> String {
        let mut arguments = format!("sweep --only {}", finding.group.id);
        // Whoever can read only one namespace needs it again for the proof.
        if let Some(namespace) = self.namespace {
            arguments += &format!(" -n {}", shell_word(namespace));
        }
        if finding.needs_releases_read() {
            arguments += " --read-releases";
        }
        let data = if may_hold_data(&finding.object.kind) { INCLUDE_DATA } else { "" };
        self.tether(&arguments) + data
    }

    /// `None` if the owner is no object that the mark leads to.
    fn show_owner(&self, mark: &ToolMark) -> Option<String> {
        let name = shell_word(&mark.owner.name);
        let namespace = &mark.owner.namespace;
        let place = if namespace.is_empty() { "-A".to_owned() } else { format!("-n {}", shell_word(namespace)) };
        if helm::is_release(mark) {
            let connection = match self.connection.rsplit_once(" --context ") {
                Some((before, context)) => format!("{before} --kube-context {context}"),
                None => self.connection.to_owned(),
            };
            let command = if namespace.is_empty() { "list --filter" } else { "get manifest" };
            return Some(format!("helm {command} {name} {place}{connection}"));
        }
        let resource = shell_word(&self.catalog.get(&mark.owner.kind)?.resource());
        Some(self.kubectl(&format!("get {resource} {place} --field-selector metadata.name={name} -o yaml")))
    }
}

/// A JSON patch that takes off `names` and no other finalizer. It fails if the object is another, or they have moved.
fn without_finalizers(object: &Object, names: &[String]) -> Value {
    let mut patch = vec![json!({"op": "test", "path": "/metadata/uid", "value": object.uid})];
    for (index, name) in object.finalizers.iter().enumerate().rev().filter(|(_, name)| names.contains(name)) {
        let path = format!("/metadata/finalizers/{index}");
        patch.push(json!({"op": "test", "path": path, "value": name}));
        patch.push(json!({"op": "remove", "path": path}));
    }
    patch.into()
}
