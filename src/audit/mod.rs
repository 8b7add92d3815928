//! A read-only look at the whole cluster. It needs `get` and `list`, and nothing installed.
//!
//! This module only reads. The rules are in the core's `findings`.

mod owners;
mod subjects;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
pub use owners::{OwnerSearch, search_owners};

use crate::facts::Facts;
use crate::findings::cases::Cases;
use crate::findings::owner_references::BadReference;
use crate::findings::running::{self, Pods};
use crate::findings::{self, Children, Context, Finding, Subject, Survey, Wanted, blocked, may_hold_data, stuck};
use crate::model::{Object, Origin, Uid};
use crate::other_tools::argo::TrackingLabels;
use crate::reader::{Inquiry, Reader};

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Where a kind is listed that may not be listed everywhere.
    pub namespace: Option<&'a str>,
    pub stuck_after: Duration,
    /// Whether to read the manifests in Helm's records, which are Secrets.
    pub reads_releases: bool,
}

/// What one audit found, and how much it checked.
pub struct Audit {
    pub findings: Vec<Finding>,
    /// The API server's time at its end.
    pub time: Timestamp,
    /// The scan, with what could not be read, and the cases among the findings.
    pub search: OwnerSearch,
    pub kinds: usize,
    /// How many owners were looked for, by the name of their tool.
    pub owners: BTreeMap<&'static str, usize>,
    /// How many objects were checked one by one, for a dead reference or as a leftover.
    pub subjects: usize,
    /// The PersistentVolumes among them.
    volumes: Vec<Subject>,
    /// How many live Helm releases were not read.
    pub unread_releases: usize,
    /// What is terminating, but not for long enough to be `Stuck`.
    pub young: Vec<Arc<Object>>,
}

impl Audit {
    /// What hangs from another object. Kubernetes deletes that whether or not its kind is excluded.
    pub async fn children(&self, reader: &Reader, fallback: Option<&str>) -> Children {
        let mut excluded = reader.excluded_kinds();
        // A custom kind is usually excluded because it does not answer.
        excluded.retain(|kind| kind.origin == Origin::BuiltIn && may_hold_data(kind));
        let mut keep = |object: Object| if object.owner_refs.is_empty() { None } else { Some(object) };
        let further = reader.scan_keeping(&excluded, fallback, &[None], &mut keep, &|_, _| {}).await;
        let scans = [&self.search.scan, &further];

        let objects: Vec<Arc<Object>> = scans.iter().flat_map(|scan| &scan.objects).cloned().collect();
        let exists = |uid: &str| scans.iter().any(|scan| scan.namespace_of(uid).is_some());
        let mut children = Children::of(&objects, &self.volumes, exists);
        let claims = "PersistentVolumeClaim";
        let failure =
            scans.iter().filter(|scan| !scan.partial.contains(claims)).find_map(|scan| scan.unreadable.get(claims));
        children.unread_claims = failure.map(|why| format!("{claims} cannot be read: {why}"));
        children
    }
}

/// `inquiry` must reach everything.
pub async fn run(reader: &Reader, inquiry: &Inquiry<'_>, options: Options<'_>) -> Audit {
    let fallback = options.namespace;
    let mut settings = Facts::default();
    let mut survey = Survey::new(context(reader, inquiry, options, &mut settings).await);
    let mut see = |object: &Object| survey.see(object);
    let mut search = owners::search_showing(reader, inquiry, fallback, &mut see).await;
    survey.end_scan(&search.cases, reader.catalog());
    let kinds = survey.kinds_with_bodies();
    let all = kinds.iter().map(|kind| (kind, None)).collect();
    survey.subjects.extend(subjects::list(reader, all, fallback, &mut search.scan).await);

    // An owner may be of a kind that is newer than the scan.
    if survey.has_owners_in_doubt()
        && let Err(failure) = reader.rediscover().await
    {
        search.scan.unreadable.insert("the list of kinds".into(), failure.to_string());
    }
    let mut facts = Facts::default();
    let suspects = reader.settle_with(&mut facts, fallback, |facts| survey.suspects(facts)).await;
    let wanted: Vec<(_, Option<&Wanted>)> =
        suspects.by_kind.iter().map(|(kind, wanted)| (kind, Some(wanted))).collect();
    let subjects = subjects::list(reader, wanted, fallback, &mut search.scan).await;

    let mut context = suspects.context;
    context.now = reader.cluster.now();
    let of_cases = search.cases.iter().flat_map(|case| case.objects());
    let uids: HashSet<&str> = subjects.iter().map(|it| &it.object).chain(of_cases).map(|it| &*it.uid).collect();
    let pods = Pods::below(&uids, &search.scan.objects);
    let policies = reader.policies();
    let protection = reader.protection();
    let owners = blocked::Owners {
        records: &search.records,
        named: &search.named,
        policies: &policies,
        protection: &protection,
        now: context.now,
    };
    let mut of_owners = owners.blocked(&survey.terminating);
    of_owners.extend(search.bad_references.iter().map(BadReference::finding));
    let cases = Cases { cases: &search.cases, policies: &policies, doubt: search.doubt.as_deref(), now: context.now };
    let young = survey.terminating.iter().filter(|object| !stuck::is_overdue(object, &context));
    let young: Vec<Arc<Object>> = young.cloned().collect();
    let gates = if young.len() < survey.terminating.len() { reader.gates().await } else { Default::default() };
    for (kind, why) in gates.unreadable {
        search.scan.unreadable.entry(kind).or_insert(why);
    }
    let scene = stuck::Scene {
        terminating: &survey.terminating,
        children: &search.scan.objects,
        subjects: &survey.subjects,
        kinds: &survey.kinds_by_namespace,
        gates: &gates.all,
    };
    let find = |facts: &Facts| {
        let mut checked = findings::conclude(&subjects, &pods, &context, facts);
        checked.extend(stuck::findings(&scene, &context, facts));
        let mut of_owners = of_owners.clone();
        let mut all = cases.merge(give_way(checked, &mut of_owners));
        for finding in &mut all {
            finding.running = running::of(finding, &pods, facts).or(finding.running.take());
        }
        all.extend(of_owners);
        all
    };
    let findings = reader.settle_with(&mut facts, fallback, find).await;
    for (kind, why) in facts.unreadable_kinds().into_iter().chain(settings.unreadable_kinds()) {
        search.scan.unreadable.entry(kind).or_insert(why);
    }
    Audit {
        findings,
        time: context.now,
        kinds: reader.scope().len(),
        owners: survey.owners(),
        subjects: survey.subjects.len(),
        unread_releases: survey.unread_releases(),
        young,
        volumes: survey.subjects.into_iter().filter(|it| it.object.kind.id.is("", "PersistentVolume")).collect(),
        search,
    }
}

async fn context(reader: &Reader, inquiry: &Inquiry<'_>, options: Options<'_>, facts: &mut Facts) -> Context {
    let links = [reader.links_to_search(&[]), reader.links_to_search(inquiry.labels)].concat();
    let mut context = Context::new(reader.cluster.now(), options.stuck_after, reader.protection(), &links);
    context.reads_releases = options.reads_releases;
    context.tracking = reader.settle_with(facts, options.namespace, TrackingLabels::ask).await;
    context
}

/// Those of `findings` whose object has none among `others`. The rest hand their dead reference over to that one.
fn give_way(mut findings: Vec<Finding>, others: &mut [Finding]) -> Vec<Finding> {
    let mut others: HashMap<Uid, &mut Finding> = others.iter_mut().map(|it| (it.object.uid.clone(), it)).collect();
    findings.retain(|finding| {
        let Some(other) = others.get_mut(&finding.object.uid) else { return true };
        other.dead.clone_from(&finding.dead);
        false
    });
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_audit_can_be_spawned() {
        fn is_send<F: Future<Output: Send + 'static> + Send>(_: impl Fn(&'static Reader, &'static Inquiry) -> F) {}
        let options = Options { namespace: None, stuck_after: Duration::ZERO, reads_releases: false };
        is_send(|reader, inquiry| run(reader, inquiry, options));
    }
}
