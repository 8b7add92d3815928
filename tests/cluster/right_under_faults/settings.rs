//! What an administrator does to all seeds at once: pausing, and changing a policy.

use super::Run;
use super::model::TEAM;
use crate::support::*;

fn pause() -> Value {
    object(API, "Safeguard", "", "pause").with(json!({"spec": {"paused": true}}))
}

/// Each change lasts longer than the collector may take to notice it.
pub fn change(run: &Run, second: u32) {
    match second % 43 {
        15 => drop(run.admin.create(pause())),
        23 => run.admin.delete(&pause()),
        _ => {}
    }
    match second % 47 {
        7 => drop(run.admin.patch(&TEAM.resource(), json!({"spec": {"mode": "Report"}}))),
        15 => drop(run.admin.patch(&TEAM.resource(), json!({"spec": {"mode": "Enforce"}}))),
        26 => run.admin.delete(&TEAM.resource()),
        34 => drop(run.admin.create(TEAM.resource())),
        _ => {}
    }
    if second % 43 == 15 {
        run.faults.count("settings: pauses");
    }
    if matches!(second % 47, 7 | 26) {
        run.faults.count("settings: a policy turned to Report or deleted");
    }
}

pub fn restore(run: &Run) {
    run.admin.try_delete(&pause());
    run.admin.try_create(TEAM.resource());
    run.admin.patch(&TEAM.resource(), json!({"spec": {"mode": "Enforce"}}));
}
