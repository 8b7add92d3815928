//! Turns a new list into the difference from what a cache holds. A watch that starts again reports no deletes.

use std::collections::HashSet;
use std::hash::Hash;

/// While a list is under way, the keys that it has not brought yet.
pub struct Relist<K>(Option<HashSet<K>>);

impl<K> Default for Relist<K> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: Eq + Hash> Relist<K> {
    pub fn begin(&mut self, cached: impl IntoIterator<Item = K>) {
        self.0 = Some(cached.into_iter().collect());
    }

    /// Notes that `key` exists, and returns whether a list says so. A list is the truth even if its versions are older
    /// than the cache's: the cluster may have been restored.
    pub fn see(&mut self, key: &K) -> bool {
        self.0.as_mut().map(|unseen| unseen.remove(key)).is_some()
    }

    /// The keys that are gone.
    pub fn end(&mut self) -> impl Iterator<Item = K> + use<K> {
        self.0.take().into_iter().flatten()
    }
}
