//! What a delete that is already under way will reach.
//!
//! One delete can end several owners, whose cleanups then run in any order. An object that only looks as if it stayed,
//! because its turn has not come, must not decide what cannot be undone: a label that comes off, or a parent that goes.

use std::collections::HashMap;

use super::copies::copy_reason_under;
use super::{Rules, can_be_collected};
use crate::api::Match;
use crate::facts::{Doubt, Facts, Sighting};
use crate::graph::{Parent, Tie, parents};
use crate::model::{Object, OwnerLink, Uid};

/// The most objects that are looked at above one.
const ANCESTORS: usize = 64;

/// Whether a delete that is under way may reach `object`, through what it hangs from or through its other owners.
/// `is_deleted_here` picks what the asking cleanup deletes itself.
pub(super) fn may_be_reached(
    object: &Object,
    (rules, facts): (&Rules, &Facts),
    is_deleted_here: &dyn Fn(&Object) -> Result<bool, Doubt>,
) -> Result<bool, Doubt> {
    Climb { rules, facts, is_deleted_here, reached: HashMap::new() }.reaches(object)
}

struct Climb<'a> {
    rules: &'a Rules,
    facts: &'a Facts,
    is_deleted_here: &'a dyn Fn(&Object) -> Result<bool, Doubt>,
    reached: HashMap<Uid, bool>,
}

impl Climb<'_> {
    fn reaches(&mut self, object: &Object) -> Result<bool, Doubt> {
        if object.is_terminating() || self.facts.is_deleted(&object.uid) {
            return Ok(true);
        }
        if let Some(known) = self.reached.get(&object.uid) {
            return Ok(*known);
        }
        if self.reached.len() >= ANCESTORS {
            return Err(Doubt::Unreadable(format!("it hangs from more than {ANCESTORS} objects")));
        }
        // A ring does not delete itself.
        self.reached.insert(object.uid.clone(), false);
        let is_reached =
            (self.is_deleted_here)(object)? || self.by_kubernetes(object)? || self.by_another_cleanup(object)?;
        self.reached.insert(object.uid.clone(), is_reached);
        Ok(is_reached)
    }

    fn by_kubernetes(&mut self, object: &Object) -> Result<bool, Doubt> {
        for parent in parents(object).iter().filter(|parent| parent.tie != Tie::OwnerReference) {
            if self.loses(parent)? {
                return Ok(true);
            }
        }
        // The metadata does not show the reclaim policy.
        if object.kind.id.is("", "PersistentVolume")
            && let Sighting::Present(claim) = self.facts.claim(object)?
            && self.reaches(claim)?
        {
            return Ok(true);
        }
        Ok(!object.owner_refs.is_empty()
            && can_be_collected(object, self.facts)?
            && self.loses_all_references(object)?)
    }

    fn loses_all_references(&mut self, child: &Object) -> Result<bool, Doubt> {
        for to in &child.owner_refs {
            if !self.loses(&Parent::by_owner_reference(child, to))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn loses(&mut self, Parent { name, uid, .. }: &Parent) -> Result<bool, Doubt> {
        match self.facts.object(name.kind.clone(), &name.namespace, &name.name, uid.as_deref())? {
            Sighting::Present(parent) => self.reaches(parent),
            Sighting::Absent => Ok(uid.is_some()),
            Sighting::Excluded => Ok(false),
        }
    }

    /// A dependent of several owners goes with the last of them.
    fn by_another_cleanup(&mut self, object: &Object) -> Result<bool, Doubt> {
        let rules = self.rules;
        if object.marks.keep.is_some() || rules.protection.covers(object) {
            return Ok(false);
        }
        let mut has_an_owner = false;
        for (link, owner) in rules.other_owners(object) {
            // That owner's policy may ask for no stamp.
            if copy_reason_under(object, &owner, Match::Label, link).is_some() {
                continue;
            }
            if !self.ends(link, &owner)? {
                return Ok(false);
            }
            has_an_owner = true;
        }
        Ok(has_an_owner && (object.marks.stamp.is_some() || self.loses_all_references(object)?))
    }

    fn ends(&mut self, link: &OwnerLink, owner: &str) -> Result<bool, Doubt> {
        match self.facts.owner(link, owner)? {
            Sighting::Present(owner) => Ok(!owner.keeps_dependents() && self.reaches(owner)?),
            Sighting::Absent | Sighting::Excluded => Ok(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::fixtures::*;
    use super::*;
    use crate::facts::{Answer, Question};
    use crate::model::names;

    fn terminating(object: Object) -> Object {
        Object { deleted: Some(at(1)), ..object }
    }

    fn owned_by(owner: &Object, name: &str, annotations: &[(&str, &str)]) -> Object {
        object("ConfigMap", name, &[(SECOND_LABEL, &owner.uid)], annotations)
    }

    fn is_reached(object: &Object, cluster: &[&Object]) -> bool {
        verdict(object, cluster).unwrap()
    }

    fn verdict(object: &Object, cluster: &[&Object]) -> Option<bool> {
        let find = |is_it: &dyn Fn(&Object) -> bool| {
            Answer::Object(cluster.iter().find(|object| is_it(object)).map(|&object| Arc::new(object.clone())))
        };
        let answer = |question: &Question| match question {
            Question::Object { name, .. } if **name == *"unreadable" => Answer::Unreadable("forbidden".into()),
            Question::Object { kind, name, .. } => find(&|object| object.kind.id == *kind && object.name == *name),
            Question::OwnerObject(_, uid) => find(&|object| object.uid == *uid),
            _ => nothing(question),
        };
        let mut facts = Facts::default();
        loop {
            match may_be_reached(object, (&rules(), &facts), &|_| Ok(false)) {
                Err(Doubt::Unasked) => {}
                result => return result.ok(),
            }
            let questions = facts.take_questions();
            facts.learn(questions.iter().map(|question| (question.clone(), answer(question))));
        }
    }

    #[test]
    fn a_delete_reaches_contents_and_the_children_that_have_no_other_parent() {
        let plain = object("Secret", "plain", &[], &[]);
        let home = object("Namespace", "ns", &[], &[]);
        assert!(!is_reached(&plain, &[&home]));
        assert!(is_reached(&plain, &[&terminating(home)]));

        let going = terminating(object("Secret", "going", &[], &[]));
        let gone = object("Secret", "gone", &[], &[]);
        let unreadable = object("Secret", "unreadable", &[], &[]);
        let child = |parents: &[&Object]| child_of(parents, None, object("ConfigMap", "child", &[], &[]));
        assert!(is_reached(&child(&[&going, &gone]), &[&going]));
        assert!(!is_reached(&child(&[&going, &plain]), &[&going, &plain]));
        assert_eq!(verdict(&child(&[&unreadable]), &[]), None);
    }

    #[test]
    fn a_delete_reaches_the_dependents_of_an_owner_whose_turn_has_not_come() {
        let first = object("Secret", "first", &[], &[]);
        let second = owned_by(&first, "second", &[]);
        let last = owned_by(&second, "last", &[]);
        let going = terminating(first.clone());
        assert!(!is_reached(&last, &[&first, &second]));
        assert!(is_reached(&last, &[&going, &second]));

        for spared in [[(names::KEEP, "true")], [(names::STAMP, "ConfigMap/ns/original")]] {
            assert!(!is_reached(&owned_by(&going, "spared", &spared), &[&going]));
        }
        let keeping = terminating(object("Secret", "first", &[], &[(names::KEEP_DEPENDENTS, "true")]));
        assert!(!is_reached(&second, &[&keeping]));
        assert!(!is_reached(&second, &[]), "the label of an owner that is long gone, or never was one");
    }

    #[test]
    fn a_very_long_chain_is_not_climbed_to_its_end() {
        let mut chain = vec![object("Secret", "0", &[], &[])];
        for n in 1..10_000 {
            chain.push(child_of(&[&chain[n - 1]], None, object("Secret", &n.to_string(), &[], &[])));
        }
        assert_eq!(verdict(&chain[9_999], &chain.iter().rev().collect::<Vec<_>>()), None);
    }

    #[test]
    fn a_ring_of_live_objects_is_not_reached() {
        let [one, other] = ["one", "other"].map(|name| object("Secret", name, &[], &[]));
        let ring = [child_of(&[&other], None, one.clone()), child_of(&[&one], None, other)];
        assert!(!is_reached(&ring[0], &[&ring[0], &ring[1]]));
    }
}
