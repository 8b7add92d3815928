use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::api::{Safeguard, SafeguardSpec};
use crate::model::Expires;
use crate::plan::fixtures::{at, object, policies, record};

const NOTICE: i64 = 10;

/// A policy whose owners expire after 100 s.
fn previews(limit: usize) -> Policies {
    let expiry = json!({"after": "100s", "notice": format!("{NOTICE}s"), "limit": limit});
    policies(&[json!({"owner": {"kind": "Namespace", "names": ["pr-*"]}, "expiry": expiry})])
}

struct Preview {
    owner: Object,
    record: Record,
    notices: Vec<i64>,
    deleted: Option<i64>,
}

impl Preview {
    fn new(name: &str) -> Self {
        let finalizers = [names::FINALIZER.to_owned()].into();
        let owner = Object { created: at(0), finalizers, ..object("Namespace", name, &[], &[]) };
        Self { record: record(&owner, 0, json!({})), owner, notices: Vec::new(), deleted: None }
    }

    fn live(&mut self, second: i64, policies: &Policies, paused: bool, ledger: &mut Ledger) {
        let now = at(second);
        let stored = [Safeguard::new("a", SafeguardSpec { paused, ..SafeguardSpec::default() })];
        let safeguards = &Safeguards::new(&SafeguardSpec::default(), &stored);
        let catalog = &Catalog::default();
        let step = next(Situation { owner: &self.owner, record: &self.record, policies, safeguards, catalog, now });
        let step = ledger.admit(&self.record, step, now);
        let status = &mut self.record.status;
        match step {
            Step::Rest(_) => {}
            Step::Wait { deadline, hold, .. } => {
                show(status, deadline, None);
                hold.iter().for_each(|hold| hold.show(&self.owner, status, now));
            }
            Step::Recheck(due) | Step::Notify(due) => {
                show(status, Some(due.at), Some(notice(&self.owner, &due, now).0));
                self.notices.push(second);
            }
            Step::Delete(_) => {
                ledger.count(&self.owner.uid, now);
                self.owner.deleted = Some(now);
                self.deleted = Some(second);
            }
        }
    }
}

#[test]
fn those_beyond_the_limit_wait_an_hour_and_get_a_notice_each() {
    let policies = previews(2);
    let mut ledger = Ledger::default();
    let mut all = ["pr-1", "pr-2", "pr-3", "pr-4", "pr-5"].map(Preview::new);
    for second in 0..7400 {
        all.iter_mut().for_each(|preview| preview.live(second, &policies, false, &mut ledger));
    }
    assert_eq!(all.each_ref().map(|preview| preview.deleted.unwrap()), [101, 101, 3712, 3712, 7323]);
    assert_eq!(all[4].notices, [90, 7312]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    /// Pauses and new deadlines, earlier and later, come at random seconds.
    #[test]
    fn an_owner_goes_a_whole_notice_after_the_last_change(
        changes in proptest::collection::btree_map(0..200i64, proptest::option::of(0..200i64), 0..8),
    ) {
        let policies = previews(20);
        let mut preview = Preview::new("pr-1");
        let mut ledger = Ledger::default();
        let mut deadline = 100;
        let mut undisturbed_since = 0;
        for second in 0..250 {
            let change = changes.get(&second);
            match change {
                Some(Some(new)) if *new != deadline => {
                    preview.owner.marks.expires = Some(Box::new(Expires::At(at(*new))));
                    deadline = *new;
                    undisturbed_since = second;
                }
                Some(None) => undisturbed_since = second + 1,
                _ => {}
            }
            preview.live(second, &policies, change == Some(&None), &mut ledger);
            if preview.deleted.is_some() {
                break;
            }
        }
        let warned = undisturbed_since.max(deadline - NOTICE);
        prop_assert_eq!(preview.notices.last(), Some(&warned));
        prop_assert_eq!(preview.deleted, Some(warned + NOTICE + 1));
    }
}
