//! Which `tether` is measured, and which parts of a benchmark run.
//!
//! `TETHER_BENCH_BINARY` names another program than this build's. `TETHER_BENCH_BASELINE` names one that each part then
//! measures too, and whose misses do not count. Each program is installed with the manifests that it prints.

// Each benchmark uses a different part.
#![allow(dead_code)]

use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::RwLock;

use crate::common::{Figures, seconds};
use crate::support::*;

pub type Part = (&'static str, fn(&mut Figures));

static MEASURED: RwLock<Option<PathBuf>> = RwLock::new(None);

pub fn tether() -> PathBuf {
    MEASURED.read().unwrap().clone().unwrap_or(TETHER.into())
}

/// Runs the parts that the command line names, or else all.
pub fn run_parts(parts: &[Part]) -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names: Vec<&str> = parts.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("There is no part {unknown:?}. The parts are: {}.", names.join(", "));
        return ExitCode::from(2);
    }
    let named_by = |variable| std::env::var_os(variable).map(|path| std::path::absolute(path).unwrap());
    let mut figures = Figures::default();
    for (name, part) in parts.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        println!("{name}");
        *MEASURED.write().unwrap() = named_by("TETHER_BENCH_BINARY");
        part(&mut figures);
        if let Some(baseline) = named_by("TETHER_BENCH_BASELINE") {
            println!("{name}, with {}", baseline.display());
            *MEASURED.write().unwrap() = Some(baseline);
            part(&mut Figures::default());
        }
    }
    figures.exit_code()
}

/// Runs a command, and returns its seconds and the most memory that it was seen to have had, in MiB.
pub fn measure(mut command: Command) -> (f64, f64) {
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

/// A control plane with the program's manifests in force, and no service running yet.
pub fn installed(options: Options) -> World {
    let w = World::empty(options);
    let mut manifests = Command::new(tether());
    manifests.arg("manifests");
    for object in serde_saphyr::from_multiple::<Value>(&run(manifests, "").ok()).unwrap() {
        w.create(object);
    }
    block_on(w.sandbox.wait_for_admission()).unwrap();
    w
}

/// Starts `tether run` as `account`, after this line of shell, and waits until it is ready.
#[must_use = "the collector is killed when this is dropped"]
pub fn collector_after(setup: &str, account: &Client, flags: &str) -> Process {
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let script = format!("{setup} && exec \"$0\" run --listen {address} {flags}");
    let command = account.command("bash", ["-c", &script, tether().to_str().unwrap()]);
    let mut collector = Process::start(command, account.file("tether.log", ""));
    collector.address = address;
    collector.wait_ready();
    collector
}

#[must_use = "the collector is killed when this is dropped"]
pub fn collector(w: &World, flags: &str) -> Process {
    collector_after("true", &w.account(COLLECTOR), flags)
}

#[must_use = "the collector is killed when this is dropped"]
pub fn collector_behind_proxy(w: &World, flags: &str) -> (Process, Proxy) {
    let proxy = Proxy::start(w);
    (collector_after("true", &w.account(COLLECTOR).through(&proxy), flags), proxy)
}
