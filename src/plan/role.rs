//! What an object is to one owner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Protection;
use crate::api::Match;
use crate::model::{Object, Uid, names};

/// Everything about one owner that decides which objects are its dependents.
#[derive(Clone, Debug)]
pub struct Rules {
    pub owner: Uid,
    pub label: String,
    pub matching: Match,
    pub keep_dependents: bool,
    /// The labels of all policies, each with whether any of its policies asks for stamps.
    pub labels: Vec<(String, Match)>,
    pub protection: Arc<Protection>,
    /// Set for a sweep, which leaves late arrivals alone.
    pub lateness: Option<Lateness>,
}

/// When an object came too late to be taken for a vanished owner's.
#[derive(Clone, Copy, Debug)]
pub struct Lateness {
    pub owner_ended: Option<Timestamp>,
    pub grace: Duration,
}

impl Lateness {
    pub fn applies_to(&self, object: &Object) -> bool {
        let after = |end: Timestamp| Duration::try_from(object.created.duration_since(end)).ok();
        object.is_restored() || self.owner_ended.and_then(after).is_some_and(|after| after > self.grace)
    }
}

/// How another owner stands.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It still wants its dependents.
    Live(Match),
    /// It is gone, is being collected, or never was an owner.
    Over,
    Unknown(String),
}

pub type Standings = HashMap<Uid, Standing>;

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// It does not carry the owner's label, whatever the server made of the selector.
    Unrelated,
    Copy(&'static str),
    Protected,
    Kept(String),
    Late,
    /// It also names another owner, of which nothing is known.
    Undecided(String),
    Dependent,
}

impl Role {
    pub fn is_let_go(&self) -> bool {
        matches!(self, Self::Kept(_) | Self::Protected)
    }

    /// Why the object is not deleted.
    pub fn explanation(&self) -> String {
        match self {
            Self::Copy(why) => format!("copy: {why}"),
            Self::Protected => "protected: kube-tether never deletes it".into(),
            Self::Kept(why) => format!("kept: {why}"),
            Self::Late => "late: it was restored, or created after its owner's end".into(),
            Self::Undecided(why) => format!("undecided: {why}"),
            Self::Unrelated | Self::Dependent => String::new(),
        }
    }
}

/// Why `object` is only a copy of a dependent of `owner`, if it is.
pub fn copy_reason(object: &Object, owner: &str, matching: Match) -> Option<&'static str> {
    if object.controller().is_some_and(|controller| controller != owner) {
        return Some("another object controls it");
    }
    match object.stamp_is_own() {
        Some(true) => None,
        Some(false) => Some("its stamp names another object"),
        None if matching == Match::Stamp => Some("it has no stamp, and the policy asks for one"),
        None => {
            looks_like_a_statefulset_claim(object).then_some("it looks like a StatefulSet's claim, and has no stamp")
        }
    }
}

fn looks_like_a_statefulset_claim(object: &Object) -> bool {
    let is_ordinal = |(_, last): (&str, &str)| !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_digit());
    object.kind.id.is("", "PersistentVolumeClaim") && object.name.rsplit_once('-').is_some_and(is_ordinal)
}

impl Rules {
    /// Also takes these labels, which no policy need have, for other owners' claims.
    pub fn add_labels<'a>(&mut self, labels: impl IntoIterator<Item = &'a String>) {
        for label in labels {
            if !self.labels.iter().any(|(known, _)| known == label) {
                self.labels.push((label.clone(), Match::Label));
            }
        }
    }

    pub fn is_labelled(&self, object: &Object) -> bool {
        object.owner(&self.label) == Some(&self.owner)
    }

    /// The label and the UID of each other owner that `object` names.
    pub fn other_owners<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = (&'a str, &'a str)> {
        let named = self.labels.iter().filter_map(|(label, _)| Some((label.as_str(), object.owner(label)?)));
        named.filter(|(_, uid)| **uid != *self.owner)
    }

    pub fn role(&self, object: &Object, standings: &Standings) -> Role {
        if !self.is_labelled(object) {
            return Role::Unrelated;
        }
        if let Some(why) = copy_reason(object, &self.owner, self.matching) {
            return Role::Copy(why);
        }
        if self.protection.covers(object) {
            return Role::Protected;
        }
        if let Some(mark) = object.marks.keep {
            return Role::Kept(format!("it is marked {mark}"));
        }
        if self.keep_dependents {
            return Role::Kept(format!("the owner is marked {}", names::KEEP_DEPENDENTS));
        }
        if self.lateness.is_some_and(|lateness| lateness.applies_to(object)) {
            return Role::Late;
        }
        self.claimed_by_another(object, standings).unwrap_or(Role::Dependent)
    }

    /// `Kept` if a live owner other than this one has `object` as a dependent, `Undecided` if one may.
    pub(super) fn claimed_by_another(&self, object: &Object, standings: &Standings) -> Option<Role> {
        let mut doubt = None;
        for (label, uid) in self.other_owners(object) {
            match standings.get(uid) {
                Some(Standing::Over) => {}
                Some(Standing::Live(matching)) if copy_reason(object, uid, *matching).is_some() => {}
                Some(Standing::Live(_)) => return Some(Role::Kept(format!("{label} gives it the live owner {uid}"))),
                Some(Standing::Unknown(why)) => doubt = Some(format!("{label} names {uid}, and {why}")),
                None => doubt = Some(format!("{label} names {uid}, which has not been looked up")),
            }
        }
        doubt.map(Role::Undecided)
    }

    /// The change to `object`'s metadata that lets go of it. The stamp stays where another owner needs it to tell the
    /// object from a copy.
    pub fn letting_go(&self, object: &Object, standings: &Standings) -> Value {
        let needs_stamp = |(label, strictest): &(String, Match)| {
            let Some(uid) = object.owner(label).filter(|_| *label != self.label) else { return false };
            let matching = if let Some(Standing::Live(matching)) = standings.get(uid) { matching } else { strictest };
            *matching == Match::Stamp || looks_like_a_statefulset_claim(object)
        };
        let mut change = json!({"labels": {&self.label: null}});
        if object.stamp_is_own() == Some(true) && !self.labels.iter().any(needs_stamp) {
            change["annotations"] = json!({names::STAMP: null});
        }
        change
    }
}
