//! The admission policies by which only someone who may delete an object can hand its deletion to an owner.
//!
//! Their CEL restates [`Marks::read`](crate::model::Marks::read), [`stamp_is_own`](crate::model::Object::stamp_is_own)
//! and the planner's rule for copies. The policy for other labels than the default one passes a request when it fails,
//! so no expression may fail on any object, or cost more than the server allows however large the object is.

use serde_json::{Value, json};

use super::cel::{RESOURCE, annotation, label, says, variables};
use super::parts::{admission_policy, for_each_cleanup_policy, requests};
use crate::model::names::{ARGO_OPTIONS, DELETE_CONTENTS, FLUX_PRUNE, HELM_POLICY, KEEP, OWNER_LABEL, STAMP};

/// An object with more ownerReferences is not searched for its controller, and gets the stricter answer.
const REFERENCES: usize = 1000;

/// A Binding is created, but writes its labels and annotations onto an existing Pod.
const IS_BINDING: &str = "(request.kind.group == '' && request.kind.kind == 'Binding')";

pub fn admission() -> Vec<Value> {
    let mut default = labelling(&format!("'{OWNER_LABEL}'"));
    default["failurePolicy"] = "Fail".into();
    default["matchConstraints"]["objectSelector"] =
        json!({"matchExpressions": [{"key": OWNER_LABEL, "operator": "Exists"}]});

    let key = "params.spec.label";
    let applies = format!("{key} != '{OWNER_LABEL}' && {} != ''", label("object", key));
    let others = for_each_cleanup_policy(labelling(key), &applies);

    let policies = [("label", default), ("policy-label", others), ("contents", contents()), ("binding", binding())];
    policies.into_iter().flat_map(|(name, spec)| admission_policy(name, spec)).collect()
}

/// The rule for the label that the expression `key` gives.
fn labelling(key: &str) -> Value {
    let mut known = vec![
        ("group".to_owned(), "request.kind.group == '' ? '' : '.' + request.kind.group".to_owned()),
        (
            "prefix".to_owned(),
            "request.kind.kind + variables.group + '/' + object.metadata.?namespace.orValue('') + '/'".to_owned(),
        ),
    ];
    known.extend(reading("new", "object", key, false));
    known.extend(reading("old", "oldObject", key, true));
    let harmless = "variables.newOwner == '' || (request.operation == 'UPDATE' && (variables.newIsCopy || (
        variables.newOwner == variables.oldOwner
        && !variables.oldIsCopy
        && (variables.newStamp == '' || variables.newStamp == variables.oldStamp)
        && (variables.newIsKept || !variables.oldIsKept))))";
    let mut rules = vec![requests("UPDATE", "*", &["*/*"]), bindings()];
    rules.extend(containers("CREATE", ""));
    let consequence = format!("'this would let the owner that the label ' + {key} + ' names delete the object'");
    needs_delete(&rules, &known, harmless, &consequence)
}

/// What `object` says of itself, as variables whose names begin with `side`.
fn reading(side: &str, object: &str, key: &str, copy_in_doubt: bool) -> [(String, String); 6] {
    let (owner, stamp, stem) =
        (format!("variables.{side}Owner"), format!("variables.{side}Stamp"), format!("variables.{side}Stem"));
    // What stands between the namespace and the * in the stamp of a generated name.
    let generate_name = format!(
        "{stamp}.startsWith(variables.prefix) && {stamp}.endsWith('*')
         ? {stamp}.substring(size(variables.prefix), size({stamp}) - 1) : ''"
    );
    // The collector compares 58 bytes, and CEL counts characters, of which 14 always fit.
    let compared = format!("size(bytes({stem})) == size({stem}) ? 58 : 14");
    let references = format!("{object}.metadata.?ownerReferences.orValue([])");
    let is_copy = format!(
        "(size({references}) > {REFERENCES} ? {copy_in_doubt}
          : {references}.exists(r, r.?controller.orValue(false) && r.uid != {owner}))
         || ({stamp} == ''
          ? request.kind.group == '' && request.kind.kind == 'PersistentVolumeClaim'
            && object.metadata.name.matches('-[0-9]+$')
          : {stamp} != variables.prefix + object.metadata.name && ({stem} == ''
            || !object.metadata.name.startsWith(size({stem}) > variables.{side}Cut ? {stem}.substring(0, variables.{side}Cut) : {stem})))"
    );
    [
        ("Owner", label(object, key)),
        ("Stamp", annotation(object, STAMP)),
        ("Stem", generate_name),
        ("Cut", compared),
        ("IsCopy", is_copy),
        ("IsKept", is_kept(object)),
    ]
    .map(|(name, expression)| (format!("{side}{name}"), expression))
}

fn is_kept(object: &str) -> String {
    let argo = annotation(object, ARGO_OPTIONS);
    let marks = [
        says(&annotation(object, KEEP), "true"),
        says(&annotation(object, HELM_POLICY), "keep"),
        format!("{argo}.contains('Delete=false')"),
        format!("{argo}.contains('Prune=false')"),
        says(&annotation(object, FLUX_PRUNE), "disabled"),
        says(&label(object, &format!("'{FLUX_PRUNE}'")), "disabled"),
    ];
    marks.join(" || ")
}

/// `delete-contents` counts whether or not the container has an owner yet.
fn contents() -> Value {
    let (new, old) = (annotation("object", DELETE_CONTENTS), annotation("oldObject", DELETE_CONTENTS));
    let harmless = format!("{new} != 'true' || (oldObject != null && {old} == 'true')");
    let rules = [containers("CREATE", ""), containers("UPDATE", "/*")].concat();
    needs_delete(&rules, &[], &harmless, &format!("'{DELETE_CONTENTS} would let an owner delete all that it holds'"))
}

/// A policy cannot see the Pod behind a Binding, so any mark that could be overwritten there counts.
fn binding() -> Value {
    let marks = format!("['{STAMP}', '{KEEP}', '{HELM_POLICY}', '{ARGO_OPTIONS}', '{FLUX_PRUNE}']");
    let harmless = format!(
        "!{marks}.exists(mark, object.metadata.?annotations[?mark].hasValue() || object.metadata.?labels[?mark].hasValue())"
    );
    needs_delete(&[bindings()], &[], &harmless, "'this Binding would change the stamp or a keep mark of the Pod'")
}

fn bindings() -> Value {
    requests("CREATE", "", &["bindings", "pods/binding"])
}

/// Requests for Namespaces and CRDs. The suffix `/*` takes in the object itself and all of its subresources.
fn containers(operation: &str, suffix: &str) -> [Value; 2] {
    let kinds = [("", "namespaces"), ("apiextensions.k8s.io", "customresourcedefinitions")];
    kinds.map(|(group, resource)| requests(operation, group, &[&format!("{resource}{suffix}")]))
}

/// A policy under which a request is `harmless`, or its sender may delete the object.
fn needs_delete(rules: &[Value], known: &[(String, String)], harmless: &str, consequence: &str) -> Value {
    let mut known = known.to_vec();
    known.extend(
        [("harmless", harmless.to_owned()), ("resource", format!("{IS_BINDING} ? 'pods' : request.resource.resource"))]
            .map(|(name, expression)| (name.to_owned(), expression)),
    );
    let may_delete = "authorizer.group(request.resource.group).resource(variables.resource)\
        .namespace(request.?namespace.orValue('')).name(object.metadata.name).check('delete').allowed()";
    json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": rules},
        "variables": variables(&known),
        "validations": [{
            "expression": format!("variables.harmless || {may_delete}"),
            "reason": "Forbidden",
            "messageExpression": format!(
                "{consequence} + ', so it needs permission to delete ' + ({IS_BINDING} ? 'pods' : {RESOURCE}) \
                 + '; ask someone who has that'"
            ),
        }],
    })
}
