//! The one way in which a rule learns whether something exists.
//!
//! A rule asks [`Facts`]. A question without an answer is noted, and leaves the rule in doubt. The caller reads all that
//! was noted, for all objects together, and runs the rule again, until nothing more is asked.

mod inventory;
mod lists;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

pub use inventory::Inventory;
use jiff::Timestamp;
pub use lists::{Filter, Found, Gap, Key, List, Matches, Proof};

use crate::api::Match;
use crate::model::{Catalog, GroupKind, Kind, Object, OwnerKey, OwnerLink, OwnerRef, Uid, after};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// How does the owner stand that is named in this way?
    Owner(OwnerLink, OwnerKey),
    /// Which object is that owner?
    OwnerObject(OwnerLink, OwnerKey),
    /// Which object has this name? Where a namespaced kind is asked for without a namespace, the UID tells which.
    Object { kind: GroupKind, namespace: Box<str>, name: Box<str>, uid: Option<Box<str>> },
    /// Which claim is bound to the volume of this name?
    Claim(Box<str>),
    /// Which Velero restores did the contents of this container come from?
    Restores(Container),
    /// Which of the contents of this container may have an owner of their own?
    Contents(Container),
    /// How many owners did the CRD of this name have when it was deleted? None, unless it is terminating.
    OwnersAtDeletion(Box<str>),
    /// Which objects of this list have this key?
    Listed(List, String),
    /// Which objects are in the manifest in this record of a Helm release? No other question reads a Secret's data.
    Manifest { store: Arc<Kind>, namespace: Box<str>, name: Box<str> },
    /// Which kinds does the cluster serve?
    Catalog,
}

impl Question {
    pub fn is_about_a_container(&self) -> bool {
        matches!(self, Self::Restores(_) | Self::Contents(_))
    }
}

/// How long after it has made a Namespace a restore may come to its contents.
pub const RESTORE: Duration = Duration::from_secs(3600);

/// A Namespace or a CRD, by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Container {
    Namespace(Box<str>),
    /// Only those of its contents that were created by this time.
    NamespaceAsOf(Box<str>, Timestamp),
    Crd(Box<str>),
}

impl Container {
    /// The contents that tell which restore a Namespace itself came from. What is copied into it later, perhaps out of
    /// its own clone, says nothing of that.
    pub fn as_founded(name: &str, created: Timestamp) -> Self {
        Self::NamespaceAsOf(name.into(), after(created, RESTORE))
    }

    pub fn counts(&self, content: &Object) -> bool {
        !matches!(self, Self::NamespaceAsOf(_, time) if content.created > *time)
    }

    pub fn of(object: &Object) -> Option<Self> {
        match &object.kind {
            kind if kind.is_namespace() => Some(Self::Namespace(object.name.clone())),
            kind => kind.is_crd().then(|| Self::Crd(object.name.clone())),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Standing(Standing),
    Object(Option<Arc<Object>>),
    /// The object's kind is one that kube-tether leaves alone, so whatever is there stays.
    Excluded,
    Restores(BTreeSet<String>),
    Matches(Matches),
    Objects(Vec<Arc<Object>>),
    Count(usize),
    Manifest(Arc<Inventory>),
    Catalog(Arc<Catalog>),
    /// Why there is no answer.
    Unreadable(String),
}

impl Answer {
    /// Whether the same question may have a better answer later, as when a right has been granted.
    pub fn is_worth_asking_again(&self) -> bool {
        match self {
            Self::Unreadable(_) => true,
            Self::Matches(matches) => matches.gap().is_some_and(|gap| gap.failure.is_some()),
            _ => false,
        }
    }
}

/// How an owner stands that shares an object with another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// It still wants its dependents.
    Live(Match),
    /// It is gone, is being collected, or never was an owner.
    Over,
}

/// Why a rule cannot decide yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// The question has been noted.
    Unasked,
    Unreadable(String),
}

/// What a look for one object found.
pub enum Sighting<'a> {
    Absent,
    Present(&'a Arc<Object>),
    Excluded,
}

#[derive(Debug, Default)]
pub struct Facts {
    answers: HashMap<Question, Answer>,
    /// The UIDs of objects that were seen to go. A UID never comes back.
    deleted: HashSet<Uid>,
    unanswered: RefCell<HashSet<Question>>,
    /// The last reason for which a list had a gap that is not final.
    passing_doubt: RefCell<Option<Doubt>>,
}

impl Facts {
    pub fn learn(&mut self, answers: impl IntoIterator<Item = (Question, Answer)>) {
        self.answers.extend(answers);
    }

    /// The questions that have had no answer since the last call.
    pub fn take_questions(&mut self) -> Vec<Question> {
        self.unanswered.take().into_iter().collect()
    }

    pub fn has_questions(&self) -> bool {
        !self.unanswered.borrow().is_empty()
    }

    /// The kinds whose list failed and the records whose manifest did, and why.
    pub fn unreadable_kinds(&self) -> BTreeMap<String, String> {
        let mut kinds = BTreeMap::new();
        for (question, answer) in &self.answers {
            let failure = match answer {
                Answer::Matches(matches) => matches.gap().and_then(|gap| gap.failure.as_ref()),
                Answer::Unreadable(why) => Some(why),
                _ => None,
            };
            let what = match question {
                Question::Listed(list, _) => list.kind.to_string(),
                Question::Manifest { store, namespace, name } => crate::model::reference(&store.id, namespace, name),
                _ => continue,
            };
            if let Some(failure) = failure {
                kinds.insert(what, failure.clone());
            }
        }
        kinds
    }

    pub fn note_deleted(&mut self, uid: &Uid) {
        self.deleted.insert(uid.clone());
    }

    pub fn is_deleted(&self, uid: &str) -> bool {
        self.deleted.contains(uid)
    }

    /// Takes out every answer that may have changed. The contents of a container are looked at again when it is about
    /// to go.
    pub fn take_answers(&mut self) -> Vec<(Question, Answer)> {
        self.answers
            .extract_if(|question, _| !question.is_about_a_container() && *question != Question::Catalog)
            .collect()
    }

    pub fn has_all(&self, answers: &[(Question, Answer)]) -> bool {
        answers.iter().all(|(question, answer)| self.answers.get(question) == Some(answer))
    }

    pub fn forget(&mut self, is_outdated: impl Fn(&Question, &Answer) -> bool) {
        self.answers.retain(|question, answer| !is_outdated(question, answer));
    }

    fn ask<'a, T>(&'a self, question: Question, read: impl Fn(&'a Answer) -> Option<T>) -> Result<T, Doubt> {
        match self.answers.get(&question) {
            None => {
                self.unanswered.borrow_mut().insert(question);
                Err(Doubt::Unasked)
            }
            Some(Answer::Unreadable(why)) => Err(Doubt::Unreadable(why.clone())),
            Some(answer) => read(answer).ok_or_else(|| Doubt::Unreadable("the answer does not fit".into())),
        }
    }

    pub fn standing(&self, link: &OwnerLink, owner: &str) -> Result<Standing, Doubt> {
        let question = Question::Owner(link.clone(), owner.into());
        self.ask(question, |answer| if let Answer::Standing(standing) = answer { Some(*standing) } else { None })
    }

    fn sighting(&self, question: Question) -> Result<Sighting<'_>, Doubt> {
        self.ask(question, |answer| match answer {
            Answer::Object(object) => Some(object.as_ref().map_or(Sighting::Absent, Sighting::Present)),
            Answer::Excluded => Some(Sighting::Excluded),
            _ => None,
        })
    }

    pub fn owner(&self, link: &OwnerLink, owner: &str) -> Result<Sighting<'_>, Doubt> {
        self.sighting(Question::OwnerObject(link.clone(), owner.into()))
    }

    /// The object of this name, if it has `uid` where one is given.
    pub fn object(
        &self,
        kind: GroupKind,
        namespace: &str,
        name: &str,
        uid: Option<&str>,
    ) -> Result<Sighting<'_>, Doubt> {
        if uid.is_some_and(|uid| self.deleted.contains(uid)) {
            return Ok(Sighting::Absent);
        }
        let question =
            Question::Object { kind, namespace: namespace.into(), name: name.into(), uid: uid.map(Box::from) };
        Ok(match self.sighting(question)? {
            Sighting::Present(found) if uid.is_some_and(|uid| *uid != *found.uid) => Sighting::Absent,
            sighting => sighting,
        })
    }

    /// The object that an ownerReference on `child` points to.
    pub fn parent(&self, child: &Object, to: &OwnerRef) -> Result<Sighting<'_>, Doubt> {
        self.object(GroupKind::of(&to.api_version, &to.kind), &child.namespace, &to.name, Some(&to.uid))
    }

    pub fn claim(&self, volume: &Object) -> Result<Sighting<'_>, Doubt> {
        Ok(match self.sighting(Question::Claim(volume.name.clone()))? {
            Sighting::Present(claim) if self.deleted.contains(&claim.uid) => Sighting::Absent,
            sighting => sighting,
        })
    }

    pub fn restores(&self, container: Container) -> Result<&BTreeSet<String>, Doubt> {
        self.ask(
            Question::Restores(container),
            |answer| if let Answer::Restores(all) = answer { Some(all) } else { None },
        )
    }

    pub fn contents(&self, container: Container) -> Result<&[Arc<Object>], Doubt> {
        self.ask(
            Question::Contents(container),
            |answer| if let Answer::Objects(all) = answer { Some(&all[..]) } else { None },
        )
    }

    pub fn owners_at_deletion(&self, crd: &str) -> Result<usize, Doubt> {
        self.ask(Question::OwnersAtDeletion(crd.into()), |answer| {
            if let Answer::Count(owners) = answer { Some(*owners) } else { None }
        })
    }

    pub fn manifest(&self, record: &Object) -> Result<&Arc<Inventory>, Doubt> {
        let store = record.kind.clone();
        let question = Question::Manifest { store, namespace: record.namespace.clone(), name: record.name.clone() };
        let manifest = self.ask(question, |answer| if let Answer::Manifest(all) = answer { Some(all) } else { None });
        manifest.inspect_err(|doubt| self.note_doubt(doubt.clone()))
    }

    pub fn catalog(&self) -> Result<&Catalog, Doubt> {
        self.ask(
            Question::Catalog,
            |answer| if let Answer::Catalog(catalog) = answer { Some(&**catalog) } else { None },
        )
    }

    /// `kind`, if the cluster is known to serve it.
    pub fn served(&self, kind: &GroupKind) -> Option<&Arc<Kind>> {
        self.catalog().inspect_err(|doubt| self.note_doubt(doubt.clone())).ok()?.get(kind)
    }

    /// Whether the cluster is known to have no such kind.
    pub fn lacks(&self, kind: &GroupKind) -> bool {
        self.catalog().is_ok_and(|catalog| !catalog.may_have(kind))
    }

    /// The objects of `list` that have `key`. What is not known yet shows as a gap.
    pub fn find(&self, list: List, key: &str) -> Matches {
        let kind = list.kind.clone();
        let found = self.catalog().and_then(|catalog| {
            if catalog.hides(&kind) {
                return Ok(Matches::unknown(format!("{kind} is registered but not served")));
            }
            if catalog.get(&kind).is_none() {
                return Ok(Matches::unknown(format!(
                    "{kind} is not served here, so the owner may be in another cluster"
                )));
            }
            let question = Question::Listed(list, key.to_owned());
            self.ask(
                question,
                |answer| if let Answer::Matches(matches) = answer { Some(matches.clone()) } else { None },
            )
        });
        match found {
            Ok(matches) => {
                if let Some(gap) = matches.gap().filter(|gap| gap.is_transient) {
                    self.note_doubt(Doubt::Unreadable(gap.why.clone()));
                }
                matches
            }
            Err(doubt) => {
                self.note_doubt(doubt.clone());
                match doubt {
                    Doubt::Unasked => Matches::unknown(format!("{kind} has not been read")),
                    Doubt::Unreadable(why) => Matches::unknown(format!("{kind} cannot be read: {why}")),
                }
            }
        }
    }

    /// As `find`, unless the answer may yet change. A gap in it is one that lasts.
    pub fn find_settled(&self, list: List, key: &str) -> Result<Matches, Doubt> {
        self.settled(|facts| facts.find(list, key))
    }

    /// What `rule` makes of the lists that it asks for, unless one of them may yet change.
    pub fn settled<T>(&self, rule: impl FnOnce(&Self) -> T) -> Result<T, Doubt> {
        self.passing_doubt.take();
        let result = rule(self);
        match self.passing_doubt.take() {
            Some(doubt) => Err(doubt),
            None => Ok(result),
        }
    }

    fn note_doubt(&self, doubt: Doubt) {
        let mut noted = self.passing_doubt.borrow_mut();
        if *noted != Some(Doubt::Unasked) {
            *noted = Some(doubt);
        }
    }

    /// The result of `prove`, unless it may yet change: a list is still to be read, or has failed in a way that may pass.
    pub fn final_proof(&self, prove: impl FnOnce(&Self) -> Proof) -> Result<Proof, Doubt> {
        self.passing_doubt.take();
        let proof = prove(self);
        match (proof, self.passing_doubt.take()) {
            (_, Some(Doubt::Unasked)) => Err(Doubt::Unasked),
            (Proof::Unverified(_), Some(doubt)) => Err(doubt),
            (proof, _) => Ok(proof),
        }
    }
}
