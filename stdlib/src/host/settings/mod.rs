//! What has to hold both now and after the next boot: a file that the host reads then, and its effect.

mod module;
mod sysctl;
mod unit;

use std::marker::PhantomData;

use hl_engine::{Change, Cx, Diff, Identity, Record, Removal, Resource, Result};
pub use module::{KernelModule, ModuleName};
use serde::{Deserialize, Serialize};
pub use sysctl::{Sysctl, SysctlName};
pub use unit::{Unit, UnitName};

use super::file::FileRecord;
use super::path::Found;
use super::{File, Job};

pub trait Effect: 'static {
    const KIND: &'static str;
    const NOUN: &'static str;
    /// Whether it is brought about from the file. If not it comes first, so that what the host refuses is never
    /// written down for its next boot.
    const READS_THE_FILE: bool = false;

    fn name(&self) -> &str;

    /// Prints how it stands. See [`Found::after`].
    fn look(&self) -> Job;

    fn change(&self, seen: &str) -> Option<Change>;

    fn activate(&self) -> Job;

    /// What to run before and after the file is removed. Without them, the effect lasts until the next boot.
    fn retire(_name: &str) -> Option<[Job; 2]> {
        None
    }
}

pub struct Setting<E> {
    pub file: File,
    pub effect: E,
}

pub struct SettingState {
    found: Found,
    seen: String,
    owed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct SettingRecord<E> {
    file: FileRecord,
    name: String,
    /// The file may have been written and not yet read, which the host cannot always tell.
    owed: bool,
    #[serde(skip)]
    effect: PhantomData<E>,
}

impl<E: Effect> Resource for Setting<E> {
    type State = SettingState;
    type Record = SettingRecord<E>;

    fn identity(&self) -> Identity {
        let name = self.effect.name();
        self.file.host.identity::<Self::Record>(name, format!("{} {name}", E::NOUN)).keep(self.file.keep)
    }

    async fn observe(&self, cx: &Cx, recorded: Option<&Self::Record>) -> Result<SettingState> {
        let (seen, found) = self.file.observe_after(cx, &self.effect.look(), recorded.map(|it| &it.file)).await?;
        let owed = E::READS_THE_FILE && (recorded.is_some_and(|it| it.owed) || self.file.diff(&found)? != Diff::Same);
        Ok(SettingState { found, seen, owed })
    }

    fn diff(&self, state: &SettingState) -> Result<Diff> {
        let effect = self.effect.change(&state.seen);
        Ok(match self.file.diff(&state.found)? {
            Diff::Create => Diff::Create,
            Diff::Update(changes) => Diff::of(changes.into_iter().map(Some).chain([effect])),
            Diff::Same => Diff::of([effect.or(state.owed.then(|| Change::named("reload")))]),
        })
    }

    async fn apply(&self, cx: &Cx, SettingState { mut found, seen, .. }: SettingState) -> Result<SettingState> {
        let activate = async || {
            let output = self.file.host.reach.run(cx, &self.effect.activate()).await?;
            output.or_fail(format!("the {} {} does not take effect", E::NOUN, self.effect.name())).map(drop)
        };
        if !E::READS_THE_FILE && self.effect.change(&seen).is_some() {
            activate().await?;
        }
        if self.file.diff(&found)? != Diff::Same {
            found = self.file.apply(cx, found).await?;
        }
        if E::READS_THE_FILE {
            activate().await?;
        }
        Ok(SettingState { found, seen, owed: false })
    }

    fn record(&self, state: &SettingState) -> Self::Record {
        let (file, name) = (self.file.record(&state.found), self.effect.name().to_owned());
        SettingRecord { file, name, owed: state.owed, effect: PhantomData }
    }

    fn fingerprint(&self, state: &SettingState) -> Option<String> {
        self.file.fingerprint(&state.found)
    }
}

impl<E: Effect> Record for SettingRecord<E> {
    const KIND: &'static str = E::KIND;

    async fn remove(&self, cx: &Cx) -> Result<Removal> {
        let FileRecord { reach, place, intended } = &self.file;
        let Some([before, after]) = E::retire(&self.name) else { return self.file.remove(cx).await };
        if let Some(kept) = place.objection(cx, reach).await? {
            return Ok(kept);
        }
        let failure = format!("cannot retire the {} {}", E::NOUN, self.name);
        // A file that was only intended never took effect, or is someone else's.
        if intended.is_none() {
            reach.run(cx, &before).await?.or_fail(&failure)?;
        }
        let removal = self.file.remove(cx).await?;
        reach.run(cx, &after).await?.or_fail(failure).map(|_| removal)
    }
}
