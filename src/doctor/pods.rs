//! Why a Pod of the installation does not start. Such a Pod has no log, and an older one may be doing its work.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Doctor, Verdict};
use crate::cluster::{Call, Failure};
use crate::model::text::{clip, count};
use crate::model::{Kind, names, workload};

pub const CHECK: &str = "pods";

impl Doctor<'_> {
    /// Notes each cause once, with the number of Pods that have it.
    pub(super) async fn pods(&mut self) {
        let pods = match self.own_pods().await {
            Ok(pods) => pods,
            Err(failure) => return self.note(Verdict::Warning, CHECK, format!("cannot list the Pods: {failure}")),
        };
        let mut troubled: BTreeMap<(&str, bool), Vec<&Value>> = BTreeMap::new();
        for pod in &pods {
            let is_going = !pod["metadata"]["deletionTimestamp"].is_null();
            if !is_going && let Some(cause) = workload::cause(pod) {
                let service = pod["metadata"]["labels"]["app.kubernetes.io/component"].as_str().unwrap_or(names::APP);
                troubled.entry((service, cause.is_of_the_image())).or_default().push(pod);
            }
        }
        for ((service, _), pods) in troubled {
            let text = format!("{} of {service} {}", count(pods.len(), "Pod"), self.trouble(pods[0]));
            self.note(Verdict::Problem, CHECK, text);
        }
    }

    async fn own_pods(&self) -> Result<Vec<Value>, Failure> {
        let call = Call::collection(&Kind::known("v1", "Pod", "pods", true), self.namespace)
            .query("labelSelector", &format!("app.kubernetes.io/name={}", names::APP));
        let mut list: Value = self.collector.cluster.json(&call).await?;
        Ok(serde_json::from_value(list["items"].take()).unwrap_or_default())
    }

    /// The cause and the way out.
    fn trouble(&self, pod: &Value) -> String {
        let Some(cause) = workload::cause(pod) else { return String::new() };
        let said = clip(&cause.to_string(), 500);
        if cause.is_of_the_image() {
            let image = pod["spec"]["containers"][0]["image"].as_str().unwrap_or_default();
            return format!(
                "cannot pull the image {image} ({said}); install again with one that the nodes can pull: \
                 `tether manifests --image IMAGE`, or the chart's image.repository and imagePullSecrets"
            );
        }
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        let command = if cause.reason == "CrashLoopBackOff" { "logs --previous" } else { "describe pod" };
        format!("cannot run ({said}); see `kubectl {command} {name} -n {}`", self.namespace)
    }
}
