//! A finding as a report shows it. The fields are those of the JSON and the CSV.

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::advice::{Advice, INCLUDE_DATA};
use crate::findings::{Class, Finding, Group, Remedy};
use crate::model::{GroupKind, reference};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The context's name, in an audit of several clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub finding: Class,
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
    /// Whether anything in its group has a ready Pod, or may have one.
    pub running: bool,
    #[serde(skip)]
    pub shown: Shown,
}

/// What the table and the page need beside the fields of a finding.
pub struct Shown {
    pub group: Group,
    /// What is particular to this object within its group.
    pub remark: String,
    pub breaks_requests: bool,
    /// The tool's name in a sentence.
    pub tool: &'static str,
    pub blind_spot: Option<&'static str>,
}

impl Row {
    pub fn new(finding: &Finding, advice: &Advice, group_runs: bool) -> Self {
        let object = &finding.object;
        let fix = advice.command(finding);
        let shown = Shown {
            group: finding.group.clone(),
            remark: remark(finding, &fix),
            breaks_requests: finding.breaks_requests(),
            tool: finding.source.name,
            blind_spot: finding.mark().and_then(|mark| mark.tool().blind_spot),
        };
        Self {
            cluster: None,
            finding: finding.class(),
            api_version: object.kind.api_version(),
            kind: object.kind.id.kind.clone(),
            namespace: object.namespace.to_string(),
            name: object.name.to_string(),
            uid: object.uid.to_string(),
            created: finding.created(),
            owner_uid: finding.owner.as_ref().map(|owner| owner.uid().to_owned()).unwrap_or_default(),
            message: finding.message(),
            fix,
            tool: finding.source.id,
            owner: finding.owner.as_ref().map(ToString::to_string).unwrap_or_default(),
            group: finding.group.id.clone(),
            running: group_runs,
            shown,
        }
    }

    pub fn reference(&self) -> String {
        reference(&GroupKind::of(&self.api_version, &self.kind), &self.namespace, &self.name)
    }

    /// The fix without what the remark says.
    pub fn shared_fix(&self) -> &str {
        self.fix.strip_suffix(INCLUDE_DATA).unwrap_or(&self.fix)
    }
}

fn remark(finding: &Finding, fix: &str) -> String {
    let mut remarks = Vec::new();
    if fix.ends_with(INCLUDE_DATA) {
        remarks.push(format!("needs{INCLUDE_DATA}"));
    }
    remarks.extend(finding.running.as_ref().map(ToString::to_string));
    // Under such a title the message is not shown.
    if finding.group.explains {
        if let Remedy::ByHand(refusal) = &finding.remedy {
            remarks.push(format!("never swept: {refusal}"));
        }
        remarks.extend(finding.note.clone());
        // Of what else is dead in an owner's group, only this cannot wait for the rest to be removed.
        remarks.extend(finding.dead.iter().filter(|dead| dead.breaks_requests).map(ToString::to_string));
    }
    remarks.join("; ")
}
