//! What keeps a Namespace or a CRD in use. Deleting either takes its contents with it.

use super::{Role, Rules, Standings};
use crate::model::{Object, names};

impl Rules {
    /// Why `content` must not go down with its Namespace or its CRD, if it must not.
    pub fn must_stay(&self, content: &Object, standings: &Standings) -> Option<String> {
        if content.is_terminating() {
            return None;
        }
        // Controllers copy other tools' marks to their children, whose fate is their parent's.
        let is_marked = content.marks.keep.filter(|mark| mark.key == names::KEEP || content.controller().is_none());
        let role = match self.role(content, standings) {
            Role::Unrelated | Role::Copy(_) => match is_marked {
                Some(mark) => Role::Kept(format!("it is marked {mark}")),
                None => self.claimed_by_another(content, standings)?,
            },
            Role::Dependent => return None,
            role => role,
        };
        Some(role.explanation())
    }

    /// Why an instance keeps its CRD in use, if it does. `namespace_goes` says whether its Namespace is about to go.
    pub fn holds_crd(&self, instance: &Object, standings: &Standings, namespace_goes: bool) -> Option<String> {
        let goes = instance.is_terminating() || namespace_goes || self.role(instance, standings) == Role::Dependent;
        self.must_stay(instance, standings).or_else(|| (!goes).then(|| "not a dependent of this owner".to_owned()))
    }
}
