//! `tether audit` beside `kubectl get` over all kinds, and what a sweep that finds nothing asks of the server.

#![allow(clippy::unwrap_used)]

mod common;
#[path = "../tests/cluster/support/mod.rs"]
mod support;

use std::cell::Cell;
use std::process::{Command, ExitCode, Stdio};

use common::{Figures, interleaved, seconds};
use support::*;

/// Runs a command, and returns its seconds and the most memory that it was seen to have had, in MiB.
fn measure(mut command: Command) -> (f64, f64) {
    let mut peak = 0.0;
    let took = seconds(|| {
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while child.try_wait().unwrap().is_none() {
            let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let kib = status
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
            peak = kib.map_or(peak, |kib| kib / 1024.0);
            std::thread::sleep(ms(5));
        }
        assert!(child.wait().unwrap().success(), "{command:?}");
    });
    (took, peak)
}

fn requests_of_a_sweep(w: &World) -> Vec<Call> {
    let proxy = Proxy::start(w);
    w.account(COLLECTOR).through(&proxy).tether("sweep --yes").ok();
    proxy.calls()
}

fn main() -> ExitCode {
    let (w, mut figures) = (World::bare(), Figures::default());
    let empty = requests_of_a_sweep(&w);
    let namespaces: Vec<String> = (0..10).map(|_| w.namespace()).collect();
    let data = json!({"data": {"filler": "x".repeat(2000)}});
    w.create_all((0..20_000).map(|n| config_map(&namespaces[n % 10], &format!("other-{n}")).with(data.clone())));
    let full = requests_of_a_sweep(&w);
    figures.at_most("requests of a sweep beside 20,000 objects", full.len() as f64, empty.len() as f64);
    figures.at_most("writes among them", full.iter().filter(|call| call.method != "GET").count() as f64, 0.0);

    let kinds = w.kubectl("api-resources --verbs=list -o name").ok().split_whitespace().collect::<Vec<_>>().join(",");
    let memory = Cell::new(0.0_f64);
    let audit = || {
        let (took, peak) = measure(w.command(TETHER, "audit -o json"));
        memory.set(memory.get().max(peak));
        took
    };
    let kubectl = || measure(w.command(program("kubectl"), format!("get {kinds} -A -o json"))).0;
    // A label without a record makes the audit list everything a second time.
    for (cluster, orphans) in [("a clean cluster", 0), ("100 unknown owners", 100)] {
        w.create_all((0..orphans).map(|_| secret("default", "lost-*").labelled(OWNER, &unknown_uid())));
        let [ours, theirs] = interleaved(3, [&audit, &kubectl]);
        figures.note(&format!("seconds for the audit of 20,000 ConfigMaps of 2 kB, with {cluster}"), ours);
        figures.at_least("times as fast as kubectl", theirs / ours, 3.0);
    }
    figures.at_most("MiB at the audit's peak", memory.get(), 60.0);
    figures.exit_code()
}
