//! A stack that a run has locked and may write to.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Map, Value};

use super::concealed::ConcealedValue;
use super::ledger::{Contents, Ledger, Line};
use super::secrets::{Secrets, new_password};
use super::store::{LEDGER, SECRETS};
use super::{Entry, Mark, Owner, StackName, Store, private};
use crate::run::locked;
use crate::{Context as _, Error, ErrorKind, Identity, Key, Result};

/// A playbook's claim to a stack.
pub(crate) struct Claim {
    pub owner: Owner,
    /// The user named the stack, and so may hand it to another playbook.
    pub by_name: bool,
}

pub(crate) struct Stack {
    name: StackName,
    dir: PathBuf,
    ledger: Mutex<Ledger>,
    secrets: Mutex<Secrets>,
    _lock: File,
}

impl Stack {
    pub fn open(store: &Store, name: StackName, claim: Option<Claim>) -> Result<Self> {
        let dir = store.dir(&name);
        private::create_dir(&dir)?;
        let lock = lock(&store.lock_path(&name), &name)?;
        let contents = Contents::read(&dir.join(LEDGER))?;

        if let (Some(claim), Some(owner)) = (&claim, contents.as_ref().and_then(|contents| contents.owner.as_ref()))
            && !claim.by_name
            && !owner.is_same(&claim.owner)
        {
            return Err(Error::usage(format!("the stack `{name}` belongs to another playbook, {}", owner.path))
                .hint(format!("name a new stack with --stack, or hand this one over with --stack {name}")));
        }

        let secrets_path = dir.join(SECRETS);
        let secrets = match Secrets::read(&secrets_path)? {
            Some(secrets) => secrets,
            None if contents.is_some() => {
                return Err(Error::new(format!(
                    "the stack's key and passwords are lost: {} is missing",
                    secrets_path.display()
                ))
                .hint("restore it from a backup; new ones would not fit what the stack has made"));
            }
            None => Secrets::new().and_then(|secrets| secrets.write(&secrets_path).map(|()| secrets))?,
        };

        let mut ledger = Ledger::open(dir.join(LEDGER), contents)?;
        if let Some(claim) = claim {
            ledger.write(Line::Owner(claim.owner))?;
        }
        Ok(Self { name, dir, ledger: Mutex::new(ledger), secrets: Mutex::new(secrets), _lock: lock })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn mark(&self) -> Mark {
        Mark { stack: self.name.to_string(), id: locked(&self.secrets).id.clone() }
    }

    pub fn entry(&self, key: &Key) -> Option<Entry> {
        locked(&self.ledger).contents.entry(key).cloned()
    }

    /// Oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        locked(&self.ledger).contents.entries()
    }

    pub fn put(&self, entry: Entry) -> Result<()> {
        locked(&self.ledger).write(Line::Put(entry))
    }

    /// Drops `key`, and those of `contained` that have nothing left to be inside.
    pub fn forget(&self, key: &Key, contained: &[&Identity]) -> Result<()> {
        let mut ledger = locked(&self.ledger);
        let mut gone = vec![key];
        let mut next = 0;
        while let Some(container) = gone.get(next).copied() {
            let orphans = contained.iter().filter(|it| {
                it.inside.contains(container)
                    && it.inside.iter().all(|key| gone.contains(&key) || ledger.contents.entry(key).is_none())
                    && !gone.contains(&&it.key)
            });
            gone.extend(orphans.map(|it| &it.key).collect::<Vec<_>>());
            next += 1;
        }
        // Contents first, so that a kill never leaves an entry whose container is forgotten.
        gone.into_iter().rev().try_for_each(|key| ledger.write(Line::Forget(key.clone())))
    }

    pub fn remembered(&self, name: &str) -> Option<Value> {
        locked(&self.ledger).contents.variables.get(name).cloned()
    }

    pub fn remember(&self, values: &Map<String, Value>) -> Result<()> {
        let mut ledger = locked(&self.ledger);
        let mut variables = ledger.contents.variables.clone();
        variables.extend(values.clone());
        ledger.write(Line::Variables(variables))
    }

    pub fn save_outputs(
        &self,
        new: &Map<String, Value>,
        secrets: &BTreeMap<String, String>,
        replace: bool,
    ) -> Result<()> {
        let mut ledger = locked(&self.ledger);
        let mut outputs = if replace { BTreeMap::new() } else { ledger.contents.outputs.clone() };
        outputs.extend(new.iter().map(|(name, value)| (name.clone(), ConcealedValue::new(value, secrets))));
        ledger.write(Line::Outputs(outputs))
    }

    pub fn password(&self, name: &str, generate: bool) -> Result<Option<String>> {
        if generate {
            self.kept(|secrets| &mut secrets.passwords, name, new_password).map(Some)
        } else {
            Ok(locked(&self.secrets).passwords.get(name).cloned())
        }
    }

    pub fn private_key(&self, name: &str, make: impl FnOnce() -> Result<String>) -> Result<String> {
        self.kept(|secrets| &mut secrets.keys, name, make)
    }

    /// A new value is on disk before anyone gets to use it.
    fn kept(
        &self,
        shelf: fn(&mut Secrets) -> &mut BTreeMap<String, String>,
        name: &str,
        make: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        let mut secrets = locked(&self.secrets);
        if let Some(value) = shelf(&mut secrets).get(name) {
            return Ok(value.clone());
        }
        let (value, mut updated) = (make()?, secrets.clone());
        shelf(&mut updated).insert(name.to_owned(), value.clone());
        updated.write(&self.dir.join(SECRETS))?;
        *secrets = updated;
        Ok(value)
    }

    /// Deletes the stack's folder. With `keep_secrets` they stay, as the only way into something that was kept.
    pub fn delete(&self, keep_secrets: bool) -> Result<()> {
        // The ledger goes first: secrets without a ledger are a valid stack, and the reverse is not.
        let deleted = fs::remove_file(self.dir.join(LEDGER))
            .and_then(|()| if keep_secrets { Ok(()) } else { fs::remove_dir_all(&self.dir) });
        deleted.context(format!("cannot delete {}", self.dir.display()))
    }
}

/// The operating system's lock, which dies with the process. The file holds the holder's pid.
fn lock(path: &Path, name: &StackName) -> Result<File> {
    let cannot = format!("cannot lock {}", path.display());
    let mut file = private::options().write(true).truncate(false).open(path).context(&cannot)?;
    match file.try_lock() {
        Ok(()) => file.set_len(0).and_then(|()| write!(file, "{}", std::process::id())).context(cannot).map(|()| file),
        Err(TryLockError::Error(error)) => Err(error).context(cannot),
        Err(TryLockError::WouldBlock) => {
            let pid = fs::read_to_string(path).ok().and_then(|text| text.parse::<u32>().ok());
            let holder = pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
            Err(Error::new(format!("another run{holder} holds the stack `{name}`")).with_kind(ErrorKind::Locked))
        }
    }
}
