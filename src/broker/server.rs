//! Connections: TLS, a bound on their number, and an end to those that stall.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use axum_server::{ConnectionShutdown, Handle};
use http::Request;
use hyper::body::Incoming;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

use super::routes::DEADLINE;
use crate::service::endpoints::{self, READ_TIMEOUT};

const CONNECTIONS: usize = 1024;
/// After this a connection takes no further request. That also ends a client that does not read its replies.
const LIFETIME: Duration = Duration::from_secs(60);
/// Within a Pod's 30 seconds of grace.
const SHUTDOWN: Duration = Duration::from_secs(20);

/// Serves until `stop`, and then lets the requests in flight finish.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    tls: Option<RustlsConfig>,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let places = Arc::new(Semaphore::new(CONNECTIONS));
    // The next connection is not accepted until this has returned, and what it returns lives as long as the connection.
    let per_connection = tower::service_fn(move |_| {
        let places = places.clone();
        let routes = routes.clone();
        async move {
            let held = Arc::new((places.acquire_owned().await.map_err(io::Error::other)?, OnceLock::new()));
            io::Result::Ok(routes.map_request(move |request: Request<Incoming>| {
                let (_place, expiry) = &*held;
                expiry.get_or_init(|| request.extensions().get().cloned().map(close_after_its_lifetime));
                request
            }))
        }
    });
    let handle = Handle::new();
    let server = endpoints::server(listener).handle(handle.clone());
    let serving = async {
        match tls.map(|config| RustlsAcceptor::new(config).handshake_timeout(READ_TIMEOUT)) {
            Some(tls) => server.acceptor(tls.acceptor(NoDelayAcceptor)).serve(per_connection).await,
            None => server.acceptor(NoDelayAcceptor).serve(per_connection).await,
        }
    };
    let stopping = async {
        stop.await;
        handle.graceful_shutdown(None);
        sleep(SHUTDOWN).await;
    };
    tokio::select! {
        result = serving => result,
        () = stopping => Ok(()),
    }
}

fn close_after_its_lifetime(connection: ConnectionShutdown) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        sleep(LIFETIME).await;
        connection.graceful_shutdown();
        sleep(DEADLINE + READ_TIMEOUT).await;
        connection.shutdown();
    }))
}
