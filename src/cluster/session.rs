//! A client with one set of credentials.

use std::sync::Arc;

use anyhow::anyhow;
use http::Request;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION};
use jiff::Timestamp;
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

use super::config::{Login, Settings};
use super::pool::Pool;

pub struct Session {
    pub settings: Arc<Settings>,
    pub client: kube::Client,
    pool: Arc<Pool>,
    expires: Option<Timestamp>,
}

impl Session {
    /// Runs the plugin, if there is one. Where only a token is new, the connections of `old` stay in use.
    pub async fn open(settings: Arc<Settings>, old: Option<&Self>) -> anyhow::Result<Self> {
        let mut route = settings.route.clone();
        let mut expires = None;
        let mut config = kube::Config::new(route.url.clone());
        config.headers = settings.impersonation.clone();
        match &settings.login {
            Login::None => {}
            Login::Header(value) => config.headers.push((AUTHORIZATION, value.clone())),
            Login::Provider(provider) => config.auth_info.auth_provider = Some(provider.clone()),
            Login::Plugin(plugin) => {
                let issued = plugin.run().await?;
                config.headers.extend(issued.authorization.map(|value| (AUTHORIZATION, value)));
                route.certificate = issued.certificate;
                expires = issued.expires;
            }
        }
        let pool = match old.filter(|old| *old.pool.route() == route) {
            Some(old) => old.pool.clone(),
            None => Arc::new(Pool::new(route)?),
        };
        let shared = pool.clone();
        let disables_compression = settings.disables_compression;
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer().map_err(|error| anyhow!("cannot use the auth-provider: {error}"))?)
            .layer(config.extra_headers_layer()?)
            .map_err(BoxError::from)
            .service_fn(move |mut request: Request<Body>| {
                if disables_compression {
                    request.headers_mut().remove(ACCEPT_ENCODING);
                }
                let pool = shared.clone();
                async move { pool.send(request).await }
            });
        Ok(Self { client: kube::Client::new(service, &settings.namespace), settings, pool, expires })
    }

    pub fn server(&self) -> String {
        self.settings.route.url.to_string().trim_end_matches('/').to_owned()
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|time| time <= Timestamp::now())
    }

    /// Whether a program supplies the credentials, so that they can change while no file does.
    pub fn is_from_a_program(&self) -> bool {
        matches!(self.settings.login, Login::Plugin(_) | Login::Provider(_))
    }

    /// A cluster may move, or change its CA, but hardly both at once.
    pub fn is_of_another_cluster_than(&self, new: &Settings) -> bool {
        let ours = &self.settings.route;
        let theirs = &new.route;
        ours.url != theirs.url
            && !ours.authorities.is_empty()
            && !theirs.authorities.is_empty()
            && !ours.authorities.iter().any(|authority| theirs.authorities.contains(authority))
    }
}
