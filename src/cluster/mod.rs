//! The only way to the API server. Every request has a deadline, and every failure comes back as a typed [`Failure`].

mod body;
mod call;
mod changes;
mod clock;
mod concurrency;
mod config;
mod credentials;
mod dial;
mod discovery;
mod events;
mod failure;
mod impersonation;
mod instances;
mod kubeconfig;
mod objects;
mod page;
mod places;
mod plugin;
mod pool;
mod proxy;
mod records;
mod session;
mod transport;
mod versions;
mod warnings;
mod watch;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use body::Pieces;
pub use call::Call;
pub use concurrency::{ConcurrencyLimit, Slot};
pub use config::Connection;
use credentials::Credentials;
pub use failure::Failure;
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
pub use instances::{InstanceMeta, instance_kind, secret_kind, template_kind};
use kube::client::Body;
pub use objects::{Deletion, Precondition, Propagation, Selection};
pub use places::{BacklogGate, Places, Rank, Ranking, without_a_place};
pub use records::{policy_kind, record_kind, safeguard_kind};
use serde::de::DeserializeOwned;
use tokio::time::Instant;
pub use transport::Server;
use transport::Transport;
pub use warnings::Warnings;
pub use watch::{Change, backoff};
pub use wire::{AnyChange, Decode, WithBody};

const MAX_THROTTLED_TRIES: u32 = 6;

/// A handle to one API server. Clones share connections and credentials.
#[derive(Clone)]
pub struct Cluster {
    transport: Transport,
    /// Bounds the requests in flight.
    queue: Option<Arc<ConcurrencyLimit>>,
    fence: Option<Arc<Fence>>,
    impersonation: Arc<[(HeaderName, HeaderValue)]>,
    waits_when_throttled: bool,
    warnings: Option<Warnings>,
    versions: Arc<versions::Versions>,
    clock: Arc<clock::ServerClock>,
}

impl Cluster {
    /// Reads the credentials. It sends nothing.
    pub async fn connect(connection: Connection) -> anyhow::Result<Self> {
        let credentials = Credentials::load(connection).await?;
        Ok(Self::over(Transport::Network(Arc::new(credentials))))
    }

    pub fn in_process(server: Arc<dyn Server>) -> Self {
        Self::over(Transport::in_process(server))
    }

    fn over(transport: Transport) -> Self {
        Self {
            transport,
            queue: Some(Arc::new(ConcurrencyLimit::new(32))),
            fence: None,
            impersonation: Arc::new([]),
            waits_when_throttled: true,
            warnings: None,
            versions: Arc::default(),
            clock: Arc::default(),
        }
    }

    /// The namespace of the kubeconfig's context, or of the Pod.
    pub fn default_namespace(&self) -> String {
        self.transport.default_namespace()
    }

    /// The API server's time. Whatever is compared with a time from the cluster, or stored there, comes from here.
    pub fn now(&self) -> jiff::Timestamp {
        self.clock.now(self.transport.local_time())
    }

    /// The API server's URL.
    pub fn server(&self) -> String {
        self.transport.url()
    }

    /// A handle whose requests never wait behind others, for callers with a bound of their own.
    pub fn unqueued(&self) -> Self {
        Self { queue: None, ..self.clone() }
    }

    /// A handle that hands a 429 to its caller instead of waiting it out.
    pub fn impatient(&self) -> Self {
        Self { waits_when_throttled: false, ..self.clone() }
    }

    /// A handle that writes nothing once `fence` has closed.
    pub fn fenced(&self, fence: Arc<Fence>) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    /// A handle that adds the API server's warnings to `warnings`.
    pub fn collecting(&self, warnings: &Warnings) -> Self {
        Self { warnings: Some(warnings.clone()), ..self.clone() }
    }

    /// A handle that acts as another user.
    pub fn impersonating<'a>(
        &self,
        username: &str,
        uid: Option<&str>,
        groups: impl IntoIterator<Item = &'a str>,
        extra: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Failure> {
        let impersonation = impersonation::headers(username, uid, groups, extra)?.into();
        Ok(Self { impersonation, ..self.clone() })
    }

    /// Takes up changed credential files. With `force`, also unchanged ones.
    pub async fn reload_credentials(&self, force: bool) {
        self.transport.reload_credentials(force).await;
    }

    /// Makes a request and parses the answer.
    pub async fn json<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Failure> {
        wire::parse(&self.bytes(call).await?)
    }

    async fn bytes(&self, call: &Call) -> Result<Vec<u8>, Failure> {
        let mut whole = Vec::new();
        let append = |piece: &[u8]| {
            whole.extend_from_slice(piece);
            Ok(())
        };
        self.receive(call, append).await?;
        Ok(whole)
    }

    /// Makes a request, and hands `take` the body of a successful answer as it arrives.
    async fn receive(&self, call: &Call, mut take: impl FnMut(&[u8]) -> Result<(), Failure>) -> Result<(), Failure> {
        let mut throttled = 0;
        loop {
            let slot = match &self.queue {
                Some(queue) => Some(queue.acquire().await),
                None => None,
            };
            // Boxed only now, so that a request that waits in the queue is small.
            let attempt = Box::pin(async {
                let fetch = async {
                    let mut body = self.open(call).await?;
                    while let Some(piece) = body.next().await? {
                        take(&piece)?;
                    }
                    Ok(())
                };
                tokio::time::timeout(call.deadline, fetch).await.unwrap_or(Err(Failure::TimedOut(call.deadline)))
            });
            let result = match slot {
                Some(slot) => slot.during(attempt).await,
                None => attempt.await,
            };
            match result {
                Err(Failure::Throttled { after, .. })
                    if self.waits_when_throttled && throttled < MAX_THROTTLED_TRIES =>
                {
                    throttled += 1;
                    tokio::time::sleep(after).await;
                }
                result => return result,
            }
        }
    }

    /// Makes a request and returns the body of a successful answer, unread.
    async fn open(&self, call: &Call) -> Result<Pieces, Failure> {
        let channel = self.transport.channel().await;
        let mut response = self.exchange(call.request()?).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && self.transport.channel().await.has_other_credentials_than(&channel)
        {
            response = self.exchange(call.request()?).await?;
        }
        let (head, body) = response.into_parts();
        let body = Pieces::of(&head.headers, body);
        if head.status.is_success() {
            return Ok(body);
        }
        Err(Failure::from_response(head.status.as_u16(), &head.headers, &body.refusal().await?))
    }

    async fn exchange(&self, mut request: Request<Body>) -> Result<Response<Body>, Failure> {
        let channel = self.transport.channel().await;
        if request.method() != Method::GET && self.fence.as_ref().is_some_and(|fence| !fence.is_open()) {
            return Err(Failure::Fenced);
        }
        for (name, value) in self.impersonation.iter() {
            request.headers_mut().append(name, value.clone());
        }
        let sent = Instant::now();
        let response = channel.send(request).await?;
        self.clock.observe(sent, response.headers());
        if let Some(warnings) = &self.warnings {
            warnings.observe(response.headers());
        }
        Ok(response)
    }
}

/// The time until which this process may write. A leader moves it on with each renewal of its Lease, and it closes by
/// itself, even while the process is frozen.
pub struct Fence {
    epoch: Instant,
    open_for_millis: AtomicU64,
}

impl Fence {
    pub fn closed() -> Self {
        Self { epoch: Instant::now(), open_for_millis: AtomicU64::new(0) }
    }

    pub fn open_until(&self, end: Instant) {
        self.open_for_millis.store(end.saturating_duration_since(self.epoch).as_millis() as u64, Ordering::SeqCst);
    }

    pub fn closes_at(&self) -> Instant {
        self.epoch + Duration::from_millis(self.open_for_millis.load(Ordering::SeqCst))
    }

    pub fn is_open(&self) -> bool {
        Instant::now() < self.closes_at()
    }
}
