//! Holds the findings of an earlier audit against a new inspection. A file proves nothing: it only says what a person
//! has seen, and so bounds what may be deleted.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Cause, Defect, Inspection, Refusal};
use crate::model::{GroupKind, reference};
use crate::plan::Finding;

/// A finding in the JSON of an earlier audit.
#[derive(Clone)]
pub struct Saved {
    pub finding: Finding,
    pub uid: String,
    /// A filter may have dropped it.
    pub group: Option<String>,
    pub kind: GroupKind,
    pub namespace: String,
    pub name: String,
}

impl Saved {
    /// Whether `tether sweep --findings` takes findings like this one at all.
    pub fn is_for_removal(&self) -> bool {
        matches!(self.finding, Finding::Abandoned | Finding::DeadReference)
    }
}

/// What would become of one group, which is what a person consents to.
#[derive(Default)]
pub struct Proposal<'a> {
    /// Any of its findings that still holds.
    pub sample: Option<&'a Defect>,
    pub goes: Vec<&'a Defect>,
    /// By REF.
    pub stays: Vec<(String, Refusal)>,
}

/// A proposal for each group of `saved`, by its ID. `unseen` says why the inspection did not list a kind.
/// With a `namespace`, only the findings that concern it count.
pub fn review<'a>(
    saved: &[Saved],
    now: &'a Inspection,
    unseen: impl Fn(&GroupKind) -> Option<Refusal>,
    namespace: Option<&str>,
    include_data: bool,
) -> BTreeMap<String, Proposal<'a>> {
    let by_uid: HashMap<&str, &Defect> = now.defects.iter().map(|defect| (&*defect.object.uid, defect)).collect();
    let mut proposals = BTreeMap::<String, Proposal>::new();
    let mut seen = HashSet::new();
    for saved in saved.iter().filter(|saved| saved.is_for_removal() && seen.insert(&saved.uid)) {
        let defect = by_uid.get(&*saved.uid).copied();
        if namespace.is_some_and(|only| saved.namespace != only && !defect.is_some_and(|defect| defect.concerns(only)))
        {
            continue;
        }
        let id = saved.group.clone().or(defect.map(Defect::group)).unwrap_or_else(|| saved.uid.clone());
        let refusal = match defect {
            Some(defect) if defect.finding() == saved.finding && defect.group() == id => {
                proposals.entry(id).or_default().goes.push(defect);
                continue;
            }
            Some(Defect { cause: Cause::Unverified(why), .. }) => Refusal::Unverified(why.clone()),
            Some(Defect { cause: Cause::Stuck(_), .. }) => Refusal::Terminating,
            Some(_) => Refusal::Changed,
            None => unseen(&saved.kind).unwrap_or(Refusal::Mended),
        };
        proposals.entry(id).or_default().stays.push((reference(&saved.kind, &saved.namespace, &saved.name), refusal));
    }
    for Proposal { sample, goes, stays } in proposals.values_mut() {
        *sample = goes.first().copied();
        let together: HashSet<&str> = goes.iter().map(|defect| &*defect.object.uid).collect();
        goes.retain(|defect| match now.refusal(defect, include_data, |uid| together.contains(uid)) {
            Some(refusal) => {
                stays.push((defect.object.reference(), refusal));
                false
            }
            None => true,
        });
    }
    proposals
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::defect::tests::{dead, of_release};

    fn saved(defect: &Defect) -> Saved {
        let object = &defect.object;
        let namespace = object.namespace.to_string();
        let name = object.name.to_string();
        let finding = defect.finding();
        let group = Some(defect.group());
        Saved { finding, uid: object.uid.to_string(), group, kind: object.kind.id.clone(), namespace, name }
    }

    #[test]
    fn only_what_is_in_the_file_and_is_proven_again_in_the_same_way_goes() {
        let map = |name: &str, home: &str, cause| of_release(&format!("ConfigMap/a/{name}"), home, cause);
        let abandoned = |name: &str| map(name, "shop", Cause::Abandoned(None));
        let mut file =
            ["same", "same", "mended", "moved", "dead", "doubtful"].map(|name| saved(&abandoned(name))).to_vec();
        file.push(Saved { uid: "older".into(), ..saved(&abandoned("replaced")) });
        file.push(saved(&of_release("Service/a/unread", "shop", Cause::Abandoned(None))));
        let defects = vec![
            abandoned("same"),
            abandoned("replaced"),
            abandoned("unseen"),
            map("moved", "other", Cause::Abandoned(None)),
            map("dead", "shop", Cause::Dead(dead(true))),
            map("doubtful", "shop", Cause::Unverified("403".into())),
        ];
        let now = Inspection { defects, ..Inspection::default() };

        let doubt = || Refusal::Unverified("403".into());
        let proposals = review(&file, &now, |kind| kind.is("", "Service").then(doubt), None, true);
        let [Proposal { goes, stays, .. }] = Vec::from_iter(proposals.values())[..] else { panic!("not one group") };
        assert!(goes.iter().map(|defect| &*defect.object.name).eq(["same"]));
        let expected = [Refusal::Mended, Refusal::Changed, Refusal::Changed, doubt(), Refusal::Mended, doubt()];
        assert!(stays.iter().map(|(_, refusal)| refusal).eq(&expected), "{stays:?}");
    }
}
