//! What the checks for a `DeadReference` share: Kubernetes acts on a name in an object, and nothing has that name.

use std::fmt;
use std::sync::Arc;

use super::{Class, Context, Finding, Group, Reason, Refusal, Remedy, Subject, owners};
use crate::facts::{Facts, Proof};
use crate::graph::{Name, Use, references};
use crate::other_tools;

#[derive(Clone, Debug, PartialEq)]
pub struct Dead {
    /// What does not exist. All are of one kind.
    pub missing: Vec<Name>,
    /// What follows from that, as the rest of a sentence after "so".
    pub harm: String,
    /// Whether requests fail because of it.
    pub breaks_requests: bool,
    /// Why deleting the object is no fix, if it is none.
    pub refusal: Option<Refusal>,
}

/// `Err` says why it cannot be told.
pub type Verdict = Result<Option<Dead>, String>;

impl Dead {
    /// `None` if nothing is missing.
    pub fn without(mut missing: Vec<Name>, harm: &str) -> Option<Self> {
        if missing.is_empty() {
            return None;
        }
        missing.sort();
        missing.dedup();
        Some(Self { missing, harm: harm.to_owned(), breaks_requests: false, refusal: None })
    }

    pub fn breaking_requests(self) -> Self {
        Self { breaks_requests: true, ..self }
    }

    pub fn only_reported(self) -> Self {
        Self { refusal: Some(Refusal::ReportOnly), ..self }
    }

    /// `Service does not exist`, with these words after the kind.
    fn absence(&self, words: &str) -> String {
        match &self.missing[..] {
            [only] => format!("{}{words} does not exist", only.kind.kind),
            [first, ..] => format!("{}s{words} do not exist", first.kind.kind),
            [] => "target does not exist".to_owned(),
        }
    }

    /// For the title of a group.
    pub fn summary(&self) -> String {
        format!("its {}", self.absence(""))
    }
}

impl fmt::Display for Dead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |name: &Name| format!("{}/{}", name.namespace, name.name).trim_start_matches('/').to_owned();
        let places: Vec<String> = self.missing.iter().map(place).collect();
        write!(f, "The {}, so {}", self.absence(&format!(" {}", places.join(", "))), self.harm)
    }
}

impl Reason for Dead {
    fn class(&self) -> Class {
        Class::DeadReference
    }
}

#[derive(Debug, thiserror::Error)]
#[error("What it refers to may be gone: {0}.")]
struct Unchecked(String);

impl Reason for Unchecked {
    fn class(&self) -> Class {
        Class::Unverified
    }
}

pub fn is_absent(name: &Name, facts: &Facts) -> Result<bool, String> {
    let Some(wanted) = other_tools::Owner::new(&name.kind.group, &name.kind.kind, &name.namespace, &name.name) else {
        return Ok(false);
    };
    match other_tools::exists(&wanted, facts) {
        Proof::Alive => Ok(false),
        Proof::Gone => Ok(true),
        Proof::Unverified(why) => Err(why),
    }
}

/// Those of `names` that do not exist. All are asked about before a doubt ends the check, so that one list answers for all.
pub fn absent(names: &[Name], facts: &Facts) -> Result<Vec<Name>, String> {
    let answers: Vec<Result<bool, String>> = names.iter().map(|name| is_absent(name, facts)).collect();
    let mut absent = Vec::new();
    for (name, answer) in names.iter().zip(answers) {
        if answer? {
            absent.push(name.clone());
        }
    }
    Ok(absent)
}

/// `names` if none of them exists, and otherwise nothing. One that exists outweighs a doubt about another.
pub fn all_absent(names: Vec<Name>, facts: &Facts) -> Result<Vec<Name>, String> {
    let answers: Vec<Result<bool, String>> = names.iter().map(|name| is_absent(name, facts)).collect();
    if answers.contains(&Ok(false)) {
        return Ok(Vec::new());
    }
    for answer in answers {
        answer?;
    }
    Ok(names)
}

pub fn finding(subject: &Subject, verdict: Verdict, context: &Context, facts: &Facts) -> Option<Finding> {
    let object = &subject.object;
    let dead = match verdict {
        Ok(dead) => dead?,
        Err(why) => {
            let group = Group::new("unverified", "references", &[&why], "References that cannot be verified".into());
            return Some(Finding::new(object, Unchecked(why), group, Remedy::None));
        }
    };
    let holder = owners::holder(object, context, facts, |_| false);
    let owner = match &holder {
        Some(owners::Holder::Marked(mark)) => Some(mark),
        _ => None,
    };
    let group = Group::of_object("dead", object, owner, &dead.summary());
    let remedy = dead.refusal.clone().map_or(Remedy::Sweep, Remedy::ByHand);
    let finding = Finding { dead: Some(Arc::new(dead.clone())), ..Finding::new(object, dead, group, remedy) };
    Some(match holder {
        Some(holder) => holder.claim(finding),
        None => finding,
    })
}

/// The names that `subject` uses in this way.
pub fn named(subject: &Subject, usage: Use) -> Vec<Name> {
    let all = references(&subject.object, &subject.body.parse());
    all.into_iter().filter(|reference| reference.usage == usage).map(|reference| reference.to).collect()
}
