//! Runs a test in Linux namespaces of its own. Its servers listen on every address, and a kubelet changes settings of
//! the kernel. In there they reach nothing of the machine, and end with the test.

use std::process::Command;

use crate::support::*;

const INSIDE: &str = "TETHER_TEST_IS_ISOLATED";

/// The shell stays, as the first process, to reap orphans.
const ENTER: &str = r#"ip link set lo up; mount -t tmpfs tmpfs /dev/shm; "$@"; exit"#;

/// Runs `fetch`, which may use the network, and then the calling test again in a new process, where it runs `test`.
pub fn isolated(fetch: impl FnOnce(), test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    for name in ["etcd", "kube-apiserver", "kubectl", "helm"] {
        program(name);
    }
    fetch();

    let scratch = tempfile::tempdir().unwrap();
    let mut unshare = Command::new("unshare");
    if !is_root() {
        unshare.arg("--map-root-user");
    }
    unshare.args("--net --mount --pid --uts --ipc --fork --mount-proc --kill-child".words());
    unshare.args(["bash", "-ec", ENTER, "bash"]).arg(std::env::current_exe().unwrap());
    unshare.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    unshare.env(INSIDE, "1").env("TMPDIR", scratch.path());
    unshare.env("PATH", format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap()));
    let output = unshare.output().expect("cannot start unshare");
    let stdout = String::from_utf8_lossy(&output.stdout);
    println!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && stdout.contains(" 1 passed"), "the test failed in its namespaces");
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
