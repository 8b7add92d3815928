//! Why an object of an owner that is not alive is a finding, and the command that mends it.

use crate::api::{Held, Phase, TetherStatus};
use crate::facts::Doubt;
use crate::model::text::shell_word;
use crate::model::{Object, is_uid};
use crate::plan::{Case, Finding, Late, OwnerStatus, Policies, Role};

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
        let label = case.rules.label().unwrap_or_default();
        let status = case.evidence().map(|record| &record.status);
        let collect = self.tether(&format!("sweep --uid {}", shell_word(&case.rules.owner)));
        let look = self.kubectl(&format!("describe {}", object.arguments()));
        let adopt =
            |owner: &str| format!("tether adopt {owner} {}{}", shell_word(&object.reference()), self.connection);
        let is_labelled = case.rules.is_labelled(object);
        if let OwnerStatus::Alive(owner) = &case.owner {
            return match (role, status) {
                (Role::Unlisted, Some(status)) => (
                    "Its owner lives, but its kind is not in the policy's spec.kinds, so it will not go with the owner.".into(),
                    self.kubectl(&format!("edit cleanuppolicy {}", shell_word(&status.policy))),
                ),
                _ => (
                    "Velero restored it, and it may be a clone, so it does not go with the owner that it names until it is adopted.".into(),
                    adopt(&shell_word(&owner.reference())),
                ),
            };
        }
        match (finding, role) {
            _ if is_labelled && status.is_none() && !is_uid(&case.rules.owner) => (
                format!(
                    "The value of {label} is no UID, so it proves nothing about an owner, and no command deletes on it."
                ),
                look,
            ),
            (Finding::Late, Role::Late(why @ (Late::Restored | Late::HoldsRestored))) => {
                (format!("{why}. It may be a clone, or its owner may be yet to come."), adopt("OWNER"))
            }
            (Finding::Late, _) if !is_labelled => {
                ("It was created after the last owner of that name had ended, and waits for the next.".into(), look)
            }
            (_, Role::Unproven) => (unproven(case, finding).into(), look),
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
            (Finding::Late, _) => ("It was created more than the grace after its owner's end.".into(), collect),
            (Finding::Orphaned, _) if case.evidence().is_some_and(|record| self.policies.only_reports(record)) => (
                "Its owner is gone. The policy only reports, so it stays until a person names the owner.".into(),
                collect,
            ),
            (Finding::Orphaned, _)
                if case
                    .evidence()
                    .and_then(|record| self.policies.behind(record))
                    .is_some_and(|policy| !policy.kinds.includes(&object.kind.id)) =>
            {
                (
                    "Its owner is gone. Its kind is not in the policy's spec.kinds, so it waits for a person.".into(),
                    self.tether("sweep"),
                )
            }
            (Finding::Orphaned, _) => (orphaned(status.and_then(|status| status.held)).into(), self.tether("sweep")),
            (_, Role::Undecided(Doubt::Unreadable(why))) => {
                (format!("It may have to stay: {why}."), self.tether("audit"))
            }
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
                        "kube-tether has no record of an owner with the UID in {label}. None was found, but {doubt}."
                    ),
                    format!("{collect} --owner-kind KIND"),
                ),
                _ => (
                    format!(
                        "No object has the UID in {label}. kube-tether has no record of such an owner, so it leaves this to a person."
                    ),
                    collect,
                ),
            },
        }
    }
}

fn unproven(case: &Case, finding: Finding) -> &'static str {
    match (&case.owner, case.evidence()) {
        (OwnerStatus::Unreadable(_), _) => "It names an owner by name, whose kind cannot be read.",
        (_, None) => "It names an owner that does not exist and was never seen. It may be waiting for that owner.",
        _ if finding == Finding::Orphaned => "Its owner is gone. The policy only reported then, so no sweep takes it.",
        _ => {
            "It names an owner that is gone, but nothing shows that it was that owner's. It waits for the next of that name."
        }
    }
}

fn orphaned(held: Option<Held>) -> &'static str {
    match held {
        Some(Held::SweepLimit) => "Its owner is gone. It was beyond --sweep-limit, so it waits for a person.",
        Some(_) => "Its owner is gone, as are most of the policy's, so it waits for a person.",
        None => "Its owner's record shows that the owner existed, and it is gone.",
    }
}
