//! Finds the objects whose names are taken, and says by whom.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};

use super::StepError;
use super::plan::Planned;
use super::preflight::{AT_ONCE, groups};
use crate::cluster::{Cluster, instance_kind};
use crate::model::{Object, names};

/// One page of a list costs the server about as much as this many reads.
const READS_PER_LIST: usize = 8;

/// The REFs of objects that exist, each with the UID in its owner label, if the requester can see one.
pub type Taken = BTreeMap<String, Option<String>>;

pub fn owner_of(object: &Object) -> Option<String> {
    object.owner(names::OWNER_LABEL).map(str::to_owned)
}

/// The requester need not be able to read: what is missed here, the create finds.
pub async fn find(requester: &Cluster, planned: &[Planned]) -> Taken {
    let groups = groups(planned);
    let found = stream::iter(&groups).map(|group| find_in(requester, group)).buffered(AT_ONCE).concat().await;
    found.into_iter().collect()
}

/// For objects of one kind in one namespace.
async fn find_in(requester: &Cluster, group: &[&Planned]) -> Vec<(String, Option<String>)> {
    let listed = match group {
        [first, ..] if group.len() > READS_PER_LIST => requester.names_if_few(&first.kind, &first.namespace).await,
        _ => None,
    };
    let look = async |object: &Planned| {
        if listed.as_ref().is_some_and(|names| !names.contains(&*object.name)) {
            return None;
        }
        match requester.get::<Object>(&object.kind, &object.namespace, &object.name).await {
            Ok(Some(found)) => Some((object.reference(), owner_of(&found))),
            Err(_) if listed.is_some() => Some((object.reference(), None)),
            Ok(None) | Err(_) => None,
        }
    };
    stream::iter(group).map(|object| look(object)).buffered(AT_ONCE).filter_map(async |found| found).collect().await
}

pub async fn already_exists(cluster: &Cluster, requester: &Cluster, taken: &Taken) -> StepError {
    let objects = Vec::from_iter(taken.keys().map(String::as_str)).join(", ");
    let owners: BTreeSet<&str> = taken.values().flatten().map(String::as_str).collect();
    let instances = instances_among(cluster, requester, &owners).await;
    let message = if instances.is_empty() {
        format!(
            "{objects} already exists, and is not this instance's. Choose another name or delete the object, then \
             delete this instance and create it again"
        )
    } else {
        format!(
            "{objects} already exists, because {} made an object of the same name. Delete this instance, and create \
             it again with parameters that give its objects other names, or in another namespace",
            Vec::from_iter(instances).join(" and ")
        )
    };
    StepError::Fail("AlreadyExists", message)
}

/// Those of `owners` that are instances, in words. One that the requester may not read is not named.
async fn instances_among(cluster: &Cluster, requester: &Cluster, owners: &BTreeSet<&str>) -> BTreeSet<String> {
    let kind = instance_kind();
    let mut found = Vec::new();
    let note = |instance: Object| {
        if owners.contains(&*instance.uid) {
            found.push(instance);
        }
    };
    // The names only improve the message.
    if owners.is_empty() || cluster.list(&kind, "", None, note).await.is_err() {
        return BTreeSet::new();
    }
    let mut shown = BTreeSet::new();
    for Object { namespace, name, .. } in found {
        if requester.may("get", &kind, &namespace, &name).await == Ok(true) {
            shown.insert(format!("the TemplateInstance {namespace}/{name}"));
        } else {
            shown.insert("another TemplateInstance".to_owned());
        }
    }
    shown
}
