//! Opens one connection to the API server: TCP, then the proxy if there is one, then TLS.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use kube::client::ConfigExt;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, InconsistentKeys};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tower::{BoxError, ServiceExt};

use super::config::basic;
use super::proxy::{Proxy, host, is_tls};

/// All that is fixed when a connection is opened. Credentials with an equal route can share connections.
#[derive(Clone, PartialEq)]
pub struct Route {
    pub url: Uri,
    pub proxy: Option<Proxy>,
    /// The name in the server's certificate, if that is not the URL's host.
    pub server_name: String,
    /// In DER. Without any, the system's are trusted.
    pub authorities: Vec<Vec<u8>>,
    pub trusts_anyone: bool,
    pub certificate: Option<ClientCertificate>,
}

/// In PEM.
#[derive(Clone, PartialEq)]
pub struct ClientCertificate {
    pub chain: String,
    pub key: String,
}

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub type Socket = TokioIo<Box<dyn Io>>;

pub struct Dialer {
    pub route: Route,
    tcp: HttpConnector,
    /// For the server, and for the proxy.
    tls: [Option<(TlsConnector, ServerName<'static>)>; 2],
    /// The value of `Proxy-Authorization`.
    pub proxy_login: Option<HeaderValue>,
}

impl Dialer {
    pub fn new(route: Route) -> anyhow::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let tls = |url: &Uri, name: &str, protocols: &[&str]| {
            if !is_tls(url) {
                return anyhow::Ok(None);
            }
            let mut config = tls_config(&route)?;
            config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
            let name = if name.is_empty() { host(url) } else { name };
            let name = ServerName::try_from(name.to_owned()).with_context(|| format!("{name:?} is not a host name"))?;
            Ok(Some((TlsConnector::from(Arc::new(config)), name)))
        };
        let only_http1 = std::env::var_os("DISABLE_HTTP2").is_some_and(|value| !value.is_empty());
        let to_server =
            tls(&route.url, &route.server_name, if only_http1 { &["http/1.1"] } else { &["h2", "http/1.1"] })?;
        let to_proxy = route.proxy.as_ref().map(|proxy| tls(&proxy.url, "", &[])).transpose()?.flatten();
        let login = route.proxy.as_ref().and_then(|proxy| proxy.login.as_ref());
        let proxy_login = login.map(|(user, password)| basic(user, password)).transpose()?;
        Ok(Self { route, tcp, tls: [to_server, to_proxy], proxy_login })
    }

    /// Whether requests go to an HTTP proxy as they are, and not through a tunnel.
    pub fn forwards(&self) -> bool {
        !is_tls(&self.route.url) && self.route.proxy.as_ref().is_some_and(|proxy| !proxy.is_socks())
    }

    /// Returns the connection, and whether the other end has agreed to HTTP/2.
    pub async fn dial(&self) -> Result<(Socket, bool), BoxError> {
        let socket: Box<dyn Io> = match &self.route.proxy {
            None => Box::new(self.tcp.clone().oneshot(self.route.url.clone()).await?.into_inner()),
            Some(proxy) => Box::pin(self.through(proxy)).await.map_err(|error| {
                let address = proxy.url.authority().map_or("", |address| address.as_str());
                format!("through the proxy {address}: {}", super::failure::cause(&*error))
            })?,
        };
        let Some((tls, name)) = &self.tls[0] else { return Ok((TokioIo::new(socket), false)) };
        let socket = tls.connect(name.clone(), socket).await?;
        let is_http2 = socket.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((TokioIo::new(Box::new(socket)), is_http2))
    }

    async fn through(&self, proxy: &Proxy) -> Result<Box<dyn Io>, BoxError> {
        let mut socket: Box<dyn Io> = Box::new(self.tcp.clone().oneshot(proxy.url.clone()).await?.into_inner());
        if let Some((tls, name)) = &self.tls[1] {
            socket = Box::new(tls.connect(name.clone(), socket).await?);
        }
        if self.forwards() {
            return Ok(socket);
        }
        Ok(self.tunnel(proxy, TokioIo::new(socket)).await?.into_inner())
    }

    /// Asks the proxy at the other end of `socket` for a connection to the server.
    fn tunnel(&self, proxy: &Proxy, socket: Socket) -> BoxFuture<'static, Result<Socket, BoxError>> {
        let mut socket = Some(socket);
        let connected = tower::service_fn(move |_: Uri| {
            std::future::ready(socket.take().ok_or(std::io::Error::from(std::io::ErrorKind::NotConnected)))
        });
        let server = self.route.url.clone();
        if proxy.is_socks() {
            let mut socks = SocksV5::new(proxy.url.clone(), connected);
            if let Some((user, password)) = proxy.login.clone() {
                socks = socks.with_auth(user, password);
            }
            return socks.oneshot(server).map_err(|error| error.to_string().into()).boxed();
        }
        let mut tunnel = Tunnel::new(proxy.url.clone(), connected);
        if let Some(login) = self.proxy_login.clone() {
            tunnel = tunnel.with_auth(login);
        }
        tunnel.oneshot(server).err_into().boxed()
    }
}

fn tls_config(route: &Route) -> anyhow::Result<ClientConfig> {
    let mut trust = kube::Config::new(route.url.clone());
    trust.root_cert = (route.trusts_anyone || !route.authorities.is_empty()).then(|| route.authorities.clone());
    trust.accept_invalid_certs = route.trusts_anyone;
    let mut config = trust.rustls_client_config()?;
    if let Some(certificate) = &route.certificate {
        let key = certified_key(certificate, &config).context("the client certificate cannot be used")?;
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
    }
    Ok(config)
}

fn certified_key(certificate: &ClientCertificate, config: &ClientConfig) -> anyhow::Result<CertifiedKey> {
    let key = PrivateKeyDer::from_pem_slice(certificate.key.as_bytes()).ok();
    let key = key.context("it needs a client-key in PEM, without a passphrase")?;
    let key = config.crypto_provider().key_provider.load_private_key(key).ok();
    let key = key.context("its key must be RSA of 2048 bits or more, P-256, P-384 or Ed25519")?;
    let pair = CertifiedKey::new(certificates(&certificate.chain)?.into_iter().map(Into::into).collect(), key);
    // rustls cannot read a version 1 certificate. It need not: the server is the one to judge it.
    if pair.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        bail!("the client-key belongs to another certificate");
    }
    Ok(pair)
}

/// The certificates in `pem`, in DER. Only an empty text has none.
pub fn certificates(pem: &str) -> anyhow::Result<Vec<Vec<u8>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().map(|der| der.to_vec()).collect();
    ensure!(pem.is_empty() || !found.is_empty(), "it holds no certificate in PEM");
    Ok(found)
}
