//! Answers the questions that take a list: one for each kind and selector, however many owners ask.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Reader, Scan};
use crate::cluster::{Failure, Selection, WithBody};
use crate::facts::{Answer, Filter, Found, Gap, List, Matches, Question};
use crate::model::{Kind, Object};

/// What a list found for the keys that were asked for.
#[derive(Default)]
pub(super) struct Listed {
    by_key: HashMap<String, Arc<[Found]>>,
    gap: Option<Gap>,
}

impl Reader {
    /// A kind that may not be listed everywhere is listed in the namespace `fallback`.
    pub(super) async fn answer_list(
        &self,
        list: List,
        keys: Vec<String>,
        fallback: Option<&str>,
    ) -> Vec<(Question, Answer)> {
        let read = (list.clone(), fallback.map(str::to_owned));
        let make = |keys| self.read_list(&list, keys, fallback);
        let listed = self.lists.read(read, keys.iter().cloned(), self.time_to_gather(), make).await;
        let mut answers = Vec::new();
        for key in keys {
            let matches = Matches::new(listed.by_key.get(&key).cloned().unwrap_or_default(), listed.gap.clone());
            answers.push((Question::Listed(list.clone(), key), Answer::Matches(matches)));
        }
        answers
    }

    async fn read_list(&self, list: &List, keys: HashSet<String>, fallback: Option<&str>) -> Arc<Listed> {
        let Some(kind) = self.catalog().get(&list.kind).cloned() else {
            let gap = Gap::new(format!("{} is no longer served", list.kind));
            return Arc::new(Listed { gap: Some(gap), ..Listed::default() });
        };
        let mut by_key: HashMap<String, Vec<Found>> = HashMap::new();
        let mut keep = |found: Found| {
            for key in list.keys_of(&found).into_iter().filter(|key| keys.contains(key)) {
                by_key.entry(key).or_default().push(found.clone());
            }
        };
        let mut gap = None;
        for namespace in list.namespaces_for(keys.iter()) {
            let Err(failure) = self.list_in(&kind, namespace, list, &mut keep).await else { continue };
            let mut except_in = None;
            if namespace.is_empty()
                && let Some(namespace) = Scan::fallback(fallback, &kind, &failure)
                && self.list_in(&kind, namespace, list, &mut keep).await.is_ok()
            {
                except_in = Some(namespace.to_owned());
            }
            let why = format!("{} cannot be read: {failure}", list.kind);
            gap =
                Some(Gap { why, failure: Some(failure.to_string()), except_in, is_transient: failure.is_transient() });
        }
        Arc::new(Listed { by_key: by_key.into_iter().map(|(key, found)| (key, found.into())).collect(), gap })
    }

    async fn list_in(
        &self,
        kind: &Arc<Kind>,
        namespace: &str,
        list: &List,
        each: &mut (impl FnMut(Found) + Send),
    ) -> Result<(), Failure> {
        let selection = match list.filter {
            Filter::All => Selection::default(),
            Filter::Selector(labels) => Selection { labels: Some(labels), name: None },
            Filter::Name(name) => Selection { labels: None, name: Some(name) },
        };
        if list.with_body {
            let each = |WithBody { object, body }| each(Found { object, body });
            self.cluster.list_selected(None, kind, namespace, selection, each).await?;
        } else {
            let each = |object| each(Found { object, body: Value::Null });
            self.cluster.list_selected(None, kind, namespace, selection, each).await?;
        }
        Ok(())
    }

    /// The objects of `kind` that can be read, each with its body, and why they may not be all. A kind that may not be
    /// listed everywhere is listed in the namespace `fallback`.
    pub async fn bodies<Body: DeserializeOwned>(
        &self,
        kind: &Arc<Kind>,
        fallback: Option<&str>,
    ) -> (Vec<(Arc<Object>, Body)>, Option<Failure>) {
        let mut all = Vec::new();
        let mut keep = |WithBody { object, body }| all.push((Arc::new(object), body));
        let failure = self.cluster.list(kind, "", None, &mut keep).await.err();
        if let Some(failure) = &failure
            && let Some(namespace) = Scan::fallback(fallback, kind, failure)
        {
            drop(self.cluster.list(kind, namespace, None, keep).await);
        }
        (all, failure)
    }
}
