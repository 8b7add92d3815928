//! The cache of records, by their owner's UID and by its name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::is_behind;
use crate::api::{OwnerName, Record};
use crate::model::Uid;

#[derive(Default)]
pub(super) struct Records(Mutex<Maps>);

#[derive(Default)]
struct Maps {
    by_uid: HashMap<Uid, Arc<Record>>,
    /// By the owner's REF.
    by_name: HashMap<Box<str>, Vec<Uid>>,
    /// The version that the watch has shown last, of each record that has an [`Echo`].
    echoes: HashMap<Uid, watch::Sender<String>>,
}

impl Maps {
    fn insert(&mut self, record: Arc<Record>) {
        self.remove(&record.owner_uid);
        let namesakes = self.by_name.entry(record.owner.reference().into()).or_default();
        namesakes.reserve_exact(1);
        namesakes.push(record.owner_uid.clone());
        self.by_uid.insert(record.owner_uid.clone(), record);
    }

    fn remove(&mut self, owner: &str) {
        let Some(record) = self.by_uid.remove(owner) else { return };
        let name = record.owner.reference();
        let Some(namesakes) = self.by_name.get_mut(name.as_str()) else { return };
        namesakes.retain(|uid| **uid != *owner);
        if namesakes.is_empty() {
            self.by_name.remove(name.as_str());
        }
    }
}

impl Records {
    fn maps(&self) -> MutexGuard<'_, Maps> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, owner: &str) -> Option<Arc<Record>> {
        self.maps().by_uid.get(owner).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Record>> {
        self.maps().by_uid.values().cloned().collect()
    }

    pub fn owners(&self) -> Vec<Uid> {
        self.maps().by_uid.keys().cloned().collect()
    }

    pub fn namesakes(&self, name: &OwnerName) -> Vec<Arc<Record>> {
        let name = name.reference();
        let maps = self.maps();
        let owners = maps.by_name.get(name.as_str()).into_iter().flatten();
        owners.filter_map(|owner| maps.by_uid.get(owner)).cloned().collect()
    }

    pub fn insert(&self, record: Arc<Record>) {
        self.maps().insert(record);
    }

    /// For the answer to a write. The watch may have shown a later change before it came.
    pub fn insert_unless_behind(&self, record: Arc<Record>) {
        let mut maps = self.maps();
        let known = maps.by_uid.get(&record.owner_uid);
        if !known.is_some_and(|known| is_behind(&record.resource_version, &known.resource_version)) {
            maps.insert(record);
        }
    }

    pub fn remove(&self, owner: &str) {
        self.maps().remove(owner);
    }

    /// Call this before the write whose echo is wanted.
    pub fn listen_for_echo(&self, owner: &Uid) -> Echo<'_> {
        let (sender, shown) = watch::channel(String::new());
        self.maps().echoes.insert(owner.clone(), sender);
        Echo { records: self, owner: owner.clone(), shown }
    }

    /// Notes an event of the watch, after all earlier ones have been applied.
    pub fn echo(&self, record: &Record) {
        if let Some(sender) = self.maps().echoes.get(&record.owner_uid) {
            sender.send_replace(record.resource_version.clone());
        }
    }
}

/// Tells when the watch shows a write. A watch keeps the order of all writes to its kind, so the cache is then as good
/// as a consistent list from the moment of that write.
pub(super) struct Echo<'a> {
    records: &'a Records,
    owner: Uid,
    shown: watch::Receiver<String>,
}

impl Echo<'_> {
    /// Never returns if the watch is down, or has gone on to a later version unnoticed.
    pub async fn of(&mut self, written: &Record) {
        let was_shown = self.shown.wait_for(|version| *version == written.resource_version).await.is_ok();
        if !was_shown {
            std::future::pending().await
        }
    }
}

impl Drop for Echo<'_> {
    fn drop(&mut self) {
        self.records.maps().echoes.remove(&self.owner);
    }
}
