//! A stack in one encrypted file, to carry it to another machine.
//!
//! The file is a line that names its format, a salt, and the stack's files as JSON under ChaCha20-Poly1305.
//! The key comes from the passphrase and the salt by PBKDF2-HMAC-SHA256.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write as _};
use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::pbkdf2;
use serde::{Deserialize, Serialize};

use super::ledger::Contents;
use super::{Stack, StackName, Store, history, private};
use crate::{Context as _, Error, ErrorKind, Result, random};

const HEADER: &[u8] = b"hl stack, format 1\n";
const SALT_LENGTH: usize = 16;
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

#[derive(Serialize, Deserialize)]
struct Archive {
    name: StackName,
    /// In Base64, by their paths within the stack's folder.
    files: BTreeMap<PathBuf, String>,
}

pub(crate) fn export(stack: &Stack, path: &Path, passphrase: &str) -> Result<()> {
    let mut archive = Archive { name: stack.name().clone(), files: BTreeMap::new() };
    gather(stack.dir(), Path::new(""), &mut archive.files).context(format!("cannot read {}", stack.dir().display()))?;
    let sealed = seal(serde_json::to_vec(&archive).context("cannot encode the stack")?, passphrase)?;
    if path.exists() {
        return Err(Error::usage(format!("{} exists already", path.display())).hint("name a new file"));
    }
    let file = private::options().write(true).create_new(true).open(path);
    private::written(path, file.and_then(|mut file| file.write_all(&sealed).and_then(|()| file.sync_all())))
}

pub(crate) fn import(store: &Store, path: &Path, passphrase: &str, name: Option<&StackName>) -> Result<StackName> {
    let cannot = format!("cannot import {}", path.display());
    let archive = (fs::read(path).map_err(|error| Error::from_cause(&error)))
        .and_then(|sealed| unseal(sealed, passphrase))
        .and_then(|plain| serde_json::from_slice::<Archive>(&plain).map_err(|_| Error::new("it holds no stack")))
        .map_err(|error| error.context(&cannot).with_kind(ErrorKind::Usage))?;
    let name = name.unwrap_or(&archive.name);

    // Unpacked aside, so that the stack appears whole or not at all.
    let staging = store.0.join(format!(".import-{}", std::process::id()));
    let installed = unpack(&archive, &staging).and_then(|()| store.install(&staging, name));
    let _ = fs::remove_dir_all(&staging);
    installed.map(|()| name.clone()).map_err(|error| error.context(cannot))
}

fn gather(root: &Path, folder: &Path, files: &mut BTreeMap<PathBuf, String>) -> io::Result<()> {
    for file in fs::read_dir(root.join(folder))? {
        let file = file?;
        let (path, kind) = (folder.join(file.file_name()), file.file_type()?);
        if kind.is_file() {
            files.insert(path, STANDARD.encode(fs::read(file.path())?));
        } else if kind.is_dir() && path != Path::new(history::FOLDER) {
            gather(root, &path, files)?;
        }
    }
    Ok(())
}

fn unpack(archive: &Archive, dir: &Path) -> Result<()> {
    for (name, content) in &archive.files {
        if !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::usage(format!("{} is outside the stack's folder", name.display())));
        }
        let (path, content) = (dir.join(name), STANDARD.decode(content).context("it holds no stack")?);
        private::create_dir(path.parent().unwrap_or(dir))?;
        private::replace(&path, &content)?;
    }
    let whole = matches!(Contents::read(dir)?, (Some(_), Some(_)));
    if whole { Ok(()) } else { Err(Error::usage("it holds no stack")) }
}

fn seal(mut content: Vec<u8>, passphrase: &str) -> Result<Vec<u8>> {
    let salt = random::bytes(SALT_LENGTH)?;
    (key(passphrase, &salt)?.seal_in_place_append_tag(nonce(), Aad::from(HEADER), &mut content))
        .map_err(|_| Error::new("cannot encrypt the stack"))?;
    Ok([HEADER, &salt, &content].concat())
}

fn unseal(mut sealed: Vec<u8>, passphrase: &str) -> Result<Vec<u8>> {
    let body = if sealed.starts_with(HEADER) { sealed[HEADER.len()..].split_at_mut_checked(SALT_LENGTH) } else { None };
    let (salt, content) = body.ok_or_else(|| Error::new("`hl state export` did not write it, or a newer hl did"))?;
    let plain = key(passphrase, salt)?.open_in_place(nonce(), Aad::from(HEADER), content);
    plain.map(|plain| plain.to_vec()).map_err(|_| Error::new("the passphrase is wrong, or the file is damaged"))
}

fn key(passphrase: &str, salt: &[u8]) -> Result<LessSafeKey> {
    let mut key = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt, passphrase.as_bytes(), &mut key);
    UnboundKey::new(&CHACHA20_POLY1305, &key).map(LessSafeKey::new).map_err(|_| Error::new("cannot make a key"))
}

/// Each file has a salt, and so a key, of its own.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_outside_the_stacks_folder_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let archive = Archive { name: "a".parse().unwrap(), files: BTreeMap::from([("../x".into(), String::new())]) };
        assert!(unpack(&archive, &dir.path().join("stack")).is_err());
        assert!(!dir.path().join("x").exists());
    }
}
