//! Objects by the owner that they name. It only nominates: live reads and preconditions decide.
//!
//! Each watch owns a [`Feed`], which turns its events into changes to the shared [`Index`].

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use dashmap::DashMap;
use dashmap::mapref::entry::Entry;

use crate::model::{Object, OwnerKey, OwnerLink, Relist, Uid};

/// An object is entered once for each link by which it names an owner, so the feed is part of the key.
type Members = HashMap<(u32, Uid), Arc<Object>>;

#[derive(Default)]
pub struct Index {
    owners: DashMap<OwnerKey, Members>,
    feeds: AtomicU32,
}

/// A change to what names one owner.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Seen(Arc<Object>),
    /// It was deleted, or no longer names the owner. This is how it was last.
    Left(Arc<Object>),
}

impl Change {
    pub fn object(&self) -> &Arc<Object> {
        let (Self::Seen(object) | Self::Left(object)) = self;
        object
    }
}

impl Index {
    /// What names any of `owners`, each object once.
    pub fn objects<'a>(&self, owners: impl IntoIterator<Item = &'a OwnerKey>) -> Vec<Arc<Object>> {
        let mut owners: Vec<&OwnerKey> = owners.into_iter().collect();
        owners.dedup();
        let mut objects: Vec<Arc<Object>> = Vec::new();
        for members in owners.iter().filter_map(|owner| self.owners.get(*owner)) {
            objects.extend(members.values().cloned());
        }
        objects.sort_unstable_by(|a, b| a.uid.cmp(&b.uid));
        objects.dedup_by(|a, b| a.uid == b.uid && a.kind.id == b.kind.id);
        objects
    }

    pub fn has(&self, owner: &str) -> bool {
        self.owners.contains_key(owner)
    }

    pub fn owners(&self) -> Vec<OwnerKey> {
        self.owners.iter().map(|entry| entry.key().clone()).collect()
    }

    pub fn object_count(&self) -> usize {
        self.owners.iter().map(|entry| entry.len()).sum()
    }
}

/// What one watch, of one kind and one link, has put into the index. Dropping it takes all of that out.
pub struct Feed {
    index: Arc<Index>,
    id: u32,
    link: OwnerLink,
    /// Each object's owner.
    entries: HashMap<Uid, OwnerKey>,
    relist: Relist<Uid>,
}

impl Feed {
    pub fn new(index: Arc<Index>, link: OwnerLink) -> Self {
        let id = index.feeds.fetch_add(1, Ordering::Relaxed);
        Self { index, id, link, entries: HashMap::new(), relist: Relist::default() }
    }

    pub fn begin_list(&mut self) {
        self.relist.begin(self.entries.keys().cloned());
    }

    /// Removes what the list that has just ended did not have, and returns it with its owner.
    pub fn end_list(&mut self) -> Vec<(OwnerKey, Arc<Object>)> {
        self.relist.end().filter_map(|uid| self.remove(&uid)).collect()
    }

    /// `tell` also gets the object as it was before, if it has stayed with its owner.
    pub fn apply(&mut self, object: Object, mut tell: impl FnMut(&OwnerKey, Change, Option<Arc<Object>>)) {
        self.relist.see(&object.uid);
        let named = self.link.owner_of(&object);
        if self.entries.get(&object.uid).is_some_and(|owner| named.as_deref() != Some(owner))
            && let Some((owner, last)) = self.remove(&object.uid)
        {
            tell(&owner, Change::Left(last), None);
        }
        let Some(named) = named else { return };
        let mut members = self.index.owners.entry((*named).into()).or_default();
        // All of an owner's entries share one copy of its key.
        let owner = members.key().clone();
        let key = (self.id, object.uid.clone());
        if members.get(&key).is_some_and(|before| **before == object) {
            return;
        }
        self.entries.insert(object.uid.clone(), owner.clone());
        let object = Arc::new(object);
        let before = members.insert(key, object.clone());
        drop(members);
        tell(&owner, Change::Seen(object), before);
    }

    /// Returns the object as it was last, with its owner.
    pub fn remove(&mut self, uid: &Uid) -> Option<(OwnerKey, Arc<Object>)> {
        let owner = self.entries.remove(uid)?;
        if self.entries.len() * 8 < self.entries.capacity() {
            self.entries.shrink_to_fit();
        }
        let Entry::Occupied(mut members) = self.index.owners.entry(owner.clone()) else { return None };
        let last = members.get_mut().remove(&(self.id, uid.clone()));
        if members.get().is_empty() {
            members.remove();
        }
        Some((owner, last?))
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.begin_list();
        self.end_list();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    fn labelled(uid: &str, owner: &str) -> Object {
        let kind = Arc::new(Kind::known("v1", "ConfigMap", "configmaps", true));
        Object { labels: [("owner", owner)].into_iter().collect(), ..Object::new(kind, "ns", uid, uid) }
    }

    fn feed() -> (Arc<Index>, Feed) {
        let index = Arc::new(Index::default());
        (index.clone(), Feed::new(index, OwnerLink::Uid("owner".into())))
    }

    #[test]
    fn a_relabelled_object_leaves_its_old_owner() {
        let (index, mut feed) = feed();
        feed.apply(labelled("x", "a"), |_, _, _| {});
        let mut told = Vec::new();
        feed.apply(labelled("x", "b"), |owner, change, _| told.push((owner.to_string(), change)));
        let left = Change::Left(labelled("x", "a").into());
        let seen = Change::Seen(labelled("x", "b").into());
        assert_eq!(told, [("a".into(), left), ("b".into(), seen)]);
        assert_eq!(index.owners(), ["b".into()]);
    }

    #[test]
    fn a_relist_is_applied_as_a_difference() {
        let (index, mut feed) = feed();
        ["x", "y"].into_iter().for_each(|uid| feed.apply(labelled(uid, "a"), |_, _, _| {}));
        feed.begin_list();
        feed.apply(labelled("x", "a"), |_, change, _| panic!("{change:?}"));
        assert_eq!(index.object_count(), 2);
        assert_eq!(feed.end_list(), [("a".into(), labelled("y", "a").into())]);
    }

    #[test]
    fn an_empty_label_or_a_dropped_feed_leaves_nothing() {
        let (index, mut feed) = feed();
        feed.apply(labelled("x", ""), |_, _, _| {});
        assert!(index.owners().is_empty());
        feed.apply(labelled("x", "a"), |_, _, _| {});
        drop(feed);
        assert!(index.owners().is_empty());
    }
}
