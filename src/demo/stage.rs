//! What the scenes share: the control plane, the services, and the ways to act, wait and narrate.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::install::{BROKER, TEMPLATES};
use crate::model::text::{printable, shell_word};
use crate::model::{GroupKind, names, reference};
use crate::sandbox::{Api, Options, Sandbox, object_path, wait_for};

/// The namespace of the owners, and the one that they reach into.
pub const HOME: &str = "home";
pub const AWAY: &str = "away";

pub struct Stage {
    pub sandbox: Sandbox,
    /// The administrator's client.
    pub api: Api,
    kubeconfig: PathBuf,
    scenes: usize,
    /// When the last delete was sent.
    clock: Instant,
}

/// An object without contents. An empty `namespace` is cluster scope.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The object's REF.
pub fn name(object: &Value) -> String {
    let kind = GroupKind::of(text(&object["apiVersion"]), text(&object["kind"]));
    reference(&kind, text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
}

fn print(line: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

impl Stage {
    pub async fn build() -> anyhow::Result<Self> {
        let clock = Instant::now();
        print(
            "Starting a throwaway etcd, kube-apiserver and kube-controller-manager. Your own cluster is not touched.",
        )?;
        let sandbox = Sandbox::start(Options { controller_manager: Some(Vec::new()), ..Options::default() }).await?;
        let admin = sandbox.admin()?;
        let api = sandbox.api(&admin).await?;
        let kubeconfig = sandbox.kubeconfig(&admin)?;
        for namespace in [HOME, AWAY] {
            api.create(&object("v1", "Namespace", "", namespace)).await?;
        }
        let version = api.call("GET", "/version", &Value::Null).await?;
        let version = text(&version["gitVersion"]);
        let seconds = clock.elapsed().as_secs();
        print(&format!("Kubernetes {version} is up at {} after {seconds} s.", sandbox.url()))?;
        Ok(Self { sandbox, api, kubeconfig, scenes: 0, clock })
    }

    /// Installs kube-tether, and starts the collector.
    pub async fn install(&self) -> anyhow::Result<()> {
        self.sandbox.install().await?;
        // These two will run as local processes. With no kubelet their Deployments would tell the doctor that they are down.
        for name in [TEMPLATES, BROKER] {
            let deployment = object("apps/v1", "Deployment", names::APP, name);
            self.api.call("DELETE", &object_path(&deployment), &Value::Null).await?;
        }
        self.start(names::APP, &["run"]).await
    }

    /// Starts this program with `args`, as one of the shipped service accounts.
    pub async fn start(&self, account: &'static str, args: &[&str]) -> anyhow::Result<()> {
        let kubeconfig = self.sandbox.kubeconfig(&self.sandbox.token(names::APP, account).await?)?;
        let mut command = self.tether(args)?;
        command.env("KUBECONFIG", kubeconfig);
        self.sandbox.supervise(account, command)
    }

    fn tether(&self, args: &[&str]) -> anyhow::Result<Command> {
        let mut command = self.sandbox.command(&std::env::current_exe()?);
        command.args(args).env("KUBECONFIG", &self.kubeconfig);
        Ok(command)
    }

    /// Runs a command of this program as the administrator, and shows it with its output.
    pub async fn show(&self, args: &[&str]) -> anyhow::Result<()> {
        let output = self.output(args).await?;
        print("")?;
        self.say(&format!("$ tether {}", args.join(" ")))?;
        self.say(&String::from_utf8_lossy(&output))?;
        print("")
    }

    /// The same, without showing anything.
    pub async fn output(&self, args: &[&str]) -> anyhow::Result<Vec<u8>> {
        let mut command = tokio::process::Command::from(self.tether(args)?);
        let output = command.current_dir(self.sandbox.directory()).output().await?;
        ensure!(output.status.success(), "tether {} failed: {}", args[0], String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    pub fn scene(&mut self, title: &str) -> anyhow::Result<()> {
        self.scenes += 1;
        print(&format!("\n{}. {title}\n", self.scenes))
    }

    pub fn say(&self, lines: &str) -> anyhow::Result<()> {
        lines.lines().try_for_each(|line| print(format!("   {}", printable(line)).trim_end()))
    }

    /// One line on what happened to an object.
    pub fn report(&self, what: &str, object: &Value, remark: &str) -> anyhow::Result<()> {
        self.say(&format!("{what:<8} {:<46}  {remark}", name(object)))
    }

    pub async fn create(&self, object: Value, remark: &str) -> anyhow::Result<Value> {
        let created = self.api.create(&object).await?;
        self.report("created", &created, remark)?;
        Ok(created)
    }

    /// Deletes as kubectl does, without waiting, and starts the clock.
    pub async fn delete(&mut self, object: &Value) -> anyhow::Result<()> {
        self.clock = Instant::now();
        self.api.call("DELETE", &object_path(object), &json!({"propagationPolicy": "Background"})).await?;
        self.report("delete", object, "")
    }

    /// The time since the last delete.
    pub fn elapsed(&self) -> String {
        format!("after {:.1} s", self.clock.elapsed().as_secs_f32())
    }

    /// Asks `probe` until it has an answer, unless a server or a service ends first.
    pub async fn wait<T>(
        &self,
        what: &str,
        mut probe: impl AsyncFnMut() -> anyhow::Result<Option<T>>,
    ) -> anyhow::Result<T> {
        wait_for(what, async || {
            self.sandbox.check()?;
            probe().await
        })
        .await
    }

    /// Waits until the object exists and `holds`, and returns it.
    pub async fn wait_until(&self, object: &Value, holds: impl Fn(&Value) -> bool) -> anyhow::Result<Value> {
        self.wait(&name(object), async || Ok(self.api.get(object).await?.filter(&holds))).await
    }

    pub async fn wait_gone(&self, object: &Value) -> anyhow::Result<()> {
        self.wait(&format!("{} to go", name(object)), async || Ok(self.api.get(object).await?.is_none().then_some(())))
            .await
    }

    /// Reports each of the dependents as it goes, and then the owner, which must be the last.
    pub async fn watch_go(&self, owner: &Value, mut dependents: Vec<Value>) -> anyhow::Result<()> {
        self.wait("the cleanup", async || {
            let finished = self.api.get(owner).await?.is_none();
            for dependent in std::mem::take(&mut dependents) {
                match self.api.get(&dependent).await? {
                    Some(_) => dependents.push(dependent),
                    None => self.report("gone", &dependent, &self.elapsed())?,
                }
            }
            Ok(finished.then_some(()))
        })
        .await?;
        ensure!(dependents.is_empty(), "{} outlived its owner", name(&dependents[0]));
        self.report("gone", owner, &format!("{}: the owner goes last", self.elapsed()))
    }

    /// Reports that the object is still there, which it must be, and returns it.
    pub async fn stays(&self, what: &str, object: &Value, remark: &str) -> anyhow::Result<Value> {
        let now = self.api.get(object).await?.filter(|now| now["metadata"]["deletionTimestamp"].is_null());
        let now = now.with_context(|| format!("{} was deleted, which this demo did not expect", name(object)))?;
        self.report(what, object, remark)?;
        Ok(now)
    }

    pub fn strike(self) -> anyhow::Result<()> {
        let directory = self.sandbox.directory().to_owned();
        drop(self);
        ensure!(!fs::exists(&directory)?, "could not remove {}", directory.display());
        print("\nThe control plane is stopped and its files are removed. To look around in it, run: tether demo --keep")
    }

    /// Leaves everything running until Ctrl-C, which drops this future.
    pub async fn stay(self) -> anyhow::Result<()> {
        print("\nThe control plane and kube-tether stay up until Ctrl-C. In another terminal:\n")?;
        self.say(&format!("export KUBECONFIG={}", shell_word(&self.kubeconfig.to_string_lossy())))?;
        self.say("kubectl get cleanuppolicies,tethers")?;
        loop {
            self.sandbox.check()?;
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    }
}
