//! `tether audit` as a CronJob or as a service, and its account, which can only read. They need nothing else of
//! kube-tether.

use serde_json::{Value, json};

use super::Options;
use super::parts::{account, object, pod, rule};

const NAME: &str = "kube-tether-audit";

/// The findings that are a leak or a hang for certain. The others may be meant.
const FAIL_ON: &str = "--fail-on=Abandoned,Blocked,DeadReference,Orphaned,Stuck";

pub fn objects(options: &Options) -> Vec<Value> {
    let mut pod = pod(options, NAME, &["audit", "-o", "json", FAIL_ON]);
    pod["spec"]["restartPolicy"] = "Never".into();
    // A finding fails the Job, and a second try would find it again.
    let job = json!({"backoffLimit": 0, "activeDeadlineSeconds": 3600, "template": pod});
    let spec = json!({"schedule": "0 3 * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job}});
    let mut objects = reader(options);
    objects.push(object("batch/v1", "CronJob", &options.namespace, NAME, json!({"spec": spec})));
    objects
}

/// The Deployment that the chart runs in place of the CronJob. The chart adds `--every`.
#[cfg(test)]
pub fn service(options: &Options) -> Vec<Value> {
    let pod = pod(options, NAME, &["audit", "--listen", "0.0.0.0:8080"]);
    // A second replica would only double the load, so there is no disruption budget either.
    let [mut deployment, _] = super::parts::deployment(options, NAME, pod, "HTTP", 8080);
    deployment["spec"]["replicas"] = 1.into();
    let mut objects = reader(options);
    objects.push(deployment);
    objects
}

fn reader(options: &Options) -> Vec<Value> {
    account(options, NAME, &[rule("*", &["*"], &["get", "list"])], &[])
}
