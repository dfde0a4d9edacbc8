//! What has to be written to make a guest's options as declared. Only what is declared is compared.

use std::collections::BTreeSet;

use hl_engine::{Change, Error, Result};
use sha2::{Digest as _, Sha256};

use super::editor::{Editor, Edits};
use super::nic::Nic;
use super::state::Declaration;
use crate::proxmox::cluster::{Found, Kind};
use crate::proxmox::config::{Config, is_drive, items, text};
use crate::proxmox::mark::{self, Stamp, prose};
use crate::proxmox::names::Mac;
use crate::proxmox::properties::Properties;

impl Declaration {
    /// `stamp` is the one that it is to have.
    pub fn edits(&self, found: &Found, stamp: &Stamp, with_nics: bool) -> Result<Edits> {
        let mut editor = Editor { found, edits: Edits::default() };
        self.edit_labels(&mut editor, stamp);
        self.edit_hardware(&mut editor, stamp);
        self.edit_disks(&mut editor)?;
        if with_nics {
            self.edit_nics(&mut editor, stamp);
        }
        self.edit_others(&mut editor);
        Ok(editor.edits)
    }

    fn edit_labels(&self, editor: &mut Editor, stamp: &Stamp) {
        let (options, found) = (&self.declared.options, editor.found);
        let (config, before) = (&found.config, found.stamp());
        let name_key = if found.place.kind == Kind::Vm { "name" } else { "hostname" };
        editor.plain("name", name_key, "", Some(&self.declared.name));

        let has = prose(config.text("description"));
        let wanted = options.description.as_deref().map_or_else(|| has.clone(), prose);
        if before.as_ref() != Some(stamp) || has != wanted {
            editor.edits.settings.insert("description".to_owned(), Some(stamp.below(&wanted)));
            editor.edits.changes.push(match &before {
                Some(before) if before == stamp => Change::text("description", has, wanted),
                Some(before) if before.fresh && !stamp.adopted => Change::named("set up"),
                _ => Change::named("adopted"),
            });
        }

        // A new one would otherwise be as hard to delete as its template, and have its tags.
        let is_fresh = before.is_some_and(|before| before.fresh);
        let has: BTreeSet<String> = items(config.text("tags")).map(str::to_lowercase).collect();
        let mut wanted = match &options.tags {
            Some(tags) => tags.iter().map(|tag| tag.to_lowercase()).collect(),
            None if is_fresh => BTreeSet::new(),
            None => has.clone(),
        };
        wanted.insert(mark::tag(&self.mark));
        let [has, wanted] = [has, wanted].map(|tags| Vec::from_iter(tags).join(";"));
        editor.want("tags", "tags", has, &wanted, Some(wanted.clone()));
        editor.plain("protection", "protection", "0", options.protection.or(is_fresh.then_some(false)).map(u8::from));
        editor.plain("on_boot", "onboot", "0", options.on_boot.map(u8::from));

        // Resized images of Debian and Ubuntu panic without one.
        if is_fresh
            && self.is_seeded(stamp)
            && config.get("serial0").is_none()
            && !options.config.contains_key("serial0")
        {
            editor.plain("serial port", "serial0", "", Some("socket"));
        }
    }

    fn edit_hardware(&self, editor: &mut Editor, stamp: &Stamp) {
        let (options, config) = (&self.declared.options, &editor.found.config);
        editor.megabytes("memory", options.memory);
        editor.megabytes("swap", options.swap);
        if self.declared.kind == Kind::Container {
            editor.plain("cpus", "cores", "all", options.cpus);
            if let Some(nesting) = options.nesting {
                editor.property("nesting", ("features", "nesting", false), "0", u8::from(nesting));
            }
            let joined = |words: Vec<String>| Some(words.join(" ")).filter(|text| !text.is_empty());
            editor.plain("dns", "nameserver", "", joined(options.dns.iter().map(ToString::to_string).collect()));
            editor.plain(
                "search",
                "searchdomain",
                "",
                joined(options.search.iter().map(ToString::to_string).collect()),
            );
            return;
        }
        if let Some(cpus) = options.cpus.map(|cpus| u64::from(cpus.get())) {
            let count = |key| config.text(key).parse::<u16>().map_or(1, u64::from);
            let sockets =
                options.config.get("sockets").and_then(|it| text(&it.0).parse().ok()).unwrap_or(count("sockets"));
            let cores = if cpus.is_multiple_of(sockets) { cpus / sockets } else { cpus };
            editor.want("cpus", "cores", count("cores") * sockets, cores * sockets, Some(cores.to_string()));
            if cores * sockets != cpus && !options.config.contains_key("sockets") {
                editor.plain("sockets", "sockets", "1", Some(1));
            }
        }
        if let Some(model) = &options.cpu_type {
            editor.property("cpu_type", ("cpu", "cputype", true), "kvm64", model);
        }
        if let Some(agent) = options.agent.or(self.is_seeded(stamp).then_some(true)) {
            editor.property("agent", ("agent", "enabled", true), "0", u8::from(agent));
        }
    }

    fn edit_disks(&self, editor: &mut Editor) -> Result<()> {
        let (options, name, config) = (&self.declared.options, &self.declared.name, &editor.found.config);
        let no_disk = || Error::new(format!("{name} has no disk to boot from"));
        if let Some(size) = options.disk {
            editor.grow("disk", config.boot_disk().ok_or_else(no_disk)?, size, name)?;
        }
        for (key, disk) in (1..).map(|number| format!("scsi{number}")).zip(&options.disks) {
            if config.boot_disk() == Some(&key) || config.properties(&key).is_cd() {
                return Err(Error::new(format!(
                    "{name}'s {key} is its boot disk or a CD, so it cannot be one of `disks`"
                ))
                .hint("add disks under other names through `config`, such as `virtio1: \"local-lvm:32\"`"));
            }
            if config.get(&key).is_some() {
                editor.grow(&key, &key, disk.size, name)?;
                continue;
            }
            let named = disk.storage.as_ref().or(options.storage.as_ref()).map(ToString::to_string);
            let storage = named.or(config.boot_storage()).ok_or_else(no_disk)?;
            editor.want(&key, &key, "", disk.size, Some(format!("{storage}:{},discard=on", disk.size.0 >> 30)));
        }
        Ok(())
    }

    fn edit_nics(&self, editor: &mut Editor, stamp: &Stamp) {
        let (config, Some(declared)) = (&editor.found.config, &self.declared.options.nics) else { return };
        for (index, nic) in self.nics(config).into_iter().enumerate() {
            let key = format!("net{index}");
            editor.want(&key, &key, config.properties(&key), &nic, Some(nic.to_string()));
        }
        for (index, nic) in config.numbered("net").into_iter().filter(|(index, _)| *index >= declared.len()) {
            if !stamp.adopted {
                editor.want(&format!("net{index}"), &format!("net{index}"), nic, "", None);
            }
        }
    }

    fn edit_others(&self, editor: &mut Editor) {
        let config = &editor.found.config;
        for (key, value) in &self.declared.options.config {
            let (has, wanted) = (config.text(key), text(&value.0));
            let (found, asked) = (Properties::parse(has), Properties::parse(&wanted));
            // Asking again for a new disk would put the old one aside.
            let allocates =
                is_drive(key) && asked.volume().rsplit(':').next().is_some_and(|size| size.parse::<f64>().is_ok());
            let is_right = has.is_empty() == wanted.is_empty() && (allocates || found.includes(&asked));
            editor.want(
                key,
                key,
                has,
                if is_right { has } else { &wanted },
                Some(wanted.clone()).filter(|it| !it.is_empty()),
            );
        }
    }

    /// Its interfaces as they are to be.
    pub fn nics(&self, config: &Config) -> Vec<Properties> {
        let Some(declared) = &self.declared.options.nics else {
            return config.numbered("net").into_iter().map(|(_, nic)| nic).collect();
        };
        let nic = |(index, nic): (usize, &Nic)| {
            let found = config.get(&format!("net{index}")).map(Properties::parse);
            nic.over(self.declared.kind, index, found, self.spare_mac(index))
        };
        declared.iter().enumerate().map(nic).collect()
    }

    /// For a new interface, whose MAC has to be in the seed before the server could draw one.
    pub fn spare_mac(&self, index: usize) -> Mac {
        let hash = Sha256::digest(format!("{} {} {index}", self.mark.id, self.declared.name));
        Mac([0x06, hash[0], hash[1], hash[2], hash[3], hash[4]])
    }
}

#[cfg(test)]
mod tests {
    use hl_engine::Size;
    use serde_json::{Value, json};

    use super::super::examples::{declaration, found, stamp};
    use super::*;

    fn settings(declared: Value, config: Value) -> Value {
        json!(declaration(declared).edits(&found(config), &stamp(), true).unwrap().settings)
    }

    #[test]
    fn what_the_server_has_rewritten_is_no_difference() {
        for (declared, config) in [
            (json!({}), json!({ "cores": 8, "tags": "extra;hl-lab", "net1": "virtio=02:00:00:00:00:02" })),
            (json!({ "cpus": 4, "memory": "2G" }), json!({ "cores": 2, "sockets": 2, "memory": "current=2048" })),
            (json!({ "cpus": 1, "on_boot": false, "protection": false }), json!({})),
            (json!({ "cpu_type": "host" }), json!({ "cpu": "cputype=host,flags=+aes", "agent": "enabled=1,type=isa" })),
            (json!({ "tags": ["B", "a", "a"] }), json!({ "tags": "a;b;hl-lab" })),
            (json!({ "disks": [{ "size": "1G" }] }), json!({ "scsi1": "zfs:vm-100-disk-1,size=1024M" })),
            (
                json!({ "config": { "efidisk0": "lvm:1", "numa": true, "vga": null } }),
                json!({ "efidisk0": "lvm:vm-1", "numa": 1 }),
            ),
        ] {
            assert_eq!(settings(declared.clone(), config), json!({}), "{declared}");
        }
    }

    #[test]
    fn a_write_keeps_what_is_not_declared() {
        for (declared, config, expected) in [
            (json!({ "cpus": 3 }), json!({ "cores": 2, "sockets": 2 }), json!({ "cores": "3", "sockets": "1" })),
            (json!({ "cpus": 6 }), json!({ "cores": 2, "sockets": 2 }), json!({ "cores": "3" })),
            (json!({ "cpu_type": "host" }), json!({ "cpu": "kvm64,flags=+aes" }), json!({ "cpu": "host,flags=+aes" })),
            (json!({}), json!({ "tags": "extra" }), json!({ "tags": "extra;hl-lab" })),
            (json!({ "disks": [{ "size": "2G" }] }), json!({}), json!({ "scsi1": "lvm:2,discard=on" })),
            (json!({ "nics": [{}] }), json!({ "net1": "virtio=02:00:00:00:00:02" }), json!({ "net1": null })),
            (
                json!({ "config": { "vga": null, "balloon": 0 } }),
                json!({ "vga": "std" }),
                json!({ "balloon": "0", "vga": null }),
            ),
        ] {
            assert_eq!(settings(declared, config), expected);
        }
    }

    #[test]
    fn a_fresh_clone_sheds_its_templates_protection_and_tags() {
        let description = Stamp { fresh: true, ..stamp() }.below("");
        assert_eq!(
            settings(json!({}), json!({ "description": description, "protection": 1, "tags": "golden" })),
            json!({ "description": stamp().below(""), "protection": "0", "serial0": "socket", "tags": "hl-lab" })
        );
    }

    #[test]
    fn a_disk_grows_and_never_shrinks() {
        let resizes =
            |size| declaration(json!({ "disk": size })).edits(&found(json!({})), &stamp(), true).map(|it| it.resizes);
        assert_eq!(resizes("8G").unwrap(), []);
        assert_eq!(resizes("9G").unwrap(), [("scsi0".to_owned(), Size(9 << 30))]);
        assert_eq!(resizes("7G").unwrap_err().to_string(), "web's scsi0 has 8G, and cannot shrink to 7G");
    }
}
