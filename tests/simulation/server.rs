//! The API server, and Kubernetes' own collectors. Every change goes to the oracle, and into the watches.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::api::{OwnerName, Record, TetherStatus};
use crate::clock::whole_second;
use crate::history::Watch;
use crate::model::Object;
use crate::oracle::Oracle;
use crate::plan::Policies;
use crate::render::{self, STOCK, Stock};
use crate::world::{IDS, Id, KINDS, Kind, Ms, NAMES, Name, Thing, World};

/// How long Kubernetes takes to see to a Namespace's contents, or to a child.
const CONTROLLERS: Ms = 50;

pub enum Event {
    Applied(Name, Arc<Object>),
    Removed(Name, Arc<Object>),
    Record(Id, Option<Arc<Record>>),
    Policies(Arc<Policies>),
    Safeguards,
}

#[derive(Clone, Copy, Default)]
pub struct Failures {
    pub after: u8,
    pub count: u8,
    pub lost: bool,
}

pub struct Server {
    pub now: Ms,
    pub stock: &'static Stock,
    pub world: World,
    pub objects: [Option<Arc<Object>>; NAMES.len()],
    /// The last object of each name, which may be gone.
    pub last: [Option<Thing>; NAMES.len()],
    /// By their owner. There is a place for each object that ever was.
    pub records: Vec<Option<Arc<Record>>>,
    pub policies: Arc<Policies>,
    pub oracle: Oracle,
    version: u32,
    pub controllers_at: Option<Ms>,

    pub latency: Ms,
    pub lagging: Vec<Watch>,
    /// Each with the time when it arrives.
    pub events: VecDeque<(Ms, Watch, Event)>,
    /// Those of the watches that lag.
    pub stalled: Vec<(Watch, Event)>,
    pub failures: Failures,
    pub unreadable: [bool; KINDS.len()],
}

impl Server {
    pub fn new(keeps_a_diary: bool) -> Self {
        let (stock, world) = (STOCK.with(|stock| *stock), World::default());
        Self {
            now: 0,
            stock,
            world,
            objects: Default::default(),
            last: Default::default(),
            records: Vec::new(),
            policies: stock.policies(world.policies),
            oracle: Oracle::new(keeps_a_diary),
            version: 0,
            controllers_at: None,
            latency: 0,
            lagging: Vec::new(),
            events: VecDeque::new(),
            stalled: Vec::new(),
            failures: Failures::default(),
            unreadable: Default::default(),
        }
    }

    pub fn publish(&mut self, watch: Watch, event: Event) {
        if self.lagging.contains(&watch) {
            return self.stalled.push((watch, event));
        }
        let arrives = self.events.back().map_or(0, |(last, ..)| *last).max(self.now + self.latency);
        self.events.push_back((arrives, watch, event));
    }

    /// Takes out what `watch` has yet to show.
    pub fn undelivered(&mut self, watch: Watch) -> Vec<Event> {
        let (own, others): (VecDeque<_>, _) = self.events.drain(..).partition(|(_, of, _)| *of == watch);
        self.events = others;
        let stalled = self.stalled.extract_if(.., |(of, _)| *of == watch).map(|(_, event)| event);
        own.into_iter().map(|(.., event)| event).chain(stalled).collect()
    }

    pub fn changed(&mut self) {
        self.oracle.note(self.now, &self.world);
    }

    pub fn name_of(&self, uid: &str) -> Name {
        self.oracle.name(render::id(uid))
    }

    pub fn get(&self, name: Name) -> Option<Arc<Object>> {
        self.objects[name as usize].clone()
    }

    pub fn all(&self) -> impl Iterator<Item = (Name, &Arc<Object>)> {
        NAMES.into_iter().filter_map(|name| Some((name, self.objects[name as usize].as_ref()?)))
    }

    pub fn can_read(&self, kind: Kind) -> bool {
        !self.unreadable[kind as usize]
    }

    pub fn create(&mut self, name: Name, thing: Thing) {
        let is_open = |home| self.world.get(home).is_some_and(|home| !home.is_terminating());
        if self.world.get(name).is_none() && name.home().is_none_or(is_open) && self.records.len() < IDS {
            let thing = Thing { id: self.records.len() as u8, created: self.now, deleted: None, ..thing };
            self.records.push(None);
            self.oracle.born(self.now, name);
            self.store(name, thing);
        }
    }

    /// Returns the object as the answer shows it, also if this was its end.
    pub fn edit(&mut self, name: Name, change: impl FnOnce(&mut Thing)) -> Option<Arc<Object>> {
        let before = *self.world.get(name)?;
        let mut thing = before;
        change(&mut thing);
        if before.is_terminating() {
            (thing.finalized, thing.held) = (thing.finalized && before.finalized, thing.held && before.held);
        }
        if thing.is_terminating() && !thing.finalized && !thing.held && name.kind() != Kind::Namespace {
            self.remove(name);
            return Some(self.stock.object(name, &thing));
        }
        if thing != before {
            self.store(name, thing);
        }
        self.get(name)
    }

    pub fn delete(&mut self, name: Name) {
        let now = self.now;
        self.edit(name, |thing| thing.deleted = thing.deleted.or(Some(now)));
    }

    fn store(&mut self, name: Name, thing: Thing) {
        self.version += 1;
        let thing = Thing { version: self.version, ..thing };
        let object = self.stock.object(name, &thing);
        (self.world.things[name as usize], self.last[name as usize]) = (Some(thing), Some(thing));
        self.objects[name as usize] = Some(object.clone());
        self.announce(name, Event::Applied(name, object));
    }

    fn remove(&mut self, name: Name) {
        let (thing, last) = (self.world.things[name as usize].take(), self.objects[name as usize].take());
        self.oracle.ended(self.now, thing.unwrap().id());
        self.announce(name, Event::Removed(name, last.unwrap()));
    }

    fn announce(&mut self, name: Name, event: Event) {
        self.changed();
        self.publish(Watch::Of(name.kind()), event);
        self.controllers_at.get_or_insert(self.now + CONTROLLERS);
    }

    pub fn run_controllers(&mut self) {
        self.controllers_at = None;
        for name in NAMES {
            let (world, Some(thing)) = (&self.world, self.world.get(name)) else { continue };
            let is_abandoned = thing.parent.is_some_and(|parent| world.find(parent.name, parent.id).is_none());
            let is_evicted = name.home().and_then(|home| world.get(home)).is_some_and(Thing::is_terminating);
            if !thing.is_terminating() && (is_abandoned || is_evicted) {
                self.oracle.tell(self.now, || format!("    Kubernetes deletes {name:?}"));
                self.delete(name);
            } else if thing.is_terminating() && !thing.finalized && !thing.held && world.contents(name).next().is_none()
            {
                self.remove(name);
            }
        }
    }

    pub fn create_record(&mut self, owner: &Object) -> Arc<Record> {
        let id = render::id(&owner.uid);
        self.records[id].clone().unwrap_or_else(|| {
            self.put_record(Record {
                owner_uid: owner.uid.clone(),
                owner: OwnerName::of(owner),
                uid: (self.version + 1).to_string(),
                resource_version: String::new(),
                created: whole_second(self.now),
                released_at: None,
                is_understood: true,
                status: TetherStatus::default(),
            })
        })
    }

    pub fn put_record(&mut self, record: Record) -> Arc<Record> {
        self.version += 1;
        let id = render::id(&record.owner_uid);
        let record = Arc::new(Record { resource_version: self.version.to_string(), ..record });
        self.oracle.recorded(self.now, id, &record);
        self.records[id] = Some(record.clone());
        self.publish(Watch::Records, Event::Record(id, Some(record.clone())));
        record
    }

    pub fn delete_record(&mut self, id: Id) {
        self.oracle.tell(self.now, || format!("    the record of #{id} expires"));
        self.records[id] = None;
        self.publish(Watch::Records, Event::Record(id, None));
    }
}

/// `record` with another status.
pub fn with_status(record: &Record, status: TetherStatus) -> Record {
    let (owner_uid, owner, uid) = (record.owner_uid.clone(), record.owner.clone(), record.uid.clone());
    Record { owner_uid, owner, uid, resource_version: String::new(), status, ..*record }
}
