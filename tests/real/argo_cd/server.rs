//! Argo CD's repository server and application controller, and a Git repository for them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const HOME: &str = "argocd";

pub fn fetch() {
    for name in ["argocd", "redis-server", "kustomize"] {
        program(name);
    }
}

pub struct ArgoCd<'a> {
    world: &'a World,
    pub repository: PathBuf,
    _processes: [Process; 3],
}

impl<'a> ArgoCd<'a> {
    pub fn start(w: &'a World) -> Self {
        w.create(namespace(HOME));
        for kind in ["Application", "AppProject", "ApplicationSet"] {
            w.create(definition(kind));
        }
        for settings in [config_map(HOME, "argocd-cm"), secret(HOME, "argocd-secret")] {
            w.create(settings.labelled("app.kubernetes.io/part-of", "argocd"));
        }
        w.patch(&secret(HOME, "argocd-secret"), json!({"stringData": {"server.secretkey": "unused"}}));
        w.create(object("argoproj.io/v1alpha1", "AppProject", HOME, "default").with(json!({"spec": {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        }})));

        let redis = w.command(program("redis-server"), ["--save", ""]);
        let repositories = component(w, "argocd-repo-server", "--redis localhost:6379");
        let flags = format!("--redis localhost:6379 --repo-server localhost:8081 --namespace {HOME}");
        let controller = component(w, "argocd-application-controller", &flags);
        let processes = [(redis, "redis.log"), (repositories, "repo-server.log"), (controller, "controller.log")]
            .map(|(command, log)| Process::start(command, w.file(log, "")));
        eventually("the repository server", || std::net::TcpStream::connect("127.0.0.1:8081"));

        let repository = w.sandbox.directory().join("repository");
        fs::create_dir(&repository).unwrap();
        let argo = Self { world: w, repository, _processes: processes };
        argo.git("init --initial-branch main");
        argo
    }

    fn git(&self, arguments: &str) {
        let mut git =
            self.world.command("git", format!("-c user.name=test -c user.email=test@example.com {arguments}"));
        git.current_dir(&self.repository);
        run(git, "").ok();
    }

    /// Writes one file, and commits all that is in the repository's folder.
    pub fn commit(&self, path: &str, contents: &str) {
        let path = self.repository.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self.git("add --all");
        self.git("commit --message change");
    }

    /// Creates an Application, without Argo CD's finalizer. `source` has its `path`, and any further fields.
    pub fn application(&self, name: &str, namespace: &str, source: Value) -> Value {
        let repository = json!({"repoURL": format!("file://{}", self.repository.display()), "targetRevision": "main"});
        self.world.create(object("argoproj.io/v1alpha1", "Application", HOME, name).with(json!({"spec": {
            "project": "default",
            "source": source.with(repository),
            "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
        }})))
    }

    /// Syncs with pruning, as `argocd app sync --prune` does. `options` are further fields of the operation.
    #[track_caller]
    pub fn sync(&self, application: &Value, options: Value) {
        self.refresh(application);
        let operation = json!({"sync": options.with(json!({"prune": true})), "retry": {"limit": 3}});
        self.world.patch(application, json!({"operation": operation, "status": {"operationState": null}}));
        let ended = self.world.wait_until(application, "the sync", |now| {
            now["operation"].is_null() && !now.text("/status/operationState/finishedAt").is_empty()
        });
        let state = &ended["status"]["operationState"];
        assert_eq!(state["phase"], "Succeeded", "{}", state["message"]);
    }

    /// Has Argo CD compare Git with the cluster now, and returns the Application.
    #[track_caller]
    pub fn refresh(&self, application: &Value) -> Value {
        const REFRESH: &str = "argocd.argoproj.io/refresh";
        self.world.patch(application, json!({}).annotated(REFRESH, "hard"));
        self.world.wait_until(application, "the refresh", |now| now.annotation(REFRESH).is_none())
    }

    /// Waits until no object of the Application differs from Git.
    #[track_caller]
    pub fn wait_synced(&self, application: &Value) {
        within(30, "no drift", || {
            let now = self.refresh(application);
            let drifted = now.items("/status/resources").iter().filter(|resource| resource["status"] != "Synced");
            let seen = json!([Vec::from_iter(drifted), now["status"]["conditions"]]);
            if now["status"]["sync"]["status"] == "Synced" { Ok(()) } else { Err(seen) }
        });
    }
}

/// Argo CD writes an Application's status through the main resource.
fn definition(kind: &str) -> Value {
    let mut definition = crd(kind, true);
    definition["metadata"]["name"] = format!("{}.argoproj.io", definition.text("/spec/names/plural")).into();
    definition["spec"]["group"] = "argoproj.io".into();
    definition["spec"]["versions"][0]["name"] = "v1alpha1".into();
    definition["spec"]["versions"][0]["subresources"] = json!({});
    definition
}

/// One program is all of Argo CD's components.
fn component(w: &World, name: &str, flags: &str) -> Command {
    let renderers = [program("helm"), program("kustomize")];
    let path = std::env::var_os("PATH").unwrap();
    let folders = renderers.iter().filter_map(|program| program.parent()).map(Path::to_owned);
    let mut command = w.command(program("argocd"), format!("{flags} --loglevel warn"));
    command.env("PATH", std::env::join_paths(folders.chain(std::env::split_paths(&path))).unwrap());
    command.env("ARGOCD_BINARY_NAME", name).env("ARGOCD_FAKE_IN_CLUSTER", "true").env("ARGOCD_GPG_ENABLED", "false");
    command
}
