//! Rounds of consistent lists. All who are waiting when a round begins share it.
//!
//! There are three lanes, so that a look at one kind never waits for a round over all of them, and neither waits for a
//! look into Namespaces.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use super::Reader;
use super::health::Trouble;
use crate::api::{Blocker, SeenKind};
use crate::cluster::{Cluster, Failure};
use crate::model::{Catalog, GroupKind, Kind, Kinds, Object, OwnerKey, OwnerLink};

/// In each lane.
const LISTS_AT_ONCE: usize = 16;
/// A lane may be at work half of the time, and save up this much allowance.
const SAVED_ALLOWANCE: Duration = Duration::from_secs(4);
/// How long routine queries wait for those of the other owners, which are due at the same time.
const GATHER_ROUTINE: Duration = Duration::from_millis(100);

pub type Filter = Arc<dyn Fn(&Object) -> bool + Send + Sync>;

pub enum Target {
    /// What names this owner in this way.
    Naming(OwnerLink, OwnerKey),
    /// What `wanted` picks in one namespace, or everywhere if that is empty.
    Within { namespace: Box<str>, selector: Option<String>, wanted: Filter },
}

pub struct Query {
    pub kinds: Kinds,
    pub targets: Vec<Target>,
    /// The kinds of which it matters why they are not served.
    pub needed: Vec<SeenKind>,
    pub is_routine: bool,
}

impl Query {
    pub fn new(kinds: Kinds, targets: Vec<Target>) -> Self {
        Self { kinds, targets, needed: Vec::new(), is_routine: false }
    }

    fn lane(&self) -> usize {
        match &self.kinds {
            _ if self.targets.iter().any(|target| matches!(target, Target::Within { .. })) => 0,
            Kinds::Only(few) if few.len() <= LISTS_AT_ONCE => 1,
            _ => 2,
        }
    }
}

/// What lists found that began after the query was made.
pub struct Round {
    pub objects: Vec<Arc<Object>>,
    /// The kinds whose list failed.
    pub troubles: Vec<Trouble>,
    pub view: Arc<View>,
}

/// What is the same for all who share a round.
pub struct View {
    pub catalog: Arc<Catalog>,
    /// The needed kinds that are not served, and are not confirmed to be removed.
    pub unserved: HashMap<GroupKind, (Kind, Blocker)>,
    /// When each list ended.
    pub listed: Vec<(Arc<Kind>, Instant)>,
}

type Request = (Query, oneshot::Sender<Result<Round, Failure>>);

#[derive(Default)]
struct Lane {
    waiting: Vec<Request>,
    is_running: bool,
    /// The time up to which the allowance is spent.
    spent: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Rounds {
    lanes: [Mutex<Lane>; 3],
    busy: Arc<()>,
}

impl Rounds {
    fn lane(&self, lane: usize) -> MutexGuard<'_, Lane> {
        self.lanes[lane].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One request to the server, and who gets what it finds: by the owner that an object names, or by its namespace.
struct List<'a> {
    kind: Arc<Kind>,
    link: Option<&'a OwnerLink>,
    selector: Option<String>,
    receivers: HashMap<&'a str, Vec<(usize, Option<&'a Filter>)>>,
}

/// Objects, each with the query that it is for. `None` if the list is to be made for each namespace by itself.
type Found = Option<Result<Vec<(usize, Arc<Object>)>, Trouble>>;

impl Reader {
    /// Counts as a cleanup that will soon ask for a round, until the result is dropped.
    pub fn expect_a_round(&self) -> Arc<()> {
        self.rounds.busy.clone()
    }

    /// The more cleanups are at work, the more of them it pays to gather for the next read.
    pub(super) fn time_to_gather(&self) -> Duration {
        let others = Arc::strong_count(&self.rounds.busy).saturating_sub(2).min(500) as u32;
        Duration::from_millis(2) * others
    }

    pub async fn round(&self, query: Query) -> Result<Round, Failure> {
        let (reply, answer) = oneshot::channel();
        let number = query.lane();
        {
            let mut lane = self.rounds.lane(number);
            lane.waiting.push((query, reply));
            if !std::mem::replace(&mut lane.is_running, true) {
                tokio::spawn(self.clone().run_lane(number));
            }
        }
        answer.await.unwrap_or(Err(Failure::Fenced))
    }

    async fn run_lane(self, number: usize) {
        loop {
            let is_routine = {
                let mut lane = self.rounds.lane(number);
                lane.waiting.retain(|(_, reply)| !reply.is_closed());
                lane.is_running = !lane.waiting.is_empty();
                if !lane.is_running {
                    return;
                }
                lane.waiting.iter().all(|(query, _)| query.is_routine)
            };
            if is_routine {
                sleep(GATHER_ROUTINE).await;
            }
            let requests = std::mem::take(&mut self.rounds.lane(number).waiting);
            let (queries, replies): (Vec<_>, Vec<_>) = requests.into_iter().unzip();
            let began = Instant::now();
            let mut busy = Duration::ZERO;
            match self.list_all(&queries, &mut busy).await {
                Ok(rounds) => replies.into_iter().zip(rounds).for_each(|(reply, round)| drop(reply.send(Ok(round)))),
                Err(failure) => replies.into_iter().for_each(|reply| drop(reply.send(Err(failure.clone())))),
            }
            drop(queries);
            let spent = {
                let mut lane = self.rounds.lane(number);
                let spent = lane.spent.map_or(began, |spent| spent.max(began)) + busy.min(began.elapsed()) * 2;
                *lane.spent.insert(spent)
            };
            let next =
                (Instant::now() + self.time_to_gather()).max(spent.checked_sub(SAVED_ALLOWANCE).unwrap_or(began));
            sleep_until(next).await;
        }
    }

    /// Adds to `busy` the time that the server spent on lists that succeeded.
    async fn list_all(&self, queries: &[Query], busy: &mut Duration) -> Result<Vec<Round>, Failure> {
        let known = self.catalog();
        let is_known = |query: &Query| matches!(&query.kinds, Kinds::Only(all) if all.iter().all(|kind| known.get(kind).is_some()));
        let catalog = if queries.iter().all(is_known) { known } else { self.rediscover().await? };
        let mut kinds = self.exclusions().scope(&catalog).into_iter();
        let mut pending = VecDeque::new();
        let mut running = FuturesUnordered::new();
        let mut results: Vec<(Vec<Arc<Object>>, Vec<Trouble>)> = queries.iter().map(|_| Default::default()).collect();
        let mut listed = Vec::new();
        let mut is_outdated = false;
        loop {
            while running.len() < LISTS_AT_ONCE {
                match pending.pop_front() {
                    Some(list) => running.push(self.make(list)),
                    None if let Some(kind) = kinds.next() => pending.extend(lists_of(&kind, queries)),
                    None => break,
                }
            }
            let Some((list, found, took)) = running.next().await else { break };
            match found {
                None => pending.extend(list.by_namespace()),
                Some(Ok(found)) => {
                    *busy += took;
                    listed.push((list.kind, Instant::now()));
                    found.into_iter().for_each(|(query, object)| results[query].0.push(object));
                }
                Some(Err(trouble)) => {
                    is_outdated |= matches!(trouble.failure, Failure::NotServed(_)) && !trouble.lasting;
                    list.receivers.values().flatten().for_each(|(query, _)| results[*query].1.push(trouble.clone()));
                }
            }
        }
        // Most likely a CRD has been deleted.
        let catalog = if is_outdated { self.rediscover().await? } else { catalog };
        let needed: BTreeSet<&SeenKind> = queries.iter().flat_map(|query| &query.needed).collect();
        let view = Arc::new(View { unserved: self.unserved(needed, &catalog).await, catalog, listed });
        let round = |(objects, mut troubles): (_, Vec<Trouble>)| {
            troubles.retain(|trouble| view.catalog.get(&trouble.kind.id).is_some());
            Round { objects, troubles, view: view.clone() }
        };
        Ok(results.into_iter().map(round).collect())
    }

    async fn make<'a>(&self, list: List<'a>) -> (List<'a>, Found, Duration) {
        let began = Instant::now();
        let selector = list.selector.as_deref();
        // Rounds have a bound of their own, and must not wait behind the owners that they serve.
        let cluster = self.cluster.unqueued();
        // The receivers of a list by link are owners, not namespaces.
        let mut namespaces = list.receivers.keys().take(if list.link.is_some() { 0 } else { 2 });
        let found = match (namespaces.next(), namespaces.next()) {
            (Some(namespace), None) => {
                Some(self.list_with(&cluster, &list.kind, (namespace, selector), |object| list.deal(object)).await)
            }
            // One list serves many Namespaces, unless the kind has too many objects elsewhere.
            (Some(_), Some(_)) if !list.receivers.contains_key("") => {
                let few = if self.health.hopeless(&list.kind).is_some() {
                    None
                } else {
                    cluster.list_if_few(&list.kind, "", selector).await
                };
                few.map(|objects| Ok(objects.into_iter().flat_map(|object| list.deal(object)).collect()))
            }
            _ => Some(self.list_with(&cluster, &list.kind, ("", selector), |object| list.deal(object)).await),
        };
        (list, found, began.elapsed())
    }

    /// Lists a kind everywhere and outside any round, and keeps what `pick` makes of each object.
    pub(super) async fn list_kind<T>(
        &self,
        kind: &Arc<Kind>,
        pick: impl Fn(Object) -> Vec<T>,
    ) -> Result<Vec<T>, Trouble> {
        self.list_with(&self.cluster, kind, ("", None), pick).await
    }

    /// It rides out a hiccup, and does not try a kind that is known to be down.
    async fn list_with<T>(
        &self,
        cluster: &Cluster,
        kind: &Arc<Kind>,
        (namespace, selector): (&str, Option<&str>),
        pick: impl Fn(Object) -> Vec<T>,
    ) -> Result<Vec<T>, Trouble> {
        if let Some(trouble) = self.health.hopeless(kind) {
            return Err(trouble);
        }
        let cluster = cluster.clone().impatient();
        let mut retries = 0..2;
        let is_narrow = selector.is_some() || !namespace.is_empty();
        let deadline = if is_narrow { self.health.deadline(kind) } else { None };
        loop {
            let mut picked = Vec::new();
            let trouble = match cluster
                .list_within(deadline, kind, namespace, selector, |object| picked.extend(pick(object)))
                .await
            {
                Ok(_) if !namespace.is_empty() => return Ok(picked),
                Ok(_) => {
                    self.health.succeeded(kind);
                    return Ok(picked);
                }
                Err(failure) => self.health.failed_with(kind, selector, failure),
            };
            let pause = trouble.failure.retry_after();
            if trouble.lasting
                || !trouble.failure.is_transient()
                || pause > Duration::from_secs(1)
                || retries.next().is_none()
            {
                return Err(trouble);
            }
            sleep(pause.max(Duration::from_millis(25))).await;
        }
    }
}

/// The lists of `kind` that answer `queries`: one for each link, and one for each selector.
fn lists_of<'a>(kind: &Arc<Kind>, queries: &'a [Query]) -> Vec<List<'a>> {
    let mut lists: BTreeMap<_, HashMap<&str, Vec<_>>> = BTreeMap::new();
    for (number, query) in queries.iter().enumerate().filter(|(_, query)| query.kinds.includes(&kind.id)) {
        for target in &query.targets {
            let (list, key, filter) = match target {
                Target::Naming(link, owner) => ((Some(link), None), &**owner, None),
                Target::Within { namespace, .. } if !kind.namespaced && !namespace.is_empty() => continue,
                Target::Within { namespace, selector, wanted } => {
                    ((None, selector.as_ref()), &**namespace, Some(wanted))
                }
            };
            lists.entry(list).or_default().entry(key).or_default().push((number, filter));
        }
    }
    let list = |((link, selector), receivers): ((Option<&'a OwnerLink>, Option<&String>), HashMap<&'a str, _>)| {
        let selector = link.map(|link| link.selector_for(receivers.keys().copied())).or(selector.cloned());
        List { kind: kind.clone(), link, selector, receivers }
    };
    lists.into_iter().map(list).collect()
}

impl List<'_> {
    /// The selector is checked again here: a server may ignore it.
    fn deal(&self, object: Object) -> Vec<(usize, Arc<Object>)> {
        let receivers = match self.link {
            Some(link) => [link.owner_of(&object).and_then(|owner| self.receivers.get(&*owner)), None],
            None if self.kind.namespaced => [self.receivers.get(""), self.receivers.get(&*object.namespace)],
            None => [self.receivers.get(""), None],
        };
        let wanted =
            receivers.into_iter().flatten().flatten().filter(|(_, filter)| filter.is_none_or(|wants| wants(&object)));
        let queries: Vec<usize> = wanted.map(|(query, _)| *query).collect();
        if queries.is_empty() {
            return Vec::new();
        }
        let object = Arc::new(object);
        queries.into_iter().map(|query| (query, object.clone())).collect()
    }

    fn by_namespace(self) -> impl Iterator<Item = Self> {
        let Self { kind, selector, receivers, .. } = self;
        receivers.into_iter().map(move |one| Self {
            kind: kind.clone(),
            link: None,
            selector: selector.clone(),
            receivers: [one].into(),
        })
    }
}
