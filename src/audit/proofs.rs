//! Answers the questions of other tools' proofs by live lists: one for each kind and selector, however many owners ask.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::body::Body;
use crate::cluster::{Call, Decode, Failure};
use crate::model::{Kind, Object};
use crate::other_tools::{self, Facts, Filter, Found, Gap, List, Proof, ToolMark};
use crate::reader::{Reader, Scan};

impl Reader {
    /// What has become of the owner in each of the other tools' marks on `marked`. After a failure that may pass,
    /// it says nothing of those that it could not verify.
    pub async fn prove(&self, marked: &[Arc<Object>]) -> HashMap<ToolMark, Proof> {
        let marks: HashSet<ToolMark> = marked.iter().flat_map(|object| other_tools::possible_marks(object)).collect();
        let prove = |facts: &mut Facts| marks.iter().map(|mark| (mark.clone(), mark.prove(facts))).collect();
        let mut prover = Prover::new(self, None);
        let mut proofs: HashMap<ToolMark, Proof> = prover.settle(prove).await;
        if prover.has_met_a_hiccup.into_inner() {
            proofs.retain(|_, proof| !matches!(proof, Proof::Unverified(_)));
        }
        proofs
    }
}

pub(super) struct Prover<'a> {
    collector: &'a Reader,
    /// Where a kind is listed that may not be listed everywhere.
    namespace: Option<&'a str>,
    /// The kinds whose list failed, and why.
    pub unreadable: BTreeMap<String, String>,
    has_met_a_hiccup: AtomicBool,
}

impl<'a> Prover<'a> {
    pub fn new(collector: &'a Reader, namespace: Option<&'a str>) -> Self {
        Self { collector, namespace, unreadable: BTreeMap::new(), has_met_a_hiccup: false.into() }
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
        self.has_met_a_hiccup.fetch_or(failure.is_transient(), Ordering::Relaxed);
        let mut gap = Gap { why: failure.to_string(), except_in: None };
        if let Some(namespace) = Scan::fallback(self.namespace, &kind, &failure) {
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
        let (selector, call) = match list.filter {
            Filter::All => (None, Call::collection(kind, namespace)),
            Filter::Selector(selector) => {
                (Some(selector), Call::collection(kind, namespace).query("labelSelector", selector))
            }
            Filter::Name(name) => {
                (None, Call::collection(kind, namespace).query("fieldSelector", &format!("metadata.name={name}")))
            }
        };
        if list.with_body {
            return self.list_whole(kind, call, |object, body| each(Found { object, body })).await;
        }
        let each = |object| each(Found { object, body: Value::Null });
        self.collector.cluster.list(kind, namespace, selector, each).await.map(drop)
    }

    /// The objects of `kind` that can be read, each with its body.
    pub async fn bodies(&mut self, kind: &Arc<Kind>) -> Vec<(Arc<Object>, Body)> {
        let mut all = Vec::new();
        let mut keep = |object, body| all.push((Arc::new(object), body));
        if let Err(failure) = self.list_whole(kind, Call::collection(kind, ""), &mut keep).await {
            self.unreadable.insert(kind.id.to_string(), failure.to_string());
            if let Some(namespace) = Scan::fallback(self.namespace, kind, &failure) {
                drop(self.list_whole(kind, Call::collection(kind, namespace), keep).await);
            }
        }
        all
    }

    /// Unlike a list of metadata, this takes any query, and small pages of CRDs, which can have a megabyte each.
    async fn list_whole<T: DeserializeOwned>(
        &self,
        kind: &Arc<Kind>,
        call: Call,
        mut each: impl FnMut(Object, T) + Send,
    ) -> Result<(), Failure> {
        let first = call.query("limit", if kind.is_crd() { "50" } else { "500" });
        let mut next = Some(first.clone());
        while let Some(call) = next {
            let Page { metadata, items } = self.collector.cluster.json(&call).await?;
            for item in items.iter().flatten() {
                let unexpected = |_| Failure::Unavailable(format!("the server's {} cannot be understood", kind.id));
                let body = serde_json::from_str(item.get()).map_err(unexpected)?;
                if let Some(object) = Object::decode(kind, item.get())? {
                    each(object, body);
                }
            }
            next = metadata
                .r#continue
                .filter(|token| !token.is_empty())
                .map(|token| first.clone().query("continue", &token));
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Page {
    metadata: Continuation,
    // An answer without this field must not pass for an empty list.
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
struct Continuation {
    r#continue: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_controller_can_prove_on_any_thread() {
        fn is_send<F: Future + Send>(_: impl Fn(&'static Reader) -> F) {}
        is_send(|collector| collector.prove(&[]));
    }
}
