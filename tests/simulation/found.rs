//! Shrunk histories that have found a fault in the core. They outlast changes to the generator.

use crate::history::Mark::{ByName, ControlledBy, Held, KeepDependents, Label, Select};
use crate::history::Setting;
use crate::history::Step::{self, *};
use crate::world::Kind;
use crate::world::Name::{ConfigMap, Secret, Team, Widget};

pub fn histories() -> Vec<(&'static str, Vec<Step>)> {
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
    ]
}
