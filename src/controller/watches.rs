//! Keeps one watch for each kind and label, which feeds the index, and one for each kind of owner.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::{Controller, Starting, is_behind};
use crate::api::SeenKind;
use crate::cluster::Change;
use crate::index::{Feed, News};
use crate::model::{Kind, Object, Uid, names};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Watch {
    Labelled(Arc<Kind>, String),
    /// With the kind's selectors, because objects that they did not match were not stored.
    Owners(Arc<Kind>, String),
}

impl Controller {
    pub(super) async fn keep_watches(self: Arc<Self>, starting: Starting) -> Infallible {
        let (mut catalog, mut policies) = (self.collector.catalog.subscribe(), self.collector.policies.subscribe());
        let mut running: HashMap<Watch, AbortOnDropHandle<Infallible>> = HashMap::new();
        let mut starting = Some(starting);
        loop {
            let wanted = self.wanted_watches();
            running.retain(|watch, _| wanted.contains(watch));
            self.forget_unwatched_owners(&wanted);
            for watch in wanted {
                running.entry(watch).or_insert_with_key(|watch| {
                    AbortOnDropHandle::new(match watch.clone() {
                        Watch::Labelled(kind, label) => {
                            tokio::spawn(self.clone().index_kind(kind, label, self.starting()))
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
            }
        }
    }

    fn wanted_watches(&self) -> HashSet<Watch> {
        let (catalog, policies) = (self.collector.catalog(), self.collector.policies());
        let mut wanted = HashSet::new();
        for kind in self.collector.scope() {
            wanted.extend(policies.labels().into_iter().map(|(label, _)| Watch::Labelled(kind.clone(), label)));
        }
        for kind in policies.sound.iter().filter_map(|policy| catalog.get(&policy.kind)) {
            let of_kind = policies.sound.iter().filter(|policy| policy.kind == kind.id);
            let mut selectors: Vec<String> = of_kind.map(|policy| format!("{:?}", policy.selector)).collect();
            selectors.sort();
            wanted.insert(Watch::Owners(kind.clone(), selectors.concat()));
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
    }

    async fn index_kind(self: Arc<Self>, kind: Arc<Kind>, label: String, starting: Starting) -> Infallible {
        let (mut feed, mut starting) = (Feed::new(self.index.clone(), &label), Some(starting));
        let seen = SeenKind::of(&kind);
        let tell = |owner: &Uid, news| self.pass_on(owner, news, &seen);
        let sink = |change| match change {
            Change::Listing => feed.begin_list(),
            Change::Applied(object) => feed.apply(object, tell),
            Change::Removed(Object { uid, .. }) => feed.remove(&uid, tell),
            Change::Listed => {
                feed.end_list(tell);
                self.collector.health.succeeded(&kind);
                starting = None;
            }
            Change::ListFailed(failure) => {
                self.collector.health.failed(&kind, failure);
                starting = None;
            }
        };
        self.collector.cluster.follow(&kind, Some(&label), sink).await
    }

    /// A kind must be in the record before it can become unreadable, so that is not left to the next count.
    fn pass_on(&self, owner: &Uid, news: News, kind: &SeenKind) {
        if let Some(mailbox) = self.mailboxes.get(owner) {
            let _ = mailbox.send(news);
        } else if self.owners.contains_key(owner) {
            let is_own = matches!(&news, News::Seen(object) if object.controller().is_none_or(|uid| *uid == **owner));
            if is_own && self.record(owner).is_none_or(|record| !record.status.kinds.contains(kind)) {
                self.workers.wake(owner);
            } else {
                self.recount.insert(owner.clone());
            }
        }
    }

    async fn follow_owners(self: Arc<Self>, kind: Arc<Kind>, starting: Starting) -> Infallible {
        let mut starting = Some(starting);
        let mut unseen: Option<HashSet<Uid>> = None;
        let mut listed = |result| {
            self.owner_lists.insert(kind.id.clone(), result);
            self.policy_status.notify_one();
            starting = None;
        };
        let sink = |change: Change<Object>| match change {
            Change::Listing => {
                unseen = Some(self.owners.iter().filter(|o| o.kind.id == kind.id).map(|o| o.key().clone()).collect());
            }
            Change::Applied(object) => {
                let is_listed = unseen.as_mut().map(|unseen| unseen.remove(&object.uid)).is_some();
                self.see_owner(object, is_listed);
            }
            Change::Removed(object) => {
                let uid = object.uid.clone();
                self.see_owner(object, true);
                self.see_departure(&uid);
            }
            Change::Listed => {
                unseen.take().iter().flatten().for_each(|uid| self.see_departure(uid));
                listed(Ok(()));
            }
            Change::ListFailed(failure) => listed(Err(failure)),
        };
        // No selector: an object outside it may carry the finalizer, which must then come off.
        self.collector.cluster.follow(&kind, None, sink).await
    }

    /// `is_current` says that `object` wins even over a newer version.
    pub(super) fn see_owner(&self, mut object: Object, is_current: bool) {
        match self.owner(&object.uid) {
            Some(known) if !is_current && is_behind(&object.resource_version, &known.resource_version) => return,
            Some(known) => {
                // The built-in collector takes the `orphan` finalizer off before a worker is sure to see it.
                object.marks.keep_dependents |= known.is_terminating() && known.keeps_dependents();
                if *known == object {
                    return;
                }
            }
            None if object.has_finalizer(names::FINALIZER) => {}
            None if self
                .collector
                .policies
                .borrow()
                .governing(&object, &self.collector.settings.protection)
                .is_some() => {}
            None => return,
        }
        let uid = object.uid.clone();
        self.owners.insert(uid.clone(), object.into());
        self.workers.wake(&uid);
    }

    fn see_departure(&self, uid: &Uid) {
        if let Some((uid, last)) = self.owners.remove(uid) {
            self.departed.insert(uid.clone(), last);
            self.workers.wake(&uid);
        }
    }
}
