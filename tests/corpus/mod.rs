//! Real templates, from the folder in `TETHER_TEMPLATE_CORPUS`, and `oc` to compare with.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub struct Sample {
    pub path: PathBuf,
    /// The same file, or where it says `apiVersion: v1`, a copy with the version that oc insists on.
    pub path_for_oc: PathBuf,
    /// `-p` for each required parameter that has no value.
    pub required: Vec<String>,
    /// `-p` for each generated parameter.
    pub generated: Vec<String>,
}

pub fn tether() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tether"));
    command.arg("process");
    command
}

pub fn oc() -> Command {
    let mut command = Command::new(kube_tether::sandbox::programs::find("oc").unwrap());
    command.args(["process", "--local"]).env("KUBECONFIG", "/dev/null");
    command
}

/// The templates, or `None` if the variable is not set.
pub fn samples(scratch: &Path) -> Option<Vec<Sample>> {
    let folder = std::env::var_os("TETHER_TEMPLATE_CORPUS")?;
    let mut paths = files(folder.as_ref());
    paths.sort();
    assert!(!paths.is_empty(), "there are no templates in {folder:?}");
    Some(paths.into_iter().enumerate().map(|(index, path)| sample(path, scratch.join(index.to_string()))).collect())
}

fn files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect();
    }
    let is_template = path.extension().is_some_and(|end| end == "json" || end == "yaml" || end == "yml");
    Vec::from_iter(is_template.then(|| path.to_owned()))
}

fn sample(path: PathBuf, copy: PathBuf) -> Sample {
    let text = std::fs::read_to_string(&path).unwrap();
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    let template: Value = serde_saphyr::from_str_with_options(&text, options).unwrap();
    let mut sample = Sample { path_for_oc: path.clone(), path, required: Vec::new(), generated: Vec::new() };
    if template["apiVersion"] == "v1" {
        let version = regex::Regex::new(r#"(?m)^(apiVersion: *|\s{0,4}"apiVersion": *)"?v1"?"#).unwrap();
        std::fs::write(&copy, &*version.replace(&text, r#"$1"template.openshift.io/v1""#)).unwrap();
        sample.path_for_oc = copy;
    }
    for (index, parameter) in template["parameters"].as_array().into_iter().flatten().enumerate() {
        let argument = format!("--param={}=value{index}", parameter["name"].as_str().unwrap());
        match &parameter["value"] {
            value if !value.is_null() && value != "" => {}
            _ if parameter["generate"] == "expression" => sample.generated.push(argument),
            _ if parameter["required"] == true => sample.required.push(argument),
            _ => {}
        }
    }
    sample
}
