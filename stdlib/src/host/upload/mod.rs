//! A copy on the host of a directory on this machine.

mod source;
mod transfer;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hl_engine::{Change, Cx, Diff, Error, Identity, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};

use self::source::{Item, ROOT};
use super::attributes::Status;
use super::claims::{Claim, Wanted};
use super::path::{Found, Kind, Place};
use super::{Attributes, Host, Job, Reach};

const MOST_CHANGES_SHOWN: usize = 20;

pub struct Upload {
    host: Host,
    path: String,
    items: BTreeMap<String, Item>,
    /// The mode is for files alone.
    pub attributes: Attributes,
    /// Removes what it once uploaded and the source no longer has.
    pub purge: bool,
    pub keep: bool,
}

/// What the host has under a name.
#[derive(Debug)]
enum Present {
    Directory(Status),
    File(Status, String),
    Link(String),
    Special,
}

impl Present {
    /// See [`Item::kind`].
    fn kind(&self) -> &'static str {
        match self {
            Self::Directory(_) => "directory",
            Self::File(..) => "file",
            Self::Link(_) => "link",
            Self::Special => "special",
        }
    }
}

pub struct UploadState {
    root: Found,
    present: BTreeMap<String, Present>,
    /// What uploads have made, or this one will, with the kind of each.
    made: BTreeMap<String, String>,
    /// Those of them that `purge` removes.
    stale: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub struct UploadRecord {
    reach: Reach,
    root: Place,
    made: BTreeSet<String>,
    /// What each was made as. Another kind of thing under its name is someone else's.
    #[serde(default)]
    kinds: BTreeMap<String, String>,
}

fn path_in(root: &Place, name: &str) -> String {
    format!("{}{}", root.path, &name[ROOT.len()..])
}

fn is_declared(cx: &Cx, root: &Place, name: &str) -> bool {
    Wanted::at(cx, &root.machine, &path_in(root, name)).is_some()
}

/// What has to be done about one name.
#[derive(Debug, PartialEq, Eq)]
enum Step {
    Add,
    Replace,
    SetAttributes,
    Discard,
}

impl Upload {
    pub fn new(host: &Host, source: &Path, path: String) -> Result<Self> {
        let items = source::read(source)?;
        Ok(Self { host: host.clone(), path, items, attributes: Attributes::default(), purge: false, keep: false })
    }

    /// What is declared of an item. A directory gets its mode once, when it is made.
    fn attributes_of(&self, item: &Item) -> Attributes {
        let mode = if let Item::File { mode, .. } = item { self.attributes.mode.or(Some(*mode)) } else { None };
        Attributes { mode, ..self.attributes.clone() }
    }

    fn step(&self, name: &str, item: &Item, state: &UploadState) -> Result<Option<Step>> {
        let differs = |status: &Status| self.attributes_of(item).changes(status).iter().any(Option::is_some);
        Ok(match (item, state.present.get(name)) {
            (_, None) => Some(Step::Add),
            (Item::Directory(_), Some(Present::Directory(status))) => {
                (state.made.contains_key(name) && differs(status)).then_some(Step::SetAttributes)
            }
            (Item::File { digest, .. }, Some(Present::File(_, found))) if digest != found => Some(Step::Replace),
            (Item::File { .. }, Some(Present::File(status, _))) => differs(status).then_some(Step::SetAttributes),
            (Item::Link(target), Some(Present::Link(found))) => (target != found).then_some(Step::Replace),
            (_, Some(present)) => {
                let what = match present {
                    Present::Directory(_) => "a directory",
                    Present::File(..) => "a file",
                    Present::Link(_) => "a link",
                    Present::Special => "a device, pipe or socket",
                };
                return Err(Error::new(format!("{}{} is {what}, unlike its source", self.path, &name[ROOT.len()..]))
                    .hint("hl does not replace it; move it away first"));
            }
        })
    }

    /// What earlier runs made that is still there, and what this one will make.
    fn made(&self, recorded: Option<&UploadRecord>, present: &BTreeMap<String, Present>) -> BTreeMap<String, String> {
        let mut made = BTreeMap::new();
        for (name, found) in present {
            let Some(record) = recorded.filter(|record| record.made.contains(name)) else { continue };
            let kind = record.kinds.get(name).map(String::as_str).or_else(|| self.items.get(name).map(Item::kind));
            if kind.is_none_or(|kind| kind == found.kind()) {
                made.insert(name.clone(), found.kind().to_owned());
            }
        }
        let missing = self.items.iter().filter(|(name, _)| !present.contains_key(*name));
        made.extend(missing.map(|(name, item)| (name.clone(), item.kind().to_owned())));
        made
    }

    /// In an order in which they can be taken.
    fn steps<'a>(&'a self, state: &'a UploadState) -> Result<Vec<(&'a str, Step)>> {
        let mut steps = Vec::new();
        for (name, item) in &self.items {
            steps.extend(self.step(name, item, state)?.map(|step| (name.as_str(), step)));
        }
        let stale = state.stale.iter().rev();
        Ok(steps.into_iter().chain(stale.map(|name| (name.as_str(), Step::Discard))).collect())
    }
}

/// Reads what `upload-status.sh` printed about `names`.
fn parse<'a>(names: impl Iterator<Item = &'a String>, printed: &str) -> Option<BTreeMap<String, Present>> {
    if printed.is_empty() {
        return Some(BTreeMap::new());
    }
    let mut parts = printed.splitn(3, "\n\n").map(|part| part.split('\n'));
    let (mut kinds, mut statuses, mut digests) = (parts.next()?, parts.next()?, parts.next()?);
    let mut present = BTreeMap::new();
    for name in names {
        let found = match kinds.next()? {
            "absent" => continue,
            "directory" => Present::Directory(Status::parse(statuses.next()?)?),
            // GNU marks the line of a name that it had to escape.
            "regular" => Present::File(
                Status::parse(statuses.next()?)?,
                digests.next()?.trim_start_matches('\\').get(..64)?.to_owned(),
            ),
            "special" => Present::Special,
            link => Present::Link(link.strip_prefix("link ")?.to_owned()),
        };
        present.insert(name.clone(), found);
    }
    Some(present)
}

impl Resource for Upload {
    type State = UploadState;
    type Record = UploadRecord;

    fn identity(&self) -> Identity {
        self.host.identity::<UploadRecord>(&self.path, format!("upload to {}", self.path)).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&UploadRecord>) -> Result<UploadState> {
        let earlier = recorded.iter().flat_map(|record| &record.made);
        let names: BTreeSet<&String> = self.items.keys().chain(earlier).collect();
        let look = Job::script(include_str!("../scripts/upload-status.sh"), &names);
        let (printed, root) = Found::after(cx, &self.host.reach, &look, &self.path, "", 0).await?;
        let present = parse(names.into_iter(), &printed)
            .ok_or_else(|| Error::new(format!("cannot make out what is in {}", self.path)))?;
        for (name, item) in &self.items {
            let claim = match item {
                Item::File { digest, .. } => {
                    Claim::of("a file").content(Some(digest)).attributes(&self.attributes_of(item))
                }
                Item::Directory(_) => Claim::of("a directory"),
                Item::Link(target) => Claim::of("a link").with("target", Some(target)),
            };
            claim.stake(cx, &self.host, &root.place.machine, &path_in(&root.place, name));
        }
        let recorded = recorded.filter(|record| record.root.fingerprint() == root.place.fingerprint());
        let made = self.made(recorded, &present);
        // What the source has was claimed above.
        let stale = made.keys().filter(|name| self.purge && !is_declared(cx, &root.place, name)).cloned().collect();
        Ok(UploadState { root: root.recalling(recorded.map(|record| &record.root)), present, made, stale })
    }

    fn diff(&self, state: &UploadState) -> Result<Diff> {
        state.root.require(Kind::Directory)?;
        if state.root.kind == Kind::Absent {
            return Ok(Diff::Create);
        }
        let steps = self.steps(state)?;
        let shown = steps.iter().take(MOST_CHANGES_SHOWN).map(|(name, step)| {
            let verb = match step {
                Step::Add => "add",
                Step::Replace => "replace",
                Step::SetAttributes => "set the attributes of",
                Step::Discard => "remove",
            };
            Some(Change::named(format!("{verb} {}", name.trim_start_matches("./"))))
        });
        let more = steps.len().saturating_sub(MOST_CHANGES_SHOWN);
        Ok(Diff::of(shown.chain([(more > 0).then(|| Change::named(format!("{more} more")))])))
    }

    async fn apply(&self, cx: &Cx, mut state: UploadState) -> Result<UploadState> {
        self.transfer(cx, &state).await?;
        state.made.retain(|name, _| !state.stale.contains(name));
        Ok(state)
    }

    fn record(&self, state: &UploadState) -> UploadRecord {
        UploadRecord {
            reach: self.host.reach.clone(),
            root: state.root.place.clone(),
            made: state.made.keys().cloned().collect(),
            kinds: state.made.clone(),
        }
    }

    fn fingerprint(&self, state: &UploadState) -> Option<String> {
        Some(format!("{}/the upload", state.root.place.fingerprint()))
    }

    fn made_by_stack(&self, state: &UploadState) -> bool {
        !state.made.is_empty()
    }
}

impl Record for UploadRecord {
    const KIND: &'static str = "host.upload";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        if let Some(kept) = self.root.objection(cx, &self.reach).await? {
            return Ok(kept);
        }
        let inside = self.made.iter().rev().map(String::as_str).filter(|name| *name != ROOT);
        let (declared, rest): (Vec<&str>, Vec<&str>) = inside.partition(|name| is_declared(cx, &self.root, name));
        let names: Vec<(&str, &str)> =
            rest.into_iter().map(|name| (name, self.kinds.get(name).map_or("", String::as_str))).collect();
        transfer::discard(cx, &self.reach, &self.root, &names).await?;
        if !declared.is_empty() {
            Ok(Removal::Released(
                "the rest is gone, but the playbook now declares a part of it in another way".to_owned(),
            ))
        } else if self.made.contains(ROOT) {
            self.root.remove(cx, &self.reach, Kind::Directory).await
        } else {
            Ok(Removal::Gone)
        }
    }
}
