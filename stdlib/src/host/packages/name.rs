//! A package as a playbook names it.

use std::fmt::{self, Display};
use std::str::FromStr;

use hl_engine::parsed_from_text;

/// A name, with or without a version. A version that ends in `*` stands for all that begin so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub(super) name: String,
    pub(super) version: Option<String>,
}

impl FromStr for Package {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, version) = text.split_once('=').map_or((text, None), |(name, version)| (name, Some(version)));
        let made_of = |text: &str, signs: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
        };
        // To apt, a `-` at the end means "remove".
        if made_of(name, "+-.:_")
            && !name.ends_with('-')
            && version.is_none_or(|it| made_of(it.trim_end_matches('*'), "+-.:~_^"))
        {
            return Ok(Self { name: name.to_owned(), version: version.map(str::to_owned) });
        }
        Err(format!("`{text}` is not a package: write NAME or NAME=VERSION, one for each item"))
    }
}

impl Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, "={version}"))
    }
}

parsed_from_text!(Package, "a package");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_but_a_package_gets_to_apt() {
        for text in ["", "-o", "a b", "vim-", "a=", "a=1;x", "./a.deb", "vim*"] {
            assert!(text.parse::<Package>().is_err(), "{text}");
        }
    }
}
