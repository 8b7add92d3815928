//! An audit as people read it: the findings by group, the harmful first, and what was and was not checked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::rows::Row;
use crate::audit::Audit;
use crate::findings::Class;
use crate::model::Object;
use crate::model::text::count;
use crate::other_tools::{BLIND_SPOTS, TOOLS};

/// The findings about one owner, or about one object. There is at least one.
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
        let first = &self.rows[0];
        let mut heading = first.shown.group.title.clone();
        if let Some(cluster) = &first.cluster {
            heading = format!("[{cluster}] {heading}");
        }
        if !first.shown.group.is_alone {
            heading += &format!("; {}", count(self.rows.len(), "object"));
        }
        if first.running {
            heading += "; still running";
        }
        heading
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

    pub fn is_harmful(&self) -> bool {
        self.rows.iter().any(|row| row.shown.breaks_requests)
    }

    /// The ID that it shares with the other groups of its owner.
    fn family(&self) -> &str {
        let group = &self.rows[0].shown.group;
        group.beside.as_ref().unwrap_or(&group.id)
    }

    /// Lower comes first.
    fn rank(&self) -> (bool, Class, String) {
        (!self.is_harmful(), self.rows[0].finding, self.rows[0].shown.group.title.clone())
    }
}

fn reason(row: &Row) -> (Class, Option<&str>) {
    if row.shown.group.explains { (row.finding, None) } else { (row.finding, Some(&row.message)) }
}

/// The harmful first, and the groups of one owner together.
fn grouped(rows: Vec<Row>) -> Vec<Group> {
    let mut by_id = BTreeMap::<String, Vec<Row>>::new();
    for row in rows {
        by_id.entry(row.group.clone()).or_default().push(row);
    }
    let mut groups: Vec<Group> = by_id.into_values().map(|rows| Group { rows }).collect();
    for Group { rows } in &mut groups {
        rows.sort_by_cached_key(|row| {
            let (class, why) = reason(row);
            (class, why.map(str::to_owned), !row.fix.starts_with("tether"), row.reference())
        });
    }
    groups.sort_by_cached_key(Group::rank);
    let mut places = HashMap::new();
    for (place, group) in groups.iter().enumerate() {
        places.entry(group.family().to_owned()).or_insert(place);
    }
    groups.sort_by_cached_key(|group| places.get(group.family()).copied());
    groups
}

/// How a report is to be made of an audit.
pub struct Style {
    /// The API server's address.
    pub server: String,
    pub namespace: Option<String>,
    pub stuck_after: Duration,
    /// Whether `Unverified` findings are listed, and not only summed up.
    pub lists_unverified: bool,
}

/// One of several clusters in a report.
#[derive(Serialize)]
pub struct Cluster {
    /// The context's name.
    name: String,
    /// `None` if it could not be audited.
    server: Option<String>,
    complete: bool,
    findings: usize,
    /// Its own summary, or why it could not be audited.
    summary: String,
}

#[derive(Default)]
pub struct Report {
    /// Empty in the report of only one.
    pub clusters: Vec<Cluster>,
    /// How many objects are terminating, but for less than `stuck_after`.
    pub young: usize,
    stuck_after: Duration,
    groups: Vec<Group>,
    lists_unverified: bool,
    /// How many findings a filter or the baseline left out.
    left_out: usize,
    pub server: String,
    pub time: Timestamp,
    pub unreadable: BTreeMap<String, String>,
    /// The namespace, and the kinds that could be read only there.
    pub partial: Option<(String, BTreeSet<String>)>,
    /// What "no findings" speaks for.
    pub checked: Vec<String>,
    objects: usize,
    kinds: usize,
    unread_releases: usize,
}

impl Report {
    /// With those of `rows` that are `wanted`.
    pub fn new(audit: &Audit, style: Style, rows: Vec<Row>, wanted: impl Fn(&Row) -> bool) -> Self {
        let (rows, left_out): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(wanted);
        let scan = &audit.search.scan;
        let concerns_us = |object: &&Arc<Object>| match style.namespace.as_deref() {
            Some(only) => *object.namespace == *only || (object.kind.is_namespace() && *object.name == *only),
            None => true,
        };
        let young = audit.young.iter().filter(concerns_us).count();
        let partial = match style.namespace {
            Some(namespace) if !scan.partial.is_empty() => Some((namespace, scan.partial.clone())),
            _ => None,
        };
        Self {
            clusters: Vec::new(),
            young,
            stuck_after: style.stuck_after,
            groups: grouped(rows),
            lists_unverified: style.lists_unverified,
            left_out: left_out.iter().filter(|row| row.finding != Class::Unverified).count(),
            server: style.server,
            time: audit.time,
            unreadable: scan.unreadable.clone(),
            partial,
            checked: checked(audit, style.stuck_after),
            objects: scan.count,
            kinds: audit.kinds,
            unread_releases: audit.unread_releases,
        }
    }

    /// Takes in the report of the context `name`, or why there is none.
    pub fn add_cluster(&mut self, name: String, report: Result<Report, String>) {
        let mut other = match report {
            Ok(other) => other,
            Err(why) => {
                let summary = format!("It could not be audited: {why}");
                self.unreadable.insert(format!("[{name}]"), why);
                self.clusters.push(Cluster { name, server: None, complete: false, findings: 0, summary });
                return;
            }
        };
        self.clusters.push(Cluster {
            name: name.clone(),
            server: Some(other.server.clone()),
            complete: other.unreadable.is_empty(),
            findings: other.rows().count(),
            summary: other.summary(),
        });
        for row in other.groups.iter_mut().flat_map(|group| &mut group.rows) {
            row.cluster = Some(name.clone());
        }
        let within = |text: String| format!("[{name}] {text}");
        self.groups.extend(other.groups);
        self.unreadable.extend(other.unreadable.into_iter().map(|(kind, why)| (within(kind), why)));
        self.checked.extend(other.checked.into_iter().map(within));
        if let Some((namespace, kinds)) = other.partial {
            self.partial.get_or_insert((namespace, BTreeSet::new())).1.extend(kinds.into_iter().map(within));
        }
        self.lists_unverified = other.lists_unverified;
        self.stuck_after = other.stuck_after;
        self.time = self.time.max(other.time);
        self.young += other.young;
        self.left_out += other.left_out;
        self.objects += other.objects;
        self.unread_releases += other.unread_releases;
    }

    /// A line for each of several clusters.
    pub fn by_cluster(&self) -> Vec<String> {
        self.clusters.iter().map(|cluster| format!("{}: {}", cluster.name, cluster.summary)).collect()
    }

    /// Tells of the deletions that may yet become `Stuck`.
    pub fn terminating(&self) -> Option<String> {
        if self.young == 0 {
            return None;
        }
        let limit = humantime::format_duration(self.stuck_after);
        let objects = count(self.young, "object");
        Some(format!("{objects} terminating for less than {limit}; --stuck-after 0s shows what holds each."))
    }

    /// Every finding, also those that are only summed up.
    pub fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.groups.iter().flat_map(|group| &group.rows)
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| self.lists_unverified || group.rows[0].finding != Class::Unverified)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.groups().flat_map(|group| &group.rows)
    }

    /// How many findings there are for each value of `key`, the most first.
    pub fn totals(&self, key: impl Fn(&Row) -> String) -> Vec<(String, usize)> {
        let mut totals: BTreeMap<String, usize> = BTreeMap::new();
        for row in self.rows() {
            *totals.entry(key(row)).or_default() += 1;
        }
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        totals
    }

    /// A line for each tool, unless they are listed.
    pub fn unverified(&self) -> Vec<String> {
        if self.lists_unverified {
            return Vec::new();
        }
        let mut by_tool: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
        for row in self.all_rows().filter(|row| row.finding == Class::Unverified) {
            by_tool.entry(row.shown.tool).or_default().push(row);
        }
        let mut lines = Vec::new();
        for (tool, rows) in by_tool {
            let objects = count(rows.len(), "object");
            let owners: BTreeSet<&str> = rows.iter().map(|row| &*row.owner).filter(|owner| !owner.is_empty()).collect();
            lines.push(match owners.len() {
                0 => format!("{tool}: the references of {objects}"),
                owners => format!("{tool}: {objects} of {} that may live elsewhere", count(owners, "owner")),
            });
        }
        lines
    }

    /// What the proofs of the `Abandoned` findings cannot see.
    pub fn blind_spots(&self) -> Vec<&'static str> {
        blind_spots(self.all_rows().filter(|row| row.finding == Class::Abandoned).map(|row| row.shown.blind_spot))
    }

    pub fn partial_view(&self) -> Option<String> {
        let (namespace, kinds) = self.partial.as_ref()?;
        let kinds = count(kinds.len(), "kind");
        Some(format!("The view is partial: {kinds} could be read only in the namespace {namespace}."))
    }

    pub fn summary(&self) -> String {
        let within = match self.clusters.len() {
            0 => count(self.kinds, "kind"),
            clusters => count(clusters, "cluster"),
        };
        let extent = format!("{} of {within}", count(self.objects, "object"));
        let totals = self.totals(|row| format!("{:?}", row.finding));
        let totals: Vec<String> = totals.iter().map(|(name, n)| format!("{n} {name}")).collect();
        let mut summary = match self.rows().count() {
            0 if self.left_out > 0 => format!("No findings to show among {extent}."),
            0 if self.unreadable.is_empty() => format!("No findings among {extent}."),
            0 => format!("Nothing was found among the {extent} that could be read."),
            n => format!("{} among {extent}: {}.", count(n, "finding"), totals.join(", ")),
        };
        if self.left_out > 0 {
            summary += &format!(" Left out by a filter or the baseline: {}.", self.left_out);
        }
        if !self.unreadable.is_empty() {
            summary += " The audit is incomplete.";
        }
        if self.unread_releases > 0 {
            let releases = count(self.unread_releases, "live Helm release");
            summary += &format!(" --read-releases would add what was dropped by {releases}.");
        }
        summary
    }
}

fn checked(audit: &Audit, stuck_after: Duration) -> Vec<String> {
    let mut tools: Vec<&str> = TOOLS.iter().map(|tool| tool.name).collect();
    tools.dedup();
    let mut owners: Vec<String> = audit.owners.iter().map(|(tool, owners)| format!("{owners} of {tool}")).collect();
    if owners.is_empty() {
        owners.push("none".to_owned());
    }
    vec![
        format!("the marks of kube-tether, {}", tools.join(", ")),
        format!("the owners in other tools' marks: {}", owners.join(", ")),
        format!("{} that can hold a dead reference or be left over", count(audit.subjects, "object")),
        format!("ownerReferences, and deletions that began over {} ago", humantime::format_duration(stuck_after)),
    ]
}

/// What the proofs for some abandoned objects cannot see, from what each one's tool adds to that.
pub fn blind_spots(of_tools: impl Iterator<Item = Option<&'static str>>) -> Vec<&'static str> {
    let particular: BTreeSet<Option<&str>> = of_tools.collect();
    if particular.is_empty() {
        return Vec::new();
    }
    [BLIND_SPOTS].into_iter().chain(particular.into_iter().flatten()).collect()
}
