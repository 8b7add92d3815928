//! The part of an audit that `tether sweep` and `tether adopt` need too: the scan, and the owners that its objects name.

use std::collections::{BTreeSet, HashMap};

use crate::api::Record;
use crate::facts::Facts;
use crate::findings::owner_references::{self, BadReference};
use crate::model::{Annotations, Object, OwnerLink, Uid};
use crate::plan::Case;
use crate::reader::{Inquiry, Owners, Reach, Reader, Scan};

pub struct OwnerSearch {
    /// It keeps the objects that name an owner, by a label or by an ownerReference.
    pub scan: Scan,
    /// For each label and UID whose owner was not found alive.
    pub cases: Vec<Case>,
    /// The UIDs in labels whose owner is alive.
    pub alive: BTreeSet<Uid>,
    /// Why an owner without a record may exist although it was not found. `None` if complete lists lack all of them.
    pub doubt: Option<String>,
    /// Only an inquiry that reaches everything finds any.
    pub bad_references: Vec<BadReference>,
    pub(super) named: BTreeSet<Uid>,
    pub(super) records: HashMap<Uid, Record>,
}

pub async fn search_owners(reader: &Reader, inquiry: &Inquiry<'_>) -> OwnerSearch {
    search_showing(reader, inquiry, None, &mut |_| {}).await
}

/// `see` is shown every object. A kind that may not be listed everywhere is listed in the namespace `fallback`.
pub(super) async fn search_showing(
    reader: &Reader,
    inquiry: &Inquiry<'_>,
    fallback: Option<&str>,
    see: &mut (dyn FnMut(&Object) + Send),
) -> OwnerSearch {
    let links = reader.links_with_recorded(inquiry.labels).await;
    let selectors: Vec<String> = links.iter().map(OwnerLink::selector).collect();
    let selectors: Vec<Option<&str>> = match inquiry.reach {
        Reach::Everything => vec![None],
        Reach::Recorded | Reach::Labelled => selectors.iter().map(|selector| Some(selector.as_str())).collect(),
    };
    let mut keep = |object: Object| {
        see(&object);
        if links.iter().any(|link| link.owner_of(&object).is_some()) {
            return Some(object);
        }
        if object.owner_refs.is_empty() {
            return None;
        }
        Some(Object { annotations: Annotations::default(), ..object })
    };
    let mut scan = reader.scan_keeping(&reader.scope(), fallback, &selectors, &mut keep, inquiry.progress).await;
    scan.note_hidden(reader.exclusions().hidden(&reader.catalog()));
    let Owners { cases, alive, named, records, doubt } = reader.find_cases(&mut scan, &links, inquiry).await;
    let mut bad_references = Vec::new();
    if inquiry.reach == Reach::Everything {
        let mut facts = Facts::default();
        let find = |facts: &Facts| owner_references::find(&scan.objects, &scan, facts);
        bad_references = reader.settle_with(&mut facts, fallback, find).await;
        scan.unreadable.extend(facts.unreadable_kinds());
    }
    OwnerSearch { scan, cases, alive, doubt, bad_references, named, records }
}
