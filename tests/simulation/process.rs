//! The real `tether` program, as the collector or as a person's command.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use http::{Request, Response};
use jiff::{SignedDuration, Timestamp};
use kube_tether::internals::{self, Outcome};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::clock::{self, Ms};
use crate::server::render;
use crate::world::{EXTENSION, GRACE, Id, Name, SWEEP_INTERVAL, SWEEP_LIMIT};

#[derive(Clone, Debug, PartialEq)]
pub enum Program {
    Collector,
    Audit,
    Sweep,
    SweepUid(Id),
    SweepUnknown,
    SweepFindings(Review),
    Release(Name),
    Extend(Name),
}

/// A saved audit, and what a person has agreed to.
#[derive(Clone, Debug, PartialEq)]
pub struct Review {
    pub file: String,
    pub groups: Vec<String>,
    /// The objects in those groups.
    pub objects: Vec<Id>,
    pub includes_data: bool,
}

impl Program {
    fn command_line(&self) -> Vec<String> {
        let grace = format!("--orphan-grace {GRACE}ms");
        // The limit on the rate runs on this machine's clock.
        let pace = format!("--delete-rate 0 {grace}");
        let line = match self {
            Self::Collector => {
                format!("run {pace} --sweep-interval {SWEEP_INTERVAL}ms --sweep-limit {SWEEP_LIMIT} --record-ttl 6s")
            }
            Self::Audit => format!("audit -o json {grace}"),
            Self::Sweep => format!("sweep --yes {pace}"),
            Self::SweepUid(owner) => format!("sweep --yes {pace} --uid {}", render::uid(*owner)),
            Self::SweepUnknown => format!("sweep --yes {pace} --unknown"),
            Self::SweepFindings(review) => {
                let data = if review.includes_data { "--include-data" } else { "" };
                format!("sweep --yes {pace} --only {} {data} --findings", review.groups.join(","))
            }
            Self::Extend(owner) => format!("extend {} {}s", render::arguments(*owner), EXTENSION / 1000),
            Self::Release(owner) => format!("release --yes {}", render::arguments(*owner)),
        };
        let mut words: Vec<String> = line.split_whitespace().map(str::to_owned).collect();
        if let Self::SweepFindings(review) = self {
            words.push(review.file.clone());
        }
        words
    }
}

/// One start of a program.
pub struct Process {
    pub number: usize,
    pub program: Program,
    pub started: Ms,
    is_killed: AtomicBool,
}

pub type Answer = Result<Response<BoxStream<'static, Bytes>>, String>;

pub struct Sent {
    pub process: Arc<Process>,
    pub request: Request<Bytes>,
    pub reply: oneshot::Sender<Answer>,
}

pub enum Message {
    Sent(Box<Sent>),
    Exited(Arc<Process>, Outcome),
}

/// Where the programs run.
pub struct Machine {
    outbox: mpsc::UnboundedSender<Message>,
    /// How many milliseconds its clock is ahead of the API server's.
    skew: Arc<AtomicI64>,
    running: Vec<(Arc<Process>, JoinHandle<()>)>,
    starts: usize,
}

impl Machine {
    pub fn new(outbox: mpsc::UnboundedSender<Message>) -> Self {
        Self { outbox, skew: Arc::default(), running: Vec::new(), starts: 0 }
    }

    pub fn set_clock(&self, skew: i64) {
        self.skew.store(skew, Ordering::Relaxed);
    }

    pub fn start(&mut self, program: Program) {
        self.starts += 1;
        let process = Process { number: self.starts, program, started: clock::now(), is_killed: false.into() };
        let process = Arc::new(process);
        let connection = Connection { process: process.clone(), outbox: self.outbox.clone(), skew: self.skew.clone() };
        let connection = Arc::new(connection);
        let task = tokio::task::spawn_local(async move {
            let words = connection.process.program.command_line();
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let outcome = internals::tether(&words, connection.clone()).await;
            let _ = connection.outbox.send(Message::Exited(connection.process.clone(), outcome));
        });
        self.running.push((process, task));
    }

    /// What a process has sent by now still arrives.
    pub fn kill(&mut self, is_meant: impl Fn(&Process) -> bool) {
        for (process, task) in self.running.extract_if(.., |(process, _)| is_meant(process)) {
            process.is_killed.store(true, Ordering::Relaxed);
            task.abort();
        }
    }

    pub fn commands(&self) -> impl Iterator<Item = &Program> {
        self.running.iter().map(|(process, _)| &process.program).filter(|program| **program != Program::Collector)
    }
}

struct Connection {
    process: Arc<Process>,
    outbox: mpsc::UnboundedSender<Message>,
    skew: Arc<AtomicI64>,
}

impl internals::Server for Connection {
    fn answer(&self, request: Request<Bytes>) -> BoxFuture<'static, Answer> {
        let (reply, answer) = oneshot::channel();
        if !self.process.is_killed.load(Ordering::Relaxed) {
            let sent = Sent { process: self.process.clone(), request, reply };
            let _ = self.outbox.send(Message::Sent(sent.into()));
        }
        answer.map(|answer| answer.unwrap_or_else(|_| Err("the connection broke".to_owned()))).boxed()
    }

    fn local_time(&self) -> Timestamp {
        clock::timestamp(clock::now()) + SignedDuration::from_millis(self.skew.load(Ordering::Relaxed))
    }
}
