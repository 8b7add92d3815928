//! The flags that every command takes.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;
use tracing_subscriber::EnvFilter;

use super::Usage;
use crate::cluster::{Cluster, Connection, Server};
use crate::model::text::shell_word;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The kubeconfig file [default: the files in KUBECONFIG, then ~/.kube/config, then the Pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context; `audit` takes several
    #[arg(long, global = true, value_name = "NAME")]
    context: Vec<String>,
    /// The namespace of the objects that are named [default: the context's]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// Act as a member of this group; repeatable
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,
    /// How to write the log; RUST_LOG sets its level
    #[arg(long, global = true, value_enum, default_value = "text")]
    log_format: LogFormat,
    /// Takes the place of the kubeconfig's cluster.
    #[arg(skip)]
    pub server: Option<Arc<dyn Server>>,
}

// The global flags that choose the cluster, for the options of a command that suggests another.
#[derive(clap::Args)]
#[group(skip)]
pub struct ChosenCluster {
    #[arg(from_global)]
    kubeconfig: Option<PathBuf>,
    #[arg(from_global)]
    context: Vec<String>,
}

impl ChosenCluster {
    /// Each flag after a space. kubectl takes them too.
    pub fn as_flags(&self) -> String {
        let mut flags = String::new();
        if let Some(path) = &self.kubeconfig {
            flags += &format!(" --kubeconfig {}", shell_word(&path.to_string_lossy()));
        }
        for name in &self.context {
            flags += &format!(" --context {}", shell_word(name));
        }
        flags
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Global {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        match &self.server {
            Some(server) => Ok(Cluster::in_process(server.clone())),
            None => Cluster::connect(self.only_connection()?).await,
        }
    }

    /// For a service that impersonates its users.
    pub async fn connect_for_others(&self) -> anyhow::Result<Cluster> {
        Cluster::connect(Connection { acts_for_others: true, ..self.only_connection()? }).await
    }

    fn only_connection(&self) -> anyhow::Result<Connection> {
        if self.context.len() > 1 {
            bail!(Usage("only `tether audit` takes several contexts; pass --context once".into()));
        }
        Ok(self.connection())
    }

    /// The contexts that are named, or `all` of the kubeconfig. `None` if only one cluster is meant.
    pub fn several_contexts(&self, all: bool) -> anyhow::Result<Option<Vec<String>>> {
        let mut names = match (all, self.context.len()) {
            (false, 0 | 1) => return Ok(None),
            (false, _) => self.context.clone(),
            (true, 0) => self.connection().contexts()?,
            (true, _) => bail!(Usage("pass either --all-contexts or --context".into())),
        };
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        Ok(Some(names))
    }

    pub fn in_context(&self, name: &str) -> Self {
        Self { context: vec![name.to_owned()], ..self.clone() }
    }

    fn connection(&self) -> Connection {
        Connection {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.first().cloned(),
            as_user: self.as_user.clone(),
            as_groups: self.as_group.clone(),
            acts_for_others: false,
        }
    }

    /// The flags that chose the cluster, for a command that is suggested.
    pub fn as_flags(&self) -> String {
        ChosenCluster { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }.as_flags()
    }

    /// The namespace of the objects that the command names.
    pub fn namespace(&self, cluster: &Cluster) -> String {
        self.namespace.clone().unwrap_or_else(|| cluster.default_namespace())
    }

    pub fn start_logging(&self, service: bool) {
        let default = if service { "warn,kube_tether=info" } else { "warn,kube_tether::deleted=info" };
        let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
        // kube logs a body that does not parse, and that body may be a Secret.
        let filter = ["kube_client=off", "kube_runtime=off"]
            .into_iter()
            .flat_map(str::parse)
            .fold(filter, EnvFilter::add_directive);
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
        // Otherwise a line that cannot be written is reported to standard error, and that panics.
        let log = log.log_internal_errors(false);
        match self.log_format {
            LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => log.json().flatten_event(true).init(),
        }
    }
}
