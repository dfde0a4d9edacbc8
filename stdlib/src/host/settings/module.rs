//! A kernel module that is loaded.

use std::str::FromStr;

use hl_engine::{Change, parsed_from_text};

use super::{Effect, Setting};
use crate::host::{File, Host, Job};

/// NAME. It asks modprobe, which knows aliases and what is built in, what it would have to load.
const LOOK: &str = r#"PATH=$PATH:/usr/sbin:/sbin
if [ -e "/sys/module/$1/initstate" ] || grep -qs "/$(echo "$1" | sed 's/_/[-_]/g')\.ko" "/lib/modules/$(uname -r)/modules.builtin"; then
  echo loaded
elif needed=$(modprobe --dry-run --verbose "$1" 2>/dev/null) && [ -z "$needed" ]; then
  echo loaded
fi"#;

/// With `_` for `-`, as the kernel has it.
pub struct ModuleName(pub String);

impl FromStr for ModuleName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        {
            return Ok(Self(text.replace('-', "_")));
        }
        Err(format!("`{text}` is not the name of a kernel module"))
    }
}

parsed_from_text!(ModuleName, "a kernel module");

pub struct KernelModule(ModuleName);

impl KernelModule {
    pub fn setting(host: &Host, name: ModuleName) -> Setting<Self> {
        let file = File::new(host, format!("/etc/modules-load.d/hl-{}.conf", name.0), format!("{}\n", name.0));
        Setting { file, effect: Self(name) }
    }
}

impl Effect for KernelModule {
    const KIND: &'static str = "host.kernel_module";
    const NOUN: &'static str = "kernel module";

    fn name(&self) -> &str {
        &self.0.0
    }

    fn look(&self) -> Job {
        Job::script(LOOK, [self.name()])
    }

    fn change(&self, seen: &str) -> Option<Change> {
        seen.is_empty().then(|| Change::new("state", "not loaded", "loaded"))
    }

    fn activate(&self) -> Job {
        Job::script(r#"PATH=$PATH:/usr/sbin:/sbin; modprobe "$1""#, [self.name()])
    }
}
