//! Rounds of consistent, label-selected lists. All owners that are waiting when a round begins share it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, sleep_until};

use super::health::Trouble;
use super::{Collector, Obstacle};
use crate::api::SeenKind;
use crate::cluster::Failure;
use crate::model::{Catalog, Kind, Object, Uid, is_label_value};
use crate::plan::{Policies, goes_early};

const LISTS_AT_ONCE: usize = 8;
/// More UIDs than this would make too long a URL, so the round selects by the label's key alone.
const UIDS_IN_A_SELECTOR: usize = 100;
/// Rounds may run one third of the time, and save up this much allowance.
const SAVED_ALLOWANCE: Duration = Duration::from_secs(4);

/// Which kinds a survey lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// Those that go in the early waves. An index that lags must not let a later wave start first.
    Early,
    All,
}

impl Depth {
    pub fn includes(self, kind: &Kind) -> bool {
        self == Self::All || goes_early(kind)
    }
}

/// What carried one owner's label in lists that began after the owner asked.
pub struct Survey {
    pub objects: Vec<Arc<Object>>,
    pub view: Arc<View>,
}

/// The state of the cluster in one round.
pub struct View {
    pub catalog: Arc<Catalog>,
    pub policies: Policies,
    /// The kinds whose list failed.
    pub troubles: Vec<Trouble>,
}

struct Request {
    label: String,
    owner: Uid,
    depth: Depth,
    reply: oneshot::Sender<Result<Survey, Failure>>,
}

#[derive(Default)]
pub(super) struct Rounds {
    waiting: Mutex<Vec<Request>>,
    wake: Notify,
    /// Each cleanup holds a clone, so the count of references is the number of cleanups.
    pub crowd: Arc<()>,
}

/// Objects by label and owner.
type Found = HashMap<(String, Uid), Vec<Arc<Object>>>;

impl Collector {
    pub async fn survey(&self, label: &str, owner: &Uid, depth: Depth) -> Result<Survey, Failure> {
        let (reply, answer) = oneshot::channel();
        let request = Request { label: label.to_owned(), owner: owner.clone(), depth, reply };
        self.rounds.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(request);
        self.rounds.wake.notify_one();
        answer.await.unwrap_or(Err(Failure::Fenced))
    }

    pub(super) async fn run_rounds(&self) -> Infallible {
        // The time up to which the allowance is spent, shifted so that it is never before the process began.
        let mut spent = Instant::now();
        loop {
            self.rounds.wake.notified().await;
            let mut requests = std::mem::take(&mut *self.rounds.waiting.lock().unwrap_or_else(PoisonError::into_inner));
            requests.retain(|request| !request.reply.is_closed());
            if requests.is_empty() {
                continue;
            }
            let began = Instant::now();
            let (result, busy) = match self.round(&requests).await {
                Ok((view, found, busy)) => (Ok((Arc::new(view), found)), busy.min(began.elapsed())),
                Err(failure) => (Err(failure), Duration::ZERO),
            };
            for Request { label, owner, reply, .. } in requests {
                let survey = |(view, found): &(Arc<View>, Found)| Survey {
                    objects: found.get(&(label, owner)).cloned().unwrap_or_default(),
                    view: view.clone(),
                };
                let _ = reply.send(result.as_ref().map(survey).map_err(Failure::clone));
            }
            drop(result);
            spent = spent.max(began) + busy * 3;
            // The more cleanups there are, the more of them it pays to gather for the next round.
            let gather =
                (Duration::from_millis(2) * Arc::strong_count(&self.rounds.crowd) as u32).min(Duration::from_secs(1));
            sleep_until((Instant::now() + gather).max(spent.checked_sub(SAVED_ALLOWANCE).unwrap_or(began))).await;
        }
    }

    /// Also returns the time that the server spent on lists that succeeded.
    async fn round(&self, requests: &[Request]) -> Result<(View, Found, Duration), Failure> {
        let (catalog, policies) = futures::try_join!(self.rediscover(), self.cluster.policies())?;
        let mut lists = Vec::new();
        for kind in self.settings.exclusions.scope(&catalog) {
            let mut by_label: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
            for request in requests.iter().filter(|request| request.depth.includes(&kind)) {
                by_label.entry(&request.label).or_default().insert(&request.owner);
            }
            lists.extend(by_label.into_iter().map(|(label, owners)| self.list_labelled(kind.clone(), label, owners)));
        }
        let mut lists = futures::stream::iter(lists).buffer_unordered(LISTS_AT_ONCE);
        let (mut found, mut troubles, mut busy) = (Found::new(), Vec::new(), Duration::ZERO);
        while let Some((label, result, took)) = lists.next().await {
            match result {
                Ok(objects) => {
                    busy += took;
                    for object in objects {
                        let owner = object.owner(label).unwrap_or_default().into();
                        found.entry((label.to_owned(), owner)).or_default().push(Arc::new(object));
                    }
                }
                Err(trouble) => troubles.push(trouble),
            }
        }
        Ok((View { catalog, policies: Policies::new(&policies), troubles }, found, busy))
    }

    async fn list_labelled<'a>(
        &self,
        kind: Arc<Kind>,
        label: &'a str,
        owners: BTreeSet<&str>,
    ) -> (&'a str, Result<Vec<Object>, Trouble>, Duration) {
        let selector = if owners.len() <= UIDS_IN_A_SELECTOR && owners.iter().all(|uid| is_label_value(uid)) {
            format!("{label} in ({})", owners.iter().copied().collect::<Vec<_>>().join(","))
        } else {
            label.to_owned()
        };
        let began = Instant::now();
        let wanted = |object: &Object| object.owner(label).is_some_and(|owner| owners.contains(owner));
        (label, self.list_wanted(&kind, "", Some(&selector), wanted).await, began.elapsed())
    }

    /// Lists a kind and keeps what `wanted` picks. It rides out a hiccup, and does not try a kind that is known to be
    /// down.
    pub(super) async fn list_wanted(
        &self,
        kind: &Arc<Kind>,
        namespace: &str,
        selector: Option<&str>,
        wanted: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Object>, Trouble> {
        if let Some(trouble) = self.health.hopeless(kind) {
            return Err(trouble);
        }
        // Rounds list the whole cluster, have a bound of their own, and must not wait behind the owners that they serve.
        let cluster = if namespace.is_empty() { self.cluster.unqueued() } else { self.cluster.clone() }.impatient();
        let deadline = selector.and_then(|_| self.health.deadline(kind));
        let mut retries = 0..2;
        loop {
            let mut objects = Vec::new();
            let keep = |object: Object| objects.extend(Some(object).filter(&wanted));
            let trouble = match cluster.list_within(deadline, kind, namespace, selector, keep).await {
                Ok(_) if !namespace.is_empty() => return Ok(objects),
                Ok(_) => {
                    self.health.succeeded(kind);
                    return Ok(objects);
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

    /// The kinds and API groups that `view` says nothing about.
    pub fn unverified(&self, view: &View) -> Vec<String> {
        let failed = view.troubles.iter().map(|trouble| trouble.kind.id.to_string());
        failed.chain(self.settings.exclusions.hidden(&view.catalog)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Why `seen`, a kind in which the owner has had dependents, was not read in `view`. `None` if it was read, is
    /// excluded, or is confirmed to be removed.
    pub(super) async fn unread(&self, seen: &SeenKind, view: &View) -> Option<(Arc<Kind>, Obstacle)> {
        let id = seen.id();
        if view.catalog.get(&id).is_some() {
            let trouble = view.troubles.iter().find(|trouble| trouble.kind.id == id)?;
            return Some((trouble.kind.clone(), Obstacle::unreadable("list", &trouble.kind, &trouble.failure)));
        }
        let kind = Arc::new(seen.unversioned());
        if self.settings.exclusions.names(&kind) {
            return None;
        }
        let obstacle = if view.catalog.stale_groups.contains(&id.group) {
            Obstacle::unserved(&kind, "its aggregated API server does not answer")
        } else {
            match self.still_registered(&kind, &view.catalog).await {
                Ok(why) => Obstacle::unserved(&kind, why?),
                Err(obstacle) => obstacle,
            }
        };
        Some((kind, obstacle))
    }

    async fn still_registered(&self, kind: &Kind, catalog: &Catalog) -> Result<Option<&'static str>, Obstacle> {
        let (crds, services) = (Arc::new(Kind::crd()), Arc::new(Kind::api_service()));
        let crd = self.cluster.get::<Object>(&crds, "", &kind.resource()).await;
        if crd.map_err(|failure| Obstacle::unreadable("get", &crds, &failure))?.is_some() {
            return Ok(Some("its CRD exists, but serves no version"));
        }
        if catalog.kinds.iter().any(|served| served.id.group == kind.id.group) {
            return Ok(None);
        }
        let all = self.cluster.list_all::<Object>(&services).await;
        let all = all.map_err(|failure| Obstacle::unreadable("list", &services, &failure))?;
        let serves = |service: &Object| service.name.split_once('.').is_some_and(|(_, group)| group == kind.id.group);
        Ok(all.iter().any(serves).then_some("its APIService exists, but discovery does not show it"))
    }
}
