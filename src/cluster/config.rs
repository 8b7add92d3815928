//! Finds the cluster and the credentials the way kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, HeaderValue, Uri};
use kube::config::AuthProviderConfig;

use super::dial::{ClientCertificate, Route};
use super::impersonation;
use super::kubeconfig::{Chosen, Kubeconfig, Server, User, is_set, read_file};
use super::plugin::Plugin;
use super::proxy::Proxy;
use crate::document;

const POD_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// kubectl's connection flags.
#[derive(Clone, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    /// Whether requests will be made as other users. The server would add the connection's own groups to theirs.
    pub acts_for_others: bool,
}

/// What the flags, the files and the environment say, with every file read.
pub(super) struct Settings {
    /// None in a Pod.
    pub context: Option<String>,
    pub namespace: String,
    pub route: Route,
    pub disables_compression: bool,
    pub login: Login,
    pub impersonation: Vec<(HeaderName, HeaderValue)>,
    /// Every file that went into these.
    pub files: Vec<PathBuf>,
}

/// How a request says who makes it, beside the route's client certificate.
pub(super) enum Login {
    None,
    /// The value of `Authorization`.
    Header(HeaderValue),
    Plugin(Box<Plugin>),
    Provider(AuthProviderConfig),
}

impl Connection {
    pub(super) fn load(&self) -> anyhow::Result<Settings> {
        let files = self.kubeconfigs();
        if files.is_empty() {
            if self.context.is_some() || std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
                bail!(
                    "no kubeconfig found: pass --kubeconfig FILE or set KUBECONFIG; `tether demo --keep` starts a cluster to try"
                );
            }
            return self.of_pod().context("cannot use the Pod's service account; pass --kubeconfig FILE");
        }
        let chosen = Kubeconfig::read(&files)?.choose(self.context.as_deref())?;
        let name = chosen.name.clone();
        let mut settings = self.settings(chosen).with_context(|| format!("the context {name:?} cannot be used"))?;
        settings.files.extend(files);
        Ok(settings)
    }

    /// The names of all contexts in the kubeconfig. There is at least one.
    pub fn contexts(&self) -> anyhow::Result<Vec<String>> {
        let names = Kubeconfig::read(&self.kubeconfigs())?.context_names();
        if names.is_empty() {
            bail!("no kubeconfig with a context found: pass --kubeconfig FILE or set KUBECONFIG");
        }
        Ok(names)
    }

    fn kubeconfigs(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        let candidates: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        candidates.into_iter().filter(|path| path.exists()).collect()
    }

    fn of_pod(&self) -> anyhow::Result<Settings> {
        let pod = kube::Config::incluster()?;
        let account = Path::new(POD_ACCOUNT);
        let server = pod.cluster_url.to_string();
        let mut settings = self.settings(Chosen {
            name: String::new(),
            namespace: pod.default_namespace.trim().to_owned(),
            server: Server { server, certificate_authority: account.join("ca.crt"), ..Server::default() },
            user: User { token_file: account.join("token"), ..User::default() },
        })?;
        settings.context = None;
        // A Pod's HTTPS_PROXY is its way out of the cluster.
        settings.route.proxy = None;
        Ok(settings)
    }

    fn settings(&self, Chosen { name, namespace, server, mut user }: Chosen) -> anyhow::Result<Settings> {
        let impersonation = self.impersonation(&user)?;
        if !server.server.contains("://") {
            // That means plain HTTP, though its author may have meant TLS. So no credential is sent.
            user = User::default();
        }
        let url = server_url(&server.server)?;
        let certificate = client_certificate(&user)?;
        let authority =
            pem("certificate-authority", &server.certificate_authority_data, &server.certificate_authority)?;
        let login = login(&user, certificate.is_some(), || Plugin::new(&user.exec, &server, &authority))?;
        let proxy = match server.proxy_url.as_str() {
            "" => Proxy::from_environment(&url, |name| std::env::var(name).ok())?,
            given => Some(Proxy::parse(given).context("its proxy-url is wrong")?),
        };
        let route = Route {
            url,
            proxy,
            server_name: server.tls_server_name,
            authorities: super::dial::certificates(&authority).context("its certificate-authority is wrong")?,
            trusts_anyone: server.insecure_skip_tls_verify,
            certificate,
        };
        let files = [server.certificate_authority, user.token_file, user.client_certificate, user.client_key];
        Ok(Settings {
            context: Some(name),
            namespace: if namespace.is_empty() { "default".to_owned() } else { namespace },
            route,
            disables_compression: server.disable_compression,
            login,
            impersonation,
            files: files.into_iter().filter(|path| is_set(path)).collect(),
        })
    }

    fn impersonation(&self, user: &User) -> anyhow::Result<Vec<(HeaderName, HeaderValue)>> {
        let (name, groups) = match &self.as_user {
            Some(name) if !name.is_empty() => (name, &self.as_groups),
            _ => (&user.r#as, &user.as_groups),
        };
        if name.is_empty() && groups.is_empty() && self.as_groups.is_empty() {
            return Ok(Vec::new());
        }
        if self.acts_for_others {
            bail!(
                "this command acts as its users, and so cannot itself impersonate; leave out --as, and `as` and `as-groups` in the kubeconfig"
            );
        }
        let extra = user.as_user_extra.iter().flat_map(|(key, values)| values.iter().map(|value| (&**key, &**value)));
        Ok(impersonation::headers(name, Some(&user.as_uid), groups.iter().map(String::as_str), extra)?)
    }
}

fn server_url(server: &str) -> anyhow::Result<Uri> {
    let (scheme, rest) = server.trim().split_once("://").unwrap_or(("http", server.trim()));
    let url = format!("{}://{rest}", scheme.to_lowercase()).parse::<Uri>().ok();
    let rebuild = |url: Uri| {
        // Without a user and a password, which would show in every message that names the server.
        let address = url.authority()?.as_str().rsplit('@').next()?;
        let scheme = url.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
        let has_port = address.len() > url.host().filter(|host| !host.is_empty())?.len();
        (has_port == url.port().is_some()).then(|| format!("{scheme}://{address}{}", url.path()).parse().ok())?
    };
    url.and_then(rebuild).context("its server is not a URL such as https://example.com:6443")
}

fn client_certificate(user: &User) -> anyhow::Result<Option<ClientCertificate>> {
    let chain = pem("client-certificate", &user.client_certificate_data, &user.client_certificate)?;
    if chain.is_empty() {
        return Ok(None);
    }
    Ok(Some(ClientCertificate { chain, key: pem("client-key", &user.client_key_data, &user.client_key)? }))
}

/// The text that a pair of fields such as `client-key-data` and `client-key` gives, or none if neither is set.
fn pem(field: &str, data: &str, file: &Path) -> anyhow::Result<String> {
    if !data.is_empty() {
        let bytes = BASE64_STANDARD.decode(data.split_ascii_whitespace().collect::<String>());
        let bytes = bytes.map_err(|_| anyhow!("its {field}-data is not base64"))?;
        return Ok(document::decode(&bytes).with_context(|| format!("its {field}-data is not PEM"))?.into_owned());
    }
    if !is_set(file) {
        return Ok(String::new());
    }
    let text = read_text(file).with_context(|| format!("cannot read its {field} {}", file.display()))?;
    anyhow::ensure!(!text.is_empty(), "its {field} {} is empty", file.display());
    Ok(text)
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    Ok(document::decode(&read_file(path)?)?.into_owned())
}

fn login(user: &User, has_certificate: bool, plugin: impl FnOnce() -> Plugin) -> anyhow::Result<Login> {
    if !user.auth_provider.name.is_empty() {
        let name = user.auth_provider.name.clone();
        let config = user.auth_provider.config.clone();
        return Ok(Login::Provider(AuthProviderConfig { name, config, ..AuthProviderConfig::default() }));
    }
    if is_set(&user.token_file) {
        let token = read_text(&user.token_file).and_then(|text| bearer(&text));
        if token.is_ok() || user.token.is_empty() {
            let path = user.token_file.display();
            return token.map(Login::Header).with_context(|| format!("cannot read the token in {path}"));
        }
    }
    if !user.token.is_empty() {
        return bearer(&user.token).map(Login::Header).context("its token is wrong");
    }
    if !user.username.is_empty() {
        return Ok(Login::Header(basic(&user.username, &user.password)?));
    }
    Ok(if is_set(&user.exec.command) && !has_certificate { Login::Plugin(plugin().into()) } else { Login::None })
}

pub(super) fn bearer(token: &str) -> anyhow::Result<HeaderValue> {
    let token = token.trim();
    if token.is_empty() || token.chars().any(char::is_control) {
        bail!("a token is one line of text");
    }
    secret(format!("Bearer {token}"))
}

pub(super) fn basic(user: &str, password: &str) -> anyhow::Result<HeaderValue> {
    secret(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn secret(text: String) -> anyhow::Result<HeaderValue> {
    let mut value = HeaderValue::try_from(text)?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_a_url_or_a_host_and_a_port() {
        for (server, url) in [
            ("localhost:8001", "http://localhost:8001/"),
            ("HTTPS://[::1]:6443", "https://[::1]:6443/"),
            ("https://me:hunter2@example.com/k8s/c-1?x=y", "https://example.com/k8s/c-1"),
        ] {
            assert_eq!(server_url(server).unwrap().to_string(), url);
        }
        for server in ["/api", "https://", "ftp://example.com", "https://example.com:port", "https://a b"] {
            assert!(server_url(server).is_err(), "{server}");
        }
    }
}
