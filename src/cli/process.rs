//! `tether process`

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use super::Usage;
use super::template_input::{Parameters, templates, title};
use super::terminal::warn;
use crate::api::{Parameter, Template};
use crate::document::{write_json, write_yaml};
use crate::model::text::printable;
use crate::model::{check_label_key, is_label_value};
use crate::template::{self, Lists};

const WIDEST_COLUMN: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tether process -f app.yaml --parameters
  tether process -f app.yaml -p NAME=shop --param-file prod.env | kubectl apply -f -")]
pub struct Args {
    /// The template, as YAML or JSON, or - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,
    /// Parameter values, as with -p
    #[arg(value_name = "NAME=VALUE")]
    values: Vec<String>,
    #[command(flatten)]
    given: Parameters,
    /// Labels for every object; they win over the template's
    #[arg(short, long, value_name = "KEY=VALUE,...", value_delimiter = ',')]
    labels: Vec<String>,
    /// How to print the List of objects
    #[arg(short, long, value_enum, default_value = "json")]
    output: Format,
    /// List the template's parameters instead
    #[arg(long, conflicts_with_all = ["values", "param", "param_file", "labels", "output"])]
    parameters: bool,
    /// Accepted for scripts that were written for oc; processing is always local
    #[arg(long, hide = true)]
    local: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Yaml,
}

pub async fn run(args: &Args) -> anyhow::Result<()> {
    args.given.check_input(Some(&args.filename))?;
    let labels = labels(&args.labels)?;
    let file = title(&args.filename);
    let templates = templates(&args.filename).await?;
    if templates.len() > 1 {
        warn(format!("{file} holds {} templates, and only the first is processed", templates.len()));
    }
    let template = templates.into_iter().next().with_context(|| format!("{file} holds no template"))?;
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout());
    if args.parameters {
        return list_parameters(&template, out);
    }
    let given = args.given.values(&template, &args.values).await?;
    let values = template::choose(&template, &given, &mut rand::rng())?;
    let processed = template::process(template, &values, &labels, Lists::Keep).context(file)?;
    processed.warnings.iter().for_each(warn);
    let mut list = json!({"apiVersion": "v1", "kind": "List", "metadata": {}});
    list["items"] = processed.objects.into();
    match args.output {
        Format::Yaml => write_yaml(&mut out, &list)?,
        Format::Json => write_json(&mut out, &list, "    ").and_then(|()| writeln!(out))?,
    }
    Ok(out.flush()?)
}

fn labels(arguments: &[String]) -> Result<BTreeMap<String, String>, Usage> {
    let label = |argument: &String| {
        let (key, value) = argument.split_once('=').ok_or_else(|| format!("{argument:?} is not KEY=VALUE"))?;
        let key = key.trim();
        let value = value.trim();
        // What refers to a parameter cannot be judged yet.
        if !key.contains("${") {
            check_label_key(key)?;
        }
        if !value.contains("${") && !is_label_value(value) {
            return Err(format!("{value:?} is not a valid label value: up to 63 letters, digits and inner -_."));
        }
        Ok((key.to_owned(), value.to_owned()))
    };
    let given = arguments.iter().filter(|argument| !argument.is_empty());
    given.map(label).collect::<Result<_, String>>().map_err(|why| Usage(format!("--labels: {why}")))
}

/// oc's columns, and one more. A cell that is wider than [`WIDEST_COLUMN`] pushes the rest of its own row aside.
fn list_parameters(template: &Template, mut out: impl Write) -> anyhow::Result<()> {
    let head = ["NAME", "DESCRIPTION", "GENERATOR", "VALUE", "REQUIRED"].map(String::from);
    let rows = || std::iter::once(head.clone()).chain(template.parameters.iter().map(row));
    let mut widths = [0; 4];
    for row in rows() {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = Some(cell.chars().count()).filter(|own| *own <= WIDEST_COLUMN).unwrap_or(0).max(*width);
        }
    }
    for [cells @ .., required] in rows() {
        cells.iter().zip(widths).try_for_each(|(cell, width)| write!(out, "{cell:width$}   "))?;
        writeln!(out, "{required}")?;
    }
    Ok(out.flush()?)
}

fn row(parameter: &Parameter) -> [String; 5] {
    let generated = parameter.value.is_empty() && !parameter.generate.is_empty();
    let value = if generated { &parameter.from } else { &parameter.value };
    let description: String = parameter.description.split_whitespace().flat_map(|word| [" ", word]).skip(1).collect();
    let required = if parameter.required { "yes" } else { "no" };
    [&parameter.name, &description, &parameter.generate, value, required].map(printable)
}
