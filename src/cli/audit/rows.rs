//! Each finding in words: why it is one, and the command that mends it.

use jiff::Timestamp;
use serde::Serialize;

use crate::audit::{Audit, BadReference, Blocked, Cause, Defect, Flaw, Inspection, Refusal};
use crate::cli::advice::Advice;
use crate::model::text::shell_word;
use crate::model::{GroupKind, Object, names, reference};
use crate::plan::Finding;

/// The tool of the findings that rest on Kubernetes' own references and finalizers.
pub const KUBERNETES: &str = "kubernetes";
/// The file that the suggested commands take the audit to be saved in.
pub const FILE: &str = "audit.json";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub finding: Finding,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// Not known for an owner that is gone.
    pub created: Option<Timestamp>,
    pub owner_uid: String,
    pub message: String,
    pub fix: String,
    pub tool: &'static str,
    pub owner: String,
    pub group: String,
    #[serde(skip)]
    pub shown: Shown,
}

/// What the table and the page need beside the fields of a finding.
#[derive(Default)]
pub struct Shown {
    /// The heading of its group.
    pub title: String,
    /// Whether that heading names the object itself.
    pub is_alone: bool,
    /// Whether that heading gives the reason, so that the message is not repeated under it.
    pub is_explained: bool,
    /// What is particular to this object within its group.
    pub remark: String,
    pub breaks_requests: bool,
    /// The tool's name in a sentence.
    pub tool: &'static str,
    pub blind_spot: Option<&'static str>,
}

const INCLUDE_DATA: &str = " --include-data";

impl Row {
    fn new(finding: Finding, object: &Object, (message, fix): (String, String)) -> Self {
        Self {
            finding,
            api_version: object.kind.api_version(),
            kind: object.kind.id.kind.clone(),
            namespace: object.namespace.to_string(),
            name: object.name.to_string(),
            uid: object.uid.to_string(),
            created: Some(object.created),
            owner_uid: String::new(),
            message,
            fix,
            tool: KUBERNETES,
            owner: String::new(),
            group: String::new(),
            shown: Shown::default(),
        }
    }

    /// Puts it in the group of the owner with this REF and this UID, either of which may be unknown.
    fn under(self, owner: Option<String>, uid: &str) -> Self {
        let title = match &owner {
            Some(owner) if !uid.is_empty() => format!("Owner {owner} ({uid})"),
            _ => format!("Owner {}", owner.as_deref().unwrap_or(uid)),
        };
        let owner = owner.unwrap_or_else(|| uid.to_owned());
        let group = if uid.is_empty() { owner.clone() } else { uid.to_owned() };
        Self { owner_uid: uid.to_owned(), owner, group, shown: Shown { title, ..self.shown }, ..self }
    }

    pub fn id(&self) -> GroupKind {
        GroupKind::of(&self.api_version, &self.kind)
    }

    pub fn reference(&self) -> String {
        reference(&self.id(), &self.namespace, &self.name)
    }

    /// The fix without what the remark says.
    pub fn shared_fix(&self) -> &str {
        self.fix.strip_suffix(INCLUDE_DATA).unwrap_or(&self.fix)
    }
}

/// The heading of the group that `defect` is in.
pub fn title(defect: &Defect) -> String {
    let object = &defect.object;
    let kind = &object.kind.id.kind;
    let place = if object.namespace.is_empty() { "" } else { " in " };
    let name = format!("{kind} {}{place}{}", object.name, object.namespace);
    match (defect.grouped_under(), &defect.cause) {
        (Some(mark), Cause::Unverified(_)) => format!("{mark}: cannot be verified"),
        (Some(mark), _) => format!("{mark}: {}", mark.tool().absence),
        (None, Cause::Unverified(_)) => "References that cannot be verified".to_owned(),
        (None, Cause::Stuck(_)) => {
            let since = object.deleted.map(|deleted| Timestamp::now().duration_since(deleted)).unwrap_or_default();
            format!("{name}: terminating for {}", crate::model::text::age(since))
        }
        (None, _) => format!("{name}: a dead reference"),
    }
}

impl Advice<'_> {
    /// With a `namespace`, only the findings in it and those about what is or was in it.
    pub(super) fn rows(&self, audit: &Audit, inspection: &Inspection, namespace: Option<&str>) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut add = |home: Option<&str>, row: Row| {
            rows.extend(namespace.is_none_or(|only| row.namespace == only || home == Some(only)).then_some(row));
        };
        for owner in &audit.blocked {
            add(Some(&owner.name.namespace), self.blocked(owner));
        }
        for case in &audit.cases {
            let owner = case.owner_name();
            for (object, role, finding) in case.findings() {
                let row = Row { tool: names::APP, ..Row::new(finding, object, self.case(case, object, role, finding)) };
                let (name, home) = owner.as_ref().map(|name| (name.reference(), &*name.namespace)).unzip();
                add(home, row.under(name, case.owner_uid()));
            }
        }
        for bad in &audit.bad_references {
            let home = if let Flaw::Crosses(home) = &bad.flaw { home } else { &*bad.object.namespace };
            let to = &bad.reference;
            let owner = reference(&GroupKind::of(&to.api_version, &to.kind), home, &to.name);
            add(
                Some(home),
                Row::new(Finding::BadOwnerRef, &bad.object, self.reference(bad)).under(Some(owner), &to.uid),
            );
        }
        let defects = inspection.defects.iter().filter(|defect| namespace.is_none_or(|only| defect.concerns(only)));
        rows.extend(defects.map(|defect| self.defect(defect, inspection, namespace)));
        rows
    }

    fn defect(&self, defect: &Defect, inspection: &Inspection, namespace: Option<&str>) -> Row {
        let object = &defect.object;
        let group = defect.group();
        let tool = defect.owner.as_ref().map(|mark| mark.tool());
        let owner = defect.owner.as_ref().map(ToString::to_string).unwrap_or_default();
        let gone = format!("Its owner, the {owner}, is gone: {}.", tool.map_or("", |tool| tool.absence));
        let message = match &defect.cause {
            Cause::Abandoned(None) => gone,
            Cause::Abandoned(Some(dead)) => format!("{} {gone}", dead.why),
            Cause::Dead(dead) => dead.why.clone(),
            Cause::Stuck(why) => why.clone(),
            Cause::Unverified(why) if tool.is_some() => format!("Its owner, the {owner}, may be alive: {why}."),
            Cause::Unverified(why) => format!("What it refers to may be gone: {why}."),
        };
        // Whoever can read only one namespace needs it again for the proof.
        let place = namespace.map_or(String::new(), |namespace| format!(" -n {}", shell_word(namespace)));
        let sweep = self.tether(&format!("sweep --findings {FILE} --only {group}{place}"));
        let describe = self.kubectl(&format!("describe {}", object.arguments()));
        let is_explained = defect.is_abandoned() && defect.grouped_under().is_some();
        let (fix, remark) = match inspection.refusal(defect, false, |_| true) {
            _ if object.marks.keep.is_some() => (describe, ""),
            None => (sweep, ""),
            Some(Refusal::Data) => (sweep + INCLUDE_DATA, "needs --include-data"),
            Some(Refusal::Retained) if is_explained => (sweep, "Retain: never deleted"),
            Some(Refusal::Unverified(_)) => (String::new(), ""),
            Some(_) => (describe, ""),
        };
        let breaks_requests = defect.dead().is_some_and(|dead| dead.breaks_requests);
        // Of what else is dead in an owner's group, only this cannot wait for the rest to be removed.
        let harm = defect.dead().filter(|_| is_explained && breaks_requests).map(|dead| &*dead.why);
        let shown = Shown {
            title: title(defect),
            is_alone: defect.grouped_under().is_none(),
            is_explained,
            remark: [remark, harm.unwrap_or_default()]
                .into_iter()
                .filter(|it| !it.is_empty())
                .collect::<Vec<_>>()
                .join(". "),
            breaks_requests,
            tool: tool.map_or("Kubernetes", |tool| tool.name),
            blind_spot: tool.and_then(|tool| tool.blind_spot),
        };
        let tool = tool.map_or(KUBERNETES, |tool| tool.id);
        Row { tool, owner, group, shown, ..Row::new(defect.finding(), object, (message, fix)) }
    }

    fn reference(&self, BadReference { object, flaw, .. }: &BadReference) -> (String, String) {
        let message = match flaw {
            Flaw::Crosses(_) if object.kind.namespaced => {
                "Its ownerReference crosses namespaces, so Kubernetes deletes it although the owner is alive."
            }
            Flaw::Crosses(_) | Flaw::OwnerUnread => {
                "Its ownerReference points from cluster scope into a namespace, so Kubernetes never collects it."
            }
            Flaw::Unresolvable => {
                "Its ownerReference dangles, and Kubernetes cannot resolve it, so it never collects it."
            }
            Flaw::Dangles => {
                let message =
                    "Its ownerReference dangles. Kubernetes should have seen to it; check kube-controller-manager.";
                let fix = if object.owner_refs.len() == 1 { "delete" } else { "edit" };
                return (message.into(), self.kubectl(&format!("{fix} {}", object.arguments())));
            }
        };
        (message.into(), self.tether("adopt --from-owner-refs"))
    }

    fn blocked(&self, Blocked { uid, name, owner, why }: &Blocked) -> Row {
        let fix = match owner {
            Some(owner) => format!("tether tree {}{}", owner.arguments(), self.connection),
            None => self.kubectl(&format!("describe tether {}", shell_word(uid))),
        };
        let row = Row {
            finding: Finding::Blocked,
            api_version: name.api_version.clone(),
            kind: name.kind.clone(),
            namespace: name.namespace.clone(),
            name: name.name.clone(),
            uid: uid.to_string(),
            created: owner.as_ref().map(|owner| owner.created),
            owner_uid: String::new(),
            message: why.clone(),
            fix,
            tool: names::APP,
            owner: String::new(),
            group: String::new(),
            shown: Shown::default(),
        };
        row.under(Some(name.reference()), uid)
    }
}
