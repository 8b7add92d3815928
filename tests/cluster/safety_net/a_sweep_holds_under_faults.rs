use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

/// A UID that no object has, and `count` ConfigMaps that are labelled with it.
fn orphans(w: &World, count: usize) -> Value {
    let owner = json!({"metadata": {"uid": unknown_uid()}});
    w.dependents(&owner, "default", count);
    owner
}

fn sweep(owner: &Value) -> String {
    format!("sweep --uid {} --owner-kind secrets --yes", owner.uid())
}

#[test]
fn a_log_that_cannot_be_written() {
    let w = stage();
    for redirect in ["2>&1 | head -1", "2>/dev/full"] {
        let owner = orphans(&w, 100);
        let script = format!("{TETHER} {} {redirect}", sweep(&owner));
        run(w.command("bash", ["-o", "pipefail", "-c", &script]), "").ok();
        assert_eq!(w.remaining(&owner), 0, "{redirect}");
    }

    let script = format!("exec {TETHER} run 2>/dev/full");
    let mut collector = Process::start(w.account(COLLECTOR).command("sh", ["-c", &script]), w.file("log", ""));
    let owner = w.owner("default");
    w.dependents(&owner, "default", 3);
    w.collect(&owner);
    assert_eq!(collector.stop(), 0);
}

#[test]
fn an_interrupt() {
    let w = stage();
    let proxy = Proxy::start(&w);
    let robot = w.robot(&[rule("*", "*", "*")]).through(&proxy);
    let owner = orphans(&w, 100);
    let interrupted = |gate: &Gate| {
        proxy.fail("DELETE", "/configmaps/", Fault::HoldReply(gate.clone()));
        let sweep = robot.spawn(format!("{} --delete-concurrency 5", sweep(&owner)));
        gate.wait_held(5);
        sweep.signal(Signal::INT);
        sweep.wait_log("a second Ctrl-C");
        sweep
    };

    let gate = Gate::new();
    let mut once = interrupted(&gate);
    gate.open();
    assert_eq!(once.wait_exit(), 130);
    assert_eq!(w.remaining(&owner), 95);
    assert_eq!(once.log().matches("deleted object=").count(), 5);
    assert_contains(&once.log(), &["Interrupted: deleted 5 of 100 objects."]);

    let mut twice = interrupted(&Gate::new());
    twice.signal(Signal::INT);
    assert_eq!(twice.wait_exit(), 130);
    assert!(!twice.log().contains("Interrupted: deleted"));
}

#[test]
fn sigterm_while_a_backup_is_written() {
    let w = stage();
    let owner = json!({"metadata": {"uid": unknown_uid()}});
    let data = json!({"data": {"text": "a: b\n".repeat(40_000)}});
    let large = w.create_all((0..30).map(|_| config_map("default", "large-*").owned_by(&owner).with(data.clone())));
    let folder = tempfile::tempdir().unwrap();
    let files = || fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path()).collect::<Vec<_>>();
    let backup = folder.path().join("backup.yaml");

    let mut sweep = w.spawn(format!("{} --delete-rate 1 --backup {}", sweep(&owner), backup.display()));
    while files().is_empty() {
        assert!(sweep.is_running());
        std::thread::yield_now();
    }
    assert_eq!(sweep.stop(), 143);

    // On a busy machine the signal may come too late to stop it.
    if files().is_empty() {
        w.assert_alive(&large);
    } else {
        assert_eq!(files(), std::slice::from_ref(&backup));
        assert_eq!(fs::read_to_string(&backup).unwrap().matches("kind: ConfigMap").count(), large.len());
    }
    w.request("DELETE", &format!("/api/v1/namespaces/default/configmaps?labelSelector={OWNER}"), Value::Null);
}

#[test]
fn a_slow_api_server() {
    let w = stage();
    let proxy = Proxy::start(&w);
    let robot = w.robot(&[rule("*", "*", "*")]).through(&proxy);
    let is_check = |call: &Call| call.method == "GET" && call.path.contains("/kube-tether.dev/");
    let owners: Vec<Value> = (0..20).map(|_| orphans(&w, 2)).collect();
    let uids: Vec<&str> = owners.iter().map(Json::uid).collect();

    // The owners' checks fall out of step, and each takes most of the time that a check is good for.
    let deletes = AtomicUsize::new(0);
    proxy.on(move |call| match call.method.as_str() {
        "DELETE" => Fault::Delay(ms(50) * deletes.fetch_add(1, Ordering::Relaxed) as u32),
        _ if is_check(call) => Fault::Delay(ms(1800)),
        _ => Fault::Pass,
    });
    let flags = "--owner-kind secrets --yes --delete-concurrency 8";
    let said = robot.tether(format!("sweep --uid {} {flags} --timeout 60s", uids.join(","))).ok();
    assert_eq!(said.matches("deleted 2 objects").count(), 20, "{said}");
}

#[test]
fn but_an_answer_that_is_older_than_a_pause_permits_nothing() {
    let w = stage();
    let proxy = Proxy::start(&w);
    let robot = w.robot(&[rule("*", "*", "*")]).through(&proxy);
    let owner = orphans(&w, 2);
    let gate = Gate::new();
    let held = gate.clone();
    let reads = AtomicUsize::new(0);
    proxy.on(move |call| {
        let is_the_check = call.is("GET", "/safeguards") && reads.fetch_add(1, Ordering::Relaxed) > 0;
        if is_the_check { Fault::HoldReply(held.clone()) } else { Fault::Pass }
    });

    let mut sweep = robot.spawn(sweep(&owner));
    gate.wait_held(1);
    w.tether("pause").exits(0);
    gate.open();

    assert_eq!(sweep.wait_exit(), 1);
    assert_contains(&sweep.log(), &["Stopped for"]);
    assert_eq!(w.remaining(&owner), 2);
}
