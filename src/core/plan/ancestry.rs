//! What cannot go before an owner, because its own deletion waits for that owner.
//!
//! An owner waits for its dependents, a Namespace for its contents, a CRD for its instances, and a foreground delete
//! for its children. Walking those links upwards from an owner finds every cycle through it.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Judge, Policies, Protection, Role, Rules};
use crate::facts::Facts;
use crate::graph::{Parent, parents};
use crate::model::{Object, OwnerKey, OwnerLink, Uid, names};

/// A way up from an object to one that may be waiting for it.
#[derive(Clone, Debug)]
pub enum Link {
    Owner(OwnerLink, OwnerKey),
    Parent(Parent),
}

/// The walk. The caller looks up what each link from `next_link` leads to, and hands it to `reach`.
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

    pub fn next_link(&mut self) -> Option<(Arc<Object>, Link)> {
        self.pending.pop()
    }

    pub fn reach(&mut self, from: &Object, link: &Link, to: Arc<Object>) {
        let waits = match link {
            Link::Parent(parent) => parent.is(&to) && parent.tie.holds(&to),
            Link::Owner(..) => {
                let rules = Rules::for_owner(&to, None, &[], self.policies, self.protection);
                // What is undecided may turn out to be kept, but its other owners may be deleted at any moment.
                let role = Judge::new(&rules, &Facts::default(), &[]).role(from);
                to.has_finalizer(names::FINALIZER)
                    && self.policies.governing(&to, self.protection).is_some()
                    && matches!(role, Role::Dependent | Role::Undecided(_))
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
        for (link, _) in self.policies.links() {
            if let Some(owner) = link.owner_of(&object) {
                let owner = owner.into();
                self.pending.push((object.clone(), Link::Owner(link, owner)));
            }
        }
        for parent in parents(&object).into_iter().filter(|parent| parent.tie.can_hold_parent()) {
            self.pending.push((object.clone(), Link::Parent(parent)));
        }
    }
}
