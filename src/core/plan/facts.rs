//! What the rules know of the cluster beyond the objects that name the owner.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Standing;
use crate::model::{GroupKind, Object, OwnerKey, OwnerLink, OwnerRef, Uid, after};
use crate::other_tools::{Proof, ToolMark};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// How does the owner stand that is named in this way?
    Owner(OwnerLink, OwnerKey),
    /// Which object has this name? Where a namespaced kind is asked for without a namespace, the UID tells which.
    Object { kind: GroupKind, namespace: Box<str>, name: Box<str>, uid: Option<Box<str>> },
    /// Which claim is bound to the volume of this name?
    Claim(Box<str>),
    /// Which Velero restores did the contents of this container come from?
    Restores(Container),
    /// Is another tool's owner gone?
    Tool(ToolMark),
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
    Proof(Proof),
    /// Why there is no answer.
    Unreadable(String),
}

/// Why a rule cannot decide yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    Unasked(Box<Question>),
    Unreadable(String),
}

/// What a look for one object found.
pub enum Sighting<'a> {
    Absent,
    Present(&'a Arc<Object>),
    Excluded,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    answers: HashMap<Question, Answer>,
    /// The UIDs of objects that were seen to go. A UID never comes back.
    deleted: HashSet<Uid>,
}

impl Facts {
    pub fn learn(&mut self, answers: impl IntoIterator<Item = (Question, Answer)>) {
        self.answers.extend(answers);
    }

    pub fn note_deleted(&mut self, uid: &Uid) {
        self.deleted.insert(uid.clone());
    }

    /// Forgets every answer that may have changed, and returns whether there was one. Restored contents are looked for
    /// again when their container is about to go.
    pub fn forget_answers(&mut self) -> bool {
        self.forget(|question, _| !matches!(question, Question::Restores(_)))
    }

    pub fn forget(&mut self, is_outdated: impl Fn(&Question, &Answer) -> bool) -> bool {
        let before = self.answers.len();
        self.answers.retain(|question, answer| !is_outdated(question, answer));
        self.answers.len() < before
    }

    fn ask<'a, T>(&'a self, question: Question, read: impl Fn(&'a Answer) -> Option<T>) -> Result<T, Doubt> {
        match self.answers.get(&question) {
            None => Err(Doubt::Unasked(question.into())),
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

    pub fn proof(&self, mark: &ToolMark) -> Result<&Proof, Doubt> {
        self.ask(
            Question::Tool(mark.clone()),
            |answer| if let Answer::Proof(proof) = answer { Some(proof) } else { None },
        )
    }
}
