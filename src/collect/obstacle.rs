//! What holds a cleanup up, in words that name the object, the cause and the way out.

use jiff::Timestamp;

use crate::api::{Blocker, Reason};
use crate::cluster::Failure;
use crate::model::text::clip;
use crate::model::{Kind, Object, names};

/// The most blockers that a record shows, so that its size does not grow with the number of dependents.
pub const SHOWN: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    pub reason: Reason,
    /// A REF, or a kind.
    pub object: String,
    pub message: String,
}

fn reason(failure: &Failure) -> Reason {
    match failure {
        Failure::Forbidden(_) => Reason::Forbidden,
        Failure::Denied(_) => Reason::Denied,
        _ => Reason::Unavailable,
    }
}

fn grant(verb: &str, kind: &Kind) -> String {
    format!("Grant the verb {verb:?} on the resource {:?} in the API group {:?}", kind.plural, kind.id.group)
}

/// The server's words come last, and are cut so that the way out always fits into an Event.
fn quote(failure: &Failure) -> String {
    format!("The server said: {}", clip(&failure.to_string(), 450))
}

impl Obstacle {
    pub fn new(reason: Reason, object: impl ToString, message: String) -> Self {
        Self { reason, object: object.to_string(), message }
    }

    /// A `verb` on `object` failed.
    pub fn refused(verb: &str, object: &Object, failure: &Failure) -> Self {
        let reason = reason(failure);
        let way_out = match reason {
            Reason::Forbidden => grant(verb, &object.kind),
            Reason::Denied => "Change the admission policy or webhook that refuses it".to_owned(),
            _ => "Restore the API or webhook that fails".to_owned(),
        };
        let by_hand = if verb == "delete" { ", or delete the object by hand" } else { "" };
        let name = object.reference();
        Self::new(reason, &name, format!("Cannot {verb} {name}. {way_out}{by_hand}. {}", quote(failure)))
    }

    /// A `verb` that reads objects of `kind` failed.
    pub fn unreadable(verb: &str, kind: &Kind, failure: &Failure) -> Self {
        let (reason, way_out) = match failure {
            Failure::Forbidden(_) => (Reason::Forbidden, grant(verb, kind)),
            _ => (Reason::Unavailable, "Restore its API server or conversion webhook".to_owned()),
        };
        let message =
            format!("Cannot {verb} {}, so what it holds is not known. {way_out}. {}", kind.id, quote(failure));
        Self::new(reason, &kind.id, message)
    }

    /// A kind in which the owner has dependents is missing from discovery, but was not removed.
    pub fn unserved(kind: &Kind, why: &str) -> Self {
        let message = format!(
            "The owner had dependents of kind {}, which cannot be read: {why}. Serve it again, delete its CRD or \
             APIService, or pass --exclude-kind {}.",
            kind.id,
            kind.resource()
        );
        Self::new(Reason::Unavailable, &kind.id, message)
    }

    pub fn no_server(failure: &Failure) -> Self {
        let message = format!("Cannot read the cluster's kinds and policies. Check the API server. {}", quote(failure));
        Self::new(reason(failure), "CleanupPolicy.kube-tether.dev", message)
    }

    pub fn unattended(failure: &Failure) -> Self {
        let message = format!(
            "Cannot look after the owner or its Tether, and will keep trying. Run `tether doctor`. {}",
            quote(failure)
        );
        Self::new(reason(failure), "Tether.kube-tether.dev", message)
    }

    pub fn in_use(container: &Object, content: &str, why: &str) -> Self {
        let message = format!(
            "{} holds {content} ({why}). Remove that, or run `kubectl annotate {} {}=true` to keep both; {}=true \
             instead deletes both.",
            container.reference(),
            container.arguments(),
            names::KEEP,
            names::DELETE_CONTENTS,
        );
        Self::new(Reason::InUse, container.reference(), message)
    }

    pub fn recreated(object: &Object) -> Self {
        let name = object.reference();
        let message =
            format!("{name} keeps coming back, and is no longer waited for. Stop what creates it, then delete it.");
        Self::new(Reason::Recreated, name, message)
    }

    /// The owner's cleanup starts only after `finalizers`.
    pub fn not_started(owner: &Object, finalizers: &[&str]) -> Self {
        let message = format!(
            "The cleanup of {} starts when its other finalizers are off: {}. Check their controllers; if one is gone \
             for good, list its finalizer in the policy's `replaces`.",
            owner.reference(),
            finalizers.join(", ")
        );
        Self::new(Reason::Finalizer, owner.reference(), message)
    }
}

/// The record's form of `obstacles`. One that is in `before` keeps its time.
pub fn blockers(obstacles: &[Obstacle], before: &[Blocker], now: Timestamp) -> Vec<Blocker> {
    let blocker = |obstacle: &Obstacle| Blocker {
        reason: obstacle.reason,
        object: obstacle.object.clone(),
        message: clip(&obstacle.message, 1024),
        since: before
            .iter()
            .find(|b| b.reason == obstacle.reason && b.object == obstacle.object)
            .map_or(now, |b| b.since),
    };
    obstacles.iter().take(SHOWN).map(blocker).collect()
}
