//! The one driver of cleanups. Every delete of a dependent, by the controller or from the command line, happens here.
//!
//! It decides nothing: `lifecycle` says what to do, `plan` what may go, `reader` reads, and this module writes.

mod driver;
mod expiry;
mod limiter;
mod permit;
mod writes;

use std::sync::Arc;

pub use driver::Job;
pub use expiry::{Expiring, ExpiryOutcome};
pub use limiter::Limits;
pub use permit::PERMIT;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
pub use writes::OUTCOMES;

use crate::api::SafeguardSpec;
use crate::cluster::{Cluster, Failure};
use crate::reader::Reader;

pub type Outcomes = Family<[(&'static str, &'static str); 1], Counter>;

#[derive(Clone)]
pub struct Settings {
    /// What this process's flags add to the Safeguards in the cluster.
    pub flags: SafeguardSpec,
    pub limits: Limits,
    /// Counts deletes.
    pub outcomes: Outcomes,
}

/// A [`Reader`] that may also delete, within limits that all of its cleanups share.
#[derive(Clone)]
pub struct Collector {
    pub reader: Reader,
    limits: Limits,
    limiter: Arc<limiter::Limiter>,
    outcomes: Outcomes,
}

impl std::ops::Deref for Collector {
    type Target = Reader;
    fn deref(&self) -> &Reader {
        &self.reader
    }
}

impl Collector {
    pub async fn new(cluster: Cluster, Settings { flags, limits, outcomes }: Settings) -> Result<Self, Failure> {
        let reader = Reader::new(cluster, flags).await?;
        Ok(Self { reader, limits, limiter: Arc::new(limiter::Limiter::new(limits)), outcomes })
    }
}
