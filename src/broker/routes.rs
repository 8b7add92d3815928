//! The routes, and what all of them share: credentials, the API version, a deadline, the log and the metrics.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{self, MatchedPath, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, put};
use http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::Broker;
use super::reply::{BrokerError, Reply, answer};
use super::request::Request;
use crate::model::text::{clip, printable};

const VERSION: &str = "X-Broker-API-Version";
const REQUEST_IDENTITY: &str = "X-Broker-API-Request-Identity";
/// Platforms give up after a minute, and then deprovision. No provision may begin behind that.
pub const DEADLINE: Duration = Duration::from_secs(45);

const CATALOG: &str = "/v2/catalog";
const INSTANCE: &str = "/v2/service_instances/{instance_id}";
const INSTANCE_OPERATION: &str = "/v2/service_instances/{instance_id}/last_operation";
const BINDING: &str = "/v2/service_instances/{instance_id}/service_bindings/{binding_id}";
const BINDING_OPERATION: &str = "/v2/service_instances/{instance_id}/service_bindings/{binding_id}/last_operation";

type Shared = State<Arc<Broker>>;

pub fn router(broker: &Arc<Broker>) -> Router {
    let instance = put(async |State(broker): Shared, request: Request| broker.provision(&request).await)
        .get(async |State(broker): Shared, request: Request| broker.fetch_instance(&request).await)
        .delete(async |State(broker): Shared, request: Request| broker.deprovision(&request).await)
        .patch(update);
    let binding = put(async |State(broker): Shared, request: Request| broker.bind(&request).await)
        .get(async |State(broker): Shared, request: Request| broker.fetch_binding(&request).await)
        .delete(async |State(broker): Shared, request: Request| broker.unbind(&request).await);
    Router::new()
        .route(CATALOG, get(catalog))
        .route(INSTANCE, instance)
        .route(INSTANCE_OPERATION, get(async |State(broker): Shared, request: Request| broker.poll(&request).await))
        .route(BINDING, binding)
        .route(
            BINDING_OPERATION,
            get(async |State(broker): Shared, request: Request| broker.poll_binding(&request).await),
        )
        .fallback(async || BrokerError::new(StatusCode::NOT_FOUND, "no such route; a slash in an ID is written %2F"))
        .method_not_allowed_fallback(async || BrokerError::new(StatusCode::METHOD_NOT_ALLOWED, "no such method here"))
        .layer(from_fn_with_state(broker.clone(), around))
        .with_state(broker.clone())
}

/// The name of a request in the log and the metrics.
fn route(request: &extract::Request) -> &'static str {
    match (request.method().as_str(), request.extensions().get().map_or("", MatchedPath::as_str)) {
        ("GET", CATALOG) => "catalog",
        ("PUT", INSTANCE) => "provision",
        ("GET", INSTANCE) => "fetch_instance",
        ("PATCH", INSTANCE) => "update",
        ("DELETE", INSTANCE) => "deprovision",
        ("GET", INSTANCE_OPERATION) => "last_operation",
        ("PUT", BINDING) => "bind",
        ("GET", BINDING) => "fetch_binding",
        ("DELETE", BINDING) => "unbind",
        ("GET", BINDING_OPERATION) => "binding_last_operation",
        _ => "other",
    }
}

async fn catalog(State(broker): Shared) -> Reply {
    Ok(([(CONTENT_TYPE, "application/json")], broker.catalog.page()?).into_response())
}

async fn update(request: Request) -> Reply {
    request.required("service_id")?;
    let description = "an instance is made once, and cannot be updated. Edit its objects in the cluster, or provision \
                       another and move your data there. A deprovision deletes all of this instance's objects, with \
                       its volume claims and the data on them";
    let body = json!({"description": description, "instance_usable": true, "update_repeatable": false});
    answer(StatusCode::UNPROCESSABLE_ENTITY, body)
}

async fn around(State(broker): Shared, request: extract::Request, next: Next) -> Response {
    let began = Instant::now();
    let route = route(&request);
    let path = printable(&clip(request.uri().path(), 500));
    let identity = request.headers().get(REQUEST_IDENTITY).cloned();
    let late =
        |_| BrokerError::unavailable("the API server did not answer in time; repeat the request").into_response();
    let mut response = match admit(&broker, request.headers()) {
        Ok(()) => timeout(DEADLINE, next.run(request)).await.unwrap_or_else(late),
        Err(error) => error.into_response(),
    };

    let status = response.status();
    broker.metrics.observe(route, status, began.elapsed());
    let request_id = identity.as_ref().map(|id| printable(&clip(&String::from_utf8_lossy(id.as_bytes()), 200)));
    let cause = response.extensions().get::<BrokerError>().map(|error| printable(&error.description));
    if status.is_server_error() {
        tracing::warn!(route, path, status = status.as_u16(), request_id, cause, "answered");
    } else {
        tracing::info!(route, path, status = status.as_u16(), request_id, cause, "answered");
    }

    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if let Some(identity) = identity {
        headers.insert(REQUEST_IDENTITY, identity);
    }
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"kube-tether\", charset=\"UTF-8\""));
    }
    response
}

fn admit(broker: &Broker, headers: &HeaderMap) -> Result<(), BrokerError> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    if !text(AUTHORIZATION.as_str()).is_some_and(|header| broker.files.accepts(header)) {
        return Err(BrokerError::new(
            StatusCode::UNAUTHORIZED,
            "send a user and password from the broker's --auth-file",
        ));
    }
    let version =
        text(VERSION).ok_or_else(|| BrokerError::bad(format!("the header {VERSION} is missing; send 2.17")))?;
    // Minor versions only add to the API.
    match version.strip_prefix("2.").map(str::parse::<u32>) {
        Some(Ok(_)) => Ok(()),
        _ => Err(BrokerError::new(StatusCode::PRECONDITION_FAILED, format!("{VERSION} must be 2.x, such as 2.17"))),
    }
}

/// Every label has a fixed set of values.
pub struct Metrics {
    requests: Family<[(&'static str, String); 2], Counter>,
    durations: Family<[(&'static str, &'static str); 1], Histogram>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.005, 3.0, 9));
        let metrics = Self { requests: Family::default(), durations: Family::new_with_constructor(histogram) };
        registry.register("broker_requests", "Requests, by route and status", metrics.requests.clone());
        registry.register("broker_request_duration_seconds", "The time to answer, by route", metrics.durations.clone());
        metrics
    }

    fn observe(&self, route: &'static str, status: StatusCode, took: Duration) {
        self.requests.get_or_create(&[("route", route.to_owned()), ("status", status.as_str().to_owned())]).inc();
        self.durations.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
    }
}
