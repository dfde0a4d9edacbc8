//! What the server says of a thing, read leniently: it checks no reply against its own schema.

use std::collections::BTreeMap;

use serde_json::Value;

use super::properties::Properties;

/// A value as Proxmox would write it: a boolean is 0 or 1, a map is a property string, and null is empty.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::String(text) => text.clone(),
        Value::Object(map) => map.iter().map(|(key, it)| format!("{key}={}", text(it))).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

pub fn is_set(value: &Value) -> bool {
    text(value) == "1"
}

/// The items of a list such as `a;b` or `iso,backup`.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([';', ',', ' ']).filter(|item| !item.is_empty())
}

/// The options of a guest or a job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config(BTreeMap<String, String>);

impl From<&Value> for Config {
    fn from(value: &Value) -> Self {
        Self(value.as_object().into_iter().flatten().map(|(key, item)| (key.clone(), text(item))).collect())
    }
}

impl Config {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Empty if it is not set.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    pub fn properties(&self, key: &str) -> Properties {
        Properties::parse(self.text(key))
    }

    /// The options `prefix0`, `prefix1` and so on, with their numbers, in order.
    pub fn numbered(&self, prefix: &str) -> Vec<(usize, Properties)> {
        let number = |key: &str| key.strip_prefix(prefix)?.parse().ok();
        let found = self.0.iter().filter_map(|(key, value)| Some((number(key)?, Properties::parse(value))));
        found.collect::<BTreeMap<_, _>>().into_iter().collect()
    }

    /// Disks and CD drives, by their options' names.
    pub fn drives(&self) -> impl Iterator<Item = (&str, Properties)> {
        self.0.iter().filter(|(key, _)| is_drive(key)).map(|(key, value)| (key.as_str(), Properties::parse(value)))
    }

    /// The first disk in the boot order, or else the first at all.
    pub fn boot_disk(&self) -> Option<&str> {
        let boot = self.properties("boot");
        let usual = ["rootfs", self.text("bootdisk"), "scsi0", "virtio0", "sata0", "ide0"];
        let is_disk = |key: &str| is_drive(key) && !self.properties(key).is_cd();
        let mut keys = items(boot.get("order").unwrap_or_default()).chain(usual);
        keys.find_map(|key| self.0.get_key_value(key).filter(|_| is_disk(key))).map(|(key, _)| key.as_str())
    }

    pub fn boot_storage(&self) -> Option<String> {
        self.properties(self.boot_disk()?).storage().map(str::to_owned)
    }

    /// A VM's name or a container's host name.
    pub fn name(&self) -> &str {
        self.get("name").unwrap_or(self.text("hostname"))
    }

    pub fn is_template(&self) -> bool {
        self.text("template") == "1"
    }
}

pub fn is_drive(key: &str) -> bool {
    let bus = key.trim_end_matches(|c: char| c.is_ascii_digit());
    key == "rootfs" || (bus != key && ["ide", "sata", "scsi", "virtio", "efidisk", "tpmstate", "mp"].contains(&bus))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_boot_disk_is_no_cd_and_no_network() {
        for (config, disk) in [
            (
                json!({ "boot": "order=ide2;net0;virtio1", "ide2": "none,media=cdrom", "net0": "a", "virtio1": "s:d", "scsi0": "s:e" }),
                Some("virtio1"),
            ),
            (json!({ "boot": "c", "bootdisk": "sata1", "sata1": "s:d" }), Some("sata1")),
            (json!({ "scsihw": "lsi", "scsi0": "s:d" }), Some("scsi0")),
            (json!({ "rootfs": "s:d" }), Some("rootfs")),
            (json!({ "ide0": "s:vm-1-cloudinit,media=cdrom" }), None),
        ] {
            assert_eq!(Config::from(&config).boot_disk(), disk, "{config}");
        }
    }
}
