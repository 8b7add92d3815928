//! The value of the annotation `kube-tether.dev/expires`.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expires {
    At(Timestamp),
    /// From the object's creation.
    After(Duration),
    Never,
    Unreadable,
    /// The key is written as a label.
    Label,
}

impl Expires {
    pub const FORMS: &str =
        "a time such as 2030-01-31T18:00:00Z, a date, a duration from creation such as 3d, or never";

    pub fn read(text: &str) -> Self {
        let text = text.trim();
        if text.eq_ignore_ascii_case("never") {
            return Self::Never;
        }
        if let Some(time) = text.parse().ok().or_else(|| end_of_day(text)) {
            return Self::At(time);
        }
        // A bare 0 may well be meant as "never".
        match humantime::parse_duration(text) {
            Ok(duration) if text != "0" => Self::After(duration),
            _ => Self::Unreadable,
        }
    }
}

/// A date lasts until its last second in UTC.
fn end_of_day(text: &str) -> Option<Timestamp> {
    // jiff would also take the date out of a time without a zone, and out of eight digits.
    if text.len() != "2030-01-31".len() {
        return None;
    }
    TimeZone::UTC.to_timestamp(text.parse::<Date>().ok()?.at(23, 59, 59, 0)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_time_a_date_a_duration_or_never() {
        let at = |time: &str| Expires::At(time.parse().unwrap());
        assert_eq!(Expires::read("2030-01-31T18:00:00+01:00"), at("2030-01-31T17:00:00Z"));
        assert_eq!(Expires::read(" 2030-01-31\n"), at("2030-01-31T23:59:59Z"));
        assert_eq!(Expires::read("1d12h"), Expires::After(Duration::from_hours(36)));
        assert_eq!(Expires::read("Never"), Expires::Never);
    }

    #[test]
    fn nothing_is_guessed() {
        for text in ["", "0", "3", "-1d", "false", "20300131", "1900000000", "2030-02-30", "2030-01-31T18:00:00"] {
            assert_eq!(Expires::read(text), Expires::Unreadable, "{text}");
        }
    }
}
