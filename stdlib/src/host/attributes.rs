//! A path's mode, owner and group.

use std::fmt::{self, Display};
use std::str::FromStr;

use hl_engine::{Change, parsed_from_text};

/// Permission bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    /// What other users may not read could hold secrets that hl knows nothing of, and so cannot mask.
    pub(super) fn is_public(self) -> bool {
        self.0 & 0o004 != 0
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bits = u32::from_str_radix(text, 8).ok().filter(|bits| *bits <= 0o7777 && !text.starts_with('+'));
        bits.map(Self).ok_or_else(|| format!("`{text}` is not a mode: write it in octal, such as \"0640\""))
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04o}", self.0)
    }
}

parsed_from_text!(Mode, "an octal mode");

/// What is declared of a path besides its content. What is not declared is left as it is.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub mode: Option<Mode>,
    pub owner: Option<String>,
    pub group: Option<String>,
}

impl Attributes {
    pub(super) fn changes(&self, found: &Status) -> [Option<Change>; 3] {
        let by_name_or_id = |field, declared: &Option<String>, [id, name]: [&String; 2]| {
            Change::between(field, name, declared.as_ref().filter(|declared| *declared != id))
        };
        [
            Change::between("mode", found.mode, self.mode),
            by_name_or_id("owner", &self.owner, [&found.uid, &found.owner]),
            by_name_or_id("group", &self.group, [&found.gid, &found.group]),
        ]
    }

    /// Fills what is not declared from what was there, for a file that is replaced by a new one.
    pub(super) fn over(&self, found: Option<&Status>) -> Self {
        Self {
            mode: self.mode.or(found.map(|found| found.mode)).or(Some(Mode(0o644))),
            owner: self.owner.clone().or(found.map(|found| found.uid.clone())),
            group: self.group.clone().or(found.map(|found| found.gid.clone())),
        }
    }

    /// For `hl_set_attributes`. Given fewer than five digits, chmod keeps a directory's setgid bit.
    pub(super) fn arguments(&self) -> [String; 3] {
        [self.mode.map(|mode| format!("0{mode}")), self.owner.clone(), self.group.clone()]
            .map(Option::unwrap_or_default)
    }
}

#[derive(Clone, Debug)]
pub struct Status {
    pub mode: Mode,
    uid: String,
    gid: String,
    owner: String,
    group: String,
}

impl Status {
    /// Reads `SIZE MODE UID GID OWNER GROUP`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let [_, mode, uid, gid, owner, group] = text.splitn(6, ' ').collect::<Vec<_>>()[..] else { return None };
        let [uid, gid, owner, group] = [uid, gid, owner, group].map(str::to_owned);
        Some(Self { mode: mode.parse().ok()?, uid, gid, owner, group })
    }
}
