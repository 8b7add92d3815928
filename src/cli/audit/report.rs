//! An audit as people read it: the findings by group, the harmful first, and what was and was not checked.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::rows::{FILE, Row};
use crate::audit::{Audit, Inspection};
use crate::model::text::count;
use crate::other_tools::{BLIND_SPOTS, TOOLS};
use crate::plan::Finding;

/// The findings about one owner, or about one object.
pub struct Group {
    pub rows: Vec<Row>,
}

/// Rows of one group that have the same reason and the same fix.
pub struct Section<'a> {
    /// `None` if the group's heading, or the section before, gives it.
    pub why: Option<&'a str>,
    pub fix: &'a str,
    pub rows: &'a [Row],
}

impl Group {
    pub fn heading(&self) -> String {
        match &self.rows[..] {
            [only] if only.shown.is_alone => only.shown.title.clone(),
            rows => format!("{}; {}", rows[0].shown.title, count(rows.len(), "object")),
        }
    }

    pub fn sections(&self) -> Vec<Section<'_>> {
        let mut sections = Vec::new();
        for alike in self.rows.chunk_by(|a, b| reason(a) == reason(b)) {
            let mut why = reason(&alike[0]).1;
            for rows in alike.chunk_by(|a, b| a.shared_fix() == b.shared_fix()) {
                sections.push(Section { why: why.take(), fix: rows[0].shared_fix(), rows });
            }
        }
        sections
    }
}

fn reason(row: &Row) -> (Finding, Option<&str>) {
    (row.finding, (!row.shown.is_explained).then_some(&*row.message))
}

pub struct Report<'a> {
    groups: Vec<Group>,
    /// Whether `Unverified` findings are listed, and not only summed up.
    lists_unverified: bool,
    /// How many findings a filter or the baseline left out.
    left_out: usize,
    pub unreadable: BTreeMap<String, String>,
    /// The namespace, and the kinds that could be read only there.
    pub partial: Option<(&'a str, &'a BTreeSet<String>)>,
    audit: &'a Audit,
    inspection: &'a Inspection,
    stuck_after: Duration,
}

impl<'a> Report<'a> {
    pub fn new(
        audit: &'a Audit,
        inspection: &'a Inspection,
        namespace: Option<&'a str>,
        stuck_after: Duration,
    ) -> Self {
        let unreadable = inspection.unreadable.iter().chain(&audit.unreadable);
        Self {
            groups: Vec::new(),
            lists_unverified: false,
            left_out: 0,
            unreadable: unreadable.map(|(kind, why)| (kind.clone(), why.clone())).collect(),
            partial: namespace.filter(|_| !audit.partial.is_empty()).map(|namespace| (namespace, &audit.partial)),
            audit,
            inspection,
            stuck_after,
        }
    }

    /// With those of `rows` that are `wanted`.
    pub fn of(self, rows: Vec<Row>, wanted: impl Fn(&Row) -> bool, lists_unverified: bool) -> Self {
        let mut by_id = BTreeMap::<String, Vec<Row>>::new();
        let mut left_out = 0;
        for row in rows {
            match wanted(&row) {
                true => by_id.entry(row.group.clone()).or_default().push(row),
                false => left_out += usize::from(row.finding != Finding::Unverified),
            }
        }
        let mut groups: Vec<Group> = by_id.into_values().map(|rows| Group { rows }).collect();
        for Group { rows } in &mut groups {
            rows.sort_by_cached_key(|row| (row.finding, reason(row).1.map(str::to_owned), row.reference()));
        }
        groups.sort_by_cached_key(|Group { rows }| {
            (!rows.iter().any(|row| row.shown.breaks_requests), rows[0].finding, rows[0].shown.title.clone())
        });
        Self { groups, lists_unverified, left_out, ..self }
    }

    /// Every finding, also those that are only summed up.
    pub fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.groups.iter().flat_map(|group| &group.rows)
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| self.lists_unverified || group.rows[0].finding != Finding::Unverified)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.groups().flat_map(|group| &group.rows)
    }

    /// How many findings there are for each value of `key`, the most first.
    pub fn totals(&self, key: impl Fn(&Row) -> String) -> Vec<(String, usize)> {
        let mut totals: BTreeMap<String, usize> = BTreeMap::new();
        self.rows().for_each(|row| *totals.entry(key(row)).or_default() += 1);
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        totals
    }

    /// A line for each tool, unless they are listed.
    pub fn unverified(&self) -> Vec<String> {
        let mut by_tool: BTreeMap<&str, (usize, BTreeSet<&str>)> = BTreeMap::new();
        for row in self.all_rows().filter(|row| row.finding == Finding::Unverified && !self.lists_unverified) {
            let (objects, owners) = by_tool.entry(row.shown.tool).or_default();
            *objects += 1;
            owners.extend(Some(&*row.owner).filter(|owner| !owner.is_empty()));
        }
        let line = |(tool, (objects, owners)): (&str, (usize, BTreeSet<&str>))| match owners.len() {
            0 => format!("{tool}: the references of {}", count(objects, "object")),
            owners => {
                format!("{tool}: {} of {} that may live elsewhere", count(objects, "object"), count(owners, "owner"))
            }
        };
        by_tool.into_iter().map(line).collect()
    }

    /// What the proofs of the `Abandoned` findings cannot see.
    pub fn blind_spots(&self) -> Vec<&'static str> {
        blind_spots(self.all_rows().filter(|row| row.finding == Finding::Abandoned).map(|row| row.shown.blind_spot))
    }

    /// What the suggested commands take for granted.
    pub fn hint(&self) -> Option<String> {
        let sweeps = self.rows().any(|row| row.fix.starts_with("tether sweep --findings"));
        sweeps.then(|| format!("For `tether sweep --findings`, save this audit by adding `-o json > {FILE}`."))
    }

    pub fn partial_view(&self) -> Option<String> {
        let (namespace, kinds) = self.partial?;
        Some(format!(
            "The view is partial: {} could be read only in the namespace {namespace}.",
            count(kinds.len(), "kind")
        ))
    }

    /// What "no findings" speaks for.
    pub fn checked(&self) -> Vec<String> {
        let mut names: Vec<&str> = TOOLS.iter().map(|tool| tool.name).collect();
        names.dedup();
        let owners = self.inspection.owners.iter().map(|(tool, owners)| format!("{owners} of {tool}"));
        let owners = Some(owners.collect::<Vec<_>>().join(", ")).filter(|owners| !owners.is_empty());
        vec![
            format!("the marks of kube-tether, {}", names.join(", ")),
            format!("the owners in other tools' marks: {}", owners.as_deref().unwrap_or("none")),
            format!(
                "the references of {} webhook configurations, APIServices, CRDs, bindings and volumes",
                self.inspection.referrers
            ),
            format!(
                "ownerReferences, and deletions that began over {} ago",
                humantime::format_duration(self.stuck_after)
            ),
        ]
    }

    pub fn summary(&self) -> String {
        let extent = format!("{} of {}", count(self.audit.objects, "object"), count(self.audit.kinds, "kind"));
        let totals = self.totals(|row| format!("{:?}", row.finding));
        let totals: Vec<String> = totals.iter().map(|(name, n)| format!("{n} {name}")).collect();
        let mut summary = match (self.rows().count(), self.unreadable.is_empty()) {
            (0, _) if self.left_out > 0 => format!("No findings to show among {extent}."),
            (0, true) => format!("No findings among {extent}."),
            (0, false) => format!("Nothing was found among the {extent} that could be read."),
            (n, _) => format!("{} among {extent}: {}.", count(n, "finding"), totals.join(", ")),
        };
        if self.left_out > 0 {
            summary += &format!(" Left out by a filter or the baseline: {}.", self.left_out);
        }
        if self.unreadable.is_empty() { summary } else { format!("{summary} The audit is incomplete.") }
    }
}

/// What the proofs for some abandoned objects cannot see, from what each one's tool adds to that.
pub fn blind_spots(of_tools: impl Iterator<Item = Option<&'static str>>) -> Vec<&'static str> {
    let particular: BTreeSet<Option<&str>> = of_tools.collect();
    let general = (!particular.is_empty()).then_some(BLIND_SPOTS);
    general.into_iter().chain(particular.into_iter().flatten()).collect()
}
