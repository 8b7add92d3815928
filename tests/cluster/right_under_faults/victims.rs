//! The two processes that get killed: the collector, and the API server that it talks to.

use std::path::PathBuf;
use std::sync::Arc;

use super::Run;
use super::model::ORPHAN_GRACE;
use crate::support::*;

pub struct Victims {
    run: Arc<Run>,
    port: u16,
    proxy: Proxy,
    account: Client,
    pub log: PathBuf,
    server: Option<Process>,
    collector: Option<Process>,
}

impl Victims {
    pub fn start(world: &World, run: &Arc<Run>) -> Self {
        let port = free_port().unwrap();
        let proxy = Proxy::to(block_on(world.sandbox.api_at(port, &Credentials::Anonymous)).unwrap().0);
        let shared = run.clone();
        proxy.on(move |call| shared.faults.decide(call));
        let (account, log) = (world.account(COLLECTOR).through(&proxy), world.file("tether.log", ""));
        let mut victims = Self { run: run.clone(), port, proxy, account, log, server: None, collector: None };
        victims.restart_server();
        victims.restart_collector();
        victims
    }

    /// Changes the weather each second, and cuts and kills at periods that share no factor, until `done`.
    pub fn torment(&mut self, mut done: impl FnMut() -> bool) {
        for second in 1.. {
            self.run.faults.change_weather();
            std::thread::sleep(ms(1000));
            self.proxy.take_calls();
            self.revive();
            if second % 41 == 14 {
                self.run.faults.count("kills: API server");
                self.restart_server();
            } else if second % 13 == 9 {
                self.run.faults.count("kills: collector");
                self.restart_collector();
            } else if second % 11 == 6 {
                self.run.faults.count("fault: all watches cut");
                self.proxy.cut_watches();
            } else if second > 22 && done() {
                break;
            }
        }
        self.run.faults.stop();
    }

    /// As a kubelet would. The collector may give up on a fault while it starts, but may never crash.
    pub fn revive(&mut self) {
        let collector = self.collector.as_mut().unwrap();
        if !collector.is_running() {
            assert_eq!(collector.wait_exit(), 1, "the collector crashed");
            self.run.faults.count("exits of the collector");
            self.restart_collector();
        }
    }

    fn restart_collector(&mut self) {
        self.collector = None;
        let program = std::env::var_os("TETHER_FAULT_PROGRAM").unwrap_or(TETHER.into());
        let flags = format!("run --listen 127.0.0.1:0 --sweep-interval 7s --orphan-grace {ORPHAN_GRACE}s");
        self.collector = Some(Process::start(self.account.command(program, flags), self.log.clone()));
    }

    fn restart_server(&mut self) {
        self.server = None;
        let sandbox = &self.run.admin.sandbox;
        self.server = Some(Process::start(sandbox.api_server(self.port).unwrap(), sandbox.log("peer")));
        let api = block_on(sandbox.api_at(self.port, &self.run.admin.credentials)).unwrap();
        within(180, "the second API server", || block_on(api.call("GET", "/readyz", &Value::Null)));
    }
}
