//! What a record says of an owner that exists, so that it is still known when the owner is gone.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::api::{AppliedPolicy, Mode, Phase, SeenKind, TetherStatus};
use crate::facts::Facts;
use crate::model::{Kinds, Object, Origin, OwnerLink};
use crate::plan::{Judge, Policy, Role, Rules};

/// The most restores that a record names.
const RESTORES: usize = 20;

/// What names an owner, as far as can be told without a look-up.
#[derive(Default)]
pub struct Census {
    dependents: i64,
    kinds: BTreeSet<SeenKind>,
    /// The restores that the owner came from.
    pub restores: BTreeSet<String>,
    /// Whether something that names it by name came from another restore than these.
    pub has_foreign_restore: bool,
}

impl Census {
    pub fn of(rules: &Rules, objects: &[Arc<Object>]) -> Self {
        let facts = Facts::default();
        let judge = Judge::new(rules, &facts, objects);
        let mut kinds = Vec::new();
        let mut census = Self { restores: rules.restores.iter().cloned().collect(), ..Self::default() };
        for object in objects {
            let role = judge.role(object);
            census.dependents += i64::from(matches!(role, Role::Dependent | Role::Undecided(_)));
            if role.is_worth_waiting_for() && !kinds.contains(&&object.kind) {
                kinds.push(&object.kind);
            }
            let is_foreign = object.restore().is_some_and(|restore| !census.restores.contains(restore));
            census.has_foreign_restore |= is_foreign && rules.concern(object) && !rules.is_labelled(object);
        }
        Self { kinds: kinds.into_iter().map(|kind| SeenKind::of(kind)).collect(), ..census }
    }
}

/// Makes `status`, of the record with `record_uid`, evidence about `owner`.
pub fn describe(status: &mut TetherStatus, record_uid: &str, owner: &Object, policy: &Policy, census: &Census) {
    if status.record_uid != record_uid {
        *status = TetherStatus { record_uid: record_uid.to_owned(), ..TetherStatus::default() };
    }
    // Once the owner has been seen deleted, a wish to keep the dependents is not taken back.
    let has_begun = owner.is_terminating()
        && (status.waiting.is_some() || !matches!(status.phase, Phase::Active | Phase::Released));
    status.keep_dependents = owner.keeps_dependents() || (has_begun && status.keep_dependents);
    status.policy = policy.name.clone();
    status.label = policy.label.clone();
    status.matching = policy.matching;
    status.mode = policy.mode;
    status.owner_crd = if owner.kind.origin == Origin::Custom { Some(owner.kind.resource()) } else { None };
    let mapping =
        |link: &OwnerLink| if let OwnerLink::Name(_, mapping) = link { Some((**mapping).clone()) } else { None };
    let is_enforced = policy.mode == Mode::Enforce && policy.is_guarded;
    status.by_name = if is_enforced { policy.names().iter().filter_map(mapping).collect() } else { Vec::new() };
    status.deleted_at = owner.deleted;
    let applied = |part: &Policy| AppliedPolicy {
        name: part.name.clone(),
        label: part.label.clone(),
        matching: part.matching,
        enforced: is_enforced,
        by_name: part.names().iter().filter_map(mapping).collect(),
        kinds: match &part.kinds {
            Kinds::Only(kinds) => kinds.iter().map(ToString::to_string).collect(),
            Kinds::AllBut(_) => Vec::new(),
        },
    };
    let is_plain = policy.parts().len() == 1 && policy.names().is_empty() && policy.kinds == Kinds::all();
    status.policies = if is_plain { Vec::new() } else { policy.parts().into_iter().map(applied).collect() };
    status.restores = census.restores.iter().take(RESTORES).cloned().collect();
    status.dependents = census.dependents;
    status.kinds = status.kinds.iter().chain(&census.kinds).cloned().collect::<BTreeSet<_>>().into_iter().collect();
}

/// Whether an update has cut a dependent loose by accident, as `kubectl replace` does. One that names another owner
/// now, or none by an empty value, was moved on purpose.
pub fn has_lost_its_marks(rules: &Rules, before: &Object, now: &Object) -> bool {
    let facts = Facts::default();
    let is_dependent =
        |object| matches!(Judge::new(rules, &facts, &[]).role(object), Role::Dependent | Role::Undecided(_));
    let has_no_value = |link: &OwnerLink| {
        link.uid_label().map_or(link.owner_of(now).is_none(), |label| now.labels.get(label).is_none())
    };
    let has_no_link = rules.links.iter().all(|(link, _)| has_no_value(link));
    let has_no_stamp = rules.concern(now) && now.marks.stamp.is_none() && now.marks.keep.is_none();
    is_dependent(before) && !is_dependent(now) && !now.is_terminating() && (has_no_link || has_no_stamp)
}
