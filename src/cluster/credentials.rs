//! The session in use, and its replacement when it expires or the files behind it change.
//!
//! Changed files are tried on the server before they are used, so a half-written or wrong one breaks nothing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tokio::time::{Instant, timeout};
use tracing::{info, warn};

use super::config::{Connection, Settings};
use super::session::Session;
use super::{Call, failure};

/// How long a plugin may take when it is run again. It may be waiting for someone to log in.
const PLUGIN_DEADLINE: Duration = Duration::from_secs(300);

pub(super) struct Credentials {
    connection: Connection,
    current: Mutex<Current>,
    /// Held during a reload or a renewal.
    attempts: tokio::sync::Mutex<Attempts>,
}

struct Current {
    session: Arc<Session>,
    /// Of the files that it was made from.
    digest: u64,
}

#[derive(Default)]
struct Attempts {
    last: Option<(u64, Instant)>,
    complained_of: Option<u64>,
    last_renewal: Option<Instant>,
}

impl Credentials {
    pub async fn load(mut connection: Connection) -> anyhow::Result<Self> {
        let settings = connection.load()?;
        // Switching the kubeconfig's current context must not move a running collector to another cluster.
        connection.context = settings.context.clone();
        let digest = digest(&settings.files);
        let session = Arc::new(Session::open(settings.into(), None).await?);
        Ok(Self { connection, current: Mutex::new(Current { session, digest }), attempts: Default::default() })
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn session(&self) -> Arc<Session> {
        self.current().session.clone()
    }

    /// The session, renewed first if its plugin's answer has expired.
    pub async fn fresh_session(self: &Arc<Self>) -> Arc<Session> {
        if self.session().has_expired() {
            // In a task, so that a request's deadline does not end the plugin.
            let _ = tokio::spawn(self.clone().renew()).await;
        }
        self.session()
    }

    async fn renew(self: Arc<Self>) {
        let mut attempts = self.attempts.lock().await;
        let old = self.session();
        if !old.has_expired() || attempts.last_renewal.is_some_and(|at| at.elapsed() < Duration::from_secs(2)) {
            return;
        }
        match open(old.settings.clone(), &old).await {
            Ok(new) => self.current().session = new,
            Err(error) => warn!("the credentials have expired, and cannot be renewed: {error:#}"),
        }
        attempts.last_renewal = Some(Instant::now());
    }

    pub async fn reload(&self, force: bool) {
        self.replace(force, Duration::ZERO).await;
    }

    /// After a 401. Many requests are refused at once, so the same files are tried only now and then.
    pub async fn reload_after_refusal(&self, refused: &Arc<Session>) {
        if refused.is_from_a_program() && !refused.has_expired() && Arc::ptr_eq(refused, &self.session()) {
            return self.replace(true, Duration::from_secs(30)).await;
        }
        self.reload_if_changed().await;
    }

    pub async fn reload_if_changed(&self) {
        self.replace(false, Duration::from_secs(2)).await;
    }

    async fn replace(&self, force: bool, pause: Duration) {
        let mut attempts = self.attempts.lock().await;
        let digest = digest(&self.session().settings.files);
        let changed = digest != self.current().digest;
        if !(force || changed) || attempts.last.is_some_and(|(tried, at)| tried == digest && at.elapsed() < pause) {
            return;
        }
        let result = Box::pin(self.try_new()).await;
        attempts.last = Some((digest, Instant::now()));
        match result {
            Ok(new) => {
                *self.current() = new;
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
        let old = self.session();
        let settings = self.connection.load()?;
        if old.is_of_another_cluster_than(&settings) {
            bail!("they are for another cluster, {}; restart to move there", settings.route.url);
        }
        let digest = digest(&settings.files);
        let session = open(settings.into(), &old).await?;
        let probe = timeout(Duration::from_secs(5), session.client.send(Call::path("/api").request()?));
        let response = probe.await?.map_err(|error| anyhow!("{}: {}", session.server(), failure::cause(&error)))?;
        // Everyone who is logged in may read /api, so a 403 means that the server took us for anonymous.
        if matches!(response.status().as_u16(), 401 | 403) {
            bail!("the API server does not accept them");
        }
        Ok(Current { session, digest })
    }
}

async fn open(settings: Arc<Settings>, old: &Session) -> anyhow::Result<Arc<Session>> {
    let opened = timeout(PLUGIN_DEADLINE, Session::open(settings, Some(old))).await;
    opened.context("the credential plugin does not answer")?.map(Arc::new)
}

fn digest(files: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    files.iter().for_each(|path| super::kubeconfig::read_file(path).ok().hash(&mut hasher));
    hasher.finish()
}
