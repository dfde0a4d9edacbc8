//! What `--var`, `--vars` and the environment give.

use std::path::{Path, PathBuf};

use super::formats::{self, Entries};
use super::{Written, environment_name, is_same_name};
use crate::{Bundle, Error, Result};

const PREFIX: &str = "HL_VAR_";
/// A `.env` file may have been written to be sourced.
const PREFIXES: [&str; 2] = [PREFIX, "TF_VAR_"];

/// A value, and where it is from.
pub(super) struct Given {
    pub value: Written,
    pub origin: String,
    /// Where a relative path in it starts.
    folder: PathBuf,
}

impl Given {
    /// Absolute, so that it means the same when it is remembered. An option for a file may also take its content.
    pub fn as_path(&self) -> Written {
        let relative = self.value.text().filter(|it| !it.is_empty() && !it.starts_with('~') && !it.contains('\n'));
        let absolute = relative.and_then(|path| std::path::absolute(self.folder.join(path)).ok());
        absolute.and_then(|path| path.to_str().map(Written::from)).unwrap_or_else(|| self.value.clone())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Source {
    /// `None` for the command line.
    pub file: Option<PathBuf>,
    pub entries: Entries,
}

impl Source {
    pub fn flags(pairs: &[String]) -> Result<Self> {
        let mut entries = Entries::new();
        for pair in pairs {
            let (name, value) = (pair.split_once('=').filter(|(name, _)| !name.is_empty()))
                .ok_or_else(|| Error::usage(format!("`--var {pair}` is not of the form NAME=VALUE")))?;
            if entries.iter().any(|(other, _)| other == name) {
                return Err(Error::usage(format!("`--var {name}` is given twice")));
            }
            entries.push((name.to_owned(), value.into()));
        }
        Ok(Self { file: None, entries })
    }

    pub fn file(path: &Path, bundle: &Bundle) -> Result<Self> {
        Ok(Self { entries: formats::read(path, bundle)?, file: Some(path.to_owned()) })
    }

    /// The names that mean none of the `declared` ones.
    pub fn unknown<'a>(&'a self, declared: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.entries.iter().map(|(name, _)| name.as_str()).filter(|name| meant(name, declared).is_none())
    }

    /// The value for one of the `declared` names. Null counts as none.
    pub fn value(&self, name: &str, declared: &[&str]) -> Result<Option<Given>> {
        let origin = self.file.as_ref().map_or_else(|| "--var".to_owned(), |file| file.display().to_string());
        let mut found = self.entries.iter().filter(|(given, _)| meant(given, declared) == Some(name));
        match (found.next(), found.next()) {
            (Some((one, _)), Some((other, _))) => {
                Err(Error::usage(format!("{origin}: `{name}` is given twice, as `{one}` and as `{other}`")))
            }
            (Some((_, value)), None) if !value.is_null() => {
                let folder = self.file.as_deref().and_then(Path::parent).map(Path::to_owned).unwrap_or_default();
                Ok(Some(Given { value: value.clone(), origin: format!("from {origin}"), folder }))
            }
            _ => Ok(None),
        }
    }
}

fn meant<'a>(given: &str, declared: &[&'a str]) -> Option<&'a str> {
    let bare = PREFIXES.iter().find_map(|prefix| given.strip_prefix(prefix)).unwrap_or(given);
    let exact = declared.iter().find(|name| **name == given);
    exact.or_else(|| declared.iter().find(|name| is_same_name(name, bare))).copied()
}

pub(super) fn from_environment(name: &str) -> Result<Option<Given>> {
    let variable = format!("{PREFIX}{}", environment_name(name));
    let Some(text) = std::env::var_os(&variable) else { return Ok(None) };
    let text = text.to_str().ok_or_else(|| Error::usage(format!("{variable} is not UTF-8")))?;
    Ok(Some(Given { value: text.into(), origin: format!("from {variable}"), folder: PathBuf::new() }))
}
