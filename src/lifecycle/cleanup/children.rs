//! The children of a wave's objects. Kubernetes deletes them after their parents, and a finalizer on one may need what a
//! later wave would take away. So a wave is over only when they are gone too.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::api::{BLOCKERS_SHOWN, Child, OwnerName};
use crate::model::{Kind, Object, Uid};
use crate::plan::{
    Doubt, Facts, Plan, Question, Sighting, descendants, may_have_slow_children, waits_only_for_volume_users,
};

/// The most children that a record holds for the next cleanup.
const RECORDED: usize = 20;
/// No chain of ownerReferences is followed further.
const DEPTH: usize = 8;

type Questions = Vec<(Question, Arc<Object>)>;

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
    pub fn to_search(&mut self, plan: &Plan, wave: i32) -> Option<Vec<Arc<Object>>> {
        let is_last = plan.waves.last_key_value().is_none_or(|(last, _)| *last <= wave);
        let objects = plan.waves.get(&wave).filter(|_| !is_last && !self.searched.contains(&wave))?;
        self.searching = wave;
        Some(objects.iter().filter(|object| may_have_slow_children(object)).cloned().collect::<Vec<_>>())
            .filter(|all| !all.is_empty())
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

    /// The first few children that hold a wave before `wave` open, each with that wave.
    pub fn holding(
        &mut self,
        wave: i32,
        facts: &Facts,
        above: &HashSet<Uid>,
    ) -> Result<Vec<(i32, Arc<Object>)>, Questions> {
        let (mut holding, mut questions) = (Vec::new(), Vec::new());
        self.awaited.retain(|child| {
            if child.wave >= wave || holding.len() + questions.len() >= BLOCKERS_SHOWN {
                return true;
            }
            let name = &child.object;
            let stand_in = || {
                Arc::new(Object::new(
                    Kind::known(&name.api_version, &name.kind, "", true).into(),
                    &name.namespace,
                    &name.name,
                    &child.uid,
                ))
            };
            let going = facts.object(name.id(), &name.namespace, &name.name, Some(&child.uid)).and_then(|sighting| {
                match sighting {
                    Sighting::Present(now)
                        if !waits_only_for_volume_users(now) && is_going(now, facts, above, DEPTH)? =>
                    {
                        Ok(Some(now.clone()))
                    }
                    _ => Ok(None),
                }
            });
            match going {
                Ok(None) => return false,
                Ok(Some(now)) => holding.push((child.wave, now)),
                Err(Doubt::Unasked(question)) => questions.push((*question, stand_in())),
                Err(Doubt::Unreadable(_)) => holding.push((child.wave, stand_in())),
            }
            true
        });
        if questions.is_empty() { Ok(holding) } else { Err(questions) }
    }
}

/// Whether `object` is being deleted, or will be without the owner having to go first.
fn is_going(object: &Object, facts: &Facts, above: &HashSet<Uid>, depth: usize) -> Result<bool, Doubt> {
    if above.contains(&object.uid) || (!object.is_terminating() && (object.owner_refs.is_empty() || depth == 0)) {
        return Ok(false);
    }
    for to in object.owner_refs.iter().filter(|_| !object.is_terminating()) {
        match facts.parent(object, to)? {
            Sighting::Absent => {}
            Sighting::Present(parent) if is_going(parent, facts, above, depth - 1)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}
