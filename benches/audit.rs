//! `tether audit` beside `kubectl get` over all kinds, and what a sweep that finds nothing asks of the server.

#![allow(clippy::unwrap_used)]

mod common;
#[path = "common/program.rs"]
mod program;
#[path = "../tests/cluster/support/mod.rs"]
mod support;

use std::cell::Cell;
use std::process::ExitCode;

use common::{Figures, interleaved, median, seconds, setting};
use program::measure;
use support::*;

fn requests_of_a_sweep(w: &World) -> Vec<Call> {
    let proxy = Proxy::start(w);
    run(w.account(COLLECTOR).through(&proxy).command(program::tether(), "sweep --yes"), "").ok();
    proxy.calls()
}

/// The median seconds of the audit and of kubectl. `memory` is raised to the audit's peak.
fn race(w: &World, memory: &Cell<f64>) -> [f64; 2] {
    let kinds = w.kubectl("api-resources --verbs=list -o name").ok().split_whitespace().collect::<Vec<_>>().join(",");
    let audit = || {
        let (took, peak) = measure(w.command(program::tether(), "audit -o json"));
        memory.set(memory.get().max(peak));
        took
    };
    let kubectl = || measure(w.command(program("kubectl"), format!("get {kinds} -A -o json"))).0;
    interleaved(3, [&audit, &kubectl])
}

fn beside_unmarked_objects(figures: &mut Figures) {
    let w = program::installed(Options::default());
    let empty = requests_of_a_sweep(&w);
    let namespaces: Vec<String> = (0..10).map(|_| w.namespace()).collect();
    let data = json!({"data": {"filler": "x".repeat(2000)}});
    w.create_all((0..20_000).map(|n| config_map(&namespaces[n % 10], &format!("other-{n}")).with(data.clone())));
    let full = requests_of_a_sweep(&w);
    figures.at_most("requests of a sweep beside 20,000 objects", full.len() as f64, empty.len() as f64);
    figures.at_most("writes among them", full.iter().filter(|call| call.method != "GET").count() as f64, 0.0);

    let memory = Cell::new(0.0_f64);
    // A label without a record makes the audit list everything a second time.
    for (cluster, orphans) in [("a clean cluster", 0), ("100 unknown owners", 100)] {
        w.create_all((0..orphans).map(|_| secret("default", "lost-*").labelled(OWNER, &unknown_uid())));
        let [ours, theirs] = race(&w, &memory);
        figures.note(&format!("seconds for the audit of 20,000 ConfigMaps of 2 kB, with {cluster}"), ours);
        figures.at_least("times as fast as kubectl", theirs / ours, 3.0);
    }
    figures.at_most("MiB at the audit's peak", memory.get(), 60.0);
}

/// The seconds that the bare client takes to list Helm's records, in Secrets and in ConfigMaps.
fn look_at_helms_records(client: &Client) -> f64 {
    seconds(|| {
        for kind in [secret("", ""), config_map("", "")] {
            client.list(&kind, "owner=helm");
        }
    })
}

/// Every object is a release's, which is the most that the audit has to remember.
fn among_releases(figures: &mut Figures) {
    const RELEASES: usize = 500;
    let objects = setting("TETHER_BENCH_OBJECTS", 100_000);
    let w = World::empty(Options::default());
    let auditor = w.robot(&[rule("get list", "*", "*")]);
    let namespaces: Vec<String> = (0..50).map(|_| w.namespace()).collect();
    let release = |n: usize| (namespaces[n % namespaces.len()].as_str(), format!("app-{}", n % RELEASES));
    let records = w.create_all((0..RELEASES).map(release).map(|(home, name)| helm_record(home, &name, 1, "deployed")));
    let data = json!({"data": {"filler": "x".repeat(2000)}});
    w.create_all((0..objects).map(|n| {
        let (home, name) = release(n);
        let object = match n / RELEASES % 4 {
            0 => object("v1", "ServiceAccount", home, &format!("part-{n}")),
            1 => secret(home, &format!("part-{n}")).with(json!({"stringData": data["data"]})),
            _ => config_map(home, &format!("part-{n}")).with(data.clone()),
        };
        of_release(object, home, &name).labelled("app.kubernetes.io/instance", &name)
    }));

    preview(&w, &namespaces[0], figures);

    let memory = Cell::new(0.0_f64);
    let proxy = Proxy::start(&w);
    for lost in [0, 50] {
        records[..lost].iter().for_each(|record| w.delete(record));
        let [ours, theirs] = race(&w, &memory);
        figures
            .note(&format!("seconds among {objects} objects of {RELEASES} releases, of which {lost} are gone"), ours);
        // A release that seems gone takes two more looks at Helm's records, and an old etcd sends every object for each.
        let looks = if lost > 0 { 2.0 * look_at_helms_records(&auditor) } else { 0.0 };
        figures.note("times as fast as kubectl", theirs / ours);
        figures.at_most(
            "seconds, against an eighth of kubectl's and the bare client's looks",
            ours,
            theirs / 8.0 + looks,
        );
        let found = auditor.through(&proxy).findings("").len();
        assert_eq!(found, (0..objects).filter(|n| n % RELEASES < lost).count());
        let calls = proxy.take_calls();
        let first_pages = calls.iter().filter(|call| call.parameter("continue").is_none()).count();
        figures.note("requests for further pages", (calls.len() - first_pages) as f64);
        figures.at_most("other requests", first_pages as f64, 100.0);
    }
    figures.at_most("MiB at the audit's peak", memory.get(), 100.0);
}

/// The preview of one Namespace, which has a fiftieth of the objects, beside the audit.
fn preview(w: &World, namespace: &str, figures: &mut Figures) {
    let peaks = [Cell::new(0.0_f64), Cell::new(0.0_f64)];
    let timed = |arguments: &str, memory: &Cell<f64>| {
        let (took, peak) = measure(w.command(program::tether(), arguments));
        memory.set(memory.get().max(peak));
        took
    };
    let tree = || timed(&format!("tree namespace/{namespace} -o json"), &peaks[0]);
    let audit = || timed("audit -o json", &peaks[1]);
    let [of_tree, of_audit] = interleaved(5, [&tree, &audit]);
    figures.at_most("seconds for the preview of a Namespace, against the audit's", of_tree, of_audit);
    figures.at_most("MiB for it, against the audit's", peaks[0].get(), peaks[1].get());
}

/// A group appears or goes before each audit, so that the log and the metrics have work to do too.
fn as_a_service(figures: &mut Figures) {
    let w = World::empty(Options::default());
    w.create_all((0..20).map(|n| helm_record("default", &format!("app-{n}"), 1, "deployed")));
    w.create_all((0..2000).map(|n| of_release(config_map("default", "part-*"), "default", &format!("app-{}", n % 25))));
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let command = w.command(program::tether(), format!("audit --every 500ms --listen {address}"));
    let mut service = Process::start(command, w.file("tether.log", ""));
    service.address = address;
    service.wait_ready();

    let ended = || service.metric("kube_tether_audit_timestamp_seconds", "");
    let open_files = || std::fs::read_dir(format!("/proc/{}/fd", service.pid())).unwrap().count() as f64;
    let mut memory = Vec::new();
    let mut files = Vec::new();
    for n in 0..100 {
        let leak = w.create(of_release(secret("default", "leak-*"), "default", &format!("passing-{n}")));
        let before = ended();
        eventually("an audit", || ended() > before);
        memory.push(service.usage().rss_mib);
        files.push(open_files());
        w.delete(&leak);
    }
    let early = median(memory[10..20].to_vec());
    figures.note("MiB after 10 to 20 audits of 2,000 objects", early);
    figures.at_most("MiB after 90 to 100 audits", median(memory[90..].to_vec()), early * 1.1);
    figures.at_most("open files then", median(files[90..].to_vec()), median(files[10..20].to_vec()) + 2.0);
}

fn main() -> ExitCode {
    program::run_parts(&[("releases", among_releases), ("unmarked", beside_unmarked_objects), ("every", as_a_service)])
}
