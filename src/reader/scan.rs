//! Lists many kinds, a page of metadata at a time. Of most objects only a few bytes are kept.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;

use crate::cluster::Failure;
use crate::model::{Kind, Object};
use crate::reader::Reader;

const LISTS_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Scan {
    /// Those that were asked for.
    pub objects: Vec<Arc<Object>>,
    pub count: usize,
    /// The kinds whose list failed, and why.
    pub unreadable: BTreeMap<String, String>,
    /// Those of the unreadable kinds that were listed in the one namespace that the caller may read.
    pub partial: BTreeSet<String>,
    /// The namespace of every object, by a hash of its UID. A collision could only make a dead owner look alive.
    homes: HashMap<u64, Rc<str>>,
    namespaces: HashSet<Rc<str>>,
    hasher: RandomState,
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

    /// The namespace in which to list `kind` after the `failure` to list it everywhere.
    pub fn fallback<'a>(namespace: Option<&'a str>, kind: &Kind, failure: &Failure) -> Option<&'a str> {
        namespace.filter(|_| kind.namespaced && matches!(failure, Failure::Forbidden(_)))
    }

    /// A second label, or a second try, brings an object again.
    fn add(&mut self, object: Object, keep: &dyn Fn(Object) -> Option<Object>) {
        let namespace =
            self.namespaces.get(&*object.namespace).cloned().unwrap_or_else(|| Rc::from(&*object.namespace));
        self.namespaces.insert(namespace.clone());
        if self.homes.insert(self.hasher.hash_one(&*object.uid), namespace).is_none() {
            self.count += 1;
            self.objects.extend(keep(object).map(Arc::new));
        }
    }
}

impl Reader {
    pub async fn scan(
        &self,
        kinds: &[Arc<Kind>],
        selectors: &[Option<&str>],
        wanted: &dyn Fn(&Object) -> bool,
        progress: &dyn Fn(usize, usize),
    ) -> Scan {
        self.scan_keeping(kinds, None, selectors, &|object| wanted(&object).then_some(object), progress).await
    }

    /// `keep` is handed each object once, and returns what is to be kept of it. A kind that may not be listed everywhere
    /// is listed in `namespace`.
    pub async fn scan_keeping(
        &self,
        kinds: &[Arc<Kind>],
        namespace: Option<&str>,
        selectors: &[Option<&str>],
        keep: &dyn Fn(Object) -> Option<Object>,
        progress: &dyn Fn(usize, usize),
    ) -> Scan {
        let scan = RefCell::new(Scan::default());
        let add = |object: Object| scan.borrow_mut().add(object, keep);
        let list_in = async |kind: &Arc<Kind>, namespace: &str, selector: Option<&str>| {
            let mut pauses = [50, 500].into_iter().map(Duration::from_millis);
            while let Err(failure) = self.cluster.list(kind, namespace, selector, add).await {
                let is_hiccup =
                    failure.is_transient() && !matches!(failure, Failure::TimedOut(_) | Failure::Throttled { .. });
                tokio::time::sleep(pauses.next().filter(|_| is_hiccup).ok_or(failure)?).await;
            }
            Ok(())
        };
        let list = async |(kind, selector): (&Arc<Kind>, &Option<&str>)| {
            let Err(failure): Result<(), Failure> = list_in(kind, "", *selector).await else { return };
            scan.borrow_mut().unreadable.insert(kind.id.to_string(), failure.to_string());
            if let Some(namespace) = Scan::fallback(namespace, kind, &failure)
                && list_in(kind, namespace, *selector).await.is_ok()
            {
                scan.borrow_mut().partial.insert(kind.id.to_string());
            }
        };
        let lists = kinds.iter().flat_map(|kind| selectors.iter().map(move |selector| (kind, selector)));
        let done = futures::stream::iter(lists).map(list).buffer_unordered(LISTS_AT_ONCE).enumerate();
        done.for_each(async |(done, ())| progress(done + 1, kinds.len() * selectors.len())).await;
        scan.into_inner()
    }
}
