//! Finds the programs that a sandbox runs, and installs them in the user's cache if need be.
//!
//! In order: `KUBEBUILDER_ASSETS`, `PATH`, the cache, a conda client with conda-forge, the official releases.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail, ensure};

use super::releases::Release;
use crate::model::text::clip;

const VERSION_VARIABLE: &str = "TETHER_KUBERNETES_VERSION";
/// The oldest Kubernetes that kube-tether supports, and the newest, which is the default.
const VERSIONS: [&str; 2] = ["1.30", "1.34"];

/// The path of `etcd`, a program of Kubernetes, or one of the other tools that are listed below.
/// `helm=3` is that major version, from conda-forge.
pub fn find(program: &str) -> anyhow::Result<PathBuf> {
    let asked = std::env::var(VERSION_VARIABLE).ok().filter(|version| !version.is_empty());
    let version = asked.as_deref().unwrap_or(VERSIONS[1]);
    ensure!(VERSIONS.contains(&version), "{VERSION_VARIABLE} is {version:?}; set it to {}", VERSIONS.join(" or "));
    let fits = |path: &PathBuf| asked.is_none() || !program.starts_with("kube") || is_version(path, version);
    if let Some(path) = installed(&["KUBEBUILDER_ASSETS", "PATH"], program).find(fits) {
        return Ok(path);
    }
    let (package, release) = match program {
        "etcd" => ("etcd".to_owned(), Release::etcd()),
        "kubectl" => (format!("kubernetes-client={version}"), Release::kubernetes(version)),
        "kube-apiserver" | "kube-controller-manager" => {
            (format!("kubernetes-server={version}"), Release::kubernetes(version))
        }
        "kubelet" | "kube-scheduler" | "kube-proxy" => (format!("kubernetes-server={version}"), None),
        "argocd" => ("argocd-cli".to_owned(), None),
        "redis-server" | "prometheus" => (program.to_owned(), None),
        "helm" => ("kubernetes-helm".to_owned(), None),
        "helm=3" | "helm=4" => (format!("kubernetes-{program}"), None),
        "faketime" => ("libfaketime".to_owned(), None),
        "kustomize" => ("kustomize".to_owned(), None),
        "oc" => ("openshift-cli".to_owned(), None),
        _ => bail!("{program} is not on PATH; install it"),
    };
    let fetch = |directory: &Path| {
        let Err(from_conda) = conda(&package, directory) else { return Ok(()) };
        let Some(release) = release else { return Err(from_conda) };
        let _ = fs::remove_dir_all(directory);
        release.install(directory).map_err(|error| anyhow!("{from_conda:#}, and {error:#}"))
    };
    cached(&package.replace('=', "-"), program.split('=').next().unwrap_or(program), fetch).map_err(|cause| {
        anyhow!(
            "cannot find or fetch {program}: {cause:#}\nPut it on PATH or in the directory that KUBEBUILDER_ASSETS \
             names. conda-forge has it as {package}."
        )
    })
}

pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    installed(&["PATH"], program).next()
}

/// Runs `command`, and fails with what it said if it does.
pub fn succeed(command: &mut Command) -> anyhow::Result<()> {
    let name = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", clip(String::from_utf8_lossy(&output.stderr).trim(), 600));
    Ok(())
}

fn installed(variables: &[&str], program: &str) -> impl Iterator<Item = PathBuf> {
    let lists = variables.iter().filter_map(std::env::var_os);
    let directories = lists.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
    // Servers run in another directory, so a relative path would not reach them.
    directories.filter_map(move |directory| std::path::absolute(directory.join(program)).ok()).filter(|p| p.is_file())
}

fn is_version(program: &Path, version: &str) -> bool {
    let arguments: &[&str] = if program.ends_with("kubectl") { &["version", "--client"] } else { &["--version"] };
    let output = Command::new(program).args(arguments).output();
    output.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains(&format!("v{version}.")))
}

/// `bin/program` in the cache entry `name`. One process at a time runs `fill`, and only a filled entry is used.
pub fn cached(name: &str, program: &str, fill: impl FnOnce(&Path) -> anyhow::Result<()>) -> anyhow::Result<PathBuf> {
    let configured = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let home = configured.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let cache = home.context("neither XDG_CACHE_HOME nor HOME is set")?.join("kube-tether");
    let directory = cache.join(format!("{name}-{}", std::env::consts::ARCH));
    let path = directory.join("bin").join(program);
    let complete = directory.join(".complete");
    let is_filled = || complete.exists() && path.is_file();
    if !is_filled() {
        fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
        let lock = File::create(cache.join("lock")).with_context(|| format!("cannot write in {}", cache.display()))?;
        lock.lock()?;
        if !is_filled() {
            let _ = fs::remove_dir_all(&directory);
            fill(&directory).inspect_err(|_| drop(fs::remove_dir_all(&directory)))?;
            ensure!(path.is_file(), "{name} came without it");
            File::create(&complete)?;
        }
    }
    Ok(path)
}

fn conda(package: &str, directory: &Path) -> anyhow::Result<()> {
    let client =
        ["micromamba", "mamba", "conda"].into_iter().find_map(on_path).context("no conda client is on PATH")?;
    eprintln!("Installing {package} from conda-forge into {}, once.", directory.display());
    let flags = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"];
    succeed(Command::new(client).args(flags).arg(directory).arg(package))
}
