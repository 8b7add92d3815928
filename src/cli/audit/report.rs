//! An audit in words: its findings by owner, why each is one, and the command that mends it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::api::{Held, Phase, TetherStatus};
use crate::collect::{Audit, BadReference, Case, Flaw, Stuck};
use crate::model::text::{count, shell_word};
use crate::model::{GroupKind, Object, reference};
use crate::plan::{Finding, Policies, Role, Whereabouts};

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
}

impl Row {
    fn new(finding: Finding, object: &Object, owner_uid: &str, (message, fix): (String, String)) -> Self {
        Self {
            finding,
            api_version: object.kind.api_version(),
            kind: object.kind.id.kind.clone(),
            namespace: object.namespace.to_string(),
            name: object.name.to_string(),
            uid: object.uid.to_string(),
            created: Some(object.created),
            owner_uid: owner_uid.to_owned(),
            message,
            fix,
        }
    }

    pub fn id(&self) -> GroupKind {
        GroupKind::of(&self.api_version, &self.kind)
    }

    pub fn reference(&self) -> String {
        reference(&self.id(), &self.namespace, &self.name)
    }
}

/// The findings about one owner.
pub struct Group {
    /// The owner's REF and UID, as far as they are known.
    pub owner: String,
    pub rows: Vec<Row>,
}

pub struct Report<'a> {
    pub groups: Vec<Group>,
    pub unreadable: &'a BTreeMap<String, String>,
    /// How much was looked at.
    pub extent: String,
}

/// Writes the commands that mend. They aim at the cluster that was audited.
struct Advice<'a> {
    connection: &'a str,
    search: &'a str,
    doubt: Option<&'a str>,
    policies: &'a Policies,
}

impl<'a> Report<'a> {
    /// With a `namespace`, only the findings in it and those about its owners.
    pub fn new(audit: &'a Audit, policies: &Policies, namespace: Option<&str>, connection: &str, search: &str) -> Self {
        let advice = Advice { policies, connection, search, doubt: audit.doubt.as_deref() };
        let mut groups: BTreeMap<String, Group> = BTreeMap::new();
        let mut add = |owner: Option<(String, &str)>, row: Row| {
            if namespace
                .is_none_or(|only| row.namespace == only || owner.as_ref().is_some_and(|(_, home)| *home == only))
            {
                let uid = &row.owner_uid;
                let owner = owner.map_or_else(|| uid.clone(), |(name, _)| format!("{name} ({uid})"));
                groups.entry(uid.clone()).or_insert(Group { owner, rows: Vec::new() }).rows.push(row);
            }
        };
        for stuck in &audit.stuck {
            add(Some((stuck.name.reference(), &stuck.name.namespace)), advice.stuck(stuck));
        }
        for case in &audit.cases {
            let owner = case.record.as_ref().map(|record| (record.owner.reference(), &*record.owner.namespace));
            for (object, role, finding) in case.findings() {
                add(
                    owner.clone(),
                    Row::new(finding, object, &case.rules.owner, advice.case(case, object, role, finding)),
                );
            }
        }
        for bad in &audit.bad_references {
            let (to, home) =
                (&bad.reference, if let Flaw::Crosses(home) = &bad.flaw { home } else { &*bad.object.namespace });
            let owner = reference(&GroupKind::of(&to.api_version, &to.kind), home, &to.name);
            add(Some((owner, home)), Row::new(Finding::BadOwnerRef, &bad.object, &to.uid, advice.reference(bad)));
        }
        let mut groups: Vec<Group> = groups.into_values().collect();
        groups
            .iter_mut()
            .for_each(|group| group.rows.sort_by_cached_key(|row| (row.finding, row.message.clone(), row.reference())));
        groups.sort_by_cached_key(|group| (group.rows.first().map(|row| row.finding), group.owner.clone()));
        let extent = format!("{} of {}", count(audit.objects, "object"), count(audit.kinds, "kind"));
        Self { groups, unreadable: &audit.unreadable, extent }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.groups.iter().flat_map(|group| &group.rows)
    }

    /// How many findings there are for each value of `key`, the most first.
    pub fn totals(&self, key: impl Fn(&Row) -> String) -> Vec<(String, usize)> {
        let mut totals: BTreeMap<String, usize> = BTreeMap::new();
        self.rows().for_each(|row| *totals.entry(key(row)).or_default() += 1);
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        totals
    }

    pub fn summary(&self) -> String {
        let totals: Vec<String> =
            self.totals(|row| format!("{:?}", row.finding)).iter().map(|(name, n)| format!("{n} {name}")).collect();
        let found = match (self.rows().count(), self.unreadable.is_empty()) {
            (0, true) => return format!("No findings among {}.", self.extent),
            (0, false) => format!("Nothing was found among the {} that could be read.", self.extent),
            (n, _) => format!("{} among {}: {}.", count(n, "finding"), self.extent, totals.join(", ")),
        };
        if self.unreadable.is_empty() { found } else { format!("{found} The audit is incomplete.") }
    }
}

impl Advice<'_> {
    fn tether(&self, command: &str) -> String {
        format!("tether {command}{}{}", self.search, self.connection)
    }

    fn kubectl(&self, command: &str) -> String {
        format!("kubectl {command}{}", self.connection)
    }

    fn case(&self, case: &Case, object: &Object, role: &Role, finding: Finding) -> (String, String) {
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
                (Whereabouts::Unreadable(why), ..) => (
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

    fn stuck(&self, Stuck { uid, name, owner, why }: &Stuck) -> Row {
        let fix = match owner {
            Some(owner) => format!("tether tree {}{}", owner.arguments(), self.connection),
            None => self.kubectl(&format!("describe tether {}", shell_word(uid))),
        };
        Row {
            finding: Finding::Blocked,
            api_version: name.api_version.clone(),
            kind: name.kind.clone(),
            namespace: name.namespace.clone(),
            name: name.name.clone(),
            uid: uid.to_string(),
            created: owner.as_ref().map(|owner| owner.created),
            owner_uid: uid.to_string(),
            message: why.clone(),
            fix,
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
