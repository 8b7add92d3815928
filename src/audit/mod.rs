//! A read-only look at the whole cluster: which labelled objects have lost their owner, which ownerReferences cannot
//! work, and which owners are stuck. It needs `get` and `list`, and nothing installed.

mod proofs;
mod references;
mod stuck;

use std::collections::{BTreeMap, BTreeSet};

pub use references::{BadReference, Flaw};
pub use stuck::Stuck;

use crate::collect::{Case, Collector, Inquiry, Owners, Reach};
use crate::model::{Object, OwnerLink, Uid};

const READS_AT_ONCE: usize = 16;

pub struct Audit {
    /// For each label and UID whose owner was not found alive.
    pub cases: Vec<Case>,
    /// The UIDs in labels whose owner is alive.
    pub alive: BTreeSet<Uid>,
    pub bad_references: Vec<BadReference>,
    pub stuck: Vec<Stuck>,
    /// What could not be read, and why.
    pub unreadable: BTreeMap<String, String>,
    /// Why an owner without a record may exist although it was not found. `None` if complete lists lack all of them.
    pub doubt: Option<String>,
    pub objects: usize,
    pub kinds: usize,
}

impl Collector {
    pub async fn audit(&self, inquiry: &Inquiry<'_>) -> Audit {
        let links = self.links_to_search(inquiry.labels);
        let selectors: Vec<String> = links.iter().map(OwnerLink::selector).collect();
        let selectors: Vec<Option<&str>> = match inquiry.reach {
            Reach::Everything => vec![None],
            _ => selectors.iter().map(|selector| Some(selector.as_str())).collect(),
        };
        let names_an_owner = |object: &Object| links.iter().any(|link| link.owner_of(object).is_some());
        let matters =
            |object: &Object| names_an_owner(object) || !object.owner_refs.is_empty() || object.is_terminating();
        let mut scan = self.scan_scope(&selectors, &matters, inquiry.progress).await;
        let Owners { cases, alive, named, records, doubt } = self.find_cases(&mut scan, inquiry).await;
        let (mut bad_references, mut stuck) = (Vec::new(), Vec::new());
        if inquiry.reach == Reach::Everything {
            bad_references = self.bad_references(&mut scan).await;
            stuck = stuck::find(&scan.objects, &records, &named, &self.policies(), &self.protection());
        }
        Audit {
            cases,
            alive,
            bad_references,
            stuck,
            doubt,
            unreadable: scan.unreadable,
            objects: scan.count,
            kinds: self.scope().len(),
        }
    }
}
