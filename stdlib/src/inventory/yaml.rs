//! The YAML form.

use hl_engine::{Error, Result};
use serde_json::Value;

use super::model::{Inventory, Variables};
use super::range::Hosts;

const SECTIONS: [&str; 3] = ["hosts", "vars", "children"];

pub fn read(document: &Value, inventory: &mut Inventory) -> Result<()> {
    if document["plugin"].is_string() {
        return Err(Error::usage("it sets up an inventory plugin, which hl cannot run")
            .hint("write the hosts out with `ansible-inventory --list --yaml --export`"));
    }
    entries(document, "it")?.iter().try_for_each(|(name, content)| group(name, content, inventory))
}

fn group(name: &str, content: &Value, inventory: &mut Inventory) -> Result<()> {
    inventory.group(name);
    for (section, content) in entries(content, &format!("the group `{name}`"))? {
        if !SECTIONS.contains(&section.as_str()) {
            let error = Error::usage(format!("the group `{name}` has `{section}`")).suggest(&section, SECTIONS);
            return Err(error.hint("a group has only `hosts`, `vars` and `children`"));
        }
        let content = match content {
            Value::String(only) => Variables::from_iter([(only, Value::Null)]),
            content => entries(&content, &format!("`{section}` of the group `{name}`"))?,
        };
        for (key, value) in content {
            match section.as_str() {
                "hosts" => {
                    inventory.add_hosts(name, Hosts::parse(&key)?, &entries(&value, &format!("the host `{key}`"))?)
                }
                "vars" => drop(inventory.group(name).variables.insert(key, value)),
                _ => {
                    inventory.add_child(name, &key);
                    group(&key, &value, inventory)?;
                }
            }
        }
    }
    Ok(())
}

pub fn entries(value: &Value, what: &str) -> Result<Variables> {
    match value {
        Value::Null => Ok(Variables::new()),
        Value::Object(map) => Ok(map.clone()),
        _ => {
            Err(Error::usage(format!("{what} must be a map"))
                .hint("end each name with a colon, and put no dash before it"))
        }
    }
}
