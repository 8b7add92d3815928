//! The one type that every part of the audit produces, and that every report and sweep reads.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::running::Running;
use super::{Class, Dead, Group, Remedy};
use crate::api::OwnerName;
use crate::model::{Object, names};
use crate::other_tools::{ToolMark, helm};
use crate::plan::Review;

#[derive(Clone, Debug)]
pub struct Finding {
    pub object: Arc<Object>,
    pub reason: Arc<dyn Reason>,
    pub group: Group,
    pub remedy: Remedy,
    pub source: Source,
    pub owner: Option<Owner>,
    /// A reference in the object that is dead, whatever the reason for the finding.
    pub dead: Option<Arc<Dead>>,
    /// A sentence that follows the reason.
    pub note: Option<String>,
    /// Set if the object has a ready Pod, or may have one.
    pub running: Option<Running>,
    /// The rule to run again before the object is deleted. Only [`Remedy::Sweep`] has one.
    pub review: Option<Review>,
}

/// Why an object is a finding. It prints as whole sentences.
pub trait Reason: fmt::Display + fmt::Debug + Send + Sync {
    fn class(&self) -> Class;

    /// Whether the proof is an owner's list of what it has.
    fn rests_on_an_inventory(&self) -> bool {
        false
    }
}

/// The tool on whose marks a finding rests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source {
    /// For `--tool`, and in JSON.
    pub id: &'static str,
    pub name: &'static str,
}

impl Source {
    pub const KUBERNETES: Self = Self { id: "kubernetes", name: "Kubernetes" };
    pub const TETHER: Self = Self { id: names::APP, name: names::APP };
}

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Marked(ToolMark),
    /// An object. Either its name or its UID may be unknown.
    Object {
        name: Option<OwnerName>,
        uid: String,
    },
}

impl Owner {
    /// Empty if it is not known.
    pub fn uid(&self) -> &str {
        match self {
            Self::Marked(_) => "",
            Self::Object { uid, .. } => uid,
        }
    }

    fn namespace(&self) -> Option<&str> {
        match self {
            Self::Marked(mark) => Some(&mark.owner.namespace),
            Self::Object { name, .. } => name.as_ref().map(|name| &*name.namespace),
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Marked(mark) => mark.fmt(f),
            Self::Object { name: Some(name), .. } => f.write_str(&name.reference()),
            Self::Object { name: None, uid } => f.write_str(uid),
        }
    }
}

impl Finding {
    pub fn new(object: &Arc<Object>, reason: impl Reason + 'static, group: Group, remedy: Remedy) -> Self {
        Self {
            object: object.clone(),
            reason: Arc::new(reason),
            group,
            remedy,
            source: Source::KUBERNETES,
            owner: None,
            dead: None,
            note: None,
            running: None,
            review: None,
        }
    }

    /// Says that it rests on `mark`.
    pub fn by_mark(self, mark: &ToolMark) -> Self {
        let source = Source { id: mark.tool().id, name: mark.tool().name };
        Self { source, owner: Some(Owner::Marked(mark.clone())), ..self }
    }

    pub fn class(&self) -> Class {
        self.reason.class()
    }

    pub fn mark(&self) -> Option<&ToolMark> {
        match &self.owner {
            Some(Owner::Marked(mark)) => Some(mark),
            _ => None,
        }
    }

    pub fn message(&self) -> String {
        let mut message = match &self.dead {
            Some(dead) if self.class() != Class::DeadReference => format!("{dead} {}", self.reason),
            _ => self.reason.to_string(),
        };
        if let Some(note) = &self.note {
            message = format!("{message} {note}");
        }
        message
    }

    /// `None` for an object that is known only from its record.
    pub fn created(&self) -> Option<Timestamp> {
        Some(self.object.created).filter(|created| *created != Timestamp::UNIX_EPOCH)
    }

    /// Whether only the manifest in a Helm record proves it.
    pub fn needs_releases_read(&self) -> bool {
        self.reason.rests_on_an_inventory() && self.mark().is_some_and(helm::is_release)
    }

    pub fn breaks_requests(&self) -> bool {
        self.dead.as_ref().is_some_and(|dead| dead.breaks_requests)
    }

    /// Whether the object is in `namespace`, is that Namespace, or has lost something that was there.
    pub fn concerns(&self, namespace: &str) -> bool {
        let object = &self.object;
        let mut missing = self.dead.iter().flat_map(|dead| &dead.missing);
        *object.namespace == *namespace
            || (object.kind.is_namespace() && *object.name == *namespace)
            || self.owner.as_ref().and_then(Owner::namespace) == Some(namespace)
            || missing.any(|name| name.namespace == namespace)
    }
}
