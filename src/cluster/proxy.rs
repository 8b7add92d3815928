//! Chooses the proxy for a server as Go does, and so as kubectl does.
//!
//! The matchers of kube and hyper-util differ from Go's on loopback, on ports, and on a leading dot.

use std::net::IpAddr;

use anyhow::{Context, bail};
use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

#[derive(Clone, PartialEq)]
pub struct Proxy {
    /// With a port, and without the login.
    pub url: Uri,
    /// A user and a password.
    pub login: Option<(String, String)>,
}

impl Proxy {
    /// No error quotes `text`, which may hold a password.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        const FORM: &str = "a proxy is a URL such as http://proxy.example.com:3128";
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let scheme = scheme.to_lowercase();
        let default_port = match scheme.as_str() {
            "http" => 80,
            "https" => 443,
            "socks5" | "socks5h" => 1080,
            _ => bail!("a proxy's scheme is http, https or socks5"),
        };
        let (login, address) = rest.rsplit_once('@').map_or((None, rest), |(login, address)| (Some(login), address));
        let given: Uri = format!("{scheme}://{address}").parse().ok().context(FORM)?;
        let host = given.host().context(FORM)?;
        let port = given.port_u16().unwrap_or(default_port);
        let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = login.map(|login| login.split_once(':').unwrap_or((login, "")));
        Ok(Self {
            url: format!("{scheme}://{host}:{port}").parse()?,
            login: login.map(|(user, password)| (unescape(user), unescape(password))),
        })
    }

    pub fn from_environment(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<Option<Self>> {
        let read = |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|v| !v.is_empty());
        let (name, port) = if is_tls(server) { ("HTTPS_PROXY", 443) } else { ("HTTP_PROXY", 80) };
        let host = host(server).to_lowercase();
        let port = server.port_u16().unwrap_or(port);
        let is_local = host == "localhost" || ip(&host).is_some_and(|ip| ip.is_loopback());
        let exceptions = read("NO_PROXY").unwrap_or_default().to_lowercase();
        if is_local || exceptions.split(',').any(|entry| exempts(entry.trim(), &host, port)) {
            return Ok(None);
        }
        read(name).map(|text| Self::parse(&text).with_context(|| format!("{name} is wrong"))).transpose()
    }

    pub fn is_socks(&self) -> bool {
        self.url.scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
    }
}

pub fn is_tls(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

/// Without the brackets of an IPv6 address.
pub fn host(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn ip(text: &str) -> Option<IpAddr> {
    text.trim_matches(['[', ']']).parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

/// Whether one entry of `NO_PROXY` covers a server. An entry that makes no sense covers none.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip(host).is_some_and(|ip| network.contains(&ip));
    }
    let (name, only_port) = entry.rsplit_once(':').filter(|_| ip(entry).is_none()).unwrap_or((entry, ""));
    let covers_host = match (ip(name), ip(host)) {
        (None, None) if name.starts_with('.') || name.starts_with("*.") => host.ends_with(name.trim_start_matches('*')),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
        (named, ip) => named == ip,
    };
    entry == "*" || covers_host && (only_port.is_empty() || only_port == port.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        Proxy::from_environment(&server.parse().unwrap(), variable).unwrap().map(|proxy| proxy.url.to_string())
    }

    #[test]
    fn each_scheme_has_its_own_variable_and_loopback_has_none() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "secure:3128"), ("HTTP_PROXY", "socks5://plain")];
        assert_eq!(chosen("https://a.test", &variables).unwrap(), "http://secure:3128/");
        assert_eq!(chosen("http://a.test", &variables).unwrap(), "socks5://plain:1080/");
        assert_eq!(chosen("http://a.test", &variables[..2]), None);
        for server in ["https://localhost:6443", "https://127.8.0.1", "https://[::1]:6443"] {
            assert_eq!(chosen(server, &variables), None, "{server}");
        }
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        let cases: [(&str, &[&str], &[&str]); 3] = [
            (
                "https://api.a.test",
                &["*", "a.test", ".a.test", "*.a.test", "API.a.test:443", "x, a.test ,", "10.0.0.0/99,a.test"],
                &["", ",", ".api.a.test", "pi.a.test", "a.test:6443", ":443", "*a.test", "10.0.0.0/8"],
            ),
            ("https://10.1.2.3:6443", &["10.1.2.3", "10.1.2.3:6443", "10.9.9.9/8"], &["10.1.2.3:443", "2.3", "::/0"]),
            ("https://[fd00::1]:6443", &["fd00::1", "[fd00:0::1]:6443", "fd00::/8"], &["[fd00::1]:443", "fd00::2"]),
        ];
        for (server, direct, proxied) in cases {
            for list in direct.iter().chain(proxied) {
                let proxy = chosen(server, &[("HTTPS_PROXY", "p:1"), ("no_proxy", list)]);
                assert_eq!(proxy.is_none(), direct.contains(list), "{server} with {list:?}");
            }
        }
    }

    #[test]
    fn a_login_is_unescaped_and_never_shown() {
        let proxy = Proxy::parse("http://me:p%40ss@word@proxy/").unwrap();
        assert_eq!(proxy.url, "http://proxy:80/");
        assert_eq!(proxy.login, Some(("me".to_owned(), "p@ss@word".to_owned())));
        assert!(!format!("{:#}", Proxy::parse("http://me:hunter2@a b").err().unwrap()).contains("hunter2"));
    }
}
