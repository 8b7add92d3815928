//! Deletes the records that have had their time, and closes those of vanished owners that have left nothing.

use std::collections::HashMap;

use futures::future::join_all;
use tracing::{debug, info, warn};

use super::Controller;
use crate::api::{Record, TetherStatus};
use crate::lifecycle::cleanup::Listing;
use crate::lifecycle::{Progress, State};
use crate::plan::{Rules, Tidy, tidy};

/// How many records share one round of lists.
const AT_ONCE: usize = 1000;

impl Controller {
    pub(super) async fn tidy_records(&self) {
        let policies = self.collector.policies();
        let protection = self.collector.protection();
        let now = self.now();
        let records = self.all_records();
        let mut by_name: HashMap<String, Vec<&Record>> = HashMap::new();
        records.iter().for_each(|record| by_name.entry(record.owner.reference()).or_default().push(record));
        let mut due = Vec::new();
        for (record, namesakes) in by_name.values().flat_map(|namesakes| namesakes.iter().map(move |r| (*r, namesakes)))
        {
            let uid = &record.owner_uid;
            let is_owner = self.owner(uid).is_some_and(|now| policies.governing(&now, &protection).is_some());
            let Some(tidy) = tidy(record, namesakes, (self.sweep.record_ttl, self.sweep.grace), now) else { continue };
            if is_owner || self.index.has(uid) || self.orders.contains(uid) {
                continue;
            }
            let rules = Rules::for_orphans(record, namesakes, (self.sweep.grace, now), &policies, &protection);
            if !self.nominees(&rules).iter().any(|object| rules.need_record(record, object)) {
                // Without the record, a name in a kind that the policy lacks would be one that was never seen.
                let policy = if tidy == Tidy::Delete && rules.goes_by_name() { None } else { policies.behind(record) };
                due.push((record, tidy, rules.within(policy.as_deref())));
            }
        }
        for chunk in due.chunks(AT_ONCE) {
            let is_clear =
                join_all(chunk.iter().map(|(record, _, rules)| self.is_clear(record, rules)).collect::<Vec<_>>()).await;
            let clear: Vec<_> = chunk.iter().zip(is_clear).filter(|(_, is_clear)| *is_clear).collect();
            for few in clear.chunks(32) {
                // A record is deleted like anything else: not while all is paused.
                if !self.collector.read_safeguards().await.is_ok_and(|safeguards| safeguards.pause.is_none()) {
                    return;
                }
                join_all(few.iter().map(|((record, tidy, _), _)| self.tidy(record, *tidy)).collect::<Vec<_>>()).await;
            }
        }
    }

    /// Whether consistent lists show that nothing needs `record`.
    async fn is_clear(&self, record: &Record, rules: &Rules) -> bool {
        let needed = record.status.kinds.iter().filter(|seen| rules.kinds.includes(&seen.id())).cloned().collect();
        let listed =
            self.collector.list_for(rules, Listing { kinds: rules.kinds.clone(), needed, is_routine: true }).await;
        listed.is_ok_and(|listed| {
            listed.unread.is_empty() && !listed.objects.iter().any(|o| rules.need_record(record, o))
        })
    }

    async fn tidy(&self, record: &Record, tidy: Tidy) {
        let close = |status: &mut TetherStatus| {
            let progress = Progress { remaining: 0, blockers: Vec::new(), ..Progress::of(status) };
            if !status.phase.is_final() {
                State::Collected(progress.cut_off()).show(status, self.now());
            }
        };
        let result = match tidy {
            Tidy::Delete => self.collector.cluster.delete_record(record).await,
            Tidy::Close => self.write(record, close).await.map(drop),
        };
        let owner = record.owner.reference();
        match (result, tidy) {
            (Ok(()), Tidy::Delete) => debug!(owner, "the record has expired"),
            (Ok(()), Tidy::Close) => info!(owner, "nothing is left of the vanished owner"),
            (Err(failure), _) if failure.is_transient() => debug!(owner, "cannot tidy the record: {failure}"),
            (Err(failure), _) => warn!(owner, "cannot tidy the record: {failure}"),
        }
    }
}
