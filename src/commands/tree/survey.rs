//! Fills a [`Scene`]: reads what the objects that go lead to, and plans for the owners among them, until no more goes.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use super::census::Census;
use crate::api::{Blocker, Mode, Record};
use crate::cluster::{policy_kind, record_kind};
use crate::collect::Collector;
use crate::commands::naming::Owner;
use crate::graph::{Name, group_of_crds};
use crate::model::{Object, OwnerLink, Uid, names};
use crate::plan::{Plan, Rules};
use crate::preview::{Consequence, Going, Key, Scene};

const READS_AT_ONCE: usize = 16;

/// What a delete would do.
#[derive(Default)]
pub struct Preview {
    pub going: Going,
    pub consequences: Vec<Consequence>,
}

pub struct Surveyed {
    pub preview: Preview,
    /// The plan of the owner that was given, and those of its dependents that would have to wait.
    pub plan: Plan,
    pub blockers: Vec<Blocker>,
    pub unreadable: Vec<String>,
    pub only_in: Vec<String>,
}

pub(super) struct Survey<'a> {
    pub collector: &'a Collector,
    pub census: Census<'a>,
    pub scene: Scene,
    /// The kinds whose bodies have been read for their parents.
    pub hung_kinds: HashSet<&'static str>,
    pub owners: Vec<Planned>,
    /// All that the census has kept. Unlike the graph, it has the views of an object too.
    pub objects: Vec<Arc<Object>>,
}

/// An owner that goes.
pub(super) struct Planned {
    pub object: Arc<Object>,
    pub rules: Rules,
    pub not_enforced: Option<String>,
    pub held: Option<String>,
}

impl<'a> Survey<'a> {
    /// `scene` says what is deleted, and `owner` is that object if there is just one. A user who may not list a kind
    /// everywhere is shown what they may list in `namespaces`.
    pub async fn begin(
        collector: &'a Collector,
        mut scene: Scene,
        owner: Option<&Owner>,
        namespaces: BTreeSet<&str>,
    ) -> Self {
        let mut links: Vec<OwnerLink> = collector.policies().links().into_iter().map(|(link, _)| link).collect();
        links.extend(owner.iter().flat_map(|owner| &owner.rules.links).map(|(link, _)| link.clone()));
        links.sort();
        links.dedup();
        let keys: Vec<Key> = scene.deleted.iter().flat_map(|object| Key::leading_from(object)).collect();
        let release = scene.release.as_ref();
        // Webhooks select by the labels of Namespaces, and a CRD's marks point to its controller.
        let is_wanted = |object: &Object| {
            object.kind.is_container()
                || group_of_crds(object).is_some()
                || release.is_some_and(|release| release.part_of(object).is_some())
        };
        let (census, gates) = futures::join!(Census::take(collector, links, &keys, &is_wanted), collector.gates());
        census.visit(namespaces, &is_wanted).await;
        gates.unreadable.into_keys().for_each(|kind| census.note_unreadable(kind));
        for object in &scene.deleted {
            scene.graph.add(object);
        }
        for (holder, references) in gates.references {
            scene.graph.refer(&holder, references);
        }
        scene.gates = gates.all;
        let hung_kinds = HashSet::new();
        let mut survey = Self { collector, census, scene, hung_kinds, owners: Vec::new(), objects: Vec::new() };
        survey.take_in_new_objects();
        survey.add_what_helm_deletes();
        if let Some(owner) = owner {
            survey.add_owner(owner);
        }
        survey
    }

    fn add_what_helm_deletes(&mut self) {
        let Some(release) = self.scene.release.as_ref().filter(|release| release.status != "uninstalled") else {
            return;
        };
        for object in &self.objects {
            if release.part_of(object).is_some_and(|part| part.is_uninstalled(&object.kind.id)) {
                self.scene.deleted.push(object.clone());
            }
        }
    }

    pub async fn finish(mut self) -> Surveyed {
        let going = loop {
            let going = self.scene.going(|child, to| self.census.is_gone(child, to));
            let has_new_objects = self.read_around(&going).await;
            let has_new_parents = self.read_parents_in_bodies(&going).await;
            self.find_owners(&going).await;
            if has_new_objects || self.scene.collections.len() < self.owners.len() {
                self.plan().await;
            } else if !has_new_parents && !self.drop_passing_blockers().await && !self.plan_sweeps(&going).await {
                break going;
            }
        };
        self.read_users(&going).await;
        let consequences = self.scene.consequences(&going);
        let mut surveyed = Surveyed {
            preview: Preview { going, consequences },
            plan: Plan::default(),
            blockers: Vec::new(),
            unreadable: self.census.unreadable(),
            only_in: self.census.only_in(),
        };
        if self.scene.release.is_none()
            && let Some(first) = self.scene.collections.into_iter().next()
        {
            surveyed.plan = first.plan;
            surveyed.blockers = first.blockers;
        }
        surveyed
    }

    /// Returns whether there were any.
    pub fn take_in_new_objects(&mut self) -> bool {
        let objects = self.census.take_newly_kept();
        for object in &objects {
            self.scene.graph.add(object);
        }
        self.objects.extend_from_slice(&objects);
        !objects.is_empty()
    }

    async fn read_around(&mut self, going: &Going) -> bool {
        self.census.want(going.objects().flat_map(|object| Key::leading_from(object))).await;
        let homes = going.objects().map(|it| if it.kind.is_namespace() { &*it.name } else { &*it.namespace });
        self.census.visit(homes.collect(), &|_| false).await;
        self.take_in_new_objects()
    }

    async fn find_owners(&mut self, going: &Going) {
        let collector = self.collector;
        let policies = collector.policies();
        let protection = collector.protection();
        let known: HashSet<Uid> = self.owners.iter().map(|owner| owner.object.uid.clone()).collect();
        let is_new_owner = |object: &&Arc<Object>| {
            let is_owner = object.has_finalizer(names::FINALIZER) || policies.governing(object, &protection).is_some();
            is_owner && !known.contains(&object.uid)
        };
        let read = async |object: &Arc<Object>| Owner::of(collector, object.clone()).await.map_err(|_| object.clone());
        let reads = futures::stream::iter(going.objects().filter(is_new_owner)).map(read);
        let results: Vec<_> = reads.buffered(READS_AT_ONCE).collect().await;
        for result in results {
            let owner = result.unwrap_or_else(|object| {
                self.census.note_unreadable(record_kind().id.to_string());
                Owner::new(collector, object, None, &[])
            });
            self.add_owner(&owner);
        }
    }

    fn add_owner(&mut self, owner: &Owner) {
        let not_enforced = self.why_not_enforced(owner).map(str::to_owned);
        let held = self.why_held(owner);
        self.owners.push(Planned { object: owner.object.clone(), rules: owner.rules.clone(), not_enforced, held });
    }

    fn why_held(&self, owner: &Owner) -> Option<String> {
        if let Some(pause) = &self.collector.safeguards().pause {
            return Some(format!("its cleanup waits while all deletes are {pause}. `{}` ends that.", pause.way_out()));
        }
        let policy = owner.policy.as_ref().filter(|policy| !policy.is_guarded)?;
        Some(format!("its cleanup waits for the admission rule of the policy {}. Run `tether doctor`.", policy.name))
    }

    fn why_not_enforced(&self, owner: &Owner) -> Option<&'static str> {
        let is_held = owner.object.has_finalizer(names::FINALIZER);
        if owner.record.as_ref().is_some_and(Record::is_released_by_a_person) {
            return Some("that owner has been released");
        }
        let Some(policy) = &owner.policy else {
            // The finalizer speaks for a policy that this user may not read.
            return if is_held { None } else { Some("no policy selects that owner") };
        };
        let stored = Name { kind: policy_kind().id.clone(), namespace: String::new(), name: policy.name.clone() };
        if policy.mode == Mode::Report {
            Some("that owner's policy only reports")
        } else if self.scene.deleted.iter().any(|object| stored.is(object)) {
            Some("that owner's policy goes in the same delete")
        } else if !is_held && owner.record.is_none() {
            Some("the collector has not taken that owner on; see `tether doctor`")
        } else {
            None
        }
    }
}
