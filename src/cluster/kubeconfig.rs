//! Reads and merges kubeconfig files.
//!
//! To kubectl a field that is null, empty or absent is one thing, and an entry is checked only when it is used. kube's
//! types tell the three apart and refuse a whole file for one loose entry, so these take their place.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::document;
use crate::model::text::did_you_mean;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Kubeconfig {
    current_context: String,
    contexts: Vec<Entry<Context>>,
    clusters: Vec<Entry<Server>>,
    users: Vec<Entry<User>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry<T: Default> {
    name: String,
    #[serde(rename = "context", alias = "cluster", alias = "user")]
    value: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    cluster: String,
    user: String,
    namespace: String,
}

/// What a kubeconfig calls a cluster.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Server {
    pub server: String,
    pub tls_server_name: String,
    pub insecure_skip_tls_verify: bool,
    pub certificate_authority: PathBuf,
    pub certificate_authority_data: String,
    pub proxy_url: String,
    pub disable_compression: bool,
    pub extensions: Vec<Extension>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Extension {
    pub name: String,
    pub extension: Value,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    pub token: String,
    #[serde(rename = "tokenFile")]
    pub token_file: PathBuf,
    pub username: String,
    pub password: String,
    pub client_certificate: PathBuf,
    pub client_certificate_data: String,
    pub client_key: PathBuf,
    pub client_key_data: String,
    pub r#as: String,
    pub as_uid: String,
    pub as_groups: Vec<String>,
    pub as_user_extra: BTreeMap<String, Vec<String>>,
    pub auth_provider: AuthProvider,
    pub exec: Exec,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct AuthProvider {
    pub name: String,
    pub config: HashMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exec {
    pub api_version: String,
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub install_hint: String,
    pub interactive_mode: String,
    pub provide_cluster_info: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

/// One context, with the entries that it names.
pub struct Chosen {
    pub name: String,
    pub namespace: String,
    pub server: Server,
    pub user: User,
}

impl Kubeconfig {
    /// The first file to set the current context, or to define a name, wins.
    pub fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut merged = Self::default();
        for path in paths {
            merged.add_file(path).map_err(|cause| {
                anyhow!("cannot read the kubeconfig {}: {cause}; mend it, or pass another --kubeconfig", path.display())
            })?;
        }
        Ok(merged)
    }

    fn add_file(&mut self, path: &Path) -> anyhow::Result<()> {
        let path = std::path::absolute(path)?;
        for mut next in documents::<Self>(&read_file(&path)?)? {
            next.resolve_paths(path.parent().unwrap_or(&path));
            if self.current_context.is_empty() {
                self.current_context = next.current_context;
            }
            self.contexts.extend(next.contexts);
            self.clusters.extend(next.clusters);
            self.users.extend(next.users);
        }
        Ok(())
    }

    fn resolve_paths(&mut self, folder: &Path) {
        let mut paths: Vec<&mut PathBuf> = Vec::new();
        paths.extend(self.clusters.iter_mut().map(|entry| &mut entry.value.certificate_authority));
        for Entry { value: user, .. } in &mut self.users {
            paths.extend([&mut user.token_file, &mut user.client_certificate, &mut user.client_key]);
            // A bare name is looked up on the PATH.
            paths.extend((user.exec.command.components().count() > 1).then_some(&mut user.exec.command));
        }
        paths.into_iter().filter(|path| is_set(path)).for_each(|path| *path = folder.join(&path));
    }

    pub fn context_names(&self) -> Vec<String> {
        self.contexts.iter().map(|context| context.name.clone()).filter(|name| !name.is_empty()).collect()
    }

    /// The context of this name, or the current one.
    pub fn choose(&self, name: Option<&str>) -> anyhow::Result<Chosen> {
        let names: Vec<&str> = self.contexts.iter().map(|context| context.name.as_str()).collect();
        let known = if names.is_empty() { "It has none.".to_owned() } else { format!("It has {}.", names.join(", ")) };
        let name = name.filter(|name| !name.is_empty()).unwrap_or(&self.current_context);
        if name.is_empty() {
            bail!("the kubeconfig has no current context; pass --context NAME or another --kubeconfig. {known}");
        }
        let Some(context) = find(&self.contexts, name) else {
            let near = did_you_mean(name, names.iter().copied());
            bail!("the kubeconfig has no context {name:?}. {}", if near.is_empty() { &known } else { near.trim() });
        };
        let server = find(&self.clusters, &context.cluster).filter(|cluster| !cluster.server.is_empty());
        let server = server.with_context(|| {
            format!(
                "the context {name:?} names the cluster {:?}, for which the kubeconfig has no server; \
                 mend it, or pass another --context",
                context.cluster
            )
        })?;
        Ok(Chosen {
            name: name.to_owned(),
            namespace: context.namespace.clone(),
            server: server.clone(),
            user: find(&self.users, &context.user).cloned().unwrap_or_default(),
        })
    }
}

fn find<'a, T: Default>(entries: &'a [Entry<T>], name: &str) -> Option<&'a T> {
    entries.iter().find(|entry| entry.name == name).map(|entry| &entry.value)
}

pub fn is_set(path: &Path) -> bool {
    !path.as_os_str().is_empty()
}

/// A file's bytes. One that is too large is cut just past the limit, where its reader refuses it.
pub fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    use std::io::Read;
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(document::MAX_FILE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads YAML or JSON in which null stands for an absent field. No error quotes a value, which may be a credential.
pub fn documents<T: DeserializeOwned>(bytes: &[u8]) -> anyhow::Result<Vec<T>> {
    let typed = |mut document| {
        loosen("", &mut document);
        serde_path_to_error::deserialize(document).map_err(|error| match error.path().iter().next() {
            Some(_) => anyhow!("{} has the wrong type", error.path()),
            None => anyhow!("it is not a map of fields"),
        })
    };
    document::documents(bytes)?.into_iter().map(typed).collect()
}

/// Drops what is null, and takes an unquoted number or `true` for text in all but the two switches.
fn loosen(field: &str, value: &mut Value) {
    match value {
        _ if ["extension", "insecure-skip-tls-verify", "provideClusterInfo"].contains(&field) => {}
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null() && value != "");
            fields.iter_mut().for_each(|(field, value)| loosen(field, value));
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(|item| loosen("", item));
        }
        Value::Number(_) | Value::Bool(_) => *value = value.to_string().into(),
        Value::Null | Value::String(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_argument_and_a_plugins_own_settings_stay_as_written() {
        let text = "users: [{name: 7, user: {exec: {args: ['', 8080], env: [{name: A, value: null}]}}}]\n\
                    clusters: [{name: c, cluster: {extensions: [{name: e, extension: {a: '', b: 1}}]}}]";
        let config = documents::<Kubeconfig>(text.as_bytes()).unwrap().remove(0);
        let exec = &find(&config.users, "7").unwrap().exec;
        assert_eq!(exec.args, ["", "8080"]);
        assert_eq!((&*exec.env[0].name, &*exec.env[0].value), ("A", ""));
        assert_eq!(config.clusters[0].value.extensions[0].extension, serde_json::json!({"a": "", "b": 1}));
    }

    #[test]
    fn a_field_of_the_wrong_type_is_named_and_not_quoted() {
        let error = |text: &str| documents::<Kubeconfig>(text.as_bytes()).err().unwrap().to_string();
        assert_eq!(error("users: [{name: a, user: hunter2}]"), "users[0].user has the wrong type");
        assert_eq!(error("hunter2"), "it is not a map of fields");
    }
}
