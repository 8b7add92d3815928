//! What the audit remembers of its scan, and which objects it therefore looks at a second time.
//!
//! An owner is gone only by a list that is made after the scan, so an install in progress is no leak. The suspects are
//! listed once more after that, so an uninstall in progress is none either.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::checks::{CHECKS, dropped};
use super::owners::{self, Owners};
use super::{Candidates, Check, Context, Subject, cases, fields_of, judge};
use crate::facts::Facts;
use crate::model::{Catalog, Kind, Labels, Object, is_label_value, reference};
use crate::other_tools::{self, MetOwners, ToolMark};
use crate::plan::Case;

pub struct Survey {
    context: Context,
    /// A cluster may hold hundreds of thousands of these, and most have a live owner.
    marked: HashMap<Vec<ToolMark>, Bearers>,
    met: MetOwners,
    /// The marks whose owner the scan met alive.
    alive: HashSet<ToolMark>,
    /// The objects that a check has asked for.
    pub subjects: Vec<Subject>,
    pub terminating: Vec<Arc<Object>>,
    /// Each kind of which there is an object, and whether a check reads its bodies.
    kinds: HashMap<Arc<Kind>, bool>,
    pub kinds_by_namespace: HashMap<Box<str>, Vec<Arc<Kind>>>,
    namespaces: HashSet<Box<str>>,
}

/// The objects that have the same marks.
struct Bearers {
    places: Vec<Place>,
    /// The labels of marks that all of them have.
    labels: Labels,
    instances: BTreeSet<Box<str>>,
}

struct Place {
    kind: Arc<Kind>,
    namespace: Box<str>,
    name: Box<str>,
}

/// The objects to look at a second time, and the context in which to judge them.
pub struct Suspects {
    pub by_kind: HashMap<Arc<Kind>, Wanted>,
    pub context: Context,
}

/// The suspects of one kind.
#[derive(Default)]
pub struct Wanted {
    references: HashSet<String>,
    /// Everything in these is wanted.
    namespaces: HashSet<Box<str>>,
    /// Each suspect has one of these sets of labels.
    labels: Vec<Labels>,
}

impl Survey {
    pub fn new(context: Context) -> Self {
        Self {
            context,
            marked: HashMap::new(),
            met: MetOwners::default(),
            alive: HashSet::new(),
            subjects: Vec::new(),
            terminating: Vec::new(),
            kinds: HashMap::new(),
            kinds_by_namespace: HashMap::new(),
            namespaces: HashSet::new(),
        }
    }

    /// Is shown every object of the scan.
    pub fn see(&mut self, object: &Object) {
        self.met.see(object);
        self.note_place(object);
        if object.is_restored() {
            self.context.restored_into.insert(object.namespace.clone());
        }
        if object.is_terminating() {
            self.terminating.push(Arc::new(object.clone()));
            return;
        }
        let is_picked = |candidates: &Candidates| matches!(candidates, Candidates::Matching(picks) if picks(object));
        if CHECKS.iter().any(|check| is_picked(&check.candidates)) {
            self.pick(Arc::new(object.clone()));
        }
        self.note_marks(object);
    }

    /// An object whose body is read comes with that later.
    fn pick(&mut self, object: Arc<Object>) {
        if self.kinds.get(&object.kind) != Some(&true) {
            self.subjects.push(Subject::of_metadata(object));
        }
    }

    fn note_place(&mut self, object: &Object) {
        if object.kind.is_namespace() {
            self.namespaces.insert(object.name.clone());
            if object.is_terminating() {
                self.context.terminating_namespaces.insert(object.name.clone());
            }
        }
        let kinds = self.kinds_by_namespace.entry(object.namespace.clone()).or_default();
        if !kinds.iter().rev().any(|kind| kind.id == object.kind.id) {
            kinds.push(object.kind.clone());
            self.kinds.entry(object.kind.clone()).or_insert_with(|| !fields_of(&object.kind.id).is_empty());
        }
    }

    fn note_marks(&mut self, object: &Object) {
        let marks = self.context.tracking.marks(object);
        if marks.is_empty() || !owners::stands_by_its_marks(object, &self.context) {
            return;
        }
        let new = || Bearers { places: Vec::new(), labels: labels_of_marks(object), instances: BTreeSet::new() };
        let bearers = self.marked.entry(marks).or_insert_with(new);
        let is_shared = |(key, value): &(&str, &str)| object.labels.get(key) == Some(*value);
        if !bearers.labels.iter().all(|label| is_shared(&label)) {
            bearers.labels = bearers.labels.iter().filter(is_shared).collect();
        }
        bearers.instances.extend(object.labels.get(other_tools::INSTANCE_LABEL).map(Box::from));
        let place = Place { kind: object.kind.clone(), namespace: object.namespace.clone(), name: object.name.clone() };
        bearers.places.push(place);
    }

    /// Is called once the scan is over, with what has become of the owners of policies.
    pub fn end_scan(&mut self, cases: &[Case], catalog: Arc<Catalog>) {
        for (object, let_go) in cases.iter().flat_map(cases::let_go) {
            self.context.let_go.insert(object.uid.clone(), let_go);
            self.pick(object.clone());
        }
        // Without any Namespace, they could not be listed.
        if !self.namespaces.is_empty() {
            let unseen =
                self.kinds_by_namespace.keys().filter(|name| !name.is_empty() && !self.namespaces.contains(*name));
            self.context.unseen_namespaces = unseen.cloned().collect();
        }
        // What a release has dropped shows only in a record that is read after the objects.
        if !self.context.reads_releases {
            let met = std::mem::take(&mut self.met);
            self.alive = met.alive(self.marked.keys().flatten(), catalog).into_iter().cloned().collect();
        }
    }

    /// The kinds whose objects are to be added to the subjects, with their bodies.
    pub fn kinds_with_bodies(&self) -> Vec<Arc<Kind>> {
        self.kinds.iter().filter(|(_, has_body)| **has_body).map(|(kind, _)| kind.clone()).collect()
    }

    /// Whether some owner is still to be looked for.
    pub fn has_owners_in_doubt(&self) -> bool {
        self.marked.keys().any(|marks| !self.was_met_alive(marks))
    }

    fn was_met_alive(&self, marks: &[ToolMark]) -> bool {
        marks.iter().any(|mark| self.alive.contains(mark))
    }

    /// How many owners the marks name, by the name of their tool.
    pub fn owners(&self) -> BTreeMap<&'static str, usize> {
        let marks: HashSet<&ToolMark> = self.marked.keys().flatten().filter(|mark| mark.is_decisive).collect();
        let mut owners = BTreeMap::new();
        for mark in marks {
            *owners.entry(mark.tool().name).or_default() += 1;
        }
        owners
    }

    /// How many live Helm releases may have dropped something, which the audit was not asked to find out.
    pub fn unread_releases(&self) -> usize {
        self.alive.iter().filter(|mark| mark.is_decisive && other_tools::helm::is_release(mark)).count()
    }

    pub fn suspects(&self, facts: &Facts) -> Suspects {
        let mut suspects = Suspects { by_kind: HashMap::new(), context: self.context.clone() };
        for (marks, bearers) in &self.marked {
            self.nominate(marks, bearers, facts, &mut suspects);
        }
        for namespace in &self.context.unseen_namespaces {
            for kind in self.kinds_by_namespace.get(namespace).into_iter().flatten() {
                let wanted = suspects.by_kind.entry(kind.clone()).or_default();
                wanted.namespaces.insert(namespace.clone());
                wanted.labels.push(Labels::default());
            }
        }
        for subject in self.subjects.iter().filter(|subject| is_suspect(subject, &suspects.context, facts)) {
            let object = &subject.object;
            let wanted = suspects.by_kind.entry(object.kind.clone()).or_default();
            wanted.references.insert(object.reference());
            wanted.labels.push(labels_of_marks(object));
        }
        suspects
    }

    fn nominate(&self, marks: &[ToolMark], bearers: &Bearers, facts: &Facts, suspects: &mut Suspects) {
        let was_met_alive = self.was_met_alive(marks);
        let owners = if was_met_alive { Owners::OneLives } else { owners::weigh(marks, &self.context, facts) };
        if owners != Owners::AllGone {
            suspects.context.live_instances.extend(bearers.instances.iter().cloned());
        }
        let mut inventories = Vec::new();
        if owners == Owners::OneLives && !was_met_alive {
            inventories.extend(marks.iter().filter_map(|mark| dropped::inventory(mark, &self.context, facts)));
        }
        // Until every list is read, each marked object would be nominated only to be forgotten.
        if facts.has_questions() || (owners == Owners::OneLives && inventories.is_empty()) {
            return;
        }
        for place in &bearers.places {
            let reference = reference(&place.kind.id, &place.namespace, &place.name);
            if inventories.iter().any(|inventory| inventory.has(&reference)) {
                continue;
            }
            let wanted = suspects.by_kind.entry(place.kind.clone()).or_default();
            wanted.references.insert(reference);
            if wanted.labels.last() != Some(&bearers.labels) {
                wanted.labels.push(bearers.labels.clone());
            }
        }
    }
}

/// Whether a check that has asked for `subject` has a finding for it.
fn is_suspect(subject: &Subject, context: &Context, facts: &Facts) -> bool {
    let object = &subject.object;
    if judge::is_exempt(object, context) {
        return false;
    }
    let has_asked =
        |check: &&&Check| !matches!(check.candidates, Candidates::Nominated) && check.candidates.include(object);
    context.let_go.contains_key(&object.uid)
        || CHECKS.iter().filter(has_asked).any(|check| (check.judge)(subject, context, facts).is_some())
}

fn labels_of_marks(object: &Object) -> Labels {
    object.labels.iter().filter(|(key, _)| other_tools::is_key(key)).collect()
}

impl Wanted {
    pub fn includes(&self, object: &Object) -> bool {
        self.namespaces.contains(&object.namespace) || self.references.contains(&object.reference())
    }

    /// A label selector that matches all of the suspects, and few other objects.
    pub fn selector(&self) -> Option<String> {
        /// More values than this would make too long a URL.
        const MOST: usize = 100;
        let mut requirements = Vec::new();
        for (key, _) in self.labels.first()?.iter() {
            let is_usable = |value: &&str| !value.is_empty() && is_label_value(value);
            let values: Option<BTreeSet<&str>> =
                self.labels.iter().map(|labels| labels.get(key).filter(is_usable)).collect();
            match values {
                Some(values) if values.len() > MOST => requirements.push(key.to_owned()),
                Some(values) => requirements.push(format!("{key} in ({})", Vec::from_iter(values).join(","))),
                None => {}
            }
        }
        if requirements.is_empty() { None } else { Some(requirements.join(",")) }
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::*;
    use super::*;

    fn suspects(cluster: &Holding, objects: &[Object]) -> Suspects {
        let mut survey = Survey::new(context());
        objects.iter().for_each(|object| survey.see(object));
        survey.end_scan(&[], Arc::default());
        cluster.settle(|facts| survey.suspects(facts))
    }

    #[test]
    fn suspects_are_listed_again_by_the_marks_that_they_share() {
        let of_release = |name: &str| {
            let instance = format!("app.kubernetes.io/instance={name}");
            let release = format!("@meta.helm.sh/release-name={name}");
            object(&format!("Secret/a/{name}"), &[HELM[0], &instance, &release, HELM[2], "tier=web"])
        };
        let objects = ["old", "older", "web"].map(of_release);
        let suspects = suspects(&deployed(), &objects);
        let wanted = &suspects.by_kind[&objects[0].kind];
        assert_eq!(objects.each_ref().map(|object| wanted.includes(object)), [true, true, false]);
        let shared = "app.kubernetes.io/managed-by in (Helm),app.kubernetes.io/instance in (old,older)";
        assert_eq!(wanted.selector().as_deref(), Some(shared));
        assert_eq!(suspects.context.live_instances, HashSet::from(["web".into()]));
    }

    #[test]
    fn all_that_is_in_an_unseen_namespace_is_a_suspect_if_namespaces_were_listed() {
        let lost = object("Secret/lost/a", &[]);
        assert!(suspects(&Holding::default(), std::slice::from_ref(&lost)).by_kind.is_empty());
        let suspects = suspects(&Holding::default(), &[lost.clone(), object("Namespace//default", &[])]);
        let wanted = &suspects.by_kind[&lost.kind];
        assert!(wanted.includes(&lost) && wanted.selector().is_none());
    }
}
