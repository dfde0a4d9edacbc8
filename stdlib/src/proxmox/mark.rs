//! Whose a thing is: a line at the end of its description, the one thing that a clone can be given from the start.

use hl_engine::Mark;
use serde::{Deserialize, Serialize};

use super::names::Vmid;

const LEAD: &str = "Managed by hl: ";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    #[serde(flatten)]
    pub mark: Mark,
    /// What the playbook calls it.
    pub name: String,
    /// A copy inherits the description, and this gives it away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vmid: Option<Vmid>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    /// It is still as its source was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
}

impl Stamp {
    pub fn new(mark: &Mark, name: &str, vmid: Option<Vmid>) -> Self {
        Self { mark: mark.clone(), name: name.to_owned(), vmid, adopted: false, fresh: false }
    }

    /// The stamp in the description of the thing with this id, or with none.
    pub fn read(description: &str, vmid: Option<Vmid>) -> Option<Self> {
        let stamp = |line: &str| serde_json::from_str::<Self>(line.trim().strip_prefix(LEAD)?).ok();
        description.lines().filter_map(stamp).find(|stamp| stamp.vmid == vmid)
    }

    pub fn is(&self, mark: &Mark, name: &str) -> bool {
        self.mark.id == mark.id && self.name == name
    }

    /// A description with this as its only stamp.
    pub fn below(&self, description: &str) -> String {
        let line = format!("{LEAD}{}", serde_json::to_string(self).unwrap_or_default());
        format!("{}\n\n{line}", prose(description)).trim_start().to_owned()
    }
}

/// What people wrote in a description.
pub fn prose(description: &str) -> String {
    let lines = description.lines().map(str::trim_end).filter(|line| !line.trim_start().starts_with(LEAD));
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// For people to filter by. Tags can be reverted by a rollback, so they prove nothing.
pub fn tag(mark: &Mark) -> String {
    format!("hl-{}", mark.stack.to_lowercase())
}

/// Starts the names of the files that a stack puts on a storage.
pub fn file_prefix(mark: &Mark) -> String {
    format!("hl-{}-", &crate::digest::digest(&mark.id)[..10])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_stamp_is_found_below_any_text_and_never_on_a_copy(text in "(\\PC{0,8}[ \r\n]{0,2}|Managed by hl: \\{\n){0,5}") {
            let stamp = Stamp::new(&Mark { stack: "s".to_owned(), id: "1".to_owned() }, "web", Some(Vmid(100)));
            let description = stamp.below(&text);
            prop_assert_eq!(Stamp::read(&description, Some(Vmid(101))), None);
            prop_assert_eq!(prose(&description), prose(&text));
            prop_assert_eq!(stamp.below(&description), description.clone());
            prop_assert_eq!(Stamp::read(&format!("{description}\nmore\n"), Some(Vmid(100))), Some(stamp));
        }
    }
}
