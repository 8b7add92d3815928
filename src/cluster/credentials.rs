//! The client in use, and its replacement when the files behind it change.
//!
//! New credentials are tried on the server before they are used, so a half-written or wrong file breaks nothing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{anyhow, bail};
use tokio::time::Instant;
use tracing::{info, warn};

use super::config::Connection;
use super::{Call, failure};

pub(super) struct Credentials {
    connection: Connection,
    current: Mutex<Current>,
    /// Held during a reload.
    attempts: tokio::sync::Mutex<Attempts>,
}

struct Current {
    client: kube::Client,
    server: String,
    authorities: Vec<Vec<u8>>,
    files: Vec<PathBuf>,
    digest: u64,
    /// Whether a program supplies them, so that they can change while no file does.
    from_plugin: bool,
    generation: u64,
}

impl Current {
    /// A cluster may move, or change its CA, but hardly both at once.
    fn is_another_cluster_than(&self, new: &Self) -> bool {
        let (ours, theirs) = (&self.authorities, &new.authorities);
        self.server != new.server
            && !ours.is_empty()
            && !theirs.is_empty()
            && !ours.iter().any(|ca| theirs.contains(ca))
    }
}

#[derive(Default)]
struct Attempts {
    last: Option<(u64, Instant)>,
    complained_of: Option<u64>,
}

impl Credentials {
    pub async fn load(mut connection: Connection) -> anyhow::Result<Self> {
        let (current, context) = build(&connection).await?;
        // Switching the kubeconfig's current context must not move a running collector to another cluster.
        connection.context = context;
        Ok(Self { connection, current: Mutex::new(current), attempts: Default::default() })
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn client(&self) -> kube::Client {
        self.current().client.clone()
    }

    pub fn server(&self) -> String {
        self.current().server.clone()
    }

    pub fn generation(&self) -> u64 {
        self.current().generation
    }

    pub async fn reload(&self, force: bool) {
        self.replace(force, Duration::ZERO).await;
    }

    /// Many requests are refused at once, so the same files are tried only now and then.
    pub async fn reload_after_refusal(&self) {
        let from_plugin = self.current().from_plugin;
        self.replace(from_plugin, Duration::from_secs(if from_plugin { 30 } else { 2 })).await;
    }

    async fn replace(&self, force: bool, pause: Duration) {
        let mut attempts = self.attempts.lock().await;
        let (digest, changed) = {
            let current = self.current();
            let digest = digest(&current.files);
            (digest, digest != current.digest)
        };
        if !(force || changed) || attempts.last.is_some_and(|(tried, at)| tried == digest && at.elapsed() < pause) {
            return;
        }
        let result = Box::pin(self.try_new()).await;
        attempts.last = Some((digest, Instant::now()));
        match result {
            Ok(new) => {
                let mut current = self.current();
                *current = Current { generation: current.generation + 1, ..new };
                info!("reloaded the credentials");
            }
            Err(error) if force || attempts.complained_of != Some(digest) => {
                attempts.complained_of = Some(digest);
                warn!("keeping the old credentials, because the new ones are broken: {error:#}");
            }
            Err(_) => {}
        }
    }

    async fn try_new(&self) -> anyhow::Result<Current> {
        let (new, _) = build(&self.connection).await?;
        if self.current().is_another_cluster_than(&new) {
            bail!("they are for another cluster, {}; restart to move there", new.server);
        }
        let probe = tokio::time::timeout(Duration::from_secs(5), new.client.send(Call::path("/api").request()?));
        let response = probe.await?.map_err(|error| anyhow!("{}: {}", new.server, failure::cause(&error)))?;
        // Everyone who is logged in may read /api, so a 403 means that the server took us for anonymous.
        if matches!(response.status().as_u16(), 401 | 403) {
            bail!("the API server does not accept them");
        }
        Ok(new)
    }
}

async fn build(connection: &Connection) -> anyhow::Result<(Current, Option<String>)> {
    let loaded = connection.load().await?;
    let user = &loaded.config.auth_info;
    let current = Current {
        server: loaded.config.cluster_url.to_string().trim_end_matches('/').to_owned(),
        authorities: loaded.config.root_cert.clone().unwrap_or_default(),
        from_plugin: user.exec.is_some() || user.auth_provider.is_some(),
        digest: digest(&loaded.files),
        files: loaded.files,
        client: loaded.config.try_into().map_err(|error| anyhow!("cannot use the credentials: {error}"))?,
        generation: 0,
    };
    Ok((current, loaded.context))
}

fn digest(files: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    files.iter().for_each(|path| std::fs::read(path).ok().hash(&mut hasher));
    hasher.finish()
}
