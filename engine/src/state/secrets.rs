//! Secrets: those given in the environment, and the private file of those that a stack generated.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::private;
use crate::{Context as _, Error, Result};

const FORMAT: u32 = 1;
const PASSWORD_LENGTH: usize = 24;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Secrets {
    format: u32,
    /// The identifier in the stack's mark.
    pub id: String,
    pub passwords: BTreeMap<String, String>,
    pub keys: BTreeMap<String, String>,
    /// Outputs that hold a secret in a form that has no name, such as a token or a hash.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, serde_json::Value>,
}

impl Secrets {
    pub fn new() -> Result<Self> {
        let id = hex::encode(random::<8>()?);
        Ok(Self { format: FORMAT, id, passwords: BTreeMap::new(), keys: BTreeMap::new(), outputs: BTreeMap::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.passwords.is_empty() && self.keys.is_empty()
    }

    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(content) = private::read_if_present(path)? else { return Ok(None) };
        private::check_format(path, &content, FORMAT)?;
        // The parser's own message may quote a secret.
        serde_json::from_slice(&content).map_err(|error| private::damaged(path, format!("see line {}", error.line())))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        private::replace(path, &serde_json::to_vec_pretty(self).context("cannot encode the secrets")?)
    }
}

/// Letters and digits only, so that it needs no quoting anywhere. About 140 bits.
pub(crate) fn new_password() -> Result<String> {
    let mut password = String::new();
    while password.len() < PASSWORD_LENGTH {
        password.extend(random::<64>()?.into_iter().filter(u8::is_ascii_alphanumeric).map(char::from));
    }
    password.truncate(PASSWORD_LENGTH);
    Ok(password)
}

pub(super) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::new(format!("no randomness is available: {error}")))?;
    Ok(bytes)
}

/// Every secret in the environment that can be read, whether or not a playbook asks for it.
pub(crate) fn given_secrets() -> impl Iterator<Item = String> {
    env::vars_os().filter_map(|(variable, _)| {
        let name = variable.to_str()?.strip_prefix("HL_SECRET_")?;
        given_secret(name.strip_suffix("_FILE").unwrap_or(name)).ok()?
    })
}

fn variable(name: &str) -> String {
    format!("HL_SECRET_{}", crate::variables::environment_name(name))
}

/// The value of `HL_SECRET_<NAME>`, or the content of the file in `HL_SECRET_<NAME>_FILE` less its last line break.
pub fn given_secret(name: &str) -> Result<Option<String>> {
    let variable = variable(name);
    let value = match (env::var_os(&variable), env::var_os(format!("{variable}_FILE"))) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => return Err(Error::usage(format!("both {variable} and {variable}_FILE are set"))),
        (Some(value), None) => value.into_string().map_err(|_| Error::usage(format!("{variable} is not UTF-8")))?,
        (None, Some(path)) => {
            let text = crate::script::read_text(Path::new(&path))
                .map_err(|error| error.context(format!("{variable}_FILE")))?;
            // A key of several lines needs its last line break.
            if text.trim_end().contains('\n') { text } else { text.trim_end_matches('\n').to_owned() }
        }
    };
    if value.is_empty() {
        Err(Error::usage(format!("the secret `{name}` is given, but empty")))
    } else {
        Ok(Some(value))
    }
}

pub(crate) fn missing_secret(name: &str) -> Error {
    let variable = variable(name);
    Error::usage(format!("the secret `{name}` is not given")).hint(format!(
        "set {variable}, or {variable}_FILE to a file that holds it, or store it with `hl secret set {name}`"
    ))
}
