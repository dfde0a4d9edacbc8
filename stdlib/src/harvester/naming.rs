//! The names that Harvester takes.

use std::fmt::{self, Display};
use std::str::FromStr;

use hl_engine::{known, parsed_from_text};

/// One label of a host name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plain(pub String);

impl FromStr for Plain {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let allowed = text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if allowed && (1..=63).contains(&text.len()) && text.trim_matches('-') == text || !known(text) {
            return Ok(Self(text.to_owned()));
        }
        Err(format!(
            "`{text}` is not a valid name: use up to 63 lower-case letters, digits and `-`, with no `-` at either end"
        ))
    }
}

impl Display for Plain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

parsed_from_text!(Plain, "a name");

/// A host's whole name, in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostName(pub String);

impl FromStr for HostName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        match name.split('.').all(|label| label.parse::<Plain>().is_ok()) {
            true => Ok(Self(name)),
            false => Err(format!("`{text}` is not a host's name")),
        }
    }
}

parsed_from_text!(HostName, "a host's name");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_would_break_a_corefile_is_a_name() {
        assert_eq!("Rancher.Lan.".parse(), Ok(HostName("rancher.lan".to_owned())));
        for text in ["", ".", "a..b", "a b", "a\n}", "a#b", "-a.b", "é.lan", "https://a"] {
            assert!(text.parse::<HostName>().is_err(), "{text}");
        }
    }
}
