//! `tether tree` predicts a delete, and the control plane is the judge.

mod a_requester_sees_their_instance;
mod an_uninstall;
mod random_clusters;
mod what_breaks_and_hangs;

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

/// What `tether tree -o json` said.
struct Prediction(Value);

impl Prediction {
    #[track_caller]
    fn of(client: &Client, arguments: &str) -> Self {
        Self(client.tether(format!("tree {arguments} -o json")).exits(0).json())
    }

    fn rows<'a>(&'a self, effect: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.items("/effects").iter().filter(move |row| row["effect"] == effect)
    }

    /// The REFs with this effect.
    fn with(&self, effect: &str) -> BTreeSet<String> {
        self.rows(effect).map(|row| row.text("/object").to_owned()).collect()
    }

    #[track_caller]
    fn why<'a>(&'a self, effect: &'a str, object: &Value) -> &'a str {
        let row = self.rows(effect).find(|row| row["object"] == object.reference());
        let Some(row) = row else { panic!("{} is not in {effect}: {:#}", object.reference(), self.0["effects"]) };
        row.text("/why")
    }
}

fn references<'a>(objects: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    objects.into_iter().map(Json::reference).collect()
}

/// Every object that can be deleted, but Events and kube-tether's records, as kubectl finds them. By REF.
struct Snapshot(BTreeMap<String, Value>);

impl Snapshot {
    fn take(w: &World) -> Self {
        // kubectl prints nothing if a CRD goes between its two calls.
        let listed: Value = eventually("a list of all kinds", || {
            // It fails while an aggregated API is down, and prints the other kinds all the same.
            let kinds = w.kubectl("api-resources --verbs=list,delete -o name").stdout;
            let kinds: Vec<&str> =
                kinds.lines().filter(|kind| !kind.starts_with("events") && !kind.starts_with("tethers")).collect();
            let listed = w.kubectl(format!("get {} -A -o json --show-managed-fields", kinds.join(",")));
            serde_json::from_str(&listed.stdout).map_err(|_| listed.stderr)
        });
        Self(listed.items("/items").iter().map(|object| (object.reference(), object.clone())).collect())
    }

    /// The REFs of the objects that are gone or terminating in `later`.
    fn lost_by(&self, later: &Self) -> BTreeSet<String> {
        let is_alive = |object: &Value| {
            later.0.get(&object.reference()).is_some_and(|now| now.uid() == object.uid() && !now.is_terminating())
        };
        references(self.0.values().filter(|object| !is_alive(object)))
    }

    /// Waits until what has gone since is what `predicted` has, and checks that no more follows.
    #[track_caller]
    fn assert_loses(&self, w: &World, predicted: &BTreeSet<String>, counts: impl Fn(&str) -> bool) -> Self {
        let compare = || {
            let now = Self::take(w);
            let mut went = self.lost_by(&now);
            went.retain(|reference| counts(reference));
            let unforeseen: Vec<_> = went.difference(predicted).collect();
            let left: Vec<_> = predicted.difference(&went).collect();
            if left.is_empty() && unforeseen.is_empty() {
                return Ok(now);
            }
            let wrong = format!("these went, and were not in `goes`: {unforeseen:?}; these are still there: {left:?}");
            assert!(!left.is_empty(), "{wrong}");
            Err(wrong)
        };
        // Owners within owners go one after another, and each Namespace takes ten seconds or more.
        drop(within(300, "all that goes", compare));
        wait_for_the_built_in_collector(w);
        compare().unwrap()
    }
}

/// Its queue is in order, so once it has taken a new child it has seen to what came before.
fn wait_for_the_built_in_collector(w: &World) {
    let parent = w.create(config_map("default", &unique("parent")));
    let child = w.create(config_map("default", &unique("child")).controlled_by(&parent));
    w.delete(&parent);
    w.wait_gone(&child);
}

/// With kube-controller-manager, and without kube-tether.
fn plain_cluster() -> World {
    let flags = "--kube-api-qps=500 --kube-api-burst=500".words();
    World::empty(Options { controller_manager: Some(flags), ..Options::default() })
}

/// A volume that is bound to `claim`. kube-controller-manager deletes only host paths in /tmp, and this one is not there.
fn volume_of(claim: &Value, name: &str, policy: &str) -> Value {
    object("v1", "PersistentVolume", "", name).with(json!({"spec": {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": format!("/tmp/kube-tether-no-volume-{}", claim.uid())},
        "persistentVolumeReclaimPolicy": policy,
        "claimRef": {"namespace": claim.namespace(), "name": claim.name(), "uid": claim.uid()},
    }}))
}
