//! What cannot go before an owner, because its own deletion waits for that owner.
//!
//! An owner waits for its dependents, a Namespace for its contents, a CRD for its instances, and a foreground delete
//! for its children. Walking those links upwards from an owner finds every cycle through it.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Policies, Protection, Role, Standing};
use crate::model::{Object, Origin, OwnerRef, Uid, names};

/// A way up from an object to one that may be waiting for it.
#[derive(Clone, Debug)]
pub enum Link {
    Owner { label: String, uid: Uid },
    Namespace(Box<str>),
    Crd(String),
    Parent(OwnerRef),
}

/// The walk. The caller looks up what each link from `next` leads to, and hands it to `reach`.
pub struct Ancestry<'a> {
    policies: &'a Policies,
    protection: &'a Arc<Protection>,
    pending: Vec<(Arc<Object>, Link)>,
    pub above: HashSet<Uid>,
}

impl<'a> Ancestry<'a> {
    pub fn of(owner: Arc<Object>, policies: &'a Policies, protection: &'a Arc<Protection>) -> Self {
        let mut walk = Self { policies, protection, pending: Vec::new(), above: HashSet::new() };
        walk.visit(owner);
        walk
    }

    pub fn next(&mut self) -> Option<(Arc<Object>, Link)> {
        self.pending.pop()
    }

    pub fn reach(&mut self, from: &Object, link: &Link, to: Arc<Object>) {
        let waits = match link {
            Link::Namespace(_) | Link::Crd(_) => true,
            Link::Parent(parent) => *to.uid == *parent.uid && to.has_finalizer("foregroundDeletion"),
            Link::Owner { label, .. } => {
                to.has_finalizer(names::FINALIZER)
                    && self.policies.governing(&to, self.protection).is_some_and(|policy| {
                        let rules = self.policies.rules_for(policy, &to, self.protection);
                        // Other owners that are alive would make it Kept, but they may be deleted at any moment.
                        let others = rules.other_owners(from).map(|(_, uid)| (uid.into(), Standing::Over)).collect();
                        policy.label == *label && rules.role(from, &others) == Role::Dependent
                    })
            }
        };
        if waits {
            self.visit(to);
        }
    }

    fn visit(&mut self, object: Arc<Object>) {
        if !self.above.insert(object.uid.clone()) {
            return;
        }
        let owner = |label: &str| Some(Link::Owner { label: label.to_owned(), uid: object.owner(label)?.into() });
        let links = (self.policies.labels().into_iter().filter_map(|(label, _)| owner(&label)))
            .chain((!object.namespace.is_empty()).then(|| Link::Namespace(object.namespace.clone())))
            .chain((object.kind.origin == Origin::Custom).then(|| Link::Crd(object.kind.resource())))
            .chain(object.owner_refs.iter().cloned().map(Link::Parent));
        self.pending.extend(links.map(|link| (object.clone(), link)));
    }
}
