//! What the collector would do for the owners that a [`Survey`] has met: their plans, what blocks them, and the sweep.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::in_use;
use super::survey::{Planned, Survey};
use crate::facts::{Answer, Facts, Question, Standing};
use crate::model::{Object, OwnerLink};
use crate::plan::{Foreseen, Lateness, Plan, Rules};
use crate::preview::{Collection, Going};

impl Survey<'_> {
    /// Plans for every owner, as things will stand once the delete is under way.
    pub async fn plan(&mut self) {
        let mut facts = self.facts_at_the_start(self.collected_owners());
        let naming = self.objects_naming_each_owner();
        let plan_all = |facts: &Facts| -> Vec<Plan> {
            self.owners.iter().zip(&naming).map(|(owner, objects)| Plan::new(&owner.rules, facts, objects)).collect()
        };
        let plans = self.collector.settle_with(&mut facts, None, plan_all).await;
        let mut earlier = std::mem::take(&mut self.scene.collections).into_iter();
        for (owner, plan) in self.owners.iter().zip(plans) {
            let earlier = earlier.next();
            let was_free = |earlier: &Collection| earlier.plan.waves == plan.waves && earlier.blockers.is_empty();
            let is_free = plan.losses.is_empty() && earlier.as_ref().is_some_and(was_free);
            let blockers = if is_free { Vec::new() } else { in_use(self.collector, &owner.rules, &plan).await };
            self.scene.collections.push(Collection {
                owner: owner.object.clone(),
                plan,
                swept: earlier.map(|earlier| earlier.swept).unwrap_or_default(),
                blockers,
                not_enforced: owner.not_enforced.clone(),
                held: owner.held.clone(),
            });
        }
    }

    /// Drops the blockers that end by themselves, because the same delete takes the blocked object or what blocks it.
    /// Returns whether there was one.
    pub async fn drop_passing_blockers(&mut self) -> bool {
        if self.scene.collections.iter().all(|collection| collection.blockers.is_empty()) {
            return false;
        }
        let unaided = self.scene.going_unaided(|child, to| self.census.is_gone(child, to));
        let foreseen = self.foresee(&unaided);
        let mut facts = self.facts_at_the_start(self.collected_owners().filter(|owner| unaided.has(&owner.object)));
        let mut has_dropped = false;
        for (owner, collection) in self.owners.iter().zip(&mut self.scene.collections) {
            if collection.blockers.is_empty() {
                continue;
            }
            let rules = Rules { foreseen: Some(foreseen.clone()), ..owner.rules.clone() };
            let objects: Vec<Arc<Object>> = collection.plan.objects().cloned().collect();
            let mut plan =
                self.collector.settle_with(&mut facts, None, |facts| Plan::new(&rules, facts, &objects)).await;
            plan.waves.values_mut().for_each(|wave| wave.retain(|object| !unaided.has(object)));
            let mut lasting = in_use(self.collector, &rules, &plan).await;
            lasting.retain(|blocker| collection.blockers.iter().any(|known| known.object == blocker.object));
            has_dropped |= lasting.len() < collection.blockers.len();
            collection.blockers = lasting;
        }
        has_dropped
    }

    /// What a cleanup spares for the sake of a parent or a claim keeps its label, and the sweep judges it again. Plans
    /// that sweep as things will stand once all of `going` has gone, and returns whether it takes anything more.
    pub async fn plan_sweeps(&mut self, going: &Going) -> bool {
        let mut facts = facts_without(going.objects(), self.collected_owners());
        let mut takes_more = false;
        for (number, owner) in self.owners.iter().enumerate().filter(|(_, owner)| owner.not_enforced.is_none()) {
            let mut spared = Vec::new();
            for (object, role) in &self.scene.collections[number].plan.stays {
                if role.may_be_swept_later() && owner.rules.is_labelled(object) && !going.has(object) {
                    spared.push(object.clone());
                }
            }
            if spared.is_empty() || !going.has(&owner.object) {
                continue;
            }
            let foreseen = Some(self.foresee(going));
            let rules = Rules { lateness: Lateness::Sweep(None), foreseen, ..owner.rules.clone() };
            let plan = self.collector.settle_with(&mut facts, None, |facts| Plan::new(&rules, facts, &spared)).await;
            let blockers = in_use(self.collector, &rules, &plan).await;
            let waits = |object: &&Arc<Object>| blockers.iter().any(|blocker| blocker.object == object.reference());
            for object in plan.dependents().filter(|object| !waits(object)) {
                self.scene.collections[number].swept.push(object.clone());
                takes_more = true;
            }
        }
        takes_more
    }

    fn collected_owners(&self) -> impl Iterator<Item = &Planned> {
        self.owners.iter().filter(|owner| owner.not_enforced.is_none() && !owner.rules.keep_dependents)
    }

    fn foresee(&self, going: &Going) -> Arc<Foreseen> {
        let ended = self.collected_owners().filter(|owner| going.has(&owner.object));
        Arc::new(Foreseen {
            deleted: going.objects().map(|object| object.uid.clone()).collect(),
            ended: ended.flat_map(|owner| &owner.rules.links).map(|(_, key)| key.clone()).collect(),
        })
    }

    /// The facts just after the delete was sent, but that the owners in `ended` have ended.
    fn facts_at_the_start<'o>(&self, ended: impl Iterator<Item = &'o Planned>) -> Facts {
        let contents = self.scene.contents_of_deleted().map(|(_, content, _)| content);
        let mut facts = facts_without(self.scene.deleted.iter().chain(contents), ended);
        for crd in self.scene.deleted.iter().filter(|object| object.kind.is_crd()) {
            let owners = self.owners.iter().filter(|owner| *owner.object.kind.resource() == *crd.name).count();
            facts.learn([(Question::OwnersAtDeletion((*crd.name).into()), Answer::Count(owners))]);
        }
        facts
    }

    fn objects_naming_each_owner(&self) -> Vec<Vec<Arc<Object>>> {
        let mut numbers: HashMap<&OwnerLink, HashMap<&str, usize>> = HashMap::new();
        for (number, owner) in self.owners.iter().enumerate() {
            for (link, key) in &owner.rules.links {
                numbers.entry(link).or_default().insert(key, number);
            }
        }
        let scope: HashSet<_> = self.collector.scope().iter().map(|kind| kind.id.clone()).collect();
        let mut naming = vec![Vec::new(); self.owners.len()];
        for object in self.objects.iter().filter(|object| scope.contains(&object.kind.id)) {
            let named = numbers.iter().filter_map(|(link, owners)| owners.get(&*link.owner_of(object)?).copied());
            for number in named.collect::<BTreeSet<usize>>() {
                naming[number].push(object.clone());
            }
        }
        naming
    }
}

fn facts_without<'d, 'o>(
    deleted: impl Iterator<Item = &'d Arc<Object>>,
    ended: impl Iterator<Item = &'o Planned>,
) -> Facts {
    let mut facts = Facts::default();
    deleted.for_each(|object| facts.note_deleted(&object.uid));
    for (link, key) in ended.flat_map(|owner| &owner.rules.links) {
        facts.learn([(Question::Owner(link.clone(), key.clone()), Answer::Standing(Standing::Over))]);
    }
    facts
}
