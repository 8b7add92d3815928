//! Why an object of an owner that is not alive is a finding, and the command that mends it.

use crate::api::{Held, Phase, TetherStatus};
use crate::collect::Case;
use crate::model::Object;
use crate::model::text::shell_word;
use crate::plan::{Finding, OwnerStatus, Policies, Role};

/// Writes the commands that mend. They aim at the cluster that was audited.
pub struct Advice<'a> {
    pub connection: &'a str,
    pub search: &'a str,
    pub doubt: Option<&'a str>,
    pub policies: &'a Policies,
}

impl Advice<'_> {
    pub fn tether(&self, command: &str) -> String {
        format!("tether {command}{}{}", self.search, self.connection)
    }

    pub fn kubectl(&self, command: &str) -> String {
        format!("kubectl {command}{}", self.connection)
    }

    pub fn case(&self, case: &Case, object: &Object, role: &Role, finding: Finding) -> (String, String) {
        let (label, status) = (&case.rules.label, case.evidence().map(|record| &record.status));
        let collect = self.tether(&format!("sweep --uid {}", shell_word(&case.rules.owner)));
        match (finding, role) {
            (Finding::Replaced, _) => (
                "An object of the owner's name exists with another UID, as after a restore.".into(),
                self.tether("adopt --replaced"),
            ),
            (_, Role::Copy(why)) => (
                format!(
                    "No live owner has its UID, but it only looks like a dependent ({why}), so no sweep deletes it."
                ),
                self.kubectl(&format!("label {} {label}-", object.arguments())),
            ),
            (Finding::Late, _) if object.is_restored() => {
                ("Velero restored it, and its owner may be yet to come.".into(), collect)
            }
            (Finding::Late, _) => ("It was created more than the grace after its owner's end.".into(), collect),
            (Finding::Orphaned, _) if case.evidence().is_some_and(|record| self.policies.only_reports(record)) => (
                "Its owner is gone. The policy only reports, so it stays until a person names the owner.".into(),
                collect,
            ),
            (Finding::Orphaned, _) => (orphaned(status.and_then(|status| status.held)).into(), self.tether("sweep")),
            (_, Role::Undecided(why)) => (format!("It may have another owner: {why}."), self.tether("audit")),
            _ => match (&case.owner, status, self.doubt) {
                (OwnerStatus::Unreadable(why), ..) => (
                    format!("Its owner cannot be read, and may be alive: {why}"),
                    format!("tether doctor{}", self.connection),
                ),
                (_, Some(TetherStatus { phase: Phase::Released, .. }), _) => {
                    ("Its owner was released before it went, so nothing says that this should go.".into(), collect)
                }
                (.., Some(doubt)) => (
                    format!(
                        "No record that counts says whose UID is in {label}. The owner was not found, but {doubt}."
                    ),
                    format!("{collect} --owner-kind KIND"),
                ),
                _ => (
                    format!(
                        "No object has the UID in {label}, and no record that counts shows that it was an owner's."
                    ),
                    collect,
                ),
            },
        }
    }
}

fn orphaned(held: Option<Held>) -> &'static str {
    match held {
        Some(Held::SweepLimit) => "Its owner is gone. It was beyond --sweep-limit, so it waits for a person.",
        Some(Held::MassDisappearance) => "Its owner is gone, as are most of the policy's, so it waits for a person.",
        None => "Its owner's record shows that the owner existed, and it is gone.",
    }
}
