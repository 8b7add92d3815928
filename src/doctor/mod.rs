//! The checks of `tether doctor`. They change nothing.

mod installation;
mod permissions;
mod pods;
mod safeguards;
mod services;

use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;

use crate::api::{CleanupPolicy, Phase, WARNING};
use crate::cluster::Failure;
use crate::collect::Collector;
use crate::install;
use crate::model::names;
use crate::model::text::count;
use crate::plan::Policies;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Ok,
    Warning,
    Problem,
}

pub struct Line {
    pub verdict: Verdict,
    pub check: &'static str,
    pub text: String,
}

pub struct Diagnosis {
    pub lines: Vec<Line>,
    /// The roles and bindings that would give the collector what it lacks.
    pub grants: Vec<Value>,
}

struct Doctor<'a> {
    collector: Collector,
    /// Where the services run.
    namespace: &'a str,
    lines: Vec<Line>,
}

pub async fn examine(collector: Collector, namespace: &str) -> Diagnosis {
    let mut doctor = Doctor { collector, namespace, lines: Vec::new() };
    let deployment = doctor.deployment(names::APP).await.ok().flatten();
    let catalog = doctor.collector.catalog();
    let is_served = catalog.kinds.iter().any(|kind| kind.id.group == names::GROUP);
    if deployment.is_none() && !is_served && !catalog.stale_groups.contains(names::GROUP) {
        let mut say = |verdict, check, text: &str| doctor.note(verdict, check, text);
        say(
            Verdict::Problem,
            "install",
            "kube-tether is not installed; install it with: tether manifests --image IMAGE | kubectl apply -f -",
        );
        say(Verdict::Ok, "audit", "`tether audit` needs nothing installed");
        return Diagnosis { lines: doctor.lines, grants: Vec::new() };
    }
    // A collector that has never run has not stored its flags.
    let safeguards = doctor.collector.read_safeguards().await;
    doctor.collector.safeguards.send_modify(|safeguards| {
        std::sync::Arc::make_mut(safeguards).exclusions.0.extend(deployment.iter().flat_map(excluded_by));
    });
    let policies = doctor.collector.cluster.policies().await;

    doctor.installed("CRDs", install::crds()).await;
    doctor.pods().await;
    doctor.services(deployment.as_ref(), policies.as_deref().unwrap_or_default()).await;
    doctor.pause(safeguards.err());
    doctor.safeguards().await;
    doctor.installed("admission", install::admission()).await;
    doctor.policies(policies);
    doctor.kinds().await;
    let grants = doctor.permissions().await;
    doctor.owners().await;
    Diagnosis { lines: doctor.lines, grants }
}

/// The kinds that the Deployment's `--exclude-kind` flags name.
fn excluded_by(deployment: &Value) -> Vec<String> {
    let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().into_iter().flatten();
    let words: Vec<&str> = args.filter_map(Value::as_str).flat_map(|arg| arg.splitn(2, '=')).collect();
    let values = words.windows(2).filter(|pair| pair[0] == "--exclude-kind");
    values.flat_map(|pair| pair[1].split(',')).map(str::to_owned).collect()
}

impl Doctor<'_> {
    fn note(&mut self, verdict: Verdict, check: &'static str, text: impl Into<String>) {
        self.lines.push(Line { verdict, check, text: text.into() });
    }

    fn has_problem(&self, check: &str) -> bool {
        self.lines.iter().any(|line| line.check == check && line.verdict == Verdict::Problem)
    }

    /// Notes that all is well with `check`, unless something else was noted of it.
    fn otherwise(&mut self, check: &'static str, text: String) {
        if !self.lines.iter().any(|line| line.check == check) {
            self.note(Verdict::Ok, check, text);
        }
    }

    fn policies(&mut self, resources: Result<Vec<CleanupPolicy>, Failure>) {
        let resources = match resources {
            Ok(resources) => resources,
            Err(failure) => {
                return self.note(Verdict::Problem, "policy", format!("cannot list the policies: {failure}"));
            }
        };
        let policies = Arc::new(Policies::new(&resources));
        let catalog = self.collector.catalog();
        for policy in &resources {
            let name = policy.metadata.name.as_deref().unwrap_or_default();
            let kind = policy.spec.owner.id();
            let (verdict, text) = match (policies.fault(name, &kind, &catalog), policy.ready_condition()) {
                (Some(fault), _) => (Verdict::Problem, format!("{}: {}", fault.reason, fault.message)),
                (None, Some(_)) if policy.is_ready() && !policy.is_guarded() => (
                    Verdict::Problem,
                    "it deletes nothing until a collector of this release has guarded its mappings".to_owned(),
                ),
                (None, Some(ready)) if policy.is_ready() && ready.message.contains(WARNING) => {
                    (Verdict::Warning, ready.message.clone())
                }
                (None, Some(ready)) if policy.is_ready() => (Verdict::Ok, ready.message.clone()),
                (None, Some(ready)) => (Verdict::Problem, format!("{}: {}", ready.reason, ready.message)),
                (None, None) => (Verdict::Problem, "the controller has not seen it".to_owned()),
            };
            self.note(verdict, "policy", format!("{name}: {text}"));
        }
        self.collector.policies.send_replace(policies);
        self.otherwise("policy", "there is none, so only TemplateInstances are owners".to_owned());
    }

    /// What this user may not list says nothing about the controller, whose permissions are checked on their own.
    async fn kinds(&mut self) {
        let kinds = self.collector.scope();
        let cluster = self.collector.cluster.clone();
        let probes = futures::stream::iter(&kinds).map(async |kind| (kind, cluster.probe(kind).await));
        for (kind, result) in probes.buffered(8).collect::<Vec<_>>().await {
            if let Some(failure) = result.err().filter(|failure| !matches!(failure, Failure::Forbidden(_))) {
                self.note(Verdict::Problem, "kinds", format!("{} cannot be listed: {failure}", kind.id));
            }
        }
        for hidden in self.collector.exclusions().hidden(&self.collector.catalog()) {
            let text = format!("{hidden} is registered but not served; check its APIService or its CRD, or exclude it");
            self.note(Verdict::Problem, "kinds", text);
        }
        self.otherwise("kinds", format!("all {} answer", kinds.len()));
    }

    async fn owners(&mut self) {
        let Ok(records) = self.collector.all_records().await else { return };
        let waits = |status: &crate::api::TetherStatus| status.phase == Phase::Blocked || status.held.is_some();
        let waiting = records.values().filter(|record| record.is_evidence() && waits(&record.status)).count();
        if waiting > 0 {
            self.note(
                Verdict::Warning,
                "owners",
                format!("{} blocked or held; `tether audit` says why", count(waiting, "cleanup")),
            );
        }
        let now = self.collector.cluster.now();
        let overdue = records.values().filter(|record| record.is_open() && record.status.is_overdue(now)).count();
        if overdue > 0 {
            let text = format!("{} cannot expire; `kubectl get tethers -o wide` says why", count(overdue, "owner"));
            self.note(Verdict::Warning, "owners", text);
        }
        self.otherwise("owners", format!("{}, none blocked", count(records.len(), "record")));
    }
}
