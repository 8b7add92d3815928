//! Keeps one watch for each kind and link, which feeds the index, and one for each kind of owner.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::{Controller, Starting, is_behind};
use crate::api::SeenKind;
use crate::cluster::Change as Event;
use crate::index::{Change, Feed};
use crate::model::{Kind, Kinds, Object, OwnerKey, OwnerLink, Relist, Uid, names};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Watch {
    Dependents(Arc<Kind>, OwnerLink),
    /// With all that decides which objects of the kind are stored, and how.
    Owners(Arc<Kind>, String),
}

impl Controller {
    pub(super) async fn keep_watches(self: Arc<Self>, starting: Starting) -> Infallible {
        let mut catalog = self.collector.catalog.subscribe();
        let mut policies = self.collector.policies.subscribe();
        let mut safeguards = self.collector.safeguards.subscribe();
        let mut running: HashMap<Watch, AbortOnDropHandle<Infallible>> = HashMap::new();
        let mut starting = Some(starting);
        loop {
            let wanted = self.wanted_watches();
            running.retain(|watch, _| wanted.contains(watch));
            self.forget_unwatched_owners(&wanted);
            for watch in wanted {
                running.entry(watch).or_insert_with_key(|watch| {
                    AbortOnDropHandle::new(match watch.clone() {
                        Watch::Dependents(kind, link) => {
                            tokio::spawn(self.clone().index_kind(kind, link, self.starting()))
                        }
                        Watch::Owners(kind, _) => tokio::spawn(self.clone().follow_owners(kind, self.starting())),
                    })
                });
            }
            drop(starting.take());
            self.policy_status.notify_one();
            tokio::select! {
                _ = catalog.changed() => {}
                _ = policies.changed() => {}
                _ = safeguards.changed() => {}
                () = self.first_owner.notified() => {}
            }
        }
    }

    fn wanted_watches(&self) -> HashSet<Watch> {
        let catalog = self.collector.catalog();
        let policies = self.collector.policies();
        // Someone who has said where dependents can be does not pay for the built-in policy until it has an owner.
        let built_in = &policies.sound[0];
        let is_idle = policies.written().iter().any(|policy| policy.kinds != Kinds::all())
            && !self.owners.iter().any(|owner| owner.kind.id == built_in.kind)
            && !self.all_records().iter().any(|record| record.is_open() && record.status.policy == built_in.name);
        let at_work = &policies.sound[usize::from(is_idle)..];
        let mut wanted = HashSet::new();
        for kind in self.collector.scope() {
            let links =
                at_work.iter().filter(|policy| policy.kinds.includes(&kind.id)).flat_map(|policy| &policy.links);
            wanted.extend(links.map(|link| Watch::Dependents(kind.clone(), link.clone())));
        }
        for kind in policies.sound.iter().filter_map(|policy| catalog.get(&policy.kind)) {
            let of_kind = policies.sound.iter().filter(|policy| policy.kind == kind.id);
            let mut choices: Vec<String> =
                of_kind.map(|p| format!("{:?}", (&p.selector, &p.owner_names, p.names().is_empty()))).collect();
            if kind.is_namespace() {
                choices.push(format!("{:?}", self.collector.protection()));
            }
            choices.sort();
            wanted.insert(Watch::Owners(kind.clone(), choices.concat()));
        }
        wanted
    }

    /// Their workers go by the record and a live read from here on.
    fn forget_unwatched_owners(&self, wanted: &HashSet<Watch>) {
        let watched: HashSet<_> =
            wanted.iter().filter_map(|w| if let Watch::Owners(kind, _) = w { Some(&kind.id) } else { None }).collect();
        self.owner_lists.retain(|id, _| watched.contains(id));
        self.owners.retain(|uid, owner| {
            let is_watched = watched.contains(&owner.kind.id);
            if !is_watched {
                self.workers.wake(uid);
            }
            is_watched
        });
        self.names.retain(|_, uid| self.owners.contains_key(uid));
    }

    async fn index_kind(self: Arc<Self>, kind: Arc<Kind>, link: OwnerLink, starting: Starting) -> Infallible {
        let mut feed = Feed::new(self.index.clone(), link.clone());
        let mut starting = Some(starting);
        let seen = SeenKind::of(&kind);
        // A watch does not tell whether an object was deleted or has lost the label.
        let left = |(owner, last): (OwnerKey, Arc<Object>)| {
            self.suspect_stripped_marks(&owner, &last);
            self.pass_on(&owner, Change::Left(last), &seen);
        };
        let sink = |event| match event {
            Event::Listing => feed.begin_list(),
            Event::Applied(object) => feed.apply(object, |owner, change, before| {
                match (&change, before) {
                    (Change::Seen(now), Some(before)) if before.marks.stamp.is_some() && now.marks.stamp.is_none() => {
                        self.suspect_stripped_marks(owner, &before);
                    }
                    (Change::Left(last), _) if link.uid_label().is_none() => self.suspect_stripped_marks(owner, last),
                    _ => {}
                }
                self.pass_on(owner, change, &seen);
            }),
            Event::Removed(Object { uid, .. }) => feed.remove(&uid).into_iter().for_each(left),
            Event::Listed => {
                feed.end_list().into_iter().for_each(left);
                self.collector.health.succeeded(&kind);
                starting = None;
            }
            Event::ListFailed(failure) => {
                self.collector.health.failed(&kind, failure);
                starting = None;
            }
        };
        self.collector.cluster.follow(&kind, Some(&link.selector()), sink).await
    }

    /// The UID of the owner that has this UID or this REF, if it exists.
    pub(super) fn uid_of(&self, owner: &OwnerKey) -> Option<Uid> {
        if self.owners.contains_key(owner) { Some(owner.clone()) } else { self.names.get(owner).map(|uid| uid.clone()) }
    }

    /// A kind must be in the record before it can become unreadable, so that is not left to the next count.
    fn pass_on(&self, owner: &OwnerKey, change: Change, kind: &SeenKind) {
        if let Some(mailbox) = self.mailboxes.get(owner) {
            let _ = mailbox.send(change);
        } else if let Some(uid) = self.uid_of(owner) {
            let is_own =
                matches!(&change, Change::Seen(object) if object.controller().is_none_or(|other| *other == *uid));
            if is_own && self.record(&uid).is_none_or(|record| !record.status.kinds.contains(kind)) {
                self.workers.wake(&uid);
            } else {
                self.recount.insert(uid);
            }
        }
    }

    async fn follow_owners(self: Arc<Self>, kind: Arc<Kind>, starting: Starting) -> Infallible {
        let mut starting = Some(starting);
        let mut relist = Relist::default();
        let mut listed = |result| {
            self.owner_lists.insert(kind.id.clone(), result);
            self.policy_status.notify_one();
            starting = None;
        };
        let sink = |event: Event<Object>| match event {
            Event::Listing => {
                relist.begin(self.owners.iter().filter(|o| o.kind.id == kind.id).map(|o| o.key().clone()))
            }
            Event::Applied(object) => {
                let is_listed = relist.see(&object.uid);
                self.see_owner(object, is_listed);
            }
            Event::Removed(object) => {
                let uid = object.uid.clone();
                self.see_owner(object, true);
                self.see_departure(&uid);
            }
            Event::Listed => {
                relist.end().for_each(|uid| self.see_departure(&uid));
                listed(Ok(()));
            }
            Event::ListFailed(failure) => listed(Err(failure)),
        };
        // No selector: an object outside it may carry the finalizer, which must then come off.
        self.collector.cluster.follow(&kind, None, sink).await
    }

    /// `is_current` says that `object` wins even over a newer version.
    fn see_owner(&self, mut object: Object, is_current: bool) {
        let known = self.owner(&object.uid);
        let policies = self.collector.policies();
        match &known {
            Some(known) if !is_current && is_behind(&object.resource_version, &known.resource_version) => return,
            Some(known) => object.latch_keep_dependents(known),
            None if object.has_finalizer(names::FINALIZER) => {}
            None if policies.governing(&object, &self.collector.protection()).is_some() => {}
            None => return,
        }
        let uid = object.uid.clone();
        if policies.names_of(&object.kind.id).next().is_some() {
            self.names.insert(object.reference().into(), uid.clone());
        }
        if known.is_none()
            && object.kind.id == policies.sound[0].kind
            && policies.written().iter().any(|p| p.kinds != Kinds::all())
        {
            self.first_owner.notify_one();
        }
        if known.is_none_or(|known| *known != object) {
            self.owners.insert(uid.clone(), object.into());
            self.workers.wake(&uid);
        }
    }

    /// The watch may have shown a later change or the owner's end before this answer came, or may not exist.
    pub(super) fn see_own_edit(&self, mut object: Object) {
        let uid = object.uid.clone();
        self.owners.alter(&uid, |_, known| {
            object.latch_keep_dependents(&known);
            if is_behind(&object.resource_version, &known.resource_version) { known } else { object.into() }
        });
        self.workers.wake(&uid);
    }

    fn see_departure(&self, uid: &Uid) {
        if let Some((uid, last)) = self.owners.remove(uid) {
            self.names.remove_if(&*last.reference(), |_, named| *named == uid);
            self.departed.insert(uid.clone(), (last, self.collector.policies()));
            self.workers.wake(&uid);
        }
    }
}
