//! What holds a cleanup up: the reasons, and the words that name the object, the cause and the way out.
//!
//! A new reason needs no other code than this file: its variant, its lines in `impl Reason` and on `Blocker::reason`, and the
//! constructor that gives it.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::text::clip;
use crate::model::{Kind, Object, has_passed, names};

/// The most blockers that a record shows, so that its size does not grow with the number of dependents.
pub const BLOCKERS_SHOWN: usize = 10;
/// How long another controller's finalizer may take before it is reported.
const USUAL: Duration = Duration::from_secs(5);
/// The same for what Kubernetes or kube-tether is itself working through.
const SLOW: Duration = Duration::from_secs(15);
const SERVER_SAID: &str = " The server said: ";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Blocker {
    /// Forbidden: RBAC. Denied: admission. Finalizer: another controller has not finished. InUse: a Namespace or CRD
    /// holds something that must stay. Unavailable: an API does not answer. Recreated: the object keeps coming back.
    pub reason: Reason,
    /// The object as Kind.group/namespace/name, or a kind as Kind.group.
    pub object: String,
    /// The cause and the way out.
    pub message: String,
    /// When it was first seen.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Reason {
    Forbidden,
    Denied,
    Finalizer,
    InUse,
    Unavailable,
    Recreated,
    // One that a later release wrote. It is read, and never written.
    #[serde(other)]
    #[schemars(skip)]
    Other,
}

impl Reason {
    pub const ALL: &[Self] =
        &[Self::Forbidden, Self::Denied, Self::Finalizer, Self::InUse, Self::Unavailable, Self::Recreated];

    pub fn effect(self) -> Effect {
        match self {
            Self::Finalizer => Effect::Waits,
            Self::Forbidden | Self::Denied | Self::InUse | Self::Unavailable | Self::Other => Effect::Stops,
            Self::Recreated => Effect::Warns,
        }
    }
}

/// What a blocker means for the cleanup.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// The object is slow to go. `tether tree` shows it as terminating, and a cleanup that resumes judges it afresh.
    Waits,
    /// The object cannot be deleted, or read. That stands until it has been tried again.
    Stops,
    /// The cleanup goes on without the object.
    Warns,
}

/// A request that failed, as far as a blocker tells of it.
pub struct Failed {
    pub reason: Reason,
    pub answer: String,
}

impl Failed {
    /// The server's words come last, and are cut so that the way out always fits into an Event.
    pub fn after(self, object: impl ToString, advice: &str) -> Blocker {
        Blocker::new(self.reason, object, format!("{advice}{SERVER_SAID}{}", clip(&self.answer, 450)))
    }
}

fn grant(verb: &str, kind: &Kind) -> String {
    format!("Grant the verb {verb:?} on the resource {:?} in the API group {:?}", kind.plural, kind.id.group)
}

fn is_routine(finalizer: &str) -> bool {
    matches!(finalizer, names::FINALIZER | "foregroundDeletion" | "customresourcecleanup.apiextensions.k8s.io")
}

/// What a cleanup knows of an object that it waits for.
pub struct Awaited<'a> {
    pub object: &'a Object,
    /// What a Namespace or a CRD says is wrong.
    pub conditions: &'a [String],
    /// The dependents whose wave has not begun, with how many there are in all.
    pub later: (&'a [&'a Object], usize),
    pub wave: i32,
    /// How long ago anything else of this owner's went.
    pub idle: Duration,
}

impl Blocker {
    /// It gets its time when it is written to a record.
    pub fn new(reason: Reason, object: impl ToString, message: String) -> Self {
        Self { reason, object: object.to_string(), message: clip(&message, 1024), since: Timestamp::UNIX_EPOCH }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.reason == other.reason && self.object == other.object
    }

    /// Whether it tells of the same outage as `shown`. A broken connection is worded anew each time, with its ports.
    pub fn only_rewords(&self, shown: &Self) -> bool {
        let ours = [self, shown].map(|blocker| blocker.message.split(SERVER_SAID).next());
        self.reason == Reason::Unavailable && self.is_same(shown) && ours[0] == ours[1]
    }

    /// Whether the owner waits for it.
    pub fn is_blocking(&self) -> bool {
        self.reason.effect() != Effect::Warns
    }

    /// A `verb` on `object` failed.
    pub fn refused(verb: &str, object: &Object, failed: impl Into<Failed>) -> Self {
        let failed = failed.into();
        let name = object.reference();
        let way_out = match failed.reason {
            Reason::Forbidden => grant(verb, &object.kind),
            Reason::Denied => "Change the admission policy or webhook that refuses it".to_owned(),
            _ => "Restore the API or webhook that fails".to_owned(),
        };
        let by_hand = if verb == "delete" { ", or delete the object by hand" } else { "" };
        failed.after(&name, &format!("Cannot {verb} {name}. {way_out}{by_hand}."))
    }

    /// A `verb` that reads objects of `kind` failed.
    pub fn unreadable(verb: &str, kind: &Kind, failed: impl Into<Failed>) -> Self {
        let mut failed = failed.into();
        let way_out = if failed.reason == Reason::Forbidden {
            grant(verb, kind)
        } else {
            failed.reason = Reason::Unavailable;
            "Restore its API server or conversion webhook".to_owned()
        };
        failed.after(&kind.id, &format!("Cannot {verb} {}, so what it holds is not known. {way_out}.", kind.id))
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

    pub fn no_server(failed: impl Into<Failed>) -> Self {
        let advice = "Cannot read the cluster's kinds, policies and safeguards, or the record. Check the API server.";
        failed.into().after("CleanupPolicy.kube-tether.dev", advice)
    }

    pub fn unattended(failed: impl Into<Failed>) -> Self {
        let advice = "Cannot look after the owner or its record, and will keep trying. Run `tether doctor`.";
        failed.into().after("Tether.kube-tether.dev", advice)
    }

    pub fn owner_unread(owner: &str, why: &str) -> Self {
        let message = format!("Cannot tell whether {owner} exists, so nothing is deleted until it can be read: {why}");
        Self::new(Reason::Unavailable, owner, message)
    }

    pub fn undecided(object: &Object, why: &str) -> Self {
        let name = object.reference();
        let message = format!(
            "Cannot tell whether {name} must stay: {why}. Make that readable, or run `kubectl annotate {} {}=true`.",
            object.arguments(),
            names::KEEP
        );
        Self::new(Reason::Unavailable, name, message)
    }

    pub fn in_use(container: &Object, content: &str, why: &str) -> Self {
        let message =
            format!("{} holds {content} ({why}). Remove that, or {}", container.reference(), choice(container));
        Self::new(Reason::InUse, container.reference(), message)
    }

    /// Deleting `object` would destroy `kept`. `save_it` says how to part the two.
    pub fn takes_along(object: &Object, kept: &Object, save_it: &str) -> Self {
        let why = kept.marks.keep.map_or("protected".to_owned(), |mark| format!("marked {mark}"));
        let message = format!(
            "Deleting {} would take {} along, which is {why}. {save_it}. Or take that mark off to let it go, or keep \
             both with `kubectl annotate {} {}=true`.",
            object.reference(),
            kept.reference(),
            object.arguments(),
            names::KEEP
        );
        Self::new(Reason::InUse, object.reference(), message)
    }

    /// What is in `container` cannot be listed, for the reason in `unreadable`.
    pub fn unchecked(container: &Object, unreadable: &Self) -> Self {
        let message = format!(
            "{} may hold a {} that must stay. Make that kind readable, pass it to --exclude-kind, or {} {}",
            container.reference(),
            unreadable.object,
            choice(container),
            unreadable.message
        );
        Self::new(unreadable.reason, container.reference(), message)
    }

    pub fn label_returns(object: &Object) -> Self {
        let name = object.reference();
        Self::new(Reason::Denied, &name, format!("{name} keeps its owner label. Check the mutating webhooks."))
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
            clip(&finalizers.join(", "), 300)
        );
        Self::new(Reason::Finalizer, owner.reference(), message)
    }

    pub fn unguarded(policy: &str) -> Self {
        let message = format!(
            "The policy {policy} deletes nothing until the admission rules guard its labels and names. `kubectl \
             describe cleanuppolicy {policy}` says what is missing."
        );
        Self::new(Reason::Unavailable, format!("CleanupPolicy.{}//{policy}", names::GROUP), message)
    }

    /// A child whose parent is gone, and that Kubernetes has not begun to delete.
    pub fn child_not_deleted(child: &Object) -> Self {
        let name = child.reference();
        let message = format!(
            "{name} is the child of a dependent that was deleted, and the next wave waits for it. Check that \
             kube-controller-manager is running, or delete it by hand."
        );
        Self::new(Reason::Finalizer, name, message)
    }

    /// Why an object that is terminating has not gone, once it has had its time.
    pub fn terminating(awaited: &Awaited, now: Timestamp) -> Option<Self> {
        let Awaited { object, conditions, .. } = awaited;
        let is_routine = object.finalizers.iter().all(|finalizer| is_routine(finalizer));
        let patience = if is_routine && conditions.is_empty() { SLOW } else { USUAL };
        // The built-in collector finishes just a few foreground deletes a second, so this one may be waiting its turn.
        let is_queued = is_routine && !object.finalizers.is_empty() && awaited.idle < SLOW;
        if is_queued || !has_passed(patience, object.deleted?, now) {
            return None;
        }
        let name = object.reference();
        let finalizers = clip(&object.finalizers.join(", "), 300);
        let because =
            |reason, cause: &str| Some(Self::new(reason, &name, format!("{name} is still terminating. {cause}")));
        let cause = if !conditions.is_empty() {
            format!("Clear up what is left in it. Its conditions say: {}", conditions.join("; "))
        } else if !is_routine {
            format!("It waits for the finalizers {finalizers}. Check the controllers behind them.{}", reorder(awaited))
        } else if object.has_finalizer(names::FINALIZER) {
            format!("It is an owner itself: see `tether tree {}`.", object.arguments())
        } else if object.kind.is_container() {
            "It waits for Kubernetes to delete its contents. Check kube-controller-manager, and their finalizers."
                .into()
        } else if object.finalizers.is_empty() {
            "Its grace period is over. Check its Node.".into()
        } else {
            format!("It waits for its Pods ({finalizers}). Check them, and kube-controller-manager.")
        };
        because(Reason::Finalizer, &cause)
    }
}

fn choice(container: &Object) -> String {
    let container = container.arguments();
    let keep = names::KEEP;
    let delete = names::DELETE_CONTENTS;
    format!("run `kubectl annotate {container} {keep}=true` to keep both; {delete}=true instead deletes both.")
}

/// The way out for a finalizer that waits for a dependent of a later wave, which waits for it in turn.
fn reorder(Awaited { later: (named, all), wave, .. }: &Awaited) -> String {
    let Some(first) = named.first() else { return String::new() };
    let names: Vec<String> = named.iter().map(|object| object.reference()).collect();
    let more = if *all > named.len() { format!(" and {} more", all - named.len()) } else { String::new() };
    format!(
        " Later waves wait for it: {}{more}. If it needs one of them gone, move that forward, as in `kubectl annotate \
         --overwrite {} {}={wave}`.",
        clip(&names.join(", "), 300),
        first.arguments(),
        names::DELETE_WAVE
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(seconds: i64, finalizer: &str, later: &[&Object]) -> Option<Blocker> {
        let object = Object {
            deleted: Some(Timestamp::UNIX_EPOCH),
            finalizers: [finalizer.to_owned()].into(),
            ..Object::new(Kind::deployment().into(), "shop", "web", "1")
        };
        let idle = Duration::from_secs(seconds.unsigned_abs());
        let awaited = Awaited { object: &object, conditions: &[], later: (later, later.len()), wave: 40, idle };
        Blocker::terminating(&awaited, Timestamp::from_second(seconds).unwrap())
    }

    #[test]
    fn a_finalizer_is_reported_once_it_has_had_its_time() {
        assert_eq!(after(4, "example.com/slow", &[]), None);
        assert!(after(5, "example.com/slow", &[]).unwrap().message.contains("example.com/slow"));
        assert_eq!(after(14, "foregroundDeletion", &[]), None);
        assert!(after(15, "foregroundDeletion", &[]).unwrap().message.contains("its Pods"));
    }

    #[test]
    fn a_finalizer_that_may_wait_for_a_later_wave_comes_with_the_annotation_that_ends_it() {
        let kind = Kind::known("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true);
        let message = after(5, "example.com/slow", &[&Object::new(kind.into(), "shop", "data", "2")]).unwrap().message;
        assert!(message.contains("persistentvolumeclaims/data -n shop kube-tether.dev/delete-wave=40"), "{message}");
    }

    #[test]
    fn every_reason_in_the_schema_is_in_the_list_and_a_later_one_is_read() {
        assert_eq!(schemars::schema_for!(Reason).get("enum"), Some(&serde_json::json!(Reason::ALL)));
        assert_eq!(serde_json::from_str::<Reason>("\"Quota\"").unwrap(), Reason::Other);
    }
}
