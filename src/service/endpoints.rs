//! `/metrics`, `/healthz` and `/readyz`.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::routing::get;
use axum_server::Server;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// How long a client may take over the TLS handshake, the headers, and the body, each.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);
const HEAD_BYTES: usize = 64 << 10;

pub async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another --listen"))?;
    tracing::info!(address = %listener.local_addr()?, "serving /metrics, /healthz and /readyz");
    Ok(listener)
}

pub fn routes(registry: Registry, ready: Arc<AtomicBool>) -> Router {
    let registry = Arc::new(registry);
    let metrics = async move || {
        let mut text = String::new();
        let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
        encoded.map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let readiness = async move || match ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
}

/// An HTTP/1 server that drops a client whose headers are too slow or too large.
pub fn server(listener: TcpListener) -> Server<SocketAddr> {
    let mut server = Server::from_listener(listener).http1_only();
    server.http_builder().http1().header_read_timeout(READ_TIMEOUT).max_buf_size(HEAD_BYTES);
    server
}

pub async fn serve(listener: Option<TcpListener>, registry: Registry, ready: Arc<AtomicBool>) -> Infallible {
    if let Some(listener) = listener
        && let Err(error) = server(listener).serve(routes(registry, ready).into_make_service()).await
    {
        tracing::error!("no longer serving /metrics, /healthz and /readyz: {error}");
    }
    std::future::pending().await
}
