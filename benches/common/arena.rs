//! The three ways to delete the same ConfigMaps. While one of them is timed, the other two do not run.

// Each benchmark uses a different part.
#![allow(dead_code)]

use std::collections::HashSet;

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};

use crate::common::seconds;
use crate::program::{collector, installed};
use crate::support::*;

pub const UNLIMITED: &str = "--delete-rate 0";
const NAME: &str = "example.com/tenant";
const NAMESPACE: &str = "example.com/tenant-namespace";

/// A control plane with an owner's kind and its policy.
pub struct Arena {
    pub w: World,
    pub kind: Value,
    namespaces: Vec<String>,
    is_by_name: bool,
    /// The bare client. A client certificate costs the server more than a token, on every request.
    client: Client,
}

/// Polls often enough to time something short.
pub fn until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 900, "it never ended");
        std::thread::sleep((began.elapsed() / 100).clamp(ms(3), ms(50)));
    }
}

impl Arena {
    pub fn new(namespaces: usize) -> Self {
        Self::with_policy(namespaces, json!({}))
    }

    /// Its dependents carry their owner's name and namespace, and no UID.
    pub fn by_name(namespaces: usize) -> Self {
        Self::with_policy(namespaces, json!({"byName": [{"name": {"label": NAME}, "namespace": {"label": NAMESPACE}}]}))
    }

    pub fn with_policy(namespaces: usize, spec: Value) -> Self {
        Self::on(installed(Options::default()), namespaces, spec)
    }

    pub fn on(w: World, namespaces: usize, spec: Value) -> Self {
        Self {
            client: w.account(COLLECTOR),
            is_by_name: spec.get("byName").is_some(),
            kind: w.owner_kind(spec),
            namespaces: (0..namespaces).map(|_| w.namespace()).collect(),
            w,
        }
    }

    /// Creates CRDs, each in a group of its own.
    pub fn add_kinds(&self, count: usize) -> Vec<Value> {
        self.w.create_all((0..count).map(|_| crd("Widget", true)))
    }

    /// Creates ConfigMaps across the namespaces, and returns them by name only.
    pub fn fill(&self, count: usize, mark: impl Fn(usize, Value) -> Value) -> Vec<Value> {
        let prefix = unique("cm");
        let named = |n: usize| config_map(&self.namespaces[n % self.namespaces.len()], &format!("{prefix}-{n}"));
        for first in (0..count).step_by(5000) {
            self.w.create_all(
                (first..count.min(first + 5000)).map(|n| mark(n, named(n).with(json!({"data": {"key": "value"}})))),
            );
        }
        (0..count).map(named).collect()
    }

    /// Creates owners with `each` dependents, and waits until the collector has counted them.
    pub fn owners(&self, count: usize, each: usize) -> Vec<Value> {
        self.owners_with(count, each, |dependent| dependent)
    }

    pub fn owners_with(&self, count: usize, each: usize, change: impl Fn(Value) -> Value) -> Vec<Value> {
        let owners = self.w.create_all((0..count).map(|_| instance(&self.kind, &self.namespaces[0], &unique("owner"))));
        self.fill(count * each, |n, object| match &owners[n / each] {
            owner if self.is_by_name => {
                change(object).labelled(NAME, owner.name()).labelled(NAMESPACE, owner.namespace())
            }
            owner => change(object).owned_by(owner),
        });
        for owner in &owners {
            self.w.wait_until(&record_of(owner), "the count", |record| record["status"]["dependents"] == each);
        }
        self.w.wait_condition(&policy(&self.kind), "Ready", "True");
        self.wait_for_compiled_rules();
        owners
    }

    /// Until its admission rules are compiled, a policy costs the server more on every request.
    fn wait_for_compiled_rules(&self) {
        let api = "admissionregistration.k8s.io/v1";
        let written_last = object(api, "ValidatingAdmissionPolicyBinding", "", "orphan.kube-tether.dev");
        self.w.wait_until(&written_last, "the compiled rules", |now| !now["spec"]["matchResources"].is_null());
    }

    /// Gives a contender that runs without the collector the same admission rules.
    pub fn compile_the_rules(&self) {
        let _collector = collector(&self.w, "");
        self.wait_for_compiled_rules();
    }

    /// Creates owners as a collector that is no longer running would have left them, but without records.
    pub fn owners_with_the_finalizer(&self, count: usize, each: usize) -> Vec<Value> {
        let new = |_| instance(&self.kind, &self.namespaces[0], &unique("owner")).with_finalizers(&[FINALIZER]);
        let owners = self.w.create_all((0..count).map(new));
        self.fill(count * each, |n, object| object.owned_by(&owners[n / each]));
        owners
    }

    /// Stands for the ConfigMaps in one of the namespaces.
    pub fn a_dependent(&self) -> Value {
        config_map(&self.namespaces[0], "")
    }

    /// Deletes an owner, and waits until it is gone. Beside a backlog, a watch would bring the events of all the others.
    pub fn collect_by_polling(&self, owner: &Value) {
        self.w.delete(owner);
        until(|| !self.w.exists(owner));
    }

    /// Deletes owners that cannot go, and waits until each says so.
    pub fn block(&self, owners: &[Value]) {
        self.delete_all(owners);
        for owner in owners {
            self.w.wait_until(&record_of(owner), "a blocker", |record| !record.items("/status/blockers").is_empty());
        }
    }

    /// Deletes 32 objects at a time.
    pub fn delete_all(&self, objects: &[Value]) {
        let options = json!({"propagationPolicy": "Background"});
        let delete = async |object: &Value| self.client.api.call("DELETE", &object.path(), &options).await.map(drop);
        block_on(futures::stream::iter(objects).map(delete).buffer_unordered(32).try_collect::<()>()).unwrap();
    }

    /// Has the API server collect its garbage. A cycle halves its speed for most of a second, so each timed run must begin
    /// at the same point between two.
    pub fn level(&self) {
        assert!(self.w.request("GET", "/debug/pprof/heap?gc=1", Value::Null).is_ok());
    }

    pub fn has_any(&self, like: &Value) -> bool {
        let path = format!("{}?limit=1", kube_tether::sandbox::collection_path(like));
        !self.w.request("GET", &path, Value::Null).body.items("/items").is_empty()
    }

    /// The seconds from the first owner's delete until the last one is gone. A watch tells: polling would take the
    /// server's time from the collector.
    pub fn collect(&self, owners: &[Value]) -> f64 {
        let path = kube_tether::sandbox::collection_path(&owners[0]);
        let from = self.w.request("GET", &format!("{path}?limit=1"), Value::Null).body;
        let from = from.text("/metadata/resourceVersion");
        let watch = http::Request::get(format!("{path}?watch=true&timeoutSeconds=900&resourceVersion={from}"));
        let mut events =
            Box::pin(block_on(self.w.api.0.request_stream(watch.body(Vec::new()).unwrap())).unwrap().lines());
        let mut left: HashSet<&str> = owners.iter().map(Json::uid).collect();
        let took = seconds(|| {
            self.delete_all(owners);
            block_on(async {
                while !left.is_empty() {
                    let event: Value =
                        serde_json::from_str(&events.next().await.expect("it never ended").unwrap()).unwrap();
                    if event["type"] == "DELETED" {
                        left.remove(event["object"].uid());
                    }
                }
            });
        });
        let by_name = || self.w.list(&config_map("", ""), &format!("{NAME}={}", owners[0].name())).len();
        assert_eq!(if self.is_by_name { by_name() } else { self.w.remaining(&owners[0]) }, 0);
        took
    }

    pub fn bare(&self, count: usize) -> f64 {
        self.compile_the_rules();
        let uid = unknown_uid();
        let objects = self.fill(count, |_, object| object.labelled(OWNER, &uid));
        self.level();
        seconds(|| self.delete_all(&objects))
    }

    pub fn tether(&self, count: usize, flags: &str) -> f64 {
        let _collector = collector(&self.w, flags);
        let owners = self.owners(1, count);
        self.level();
        self.collect(&owners)
    }

    /// Only the garbage collector of kube-controller-manager, as its own account.
    pub fn start_built_in(&self, flags: &str) -> Process {
        let manager = Client::new(
            &self.w.sandbox,
            "manager",
            self.w.sandbox.certificate("system:kube-controller-manager", None).unwrap(),
        );
        let flags = format!(
            "--kubeconfig {} --controllers=garbage-collector-controller --use-service-account-credentials --secure-port=0 \
             --leader-elect=false {flags}",
            manager.kubeconfig.display()
        );
        let process =
            Process::start(manager.command(program("kube-controller-manager"), flags), self.w.file("manager.log", ""));
        self.wait_for_built_in();
        process
    }

    /// It has seen all that came before an object that it collects.
    fn wait_for_built_in(&self) {
        let ghost = config_map("", "ghost").with(json!({"metadata": {"uid": unknown_uid()}}));
        self.w.wait_gone(&self.w.create(config_map("default", "canary-*").controlled_by(&ghost)));
    }

    /// An ownerReference works in one namespace only, so the arena must have just one.
    pub fn built_in(&self, count: usize, flags: &str) -> f64 {
        self.compile_the_rules();
        let _manager = self.start_built_in(flags);
        let owner = self.w.create(secret(&self.namespaces[0], "owner-*"));
        let objects = self.fill(count, |_, object| object.controlled_by(&owner));
        self.wait_for_built_in();
        self.level();
        seconds(|| {
            self.w.delete(&owner);
            until(|| {
                // A list costs the server more than a read, so it is asked for less often.
                std::thread::sleep(ms(50));
                !self.has_any(&objects[0])
            });
        })
    }

    /// The paths of a consistent, label-selected list of each kind in which a dependent can be.
    pub fn lists_of_all_kinds(&self) -> Vec<String> {
        let get = |path: &str| self.w.request("GET", path, Value::Null).body;
        let groups = get("/apis");
        let groups = groups
            .items("/groups")
            .iter()
            .map(|group| format!("/apis/{}", group.text("/preferredVersion/groupVersion")));
        let mut paths = Vec::new();
        for root in groups.chain(["/api/v1".to_owned()]) {
            let can = |kind: &&Value| {
                !["events", "tethers"].contains(&kind.text("/name"))
                    && ["list", "delete"].iter().all(|verb| kind.items("/verbs").contains(&json!(verb)))
            };
            let path = |kind: &Value| format!("{root}/{}?limit=500&labelSelector=a%3Db", kind.text("/name"));
            paths.extend(get(&root).items("/resources").iter().filter(can).map(path));
        }
        paths
    }

    /// The seconds that the bare client takes for these lists.
    pub fn list(&self, paths: &[String], at_once: usize) -> f64 {
        let list = async |path: &String| self.client.api.call("GET", path, &Value::Null).await.map(drop);
        seconds(|| {
            block_on(futures::stream::iter(paths).map(list).buffer_unordered(at_once).try_collect::<()>()).unwrap()
        })
    }
}
