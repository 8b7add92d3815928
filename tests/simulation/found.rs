//! Shrunk histories that have found a fault. They outlast changes to the generator.

use crate::Case;
use crate::history::Mark::{ByName, ControlledBy, Finalized, Held, Keep, KeepDependents, Label, Select};
use crate::history::Setting;
use crate::history::Step::{self, *};
use crate::server::resources::Resource;
use crate::world::Kind;
use crate::world::Name::{
    ConfigMap, ConfigMapInWork, Preview, Secret, SecretInPreview, Team, TenantA, TenantInWork, Widget, Work,
};

/// Each history. One with failing requests is also played with the failures later, because a request more or less would
/// otherwise move them away from the fault.
pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (title, steps) in histories() {
        let has_failures = steps.iter().any(|step| matches!(step, Fail { .. }));
        for shift in 0..if has_failures { 6 } else { 1 } {
            let shifted = |step: &Step| match *step {
                Fail { after, count, lost } => Fail { after: after + shift, count, lost },
                _ => step.clone(),
            };
            cases.push(Case { title: format!("\"{title}\" +{shift}"), steps: steps.iter().map(shifted).collect() });
        }
    }
    cases
}

fn histories() -> Vec<(&'static str, Vec<Step>)> {
    vec![
        (
            "the finalizer comes off after a failed read of an owner whose record is final",
            vec![
                Create(Team, vec![Select(true)]),
                Create(Secret, vec![Label(Team)]),
                Wait(1100),
                Fail { after: 2, count: 20, lost: false },
                Policy(Kind::Team, Setting::Deleted, true),
                Wait(220),
            ],
        ),
        (
            "a child is not blamed while its parent is there",
            vec![
                Create(Team, vec![Select(true)]),
                Create(Widget, vec![ByName(Team), Held]),
                Create(ConfigMap, vec![ControlledBy(Widget), Held]),
                Create(Secret, vec![ByName(Team)]),
                Wait(1100),
                Delete(Team),
                Wait(429),
                Mark(Team, vec![KeepDependents(true)]),
            ],
        ),
        (
            "a release ends a blocked cleanup, also if a write hears of it before the watch does",
            vec![
                Latency(40),
                Create(Work, vec![]),
                Create(TenantInWork, vec![Finalized, Select(true)]),
                Mark(Work, vec![ByName(TenantInWork)]),
                Create(ConfigMap, vec![Label(TenantInWork)]),
                Create(ConfigMapInWork, vec![Keep(0)]),
                Delete(TenantInWork),
                Ambush(vec![]),
                BrokenRelease(TenantInWork),
            ],
        ),
        (
            "a late answer to a write does not hide a release",
            vec![
                Create(Preview, vec![Select(true)]),
                Pause(true),
                Wait(145),
                Delete(Preview),
                Wait(6),
                BrokenRelease(Preview),
            ],
        ),
        (
            "a blocker that has ended leaves the record, also if the answer to its write was lost",
            vec![
                Create(Preview, vec![]),
                Create(Team, vec![Select(true)]),
                Create(SecretInPreview, vec![ByName(Team), Held]),
                Force(Preview),
                Wait(4173),
                Delete(Team),
                Wait(22),
                Fail { after: 2, count: 20, lost: false },
                Wait(11131),
                Fail { after: 1, count: 5, lost: true },
                Wait(3960),
            ],
        ),
        (
            "an owner that went under `Report` is not swept because its end was noted under `Enforce`",
            vec![
                Create(Work, vec![Select(true)]),
                Mark(Work, vec![Label(Work)]),
                Create(Widget, vec![Label(Work)]),
                Wait(42),
                Policy(Kind::Namespace, Setting::Report, true),
                Wait(4208),
                Fail { after: 0, count: 20, lost: false },
                Delete(Work),
                Wait(5857),
                Policy(Kind::Namespace, Setting::Report, false),
                Wait(437),
            ],
        ),
        (
            "a sweep that is tried again stops if its policy has lost its guard meanwhile",
            vec![
                Create(Work, vec![]),
                Create(TenantInWork, vec![Select(true)]),
                Create(Secret, vec![Label(TenantInWork)]),
                Crash(27),
                Wait(50),
                Fail { after: 6, count: 5, lost: true },
                Force(TenantInWork),
                Wait(5636),
                Unguard(true),
            ],
        ),
        (
            "a watch that still shows a released owner does not open its record again",
            vec![
                Create(Work, vec![]),
                Create(TenantA, vec![Select(true)]),
                Create(TenantInWork, vec![Select(true)]),
                Mark(TenantA, vec![Label(TenantInWork)]),
                Lag(Resource::Of(Kind::Tenant), true),
                Wait(4452),
                Fail { after: 3, count: 2, lost: true },
                Crash(1263),
                Delete(TenantInWork),
                Policy(Kind::Tenant, Setting::Report, true),
                Wait(5966),
                Policy(Kind::Tenant, Setting::Report, false),
                Wait(3443),
            ],
        ),
    ]
}
