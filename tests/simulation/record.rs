//! What the oracle reads of a `Tether`.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub struct Record {
    pub metadata: Metadata,
    #[serde(default)]
    pub status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub uid: String,
    pub creation_timestamp: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Phase,
    pub record_uid: String,
    pub mode: String,
    pub keep_dependents: bool,
    pub released_by: Option<String>,
    pub ended_at: Option<Timestamp>,
    pub held: Option<String>,
    pub by_name: Vec<IgnoredAny>,
    pub blockers: Vec<Blocker>,
    pub waiting: Option<Waiting>,
    pub kinds: Vec<SeenKind>,
    pub unverified: Vec<String>,
    pub history: History,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum Phase {
    #[default]
    Active,
    Collecting,
    Blocked,
    Collected,
    Released,
}

#[derive(Deserialize)]
pub struct Blocker {
    pub reason: String,
    pub object: String,
}

#[derive(Deserialize)]
pub struct Waiting {
    pub reason: String,
}

#[derive(Deserialize)]
pub struct SeenKind {
    pub kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct History {
    pub cause: String,
    pub open: bool,
}

impl Record {
    /// A record out of a backup proves nothing.
    pub fn is_evidence(&self) -> bool {
        self.status.record_uid == self.metadata.uid
    }
}

impl Status {
    pub fn is_final(&self) -> bool {
        matches!(self.phase, Phase::Collected | Phase::Released)
    }

    pub fn is_enforced(&self) -> bool {
        self.mode != "Report"
    }

    pub fn is_released_by_a_person(&self) -> bool {
        self.released_by.as_deref() == Some("Person")
    }

    pub fn summary(&self) -> String {
        let mut words = vec![format!("{:?}", self.phase)];
        words.extend(self.blockers.iter().map(|blocker| format!("{} {}", blocker.reason, blocker.object)));
        words.extend(self.waiting.iter().map(|waiting| waiting.reason.clone()));
        words.extend(self.released_by.iter().map(|who| format!("by {who}")));
        words.extend(self.held.clone());
        let flags = [
            (!self.is_enforced(), "Report"),
            (self.keep_dependents, "keeps dependents"),
            (self.ended_at.is_some(), "ended"),
        ];
        for (is_set, flag) in flags {
            if is_set {
                words.push(flag.to_owned());
            }
        }
        words.join(", ")
    }
}
