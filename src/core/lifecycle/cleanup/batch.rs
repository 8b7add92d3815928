//! A cleanup's writes: a batch of deletes, or of letting go, and what it remembers of those that were refused.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::known::Known;
use super::{Cleanup, Command, End, HICCUP, Setback, Stage};
use crate::api::{Blocker, Reason};
use crate::facts::Question;
use crate::model::{GroupKind, Object, Uid, has_passed};
use crate::plan::{Obstacle, Plan};

/// A long batch pauses after this time and this many objects, so that progress is reported and the plan checked.
const SLICE: (Duration, usize) = (Duration::from_secs(5), 500);
/// After this many refusals of one kind in one Namespace, the rest of them wait for the next try.
const REFUSALS: usize = 8;

#[derive(Debug)]
pub struct Deletion {
    pub object: Arc<Object>,
    /// What held it the last time.
    pub last_obstacle: Option<Obstacle>,
    /// The Namespaces that go with this owner.
    pub namespaces: Arc<[Arc<Object>]>,
}

/// How to send a delete whose preconditions have failed a number of times, while the object stayed a dependent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AfterConflicts {
    /// The first try needs no read: the preconditions fail unless the object is just as the plan saw it.
    AsPlanned,
    /// Read it again, and delete it only if it is still just so.
    AsReadAgain,
    /// Read it again, and delete it by its UID alone. Otherwise whatever keeps writing it could hold the owner for ever.
    ByUidAlone,
}

impl AfterConflicts {
    pub fn of(conflicts: u32) -> Self {
        match conflicts {
            0 => Self::AsPlanned,
            1..25 => Self::AsReadAgain,
            _ => Self::ByUidAlone,
        }
    }
}

/// How a write went. An object in it is the state that the server showed last.
#[derive(Debug)]
pub enum Outcome {
    /// The server took the delete. There is an object if it has yet to go.
    Deleted(Option<Arc<Object>>),
    /// It has lost the label.
    LetGo(Arc<Object>),
    /// It is kept, and nobody without all the rights that it grants can take its label off.
    Unchangeable,
    /// Nothing was written, because it is gone or is no longer as it was planned for.
    Changed(Option<Arc<Object>>),
    /// `may_have_happened` if only the answer was lost.
    Refused { obstacle: Obstacle, may_have_happened: bool },
    /// Nothing was sent, because the grounds no longer obstacle, or else because they could not be checked.
    NotPermitted(Option<Setback>),
}

pub struct Batch {
    queue: VecDeque<Arc<Object>>,
    /// `None` in a batch that lets go.
    namespaces: Option<Arc<[Arc<Object>]>>,
    began: Timestamp,
    started: usize,
    running: usize,
    deleted: Vec<Arc<Object>>,
    /// How many were refused, and the first of those refusals, by kind and namespace.
    refused: HashMap<(GroupKind, Box<str>), (usize, Obstacle)>,
    /// How many objects are known if nothing but its own deletes has happened since the plan.
    expected: Option<usize>,
    /// Set once no further write may begin. Without a setback, the cleanup is called off.
    stopped: Option<Option<Setback>>,
}

impl Batch {
    pub fn letting_go(objects: Vec<Arc<Object>>, began: Timestamp) -> Self {
        let queue = objects.into();
        let deleted = Vec::new();
        let refused = HashMap::new();
        Self { queue, namespaces: None, began, started: 0, running: 0, deleted, refused, expected: None, stopped: None }
    }

    pub fn deleting(objects: Vec<Arc<Object>>, plan: &Plan, began: Timestamp) -> Self {
        let has_a_crd = objects.iter().any(|object| object.kind.is_crd());
        let mut namespaces = Vec::new();
        if has_a_crd {
            namespaces.extend(plan.dependents().filter(|object| object.kind.is_namespace()).cloned());
        }
        Self { namespaces: Some(namespaces.into()), ..Self::letting_go(objects, began) }
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Notes that the plan was made from this many objects.
    pub fn planned_from(self, known: usize) -> Self {
        Self { expected: Some(known), ..self }
    }

    pub fn outdate(&mut self) {
        self.expected = None;
    }

    pub fn is_as_planned(&self, known: usize) -> bool {
        self.expected == Some(known)
    }

    /// Begins the next slice, and returns how many writes the last one had.
    pub fn resume(&mut self, now: Timestamp) -> usize {
        self.began = now;
        std::mem::take(&mut self.started)
    }

    pub fn stop(&mut self, setback: Option<Setback>) {
        if setback.is_none() || self.stopped.is_none() {
            self.stopped = Some(setback);
        }
    }

    fn is_over(&self, now: Timestamp) -> bool {
        self.stopped.is_some()
            || (has_passed(SLICE.0, self.began, now) && (self.started >= SLICE.1 || !self.refused.is_empty()))
    }

    /// The refusal that stands for all others of `object`'s kind and namespace, once there have been enough.
    fn common_refusal(&self, object: &Object) -> Option<&Obstacle> {
        let alike = if self.refused.is_empty() { None } else { self.refused.get(&group(object)) };
        alike.filter(|(count, _)| *count >= REFUSALS).map(|(_, obstacle)| obstacle)
    }
}

fn group(object: &Object) -> (GroupKind, Box<str>) {
    (object.kind.id.clone(), object.namespace.clone())
}

struct RefusedWrite {
    object: Arc<Object>,
    obstacle: Obstacle,
    since: Timestamp,
    /// `None` if it was only ever skipped, because others of its kind had just been refused.
    tried: Option<Timestamp>,
    /// The tick in which it was last tried or skipped.
    tick: u64,
}

#[derive(Default)]
pub struct RefusedWrites(HashMap<Uid, RefusedWrite>);

impl RefusedWrites {
    /// Those of `objects` that are to be tried in this tick, the longest untried first.
    pub fn due(&self, objects: &[Arc<Object>], tick: u64) -> Vec<Arc<Object>> {
        let mut due = objects.to_vec();
        if self.0.is_empty() {
            // In the order of its own keys, the server deletes from a large kind with less work.
            due.sort_unstable_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        } else {
            // Neighbours tend to fail alike, and must not stand before all the others.
            due.retain(|object| self.0.get(&object.uid).is_none_or(|refusal| refusal.tick < tick));
            due.sort_by_key(|object| self.0.get(&object.uid).map(|refusal| refusal.tried));
        }
        due
    }

    /// The blocker for `object`, unless it has not been tried or its refusal may be a hiccup.
    pub fn blocker(&self, object: &Object, now: Timestamp) -> Option<&Blocker> {
        let refusal = self.0.get(&object.uid).filter(|refusal| refusal.tried.is_some())?;
        let blocker = &refusal.obstacle.blocker;
        let may_pass = blocker.reason == Reason::Unavailable
            || (object.kind.is_container() && blocker.reason == Reason::Forbidden);
        if may_pass && !has_passed(HICCUP, refusal.since, now) { None } else { Some(blocker) }
    }

    pub fn remove(&mut self, uid: &Uid) {
        self.0.remove(uid);
    }

    pub fn retain(&mut self, known: &Known) {
        self.0.retain(|_, refusal| known.has(&refusal.object));
    }

    fn note(&mut self, object: &Arc<Object>, obstacle: Obstacle, was_tried: bool, (tick, now): (u64, Timestamp)) {
        let (since, tried) = self.0.get(&object.uid).map_or((now, None), |before| (before.since, before.tried));
        let tried = if was_tried { Some(now) } else { tried };
        self.0.insert(object.uid.clone(), RefusedWrite { object: object.clone(), obstacle, since, tried, tick });
    }
}

impl Cleanup {
    pub(super) fn write(&mut self, mut batch: Batch, now: Timestamp) -> Option<Command> {
        while !batch.is_over(now)
            && batch.running < self.concurrency
            && let Some(object) = batch.queue.pop_front()
        {
            let last_obstacle = self.refusals.0.get(&object.uid).map(|refusal| refusal.obstacle.clone());
            if let Some(common) = batch.common_refusal(&object)
                && (last_obstacle.is_some() || common.blocker.reason == Reason::Forbidden)
            {
                self.refusals.note(
                    &object,
                    last_obstacle.unwrap_or_else(|| common.clone()),
                    false,
                    (self.clocks.ticked, now),
                );
                continue;
            }
            batch.started += 1;
            batch.running += 1;
            let command = match batch.namespaces.clone() {
                Some(namespaces) => Command::Delete(Deletion { object, last_obstacle, namespaces }),
                None => Command::LetGo(object.clone(), self.rules.letting_go(&object, &self.facts).unwrap_or_default()),
            };
            return self.stay(Stage::Writing(batch), command);
        }
        if batch.running > 0 {
            return self.stay(Stage::Writing(batch), Command::Await);
        }
        self.recreations.deleted(&std::mem::take(&mut batch.deleted));
        match batch.stopped.take() {
            Some(Some(setback)) => self.back_off(setback, now),
            Some(None) => self.stage = Stage::Ended(End::CalledOff),
            None => {
                self.clocks.succeeded();
                if !batch.is_empty() {
                    return self.begin_recheck(batch);
                }
            }
        }
        None
    }

    pub fn written(&mut self, object: Arc<Object>, outcome: Outcome, now: Timestamp) {
        let Stage::Writing(batch) = &mut self.stage else { return };
        batch.running -= 1;
        let is_gone = matches!(outcome, Outcome::Deleted(None));
        batch.expected = batch.expected.filter(|_| is_gone).and_then(|known| known.checked_sub(1));
        if batch.namespaces.is_some() && !matches!(outcome, Outcome::NotPermitted(_)) {
            self.known.doubt(&object.kind.id);
        }
        let is_now = match outcome {
            Outcome::NotPermitted(setback) => return batch.stop(setback),
            Outcome::Refused { obstacle, may_have_happened } => {
                // Each container is in use for a reason of its own.
                let counts = usize::from(!object.kind.is_container());
                batch.refused.entry(group(&object)).or_insert_with(|| (0, obstacle.clone())).0 += counts;
                // The container may now be late, or left, and then it holds nobody up.
                if let Some(content) = &obstacle.content {
                    self.facts.forget(|question, _| match question {
                        Question::Restores(_) => content.is_restored(),
                        Question::Contents(_) => true,
                        _ => false,
                    });
                }
                self.report.may_have_missed(may_have_happened && batch.namespaces.is_some());
                return self.refusals.note(&object, obstacle, true, (self.clocks.ticked, now));
            }
            Outcome::Deleted(is_now) => {
                self.report.deleted(&object);
                batch.deleted.push(object.clone());
                if is_now.is_none() {
                    self.facts.note_deleted(&object.uid);
                }
                is_now
            }
            Outcome::LetGo(is_now) => {
                self.note_kept(&object);
                Some(is_now).filter(|is_now| self.rules.concern(is_now))
            }
            Outcome::Unchangeable => {
                self.note_kept(&object);
                Some(object.clone())
            }
            Outcome::Changed(is_now) => is_now,
        };
        self.refusals.remove(&object.uid);
        self.clocks.progressed = now;
        self.known.settle(&object, is_now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{at, object};

    #[test]
    fn deletes_go_in_the_order_of_their_names_until_one_is_refused() {
        let objects = ["c", "a", "d", "b"].map(|name| Arc::new(object("Secret", name, &[], &[])));
        let order = |refusals: &RefusedWrites| refusals.due(&objects, 1).iter().map(|it| &*it.name).collect::<String>();
        let mut refusals = RefusedWrites::default();
        assert_eq!(order(&refusals), "abcd");
        let refusal = Blocker::new(Reason::Denied, objects[1].reference(), String::new());
        refusals.note(&objects[1], refusal.into(), true, (0, at(0)));
        assert_eq!(order(&refusals), "cdba");
    }
}
