//! A file system that is mounted now and at each boot. It is mounted first, so that only what works gets into fstab.

mod fstab;

use std::time::Duration;

pub use fstab::Entry as FstabEntry;
use hl_engine::{Change, Cx, Diff, Error, Gate, Identity, Record, Removal, Resource, Result};
use serde::{Deserialize, Serialize};

use super::job::Fields;
use super::lines::Lines;
use super::path::{Found, Place};
use super::{Host, Job, Output, Reach};

const FSTAB: &str = "/etc/fstab";
const SCRIPT: &str = include_str!("../scripts/mount.sh");
const LOCK: &str = "mounts";
const PATIENCE: Duration = Duration::from_secs(600);
/// The options that the kernel shows just as they are declared.
const FLAGS: [&str; 5] = ["ro", "nodev", "nosuid", "noexec", "noatime"];

pub struct Mount {
    pub host: Host,
    pub entry: FstabEntry,
    pub keep: bool,
}

/// What is mounted there, compared with what is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mounted {
    Nothing,
    Same,
    /// A share or a loop device, which the kernel may name otherwise.
    Perhaps,
    Other,
}

pub struct MountState {
    fstab: Found,
    listed: Option<FstabEntry>,
    mounted: Mounted,
    /// What is mounted is the other source that fstab names, and so may make way.
    is_former: bool,
    /// The kernel's view.
    source: String,
    kind: String,
    options: String,
    /// The topmost directory that is, or was, made for it.
    made: Option<String>,
    was_mounted: bool,
}

#[derive(Serialize, Deserialize)]
pub struct MountRecord {
    reach: Reach,
    fstab: Place,
    point: String,
    source: String,
    kind: String,
    /// What fstab has, until the declared source is known to be there.
    former_source: Option<String>,
    made: Option<String>,
    /// Someone else mounted it, so only the line in fstab is the stack's.
    was_mounted: bool,
}

fn call(words: &[&str]) -> Job {
    Job::script(SCRIPT, words)
}

async fn run(cx: &Cx, reach: &Reach, words: &[&str], failure: String) -> Result<Output> {
    reach.run(cx, &call(words).exclusive(LOCK).timeout(PATIENCE)).await?.or_fail(failure)
}

fn is_for(line: &str, point: &str) -> bool {
    FstabEntry::parse(line).is_some_and(|entry| entry.point == point)
}

/// The type for the script, which tells a bind mount by this.
fn kind_of(entry: &FstabEntry) -> &str {
    if entry.has("bind") || entry.has("rbind") { "bind" } else { &entry.kind }
}

fn status(entry: &FstabEntry) -> Job {
    call(&["status", &entry.point, &entry.source, kind_of(entry)])
}

impl Mount {
    fn kind(&self) -> &str {
        kind_of(&self.entry)
    }

    /// The function of `mount.sh` that has to run, and why.
    fn step(&self, state: &MountState) -> Result<Option<(&'static str, Change)>> {
        let (entry, listed) = (&self.entry, state.listed.as_ref());
        if entry.has("noauto") || entry.has("x-systemd.automount") {
            return Ok(None);
        }
        let is_new_source = listed.is_some_and(|listed| listed.source != entry.source);
        let lacks = |flag: &&str| entry.has(flag) && !state.options.split(',').any(|option| option == *flag);
        // No mount of hl's has shown that the line would work at the next boot.
        let is_untried = listed.is_none() && state.was_mounted;
        let is_new_kind = listed.is_none_or(|listed| listed.kind != entry.kind);
        let refusal = |found: &str, declared: &str| {
            Err(Error::new(format!("{found} is mounted at {}, not {declared}", entry.point))
                .hint("hl does not unmount what fstab does not name; declare what is there, or unmount it first"))
        };
        Ok(match state.mounted {
            Mounted::Nothing => Some(("attach", Change::new("state", "not mounted", "mounted"))),
            Mounted::Perhaps | Mounted::Other if state.is_former => Some(("replace", Change::named("mount anew"))),
            Mounted::Perhaps if is_untried || is_new_source => return refusal(&state.source, &entry.source),
            Mounted::Other => return refusal(&state.source, &entry.source),
            _ if is_new_kind && !self.could_be(&state.kind) => return refusal(&state.kind, &entry.kind),
            _ if listed.is_some_and(|it| it.options != entry.options) => Some(("reset", Change::named("remount"))),
            _ if is_untried && entry.options != "defaults" => Some(("adjust", Change::named("remount"))),
            _ => FLAGS.iter().any(lacks).then(|| ("adjust", Change::named("remount"))),
        })
    }

    /// Whether the kernel may call the declared type so, as it calls nfs nfs4.
    fn could_be(&self, kind: &str) -> bool {
        self.kind().split(',').any(|declared| match (declared, kind) {
            ("auto" | "bind", _) | ("nfs", "nfs4") | ("ntfs", "ntfs3") => true,
            (_, "fuseblk") => ["ntfs", "exfat", "fuse"].iter().any(|driver| declared.contains(driver)),
            _ => declared == kind || kind.starts_with("fuse"),
        })
    }
}

impl MountState {
    fn new(point: &str, printed: &str, fstab: Found, recorded: Option<&MountRecord>) -> Self {
        let fields = Fields::of(printed);
        let mounted = match fields.get("mounted") {
            "" => Mounted::Nothing,
            "same" => Mounted::Same,
            "perhaps" => Mounted::Perhaps,
            _ => Mounted::Other,
        };
        let made = Some(fields.get("absent").to_owned()).filter(|made| !made.is_empty());
        let listed =
            Lines::of(fstab.bytes()).texts().filter_map(|line| FstabEntry::parse(&line)).find(|it| it.point == point);
        Self {
            listed,
            mounted,
            is_former: false,
            source: fields.get("source").to_owned(),
            kind: fields.get("type").to_owned(),
            options: fields.get("options").to_owned(),
            made: recorded.and_then(|record| record.made.clone()).or(made),
            was_mounted: mounted != Mounted::Nothing && recorded.is_none_or(|record| record.was_mounted),
            fstab: fstab.recalling(recorded.map(|record| &record.fstab)),
        }
    }
}

impl Resource for Mount {
    type State = MountState;
    type Record = MountRecord;

    fn identity(&self) -> Identity {
        self.host.identity::<MountRecord>(&self.entry.point, format!("mount {}", self.entry.point)).keep(self.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&MountRecord>) -> Result<MountState> {
        let (printed, fstab) = self.host.open(cx, &status(&self.entry), FSTAB).await?;
        let mut state = MountState::new(&self.entry.point, &printed, fstab, recorded);
        let is_in_the_way = matches!(state.mounted, Mounted::Perhaps | Mounted::Other);
        if let Some(former) = state.listed.as_ref().filter(|it| is_in_the_way && it.source != self.entry.source) {
            let (printed, _) = self.host.open(cx, &status(former), FSTAB).await?;
            state.is_former = Fields::of(&printed).get("mounted") == "same";
        }
        Ok(state)
    }

    fn diff(&self, state: &MountState) -> Result<Diff> {
        let (step, entry) = (self.step(state)?, &self.entry);
        let Some(listed) = &state.listed else { return Ok(Diff::Create) };
        Ok(Diff::of([
            Change::between("source", &listed.source, Some(&entry.source)),
            Change::between("type", &listed.kind, Some(&entry.kind)),
            // The old ones may hold a password.
            (listed.options != entry.options).then(|| Change::named(format!("options {}", entry.options))),
            step.map(|(_, change)| change),
        ]))
    }

    async fn apply(&self, cx: &Cx, state: MountState) -> Result<MountState> {
        let (reach, FstabEntry { source, point, options, .. }) = (&self.host.reach, &self.entry);
        let verb = self.step(&state)?.map_or("prepare", |(verb, _)| verb);
        let words = [verb, point, source, self.kind(), options];
        if !run(cx, reach, &words, format!("cannot mount {source} at {point}")).await?.stdout.is_empty() {
            cx.warn(format!("{}: the mount hides what was in {point}", self.host.name));
        }
        if state.listed.as_ref() != Some(&self.entry) {
            let lines = Lines::of(state.fstab.bytes());
            // A file system has to come before those that are mounted within it.
            let within =
                lines.find(|line| FstabEntry::parse(line).is_some_and(|it| it.point.starts_with(&format!("{point}/"))));
            let at = within.first().copied().unwrap_or(lines.end());
            let edited = lines.with(&self.entry.to_string(), &lines.find(|line| is_for(line, point)), at);
            state.fstab.rewrite(cx, reach, edited, None).await?;
            run(cx, reach, &["announce"], "cannot tell systemd of the mount".to_owned()).await?;
        }
        Ok(MountState { listed: Some(self.entry.clone()), ..state })
    }

    fn record(&self, state: &MountState) -> MountRecord {
        MountRecord {
            reach: self.host.reach.clone(),
            fstab: state.fstab.place.clone(),
            point: self.entry.point.clone(),
            source: self.entry.source.clone(),
            kind: self.kind().to_owned(),
            former_source: state.listed.as_ref().map(|it| it.source.clone()).filter(|it| *it != self.entry.source),
            made: state.made.clone(),
            was_mounted: state.was_mounted,
        }
    }

    fn gate(&self, state: &MountState) -> Option<Gate> {
        Some(state.fstab.gate(&self.host))
    }

    fn fingerprint(&self, state: &MountState) -> Option<String> {
        Some(format!("{}/mounts {}", state.fstab.place.fingerprint(), self.entry.point))
    }
}

impl Record for MountRecord {
    const KIND: &'static str = "host.mount";

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let Self { reach, point, .. } = self;
        if let Some(kept) = self.fstab.objection(cx, reach).await? {
            return Ok(kept);
        }
        let sources = || [&self.source].into_iter().chain(&self.former_source);
        for source in sources().filter(|_| !self.was_mounted) {
            let words = ["detach", point, source, &self.kind, self.made.as_deref().unwrap_or_default()];
            if let kept @ Removal::Kept(_) = run(cx, reach, &words, format!("cannot unmount {point}")).await?.removal()
            {
                return Ok(kept);
            }
        }
        let is_ours = |line: &str| {
            FstabEntry::parse(line).is_some_and(|it| it.point == *point && sources().any(|ours| *ours == it.source))
        };
        let removal = self.fstab.take_out(cx, reach, |content| Ok(Lines::of(content).without(is_ours))).await?;
        run(cx, reach, &["announce"], "cannot tell systemd of the change".to_owned()).await.map(|_| removal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_accepts_only_the_declared_source_and_type() {
        let line = "nas:/a /m nfs ro";
        let mount = Mount { host: Host::example("a"), entry: FstabEntry::parse(line).unwrap(), keep: false };
        for (fstab, printed, expected) in [
            ("", "", Ok(Some("attach"))),
            (line, "mounted=same\noptions=ro,relatime", Ok(None)),
            (line, "mounted=perhaps\noptions=rw", Ok(Some("adjust"))),
            ("nas:/a /m/ nfs noexec", "mounted=same\noptions=ro", Ok(Some("reset"))),
            ("nas:/b /m nfs ro", "mounted=perhaps", Err(())),
            ("nas:/b /m nfs ro", "mounted=other", Err(())),
            ("", "mounted=same\ntype=nfsd", Err(())),
            ("", "mounted=same\ntype=fuseblk", Err(())),
            ("nas:/b /m nfs ro", "mounted=same\noptions=ro", Ok(None)),
            ("", "mounted=same\ntype=nfs4\noptions=ro", Ok(Some("adjust"))),
            ("", "mounted=perhaps\ntype=nfs4", Err(())),
            ("nas:/a /m cifs ro", "mounted=same\ntype=cifs", Err(())),
            (line, "mounted=other", Err(())),
            ("", "mounted=other", Err(())),
        ] {
            let step = mount.step(&MountState::new("/m", printed, Found::holding(fstab), None));
            assert_eq!(step.map(|step| step.map(|(verb, _)| verb)).map_err(drop), expected, "{fstab} {printed}");
        }
    }
}
