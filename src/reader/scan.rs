//! Lists many kinds, a page of metadata at a time. Of most objects only a few bytes are kept.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::StreamExt;

use crate::cluster::{Decode, Failure};
use crate::findings::owner_references::Scanned;
use crate::model::{GroupKind, Kind, Object};
use crate::reader::Reader;

const LISTS_AT_ONCE: usize = 8;
/// The pauses before a list that has failed is tried again.
const RETRIES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(500)];

/// Is told how many lists are done, out of how many.
pub type OnProgress<'a> = &'a (dyn Fn(usize, usize) + Sync);

#[derive(Default)]
pub struct Scan {
    /// Those that were asked for.
    pub objects: Vec<Arc<Object>>,
    pub count: usize,
    /// The kinds whose list failed, and why.
    pub unreadable: BTreeMap<String, String>,
    /// Those of the unreadable kinds that were listed in the one namespace that the caller may read.
    pub partial: BTreeSet<String>,
    kinds: HashSet<GroupKind>,
    fallback: Option<String>,
    /// The namespace of every object, by a hash of its UID. A collision could only make a dead owner look alive.
    homes: HashMap<u64, Arc<str>>,
    namespaces: HashSet<Arc<str>>,
    hasher: RandomState,
}

/// Why a kind could not be listed everywhere.
pub struct Unlisted {
    pub failure: Failure,
    /// Whether it was listed in the one namespace that the caller may read.
    is_partial: bool,
}

impl Scan {
    /// Where the object with `uid` is, if it was seen. It is empty at cluster scope.
    pub fn namespace_of(&self, uid: &str) -> Option<&str> {
        self.homes.get(&self.hasher.hash_one(uid)).map(|namespace| &**namespace)
    }

    pub fn note_hidden(&mut self, kinds: Vec<String>) {
        let why = "it is registered but not served; check its APIService, or its CRD's versions";
        self.unreadable.extend(kinds.into_iter().map(|kind| (kind, why.to_owned())));
    }

    pub fn note_unlisted(&mut self, kind: &Kind, unlisted: Unlisted) {
        self.unreadable.insert(kind.id.to_string(), unlisted.failure.to_string());
        if unlisted.is_partial {
            self.partial.insert(kind.id.to_string());
        } else {
            self.partial.remove(&kind.id.to_string());
        }
    }

    /// The namespace in which to list `kind` after the `failure` to list it everywhere.
    pub fn fallback<'a>(namespace: Option<&'a str>, kind: &Kind, failure: &Failure) -> Option<&'a str> {
        if kind.namespaced && matches!(failure, Failure::Forbidden(_)) { namespace } else { None }
    }

    /// Returns whether `object` is new. A second label, or a second try, brings an object again.
    fn add(&mut self, object: &Object) -> bool {
        let namespace = match self.namespaces.get(&*object.namespace) {
            Some(known) => known.clone(),
            None => Arc::from(&*object.namespace),
        };
        self.namespaces.insert(namespace.clone());
        let is_new = self.homes.insert(self.hasher.hash_one(&*object.uid), namespace).is_none();
        self.count += usize::from(is_new);
        is_new
    }
}

impl Scanned for Scan {
    fn namespace_of(&self, uid: &str) -> Option<&str> {
        Self::namespace_of(self, uid)
    }

    fn has_listed(&self, kind: &GroupKind, namespace: &str) -> bool {
        let name = kind.to_string();
        let is_listed_there = self.partial.contains(&name) && self.fallback.as_deref() == Some(namespace);
        self.kinds.contains(kind) && (is_listed_there || !self.unreadable.contains_key(&name))
    }
}

impl Reader {
    pub async fn scan(
        &self,
        kinds: &[Arc<Kind>],
        selectors: &[Option<&str>],
        wanted: &(dyn Fn(&Object) -> bool + Sync),
        progress: OnProgress<'_>,
    ) -> Scan {
        self.scan_keeping(kinds, None, selectors, &mut |object| Some(object).filter(wanted), progress).await
    }

    /// `keep` is handed each object once, and returns what is to be kept of it. A kind that may not be listed everywhere
    /// is listed in the namespace `fallback`.
    pub async fn scan_keeping(
        &self,
        kinds: &[Arc<Kind>],
        fallback: Option<&str>,
        selectors: &[Option<&str>],
        keep: &mut (dyn FnMut(Object) -> Option<Object> + Send),
        progress: OnProgress<'_>,
    ) -> Scan {
        let scan = Scan {
            kinds: kinds.iter().map(|kind| kind.id.clone()).collect(),
            fallback: fallback.map(str::to_owned),
            ..Scan::default()
        };
        let shared = Mutex::new((scan, keep));
        let add = |object: Object| {
            let (scan, keep) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
            if scan.add(&object) {
                scan.objects.extend(keep(object).map(Arc::new));
            }
        };
        let mut lists = Vec::new();
        for kind in kinds {
            for selector in selectors {
                lists.push(async move { (kind, self.list_patiently(kind, fallback, *selector, add).await) });
            }
        }
        let total = lists.len();
        let mut failed = Vec::new();
        let mut results = futures::stream::iter(lists).buffer_unordered(LISTS_AT_ONCE).enumerate();
        while let Some((done, (kind, result))) = results.next().await {
            failed.extend(result.err().map(|unlisted| (kind, unlisted)));
            progress(done + 1, total);
        }
        drop(results);
        let (mut scan, _) = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        for (kind, unlisted) in failed {
            scan.note_unlisted(kind, unlisted);
        }
        scan
    }

    /// Hands `each` the objects of `kind`, some of them twice if a list has to be tried again. A kind that may not be
    /// listed everywhere is listed in the namespace `fallback`.
    pub async fn list_patiently<T: Decode + Send>(
        &self,
        kind: &Arc<Kind>,
        fallback: Option<&str>,
        selector: Option<&str>,
        mut each: impl FnMut(T) + Send,
    ) -> Result<(), Unlisted> {
        let Err(failure) = self.list_with_retries(kind, "", selector, &mut each).await else { return Ok(()) };
        // A CRD that has been deleted since discovery has no objects.
        if matches!(failure, Failure::NotServed(_))
            && self.rediscover().await.is_ok_and(|catalog| !catalog.may_have(&kind.id))
        {
            return Ok(());
        }
        let is_partial = match Scan::fallback(fallback, kind, &failure) {
            Some(namespace) => self.list_with_retries(kind, namespace, selector, &mut each).await.is_ok(),
            None => false,
        };
        Err(Unlisted { failure, is_partial })
    }

    async fn list_with_retries<T: Decode + Send>(
        &self,
        kind: &Arc<Kind>,
        namespace: &str,
        selector: Option<&str>,
        each: &mut (impl FnMut(T) + Send),
    ) -> Result<(), Failure> {
        let mut pauses = RETRIES.into_iter();
        while let Err(failure) = self.cluster.list(kind, namespace, selector, &mut *each).await {
            let is_hiccup =
                failure.is_transient() && !matches!(failure, Failure::TimedOut(_) | Failure::Throttled { .. });
            match pauses.next() {
                Some(pause) if is_hiccup => tokio::time::sleep(pause).await,
                _ => return Err(failure),
            }
        }
        Ok(())
    }
}
