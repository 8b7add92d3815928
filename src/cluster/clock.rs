//! The API server's time, as the `Date` headers of its answers show it. Creation and deletion times come from that
//! clock, so whatever is compared with them must too, however wrong this machine's clock is.
//!
//! The header has whole seconds, so the time given out may be up to a second and a round trip behind. The rules rely on
//! two things:
//!
//! - It is never ahead. So no wait ends early, and nothing that came after an owner's end passes for older.
//! - It is never behind the last answer. So nothing that was created before that request passes for newer.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use tokio::time::Instant;

use crate::model::after;

/// How fast two clocks may drift apart: a millisecond in this many.
const DRIFT: u32 = 10_000;

#[derive(Default)]
pub(super) struct ServerClock(Mutex<Option<Bounds>>);

/// The earliest and the latest that the server's time can have been at one instant.
#[derive(Clone, Copy)]
struct Bounds {
    at: Instant,
    earliest: Timestamp,
    latest: Timestamp,
}

impl Bounds {
    fn advanced_to(self, now: Instant) -> Self {
        let elapsed = now.saturating_duration_since(self.at);
        let drift = elapsed / DRIFT;
        Self { at: now, earliest: after(self.earliest, elapsed - drift), latest: after(self.latest, elapsed + drift) }
    }

    /// What both bounds allow. If they disagree, a clock has been set, and the newer ones count.
    fn narrowed_by(self, newer: Self) -> Self {
        let older = self.advanced_to(newer.at);
        let earliest = older.earliest.max(newer.earliest);
        let latest = older.latest.min(newer.latest);
        if earliest <= latest { Self { at: newer.at, earliest, latest } } else { newer }
    }
}

impl ServerClock {
    /// Takes in the headers that have just come in answer to a request from the time `sent`.
    pub fn observe(&self, sent: Instant, headers: &HeaderMap) {
        let date = headers.get(http::header::DATE).map(|date| DateTimeParser::new().parse_timestamp(date));
        let Some(Ok(date)) = date else { return };
        let seen =
            Bounds { at: Instant::now(), earliest: date, latest: after(date, Duration::from_secs(1) + sent.elapsed()) };
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *known = Some(known.map_or(seen, |known| known.narrowed_by(seen)));
    }

    /// The earliest that the server's time can be. Before any answer it is `local`, which this machine's clock shows.
    pub fn now(&self, local: Timestamp) -> Timestamp {
        match *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(bounds) => bounds.advanced_to(Instant::now()).earliest,
            None => local,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(at: Instant, earliest: i64, latest: i64) -> Bounds {
        let [earliest, latest] = [earliest, latest].map(|millis| Timestamp::from_millisecond(millis).unwrap());
        Bounds { at, earliest, latest }
    }

    #[test]
    fn the_time_is_that_of_the_last_answer_whatever_the_local_clock_shows() {
        let clock = ServerClock::default();
        let date = (http::header::DATE, "Thu, 01 Jan 1970 00:01:40 GMT".parse().unwrap());
        let sent = Instant::now();
        clock.observe(sent, &HeaderMap::from_iter([date]));
        let answered = Timestamp::from_second(100).unwrap();
        for local in [10_000, 100_999, 190_000] {
            let now = clock.now(Timestamp::from_millisecond(local).unwrap());
            assert!((answered..=after(answered, sent.elapsed())).contains(&now), "{now}");
        }
    }

    #[test]
    fn answers_narrow_the_bounds_until_a_clock_is_set() {
        let now = Instant::now();
        let narrowed = bounds(now, 5000, 6000).narrowed_by(bounds(now, 5700, 6700));
        assert_eq!([narrowed.earliest.as_millisecond(), narrowed.latest.as_millisecond()], [5700, 6000]);
        assert_eq!(narrowed.narrowed_by(bounds(now, 1000, 2000)).latest.as_millisecond(), 2000);
    }
}
