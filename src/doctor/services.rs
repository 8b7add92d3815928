//! Whether the collector runs, and the template controller and the broker if they are installed.

use serde_json::Value;

use super::{Doctor, Verdict, pods};
use crate::api::CleanupPolicy;
use crate::cluster::{Failure, secret_kind};
use crate::install::{BROKER, REINSTALL, TEMPLATES};
use crate::model::{Kind, Object, names, workload};
use crate::service::Lease;

type Outcome = (Verdict, String);

impl Doctor<'_> {
    pub(super) async fn deployment(&self, name: &str) -> Result<Option<Value>, Failure> {
        self.collector.cluster.read(&Kind::deployment(), self.namespace, name).await
    }

    pub(super) async fn services(&mut self, deployment: Option<&Value>, policies: &[CleanupPolicy]) {
        // Each waits to see a Lease renewed.
        let (collector, templates, broker) =
            tokio::join!(self.collector(deployment, policies), self.optional(TEMPLATES), self.optional(BROKER));
        for (check, outcome) in [("controller", Some(collector)), ("templates", templates), ("broker", broker)] {
            if let Some((verdict, text)) = outcome {
                self.note(verdict, check, text);
            }
        }
    }

    /// Says so if deletes are paused.
    pub(super) fn pause(&mut self, unread: Option<Failure>) {
        if let Some(failure) = unread {
            self.note(Verdict::Problem, "pause", format!("cannot read the Safeguards: {failure}"));
        }
        if let Some(pause) = &self.collector.safeguards().pause {
            self.note(Verdict::Warning, "pause", format!("deletes are {pause}; `{}` ends that", pause.way_out()));
        }
    }

    async fn leader(&self, name: &str) -> Result<Option<Option<String>>, Failure> {
        Lease::new(&self.collector.cluster, self.namespace, name).leader().await
    }

    fn way_out(&self, name: &str, deployment: Option<&Value>) -> String {
        let namespace = self.namespace;
        match deployment {
            Some(deployment) if deployment["spec"]["replicas"] == 0 => "its Deployment is scaled to 0".to_owned(),
            Some(deployment) if let Some(cause) = workload::cause(deployment) => {
                format!("its Deployment says {cause}")
            }
            Some(_) if self.has_problem(pods::CHECK) => format!("the check `{}` says why", pods::CHECK),
            Some(_) => format!("see `kubectl logs -n {namespace} deploy/{name}`"),
            None => format!("{namespace} has no Deployment of it; {REINSTALL}, or name its namespace with -n"),
        }
    }

    async fn collector(&self, deployment: Option<&Value>, policies: &[CleanupPolicy]) -> Outcome {
        match self.leader(names::APP).await {
            Ok(Some(Some(leader))) => (Verdict::Ok, format!("{leader} is the leader")),
            Ok(None) if policies.iter().any(|policy| policy.ready_condition().is_some()) => (
                Verdict::Warning,
                "it has run without --leader-elect, so whether it still does cannot be told".to_owned(),
            ),
            Ok(_) => {
                let way_out = self.way_out(names::APP, deployment);
                (Verdict::Problem, format!("no controller is running, for none renews the Lease; {way_out}"))
            }
            Err(failure) => (Verdict::Problem, format!("cannot read the Lease: {failure}")),
        }
    }

    /// `None` if the service is not installed. The broker holds no Lease, so only its Deployment can speak for it.
    async fn optional(&self, name: &str) -> Option<Outcome> {
        let deployment = match self.deployment(name).await {
            Ok(deployment) => deployment?,
            Err(failure) => return Some((Verdict::Problem, format!("cannot read the Deployment {name}: {failure}"))),
        };
        let ready = deployment["status"]["readyReplicas"].as_u64().unwrap_or_default();
        let why = match self.leader(name).await {
            Ok(Some(Some(leader))) => return Some((Verdict::Ok, format!("{leader} is the leader"))),
            Ok(None) if ready > 0 => return Some((Verdict::Ok, format!("{name} is ready in {ready} of its Pods"))),
            Ok(None) => "none of its Pods is ready",
            Ok(Some(None)) => "nothing renews its Lease",
            Err(failure) => return Some((Verdict::Problem, format!("cannot read the Lease {name}: {failure}"))),
        };
        let way_out = match self.missing_secrets(&deployment).await.as_slice() {
            [] => self.way_out(name, Some(&deployment)),
            missing => format!("create the Secret {} in {}", missing.join(" and the Secret "), self.namespace),
        };
        Some((Verdict::Problem, format!("{name} is down, for {why}; {way_out}")))
    }

    /// The Secrets that a Deployment mounts and that do not exist. Its Pods wait for them, and log nothing.
    async fn missing_secrets<'a>(&self, deployment: &'a Value) -> Vec<&'a str> {
        let volumes = deployment["spec"]["template"]["spec"]["volumes"].as_array().into_iter().flatten();
        let mut missing = Vec::new();
        for name in volumes.filter_map(|volume| volume["secret"]["secretName"].as_str()) {
            if let Ok(None) = self.collector.cluster.get::<Object>(&secret_kind(), self.namespace, name).await {
                missing.push(name);
            }
        }
        missing
    }
}
