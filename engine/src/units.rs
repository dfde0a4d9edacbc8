//! Sizes and durations, parsed where they enter.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use crate::parsed_from_text;

const UNITS: [(char, u64); 4] = [('T', 1 << 40), ('G', 1 << 30), ('M', 1 << 20), ('K', 1 << 10)];

/// A number of bytes, written like `512M`, `4G`, `4Gi` or `1.5 GiB`. Every unit is a power of 1024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("`{text}` is not a size: write a number and a unit, such as \"512M\" or \"4G\"");
        let (number, unit) = text.trim().split_at(text.trim().find(char::is_alphabetic).ok_or_else(invalid)?);
        let unit = unit.to_ascii_uppercase();
        let names = |letter: char| matches!(unit.strip_prefix(letter), Some("" | "B" | "I" | "IB"));
        let factor = match UNITS.iter().find(|(letter, _)| names(*letter)) {
            Some((_, factor)) => *factor,
            None if unit == "B" => 1,
            None => return Err(invalid()),
        };
        let bytes = number.trim_end().parse::<f64>().map_err(|_| invalid())? * factor as f64;
        // Beyond 2^53 a float no longer counts single bytes.
        if (0.0..=2f64.powi(53)).contains(&bytes) { Ok(Self(bytes as u64)) } else { Err(invalid()) }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, factor)| self.0 > 0 && self.0.is_multiple_of(*factor)) {
            Some((letter, factor)) => write!(f, "{}{letter}", self.0 / factor),
            None => write!(f, "{}B", self.0),
        }
    }
}

parsed_from_text!(Size, "a size");

/// A length of time, written like `500ms`, `30s`, `5m` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    /// Keeps a deadline within what a clock can hold.
    const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

    /// A whole number of seconds.
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(text) {
            Ok(duration) if duration <= Self::LONGEST => Ok(Self(duration)),
            Ok(_) => Err(format!("`{text}` is longer than a year")),
            Err(_) => Err(format!("`{text}` is not a duration: write a number and a unit, such as \"30s\" or \"5m\"")),
        }
    }
}

impl Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

parsed_from_text!(Span, "a duration");

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn sizes_read_as_people_write_them() {
        for (text, bytes) in [("4G", 4 << 30), ("4gi", 4 << 30), ("1.5 GiB", 3 << 29), ("512MB", 1 << 29), ("7B", 7)] {
            assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
        }
        for text in ["", "4096", "G", "2 gigs", "-1G", "1e3G", "99999999T", "4é"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_needs_a_unit_and_a_sane_length() {
        assert_eq!("1h 30m".parse(), Ok(Span::seconds(5400)));
        assert!("30".parse::<Span>().is_err());
        assert!("900000000000years".parse::<Span>().is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_size_survives_printing(count in 0..8192u64, shift in 0..=40u32) {
            let size = Size(count << shift);
            prop_assert_eq!(size.to_string().parse(), Ok(size));
        }

        #[test]
        fn no_text_panics(text in "[0-9.]{0,25} ?\\PC{0,3}") {
            let _ = (text.parse::<Size>(), text.parse::<Span>());
        }
    }
}
