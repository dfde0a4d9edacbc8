//! A systemd unit's file or drop-in, which systemd has read.

use std::str::FromStr;
use std::time::Duration;

use hl_engine::{Change, parsed_from_text};

use super::{Effect, Setting};
use crate::host::job::Fields;
use crate::host::{File, Host, Job};

const TYPES: [&str; 9] = ["service", "socket", "timer", "path", "mount", "automount", "swap", "target", "slice"];
const PATIENCE: Duration = Duration::from_secs(600);
/// UNIT. Through an alias, the file would land on the package's own.
const LOOK: &str = r#"[ -d /run/systemd/system ] || hl_fail "the host does not run systemd"
[ ! -L "$hl_path" ] || hl_fail "it is a link, so the unit is masked or is an alias of another"
systemctl show -p LoadState -p NeedDaemonReload -- "$1" || exit"#;
/// UNIT
const RELOAD: &str = r#"systemctl daemon-reload || exit
case $(systemctl show --value -p LoadState -- "$1") in bad-setting | error)
  journalctl --quiet --no-pager --output cat --lines 5 --unit "$1" >&2
  hl_fail "systemd cannot load $1"
esac"#;
/// NAME. A package's unit of the same name takes over, and goes on running.
const STOP: &str = r#"case $1 in */*) exit 0 ;; esac
[ -e "/etc/systemd/system/$1" ] && [ ! -e "/usr/lib/systemd/system/$1" ] && [ ! -e "/lib/systemd/system/$1" ] || exit 0
running=$(printf %s "$1" | sed 's/@\./@*./')
systemctl is-active --quiet -- "$running" && { systemctl stop -- "$running" || exit; }
systemctl reset-failed -- "$running" 2>/dev/null
systemctl --quiet disable -- "$1""#;

/// `NAME.TYPE`, or `NAME.TYPE.d/FILE.conf`.
pub struct UnitName(String);

impl FromStr for UnitName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_word = |word: &str| {
            !word.is_empty()
                && !word.starts_with(['.', '@'])
                && word.chars().all(|c| c.is_ascii_alphanumeric() || ":-_.\\@".contains(c))
        };
        let (unit, drop_in) = text.split_once(".d/").map_or((text, None), |(unit, file)| (unit, Some(file)));
        if unit.rsplit_once('.').is_some_and(|(stem, kind)| is_word(stem) && TYPES.contains(&kind))
            && drop_in.is_none_or(|file| file.strip_suffix(".conf").is_some_and(is_word))
        {
            return Ok(Self(text.to_owned()));
        }
        Err(format!("`{text}` is not a unit's file, such as \"app.service\" or \"app.service.d/limits.conf\""))
    }
}

parsed_from_text!(UnitName, "a unit's file");

pub struct Unit(UnitName);

impl Unit {
    pub fn setting(host: &Host, name: UnitName, text: String) -> Setting<Self> {
        Setting { file: File::new(host, format!("/etc/systemd/system/{}", name.0), text), effect: Self(name) }
    }

    /// The unit to ask systemd about. A template can be asked about only through an instance.
    fn subject(&self) -> String {
        self.name().split(".d/").next().unwrap_or_default().replace("@.", "@hl.")
    }
}

impl Effect for Unit {
    const KIND: &'static str = "host.unit";
    const NOUN: &'static str = "unit";
    const READS_THE_FILE: bool = true;

    fn name(&self) -> &str {
        &self.0.0
    }

    fn look(&self) -> Job {
        Job::script(LOOK, [self.subject()])
    }

    fn change(&self, seen: &str) -> Option<Change> {
        let fields = Fields::of(seen);
        let is_broken = matches!(fields.get("LoadState"), "bad-setting" | "error");
        (is_broken || fields.get("NeedDaemonReload") == "yes").then(|| Change::named("reload"))
    }

    fn activate(&self) -> Job {
        Job::script(RELOAD, [self.subject()])
    }

    fn retire(name: &str) -> Option<[Job; 2]> {
        Some([Job::script(STOP, [name]).timeout(PATIENCE), Job::words(["systemctl", "daemon-reload"])])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_in_systemds_folder() {
        for name in ["a.service", "a@.socket", r"srv-a\x2db.mount", "postgresql@15-main.service.d/10-data.conf"] {
            assert!(name.parse::<UnitName>().is_ok(), "{name}");
        }
        for name in ["a", "a.conf", ".service", "../a.service", "a*.service", "a.service.d/b", "a.service.d/../b.conf"]
        {
            assert!(name.parse::<UnitName>().is_err(), "{name}");
        }
    }
}
