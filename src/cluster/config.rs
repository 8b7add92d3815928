//! Finds the cluster and the credentials the way kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::model::text::did_you_mean;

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

pub(super) struct Loaded {
    pub config: Config,
    pub context: Option<String>,
    /// Every file that went into `config`.
    pub files: Vec<PathBuf>,
}

impl Connection {
    pub(super) async fn load(&self) -> anyhow::Result<Loaded> {
        let files = self.kubeconfigs();
        let mut loaded = if files.is_empty() { self.of_pod()? } else { self.of_kubeconfigs(files).await? };
        let Loaded { config, files, .. } = &mut loaded;
        // kube would read these two again by itself, and take up a broken file.
        files.extend(config.root_cert_file.take());
        let user = &mut config.auth_info;
        if let Some(path) = user.token_file.take().map(PathBuf::from) {
            user.token = Some(read_token(&path)?.into());
            files.push(path);
        }
        files.extend([&user.client_certificate, &user.client_key].into_iter().flatten().map(PathBuf::from));
        if self.as_user.is_some() {
            user.impersonate = self.as_user.clone();
            user.impersonate_groups = Some(self.as_groups.clone());
        }
        if self.acts_for_others
            && (user.impersonate.is_some() || user.impersonate_groups.iter().flatten().next().is_some())
        {
            bail!(
                "this command acts as its users, and so cannot itself impersonate; leave out --as, and `as` and `as-groups` in the kubeconfig"
            );
        }
        config.default_retry = false;
        config.read_timeout = None;
        config.connect_timeout = Some(std::time::Duration::from_secs(10));
        Ok(loaded)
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

    fn of_pod(&self) -> anyhow::Result<Loaded> {
        if self.context.is_some() || std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
            bail!(
                "no kubeconfig found: pass --kubeconfig FILE or set KUBECONFIG; `tether demo --keep` starts a cluster to try"
            );
        }
        let config = Config::incluster().context("cannot use the Pod's service account; pass --kubeconfig FILE")?;
        Ok(Loaded { config, context: None, files: vec![Path::new(POD_ACCOUNT).join("ca.crt")] })
    }

    async fn of_kubeconfigs(&self, mut files: Vec<PathBuf>) -> anyhow::Result<Loaded> {
        let mut merged = Kubeconfig::default();
        for path in &files {
            merged = merged.merge(read_kubeconfig(path)?)?;
        }
        let names: Vec<&str> = merged.contexts.iter().map(|context| context.name.as_str()).collect();
        let known = if names.is_empty() { "It has none.".to_owned() } else { format!("It has {}.", names.join(", ")) };
        let Some(name) = self.context.clone().or_else(|| merged.current_context.clone()).filter(|n| !n.is_empty())
        else {
            bail!("the kubeconfig has no current context; pass --context NAME or another --kubeconfig. {known}");
        };
        let Some(context) = merged.contexts.iter().find(|context| context.name == name) else {
            let near = did_you_mean(&name, names.iter().copied());
            bail!("the kubeconfig has no context {name:?}. {}", if near.is_empty() { &known } else { near.trim() });
        };
        let cluster = merged.clusters.iter().find(|c| context.context.as_ref().is_some_and(|x| x.cluster == c.name));
        files.extend(cluster.and_then(|c| c.cluster.as_ref()?.certificate_authority.as_ref()).map(PathBuf::from));
        let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(merged, &options)
            .await
            .map_err(|error| anyhow!("the context {name:?} of the kubeconfig cannot be used: {error}"))?;
        Ok(Loaded { config, context: Some(name), files })
    }
}

fn read_kubeconfig(path: &Path) -> anyhow::Result<Kubeconfig> {
    // kube resolves relative paths against the file's folder, which must therefore be known.
    Kubeconfig::read_from(std::path::absolute(path)?).map_err(|error| {
        // The lines after the first quote the file, and with it the credentials.
        let cause = super::failure::cause(&error);
        let cause = cause.lines().next().unwrap_or_default().trim_start_matches("error: ");
        anyhow!("cannot read the kubeconfig {}: {cause}; mend it, or pass another --kubeconfig", path.display())
    })
}

fn read_token(path: &Path) -> anyhow::Result<String> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read the token in {}", path.display()))?;
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
        bail!("{} does not hold a token", path.display());
    }
    Ok(token.to_owned())
}
