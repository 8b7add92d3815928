//! Starts and stops the servers, and hands out credentials for them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::pki::Authority;
use super::reaper::Reaper;
use super::{Api, programs, wait_for};

const API_SERVER: &str = "kube-apiserver";
const MANAGER: &str = "kube-controller-manager";
/// A socket in the sandbox's directory, so that no other user can reach etcd. etcd wants a name with a port in it.
const ETCD: &str = "unix://etcd:0";

#[derive(Clone, Default)]
pub struct Options {
    /// The further flags of kube-controller-manager, if it is to run. It brings Namespace deletion, the built-in
    /// collector and workloads.
    pub controller_manager: Option<Vec<String>>,
    /// The further flags of kube-apiserver.
    pub api_server: Vec<String>,
}

#[derive(Clone)]
pub enum Credentials {
    Anonymous,
    Token(String),
    /// A client certificate and its key, in PEM.
    Certificate(String, String),
}

/// A running control plane. Dropping it, or the end of this process, ends the servers and removes their files.
pub struct Sandbox {
    options: Options,
    port: u16,
    directory: PathBuf,
    authority: Authority,
    servers: Mutex<Vec<(&'static str, Child)>>,
    reaper: Reaper,
}

/// A loopback port that nothing listens on, and that this process has not handed out before. It is below the range that
/// outgoing connections draw from.
pub fn free_port() -> anyhow::Result<u16> {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut candidates = std::iter::repeat_with(|| rand::random_range(10_000..32_000)).take(100);
    let is_free = |port: &u16| given.insert(*port) && TcpListener::bind(("127.0.0.1", *port)).is_ok();
    candidates.find(is_free).context("cannot listen on 127.0.0.1")
}

/// A directory that only this user can enter, and that the caller removes.
fn private_directory(parent: &Path) -> anyhow::Result<PathBuf> {
    let mode = fs::Permissions::from_mode(0o700);
    let directory = tempfile::Builder::new().prefix("tether-sandbox-").permissions(mode).tempdir_in(parent);
    Ok(directory.with_context(|| format!("cannot create a directory in {}", parent.display()))?.keep())
}

/// Room for etcd in memory, unless there is as little as a container has by default.
fn memory_directory() -> Option<PathBuf> {
    let space = rustix::fs::statvfs("/dev/shm").ok()?;
    if space.f_bavail * space.f_frsize <= 2 << 30 {
        return None;
    }
    private_directory(Path::new("/dev/shm")).ok()
}

impl Sandbox {
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let needed = ["etcd", API_SERVER].into_iter().chain(options.controller_manager.as_ref().map(|_| MANAGER));
        let needed: Vec<&str> = needed.collect();
        // A download can take minutes, during which Ctrl-C must still be heard.
        tokio::task::spawn_blocking(|| needed.into_iter().try_for_each(|name| programs::find(name).map(drop)))
            .await??;

        let port = free_port()?;
        let authority = Authority::new("tether-sandbox")?;
        let directory = private_directory(&std::env::temp_dir())?;
        let data = memory_directory().unwrap_or_else(|| directory.join("etcd"));
        let reaper = Reaper::start(&[&directory, &data])?;
        let sandbox = Self { options, port, directory, authority, servers: Mutex::default(), reaper };
        sandbox.write_keys()?;
        sandbox.start_etcd(&data).await?;
        sandbox.start_api_server().await?;
        sandbox.start_controller_manager().await?;
        Ok(sandbox)
    }

    fn write_keys(&self) -> anyhow::Result<()> {
        let front = Authority::new("front-proxy")?;
        let server = self.authority.issue(API_SERVER, None)?;
        let proxy = front.issue("front-proxy", None)?;
        let tokens = rcgen::KeyPair::generate()?;
        let files = [
            ("ca.crt", self.authority.pem()),
            ("ca.key", self.authority.key_pem()),
            ("server.crt", server.0),
            ("server.key", server.1),
            ("front-ca.crt", front.pem()),
            ("front.crt", proxy.0),
            ("front.key", proxy.1),
            ("tokens.pub", tokens.public_key_pem()),
            ("tokens.key", tokens.serialize_pem()),
        ];
        files.into_iter().try_for_each(|(name, pem)| Ok(fs::write(self.directory.join(name), pem)?))
    }

    async fn start_etcd(&self, data: &Path) -> anyhow::Result<()> {
        let mut etcd = self.server("etcd")?;
        etcd.arg("--data-dir").arg(data).args(["--listen-client-urls", ETCD, "--advertise-client-urls", ETCD]);
        etcd.args(["--listen-peer-urls=unix://peer:0", "--quota-backend-bytes=8589934592"]);
        // As variables, because a release that does not know one ignores it, and would refuse a flag.
        etcd.env("ETCD_UNSAFE_NO_FSYNC", "true").env("ETCD_UNSUPPORTED_ARCH", "arm64");
        etcd.args(["--heartbeat-interval=20", "--election-timeout=100"]);
        self.launch("etcd", etcd, async || self.directory.join("etcd:0").exists()).await
    }

    /// Starts the API server, which after [`Self::kill_api_server`] comes back on the same port with the same data.
    pub async fn start_api_server(&self) -> anyhow::Result<()> {
        let server = self.api_server(self.port)?;
        let api = self.api(&self.admin()?).await?;
        self.launch(API_SERVER, server, async || api.call("GET", "/readyz", &Value::Null).await.is_ok()).await
    }

    /// The command of an API server for this sandbox's etcd. On another port it is a peer of the sandbox's own.
    pub fn api_server(&self, port: u16) -> anyhow::Result<Command> {
        let mut server = self.server(API_SERVER)?;
        server.args([format!("--secure-port={port}"), format!("--etcd-servers={ETCD}")]).args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=tokens.pub",
            "--service-account-signing-key-file=tokens.key",
            "--requestheader-client-ca-file=front-ca.crt",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            "--proxy-client-cert-file=front.crt",
            "--proxy-client-key-file=front.key",
            // An APIService then goes to its Service's endpoints, and never to a cluster IP that leads elsewhere.
            "--enable-aggregator-routing=true",
        ]);
        if self.options.controller_manager.is_none() {
            // Nothing would create the default service account that a Pod needs.
            server.arg("--disable-admission-plugins=ServiceAccount");
        }
        server.args(&self.options.api_server);
        Ok(server)
    }

    async fn start_controller_manager(&self) -> anyhow::Result<()> {
        let Some(flags) = &self.options.controller_manager else { return Ok(()) };
        let mut manager = self.server(MANAGER)?;
        manager.arg("--kubeconfig").arg(self.kubeconfig(&self.certificate("system:kube-controller-manager", None)?)?);
        manager.args(["--secure-port=0", "--leader-elect=false", "--use-service-account-credentials=true"]);
        manager.args(["--root-ca-file=ca.crt", "--service-account-private-key-file=tokens.key"]);
        manager.arg("--flex-volume-plugin-dir=volume-plugins").args(flags);
        let api = self.api(&self.admin()?).await?;
        let account = "/api/v1/namespaces/default/serviceaccounts/default";
        self.launch(MANAGER, manager, async || api.call("GET", account, &Value::Null).await.is_ok()).await
    }

    fn server(&self, name: &str) -> anyhow::Result<Command> {
        let mut command = self.command(&programs::find(name)?);
        command.env_clear().current_dir(&self.directory);
        command.envs(std::env::var_os("GOGC").map(|percent| ("GOGC", percent)));
        Ok(command)
    }

    /// Starts a process that writes to [`Self::log`] of `name`, and that [`Self::check`] looks after.
    pub fn supervise(&self, name: &'static str, mut command: Command) -> anyhow::Result<()> {
        let log = File::options().create(true).append(true).open(self.log(name))?;
        let child = command.stdout(log.try_clone()?).stderr(log).spawn();
        self.servers()
            .push((name, child.with_context(|| format!("cannot start {}", command.get_program().display()))?));
        Ok(())
    }

    async fn launch(&self, name: &'static str, command: Command, ready: impl AsyncFn() -> bool) -> anyhow::Result<()> {
        self.supervise(name, command)?;
        wait_for(name, async || {
            self.check()?;
            Ok(ready().await.then_some(()))
        })
        .await
    }

    /// Fails, with the end of its log, if a server has ended.
    pub fn check(&self) -> anyhow::Result<()> {
        for (name, child) in self.servers().iter_mut() {
            if let Some(status) = child.try_wait()? {
                let log = fs::read_to_string(self.log(name)).unwrap_or_default();
                let lines: Vec<&str> = log.lines().collect();
                bail!("{name} ended with {status}:\n{}", lines[lines.len().saturating_sub(8)..].join("\n"));
            }
        }
        Ok(())
    }

    fn servers(&self) -> MutexGuard<'_, Vec<(&'static str, Child)>> {
        self.servers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn kill_api_server(&self) {
        self.servers().extract_if(.., |(name, _)| *name == API_SERVER).for_each(kill);
    }

    /// The process ID of `etcd`, `kube-apiserver` or `kube-controller-manager`.
    pub fn pid(&self, server: &str) -> Option<u32> {
        self.servers().iter().find(|(name, _)| *name == server).map(|(_, child)| child.id())
    }

    /// A command whose process ends with the sandbox, and cannot stray to another cluster.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("HOME", &self.directory).env("KUBECONFIG", self.directory.join("no-kubeconfig"));
        for variable in ["KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
            command.env_remove(variable);
        }
        self.reaper.adopt(command.stdin(Stdio::null()));
        command
    }

    /// A directory that is removed with the sandbox.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.log"))
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// The certificate, in PEM, that signs the server's and the clients'.
    pub fn authority(&self) -> String {
        self.authority.pem()
    }

    pub fn admin(&self) -> anyhow::Result<Credentials> {
        self.certificate("admin", Some("system:masters"))
    }

    /// A client certificate, which also serves as one for a server on loopback.
    pub fn certificate(&self, user: &str, group: Option<&str>) -> anyhow::Result<Credentials> {
        self.authority.issue(user, group).map(|(certificate, key)| Credentials::Certificate(certificate, key))
    }

    /// A new token of a service account.
    pub async fn token(&self, namespace: &str, account: &str) -> anyhow::Result<Credentials> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let request = json!({"spec": {"expirationSeconds": 30 * 24 * 3600}});
        let reply = self.api(&self.admin()?).await?.call("POST", &path, &request).await?;
        Ok(Credentials::Token(reply["status"]["token"].as_str().context("the server issued no token")?.to_owned()))
    }

    /// The contents of a kubeconfig.
    pub fn config(&self, credentials: &Credentials) -> Value {
        let data = |pem: &str| BASE64_STANDARD.encode(pem);
        let user = match credentials {
            Credentials::Anonymous => json!({}),
            Credentials::Token(token) => json!({"token": token}),
            Credentials::Certificate(certificate, key) => {
                json!({"client-certificate-data": data(certificate), "client-key-data": data(key)})
            }
        };
        let cluster = json!({"server": self.url(), "certificate-authority-data": data(&self.authority())});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        })
    }

    /// Writes a new kubeconfig file.
    pub fn kubeconfig(&self, credentials: &Credentials) -> anyhow::Result<PathBuf> {
        static WRITTEN: AtomicUsize = AtomicUsize::new(0);
        let path = self.directory.join(format!("kubeconfig-{}", WRITTEN.fetch_add(1, Ordering::Relaxed)));
        fs::write(&path, self.config(credentials).to_string())?;
        Ok(path)
    }

    pub async fn api(&self, credentials: &Credentials) -> anyhow::Result<Api> {
        self.api_at(self.port, credentials).await
    }

    /// A client of the API server on this port.
    pub async fn api_at(&self, port: u16, credentials: &Credentials) -> anyhow::Result<Api> {
        let kubeconfig = serde_json::from_value(self.config(credentials))?;
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
        config.cluster_url = format!("https://127.0.0.1:{port}").parse()?;
        config.proxy_url = None;
        // The fault proxy passes on what the server really said.
        config.default_retry = matches!(credentials, Credentials::Token(_) | Credentials::Certificate(..));
        Ok(Api(config.try_into()?))
    }
}

fn kill((_, mut child): (&str, Child)) {
    let _ = child.kill();
    let _ = child.wait();
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.servers().drain(..).rev().for_each(kill);
    }
}
