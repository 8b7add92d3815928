//! Everything that an installation consists of, as plain objects.
//!
//! `tether manifests` prints these. `crds/` and `deploy/` are generated from them, and a test fails when they drift.

mod audit;
mod broker;
mod cel;
mod collector;
pub mod compiled;
pub mod drift;
pub mod expiry;
#[cfg(test)]
mod extras;
mod fairness;
#[cfg(test)]
mod generated;
mod marking;
mod orphaning;
mod parts;
mod settings;
mod templates;
mod tenants;
mod warnings;
mod writers;

pub use collector::{COLLECT, own_rules};
use kube::CustomResourceExt;
pub use parts::{grants, lease_rules, rule};
use serde_json::{Value, json};

pub use broker::NAME as BROKER;
pub use templates::NAME as TEMPLATES;

use crate::api::{CleanupPolicy, POLICY_FIELDS, SAFEGUARD_FIELDS, Safeguard, Template, TemplateInstance, Tether};
use crate::document;
use crate::model::{names, namespace_name};

pub const IMAGE: &str = concat!("ghcr.io/kube-tether/kube-tether:", env!("CARGO_PKG_VERSION"));

/// The way out when a shipped object is missing or changed.
pub const REINSTALL: &str = "run `tether manifests --image IMAGE | kubectl apply -f -`, or `helm upgrade`";

#[derive(Clone)]
pub struct Options {
    pub namespace: String,
    pub image: String,
    pub templates: bool,
    pub broker: bool,
    pub audit: bool,
    pub tenant_roles: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            namespace: names::APP.to_owned(),
            image: IMAGE.to_owned(),
            templates: false,
            broker: false,
            audit: false,
            tenant_roles: false,
        }
    }
}

pub fn crds() -> Vec<Value> {
    let mut policy = json!(CleanupPolicy::crd());
    POLICY_FIELDS.preserve_in(&mut policy);
    let mut safeguard = json!(Safeguard::crd());
    SAFEGUARD_FIELDS.preserve_in(&mut safeguard);
    [policy, json!(Tether::crd()), safeguard, json!(Template::crd()), json!(TemplateInstance::crd())]
        .map(parts::branded)
        .into()
}

/// The admission policies. They are the same in every installation.
pub fn admission() -> Vec<Value> {
    [templates::admission().into(), collector_admission()].concat()
}

fn collector_admission() -> Vec<Value> {
    [
        warnings::admission(),
        settings::admission(),
        compiled::admission(),
        expiry::admission(),
        marking::admission(),
        orphaning::admission(),
    ]
    .concat()
}

/// The whole installation, in an order in which it can be created.
pub fn objects(options: &Options) -> Vec<Value> {
    let mut objects = [vec![parts::namespace(options)], crds(), admission(), collector::objects(options)].concat();
    if options.templates {
        objects.extend(templates::objects(options));
    }
    if options.broker {
        objects.extend(broker::objects(options));
    }
    if options.audit {
        objects.extend(audit::objects(options));
    }
    if options.tenant_roles {
        objects.extend(tenants::objects());
    }
    objects
}

/// The scheduled audit, and nothing that can delete.
pub fn audit_only(options: &Options) -> Vec<Value> {
    [vec![parts::namespace(options)], audit::objects(options)].concat()
}

pub fn to_yaml(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{}", document::to_yaml(object))).collect()
}

/// Says why kube-tether cannot be installed in `namespace`.
pub fn check_namespace(namespace: &str) -> Result<(), String> {
    namespace_name(namespace)?;
    if ["default", "kube-system", "kube-public", "kube-node-lease"].contains(&namespace) {
        return Err(format!(
            "whoever may create a Pod in kube-tether's namespace may delete anything, so give it one of its own, \
             not {namespace}"
        ));
    }
    Ok(())
}
