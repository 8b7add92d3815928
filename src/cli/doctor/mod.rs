//! `tether doctor`

mod permissions;

use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;

use super::terminal::Page;
use super::tuning::Scope;
use super::{Exit, Global};
use crate::api::{CleanupPolicy, Phase};
use crate::cluster::Failure;
use crate::collect::{Collector, Limits};
use crate::install;
use crate::install::drift::{added_to, has_all_of, shipped_part};
use crate::model::text::count;
use crate::model::{Exclusions, Kind, names};
use crate::operator::Lease;
use crate::plan::Policies;

use crate::install::REINSTALL;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Ok,
    Warning,
    Problem,
}

struct Doctor<'a> {
    collector: Collector,
    namespace: &'a str,
    lines: Vec<(Verdict, &'static str, String)>,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let namespace = global.namespace.as_deref().unwrap_or(names::APP);
    let collector = Collector::new(global.connect().await?, args.scope.settings(Limits::DEFAULT)).await?;
    let mut doctor = Doctor { collector, namespace, lines: Vec::new() };
    let deployment =
        doctor.collector.cluster.read::<Value>(&Kind::deployment(), namespace, names::APP).await.ok().flatten();
    let Exclusions(excluded) = &mut doctor.collector.settings.exclusions;
    excluded.extend(deployment.iter().flat_map(excluded_by));
    let policies = doctor.collector.cluster.policies().await;

    doctor.installed("CRDs", install::crds()).await;
    doctor.controller(deployment.as_ref(), policies.as_deref().unwrap_or_default()).await;
    doctor.installed("admission", install::admission()).await;
    doctor.policies(policies);
    doctor.kinds().await;
    let missing = doctor.permissions().await;
    doctor.owners().await;

    // With RBAC to apply, the rest is comments, so that the whole output can go to kubectl.
    let (mut page, prefix) = (Page::default(), if missing.is_empty() { "" } else { "# " });
    for (verdict, check, text) in &doctor.lines {
        let verdict = match verdict {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Problem => "PROBLEM",
        };
        page.row(&[&format!("{prefix}{verdict}"), check, text]);
    }
    for line in install::to_yaml(&missing).lines() {
        page.line(line);
    }
    page.print()?;
    if doctor.lines.iter().any(|(verdict, ..)| *verdict == Verdict::Problem) { Err(Exit(1).into()) } else { Ok(()) }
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
        self.lines.push((verdict, check, text.into()));
    }

    /// Notes that all is well with `check`, unless something else was noted of it.
    fn otherwise(&mut self, check: &'static str, text: String) {
        if !self.lines.iter().any(|(_, noted, _)| *noted == check) {
            self.note(Verdict::Ok, check, text);
        }
    }

    async fn installed(&mut self, check: &'static str, objects: Vec<Value>) {
        let catalog = self.collector.catalog();
        for wanted in &objects {
            let [api_version, kind, name] = [&wanted["apiVersion"], &wanted["kind"], &wanted["metadata"]["name"]]
                .map(|v| v.as_str().unwrap_or_default());
            let Some(served) = catalog.get(&crate::model::GroupKind::of(api_version, kind)) else {
                return self.note(
                    Verdict::Problem,
                    check,
                    format!("the cluster serves no {kind}; kube-tether needs Kubernetes 1.30 or later"),
                );
            };
            let (verdict, text) = match self.collector.cluster.read::<Value>(served, "", name).await {
                Ok(Some(found)) if !found["metadata"]["deletionTimestamp"].is_null() => {
                    (Verdict::Problem, "is being deleted".to_owned())
                }
                Ok(Some(found)) if has_all_of(&found["spec"], &wanted["spec"]) => {
                    // An addition, such as a selector, can turn a rule off, and applying the manifests does not remove it.
                    let Some(field) = added_to(&shipped_part(&found), &wanted["spec"]).filter(|_| !served.is_crd())
                    else {
                        continue;
                    };
                    (
                        Verdict::Problem,
                        format!("has the field spec{field}, which is not shipped; take it out with `kubectl edit`"),
                    )
                }
                Ok(Some(_)) if served.is_crd() => (Verdict::Warning, format!("is not this version's; {REINSTALL}")),
                Ok(Some(_)) => (Verdict::Problem, format!("is not as this version ships it; {REINSTALL}")),
                Ok(None) => (Verdict::Problem, format!("is missing; {REINSTALL}")),
                Err(failure) => (Verdict::Problem, format!("cannot be read: {failure}")),
            };
            self.note(verdict, check, format!("{kind} {name} {text}"));
        }
        self.otherwise(check, format!("all {} are as shipped", objects.len()));
    }

    async fn controller(&mut self, deployment: Option<&Value>, policies: &[CleanupPolicy]) {
        let namespace = self.namespace;
        let way_out = match deployment {
            Some(deployment) if deployment["spec"]["replicas"] == 0 => "its Deployment is scaled to 0".to_owned(),
            Some(_) => format!("see `kubectl logs -n {namespace} deploy/{}`", names::APP),
            None => format!("{namespace} has no Deployment of it; {REINSTALL}, or name its namespace with -n"),
        };
        let (verdict, text) = match Lease::new(&self.collector.cluster, namespace, names::APP).leader().await {
            Ok(Some(Some(leader))) => (Verdict::Ok, format!("{leader} is the leader")),
            Ok(None) if policies.iter().any(|policy| policy.ready_condition().is_some()) => (
                Verdict::Warning,
                "it has run without --leader-elect, so whether it still does cannot be told".to_owned(),
            ),
            Ok(_) => (Verdict::Problem, format!("no controller is running, for none renews the Lease; {way_out}")),
            Err(failure) => (Verdict::Problem, format!("cannot read the Lease: {failure}")),
        };
        self.note(verdict, "controller", text);
    }

    fn policies(&mut self, resources: Result<Vec<CleanupPolicy>, Failure>) {
        let resources = match resources {
            Ok(resources) => resources,
            Err(failure) => {
                return self.note(Verdict::Problem, "policy", format!("cannot list the policies: {failure}"));
            }
        };
        let (policies, catalog) = (Arc::new(Policies::new(&resources)), self.collector.catalog());
        for policy in &resources {
            let (name, kind) = (policy.metadata.name.as_deref().unwrap_or_default(), policy.spec.owner.id());
            let (verdict, text) = match (policies.fault(name, &kind, &catalog), policy.ready_condition()) {
                (Some(fault), _) => (Verdict::Problem, format!("{}: {}", fault.reason, fault.message)),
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
        let (kinds, cluster) = (self.collector.scope(), self.collector.cluster.clone());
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
        self.otherwise("owners", format!("{}, none blocked", count(records.len(), "record")));
    }
}
