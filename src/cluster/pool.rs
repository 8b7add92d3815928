//! Spreads requests over connections, so that none waits for another to end.
//!
//! A server allows only so many streams on an HTTP/2 connection, kube-apiserver 100 by default, and hyper's own pool
//! queues the rest behind them for ever. This one opens another connection. Watches have connections of their own, so
//! that a flood of events cannot delay a delete or a Lease renewal either. Over HTTP/1.1 a connection takes one request.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::Body;
use tokio::time::Instant;
use tower::BoxError;

use super::dial::{Dialer, Route, Socket};
use super::failure::cause;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// A connection that is silent for so long is pinged, and closed if it stays silent for as long again.
const PING: Duration = Duration::from_secs(10);
/// Below the 90 seconds after which kube-apiserver closes an idle connection.
const HTTP1_IDLE: Duration = Duration::from_secs(60);
/// How often a request is sent that the server keeps turning away unread, as it does when it closes a connection.
const MAX_SENDS: usize = 8;

type HttpResponse = Response<UnsyncBoxBody<Bytes, hyper::Error>>;
type Driver = Mutex<http2::Connection<Socket, Body, TokioExecutor>>;

pub struct Pool {
    dialer: Dialer,
    /// Whether the last connection came out as HTTP/1.1, so that the next is not worth waiting for to share it.
    is_http1: AtomicBool,
    requests: Connections,
    watches: Connections,
}

#[derive(Default)]
struct Connections {
    http2: Mutex<Vec<Arc<Multiplexed>>>,
    /// Each with the time of its last answer, whose body may still be coming.
    http1: Mutex<Vec<(http1::SendRequest<Body>, Instant)>>,
    /// Held while a connection is opened. It has the last failure, which those who waited meanwhile share.
    dialing: tokio::sync::Mutex<Option<(Instant, String)>>,
}

/// An HTTP/2 connection.
struct Multiplexed {
    sender: http2::SendRequest<Body>,
    driver: Weak<Driver>,
    streams: AtomicUsize,
    answers: AtomicUsize,
    /// Whether it takes no more requests. It closes when those that it has have ended.
    is_retired: AtomicBool,
}

/// One of a connection's streams, until this is dropped.
struct Stream {
    connection: Arc<Multiplexed>,
    taken: Instant,
    answers_before: usize,
}

enum Carrier {
    Http1(http1::SendRequest<Body>),
    Http2(Stream),
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    pub fn new(route: Route) -> anyhow::Result<Self> {
        let (requests, watches) = Default::default();
        Ok(Self { dialer: Dialer::new(route)?, is_http1: AtomicBool::new(false), requests, watches })
    }

    pub fn route(&self) -> &Route {
        &self.dialer.route
    }

    pub async fn send(&self, request: Request<Body>) -> Result<HttpResponse, BoxError> {
        let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        let connections = if is_watch { &self.watches } else { &self.requests };
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let mut sends = 0;
        loop {
            let request = Request::from_parts(head.clone(), Body::from(body.clone()));
            let sent = match self.carrier(connections).await? {
                Carrier::Http1(sender) => connections.send_http1(sender, self.for_http1(request)?).await,
                Carrier::Http2(stream) => stream.send(request).await,
            };
            sends += 1;
            match sent {
                Err(error) if was_not_read(&error) && sends < MAX_SENDS => {}
                sent => return sent.map_err(|error| error.into_error().into()),
            }
        }
    }

    async fn carrier(&self, connections: &Connections) -> Result<Carrier, String> {
        if let Some(carrier) = connections.free() {
            return Ok(carrier);
        }
        let asked = Instant::now();
        let mut dialing = connections.dialing.lock().await;
        if let Some(carrier) = connections.free() {
            return Ok(carrier);
        }
        if self.is_http1.load(Relaxed) {
            drop(dialing);
            return Box::pin(self.connect(connections)).await;
        }
        if let Some((_, failure)) = dialing.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(failure.clone());
        }
        Box::pin(self.connect(connections))
            .await
            .inspect_err(|failure| *dialing = Some((Instant::now(), failure.clone())))
    }

    async fn connect(&self, connections: &Connections) -> Result<Carrier, String> {
        let connect = async {
            let (socket, is_http2) = self.dialer.dial().await?;
            self.is_http1.store(!is_http2, Relaxed);
            if is_http2 {
                let connection = Multiplexed::start(socket).await?;
                let stream = connection.stream();
                lock(&connections.http2).push(connection);
                return Ok(Carrier::Http2(stream));
            }
            let (mut sender, driver) = http1::handshake(socket).await?;
            tokio::spawn(driver);
            sender.ready().await?;
            Ok::<_, BoxError>(Carrier::Http1(sender))
        };
        match tokio::time::timeout(CONNECT_DEADLINE, connect).await {
            Ok(connected) => connected.map_err(|error| cause(&*error)),
            Err(_) => Err(format!("no connection within {} s", CONNECT_DEADLINE.as_secs())),
        }
    }

    fn for_http1(&self, mut request: Request<Body>) -> Result<Request<Body>, BoxError> {
        let url = request.uri().clone();
        request.headers_mut().insert(HOST, HeaderValue::from_str(url.authority().map_or("", |host| host.as_str()))?);
        if self.dialer.forwards() {
            request.headers_mut().extend(self.dialer.proxy_login.clone().map(|login| (PROXY_AUTHORIZATION, login)));
        } else if let Some(path) = url.path_and_query() {
            *request.uri_mut() = path.clone().into();
        }
        Ok(request)
    }
}

impl Connections {
    /// Fills the oldest connections first, so that those which are no longer needed fall idle.
    fn free(&self) -> Option<Carrier> {
        let mut http2 = lock(&self.http2);
        http2.retain(|connection| !connection.sender.is_closed() && !connection.is_retired.load(Relaxed));
        if let Some(connection) = http2.iter().find(|connection| connection.streams.load(Relaxed) < connection.limit())
        {
            return Some(Carrier::Http2(connection.stream()));
        }
        let mut http1 = lock(&self.http1);
        http1.retain(|(sender, used)| !sender.is_closed() && used.elapsed() < HTTP1_IDLE);
        let idle = http1.iter().rposition(|(sender, _)| sender.is_ready())?;
        Some(Carrier::Http1(http1.remove(idle).0))
    }

    async fn send_http1(
        &self,
        mut sender: http1::SendRequest<Body>,
        request: Request<Body>,
    ) -> Result<HttpResponse, TrySendError<Request<Body>>> {
        let response = sender.try_send_request(request).await?;
        lock(&self.http1).push((sender, Instant::now()));
        Ok(response.map(BodyExt::boxed_unsync))
    }
}

impl Multiplexed {
    async fn start(socket: Socket) -> Result<Arc<Self>, BoxError> {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).keep_alive_interval(PING).keep_alive_timeout(PING).keep_alive_while_idle(true);
        // One stream that is not being read must not take up the window that all share.
        builder.initial_stream_window_size(512 << 10).initial_connection_window_size(8 << 20);
        let (sender, driver) =
            builder.initial_max_send_streams(0).max_header_list_size(1 << 20).handshake(socket).await?;
        let driver = Arc::new(Mutex::new(driver));
        let connection = Self {
            sender,
            driver: Arc::downgrade(&driver),
            streams: AtomicUsize::new(0),
            answers: AtomicUsize::new(0),
            is_retired: AtomicBool::new(false),
        };
        tokio::spawn(std::future::poll_fn(move |context| Pin::new(&mut *lock(&driver)).poll(context)));
        // The server's first frame has the limit. hyper does not signal its arrival.
        while connection.limit() == 0 {
            if connection.sender.is_closed() {
                return Err("the server closed the connection; it may not accept the client certificate".into());
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(Arc::new(connection))
    }

    /// How many streams the server allows at present.
    fn limit(&self) -> usize {
        self.driver.upgrade().map_or(0, |driver| lock(&driver).current_max_send_streams())
    }

    fn stream(self: &Arc<Self>) -> Stream {
        self.streams.fetch_add(1, Relaxed);
        Stream { connection: self.clone(), taken: Instant::now(), answers_before: self.answers.load(Relaxed) }
    }
}

impl Stream {
    async fn send(self, request: Request<Body>) -> Result<HttpResponse, TrySendError<Request<Body>>> {
        let sent = self.connection.sender.clone().try_send_request(request);
        let response = sent.await.inspect_err(|error| {
            self.connection.is_retired.fetch_or(was_not_read(error), Relaxed);
        })?;
        self.connection.answers.fetch_add(1, Relaxed);
        let hold_stream = move |error| {
            let _until_the_body_is_dropped = &self;
            error
        };
        Ok(response.map(|body| body.map_err(hold_stream).boxed_unsync()))
    }
}

impl Drop for Stream {
    /// A caller who gives up on a connection that has answered nobody meanwhile gets another for its next try. A Lease
    /// would be lost before the ping had failed.
    fn drop(&mut self) {
        let connection = &self.connection;
        if connection.answers.load(Relaxed) == self.answers_before && self.taken.elapsed() > Duration::from_secs(1) {
            connection.is_retired.store(true, Relaxed);
        }
        connection.streams.fetch_sub(1, Relaxed);
    }
}

/// Whether the server is known not to have acted on the request, so that even a write can be sent again.
fn was_not_read(error: &TrySendError<Request<Body>>) -> bool {
    let http2 = std::error::Error::source(error.error()).and_then(|source| source.downcast_ref::<h2::Error>());
    // A GOAWAY fails only the streams after the last one that the server took up.
    let refused = |error: &h2::Error| error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM);
    error.message().is_some() || http2.is_some_and(|error| error.is_remote() && refused(error))
}
