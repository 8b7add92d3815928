//! A Kubernetes node: containerd, a kubelet, kube-proxy and a scheduler, beside a sandbox's control plane.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::isolation::{is_root, isolated};
use crate::support::*;
use crate::{CHECKOUT, tools};

const ADDRESS: &str = "10.200.0.1";
const SOCKET: &str = "/run/containerd/containerd.sock";

/// Hides what the node writes to. The kubelet finds the kernel's settings as it wants them, and cannot change any.
const PREPARE: &str = r#"
    hostname node
    for folder in /run /var/lib /var/log /opt; do mount -t tmpfs tmpfs $folder; done
    for folder in /proc/sys/kernel /proc/sys/vm; do mount --bind -o ro $folder $folder; done
    pretend() { echo $2 >/run/${1#*/}; mount --bind /run/${1#*/} /proc/sys/$1; }
    pretend vm/overcommit_memory 1; pretend kernel/panic 10; pretend kernel/panic_on_oops 1
    ip link add node0 type bridge; ip address add $1/24 dev node0; ip link set node0 up
    ip route add 10.96.0.0/16 dev node0"#;

/// The program of a Pod's sandbox.
const PAUSE: &str = "#include <unistd.h>\nint main(void) { for (;;) pause(); }";

/// Runs `test` on a node of its own. `fetch` runs first, outside.
pub fn on_a_node(fetch: impl FnOnce(), test: impl FnOnce(&Node)) {
    // The nodes' containers share the cgroup `k8s.io`.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    assert!(is_root(), "a node needs root");
    let mut cgroups = None;
    let prepare = || {
        cgroups = Some(Cgroups::before_the_test());
        program("kubelet");
        tools::container_runtime();
        fetch();
    };
    isolated(prepare, || test(&Node::start()));
}

/// Removes the cgroups that containerd has left, which no namespace hides.
struct Cgroups(Vec<PathBuf>);

impl Cgroups {
    fn before_the_test() -> Self {
        let root = Path::new("/sys/fs/cgroup");
        let hierarchies = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).chain([root.to_owned()]);
        Self(hierarchies.map(|hierarchy| hierarchy.join("k8s.io")).filter(|path| !path.exists()).collect())
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        for parent in &self.0 {
            for child in fs::read_dir(parent).into_iter().flatten().flatten() {
                let _ = fs::remove_dir(child.path());
            }
            let _ = fs::remove_dir(parent);
        }
    }
}

pub struct Node {
    world: World,
    processes: Vec<Process>,
}

impl std::ops::Deref for Node {
    type Target = World;
    fn deref(&self) -> &World {
        &self.world
    }
}

impl Node {
    fn start() -> Self {
        let mut prepare = Command::new("bash");
        prepare.args(["-ec", PREPARE, "bash", ADDRESS]);
        run(prepare, "").ok();
        let reachable =
            format!("--bind-address=0.0.0.0 --advertise-address={ADDRESS} --endpoint-reconciler-type=lease");
        let world = World::empty(Options {
            api_server: reachable.words(),
            controller_manager: Some("--kube-api-qps=500 --kube-api-burst=500".words()),
        });
        let mut node = Self { world, processes: Vec::new() };
        node.start_containerd();
        node.start_kubernetes();
        let registered = object("v1", "Node", "", "node");
        node.wait_until(&registered, "Ready", |now| {
            now.condition("Ready")["status"] == "True" && now.items("/spec/taints").is_empty()
        });
        node
    }

    /// A command that finds the container runtime's programs and libraries.
    fn tool(&self, program: impl AsRef<Path>, arguments: impl Words) -> Command {
        let root = tools::container_runtime().display().to_string();
        let libraries = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
        let mut command = self.command(program, arguments);
        command.env("PATH", format!("{root}/usr/bin:{root}/usr/sbin:{}", std::env::var("PATH").unwrap()));
        command.env("LD_LIBRARY_PATH", format!("{root}/usr/{libraries}:{root}/{libraries}"));
        command
    }

    fn launch(&mut self, program: &Path, arguments: String) {
        let log = self.file(&format!("{}.log", program.file_name().unwrap().display()), "");
        self.processes.push(Process::start(self.tool(program, arguments), log));
    }

    fn start_containerd(&mut self) {
        run(self.command("cc", "-static -x c -o pause -"), PAUSE).ok();
        let pause = self.build_image("localhost/pause", &self.sandbox.directory().join("pause"));

        let networks = self.sandbox.directory().join("networks");
        let addresses = json!({"type": "host-local", "subnet": "10.244.0.0/24"});
        let bridge = json!({"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipam": addresses});
        fs::create_dir(&networks).unwrap();
        let network = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]});
        fs::write(networks.join("pods.conflist"), network.to_string()).unwrap();

        let plugins = tools::container_runtime().join("usr/lib/cni");
        let settings = format!(
            r#"version = 2
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = {:?}
            disable_apparmor = true
            restrict_oom_score_adj = true
            containerd.snapshotter = "native"
            cni.bin_dir = {plugins:?}
            cni.conf_dir = {networks:?}"#,
            name_in(&pause)
        );
        let settings = self.file("containerd.toml", settings);
        self.launch(Path::new("containerd"), format!("--log-level warn --config {}", settings.display()));
        eventually("containerd", || Path::new(SOCKET).exists());
        self.load(&pause);
    }

    fn start_kubernetes(&mut self) {
        let kubelet = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            "failSwapOn": false,
            "resolvConf": "",
            "makeIPTablesUtilChains": false,
            "localStorageCapacityIsolation": false,
            "evictionHard": {"memory.available": "0%"},
            "volumePluginDir": "/run/volume-plugins",
        });
        let kubelet = self.file("kubelet.json", kubelet.to_string());
        let login = format!("--kubeconfig={}", self.kubeconfig.display());
        self.launch(&program("kubelet"), format!("{login} --node-ip={ADDRESS} --config={}", kubelet.display()));
        self.launch(&program("kube-scheduler"), format!("{login} --secure-port=0 --leader-elect=false"));
        // The size of the connection table is the machine's, so it is left alone.
        let proxy = "--proxy-mode=nftables --feature-gates=NFTablesProxyMode=true --conntrack-max-per-core=0 \
                     --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0 --oom-score-adj=0";
        self.launch(&program("kube-proxy"), format!("{login} {proxy}"));
    }

    /// Has the release script make an image around `binary`, and returns its archive.
    pub fn build_image(&self, repository: &str, binary: &Path) -> PathBuf {
        let dist = self.sandbox.directory().join(unique("dist"));
        let mut release = self.command(format!("{CHECKOUT}/.ci/release"), ["image", binary.to_str().unwrap()]);
        release.env("DIST", &dist).env("IMAGE", repository);
        run(release, "").ok();
        fs::read_dir(dist).unwrap().next().unwrap().unwrap().path()
    }

    /// Gives the node an image, and returns its name.
    pub fn load(&self, archive: &Path) -> String {
        let import =
            ["--namespace", "k8s.io", "images", "import", "--snapshotter", "native", archive.to_str().unwrap()];
        run(self.tool("ctr", import), "").ok();
        name_in(archive)
    }

    /// What a Pod's containers have printed.
    pub fn log(&self, pod: &Value) -> String {
        let folder = format!("/var/log/pods/{}_{}_{}/tether", pod.namespace(), pod.name(), pod.uid());
        let files = fs::read_dir(folder).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
        // A line begins with the time, the stream and a flag.
        let text = |line: &str| format!("{}\n", line.splitn(4, ' ').nth(3).unwrap_or_default());
        files.collect::<String>().lines().map(text).collect()
    }
}

fn name_in(archive: &Path) -> String {
    let mut tar = Command::new("tar");
    tar.arg("-xOf").arg(archive).arg("manifest.json");
    run(tar, "").json().text("/0/RepoTags/0").to_owned()
}
