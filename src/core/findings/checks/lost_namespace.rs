//! An object is in a Namespace that does not exist, as after a forced `/finalize`. It is `Abandoned`.

use crate::facts::{Facts, Sighting};
use crate::findings::{Candidates, Check, Class, Context, Finding, Group, Reason, Remedy, Subject, owners};
use crate::model::{Kind, Origin};

pub const CHECK: Check = Check { candidates: Candidates::Nominated, judge };

#[derive(Debug, thiserror::Error)]
#[error("Its Namespace does not exist. It cannot be changed, and will reappear in the next Namespace of that name.")]
struct NamespaceGone;

impl Reason for NamespaceGone {
    fn class(&self) -> Class {
        Class::Abandoned
    }
}

fn judge(subject: &Subject, context: &Context, facts: &Facts) -> Option<Finding> {
    let object = &subject.object;
    let namespace = &*object.namespace;
    // An aggregated API may serve objects in namespaces of its own making. A child goes with its parent.
    if !context.unseen_namespaces.contains(namespace)
        || object.kind.origin == Origin::Aggregated
        || !object.owner_refs.is_empty()
        || object.marks.keep.is_some()
    {
        return None;
    }
    if !matches!(facts.object(Kind::namespace().id, "", namespace, None), Ok(Sighting::Absent)) {
        return None;
    }
    let group = Group::new("namespace", namespace, &[], format!("Namespace {namespace}: does not exist"));
    let finding = Finding::new(object, NamespaceGone, group, Remedy::Sweep);
    // An owner in the same namespace is lost with it.
    match owners::holder(object, context, facts, |mark| mark.owner.namespace == namespace) {
        Some(holder) => Some(holder.claim(finding)),
        None => Some(finding),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::fixtures::*;

    #[test]
    fn only_a_fresh_read_proves_that_the_namespace_is_gone() {
        let judged = |cluster: Holding, named: &str, marks: &[&str]| {
            let context = Context { unseen_namespaces: ["lost".into(), "shop".into()].into(), ..context() };
            words(found_in(context, &cluster, &subject(named, marks)))
        };
        assert_eq!(judged(deployed(), "Secret/lost/a", &[]), "Abandoned, swept");
        assert_eq!(judged(deployed().with("Namespace//lost", &[]), "Secret/lost/a", &[]), "nothing");
        assert_eq!(judged(deployed(), "Virtual.example.com/lost/a", &[]), "nothing");
        assert_eq!(judged(deployed(), "Secret/lost/a", &HELM), "Abandoned");
        assert_eq!(judged(deployed(), "Secret/shop/a", &HELM), "Abandoned, swept");
    }
}
