//! The collector's sockets on a crowded cluster, beside what it takes over HTTP/1.1, where each watch is one.

use crate::common::{Figures, seconds};
use crate::program::{collector_after, installed};
use crate::support::*;

fn sockets(process: &Process) -> usize {
    let files = std::fs::read_dir(format!("/proc/{}/fd", process.pid())).unwrap();
    let targets = files.filter_map(|file| std::fs::read_link(file.ok()?.path()).ok());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}

/// The watches that the API server has open, its own among them.
fn watches(w: &World) -> f64 {
    let page = w.request("GET", "/metrics", Value::Null).body;
    let is_of_watches = |line: &&str| line.starts_with("apiserver_longrunning_requests{") && line.contains("\"WATCH\"");
    let samples = page.as_str().unwrap().lines().filter(is_of_watches);
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

struct Run {
    /// The most that were open at once.
    sockets: f64,
    watches: f64,
    mib: f64,
    seconds: f64,
}

/// Starts a collector after this line of shell, and has it collect an owner with 1,000 dependents.
fn measure(w: &World, kind: &Value, label: &str, setup: &str) -> Run {
    let before = watches(w);
    let mut collector = collector_after(setup, &w.account(COLLECTOR), "--leader-elect --delete-rate 0");
    let mut most = 0;
    let mut look = || most = most.max(sockets(&collector));
    let owner = w.create_owner(instance(kind, "default", &unique("owner")));
    w.create_all((0..1000).map(|_| config_map("default", &unique("cm")).labelled(label, owner.uid())));
    w.wait_until(&record_of(&owner), "the count", |record| record["status"]["dependents"] == 1000);
    let watches = watches(w) - before;
    let seconds = seconds(|| {
        w.delete(&owner);
        while w.exists(&owner) {
            look();
            std::thread::sleep(ms(20));
        }
    });
    look();
    let mib = collector.usage().peak_rss_mib;
    collector.stop();
    Run { sockets: most as f64, watches, mib, seconds }
}

pub fn at_the_peak(figures: &mut Figures) {
    for (crds, labels) in [(300, 1), (100, 10)] {
        let w = installed(Options::default());
        println!("    {crds} CRDs; labels that policies name: {labels}");
        w.create_all((0..crds).map(|_| crd("Widget", true)));
        let labels: Vec<String> = (0..labels).map(|n| format!("example.com/owner-{n}")).collect();
        let kinds: Vec<Value> = labels.iter().map(|label| w.owner_kind(json!({"label": label}))).collect();
        let ours = measure(&w, &kinds[0], &labels[0], "ulimit -n 1024");
        figures.note("watches", ours.watches);
        figures.at_most("sockets at the peak, under ulimit -n 1024", ours.sockets, 30.0);
        let baseline = measure(&w, &kinds[0], &labels[0], "export DISABLE_HTTP2=1");
        figures.note("sockets at the peak, over HTTP/1.1", baseline.sockets);
        for (run, protocol) in [(ours, "HTTP/2"), (baseline, "HTTP/1.1")] {
            figures.note(&format!("MiB, over {protocol}"), run.mib);
            figures.note(&format!("seconds for an owner with 1,000 dependents, over {protocol}"), run.seconds);
        }
    }
}
