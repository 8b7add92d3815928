//! What every long-running command has around its work: signals, credential reload, probes, metrics and leadership.

pub mod endpoints;
mod lease;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use lease::Lease;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::{info, warn};

use crate::cluster::Cluster;

#[derive(clap::Args)]
pub struct Options {
    /// Serve /metrics, /healthz and /readyz here, as in 127.0.0.1:8080
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// Work only while holding a Lease in the namespace from -n [default: kube-tether], so that replicas can stand by
    #[arg(long)]
    leader_elect: bool,
}

/// Takes `HOST:PORT`, or `:PORT` for every interface.
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let full = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.to_owned() };
    let address = std::net::ToSocketAddrs::to_socket_addrs(&full).ok().and_then(|mut all| all.next());
    address.ok_or_else(|| "write it as HOST:PORT, such as 127.0.0.1:8080".to_owned())
}

/// A registry with the prefix that all of kube-tether's metrics have.
pub fn registry() -> Registry {
    Registry::with_prefix("kube_tether")
}

/// Behind a proxy that speaks only HTTP/1.1 each watch is a connection, and the usual soft limit of 1,024 is too few for a cluster with many CRDs.
pub fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// The signals that a service answers. They are caught from the moment that this is made.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Signal,
}

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
        })
    }

    /// Returns on SIGINT or SIGTERM.
    pub async fn stopped(mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
        info!("stopping");
    }

    /// Returns on SIGINT or SIGTERM. Until then it keeps the credentials fresh: every few seconds, and on SIGHUP.
    pub async fn until_stopped(mut self, cluster: &Cluster) {
        let refresh = async {
            loop {
                let hung_up = tokio::time::timeout(Duration::from_secs(5), self.hangup.recv()).await.is_ok();
                cluster.reload_credentials(hung_up).await;
            }
        };
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            () = refresh => {}
        }
        info!("stopping");
    }
}

pub struct Service<'a> {
    pub options: &'a Options,
    pub cluster: Cluster,
    pub registry: Registry,
    /// The namespace and the name of the Lease.
    pub lease: (&'a str, &'a str),
}

impl Service<'_> {
    /// Runs `work` until a signal comes, afresh each time this process becomes the leader. `work` sets the flag once it
    /// is ready, and must stop all that it started when it is dropped.
    pub async fn run(
        mut self,
        work: impl AsyncFn(Cluster, Arc<AtomicBool>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let signals = Signals::catch()?;
        let ready = Arc::new(AtomicBool::new(false));
        let leading = Gauge::<i64>::default();
        self.registry.register("leader", "1 while this process does the work, 0 while it stands by", leading.clone());
        let listener = match self.options.listen {
            Some(address) => Some(endpoints::bind(address).await?),
            None => None,
        };
        let lease = self.options.leader_elect.then(|| Lease::new(&self.cluster, self.lease.0, self.lease.1));
        let lead = async {
            let Some(lease) = &lease else {
                leading.set(1);
                return work(self.cluster.clone(), ready.clone()).await;
            };
            loop {
                // A replica that stands by is ready, or no rolling update could finish.
                lease.acquire(|| ready.store(true, Ordering::Relaxed)).await?;
                info!("this process is the leader now");
                leading.set(1);
                ready.store(false, Ordering::Relaxed);
                tokio::select! {
                    biased;
                    () = lease.hold() => warn!("the Lease could not be renewed; standing by"),
                    result = work(self.cluster.fenced(lease.fence()), ready.clone()) => return result,
                }
                leading.set(0);
            }
        };
        let result = tokio::select! {
            result = lead => result,
            () = signals.until_stopped(&self.cluster) => Ok(()),
            never = endpoints::serve(listener, self.registry, ready.clone()) => match never {},
        };
        if let Some(lease) = lease {
            lease.release().await;
        }
        result
    }
}
