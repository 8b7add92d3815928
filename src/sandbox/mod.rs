//! A throwaway Kubernetes control plane on loopback, for `tether demo`, the tests and the benchmarks.
//!
//! It is the real etcd, kube-apiserver and kube-controller-manager. There is no kubelet, so Pods stay Pending.

mod api;
mod install;
mod pki;
mod plane;
pub mod programs;
mod reaper;
mod releases;

use std::time::{Duration, Instant};

pub use api::{Api, Reply, collection_path, object_path, plural};
pub use plane::{Credentials, Options, Sandbox, free_port};

/// Asks `probe` until it has an answer. Starting a server on a busy machine is the slowest thing waited for.
pub(crate) async fn wait_for<T>(
    what: &str,
    mut probe: impl AsyncFnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<T> {
    const PATIENCE: Duration = Duration::from_secs(180);
    let start = Instant::now();
    loop {
        if let Some(answer) = probe().await? {
            return Ok(answer);
        }
        anyhow::ensure!(start.elapsed() < PATIENCE, "waited {} seconds for {what}", PATIENCE.as_secs());
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
