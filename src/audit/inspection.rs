//! Finds the defects: it notes other tools' marks while the cluster is scanned, and asks for the proofs afterwards.
//!
//! ```text
//! scan ─ read bodies ─ list the owners and referents ─ list the suspects again
//! ```
//!
//! An owner is gone only by a list made after the scan, so an install in progress is no leak. Suspects are listed once
//! more after that, so an uninstall in progress is none either.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;

use super::body::Body;
use super::defect::{Cause, Defect};

use super::removable::{Refusal, refusal};
use super::{READS_AT_ONCE, abandoned, dead, root_cause};
use crate::facts::{Facts, Proof};
use crate::model::{Annotations, Kind, Object, OwnerLink, Uid, is_label_value, names};
use crate::other_tools::argo::TrackingLabels;
use crate::other_tools::{self, MetRecords, ToolMark};
use crate::plan::Protection;
use crate::reader::Reader;

/// What an inspection found, and how much it checked.
#[derive(Default)]
pub struct Inspection {
    pub defects: Vec<Defect>,
    /// The body of each PersistentVolume.
    pub(super) volumes: HashMap<Uid, Body>,
    /// The names of the Namespaces and CRDs that hold an object which Argo CD may track by a label of its choice. An
    /// object alone does not show such a mark, so the usual check of a container misses it.
    pub(super) in_use: HashSet<String>,
    /// The kinds that a proof needed and could not read, and why.
    pub unreadable: BTreeMap<String, String>,
    /// How many owners were looked for, by the name of their tool.
    pub owners: BTreeMap<&'static str, usize>,
    /// How many objects were checked for a dead reference.
    pub referrers: usize,
}

impl Inspection {
    /// Why the object of `defect` is not to be deleted, if it is not. `goes_too` says that of the object with a UID.
    pub fn refusal(&self, defect: &Defect, include_data: bool, goes_too: impl Fn(&str) -> bool) -> Option<Refusal> {
        let object = &defect.object;
        let is_in_use =
            object.kind.is_container() && !object.marks.delete_contents && self.in_use.contains(&*object.name);
        refusal(defect, self.volumes.get(&object.uid), include_data, goes_too).or(is_in_use.then_some(Refusal::InUse))
    }
}

pub(super) struct Inspector<'a> {
    collector: &'a Reader,
    namespace: Option<&'a str>,
    /// The kinds that could not be read, and why.
    unreadable: BTreeMap<String, String>,
    protection: Arc<Protection>,
    /// An object that names an owner in one of these ways is the sweep's to judge.
    links: Vec<OwnerLink>,
    tracking: TrackingLabels,
    /// The objects that may be abandoned, by their marks.
    marked: HashMap<Vec<ToolMark>, Vec<Object>>,
    records: MetRecords,
    terminating: Vec<Arc<Object>>,
    restored_into: HashSet<Box<str>>,
}

impl<'a> Inspector<'a> {
    pub async fn new(collector: &'a Reader, namespace: Option<&'a str>, links: Vec<OwnerLink>) -> Self {
        let mut facts = Facts::default();
        let tracking = collector.settle_with(&mut facts, namespace, TrackingLabels::ask).await;
        let unreadable = facts.unreadable_kinds();
        let (marked, records, terminating, restored_into) = Default::default();
        let protection = collector.protection();
        Self {
            collector,
            namespace,
            unreadable,
            protection,
            links,
            tracking,
            marked,
            records,
            terminating,
            restored_into,
        }
    }

    /// Is shown every object of the scan.
    pub fn see(&mut self, object: &Object) {
        self.records.see(object);
        if object.is_terminating() {
            self.terminating.push(Arc::new(object.clone()));
        }
        if object.is_restored() {
            self.restored_into.insert(object.namespace.clone());
        }
        if let Some(marks) = self.marks_that_decide(object) {
            // Most of these have a live owner, and a cluster may hold hundreds of thousands.
            let labels =
                object.labels.iter().filter(|(key, _)| other_tools::is_key(key) || *key == names::VELERO_RESTORE);
            let slim = Object { labels: labels.collect(), annotations: Annotations::default(), ..object.clone() };
            self.marked.entry(marks).or_default().push(slim);
        }
    }

    fn marks_that_decide(&self, object: &Object) -> Option<Vec<ToolMark>> {
        Some(self.tracking.marks(object)).filter(|marks| {
            !marks.is_empty()
                && abandoned::stands_by_its_marks(object, &self.protection)
                && self.links.iter().all(|link| link.owner_of(object).is_none())
        })
    }

    /// `reported` are the objects that have a finding already.
    pub async fn finish(mut self, reported: &HashSet<&str>, stuck_after: Duration) -> Inspection {
        let scope = self.collector.scope();
        let mut referrers = Vec::new();
        for kind in scope.iter().filter(|kind| dead::rule(&kind.id).is_some()) {
            referrers.extend(self.bodies(kind).await);
        }
        let alive = std::mem::take(&mut self.records).alive(self.marked.keys().flatten(), self.collector.catalog());
        let in_doubt: Vec<_> =
            self.marked.iter().filter(|(marks, _)| !marks.iter().any(|it| alive.contains(it))).collect();
        let mut facts = Facts::default();
        let judge = |facts: &Facts| suspects(&in_doubt, &self.restored_into, &referrers, facts);
        let found = self.collector.settle_with(&mut facts, self.namespace, judge).await;
        self.unreadable.extend(facts.unreadable_kinds());

        // What is in a terminating Namespace is about to go.
        let closing: HashSet<&str> =
            self.terminating.iter().filter(|it| it.kind.is_namespace()).map(|it| &*it.name).collect();
        let is_going = |it: &Defect| it.object.is_terminating() || closing.contains(&*it.object.namespace);
        let (going, staying): (Vec<Defect>, Vec<Defect>) = found.into_iter().partition(is_going);
        let mut defects = self.confirm(staying).await;
        let dead: Vec<&Defect> = going.iter().chain(&defects).filter(|it| it.dead().is_some()).collect();
        let stuck = self.stuck(&referrers, &dead, stuck_after).await;
        defects.extend(stuck);
        defects.retain(|defect| !reported.contains(&*defect.object.uid));

        let abandoned: HashSet<&Uid> = defects.iter().filter(|it| it.is_abandoned()).map(|it| &it.object.uid).collect();
        let tracked = self.marked.iter().filter(|(marks, _)| marks.iter().any(TrackingLabels::gave));
        let wanted = tracked.flat_map(|(_, objects)| objects).filter(|object| !abandoned.contains(&object.uid));
        let in_use = wanted.flat_map(|object| [object.namespace.to_string(), object.kind.resource()]).collect();

        let mut owners = BTreeMap::new();
        let marks: HashSet<&ToolMark> = self.marked.keys().flatten().filter(|mark| mark.is_decisive).collect();
        marks.iter().for_each(|mark| *owners.entry(mark.tool().name).or_default() += 1);
        let count = referrers.len();
        let volumes = referrers.into_iter().filter(|(object, _)| object.kind.id.is("", "PersistentVolume"));
        let volumes = volumes.map(|(volume, body)| (volume.uid.clone(), body)).collect();
        Inspection { defects, volumes, in_use, unreadable: self.unreadable, owners, referrers: count }
    }

    async fn bodies(&mut self, kind: &Arc<Kind>) -> Vec<(Arc<Object>, Body)> {
        let (bodies, failure) = self.collector.bodies(kind, self.namespace).await;
        self.unreadable.extend(failure.map(|failure| (kind.id.to_string(), failure.to_string())));
        bodies
    }

    /// The suspects that are still there as they were, each with all of its metadata.
    async fn confirm(&mut self, suspects: Vec<Defect>) -> Vec<Defect> {
        let mut defects = Vec::new();
        let mut by_kind = HashMap::<Arc<Kind>, HashMap<Uid, Defect>>::new();
        for suspect in suspects {
            match suspect.cause {
                Cause::Unverified(_) => defects.push(suspect),
                _ => drop(
                    by_kind.entry(suspect.object.kind.clone()).or_default().insert(suspect.object.uid.clone(), suspect),
                ),
            }
        }
        let collector = self.collector;
        let namespace = self.namespace;
        let list = async |(kind, suspects): (Arc<Kind>, HashMap<Uid, Defect>)| {
            let selector = selector_for(suspects.values().map(|suspect| &*suspect.object));
            let keep = |object: Object| suspects.contains_key(&object.uid).then_some(object);
            let scan = collector.scan_keeping(&[kind], namespace, &[selector.as_deref()], &keep, &|_, _| {}).await;
            (scan, suspects)
        };
        let lists: Vec<_> = futures::stream::iter(by_kind).map(list).buffer_unordered(READS_AT_ONCE).collect().await;
        let uids: HashSet<Uid> = lists.iter().flat_map(|(_, suspects)| suspects.keys().cloned()).collect();
        let marked = self.marked.iter().flat_map(|(marks, objects)| objects.iter().map(move |it| (&it.uid, marks)));
        let by_uid: HashMap<&Uid, &Vec<ToolMark>> = marked.filter(|(uid, _)| uids.contains(*uid)).collect();
        for (scan, mut suspects) in lists {
            for object in &scan.objects {
                let Some(suspect) = suspects.remove(&object.uid).filter(|_| !object.is_terminating()) else { continue };
                if suspect.owner.is_none()
                    || self.marks_that_decide(object).as_ref() == by_uid.get(&object.uid).copied()
                {
                    defects.push(Defect { object: object.clone(), ..suspect });
                }
            }
            if let Some((kind, why)) = scan.unreadable.into_iter().find(|(kind, _)| !scan.partial.contains(kind)) {
                let cause = Cause::Unverified(format!("{kind} cannot be read again: {why}"));
                defects.extend(suspects.into_values().map(|suspect| Defect { cause: cause.clone(), ..suspect }));
                self.unreadable.insert(kind, why);
            }
        }
        defects
    }

    async fn stuck(&mut self, referrers: &[(Arc<Object>, Body)], dead: &[&Defect], after: Duration) -> Vec<Defect> {
        let claims =
            referrers.iter().filter_map(|(volume, body)| Some((&*volume.uid, &*body.spec.claim_ref.as_ref()?.uid)));
        let overdue = Timestamp::now().checked_sub(after).unwrap_or(Timestamp::MIN);
        let causes = root_cause::find(&self.terminating, &claims.collect(), overdue);
        let namespaces = match causes.iter().find(|cause| cause.object.kind.is_namespace()) {
            Some(cause) => self.bodies(&cause.object.kind).await,
            None => Vec::new(),
        };
        let is_api = |defect: &&&Defect| defect.object.kind.id == Kind::api_service().id;
        let dead_apis: Vec<String> = dead.iter().filter(is_api).map(|defect| defect.object.reference()).collect();
        let defect = |cause: root_cause::RootCause| {
            let uid = &cause.object.uid;
            let body = namespaces.iter().find(|(namespace, _)| namespace.uid == *uid).map(|(_, body)| body);
            let mut why = cause.explain(body, &dead_apis);
            why.extend(
                dead.iter().find(|it| it.object.uid == *uid).and_then(|it| it.dead()).map(|it| format!(" {}", it.why)),
            );
            Defect { object: cause.object, owner: None, cause: Cause::Stuck(why) }
        };
        causes.into_iter().map(defect).collect()
    }
}

/// One defect for each object that has any: `Abandoned` before `DeadReference` before `Unverified`.
fn suspects(
    marked: &[(&Vec<ToolMark>, &Vec<Object>)],
    restored_into: &HashSet<Box<str>>,
    referrers: &[(Arc<Object>, Body)],
    facts: &Facts,
) -> Vec<Defect> {
    let verdicts: Vec<_> =
        marked.iter().filter_map(|&(marks, objects)| Some((abandoned::weigh(marks, facts)?, objects))).collect();
    // While a list is still to be read, every marked object would be copied only to be called unverified.
    let are_final = !facts.has_questions();
    let mut defects: HashMap<&Uid, Defect> = HashMap::new();
    for ((mark, proof), objects) in verdicts.into_iter().filter(|_| are_final) {
        for object in objects {
            let holds_restored = object.kind.is_namespace() && restored_into.contains(&object.name);
            let cause = match abandoned::qualify(object, holds_restored, &proof, facts) {
                Proof::Alive => continue,
                Proof::Gone => Cause::Abandoned(None),
                Proof::Unverified(why) => Cause::Unverified(why),
            };
            defects.insert(&object.uid, Defect { object: Arc::new(object.clone()), owner: Some(mark.clone()), cause });
        }
    }
    for (object, body) in referrers {
        let cause =
            match (dead::rule(&object.kind.id).map(|rule| rule(object, body, facts)), defects.get_mut(&object.uid)) {
                (Some(Ok(dead)), Some(Defect { cause: Cause::Abandoned(also), .. })) => {
                    *also = dead;
                    continue;
                }
                (Some(Ok(Some(dead))), _) => Cause::Dead(dead),
                // It may be dead, and then consent to its owner's group must not cover it.
                (Some(Err(why)), Some(abandoned @ Defect { cause: Cause::Abandoned(_), .. }))
                    if dead::is_gate(&object.kind.id) =>
                {
                    abandoned.cause = Cause::Unverified(why);
                    continue;
                }
                (Some(Err(why)), None) => Cause::Unverified(why),
                _ => continue,
            };
        defects.insert(&object.uid, Defect { object: object.clone(), owner: None, cause });
    }
    defects.into_values().collect()
}

/// A label selector that matches all of `objects`, and few others.
fn selector_for<'a>(objects: impl ExactSizeIterator<Item = &'a Object>) -> Option<String> {
    /// More values than this would make too long a URL.
    const MOST: usize = 100;
    let all = objects.len();
    let mut labels = BTreeMap::<&str, (usize, BTreeSet<&str>)>::new();
    for (key, value) in objects.flat_map(|object| object.labels.iter()).filter(|(key, _)| other_tools::is_key(key)) {
        let (bearers, values) = labels.entry(key).or_default();
        *bearers += usize::from(!value.is_empty() && is_label_value(value));
        values.insert(value);
    }
    let requirement = |(key, (_, values)): (&str, (usize, BTreeSet<&str>))| match values.len() {
        ..=MOST => format!("{key} in ({})", Vec::from_iter(values).join(",")),
        _ => key.to_owned(),
    };
    let shared: Vec<String> = labels.into_iter().filter(|(_, (bearers, _))| *bearers == all).map(requirement).collect();
    (!shared.is_empty()).then(|| shared.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::other_tools::fixtures::object;

    #[test]
    fn suspects_are_listed_again_by_the_marks_that_they_share() {
        let helm = "app.kubernetes.io/managed-by=Helm";
        let objects = [
            object("Secret/a/a", &[helm, "app.kubernetes.io/instance=a", "olm.owner=x", "tier=web"]),
            object("Secret/a/b", &[helm, "app.kubernetes.io/instance=b", "tier=web"]),
            object("Secret/a/c", &[]),
        ];
        let shared = "app.kubernetes.io/instance in (a,b),app.kubernetes.io/managed-by in (Helm)";
        assert_eq!(selector_for(objects[..2].iter()).as_deref(), Some(shared));
        assert_eq!(selector_for(objects.iter()), None);
    }
}
