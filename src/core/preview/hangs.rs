//! What may hold a deletion up, with the evidence, and the order that avoids it.

use std::collections::BTreeMap;

use super::{Cause, Consequence, Departure, Effect, Going, Scene, Workload, and_more};
use crate::graph::{Certainty, Gate, Name, Passage, Request, Use};
use crate::model::text::clip;
use crate::model::{Kind, Labels, Object, names};
use crate::other_tools;

/// Whether it takes a program other than Kubernetes to remove `finalizer`.
pub fn needs_a_controller(finalizer: &str) -> bool {
    let is_built_in = matches!(
        finalizer,
        "foregroundDeletion"
            | "orphan"
            | "customresourcecleanup.apiextensions.k8s.io"
            | "batch.kubernetes.io/job-tracking"
    );
    !is_built_in && !finalizer.starts_with("kubernetes.io/")
}

/// The first reason that is given for an object stands.
type Holders = BTreeMap<Name, String>;

impl Scene {
    pub(super) fn hangs(&self, going: &Going) -> impl Iterator<Item = Consequence> {
        let mut holders = Holders::new();
        self.cleanups_that_wait(&mut holders);
        for (gate, server) in &self.gates {
            let why = match gate.outage(*server) {
                Some(outage) => self.gate_is_down(gate, &outage, going),
                None => self.gate_goes_down(gate, going),
            };
            if let Some(why) = why {
                holders.entry(Name::of(&gate.holder)).or_insert(why);
            }
        }
        let mut controllers: Vec<&Workload> = self.workloads.values().collect();
        controllers.retain(|workload| workload.is_topmost(going) && going.has(&workload.object));
        controllers.sort_by_key(|workload| workload.object.reference());
        for departure in going.iter() {
            self.users_of_storage(&departure.object, going, &mut holders);
            if let Some(why) = self.held_by_a_finalizer(departure, &controllers, going) {
                holders.entry(Name::of(&departure.object)).or_insert(why);
            }
        }
        holders.into_iter().map(|(object, why)| Consequence { object, effect: Effect::Hangs, why })
    }

    fn cleanups_that_wait(&self, holders: &mut Holders) {
        for collection in self.collections.iter().filter(|collection| collection.not_enforced.is_none()) {
            if let Some(why) = &collection.held {
                holders.insert(Name::of(&collection.owner), why.clone());
            }
            for blocker in &collection.blockers {
                let dependent = collection.plan.dependents().find(|object| object.reference() == blocker.object);
                if let Some(dependent) = dependent {
                    holders.insert(Name::of(dependent), blocker.message.clone());
                }
            }
        }
    }

    fn namespace_labels(&self, object: &Object) -> Option<&Labels> {
        Some(&self.graph.named(&Name::new("", "Namespace", "", &object.namespace))?.labels)
    }

    /// A webhook or an APIService that goes too stops failing requests then. A CRD needs its conversion to the end.
    fn outlasts_the_delete(gate: &Gate, going: &Going) -> bool {
        !going.has(&gate.holder) || matches!(gate.passage, Passage::Conversion { .. })
    }

    fn gate_is_down(&self, gate: &Gate, outage: &str, going: &Going) -> Option<String> {
        let mut held = Held::default();
        for departure in going.iter() {
            let object = &departure.object;
            let namespace = self.namespace_labels(object);
            if Self::outlasts_the_delete(gate, going) {
                held.note(object, gate.holds_up(object, namespace));
            } else if departure.parent.is_none() && !object.is_terminating() {
                // The first deletes are sent while the gate is still there.
                held.note(object, gate.intercepts(Request::Delete, object, namespace));
            }
        }
        let holds = held.phrase()?;
        Some(format!("{} is down, because {outage}, and {holds}. {}", subject(gate), way_out_of_an_outage(gate)))
    }

    fn gate_goes_down(&self, gate: &Gate, going: &Going) -> Option<String> {
        let server = self.loss_of(gate.service.as_ref()?, going)?;
        if !Self::outlasts_the_delete(gate, going) {
            return None;
        }
        let mut held = Held::default();
        for departure in going.iter().filter(|departure| !departure.is_before(server)) {
            let mut object = (*departure.object).clone();
            if departure.cause == Cause::Deleted {
                // Its own delete passes while the server is still there.
                object.deleted = Some(object.created);
            }
            held.note(&object, gate.holds_up(&object, self.namespace_labels(&object)));
        }
        let holds = held.phrase()?;
        let way_out = match gate.passage {
            Passage::Conversion { .. } => "Delete its objects first, and wait until they are gone.".to_owned(),
            _ => format!("Delete it first: `kubectl delete {}`.", gate.holder.arguments()),
        };
        Some(format!(
            "{} loses {} in the same delete, and then {holds}. {way_out}",
            subject(gate),
            server.object.reference()
        ))
    }

    /// Kubernetes holds a claim for a Pod that has a node, and a volume for its claim.
    fn users_of_storage(&self, storage: &Object, going: &Going, holders: &mut Holders) {
        for (user, usage) in self.graph.users(storage).iter().filter(|(user, _)| !going.has(user)) {
            let holds = match usage {
                Use::Mount => self.workloads.get(&user.uid).is_some_and(|pod| pod.is_on_a_node),
                Use::Volume => user.kind.id.is("", "PersistentVolumeClaim"),
                _ => false,
            };
            if holds {
                let why = format!("{} stays terminating while this uses it. Delete this first.", storage.reference());
                holders.entry(Name::of(user)).or_insert(why);
            }
        }
    }

    fn held_by_a_finalizer(&self, departure: &Departure, controllers: &[&Workload], going: &Going) -> Option<String> {
        let object = &departure.object;
        let finalizers = || object.finalizers.iter().filter(|finalizer| needs_a_controller(finalizer));
        for finalizer in finalizers() {
            for controller in controllers {
                let goes_later = going.get(&controller.object).is_some_and(|its| departure.is_before(its));
                if !goes_later && let Some(evidence) = self.evidence_of_control(controller, object, finalizer) {
                    return Some(format!(
                        "its finalizer {finalizer} seems to be that of {}, which goes in the same delete: {evidence}. \
                         Delete this first, and wait until it is gone: `kubectl delete {}`.",
                        controller.object.reference(),
                        object.arguments()
                    ));
                }
            }
        }
        let awaited = finalizers().find(|finalizer| *finalizer != names::FINALIZER)?;
        let since = object.deleted?;
        Some(format!(
            "it has been terminating since {since}, and still has the finalizer {awaited}. See to that first."
        ))
    }

    /// Says why `workload` seems to be the controller that takes `finalizer` off `object`.
    fn evidence_of_control(&self, workload: &Workload, object: &Object, finalizer: &str) -> Option<String> {
        if let Some(writer) = object.writers.of_finalizer(finalizer).find(|writer| workload.runs(&writer.manager)) {
            return Some(format!("{} wrote the finalizer", clip(&writer.manager, 80)));
        }
        if finalizer == names::FINALIZER {
            return None;
        }
        let mut grants = self.grants.iter().filter(|grant| grant.account == workload.account);
        if let Some(grant) = grants.find(|grant| grant.lets_control(&object.kind)) {
            return Some(format!("{} lets it update {}", grant.role, object.kind.resource()));
        }
        let crd = Name { kind: Kind::crd().id, namespace: String::new(), name: object.kind.resource() };
        let own_marks = other_tools::marks(&workload.object);
        let shared = other_tools::marks(self.graph.named(&crd)?).into_iter().find(|mark| own_marks.contains(mark))?;
        Some(format!("it and the CRD both belong to the {shared}"))
    }
}

fn subject(gate: &Gate) -> String {
    match &gate.passage {
        Passage::Admission(webhook) => format!("its webhook {}", webhook.name),
        Passage::Api { .. } => "its API".to_owned(),
        Passage::Conversion { .. } => "its conversion webhook".to_owned(),
    }
}

fn way_out_of_an_outage(gate: &Gate) -> String {
    match gate.passage {
        Passage::Conversion { .. } => "Bring it back first.".to_owned(),
        _ => format!("Bring it back, or first run `kubectl delete {}`.", gate.holder.arguments()),
    }
}

/// The objects that one gate holds up.
#[derive(Default)]
struct Held {
    /// The first of those for which that is most certain.
    example: Option<(Certainty, String)>,
    total: usize,
}

impl Held {
    fn note(&mut self, object: &Object, certainty: Certainty) {
        if certainty == Certainty::No {
            return;
        }
        self.total += 1;
        if self.example.as_ref().is_none_or(|(best, _)| certainty > *best) {
            self.example = Some((certainty, object.reference()));
        }
    }

    fn phrase(&self) -> Option<String> {
        let (certainty, example) = self.example.as_ref()?;
        let verb = if *certainty == Certainty::Yes { "holds up" } else { "may hold up" };
        Some(format!("{verb} {}", and_more(example, self.total)))
    }
}
