//! A VM's name.

use std::fmt::{self, Display};
use std::str::FromStr;

use hl_engine::parsed_from_text;

/// Stricter than Multipass, since the name becomes a host name and a node's name.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct VmName(String);

impl VmName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for VmName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let allowed = text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if !allowed || text.len() > 63 || !text.starts_with(char::is_alphabetic) || text.ends_with('-') {
            return Err(format!(
                "`{text}` cannot name a VM: use up to 63 lower-case letters, digits and `-`, \
                 with a letter first and no `-` last"
            ));
        }
        if text == "primary" {
            return Err("`primary` cannot name a VM: Multipass would mount your home folder in it".to_owned());
        }
        Ok(Self(text.to_owned()))
    }
}

impl Display for VmName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

parsed_from_text!(VmName, "a VM's name");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_multipass_would_misread() {
        assert!("master-0".parse::<VmName>().is_ok());
        for text in ["", "primary", "--all", "a.b", "Master", "0a", "a-", "é", &"a".repeat(64)] {
            assert!(text.parse::<VmName>().is_err(), "{text}");
        }
    }
}
