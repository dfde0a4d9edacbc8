//! What a playbook can say of a VM or a container.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;

use hl_engine::{Data, Handle, Size, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::nic::Nic;
use crate::host::Host;
use crate::proxmox::names::{Name, PoolName, Tag, Vmid, Volume, unless_empty};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Where to make it. It is not moved back if it has migrated. Default: the connection's node, else its template's.
    #[serde(deserialize_with = "unless_empty")]
    pub node: Option<Name>,
    /// Default: the next free one.
    pub id: Option<Vmid>,
    /// What to make it from. For a VM: a template, its id or its name, or a map from each node to one of those. For a
    /// container: a volume such as "local:vztmpl/debian-12.tar.zst".
    pub template: Data,
    /// A backup to make it from, in place of a template.
    #[serde(deserialize_with = "unless_empty")]
    pub restore: Option<Volume>,
    /// VMs only. Shares the template's disk instead of copying it.
    pub linked: bool,
    /// Where new disks go. Default: the template's storage, and for a container the first that fits.
    #[serde(deserialize_with = "unless_empty")]
    pub storage: Option<Name>,
    /// How many cores.
    pub cpus: Option<NonZeroU16>,
    /// VMs only. Such as "host".
    #[serde(deserialize_with = "unless_empty")]
    pub cpu_type: Option<Name>,
    /// Such as "4G".
    pub memory: Option<Size>,
    /// Containers only.
    pub swap: Option<Size>,
    /// The size of its boot disk, which can grow but not shrink. For a new container, the default is "8G".
    pub disk: Option<Size>,
    /// VMs only. More disks, from `scsi1` on. One that is no longer listed stays.
    pub disks: Vec<Disk>,
    /// All its network interfaces; the first is the primary one. Default: the template's, with DHCP on the first.
    pub nics: Option<Vec<Nic>>,
    /// DNS servers. Default: those from DHCP, or else the gateway.
    pub dns: Vec<IpAddr>,
    /// DNS search domains.
    pub search: Vec<Name>,
    /// All its tags, beside the stack's own.
    pub tags: Option<Vec<Tag>>,
    /// The pool to put it in, which is made if it is missing.
    #[serde(deserialize_with = "unless_empty")]
    pub pool: Option<PoolName>,
    /// Its notes. The stack's mark goes below them.
    #[serde(deserialize_with = "unless_empty")]
    pub description: Option<String>,
    /// Starts it when its node boots.
    pub on_boot: Option<bool>,
    /// Makes Proxmox refuse to delete it.
    pub protection: Option<bool>,
    /// Any other of Proxmox's options, such as `#{ balloon: 0 }`. `()` removes one.
    pub config: BTreeMap<String, Data>,
    /// Containers only, when one is made. Default true.
    pub unprivileged: Option<bool>,
    /// Containers only. A recent systemd needs it. For a new unprivileged container, the default is true.
    pub nesting: Option<bool>,
    /// Who to log in as; cloud-init makes the account. Default "ubuntu", and in a container "root".
    #[serde(deserialize_with = "unless_empty")]
    pub user: Option<Name>,
    /// Public keys, or their files, that may log in beside the stack's own.
    pub ssh_keys: Vec<String>,
    /// VMs only. Cloud-config, as a map or as YAML. False leaves cloud-init as the template has it.
    pub cloud_init: Data,
    /// VMs only. Has cloud-init install the guest agent, and Proxmox use it. Default true.
    pub agent: Option<bool>,
    /// VMs only. Where its cloud-init CD goes. Default: `local`, else the first storage that takes ISOs.
    #[serde(deserialize_with = "unless_empty")]
    pub iso_storage: Option<Name>,
    /// VMs only. Writes the cloud-init data as snippets over SSH, instead of uploading a CD.
    pub snippets: Option<SnippetOptions>,
    /// False keeps it stopped. Default true.
    pub running: Option<bool>,
    /// Lets a change that needs a reboot have one. Otherwise such a change waits, with a warning.
    pub reboot: bool,
    /// What to wait for after a start: SSH and the end of cloud-init, its report of an address, or nothing. Default "ssh".
    pub wait: Option<Wait>,
    /// Default 22.
    pub ssh_port: Option<NonZeroU16>,
    /// A private key's file, to log in with where the stack's key is not let in. Default: your own keys.
    #[serde(deserialize_with = "unless_empty")]
    pub key: Option<PathBuf>,
    /// Takes over a guest of this id or name that the stack did not make. It is never deleted, and gets no cloud-init data.
    pub adopt: bool,
    /// Leaves it when the stack is destroyed.
    pub keep: bool,
    /// Keeps a prune, replace or rollback from deleting it without `--delete-data`.
    pub holds_data: bool,
    /// How long to wait for each of its tasks, its address, its SSH and its cloud-init. Default 15m.
    pub timeout: Option<Span>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Disk {
    /// In whole gigabytes. It can grow but not shrink.
    pub size: Size,
    /// Default: that of the boot disk.
    #[serde(default, deserialize_with = "unless_empty")]
    pub storage: Option<Name>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SnippetOptions {
    /// The VM's node.
    pub host: Handle<Host>,
    /// A storage that takes snippets. Default "local".
    pub storage: Option<Name>,
    /// That storage's folder of snippets. Default "/var/lib/vz/snippets".
    pub path: Option<String>,
}

/// How far a boot has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    #[default]
    None,
    Address,
    Ssh,
}
