//! Ids, names and MACs, parsed where they enter. What passes is safe in a path and in a property string.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Deref;
use std::str::FromStr;

use hl_engine::parsed_from_text;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::config::text;

/// For an option where empty text means that it is not given, so that a variable can be passed straight in.
pub fn unless_empty<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Option<T>, D::Error> {
    match Value::deserialize(input)? {
        Value::String(text) if text.is_empty() => Ok(None),
        value => serde_json::from_value(value).map_err(D::Error::custom),
    }
}

/// The id of a VM, container or template. There is one space of them in a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Vmid(pub u32);

impl FromStr for Vmid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.parse().ok().filter(|id| (100..=999_999_999).contains(id));
        id.map(Self).ok_or_else(|| format!("`{text}` is not a guest's id, which is a number from 100 to 999999999"))
    }
}

impl<'de> Deserialize<'de> for Vmid {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        text(&Value::deserialize(input)?).parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for Vmid {
    fn schema_name() -> Cow<'static, str> {
        "Vmid".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "integer" })
    }
}

impl Display for Vmid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Declares a type of text that passes `test`, where `rule` says how to pass it.
macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $title:literal, $rule:literal, $test:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let test: fn(&str) -> bool = $test;
                if test(text) { Ok(Self(text.to_owned())) } else { Err(format!("`{text}` is not {}: {}", $title, $rule)) }
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        parsed_from_text!($name, $title);
    };
}

/// A letter or digit, and then more of those or of `others`.
fn is_word(text: &str, others: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

name!(GuestName, "a host name", "use up to 63 letters, digits, `-` and `.`", |text| {
    text.len() <= 63 && text.split('.').all(|label| is_word(label, "-") && !label.ends_with('-'))
});
name!(
    /// Of a node, storage, bridge or user.
    Name, "a name", "use letters, digits, `-`, `_` and `.`", |text| is_word(text, "-_.")
);
name!(PoolName, "a pool's name", "use letters, digits, `-`, `_` and `.`, and `/` to nest", |text| {
    text.split('/').all(|part| is_word(part, "-_."))
});
name!(Tag, "a tag", "use letters, digits, `_`, `+`, `.` and `-`", |text| { is_word(&text.replace('_', "0"), "+.-") });
name!(
    /// Of a snapshot or a job.
    ConfigId, "an identifier", "use 2 to 40 letters, digits, `-` and `_`, with a letter first", |text| {
        (2..=40).contains(&text.len()) && is_word(text, "-_") && !text.starts_with(|c: char| c.is_ascii_digit())
    }
);
name!(Volume, "a volume's id", "write it as Proxmox does, like \"local:backup/NAME\"", |text| {
    text.split_once(':').is_some_and(|(storage, rest)| is_word(storage, "-_.") && is_word(rest, "-_.+=:/"))
});

impl Volume {
    pub fn storage(&self) -> &str {
        self.split(':').next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mac(pub [u8; 6]);

impl FromStr for Mac {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (pairs, mut bytes) = (text.split([':', '-']).collect::<Vec<_>>(), [0; 6]);
        if pairs.iter().any(|pair| pair.len() != 2) || hex::decode_to_slice(pairs.concat(), &mut bytes).is_err() {
            return Err(format!("`{text}` is not a MAC like \"02:50:00:30:01:01\""));
        }
        if bytes[0] & 1 == 1 {
            return Err(format!("`{text}` is a multicast MAC; start yours with 02"));
        }
        Ok(Self(bytes))
    }
}

impl Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}

parsed_from_text!(Mac, "a MAC");

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_the_server_would_refuse_is_refused() {
        assert!("k8s-1.lan".parse::<GuestName>().is_ok() && "_a+b".parse::<Tag>().is_ok());
        assert!("pbs:backup/vm/100/2026-01-01T00:00:00Z".parse::<Volume>().is_ok());
        assert!(["", "a_b", "a-", "a..b", "é"].iter().all(|text| text.parse::<GuestName>().is_err()));
        assert!(["", "a=b", "a;b", "-a"].iter().all(|text| text.parse::<Tag>().is_err()));
        assert!(["99", "1000000000", "-1", "1.5", ""].iter().all(|text| text.parse::<Vmid>().is_err()));
        let macs = ["03:00:00:00:00:01", "02:00:00:00:00", "0:200:00:00:00:01", "02:00:00:00:00:é"];
        assert!(macs.iter().all(|text| text.parse::<Mac>().is_err()));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_mac_survives_printing_in_either_case(mut bytes in any::<[u8; 6]>()) {
            bytes[0] &= !1;
            prop_assert_eq!(Mac(bytes).to_string().to_uppercase().parse(), Ok(Mac(bytes)));
        }

        #[test]
        fn a_name_cannot_leave_its_place_in_a_path_or_a_property(text in "[a./,=?# %]{0,5}") {
            let is_harmless = !text.contains(['/', ',', '=', '?', '#', ' ', '%']) && !text.starts_with('.');
            prop_assert!(text.parse::<Name>().is_err() || is_harmless);
        }
    }
}
