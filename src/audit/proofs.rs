//! Answers the questions of other tools' proofs by live lists: one for each kind and selector, however many owners ask.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::cluster::{Call, Decode, Failure};
use crate::collect::Collector;
use crate::model::{Kind, Object};
use crate::tools::{self, Facts, Filter, Found, Gap, List, Proof, ToolMark};

impl Collector {
    /// What has become of the owner in each of the other tools' marks on `marked`.
    pub async fn prove(&self, marked: &[Arc<Object>]) -> HashMap<ToolMark, Proof> {
        let marks: HashSet<ToolMark> = marked.iter().flat_map(|object| tools::marks(object)).collect();
        Prover::new(self, None).prove(&marks).await
    }
}

pub struct Prover<'a> {
    collector: &'a Collector,
    /// Where a kind is listed that may not be listed everywhere.
    namespace: Option<&'a str>,
    /// The kinds whose list failed, and why.
    pub unreadable: BTreeMap<String, String>,
}

impl<'a> Prover<'a> {
    pub fn new(collector: &'a Collector, namespace: Option<&'a str>) -> Self {
        Self { collector, namespace, unreadable: BTreeMap::new() }
    }

    pub async fn prove(&mut self, marks: &HashSet<ToolMark>) -> HashMap<ToolMark, Proof> {
        self.settle(|facts| marks.iter().map(|mark| (mark.clone(), mark.prove(facts))).collect()).await
    }

    /// What `ask` returns once all of its questions are answered, by reads that begin now.
    pub async fn settle<T>(&mut self, ask: impl Fn(&mut Facts) -> T) -> T {
        let mut facts = Facts::new(self.collector.catalog());
        loop {
            let result = ask(&mut facts);
            let questions: Vec<(List, HashSet<String>)> = facts.take_questions().into_iter().collect();
            if questions.is_empty() {
                return result;
            }
            let reads: Vec<_> = questions.iter().map(|(list, keys)| self.read(list, keys)).collect();
            let answers = futures::future::join_all(reads).await;
            for ((list, keys), (found, gap)) in questions.into_iter().zip(answers) {
                self.unreadable.extend(gap.iter().map(|gap| (list.kind.to_string(), gap.why.clone())));
                let gap = gap.map(|gap| Gap { why: format!("{} cannot be read: {}", list.kind, gap.why), ..gap });
                facts.answer(list, keys, found, gap);
            }
        }
    }

    async fn read(&self, list: &List, keys: &HashSet<String>) -> (Vec<Found>, Option<Gap>) {
        let mut all = Vec::new();
        let mut keep = |found: Found| {
            if list.key_of(&found).is_some_and(|key| keys.contains(&key)) {
                all.push(found);
            }
        };
        let Some(kind) = self.collector.catalog().get(&list.kind).cloned() else {
            return (all, Some(Gap { why: "it is no longer served".into(), except_in: None }));
        };
        let Err(failure) = self.list(&kind, "", list, &mut keep).await else { return (all, None) };
        let mut gap = Gap { why: failure.to_string(), except_in: None };
        if let Some(namespace) = self.namespace.filter(|_| kind.namespaced && matches!(failure, Failure::Forbidden(_)))
        {
            gap.except_in = self.list(&kind, namespace, list, &mut keep).await.ok().map(|()| namespace.to_owned());
        }
        (all, Some(gap))
    }

    async fn list(
        &self,
        kind: &Arc<Kind>,
        namespace: &str,
        list: &List,
        each: &mut (impl FnMut(Found) + Send),
    ) -> Result<(), Failure> {
        let cluster = &self.collector.cluster;
        let selector = match list.filter {
            Filter::All => None,
            Filter::Selector(selector) => Some(selector),
            Filter::Name(name) => {
                let call = Call::collection(kind, namespace).query("fieldSelector", &format!("metadata.name={name}"));
                for item in cluster.json::<Namesakes>(&call).await?.items {
                    Found::decode(kind, item.get())?.into_iter().for_each(&mut *each);
                }
                return Ok(());
            }
        };
        if list.with_body {
            return cluster.list(kind, namespace, selector, each).await.map(drop);
        }
        cluster.list(kind, namespace, selector, |object| each(Found { object, body: Value::Null })).await.map(drop)
    }
}

#[derive(Deserialize)]
struct Namesakes {
    items: Vec<Box<RawValue>>,
}

impl Decode for Found {
    fn decode(kind: &Arc<Kind>, json: &str) -> Result<Option<Self>, Failure> {
        let body = serde_json::from_str(json).map_err(|_| Failure::Unavailable(format!("a {} is no JSON", kind.id)))?;
        Ok(Object::decode(kind, json)?.map(|object| Self { object, body }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_controller_can_prove_on_any_thread() {
        fn is_send<F: Future + Send>(_: impl Fn(&'static Collector) -> F) {}
        is_send(|collector| collector.prove(&[]));
    }
}
