//! A stack that a command has opened.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Map, Value};

use super::concealed::ConcealedValue;
use super::ledger::{Contents, Ledger, Line};
use super::secrets::Secrets;
use super::store::{LEDGER, SECRETS};
use super::withheld::Withheld;
use super::{Entry, Mark, Owner, StackName, Store, lock, private};
use crate::mask::{MASK, Masker};
use crate::run::locked;
use crate::{Context as _, Error, Key, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// It is locked, and made if need be.
    Write,
    /// What is written to it stays in memory.
    Pretend,
}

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
    lock: Option<File>,
}

impl Stack {
    pub fn open(store: &Store, name: StackName, claim: Option<Claim>, access: Access) -> Result<Self> {
        let dir = store.dir(&name);
        let lock = match access {
            Access::Write => Some(lock::take(store, &name)?),
            Access::Pretend => lock::check_free(store, &name).map(|()| None)?,
        };
        let (ledger_path, secrets_path) = (dir.join(LEDGER), dir.join(SECRETS));
        let (contents, secrets) = Contents::read(&dir)?;

        let has_nothing = contents.iter().all(Contents::is_empty) && secrets.iter().all(Secrets::is_empty);
        if let (Some(claim), Some(owner)) = (&claim, contents.as_ref().and_then(|contents| contents.owner.as_ref()))
            && !(claim.by_name || has_nothing || owner.is_same(&claim.owner))
        {
            return Err(Error::usage(format!("the stack `{name}` belongs to another playbook, {}", owner.path))
                .hint(format!("name a new stack with --stack, or hand this one over with --stack {name}")));
        }

        let secrets = match secrets {
            Some(secrets) => secrets,
            None if contents.is_some() => {
                return Err(Error::new(format!(
                    "the stack's key and passwords are lost: {} is missing",
                    secrets_path.display()
                ))
                .hint("restore it from a backup; new ones would not fit what the stack has made"));
            }
            None if access == Access::Pretend => Secrets::new()?,
            None => {
                private::create_dir(&dir)?;
                Secrets::new().and_then(|secrets| secrets.write(&secrets_path).map(|()| secrets))?
            }
        };

        let mut ledger = match access {
            Access::Write => Ledger::open(ledger_path, contents)?,
            Access::Pretend => Ledger::in_memory(ledger_path, contents),
        };
        if let Some(claim) = claim {
            ledger.write(Line::Owner(claim.owner))?;
        }
        let still_needed = ledger.contents.withheld.clone();
        let stack = Self { name, dir, ledger: Mutex::new(ledger), secrets: Mutex::new(secrets), lock };
        stack.update_secrets(|secrets| secrets.withheld = still_needed).map(|()| stack)
    }

    pub fn name(&self) -> &StackName {
        &self.name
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

    /// Keeps these pieces of text out of the ledger from now on.
    pub fn withhold(&self, pieces: &[&str]) -> Result<()> {
        if !pieces.is_empty() {
            let mut ledger = locked(&self.ledger);
            ledger.contents.withheld = self.update_secrets(|secrets| {
                pieces.iter().for_each(|piece| secrets.withheld.add(piece));
                secrets.withheld.clone()
            })?;
        }
        Ok(())
    }

    pub fn withheld(&self) -> Withheld {
        locked(&self.secrets).withheld.clone()
    }

    /// Drops an entry, and what goes with it.
    pub fn forget(&self, key: &Key) -> Result<()> {
        // Contents first, so that a kill never leaves an entry whose container is forgotten.
        self.vacate(key, &|_| false)?;
        self.forget_alone(key)
    }

    pub fn forget_alone(&self, key: &Key) -> Result<()> {
        locked(&self.ledger).write(Line::Forget(key.clone()))
    }

    /// Records that `container` is gone. What was inside nothing else is dropped, unless it is `exempt`.
    pub fn vacate(&self, container: &Key, exempt: &dyn Fn(&Key) -> bool) -> Result<()> {
        let mut ledger = locked(&self.ledger);
        let (mut gone, mut next) = (vec![container.clone()], 0);
        while let Some(container) = gone.get(next).cloned() {
            for key in ledger.contents.inside(&container).into_iter().filter(|key| !exempt(key)) {
                let Some(mut entry) = ledger.contents.entry(&key).cloned() else { continue };
                entry.identity.inside.retain(|other| *other != container);
                if !entry.identity.inside.is_empty() {
                    ledger.write(Line::Put(entry))?;
                } else if !gone.contains(&key) {
                    gone.push(key);
                }
            }
            next += 1;
        }
        gone.into_iter().skip(1).rev().try_for_each(|key| ledger.write(Line::Forget(key)))
    }

    pub fn remembered(&self, name: &str) -> Option<Value> {
        let current = locked(&self.ledger).contents.variables.get(name).cloned();
        current.or_else(|| locked(&self.secrets).variables.get(name).cloned())
    }

    pub fn remember(&self, values: &Map<String, Value>) -> Result<()> {
        let mut ledger = locked(&self.ledger);
        let mut variables = ledger.contents.variables.clone();
        variables.extend(values.clone());
        ledger.write(Line::Variables(variables))
    }

    pub fn last_variables(&self) -> Map<String, Value> {
        locked(&self.ledger).contents.last_variables.clone()
    }

    pub fn set_last_variables(&self, values: Map<String, Value>) -> Result<()> {
        locked(&self.ledger).write(Line::LastVariables(values))
    }

    /// With `replace`, earlier outputs that are not among the new ones go.
    pub fn save_outputs(
        &self,
        new: &Map<String, Value>,
        named: &BTreeMap<String, String>,
        masker: &Masker,
        replace: bool,
    ) -> Result<()> {
        let mut ledger = locked(&self.ledger);
        let mut outputs = if replace { BTreeMap::new() } else { ledger.contents.outputs.clone() };
        let mut private = if replace { BTreeMap::new() } else { locked(&self.secrets).outputs.clone() };
        for (name, value) in new {
            let (mut concealed, masked) = (ConcealedValue::new(value, named), masker.mask_value(value));
            private.remove(name);
            if concealed.reveal(&|_| Ok(MASK.to_owned()))? != masked {
                private.insert(name.clone(), value.clone());
                concealed = ConcealedValue::Plain(masked);
            }
            outputs.insert(name.clone(), concealed);
        }
        self.update_secrets(|secrets| secrets.outputs = private)?;
        ledger.write(Line::Outputs(outputs))
    }

    pub fn clear_outputs(&self) -> Result<()> {
        self.save_outputs(&Map::new(), &BTreeMap::new(), &Masker::default(), true)
    }

    pub fn passwords(&self) -> BTreeMap<String, String> {
        locked(&self.secrets).passwords.clone()
    }

    pub fn has_secrets(&self) -> bool {
        !locked(&self.secrets).is_empty()
    }

    /// The password of this name, which is `new` if there was none.
    pub fn password_or(&self, name: &str, new: String) -> Result<String> {
        self.update_secrets(|secrets| secrets.passwords.entry(name.to_owned()).or_insert(new).clone())
    }

    pub fn set_password(&self, name: &str, value: String) -> Result<()> {
        self.update_secrets(|secrets| {
            secrets.given.remove(name);
            secrets.passwords.insert(name.to_owned(), value);
        })
    }

    pub fn was_given(&self, name: &str) -> bool {
        locked(&self.secrets).given.contains(name)
    }

    pub fn note_given(&self, name: &str, value: &str) -> Result<()> {
        self.update_secrets(|secrets| match secrets.passwords.get(name) {
            Some(stored) if stored == value => secrets.given.remove(name),
            _ => secrets.given.insert(name.to_owned()),
        })
        .map(drop)
    }

    /// What an earlier destroy left.
    pub fn outlived(&self) -> Vec<Key> {
        locked(&self.secrets).outlived.clone()
    }

    /// Data keeps the remembered variables that it was made with, such as its size.
    pub fn set_outlived(&self, keys: Vec<Key>, holds_data: bool) -> Result<()> {
        let remembered = locked(&self.ledger).contents.variables.clone();
        self.update_secrets(|secrets| {
            if holds_data {
                secrets.variables.extend(remembered);
            } else if keys.is_empty() {
                secrets.variables.clear();
            }
            secrets.outlived = keys;
        })
    }

    pub fn private_key(&self, name: &str, make: impl FnOnce() -> Result<String>) -> Result<String> {
        let kept = locked(&self.secrets).keys.get(name).cloned();
        let key = kept.map_or_else(make, Ok)?;
        self.update_secrets(|secrets| secrets.keys.entry(name.to_owned()).or_insert(key).clone())
    }

    /// A new value is on disk before anyone gets to use it.
    fn update_secrets<T>(&self, change: impl FnOnce(&mut Secrets) -> T) -> Result<T> {
        let mut secrets = locked(&self.secrets);
        let mut updated = secrets.clone();
        let result = change(&mut updated);
        if updated != *secrets && self.lock.is_some() {
            updated.write(&self.dir.join(SECRETS))?;
        }
        *secrets = updated;
        Ok(result)
    }

    /// Deletes the stack's folder. With `keep_secrets` they stay, as the only way into something that was kept.
    pub fn delete(&self, keep_secrets: bool) -> Result<()> {
        let delete = || -> std::io::Result<()> {
            for file in fs::read_dir(&self.dir)? {
                let path = file?.path();
                if !path.ends_with(LEDGER) && !path.ends_with(SECRETS) {
                    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
                }
            }
            // Secrets without a ledger are a valid stack, and the reverse is not.
            fs::remove_file(self.dir.join(LEDGER))?;
            if keep_secrets { Ok(()) } else { fs::remove_dir_all(&self.dir) }
        };
        delete().context(format!("cannot delete {}", self.dir.display()))?;
        if keep_secrets { self.update_secrets(|secrets| secrets.withheld = Withheld::default()) } else { Ok(()) }
    }
}
