//! An address that an interface is given.

use std::str::FromStr;

use hl_engine::parsed_from_text;
use ipnet::Ipv4Net;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StaticAddress(pub Ipv4Net);

impl FromStr for StaticAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let net: Ipv4Net = text.parse().map_err(|_| format!("`{text}` is not an address like \"192.168.50.10/24\""))?;
        // The two smallest networks have neither.
        if net.prefix_len() < 31 && [net.network(), net.broadcast()].contains(&net.addr()) {
            return Err(format!("`{text}` is the network's own or its broadcast address"));
        }
        Ok(Self(net))
    }
}

parsed_from_text!(StaticAddress, "an address and prefix length");
