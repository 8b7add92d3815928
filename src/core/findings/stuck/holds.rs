//! All that holds one terminating object, and the words for it.

use std::sync::Arc;

use super::controller::Gone;
use crate::facts::{Facts, Filter, Found, Key, List};
use crate::findings::{Class, Reason};
use crate::graph::{Certainty, Gate, Graph, Passage, Server, holds_data, items, text};
use crate::model::{Kind, Object};

/// Kubernetes' own finalizers that wait for other objects, and for what.
const WAITS: [(&str, &str); 7] = [
    ("kubernetes", "its contents are gone"),
    ("foregroundDeletion", "its children are gone"),
    ("customresourcecleanup.apiextensions.k8s.io", "its objects are gone"),
    ("kubernetes.io/pvc-protection", "no Pod uses it"),
    ("kubernetes.io/pv-protection", "its claim is gone"),
    ("kubernetes.io/pv-controller", "its storage is deleted"),
    ("external-provisioner.volume.kubernetes.io/finalizer", "its storage is deleted"),
];
const MOST_NAMED: usize = 3;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stuck(String);

impl Reason for Stuck {
    fn class(&self) -> Class {
        Class::Stuck
    }
}

pub struct Holds<'a> {
    pub object: &'a Arc<Object>,
    /// What it waits for, and is on its way out too.
    pub terminating: Vec<&'a Arc<Object>>,
    /// What it waits for, and nobody is going to delete: the Pods of a claim, or the claim of a volume.
    users: Vec<&'a Arc<Object>>,
    /// With those in a Namespace's spec.
    finalizers: Vec<String>,
    /// A Namespace's conditions that are true, by type and message.
    conditions: Vec<(String, String)>,
    /// A sentence for each webhook or API that is down and in its way.
    outages: Vec<String>,
}

impl<'a> Holds<'a> {
    pub fn of(object: &'a Arc<Object>, graph: &'a Graph, gates: &[(Gate, Server)], facts: &Facts) -> Self {
        let (terminating, live): (Vec<_>, Vec<_>) =
            graph.awaited_by(object).into_iter().partition(|awaited| awaited.is_terminating());
        let (users, undeleted) = if holds_data(&object.kind.id) { (live, vec![]) } else { (vec![], live) };
        let mut finalizers = object.finalizers.to_vec();
        let mut conditions = Vec::new();
        let mut is_emptied = false;
        if object.kind.is_namespace()
            && let Some(Found { body, .. }) = namespaces(facts, &object.name).first()
        {
            let in_spec = items(&body["spec"]["finalizers"]);
            is_emptied = in_spec.is_empty();
            finalizers.extend(in_spec.iter().map(|name| text(name).to_owned()));
            for condition in items(&body["status"]["conditions"]).iter().filter(|it| it["status"] == "True") {
                conditions.push((text(&condition["type"]).to_owned(), text(&condition["message"]).to_owned()));
            }
        }
        let mut outages = Vec::new();
        for (gate, server) in gates {
            let Some(outage) = gate.outage(*server) else { continue };
            if is_emptied && matches!(gate.passage, Passage::Api { .. }) {
                continue;
            }
            if let Some(effect) = effect(gate, object, &undeleted, facts) {
                outages.push(format!("A cause is {gate}: {outage}, so {effect}."));
            }
        }
        Self { object, terminating, users, finalizers, conditions, outages }
    }

    /// Whether it would stay even if the terminating objects that it waits for went.
    pub fn is_a_cause(&self) -> bool {
        self.terminating.is_empty()
            || !self.users.is_empty()
            || !self.outages.is_empty()
            || self.finalizers.iter().any(|name| waits_until(name).is_none())
            || self.conditions.iter().any(|(name, _)| name.ends_with("Failure"))
    }

    pub fn explain(&self, abandoned: &[Gone], waiting: &[&Arc<Object>]) -> Stuck {
        let finalizers: Vec<String> = self.finalizers.iter().map(|name| self.describe(name)).collect();
        let mut sentences = vec![match &finalizers[..] {
            [] if self.object.kind.id.is("", "Pod") => {
                "It has no finalizer: its node has not confirmed that it has stopped.".to_owned()
            }
            [] => "It is terminating, and has no finalizer in its metadata.".to_owned(),
            [only] => format!("It waits for the finalizer {only}."),
            all => format!("It waits for the finalizers {}.", all.join(", ")),
        }];
        if !self.users.is_empty() {
            sentences.push(format!("It is in use by {}.", some_of(&self.users)));
        }
        sentences.extend(self.outages.iter().cloned());
        for (name, message) in &self.conditions {
            sentences.push(format!("{name}: {}.", message.trim_end_matches('.')));
        }
        for Gone { finalizer, proof } in abandoned {
            sentences.push(format!("The controller of {finalizer} is gone: {proof}."));
        }
        if !abandoned.is_empty() {
            let leak = "Install it again, or take the finalizer off. That skips its cleanup, and may leak whatever it \
                        made for this object, in the cluster or outside it, such as volumes, databases or DNS records.";
            sentences.push(leak.to_owned());
        }
        if !waiting.is_empty() {
            sentences.push(format!("It holds up {}.", some_of(waiting)));
        }
        Stuck(sentences.join(" "))
    }

    fn describe(&self, finalizer: &str) -> String {
        if let Some(end) = waits_until(finalizer) {
            return format!("{finalizer} (until {end})");
        }
        let writers: Vec<&str> = self.object.writers.of_finalizer(finalizer).map(|writer| &*writer.manager).collect();
        if writers.is_empty() {
            return finalizer.to_owned();
        }
        format!("{finalizer} (written by {})", writers.join(" and "))
    }
}

fn waits_until(finalizer: &str) -> Option<&'static str> {
    WAITS.iter().find(|(name, _)| *name == finalizer).map(|(_, end)| *end)
}

/// The Namespace of this name, with its body, if it could be read.
fn namespaces(facts: &Facts, name: &str) -> Arc<[Found]> {
    facts.find(List::new(Kind::namespace().id, Filter::All, Key::Name).whole(), name).found
}

/// What the outage of `gate` does to `object`, or to the `undeleted` objects that it waits for.
fn effect(gate: &Gate, object: &Object, undeleted: &[&Arc<Object>], facts: &Facts) -> Option<String> {
    let holds_up = |object: &Object| {
        if object.namespace.is_empty() {
            return gate.holds_up(object, None);
        }
        let home = namespaces(facts, &object.namespace);
        gate.holds_up(object, home.first().map(|home| &home.object.labels))
    };
    let fails = |certainty| if certainty == Certainty::Yes { "fails" } else { "may fail" };
    let own = holds_up(object);
    match &gate.passage {
        Passage::Api { .. } if object.kind.is_namespace() => return Some("no Namespace can be emptied".to_owned()),
        Passage::Conversion { .. } if gate.holder.uid == object.uid => {
            return Some("its objects may not be readable".to_owned());
        }
        _ => {}
    }
    let mut effects = Vec::new();
    if own != Certainty::No {
        let request = if object.finalizers.is_empty() { "its last delete" } else { "taking a finalizer off" };
        effects.push(format!("{request} {}", fails(own)));
    }
    let mut refused = Vec::new();
    let mut certainty = Certainty::No;
    for content in undeleted {
        let of_content = holds_up(content);
        if of_content != Certainty::No {
            refused.push(*content);
            certainty = certainty.max(of_content);
        }
    }
    if !refused.is_empty() {
        effects.push(format!("the deletion of {} {}", some_of(&refused), fails(certainty)));
    }
    if effects.is_empty() { None } else { Some(effects.join(", and ")) }
}

/// The first few by name. Namespaces come first, because they are what people notice.
fn some_of(objects: &[&Arc<Object>]) -> String {
    let mut names: Vec<_> = objects.iter().map(|object| (!object.kind.is_namespace(), object.reference())).collect();
    names.sort();
    names.dedup();
    let named: Vec<&str> = names.iter().take(MOST_NAMED).map(|(_, name)| &**name).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
