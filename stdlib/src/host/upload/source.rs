//! A directory on this machine, as the list of what is in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use hl_engine::{Context as _, Error, ErrorKind, Result};

use crate::host::Mode;
use crate::host::content::digest_of_file;

/// The name of the directory itself. All others begin with it and a slash, so each sorts after its parent.
pub const ROOT: &str = ".";

#[derive(Clone, Debug)]
pub enum Item {
    Directory(Mode),
    File { source: PathBuf, size: u64, digest: String, mode: Mode },
    Link(String),
}

impl Item {
    /// As `upload.sh` and the ledger call it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Directory(_) => "directory",
            Self::File { .. } => "file",
            Self::Link(_) => "link",
        }
    }
}

pub fn read(root: &Path) -> Result<BTreeMap<String, Item>> {
    let usage = |error: Error| error.with_kind(ErrorKind::Usage);
    let root = root.canonicalize().context(format!("cannot read {}", root.display())).map_err(usage)?;
    if !root.is_dir() {
        return Err(Error::usage(format!("{} is not a directory", root.display()))
            .hint("copy one file with `file(path, #{ source: ... })`"));
    }
    let (mut items, mut pending) = (BTreeMap::new(), vec![(ROOT.to_owned(), root)]);
    while let Some((name, path)) = pending.pop() {
        let item = item(&name, &path, &mut pending).context(format!("cannot upload {}", path.display()));
        items.insert(name, item.map_err(usage)?);
    }
    Ok(items)
}

fn item(name: &str, path: &Path, pending: &mut Vec<(String, PathBuf)>) -> std::io::Result<Item> {
    let about = path.symlink_metadata()?;
    if about.is_symlink() {
        Ok(Item::Link(one_line(fs::read_link(path)?.as_os_str())?))
    } else if about.is_dir() {
        for child in fs::read_dir(path)? {
            let child = child?;
            pending.push((format!("{name}/{}", one_line(&child.file_name())?), child.path()));
        }
        Ok(Item::Directory(Mode(mode(&about).0 | 0o700)))
    } else if about.is_file() {
        Ok(Item::File { source: path.to_owned(), size: about.len(), digest: digest_of_file(path)?, mode: mode(&about) })
    } else {
        Err(std::io::Error::other("it is a device, pipe or socket"))
    }
}

fn one_line(name: &std::ffi::OsStr) -> std::io::Result<String> {
    let text = name.to_str().filter(|text| !text.contains('\n')).map(str::to_owned);
    text.ok_or_else(|| std::io::Error::other(format!("the name {name:?} is not one line of UTF-8")))
}

/// Without the right of others to write, which tells only of the umask of a checkout.
#[cfg(unix)]
fn mode(about: &fs::Metadata) -> Mode {
    Mode(std::os::unix::fs::MetadataExt::mode(about) & 0o755)
}

#[cfg(not(unix))]
fn mode(about: &fs::Metadata) -> Mode {
    Mode(if about.is_dir() { 0o755 } else { 0o644 })
}
