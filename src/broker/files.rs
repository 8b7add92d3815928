//! The passwords and the certificate, which are read again whenever their files change.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use axum_server::tls_rustls::RustlsConfig;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};
use tokio::io::AsyncReadExt;
use tokio::sync::watch::Sender;
use tracing::{info, warn};

use crate::document;

const FILE_BYTES: u64 = 1 << 20;

/// The digest of each `user:password`, so that a comparison takes the same time whatever the length.
type Users = Vec<[u8; 32]>;

pub struct Files {
    auth_file: PathBuf,
    users: Sender<Users>,
    /// The files of the certificate and the key, and what the server makes of them.
    tls: Option<([PathBuf; 2], RustlsConfig)>,
}

impl Files {
    pub async fn load(auth_file: PathBuf, tls_files: Option<[PathBuf; 2]>) -> anyhow::Result<Self> {
        let file = read(&auth_file).await?;
        let (users, problem) = users(&file);
        warn_of_comments(&auth_file, &file);
        ensure!(problem.is_none(), "{}: {}", auth_file.display(), problem.unwrap_or_default());
        let mut tls = None;
        if let Some(paths) = tls_files {
            let config = server_config(&paths, &read_pair(&paths).await?)?;
            tls = Some((paths, RustlsConfig::from_config(config)));
        }
        Ok(Self { auth_file, users: Sender::new(users), tls })
    }

    /// Whether an `Authorization` header has one of the users.
    pub(super) fn accepts(&self, header: &str) -> bool {
        let basic = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
        let Some(given) = basic.and_then(|(_, text)| BASE64_STANDARD.decode(text.trim()).ok()) else { return false };
        let given = Sha256::digest(given);
        self.users.borrow().iter().fold(Choice::from(0), |found, user| found | user[..].ct_eq(&given[..])).into()
    }

    pub(super) fn tls(&self) -> Option<RustlsConfig> {
        self.tls.as_ref().map(|(_, config)| config.clone())
    }

    pub(super) async fn follow(&self) -> Infallible {
        let mut pair = None;
        let mut reported = [None, None];
        loop {
            let outcomes = [self.reload_users().await, self.reload_tls(&mut pair).await];
            for (outcome, reported) in outcomes.into_iter().zip(&mut reported) {
                let problem = outcome.err().map(|error| format!("{error:#}"));
                if problem != *reported
                    && let Some(problem) = &problem
                {
                    warn!("{problem}");
                }
                *reported = problem;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// The good lines count even beside a bad one, or a typo would keep a revoked password alive.
    async fn reload_users(&self) -> anyhow::Result<()> {
        let file = read(&self.auth_file).await.context("keeping the old passwords")?;
        let (users, problem) = users(&file);
        if *self.users.borrow() != users {
            info!("the passwords have changed");
            warn_of_comments(&self.auth_file, &file);
            self.users.send_replace(users);
        }
        match problem {
            Some(problem) => Err(anyhow!("{}: {problem}", self.auth_file.display())),
            None => Ok(()),
        }
    }

    /// Halfway through a rotation the two files do not match, and the old pair stays.
    async fn reload_tls(&self, in_use: &mut Option<[Vec<u8>; 2]>) -> anyhow::Result<()> {
        const KEEPING: &str = "keeping the old certificate";
        let Some((paths, config)) = &self.tls else { return Ok(()) };
        let pair = read_pair(paths).await.context(KEEPING)?;
        if in_use.as_ref() != Some(&pair) {
            config.reload_from_config(server_config(paths, &pair).context(KEEPING)?);
            if in_use.replace(pair).is_some() {
                info!("the certificate has changed");
            }
        }
        Ok(())
    }
}

async fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = async { tokio::fs::File::open(path).await?.take(FILE_BYTES + 1).read_to_end(&mut bytes).await };
    let length = read.await.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(length as u64 <= FILE_BYTES, "{} is over the limit of 1 MiB", path.display());
    Ok(bytes)
}

async fn read_pair([certificate, key]: &[PathBuf; 2]) -> anyhow::Result<[Vec<u8>; 2]> {
    Ok([read(certificate).await?, read(key).await?])
}

/// The users on the good lines, and the first thing that is wrong with the file.
fn users(file: &[u8]) -> (Users, Option<String>) {
    let Ok(text) = document::decode(file) else { return (Users::new(), Some("it is not text".into())) };
    let mut users = Users::new();
    let mut problem = None;
    let counts = |line: &str| line.trim_start().starts_with(|first| first != '#');
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| counts(line)) {
        match unquoted(line).split_once(':').map(|(user, password)| (unquoted(user), unquoted(password))) {
            Some((user, password)) if !user.is_empty() && !password.is_empty() => {
                let meant = format!("{user}:{password}");
                // The spaces or the quotes may be part of the password after all.
                if meant != line {
                    users.push(Sha256::digest(line).into());
                }
                users.push(Sha256::digest(meant).into());
            }
            _ => problem = problem.or(Some(format!("line {number} is not user:password"))),
        }
    }
    if problem.is_none() && users.is_empty() {
        problem = Some("it has no user:password line".into());
    }
    (users, problem)
}

/// Cutting a password at a `#` would accept its first part alone.
fn warn_of_comments(path: &Path, file: &[u8]) {
    for (number, line) in (1..).zip(document::decode(file).unwrap_or_default().lines().map(str::trim_start)) {
        if !line.starts_with('#') && [" #", "\t#"].iter().any(|comment| line.contains(comment)) {
            warn!("{}: line {number}: the # and what follows it are part of the password", path.display());
        }
    }
}

/// Without the space around it, and without one pair of quotes.
fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

fn server_config(paths: &[PathBuf; 2], [chain, key]: &[Vec<u8>; 2]) -> anyhow::Result<Arc<ServerConfig>> {
    let [chain_file, key_file] = paths.each_ref().map(|path| path.display());
    // The parser's own errors may quote a line of the key.
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>().ok();
    let chain =
        chain.filter(|chain| !chain.is_empty()).with_context(|| format!("{chain_file} has no PEM certificate"))?;
    let key = PrivateKeyDer::from_pem_slice(key).ok();
    let key = key.with_context(|| format!("{key_file} has no unencrypted PEM private key"))?;
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, and is the one provider in this build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| format!("{key_file} is not the key of {chain_file}"))?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_auth_file_is_read_as_people_save_it() {
        let digests = ["ann:a:b #c", "bob:é"].map(|line| Sha256::digest(line).into());
        assert_eq!(
            users("\u{feff}ann:a:b #c\r\n\r\n# note\r\n  # as user:password\r\nbob:é".as_bytes()),
            (digests.into(), None)
        );
    }

    #[test]
    fn space_and_quotes_around_a_password_may_be_sent_or_left_out() {
        for line in ["ann:a b ", "\tann : a b", "\"ann:a b\"", "ann:'a b'", "\"ann\":\"a b\" ", "ann:a b\u{a0}"] {
            let digests = [line, "ann:a b"].map(|login| Sha256::digest(login).into());
            assert_eq!(users(line.as_bytes()), (digests.into(), None), "{line}");
        }
    }

    #[test]
    fn a_bad_line_is_named_by_its_number_alone() {
        for line in ["hunter2", "ann:", "ann: ", "ann:\"\"", ":hunter2"] {
            let (users, problem) = users(format!("bob:b\n{line}").as_bytes());
            assert_eq!((users.len(), problem.as_deref()), (1, Some("line 2 is not user:password")));
        }
    }
}
