//! When a kind has been unreadable for long enough that the owners who never used it may finish without it.

use std::time::Duration;

use crate::model::Origin;

/// How a list failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListFailure {
    Forbidden,
    TimedOut,
    Other,
}

/// Whether `tries` failures in a row over the time `span`, the last of them this one, are more than a hiccup.
pub fn is_lasting(origin: Origin, failure: ListFailure, tries: u32, span: Duration) -> bool {
    let (enough_tries, enough_seconds) = match (failure, origin) {
        // An API server that has just started forbids everything until it has loaded the roles.
        (ListFailure::Forbidden, _) => (2, 2),
        (ListFailure::TimedOut, Origin::Aggregated) => (1, 0),
        (ListFailure::TimedOut, Origin::Custom) => (2, 0),
        (_, Origin::BuiltIn) => (5, 60),
        _ => (5, 3),
    };
    tries >= enough_tries && span >= Duration::from_secs(enough_seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_in_kind_is_waited_for_longest() {
        let lasts = |origin, failure, tries, seconds| is_lasting(origin, failure, tries, Duration::from_secs(seconds));
        assert!(
            !lasts(Origin::BuiltIn, ListFailure::Other, 100, 59) && lasts(Origin::BuiltIn, ListFailure::Other, 5, 60)
        );
        assert!(!lasts(Origin::Custom, ListFailure::Other, 4, 59) && lasts(Origin::Custom, ListFailure::Other, 5, 3));
        assert!(
            !lasts(Origin::BuiltIn, ListFailure::Forbidden, 9, 1)
                && lasts(Origin::BuiltIn, ListFailure::Forbidden, 2, 2)
        );
    }
}
