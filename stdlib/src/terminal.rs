//! A person's own login to one of a stack's machines, through OpenSSH.

use std::path::Path;
use std::process::Command;

use hl_engine::{Context as _, Error, Result, StackView};
use serde::Deserialize;

use crate::host::{Reach, Route};
use crate::ssh::{self, Login, Target};
use crate::{multipass, program};

/// The machines that the stack has reached over SSH, by name.
fn machines(stack: &StackView) -> Vec<(String, Target)> {
    let vms = multipass::reaches(stack);
    let others = stack
        .records()
        .into_iter()
        .filter_map(|(label, record)| label.target.zip(Reach::deserialize(&record["reach"]).ok()));
    let mut machines: Vec<(String, Target)> = Vec::new();
    for (name, reach) in vms.into_iter().chain(others) {
        if let Route::Ssh(target) = reach.route
            && !machines.iter().any(|(other, _)| *other == name)
        {
            machines.push((name, target));
        }
    }
    machines
}

/// Whether [`log_in`] would find this machine.
pub fn has_machine(stack: &StackView, machine: &str) -> bool {
    machines(stack).iter().any(|found| is_called(found, machine))
}

fn is_called((name, target): &(String, Target), machine: &str) -> bool {
    name == machine || target.address == machine
}

/// Runs `ssh` on this terminal, with the stack's key and pinned host key, and gives its exit code.
pub fn log_in(stack: &StackView, machine: &str, command: &[String]) -> Result<u8> {
    let machines = machines(stack);
    let Some((_, target)) = machines.iter().find(|found| is_called(found, machine)) else {
        let names: Vec<&str> = machines.iter().map(|(name, _)| name.as_str()).collect();
        let error =
            Error::usage(format!("the stack has no machine named `{machine}`")).suggest(machine, names.iter().copied());
        return Err(if names.is_empty() { error } else { error.hint(format!("it has {}", names.join(", "))) });
    };
    let mut ssh = Command::new(program::find("ssh").ok_or_else(|| Error::new("`ssh` is not installed"))?);
    let dir = tempfile::tempdir().context("cannot make a folder for the key")?;
    let keep = |name: &str, text: &str| write_private(&dir.path().join(name), text).map(|()| dir.path().join(name));

    let known_hosts = match &target.host_key {
        Some(key) => format!("{:?}", keep("known_hosts", &format!("{target} {key}\n"))?),
        None => format!("~/.ssh/known_hosts {:?}", stack.file(ssh::PINNED)),
    };
    ssh.args(["-o", &format!("UserKnownHostsFile={known_hosts}"), "-o", "StrictHostKeyChecking=yes"]);
    let key = match &target.login {
        Login::Stack => Some(keep("key", stack.private_key(ssh::STACK_KEY)?)?),
        Login::File(path) => Some(path.clone()),
        Login::Personal => None,
    };
    if let Some(key) = key {
        ssh.args(["-o", "IdentitiesOnly=yes", "-i"]).arg(key);
    }
    ssh.args(["-p", &target.port.to_string(), "-l", &target.user, "--", &target.address]).args(command);
    let status = ssh.status().context("cannot run ssh")?;
    Ok(status.code().and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX))
}

/// OpenSSH refuses a key that others could read.
fn write_private(path: &Path, text: &str) -> Result<()> {
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path));
    let written =
        file.and_then(|file| std::fs::write(&file, text).and_then(|()| file.persist(path).map_err(Into::into)));
    written.map(drop).context(format!("cannot write {}", path.display()))
}
