//! Requests and commands as one user. An object is addressed by a JSON value with its kind, namespace and name.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use kube_tether::sandbox::{Api, Sandbox, collection_path};

use super::*;

pub const TETHER: &str = env!("CARGO_BIN_EXE_tether");

#[derive(Clone)]
pub struct Client {
    pub user: String,
    pub credentials: Credentials,
    /// The file that this user's commands and services read.
    pub kubeconfig: PathBuf,
    /// The same client, for async code.
    pub api: Api,
    pub sandbox: Arc<Sandbox>,
}

impl Client {
    pub fn new(sandbox: &Arc<Sandbox>, user: &str, credentials: Credentials) -> Self {
        let kubeconfig = must(sandbox.kubeconfig(&credentials));
        let api = must(block_on(sandbox.api(&credentials)));
        Self { user: user.to_owned(), credentials, kubeconfig, api, sandbox: sandbox.clone() }
    }

    /// The same account, with its commands and services going through `proxy`. It must have a token.
    pub fn through(&self, proxy: &Proxy) -> Self {
        assert!(matches!(self.credentials, Credentials::Token(_)), "a proxy cannot pass on a client certificate");
        let mut config = self.sandbox.config(&self.credentials);
        config["clusters"][0]["cluster"] = json!({"server": proxy.url});
        Self { kubeconfig: self.file("kubeconfig", config.to_string()), ..self.clone() }
    }

    /// Writes a new file whose name ends in `name`, and that goes with the world.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.sandbox.directory().join(format!("{}-{name}", unique("file")));
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// Any request, whatever the answer. [`Api::send`] says how the type of a PATCH is chosen.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Value) -> Reply {
        must(block_on(self.api.send(method, path, &body)))
    }

    #[track_caller]
    pub fn try_create(&self, object: Value) -> Reply {
        must(block_on(self.api.post(&object)))
    }

    /// Creates the object, and for a CRD waits until its kind is served.
    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        must(block_on(self.api.create(&object)))
    }

    /// Creates 32 objects at a time, and returns them in order.
    #[track_caller]
    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let creates = futures::stream::iter(objects).map(|object| async move { self.api.create(&object).await });
        must(block_on(creates.buffered(32).try_collect()))
    }

    /// The object of this name as it is now.
    #[track_caller]
    pub fn try_get(&self, object: &Value) -> Option<Value> {
        must(block_on(self.api.get(object)))
    }

    #[track_caller]
    pub fn get(&self, object: &Value) -> Value {
        must(block_on(self.api.call("GET", &object.path(), &Value::Null)))
    }

    /// Whether the object exists, terminating or not, and with the same UID if `object` has one.
    #[track_caller]
    pub fn exists(&self, object: &Value) -> bool {
        self.try_get(object).is_some_and(|now| object.uid().is_empty() || now.uid() == object.uid())
    }

    /// Whether the object exists and nobody has asked to delete it.
    #[track_caller]
    pub fn is_alive(&self, object: &Value) -> bool {
        self.exists(object) && self.try_get(object).is_some_and(|now| !now.is_terminating())
    }

    /// The objects of the kind and namespace of `like` that match a label selector: `list(&secret("", ""), "a=b")`.
    #[track_caller]
    pub fn list(&self, like: &Value, selector: &str) -> Vec<Value> {
        let selector: String = form_urlencoded::byte_serialize(selector.as_bytes()).collect();
        let path = format!("{}?labelSelector={selector}", collection_path(like));
        let mut list = must(block_on(self.api.call("GET", &path, &Value::Null)));
        let Value::Array(items) = list["items"].take() else { return Vec::new() };
        items
            .into_iter()
            .map(|item| item.with(json!({"apiVersion": like["apiVersion"], "kind": like["kind"]})))
            .collect()
    }

    /// A merge patch, or a JSON patch if it is an array. `json!({}).owned_by(&owner)` makes one too.
    #[track_caller]
    pub fn try_patch(&self, object: &Value, patch: Value) -> Reply {
        self.request("PATCH", &object.path(), patch)
    }

    #[track_caller]
    pub fn patch(&self, object: &Value, patch: Value) -> Value {
        must(self.try_patch(object, patch).result())
    }

    #[track_caller]
    pub fn patch_status(&self, object: &Value, status: Value) -> Value {
        must(self.request("PATCH", &format!("{}/status", object.path()), json!({"status": status})).result())
    }

    /// Deletes in the background, as kubectl does, and does not wait.
    #[track_caller]
    pub fn try_delete(&self, object: &Value) -> Reply {
        self.request("DELETE", &object.path(), json!({"propagationPolicy": "Background"}))
    }

    #[track_caller]
    pub fn delete(&self, object: &Value) {
        must(self.try_delete(object).result());
    }

    /// Deletes the object and strips its finalizers, as an impatient person does.
    #[track_caller]
    pub fn force_delete(&self, object: &Value) {
        self.delete(object);
        self.try_patch(object, json!({"metadata": {"finalizers": null}}));
        self.wait_gone(object);
    }

    /// Waits until the object exists and `holds`, and returns it.
    #[track_caller]
    pub fn wait_until(&self, object: &Value, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{}: {what}", object.reference()), || match self.try_get(object) {
            Some(now) if holds(&now) => Ok(now),
            now => Err(now.map_or("no such object".into(), brief)),
        })
    }

    #[track_caller]
    pub fn wait_gone(&self, object: &Value) {
        eventually(&format!("{} to be gone", object.reference()), || match self.try_get(object) {
            Some(now) if object.uid().is_empty() || now.uid() == object.uid() => {
                let record = self.request("GET", &record_of(&now).path(), Value::Null);
                Err(json!({"object": brief(now), "record": record.is_ok().then(|| &record.body["status"])}))
            }
            _ => Ok(()),
        });
    }

    /// Whether RBAC allows it. `resource` may be `pods/status`; an empty `namespace` means all.
    pub fn may(&self, verb: &str, group: &str, resource: &str, namespace: &str) -> bool {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace});
        let review = object("authorization.k8s.io/v1", "SelfSubjectAccessReview", "", "");
        self.create(review.with(json!({"spec": {"resourceAttributes": attributes}})))["status"]["allowed"] == true
    }

    /// A command that runs as this user, in the world's directory, and ends with the world.
    pub fn command(&self, program: impl AsRef<Path>, args: impl Words) -> Command {
        let mut command = self.sandbox.command(program.as_ref());
        command.args(args.words()).env("KUBECONFIG", &self.kubeconfig).current_dir(self.sandbox.directory());
        command
    }

    /// Runs `tether` to its end: `tether("audit -o json")`, or `tether(["new", "a b"])`.
    pub fn tether(&self, args: impl Words) -> Output {
        run(self.command(TETHER, args), "")
    }

    pub fn kubectl(&self, args: impl Words) -> Output {
        run(self.command(program("kubectl"), args), "")
    }

    /// Starts `tether` and leaves it running.
    pub fn spawn(&self, args: impl Words) -> Process {
        Process::start(self.command(TETHER, args), self.file("tether.log", ""))
    }

    /// Starts a service of `tether` with `--listen`, and waits until it is ready.
    pub fn serve(&self, args: impl Words) -> Process {
        let address = format!("127.0.0.1:{}", must(free_port()));
        let mut process = self.spawn([args.words(), vec!["--listen".to_owned(), address.clone()]].concat());
        process.address = address;
        process.wait_ready();
        process
    }
}

fn brief(object: Value) -> Value {
    object.with(json!({"metadata": {"managedFields": null}}))
}
