//! What is declared of a VM, what is found, and how the two compare.

use std::time::Duration;

use hl_engine::{Change, Diff, Error, Mark, Result, Size};
use serde::{Deserialize, Serialize};

use super::client::{Power, size_argument};
use super::guest::{Access, Guest};
use super::name::VmName;
use super::network::Nic;
use super::user_data::UserData;

#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    pub cpus: Option<u16>,
    pub memory: Option<Size>,
    pub disk: Option<Size>,
}

pub struct Declared {
    pub sizes: Sizes,
    /// `None` launches the default, and accepts whatever an existing VM has.
    pub image: Option<String>,
    pub nic: Option<Nic>,
    pub user_data: UserData,
    pub running: bool,
    pub adopt: bool,
    pub keep: bool,
    pub holds_data: bool,
    pub timeout: Duration,
}

/// What only a launch can set, and Multipass cannot tell afterwards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launched {
    pub image: String,
    mac: Option<String>,
    pub user_data: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VmRecord {
    pub name: VmName,
    pub launched: Option<Launched>,
    /// Set once its first boot has succeeded.
    pub access: Option<Access>,
    /// When a launch began that has not been seen to end, in seconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launching_since: Option<i64>,
}

#[derive(Debug, Default)]
pub struct VmState {
    /// `None` if there is no such instance.
    pub power: Option<Power>,
    pub sizes: Sizes,
    /// Only while it runs.
    pub guest: Option<Guest>,
    pub provisioned: bool,
    pub recorded: Option<VmRecord>,
}

impl VmState {
    /// As it is reached now or, if it is not running, as it last was.
    pub fn access(&self) -> Option<&Access> {
        match &self.guest {
            Some(Guest::Ours(access)) => Some(access),
            Some(Guest::Foreign(_)) => None,
            None => self.recorded.as_ref()?.access.as_ref(),
        }
    }
}

impl Declared {
    /// Pinned, as Multipass's own default moves with each release of Ubuntu.
    const DEFAULT_IMAGE: &str = "24.04";

    pub fn launched(&self) -> Launched {
        let image = self.image.as_deref().unwrap_or(Self::DEFAULT_IMAGE).to_owned();
        Launched { image, mac: self.nic.as_ref().map(Nic::mac), user_data: self.user_data.digest() }
    }

    /// Each setting that differs, with its new value.
    pub fn resizes(&self, found: Sizes) -> Vec<(&'static str, String, Change)> {
        let size = |name, found: Option<Size>, wanted: Option<Size>| {
            let (found, wanted) = found.zip(wanted).filter(|(found, wanted)| !rounds_to(*wanted, *found))?;
            Some((name, size_argument(wanted), Change::new(name, found, wanted)))
        };
        let cpus = found.cpus.zip(self.sizes.cpus).filter(|(found, wanted)| found != wanted);
        let cpus = cpus.map(|(found, wanted)| ("cpus", wanted.to_string(), Change::new("cpus", found, wanted)));
        [cpus, size("memory", found.memory, self.sizes.memory), size("disk", found.disk, self.sizes.disk)]
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn diff(&self, name: &VmName, mark: &Mark, state: &VmState) -> Result<Diff> {
        let Some(power) = &state.power else { return Ok(Diff::Create) };
        let adoption = self.claim(name, mark, power, state)?;

        let rebuild = |what: &str| {
            Error::new(format!("{what} can only be set when {name} is launched"))
                .hint(format!("declare it as it was, or rebuild the VM, losing its disk, with --replace {name}"))
        };
        if let Some(launched) = state.recorded.as_ref().and_then(|record| record.launched.as_ref()) {
            if self.image.as_ref().is_some_and(|image| *image != launched.image) {
                return Err(rebuild(&format!("the image, which is {},", launched.image)));
            }
            if self.nic.as_ref().map(Nic::mac) != launched.mac {
                return Err(rebuild("the second network interface"));
            }
        }
        if let (Some(found), Some(wanted)) = (state.sizes.disk, self.sizes.disk)
            && wanted < found
            && !rounds_to(wanted, found)
        {
            return Err(rebuild(&format!("a disk smaller than its {found}")));
        }

        let found = format!("{power:?}").to_lowercase();
        let booting = state.guest.is_some() && adoption.is_none() && !state.provisioned;
        let changes = [
            adoption,
            Change::between("state", found.as_str(), Some(if self.running { "running" } else { "stopped" })),
            booting.then(|| Change::new("first boot", "under way", "done")),
        ];
        Ok(Diff::of(changes.into_iter().chain(self.resizes(state.sizes).into_iter().map(|(.., change)| Some(change)))))
    }

    /// Refuses what is not the stack's to change. Gives a change if it has to be adopted first.
    fn claim(&self, name: &VmName, mark: &Mark, power: &Power, state: &VmState) -> Result<Option<Change>> {
        let vm = format!("the VM {name}");
        match (power, &state.guest) {
            (Power::Deleted, _) => Err(Error::new(format!("{vm} is deleted but not purged, so its name is taken"))
                .hint(format!(
                    "`multipass recover {name}` brings it back, and `multipass delete --purge {name}` ends it"
                ))),
            (_, Some(Guest::Ours(_))) => Ok(None),
            (Power::Unknown, None) => {
                Err(Error::new(format!("{name} does not answer, and Multipass gives its state as Unknown"))
                    .hint(format!("cut its power with `multipass stop --force {name}`, then run again")))
            }
            (Power::Other(word), None) => Err(Error::new(format!("Multipass gives the state of {name} as {word}"))),
            (_, None) if state.recorded.is_some() => Ok(None),
            _ if self.adopt => Ok(Some(Change::named("adopted"))),
            (_, Some(Guest::Foreign(found))) => Err(mark.refusal(vm, found.as_ref())),
            (_, None) => Err(Error::new(format!("{vm} exists, and this stack has no record of it"))
                .hint("give yours another name; if this one is the stack's, start it so that its mark shows")),
        }
    }
}

/// Multipass shows a size to a tenth of its unit.
fn rounds_to(exact: Size, shown: Size) -> bool {
    let unit = 1u64 << (shown.0.max(1).ilog2() / 10 * 10).min(30);
    exact.0.abs_diff(shown.0) <= unit / 20 + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(text: &str) -> Option<Size> {
        text.parse().ok()
    }

    fn declared() -> Declared {
        Declared {
            sizes: Sizes { cpus: Some(2), memory: size("1700M"), disk: size("10G") },
            image: Some("24.04".to_owned()),
            nic: None,
            user_data: UserData::default(),
            running: true,
            adopt: false,
            keep: false,
            holds_data: false,
            timeout: Duration::ZERO,
        }
    }

    fn mark(stack: &str) -> Mark {
        Mark { stack: stack.to_owned(), id: stack.to_owned() }
    }

    fn found(power: Power, guest: Option<Guest>, recorded: bool) -> VmState {
        let record = VmRecord {
            name: "a".parse().unwrap(),
            launched: Some(declared().launched()),
            access: None,
            launching_since: None,
        };
        let sizes = Sizes { memory: size("1.7GiB"), ..declared().sizes };
        VmState { power: Some(power), sizes, guest, provisioned: true, recorded: recorded.then_some(record) }
    }

    fn ours() -> VmState {
        let access = Access { address: String::new(), host_key: String::new(), adopted: false };
        found(Power::Running, Some(Guest::Ours(access)), true)
    }

    fn diff(declared: &Declared, state: &VmState) -> Result<Diff> {
        declared.diff(&"a".parse().unwrap(), &mark("mine"), state)
    }

    #[test]
    fn finds_what_differs() {
        let update = |change| Diff::Update(vec![change]);
        let stranger = || found(Power::Running, Some(Guest::Foreign(None)), false);
        for (declared, state, expected) in [
            (declared(), VmState::default(), Diff::Create),
            (declared(), ours(), Diff::Same),
            (declared(), found(Power::Stopped, None, true), update(Change::new("state", "stopped", "running"))),
            (Declared { running: false, ..declared() }, found(Power::Stopped, None, true), Diff::Same),
            (
                declared(),
                VmState { provisioned: false, ..ours() },
                update(Change::new("first boot", "under way", "done")),
            ),
            (
                Declared { sizes: Sizes { disk: size("11G"), ..Sizes::default() }, ..declared() },
                ours(),
                update(Change::new("disk", "10G", "11G")),
            ),
            (Declared { adopt: true, ..declared() }, stranger(), update(Change::named("adopted"))),
        ] {
            assert_eq!(diff(&declared, &state).unwrap(), expected);
        }
    }

    #[test]
    fn refuses_what_would_harm_or_cannot_be_done() {
        let foreign = |mark| found(Power::Running, Some(Guest::Foreign(mark)), true);
        for (declared, state, reason) in [
            (declared(), foreign(None), "this stack did not make it"),
            (declared(), foreign(Some(mark("theirs"))), "belongs to the stack `theirs`"),
            (declared(), found(Power::Stopped, None, false), "no record of it"),
            (Declared { adopt: true, ..declared() }, found(Power::Deleted, None, true), "deleted but not purged"),
            (declared(), found(Power::Unknown, None, true), "as Unknown"),
            (Declared { image: Some("26.04".to_owned()), ..declared() }, ours(), "the image, which is 24.04,"),
            (
                Declared { sizes: Sizes { disk: size("5G"), ..Sizes::default() }, ..declared() },
                ours(),
                "a disk smaller",
            ),
        ] {
            let refusal = diff(&declared, &state).unwrap_err().to_string();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
