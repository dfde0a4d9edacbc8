//! Hands a target to OpenSSH's own client.

use std::path::Path;
use std::process::Command;

use hl_engine::{Context as _, Error, Result, StackView};

use super::{Login, Target};
use crate::{program, ssh};

/// Runs `ssh` on this terminal, and gives its exit code.
pub fn interact(stack: &StackView, target: &Target, command: &[String]) -> Result<u8> {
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
