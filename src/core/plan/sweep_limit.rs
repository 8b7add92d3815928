//! How much one pass of the periodic sweep may delete.

use std::collections::HashMap;

use crate::api::Held;
use crate::model::Uid;

/// Fewer vanished owners than this never count as a mass disappearance.
const MASS: usize = 10;

/// The dependents of one owner that is gone.
#[derive(Clone, Debug)]
pub struct Orphans {
    pub owner: Uid,
    pub policy: String,
    pub count: usize,
    /// Whether the record was still `Active`: the owner vanished without a cleanup having begun.
    pub vanished: bool,
    /// Whether the grace has passed, and nothing else forbids collecting them.
    pub ripe: bool,
}

/// Decides for each owner that it concerns: `Ok` to collect now, or why to hold it for a person. `active` counts each
/// policy's `Active` records.
pub fn within_limit(
    mut orphans: Vec<Orphans>,
    active: &HashMap<String, usize>,
    limit: usize,
) -> Vec<(Uid, Result<(), Held>)> {
    let mut lost: HashMap<String, usize> = HashMap::new();
    for orphan in orphans.iter().filter(|orphan| orphan.vanished) {
        *lost.entry(orphan.policy.clone()).or_default() += 1;
    }
    lost.retain(|policy, lost| *lost >= MASS && *lost * 2 > active.get(policy).copied().unwrap_or_default());
    orphans.sort_by(|a, b| (a.count, &a.owner).cmp(&(b.count, &b.owner)));
    let mut left = limit;
    let decide = |orphan: Orphans| {
        let verdict = if orphan.vanished && lost.contains_key(&orphan.policy) {
            Err(Held::MassDisappearance)
        } else if !orphan.ripe {
            return None;
        } else {
            left.checked_sub(orphan.count).map(|rest| left = rest).ok_or(Held::SweepLimit)
        };
        Some((orphan.owner, verdict))
    };
    orphans.into_iter().filter_map(decide).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(counts: &[usize], active: usize, limit: usize) -> Vec<Result<(), Held>> {
        let orphans = |(i, count): (usize, &usize)| Orphans {
            owner: format!("{i:03}").into(),
            policy: "p".into(),
            count: *count,
            vanished: true,
            ripe: true,
        };
        let mut all =
            within_limit(counts.iter().enumerate().map(orphans).collect(), &[("p".into(), active)].into(), limit);
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all.into_iter().map(|(_, verdict)| verdict).collect()
    }

    #[test]
    fn whole_owners_go_smallest_first() {
        assert_eq!(verdicts(&[6, 4, 5, 1], 4, 10), [Err(Held::SweepLimit), Ok(()), Ok(()), Ok(())]);
    }

    #[test]
    fn the_brake_needs_ten_owners_and_more_than_half() {
        assert_eq!(verdicts(&[1; 9], 9, 100), [Ok(()); 9]);
        assert_eq!(verdicts(&[1; 10], 20, 100), [Ok(()); 10]);
        assert_eq!(verdicts(&[1; 10], 19, 100), [Err(Held::MassDisappearance); 10]);
    }
}
