//! The admission policies by which only someone who may delete an object can hand its deletion to an owner.
//!
//! Their CEL restates what exempts an object in the planner, from the same tables of marks. Where it cannot know what the
//! planner would find, such as whether a parent stays, it asks for the permission. `policy-label` passes a request when
//! it fails, so no expression may fail on any object, or cost more than the server allows however large the object is.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::cel::{RESOURCE, all, annotation, any, applies, carries, has_key, label, selects, text, texts, variables};
use super::parts::{admission_policy, for_each_cleanup_policy, requests};
use super::writers;
use crate::model::marks::{COPY_MARKS, KEEP_MARKS};
use crate::model::names::{ADOPTED, DELETE_CONTENTS, EXPIRES, OWNER_LABEL, STAMP, VELERO_RESTORE};
use crate::model::{NameMapping, OwnerLink, Source};
use crate::other_tools;

/// An object with more ownerReferences is not searched, and gets the stricter answer.
const REFERENCES: usize = 100;

/// A Binding is created, but writes its labels and annotations onto an existing Pod.
const IS_BINDING: &str = "(request.kind.group == '' && request.kind.kind == 'Binding')";
const IS_VOLUME: &str = "(request.kind.group == '' && request.kind.kind == 'PersistentVolume')";

/// The name by which variables know each state of the object, and the name by which CEL does.
const SIDES: [(&str, &str); 2] = [("new", "object"), ("old", "oldObject")];

/// One way in which an object names its owner.
enum Link<'a> {
    /// In the label whose key this expression gives.
    Uid(String),
    Name(&'a NameMapping),
}

pub fn admission() -> Vec<Value> {
    let mut default = matching(marking(&[Link::default_label()]), &marking_requests());
    default["matchConditions"] = applies(&changes_marks());
    default["matchConstraints"]["objectSelector"] =
        json!({"matchExpressions": [{"key": OWNER_LABEL, "operator": "Exists"}]});

    let key = "params.spec.label";
    let is_labelled =
        format!("{} != '' || (oldObject != null && {} != '')", label("object", key), label("oldObject", key));
    let others = for_each_cleanup_policy(
        matching(marking(&[Link::Uid(key.into()), Link::default_label()]), &marking_requests()),
        &format!("{key} != '{OWNER_LABEL}' && ({is_labelled}) && {}", changes_marks()),
    );

    let policies = [("label", default), ("policy-label", others), ("contents", contents()), ("binding", binding())];
    policies.into_iter().flat_map(|(name, spec)| admission_policy(name, spec)).collect()
}

/// The requests that can make an object a dependent.
pub fn marking_requests() -> Vec<Value> {
    [vec![requests("UPDATE", "*", &["*/*"]), bindings()], containers("CREATE", "").into()].concat()
}

/// One rule for all of `links`, and the condition under which a request needs it.
pub fn compile(links: &BTreeSet<OwnerLink>) -> (Value, String) {
    let mut all_links: Vec<Link> = links.iter().map(Link::from).collect();
    // It has a rule of its own, which does not know that another owner can hold the same object.
    all_links.push(Link::default_label());
    let mut rule = marking(&all_links);

    let mut labels = BTreeSet::new();
    let mut annotations = BTreeSet::new();
    let mut partial = BTreeSet::new();
    for link in links {
        match link {
            OwnerLink::Uid(key) => labels.extend([key.as_str()]),
            OwnerLink::Name(_, mapping) => {
                labels.extend(mapping.name.label.as_deref());
                annotations.extend(mapping.name.annotation.as_deref());
                partial.extend(mapping.keys().chain(other_tools::keys().map(|key| -> &str { key })));
            }
        }
    }
    let mut named = Vec::new();
    for (section, keys) in [("labels", &labels), ("annotations", &annotations)] {
        if !keys.is_empty() {
            named.push(has_key("object", section, keys));
            named.push(format!("(oldObject != null && {})", has_key("oldObject", section, keys)));
        }
    }
    if let Some(validations) = rule["validations"].as_array_mut().filter(|_| !partial.is_empty()) {
        // The Pod may have the other half of a name, or the rest of what a selector asks for.
        named.push(IS_BINDING.into());
        let harmless = format!("!{IS_BINDING} || !{}", writes_any_of(partial));
        validations.push(needs_delete(&harmless, "'this Binding could make the Pod a dependent by name'"));
    }
    (rule, format!("{} && {}", changes_marks(), any(named)))
}

/// Whether the request changes anything that these rules read.
fn changes_marks() -> String {
    let changed = |field| format!("object.metadata.?{field} != oldObject.metadata.?{field}");
    let fields = ["labels", "annotations", "ownerReferences"].map(changed);
    // A write to a subresource, as most are, cannot change the entries of the object itself.
    let writers = format!("(request.?subResource.orValue('') == '' && {})", changed("managedFields"));
    any(["oldObject == null".to_owned()].into_iter().chain(fields).chain([IS_VOLUME.to_owned(), writers]))
}

impl<'a> From<&'a OwnerLink> for Link<'a> {
    fn from(link: &'a OwnerLink) -> Self {
        match link {
            OwnerLink::Uid(key) => Self::Uid(text(key)),
            OwnerLink::Name(_, mapping) => Self::Name(mapping),
        }
    }
}

impl Link<'_> {
    fn default_label() -> Self {
        Self::Uid(text(OWNER_LABEL))
    }

    /// The owner that `object` names, or the empty string.
    fn owner(&self, object: &str) -> String {
        match self {
            Self::Uid(key) => label(object, key),
            Self::Name(mapping) => {
                let parts: Vec<String> = mapping.sources().map(|source| read(source, object)).collect();
                let selected = mapping.selector.iter().map(|selector| selects(selector, object));
                let is_whole = all(parts.iter().map(|part| format!("{part} != ''")).chain(selected));
                format!("{is_whole} ? {} : ''", parts.join(" + '/' + "))
            }
        }
    }

    /// Whether something other than the owner is certain to control the object. A name does not give the owner's UID,
    /// and whoever writes a reference chooses the kind and the name in it.
    fn is_controlled(&self, side: &str, n: usize) -> String {
        match self {
            Self::Uid(_) => format!("variables.{side}Controllers.exists(r, r.uid != variables.{side}Owner{n})"),
            Self::Name(_) => "false".into(),
        }
    }

    /// The validation for the link that has the place `n`.
    fn validation(&self, n: usize) -> Value {
        let [is_controlled, was_controlled] = SIDES.map(|(side, _)| self.is_controlled(side, n));
        let (lost, what) = match self {
            Self::Uid(key) => ("variables.lostExemption", format!("'the label ' + {key}")),
            Self::Name(mapping) => {
                let section = if mapping.name.label.is_some() { "label" } else { "annotation" };
                let what = format!("'the {section} ' + {}", text(mapping.name.key().unwrap_or_default()));
                ("(variables.lostExemption || variables.lostExemptionByName)", what)
            }
        };
        let harmless = format!(
            "variables.newOwner{n} == '' || (request.operation == 'UPDATE' && (variables.newIsCopy || {is_controlled} || (
             variables.newOwner{n} == variables.oldOwner{n}
             && !variables.oldIsCopy && !{was_controlled}
             && (variables.newStamp == '' || variables.newStamp == variables.oldStamp)
             && (variables.newIsKept || !{lost}))))"
        );
        needs_delete(&harmless, &format!("'this would let the owner that ' + {what} + ' names delete the object'"))
    }
}

fn read(source: &Source, object: &str) -> String {
    match (&source.label, &source.annotation) {
        (Some(key), _) => label(object, &text(key)),
        (None, Some(key)) => annotation(object, key),
        (None, None) => text(source.value.as_deref().unwrap_or_default()),
    }
}

/// The variables and the validations that guard `links`.
fn marking(links: &[Link]) -> Value {
    let mut known = vec![
        may_delete(),
        ("group".to_owned(), "request.kind.group == '' ? '' : '.' + request.kind.group".to_owned()),
        (
            "prefix".to_owned(),
            "request.kind.kind + variables.group + '/' + object.metadata.?namespace.orValue('') + '/'".to_owned(),
        ),
    ];
    for (side, object) in SIDES {
        known.extend(reading(side, object));
        known.extend(links.iter().enumerate().map(|(n, link)| (format!("{side}Owner{n}"), link.owner(object))));
    }
    known.push(("lostExemption".into(), lost_exemption(links)));
    if links.iter().any(|link| matches!(link, Link::Name(..))) {
        known.push(("lostExemptionByName".into(), lost_exemption_by_name(links)));
    }
    let validations: Vec<Value> = links.iter().enumerate().map(|(n, link)| link.validation(n)).collect();
    json!({"variables": variables(&known), "validations": validations})
}

/// What `object` says of itself, as variables whose names begin with `side`.
fn reading(side: &str, object: &str) -> [(String, String); 8] {
    let [stamp, stem, cut, references] =
        ["Stamp", "Stem", "Cut", "References"].map(|name| format!("variables.{side}{name}"));
    // What stands between the namespace and the * in the stamp of a generated name.
    let generate_name = format!(
        "{stamp}.startsWith(variables.prefix) && {stamp}.endsWith('*')
         ? {stamp}.substring(size(variables.prefix), size({stamp}) - 1) : ''"
    );
    let copied = any(COPY_MARKS.iter().map(|copy| {
        let unless = copy.unless.iter().map(|mark| format!("!{}", carries(object, mark)));
        all([any(copy.any_of.iter().map(|mark| carries(object, mark)))].into_iter().chain(unless))
    }));
    let may_be_deployed = writers::may_be_deployed(side);
    let is_copy = format!(
        "{stamp} == ''
         ? {copied} || (request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim'
           && object.metadata.name.matches('-[0-9]+$') && !{may_be_deployed})
         : {stamp} != variables.prefix + object.metadata.name && ({stem} == ''
           || !object.metadata.name.startsWith(size({stem}) > {cut} ? {stem}.substring(0, {cut}) : {stem}))"
    );
    [
        ("Stamp", annotation(object, STAMP)),
        ("Stem", generate_name),
        // The collector compares 58 bytes, and CEL counts characters, of which 14 always fit.
        ("Cut", format!("size(bytes({stem})) == size({stem}) ? 58 : 14")),
        ("References", format!("{object}.metadata.?ownerReferences.orValue([])")),
        (
            "Controllers",
            format!("size({references}) > {REFERENCES} ? [] : {references}.filter(r, r.?controller.orValue(false))"),
        ),
        ("Entries", writers::entries(object)),
        ("IsCopy", is_copy),
        ("IsKept", any(KEEP_MARKS.iter().map(|mark| carries(object, mark)))),
    ]
    .map(|(name, expression)| (format!("{side}{name}"), expression))
}

/// Whether an update takes away something for which an owner may have spared the object.
fn lost_exemption(links: &[Link]) -> String {
    let uid_label = |link: &Link| match link {
        Link::Uid(key) => Some(format!("string({key})")),
        Link::Name(_) => None,
    };
    let uid_labels: Vec<String> = links.iter().filter_map(uid_label).collect();
    let [restore, old_restore] = SIDES.map(|(_, object)| format!("{object}.metadata.?labels[?'{VELERO_RESTORE}']"));
    let [adopted, old_adopted] = SIDES.map(|(_, object)| annotation(object, ADOPTED));
    let [claim, old_claim] = SIDES.map(|(_, object)| format!("dyn({object}).?spec.?claimRef"));
    let mut losses = vec![
        "variables.oldIsKept".to_owned(),
        writers::changes_writers(&format!("[{}]", uid_labels.join(", "))),
        format!("({old_restore}.hasValue() && {restore} != {old_restore})"),
        format!("({adopted} != '' && {adopted} != {old_adopted})"),
        format!("({IS_VOLUME} && {old_claim}.hasValue() && {claim} != {old_claim})"),
        format!(
            "(variables.newReferences != variables.oldReferences
             && (size(variables.oldReferences) > {REFERENCES} || size(variables.newReferences) > {REFERENCES}
             || (variables.newStamp == '' && variables.oldReferences.exists(r, !(r in variables.newReferences)))))"
        ),
    ];
    if links.len() > 1 {
        // Another owner loses its hold when its mark changes, and when the object becomes a copy in its eyes alone.
        let owners: Vec<String> = (0..links.len()).map(|n| format!("variables.oldOwner{n}")).collect();
        let moved =
            any(owners.iter().enumerate().map(|(n, old)| format!("({old} != '' && variables.newOwner{n} != {old})")));
        losses.push(format!(
            "(size([{}].filter(owner, owner != '')) > 1 && ({moved} || variables.newStamp != variables.oldStamp
             || variables.newControllers != variables.oldControllers))",
            owners.join(", ")
        ));
    }
    any(losses)
}

/// The same, for what spares only a dependent by name: another tool's mark, a controller that may not be the owner, a
/// doubt of who wrote the name, and a takeover.
fn lost_exemption_by_name(links: &[Link]) -> String {
    let mut written: BTreeSet<&str> = BTreeSet::new();
    written.extend(other_tools::keys().map(|key| -> &str { key }));
    for link in links {
        if let Link::Name(mapping) = link {
            written.extend(mapping.keys());
        }
    }
    let changes_writers = writers::changes_writers(&texts(written));
    let ends_a_takeover = writers::ends_a_takeover();
    let keys = texts(other_tools::keys());
    let differs = |section| format!("object.metadata.?{section}[?key] != oldObject.metadata.?{section}[?key]");
    format!(
        "variables.oldControllers.exists(r, !(r in variables.newControllers))
         || ({keys}.exists(key, {} || {}) && {}) || {changes_writers} || {ends_a_takeover}",
        differs("labels"),
        differs("annotations"),
        has_any_of("oldObject", &keys)
    )
}

fn has_any_of(object: &str, keys: &str) -> String {
    format!(
        "{keys}.exists(key, {object}.metadata.?labels[?key].hasValue() || {object}.metadata.?annotations[?key].hasValue())"
    )
}

fn writes_any_of<'a>(keys: impl IntoIterator<Item = &'a str>) -> String {
    has_any_of("object", &texts(keys))
}

/// `delete-contents` counts whether or not the container has an owner yet.
fn contents() -> Value {
    let new = annotation("object", DELETE_CONTENTS);
    let old = annotation("oldObject", DELETE_CONTENTS);
    let harmless = format!("{new} != 'true' || (oldObject != null && {old} == 'true')");
    let rule = needs_delete(&harmless, &format!("'{DELETE_CONTENTS} would let an owner delete all that it holds'"));
    let rules = [containers("CREATE", ""), containers("UPDATE", "/*")].concat();
    matching(json!({"variables": variables(&[may_delete()]), "validations": [rule]}), &rules)
}

/// A policy cannot see the Pod behind a Binding, so any mark that could be overwritten there counts.
fn binding() -> Value {
    let of_copies = COPY_MARKS.iter().flat_map(|copy| &copy.unless);
    let keys = KEEP_MARKS.iter().chain(of_copies).map(|mark| mark.key).chain([STAMP, ADOPTED, VELERO_RESTORE, EXPIRES]);
    let harmless = format!("!{}", writes_any_of(keys));
    let rule = needs_delete(&harmless, "'this Binding would change the stamp or a keep mark of the Pod'");
    matching(json!({"variables": variables(&[may_delete()]), "validations": [rule]}), &[bindings()])
}

fn bindings() -> Value {
    requests("CREATE", "", &["bindings", "pods/binding"])
}

/// Requests for Namespaces and CRDs. The suffix `/*` takes in the object itself and all of its subresources.
fn containers(operation: &str, suffix: &str) -> [Value; 2] {
    let kinds = [("", "namespaces"), ("apiextensions.k8s.io", "customresourcedefinitions")];
    kinds.map(|(group, resource)| requests(operation, group, &[&format!("{resource}{suffix}")]))
}

/// Makes `spec` look at these requests, and refuse those that it cannot judge.
pub fn matching(mut spec: Value, rules: &[Value]) -> Value {
    spec["failurePolicy"] = "Fail".into();
    spec["matchConstraints"] = json!({"resourceRules": rules});
    spec
}

/// The variable that [`needs_delete`] reads.
pub fn may_delete() -> (String, String) {
    let check = format!(
        "authorizer.group(request.resource.group).resource({IS_BINDING} ? 'pods' : request.resource.resource)\
         .namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()"
    );
    ("mayDelete".into(), check)
}

/// A validation under which a request is `harmless`, or its sender may delete the object.
pub fn needs_delete(harmless: &str, consequence: &str) -> Value {
    json!({
        "expression": super::cel::one_line(&format!("{harmless} || variables.mayDelete")),
        "reason": "Forbidden",
        "messageExpression": format!(
            "{consequence} + ', so it needs permission to delete ' + ({IS_BINDING} ? 'pods' : {RESOURCE}) \
             + '; ask someone who has that'"
        ),
    })
}
