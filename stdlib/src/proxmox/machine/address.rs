//! The address that a running guest reports, among those of its container networks and virtual addresses.

use std::net::Ipv4Addr;

use hl_engine::Cx;
use reqwest::Method;
use serde_json::Value;

use super::nic::mac_of;
use crate::proxmox::api::{Api, Call, Failure};
use crate::proxmox::cluster::{Found, Kind};
use crate::proxmox::config::text;
use crate::proxmox::names::Mac;

/// Asks once. `likely` are the addresses to prefer, in order.
pub async fn reported(
    cx: &Cx,
    api: &Api,
    found: &Found,
    likely: &[Option<Ipv4Addr>],
) -> Result<Option<Ipv4Addr>, Failure> {
    let path = if found.place.kind == Kind::Vm { "agent/network-get-interfaces" } else { "interfaces" };
    let data = api.send(cx, &Call::new(Method::GET, &found.place.path(path), Value::Null)).await?;
    Ok(mac_of(&found.config, 0).and_then(|mac| pick(data.get("result").unwrap_or(&data), mac, likely)))
}

fn pick(interfaces: &Value, mac: Mac, likely: &[Option<Ipv4Addr>]) -> Option<Ipv4Addr> {
    let is_primary = |it: &&Value| ["hardware-address", "hwaddr"].iter().any(|key| text(&it[key]).parse() == Ok(mac));
    let mut usable = Vec::new();
    for interface in interfaces.as_array()?.iter().filter(is_primary) {
        let listed = interface["ip-addresses"].as_array().into_iter().flatten();
        let listed = listed.map(|it| format!("{}/{}", text(&it["ip-address"]), text(&it["prefix"])));
        for entry in listed.chain([text(&interface["inet"])]) {
            let (address, prefix) = entry.split_once('/').unwrap_or((&entry, ""));
            let address = address.parse::<Ipv4Addr>().ok().filter(|it| !it.is_loopback() && !it.is_link_local());
            // A virtual address is usually a network of its own.
            usable.extend(address.map(|address| (prefix == "32", address)));
        }
    }
    let rank = |address| likely.iter().position(|it| *it == Some(address)).unwrap_or(likely.len());
    usable.into_iter().min_by_key(|(is_alone, address)| (rank(*address), *is_alone)).map(|(_, address)| address)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_primary_interface_counts() {
        let mac = "bc:24:11:00:00:01";
        let picked = |primary: &[(&str, u8)], likely: &str| {
            let primary: Vec<Value> =
                primary.iter().map(|(ip, prefix)| json!({ "ip-address": ip, "prefix": prefix })).collect();
            let interfaces = json!([
                { "name": "lo", "ip-addresses": [{ "ip-address": "127.0.0.1" }] },
                { "name": "docker0", "hardware-address": "02:42:00:00:00:01", "ip-addresses": [{ "ip-address": "172.17.0.1" }] },
                { "name": "down", "hardware-address": mac },
                { "name": "eth0", "hardware-address": mac.to_uppercase(), "ip-addresses": primary },
            ]);
            pick(&interfaces, mac.parse().unwrap(), &[likely.parse().ok()]).map(|address| address.to_string())
        };
        assert_eq!(picked(&[("fe80::1", 64), ("169.254.3.4", 16)], "10.0.0.5"), None);
        assert_eq!(picked(&[("10.0.0.250", 32), ("10.0.0.5", 24), ("10.0.0.6", 24)], "").unwrap(), "10.0.0.5");
        assert_eq!(picked(&[("10.0.0.250", 24), ("10.0.0.5", 24)], "10.0.0.5").unwrap(), "10.0.0.5");
        let container = json!([{ "name": "eth0", "hwaddr": mac, "inet": "10.0.0.7/24" }]);
        assert_eq!(pick(&container, mac.parse().unwrap(), &[]), Some(Ipv4Addr::new(10, 0, 0, 7)));
    }
}
