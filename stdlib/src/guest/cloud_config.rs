//! A playbook's cloud-init user data, and what `hl` adds to it.

use hl_engine::{Error, Result, yaml};
use serde_json::{Map, Value, json};

use super::HostKey;

/// The keys that `hl` adds items to.
const LISTS: [&str; 4] = ["ssh_authorized_keys", "write_files", "packages", "runcmd"];
const AGENT: &str = "qemu-guest-agent";

#[derive(Clone, Debug, Default)]
pub struct CloudConfig(Map<String, Value>);

impl CloudConfig {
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
                return Err(Error::usage("`cloud_init` must be cloud-config, as a map or as YAML")
                    .hint("a script goes under `runcmd`"));
            }
        };
        match LISTS.iter().find(|key| map.get(**key).is_some_and(|it| !it.is_array() && !it.is_null())) {
            Some(key) => Err(Error::usage(format!("`{key}` in `cloud_init` must be a list"))),
            None => Ok(Self(map)),
        }
    }

    pub fn entries(&self) -> &Map<String, Value> {
        &self.0
    }

    pub fn digest(&self) -> String {
        crate::digest::digest(Value::from(self.0.clone()).to_string())
    }

    /// Sets a key, unless the playbook has.
    pub fn or(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.entry(key).or_insert(value.into());
        self
    }

    /// Adds to a list at its start, so that a mistake in one of the playbook's items cannot keep this from applying.
    pub fn prepend(mut self, key: &str, item: impl Into<Value>) -> Self {
        let item = item.into();
        match self.0.entry(key).or_insert(Value::Null) {
            Value::Array(items) if items.contains(&item) => {}
            Value::Array(items) => items.insert(0, item),
            empty => *empty = json!([item]),
        }
        self
    }

    /// Installs QEMU's guest agent, and starts it: by itself it would wait for the next boot.
    pub fn with_agent(self) -> Self {
        self.prepend("packages", AGENT).prepend("runcmd", format!("systemctl enable --now {AGENT}"))
    }

    /// Gives the machine a host key that is known before the first connection.
    pub fn with_host_key(self, key: &HostKey) -> Self {
        self.or("ssh_keys", json!({ "ed25519_private": key.private, "ed25519_public": key.public }))
    }

    pub fn render(&self) -> Result<String> {
        Ok(format!("#cloud-config\n{}", yaml::print(&self.0.clone().into())?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn additions_come_first_and_once() {
        let given = json!("packages: [vim, qemu-guest-agent]\nruncmd:\nssh_authorized_keys: [mine]\nhostname: mine\n");
        let config = CloudConfig::new(given).unwrap().with_agent().prepend("ssh_authorized_keys", "stack");
        assert_eq!(
            yaml::parse(&config.or("hostname", "other").render().unwrap()).unwrap(),
            json!({
                "packages": ["vim", "qemu-guest-agent"],
                "runcmd": ["systemctl enable --now qemu-guest-agent"],
                "ssh_authorized_keys": ["stack", "mine"],
                "hostname": "mine",
            })
        );
    }

    #[test]
    fn only_cloud_config_is_taken() {
        for given in [json!("#!/bin/sh\n"), json!([1]), json!(true), json!("a: ["), json!({ "packages": "vim" })] {
            assert!(CloudConfig::new(given.clone()).is_err(), "{given}");
        }
    }
}
