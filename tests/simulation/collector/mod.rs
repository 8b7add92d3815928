//! Does for the core what `src/controller` and `src/collect` do: it keeps caches, makes requests and decides nothing.
//! Any other task and any step of the history can run wherever it awaits.

mod cleanup;
mod lookups;
mod owner;
mod sweep;

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::sync::Arc;

use crate::api::{Blocker, OwnerName, Reason, Record, ReleasedBy, TetherStatus};
use crate::clock::Clock;
use crate::history::Watch;
use crate::index::Change;
use crate::lifecycle::cleanup::Setback;
use crate::model::{Object, Uid};
use crate::oracle::Count;
use crate::plan::{OwnerStatus, Policies, Protection, Rules, Safeguards};
use crate::render::{self, FINALIZER, Stock};
use crate::server::{Event, Server, with_status};
use crate::world::{IDS, Id, KINDS, Kind, Ms, NAMES, Name};

/// Each way.
const LATENCY: Ms = 5;

/// A request failed in a way that may pass.
#[derive(Clone, Copy)]
struct Failure {
    may_have_happened: bool,
}

const FAILED: Failure = Failure { may_have_happened: false };

impl Failure {
    fn blocker(self, about: impl ToString) -> Blocker {
        Blocker::new(Reason::Unavailable, about, String::new())
    }

    fn setback(self) -> Setback {
        (self.blocker("the server"), Default::default())
    }
}

struct Cache {
    objects: [Option<Arc<Object>>; NAMES.len()],
    owners: [Option<Arc<Object>>; IDS],
    departed: [Option<(Arc<Object>, Arc<Policies>)>; IDS],
    records: [Option<Arc<Record>>; IDS],
    policies: Arc<Policies>,
    safeguards: Arc<Safeguards>,
    /// One for each cleanup that runs.
    mailboxes: Vec<(Id, Arc<Rules>, Vec<Change>)>,
    /// Sets of owners.
    bells: u64,
    orders: u64,
}

impl Cache {
    fn of(server: &Server) -> Self {
        Self {
            objects: server.objects.clone(),
            owners: [const { None }; IDS],
            departed: [const { None }; IDS],
            records: std::array::from_fn(|id| server.records.get(id).cloned().flatten()),
            policies: server.policies.clone(),
            safeguards: server.stock.safeguards(&server.world),
            mailboxes: Vec::new(),
            bells: 0,
            orders: 0,
        }
    }

    fn watches(&self, kind: &crate::model::GroupKind) -> bool {
        self.policies.sound.iter().any(|policy| policy.kind == *kind)
    }

    fn wake_all(&mut self) {
        let known = (0..IDS).filter(|id| self.owners[*id].is_some() || self.records[*id].is_some());
        self.bells |= known.fold(0, |set, id| set | 1 << id);
    }

    fn see_owner(&mut self, object: &Arc<Object>, is_current: bool) {
        let (id, mut object) = (render::id(&object.uid), object.clone());
        match &self.owners[id] {
            Some(known) if !is_current && is_behind(&object.resource_version, &known.resource_version) => return,
            Some(known) if known.is_terminating() && known.keeps_dependents() => {
                Arc::make_mut(&mut object).marks.keep_dependents = true;
            }
            Some(_) => {}
            None if object.has_finalizer(FINALIZER) => {}
            None if self.policies.governing(&object, &self.safeguards.protection).is_some() => {}
            None => return,
        }
        if self.owners[id].as_ref() != Some(&object) {
            self.owners[id] = Some(object);
            self.bells |= 1 << id;
        }
    }

    fn see_departure(&mut self, id: Id) {
        if let Some(last) = self.owners[id].take() {
            self.departed[id] = Some((last, self.policies.clone()));
            self.bells |= 1 << id;
        }
    }

    fn index(&mut self, name: Name, now: Option<&Arc<Object>>) {
        let before = std::mem::replace(&mut self.objects[name as usize], now.cloned());
        for (_, rules, changes) in &mut self.mailboxes {
            for (link, owner) in &rules.links {
                let names_it = |object: &&Arc<Object>| link.owner_of(object).as_deref() == Some(owner);
                match (before.as_ref().filter(names_it), now.filter(names_it)) {
                    (_, Some(now)) => changes.push(Change::Seen(now.clone())),
                    (Some(before), None) => changes.push(Change::Left(before.clone())),
                    (None, None) => {}
                }
            }
        }
    }
}

fn is_behind(incoming: &str, known: &str) -> bool {
    (incoming.len(), incoming) < (known.len(), known)
}

fn refs(records: &[Arc<Record>]) -> Vec<&Record> {
    records.iter().map(|record| &**record).collect()
}

fn namesakes(records: &[Option<Arc<Record>>], name: &OwnerName) -> Vec<Arc<Record>> {
    records.iter().flatten().filter(|record| record.owner == *name).cloned().collect()
}

pub struct Collector<'a> {
    pub clock: &'a Clock,
    pub server: &'a RefCell<Server>,
    /// The dependent that the last write was sent for.
    pub target: Cell<Option<Name>>,
    stock: &'static Stock,
    cache: RefCell<Cache>,
}

impl<'a> Collector<'a> {
    pub fn new(clock: &'a Clock, server: &'a RefCell<Server>) -> Self {
        let (stock, cache) = (server.borrow().stock, Cache::of(&server.borrow()));
        Self { clock, server, target: Cell::default(), stock, cache: cache.into() }
    }

    /// Forgets everything, and lists afresh.
    pub fn start(&self) {
        {
            let mut server = self.server.borrow_mut();
            server.events.clear();
            server.stalled.clear();
            self.cache.replace(Cache::of(&server));
        }
        KINDS[..3].iter().for_each(|kind| self.list_owners(*kind));
        self.cache_mut().wake_all();
    }

    pub fn is_cleaning_up(&self) -> bool {
        !self.cache().mailboxes.is_empty()
    }

    /// The owners whose bell has rung, and those whose cleanup has changes to take in.
    pub fn news(&self) -> (u64, u64) {
        let cache = self.cache();
        let with_mail = cache.mailboxes.iter().filter(|(.., changes)| !changes.is_empty());
        (cache.bells, with_mail.fold(0, |set, (owner, ..)| set | 1 << owner))
    }

    pub fn see(&self, event: Event) {
        let mut cache = self.cache_mut();
        match event {
            Event::Applied(name, object) => {
                cache.index(name, Some(&object));
                if cache.watches(&object.kind.id) {
                    cache.see_owner(&object, false);
                }
                // An owner's record names the kinds of its dependents.
                let names =
                    |owner: &Arc<Object>| object.labels.iter().any(|(_, v)| *v == *owner.uid || *v == *owner.name);
                let has_kind = |r: &Arc<Record>| r.status.kinds.iter().any(|seen| seen.kind == object.kind.id.kind);
                for id in 0..IDS {
                    if cache.owners[id].as_ref().is_some_and(names) && !cache.records[id].as_ref().is_some_and(has_kind)
                    {
                        cache.bells |= 1 << id;
                    }
                }
            }
            Event::Removed(name, last) => {
                cache.index(name, None);
                if cache.watches(&last.kind.id) {
                    cache.see_owner(&last, true);
                    cache.see_departure(render::id(&last.uid));
                }
            }
            Event::Record(id, record) => {
                let both = record.as_ref().zip(cache.records[id].as_ref());
                if both.is_none_or(|(new, known)| is_behind(&known.resource_version, &new.resource_version)) {
                    cache.records[id] = record;
                    cache.bells |= 1 << id;
                }
            }
            Event::Policies(policies) => {
                let is_new = |kind: &Kind| !cache.watches(&self.stock.kind(*kind).id);
                let unwatched: Vec<Kind> = KINDS[..3].iter().copied().filter(is_new).collect();
                drop(cache);
                unwatched.iter().for_each(|kind| self.catch_up(*kind));
                self.cache_mut().policies = policies;
                unwatched.into_iter().for_each(|kind| self.list_owners(kind));
                let mut cache = self.cache_mut();
                cache.wake_all();
                for id in 0..IDS {
                    if cache.owners[id].as_ref().is_some_and(|owner| !cache.watches(&owner.kind.id)) {
                        cache.owners[id] = None;
                    }
                }
            }
            Event::Safeguards => {
                drop(cache);
                let safeguards = self.stock.safeguards(&self.server.borrow().world);
                self.see_safeguards(safeguards);
            }
        }
    }

    fn see_safeguards(&self, safeguards: Arc<Safeguards>) {
        let before = std::mem::replace(&mut self.cache_mut().safeguards, safeguards.clone());
        if before.protection != safeguards.protection {
            self.list_owners(Kind::Namespace);
        }
        if before != safeguards {
            self.cache_mut().wake_all();
        }
    }

    fn catch_up(&self, kind: Kind) {
        let events = self.server.borrow_mut().undelivered(Watch::Of(kind));
        events.into_iter().for_each(|event| self.see(event));
    }

    fn list_owners(&self, kind: Kind) {
        let mut cache = self.cache_mut();
        if cache.watches(&self.stock.kind(kind).id) {
            let all = NAMES.into_iter().filter(|name| name.kind() == kind);
            let all: Vec<_> = all.filter_map(|name| cache.objects[name as usize].clone()).collect();
            all.iter().for_each(|owner| cache.see_owner(owner, false));
        }
    }

    fn cache(&self) -> Ref<'_, Cache> {
        self.cache.borrow()
    }

    fn cache_mut(&self) -> RefMut<'_, Cache> {
        self.cache.borrow_mut()
    }

    fn policies(&self) -> Arc<Policies> {
        self.cache().policies.clone()
    }

    fn protection(&self) -> Arc<Protection> {
        self.cache().safeguards.protection.clone()
    }

    fn record(&self, owner: Id) -> Option<Arc<Record>> {
        self.cache().records[owner].clone()
    }

    fn nominees(&self, rules: &Rules) -> Vec<Arc<Object>> {
        self.cache().objects.iter().flatten().filter(|object| rules.concern(object)).cloned().collect()
    }

    /// Whether the owner's bell has rung since this was last asked.
    fn take_bell(&self, owner: Id) -> bool {
        let bells = &mut self.cache_mut().bells;
        std::mem::replace(bells, *bells & !(1 << owner)) & 1 << owner != 0
    }

    async fn request<T>(&self, serve: impl FnOnce(&mut Server) -> T) -> Result<T, Failure> {
        self.clock.sleep(LATENCY).await;
        let result = {
            let server = &mut *self.server.borrow_mut();
            let failures = &mut server.failures;
            if failures.after > 0 || failures.count == 0 {
                failures.after = failures.after.saturating_sub(1);
                Ok(serve(server))
            } else {
                failures.count -= 1;
                let may_have_happened = failures.lost;
                server.oracle.count(Count::FailedRequests);
                server.oracle.tell(server.now, || "    a request fails".into());
                drop(may_have_happened.then(|| serve(server)));
                Err(Failure { may_have_happened })
            }
        };
        self.clock.sleep(LATENCY).await;
        result
    }

    async fn get(&self, name: Name) -> Result<Option<Arc<Object>>, Failure> {
        self.request(|server| server.can_read(name.kind()).then(|| server.get(name))).await?.ok_or(FAILED)
    }

    async fn refresh(&self, uid: &Uid) -> Result<Option<Arc<Object>>, Failure> {
        let name = self.server.borrow().name_of(uid);
        Ok(self.get(name).await?.filter(|now| now.uid == *uid))
    }

    async fn locate(&self, uid: &str) -> OwnerStatus {
        let name = self.server.borrow().name_of(uid);
        self.get(name).await.map_or(OwnerStatus::Unreadable(String::new()), |now| OwnerStatus::of(uid, now))
    }

    /// Changes the status of `record`, unless a person has released it meanwhile.
    async fn write(&self, record: &Arc<Record>, change: impl Fn(&mut TetherStatus)) -> Result<Arc<Record>, Failure> {
        let guarded = |status: &mut TetherStatus| {
            if status.released_by != Some(ReleasedBy::Person) || status.record_uid != record.uid {
                change(status);
            }
        };
        self.write_anyway(record, guarded).await
    }

    async fn write_anyway(
        &self,
        known: &Arc<Record>,
        change: impl Fn(&mut TetherStatus),
    ) -> Result<Arc<Record>, Failure> {
        let changed = |record: &Record| {
            let mut status = record.status.clone();
            change(&mut status);
            (status != record.status).then_some(status)
        };
        let (id, Some(status)) = (render::id(&known.owner_uid), changed(known)) else { return Ok(known.clone()) };
        let put = |server: &mut Server| {
            let now = server.records[id].clone()?;
            let status = if Arc::ptr_eq(&now, known) { Some(status) } else { changed(&now) };
            Some((now.uid == known.uid).then(|| match status {
                Some(status) => server.put_record(with_status(&now, status)),
                None => now,
            }))
        };
        let Some(result) = self.request(put).await? else {
            self.cache_mut().records[id] = None;
            return Err(FAILED);
        };
        let written = result.ok_or(FAILED)?;
        if !self.record(id).is_some_and(|known| is_behind(&written.resource_version, &known.resource_version)) {
            self.cache_mut().records[id] = Some(written.clone());
        }
        self.cache_mut().bells |= u64::from(written.is_taken_over_since(known)) << id;
        Ok(written)
    }
}
