//! The folder that holds all stacks.

use std::fs;
use std::path::{Path, PathBuf};

use super::{StackName, StackView, lock};
use crate::{Bundle, Context as _, Error, Playbook, Result};

pub(super) const LEDGER: &str = "ledger.jsonl";
pub(super) const SECRETS: &str = "secrets.json";

/// Where stacks are kept.
#[derive(Clone, Debug)]
pub struct Store(pub(super) PathBuf);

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

    /// The stacks that belong to a playbook, which need not exist any more.
    pub fn stacks_of(&self, playbook: &str, bundle: &Bundle) -> Result<Vec<StackName>> {
        let found = Playbook::find(playbook, bundle).ok().map(|playbook| playbook.owner());
        let path = found.as_ref().map_or_else(|| resolved(Path::new(playbook)), |owner| owner.path.clone().into());
        let (mut by_path, mut by_text, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        for name in self.stacks()? {
            match self.view(&name).map(|view| view.contents.owner) {
                Ok(Some(owner)) if Path::new(&owner.path) == path => by_path.push(name),
                Ok(Some(owner)) if found.as_ref().is_some_and(|found| found.is_same(&owner)) => by_text.push(name),
                Ok(_) => {}
                Err(error) => unreadable.push(error),
            }
        }
        if !by_path.is_empty() {
            return Ok(by_path);
        }
        // One that cannot be read may be the playbook's own.
        Error::all(unreadable).map(|()| by_text)
    }

    /// Whether anything of such a stack is here, if only the secrets that outlive a destroy.
    pub fn has(&self, name: &StackName) -> bool {
        [LEDGER, SECRETS].iter().any(|file| self.dir(name).join(file).exists())
    }

    /// Reads a stack as it stands, even while a run holds it.
    pub fn view(&self, name: &StackName) -> Result<StackView> {
        if !self.has(name) {
            let known: Vec<String> = self.stacks()?.iter().map(ToString::to_string).collect();
            let error = Error::usage(format!("there is no stack named `{name}`"));
            return Err(error.suggest(&name.to_string(), known.iter().map(String::as_str)));
        }
        StackView::read(self.clone(), name.clone())
    }

    /// The secret called `stack/name`, which is how one stack refers to another's.
    pub(crate) fn foreign_secret(&self, path: &str) -> Option<String> {
        let (stack, name) = path.split_once('/')?;
        self.view(&stack.parse().ok()?).ok()?.secret(name).ok()
    }

    /// Puts the folder `from` in place as the stack `name`, which must not exist.
    pub(crate) fn install(&self, from: &Path, name: &StackName) -> Result<()> {
        let _lock = lock::take(self, name)?;
        if self.has(name) {
            return Err(Error::usage(format!("there is a stack named `{name}` already")).hint("choose another name"));
        }
        fs::rename(from, self.dir(name)).context(format!("cannot move {}", from.display()))
    }
}

/// The real path of a file that may be gone, along with its folders.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.clone())
}
