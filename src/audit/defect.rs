//! A finding that needs nothing of kube-tether's on the object, and the group in which a person consents to its removal.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::dead::{Dead, is_gate};
use crate::model::Object;
use crate::model::text::hex;
use crate::other_tools::ToolMark;
use crate::plan::{Finding, Review};

#[derive(Clone)]
pub struct Defect {
    pub object: Arc<Object>,
    /// The owner that is gone, or that cannot be verified.
    pub owner: Option<ToolMark>,
    pub cause: Cause,
}

#[derive(Clone)]
pub enum Cause {
    /// It may hold a dead reference too.
    Abandoned(Option<Dead>),
    Dead(Dead),
    Stuck(String),
    Unverified(String),
}

impl Defect {
    pub fn finding(&self) -> Finding {
        match self.cause {
            Cause::Abandoned(_) => Finding::Abandoned,
            Cause::Dead(_) => Finding::DeadReference,
            Cause::Stuck(_) => Finding::Stuck,
            Cause::Unverified(_) => Finding::Unverified,
        }
    }

    pub fn is_abandoned(&self) -> bool {
        matches!(self.cause, Cause::Abandoned(_))
    }

    /// What must still hold at the moment of its delete.
    pub fn review(&self) -> Review {
        let is_abandoned = self.is_abandoned() && !crate::other_tools::marks(&self.object).is_empty();
        let rule = move |object: &Object, facts: &crate::facts::Facts| {
            for mark in crate::other_tools::marks(object).iter().filter(|_| is_abandoned) {
                if facts.final_proof(|facts| mark.prove(facts))? != crate::facts::Proof::Gone {
                    return Ok(Some(format!("it may belong to the {mark}")));
                }
            }
            Ok(None)
        };
        Review::new(rule, !is_abandoned)
    }

    pub fn dead(&self) -> Option<&Dead> {
        match &self.cause {
            Cause::Abandoned(dead) => dead.as_ref(),
            Cause::Dead(dead) => Some(dead),
            Cause::Stuck(_) | Cause::Unverified(_) => None,
        }
    }

    /// The owner whose group it is in. Deleting a dead webhook or APIService changes what the whole cluster accepts, so
    /// consent to an owner's group never covers one.
    pub fn grouped_under(&self) -> Option<&ToolMark> {
        self.owner.as_ref().filter(|_| !(self.dead().is_some() && is_gate(&self.object.kind.id)))
    }

    /// The same in every audit of the same owner, or of the same object.
    pub fn group(&self) -> String {
        match (self.grouped_under(), &self.cause) {
            (Some(mark), cause) => {
                let prefix = if matches!(cause, Cause::Unverified(_)) { "unverified" } else { mark.tool().id };
                let owner = &mark.owner;
                id(prefix, &owner.name, &[mark.tool().id, &owner.kind.to_string(), &owner.namespace, &owner.detail])
            }
            (None, Cause::Stuck(_)) => id("stuck", &self.object.name, &[&self.object.uid]),
            (None, Cause::Unverified(why)) => id("unverified", "references", &[why]),
            (None, _) => id("dead", &self.object.name, &[&self.object.uid]),
        }
    }

    /// Whether the object is in `namespace`, is that Namespace, or has lost something that was there.
    pub fn concerns(&self, namespace: &str) -> bool {
        *self.object.namespace == *namespace
            || (self.object.kind.is_namespace() && *self.object.name == *namespace)
            || self.owner.as_ref().is_some_and(|mark| mark.owner.namespace == namespace)
            || self.dead().is_some_and(|dead| dead.namespace == namespace)
    }
}

/// One shell word that people can recognise, whatever is in `name`.
fn id(prefix: &str, name: &str, rest: &[&str]) -> String {
    let digest = Sha256::digest([&[name], rest].concat().join("\0"));
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let short: String = words.join("-").chars().take(24).collect();
    format!("{prefix}-{}-{}", short.trim_end_matches('-'), hex(&digest[..4]))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::other_tools::fixtures::object;

    pub fn dead(is_whole: bool) -> Dead {
        Dead { why: String::new(), namespace: String::new(), is_whole, breaks_requests: false }
    }

    /// A defect of an object that the Helm release `web` in `home` has marked.
    pub fn of_release(named: &str, home: &str, cause: Cause) -> Defect {
        let home = format!("@meta.helm.sh/release-namespace={home}");
        let object = object(named, &["app.kubernetes.io/managed-by=Helm", "@meta.helm.sh/release-name=web", &home]);
        let owner = crate::other_tools::marks(&object).pop().filter(|_| matches!(cause, Cause::Abandoned(_)));
        Defect { object: object.into(), owner, cause }
    }

    #[test]
    fn a_dead_webhook_or_api_service_is_never_in_its_owners_group() {
        let group = |named: &str, home: &str, dead| of_release(named, home, Cause::Abandoned(dead)).group();
        let release = group("Secret/a/b", "shop", None);
        assert!(release.starts_with("helm-web-") && release != group("Secret/a/b", "other", None));
        assert_eq!(group("ClusterRoleBinding.rbac.authorization.k8s.io//b", "shop", Some(dead(true))), release);
        for named in
            ["MutatingWebhookConfiguration.admissionregistration.k8s.io//b", "APIService.apiregistration.k8s.io//b"]
        {
            assert_eq!(group(named, "shop", None), release);
            assert!(group(named, "shop", Some(dead(true))).starts_with("dead-b-"));
        }
    }

    #[test]
    fn an_id_is_one_plain_word() {
        let [one, other] = ["a'; $(rm) \u{1b}é", "a rm"].map(|name| id("dead", name, &[]));
        assert!(one.starts_with("dead-a-rm-") && other.starts_with("dead-a-rm-") && one != other);
    }
}
