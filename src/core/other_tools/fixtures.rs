//! Objects and clusters for the tests of proofs.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::facts::{Answer, Inventory, List, Matches, Question, Standing};

use super::marks;
use crate::facts::{Facts, Filter, Found, Gap, Proof};
use crate::model::{Catalog, Kind, ManagedFields, Marks, Object, Writers, reference};

/// An object from its REF, and from words such as `key=value` for a label and `@key=value` for an annotation.
pub fn object(named: &str, words: &[&str]) -> Object {
    let [kind, namespace, name] = named.splitn(3, '/').collect::<Vec<_>>()[..] else { panic!("{named} is no REF") };
    let (kind, version) = kind.split_once('.').map_or((kind, "v1".into()), |(k, group)| (k, format!("{group}/v1")));
    let kind = Kind::known(&version, kind, &format!("{}s", kind.to_lowercase()), !namespace.is_empty());
    let pairs = || words.iter().map(|word| word.split_once('=').unwrap());
    let mut object = Object::new(Arc::new(kind), namespace, name, named);
    object.labels = pairs().filter(|(key, _)| !key.starts_with('@')).collect();
    object.annotations = pairs().filter_map(|(key, value)| Some((key.strip_prefix('@')?, value))).collect();
    object.marks = Marks::read(named, &object.labels, |key| object.annotations.get(key));
    assert_eq!(reference(&object.kind.id, namespace, name), named);
    object
}

/// The marks on a ConfigMap with these words.
pub fn named(words: &[&str]) -> Vec<String> {
    marks(&object("ConfigMap/ns/x", words)).iter().map(ToString::to_string).collect()
}

/// It serves Secrets, ConfigMaps, CRDs and the kinds of what it holds.
#[derive(Default)]
pub struct Holding {
    objects: Vec<Found>,
    unreadable: Option<&'static str>,
    manifest: Arc<Inventory>,
}

impl Holding {
    pub fn with(self, named: &str, words: &[&str]) -> Self {
        self.with_body(named, words, Value::Null)
    }

    pub fn with_body(mut self, named: &str, words: &[&str], body: Value) -> Self {
        self.objects.push(Found { object: object(named, words), body });
        self
    }

    pub fn with_object(mut self, object: &Object, body: &Value) -> Self {
        self.objects.push(Found { object: object.clone(), body: body.clone() });
        self
    }

    /// The REFs of the objects in every release.
    pub fn with_manifest(self, references: &[&str]) -> Self {
        let mut manifest = Inventory::default();
        for object in references.iter().map(|named| object(named, &[])) {
            manifest.add(&object.kind.id, &object.namespace, &object.name);
        }
        Self { manifest: manifest.into(), ..self }
    }

    fn get(&self, named: &str) -> Option<Arc<Object>> {
        self.objects.iter().find(|found| found.object.reference() == named).map(|found| found.object.clone().into())
    }

    pub fn refusing(self, kind: &'static str) -> Self {
        Self { unreadable: Some(kind), ..self }
    }

    /// `Alive`, `Gone` or `Unverified`, for each mark on a ConfigMap with these words.
    pub fn proves(&self, words: &[&str]) -> String {
        self.proves_on(&object("ConfigMap/ns/x", words))
    }

    pub fn proves_on(&self, marked: &Object) -> String {
        let word = |mark: &super::ToolMark| match self.settle(|facts| mark.prove(facts)) {
            Proof::Unverified(_) => "Unverified".to_owned(),
            proof => format!("{proof:?}"),
        };
        marks(marked).iter().map(word).collect::<Vec<_>>().join(" ")
    }

    pub fn settle<T>(&self, ask: impl Fn(&Facts) -> T) -> T {
        let mut facts = Facts::default();
        loop {
            let result = ask(&facts);
            let questions = facts.take_questions();
            if questions.is_empty() {
                return result;
            }
            facts.learn(questions.into_iter().map(|question| (question.clone(), self.answer(&question))));
        }
    }

    pub fn answer(&self, question: &Question) -> Answer {
        match question {
            Question::Catalog => {
                let always = ["Secret/a/b", "ConfigMap/a/b", "CustomResourceDefinition.apiextensions.k8s.io//b"];
                let held = self.objects.iter().map(|found| found.object.kind.clone());
                let kinds = always.iter().map(|named| object(named, &[]).kind).chain(held).collect();
                Answer::Catalog(Arc::new(Catalog { kinds, ..Catalog::default() }))
            }
            Question::Listed(list, key) => Answer::Matches(self.matches(list, key)),
            Question::Manifest { .. } => Answer::Manifest(self.manifest.clone()),
            Question::Object { kind, namespace, name, .. } => {
                Answer::Object(self.get(&reference(kind, namespace, name)))
            }
            Question::Owner(_, owner) if self.get(owner).is_some() => {
                Answer::Standing(Standing::Live(Default::default()))
            }
            Question::Owner(..) => Answer::Standing(Standing::Over),
            _ => panic!("no list answers {question:?}"),
        }
    }

    fn matches(&self, list: &List, key: &String) -> Matches {
        assert!(!(list.with_body && list.kind.is("", "Secret")), "a Secret's data is never read");
        if self.unreadable == Some(&list.kind.kind) {
            return Matches::new(Arc::default(), Some(Gap::new("forbidden".into())));
        }
        let is_selected = |object: &Object| match list.filter {
            Filter::All => true,
            Filter::Name(name) => *object.name == *name,
            Filter::Selector(selector) => match selector.split_once('=') {
                Some((key, value)) => object.labels.get(key) == Some(value),
                None => object.labels.get(selector).is_some(),
            },
        };
        let is_listed = |found: &&Found| {
            found.object.kind.id == list.kind
                && (list.namespace.is_empty() || list.namespace == found.object.namespace)
                && is_selected(&found.object)
                && list.keys_of(found).contains(key)
        };
        Matches::new(self.objects.iter().filter(is_listed).cloned().collect(), None)
    }
}

/// `object` after these writes, a second apart. Each is a manager, with `apply:` before it for a server-side apply, and
/// words as [`object`] takes them.
pub fn written(mut object: Object, writes: &[(&str, &[&str])]) -> Object {
    let mut entries = Vec::new();
    for (second, (manager, words)) in (0..).zip(writes) {
        let mut metadata = json!({});
        for key in words.iter().map(|word| word.split('=').next().unwrap()) {
            match key.strip_prefix('@') {
                Some(key) => metadata["f:annotations"][format!("f:{key}")] = json!({}),
                None => metadata["f:labels"][format!("f:{key}")] = json!({}),
            }
        }
        entries.push(json!({
            "manager": manager.trim_start_matches("apply:"),
            "operation": if manager.starts_with("apply:") { "Apply" } else { "Update" },
            "time": jiff::Timestamp::from_second(second).unwrap(),
            "fieldsV1": {"f:metadata": metadata},
        }));
    }
    let text = json!(entries).to_string();
    object.writers = Writers::digest(&serde_json::from_str::<Vec<ManagedFields>>(&text).unwrap());
    object
}
