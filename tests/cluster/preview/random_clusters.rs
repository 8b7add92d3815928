//! Predict, delete, compare: `goes` is exactly what went.
//!
//! Many small clusters stand side by side on one control plane, and every name in one begins with its seed.
//! `TETHER_PREVIEW_SEEDS` says how many there are, and `TETHER_PREVIEW_FIRST_SEED` which comes first.

use rand::prelude::*;

use super::*;

const SIDE_BY_SIDE: usize = 25;
/// Seeds with a case that few others have.
const RARE: [u64; 10] = [
    17,  // A Namespace holds the dependent of another owner that goes too.
    20,  // What blocks a Namespace goes in an earlier wave.
    60,  // A volume's claim is the child of a Deployment that a later wave of another owner deletes.
    77,  // A dependent has a child with a finalizer that Kubernetes never collects.
    87,  // A CRD is the last of its group.
    100, // A volume's claim goes with another owner.
    109, // The sweep takes a child whose parent went with another owner.
    120, // What is deleted is the parent of another owner's dependent.
    141, // A blocked Namespace is also a child of its owner.
    164, // A volume's claim hangs from something that waits for the volume's owner.
];
const SECOND_LABEL: &str = "example.com/project";
const SELECTED: &str = "example.com/owns";

/// The CRDs of the two kinds of owner. Namespaces with the label [`SELECTED`] are a third.
struct OwnerKinds {
    tenant: Value,
    project: Value,
}

struct Builder<'a> {
    w: &'a World,
    kinds: &'a OwnerKinds,
    dice: StdRng,
    seed: u64,
    made: Vec<Value>,
    namespaces: Vec<String>,
    owners: Vec<Value>,
    widgets: Option<Value>,
}

struct Cluster {
    seed: u64,
    made: Vec<Value>,
    deleted: Value,
}

fn is_in(seed: u64, reference: &str) -> bool {
    reference.contains(&format!("seed{seed}-"))
}

impl<'a> Builder<'a> {
    fn build(w: &'a World, kinds: &'a OwnerKinds, seed: u64) -> Cluster {
        let dice = StdRng::seed_from_u64(seed);
        let mut builder =
            Self { w, kinds, dice, seed, made: Vec::new(), namespaces: Vec::new(), owners: Vec::new(), widgets: None };
        builder.add_namespace();
        builder.add_namespace();
        builder.add_owner();
        if builder.dice.random_bool(0.15) {
            let widgets = crd("Widget", true).with(json!({"spec": {"group": format!("seed{seed}-x.example.com")}}));
            let name = format!("widgets.{}", widgets.text("/spec/group"));
            builder.widgets = Some(builder.add(widgets.with(json!({"metadata": {"name": name}}))));
        }
        for _ in 0..builder.dice.random_range(10..20) {
            builder.add_anything();
        }
        let deleted = builder.choose_what_to_delete();
        println!("seed {seed} deletes {}", deleted.reference());
        for made in &builder.made {
            println!("  {} {}", made.reference(), made["metadata"].clone().with(json!({"managedFields": null})));
        }
        Cluster { seed, made: builder.made, deleted }
    }

    fn name(&self) -> String {
        format!("seed{}-o{}x", self.seed, self.made.len())
    }

    fn home(&mut self) -> String {
        self.namespaces.choose(&mut self.dice).unwrap().clone()
    }

    /// Creates `object`, perhaps as a child, as a dependent, with a stamp and with a keep mark.
    fn add(&mut self, mut object: Value) -> Value {
        // An ownerReference into another namespace would have it deleted at once. One from cluster scope does nothing.
        let is_in_reach = |parent: &&Value| {
            parent.namespace().is_empty() || object.namespace().is_empty() || parent.namespace() == object.namespace()
        };
        let mut parents: Vec<&Value> = self.made.iter().filter(is_in_reach).collect();
        parents.shuffle(&mut self.dice);
        parents.truncate(*[0, 0, 0, 1, 1, 2].choose(&mut self.dice).unwrap());
        // Until Kubernetes' collector has seen such a parent itself, it looks for that one's owner in the namespace of
        // the child, and may delete it for want of one.
        let hangs_from_a_namespaced_one = |parent: &Value| {
            let is_namespaced =
                |to: &Value| self.made.iter().any(|it| it.uid() == to["uid"] && !it.namespace().is_empty());
            parent.namespace().is_empty() && parent.items("/metadata/ownerReferences").iter().any(is_namespaced)
        };
        parents.retain(|parent| object.namespace().is_empty() || !hangs_from_a_namespaced_one(parent));
        let to = |it: &&Value| json!({"apiVersion": it["apiVersion"], "kind": it["kind"], "name": it.name(), "uid": it.uid()});
        object["metadata"]["ownerReferences"] = parents.iter().map(to).collect();
        for _ in 0..*[0, 0, 1, 1, 1, 2].choose(&mut self.dice).unwrap() {
            if let Some(owner) = self.owners.choose(&mut self.dice) {
                object = object.labelled(if owner["kind"] == "Project" { SECOND_LABEL } else { OWNER }, owner.uid());
            }
        }
        if self.dice.random_bool(0.5) {
            object = object.stamped();
        }
        if self.dice.random_bool(0.1) {
            object = object.kept();
        }
        self.made.push(self.w.create(object));
        self.made.last().unwrap().clone()
    }

    fn add_namespace(&mut self) {
        let is_an_owner = self.dice.random_bool(0.4);
        let made = self.add(namespace(&self.name()).labelled(SELECTED, &is_an_owner.to_string()));
        self.namespaces.push(made.name().to_owned());
        if is_an_owner {
            self.owners.push(made);
        }
    }

    fn add_owner(&mut self) {
        let home = self.home();
        let owner = if self.dice.random_bool(0.6) {
            instance(&self.kinds.tenant, &home, &self.name())
        } else {
            instance(&self.kinds.project, "", &self.name())
        };
        let owner = self.add(owner);
        self.owners.push(owner);
    }

    fn add_anything(&mut self) {
        let home = self.home();
        let name = self.name();
        match (self.dice.random_range(0..13), self.widgets.clone()) {
            (0, _) => self.add_namespace(),
            (1 | 2, _) => self.add_owner(),
            (3 | 4, _) => {
                let claim = self.add(claim(&home, &name).with(json!({"spec": {"volumeName": format!("{name}-disk")}})));
                let policy = if self.dice.random_bool(0.7) { "Delete" } else { "Retain" };
                self.add(volume_of(&claim, &format!("{name}-disk"), policy));
            }
            (5, _) => {
                let account = self.add(object("v1", "ServiceAccount", &home, &name));
                let token = secret(&home, &self.name()).annotated("kubernetes.io/service-account.name", account.name());
                self.made.push(self.w.create(token.with(json!({"type": "kubernetes.io/service-account-token"}))));
            }
            (6, _) => drop(self.add(service(&home, &name).with(json!({"spec": {"clusterIP": "None"}})))),
            (7, _) => drop(self.add(workload("Deployment", &home, &name))),
            (8, _) => drop(self.add(cluster_role(&name))),
            (9 | 10, Some(widgets)) => drop(self.add(instance(&widgets, &home, &name))),
            _ => drop(self.add(config_map(&home, &name))),
        }
    }

    /// Early objects have the most that hangs from them. A volume would only wait for its claim.
    fn choose_what_to_delete(&mut self) -> Value {
        if self.dice.random_bool(0.6) {
            return self.owners[..self.owners.len().min(2)].choose(&mut self.dice).unwrap().clone();
        }
        let early: Vec<&Value> = self.made.iter().take(8).filter(|it| it["kind"] != "PersistentVolume").collect();
        (*early.choose(&mut self.dice).unwrap()).clone()
    }
}

impl Cluster {
    /// Waits until the controllers have made all that they will.
    fn settle(&self, w: &World) {
        for made in &self.made {
            let home = made.namespace();
            let name = made.name();
            match made.text("/kind") {
                "Namespace" => {
                    eventually("an account", || w.exists(&object("v1", "ServiceAccount", name, "default")));
                    eventually("the root certificate", || w.exists(&config_map(name, "kube-root-ca.crt")));
                }
                "Service" => {
                    let slices = object("discovery.k8s.io/v1", "EndpointSlice", home, "");
                    eventually("Endpoints", || w.exists(&object("v1", "Endpoints", home, name)));
                    eventually("a slice", || {
                        !w.list(&slices, &format!("kubernetes.io/service-name={name}")).is_empty()
                    });
                }
                "Deployment" => eventually("a Pod", || !w.list(&pod(home, ""), &format!("app={name}")).is_empty()),
                "PersistentVolumeClaim" => drop(w.wait_until(made, "Bound", |now| now["status"]["phase"] == "Bound")),
                "Secret" => drop(w.wait_until(made, "a token", |now| !now["data"].is_null())),
                _ => {}
            }
            if made.label(SELECTED) == Some("true") || ["Tenant", "Project"].contains(&made.text("/kind")) {
                w.wait_until(made, "the finalizer", |now| now.has_finalizer(FINALIZER));
            }
        }
    }

    /// One of the objects that `hangs` is in use by the collector's word, or is a claim that its volume waits for.
    fn wait_until_it_hangs(&self, w: &World, hangs: &BTreeSet<String>) {
        let is_in_use = |record: Value| {
            let blockers = record.items("/status/blockers");
            blockers.iter().any(|blocker| blocker["reason"] == "InUse" && hangs.contains(blocker.text("/object")))
        };
        let holds_its_volume = |claim: &Value| {
            let volume = object("v1", "PersistentVolume", "", claim.text("/spec/volumeName"));
            w.try_get(claim).is_some_and(|claim| !claim.is_terminating())
                && w.try_get(&volume).is_some_and(|volume| volume.is_terminating())
        };
        let is_such_a_claim = |it: &&Value| it["kind"] == "PersistentVolumeClaim" && hangs.contains(&it.reference());
        eventually(&format!("a hang on one of {hangs:?}"), || {
            self.made.iter().filter_map(|owner| w.try_get(&record_of(owner))).any(is_in_use)
                || self.made.iter().filter(is_such_a_claim).any(holds_its_volume)
        });
    }
}

/// Returns how many objects went as predicted, and how many clusters hung as predicted.
fn judge(seeds: &[u64]) -> (usize, usize) {
    let w = &World::full();
    let kinds = OwnerKinds { tenant: w.owner_kind(json!({})), project: w.create(crd("Project", false)) };
    w.create(policy(&kinds.project).with(json!({"spec": {"label": SECOND_LABEL}})));
    let namespaces = json!({"kind": "Namespace", "selector": {"matchLabels": {SELECTED: "true"}}});
    w.create(object(API, "CleanupPolicy", "", "namespaces").with(json!({"spec": {"owner": namespaces}})));
    let collector = w.run("--sweep-interval 2s --orphan-grace 0s");

    let clusters: Vec<Cluster> = seeds.iter().map(|seed| Builder::build(w, &kinds, *seed)).collect();
    clusters.iter().for_each(|cluster| cluster.settle(w));
    let before = Snapshot::take(w);
    let predictions: Vec<Prediction> = clusters.iter().map(|it| Prediction::of(w, &it.deleted.arguments())).collect();
    clusters.iter().for_each(|cluster| w.delete(&cluster.deleted));

    let mut goes = BTreeSet::new();
    let mut hanging = Vec::new();
    for (cluster, prediction) in clusters.iter().zip(&predictions) {
        println!("seed {} is predicted: {}", cluster.seed, prediction.0["effects"]);
        assert_eq!(prediction.0["complete"], true, "{}", prediction.0["unreadable"]);
        if prediction.with("hangs").is_empty() {
            goes.extend(prediction.with("goes"));
        } else {
            hanging.push((cluster, prediction));
        }
    }
    let finishes = |reference: &str| {
        seeds.iter().any(|seed| is_in(*seed, reference)) && !hanging.iter().any(|(it, _)| is_in(it.seed, reference))
    };
    before.assert_loses(w, &goes, finishes);
    hanging.iter().for_each(|(cluster, prediction)| cluster.wait_until_it_hangs(w, &prediction.with("hangs")));
    // What a cleanup has missed, the sweep may yet take.
    collector.wait_sweep();
    collector.wait_sweep();
    let after = before.assert_loses(w, &goes, finishes);
    // While a cleanup waits, its later waves do too. But nothing else may go.
    let went = before.lost_by(&after);
    let is_unforeseen = |reference: &&String| {
        hanging
            .iter()
            .any(|(it, prediction)| is_in(it.seed, reference) && !prediction.with("goes").contains(*reference))
    };
    let unforeseen: Vec<_> = went.iter().filter(is_unforeseen).collect();
    assert!(unforeseen.is_empty(), "these went, and were not in `goes`: {unforeseen:#?}");
    (goes.len(), hanging.len())
}

#[test]
fn goes_is_exactly_what_went() {
    let number = |variable: &str, usual: u64| std::env::var(variable).map_or(usual, |text| text.parse().unwrap());
    let first = number("TETHER_PREVIEW_FIRST_SEED", 0);
    let mut seeds: Vec<u64> = (first..first + number("TETHER_PREVIEW_SEEDS", 6)).collect();
    seeds.extend(RARE.iter().filter(|seed| !seeds.contains(seed)).collect::<Vec<_>>());

    for seeds in seeds.chunks(SIDE_BY_SIDE) {
        let (went, hung) = judge(seeds);
        println!(
            "JUDGED {} clusters: {went} objects went as predicted, and {hung} clusters hung as predicted",
            seeds.len()
        );
        assert!(went + hung >= seeds.len());
    }
}
