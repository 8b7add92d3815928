//! The way between the processes and the server: how long it takes, what gets lost on it, and the watches.
//!
//! What arrives in the same millisecond is sorted by its URL. So the order of the program's hash tables, which no seed
//! fixes, seldom changes a history.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use bytes::Bytes;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::stream::BoxStream;
use http::{Method, Request, Response};
use jiff::fmt::rfc2822::DateTimePrinter;
use tokio::sync::oneshot;

use super::Server;
use super::api::{Refusal, thing_at, wants_metadata_only, without_a_resource};
use super::resources::{Address, Resource};
use super::store::{Change, Filter};
use crate::clock::{Ms, now, timestamp};
use crate::diary::tell;
use crate::oracle::Count;
use crate::process::{Answer, Sent};
use crate::world::{Kind, Name};

/// The longest that a request or an answer is on its way.
pub const SLOWEST: Ms = 8;

#[derive(Clone, Copy, Default)]
pub struct Failures {
    pub after: u8,
    pub count: u8,
    pub lost: bool,
}

enum Delivery {
    Request(Box<Sent>, Option<Address>),
    Answer(oneshot::Sender<Answer>, Box<Answer>),
    Event(UnboundedSender<Bytes>, Bytes),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    time: Ms,
    label: String,
    number: usize,
}

#[derive(Default)]
struct Agenda {
    deliveries: BTreeMap<Turn, Delivery>,
    added: usize,
}

impl Agenda {
    fn add(&mut self, time: Ms, label: String, delivery: Delivery) {
        self.added += 1;
        self.deliveries.insert(Turn { time, label, number: self.added }, delivery);
    }
}

struct Watch {
    label: String,
    filter: Filter,
    is_metadata_only: bool,
    sink: UnboundedSender<Bytes>,
    /// How much of the server's log it has been sent.
    position: usize,
    last_arrival: Ms,
}

#[derive(Default)]
pub struct Network {
    agenda: Agenda,
    watches: Vec<Watch>,
    /// The length of the server's log when all watches that do not lag had been sent all of it.
    published: Option<usize>,
    pub requests: usize,
    pub tells_of_requests: bool,
    /// How long a watch takes.
    pub latency: Ms,
    lagging: Vec<Resource>,
    unreadable: Vec<Kind>,
    pub failures: Failures,
    /// The dependent that the last write was sent for.
    pub target: Option<Name>,
}

/// What is the same each time that this request is made.
fn label(sent: &Sent, address: Option<&Address>) -> String {
    let request = &sent.request;
    let selector = address.map(|address| address.parameter("labelSelector")).unwrap_or_default();
    let is_watch = address.is_some_and(|address| address.parameter("watch") == "true");
    let verb = if is_watch { "WATCH" } else { request.method().as_str() };
    format!("{} {verb} {} {selector}", sent.process.number, request.uri().path())
}

fn arrival(label: &str) -> Ms {
    let mut hasher = DefaultHasher::new();
    (label, now()).hash(&mut hasher);
    now() + 2 + hasher.finish() % (SLOWEST - 1)
}

fn response(code: u16, body: BoxStream<'static, Bytes>) -> Response<BoxStream<'static, Bytes>> {
    let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&timestamp(now())).unwrap();
    Response::builder().status(code).header("date", date).body(body).unwrap()
}

fn whole_response(result: Result<String, Refusal>) -> Response<BoxStream<'static, Bytes>> {
    let (code, body) = match result {
        Ok(body) => (200, body),
        Err(refusal) => (refusal.code, refusal.status.to_string()),
    };
    response(code, futures::stream::iter([Bytes::from(body)]).boxed())
}

impl Network {
    pub fn send(&mut self, sent: Box<Sent>) {
        self.requests += 1;
        let address = Address::parse(sent.request.uri());
        let is_about_the_finalizer = || String::from_utf8_lossy(sent.request.body()).contains("finalizers");
        if sent.request.method() != Method::GET
            && !is_about_the_finalizer()
            && let Some(name) = address.as_ref().and_then(thing_at)
        {
            self.target = Some(name);
        }
        let label = label(&sent, address.as_ref());
        self.agenda.add(arrival(&label), label, Delivery::Request(sent, address));
    }

    pub fn next_arrival(&self) -> Option<Ms> {
        self.agenda.deliveries.first_key_value().map(|(turn, _)| turn.time)
    }

    /// Delivers all that has arrived by now.
    pub fn deliver(&mut self, server: &mut Server) {
        self.publish(server);
        while self.next_arrival().is_some_and(|time| time <= now()) {
            let (turn, delivery) = self.agenda.deliveries.pop_first().unwrap();
            match delivery {
                Delivery::Request(sent, address) => {
                    let answer = self.answer(server, &sent, address.as_ref(), &turn.label);
                    if self.tells_of_requests {
                        let code = answer.as_ref().map(Response::status);
                        tell(format_args!("            {}: {code:?}", turn.label));
                    }
                    self.agenda.add(arrival(&turn.label), turn.label, Delivery::Answer(sent.reply, answer.into()));
                    self.publish(server);
                }
                Delivery::Answer(reply, answer) => _ = reply.send(*answer),
                Delivery::Event(sink, line) => _ = sink.unbounded_send(line),
            }
        }
    }

    fn answer(&mut self, server: &mut Server, sent: &Sent, address: Option<&Address>, label: &str) -> Answer {
        let fails = self.next_fails();
        if fails {
            server.oracle.count(Count::FailedRequests);
            if !self.failures.lost {
                tell(format_args!("    fails: {label}"));
                return Ok(whole_response(Err(Refusal::new(500, "InternalError", "etcdserver: leader changed"))));
            }
            tell(format_args!("    loses its answer: {label}"));
        }
        let request = &sent.request;
        let response = match address {
            None => whole_response(without_a_resource(request)),
            Some(address) => match self.refusal_to_read(request, address) {
                Some(refusal) => whole_response(Err(refusal)),
                None if address.parameter("watch") == "true" => self.open_watch(server, request, address, label),
                None => whole_response(server.handle(&sent.process, request, address)),
            },
        };
        if fails { Err("the connection was reset".to_owned()) } else { Ok(response) }
    }

    fn next_fails(&mut self) -> bool {
        let failures = &mut self.failures;
        if failures.after > 0 {
            failures.after -= 1;
            return false;
        }
        let fails = failures.count > 0;
        failures.count = failures.count.saturating_sub(1);
        fails
    }

    fn refusal_to_read(&self, request: &Request<Bytes>, address: &Address) -> Option<Refusal> {
        let Resource::Of(kind) = address.resource else { return None };
        if request.method() != Method::GET || !self.unreadable.contains(&kind) {
            None
        } else if kind.is_custom() {
            Some(Refusal::new(500, "InternalError", "conversion webhook failed"))
        } else {
            Some(Refusal::new(403, "Forbidden", "it is forbidden: User \"tether\" cannot list it"))
        }
    }

    fn open_watch(
        &mut self,
        server: &Server,
        request: &Request<Bytes>,
        address: &Address,
        label: &str,
    ) -> Response<BoxStream<'static, Bytes>> {
        let (sink, events) = unbounded();
        self.watches.push(Watch {
            label: label.to_owned(),
            filter: Filter::of(address),
            is_metadata_only: wants_metadata_only(request),
            sink,
            position: address.parameter("resourceVersion").parse().unwrap_or(server.store.log.len()),
            last_arrival: 0,
        });
        let watch = self.watches.last_mut().unwrap();
        if !self.lagging.contains(&address.resource) {
            watch.catch_up(&server.store.log, self.latency, &mut self.agenda);
        }
        response(200, events.boxed())
    }

    /// Sends the server's latest changes on their way.
    fn publish(&mut self, server: &Server) {
        let log = &server.store.log;
        if self.published.replace(log.len()) == Some(log.len()) {
            return;
        }
        self.watches.retain(|watch| !watch.sink.is_closed());
        for watch in &mut self.watches {
            if !self.lagging.contains(&watch.filter.resource) {
                watch.catch_up(log, self.latency, &mut self.agenda);
            }
        }
    }

    pub fn lag(&mut self, resource: Resource, on: bool) {
        self.lagging.retain(|lagging| *lagging != resource);
        if on {
            self.lagging.push(resource);
        }
        self.published = None;
    }

    /// Ends the watches of `resource` as too old, so that it has to be listed again.
    pub fn expire_watches(&mut self, resource: Resource) {
        let line = br#"{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired","message":"too old"}}
"#;
        for watch in self.watches.extract_if(.., |watch| watch.filter.resource == resource) {
            let time = watch.last_arrival.max(now());
            self.agenda.add(time, watch.label, Delivery::Event(watch.sink, Bytes::from_static(line)));
        }
    }

    pub fn make_unreadable(&mut self, kind: Kind, on: bool) {
        self.unreadable.retain(|unreadable| *unreadable != kind);
        if on {
            self.unreadable.push(kind);
        }
    }

    pub fn stop_faults(&mut self) {
        self.failures = Failures::default();
        self.unreadable.clear();
        self.lagging.clear();
        self.published = None;
    }
}

impl Watch {
    fn catch_up(&mut self, log: &[Change], latency: Ms, agenda: &mut Agenda) {
        for change in &log[self.position..] {
            if change.after.resource != self.filter.resource {
                continue;
            }
            let Some(event) = self.filter.event(change) else { continue };
            let line =
                format!("{{\"type\":\"{event}\",\"object\":{}}}\n", change.shown(event).text(self.is_metadata_only));
            self.last_arrival = self.last_arrival.max(now() + latency);
            agenda.add(self.last_arrival, self.label.clone(), Delivery::Event(self.sink.clone(), line.into()));
        }
        self.position = log.len();
    }
}
