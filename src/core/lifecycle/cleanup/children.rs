//! The children of a wave's objects. Kubernetes deletes them after their parents, and a finalizer on one may need what a
//! later wave would take away. So a wave is over only when they are gone too.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::api::{BLOCKERS_SHOWN, Child, OwnerName};
use crate::facts::{Doubt, Facts, Sighting};
use crate::graph::descendants;
use crate::model::{Object, Uid};
use crate::plan::{Plan, can_be_collected, may_have_slow_children, waits_only_for_volume_users};

/// The most children that a record holds for the next cleanup.
const RECORDED: usize = 20;
/// No chain of ownerReferences is followed further.
const DEPTH: usize = 8;

pub struct Children {
    searched: BTreeSet<i32>,
    /// The wave whose children are being searched for.
    searching: i32,
    awaited: Vec<Child>,
}

impl Children {
    pub fn resume(recorded: &[Child]) -> Self {
        Self { searched: BTreeSet::new(), searching: 0, awaited: recorded.to_vec() }
    }

    pub fn to_record(&self) -> Vec<Child> {
        self.awaited.iter().take(RECORDED).cloned().collect()
    }

    /// The objects of `wave` whose children must be known before they go, unless they are.
    pub fn take_unsearched(&mut self, plan: &Plan, wave: i32) -> Option<Vec<Arc<Object>>> {
        let is_last = plan.waves.last_key_value().is_none_or(|(last, _)| *last <= wave);
        if is_last || self.searched.contains(&wave) {
            return None;
        }
        let objects = plan.waves.get(&wave)?;
        self.searching = wave;
        let parents: Vec<_> = objects.iter().filter(|object| may_have_slow_children(object)).cloned().collect();
        if parents.is_empty() { None } else { Some(parents) }
    }

    /// Of `candidates`, notes those with a finalizer that Kubernetes will delete once `parents` are gone.
    pub fn found(&mut self, parents: &[Arc<Object>], candidates: &[Arc<Object>]) {
        self.searched.insert(self.searching);
        let known: HashSet<String> = self.awaited.iter().map(|child| child.uid.clone()).collect();
        let slow = descendants(parents, candidates)
            .into_iter()
            .filter(|c| !c.finalizers.is_empty() && !known.contains(&*c.uid));
        self.awaited.extend(slow.map(|child| Child {
            object: OwnerName::of(child),
            uid: child.uid.to_string(),
            wave: self.searching,
        }));
    }

    /// What the first few children that hold a wave before `wave` open are waiting for, each with that wave.
    pub fn holding(&mut self, wave: i32, facts: &Facts, above: &HashSet<Uid>) -> Vec<(i32, Arc<Object>)> {
        let mut holding = Vec::new();

        self.awaited.retain(|child| {
            if child.wave >= wave || holding.len() >= BLOCKERS_SHOWN {
                return true;
            }
            let name = &child.object;
            let going = facts.object(name.id(), &name.namespace, &name.name, Some(&child.uid)).and_then(|sighting| {
                match sighting {
                    Sighting::Present(now)
                        if !waits_only_for_volume_users(now) && is_going(now, facts, above, DEPTH)? =>
                    {
                        Ok(Some(first_to_go(now, facts)))
                    }
                    _ => Ok(None),
                }
            });
            match going {
                Ok(None) => return false,
                Ok(Some(now)) => holding.push((child.wave, now)),
                Err(_) => holding.push((child.wave, name.stand_in(&child.uid).into())),
            }
            true
        });
        holding
    }
}

/// Whether `object` is being deleted, or will be without the owner having to go first.
fn is_going(object: &Object, facts: &Facts, above: &HashSet<Uid>, depth: usize) -> Result<bool, Doubt> {
    if above.contains(&object.uid) {
        return Ok(false);
    }
    if object.is_terminating() {
        return Ok(true);
    }
    if object.owner_refs.is_empty() || depth == 0 || !can_be_collected(object, facts)? {
        return Ok(false);
    }
    for to in &object.owner_refs {
        match facts.parent(object, to)? {
            Sighting::Absent => {}
            Sighting::Present(parent) if is_going(parent, facts, above, depth - 1)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// Kubernetes does not touch a child while its parent is there, so what holds it up is the parent.
fn first_to_go(child: &Arc<Object>, facts: &Facts) -> Arc<Object> {
    let parent = |child: &Arc<Object>| {
        if child.is_terminating() {
            return None;
        }
        child.owner_refs.iter().find_map(|to| match facts.parent(child, to) {
            Ok(Sighting::Present(parent)) => Some(parent.clone()),
            _ => None,
        })
    };
    std::iter::successors(Some(child.clone()), parent).take(DEPTH + 1).last().unwrap_or_else(|| child.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::{Answer, Question};
    use crate::plan::fixtures::{at, child_of, object};

    #[test]
    fn a_child_is_not_blamed_while_its_parent_is_there() {
        let finalizers: Box<[String]> = ["example.com/held".to_owned()].into();
        let parent =
            Object { deleted: Some(at(1)), finalizers: finalizers.clone(), ..object("Widget", "parent", &[], &[]) };
        let child =
            Arc::new(child_of(&[&parent], Some(true), Object { finalizers, ..object("Secret", "child", &[], &[]) }));
        let parent = Arc::new(parent);
        let blamed = |cluster: &[&Arc<Object>]| {
            let mut children = Children::resume(&[]);
            let mut facts = Facts::default();
            children.found(std::slice::from_ref(&parent), std::slice::from_ref(&child));
            let answer = |question: Question| {
                let Question::Object { name, .. } = &question else { panic!("{question:?}") };
                let found = cluster.iter().find(|object| object.name == *name).map(|&object| object.clone());
                (question, Answer::Object(found))
            };
            loop {
                let holding = children.holding(i32::MAX, &facts, &HashSet::new());
                let questions = facts.take_questions();
                if questions.is_empty() {
                    return holding[0].1.name.to_string();
                }
                facts.learn(questions.into_iter().map(answer));
            }
        };
        assert_eq!([blamed(&[&parent, &child]), blamed(&[&child])], ["parent", "child"]);
    }
}
