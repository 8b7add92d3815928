//! Keeps the compiled admission rules in step with the policies, and finds out which links they guard.
//!
//! ```text
//! a policy or a rule changes ─► write the rules ─► prove them with a dry run ─► label the policies ─► report
//! ```
//!
//! The label follows the proof, because it takes a policy out of the slower rules that need no collector.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tracing::{debug, info};

use super::guard_coverage::Coverage;
use crate::api::{CleanupPolicy, OwnerKind};
use crate::cluster::{AnyChange, Call, Change, Cluster, Failure, policy_kind};
use crate::install::compiled::{self, BINDING, FALLBACK, HELD, POLICY, PROBE, Rule};
use crate::install::{REINSTALL, drift};
use crate::model::{Kind, OwnerLink, names};

/// Changes come in bursts, and the API server compiles each version of a rule.
const SETTLE: Duration = Duration::from_millis(200);
/// The API server loads changed rules once a second.
const PROBE_EVERY: Duration = Duration::from_millis(300);
const PROBE_FOR: Duration = Duration::from_secs(15);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// A rule that has lost its labels is not watched.
const LOOK_EVERY: Duration = Duration::from_secs(120);

/// Why the rules could not be brought into force.
enum Trouble {
    /// They are known not to be.
    Broken(String),
    /// Nothing was learned.
    Unknown(Failure),
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Unknown(failure)
    }
}

struct Guard<'a> {
    cluster: &'a Cluster,
    coverage: &'a watch::Sender<Coverage>,
    /// Each rule as this process last wrote or found it, and whether a dry run has proven it.
    written: HashMap<&'static str, (Rule, bool)>,
}

fn kind(name: &str) -> Arc<Kind> {
    let plural = if name == POLICY { "validatingadmissionpolicies" } else { "validatingadmissionpolicybindings" };
    Kind::known("admissionregistration.k8s.io/v1", name, plural, false).into()
}

fn is_compiled(policy: &CleanupPolicy) -> bool {
    policy.labels().contains_key(names::COMPILED)
}

/// Whether `object` has these fields in its `spec`.
fn has(object: &Value, fields: &Value) -> bool {
    fields.as_object().into_iter().flatten().all(|(field, value)| drift::is_same(&object["spec"][field], value))
}

/// Runs until it is dropped. `policies` must hold all of them from its first change on.
pub async fn keep(
    cluster: &Cluster,
    mut policies: watch::Receiver<Vec<CleanupPolicy>>,
    coverage: &watch::Sender<Coverage>,
) -> Infallible {
    let changed = Notify::new();
    let ring = |change: Change<AnyChange>| {
        if !matches!(change, Change::Listing | Change::ListFailed(_)) {
            changed.notify_one();
        }
    };
    let work = async {
        let mut guard = Guard { cluster, coverage, written: HashMap::new() };
        let _ = policies.changed().await;
        loop {
            let seen = policies.borrow_and_update().clone();
            let rules = compiled::rules(&seen);
            let pause = guard.pass(&seen, &rules).await;
            // Most changes to a policy are to its status, and need nothing.
            let needs_a_pass = |now: &Vec<CleanupPolicy>| {
                let was_handled = |policy: &CleanupPolicy| seen.iter().any(|old| old.metadata == policy.metadata);
                now.iter().any(|policy| !is_compiled(policy) && !was_handled(policy)) || compiled::rules(now) != rules
            };
            tokio::select! {
                Ok(()) = async { policies.wait_for(needs_a_pass).await.map(drop) } => {}
                () = changed.notified() => {}
                () = sleep(pause) => {}
            }
            sleep(SETTLE).await;
        }
    };
    let rules = kind(POLICY);
    let bindings = kind(BINDING);
    let ours = format!("app.kubernetes.io/name={}", names::APP);
    tokio::select! {
        never = cluster.follow(&rules, Some(&ours), ring) => never,
        never = cluster.follow(&bindings, Some(&ours), ring) => never,
        never = work => never,
    }
}

impl Guard<'_> {
    /// Returns how long the next pass can wait.
    async fn pass(&mut self, policies: &[CleanupPolicy], rules: &[Rule; 3]) -> Duration {
        let [marks, orphans, expiry] = rules;
        // It is written first, so that the server loads all three together. Its trouble holds up no other policy.
        let written = self.write(expiry).await;
        let owners: BTreeSet<OwnerKind> = policies.iter().filter_map(compiled::expiring).cloned().collect();
        self.coverage.send_modify(|coverage| match written {
            Ok(false) | Err(Trouble::Broken(_)) => coverage.expiring = Some(BTreeSet::new()),
            _ => coverage.expiring.iter_mut().for_each(|covered| covered.retain(|one| owners.contains(one))),
        });
        let pause = self.guard_marks(policies, marks, orphans).await;
        let proven = match written {
            Ok(_) if owners.is_empty() => Ok(()),
            Ok(_) => self.prove(expiry, policies).await,
            Err(trouble) => Err(trouble),
        };
        let must_retry = match &proven {
            Ok(()) => false,
            Err(Trouble::Broken(_)) => !owners.is_empty(),
            Err(Trouble::Unknown(_)) => true,
        };
        self.coverage.send_modify(|coverage| match proven {
            Ok(()) => {
                coverage.expiring = Some(owners);
                coverage.expiry_trouble = None;
            }
            Err(Trouble::Broken(why)) => {
                coverage.expiring = Some(BTreeSet::new());
                coverage.expiry_trouble = Some(why);
            }
            Err(Trouble::Unknown(failure)) => {
                coverage.expiry_trouble = Some(format!("it cannot be checked: {failure}"))
            }
        });
        if must_retry { pause.min(RETRY_AFTER) } else { pause }
    }

    async fn guard_marks(&mut self, policies: &[CleanupPolicy], marks: &Rule, orphans: &Rule) -> Duration {
        let links: BTreeSet<OwnerLink> = policies.iter().flat_map(compiled::links).collect();
        self.coverage.send_modify(|coverage| coverage.keep_only(&links));
        let enforced = async {
            if !self.write(marks).await? && !links.is_empty() {
                // Until the rule is loaded again, only policies that were never compiled have a guard.
                let at_work: Vec<_> = policies.iter().filter(|policy| policy.is_guarded()).cloned().collect();
                let covered = self.covered_by_the_fallback(&at_work).await;
                self.coverage.send_modify(|coverage| coverage.set_links(covered, None));
            }
            self.write(orphans).await?;
            self.prove(marks, policies).await?;
            self.prove(orphans, policies).await
        };
        match enforced.await {
            Ok(()) => {
                let spared = self.spare_the_slower_rules(policies).await;
                self.coverage.send_modify(|coverage| coverage.set_links(links, None));
                spared
                    .inspect_err(|failure| debug!("the slower admission rules stay on: {failure}"))
                    .map_or(RETRY_AFTER, |()| LOOK_EVERY)
            }
            Err(Trouble::Broken(why)) => {
                debug!("the admission rules are not compiled: {why}");
                self.written.retain(|name, _| *name == compiled::EXPIRY);
                for policy in policies.iter().filter(|policy| is_compiled(policy)) {
                    // If this fails the policy keeps its label, and so does not count as covered.
                    let _ = self.label(policy, None).await;
                }
                let covered = self.covered_by_the_fallback(policies).await;
                self.coverage.send_modify(|coverage| coverage.set_links(covered, Some(why)));
                if policies.iter().any(CleanupPolicy::needs_a_guard) { RETRY_AFTER } else { LOOK_EVERY }
            }
            Err(Trouble::Unknown(failure)) => {
                debug!("cannot check the admission rules: {failure}");
                let way_out = if failure.is_transient() { String::new() } else { format!("; {REINSTALL}") };
                let why = format!("the admission rules cannot be checked: {failure}{way_out}");
                self.coverage.send_modify(|coverage| coverage.trouble = Some(why));
                if failure.is_transient() { RETRY_AFTER / 5 } else { RETRY_AFTER }
            }
        }
    }

    /// A shipped object, provided that all but the collector's own fields are as shipped.
    async fn read(&self, of: &str, name: &str) -> Result<Value, Trouble> {
        let broken = |what: &str| Trouble::Broken(format!("the {of} {name} {what}; {REINSTALL}"));
        let found: Value = self.cluster.read(&kind(of), "", name).await?.ok_or_else(|| broken("is missing"))?;
        let is_shipped = |shipped: &Value| {
            shipped["kind"] == of
                && shipped["metadata"]["name"] == name
                && drift::is_same(&drift::shipped_part(&found), &shipped["spec"])
        };
        if !compiled::admission().iter().any(is_shipped) {
            return Err(broken("is not as this version ships it, as `tether doctor` shows"));
        }
        Ok(found)
    }

    /// Gives `object` these fields, unless it has them.
    async fn set(&self, of: &str, object: &Value, fields: &Value) -> Result<(), Failure> {
        if has(object, fields) {
            return Ok(());
        }
        // A merge patch would keep what someone else has added inside a field.
        let set = |(field, value)| json!({"op": "add", "path": format!("/spec/{field}"), "value": value});
        let patch: Value = fields.as_object().into_iter().flatten().map(set).collect();
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        self.cluster.json::<IgnoredAny>(&Call::object(&kind(of), "", name).json_patch(&patch)).await.map(drop)
    }

    /// Writes `rule`. Returns whether the server had it already, or had the version that this process wrote before.
    async fn write(&mut self, rule: &Rule) -> Result<bool, Trouble> {
        let policy = self.read(POLICY, rule.name).await?;
        let binding = self.read(BINDING, rule.name).await?;
        let is_there = |rule: &Rule| has(&policy, &rule.policy) && has(&binding, &rule.binding);
        let before = self.written.get(rule.name).filter(|(before, _)| is_there(before));
        let is_intact = before.is_some() || is_there(rule);
        let is_proven = before.is_some_and(|(before, is_proven)| *is_proven && before == rule);
        if !is_intact && self.written.contains_key(rule.name) {
            info!(rule = rule.name, "an admission rule was reset or changed, and is written again");
        }
        // The binding goes first, so that a policy that is proven to be loaded has its binding too.
        for (of, object, fields) in [(BINDING, &binding, &rule.binding), (POLICY, &policy, &rule.policy)] {
            self.set(of, object, fields).await.map_err(|failure| match failure {
                failure if failure.is_transient() && is_intact => Trouble::Unknown(failure),
                failure => Trouble::Broken(format!("the {of} {} cannot be written: {failure}; {REINSTALL}", rule.name)),
            })?;
        }
        self.written.insert(rule.name, (rule.clone(), is_proven));
        Ok(is_intact)
    }

    /// Waits until the API server refuses a dry run that only this version of `rule` refuses.
    async fn prove(&mut self, rule: &Rule, policies: &[CleanupPolicy]) -> Result<(), Trouble> {
        let (Some((_, is_proven @ false)), Some(policy)) = (self.written.get_mut(rule.name), policies.first()) else {
            return Ok(());
        };
        let patch = json!({"metadata": {"annotations": {PROBE: rule.digest}}});
        let probe = Call::object(&policy_kind(), "", &policy.name_any()).query("dryRun", "All").merge_patch(&patch);
        let began = Instant::now();
        while !*is_proven {
            match self.cluster.json::<IgnoredAny>(&probe).await {
                Err(failure) if failure.is_denied_by(rule.name) => *is_proven = true,
                // Another rule may object to the dry run for as long as this one does not come first.
                Ok(_) | Err(Failure::Denied(_)) if began.elapsed() < PROBE_FOR => sleep(PROBE_EVERY).await,
                Ok(_) => {
                    return Err(Trouble::Broken(format!(
                        "the API server does not enforce the {POLICY} {}; turn its admission plugin of that name on",
                        rule.name
                    )));
                }
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(())
    }

    async fn spare_the_slower_rules(&self, policies: &[CleanupPolicy]) -> Result<(), Failure> {
        for policy in policies.iter().filter(|policy| !is_compiled(policy)) {
            self.label(policy, Some("true")).await?;
        }
        let held = self.cluster.read::<Value>(&kind(BINDING), "", HELD).await?;
        if let Some(held) = held { self.set(BINDING, &held, &compiled::held_binding()).await } else { Ok(()) }
    }

    async fn label(&self, policy: &CleanupPolicy, value: Option<&str>) -> Result<(), Failure> {
        let patch = json!({"metadata": {"uid": policy.metadata.uid, "labels": {names::COMPILED: value}}});
        let call = Call::object(&policy_kind(), "", &policy.name_any()).merge_patch(&patch);
        self.cluster.json::<IgnoredAny>(&call).await.map(drop)
    }

    /// The labels that `policy-label` guards. It may be an earlier release's, so only its binding is compared.
    async fn covered_by_the_fallback(&self, policies: &[CleanupPolicy]) -> BTreeSet<OwnerLink> {
        let read = async |of| self.cluster.read::<Value>(&kind(of), "", FALLBACK).await.ok().flatten();
        let is_enforced =
            read(POLICY).await.is_some() && read(BINDING).await.is_some_and(|b| drift::denies_everywhere(&b));
        let covered = policies.iter().filter(|policy| is_enforced && !is_compiled(policy));
        covered.map(|policy| OwnerLink::Uid(policy.spec.label.clone())).collect()
    }
}
