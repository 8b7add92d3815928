//! The objects that are never deleted and never owners, whatever their labels say.

use wildmatch::WildMatch;

use crate::model::{Object, names};

const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-*", "openshift", "openshift-*"];

#[derive(Debug)]
pub struct Protection {
    namespaces: Vec<WildMatch>,
}

impl Protection {
    pub fn new(more_namespaces: &[String]) -> Self {
        let globs = SYSTEM_NAMESPACES.into_iter().chain(more_namespaces.iter().map(String::as_str));
        Self { namespaces: globs.map(WildMatch::new).collect() }
    }

    pub fn covers(&self, object: &Object) -> bool {
        let kind = &object.kind;
        (kind.is_namespace() && self.namespaces.iter().any(|glob| glob.matches(&object.name)))
            || (kind.is_crd() && object.name.split_once('.').is_some_and(|(_, group)| group == names::GROUP))
            || kind.id.is("", "Node")
    }
}
