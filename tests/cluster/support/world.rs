//! A control plane with kube-tether installed in it, and what tests ask of one.

use std::sync::{Arc, LazyLock};

use kube_tether::sandbox::Sandbox;

use super::*;

/// The accounts in the namespace `kube-tether`. Each has a ClusterRole of its name.
pub const COLLECTOR: &str = "kube-tether";
pub const TEMPLATES: &str = "kube-tether-templates";
pub const BROKER: &str = "kube-tether-broker";

/// A control plane. It has all the methods of its administrator's [`Client`].
pub struct World {
    admin: Client,
}

impl std::ops::Deref for World {
    type Target = Client;
    fn deref(&self) -> &Client {
        &self.admin
    }
}

static SHARED: LazyLock<(World, Process)> = LazyLock::new(|| {
    let world = World::full();
    let collector = world.run("");
    (world, collector)
});

/// The world that tests share, with kube-controller-manager and one `tether run`. Keep to namespaces, kinds and names
/// of your own, and break nothing. A policy with a new label restarts every cleanup, and so needs another world.
pub fn world() -> &'static World {
    show_on_failure(&shared_collector().log);
    &SHARED.0
}

pub fn shared_collector() -> &'static Process {
    &SHARED.1
}

impl World {
    /// A control plane with nothing installed.
    pub fn empty(options: Options) -> Self {
        let sandbox = Arc::new(must(block_on(Sandbox::start(options))));
        Self { admin: Client::new(&sandbox, "admin", must(sandbox.admin())) }
    }

    /// With the shipped manifests in force, and no service running yet.
    pub fn installed(options: Options) -> Self {
        let world = Self::empty(options);
        must(block_on(world.sandbox.install()));
        world
    }

    /// The cheapest world of one's own. Without kube-controller-manager, Namespaces, claims and foreground deletes
    /// stay terminating.
    pub fn bare() -> Self {
        Self::installed(Options::default())
    }

    /// A world of one's own with kube-controller-manager, whose limit on requests is lifted to keep tests short.
    pub fn full() -> Self {
        let flags = "--kube-api-qps=500 --kube-api-burst=500".words();
        Self::installed(Options { controller_manager: Some(flags), ..Options::default() })
    }

    /// Starts `tether run` with these flags as its shipped account, and waits until it is ready.
    #[must_use = "the collector is killed when this is dropped"]
    pub fn run(&self, flags: &str) -> Process {
        self.account(COLLECTOR).serve(format!("run {flags}"))
    }

    /// As [`Self::run`], behind a new proxy that passes everything until it is told otherwise.
    #[must_use = "the collector is killed when this is dropped"]
    pub fn run_behind_proxy(&self, flags: &str) -> (Process, Proxy) {
        let proxy = Proxy::start(self);
        (self.account(COLLECTOR).through(&proxy).serve(format!("run {flags}")), proxy)
    }

    pub fn restart_api_server(&self) {
        self.sandbox.kill_api_server();
        must(block_on(self.sandbox.start_api_server()));
    }

    /// One of the shipped service accounts.
    pub fn account(&self, name: &str) -> Client {
        self.service_account("kube-tether", name)
    }

    pub fn service_account(&self, namespace: &str, name: &str) -> Client {
        let token = must(block_on(self.sandbox.token(namespace, name)));
        Client::new(&self.sandbox, &format!("system:serviceaccount:{namespace}:{name}"), token)
    }

    /// A new user, with a client certificate, who has these rules everywhere.
    pub fn user(&self, rules: &[Value]) -> Client {
        let name = unique("user");
        let user = Client::new(&self.sandbox, &name, must(self.sandbox.certificate(&name, None)));
        self.grant(&user, "", rules);
        user
    }

    /// A new service account with these rules everywhere. Unlike a user, it can go through a proxy.
    pub fn robot(&self, rules: &[Value]) -> Client {
        let account = self.create(object("v1", "ServiceAccount", "default", &unique("robot")));
        let robot = self.service_account("default", account.name());
        self.grant(&robot, "", rules);
        robot
    }

    /// Gives `client` further rules in a namespace, or everywhere if that is empty, and waits until they count.
    /// Returns the role.
    pub fn grant(&self, client: &Client, namespace: &str, rules: &[Value]) -> Value {
        let role = self.create(cluster_role(&unique("role")));
        let kind = if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" };
        self.create(object(RBAC, kind, namespace, role.name()).with(json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role.name()},
            "subjects": [{"kind": "User", "name": client.user}],
        })));
        self.replace_rules(client, namespace, &role, rules)
    }

    /// Replaces the ClusterRole of a shipped account, and waits until that counts.
    pub fn set_rules(&self, account: &str, rules: &[Value]) {
        self.replace_rules(&self.account(account), "", &cluster_role(account), rules);
    }

    fn replace_rules(&self, client: &Client, namespace: &str, role: &Value, rules: &[Value]) -> Value {
        // A rule for a resource that does not exist shows when the authorizer has seen the change.
        let marker = unique("marker");
        let role = self.patch(role, json!({"rules": ([rules, &[rule("get", "example.com", &marker)]].concat())}));
        eventually("RBAC to change", || client.may("get", "example.com", &marker, namespace));
        role
    }

    /// Creates a Namespace, and returns its name.
    pub fn namespace(&self) -> String {
        self.create(namespace(&unique("ns"))).name().to_owned()
    }

    /// Creates a namespaced kind `Tenant` and a policy for it with these further `spec` fields. Returns the CRD.
    pub fn owner_kind(&self, spec: Value) -> Value {
        let kind = self.create(crd("Tenant", true));
        self.create(policy(&kind).with(json!({"spec": spec})));
        kind
    }

    /// Creates an owner of a new kind with a default policy, and waits for its finalizer.
    #[track_caller]
    pub fn owner(&self, namespace: &str) -> Value {
        self.create_owner(instance(&self.owner_kind(json!({})), namespace, "acme"))
    }

    /// Creates an object that a policy selects, and waits for its finalizer.
    #[track_caller]
    pub fn create_owner(&self, owner: Value) -> Value {
        self.wait_until(&self.create(owner), "the finalizer", |owner| owner.has_finalizer(FINALIZER))
    }

    /// Creates `count` ConfigMaps that are labelled for `owner`.
    #[track_caller]
    pub fn dependents(&self, owner: &Value, namespace: &str, count: usize) -> Vec<Value> {
        let prefix = unique("dependent");
        self.create_all((0..count).map(|n| config_map(namespace, &format!("{prefix}-{n}")).owned_by(owner)))
    }

    /// How many ConfigMaps are labelled for `owner`.
    pub fn remaining(&self, owner: &Value) -> usize {
        self.list(&config_map("", ""), &format!("{OWNER}={}", owner.uid())).len()
    }

    /// Deletes the owner, and waits until it is gone.
    #[track_caller]
    pub fn collect(&self, owner: &Value) {
        self.delete(owner);
        self.wait_gone(owner);
    }

    #[track_caller]
    pub fn record(&self, owner: &Value) -> Value {
        self.get(&record_of(owner))
    }

    /// Waits until the owner's record is in `phase`, and returns the record.
    #[track_caller]
    pub fn wait_phase(&self, owner: &Value, phase: &str) -> Value {
        self.wait_until(&record_of(owner), phase, |record| record["status"]["phase"] == phase)
    }

    /// Waits until the owner's record has a blocker for `reason`, and returns the blocker.
    #[track_caller]
    pub fn wait_blocker(&self, owner: &Value, reason: &str) -> Value {
        let find = |record: &Value| record.items("/status/blockers").iter().find(|b| b["reason"] == reason).cloned();
        find(&self.wait_until(&record_of(owner), reason, |record| find(record).is_some())).unwrap()
    }

    /// Waits until a status condition is "True" or "False", and returns the condition.
    #[track_caller]
    pub fn wait_condition(&self, object: &Value, name: &str, status: &str) -> Value {
        let holds = |now: &Value| now.condition(name)["status"] == status;
        self.wait_until(object, &format!("{name}={status}"), holds).condition(name).clone()
    }

    /// The Events about an object, from every namespace, each with `type`, `reason` and `message`.
    pub fn events(&self, about: &Value) -> Vec<Value> {
        let path = format!("/api/v1/events?fieldSelector=involvedObject.uid%3D{}", about.uid());
        self.request("GET", &path, Value::Null).body.items("/items").to_vec()
    }

    #[track_caller]
    pub fn wait_event(&self, about: &Value, reason: &str) -> Value {
        eventually(&format!("an Event {reason} on {}", about.reference()), || {
            let events = self.events(about);
            let seen = json!(events.iter().map(|event| [&event["reason"], &event["message"]]).collect::<Vec<_>>());
            events.into_iter().find(|event| event["reason"] == reason).ok_or(seen)
        })
    }
}
