//! The template file and the parameter values that `process`, `new` and `register` take.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};

use super::Usage;
use super::terminal::warn;
use crate::api::Template;
use crate::cluster::Failure;
use crate::document;
use crate::model::text::{clip, did_you_mean};
use crate::template::{self, Values};

#[derive(clap::Args)]
pub struct Parameters {
    /// A parameter's value; repeatable. An empty value clears the default and turns generation off
    #[arg(short, long = "param", value_name = "NAME=VALUE")]
    param: Vec<String>,
    /// A file of NAME=value lines, or - for standard input; repeatable. -p wins over a file, and a file over later ones
    #[arg(long, value_name = "FILE")]
    param_file: Vec<PathBuf>,
    /// Accept values for parameters that the template does not have
    #[arg(long)]
    ignore_unknown_parameters: bool,
}

impl Parameters {
    /// Standard input can be read only once.
    pub fn check_input(&self, template_file: Option<&Path>) -> Result<(), Usage> {
        let files = self.param_file.iter().map(PathBuf::as_path).chain(template_file);
        if files.filter(|path| is_stdin(path)).count() > 1 {
            return Err(Usage("only one of --filename and --param-file can be -, standard input".into()));
        }
        Ok(())
    }

    /// The values given for the template's parameters. `more` are further NAME=VALUE arguments.
    pub async fn values(&self, template: &Template, more: &[String]) -> anyhow::Result<Values> {
        let mut values = Values::new();
        for argument in self.param.iter().chain(more) {
            // The argument is not quoted, as it may be a password.
            let pair = argument.split_once('=').filter(|(name, _)| !name.is_empty());
            let (name, value) = pair.ok_or_else(|| Usage("give each parameter as NAME=VALUE".into()))?;
            if values.insert(name.to_owned(), value.to_owned()).is_some() {
                bail!("the parameter {name} is given more than once");
            }
        }
        for path in &self.param_file {
            let mut in_file = Values::new();
            for pair in document::pairs(&load(path).await?).with_context(|| title(path))? {
                if in_file.insert(pair.name.clone(), pair.value).is_some() {
                    warn(format!(
                        "{}: line {}: {} is set again; the last value counts",
                        title(path),
                        pair.line,
                        pair.name
                    ));
                }
            }
            if in_file.is_empty() {
                warn(format!("{} sets no parameter", title(path)));
            }
            values = in_file.into_iter().chain(values).collect();
        }
        let unknown: Vec<String> = template::unknown(template, &values).into_iter().map(Into::into).collect();
        if let Some(first) = unknown.first().filter(|_| !self.ignore_unknown_parameters) {
            let near =
                did_you_mean(&clip(first, 80), template.parameters.iter().map(|parameter| parameter.name.as_str()));
            bail!(
                "unknown parameter {}.{near} `tether process --parameters` lists the template's, and \
                 --ignore-unknown-parameters accepts others",
                clip(&unknown.join(", "), 1000)
            );
        }
        unknown.iter().for_each(|name| _ = values.remove(name));
        for name in template::repeated(template).into_iter().filter(|name| values.contains_key(*name)) {
            warn(format!(
                "the parameter {name} is declared more than once. The value that you gave is used, where oc would \
                 ignore it; remove all but the last declaration"
            ));
        }
        match template::check(template, &values) {
            Err(error @ template::Error::Missing(_)) => bail!("{error}; give each with -p NAME=VALUE"),
            result => Ok(result.map(|()| values)?),
        }
    }
}

/// The templates in a file: at least one.
pub async fn templates(path: &Path) -> anyhow::Result<Vec<Template>> {
    let documents = document::documents(&load(path).await?).with_context(|| title(path))?;
    let found = template::read(documents).with_context(|| title(path))?;
    found.warnings.iter().for_each(|warning| warn(format!("{}: {warning}", title(path))));
    Ok(found.templates)
}

pub fn not_installed(failure: Failure) -> anyhow::Error {
    match failure {
        Failure::NotServed(_) => anyhow!(
            "kube-tether is not installed in this cluster; run `tether manifests --image IMAGE --with-templates | \
             kubectl apply -f -`"
        ),
        other => other.into(),
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What a message calls the file.
pub fn title(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.display().to_string() }
}

/// Reads one byte past the limit at most, and on another thread, so that Ctrl-C ends a wait for a pipe.
pub async fn load(path: &Path) -> anyhow::Result<Vec<u8>> {
    let owned = path.to_owned();
    let read = tokio::task::spawn_blocking(move || {
        let source: Box<dyn Read> =
            if is_stdin(&owned) { Box::new(std::io::stdin()) } else { Box::new(File::open(owned)?) };
        let mut bytes = Vec::new();
        source.take(document::MAX_FILE as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    read.await?.map_err(|error| anyhow!("cannot read {}: {error}", title(path)))
}
