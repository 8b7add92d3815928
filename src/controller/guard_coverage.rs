//! What is known of the admission rules, and what that and the served kinds mean for one policy. Nothing here does I/O.

use std::collections::BTreeSet;

use crate::api::{CleanupPolicy, DELAY_WARNING, OwnerKind, UNGUARDED};
use crate::install::compiled;
use crate::model::text::did_you_mean;
use crate::model::{Catalog, GroupKind, OwnerLink};
use crate::plan::Fault;

#[derive(Clone, Default, PartialEq)]
pub struct Coverage {
    /// The links that a rule guards. `None` until this process has seen the rules.
    links: Option<BTreeSet<OwnerLink>>,
    /// Why no further link can be guarded.
    pub trouble: Option<String>,
    /// The same for the owners of policies that expire.
    pub expiring: Option<BTreeSet<OwnerKind>>,
    pub expiry_trouble: Option<String>,
}

impl Coverage {
    pub fn set_links(&mut self, links: BTreeSet<OwnerLink>, trouble: Option<String>) {
        self.links = Some(links);
        self.trouble = trouble;
    }

    /// Forgets the links that the next version of the rule leaves out.
    pub fn keep_only(&mut self, wanted: &BTreeSet<OwnerLink>) {
        self.links.iter_mut().for_each(|links| links.retain(|link| wanted.contains(link)));
    }

    /// Why `policy` must delete nothing, if it must not.
    pub fn fault(&self, policy: &CleanupPolicy, catalog: &Catalog) -> Option<Fault> {
        if let Some(message) = mapping_fault(policy, catalog) {
            return Some(Fault { reason: "InvalidMapping", message });
        }
        let is_covered = match &self.links {
            Some(links) => compiled::links(policy).all(|link| links.contains(&link)),
            // A restart does not undo what an earlier leader has proven.
            None => policy.is_guarded(),
        };
        let is_expiry_covered = match (compiled::expiring(policy), &self.expiring) {
            (None, _) => true,
            (Some(owners), Some(covered)) => covered.contains(owners),
            (Some(_), None) => policy.is_guarded(),
        };
        let (what, trouble) = if !is_covered {
            ("marks a dependent", &self.trouble)
        } else if !is_expiry_covered {
            ("lets an owner expire", &self.expiry_trouble)
        } else {
            return None;
        };
        let why = trouble.as_deref().unwrap_or("the API server is loading the rule, which takes a few seconds");
        let message = format!("nothing is deleted until an admission rule checks who {what}: {why}");
        Some(Fault { reason: UNGUARDED, message })
    }
}

/// What is wrong with a mapping that the CRD cannot see.
fn mapping_fault(policy: &CleanupPolicy, catalog: &Catalog) -> Option<String> {
    let kind = catalog.get(&policy.spec.owner.id())?;
    policy.spec.by_name.iter().enumerate().find_map(|(n, mapping)| {
        let why = match (kind.namespaced, &mapping.namespace) {
            (true, None) => format!("the kind {} is namespaced; say with `namespace` where its namespace is", kind.id),
            (false, Some(_)) => format!("the kind {} is cluster-scoped; take `namespace` out", kind.id),
            _ => format!("the selector matches nothing: {}", mapping.selector.as_ref()?.check().err()?),
        };
        Some(format!("spec.byName[{n}]: {why}"))
    })
}

/// What a policy that works may not do as its author expects.
pub fn warnings(policy: &CleanupPolicy, catalog: &Catalog) -> Vec<String> {
    let mut warnings = Vec::new();
    if policy.spec.delay.is_some() && policy.spec.owner.id().is("", "Namespace") {
        warnings.push(DELAY_WARNING.to_owned());
    }
    if policy.spec.matching == crate::api::Match::Stamp && !policy.spec.by_name.is_empty() {
        warnings.push(format!(
            "match: Stamp holds for byName too, so what names its owner by name stays unless it has the annotation {}.",
            crate::model::names::STAMP
        ));
    }
    let named = policy.spec.kinds.iter().map(|kind| GroupKind::new(&kind.group, &kind.kind));
    for id in named.filter(|id| catalog.get(id).is_none()).take(10) {
        let served: Vec<String> = catalog.kinds.iter().map(|kind| kind.id.to_string()).collect();
        let near = did_you_mean(&id.to_string(), served.iter().map(String::as_str));
        warnings.push(format!("spec.kinds names {id}, which the cluster does not serve.{near}"));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Kind;

    fn reason(coverage: &Coverage, policy: &CleanupPolicy) -> Option<&'static str> {
        let kinds = vec![Kind::namespace().into(), Kind::known("v1", "Secret", "secrets", true).into()];
        coverage.fault(policy, &Catalog { kinds, ..Catalog::default() }).map(|fault| fault.reason)
    }

    fn covering(policy: &CleanupPolicy) -> Coverage {
        Coverage { links: Some(compiled::links(policy).collect()), ..Coverage::default() }
    }

    fn policy(kind: &str, mapping: Value) -> CleanupPolicy {
        let spec = json!({"owner": {"kind": kind}, "label": "uid", "byName": [mapping]});
        CleanupPolicy::new("a", serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn a_policy_waits_until_every_link_of_it_is_covered() {
        let policy = policy("Namespace", json!({"name": {"label": "a"}}));
        assert_eq!(reason(&Coverage::default(), &policy), Some(UNGUARDED));
        let mut coverage = covering(&policy);
        assert_eq!(reason(&coverage, &policy), None);
        coverage.keep_only(&[OwnerLink::Uid("uid".into())].into());
        assert_eq!(reason(&coverage, &policy), Some(UNGUARDED));
    }

    #[test]
    fn a_mapping_has_a_namespace_if_the_owner_has_one() {
        let without = json!({"name": {"label": "a"}});
        let with = json!({"name": {"label": "a"}, "namespace": {"value": "b"}});
        for policy in [policy("Secret", without), policy("Namespace", with)] {
            let coverage = covering(&policy);
            assert_eq!(reason(&coverage, &policy), Some("InvalidMapping"));
        }
    }
}
