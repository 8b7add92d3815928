//! Templates, their instances, and the users who request them.

use std::sync::LazyLock;

use kube_tether::internals::{KEEP_MARKS, MarkValue};

use super::*;

pub const INSTANTIATE: &str = "kube-tether.dev/instantiate";

/// The shared world, with one `tether instantiate` in it.
pub fn templates_world() -> &'static World {
    super::wait::show_on_failure(&shared_instantiator().log);
    world()
}

pub fn shared_instantiator() -> &'static Process {
    static SHARED: LazyLock<Process> = LazyLock::new(|| world().account(TEMPLATES).serve("instantiate"));
    &SHARED
}

/// An OpenShift template.
pub fn template(parameters: Value, objects: impl IntoIterator<Item = Value>) -> Value {
    let fields = json!({"parameters": parameters, "objects": Vec::from_iter(objects)});
    object("template.openshift.io/v1", "Template", "", "sample").with(fields)
}

pub fn generated(name: &str) -> Value {
    json!({"name": name, "generate": "expression", "from": "[a-z]{20}"})
}

/// One ConfigMap for each keep mark, with each of its values, as a label and as an annotation where it counts as such.
pub fn with_each_keep_mark(namespace: &str) -> Vec<Value> {
    let mut marks = Vec::new();
    for mark in KEEP_MARKS {
        let values = match mark.value {
            MarkValue::Any => vec!["keep".to_owned()],
            MarkValue::AnyBut(_) => vec!["true".to_owned(), String::new()],
            MarkValue::Exactly(value) => vec![value.to_owned()],
            MarkValue::Word(word) => vec![word.to_owned(), word.to_uppercase()],
            MarkValue::Containing(parts) => parts.iter().map(|part| format!("Validate=false, {part}")).collect(),
        };
        let places = [("labels", mark.is_label), ("annotations", mark.is_annotation)];
        for (place, _) in places.into_iter().filter(|(_, counts)| *counts) {
            marks.extend(values.iter().map(|value| json!({"metadata": {place: {mark.key: value}}})));
        }
    }
    marks.into_iter().enumerate().map(|(n, mark)| config_map(namespace, &format!("marked-{n}")).with(mark)).collect()
}

/// A TemplateInstance, by name only.
pub fn template_instance(namespace: &str, name: &str) -> Value {
    object(API, "TemplateInstance", namespace, name)
}

impl World {
    /// A new user who may have instances in `home`, and has these further rules there.
    pub fn requester(&self, home: &str, rules: &[Value]) -> Client {
        let user = self.user(&[]);
        self.grant(
            &user,
            home,
            &[&[rule("create get delete", "kube-tether.dev", "templateinstances")], rules].concat(),
        );
        user
    }

    /// Waits until the instance is ready, and returns it.
    #[track_caller]
    pub fn wait_instantiated(&self, instance: &Value) -> Value {
        let ended = self.wait_ended(instance);
        assert_eq!(ended.condition("Ready")["status"], "True", "{}", ended["status"]);
        ended
    }

    /// Waits until the instance has failed, and returns the message.
    #[track_caller]
    pub fn wait_failure(&self, instance: &Value) -> String {
        let ended = self.wait_ended(instance);
        assert_eq!(ended.condition("Ready")["status"], "False", "{}", ended["status"]);
        ended.condition("InstantiateFailure").text("/message").to_owned()
    }

    #[track_caller]
    fn wait_ended(&self, instance: &Value) -> Value {
        let ended = |now: &Value| now.items("/status/conditions").iter().any(|condition| condition["status"] == "True");
        self.wait_until(instance, "an end", ended)
    }
}

impl Client {
    /// An instance of `template`, not yet created, with this user as its requester.
    pub fn order(&self, namespace: &str, template: &Value) -> Value {
        let review = self.create(object("authentication.k8s.io/v1", "SelfSubjectReview", "", ""));
        let spec = json!({"template": template, "requester": review["status"]["userInfo"]});
        template_instance(namespace, &unique("instance")).with(json!({"spec": spec}))
    }

    /// Runs `tether new -f` on `template`, with these further arguments.
    pub fn new_instance(&self, template: &Value, arguments: impl Words) -> Output {
        let file = self.file("template.json", template.to_string()).display().to_string();
        self.tether([vec!["new".into(), "-f".into(), file], arguments.words()].concat())
    }
}
