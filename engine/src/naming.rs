//! Finds the entry that a name on the command line means.

use crate::state::Entry;
use crate::{Error, Result};

const MOST_LISTED: usize = 10;

/// Takes the entry's whole label, its title, or its bare name; a machine wins over what is named after it.
pub(crate) fn find<'a>(entries: &'a [Entry], name: &str) -> Result<Option<&'a Entry>> {
    let rank = |entry: &Entry| {
        let (label, key) = (&entry.identity.label, entry.key());
        let spellings = [key.to_string(), label.to_string(), label.title.clone()];
        let bare = || (key.names().last() == Some(name)).then(|| spellings.len() + key.names().count());
        spellings.iter().position(|spelling| spelling == name).or_else(bare)
    };
    let best = entries.iter().filter_map(rank).min();
    match entries.iter().filter(|entry| best.is_some() && rank(entry) == best).collect::<Vec<_>>().as_slice() {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        several => {
            let keys: Vec<String> = several.iter().take(MOST_LISTED).map(|entry| entry.key().to_string()).collect();
            Err(Error::usage(format!("`{name}` could mean any of {} things", several.len()))
                .detail("they are", keys.join("\n"))
                .hint("give one of those in full, in quotes"))
        }
    }
}

/// All that is on the host or cluster of this name.
pub(crate) fn on<'a>(entries: &'a [Entry], name: &str) -> Vec<&'a Entry> {
    let is_on =
        |entry: &&Entry| [entry.identity.label.target.as_deref(), entry.key().names().next()].contains(&Some(name));
    entries.iter().filter(is_on).collect()
}

pub(crate) fn unknown(entries: &[Entry], name: &str) -> Error {
    Error::usage(format!("the stack has nothing named `{name}`"))
        .suggest(name, entries.iter().flat_map(|entry| entry.key().names()))
        .hint("`hl status -v` lists what it has")
}
