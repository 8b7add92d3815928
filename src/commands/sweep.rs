//! The plan of `tether sweep`: whose orphans go. Each owner's are then one [`Removal`].

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use jiff::Timestamp;

use super::remove::Removal;
use crate::collect::Collector;
use crate::model::{Object, Uid};
use crate::plan::{Case, Selection, Sweeper};

pub struct Request<'a> {
    /// If there are any, only these owners.
    pub uids: &'a [String],
    pub unknown: bool,
    pub older_than: Option<Duration>,
    /// Only owners in this namespace, and those whose objects are all in it.
    pub namespace: Option<&'a str>,
}

#[derive(Default)]
pub struct Sweep {
    pub removals: Vec<Removal>,
    /// How many other owners have findings.
    pub passed_over: usize,
    /// The owners whose policy's delay has not passed, with its end if that is known.
    pub delayed: Vec<(String, Option<Timestamp>)>,
    /// The UIDs that were asked for, and that nothing carries.
    pub unused: Vec<String>,
    /// Why `unknown` could not be honoured.
    pub doubt: Option<String>,
}

fn name(case: &Case) -> String {
    let uid = &case.rules.owner;
    case.record.as_ref().map_or_else(|| uid.to_string(), |record| format!("{} ({uid})", record.owner.reference()))
}

/// `alive` are the UIDs whose owner was found, and `doubt` says why others may exist although they were not.
pub async fn plan(
    collector: &Collector,
    request: &Request<'_>,
    cases: Vec<Case>,
    (alive, doubt): (&BTreeSet<Uid>, Option<&str>),
) -> anyhow::Result<Sweep> {
    if let Some(uid) = request.uids.iter().find(|uid| alive.contains(uid.as_str())) {
        bail!("the owner {uid} is alive, so nothing was deleted; delete the owner itself, or `tether release` it");
    }
    let carried: HashSet<&str> = cases.iter().map(Case::owner_uid).collect();
    let unused = request.uids.iter().filter(|uid| !carried.contains(uid.as_str())).cloned().collect();
    let mut sweep = Sweep { unused, ..Sweep::default() };
    let now = collector.cluster.now();
    let newest = request.older_than.map(|age| now.checked_sub(age).unwrap_or(Timestamp::MIN));
    let sweeper = match request {
        Request { uids: [_, ..], .. } => Sweeper::Named { doubt },
        Request { unknown: true, .. } => Sweeper::Unknown { newest, doubt },
        _ => Sweeper::Person,
    };
    for mut case in cases.into_iter().filter(|case| request.covers(case)) {
        match case.select(sweeper, &collector.policies(), now) {
            Selection::Take(grounds, lateness) => {
                if let Some(lateness) = lateness {
                    case.rules.lateness = lateness;
                    let objects: Vec<Arc<Object>> = case.objects().cloned().collect();
                    case.plan = collector.plan(&case.rules, &objects).await;
                }
                if case.plan.has_work(&case.rules) {
                    let owner = name(&case);
                    let record = case.evidence().cloned();
                    sweep.removals.push(Removal {
                        owner,
                        record,
                        grounds: *grounds,
                        rules: case.rules,
                        plan: case.plan,
                    });
                    continue;
                }
            }
            Selection::Doubt { why, needs_owner_kind } if !request.uids.is_empty() => {
                let hint = if needs_owner_kind { "; pass --owner-kind to say where it would be" } else { "" };
                bail!("the owner {} may be alive, so nothing was deleted: {why}{hint}", name(&case));
            }
            Selection::Doubt { why, .. } => sweep.doubt = Some(why),
            Selection::Wait(until) if case.plan.has_work(&case.rules) => {
                sweep.delayed.push((name(&case), until));
                continue;
            }
            Selection::Wait(_) | Selection::Leave => {}
        }
        sweep.passed_over += usize::from(case.findings().next().is_some());
    }
    Ok(sweep)
}

impl Request<'_> {
    fn covers(&self, case: &Case) -> bool {
        let is_in = |only: &str| {
            case.owner_name().is_some_and(|owner| owner.namespace == only)
                || case.objects().all(|o| *o.namespace == *only)
        };
        (self.uids.is_empty() || self.uids.iter().any(|uid| uid == case.owner_uid()))
            && self.namespace.is_none_or(is_in)
    }
}
