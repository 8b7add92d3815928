//! Labelled objects by owner. It only nominates: live reads and preconditions decide.
//!
//! Each watch owns a [`Feed`], which turns its events, and each of its relists, into changes to the shared [`Index`].

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use dashmap::DashMap;
use dashmap::mapref::entry::Entry;

use crate::model::{Object, Uid};

/// An object is entered once for each label by which it names an owner, so the feed is part of the key.
type Members = HashMap<(u32, Uid), Arc<Object>>;

#[derive(Default)]
pub struct Index {
    owners: DashMap<Uid, Members>,
    feeds: AtomicU32,
}

/// A change to what carries one owner's label.
#[derive(Clone, Debug, PartialEq)]
pub enum News {
    Seen(Arc<Object>),
    /// The object with this UID was deleted or relabelled.
    Left(Uid),
}

impl Index {
    pub fn objects(&self, owner: &str) -> Vec<Arc<Object>> {
        self.owners.get(owner).map(|members| members.values().cloned().collect()).unwrap_or_default()
    }

    pub fn has(&self, owner: &str) -> bool {
        self.owners.contains_key(owner)
    }

    pub fn owners(&self) -> Vec<Uid> {
        self.owners.iter().map(|entry| entry.key().clone()).collect()
    }

    pub fn object_count(&self) -> usize {
        self.owners.iter().map(|entry| entry.len()).sum()
    }
}

/// What one watch, of one kind and one label, has put into the index. Dropping it takes all of that out.
pub struct Feed {
    index: Arc<Index>,
    id: u32,
    label: String,
    /// For each object, its owner and the list in which it was last seen.
    entries: HashMap<Uid, (Uid, u32)>,
    list: u32,
}

impl Feed {
    pub fn new(index: Arc<Index>, label: &str) -> Self {
        let id = index.feeds.fetch_add(1, Ordering::Relaxed);
        Self { index, id, label: label.to_owned(), entries: HashMap::new(), list: 0 }
    }

    pub fn begin_list(&mut self) {
        self.list = self.list.wrapping_add(1);
    }

    /// Removes what the list that has just ended did not have.
    pub fn end_list(&mut self, mut tell: impl FnMut(&Uid, News)) {
        let stale: Vec<Uid> =
            self.entries.iter().filter(|(_, e)| e.1 != self.list).map(|(uid, _)| uid.clone()).collect();
        stale.iter().for_each(|uid| self.remove(uid, &mut tell));
    }

    pub fn apply(&mut self, object: Object, mut tell: impl FnMut(&Uid, News)) {
        let named = object.owner(&self.label);
        if self.entries.get(&object.uid).is_some_and(|(owner, _)| named != Some(owner)) {
            self.remove(&object.uid, &mut tell);
        }
        let Some(named) = named else { return };
        let (owner, news) = {
            let entry = self.index.owners.entry(named.into());
            // All of an owner's entries share one copy of its UID.
            let mut members = entry.or_default();
            let owner = members.key().clone();
            let key = (self.id, object.uid.clone());
            self.entries.insert(object.uid.clone(), (owner.clone(), self.list));
            if members.get(&key).is_some_and(|old| **old == object) {
                return;
            }
            let object = Arc::new(object);
            members.insert(key, object.clone());
            (owner, News::Seen(object))
        };
        tell(&owner, news);
    }

    pub fn remove(&mut self, uid: &Uid, mut tell: impl FnMut(&Uid, News)) {
        let Some((owner, _)) = self.entries.remove(uid) else { return };
        if self.entries.len() * 8 < self.entries.capacity() {
            self.entries.shrink_to_fit();
        }
        if let Entry::Occupied(mut members) = self.index.owners.entry(owner.clone()) {
            members.get_mut().remove(&(self.id, uid.clone()));
            if members.get().is_empty() {
                members.remove();
            }
        }
        tell(&owner, News::Left(uid.clone()));
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.begin_list();
        self.end_list(|_, _| {});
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
        (index.clone(), Feed::new(index, "owner"))
    }

    #[test]
    fn a_relabelled_object_leaves_its_old_owner() {
        let (index, mut feed) = feed();
        feed.apply(labelled("x", "a"), |_, _| {});
        let mut told = Vec::new();
        feed.apply(labelled("x", "b"), |owner, news| told.push((owner.to_string(), news)));
        assert_eq!(told, [("a".into(), News::Left("x".into())), ("b".into(), News::Seen(labelled("x", "b").into()))]);
        assert_eq!(index.owners(), ["b".into()]);
    }

    #[test]
    fn a_relist_is_applied_as_a_difference() {
        let (index, mut feed) = feed();
        ["x", "y"].into_iter().for_each(|uid| feed.apply(labelled(uid, "a"), |_, _| {}));
        let mut told = Vec::new();
        feed.begin_list();
        feed.apply(labelled("x", "a"), |_, news| told.push(news));
        assert_eq!(index.object_count(), 2);
        feed.end_list(|_, news| told.push(news));
        assert_eq!(told, [News::Left("y".into())]);
    }

    #[test]
    fn an_empty_label_or_a_dropped_feed_leaves_nothing() {
        let (index, mut feed) = feed();
        feed.apply(labelled("x", ""), |_, _| {});
        assert!(index.owners().is_empty());
        feed.apply(labelled("x", "a"), |_, _| {});
        drop(feed);
        assert!(index.owners().is_empty());
    }
}
