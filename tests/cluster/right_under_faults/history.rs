//! What really happened: every version of every object, from an administrator's watches of the server that stays up.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use futures::{AsyncBufReadExt, StreamExt};
use kube_tether::sandbox::{Api, collection_path};
use tokio::task::JoinSet;

use super::generator::seed_of;
use super::model::{Story, Version, revision};
use crate::support::*;

type Stories = BTreeMap<u64, Story>;

pub struct History {
    admin: Client,
    stories: Arc<Mutex<Stories>>,
    kinds: Mutex<Vec<Value>>,
    watches: Mutex<JoinSet<()>>,
}

impl History {
    pub fn new(admin: &Client, seeds: &[u64]) -> Self {
        let stories = Arc::new(Mutex::new(seeds.iter().map(|seed| (*seed, Story::default())).collect()));
        Self { admin: admin.clone(), stories, kinds: Mutex::default(), watches: Mutex::default() }
    }

    /// Records the objects of the kind of `like`, of which no seed has made one yet.
    pub fn follow(&self, like: &Value) {
        let path = collection_path(like);
        // The server's cache of a new kind starts with the first request, and cannot be watched from before its start.
        let probe = || http::Request::get(format!("{path}?watch=true&resourceVersion=0")).body(Vec::new()).unwrap();
        eventually("the watch cache", || block_on(self.admin.api.0.request_stream(probe())).map(drop));
        let from = revision(&self.admin.request("GET", &path, Value::Null).result().unwrap());
        let watch = watch(self.admin.api.clone(), like.clone(), from, self.stories.clone());
        self.watches.lock().unwrap().spawn_on(watch, RUNTIME.handle());
        self.kinds.lock().unwrap().push(like.clone());
    }

    pub fn stories(&self) -> MutexGuard<'_, Stories> {
        self.stories.lock().unwrap()
    }

    pub fn latest(&self, object: &Value) -> Option<Value> {
        self.stories().get(&seed(object)?)?.now().get(object.uid()).cloned()
    }

    /// Notes that the change which follows this version is a user's.
    pub fn changed_by_user(&self, object: &Value, ended: bool) {
        let mut stories = self.stories();
        let story = stories.entry(seed(object).unwrap()).or_default();
        story.users_changed.insert(revision(object));
        story.users_ended.extend(ended.then(|| object.uid().to_owned()));
    }

    pub fn released_by_user(&self, owner: &Value) {
        self.stories().get_mut(&seed(owner).unwrap()).unwrap().users_released.insert(owner.uid().to_owned());
    }

    /// Waits until the history agrees with consistent lists, and fails if a watch has had a gap.
    pub fn catch_up(&self) {
        for like in self.kinds.lock().unwrap().iter() {
            eventually(&format!("the history of {}", like.reference()), || {
                while let Some(ended) = self.watches.lock().unwrap().try_join_next() {
                    ended.expect("the history has a gap");
                }
                let reply = self.admin.request("GET", &collection_path(like), Value::Null);
                // A kind whose CRD has been deleted has no objects.
                let list = if reply.code == 404 { Value::Null } else { reply.result()? };
                let mut listed: Vec<u64> = list
                    .items("/items")
                    .iter()
                    .filter(|item| seed(item).is_some() || is_shared(like))
                    .map(revision)
                    .collect();
                let stories = self.stories();
                let known = stories.values().flat_map(|story| story.now().objects());
                let of_kind = |object: &&Value| object["kind"] == like["kind"] && object.group() == like.group();
                let mut known: Vec<u64> = known.filter(of_kind).map(revision).collect();
                listed.sort_unstable();
                known.sort_unstable();
                known.dedup();
                anyhow::ensure!(listed == known, "the list has the versions {listed:?}, and the history {known:?}");
                Ok(())
            });
        }
    }
}

fn seed(object: &Value) -> Option<u64> {
    seed_of(object.name()).or_else(|| seed_of(object.text("/spec/owner/name")))
}

/// Whether it is part of every seed's story.
fn is_shared(object: &Value) -> bool {
    matches!(object.text("/kind"), "CleanupPolicy" | "Safeguard")
}

/// Ends when the kind is no longer served.
async fn watch(api: Api, like: Value, mut from: u64, stories: Arc<Mutex<Stories>>) {
    let path = collection_path(&like);
    let is_shared = is_shared(&like);
    // The server sends a bookmark each minute, and one before a watch ends. So even a short run meets some.
    let timeout = if is_shared { "&timeoutSeconds=20" } else { "" };
    loop {
        let uri = format!("{path}?watch=true&allowWatchBookmarks=true&resourceVersion={from}{timeout}");
        let mut lines = match api.0.request_stream(http::Request::get(uri).body(Vec::new()).unwrap()).await {
            Ok(stream) => Box::pin(stream.lines()),
            Err(kube::Error::Api(status)) if status.code == 404 => return,
            Err(error) => panic!("cannot watch {path}: {error}"),
        };
        while let Some(Ok(line)) = lines.next().await {
            let mut event: Value = serde_json::from_str(&line).unwrap();
            let object = event["object"].take().with(json!({"metadata": {"managedFields": null}}));
            assert!(event["type"] != "ERROR", "the watch of {path} broke: {object}");
            from = revision(&object);
            // A bookmark has the kind of the watch, but is no object.
            if event["type"] == "BOOKMARK" {
                continue;
            }
            let own = seed(&object);
            let version = Version { revision: from, seen: Instant::now(), gone: event["type"] == "DELETED", object };
            let mut stories = stories.lock().unwrap();
            let told = stories.iter_mut().filter(|(seed, _)| is_shared || own == Some(**seed));
            told.for_each(|(_, story)| story.add(version.clone()));
        }
    }
}
