//! The ledger: a journal of JSON lines that records what a stack made and how to reach it again.
//!
//! The first line is the format. Each later line changes one thing, and counts only once its line break is written,
//! so a torn last write is simply dropped. The file is rewritten when most of its lines are outdated.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::concealed::ConcealedValue;
use super::private;
use super::secrets::Secrets;
use super::store::{LEDGER, SECRETS};
use super::withheld::Withheld;
use crate::{Context as _, Error, Identity, Key, Record, Result};

const FORMAT: u32 = 1;

/// Whether the stack may remove a thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Made,
    Found,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// A change was about to be made, and may or may not have been.
    Intended,
    Settled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(flatten)]
    pub identity: Identity,
    pub origin: Origin,
    pub phase: Phase,
    pub record: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// The `ensure` that declared it. That declares it only when something is wrong, and mentions it all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ensured_by: Option<String>,
}

impl Entry {
    pub fn new(identity: Identity, origin: Origin, phase: Phase, record: Value) -> Self {
        Self { identity, origin, phase, record, fingerprint: None, ensured_by: None }
    }

    pub fn key(&self) -> &Key {
        &self.identity.key
    }

    pub fn record<R: Record>(&self) -> Result<R> {
        R::deserialize(&self.record).context(format!("cannot read the ledger's entry for {}", self.identity.key))
    }
}

/// The playbook that a stack belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub path: String,
    pub digest: String,
}

impl Owner {
    pub fn is_same(&self, other: &Self) -> bool {
        self.path == other.path || self.digest == other.digest
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "most lines are the large one, and none is kept")]
pub(crate) enum Line {
    Owner(Owner),
    /// The remembered ones.
    Variables(Map<String, Value>),
    /// All that the last run had.
    LastVariables(Map<String, Value>),
    Outputs(BTreeMap<String, ConcealedValue>),
    Put(Entry),
    Forget(Key),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub owner: Option<Owner>,
    pub variables: Map<String, Value>,
    pub last_variables: Map<String, Value>,
    pub outputs: BTreeMap<String, ConcealedValue>,
    /// With the rank of their first appearance.
    entries: HashMap<Key, (usize, Entry)>,
    /// What has ever been inside each key.
    tenants: HashMap<Key, BTreeSet<Key>>,
    pub withheld: Withheld,
    lines: usize,
    torn: bool,
}

impl Contents {
    /// Both files of the stack in `dir`. The secrets are written first, so they are read last.
    pub fn read(dir: &Path) -> Result<(Option<Self>, Option<Secrets>)> {
        let path = dir.join(LEDGER);
        let (content, secrets) = (private::read_if_present(&path)?, Secrets::read(&dir.join(SECRETS))?);
        let withheld = secrets.as_ref().map(|secrets| secrets.withheld.clone()).unwrap_or_default();
        Ok((content.map(|content| Self::parse(&path, &content, withheld)).transpose()?, secrets))
    }

    fn parse(path: &Path, content: &[u8], withheld: Withheld) -> Result<Self> {
        private::check_format(path, content, FORMAT)?;
        let mut contents = Self { torn: !content.ends_with(b"\n"), withheld, ..Self::default() };
        let mut lines = content.split_inclusive(|byte| *byte == b'\n').zip(1..).skip(1).peekable();
        while let Some((line, number)) = lines.next() {
            // After a power cut, a file system may show zeros where it never got to write.
            if lines.peek().is_none() && (contents.torn || line.contains(&0)) {
                contents.torn = true;
                break;
            }
            let line = contents.withheld.decode(line);
            contents.apply(line.ok_or_else(|| private::damaged(path, format!("see line {number}")))?);
        }
        Ok(contents)
    }

    pub fn entry(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(key).map(|(_, entry)| entry)
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        let mut ranked: Vec<_> = self.entries.values().collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, entry)| entry.clone()).collect()
    }

    pub fn inside(&self, container: &Key) -> Vec<Key> {
        let still_there = |key: &&Key| self.entry(key).is_some_and(|entry| entry.identity.inside.contains(container));
        self.tenants.get(container).into_iter().flatten().filter(still_there).cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.variables.is_empty() && self.outputs.is_empty()
    }

    /// What is withheld may no longer be needed, or still be in the clear in an older line.
    fn is_outdated(&self) -> bool {
        self.torn || !self.withheld.is_empty() || self.lines > 2 * self.entries.len() + 16
    }

    fn holds(&self, line: &Line) -> bool {
        match line {
            Line::Owner(owner) => self.owner.as_ref() == Some(owner),
            Line::Variables(variables) => self.variables == *variables,
            Line::LastVariables(variables) => self.last_variables == *variables,
            Line::Outputs(outputs) => self.outputs == *outputs,
            Line::Put(entry) => self.entry(&entry.identity.key) == Some(entry),
            Line::Forget(key) => self.entry(key).is_none(),
        }
    }

    fn apply(&mut self, line: Line) {
        self.lines += 1;
        match line {
            Line::Owner(owner) => self.owner = Some(owner),
            Line::Variables(variables) => self.variables = variables,
            Line::LastVariables(variables) => self.last_variables = variables,
            Line::Outputs(outputs) => self.outputs = outputs,
            Line::Put(entry) => {
                for container in &entry.identity.inside {
                    self.tenants.entry(container.clone()).or_default().insert(entry.key().clone());
                }
                let rank = self.entries.get(&entry.identity.key).map_or(self.lines, |(rank, _)| *rank);
                self.entries.insert(entry.identity.key.clone(), (rank, entry));
            }
            Line::Forget(key) => drop(self.entries.remove(&key)),
        }
    }

    fn compact(&self) -> Result<Vec<u8>> {
        let lines = (self.owner.clone().map(Line::Owner).into_iter())
            .chain([Line::Variables(self.variables.clone()), Line::LastVariables(self.last_variables.clone())])
            .chain([Line::Outputs(self.outputs.clone())])
            .chain(self.entries().into_iter().map(Line::Put));
        let mut content = format!("{{\"format\":{FORMAT}}}\n").into_bytes();
        for line in lines {
            content.extend(self.withheld.encode(&line)?);
        }
        Ok(content)
    }
}

/// A ledger that is open for writing, by the holder of the stack's lock.
pub(crate) struct Ledger {
    path: PathBuf,
    /// A plan has none, and keeps what it writes in memory.
    file: Option<File>,
    pub contents: Contents,
    /// Set once a write fails, since a line after half a line would damage the file.
    broken: Option<Error>,
}

impl Ledger {
    /// `found` is what [`Contents::read`] found at `path`.
    pub fn open(path: PathBuf, found: Option<Contents>) -> Result<Self> {
        let contents = match found {
            Some(contents) if !contents.is_outdated() => contents,
            outdated => {
                let outdated = outdated.unwrap_or_default();
                let content = outdated.compact()?;
                private::replace(&path, &content)?;
                Contents::parse(&path, &content, outdated.withheld.used_in(&content))?
            }
        };
        let file = private::options().append(true).open(&path).context(format!("cannot open {}", path.display()))?;
        Ok(Self { path, file: Some(file), contents, broken: None })
    }

    pub fn in_memory(path: PathBuf, found: Option<Contents>) -> Self {
        Self { path, file: None, contents: found.unwrap_or_default(), broken: None }
    }

    /// Writes nothing if nothing would change. All is flushed to disk but a settled entry, which the next run
    /// would observe again.
    pub fn write(&mut self, line: Line) -> Result<()> {
        if let Some(error) = &self.broken {
            return Err(error.clone());
        }
        if self.contents.holds(&line) {
            return Ok(());
        }
        if let Some(file) = &mut self.file {
            let durable = !matches!(&line, Line::Put(entry) if entry.phase == Phase::Settled);
            let written = file.write_all(&self.contents.withheld.encode(&line)?);
            let flushed = written.and_then(|()| if durable { file.sync_data() } else { Ok(()) });
            private::written(&self.path, flushed).inspect_err(|error| self.broken = Some(error.clone()))?;
        }
        self.contents.apply(line);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;

    use super::*;
    use crate::Label;

    fn put(name: u8, record: impl Into<Value>) -> Line {
        let identity = Identity::new(Key::new("thing", name), Label::new(name));
        Line::Put(Entry::new(identity, Origin::Made, Phase::Settled, record.into()))
    }

    fn open(path: &Path) -> Result<Ledger> {
        Ledger::open(path.to_owned(), Contents::read(path.parent().unwrap())?.0)
    }

    fn lines() -> impl Strategy<Value = Vec<Line>> {
        let forget = (0..4u8).prop_map(|name| Line::Forget(Key::new("thing", name)));
        prop::collection::vec(
            prop_oneof![(0..4u8, "(?s).{0,8}").prop_map(|(name, text)| put(name, text)), forget],
            0..30,
        )
    }

    #[test]
    fn a_damaged_or_newer_file_is_refused_and_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("ledger.jsonl");
        for (content, complaint) in [
            ("{\"format\":2}\n", "has format 2"),
            ("{\"format\":1}\nnonsense\n{\"forget\":[]}\n", "see line 2"),
            ("", "does not begin with its format"),
        ] {
            fs::write(&path, content).unwrap();
            assert!(open(&path).err().unwrap().to_string().contains(complaint), "{content}");
            assert_eq!(fs::read_to_string(&path).unwrap(), content);
        }
    }

    #[test]
    fn it_grows_with_resources_and_not_with_runs() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("ledger.jsonl");
        for run in 0..100 {
            open(&path).unwrap().write(put(0, run)).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap().lines().count() <= 20);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

        #[test]
        fn cut_anywhere_it_holds_the_whole_lines_and_takes_more(lines in lines(), cut in any::<prop::sample::Index>()) {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("ledger.jsonl");
            let size = || fs::metadata(&path).unwrap().len() as usize;
            let mut ledger = open(&path).unwrap();
            let mut history = vec![(size(), Vec::new())];
            for line in lines {
                ledger.write(line).unwrap();
                history.push((size(), ledger.contents.entries()));
            }
            let length = history[0].0 + cut.index(size() - history[0].0 + 1);
            ledger.file.unwrap().set_len(length as u64).unwrap();

            let mut expected = history.into_iter().rfind(|(size, _)| *size <= length).unwrap().1;
            let Line::Put(last) = put(9, "after the cut") else { unreachable!() };
            open(&path).unwrap().write(Line::Put(last.clone())).unwrap();
            expected.push(last);
            prop_assert_eq!(open(&path).unwrap().contents.entries(), expected);
        }
    }
}
