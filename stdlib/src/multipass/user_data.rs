//! The cloud-init data that a VM is launched with: the playbook's, plus the stack's key and mark.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hl_engine::{Error, Result, yaml};
use serde_json::{Map, Value, json};

use super::guest::{GuestMark, MARK_PATH};

#[derive(Debug, Default)]
pub struct UserData(Map<String, Value>);

impl UserData {
    /// From a map or from YAML text.
    pub fn new(given: Value) -> Result<Self> {
        let parsed = match given {
            Value::String(text) if text.starts_with("#!") => Value::String(text),
            Value::String(text) => yaml::parse(&text).map_err(|error| error.context("wrong `cloud_init`"))?,
            other => other,
        };
        let map = match parsed {
            Value::Null => Map::new(),
            Value::Object(map) => map,
            _ => {
                return Err(Error::usage(
                    "`cloud_init` must be cloud-config, as a map or as YAML; Multipass takes no script",
                ));
            }
        };
        map.iter().try_for_each(|(key, value)| survives_multipass(key, value))?;
        match ["ssh_authorized_keys", "write_files"].iter().find(|key| map.get(**key).is_some_and(|it| !it.is_array()))
        {
            Some(key) => Err(Error::usage(format!("`{key}` in `cloud_init` must be a list"))),
            None => Ok(Self(map)),
        }
    }

    pub fn digest(&self) -> String {
        crate::digest::digest(Value::from(self.0.clone()).to_string())
    }

    pub fn render(&self, public_key: &str, mark: &GuestMark) -> Result<String> {
        let mut data = self.0.clone();
        // Multipass's own choice, `true`, rewrites the whole of /etc/hosts at every boot.
        data.entry("manage_etc_hosts").or_insert("localhost".into());
        let mark_file = json!({ "path": MARK_PATH, "encoding": "b64", "content": STANDARD.encode(mark.to_string()) });
        for (key, item) in [("ssh_authorized_keys", public_key.into()), ("write_files", mark_file)] {
            if let Value::Array(items) = data.entry(key).or_insert(json!([])) {
                // First, so that a mistake in one of the playbook's items cannot keep it from being applied.
                items.insert(0, item);
            }
        }
        Ok(format!("#cloud-config\n{}", yaml::print(&data.into())?))
    }
}

/// Multipass rewrites the YAML without its quotes, after which the guest reads `"644"` and `"no"` as other types.
fn survives_multipass(key: &str, value: &Value) -> Result<()> {
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| survives_multipass(key, item)),
        Value::Object(map) => map.iter().try_for_each(|(key, item)| survives_multipass(key, item)),
        // Read as an octal number, this is still the same mode.
        Value::String(text) if key == "permissions" && text.starts_with('0') => Ok(()),
        Value::String(text) if text.len() > 1 && !text.contains(char::is_whitespace) => match yaml::parse(text) {
            // cloud-init turns a whole number in a command back into the same word.
            Ok(Value::Number(number)) if key.ends_with("cmd") && number.is_i64() && number.to_string() == *text => {
                Ok(())
            }
            Ok(misread @ (Value::Bool(_) | Value::Number(_))) => Err(Error::usage(format!(
                "Multipass drops the quotes around \"{text}\" under `{key}` in `cloud_init`, \
                 so the guest would read {misread}"
            ))
            .hint("give a mode its leading 0, write a command as one string, and encode a file with `encoding: b64`")),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use hl_engine::Mark;

    use super::*;

    #[test]
    fn the_playbooks_own_items_are_kept() {
        let mark = GuestMark { mark: Mark { stack: "s".to_owned(), id: "1".to_owned() }, adopted: false };
        let given = json!("#cloud-config\nssh_authorized_keys: [mine]\nmanage_etc_hosts: false\n");
        let rendered = yaml::parse(&UserData::new(given).unwrap().render("stack", &mark).unwrap()).unwrap();
        assert_eq!(rendered["ssh_authorized_keys"], json!(["stack", "mine"]));
        assert_eq!(rendered["manage_etc_hosts"], json!(false));
        assert_eq!(rendered["write_files"][0]["path"], MARK_PATH);
    }

    #[test]
    fn what_multipass_would_change_is_refused() {
        for (given, accepted) in [
            (json!({ "write_files": [{ "permissions": "0644", "content": "yes\nno\n" }] }), true),
            (json!({ "runcmd": [["sleep", "10"]] }), true),
            (json!({ "write_files": [{ "permissions": "644" }] }), false),
            (json!({ "write_files": [{ "content": "1.30" }] }), false),
            (json!({ "runcmd": [["ufw", "logging", "on"]] }), false),
            (json!({ "write_files": "/a" }), false),
            (json!("#!/bin/sh\n"), false),
        ] {
            assert_eq!(UserData::new(given.clone()).is_ok(), accepted, "{given}");
        }
    }
}
