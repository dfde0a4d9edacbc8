//! The two ways that a seed gets to a VM: on a CD that is uploaded, or as snippets that are written over SSH.

use std::collections::BTreeMap;

use hl_engine::{Cx, Error, Result};
use serde::{Deserialize, Serialize};

use super::declared::Declared;
use super::options::SnippetOptions;
use super::seed::Seed;
use crate::host::{Job, Reach};
use crate::proxmox::api::Api;
use crate::proxmox::cluster::Found;
use crate::proxmox::config::Config;
use crate::proxmox::iso;
use crate::proxmox::properties::Properties;
use crate::proxmox::storage::{Shelf, Storages};

const SLOTS: [&str; 5] = ["ide2", "ide0", "ide3", "ide1", "sata5"];
const WRITE: &str = r#"umask 077 && mkdir -p "$1" && cat >"$1/$2.part" && mv "$1/$2.part" "$1/$2""#;
/// The wildcards stand for a seed's digest, and for the file's part.
const REMOVE: &str = r#"rm -f "$1/$2"-????????????????.*"#;

/// Options to write. `None` removes one.
pub type Settings = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snippets {
    reach: Reach,
    pub storage: String,
    path: String,
}

impl From<SnippetOptions> for Snippets {
    fn from(SnippetOptions { host, storage, path }: SnippetOptions) -> Self {
        Self {
            reach: host.reach.clone(),
            storage: storage.as_deref().unwrap_or("local").to_owned(),
            path: path.unwrap_or_else(|| "/var/lib/vz/snippets".to_owned()),
        }
    }
}

impl Snippets {
    /// Gives the value of `cicustom`.
    async fn write(&self, cx: &Cx, seed: &Seed) -> Result<String> {
        let mut custom = Properties::default();
        for (part, (file, text)) in ["user", "meta", "network"].into_iter().zip(seed.files()?) {
            let name = format!("{}.{file}", seed.name);
            let job = Job::script(WRITE, [&self.path, &name]).stdin(text);
            self.reach.run(cx, &job).await?.or_fail(format!("cannot write a snippet in {}", self.path))?;
            custom.set(part, format!("{}:snippets/{name}", self.storage));
        }
        Ok(custom.to_string())
    }

    pub async fn remove(&self, cx: &Cx, prefix: &str, guest: &str) -> Result<()> {
        let job = Job::script(REMOVE, [&self.path, &format!("{prefix}{guest}")]);
        self.reach.run(cx, &job).await?.or_fail(format!("cannot remove the snippets in {}", self.path)).map(drop)
    }
}

/// The name of the seed that a VM boots from, whichever stack made it.
pub fn attached(config: &Config) -> Option<String> {
    let custom = config.properties("cicustom");
    let snippet = || seed_in(custom.get("user")?, ":snippets/", ".user-data");
    config.drives().find_map(|(_, drive)| seed_in(drive.volume(), ":iso/", ".iso")).or_else(snippet)
}

fn seed_in(volume: &str, folder: &str, ending: &str) -> Option<String> {
    let name = volume.split_once(folder)?.1.strip_suffix(ending)?;
    name.starts_with("hl-").then(|| name.to_owned())
}

/// The drive that cloud-init reads now, since a second would compete with it, or else a free one.
fn slot(config: &Config) -> Result<&str> {
    let is_seed =
        |drive: &Properties| drive.is_cloud_init_drive() || seed_in(drive.volume(), ":iso/", ".iso").is_some();
    let is_free = |slot: &&str| matches!(config.properties(slot).volume(), "" | "none");
    let in_use = config.drives().find(|(_, drive)| is_seed(drive)).map(|(slot, _)| slot);
    in_use.or(SLOTS.into_iter().find(is_free)).ok_or_else(|| Error::new("it has no free drive for its cloud-init CD"))
}

/// Puts the seed where the VM's node can read it, and gives what it takes to attach it.
pub async fn deliver(cx: &Cx, api: &Api, declared: &Declared, found: &Found, seed: &Seed) -> Result<Settings> {
    let (config, node) = (&found.config, found.place.node.as_str());
    let (slot, mut settings) = (slot(config)?, Settings::new());
    let drive = config.properties(slot);
    let storages = Storages::of(cx, api, node).await?;
    let custom = if let Some(snippets) = &declared.snippets {
        storages.choose(Some(&snippets.storage), "snippets")?;
        if !drive.is_cloud_init_drive() {
            let storage = storages.choose(config.boot_storage().as_deref(), "images")?;
            settings.insert(slot.to_owned(), Some(format!("{storage}:cloudinit")));
        }
        Some(snippets.write(cx, seed).await?)
    } else {
        let storage = storages.choose(declared.options.iso_storage.as_deref(), "iso")?;
        let (shelf, file) = (Shelf { api, node, storage: &storage }, format!("{}.iso", seed.name));
        let volume = format!("{storage}:iso/{file}");
        if !shelf.has(cx, "iso", &volume).await? {
            cx.progress("uploading its cloud-init CD");
            shelf.upload(cx, "iso", &file, iso::image("cidata", &seed.files()?)).await?;
        }
        if drive.volume() != volume {
            settings.insert(slot.to_owned(), Some(format!("{volume},media=cdrom")));
        }
        None
    };
    let has = config.properties("cicustom");
    if !custom.as_deref().map_or(config.get("cicustom").is_none(), |custom| has.includes(&Properties::parse(custom))) {
        settings.insert("cicustom".to_owned(), custom);
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_seed_takes_the_place_of_an_earlier_one_and_of_nothing_else() {
        for (config, place, seed) in [
            (json!({}), "ide2", None),
            (json!({ "ide2": "local:iso/tools.iso,media=cdrom" }), "ide0", None),
            (json!({ "ide2": "none,media=cdrom" }), "ide2", None),
            (json!({ "scsi9": "lvm:vm-1-cloudinit,media=cdrom" }), "scsi9", None),
            (json!({ "ide0": "local:iso/hl-a.b-1.iso,media=cdrom,size=1M" }), "ide0", Some("hl-a.b-1")),
            (
                json!({ "ide1": "lvm:vm-1-cloudinit", "cicustom": "user=a:snippets/hl-1.user-data" }),
                "ide1",
                Some("hl-1"),
            ),
        ] {
            let config = Config::from(&config);
            assert_eq!((slot(&config).unwrap(), attached(&config).as_deref()), (place, seed));
        }
    }
}
