//! Plays one history, and then lets the cluster come to rest.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kube_tether::internals::Outcome as Exit;
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::sync::mpsc;

use crate::clock::{self, Ms, now};
use crate::diary::{self, tell};
use crate::history::{Mark, Step};
use crate::oracle::{Count, Counts, Oracle, Violation};
use crate::process::{Machine, Message, Process, Program, Review};
use crate::server::network::{Failures, Network};
use crate::server::{Server, render};
use crate::world::{GRACE, Name, SWEEP_INTERVAL};

/// How long the collector has to start, and to put its admission rules in force.
const WARM_UP: Ms = 1000;
/// How long the collector has, once the faults have stopped.
const PATIENCE: Ms = 120_000;
/// Long enough for two passes of the sweep, with the grace between them.
const AFTERMATH: Ms = 2 * SWEEP_INTERVAL + GRACE;
/// How long a step waits for what it needs to see.
const STEP: Ms = 1000;
/// No history needs nearly so many requests.
const REQUESTS: usize = 50_000;

pub struct Outcome {
    pub violation: Option<Violation>,
    pub counts: Counts,
    pub diary: Vec<String>,
}

pub fn play(steps: &[Step], tells_of_requests: bool) -> Outcome {
    // For the jitter of the program's pauses.
    fastrand::seed(0);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    let history = async {
        clock::start();
        let mut run = Run::new();
        run.network.tells_of_requests = tells_of_requests;
        run.play(steps).await;
        run.server.oracle
    };
    let played = catch_unwind(AssertUnwindSafe(|| tokio::task::LocalSet::new().block_on(&runtime, history)));
    let mut oracle = played.unwrap_or_default();
    if let Some(panic) = diary::take_panic() {
        oracle.violation = Some(Violation { rule: "panicked", about: panic });
    }
    drop(runtime);
    oracle.count(Count::Histories);
    Outcome { violation: oracle.violation, counts: oracle.counts, diary: diary::take() }
}

struct SavedAudit {
    file: NamedTempFile,
    findings: Vec<Value>,
}

struct Run {
    server: Server,
    network: Network,
    machine: Machine,
    inbox: mpsc::UnboundedReceiver<Message>,
    /// Set while the collector is down.
    collector_starts_at: Option<Ms>,
    /// The last is the latest. A sweep may still be reading an earlier one.
    audits: Vec<SavedAudit>,
}

impl Run {
    fn new() -> Self {
        let (outbox, inbox) = mpsc::unbounded_channel();
        Self {
            server: Server::new(),
            network: Network::default(),
            machine: Machine::new(outbox),
            inbox,
            collector_starts_at: Some(0),
            audits: Vec::new(),
        }
    }

    async fn play(&mut self, steps: &[Step]) {
        let (settings, steps) = steps.split_at(steps.iter().take_while(|step| step.is_a_setting()).count());
        for step in settings {
            self.take(step).await;
        }
        self.wait(WARM_UP).await;
        for step in steps {
            self.take(step).await;
        }
        self.tell("the faults stop");
        self.network.stop_faults();
        self.wait(AFTERMATH).await;
        self.settle(Oracle::unexplained).await;

        self.tell("the users remove every reason to wait");
        self.server.give_way();
        self.finish_commands().await;
        self.settle(Oracle::unfinished).await;
        self.sweep_by_hand().await;
    }

    /// What only a person's sweep takes must go when a person asks for it.
    async fn sweep_by_hand(&mut self) {
        if self.server.oracle.left_for_a_sweep().is_some() {
            self.take(&Step::Sweep).await;
            self.finish_commands().await;
            self.settle(|oracle| oracle.left_for_a_sweep()).await;
        }
        if self.server.oracle.left_for_a_review().is_some() {
            self.take(&Step::Sweep).await;
            self.finish_commands().await;
            self.take(&Step::Audit).await;
            self.take(&Step::SweepFindings { include_data: true }).await;
            self.finish_commands().await;
            self.settle(|oracle| oracle.left_for_a_review()).await;
        }
    }

    fn tell(&self, line: impl std::fmt::Display) {
        if self.server.oracle.violation.is_none() {
            tell(line);
        }
    }

    async fn take(&mut self, step: &Step) {
        if self.server.oracle.violation.is_some() {
            return;
        }
        tell(format_args!("{step:?}"));
        let server = &mut self.server;
        server.oracle.has_had_a_fault |= step.is_a_fault();
        match *step {
            Step::Create(name, ref marks) => server.create_marked(name, marks),
            Step::Mark(name, ref marks) => server.mark(name, marks),
            Step::Delete(name) => server.ask_to_delete(name),
            Step::Force(name) => server.force_out(name),
            Step::Copy(original, name) => server.copy(original, name),
            Step::Restore(name, which) => server.restore(name, which),
            Step::RestoreRecord(name) => server.restore_record(name),
            Step::Policy(kind, setting, on) => server.set_policy(kind, setting, on),
            Step::ReadHelm => server.add_the_helm_policy(),
            Step::Unguard(on) => server.remove_the_rule(on),
            Step::Pause(on) => server.pause(on),
            Step::Protect(on) => server.protect_work(on),

            Step::Release(name) => self.machine.start(Program::Release(name)),
            Step::BrokenRelease(name) => self.release_halfway(name).await,
            Step::Extend(name) => self.machine.start(Program::Extend(name)),
            Step::Sweep => self.machine.start(Program::Sweep),
            Step::SweepUnknown => self.machine.start(Program::SweepUnknown),
            Step::SweepUid(name) => {
                if let Some(owner) = server.last[name as usize] {
                    self.machine.start(Program::SweepUid(owner.id));
                }
            }
            Step::Audit => {
                self.machine.start(Program::Audit);
                self.wait_until(STEP, |run| run.machine.commands().all(|it| *it != Program::Audit)).await;
            }
            Step::SweepFindings { include_data } => self.sweep_findings(include_data),

            Step::Wait(time) => self.wait(time).await,
            Step::Ambush(ref marks) => self.ambush(marks).await,
            Step::Crash(down) => {
                if server.oracle.sees_a_cleanup() {
                    server.oracle.count(Count::CrashesInACleanup);
                }
                self.machine.kill(|process| process.program == Program::Collector);
                self.collector_starts_at = Some(now() + down);
            }
            Step::Skew(skew) => {
                server.oracle.has_a_wrong_clock = skew != 0;
                self.machine.set_clock(skew);
            }
            Step::Lag(resource, on) => {
                server.oracle.has_lagged = true;
                self.network.lag(resource, on);
            }
            Step::Relist(resource) => self.network.expire_watches(resource),
            Step::Latency(latency) => self.network.latency = latency,
            Step::Fail { after, count, lost } => self.network.failures = Failures { after, count, lost },
            Step::Unreadable(kind, on) => {
                server.oracle.has_hidden_a_kind = true;
                self.network.make_unreadable(kind, on);
            }
        }
    }

    async fn ambush(&mut self, marks: &[Mark]) {
        self.network.target = None;
        self.wait_until(STEP, |run| run.network.target.is_some()).await;
        if let Some(name) = self.network.target {
            self.server.oracle.count(Count::Ambushes);
            self.tell(format_args!("    the ambush is on {name:?}"));
            self.server.mark(name, marks);
        }
    }

    async fn release_halfway(&mut self, name: Name) {
        let Some(owner) = self.server.world.get(name).map(|owner| owner.id) else { return };
        let program = Program::Release(name);
        self.machine.start(program.clone());
        let is_over = |run: &Self| run.machine.commands().all(|it| *it != program);
        self.wait_until(STEP, |run| run.server.oracle.is_released(owner) || is_over(run)).await;
        self.machine.kill(|process| process.program == program);
    }

    /// Agrees to every group of the latest audit whose fix is this command.
    fn sweep_findings(&mut self, includes_data: bool) {
        let Some(audit) = self.audits.last() else { return };
        let is_offered = |finding: &&Value| finding["fix"].as_str().is_some_and(|fix| fix.contains("sweep --only"));
        let group = |finding: &Value| finding["group"].as_str().unwrap().to_owned();
        let mut groups: Vec<String> = audit.findings.iter().filter(is_offered).map(group).collect();
        groups.sort();
        groups.dedup();
        let agreed = audit.findings.iter().filter(|finding| groups.iter().any(|group| finding["group"] == **group));
        let objects = agreed.filter_map(|finding| render::id(finding["uid"].as_str()?)).collect();
        if !groups.is_empty() {
            let file = audit.file.path().to_str().unwrap().to_owned();
            self.machine.start(Program::SweepFindings(Review { file, groups, objects, includes_data }));
        }
    }

    async fn finish_commands(&mut self) {
        self.wait_until(PATIENCE, |run| run.machine.commands().next().is_none()).await;
        if let Some(program) = self.machine.commands().next() {
            self.server.oracle.object("stuck: a command does not end", format_args!("{program:?}"));
        }
    }

    /// Waits until the oracle has nothing to complain of.
    async fn settle(&mut self, complaint: impl Fn(&mut Oracle) -> Option<Violation>) {
        let end = now() + PATIENCE;
        while self.server.oracle.violation.is_none()
            && let Some(Violation { rule, about }) = complaint(&mut self.server.oracle)
        {
            if now() > end {
                return self.server.oracle.object(rule, about);
            }
            self.wait(1000).await;
        }
    }

    async fn wait(&mut self, time: Ms) {
        self.wait_until(time, |_| false).await;
    }

    /// Lets the programs, the network and Kubernetes run, until `time` has passed or it `is_done`.
    async fn wait_until(&mut self, time: Ms, is_done: impl Fn(&Self) -> bool) {
        let end = now() + time;
        loop {
            if self.collector_starts_at.take_if(|time| *time <= now()).is_some() {
                self.machine.start(Program::Collector);
            }
            if self.server.controllers_at.is_some_and(|time| time <= now()) {
                self.server.run_controllers();
            }
            self.network.deliver(&mut self.server);
            if self.network.requests > REQUESTS {
                self.server.oracle.object("spins", "the requests do not end");
            }
            if now() >= end || is_done(self) || self.server.oracle.violation.is_some() {
                return;
            }
            let due = [self.collector_starts_at, self.server.controllers_at, self.network.next_arrival()];
            let next = due.into_iter().flatten().fold(end, Ms::min);
            let mut messages = Vec::new();
            let _ = tokio::time::timeout_at(clock::instant(next), self.inbox.recv_many(&mut messages, 1000)).await;
            for message in messages {
                match message {
                    Message::Sent(sent) => self.network.send(sent),
                    Message::Exited(process, exit) => self.note_an_exit(&process, exit),
                }
            }
        }
    }

    fn note_an_exit(&mut self, process: &Process, exit: Exit) {
        self.machine.kill(|other| other.number == process.number);
        tell(format_args!("    {:?} exits with {}", process.program, exit.code));
        let shown = if process.program == Program::Audit { "" } else { &exit.stdout };
        for line in shown.lines().chain(exit.stderr.lines()) {
            tell(format_args!("        {line}"));
        }
        assert_ne!(exit.code, 2, "{}", exit.stderr);
        match process.program {
            // It gives up if its first requests fail, and the kubelet starts it again.
            Program::Collector => self.collector_starts_at = Some(now() + 1000),
            Program::Release(name) if exit.code == 0 => self.server.oracle.release_returned(process, name),
            Program::Audit if exit.code == 0 => {
                let mut audit: Value = serde_json::from_str(&exit.stdout).unwrap();
                let findings: Vec<Value> = serde_json::from_value(audit["findings"].take()).unwrap();
                for it in &findings {
                    tell(format_args!("        {} {}/{}: {}", it["finding"], it["kind"], it["name"], it["message"]));
                }
                let file = NamedTempFile::new().unwrap();
                std::fs::write(&file, &exit.stdout).unwrap();
                self.audits.push(SavedAudit { file, findings });
            }
            _ => {}
        }
    }
}
