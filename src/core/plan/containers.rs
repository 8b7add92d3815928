//! What keeps a Namespace or a CRD in use. Deleting either takes its contents with it.

use std::sync::Arc;

use super::{Judge, Role};
use crate::api::Blocker;
use crate::facts::Doubt;
use crate::model::{Catalog, Kind, Object, names};

/// Why an object cannot be deleted now.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub blocker: Blocker,
    /// The object inside it that must stay, if that is the reason.
    pub content: Option<Arc<Object>>,
}

impl From<Blocker> for Obstacle {
    fn from(blocker: Blocker) -> Self {
        Self { blocker, content: None }
    }
}

/// Whether the contents of `object` must be checked before it is deleted.
pub fn needs_a_look(object: &Object) -> bool {
    object.kind.is_container() && !object.marks.delete_contents && !object.is_terminating()
}

/// The kind in which to look for the instances of `crd`. `None` if it has none, because it was never established.
pub fn kind_of_instances<'a>(crd: &Object, catalog: &'a Catalog) -> Result<Option<&'a Arc<Kind>>, Blocker> {
    if let Some(kind) = catalog.kinds.iter().find(|kind| *kind.resource() == *crd.name) {
        return Ok(Some(kind));
    }
    let is_hidden = crd.name.split_once('.').is_some_and(|(_, group)| catalog.stale_groups.contains(group));
    if is_hidden || catalog.unserved.contains_key(&*crd.name) {
        return Err(Blocker::in_use(crd, "instances that cannot be seen", "it serves no version"));
    }
    Ok(None)
}

impl Judge<'_> {
    /// Why `content` must not go down with `container`, if it must not. For an instance of a CRD, `namespace_goes` says
    /// whether its Namespace is about to go.
    pub fn why_in_use(
        &self,
        container: &Object,
        content: &Object,
        namespace_goes: bool,
    ) -> Result<Option<String>, Doubt> {
        if content.is_terminating() || self.rules.foresees_the_delete_of(content) {
            return Ok(None);
        }
        if let Some(inside) = &self.rules.owners_inside {
            return self.why_expiry_waits(container, content, inside);
        }
        if let Some(restore) = content.restore()
            && self.minds_restores(container)
            && self.is_foreign(restore, container)?
        {
            return Ok(Some("Velero restored it".into()));
        }
        let is_unsaved = self.rules.saved.as_ref().is_some_and(|saved| !saved.contains(&content.uid));
        if is_unsaved && content.controller().is_none() {
            return Ok(Some("it is not in the backup".into()));
        }
        let role =
            if container.kind.is_crd() { self.decide(content)? } else { self.role_inside(content, Some(container))? };
        let why = match role {
            Role::Dependent => return Ok(None),
            Role::Unrelated | Role::Copy(_) | Role::Distrusted(_) | Role::Unlisted | Role::Unproven => {
                self.why_wanted(container, content)?
            }
            role => Some(role.explanation()),
        };
        if why.is_none() && container.kind.is_crd() && !namespace_goes {
            return Ok(Some("not a dependent of this owner".into()));
        }
        Ok(why)
    }

    /// Says who wants `content`, which is not this owner's, to stay.
    fn why_wanted(&self, container: &Object, content: &Object) -> Result<Option<String>, Doubt> {
        // Controllers copy other tools' marks to their children, whose fate is their parent's.
        let is_original = content.controller().is_none();
        let mut why = match content.marks.keep.filter(|mark| mark.key == names::KEEP || is_original) {
            Some(mark) => Some(format!("it is marked {mark}")),
            None => self.other_live_owner(content, Some(container))?,
        };
        if why.is_none() && self.is_inferred(container) {
            why = self.live_owner_of(content, container)?;
        }
        Ok(why.map(|why| Role::Kept(why).explanation()))
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::*;
    use super::*;
    use crate::api::Match;
    use crate::facts::{Answer, Facts, Question, Standing};
    use crate::model::OwnerLink;

    #[test]
    fn a_container_is_held_by_what_must_stay() {
        let rules = rules();
        let facts = Facts::default();
        let holds = |container: &Object, content: Object, namespace_goes| {
            Judge::new(&rules, &facts, &[]).why_in_use(container, &content, namespace_goes).unwrap().is_some()
        };
        let namespace = dependent("Namespace", "ns", &[]);
        let crd = dependent("CustomResourceDefinition", "widgets", &[]);
        let stranger = object("Widget", "a", &[], &[]);
        let helms = object("Widget", "b", &[], &[("helm.sh/resource-policy", "keep")]);
        let restored = object("Widget", "c", &[(names::VELERO_RESTORE, "r")], &[]);
        assert!(!holds(&namespace, stranger.clone(), true) && holds(&namespace, helms.clone(), true));
        assert!(!holds(&namespace, child_of(&[&stranger], Some(true), helms), true));
        assert!(holds(&namespace, restored.clone(), true) && !holds(&stamped(namespace), restored, true));
        assert!(holds(&crd, stranger.clone(), false) && !holds(&crd, stranger, true));
        assert!(!holds(&crd, dependent("Widget", "d", &[]), false));
    }

    #[test]
    fn a_container_that_is_an_owner_is_not_held_by_its_own_dependents() {
        let rules = rules();
        let holds = |container: &Object, owner: &str| {
            let mut facts = Facts::default();
            let question = Question::Owner(OwnerLink::Uid(names::OWNER_LABEL.into()), owner.into());
            facts.learn([(question, Answer::Standing(Standing::Live(Match::Label)))]);
            let content = object("Widget", "a", &[(names::OWNER_LABEL, owner)], &[]);
            Judge::new(&rules, &facts, &[]).why_in_use(container, &content, true).unwrap().is_some()
        };
        let namespace = dependent("Namespace", "ns", &[]);
        assert!(!holds(&namespace, &namespace.uid) && holds(&namespace, "a-neighbour"));
        let keeping = dependent("Namespace", "ns", &[(names::KEEP_DEPENDENTS, "true")]);
        assert!(holds(&keeping, &keeping.uid));
    }
}
