//! A guest's options, checked and with their defaults.

use std::net::Ipv4Addr;
use std::time::Duration;

use hl_engine::{Cx, Error, Result, Size};
use serde_json::Value;

use super::delivery::Snippets;
use super::nic::Nic;
use super::options::{Options, Wait};
use crate::guest::{self, CloudConfig};
use crate::proxmox::claims::{Claim, Claims};
use crate::proxmox::cluster::Kind;
use crate::proxmox::config::text;
use crate::proxmox::names::{GuestName, Name, Vmid, Volume};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(900);
const LEAST_MEMORY: Size = Size(16 << 20);
/// Proxmox's options that one of ours stands for, or that are not a guest's to keep.
const NOT_IN_CONFIG: [&str; 20] = [
    "name",
    "hostname",
    "description",
    "tags",
    "cores",
    "memory",
    "swap",
    "onboot",
    "protection",
    "net",
    "cicustom",
    "rootfs",
    "template",
    "lock",
    "digest",
    "delete",
    "revert",
    "skiplock",
    "cipassword",
    "password",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Template(Vmid),
    TemplateNamed(String),
    /// A container's template.
    Archive(Volume),
    Backup(Volume),
}

pub struct Declared {
    pub kind: Kind,
    pub name: GuestName,
    /// `None` for one that can only be adopted.
    pub source: Option<Source>,
    /// `None` leaves cloud-init alone.
    pub cloud_config: Option<CloudConfig>,
    /// The lines of `ssh_keys`.
    pub public_keys: Vec<String>,
    pub snippets: Option<Snippets>,
    pub options: Options,
}

impl Declared {
    /// Refuses an id, MAC or address that the run has given to another. `node` is the connection's.
    pub fn new(cx: &Cx, kind: Kind, name: GuestName, mut options: Options, node: Option<&Name>) -> Result<Self> {
        let context = format!("the {kind} {name}");
        options.node = options.node.or(node.cloned());
        options.key = options.key.map(|key| cx.path(key));
        let keys = options.ssh_keys.iter().map(|key| guest::public_key(cx, key)).collect::<Result<_>>();
        let declared =
            keys.and_then(|keys| Self::checked(kind, name, options, keys)).map_err(|it| it.context(context))?;
        cx.shared::<Claims>().take(&declared.name, &declared.claims())?;
        Ok(declared)
    }

    pub(super) fn checked(kind: Kind, name: GuestName, mut options: Options, public_keys: Vec<String>) -> Result<Self> {
        check_kind(kind, &options)?;
        check_sizes(&options)?;
        options.nics.iter().flatten().try_for_each(Nic::check)?;
        let family = |key: &str| key.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
        if let Some(key) = options.config.keys().find(|key| NOT_IN_CONFIG.contains(&&*family(key))) {
            return Err(Error::usage(format!("`{key}` cannot be set through `config`"))
                .hint("use the option that stands for it, or `cloud_init`"));
        }
        if options.linked && (options.storage.is_some() || options.restore.is_some()) {
            return Err(Error::usage(
                "a linked clone lives on its template's storage, so it takes no `storage` or `restore`",
            ));
        }
        let cloud_config = match std::mem::take(&mut options.cloud_init.0) {
            _ if kind == Kind::Container => None,
            Value::Bool(false) => None,
            Value::Bool(true) => Some(CloudConfig::default()),
            given => Some(CloudConfig::new(given)?),
        };
        let (source, snippets) = (source(kind, &options)?, options.snippets.take().map(Snippets::from));
        Ok(Self { kind, name, source, cloud_config, public_keys, snippets, options })
    }

    pub fn node(&self) -> Option<&str> {
        self.options.node.as_deref()
    }

    pub fn user(&self) -> &str {
        self.options.user.as_deref().unwrap_or(if self.kind == Kind::Vm { "ubuntu" } else { "root" })
    }

    pub fn running(&self) -> bool {
        self.options.running.unwrap_or(true)
    }

    pub fn wait(&self) -> Wait {
        if self.running() { self.options.wait.unwrap_or(Wait::Ssh) } else { Wait::None }
    }

    pub fn timeout(&self) -> Duration {
        self.options.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0)
    }

    pub fn nics(&self) -> &[Nic] {
        self.options.nics.as_deref().unwrap_or_default()
    }

    /// The static address of its primary interface.
    pub fn address(&self) -> Option<Ipv4Addr> {
        self.nics().first()?.static_address()
    }

    pub fn claims(&self) -> Vec<Claim> {
        let of_nic =
            |nic: &Nic| [nic.mac.map(|mac| Claim::Mac(mac.to_string())), nic.static_address().map(Claim::Address)];
        self.options.id.map(Claim::Id).into_iter().chain(self.nics().iter().flat_map(of_nic).flatten()).collect()
    }
}

fn check_kind(kind: Kind, options: &Options) -> Result<()> {
    let (vm, container) = (Kind::Vm, Kind::Container);
    let particular = [
        (vm, "linked", options.linked),
        (vm, "cpu_type", options.cpu_type.is_some()),
        (vm, "disks", !options.disks.is_empty()),
        (vm, "cloud_init", !options.cloud_init.0.is_null()),
        (vm, "agent", options.agent.is_some()),
        (vm, "iso_storage", options.iso_storage.is_some()),
        (vm, "snippets", options.snippets.is_some()),
        (container, "swap", options.swap.is_some()),
        (container, "unprivileged", options.unprivileged.is_some()),
        (container, "nesting", options.nesting.is_some()),
    ];
    match particular.into_iter().find(|(owner, _, is_given)| *is_given && *owner != kind) {
        Some((owner, option, _)) => Err(Error::usage(format!("`{option}` is only for a {owner}"))),
        None => Ok(()),
    }
}

fn check_sizes(options: &Options) -> Result<()> {
    if options.memory.is_some_and(|memory| memory < LEAST_MEMORY) {
        return Err(Error::usage(format!("`memory` must be at least {LEAST_MEMORY}")));
    }
    let disks = options.disks.iter().map(|disk| ("disks", Some(disk.size), Size(1 << 30)));
    for (option, size, unit) in disks.chain([("disk", options.disk, Size(1 << 20))]) {
        if size.is_some_and(|size| size.0 == 0 || !size.0.is_multiple_of(unit.0)) {
            return Err(Error::usage(format!("a size in `{option}` must be a whole multiple of {unit}")));
        }
    }
    Ok(())
}

fn source(kind: Kind, options: &Options) -> Result<Option<Source>> {
    let template = match &options.template.0 {
        // A template itself arrives as a map of its fields.
        Value::Object(by_node) if !by_node.contains_key("changed") => {
            let node = options.node.as_ref().ok_or_else(|| Error::usage("a template for each node needs a `node`"))?;
            by_node.get(&**node).ok_or_else(|| {
                Error::usage(format!("`template` has none for the node {node}"))
                    .suggest(node, by_node.keys().map(String::as_str))
            })?
        }
        other => other,
    };
    let template = text(template.get("id").unwrap_or(template));
    let source = match (&options.restore, kind) {
        (Some(backup), _) if template.is_empty() => Ok(Source::Backup(backup.clone())),
        (Some(_), _) => Err("give either it or `restore`".to_owned()),
        (None, _) if template.is_empty() && options.adopt => return Ok(None),
        (None, _) if template.is_empty() => Err("it must be given".to_owned()),
        (None, Kind::Container) => template.parse().map(Source::Archive),
        (None, Kind::Vm) if template.parse::<f64>().is_ok() => template.parse().map(Source::Template),
        (None, Kind::Vm) => Ok(Source::TemplateNamed(template)),
    };
    source.map(Some).map_err(|why| Error::usage(format!("wrong `template`: {why}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::examples::try_declared;
    use super::*;

    #[test]
    fn a_template_is_named_in_any_of_four_ways() {
        let object = json!({ "id": 9001, "node": "a", "changed": false });
        for (template, expected) in [
            (json!(9001), Source::Template(Vmid(9001))),
            (json!("noble"), Source::TemplateNamed("noble".to_owned())),
            (object.clone(), Source::Template(Vmid(9001))),
            (json!({ "a": 9000, "b": object }), Source::Template(Vmid(9001))),
        ] {
            let declared = try_declared(Kind::Vm, json!({ "node": "b", "template": template })).unwrap();
            assert_eq!(declared.source, Some(expected));
        }
    }

    #[test]
    fn what_cannot_work_is_refused() {
        for (options, reason) in [
            (json!({ "template": null }), "it must be given"),
            (json!({ "template": 9 }), "from 100"),
            (json!({ "template": { "a": 9000 }, "node": "b" }), "none for the node b"),
            (json!({ "restore": "a:backup/b" }), "either"),
            (json!({ "linked": true, "storage": "a" }), "linked clone"),
            (json!({ "swap": "1G" }), "only for a container"),
            (json!({ "disks": [{ "size": "1.5G" }] }), "multiple of 1G"),
            (json!({ "config": { "net1": "virtio" } }), "`net1` cannot be set"),
            (json!({ "nics": [{ "gateway": "10.0.0.1" }] }), "needs a static"),
            (json!({ "nics": [{ "vlan": 4095 }] }), "not a VLAN"),
        ] {
            let refusal = try_declared(Kind::Vm, options).err().unwrap().to_string();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
