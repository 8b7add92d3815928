//! The processes that get killed: two replicas of the collector, and the API server that they talk to.

use std::path::PathBuf;
use std::sync::Arc;

use super::model::ORPHAN_GRACE;
use super::{Run, settings};
use crate::support::*;

pub struct Victims {
    run: Arc<Run>,
    port: u16,
    proxy: Proxy,
    account: Client,
    pub log: PathBuf,
    server: Option<Process>,
    replicas: Vec<Process>,
}

impl Victims {
    pub fn start(world: &World, run: &Arc<Run>) -> Self {
        let port = free_port().unwrap();
        let proxy = Proxy::to(block_on(world.sandbox.api_at(port, &Credentials::Anonymous)).unwrap().0);
        let shared = run.clone();
        proxy.on(move |call| shared.faults.decide(call));
        let account = world.account(COLLECTOR).through(&proxy);
        let log = world.file("tether.log", "");
        let mut victims = Self { run: run.clone(), port, proxy, account, log, server: None, replicas: Vec::new() };
        victims.restart_server();
        victims.revive();
        victims
    }

    /// Changes the weather each second, and cuts and kills at periods that share no factor, until `done`.
    pub fn torment(&mut self, mut done: impl FnMut() -> bool) {
        for second in 1.. {
            self.run.faults.change_weather();
            std::thread::sleep(ms(1000));
            self.proxy.take_calls();
            self.revive();
            settings::change(&self.run, second);
            if second % 41 == 14 {
                self.run.faults.count("kills: API server");
                self.restart_server();
            } else if second % 13 == 9 {
                self.end_leader(second / 13);
            } else if second % 11 == 6 {
                self.run.faults.count("fault: all watches cut");
                self.proxy.cut_watches();
            } else if second > 22 && done() {
                break;
            }
        }
        self.run.faults.stop();
        settings::restore(&self.run);
    }

    /// As a kubelet would. A replica may give up on a fault while it starts, but may never crash.
    pub fn revive(&mut self) {
        if let Some(place) = self.replicas.iter_mut().position(|replica| !replica.is_running()) {
            let mut ended = self.replicas.remove(place);
            assert_eq!(ended.wait_exit(), 1, "the collector crashed");
            self.run.faults.count("exits of a replica");
            self.shorten_lease(ended.pid());
        }
        while self.replicas.len() < 2 {
            let flags = format!("run --leader-elect -n kube-tether --sweep-interval 7s --orphan-grace {ORPHAN_GRACE}s");
            self.replicas.push(Process::start(self.account.command(TETHER, flags), self.log.clone()));
        }
    }

    /// The Lease, if the process holds it.
    fn lease_of(&self, pid: u32) -> Option<Value> {
        let lease = self.run.admin.try_get(&object("coordination.k8s.io/v1", "Lease", "kube-tether", "kube-tether"));
        lease.filter(|lease| lease.text("/spec/holderIdentity").contains(&format!("_{pid}_")))
    }

    /// Spares the run the 15 seconds for which the other replica would wait for a leader that has ended.
    fn shorten_lease(&self, pid: u32) {
        if let Some(lease) = self.lease_of(pid) {
            self.run.admin.request(
                "PUT",
                &lease.path(),
                lease.clone().with(json!({"spec": {"leaseDurationSeconds": 1}})),
            );
        }
    }

    /// Mostly with a kill, and at times as in a rolling update. Now and then the Lease runs out in full.
    fn end_leader(&mut self, turn: u32) {
        let Some(place) = self.replicas.iter().position(|it| self.lease_of(it.pid()).is_some()) else { return };
        let mut leader = self.replicas.remove(place);
        let pid = leader.pid();
        if turn % 4 == 1 {
            self.run.faults.count("handovers of the Lease after SIGTERM");
            assert!(matches!(leader.stop(), 0 | 1), "the collector crashed");
        } else {
            self.run.faults.count("kills: leader");
            leader.kill();
        }
        if turn % 8 != 7 {
            self.shorten_lease(pid);
        }
        self.revive();
    }

    fn restart_server(&mut self) {
        self.server = None;
        let sandbox = &self.run.admin.sandbox;
        self.server = Some(Process::start(sandbox.api_server(self.port).unwrap(), sandbox.log("peer")));
        let api = block_on(sandbox.api_at(self.port, &self.run.admin.credentials)).unwrap();
        within(180, "the second API server", || block_on(api.call("GET", "/readyz", &Value::Null)));
    }
}
