//! The vocabulary that every other module shares: kinds, objects, and the marks that objects carry.

mod catalog;
mod expires;
mod kind;
mod link;
mod link_schema;
pub mod marks;
pub mod names;
mod object;
mod relist;
mod selector;
pub mod text;
mod time;
pub mod workload;
mod writers;

pub use catalog::{Catalog, Exclusions, Kinds, is_never_watched};
pub use expires::Expires;
pub use kind::{GroupKind, Kind, Origin, RBAC};
pub use link::{NameMapping, OwnerKey, OwnerLink, Source, is_uid};
pub use marks::Marks;
pub use object::{Annotations, Labels, Object, OwnerRef, Uid, reference};
pub use relist::Relist;
pub use selector::{Operator, Requirement, Selector, check_label_key, is_label_value, namespace_name};
pub use time::{after, between, has_passed, whole_second};

pub use writers::{ManagedFields, Writer, Writers};
