//! The owners that a scan has met. If all of them live, they spare the lists that their proofs would take.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::{ToolMark, applyset, helm};
use crate::facts::{Answer, Facts, Found, Matches, Proof, Question};
use crate::model::{Catalog, Object};

/// Helm's records and the parents of ApplySets, by the question that each answers.
#[derive(Default)]
pub struct MetOwners(HashMap<Question, Vec<Found>>);

impl MetOwners {
    pub fn see(&mut self, object: &Object) {
        for list in [helm::list_with(object), applyset::list_with(object)].into_iter().flatten() {
            let found = Found { object: object.clone(), body: Value::Null };
            for key in list.keys_of(&found) {
                self.0.entry(Question::Listed(list.clone(), key)).or_default().push(found.clone());
            }
        }
    }

    /// Those of `marks` whose owner lived at the time. The others need a new list: an install may have been under way.
    pub fn alive<'a>(self, marks: impl Iterator<Item = &'a ToolMark>, catalog: Arc<Catalog>) -> HashSet<&'a ToolMark> {
        let mut facts = Facts::default();
        facts.learn([(Question::Catalog, Answer::Catalog(catalog))]);
        for (question, found) in self.0 {
            facts.learn([(question, Answer::Matches(Matches::new(found.into(), None)))]);
        }
        marks.filter(|mark| mark.prove(&facts) == Proof::Alive).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::other_tools::fixtures::{Holding, object};
    use crate::other_tools::marks;

    fn vouches(mark: &str, met_objects: &[(&str, &str)]) -> bool {
        let with_words = |named: &str, words: &str| object(named, &words.split(' ').collect::<Vec<_>>());
        let marks = marks(&with_words("ConfigMap/ns/x", mark));
        let mut met = MetOwners::default();
        for (named, words) in met_objects {
            met.see(&with_words(named, words));
        }
        let Answer::Catalog(catalog) = Holding::default().answer(&Question::Catalog) else { unreachable!() };
        met.alive(marks.iter(), catalog).contains(&marks[0])
    }

    #[test]
    fn a_scan_vouches_only_for_a_release_whose_newest_record_it_met_alive() {
        let mark =
            "app.kubernetes.io/managed-by=Helm @meta.helm.sh/release-name=web @meta.helm.sh/release-namespace=shop";
        let live = "owner=helm name=web version=1 status=deployed";
        assert!(vouches(mark, &[("Secret/shop/a", live)]));
        assert!(vouches(mark, &[("ConfigMap/shop/a", live)]));
        assert!(!vouches(mark, &[("Secret/other/a", live), ("Service/shop/a", live)]));
        assert!(!vouches(mark, &[("Secret/shop/a", "owner=me name=web version=1 status=deployed")]));
        let kept_history = ("Secret/shop/b", "owner=helm name=web version=2 status=uninstalled");
        assert!(!vouches(mark, &[("Secret/shop/a", live), kept_history]));
    }

    #[test]
    fn and_for_an_apply_set_whose_parent_it_met() {
        let mark = "applyset.kubernetes.io/part-of=a";
        assert!(vouches(mark, &[("Secret/shop/a", "applyset.kubernetes.io/id=a")]));
        assert!(!vouches(mark, &[("Secret/shop/a", "applyset.kubernetes.io/id=b")]));
    }
}
