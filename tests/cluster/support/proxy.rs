//! A proxy on loopback that records a client's requests to the API server, and breaks those that it is told to.
//!
//! ```ignore
//! let (_collector, proxy) = w.run_behind_proxy("");
//! let gate = Gate::new();
//! let held = gate.clone();
//! proxy.on(move |call| if call.is("DELETE", "/configmaps/") { Fault::Hold(held.clone()) } else { Fault::Pass });
//! w.delete(&owner);
//! gate.wait_held(1);
//! // Change something behind the collector's back here.
//! gate.open();
//! ```

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures::{StreamExt, TryStreamExt};
use http::{Request, Response, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::*;

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    pub path: String,
    pub query: String,
    /// Null without a JSON body.
    pub body: Value,
    pub at: Instant,
}

impl Call {
    /// Whether it has this method, and `part` in its path. A watch has the method `WATCH`.
    pub fn is(&self, method: &str, part: &str) -> bool {
        method == if self.is_watch() { "WATCH" } else { &self.method } && self.path.contains(part)
    }

    /// Whether it is among those with which a collector compiles the admission rules, soon after a policy has changed.
    pub fn keeps_a_guard(&self) -> bool {
        self.path.contains("/validatingadmissionpolic") || self.is("PATCH", "/cleanuppolicies/")
    }

    pub fn is_list_of(&self, plural: &str) -> bool {
        self.is("GET", "") && self.path.rsplit('/').next() == Some(plural)
    }

    pub fn is_watch(&self) -> bool {
        self.parameter("watch").is_some_and(|value| value == "true" || value == "1")
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// The fault of a server that ignores this parameter.
    pub fn without(&self, name: &str) -> Fault {
        let others = self.query.split('&').filter(|pair| pair.split('=').next() != Some(name));
        Fault::Query(others.collect::<Vec<_>>().join("&"))
    }
}

/// What the proxy does with one request.
#[derive(Clone)]
pub enum Fault {
    Pass,
    /// Passes it with this query instead.
    Query(String),
    /// Passes it as a request for plain JSON, as a gateway does that knows no other form.
    PlainJson,
    /// Passes it without the offer to take a compressed answer.
    Uncompressed,
    /// Answers with a Status of this code that names no object. A 429 has `Retry-After: 1`.
    Status(u16),
    /// Answers with this code and body.
    Answer(u16, Value),
    /// Answers a watch as a server does that no longer has its resourceVersion.
    Expired,
    Delay(Duration),
    /// Passes it once the gate is open.
    Hold(Gate),
    /// Passes it now, and the reply once the gate is open.
    HoldReply(Gate),
    /// Passes it, and each piece of the reply when the valve is open. A watch then lags, but loses nothing.
    Through(Valve),
    /// Passes it, then closes the connection without a reply.
    LoseReply,
    /// Closes the connection without passing it.
    Hangup,
}

/// Where requests wait until a test lets them go on. Once open, it stays open.
#[derive(Clone, Default)]
pub struct Gate {
    open: CancellationToken,
    arrived: Arc<AtomicUsize>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.open.cancel();
    }

    #[track_caller]
    pub fn wait_held(&self, count: usize) {
        eventually(&format!("{count} requests at the gate"), || self.arrived.load(Ordering::SeqCst) >= count);
    }

    async fn pass(&self) {
        self.arrived.fetch_add(1, Ordering::SeqCst);
        self.open.cancelled().await;
    }
}

/// Holds replies back for a time, as often as it is told to.
#[derive(Clone, Default)]
pub struct Valve(Arc<Mutex<Option<Instant>>>);

impl Valve {
    pub fn close_for(&self, time: Duration) {
        *self.0.lock().unwrap() = Some(Instant::now() + time);
    }

    async fn pass<T>(self, piece: T) -> T {
        // A later closing does not hold this piece any longer, but an earlier opening lets it go.
        let opens = || *self.0.lock().unwrap();
        let promised = opens();
        while Some(Instant::now()) < promised.min(opens()) {
            tokio::time::sleep(ms(50)).await;
        }
        piece
    }
}

type Rule = Arc<dyn Fn(&Call) -> Fault + Send + Sync>;

struct State {
    upstream: kube::Client,
    rule: Mutex<Option<Rule>>,
    calls: Mutex<Vec<Call>>,
    downloaded: AtomicUsize,
    watches: Mutex<CancellationToken>,
}

pub struct Proxy {
    pub url: String,
    state: Arc<State>,
    _running: DropGuard,
}

impl Proxy {
    pub fn start(world: &World) -> Self {
        Self::to(must(block_on(world.sandbox.api(&Credentials::Anonymous))).0)
    }

    /// A proxy for the server of this anonymous client.
    pub fn to(upstream: kube::Client) -> Self {
        let state = Arc::new(State {
            upstream,
            rule: Mutex::default(),
            calls: Mutex::default(),
            downloaded: AtomicUsize::new(0),
            watches: Mutex::default(),
        });
        let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let running = CancellationToken::new();
        RUNTIME.spawn(running.clone().run_until_cancelled_owned(accept(listener, state.clone(), running.clone())));
        Self { url, state, _running: running.drop_guard() }
    }

    /// Decides on each request from now on. `rule` may block, and so may use a [`Client`].
    pub fn on(&self, rule: impl Fn(&Call) -> Fault + Send + Sync + 'static) {
        *self.state.rule.lock().unwrap() = Some(Arc::new(rule));
    }

    /// Gives `fault` to each request for which [`Call::is`] holds, and passes the others.
    pub fn fail(&self, method: &'static str, part: &str, fault: Fault) {
        let part = part.to_owned();
        self.on(move |call| if call.is(method, &part) { fault.clone() } else { Fault::Pass });
    }

    /// Holds each request for which [`Call::is`] holds at a new gate, and passes the others.
    pub fn hold(&self, method: &'static str, part: &str) -> Gate {
        let gate = Gate::new();
        self.fail(method, part, Fault::Hold(gate.clone()));
        gate
    }

    /// Passes everything again.
    pub fn heal(&self) {
        *self.state.rule.lock().unwrap() = None;
    }

    /// Ends every open watch.
    pub fn cut_watches(&self) {
        std::mem::take(&mut *self.state.watches.lock().unwrap()).cancel();
    }

    /// The requests so far, in the order in which they came.
    pub fn calls(&self) -> Vec<Call> {
        self.state.calls.lock().unwrap().clone()
    }

    /// The requests so far, which are then forgotten.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.state.calls.lock().unwrap())
    }

    /// The bytes in the bodies of the server's answers so far.
    pub fn downloaded(&self) -> usize {
        self.state.downloaded.load(Ordering::SeqCst)
    }

    /// For how many requests so far [`Call::is`] holds.
    pub fn count(&self, method: &str, part: &str) -> usize {
        self.state.calls.lock().unwrap().iter().filter(|call| call.is(method, part)).count()
    }
}

async fn accept(listener: tokio::net::TcpListener, state: Arc<State>, running: CancellationToken) {
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let state = state.clone();
        // In a task of its own, a held request still arrives after its sender has died.
        let service = hyper::service::service_fn(move |request| {
            let exchange = tokio::spawn(handle(state.clone(), request));
            async { exchange.await? }
        });
        let connection = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        tokio::spawn(running.clone().run_until_cancelled_owned(connection));
    }
}

/// An error closes the client's connection.
async fn handle(state: Arc<State>, request: Request<Incoming>) -> anyhow::Result<Response<axum::body::Body>> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let call = Call {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        at: Instant::now(),
    };
    state.calls.lock().unwrap().push(call.clone());
    let cut = if call.is_watch() { state.watches.lock().unwrap().clone() } else { CancellationToken::new() };
    let rule = state.rule.lock().unwrap().clone();
    let fault = match rule {
        Some(rule) => tokio::task::spawn_blocking(move || rule(&call)).await?,
        None => Fault::Pass,
    };
    match &fault {
        Fault::Query(query) => head.uri = format!("{}?{query}", head.uri.path()).parse()?,
        Fault::PlainJson => drop(head.headers.insert(header::ACCEPT, "application/json".parse()?)),
        Fault::Uncompressed => drop(head.headers.remove(header::ACCEPT_ENCODING)),
        Fault::Status(code) => return answer(*code, &status(*code)),
        Fault::Answer(code, body) => return answer(*code, body),
        Fault::Expired => return answer(200, &json!({"type": "ERROR", "object": status(410)})),
        Fault::Delay(time) => tokio::time::sleep(*time).await,
        Fault::Hold(gate) => gate.pass().await,
        Fault::Hangup => anyhow::bail!("hung up"),
        Fault::Pass | Fault::HoldReply(_) | Fault::Through(_) | Fault::LoseReply => {}
    }
    head.headers.remove(header::HOST);
    let response = state.upstream.send(Request::from_parts(head, body.into())).await?;
    let mut valve = Valve::default();
    match fault {
        Fault::Through(given) => valve = given,
        Fault::HoldReply(gate) => gate.pass().await,
        Fault::LoseReply => anyhow::bail!("lost the reply"),
        _ => {}
    }
    Ok(response.map(|body| {
        let count = move |piece: &bytes::Bytes| _ = state.downloaded.fetch_add(piece.len(), Ordering::SeqCst);
        let pieces = body.into_data_stream().inspect_ok(count).then(move |piece| valve.clone().pass(piece));
        axum::body::Body::from_stream(pieces.take_until(cut.cancelled_owned()))
    }))
}

fn status(code: u16) -> Value {
    let reason = match code {
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "InternalError",
    };
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": "injected"})
}

fn answer(code: u16, body: &Value) -> anyhow::Result<Response<axum::body::Body>> {
    let mut response = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    if code == 429 {
        response = response.header(header::RETRY_AFTER, "1");
    }
    Ok(response.body(format!("{body}\n").into())?)
}
