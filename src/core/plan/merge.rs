//! Several policies on one owner. Each adds its mappings, and where they disagree the one that deletes less holds.

use std::sync::Arc;

use super::Policy;
use crate::api::{Match, Mode, Start};
use crate::model::{Kinds, OwnerLink};

/// On what terms one label or mapping makes an object a dependent.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    pub matching: Match,
    pub kinds: Kinds,
}

/// The one policy that stands for all of `policies`. It has the name and the label of the first. Those that only report
/// count only if none enforces.
pub(super) fn merge<'a>(policies: impl Iterator<Item = &'a Arc<Policy>>) -> Option<Arc<Policy>> {
    let mut parts: Vec<Arc<Policy>> = policies.cloned().collect();
    if parts.iter().any(|policy| policy.mode == Mode::Enforce) {
        parts.retain(|policy| policy.mode == Mode::Enforce);
    }
    if parts.len() <= 1 {
        return parts.pop();
    }
    let mut merged = Policy::clone(&parts[0]);
    for part in &parts[1..] {
        for link in &part.links {
            if !merged.links.contains(link) {
                merged.links.push(link.clone());
            }
        }
        merged.kinds = merged.kinds.union(&part.kinds);
        merged.replaces.extend(part.replaces.iter().cloned());
        merged.delay = merged.delay.max(part.delay);
        merged.is_guarded &= part.is_guarded;
        if part.matching == Match::Stamp {
            merged.matching = Match::Stamp;
        }
        if part.start == Start::AfterOtherFinalizers {
            merged.start = Start::AfterOtherFinalizers;
        }
    }
    merged.links.sort_by_key(|link| link.uid_label().is_none());
    merged.parts = parts;
    Some(Arc::new(merged))
}

impl Policy {
    /// The written policies that this one stands for. Unless it is merged, that is itself.
    pub fn parts(&self) -> Vec<&Self> {
        if self.parts.is_empty() { vec![self] } else { self.parts.iter().map(|part| &**part).collect() }
    }

    /// `None` if the policy does not have `link`.
    pub fn terms(&self, link: &OwnerLink) -> Option<Terms> {
        let with_the_link = self.parts().into_iter().filter(|part| part.links.contains(link));
        let terms = with_the_link.map(|part| Terms { matching: part.matching, kinds: part.kinds.clone() });
        terms.reduce(|one, other| Terms {
            matching: if other.matching == Match::Stamp { Match::Stamp } else { one.matching },
            kinds: one.kinds.intersection(&other.kinds),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::super::Rules;
    use super::super::fixtures::*;
    use super::*;
    use crate::model::names;

    #[test]
    fn each_policy_adds_its_mappings_on_its_own_terms() {
        let by = |label: &str| json!([{"name": {"label": label}}]);
        let owner = json!({"kind": "Namespace"});
        let policies = policies(&[
            json!({"owner": owner, "byName": by("team"), "match": "Stamp", "start": "Immediately"}),
            json!({"owner": owner, "byName": by("app"), "kinds": [{"kind": "Secret"}], "delay": "5m"}),
            json!({"owner": owner, "byName": by("other"), "label": SECOND_LABEL}),
            json!({"owner": owner, "byName": by("seen"), "mode": "Report", "delay": "1h"}),
        ]);
        let shop = object("Namespace", "shop", &[], &[]);
        let merged = policies.governing(&shop, &protection()).unwrap();
        assert_eq!((merged.delay, merged.start), (Duration::from_secs(300), Start::AfterOtherFinalizers));

        let rules = Rules::for_owner(&shop, None, &[], &policies, &protection());
        let of = |kind: &str, labels: &[(&str, &str)]| {
            let object = object(kind, "a", labels, &[]);
            fate(&plan(&rules, std::slice::from_ref(&object), &[], nothing), &object)
        };
        assert_eq!(of("Secret", &[("team", "shop")]), "copy");
        assert_eq!([of("Secret", &[("app", "shop")]), of("ConfigMap", &[("app", "shop")])], ["dependent", "unlisted"]);
        assert_eq!(of("Secret", &[("team", "shop"), ("app", "shop")]), "dependent");
        assert_eq!(of("Secret", &[("seen", "shop")]), "unrelated");
        assert_eq!(of("Secret", &[(names::OWNER_LABEL, &shop.uid)]), "copy");
        assert_eq!(of("ConfigMap", &[(SECOND_LABEL, &shop.uid)]), "dependent");
    }
}
