//! The CronJob that runs `tether audit`, and its account, which can only read. They need nothing else of kube-tether.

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
    let mut objects = account(options, NAME, &[rule("*", &["*"], &["get", "list"])], &[]);
    objects.push(object("batch/v1", "CronJob", &options.namespace, NAME, json!({"spec": spec})));
    objects
}
