//! Proxmox's `value,key=value,...` strings. The server rewrites them, so they are compared parsed.

use std::fmt::{self, Display};

use hl_engine::Size;

use super::names::Mac;

/// In their order. The value that is written without a key has the empty key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties(Vec<(String, String)>);

impl Properties {
    pub fn parse(text: &str) -> Self {
        let parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
        let pairs = parts.map(|part| part.split_once('=').filter(|(key, _)| !key.is_empty()).unwrap_or(("", part)));
        Self(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(other, _)| other == key).map(|(_, value)| value.as_str())
    }

    /// The value of the one key that may be left out, as `enabled` may in `agent`.
    pub fn main(&self, key: &str) -> Option<&str> {
        self.get("").or(self.get(key))
    }

    pub fn set(&mut self, key: &str, value: impl Display) {
        match self.0.iter_mut().find(|(other, _)| other == key) {
            Some((_, slot)) => *slot = value.to_string(),
            None => self.0.push((key.to_owned(), value.to_string())),
        }
    }

    pub fn set_main(&mut self, key: &str, value: impl Display) {
        self.set(if self.get(key).is_some() { key } else { "" }, value);
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(other, _)| other != key);
    }

    /// Whether it has all of `wanted`. The server may have put the name of its key in front of a main value.
    pub fn includes(&self, wanted: &Self) -> bool {
        wanted.0.iter().all(|(key, value)| {
            let is_it = |(other, found): &(String, String)| {
                found == value && (other == key || (key.is_empty() && self.get("").is_none()))
            };
            self.0.iter().any(is_it)
        })
    }

    /// An interface's MAC with its key, which for a VM is the name of the card's model.
    pub fn mac(&self) -> Option<(&str, Mac)> {
        self.0.iter().find_map(|(key, value)| Some((key.as_str(), value.parse().ok()?)))
    }

    /// A drive's volume, such as `local:iso/a.iso`.
    pub fn volume(&self) -> &str {
        self.main("file").or(self.get("volume")).unwrap_or_default()
    }

    pub fn storage(&self) -> Option<&str> {
        self.volume().split_once(':').map(|(storage, _)| storage)
    }

    pub fn size(&self) -> Option<Size> {
        let size = self.get("size")?;
        size.parse().map(Size).ok().or(size.parse().ok())
    }

    pub fn is_cd(&self) -> bool {
        self.get("media") == Some("cdrom") || self.is_cloud_init_drive()
    }

    /// Whether it is the drive that Proxmox itself fills.
    pub fn is_cloud_init_drive(&self) -> bool {
        let name = self.volume().rsplit([':', '/']).next().unwrap_or_default();
        let stem = name.split('.').next().unwrap_or_default();
        stem == "cloudinit" || (stem.starts_with("vm-") && stem.ends_with("-cloudinit"))
    }
}

impl Display for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part =
            |(key, value): &(String, String)| if key.is_empty() { value.clone() } else { format!("{key}={value}") };
        f.write_str(&self.0.iter().map(part).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_what_the_server_writes() {
        let disk = Properties::parse("local-lvm:vm-100-disk-0,iothread=1,size=3584M");
        assert_eq!((disk.storage(), disk.size(), disk.is_cd()), (Some("local-lvm"), Some(Size(3584 << 20)), false));
        assert_eq!(Properties::parse("file=a:b,size=512").size(), Some(Size(512)));
        assert!(Properties::parse("nfs:100/vm-100-cloudinit.qcow2").is_cloud_init_drive());
        assert!(!Properties::parse("nfs:iso/cloudinit-tools.iso,media=cdrom").is_cloud_init_drive());
        let nic = Properties::parse("e1000=BC:24:11:00:00:0A,bridge=vmbr0");
        assert_eq!(nic.mac().map(|(key, mac)| format!("{key} {mac}")).unwrap(), "e1000 bc:24:11:00:00:0a");
        assert!(Properties::parse("type=serial0,memory=4").includes(&Properties::parse("serial0")));
        assert!(!Properties::parse("std,memory=4").includes(&Properties::parse("4")));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_survives_printing(text in "[a-c=, :;é]{0,30}") {
            let parsed = Properties::parse(&text);
            prop_assert_eq!(Properties::parse(&parsed.to_string()), parsed.clone());
            prop_assert!(parsed.includes(&parsed));
            let _ = (parsed.mac(), parsed.size(), parsed.storage(), parsed.is_cd());
        }

        #[test]
        fn setting_one_key_leaves_the_others(text in "[a-z:]{1,8}(,[a-d]=[a-z=;]{0,4}){0,5}", key in "[a-d]", value in "[a-z=]{1,4}") {
            let (mut before, mut after) = (Properties::parse(&text), Properties::parse(&text));
            after.set(&key, &value);
            after = Properties::parse(&after.to_string());
            prop_assert_eq!(after.get(&key), Some(value.as_str()));
            before.remove(&key);
            after.remove(&key);
            prop_assert_eq!(before, after);
        }
    }
}
