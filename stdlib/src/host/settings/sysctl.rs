//! A kernel parameter.

use std::str::FromStr;

use hl_engine::{Change, Error, Result, parsed_from_text};

use super::{Effect, Setting};
use crate::host::{File, Host, Job};

/// PATH VALUE. The kernel may round a value or spell it otherwise, and every run would then set it again.
const SET: &str = r#"[ -e "$1" ] || hl_fail "the kernel has no such parameter; if a module brings it, declare that first"
printf '%s\n' "$2" | cat >"$1" || hl_fail "the kernel refuses the value $2"
now=$(tr -s '\t\n ' ' ' <"$1")
[ "${now% }" = "$2" ] || hl_fail "the kernel reads $2 back as ${now% }; declare that instead""#;

/// With dots between its parts. A slash then stands for a dot within one, as in `net.ipv4.conf.eth0/10.forwarding`.
#[derive(Debug)]
pub struct SysctlName(String);

fn swap_separators(name: &str) -> String {
    name.split('.').map(|part| part.replace('/', ".")).collect::<Vec<_>>().join("/")
}

impl FromStr for SysctlName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_path = text.chars().find(|c| "./".contains(*c)) == Some('/');
        let name = if is_path { swap_separators(text) } else { text.to_owned() };
        let is_part =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if name.contains('.') && name.split(['.', '/']).all(is_part) {
            return Ok(Self(name));
        }
        Err(format!("`{text}` is not a kernel parameter, such as \"vm.swappiness\""))
    }
}

parsed_from_text!(SysctlName, "a kernel parameter");

pub struct Sysctl {
    name: SysctlName,
    value: String,
}

fn tidy(value: &str) -> String {
    value.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Sysctl {
    pub fn setting(host: &Host, name: SysctlName, value: &str) -> Result<Setting<Self>> {
        let value = Some(tidy(value)).filter(|value| !value.is_empty());
        let value = value.ok_or_else(|| Error::usage(format!("the value of {} is empty", name.0)))?;
        // The last file wins, and Debian has one called 99-sysctl.conf.
        let path = format!("/etc/sysctl.d/zz-hl-{}.conf", name.0.replace('/', "+"));
        Ok(Setting { file: File::new(host, path, format!("{} = {value}\n", name.0)), effect: Self { name, value } })
    }

    fn path(&self) -> String {
        format!("/proc/sys/{}", swap_separators(&self.name.0))
    }
}

impl Effect for Sysctl {
    const KIND: &'static str = "host.sysctl";
    const NOUN: &'static str = "sysctl";

    fn name(&self) -> &str {
        &self.name.0
    }

    fn look(&self) -> Job {
        Job::script(r#"if [ -e "$1" ]; then cat "$1" || exit; else echo absent; fi"#, [self.path()])
    }

    fn change(&self, seen: &str) -> Option<Change> {
        Change::between("value", &tidy(seen), Some(&self.value))
    }

    fn activate(&self) -> Job {
        Job::script(SET, [&self.path(), &self.value])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_lead_to_one_path_under_proc_sys() {
        let path = |name: &str| Some(Sysctl { name: name.parse().ok()?, value: String::new() }.path());
        for name in ["net.ipv4.conf.eth0/10.forwarding", "net/ipv4/conf/eth0.10/forwarding"] {
            assert_eq!(path(name).as_deref(), Some("/proc/sys/net/ipv4/conf/eth0.10/forwarding"));
        }
        for name in ["", "vm", "vm.", "a/../b", "a.//.b", "vm.a=1", "net.*.a", "/proc/sys/vm/a"] {
            assert_eq!(path(name), None, "{name}");
        }
    }
}
