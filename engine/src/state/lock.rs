//! The operating system's lock on a stack, which dies with the process. Its file holds the holder's pid.

use std::fs::{self, File, TryLockError};
use std::io::Write as _;
use std::path::Path;
use std::time::Duration;

use super::{StackName, Store, private};
use crate::{Context as _, Error, ErrorKind, Result};

/// [`check_free`] holds the lock for an instant, which must not turn a run away.
const TRIES: usize = 5;
const PAUSE: Duration = Duration::from_millis(20);

pub(super) fn take(store: &Store, name: &StackName) -> Result<File> {
    private::create_dir(&store.0)?;
    let path = store.lock_path(name);
    let cannot = format!("cannot lock {}", path.display());
    let mut file = private::options().write(true).truncate(false).open(&path).context(&cannot)?;
    for _ in 0..TRIES {
        match file.try_lock() {
            Ok(()) => {
                let signed = file.set_len(0).and_then(|()| write!(file, "{}", std::process::id()));
                return private::written(&path, signed).map(|()| file);
            }
            Err(TryLockError::Error(error)) => return Err(error).context(cannot),
            Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
        }
    }
    Err(held(&path, name))
}

/// Fails if a run holds the stack. It writes nothing, and keeps nobody out.
pub(super) fn check_free(store: &Store, name: &StackName) -> Result<()> {
    let path = store.lock_path(name);
    match File::open(&path).map(|file| file.try_lock_shared()) {
        Ok(Err(TryLockError::WouldBlock)) => Err(held(&path, name)),
        _ => Ok(()),
    }
}

fn held(path: &Path, name: &StackName) -> Error {
    let pid = fs::read_to_string(path).ok().and_then(|text| text.parse::<u32>().ok());
    let holder = pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    Error::new(format!("another run{holder} holds the stack `{name}`"))
        .with_kind(ErrorKind::Locked)
        .hint("wait for it to end, as --lock-wait 5m would")
}
