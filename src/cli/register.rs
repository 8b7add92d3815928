//! `tether register`

use std::path::PathBuf;

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::Global;
use super::template_input::{not_installed, templates, title};
use super::terminal::say;
use crate::api::Template;
use crate::cluster::{Call, Cluster, Failure, template_kind};
use crate::template;

#[derive(clap::Args)]
pub struct Args {
    /// A file of one or more templates, as YAML or JSON, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,
    /// Store the file's one template under this name instead of its metadata.name
    #[arg(long)]
    name: Option<String>,
}

pub async fn run(args: &Args, global: &Global) -> anyhow::Result<()> {
    let file = title(&args.filename);
    let mut templates = templates(&args.filename).await?;
    let mut names = Vec::new();
    for template in &templates {
        let name = args.name.clone().or_else(|| template.metadata.name.clone()).unwrap_or_default();
        if name.is_empty() || name.contains("${") {
            bail!("{file}: the template's metadata.name is missing or refers to a parameter; choose one with --name");
        }
        if names.contains(&name) {
            bail!("{file}: two templates would be named {name}");
        }
        match template::check(template, &Default::default()) {
            Ok(()) | Err(template::Error::Missing(_)) => names.push(name),
            Err(error) => bail!("{file}: {name}: {error}"),
        }
    }
    let cluster = global.connect().await?;
    let namespace = global.namespace(&cluster);
    for (template, name) in templates.iter_mut().zip(names) {
        template.metadata.name = Some(name.clone());
        // Published templates often say `namespace: openshift`.
        template.metadata.namespace = Some(namespace.clone());
        let outcome = store(&cluster, &namespace, &name, template).await.map_err(not_installed);
        let outcome = outcome.with_context(|| format!("cannot register {name}"))?;
        say(format!("template.kube-tether.dev/{name} {outcome} in {namespace}"))?;
    }
    Ok(())
}

/// Replaces the template's own fields. The labels and annotations that others have added stay.
async fn store(cluster: &Cluster, namespace: &str, name: &str, template: &Template) -> Result<&'static str, Failure> {
    let kind = template_kind();
    let mut body = json!(template);
    let Some(old) = cluster.template(namespace, name).await? else {
        return cluster.json::<Value>(&Call::collection(&kind, namespace).post(&body)).await.map(|_| "created");
    };
    let mut metadata = old.metadata.clone();
    metadata.labels.get_or_insert_default().extend(template.metadata.labels.clone().unwrap_or_default());
    metadata.annotations.get_or_insert_default().extend(template.metadata.annotations.clone().unwrap_or_default());
    body["metadata"] = json!(metadata);
    let new: Template = cluster.json(&Call::object(&kind, namespace, name).put(&body)).await?;
    Ok(if new.metadata.resource_version == old.metadata.resource_version { "unchanged" } else { "configured" })
}
