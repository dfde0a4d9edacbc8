//! The folder that holds all stacks, and reading a stack without locking it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Map, Value};

use super::ledger::Contents;
use super::secrets::Secrets;
use super::{StackName, given_secret, missing_secret};
use crate::{Context as _, Error, Playbook, Result};

pub(super) const LEDGER: &str = "ledger.jsonl";
pub(super) const SECRETS: &str = "secrets.json";

/// Where stacks are kept.
#[derive(Clone, Debug)]
pub struct Store(PathBuf);

impl Store {
    /// The store under `dir`, which is made when a run first needs it.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self(dir.into().join("stacks"))
    }

    pub(super) fn dir(&self, name: &StackName) -> PathBuf {
        self.0.join(name.to_string())
    }

    /// Beside the stack's folder, so that it outlives a destroy that another run is waiting behind.
    pub(super) fn lock_path(&self, name: &StackName) -> PathBuf {
        self.0.join(format!(".{name}.lock"))
    }

    /// The stacks that exist, in order of name.
    pub fn stacks(&self) -> Result<Vec<StackName>> {
        let listing = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing.context(format!("cannot list {}", self.0.display()))?,
        };
        let names = listing.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut names: Vec<StackName> = names.filter(|name| self.dir(name).join(LEDGER).exists()).collect();
        names.sort();
        Ok(names)
    }

    /// The stacks that belong to `playbook`.
    pub fn stacks_of(&self, playbook: &Playbook) -> Result<Vec<StackName>> {
        let mut owned = Vec::new();
        for name in self.stacks()? {
            if self.view(&name)?.contents.owner.is_some_and(|owner| owner.is_same(&playbook.owner())) {
                owned.push(name);
            }
        }
        Ok(owned)
    }

    /// Reads a stack as it stands, even while a run holds it.
    pub fn view(&self, name: &StackName) -> Result<StackView> {
        let dir = self.dir(name);
        let (contents, secrets) = (Contents::read(&dir.join(LEDGER))?, Secrets::read(&dir.join(SECRETS))?);
        if contents.is_none() && secrets.is_none() {
            let known: Vec<String> = self.stacks()?.iter().map(ToString::to_string).collect();
            let error = Error::usage(format!("there is no stack named `{name}`"));
            return Err(error.suggest(&name.to_string(), known.iter().map(String::as_str)));
        }
        Ok(StackView {
            contents: contents.unwrap_or_default(),
            passwords: secrets.map(|secrets| secrets.passwords).unwrap_or_default(),
        })
    }
}

/// A stack's outputs and passwords.
pub struct StackView {
    contents: Contents,
    passwords: BTreeMap<String, String>,
}

impl StackView {
    /// Every output, with secrets masked.
    pub fn outputs(&self) -> Result<Map<String, Value>> {
        let mask = |_: &str| Ok(crate::mask::MASK.to_owned());
        self.contents.outputs.iter().map(|(name, value)| Ok((name.clone(), value.reveal(&mask)?))).collect()
    }

    /// One output, with any secret in it revealed.
    pub fn output(&self, name: &str) -> Result<Value> {
        let outputs = &self.contents.outputs;
        let value = outputs.get(name).ok_or_else(|| unknown("output", name, outputs.keys()))?;
        value.reveal(&|secret| {
            given_secret(secret)?.or_else(|| self.passwords.get(secret).cloned()).ok_or_else(|| missing_secret(secret))
        })
    }

    /// Every generated password, by name.
    pub fn passwords(&self) -> &BTreeMap<String, String> {
        &self.passwords
    }

    /// One generated password.
    pub fn password(&self, name: &str) -> Result<&str> {
        self.passwords.get(name).map(String::as_str).ok_or_else(|| unknown("password", name, self.passwords.keys()))
    }
}

fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Error {
    let known: Vec<&str> = known.map(String::as_str).collect();
    let error = Error::usage(format!("the stack has no {what} named `{name}`")).suggest(name, known.iter().copied());
    if known.is_empty() { error } else { error.hint(format!("it has {}", known.join(", "))) }
}
