//! Whether the controller behind a finalizer is proven gone.
//!
//! A finalizer's name leads to API groups, and those to the traces of an installation: the owner of their CRDs, the
//! Services of their webhooks, and the accounts that may write them. One trace must be gone, and none may be alive or
//! unreadable. Without any trace, nothing is proven.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::all_of;
use crate::facts::{Facts, Filter, Found, Key, List, Proof};
use crate::findings::Context;
use crate::findings::owners::{self, Owners};
use crate::graph::{Gate, Passage, Server, items, text};
use crate::model::workload::INSTALLED_AS;
use crate::model::{GroupKind, Kind, Object, Origin, RBAC};
use crate::other_tools;

pub struct Gone {
    pub finalizer: String,
    pub proof: String,
}

/// A trace shows that the controller may still be there.
struct MayLive;

/// The traces that are gone, in words.
type Traces = Result<Vec<String>, MayLive>;

pub struct Controllers<'a> {
    gates: &'a [(Gate, Server)],
    context: &'a Context,
    facts: &'a Facts,
    /// Many objects have the same finalizer. These are the proofs by API groups and namespace.
    proofs: HashMap<(BTreeSet<String>, Box<str>), Option<String>>,
}

impl<'a> Controllers<'a> {
    pub fn new(gates: &'a [(Gate, Server)], context: &'a Context, facts: &'a Facts) -> Self {
        Self { gates, context, facts, proofs: HashMap::new() }
    }

    /// The finalizers of `object` that nobody is left to take off.
    pub fn gone_from(&mut self, object: &Object) -> Vec<Gone> {
        let mut gone = Vec::new();
        for finalizer in &object.finalizers {
            let groups = self.groups_of(finalizer, object);
            if groups.is_empty() {
                continue;
            }
            let key = (groups, object.namespace.clone());
            if !self.proofs.contains_key(&key) {
                let proof = self.prove(&key.0, &object.namespace).ok().and_then(|traces| traces.into_iter().next());
                self.proofs.insert(key.clone(), proof);
            }
            if let Some(Some(proof)) = self.proofs.get(&key)
                && !self.has_a_workload_of_its_name(finalizer, object)
            {
                gone.push(Gone { finalizer: finalizer.clone(), proof: proof.clone() });
            }
        }
        gone
    }

    /// The API groups of the controller that `finalizer` belongs to. Kubernetes' own finalizers have none.
    fn groups_of(&self, finalizer: &str, object: &Object) -> BTreeSet<String> {
        let domain = finalizer.split('/').next().unwrap_or_default();
        let domain = domain.trim_start_matches("finalizers.").trim_start_matches("finalizer.");
        let is_kubernetes = ["kubernetes.io", "k8s.io"].iter().any(|own| is_within(domain, own));
        if is_kubernetes || matches!(finalizer, "foregroundDeletion" | "orphan") {
            return BTreeSet::new();
        }
        let own_group = &object.kind.id.group;
        let has_domain = domain.contains('.');
        if object.kind.origin != Origin::BuiltIn && (!has_domain || are_related(domain, own_group)) {
            return BTreeSet::from([own_group.clone()]);
        }
        if !has_domain {
            return BTreeSet::new();
        }
        let crds = self.facts.find(all_of(Kind::crd().id), "");
        let related = crds.found.iter().map(group_of).filter(|group| are_related(domain, group));
        related.chain([domain]).map(str::to_owned).collect()
    }

    fn prove(&self, groups: &BTreeSet<String>, namespace: &str) -> Traces {
        let mut traces = self.by_webhooks(groups)?;
        traces.splice(..0, self.by_crds(groups)?);
        traces.extend(self.by_accounts(groups, namespace)?);
        Ok(traces)
    }

    fn by_crds(&self, groups: &BTreeSet<String>) -> Traces {
        let mut traces = Vec::new();
        for crd in self.complete(all_of(Kind::crd().id))?.iter().filter(|crd| groups.contains(group_of(crd))) {
            let marks = self.context.tracking.marks(&crd.object);
            let Some(trusted) = other_tools::trusted_mark(&crd.object, &marks) else { continue };
            if owners::weigh(&marks, self.context, self.facts) != Owners::AllGone {
                return Err(MayLive);
            }
            if let Ok(mark) = trusted {
                traces.push(format!("the {mark}, which installed the CRD {}, no longer exists", crd.object.name));
            }
        }
        Ok(traces)
    }

    fn by_webhooks(&self, groups: &BTreeSet<String>) -> Traces {
        let mut traces = Vec::new();
        for (gate, server) in self.gates {
            let name = match &gate.passage {
                Passage::Admission(webhook) => &webhook.name,
                Passage::Api { .. } | Passage::Conversion { .. } => &*gate.holder.name,
            };
            if groups.iter().any(|group| is_within(name, group)) {
                if *server != Server::Gone {
                    return Err(MayLive);
                }
                traces.push(format!("the Service of {gate} no longer exists"));
            }
        }
        Ok(traces)
    }

    /// Those who are bound to a role that names one of `groups`, and lets them write it.
    fn by_accounts(&self, groups: &BTreeSet<String>, namespace: &str) -> Traces {
        let rbac = |kind: &str| all_of(GroupKind::new(RBAC, kind)).whole();
        let mut roles = vec![self.complete(rbac("ClusterRole"))?];
        let mut bindings = vec![self.complete(rbac("ClusterRoleBinding"))?];
        if !namespace.is_empty() {
            roles.push(self.complete(rbac("Role").in_namespace(namespace))?);
            bindings.push(self.complete(rbac("RoleBinding").in_namespace(namespace))?);
        }
        let writing: Vec<&Found> = roles.iter().flat_map(|all| all.iter()).filter(|it| writes(it, groups)).collect();
        let mut traces = Vec::new();
        for binding in bindings.iter().flat_map(|all| all.iter()) {
            let is_bound = |role: &&Found| {
                role.object.kind.id.kind == binding.text("/roleRef/kind")
                    && *role.object.name == *binding.text("/roleRef/name")
            };
            if writing.iter().any(is_bound) {
                for subject in items(&binding.body["subjects"]) {
                    traces.push(self.by_subject(subject, &binding.object)?);
                }
            }
        }
        Ok(traces)
    }

    /// A user or a group cannot be proven gone.
    fn by_subject(&self, subject: &Value, binding: &Object) -> Result<String, MayLive> {
        let name = text(&subject["name"]);
        let namespace = subject["namespace"].as_str().unwrap_or(&binding.namespace);
        let accounts = List::new(GroupKind::new("", "ServiceAccount"), Filter::All, Key::Name);
        if subject["kind"] != "ServiceAccount"
            || self.facts.find(accounts, name).proof(namespace, |_| true) != Proof::Gone
        {
            return Err(MayLive);
        }
        Ok(format!(
            "ServiceAccount/{namespace}/{name}, which {} lets write its kinds, no longer exists",
            binding.reference()
        ))
    }

    /// A field manager is by default the name of a program, and its workload is often called the same.
    fn has_a_workload_of_its_name(&self, finalizer: &str, object: &Object) -> bool {
        let may_exist = |kind: &str, name: &str| {
            let workloads = List::new(GroupKind::new("apps", kind), Filter::All, Key::Name);
            self.facts.find(workloads, name).proof("", |_| true) != Proof::Gone
        };
        let mut writers = object.writers.of_finalizer(finalizer);
        writers.any(|writer| INSTALLED_AS.iter().any(|kind| may_exist(kind, &writer.manager)))
    }

    fn complete(&self, list: List) -> Result<Arc<[Found]>, MayLive> {
        let namespace = list.namespace.clone();
        let matches = self.facts.find(list, "");
        if matches.completeness(&namespace) == Proof::Gone { Ok(matches.found) } else { Err(MayLive) }
    }
}

fn group_of(crd: &Found) -> &str {
    crd.object.name.split_once('.').unwrap_or_default().1
}

fn is_within(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn are_related(one: &str, other: &str) -> bool {
    is_within(one, other) || is_within(other, one)
}

/// Operators add their kinds to `admin` and `edit` for people, who run no controller.
fn writes(role: &Found, groups: &BTreeSet<String>) -> bool {
    let allows = |rule: &Value| {
        items(&rule["apiGroups"]).iter().any(|group| groups.contains(text(group)))
            && items(&rule["verbs"]).iter().any(|verb| matches!(text(verb), "update" | "patch" | "*"))
    };
    !matches!(&*role.object.name, "admin" | "edit") && items(&role.body["rules"]).iter().any(allows)
}
