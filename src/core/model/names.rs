//! The names that users store in their clusters. None of them may change.

pub const GROUP: &str = "kube-tether.dev";
pub const API_VERSION: &str = "kube-tether.dev/v1alpha1";
/// The Namespace that kube-tether is installed in, and the collector's service account and Lease.
pub const APP: &str = "kube-tether";

pub const FINALIZER: &str = "kube-tether.dev/cleanup";
pub const OWNER_LABEL: &str = "kube-tether.dev/owner";
pub const OPENSHIFT_OWNER_LABEL: &str = "template.openshift.io/template-instance-owner";

pub const STAMP: &str = "kube-tether.dev/stamp";
pub const KEEP: &str = "kube-tether.dev/keep";
pub const KEEP_DEPENDENTS: &str = "kube-tether.dev/keep-dependents";
pub const DELETE_WAVE: &str = "kube-tether.dev/delete-wave";
pub const DELETE_CONTENTS: &str = "kube-tether.dev/delete-contents";
pub const SKIP_DELAY: &str = "kube-tether.dev/skip-delay";
pub const EXPIRES: &str = "kube-tether.dev/expires";
/// Holds the UID of a restored object that a person has adopted.
pub const ADOPTED: &str = "kube-tether.dev/adopted";
/// Holds the time of the backup from which a swept object came back with the marks that it was swept for.
pub const RESTORED: &str = "kube-tether.dev/restored";
/// The label on a record that holds a digest of its owner's REF, by which the records of one name are found.
pub const NAME_DIGEST: &str = "kube-tether.dev/name-digest";
/// The annotation on a record that says when its owner, which has adopted again since, was released.
pub const RELEASED_AT: &str = "kube-tether.dev/released-at";

/// Holds a TemplateInstance until its last create is settled.
pub const INSTANTIATE_FINALIZER: &str = "kube-tether.dev/instantiate";
/// Marks a TemplateInstance whose objects were all created.
pub const INSTANTIATED: &str = "kube-tether.dev/instantiated";
pub const WAIT_FOR_READY: &str = "template.alpha.openshift.io/wait-for-ready";
/// The ValidatingAdmissionPolicy, and its binding, that checks a TemplateInstance's requester.
pub const REQUESTER_RULE: &str = "requester.kube-tether.dev";
/// The requester that this rule refuses whoever asks, which is how it is proven to be in force.
pub const PROBE_USER: &str = "kube-tether.dev:probe";
/// The label on a CleanupPolicy that the compiled admission rules cover.
pub const COMPILED: &str = "kube-tether.dev/compiled";
/// The Secret with the key of the broker's digests.
pub const BROKER_KEY: &str = "kube-tether-broker-key";

/// The label that Velero puts on what it restores.
pub const VELERO_RESTORE: &str = "velero.io/restore-name";
/// The annotation in which a client-side apply keeps its copy of the object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
