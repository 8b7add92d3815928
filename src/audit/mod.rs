//! A read-only look at the whole cluster: which objects have lost their owner, which references cannot work, and which
//! deletions are stuck. It needs `get` and `list`, and nothing installed.
//!
//! An [`Audit`] judges kube-tether's own marks and ownerReferences. An [`Inspection`] adds the defects, each kind of
//! which has its rule in a file without I/O: `abandoned`, `dead` and `root_cause`.

mod abandoned;
mod blocked;
mod body;
mod dead;
mod defect;
mod inspection;

mod references;
mod removable;
mod review;
mod root_cause;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use blocked::Blocked;
pub use defect::{Cause, Defect};
pub use inspection::Inspection;
use inspection::Inspector;
pub use references::{BadReference, Flaw};
pub use removable::Refusal;
pub use review::{Proposal, Saved, review};

use crate::model::{Annotations, Object, OwnerLink, Uid};
use crate::plan::Case;
use crate::reader::{Inquiry, Owners, Reach, Reader};

const READS_AT_ONCE: usize = 16;

pub struct Audit {
    /// For each label and UID whose owner was not found alive.
    pub cases: Vec<Case>,
    /// The UIDs in labels whose owner is alive.
    pub alive: BTreeSet<Uid>,
    pub bad_references: Vec<BadReference>,
    pub blocked: Vec<Blocked>,
    /// What could not be read, and why.
    pub unreadable: BTreeMap<String, String>,
    /// Those of the unreadable kinds that were read in one namespace.
    pub partial: BTreeSet<String>,
    /// Why an owner without a record may exist although it was not found. `None` if complete lists lack all of them.
    pub doubt: Option<String>,
    pub objects: usize,
    pub kinds: usize,
}

impl Reader {
    pub async fn audit(&self, inquiry: &Inquiry<'_>) -> Audit {
        self.audit_showing(inquiry, None, &|_| {}).await
    }

    /// An audit, and the defects of the objects for which it has no finding. A kind that may not be listed everywhere is
    /// listed in `namespace`.
    pub async fn inspect(
        &self,
        inquiry: &Inquiry<'_>,
        namespace: Option<&str>,
        stuck_after: Duration,
    ) -> (Audit, Inspection) {
        let links = [self.links_to_search(&[]), self.links_to_search(inquiry.labels)].concat();
        let inspector = RefCell::new(Inspector::new(self, namespace, links).await);
        let audit = self.audit_showing(inquiry, namespace, &|object| inspector.borrow_mut().see(object)).await;
        let reported = (audit.cases.iter().flat_map(Case::findings).map(|(object, ..)| &*object.uid))
            .chain(audit.bad_references.iter().map(|bad| &*bad.object.uid))
            .chain(audit.blocked.iter().map(|owner| &*owner.uid));
        let inspection = inspector.into_inner().finish(&reported.collect(), stuck_after).await;
        (audit, inspection)
    }

    async fn audit_showing(&self, inquiry: &Inquiry<'_>, namespace: Option<&str>, see: &dyn Fn(&Object)) -> Audit {
        let links = self.links_to_search(inquiry.labels);
        let selectors: Vec<String> = links.iter().map(OwnerLink::selector).collect();
        let selectors: Vec<Option<&str>> = match inquiry.reach {
            Reach::Everything => vec![None],
            _ => selectors.iter().map(|selector| Some(selector.as_str())).collect(),
        };
        let names_an_owner = |object: &Object| links.iter().any(|link| link.owner_of(object).is_some());
        let keep = |object: Object| {
            see(&object);
            if names_an_owner(&object) || object.is_terminating() {
                return Some(object);
            }
            (!object.owner_refs.is_empty()).then(|| Object { annotations: Annotations::default(), ..object })
        };
        let mut scan = self.scan_keeping(&self.scope(), namespace, &selectors, &keep, inquiry.progress).await;
        scan.note_hidden(self.exclusions().hidden(&self.catalog()));
        let Owners { cases, alive, named, records, doubt } = self.find_cases(&mut scan, inquiry).await;
        let mut bad_references = Vec::new();
        let mut blocked = Vec::new();
        if inquiry.reach == Reach::Everything {
            bad_references = self.bad_references(&mut scan, namespace).await;
            blocked = blocked::find(&scan.objects, &records, &named, &self.policies(), &self.protection());
        }
        Audit {
            cases,
            alive,
            bad_references,
            blocked,
            doubt,
            unreadable: scan.unreadable,
            partial: scan.partial,
            objects: scan.count,
            kinds: self.scope().len(),
        }
    }
}
