//! A network interface: as declared, as an option of Proxmox's, and as cloud-init configures it.

use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU16;
use std::str::FromStr;

use hl_engine::{Error, Result, parsed_from_text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::guest::StaticAddress;
use crate::proxmox::cluster::Kind;
use crate::proxmox::config::Config;
use crate::proxmox::names::{Mac, Name, unless_empty};
use crate::proxmox::patterns::LAST_VLAN;
use crate::proxmox::properties::Properties;

pub const DEFAULT_BRIDGE: &str = "vmbr0";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Nic {
    /// For a new interface, the default is "vmbr0".
    #[serde(deserialize_with = "unless_empty")]
    pub bridge: Option<Name>,
    /// Its VLAN, or 0 for none.
    pub vlan: Option<u16>,
    /// Default: one that is drawn once.
    #[serde(deserialize_with = "unless_empty")]
    pub mac: Option<Mac>,
    /// Such as "192.168.1.10/24", or "dhcp", or "none". Default "dhcp".
    #[serde(deserialize_with = "unless_empty")]
    pub address: Option<Addressing>,
    /// The default route, with a static address.
    #[serde(deserialize_with = "unless_empty")]
    pub gateway: Option<Ipv4Addr>,
    /// Default: the bridge's.
    pub mtu: Option<NonZeroU16>,
    /// Puts it behind Proxmox's firewall.
    pub firewall: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    Dhcp,
    Static(StaticAddress),
    None,
}

impl FromStr for Addressing {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "dhcp" => Ok(Self::Dhcp),
            "none" => Ok(Self::None),
            _ => text.parse().map(Self::Static),
        }
    }
}

/// As a container's interface has it.
impl Display for Addressing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dhcp => f.write_str("dhcp"),
            Self::Static(address) => write!(f, "{}", address.0),
            Self::None => f.write_str("manual"),
        }
    }
}

parsed_from_text!(Addressing, "an address and prefix length, \"dhcp\" or \"none\"");

impl Nic {
    pub fn check(&self) -> Result<()> {
        if let Some(vlan) = self.vlan.filter(|vlan| *vlan > LAST_VLAN) {
            return Err(Error::usage(format!("{vlan} is not a VLAN, as they end at {LAST_VLAN}")));
        }
        match (self.gateway, self.static_address()) {
            (Some(_), None) => Err(Error::usage("`gateway` needs a static `address`")),
            (Some(gateway), Some(address)) if gateway == address => {
                Err(Error::usage(format!("{gateway} is both an interface's address and its gateway")))
            }
            _ => Ok(()),
        }
    }

    pub fn addressing(&self) -> Addressing {
        self.address.unwrap_or(Addressing::Dhcp)
    }

    pub fn static_address(&self) -> Option<Ipv4Addr> {
        match self.address? {
            Addressing::Static(address) => Some(address.0.addr()),
            Addressing::Dhcp | Addressing::None => None,
        }
    }

    /// The option `net<index>` with what is declared laid over what is `found`. It always has a MAC, since the server
    /// would draw a new one otherwise.
    pub fn over(&self, kind: Kind, index: usize, found: Option<Properties>, spare: Mac) -> Properties {
        let is_new = found.is_none();
        let mut nic = found.unwrap_or_default();
        let has = nic.mac().map(|(key, mac)| (key.to_owned(), mac));
        let mac = self.mac.or(has.as_ref().map(|(_, mac)| *mac)).unwrap_or(spare);
        if has.as_ref().is_none_or(|(_, has)| *has != mac) {
            let usual = if kind == Kind::Vm { "virtio" } else { "hwaddr" };
            nic.set(has.as_ref().map_or(usual, |(key, _)| key), mac.to_string().to_uppercase());
        }
        if let Some(bridge) = self.bridge.as_deref().or(is_new.then_some(DEFAULT_BRIDGE)) {
            nic.set("bridge", bridge);
        }
        match self.vlan {
            Some(0) => nic.remove("tag"),
            Some(vlan) => nic.set("tag", vlan),
            None => {}
        }
        if let Some(mtu) = self.mtu {
            nic.set("mtu", mtu);
        }
        if let Some(firewall) = self.firewall.filter(|wanted| *wanted != (nic.get("firewall") == Some("1"))) {
            nic.set("firewall", u8::from(firewall));
        }
        if kind == Kind::Container {
            self.address_container(&mut nic, index, is_new);
        }
        nic
    }

    fn address_container(&self, nic: &mut Properties, index: usize, is_new: bool) {
        if is_new {
            nic.set("name", format!("eth{index}"));
        }
        if self.address.is_none() && !is_new {
            return;
        }
        nic.set("ip", self.addressing());
        match self.gateway {
            Some(gateway) => nic.set("gw", gateway),
            None => nic.remove("gw"),
        }
    }

    /// Its entry in cloud-init's network configuration, version 2.
    pub fn netplan(&self, index: usize, mac: Mac, dns: &[IpAddr], search: &[Name]) -> Value {
        let mut entry = json!({ "match": { "macaddress": mac.to_string() }, "set-name": format!("eth{index}") });
        match self.addressing() {
            Addressing::Static(address) => entry["addresses"] = json!([address.0.to_string()]),
            Addressing::None => entry["dhcp4"] = false.into(),
            Addressing::Dhcp => {
                entry["dhcp4"] = true.into();
                // A reservation is by MAC, and networkd would otherwise ask under an identifier of its own.
                entry["dhcp-identifier"] = "mac".into();
                if index > 0 {
                    entry["dhcp4-overrides"] = json!({ "route-metric": 200 + index });
                }
            }
        }
        if let Some(gateway) = self.gateway {
            entry["routes"] = json!([{ "to": "0.0.0.0/0", "via": gateway }]);
            if matches!(self.addressing(), Addressing::Static(address) if !address.0.contains(&gateway)) {
                entry["routes"][0]["on-link"] = true.into();
            }
        }
        let servers = match dns {
            [] => Vec::from_iter(self.gateway.map(IpAddr::from)),
            _ if index == 0 => dns.to_vec(),
            _ => Vec::new(),
        };
        if !servers.is_empty() {
            entry["nameservers"]["addresses"] = json!(servers);
        }
        if index == 0 && !search.is_empty() {
            entry["nameservers"]["search"] = json!(search);
        }
        if let Some(mtu) = self.mtu {
            entry["mtu"] = mtu.get().into();
        }
        entry
    }
}

pub fn mac_of(config: &Config, index: usize) -> Option<Mac> {
    config.properties(&format!("net{index}")).mac().map(|(_, mac)| mac)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPARE: Mac = Mac([2, 0, 0, 0, 0, 9]);

    fn nic(declared: Value) -> Nic {
        serde_json::from_value(declared).unwrap()
    }

    #[test]
    fn only_what_is_declared_is_laid_over_an_interface() {
        let vm = "e1000=BC:24:11:00:00:0A,bridge=vmbr1,tag=7,queues=2";
        let container = "name=eth0,hwaddr=BC:24:11:00:00:0A,ip=10.0.0.5/24,gw=10.0.0.1";
        for (kind, declared, found, expected) in [
            (Kind::Vm, json!({ "mac": "bc:24:11:00:00:0a", "firewall": false }), Some(vm), vm),
            (
                Kind::Vm,
                json!({ "vlan": 0, "mac": "02:00:00:00:00:0b" }),
                Some(vm),
                "e1000=02:00:00:00:00:0B,bridge=vmbr1,queues=2",
            ),
            (
                Kind::Vm,
                json!({ "vlan": 30, "address": "10.0.0.5/24" }),
                None,
                "virtio=02:00:00:00:00:09,bridge=vmbr0,tag=30",
            ),
            (Kind::Container, json!({}), Some(container), container),
            (
                Kind::Container,
                json!({ "address": "dhcp" }),
                Some(container),
                "name=eth0,hwaddr=BC:24:11:00:00:0A,ip=dhcp",
            ),
            (Kind::Container, json!({}), None, "hwaddr=02:00:00:00:00:09,bridge=vmbr0,name=eth0,ip=dhcp"),
        ] {
            assert_eq!(nic(declared).over(kind, 0, found.map(Properties::parse), SPARE).to_string(), expected);
        }
    }

    #[test]
    fn a_static_address_gets_a_route_and_a_resolver() {
        let entry = nic(json!({ "address": "10.0.0.5/32", "gateway": "10.0.0.1" })).netplan(0, SPARE, &[], &[]);
        assert_eq!(entry["routes"], json!([{ "to": "0.0.0.0/0", "via": "10.0.0.1", "on-link": true }]));
        assert_eq!(entry["nameservers"], json!({ "addresses": ["10.0.0.1"] }));
    }
}
