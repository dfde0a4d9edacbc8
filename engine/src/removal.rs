//! Removes a stack's resources from the ledger alone, in the order that their links give.

use std::collections::{HashMap, HashSet};

use crate::event::{Outcome, TaskKind};
use crate::state::{Entry, Origin};
use crate::{Cx, Key, Label, Removal, Result};

/// Something that is about to be removed.
#[derive(Debug)]
pub struct Doomed {
    /// What it is.
    pub label: Label,
    /// Whether someone's data goes with it.
    pub holds_data: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum Fate<'a> {
    Remove,
    /// It goes when what it is inside does.
    Implied,
    Stay(&'a str),
}

pub(crate) fn destroy(cx: &Cx, confirm: impl FnOnce(&[Doomed]) -> Result<()>) -> Result<()> {
    let stack = cx.run.stack()?;
    let entries = stack.entries();
    let fates = fates(&entries);
    let doomed = order(&entries, &fates);

    let listed: Vec<Doomed> = (doomed.iter())
        .map(|entry| Doomed { label: entry.identity.label.clone(), holds_data: holds_data(entry, &entries) })
        .collect();
    if !listed.is_empty() {
        confirm(&listed)?;
    }

    cx.run.block_on(async {
        for entry in &doomed {
            let asked = cx.run.library.remover(entry)?.may_remove(cx, entry).await;
            asked.map_err(|error| error.settled().context(format!("cannot remove {}", describe(entry))))?;
        }
        for entry in &doomed {
            remove(cx, entry).await?;
            let implied = entries.iter().filter(|other| fates[&other.identity.key] == Fate::Implied);
            stack.forget(&entry.identity.key, &implied.map(|other| &other.identity).collect::<Vec<_>>())?;
        }
        Ok(())
    })?;

    for entry in &entries {
        if let Fate::Stay(reason) = fates[&entry.identity.key] {
            cx.note(format!("{} stays: {reason}", describe(entry)));
        }
    }
    stack.delete(fates.values().any(|fate| matches!(fate, Fate::Stay(_))))
}

async fn remove(cx: &Cx, entry: &Entry) -> Result<()> {
    cx.run.about_to_change()?;
    let task = cx.begin(TaskKind::Resource, &entry.identity.label);
    let remover = cx.run.library.remover(entry)?;
    let removal = task.cx.retry(crate::driver::PATIENCE, async || remover.remove(&task.cx, entry).await).await;
    match removal.map_err(|error| task.fail(error))? {
        Removal::Gone => task.finish(Outcome::Removed, &[]),
        Removal::Kept(reason) => {
            task.finish(Outcome::Unchanged, &[]);
            cx.note(format!("{} stays: {reason}", describe(entry)));
        }
    }
    Ok(())
}

fn describe(entry: &Entry) -> String {
    let Label { target, title } = &entry.identity.label;
    target.as_ref().map_or_else(|| title.clone(), |target| format!("{title} on {target}"))
}

fn holds_data(entry: &Entry, entries: &[Entry]) -> bool {
    let within = |other: &&Entry| other.identity.inside.contains(&entry.identity.key);
    entry.identity.holds_data || entries.iter().filter(within).any(|other| other.identity.holds_data)
}

fn fates<'a>(entries: &'a [Entry]) -> HashMap<&'a Key, Fate<'a>> {
    let own_fate = |entry: &'a Entry| match (&entry.identity.stays, entry.origin) {
        (Some(reason), _) => Fate::Stay(reason),
        (None, Origin::Found) => Fate::Stay("it was there before"),
        (None, Origin::Made) => Fate::Remove,
    };
    let mut fates: HashMap<&Key, Fate> = entries.iter().map(|entry| (&entry.identity.key, own_fate(entry))).collect();
    loop {
        let goes = |key: &Key| matches!(fates.get(key), Some(Fate::Remove | Fate::Implied));
        let implied: Vec<&Key> = (entries.iter().map(|entry| &entry.identity))
            .filter(|it| fates[&it.key] != Fate::Implied && !it.inside.is_empty() && it.inside.iter().all(goes))
            .map(|it| &it.key)
            .collect();
        if implied.is_empty() {
            return fates;
        }
        fates.extend(implied.into_iter().map(|key| (key, Fate::Implied)));
    }
}

/// Newest first, except that an entry always comes before what it needs or is inside.
fn order<'a>(entries: &'a [Entry], fates: &HashMap<&Key, Fate>) -> Vec<&'a Entry> {
    fn visit<'a>(
        entry: &'a Entry,
        dependants: &HashMap<&Key, Vec<&'a Entry>>,
        seen: &mut HashSet<&'a Key>,
        ordered: &mut Vec<&'a Entry>,
    ) {
        if seen.insert(&entry.identity.key) {
            for dependant in dependants.get(&entry.identity.key).into_iter().flatten() {
                visit(dependant, dependants, seen, ordered);
            }
            ordered.push(entry);
        }
    }

    let mut dependants: HashMap<&Key, Vec<&Entry>> = HashMap::new();
    for entry in entries.iter().rev() {
        for key in entry.identity.needs.iter().chain(&entry.identity.inside) {
            dependants.entry(key).or_default().push(entry);
        }
    }
    let (mut seen, mut ordered) = (HashSet::new(), Vec::new());
    entries.iter().rev().for_each(|entry| visit(entry, &dependants, &mut seen, &mut ordered));
    ordered.retain(|entry| fates[&entry.identity.key] == Fate::Remove);
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Identity;
    use crate::state::Phase;

    fn key(name: &str) -> Key {
        Key::new("thing", name)
    }

    fn entry(name: &str, origin: Origin, inside: &[&str], needs: &[&str]) -> Entry {
        let identity = Identity::new(key(name), Label::new(name))
            .inside(inside.iter().copied().map(key))
            .needs(needs.iter().copied().map(key));
        Entry { identity, origin, phase: Phase::Settled, record: serde_json::Value::Null }
    }

    fn removed(entries: &[Entry]) -> Vec<&str> {
        order(entries, &fates(entries)).iter().map(|entry| entry.identity.label.title.as_str()).collect()
    }

    #[test]
    fn what_dies_with_its_container_is_not_removed_on_its_own() {
        let entries = [
            entry("a", Origin::Made, &[], &[]),
            entry("b", Origin::Made, &[], &[]),
            entry("group", Origin::Made, &["a", "b"], &[]),
            entry("member", Origin::Made, &["group"], &["b"]),
        ];
        assert_eq!(removed(&entries), ["b", "a"]);
    }

    #[test]
    fn what_was_found_stays_and_what_was_put_inside_it_goes() {
        let entries = [
            entry("a", Origin::Found, &[], &[]),
            entry("b", Origin::Made, &[], &[]),
            entry("group", Origin::Made, &["a", "b"], &[]),
        ];
        assert_eq!(removed(&entries), ["group", "b"]);
    }

    #[test]
    fn an_older_entry_goes_before_a_newer_one_that_it_needs() {
        let entries = [entry("old", Origin::Made, &[], &["new"]), entry("new", Origin::Made, &[], &[])];
        assert_eq!(removed(&entries), ["old", "new"]);
    }
}
