//! The harness. Every call blocks, and panics with the cause and the end of the services' logs when it fails.
//!
//! ```ignore
//! let w = world();                                  // shared; or World::bare(), World::full()
//! let (home, away) = (w.namespace(), w.namespace());
//! let owner = w.owner(&home);                       // of a new kind with its own policy; has the finalizer
//! let map = w.create(config_map(&away, "a").owned_by(&owner));
//! w.delete(&owner);
//! w.wait_gone(&owner);
//! assert!(!w.exists(&map));
//! ```
//!
//! | File | What it has |
//! |---|---|
//! | `world` | control planes, accounts, owners, records and Events |
//! | `audit` | vanished owners, sweeps and findings |
//! | `client` | requests, `tether` and `kubectl` as one user; a `World` is its administrator's `Client` |
//! | `objects` | objects as JSON, and the `Json` trait that reads and marks them |
//! | `process` | a running service, and a finished command |
//! | `proxy` | faults between a client and the API server |
//! | `templates` | templates, their instances and their requesters |
//! | `stage` | cheap owners, and control planes for one collector at a time |
//! | `broker` | a broker, a platform that talks to it, and a tenant; `osb` checks every reply |
//! | `wait` | `eventually` and its kin |

// The tests and each benchmark use a different part.
#![allow(clippy::unwrap_used, dead_code, unused_imports)]

mod audit;
mod broker;
mod client;
mod objects;
mod osb;
mod process;
mod proxy;
mod stage;
mod templates;
mod terminal;
mod wait;
mod world;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
pub use std::time::{Duration, Instant};

pub use audit::*;
pub use broker::*;
pub use client::*;
pub use kube_tether::sandbox::{Credentials, Options, Reply, free_port};
pub use objects::*;
pub use process::*;
pub use proxy::*;
pub use serde_json::{Value, json};
pub use stage::*;
pub use templates::*;
pub use wait::*;
pub use world::*;

/// Runs the clients' connections and the proxies, which outlive any one test.
pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.handle().block_on(future)
}

/// A name that no other test has, and that is no other name's prefix.
pub fn unique(prefix: &str) -> String {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}-{}x", TAKEN.fetch_add(1, Ordering::Relaxed))
}

/// The path of `kubectl`, `helm`, `kustomize` or `oc`, which is fetched if the machine lacks it.
pub fn program(name: &str) -> std::path::PathBuf {
    must(kube_tether::sandbox::programs::find(name))
}

#[track_caller]
fn must<T>(result: anyhow::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
