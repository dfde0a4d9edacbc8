//! What files, directories and blocks share: paths, attributes, and looking at or removing what is there.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use hl_engine::{Change, Cx, Error, Removal, Result, parsed_from_text};
use serde::{Deserialize, Serialize};

use super::{Host, Job, Reach, Route, digest};

/// Long enough to take the digest of a disk image.
const INSPECTION: Duration = Duration::from_secs(1800);

impl Host {
    /// One spelling for each path, and one that no command takes for an option.
    /// A relative path starts at the playbook here, and at the login's home folder elsewhere.
    pub fn path(&self, cx: &Cx, given: &str) -> Result<String> {
        if given.is_empty() {
            return Err(Error::usage("the path is empty"));
        }
        let path = match self.reach.route {
            Route::Local(_) => cx.path(given).to_string_lossy().into_owned(),
            Route::Ssh(_) if given == "~" => String::new(),
            Route::Ssh(_) => given.strip_prefix("~/").map_or(given, |rest| rest.trim_start_matches('/')).to_owned(),
        };
        let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        Ok(format!("{}/{}", if path.starts_with('/') { "" } else { "." }, parts.join("/")))
    }
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Absent,
    Regular,
    Directory,
    Special,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub mode: Mode,
    uid: String,
    gid: String,
    owner: String,
    group: String,
}

/// What is at a path.
#[derive(Clone, Debug)]
pub struct Found {
    pub kind: Kind,
    pub status: Option<Status>,
    pub digest: String,
    /// Only if it was asked for.
    pub content: Option<Vec<u8>>,
    pub place: Place,
}

/// Where a path really is, as the ledger keeps it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The machine's own identifier, which is the same by whatever name it is reached.
    pub machine: String,
    /// With links followed.
    pub path: String,
    /// The topmost part of the path that `hl` made, or would have to.
    pub made: Option<String>,
    /// The path has come to lead to something that was there already, such as through a new link.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    displaced: bool,
}

impl Found {
    /// The content comes too if it has at most `limit` bytes and another digest than `expected`.
    /// With a `limit` of 0 it is not read, and has no digest.
    pub async fn at(cx: &Cx, reach: &Reach, path: &str, expected: &str, limit: usize) -> Result<Self> {
        let job =
            Job::script(include_str!("scripts/inspect.sh"), [path, expected, &limit.to_string()]).timeout(INSPECTION);
        let output = reach.probe(cx, &job).await?.or_fail(format!("cannot look at {path}"))?;
        Self::parse(&output.stdout)
            .ok_or_else(|| output.explain(Error::new(format!("cannot make out what is at {path}"))))
    }

    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.splitn(8, |byte| *byte == 0);
        let mut next = || String::from_utf8(fields.next()?.to_vec()).ok();
        let kind = match next()?.as_str() {
            "absent" => Kind::Absent,
            "regular" => Kind::Regular,
            "directory" => Kind::Directory,
            _ => Kind::Special,
        };
        let status = match next()?.splitn(6, ' ').collect::<Vec<_>>().as_slice() {
            [_, mode, rest @ ..] => {
                let [uid, gid, owner, group] = <[&str; 4]>::try_from(rest).ok()?.map(str::to_owned);
                Some(Status { mode: mode.parse().ok()?, uid, gid, owner, group })
            }
            _ => None,
        };
        let digest = next()?;
        let (machine, path, made) = (next()?, next()?, Some(next()?).filter(|made| !made.is_empty()));
        let place = Place { machine, path, made, displaced: false };
        let shown = !next()?.is_empty();
        Some(Self { kind, status, digest, content: fields.next().filter(|_| shown).map(<[u8]>::to_vec), place })
    }

    /// Keeps what an earlier run knew it had made, which no longer shows.
    pub fn recalling(mut self, earlier: Option<&Place>) -> Self {
        let same = earlier.filter(|earlier| earlier.path == self.place.path && earlier.machine == self.place.machine);
        self.place.displaced = self.kind != Kind::Absent && same.map_or(earlier.is_some(), |same| same.displaced);
        let made = [same.and_then(|earlier| earlier.made.clone()), self.place.made.take()];
        self.place.made = made.into_iter().flatten().min_by_key(String::len);
        self
    }

    pub(super) fn is_public(&self) -> bool {
        self.status.as_ref().is_none_or(|status| status.mode.is_public())
    }

    /// Refuses anything but `wanted` or nothing.
    pub fn require(&self, wanted: Kind) -> Result<()> {
        let what = match self.kind {
            kind if kind == wanted => return Ok(()),
            Kind::Absent => return Ok(()),
            Kind::Regular => "a file",
            Kind::Directory => "a directory",
            Kind::Special => "a device, pipe or socket",
        };
        Err(Error::new(format!("{} is {what}", self.place.path)).hint("hl does not replace it; move it away first"))
    }
}

impl Place {
    /// Its name follows from the path, so the ledger's entry for the one covers the other.
    pub(super) fn temporary(&self) -> String {
        let (dir, name) = self.path.rsplit_once('/').unwrap_or_default();
        format!("{dir}/.hl-{}", &digest(name)[..16])
    }

    /// Held while it is written or removed.
    pub(super) fn lock(&self) -> String {
        digest(&self.path)[..16].to_owned()
    }

    /// What it is, by whatever name the host or the path is reached.
    pub(super) fn fingerprint(&self) -> String {
        format!("{}:{}", self.machine, self.path)
    }

    /// Looks once no write is under way, as a killed run's may be.
    pub(super) async fn look_when_idle(&self, cx: &Cx, reach: &Reach, limit: usize) -> Result<Found> {
        reach.probe_when_idle(cx, &self.lock(), Job::shell(":")).await?;
        Found::at(cx, reach, &self.path, "", limit).await
    }

    pub(super) async fn remove(&self, cx: &Cx, reach: &Reach, kind: Kind) -> Result<Removal> {
        let found = Found::at(cx, reach, &self.path, "", 0).await?;
        if found.place.machine != self.machine {
            return Ok(Removal::Kept("another machine answers there now".to_owned()));
        }
        // A link has come into the path, since the last run or before it.
        if found.kind != Kind::Absent && (found.place.path != self.path || self.displaced) {
            return Ok(Removal::Kept("something else has taken its place".to_owned()));
        }
        let (test, temporary) = if kind == Kind::Directory { ("-d", String::new()) } else { ("-f", self.temporary()) };
        let arguments = [test, &self.path, &temporary, self.made.as_deref().unwrap_or_default()];
        let job = Job::script(include_str!("scripts/remove.sh"), arguments).exclusive(&self.lock());
        let output = reach.run(cx, &job).await?;
        let reason = output.or_fail(format!("cannot remove {}", self.path))?.text().trim().to_owned();
        Ok(if reason.is_empty() { Removal::Gone } else { Removal::Kept(reason) })
    }
}
