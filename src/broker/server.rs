//! Connections: TLS, a bound on their number, and an end to those that stall.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::Files;
use super::request::PATIENCE;
use super::routes::DEADLINE;

const CONNECTIONS: u32 = 1024;
const HEAD_BYTES: usize = 64 << 10;
/// After this a connection takes no further request. That also ends a client that does not read its replies.
const LIFETIME: Duration = Duration::from_secs(60);
/// Within a Pod's 30 seconds of grace.
const SHUTDOWN: Duration = Duration::from_secs(20);

pub async fn serve(listener: TcpListener, routes: Router, files: &Files, stop: impl Future<Output = ()>) {
    let (slots, stopping) = (Arc::new(Semaphore::new(CONNECTIONS as usize)), CancellationToken::new());
    let accept = async {
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of file descriptors, most likely.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let connection = connect(stream, files.acceptor(), routes.clone(), stopping.clone());
            tokio::spawn(async move {
                connection.await;
                drop(slot);
            });
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    stopping.cancel();
    let _ = timeout(SHUTDOWN, slots.acquire_many(CONNECTIONS)).await;
}

async fn connect(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router, stopping: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = tls else { return converse(stream, routes, stopping).await };
    match timeout(PATIENCE, tls.accept(stream)).await {
        Ok(Ok(stream)) => converse(stream, routes, stopping).await,
        Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
        Err(_) => {}
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + 'static, routes: Router, stopping: CancellationToken) {
    let mut server = hyper::server::conn::http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(HEAD_BYTES);
    let mut connection = pin!(server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = timeout(LIFETIME, stopping.cancelled()) => connection.as_mut().graceful_shutdown(),
    }
    let _ = timeout(DEADLINE + PATIENCE, connection).await;
}
