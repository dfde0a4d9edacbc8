//! A second network interface with a static address, since the first can only use Multipass's DHCP.

use std::net::Ipv4Addr;

use hl_engine::{Cx, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::guest::StaticAddress;
use crate::host::{Attributes, File, GuardedCommand, Host, Job, Mode};

const NETPLAN: &str = "/etc/netplan/60-hl-static.yaml";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nic {
    /// The network on this computer to join, as `multipass networks` lists it.
    name: String,
    /// The address with its prefix length, such as "192.168.50.10/24".
    address: StaticAddress,
    /// Default: one derived from the address.
    mac: Option<String>,
}

impl Nic {
    pub fn address(&self) -> Ipv4Addr {
        self.address.0.addr()
    }

    pub fn mac(&self) -> String {
        let [_, a, b, c] = self.address().octets();
        self.mac.as_ref().map_or_else(|| format!("52:54:00:{a:02x}:{b:02x}:{c:02x}"), |mac| mac.to_lowercase())
    }

    /// For `launch --network`.
    pub fn argument(&self) -> String {
        format!("name={},mode=manual,mac={}", self.name, self.mac())
    }

    /// Gives whether anything changed.
    pub async fn configure(&self, cx: &Cx, host: &Host) -> Result<bool> {
        let (mac, address) = (self.mac(), self.address.0.to_string());
        let netplan = cx.template("multipass/netplan.yaml.j2", json!({ "mac": mac, "address": address }))?;
        let attributes = Attributes { mode: Some(Mode(0o600)), ..Attributes::default() };
        let written = cx.converge(&File { attributes, ..File::new(host, NETPLAN, netplan) }).await?;
        let has_it = format!("ip -o -4 address | grep -qF ' {address} '");
        let apply = GuardedCommand::unless(
            host,
            &format!("address {address}"),
            has_it,
            Job::script(include_str!("raise-interface.sh"), [mac, address]),
        );
        Ok(cx.converge(&apply).await?.changed || written.changed)
    }
}
