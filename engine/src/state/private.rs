//! Files and folders that only their owner can read, written so that a crash leaves the old or the new.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

use crate::{Context as _, Error, Result};

pub fn create_dir(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let created = builder.recursive(true).create(path).and_then(|()| sync_parent(path));
    created.context(format!("cannot create {}", path.display()))
}

pub fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    crate::replace_file(path, content, 0o600)
}

pub fn written(path: &Path, result: io::Result<()>) -> Result<()> {
    let full = result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::StorageFull);
    let result = result.context(format!("cannot write {}", path.display()));
    result.map_err(|error| if full { error.hint("free some space, and run the same command again") } else { error })
}

pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).context(format!("cannot read {}", path.display())),
    }
}

/// Refuses a file whose first JSON value does not declare a format up to `newest`.
pub fn check_format(path: &Path, content: &[u8], newest: u32) -> Result<()> {
    #[derive(serde::Deserialize)]
    struct Header {
        format: u32,
    }

    match serde_json::Deserializer::from_slice(content).into_iter::<Header>().next() {
        Some(Ok(Header { format })) if format <= newest => Ok(()),
        Some(Ok(Header { format })) => {
            Err(Error::new(format!("{} has format {format}, and this hl reads formats up to {newest}", path.display()))
                .hint("a newer hl wrote it; use that one"))
        }
        _ => Err(damaged(path, "it does not begin with its format")),
    }
}

pub fn damaged(path: &Path, how: impl std::fmt::Display) -> Error {
    Error::new(format!("{} is damaged: {how}", path.display())).hint("it was left untouched; restore it from a backup")
}

fn sync_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        // Only Unix can open a folder to flush it.
        Some(parent) if cfg!(unix) && parent.is_dir() => File::open(parent)?.sync_all(),
        _ => Ok(()),
    }
}
