//! What carries a request to the API server: the network, or a call into a server in this process.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use http::{Request, Response, StatusCode};
use http_body_util::StreamBody;
use hyper::body::Frame;
use jiff::Timestamp;
use kube::client::Body;
use tower::BoxError;

use super::credentials::Credentials;
use super::session::Session;
use super::{Failure, failure};

/// An API server in this process. The simulation runs the whole program against one.
pub trait Server: Send + Sync + 'static {
    /// An error is a request or an answer that was lost on its way.
    fn answer(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, Result<Response<BoxStream<'static, Bytes>>, String>>;

    /// What the clock of the client's machine shows.
    fn local_time(&self) -> Timestamp;
}

#[derive(Clone)]
pub(super) enum Transport {
    Network(Arc<Credentials>),
    InProcess { server: Arc<dyn Server>, client: kube::Client },
}

impl Transport {
    pub fn in_process(server: Arc<dyn Server>) -> Self {
        let shared = server.clone();
        let send = move |request: Request<Body>| {
            let server = shared.clone();
            async move {
                let (head, body) = request.into_parts();
                let request = Request::from_parts(head, body.collect_bytes().await?);
                let response = server.answer(request).await?;
                let frame = |bytes| Ok::<_, Infallible>(Frame::data(bytes));
                Ok::<_, BoxError>(response.map(|body| StreamBody::new(body.map(frame))))
            }
        };
        Self::InProcess { server, client: kube::Client::new(tower::service_fn(send), "default") }
    }

    pub fn default_namespace(&self) -> String {
        match self {
            Self::Network(credentials) => credentials.session().settings.namespace.clone(),
            Self::InProcess { client, .. } => client.default_namespace().to_owned(),
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Network(credentials) => credentials.session().server(),
            Self::InProcess { .. } => "the server in this process".to_owned(),
        }
    }

    pub fn local_time(&self) -> Timestamp {
        match self {
            Self::Network(_) => Timestamp::now(),
            Self::InProcess { server, .. } => server.local_time(),
        }
    }

    pub async fn reload_credentials(&self, force: bool) {
        if let Self::Network(credentials) = self {
            credentials.reload(force).await;
        }
    }

    /// The way for one request. Credentials that have expired are renewed first.
    pub async fn channel(&self) -> Channel<'_> {
        match self {
            Self::Network(credentials) => Channel::Network { credentials, session: credentials.fresh_session().await },
            Self::InProcess { client, .. } => Channel::InProcess(client),
        }
    }
}

pub(super) enum Channel<'a> {
    Network { credentials: &'a Credentials, session: Arc<Session> },
    InProcess(&'a kube::Client),
}

impl Channel<'_> {
    pub fn has_other_credentials_than(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Network { session, .. }, Self::Network { session: other, .. }) => !Arc::ptr_eq(session, other),
            _ => false,
        }
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>, Failure> {
        let (credentials, session) = match self {
            Self::Network { credentials, session } => (credentials, session),
            Self::InProcess(client) => {
                return client.send(request).await.map_err(|error| Failure::Unreachable(failure::cause(&error)));
            }
        };
        let response = session.client.send(request).await;
        // A rotated CA shows as a failed handshake, a rotated token or certificate as a 401.
        match response.as_ref().ok().map(Response::status) {
            Some(StatusCode::UNAUTHORIZED) => credentials.reload_after_refusal(session).await,
            Some(_) => {}
            None => credentials.reload_if_changed().await,
        }
        response.map_err(|error| Failure::Unreachable(format!("{}: {}", session.server(), failure::cause(&error))))
    }
}
