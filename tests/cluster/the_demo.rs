//! `tether demo` tells its story, and leaves nothing behind however it ends.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::*;

/// The demo, with its files in `scratch`.
fn demo(flags: &str, scratch: &Path) -> Command {
    let mut command = offline(format!("demo {flags}"));
    command.env("TMPDIR", scratch);
    command
}

/// The processes that `parent` has started, as their directories in /proc.
fn children(parent: &Process) -> Vec<String> {
    let is_child = |directory: &String| {
        let status = fs::read_to_string(format!("{directory}/status")).unwrap_or_default();
        status.contains(&format!("\nPPid:\t{}\n", parent.pid()))
    };
    fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path().display().to_string()).filter(is_child).collect()
}

/// Ends the demo with `signal`, checks that its processes and directories go, and returns its exit code.
fn end(mut demo: Process, signal: Signal, scratch: &Path) -> i32 {
    let command_line = |process: &String| fs::read_to_string(format!("{process}/cmdline")).unwrap_or_default();
    let processes = children(&demo);
    let commands: String = processes.iter().map(command_line).collect();
    let data = commands.split('\0').skip_while(|word| *word != "--data-dir").nth(1).expect("etcd is not running");
    assert!(Path::new(data).exists());

    demo.signal(signal);
    let code = demo.wait_exit();
    // A zombie has no command line.
    eventually("the processes to end", || processes.iter().all(|process| command_line(process).is_empty()));
    assert!(!Path::new(data).exists() && fs::read_dir(scratch).unwrap().next().is_none());
    code
}

#[test]
fn it_shows_the_problem_and_the_cure_and_stays_if_asked() {
    let scratch = tempfile::tempdir().unwrap();
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut demo = Process::start(demo("--keep", scratch.path()), log.path().to_owned());
    within(300, "the end of the demo", || demo.log().contains("kubectl get") || !demo.is_running());
    let story = demo.log().split_whitespace().collect::<Vec<_>>().join(" ");
    let role = "ClusterRole.rbac.authorization.k8s.io";
    assert_contains(&story, &["Helm release ingress in ingress: no release record; 3 objects", "4 Abandoned"]);
    assert_contains(&story, &["$ tether sweep --only", "No findings among"]);
    assert_contains(&story, &["LOST Secret/away/old-app", &format!("LEAKED {role}//old-app")]);
    assert_contains(&story, &["gone Secret/away/acme", &format!("gone {role}//acme"), "gone Namespace//acme"]);
    assert_contains(&story, &["kept ConfigMap/away/invoices", "Finalizer:", "gone Tenant.example.com/home/globex"]);
    assert_contains(&story, &["200 succeeded", "201 {\"password\":", "last_operation 410", "gone Secret/away/shop"]);

    let kubeconfig = story.split(' ').find_map(|word| word.strip_prefix("KUBECONFIG=")).unwrap();
    let mut kubectl = Command::new(program("kubectl"));
    kubectl
        .args(["--kubeconfig", kubeconfig, "get", "cleanuppolicies,tethers"])
        .env("HOME", Path::new(kubeconfig).parent().unwrap());
    assert_contains(&run(kubectl, "").ok(), &["tenants", "acme", "Collected"]);
    run(offline(["doctor", "--kubeconfig", kubeconfig]), "").ok();
    assert_eq!(end(demo, Signal::INT, scratch.path()), 130);
}

#[test]
fn otherwise_it_ends_by_itself_and_leaves_nothing_behind() {
    let scratch = tempfile::tempdir().unwrap();
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut demo = Process::start(demo("", scratch.path()), log.path().to_owned());
    let mut processes = BTreeSet::new();
    within(300, "the end of the demo", || {
        processes.extend(children(&demo));
        !demo.is_running()
    });
    assert_eq!(demo.wait_exit(), 0);
    assert!(processes.len() >= 3 && fs::read_dir(scratch.path()).unwrap().next().is_none());
    let has_ended = |process: &String| fs::read(format!("{process}/cmdline")).unwrap_or_default().is_empty();
    eventually("the processes to end", || processes.iter().all(has_ended));
}

#[test]
fn even_kill_9_leaves_nothing_behind() {
    let scratch = tempfile::tempdir().unwrap();
    let log = tempfile::NamedTempFile::new().unwrap();
    let demo = Process::start(demo("", scratch.path()), log.path().to_owned());
    let is_api_server =
        |process: &String| fs::read_to_string(format!("{process}/comm")).is_ok_and(|name| name == "kube-apiserver\n");
    within(300, "the API server to start", || children(&demo).iter().any(is_api_server));
    end(demo, Signal::KILL, scratch.path());
}

#[test]
fn without_the_programs_it_says_how_to_supply_them() {
    let scratch = tempfile::tempdir().unwrap();
    let mut bare = demo("", scratch.path());
    bare.env_remove("KUBEBUILDER_ASSETS").env("PATH", scratch.path()).env("XDG_CACHE_HOME", scratch.path());
    assert_contains(
        &run(bare, "").failure(),
        &["etcd", "no conda client", "neither curl nor wget", "KUBEBUILDER_ASSETS"],
    );

    let mut unknown = demo("", scratch.path());
    unknown.env("TETHER_KUBERNETES_VERSION", "1.12");
    assert_contains(&run(unknown, "").failure(), &["1.30 or 1.34"]);
}
