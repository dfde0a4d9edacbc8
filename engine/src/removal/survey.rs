//! Decides, without I/O, what becomes of each entry that a command would like to remove.

use std::collections::{HashMap, HashSet};

use crate::Key;
use crate::state::{Entry, Origin};

#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    /// What may go. Nothing else does, not even along with its container.
    pub candidates: HashSet<Key>,
    pub spare_data: bool,
    /// What was asked to go and would not, with the reason.
    pub refused: HashMap<Key, String>,
    /// The containers that would be in the ledger if they existed, unlike a host that is only connected to.
    pub resources: HashSet<Key>,
}

impl Scope {
    pub fn of<'a>(candidates: impl IntoIterator<Item = &'a Entry>, spare_data: bool) -> Self {
        let candidates = candidates.into_iter().map(|entry| entry.key().clone()).collect();
        Self { candidates, spare_data, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Remove,
    /// It goes when what it is inside does.
    Implied,
    /// It is not the stack's to remove.
    Left(String),
    /// It cannot go now, and the stack still owns it.
    Held(String),
    /// The same, for the sake of data.
    Spared(String),
}

impl Fate {
    pub fn goes(&self) -> bool {
        self.reason().is_none()
    }

    /// Why it stays.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Remove | Self::Implied => None,
            Self::Left(reason) | Self::Held(reason) | Self::Spared(reason) => Some(reason),
        }
    }
}

pub(super) struct Survey {
    /// Oldest first.
    pub entries: Vec<Entry>,
    pub scope: Scope,
    /// One for each candidate.
    fates: HashMap<Key, Fate>,
}

impl Survey {
    pub fn new(entries: Vec<Entry>, scope: Scope) -> Self {
        let mut survey = Self { entries, scope, fates: HashMap::new() };
        let mut withdrawn = HashMap::new();
        loop {
            survey.fates = survey.own_fates(&withdrawn);
            let dying = survey.dying();
            let implied =
                dying.iter().filter(|key| survey.scope.candidates.contains(key) && !withdrawn.contains_key(*key));
            survey.fates.extend(implied.map(|key| (key.clone(), Fate::Implied)));
            let objections = survey.objections(&dying, &withdrawn);
            if objections.is_empty() {
                return survey;
            }
            withdrawn.extend(objections);
        }
    }

    pub fn fate(&self, key: &Key) -> Option<&Fate> {
        self.fates.get(key)
    }

    /// The candidates, oldest first.
    pub fn with_fates(&self) -> impl Iterator<Item = (&Entry, &Fate)> {
        self.entries.iter().filter_map(|entry| Some((entry, self.fate(entry.key())?)))
    }

    /// What to show before removing, each with whether data goes with it. What is implied shows only if it is
    /// data, or was declared to be kept.
    pub fn doomed(&self) -> Vec<(&Entry, bool)> {
        let mut with_data = HashSet::new();
        let mut doomed = Vec::new();
        for entry in super::order::dependants_first(&self.entries).into_iter().filter(|it| self.goes(it.key())) {
            let (identity, implied) = (&entry.identity, self.fate(entry.key()) == Some(&Fate::Implied));
            let holds_data = identity.holds_data || with_data.contains(entry.key());
            if holds_data && implied {
                with_data.extend(&identity.inside);
            }
            if !implied || identity.holds_data || identity.is_kept() {
                doomed.push((entry, holds_data));
            }
        }
        doomed
    }

    fn goes(&self, key: &Key) -> bool {
        self.fate(key).is_some_and(Fate::goes)
    }

    fn own_fates(&self, withdrawn: &HashMap<Key, Fate>) -> HashMap<Key, Fate> {
        let stays_by_fingerprint: HashMap<_, _> =
            self.entries.iter().filter_map(|it| it.fingerprint.as_ref().zip(it.identity.stays.as_ref())).collect();
        let fate = |entry: &Entry| {
            let by_another_route = || stays_by_fingerprint.get(entry.fingerprint.as_ref()?).copied();
            match (entry.identity.stays.as_ref().or_else(by_another_route), self.scope.refused.get(entry.key())) {
                (Some(reason), _) => Fate::Left(reason.clone()),
                (None, _) if entry.origin == Origin::Found => Fate::Left("it was there before".to_owned()),
                (None, Some(reason)) => Fate::Held(reason.clone()),
                (None, None) => Fate::Remove,
            }
        };
        let candidates = self.entries.iter().filter(|entry| self.scope.candidates.contains(entry.key()));
        candidates.map(|it| (it.key().clone(), withdrawn.get(it.key()).cloned().unwrap_or_else(|| fate(it)))).collect()
    }

    /// All that would go along with its containers, candidate or not.
    fn dying(&self) -> HashSet<Key> {
        let recorded: HashSet<&Key> = self.entries.iter().map(Entry::key).collect();
        let never_made = |key: &Key| self.scope.resources.contains(key) && !recorded.contains(key);
        let mut dying = HashSet::new();
        loop {
            let goes = |key: &Key| self.goes(key) || dying.contains(key);
            let more: Vec<Key> = (self.entries.iter().map(|entry| &entry.identity))
                .filter(|it| !dying.contains(&it.key) && it.inside.iter().any(goes))
                .filter(|it| it.inside.iter().all(|key| goes(key) || never_made(key)))
                .map(|it| it.key.clone())
                .collect();
            if more.is_empty() {
                return dying;
            }
            dying.extend(more);
        }
    }

    /// What is set to go and must not, given what stays.
    fn objections(&self, dying: &HashSet<Key>, withdrawn: &HashMap<Key, Fate>) -> HashMap<Key, Fate> {
        let mut objections = HashMap::new();
        let mut object = |key: &Key, fate: Fate| {
            if self.goes(key) {
                objections.entry(key.clone()).or_insert(fate);
            }
        };
        for entry in &self.entries {
            let (identity, key) = (&entry.identity, entry.key());
            let needed = || format!("{} needs it", identity.label);
            match self.fate(key) {
                Some(Fate::Spared(_)) => identity.links().for_each(|link| object(link, Fate::Spared(needed()))),
                Some(fate) if fate.goes() => {
                    let spared = |key: &Key| matches!(withdrawn.get(key), Some(Fate::Spared(_)));
                    if self.scope.spare_data && identity.holds_data {
                        object(key, Fate::Spared("it holds data, which goes only with --delete-data".to_owned()));
                    } else if identity.inside.iter().any(spared) {
                        object(key, Fate::Spared("it is inside something that stays for the sake of data".to_owned()));
                    }
                }
                Some(_) if !withdrawn.contains_key(key) && !identity.is_kept() => {}
                _ => {
                    let containers = identity.inside.iter().filter(|_| dying.contains(key));
                    containers.chain(&identity.needs).for_each(|link| object(link, Fate::Held(needed())));
                }
            }
        }
        objections
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::state::Phase;
    use crate::{Identity, Label};

    /// `host/file` is keyed under `host`.
    pub fn key(name: &str) -> Key {
        name.split_once('/').map_or_else(|| Key::new("thing", name), |(root, name)| key(root).child("thing", name))
    }

    pub fn made(name: &str, inside: &[&str], needs: &[&str]) -> Entry {
        let identity = Identity::new(key(name), Label::new(name))
            .inside(inside.iter().copied().map(key))
            .needs(needs.iter().copied().map(key));
        Entry::new(identity, Origin::Made, Phase::Settled, serde_json::Value::Null)
    }

    fn with(mut entry: Entry, change: fn(Identity) -> Identity) -> Entry {
        entry.identity = change(entry.identity);
        entry
    }

    fn only(names: &[&str]) -> Scope {
        Scope { candidates: names.iter().copied().map(key).collect(), spare_data: true, ..Scope::default() }
    }

    fn listed(entries: &[Entry], scope: Scope) -> Vec<String> {
        let name = |(entry, data): (&Entry, bool)| format!("{}{}", entry.identity.label, if data { "!" } else { "" });
        Survey::new(entries.to_vec(), scope).doomed().into_iter().map(name).collect()
    }

    fn destroyed(entries: &[Entry]) -> Vec<String> {
        listed(entries, Scope::of(entries, false))
    }

    fn group() -> Vec<Entry> {
        let machines = [made("a", &[], &[]), made("b", &[], &[])];
        machines.into_iter().chain([made("group", &["a", "b"], &[]), made("member", &["group"], &["b"])]).collect()
    }

    fn group_with_data() -> Vec<Entry> {
        group().into_iter().chain([with(made("volume", &["group"], &[]), |it| it.holds_data(true))]).collect()
    }

    #[test]
    fn what_dies_with_its_container_is_not_removed_on_its_own() {
        assert_eq!(destroyed(&group()), ["b", "a"]);
    }

    #[test]
    fn a_member_leaves_before_its_machine_is_pruned() {
        assert_eq!(listed(&group_with_data(), only(&["b", "member"])), ["member", "b"]);
    }

    #[test]
    fn what_was_found_stays_and_what_was_put_inside_it_goes() {
        let mut entries = group();
        entries[0].origin = Origin::Found;
        assert_eq!(destroyed(&entries), ["group", "b"]);
    }

    #[test]
    fn an_older_entry_goes_before_a_newer_one_that_it_needs() {
        assert_eq!(destroyed(&[made("old", &[], &["new"]), made("new", &[], &[])]), ["old", "new"]);
    }

    #[test]
    fn a_container_that_was_never_made_keeps_nothing_alive() {
        let entries = [made("a", &[], &[]), made("group", &["a", "b"], &[])];
        assert_eq!(destroyed(&entries), ["group", "a"]);
        assert_eq!(listed(&entries, Scope { resources: [key("b")].into(), ..Scope::of(&entries, false) }), ["a"]);
    }

    #[test]
    fn what_is_still_declared_keeps_its_container_and_what_it_needs() {
        let entries = [made("a", &[], &[]), made("b", &[], &[]), made("c", &["a"], &["b"]), made("d", &["a"], &[])];
        assert_eq!(listed(&entries, only(&["a", "b", "d"])), ["d"]);
    }

    #[test]
    fn what_is_declared_to_be_kept_keeps_what_it_needs() {
        assert!(
            destroyed(&[made("space", &[], &[]), with(made("app", &[], &["space"]), |it| it.keep(true))]).is_empty()
        );
    }

    #[test]
    fn destroy_singles_out_data_at_any_depth() {
        assert_eq!(destroyed(&group_with_data()), ["volume!", "b!", "a!"]);
    }

    #[test]
    fn data_keeps_all_that_it_lives_on_whole() {
        let entries = group_with_data();
        assert!(listed(&entries, Scope::of(&entries, true)).is_empty());
    }

    #[test]
    fn what_is_inside_a_container_that_refused_goes_on_its_own() {
        let entries = [made("a", &[], &[]), made("b", &["a"], &[])];
        let refused = HashMap::from([(key("a"), "it is in use".to_owned())]);
        assert_eq!(listed(&entries, Scope { refused, ..Scope::of(&entries, false) }), ["b"]);
    }
}
