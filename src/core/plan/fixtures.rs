//! Objects and policies for the planner's tests.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Plan, Policies, Protection, Role, Rules};
use crate::api::{CleanupPolicy, OwnerName, Record};
use crate::facts::Container;
use crate::facts::{Answer, Facts, Question};
use crate::model::{Kind, Marks, Object, Origin, OwnerRef, names};
use crate::other_tools::fixtures::Holding;

pub const OWNER: &str = "owner";
pub const SECOND_LABEL: &str = "example.com/owner";

pub fn kind(name: &str) -> Arc<Kind> {
    Arc::new(match name {
        "Namespace" => Kind::namespace(),
        "CustomResourceDefinition" => Kind::crd(),
        "PersistentVolume" => Kind::known("v1", name, "persistentvolumes", false),
        "Role" | "RoleBinding" => {
            Kind::known("rbac.authorization.k8s.io/v1", name, &format!("{name}s").to_lowercase(), true)
        }
        "View" => Kind::known("views.example.com/v1", name, "views", true),
        "Node" => Kind::known("v1", name, "nodes", false),
        "Deployment" => Kind::known("apps/v1", name, "deployments", true),
        "ValidatingWebhookConfiguration" => Kind::known("admissionregistration.k8s.io/v1", name, "webhooks", false),
        "Widget" => Kind { origin: Origin::Custom, ..Kind::known("example.com/v1", name, "widgets", true) },
        _ => Kind::known("v1", name, &format!("{}s", name.to_lowercase()), true),
    })
}

/// An object in the Namespace `ns`, if its kind has one, whose UID is its kind and name.
pub fn object(kind_name: &str, name: &str, labels: &[(&str, &str)], annotations: &[(&str, &str)]) -> Object {
    let kind = kind(kind_name);
    let labels = labels.iter().copied().collect();
    let uid = format!("{kind_name}-{name}");
    let marks = Marks::read(&uid, &labels, |key| annotations.iter().find(|(k, _)| *k == key).map(|(_, value)| *value));
    let namespace = if kind.namespaced { "ns" } else { "" };
    let annotations = annotations.iter().copied().collect();
    Object { labels, marks, annotations, ..Object::new(kind, namespace, name, &uid) }
}

pub fn child_of(parents: &[&Object], controller: Option<bool>, child: Object) -> Object {
    let to = |parent: &&Object| OwnerRef {
        api_version: parent.kind.api_version().into(),
        kind: parent.kind.id.kind.as_str().into(),
        name: parent.name.clone(),
        uid: (*parent.uid).into(),
        controller,
        block_owner_deletion: None,
    };
    Object { owner_refs: parents.iter().map(to).collect(), ..child }
}

pub fn stamped(mut object: Object) -> Object {
    object.marks.stamp = Some(object.reference().into());
    object
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A record of `owner` from the second `created`, which is evidence unless `status` says otherwise.
pub fn record(owner: &Object, created: i64, status: Value) -> Record {
    let uid = format!("record-of-{}", owner.uid);
    let mut whole = json!({"recordUid": uid, "policy": "p0", "label": names::OWNER_LABEL});
    status.as_object().into_iter().flatten().for_each(|(field, value)| whole[field] = value.clone());
    Record {
        owner_uid: owner.uid.clone(),
        owner: OwnerName::of(owner),
        uid,
        resource_version: "1".into(),
        created: at(created),
        released_at: None,
        is_understood: true,
        status: serde_json::from_value(whole).unwrap(),
    }
}

/// The plan for `objects`. A question about an object is answered from `cluster`, and any other by `answer`.
pub fn plan(rules: &Rules, objects: &[Object], cluster: &[&Object], answer: impl Fn(&Question) -> Answer) -> Plan {
    let (objects, mut facts): (Vec<_>, _) = (objects.iter().cloned().map(Arc::new).collect(), Facts::default());
    let look_up = |question: &Question| match question {
        Question::Object { kind, name, .. } => {
            Answer::Object(cluster.iter().find(|o| o.kind.id == *kind && o.name == *name).map(|&o| o.clone().into()))
        }
        question => answer(question),
    };
    loop {
        let plan = Plan::new(rules, &facts, &objects);
        match facts.take_questions() {
            questions if questions.is_empty() => return plan,
            questions => facts.learn(questions.iter().map(|question| (question.clone(), look_up(question)))),
        }
    }
}

/// The plan for `objects` in a cluster that has these others, each with its body.
pub fn plan_in(rules: &Rules, objects: &[Object], others: &[(&Object, Value)]) -> Plan {
    let cluster: Vec<&Object> = others.iter().map(|(object, _)| *object).collect();
    let holding = others.iter().fold(Holding::default(), |holding, (object, body)| holding.with_object(object, body));
    plan(rules, objects, &cluster, |question| match question {
        Question::Listed(..) | Question::Catalog => holding.answer(question),
        Question::Contents(Container::Namespace(name)) => {
            let inside = cluster.iter().filter(|object| object.namespace == *name);
            Answer::Objects(inside.map(|&object| object.clone().into()).collect())
        }
        _ => nothing(question),
    })
}

/// The answers of a cluster in which there is nothing else.
pub fn nothing(question: &Question) -> Answer {
    match question {
        Question::Owner(..) => Answer::Standing(crate::facts::Standing::Over),
        Question::Object { .. } | Question::OwnerObject(..) | Question::Claim(_) => Answer::Object(None),
        Question::Restores(_) => Answer::Restores(Default::default()),
        Question::Contents(_) => Answer::Objects(Vec::new()),
        Question::OwnersAtDeletion(_) => Answer::Count(0),
        _ => Holding::default().answer(question),
    }
}

/// The first word of what `plan` makes of `object`: `dependent`, `kept`, `copy` and so on.
pub fn fate(plan: &Plan, object: &Object) -> String {
    let is_it = |other: &Object| other.uid == object.uid && other.kind == object.kind;
    match plan.stays.iter().find(|(other, _)| is_it(other)).map(|(_, role)| Role::explanation(role)) {
        Some(why) => why.split(':').next().unwrap().to_owned(),
        None => if plan.dependents().any(|other| is_it(other)) { "dependent" } else { "unrelated" }.to_owned(),
    }
}

pub fn dependent(kind: &str, name: &str, annotations: &[(&str, &str)]) -> Object {
    object(kind, name, &[(names::OWNER_LABEL, OWNER)], annotations)
}

pub fn policies(specs: &[Value]) -> Policies {
    let resource = |(i, spec): (usize, &Value)| -> CleanupPolicy {
        let api_version = names::API_VERSION;
        let name = format!("p{i}");
        let guarded =
            json!({"type": "Guarded", "status": "True", "reason": "", "message": "", "lastTransitionTime": at(0)});
        let policy = json!({"apiVersion": api_version, "kind": "CleanupPolicy", "metadata": {"name": name}, "spec": spec, "status": {"conditions": [guarded]}});
        serde_json::from_value(policy).unwrap()
    };
    Policies::new(&specs.iter().enumerate().map(resource).collect::<Vec<_>>())
}

pub fn protection() -> Arc<Protection> {
    Arc::new(Protection::new(&["prod-*".into()]))
}

pub fn rules() -> Rules {
    let second = json!({"owner": {"kind": "Secret"}, "label": SECOND_LABEL});
    Rules::for_uid(
        OWNER,
        names::OWNER_LABEL,
        &policies(&[json!({"owner": {"kind": "ConfigMap"}}), second]),
        &protection(),
    )
}
