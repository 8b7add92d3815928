//! Who still has an object. Every check asks here before it calls an object left behind.

use super::checks::helm_hook;
use super::{Context, Finding, Owner, Refusal, Remedy};
use crate::api::Match;
use crate::facts::{Doubt, Facts, Proof, Standing};
use crate::model::Object;
use crate::other_tools::{self, ToolMark};
use crate::plan::copy_reason;

/// Kubernetes, OpenShift and the managed services put one of these on what they install, and bring it back if it goes.
const PROVIDER_KEYS: [&str; 8] = [
    "kubernetes.io/bootstrapping",
    "rbac.authorization.kubernetes.io/autoupdate",
    "addonmanager.kubernetes.io/mode",
    "kubernetes.azure.com/managedby",
    "eks.amazonaws.com/component",
    "components.gke.io/component-name",
    "components.gke.io/component-version",
    "components.gke.io/layer",
];

/// Whether whoever runs the cluster manages `object`. Its owner and what it refers to may be outside the cluster.
pub fn is_the_providers(object: &Object) -> bool {
    let has = |key: &&str| object.labels.get(key).is_some() || object.annotations.get(key).is_some();
    let manager = object.labels.get("app.kubernetes.io/managed-by").unwrap_or_default();
    PROVIDER_KEYS.iter().any(has)
        || manager.eq_ignore_ascii_case("eks")
        || object.writers.iter().any(|writer| &*writer.manager == "eks")
}

/// Whether the marks of other tools on `object` are its own, and nothing else decides its fate.
pub fn stands_by_its_marks(object: &Object, context: &Context) -> bool {
    let is_copy = object.marks.copied.is_some()
        || copy_reason(object, "", Match::Label).is_some()
        || other_tools::has_copied_mark(object);
    // Kubernetes collects it with its last parent, and kube-tether with an owner whose UID it carries.
    let has_parent = !object.owner_refs.is_empty();
    let has_uid = context.links.iter().any(|link| link.uid_label().is_some() && link.owner_of(object).is_some());
    !(is_copy || has_parent || has_uid || context.protection.covers(object))
}

/// What has become of the owner in `mark`.
pub fn prove(mark: &ToolMark, context: &Context, facts: &Facts) -> Proof {
    match mark.prove(facts) {
        Proof::Gone if context.unrecorded_releases.contains(mark) => Proof::Unverified(
            "it has no record, but its Namespace was never deleted and it has a ready Pod, as with HELM_DRIVER=sql"
                .into(),
        ),
        proof => proof,
    }
}

/// What has become of the owners in several marks together.
#[derive(Debug, PartialEq)]
pub enum Owners<'a> {
    OneLives,
    /// This one may live, for this reason.
    OneMayLive(&'a ToolMark, String),
    AllGone,
}

pub fn weigh<'a>(marks: impl IntoIterator<Item = &'a ToolMark>, context: &Context, facts: &Facts) -> Owners<'a> {
    let mut owners = Owners::AllGone;
    for mark in marks {
        match prove(mark, context, facts) {
            Proof::Alive => return Owners::OneLives,
            Proof::Unverified(why) if owners == Owners::AllGone => owners = Owners::OneMayLive(mark, why),
            Proof::Unverified(_) | Proof::Gone => {}
        }
    }
    owners
}

/// An owner that is not proven gone.
#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Marked(ToolMark),
    /// One that no mark names, in words.
    Other(String),
    /// Why there may be one.
    Unknown(String),
}

/// The live owner that `object` names in a way that a policy reads.
pub fn holder_by_policy(object: &Object, context: &Context, facts: &Facts) -> Option<Holder> {
    let mut unknown = None;
    for link in &context.links {
        let Some(owner) = link.owner_of(object) else { continue };
        match facts.standing(link, &owner) {
            Ok(Standing::Live(_)) => return Some(Holder::Other(format!("the owner {owner}"))),
            Ok(Standing::Over) => {}
            Err(Doubt::Unreadable(why)) => unknown = Some(Holder::Unknown(format!("{link} names {owner}, and {why}"))),
            Err(Doubt::Unasked) => unknown = Some(Holder::Unknown(format!("{owner} has not been read"))),
        }
    }
    unknown
}

/// Any owner of `object` that is not proven gone, whoever wrote its mark. The marks that `is_void` picks do not count.
pub fn holder(
    object: &Object,
    context: &Context,
    facts: &Facts,
    is_void: impl Fn(&ToolMark) -> bool,
) -> Option<Holder> {
    if let Some(parent) = object.owner_refs.first() {
        return Some(Holder::Other(format!("the {} {}", parent.kind, parent.name)));
    }
    let mut marks = context.tracking.marks(object);
    if marks.is_empty() {
        marks = other_tools::possible_marks(object);
    }
    marks.extend(helm_hook::release_of(object));
    let mut unknown = None;
    for mark in marks.into_iter().filter(|mark| !is_void(mark)) {
        match prove(&mark, context, facts) {
            Proof::Alive => return Some(Holder::Marked(mark)),
            Proof::Unverified(why) => {
                unknown = Some(Holder::Unknown(format!("it may belong to the {mark}: {why}")));
            }
            Proof::Gone => {}
        }
    }
    holder_by_policy(object, context, facts).or(unknown)
}

/// Whether every owner that `object` names in any way is proven gone.
pub fn has_no_owner(object: &Object, context: &Context, facts: &Facts) -> bool {
    holder(object, context, facts, |_| false).is_none()
}

impl Holder {
    /// `finding`, which no sweep takes because of this owner.
    pub fn claim(self, finding: Finding) -> Finding {
        match self {
            Self::Marked(mark) => Finding {
                note: Some(format!("It belongs to the {mark}, which is alive, so mend it there.")),
                owner: Some(Owner::Marked(mark.clone())),
                remedy: Remedy::AtOwner(mark),
                ..finding
            },
            Self::Other(owner) => Finding {
                note: Some(format!("It belongs to {owner}, so mend it there.")),
                remedy: Remedy::ByHand(Refusal::Owned(owner)),
                ..finding
            },
            Self::Unknown(why) => Finding {
                note: Some(format!("No sweep takes it, because {why}.")),
                remedy: Remedy::ByHand(Refusal::Unverified(why)),
                ..finding
            },
        }
    }
}
