//! An audit in words: its findings by owner, why each is one, and the command that mends it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::audit::{Audit, BadReference, Flaw, Stuck};
use crate::cli::advice::Advice;
use crate::model::text::{count, shell_word};
use crate::model::{GroupKind, Object, reference};
use crate::plan::{Finding, Policies};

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
            let owner = case.owner_name().map(|name| (name.reference(), &*name.namespace));
            for (object, role, finding) in case.findings() {
                add(
                    owner.clone(),
                    Row::new(finding, object, case.owner_uid(), advice.case(case, object, role, finding)),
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
